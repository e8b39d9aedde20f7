#include "harness.h"

TEST(sends_become_visible_in_commit_order) {
  mq_session *other = open_session(MQ_TRANSACTED);
  CHECK_OK(mq_session_begin(session, &error));
  send_text(session, "q", "a");
  send_text(other, "queue://q", "b");
  send_text(session, "q", "c");
  CHECK(mq_session_in_transaction(session));
  CHECK_QUEUE("q", "");
  CHECK_OK(mq_commit(other, &error));
  CHECK_OK(mq_commit(session, &error));
  CHECK(!mq_session_in_transaction(session));
  CHECK_QUEUE("q", "b a c");
}

TEST(rollback_discards_sends_and_redelivers_receives) {
  mq_consumer *consumer = open_consumer(session, "in", NULL);
  send_text(session, "in", "a");
  CHECK_OK(mq_session_begin(session, &error));
  CHECK_NUMBER(mq_message_delivery_count(receive_message(consumer)), 1);
  send_text(session, "out", "b");
  CHECK_OK(mq_rollback(session, &error));
  CHECK_QUEUE("out", "");
  CHECK_NUMBER(mq_message_delivery_count(receive_message(consumer)), 2);
}

static void commit_first_transaction_only(void) {
  mq_session *transacted = open_session(MQ_TRANSACTED);
  send_text(transacted, "q", "committed");
  CHECK_OK(mq_commit(transacted, &error));
  send_text(transacted, "q", "open");
  receive_message(open_consumer(transacted, "q", NULL));
}

TEST(crash_preserves_only_committed_transactions) {
  run_and_crash(commit_first_transaction_only);
  CHECK_QUEUE("q", "committed");
}

TEST(client_acknowledge_supports_put_back_recover_and_acknowledge) {
  mq_session *client = open_session(MQ_CLIENT_ACKNOWLEDGE);
  mq_consumer *consumer = open_consumer(client, "q", NULL);
  send_text(session, "q", "a");
  receive_message(consumer);
  CHECK_OK(mq_session_put_back(client, &error));
  CHECK_NUMBER(mq_message_delivery_count(receive_message(consumer)), 1);
  CHECK_OK(mq_session_recover(client, &error));
  CHECK_NUMBER(mq_message_delivery_count(receive_message(consumer)), 2);
  CHECK_OK(mq_acknowledge(client, &error));
  reopen_store();
  CHECK_QUEUE("q", "");
}

TEST(automatic_modes_consume_on_receive) {
  send_text(session, "q", "a");
  send_text(session, "q", "b");
  receive_message(open_consumer(session, "q", NULL));
  receive_message(open_consumer(open_session(MQ_DUPS_OK_ACKNOWLEDGE), "q", NULL));
  reopen_store();
  CHECK_QUEUE("q", "");
}

TEST(provisional_consumer_consumes_only_at_acknowledge) {
  mq_consumer_options options = MQ_CONSUMER_OPTIONS_INIT;
  options.provisional = true;
  send_text(session, "q", "a");
  CHECK_RECEIVES(open_consumer(session, "q", &options), "a");
  reopen_store();
  CHECK_QUEUE("q", "a");
}

TEST(receive_available_returns_unacknowledged_pages) {
  mq_consumer *consumer = open_consumer(session, "q", NULL);
  mq_message *page[2];
  size_t count;
  for (int index = 0; index < 3; index++) send_text(session, "q", "a");
  CHECK_ERROR(mq_consumer_receive_available(consumer, NULL, 2, &count, &error), MQ_BAD_CALL,
              "messages");
  CHECK_ERROR(mq_consumer_receive_available(consumer, page, 0, &count, &error), MQ_BAD_CALL,
              "capacity");
  for (int expected = 2; expected >= 0; expected--) {
    CHECK_OK(mq_consumer_receive_available(consumer, page, ARRAY_LENGTH(page), &count, &error));
    CHECK_NUMBER(count, expected);
    while (count > 0) mq_message_free(page[--count]);
    if (expected == 2) CHECK_OK(mq_acknowledge(session, &error));
  }
  reopen_store();
  CHECK_QUEUE("q", "a");
}

TEST(connection_stop_pauses_delivery) {
  mq_consumer *consumer = open_consumer(session, "q", NULL);
  mq_message *message;
  send_text(session, "q", "a");
  CHECK_OK(mq_connection_stop(connection, &error));
  CHECK_NUMBER(mq_consumer_receive(consumer, 5, &message, &error), MQ_TIMEOUT);
  CHECK_OK(mq_connection_start(connection, &error));
  CHECK_RECEIVES(consumer, "a");
}

TEST(send_survives_destination_cache_overflow) {
  char name[16];
  CHECK_OK(mq_session_begin(session, &error));
  for (int index = 0; index < 1200; index++) {
    snprintf(name, sizeof name, "q%d", index % 600);
    send_text(session, name, name);
  }
  CHECK_OK(mq_commit(session, &error));
  CHECK_QUEUE("q0", "q0 q0");
  CHECK_QUEUE("q599", "q599 q599");
}
