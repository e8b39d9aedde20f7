// Shows local transactions, and an XA branch that survives a crash between its prepare and its
// commit. Usage: orders DIRECTORY

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xamq.h>

static mq_error *error;
static mq_connection *connection;
static mq_session *session;

static void must(int32_t status) {
  if (status == MQ_OK) return;
  fprintf(stderr, "status %d: %s\n", status, mq_error_message(error));
  exit(1);
}

static void open_store(const char *url) {
  must(mq_connect(url, &connection, &error));
  must(mq_session_open(connection, MQ_AUTO_ACKNOWLEDGE, &session, &error));
}

static void send_order(const char *text) {
  mq_headers headers = MQ_HEADERS_INIT;
  headers.body_kind = MQ_BODY_TEXT;
  must(mq_send(session, "orders", text, strlen(text), &headers, &error));
}

static void send_orders_and_crash(const char *url) {
  open_store(url);
  must(mq_session_begin(session, &error));
  send_order("two coffees");
  must(mq_commit(session, &error));
  puts("committed: two coffees");

  must(mq_session_begin(session, &error));
  send_order("a mistake");
  must(mq_rollback(session, &error));
  puts("rolled back: a mistake");

  mq_xid xid;
  must(mq_xid_init(&xid, 1, "order-3", 7, "queue", 5, &error));
  must(mq_xa_start(session, &xid, MQ_TMNOFLAGS, &error));
  send_order("one cake");
  must(mq_xa_end(session, &xid, MQ_TMSUCCESS, &error));
  must(mq_xa_prepare(connection, &xid, &error));
  puts("prepared: one cake");
  fflush(stdout);
  raise(SIGKILL);
}

// Commits every branch in doubt. A transaction manager would read each decision from its log.
static void recover_branches(void) {
  mq_xids *in_doubt;
  must(mq_xa_recover(connection, &in_doubt, &error));
  for (size_t index = 0; index < in_doubt->count; index++) {
    const mq_xid *xid = &in_doubt->items[index];
    must(mq_xa_commit(connection, xid, MQ_TMNOFLAGS, &error));
    printf("recovered and committed: %.*s\n", (int)xid->gtrid_length, xid->data);
  }
  mq_xids_free(in_doubt);
}

static void print_orders(void) {
  mq_consumer *consumer;
  mq_message *message;
  int32_t status;
  must(mq_consumer_open(session, "orders", NULL, &consumer, &error));
  while ((status = mq_consumer_receive(consumer, 0, &message, &error)) != MQ_TIMEOUT) {
    must(status);
    printf("received: %s\n", mq_message_text(message));
    mq_message_free(message);
  }
  mq_consumer_free(consumer);
}

int main(int argument_count, char **arguments) {
  if (argument_count != 2) {
    fputs("usage: orders DIRECTORY\n", stderr);
    return 2;
  }
  int wait_status;
  pid_t worker = fork();
  if (worker == 0) send_orders_and_crash(arguments[1]);
  if (worker < 0 || waitpid(worker, &wait_status, 0) < 0 || !WIFSIGNALED(wait_status)) return 1;
  printf("killed by signal %d\n", WTERMSIG(wait_status));

  open_store(arguments[1]);
  recover_branches();
  print_orders();
  mq_session_free(session);
  mq_connection_free(connection);
  return 0;
}
