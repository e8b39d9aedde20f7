#include "harness.h"

static mq_consumer *open_subscription(const char *name, bool durable, bool shared) {
  mq_consumer_options options = MQ_CONSUMER_OPTIONS_INIT;
  options.subscription = name;
  options.durable = durable;
  options.shared = shared;
  return open_consumer(session, "topic://t", &options);
}

TEST(topic_fans_out_and_shared_subscription_distributes_messages) {
  mq_consumer *unshared = open_subscription(NULL, false, false);
  mq_consumer *wildcard = open_consumer(session, "topic://>", NULL);
  mq_consumer *first = open_subscription("s", false, true),
              *second = open_subscription("s", false, true);
  send_text(session, "topic://t", "a");
  send_text(session, "topic://t", "b");
  CHECK_RECEIVES(unshared, "a b");
  CHECK_RECEIVES(wildcard, "a b");
  receive_message(first);
  CHECK_RECEIVES(second, "b");
}

TEST(durable_subscriptions_survive_reopen_until_unsubscribe) {
  CHECK_OK(mq_connection_set_client_id(connection, "me", &error));
  open_subscription("own", true, false);
  open_subscription("split", true, true);
  reopen_store();
  send_text(session, "topic://t", "a");
  CHECK_OK(mq_connection_set_client_id(connection, "me", &error));
  CHECK_RECEIVES(open_subscription("split", true, true), "a");
  CHECK_RECEIVES(open_subscription("split", true, true), "");
  CHECK_OK(mq_unsubscribe(connection, "own", &error));
  CHECK_RECEIVES(open_subscription("own", true, false), "");
}

TEST(no_local_excludes_messages_from_same_connection) {
  mq_consumer_options options = MQ_CONSUMER_OPTIONS_INIT;
  options.no_local = true;
  mq_consumer *consumer = open_consumer(session, "topic://t", &options);
  send_text(session, "topic://t", "a");
  CHECK_RECEIVES(consumer, "");
}

TEST(client_id_is_readable_and_exclusive) {
  char *client_id;
  CHECK_OK(mq_connection_client_id(connection, &client_id, &error));
  CHECK(!client_id);
  CHECK_OK(mq_connection_set_client_id(connection, "me", &error));
  CHECK_OK(mq_connection_client_id(connection, &client_id, &error));
  CHECK_TEXT(client_id, "me");
  mq_string_free(client_id);

  mq_connection *other;
  CHECK_OK(mq_connect_as(url, "user", "password", &other, &error));
  int32_t status = mq_connection_set_client_id(other, "me", &error);
  CHECK_NUMBER(mq_error_cause(error), MQ_CAUSE_INVALID_CLIENT_ID);
  CHECK_ERROR(status, MQ_BAD_CALL, "client id");
  mq_connection_free(other);
}

TEST(temporary_destination_delivers_reply) {
  int32_t (*create_functions[])(mq_connection *, char **, mq_error **) = {mq_temporary_queue,
                                                                mq_temporary_topic};
  for (size_t index = 0; index < ARRAY_LENGTH(create_functions); index++) {
    char *name;
    CHECK_OK(create_functions[index](connection, &name, &error));
    mq_consumer *replies = open_consumer(session, name, NULL);
    mq_headers headers = MQ_HEADERS_INIT;
    headers.reply_to = name;
    CHECK_OK(mq_send(session, "requests", "ping", 4, &headers, &error));
    mq_message *request = receive_message(open_consumer(session, "requests", NULL));
    send_text(session, mq_message_headers(request)->reply_to, "pong");
    CHECK_RECEIVES(replies, "pong");

    mq_consumer_close(replies);
    CHECK_OK(mq_temporary_delete(connection, name, &error));
    CHECK_ERROR(mq_send(session, name, "late", 4, NULL, &error), MQ_BAD_CALL, name);
    mq_string_free(name);
  }
}
