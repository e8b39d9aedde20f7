#include <pthread.h>
#include <fcntl.h>
#include <unistd.h>

#include "harness.h"

TEST(handles_can_be_freed_in_any_order) {
  enum { HANDLES = 5, ORDERS = 5 * 4 * 3 * 2 };
  for (int order = 0; order < ORDERS; order++) {
    mq_connection *own_connection;
    mq_session *transacted;
    mq_consumer *consumer;
    mq_message *message;
    mq_browser *browser;
    CHECK_OK(mq_connect("mem:orders", &own_connection, &error));
    CHECK_OK(mq_session_open(own_connection, MQ_TRANSACTED, &transacted, &error));
    CHECK_OK(mq_consumer_open(transacted, "q", NULL, &consumer, &error));
    send_text(transacted, "q", "a");
    CHECK_OK(mq_commit(transacted, &error));
    CHECK_OK(mq_browser_open(own_connection, "q", NULL, &browser, &error));
    CHECK_OK(mq_consumer_poll(consumer, &message, &error));

    int remaining[HANDLES] = {0, 1, 2, 3, 4};
    for (int count = HANDLES, digits = order; count > 0; digits /= count--) {
      int *selected = &remaining[digits % count];
      if (*selected == 0) mq_connection_free(own_connection);
      if (*selected == 1) mq_session_free(transacted);
      if (*selected == 2) mq_consumer_free(consumer);
      if (*selected == 3) mq_browser_free(browser);
      if (*selected == 4) {
        CHECK_TEXT(mq_message_destination(message), "queue://q");
        mq_message_free(message);
      }
      *selected = remaining[count - 1];
    }
  }
}

TEST(close_is_idempotent_and_later_calls_return_closed) {
  mq_consumer *consumer = open_consumer(session, "q", NULL);
  mq_message *message;
  mq_session *new_session;
  for (int round = 0; round < 2; round++) {
    mq_connection_close(connection);
    mq_session_close(session);
    mq_consumer_close(consumer);
  }
  CHECK_ERROR(mq_consumer_receive(consumer, 0, &message, &error), MQ_CLOSED, "closed");
  CHECK_ERROR(mq_send(session, "q", "a", 1, NULL, &error), MQ_CLOSED, "closed");
  CHECK_ERROR(mq_session_open(connection, MQ_TRANSACTED, &new_session, &error), MQ_CLOSED,
              "closed");
}

TEST(inherited_handles_return_closed_after_fork) {
  mq_consumer *consumer = open_consumer(session, "q", NULL);
  mq_xid xid = prepare_send("q", "prepared");
  CHECK_OK(mq_session_begin(session, &error));
  send_text(session, "q", "open");
  pid_t child = fork();
  if (child == 0) {
    mq_message *message;
    CHECK_ERROR(mq_send(session, "q", "child", 5, NULL, &error), MQ_CLOSED, "fork");
    CHECK_ERROR(mq_commit(session, &error), MQ_CLOSED, "fork");
    CHECK_ERROR(mq_consumer_receive(consumer, 0, &message, &error), MQ_CLOSED, "fork");
    CHECK_ERROR(mq_xa_rollback(connection, &xid, &error), MQ_XAER_RMFAIL, "fork");
    mq_connection_close(connection);
    mq_consumer_free(consumer);
    mq_session_free(session);
    mq_connection_free(connection);
    _exit(0);
  }
  wait_for_child(child);
  CHECK_OK(mq_commit(session, &error));
  CHECK_OK(mq_xa_commit(connection, &xid, MQ_TMNOFLAGS, &error));
  reopen_store();
  CHECK_QUEUE("q", "open prepared");
}

TEST(forked_child_reconnects_to_same_store) {
  pid_t child = fork();
  if (child == 0) {
    reopen_store();
    send_text(session, "q", "child");
    _exit(0);
  }
  wait_for_child(child);
  CHECK_QUEUE("q", "child");
}

static int child_exit_pipe[2];

// Sends a message, and forks a child that exits when the test closes `child_exit_pipe`.
static void send_and_fork_child(void) {
  send_text(session, "q", "kept");
  if (fork() == 0) {
    close(child_exit_pipe[1]);
    _exit((int)read(child_exit_pipe[0], child_exit_pipe, 1));
  }
}

TEST(forked_child_does_not_retain_store_lock_of_killed_parent) {
  CHECK(pipe(child_exit_pipe) == 0);
  run_and_crash(send_and_fork_child);
  CHECK_QUEUE("q", "kept");
  close(child_exit_pipe[0]), close(child_exit_pipe[1]);
}

TEST(forked_child_does_not_retain_in_flight_messages_of_exited_parent) {
  CHECK(pipe(child_exit_pipe) == 0);
  pid_t parent = fork();
  if (parent == 0) {
    reopen_store();
    send_and_fork_child();
    receive_message(open_consumer(open_session(MQ_CLIENT_ACKNOWLEDGE), "q", NULL));
    _exit(0);
  }
  wait_for_child(parent);
  mq_message *message;
  CHECK_OK(mq_consumer_receive(open_consumer(session, "q", NULL), 60000, &message, &error));
  CHECK_NUMBER(mq_message_delivery_count(message), 2);
  mq_message_free(message);
  close(child_exit_pipe[0]), close(child_exit_pipe[1]);
}

static int count_inheritable_descriptors(void) {
  int count = 0;
  for (int descriptor = 0; descriptor < 256; descriptor++) count += fcntl(descriptor, F_GETFD) == 0;
  return count;
}

TEST(every_descriptor_is_close_on_exec) {
  mq_connection_close(connection);
  int before = count_inheritable_descriptors(), descriptor;
  reopen_store();
  send_text(session, "q", "a");
  CHECK_OK(mq_consumer_descriptor(open_consumer(session, "q", NULL), &descriptor, &error));
  CHECK_NUMBER(count_inheritable_descriptors(), before);
}

static void *run_transaction(void *unused) {
  reopen_store();
  mq_xid xid = prepare_send("q", "small stack");
  reopen_store();
  CHECK_OK(mq_xa_commit(connection, &xid, MQ_TMNOFLAGS, &error));
  CHECK_RECEIVES(open_consumer(session, "q", NULL), "small stack");
  return unused;
}

TEST(recovery_and_transactions_fit_128_kib_stack) {
  pthread_attr_t attributes;
  pthread_t thread;
  CHECK(pthread_attr_init(&attributes) == 0);
  CHECK(pthread_attr_setstacksize(&attributes, 128 << 10) == 0);
  CHECK(pthread_create(&thread, &attributes, run_transaction, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
  pthread_attr_destroy(&attributes);
}
