/* The interface between driver.c, which implements the protocol and the timing, and a store. */
#ifndef DRIVER_H
#define DRIVER_H

#include <stdbool.h>
#include <stddef.h>

/* Each kind runs the same step as the Java driver's workload of the same name. */
enum kind { SEND, XA, MOVE, DRAIN, BURST, TRANSIENT };

struct workload {
    enum kind kind;
    long batch;
    const char *queue;
    const unsigned char *body;
    size_t size_bytes;
};

/* One thread's handle on the store. */
struct worker;

/* Opens the store at `address`. Returns false if the file system rejects the settings. */
bool store_open(const char *address);
void store_close(void);
struct worker *worker_open(const struct workload *workload);
void worker_step(struct worker *worker);
void worker_close(struct worker *worker);

/* Return the setting `name` of the current command, or `fallback` if it is absent. */
const char *get_text_setting(const char *name, const char *fallback);
long get_number_setting(const char *name, long fallback);

/* Reports "`context`: `reason`" to the harness as a failure, and exits. */
_Noreturn void exit_with_failure(const char *context, const char *reason);
void *allocate_zeroed(size_t size_bytes);

#endif
