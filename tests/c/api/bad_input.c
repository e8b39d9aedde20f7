#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

#define CHECK_BAD_CALL(call, expected_text) CHECK_ERROR(call, MQ_BAD_CALL, expected_text)

TEST(null_argument_errors_name_parameter) {
  mq_connection *no_connection = connection;
  mq_consumer *consumer = open_consumer(session, "q", NULL);
  mq_message *message;
  mq_session *no_session;
  send_text(session, "q", "kept");
  CHECK_BAD_CALL(mq_connect(NULL, &no_connection, &error), "`url` is NULL");
  CHECK(!no_connection);
  CHECK_BAD_CALL(mq_connect(url, NULL, &error), "`out` is NULL");
  CHECK_BAD_CALL(mq_session_open(NULL, MQ_TRANSACTED, &no_session, &error), "`connection` is NULL");
  CHECK_BAD_CALL(mq_send(NULL, "q", "a", 1, NULL, &error), "`session` is NULL");
  CHECK_BAD_CALL(mq_send(session, NULL, "a", 1, NULL, &error), "`destination` is NULL");
  CHECK_BAD_CALL(mq_send(session, "q", NULL, 1, NULL, &error), "`body` is NULL");
  CHECK_BAD_CALL(mq_send_async(session, "q", "a", 1, NULL, NULL, NULL, &error),
                 "`callback` is NULL");
  CHECK_BAD_CALL(mq_forward(session, "q", NULL, &error), "`message` is NULL");
  CHECK_BAD_CALL(mq_consumer_receive(NULL, 0, &message, &error), "`consumer` is NULL");
  CHECK_BAD_CALL(mq_consumer_receive(consumer, 0, NULL, &error), "`out` is NULL");
  CHECK_BAD_CALL(mq_browser_next(NULL, &message, &error), "`browser` is NULL");
  CHECK_NUMBER(mq_commit(NULL, NULL), MQ_BAD_CALL);
  CHECK_QUEUE("q", "kept");
}

TEST(close_free_and_getter_functions_accept_null) {
  mq_connection_close(NULL), mq_session_close(NULL), mq_consumer_close(NULL);
  mq_connection_free(NULL), mq_session_free(NULL), mq_consumer_free(NULL), mq_browser_free(NULL);
  mq_message_free(NULL), mq_error_free(NULL), mq_string_free(NULL), mq_xids_free(NULL);
  mq_statistics_free(NULL), mq_branches_free(NULL), mq_consumer_stop_waiting(NULL);
  size_t size = 1;
  CHECK(!mq_message_body(NULL, &size) && size == 0 && !mq_message_body(NULL, NULL));
  CHECK(!mq_message_headers(NULL) && !mq_message_id(NULL) && !mq_message_timestamp_ms(NULL));
  CHECK(!mq_session_in_transaction(NULL) && !mq_session_in_branch(NULL, NULL));
  CHECK_TEXT(mq_error_message(NULL), "");
}

TEST(connect_rejects_invalid_urls) {
  mq_connection *unused_handle;
  CHECK_BAD_CALL(mq_connect("mem:x?colour=red", &unused_handle, &error), "colour");
  CHECK_BAD_CALL(mq_connect("gopher://127.0.0.1", &unused_handle, &error), "gopher");
  CHECK_BAD_CALL(mq_connect("mem:\xff", &unused_handle, &error), "`url` is not UTF-8");
  CHECK_BAD_CALL(mq_connect("", &unused_handle, &error), "no directory");
}

TEST(connect_reports_path_of_unwritable_directory) {
  pid_t child = fork();
  if (child == 0) {
    // Root bypasses permission checks, so the child switches to the user nobody.
    enum { NOBODY = 65534 };
    CHECK(geteuid() != 0 || setuid(NOBODY) == 0);
    char locked[] = "/tmp/xamq-XXXXXX";
    mq_connection *unused_handle;
    CHECK(mkdtemp(locked) && chmod(locked, 0500) == 0);
    int32_t status = mq_connect(locked, &unused_handle, &error);
    CHECK(rmdir(locked) == 0 && strstr(mq_error_message(error), "ermission denied"));
    CHECK_ERROR(status, MQ_REFUSED, locked);
    _exit(0);
  }
  wait_for_child(child);
}

