// Usage: api DIRECTORY [PART_OF_A_TEST_NAME]

#include "harness.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ENTRIES = 200, TEST_TIMEOUT_SECONDS = 120 };

mq_error *error;
const char *url;
const char *skip_reason;
mq_connection *connection;
mq_session *session;

static struct {
  const char *name;
  void (*run)(void);
} tests[MAX_ENTRIES];
static mq_session *sessions[MAX_ENTRIES];
static mq_consumer *consumers[MAX_ENTRIES];
static mq_message *messages[MAX_ENTRIES];
static size_t test_count, session_count, consumer_count, message_count;
static char bodies[4096];

void register_test(const char *name, void (*test)(void)) {
  CHECK(test_count < MAX_ENTRIES);
  tests[test_count].name = name;
  tests[test_count++].run = test;
}

void check_success(int32_t status, const char *location) {
  if (status != MQ_OK || error)
    FAIL("%s: expected MQ_OK, got %d: %s", location, status, mq_error_message(error));
}

void check_error(int32_t status, int32_t expected, const char *expected_text,
                 const char *location) {
  const char *message = mq_error_message(error);
  if (status != expected || mq_error_status(error) != expected || !strstr(message, expected_text))
    FAIL("%s: got %d \"%s\", expected %d with \"%s\"", location, status, message, expected,
         expected_text);
  mq_error_free(error);
  error = NULL;
}

mq_session *open_session(int32_t mode) {
  CHECK_OK(mq_session_open(connection, mode, &sessions[session_count], &error));
  return sessions[session_count++];
}

mq_consumer *open_consumer(mq_session *owner, const char *source,
                           const mq_consumer_options *options) {
  CHECK_OK(mq_consumer_open(owner, source, options, &consumers[consumer_count], &error));
  return consumers[consumer_count++];
}

mq_message *receive_message(mq_consumer *consumer) {
  CHECK_OK(mq_consumer_receive(consumer, MQ_FOREVER, &messages[message_count], &error));
  return messages[message_count++];
}

static void set_up(void) {
  CHECK_OK(mq_connect(url, &connection, &error));
  session = open_session(MQ_AUTO_ACKNOWLEDGE);
}

static void tear_down(void) {
  while (message_count > 0) mq_message_free(messages[--message_count]);
  while (consumer_count > 0) mq_consumer_free(consumers[--consumer_count]);
  while (session_count > 0) mq_session_free(sessions[--session_count]);
  mq_connection_free(connection);
  // A stale pointer in these arrays would hide a leak from LeakSanitizer.
  memset(messages, 0, sizeof messages);
  memset(consumers, 0, sizeof consumers);
  memset(sessions, 0, sizeof sessions);
  connection = NULL;
  session = NULL;
}

void reopen_store(void) {
  tear_down();
  set_up();
}

void run_and_crash(void (*work)(void)) {
  tear_down();
  pid_t child = fork();
  if (child == 0) {
    set_up();
    work();
    raise(SIGKILL);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  set_up();
}

void wait_for_child(pid_t child) {
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK_NUMBER(status, 0);
}

void send_text(mq_session *owner, const char *destination, const char *text) {
  CHECK_OK(mq_send(owner, destination, text, strlen(text), NULL, &error));
}

mq_xid create_xid(const char *gtrid) {
  mq_xid xid;
  CHECK_OK(mq_xid_init(&xid, 7, gtrid, strlen(gtrid), "b", 1, &error));
  return xid;
}

mq_xid prepare_send(const char *destination, const char *text) {
  mq_xid xid = create_xid(text);
  CHECK_OK(mq_xa_start(session, &xid, MQ_TMNOFLAGS, &error));
  send_text(session, destination, text);
  CHECK_OK(mq_xa_end(session, &xid, MQ_TMSUCCESS, &error));
  CHECK_OK(mq_xa_prepare(connection, &xid, &error));
  return xid;
}

bool is_readable(int descriptor, int timeout_ms) {
  struct pollfd poll_entry = {.fd = descriptor, .events = POLLIN};
  return poll(&poll_entry, 1, timeout_ms) == 1 && poll_entry.revents == POLLIN;
}

static void append_body_and_free(mq_message *message) {
  size_t size, used = strlen(bodies);
  const uint8_t *body = mq_message_body(message, &size);
  snprintf(bodies + used, sizeof bodies - used, "%s%.*s", used ? " " : "", (int)size, body);
  mq_message_free(message);
}

const char *drain_consumer(mq_consumer *consumer) {
  mq_message *message;
  int32_t status;
  bodies[0] = '\0';
  while ((status = mq_consumer_receive(consumer, 0, &message, &error)) != MQ_TIMEOUT) {
    CHECK_OK(status);
    append_body_and_free(message);
  }
  CHECK(!message && !error);
  return bodies;
}

const char *read_browser(mq_browser *browser) {
  mq_message *message;
  bodies[0] = '\0';
  while (CHECK_OK(mq_browser_next(browser, &message, &error)), message)
    append_body_and_free(message);
  mq_browser_free(browser);
  return bodies;
}

const char *browse_queue(const char *queue, const char *selector) {
  mq_browser *browser;
  CHECK_OK(mq_browser_open(connection, queue, selector, &browser, &error));
  return read_browser(browser);
}

int main(int argument_count, char **arguments) {
  CHECK(argument_count >= 2);
  char directory[4096];
  size_t passed = 0, skipped = 0;
  url = directory;
  for (size_t index = 0; index < test_count; index++) {
    if (argument_count > 2 && !strstr(tests[index].name, arguments[2])) continue;
    fprintf(stderr, "test %s\n", tests[index].name);
    snprintf(directory, sizeof directory, "%s/%zu", arguments[1], index);
    alarm(TEST_TIMEOUT_SECONDS);
    set_up();
    tests[index].run();
    tear_down();
    if (skip_reason) {
      fprintf(stderr, "skipped: %s\n", skip_reason);
      skip_reason = NULL;
      skipped++;
    } else {
      passed++;
    }
  }
  CHECK(passed + skipped > 0);
  fprintf(stderr, "%zu C tests passed, %zu skipped\n", passed, skipped);
  return 0;
}
