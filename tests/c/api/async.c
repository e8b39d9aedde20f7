#include <pthread.h>

#include "harness.h"

enum { STREAM_LENGTH = 2000 };

static int get_descriptor(mq_consumer *consumer) {
  int descriptor;
  CHECK_OK(mq_consumer_descriptor(consumer, &descriptor, &error));
  return descriptor;
}

static int32_t poll_and_free_message(mq_consumer *consumer) {
  mq_message *message;
  int32_t status = mq_consumer_poll(consumer, &message, NULL);
  mq_message_free(message);
  return status;
}

TEST(consumer_descriptor_is_readable_until_poll_times_out) {
  mq_consumer *consumer = open_consumer(session, "q", NULL);
  int descriptor = get_descriptor(consumer);
  CHECK(is_readable(descriptor, 0));
  CHECK_NUMBER(poll_and_free_message(consumer), MQ_TIMEOUT);
  CHECK(!is_readable(descriptor, 0));

  send_text(session, "q", "a");
  send_text(session, "q", "b");
  for (int index = 0; index < 2; index++) {
    CHECK(is_readable(descriptor, -1));
    CHECK_NUMBER(poll_and_free_message(consumer), MQ_OK);
  }
  CHECK_NUMBER(poll_and_free_message(consumer), MQ_TIMEOUT);
  CHECK(!is_readable(descriptor, 0));

  mq_consumer_close(consumer);
  CHECK(is_readable(descriptor, 0));
  CHECK_NUMBER(poll_and_free_message(consumer), MQ_CLOSED);
}

TEST(stop_waiting_wakes_next_consumer) {
  mq_consumer *first = open_consumer(session, "q", NULL);
  mq_consumer *second = open_consumer(session, "q", NULL);
  CHECK(poll_and_free_message(first) == MQ_TIMEOUT && poll_and_free_message(second) == MQ_TIMEOUT);
  send_text(session, "q", "a");
  mq_consumer_stop_waiting(first);
  CHECK(is_readable(get_descriptor(second), -1));
}

static void *send_message_stream(void *sender_session) {
  mq_headers headers = MQ_HEADERS_INIT;
  headers.persistent = false;
  for (int index = 0; index < STREAM_LENGTH; index++)
    CHECK_NUMBER(mq_send(sender_session, "q", "x", 1, &headers, NULL), MQ_OK);
  return NULL;
}

TEST(event_loop_receives_all_messages_of_concurrent_sender) {
  mq_consumer *consumer = open_consumer(session, "q", NULL);
  pthread_t sender;
  CHECK(pthread_create(&sender, NULL, send_message_stream, open_session(MQ_AUTO_ACKNOWLEDGE)) == 0);
  for (int received = 0; received < STREAM_LENGTH;) {
    CHECK(is_readable(get_descriptor(consumer), -1));
    received += poll_and_free_message(consumer) == MQ_OK;
  }
  pthread_join(sender, NULL);
}

TEST(connection_descriptor_becomes_readable_on_close) {
  int descriptor;
  CHECK_OK(mq_connection_descriptor(connection, &descriptor, &error));
  CHECK_OK(mq_connection_check(connection, &error));
  CHECK(!is_readable(descriptor, 0));
  mq_connection_close(connection);
  CHECK(is_readable(descriptor, -1));
  CHECK_ERROR(mq_connection_check(connection, &error), MQ_CLOSED, "closed");
}

static void *receive_until_closed(void *consumer) {
  mq_message *message;
  CHECK_NUMBER(mq_consumer_receive(consumer, MQ_FOREVER, &message, NULL), MQ_CLOSED);
  return NULL;
}

TEST(closing_consumer_session_or_connection_unblocks_receive) {
  for (int level = 0; level < 3; level++) {
    mq_session *own_session = open_session(MQ_AUTO_ACKNOWLEDGE);
    mq_consumer *consumer = open_consumer(own_session, "q", NULL);
    pthread_t receiver;
    CHECK(pthread_create(&receiver, NULL, receive_until_closed, consumer) == 0);
    // Sleeps 20 ms so that the receive is probably blocked. The test passes in either case.
    is_readable(-1, 20);
    if (level == 0) mq_consumer_close(consumer);
    if (level == 1) mq_session_close(own_session);
    if (level == 2) mq_connection_close(connection);
    pthread_join(receiver, NULL);
  }
}

static char completed[32];

static void record_completion(void *letter, int32_t status, const mq_error *send_error) {
  CHECK(status == MQ_OK && !send_error);
  strcat(completed, letter);
}

TEST(async_sends_complete_in_order_before_close_returns) {
  char letters[][2] = {"a", "b", "c"};
  completed[0] = '\0';
  for (size_t index = 0; index < ARRAY_LENGTH(letters); index++)
    CHECK_OK(mq_send_async(session, "q", letters[index], 1, NULL, record_completion, letters[index],
                           &error));
  mq_session_close(session);
  CHECK_TEXT(completed, "abc");
  CHECK_QUEUE("q", "a b c");
}

static void send_from_callback(void *sender_session, int32_t status, const mq_error *send_error) {
  static char letter[] = "b";
  CHECK(status == MQ_OK && !send_error);
  CHECK_NUMBER(mq_send_async(sender_session, "q", letter, 1, NULL, record_completion, letter, NULL),
               MQ_OK);
}

TEST(callback_can_send_while_blocking_send_waits) {
  completed[0] = '\0';
  CHECK_OK(mq_send_async(session, "q", "a", 1, NULL, send_from_callback, session, &error));
  send_text(session, "q", "c");
  CHECK_QUEUE("q", "a b c");
}

static void record_status(void *out, int32_t status, const mq_error *send_error) {
  CHECK(mq_error_status(send_error) == status &&
        strstr(mq_error_message(send_error), "temp-queue"));
  *(int32_t *)out = status;
}

TEST(callback_receives_send_error) {
  int32_t status = MQ_OK;
  CHECK_OK(
      mq_send_async(session, "temp-queue://gone", "a", 1, NULL, record_status, &status, &error));
  mq_session_close(session);
  CHECK_NUMBER(status, MQ_BAD_CALL);
}