TEST(invalid_send_leaves_transaction_open_and_unchanged) {
  char long_name[2000] = {0};
  memset(long_name, 'n', sizeof long_name - 1);
  CHECK_OK(mq_session_begin(session, &error));
  send_text(session, "q", "a");
  CHECK_BAD_CALL(mq_send(session, "", "x", 1, NULL, &error), "empty");
  CHECK_BAD_CALL(mq_send(session, "q\xff", "x", 1, NULL, &error), "not UTF-8");
  CHECK_BAD_CALL(mq_send(session, "mailbox://q", "x", 1, NULL, &error), "mailbox");
  CHECK_BAD_CALL(mq_send(session, long_name, "x", 1, NULL, &error), "limit");
  CHECK_BAD_CALL(mq_send(session, "q", "x", (size_t)-1, NULL, &error), "size");
  CHECK_OK(mq_commit(session, &error));
  CHECK_QUEUE("q", "a");
}

#define CHECK_BAD_HEADERS(expected_text, ...)                                          \
  do {                                                                                 \
    mq_headers headers = MQ_HEADERS_INIT;                                              \
    __VA_ARGS__;                                                                       \
    CHECK_BAD_CALL(mq_send(session, "q", "\xff", 1, &headers, &error), expected_text); \
  } while (0)

TEST(send_rejects_invalid_headers) {
  mq_field field = mq_field_long("n", 1);
  CHECK_BAD_HEADERS("MQ_HEADERS_INIT", headers.struct_size = 0);
  CHECK_BAD_HEADERS("priority", headers.priority = 10);
  CHECK_BAD_HEADERS("priority", headers.priority = 256);
  CHECK_BAD_HEADERS("time_to_live_ms", headers.time_to_live_ms = -1);
  CHECK_BAD_HEADERS("delay_ms", headers.delay_ms = -1);
  CHECK_BAD_HEADERS("`body_kind` must be an MQ_BODY_ constant, got 99", headers.body_kind = 99);
  CHECK_BAD_HEADERS("not UTF-8", headers.body_kind = MQ_BODY_TEXT);
  CHECK_BAD_HEADERS("no body", headers.body_kind = MQ_BODY_NONE);
  CHECK_BAD_HEADERS("`fields`", headers.body_kind = MQ_BODY_MAP);
  CHECK_BAD_HEADERS("MQ_BODY_MAP", headers.fields = &field, headers.field_count = 1);
  CHECK_BAD_HEADERS("correlation_id", headers.correlation_id = "\xc3");
  CHECK_BAD_HEADERS("mailbox", headers.reply_to = "mailbox://q");
  CHECK_BAD_HEADERS("`properties` is NULL", headers.property_count = 1);
  CHECK_QUEUE("q", "");
}

TEST(invalid_field_is_rejected_and_does_not_affect_next_send) {
  const struct {
    mq_field field;
    const char *expected_text;
  } cases[] = {
      {{.type = MQ_FIELD_NULL}, "`mq_field.name` is NULL"},
      {{.name = "n", .type = 42}, "`mq_field.type` must be an MQ_FIELD_ constant, got 42"},
      {{.name = "n", .type = MQ_FIELD_BYTE, .integer = 128}, "MQ_FIELD_BYTE"},
      {{.name = "n", .type = MQ_FIELD_CHAR, .integer = -1}, "MQ_FIELD_CHAR"},
      {{.name = "n", .type = MQ_FIELD_TEXT, .data = "\xff", .size = 1}, "not UTF-8"},
      {{.name = "n", .type = MQ_FIELD_BYTES, .size = 1}, "`mq_field.data` is NULL"},
  };
  for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
    mq_field properties[] = {mq_field_long("good", 1), cases[index].field};
    CHECK_BAD_HEADERS(cases[index].expected_text, headers.properties = properties,
                      headers.property_count = 2);
  }
  mq_headers default_headers = MQ_HEADERS_INIT;
  CHECK_OK(mq_send(session, "q", "a", 1, &default_headers, &error));
  CHECK_NUMBER(
      mq_message_headers(receive_message(open_consumer(session, "q", NULL)))->property_count, 0);
}

