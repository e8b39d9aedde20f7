#include "harness.h"

static const mq_field ALL_TYPE_FIELDS[] = {
    {.name = "null", .type = MQ_FIELD_NULL},
    {.name = "bool", .type = MQ_FIELD_BOOL, .integer = 1},
    {.name = "byte", .type = MQ_FIELD_BYTE, .integer = INT8_MIN},
    {.name = "short", .type = MQ_FIELD_SHORT, .integer = INT16_MIN},
    {.name = "int", .type = MQ_FIELD_INT, .integer = INT32_MIN},
    {.name = "long", .type = MQ_FIELD_LONG, .integer = INT64_MIN},
    {.name = "float", .type = MQ_FIELD_FLOAT, .real = 0.5},
    {.name = "double", .type = MQ_FIELD_DOUBLE, .real = 0.1},
    {.name = "char", .type = MQ_FIELD_CHAR, .integer = UINT16_MAX},
    {.name = "text", .type = MQ_FIELD_TEXT, .data = "\xc3\xa9\0x", .size = 4},
    {.name = "bytes", .type = MQ_FIELD_BYTES, .data = "\xff\0", .size = 2},
};

static mq_message *send_and_receive(const char *body, size_t size, const mq_headers *headers) {
  CHECK_OK(mq_send(session, "q", body, size, headers, &error));
  return receive_message(open_consumer(session, "q", NULL));
}

static const mq_message *check_all_types_round_trip(int32_t body_kind) {
  mq_headers headers = MQ_HEADERS_INIT;
  headers.body_kind = body_kind;
  headers.fields = ALL_TYPE_FIELDS;
  headers.field_count = ARRAY_LENGTH(ALL_TYPE_FIELDS);
  mq_message *first = send_and_receive(NULL, 0, &headers);

  size_t size;
  const char *body = (const char *)mq_message_body(first, &size);
  mq_message *second = send_and_receive(body, size, mq_message_headers(first));
  const mq_headers *received = mq_message_headers(second);
  CHECK_NUMBER(mq_message_body_kind(second), body_kind);
  CHECK_NUMBER(received->field_count, ARRAY_LENGTH(ALL_TYPE_FIELDS));
  for (size_t index = 0; index < received->field_count; index++) {
    const mq_field *field = &received->fields[index], *sent = &ALL_TYPE_FIELDS[index];
    CHECK(field->type == sent->type && field->integer == sent->integer);
    CHECK(field->real == sent->real && field->size == sent->size);
    CHECK(sent->size == 0 || memcmp(field->data, sent->data, sent->size) == 0);
  }
  return second;
}

TEST(map_preserves_all_field_types_when_resent) {
  const mq_message *map = check_all_types_round_trip(MQ_BODY_MAP);
  CHECK_NUMBER(mq_message_field(map, "int")->integer, INT32_MIN);
  CHECK(!mq_message_field(map, "absent") && !mq_message_property(map, "int"));
}

TEST(stream_preserves_all_field_types_without_names) {
  const mq_message *stream = check_all_types_round_trip(MQ_BODY_STREAM);
  CHECK(!mq_message_headers(stream)->fields[0].name && !mq_message_field(stream, "int"));
}

TEST(null_headers_equal_default_headers) {
  mq_headers initial = MQ_HEADERS_INIT;
  const mq_headers *choices[] = {NULL, &initial};
  for (size_t index = 0; index < ARRAY_LENGTH(choices); index++) {
    mq_message *message = send_and_receive("\0\xff", 2, choices[index]);
    const mq_headers *received = mq_message_headers(message);
    size_t size;
    CHECK(memcmp(mq_message_body(message, &size), "\0\xff", 2) == 0 && size == 2);
    CHECK(received->body_kind == MQ_BODY_BYTES && received->persistent && received->priority == 4);
    CHECK(!received->correlation_id && !received->type && !received->reply_to &&
          received->property_count == 0);
    CHECK(mq_message_expiration_ms(message) == 0 && !mq_message_text(message));
  }
}

TEST(receive_returns_sent_headers_and_stamp) {
  mq_stamp stamp;
  mq_headers headers = MQ_HEADERS_INIT;
  headers.body_kind = MQ_BODY_TEXT;
  headers.priority = 9;
  headers.persistent = false;
  headers.time_to_live_ms = 3600000;
  headers.delay_ms = 2;
  headers.correlation_id = "request-1";
  headers.type = "order";
  headers.reply_to = "topic://replies";
  headers.stamp = &stamp;
  mq_message *message = send_and_receive("caf\xc3\xa9 and more", 5, &headers);

  const mq_headers *received = mq_message_headers(message);
  CHECK_TEXT(mq_message_text(message), "caf\xc3\xa9");
  CHECK(received->priority == 9 && !received->persistent);
  CHECK_TEXT(received->correlation_id, "request-1");
  CHECK_TEXT(received->type, "order");
  CHECK_TEXT(received->reply_to, "topic://replies");
  CHECK_TEXT(mq_message_destination(message), "queue://q");
  CHECK_TEXT(mq_message_id(message), stamp.id);
  CHECK_NUMBER(mq_message_timestamp_ms(message), stamp.timestamp_ms);
  CHECK_NUMBER(mq_message_expiration_ms(message), stamp.timestamp_ms + 3600000);
  CHECK_NUMBER(mq_message_delivery_time_ms(message), stamp.timestamp_ms + 2);
  CHECK_NUMBER(stamp.expiration_ms - stamp.delivery_time_ms, 3600000 - 2);
}

TEST(properties_are_readable_by_name_and_match_selectors) {
  mq_field properties[] = {mq_field_text("region", "eu"), mq_field_long("cents", 250),
                           mq_field_double("rate", 1.5), mq_field_bool("rush", true),
                           mq_field_text("note", NULL)};
  mq_headers headers = MQ_HEADERS_INIT;
  headers.properties = properties;
  headers.property_count = ARRAY_LENGTH(properties);
  CHECK_OK(mq_send(session, "q", "a", 1, &headers, &error));
  headers.property_count = 0;
  CHECK_OK(mq_send(session, "q", "b", 1, &headers, &error));
  CHECK_TEXT(browse_queue("q", "region IS NULL"), "b");

  mq_consumer_options options = MQ_CONSUMER_OPTIONS_INIT;
  options.selector = "region = 'eu' AND cents > 100 AND rate < 2 AND rush";
  mq_consumer *consumer = open_consumer(session, "q", &options);
  mq_message *message = receive_message(consumer);
  CHECK_TEXT(mq_message_property(message, "region")->data, "eu");
  CHECK_NUMBER(mq_message_property(message, "note")->type, MQ_FIELD_NULL);
  CHECK(!mq_message_property(message, "absent") && !mq_message_property(message, NULL));
  CHECK_RECEIVES(consumer, "");
}

TEST(send_accepts_null_for_empty_body) {
  size_t size = 1;
  CHECK(mq_message_body(send_and_receive(NULL, 0, NULL), &size) && size == 0);
}

TEST(forward_preserves_message_id) {
  mq_message *original = send_and_receive("a", 1, NULL);
  CHECK_OK(mq_forward(session, "next", original, &error));
  CHECK_TEXT(mq_message_id(receive_message(open_consumer(session, "next", NULL))),
             mq_message_id(original));
}
