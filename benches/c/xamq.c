/* The driver backend for xamq's C API. */
#include "driver.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <xamq.h>

enum { RECEIVE_TIMEOUT_MS = 30000 };

static mq_connection *connection;
static atomic_long last_branch_number;

struct worker {
    const struct workload *workload;
    mq_session *session;
    mq_consumer *consumer;
};

/* Calls `function` with a trailing `mq_error **`, and exits unless it returns MQ_OK. */
#define CHECK(function, ...)                                                                     \
    do {                                                                                         \
        mq_error *error = NULL;                                                                  \
        if (function(__VA_ARGS__, &error) != MQ_OK) {                                            \
            exit_with_failure(#function, error ? mq_error_message(error) : "timed out");         \
        }                                                                                        \
    } while (0)

bool store_open(const char *address) {
    CHECK(mq_connect, address, &connection);
    return true;
}

void store_close(void) { mq_connection_free(connection); }

struct worker *worker_open(const struct workload *workload) {
    struct worker *worker = allocate_zeroed(sizeof *worker);
    enum kind kind = workload->kind;
    int32_t mode = kind == XA || kind == TRANSIENT ? MQ_AUTO_ACKNOWLEDGE : MQ_TRANSACTED;
    worker->workload = workload;
    CHECK(mq_session_open, connection, mode, &worker->session);
    if (kind != SEND && kind != XA) {
        CHECK(mq_consumer_open, worker->session, workload->queue, NULL, &worker->consumer);
    }
    return worker;
}

static void send_messages(struct worker *worker, long count) {
    const struct workload *workload = worker->workload;
    for (long n = 0; n < count; n++) {
        mq_field property = {.name = "n", .type = MQ_FIELD_INT, .integer = n};
        mq_headers headers = MQ_HEADERS_INIT;
        headers.persistent = workload->kind != TRANSIENT;
        headers.properties = &property;
        headers.property_count = 1;
        CHECK(mq_send, worker->session, workload->queue, workload->body, workload->size_bytes,
             &headers);
    }
}

static void receive_messages(struct worker *worker, long count) {
    for (long i = 0; i < count; i++) {
        mq_message *message;
        size_t size_bytes;
        CHECK(mq_consumer_receive, worker->consumer, RECEIVE_TIMEOUT_MS, &message);
        mq_message_body(message, &size_bytes);
        if (size_bytes != worker->workload->size_bytes || !mq_message_property(message, "n")) {
            exit_with_failure("receive", "body length is not `size`, or property n is absent");
        }
        mq_message_free(message);
    }
}

static void send_in_branch(struct worker *worker) {
    long number = ++last_branch_number;
    mq_xid xid;
    CHECK(mq_xid_init, &xid, 1, &number, sizeof number, "\1", 1);
    CHECK(mq_xa_start, worker->session, &xid, MQ_TMNOFLAGS);
    send_messages(worker, 1);
    CHECK(mq_xa_end, worker->session, &xid, MQ_TMSUCCESS);
    CHECK(mq_xa_prepare, connection, &xid);
    CHECK(mq_xa_commit, connection, &xid, MQ_TMNOFLAGS);
}

void worker_step(struct worker *worker) {
    long batch = worker->workload->batch;
    switch (worker->workload->kind) {
    case XA:
        send_in_branch(worker);
        return;
    case TRANSIENT:
        send_messages(worker, batch);
        receive_messages(worker, batch);
        return;
    case SEND:
        send_messages(worker, batch);
        break;
    case MOVE:
        for (long i = 0; i < batch; i++) {
            receive_messages(worker, 1);
            send_messages(worker, 1);
        }
        break;
    case DRAIN:
        receive_messages(worker, batch);
        break;
    case BURST:
        send_messages(worker, batch);
        CHECK(mq_commit, worker->session);
        receive_messages(worker, batch);
        break;
    }
    CHECK(mq_commit, worker->session);
}

void worker_close(struct worker *worker) {
    mq_consumer_free(worker->consumer);
    mq_session_free(worker->session);
    free(worker);
}