TEST(consumer_open_rejects_invalid_options) {
  mq_consumer *unused_handle;
  mq_consumer_options zeroed = {0}, options = MQ_CONSUMER_OPTIONS_INIT;
  CHECK_BAD_CALL(mq_consumer_open(session, "q", &zeroed, &unused_handle, &error),
                 "MQ_CONSUMER_OPTIONS_INIT");
  options.subscription = "s";
  CHECK_BAD_CALL(mq_consumer_open(session, "topic://t", &options, &unused_handle, &error),
                 "durable or shared");
  options.durable = true;
  CHECK_BAD_CALL(mq_consumer_open(session, "topic://t", &options, &unused_handle, &error),
                 "client id");
  options.subscription = NULL;
  CHECK_BAD_CALL(mq_consumer_open(session, "topic://t", &options, &unused_handle, &error),
                 "needs a name");
  options.durable = false;
  options.selector = "price >";
  int32_t status = mq_consumer_open(session, "q", &options, &unused_handle, &error);
  CHECK_NUMBER(mq_error_cause(error), MQ_CAUSE_INVALID_SELECTOR);
  CHECK_BAD_CALL(status, "selector");
}

TEST(calls_in_wrong_state_return_bad_call) {
  mq_session *unused_handle;
  CHECK_BAD_CALL(mq_session_open(connection, 9, &unused_handle, &error),
                 "session mode constant, got 9");
  CHECK_BAD_CALL(mq_commit(session, &error), "no transaction is open");
  CHECK_OK(mq_session_begin(session, &error));
  CHECK_BAD_CALL(mq_session_begin(session, &error), "open already");
  CHECK_BAD_CALL(mq_send(open_session(MQ_XA_ONLY), "q", "a", 1, NULL, &error),
                 "only inside a transaction");
}

TEST(invalid_xids_and_flags_return_xaer_inval) {
  char part[65] = {0};
  mq_xid xid = create_xid("x");
  CHECK_ERROR(mq_xid_init(&xid, -1, part, 1, part, 1, &error), MQ_XAER_INVAL, "format id");
  CHECK_ERROR(mq_xid_init(&xid, 1, part, 0, part, 1, &error), MQ_XAER_INVAL, "gtrid");
  CHECK_ERROR(mq_xid_init(&xid, 1, part, 1, part, 65, &error), MQ_XAER_INVAL, "bqual");
  CHECK_ERROR(mq_xid_init(NULL, 1, part, 1, NULL, 0, &error), MQ_XAER_INVAL, "`xid` is NULL");
  CHECK_ERROR(mq_xid_parse(&xid, "1:zz:", &error), MQ_XAER_INVAL, "hexadecimal");
  CHECK_ERROR(mq_xa_start(session, &xid, MQ_TMFAIL, &error), MQ_XAER_INVAL, "flags");
  CHECK_ERROR(mq_xa_start(NULL, &xid, MQ_TMNOFLAGS, &error), MQ_XAER_INVAL, "`session` is NULL");
  CHECK_ERROR(mq_xa_prepare(connection, NULL, &error), MQ_XAER_INVAL, "`xid` is NULL");
  CHECK_ERROR(mq_session_set_xa_timeout(session, -1, &error), MQ_BAD_CALL, "must be >= 0, got -1");
  CHECK_ERROR(mq_xa_force(connection, &xid, MQ_NOT_FORCED, &error), MQ_XAER_INVAL, "outcome");
  xid.gtrid_length = 4000;
  CHECK_ERROR(mq_xa_rollback(connection, &xid, &error), MQ_XAER_INVAL, "4000");
  xid.gtrid_length = -1;
  CHECK_ERROR(mq_xa_rollback(connection, &xid, &error), MQ_XAER_INVAL, "-1");
}

TEST(send_to_full_store_returns_try_later) {
  static char body[8192];
  mq_connection *small;
  mq_session *sender;
  mq_headers headers = MQ_HEADERS_INIT;
  headers.persistent = false;
  CHECK_OK(mq_connect("mem:small?max_memory_bytes=100000", &small, &error));
  CHECK_OK(mq_session_open(small, MQ_AUTO_ACKNOWLEDGE, &sender, &error));
  int32_t status = MQ_OK;
  for (int sent = 0; sent < 100 && status == MQ_OK; sent++)
    status = mq_send(sender, "q", body, sizeof body, &headers, &error);
  CHECK_NUMBER(mq_error_cause(error), MQ_CAUSE_FULL);
  CHECK_ERROR(status, MQ_TRY_LATER, "max_memory_bytes");
  mq_session_free(sender);
  mq_connection_free(small);
}
