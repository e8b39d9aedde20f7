/* An LD_PRELOAD library that fails a system call while the trigger file for that call exists in the
 * directory $XAMQ_TEST_CHILD_ARGUMENT. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static bool is_fault_enabled(const char *name, int error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("XAMQ_TEST_CHILD_ARGUMENT"), name);
    bool is_enabled = access(path, F_OK) == 0;
    errno = error;
    return is_enabled;
}

int openat64(int directory, const char *path, int flags, ...) {
    if ((flags & O_DIRECT) && is_fault_enabled("O_DIRECT", EINVAL)) {
        return -1;
    }
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return openat(directory, path, flags, mode);
}

ssize_t pwritev64v2(int descriptor, const struct iovec *parts, int count, off64_t offset,
                    int flags) {
    if ((flags & RWF_DSYNC) &&
        (is_fault_enabled("RWF_DSYNC", EOPNOTSUPP) || is_fault_enabled("synced write", EIO))) {
        return -1;
    }
    return pwritev(descriptor, parts, count, offset);
}

int fdatasync(int descriptor) {
    return is_fault_enabled("fdatasync", EIO) ? -1 : syscall(SYS_fdatasync, descriptor);
}

int fsync(int descriptor) {
    return is_fault_enabled("fsync", EIO) ? -1 : syscall(SYS_fsync, descriptor);
}

int posix_fallocate(int descriptor, off_t offset, off_t size) {
    return is_fault_enabled("space", ENOSPC) ? ENOSPC : posix_fallocate64(descriptor, offset, size);
}

/* With the trigger "locks", every file system reports FUSE and grants every lock, as it
 * does to a second mount. */
int flock(int descriptor, int operation) {
    return is_fault_enabled("locks", 0) ? 0 : syscall(SYS_flock, descriptor, operation);
}

int fstatfs64(int descriptor, struct statfs64 *status) {
    int result = syscall(SYS_fstatfs, descriptor, status);
    if (result == 0 && is_fault_enabled("locks", 0)) {
        status->f_type = FUSE_SUPER_MAGIC;
    }
    return result;
}
