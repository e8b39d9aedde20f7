// The test harness. Each test gets a new store, an open `connection` and an open `session`.

#ifndef HARNESS_H
#define HARNESS_H

#include <sys/types.h>
#include <xamq.h>

#include "../check.h"

#define TEST(name)                                                 \
  static void name(void);                                          \
  __attribute__((constructor)) static void register_##name(void) { \
    register_test(#name, name);                                    \
  }                                                                \
  static void name(void)

// Ends the test, which is reported and counted as skipped.
#define SKIP(reason)      \
  do {                    \
    skip_reason = reason; \
    return;               \
  } while (0)

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof(array)[0])

// Asserts that `call` (given `&error`) fails with `status` and `expected_text` in its message.
#define CHECK_ERROR(call, status, expected_text) \
  check_error(call, status, expected_text, SOURCE_LOCATION)
#define CHECK_OK(call) check_success(call, SOURCE_LOCATION)

// Assert that the available or browsed bodies, joined by spaces, equal `expected`.
#define CHECK_RECEIVES(consumer, expected) CHECK_TEXT(drain_consumer(consumer), expected)
#define CHECK_QUEUE(queue, expected) CHECK_TEXT(browse_queue(queue, NULL), expected)

extern mq_error *error;
extern const char *url;
extern const char *skip_reason;
extern mq_connection *connection;
extern mq_session *session;

void register_test(const char *name, void (*test)(void));
void check_success(int32_t status, const char *location);
void check_error(int32_t status, int32_t expected, const char *expected_text, const char *location);

// The harness frees the returned handles after the test.
mq_session *open_session(int32_t mode);
mq_consumer *open_consumer(mq_session *owner, const char *source,
                           const mq_consumer_options *options);
mq_message *receive_message(mq_consumer *consumer);

// Frees every handle, and reconnects to `url`.
void reopen_store(void);
// Frees every handle, runs `work` on the store in a process that is then killed, and reconnects.
void run_and_crash(void (*work)(void));
// Waits for the process `child`, and asserts that it exits with status 0.
void wait_for_child(pid_t child);

void send_text(mq_session *owner, const char *destination, const char *text);
mq_xid create_xid(const char *gtrid);
// Sends `text` to `destination` in a branch whose gtrid is `text`, and prepares the branch.
mq_xid prepare_send(const char *destination, const char *text);
bool is_readable(int descriptor, int timeout_ms);

// Return the message bodies joined by spaces. The string is valid until the next of these calls.
const char *drain_consumer(mq_consumer *consumer);
const char *browse_queue(const char *queue, const char *selector);
const char *read_browser(mq_browser *browser);

#endif
