/* An LD_PRELOAD library that adds 1 ms to every sync and every synchronous write of a driver. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static int is_synchronous(int file) { return fcntl(file, F_GETFL) & O_DSYNC; }

#define DEFINE_DELAYED(type, name, parameters, arguments, condition)                             \
    type name parameters {                                                                       \
        static _Thread_local type(*original) parameters;                                         \
        if (!original) original = (type(*) parameters)dlsym(RTLD_NEXT, #name);                   \
        struct timespec delay = {.tv_nsec = (condition) ? 1000000 : 0};                          \
        while (delay.tv_nsec && nanosleep(&delay, &delay) != 0 && errno == EINTR) continue;      \
        return original arguments;                                                               \
    }

DEFINE_DELAYED(int, fsync, (int file), (file), 1)
DEFINE_DELAYED(int, fdatasync, (int file), (file), 1)
DEFINE_DELAYED(int, msync, (void *address, size_t size, int flags), (address, size, flags),
               flags & MS_SYNC)
DEFINE_DELAYED(ssize_t, pwrite, (int file, const void *bytes, size_t size, off_t offset),
               (file, bytes, size, offset), is_synchronous(file))
DEFINE_DELAYED(ssize_t, pwrite64, (int file, const void *bytes, size_t size, off64_t offset),
               (file, bytes, size, offset), is_synchronous(file))
DEFINE_DELAYED(ssize_t, pwritev, (int file, const struct iovec *parts, int count, off_t offset),
               (file, parts, count, offset), is_synchronous(file))
DEFINE_DELAYED(ssize_t, pwritev2,
               (int file, const struct iovec *parts, int count, off_t offset, int flags),
               (file, parts, count, offset, flags), (flags & RWF_DSYNC) || is_synchronous(file))
DEFINE_DELAYED(ssize_t, pwritev64v2,
               (int file, const struct iovec *parts, int count, off64_t offset, int flags),
               (file, parts, count, offset, flags), (flags & RWF_DSYNC) || is_synchronous(file))
