// The C side of InterchangeTest: `send URL` writes a text, a bytes and a map message, and
// `receive URL` receives and checks the same three messages.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "xamq.h"

#define CHECK(condition)                                          \
  do {                                                            \
    if (!(condition)) {                                           \
      fprintf(stderr, "line %d: check failed: %s\n", __LINE__, #condition); \
      exit(1);                                                    \
    }                                                             \
  } while (0)
#define COUNT(array) (sizeof(array) / sizeof *(array))

static const char QUEUE[] = "TEST.FOO";
static const char TEXT[] = "naïve ☕ 😀";
static const uint8_t BYTES[] = {0, 1, 255};

static const mq_field FIELDS[] = {
    {.name = "bool", .type = MQ_FIELD_BOOL, .integer = 1},
    {.name = "byte", .type = MQ_FIELD_BYTE, .integer = -1},
    {.name = "short", .type = MQ_FIELD_SHORT, .integer = -2},
    {.name = "int", .type = MQ_FIELD_INT, .integer = -3},
    {.name = "long", .type = MQ_FIELD_LONG, .integer = INT64_C(1) << 40},
    {.name = "float", .type = MQ_FIELD_FLOAT, .real = 1.5},
    {.name = "double", .type = MQ_FIELD_DOUBLE, .real = -2.25},
    {.name = "text", .type = MQ_FIELD_TEXT, .data = TEXT, .size = sizeof TEXT - 1},
};

typedef struct {
  int32_t kind;
  const void *data;
  size_t size;
} body;

static const body BODIES[] = {
    {MQ_BODY_TEXT, TEXT, sizeof TEXT - 1},
    {MQ_BODY_BYTES, BYTES, sizeof BYTES},
    {MQ_BODY_MAP, NULL, 0},
};

static void send_message(mq_session *session, const body *sent) {
  mq_headers headers = MQ_HEADERS_INIT;
  headers.body_kind = sent->kind;
  headers.priority = 7;
  headers.correlation_id = "request-1";
  headers.type = "order";
  headers.reply_to = "topic://replies";
  headers.properties = FIELDS;
  headers.property_count = COUNT(FIELDS);
  if (sent->kind == MQ_BODY_MAP) {
    headers.fields = FIELDS;
    headers.field_count = COUNT(FIELDS);
  }
  CHECK(mq_send(session, QUEUE, sent->data, sent->size, &headers, NULL) == MQ_OK);
}

static void check_field(const mq_field *actual, const mq_field *expected) {
  CHECK(actual != NULL && actual->type == expected->type);
  if (actual->type == MQ_FIELD_TEXT) {
    CHECK(actual->size == expected->size);
    CHECK(memcmp(actual->data, expected->data, actual->size) == 0);
  } else if (actual->type == MQ_FIELD_FLOAT || actual->type == MQ_FIELD_DOUBLE) {
    CHECK(actual->real == expected->real);
  } else {
    CHECK(actual->integer == expected->integer);
  }
}

static void receive_and_check_message(mq_session *session, const body *expected) {
  mq_consumer *consumer;
  mq_message *message;
  CHECK(mq_consumer_open(session, QUEUE, NULL, &consumer, NULL) == MQ_OK);
  CHECK(mq_consumer_receive(consumer, 0, &message, NULL) == MQ_OK);
  const mq_headers *headers = mq_message_headers(message);
  CHECK(headers->body_kind == expected->kind && headers->priority == 7);
  CHECK(strcmp(headers->correlation_id, "request-1") == 0);
  CHECK(strcmp(headers->type, "order") == 0);
  CHECK(strcmp(headers->reply_to, "topic://replies") == 0);
  for (size_t i = 0; i < COUNT(FIELDS); i++) {
    check_field(mq_message_property(message, FIELDS[i].name), &FIELDS[i]);
    if (expected->kind == MQ_BODY_MAP) {
      check_field(mq_message_field(message, FIELDS[i].name), &FIELDS[i]);
    }
  }
  if (expected->kind != MQ_BODY_MAP) {
    size_t size;
    const uint8_t *data = mq_message_body(message, &size);
    CHECK(size == expected->size && memcmp(data, expected->data, size) == 0);
  }
  mq_message_free(message);
  mq_consumer_free(consumer);
}

int main(int argc, char **argv) {
  mq_connection *connection;
  mq_session *session;
  CHECK(argc == 3);
  CHECK(mq_connect(argv[2], &connection, NULL) == MQ_OK);
  CHECK(mq_session_open(connection, MQ_TRANSACTED, &session, NULL) == MQ_OK);
  for (size_t i = 0; i < COUNT(BODIES); i++) {
    (strcmp(argv[1], "send") == 0 ? send_message : receive_and_check_message)(session, &BODIES[i]);
  }
  CHECK(mq_commit(session, NULL) == MQ_OK);
  mq_session_free(session);
  mq_connection_free(connection);
  return 0;
}
