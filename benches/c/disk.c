/* Disk baseline: overwrites a preallocated file circularly and syncs, with no queue logic. */
#include "driver.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FILE_BYTES = 64 << 20, CHUNK_BYTES = 1 << 20, HUGE_PAGE_BYTES = 2 << 20 };

static int file;
static size_t direct_block_bytes; /* 0: write through the page cache, then fdatasync */

struct worker {
    unsigned char *bytes;
    size_t size_bytes;
    size_t offset;
    int syncs;
};

static void write_at_offset(const void *bytes, size_t size_bytes, size_t offset) {
    if (pwrite(file, bytes, size_bytes, (off_t)offset) != (ssize_t)size_bytes) {
        exit_with_failure("write", strerror(errno));
    }
}

/* Allocates zeroed huge pages, because a direct write is faster from contiguous memory. */
static void *allocate_in_huge_pages(size_t size_bytes) {
    size_bytes = (size_bytes / HUGE_PAGE_BYTES + 1) * HUGE_PAGE_BYTES;
    void *memory = aligned_alloc(HUGE_PAGE_BYTES, size_bytes);
    if (!memory) exit_with_failure("aligned_alloc", strerror(errno));
    madvise(memory, size_bytes, MADV_HUGEPAGE);
    return memset(memory, 0, size_bytes);
}

bool store_open(const char *address) {
    char path[4096];
    snprintf(path, sizeof path, "%s/disk", address);
    direct_block_bytes = (size_t)get_number_setting("direct_block_bytes", 0);
    file = open(path, O_WRONLY | O_CREAT | (direct_block_bytes ? O_DIRECT | O_DSYNC : 0), 0600);
    if (file < 0 && errno == EINVAL) return false;
    if (file < 0) exit_with_failure(path, strerror(errno));

    /* Page-sized buffered writes keep the page cache in 4 KiB pages, which sync fastest. */
    size_t chunk_bytes = direct_block_bytes ? CHUNK_BYTES : 4096;
    void *chunk = memset(allocate_zeroed(CHUNK_BYTES), 1, CHUNK_BYTES);
    bool accepted = pwrite(file, chunk, direct_block_bytes, 0) >= 0;
    for (size_t offset = 0; accepted && offset < FILE_BYTES; offset += chunk_bytes) {
        write_at_offset(chunk, chunk_bytes, offset);
    }
    free(chunk);
    if (fsync(file) != 0) exit_with_failure("fsync", strerror(errno));
    if (!accepted) close(file);
    return accepted;
}

void store_close(void) { close(file); }

struct worker *worker_open(const struct workload *workload) {
    struct worker *worker = allocate_zeroed(sizeof *worker);
    size_t block_bytes = direct_block_bytes ? direct_block_bytes : 1;
    size_t payload_bytes = (size_t)workload->batch * workload->size_bytes;
    worker->size_bytes = (payload_bytes + block_bytes - 1) / block_bytes * block_bytes;
    worker->bytes = allocate_in_huge_pages(worker->size_bytes);
    for (size_t offset = 0; offset < payload_bytes; offset += workload->size_bytes) {
        memcpy(worker->bytes + offset, workload->body, workload->size_bytes);
    }
    worker->syncs = workload->kind == XA ? 2 : 1;
    return worker;
}

void worker_step(struct worker *worker) {
    for (int i = 0; i < worker->syncs; i++) {
        if (worker->offset + worker->size_bytes > FILE_BYTES) worker->offset = 0;
        write_at_offset(worker->bytes, worker->size_bytes, worker->offset);
        worker->offset += worker->size_bytes;
        if (!direct_block_bytes && fdatasync(file) != 0) {
            exit_with_failure("fdatasync", strerror(errno));
        }
    }
}

void worker_close(struct worker *worker) {
    free(worker->bytes);
    free(worker);
}
