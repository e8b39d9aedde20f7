// A program written for release 1.0.0, which calls every function of that release's header. It is
// built with that header (xamq.h in this directory) and with the current one, and runs against the
// current library. Do not adapt this file to an API change: a failure here is a compatibility break.
// Usage: program DIRECTORY

#include <poll.h>
#include <xamq.h>

#include "../check.h"

#define CHECK_OK(call) CHECK_NUMBER(call, MQ_OK)

static mq_connection *connection;
static mq_session *session;

static void send_text(const char *destination, const char *text) {
  mq_headers headers = MQ_HEADERS_INIT;
  headers.body_kind = MQ_BODY_TEXT;
  CHECK_OK(mq_send(session, destination, text, strlen(text), &headers, NULL));
}

static void check_received_text(mq_consumer *consumer, const char *text, uint32_t delivery_count) {
  mq_message *message;
  CHECK_OK(mq_consumer_receive(consumer, MQ_FOREVER, &message, NULL));
  CHECK_TEXT(mq_message_text(message), text);
  CHECK_NUMBER(mq_message_delivery_count(message), delivery_count);
  mq_message_free(message);
}

static bool is_readable(int descriptor, int timeout_ms) {
  struct pollfd entry = {.fd = descriptor, .events = POLLIN};
  return poll(&entry, 1, timeout_ms) == 1;
}

static void test_errors(void) {
  mq_error *error;
  mq_browser *browser;
  CHECK_NUMBER(mq_browser_open(connection, "q", "price >", &browser, &error), MQ_BAD_CALL);
  CHECK(!browser && mq_error_status(error) == MQ_BAD_CALL && *mq_error_message(error));
  CHECK_NUMBER(mq_error_cause(error), MQ_CAUSE_INVALID_SELECTOR);
  mq_error_free(error);
}

static void test_headers_and_fields(void) {
  mq_field properties[] = {mq_field_text("region", "eu"), mq_field_long("cents", 250)};
  mq_field fields[] = {mq_field_double("rate", 1.5), mq_field_bool("urgent", true)};
  mq_stamp stamp;
  mq_headers headers = MQ_HEADERS_INIT;
  headers.body_kind = MQ_BODY_MAP;
  headers.priority = 7;
  headers.persistent = false;
  headers.time_to_live_ms = 3600000;
  headers.delay_ms = 1;
  headers.correlation_id = "request-1";
  headers.type = "order";
  headers.reply_to = "topic://replies";
  headers.properties = properties;
  headers.property_count = 2;
  headers.fields = fields;
  headers.field_count = 2;
  headers.stamp = &stamp;
  CHECK_OK(mq_session_send(session, "maps", NULL, 0, &headers, NULL));

  mq_consumer_options options = MQ_CONSUMER_OPTIONS_INIT;
  options.selector = "region = 'eu'";
  mq_consumer *consumer;
  mq_message *message;
  CHECK_OK(mq_consumer_open(session, "maps", &options, &consumer, NULL));
  CHECK_OK(mq_consumer_receive(consumer, MQ_FOREVER, &message, NULL));
  mq_headers copy = *mq_message_headers(message);
  CHECK(copy.priority == 7 && !copy.persistent && copy.property_count == 2);
  CHECK_TEXT(copy.correlation_id, "request-1");
  CHECK_TEXT(copy.type, "order");
  CHECK_TEXT(copy.reply_to, "topic://replies");
  CHECK_NUMBER(mq_message_body_kind(message), MQ_BODY_MAP);
  CHECK_NUMBER(mq_message_property(message, "cents")->integer, 250);
  CHECK(mq_message_field(message, "rate")->real == 1.5 && copy.fields[1].type == MQ_FIELD_BOOL);
  CHECK_TEXT(mq_message_id(message), stamp.id);
  CHECK_TEXT(mq_message_destination(message), "queue://maps");
  CHECK_NUMBER(mq_message_timestamp_ms(message), stamp.timestamp_ms);
  CHECK_NUMBER(mq_message_expiration_ms(message), stamp.timestamp_ms + 3600000);
  CHECK_NUMBER(mq_message_delivery_time_ms(message), stamp.delivery_time_ms);

  uint64_t purged_count;
  CHECK_OK(mq_send(session, "copies", NULL, 0, &copy, NULL));
  CHECK_OK(mq_forward(session, "copies", message, NULL));
  CHECK_OK(mq_destination_purge(connection, "copies", &purged_count, NULL));
  CHECK_NUMBER(purged_count, 2);
  CHECK_OK(mq_destination_delete(connection, "copies", NULL));
  mq_message_free(message);
  mq_consumer_free(consumer);
}

static void test_transactions_and_acknowledgement(void) {
  CHECK_OK(mq_session_begin(session, NULL));
  send_text("orders", "rolled back");
  CHECK_OK(mq_rollback(session, NULL));
  CHECK_OK(mq_session_begin(session, NULL));
  send_text("orders", "committed");
  CHECK(mq_session_in_transaction(session));
  CHECK_OK(mq_commit(session, NULL));

  mq_browser *browser;
  mq_message *message;
  size_t size;
  CHECK_OK(mq_destination_contents(connection, "orders", &browser, NULL));
  CHECK_OK(mq_browser_next(browser, &message, NULL));
  CHECK(memcmp(mq_message_body(message, &size), "committed", 9) == 0 && size == 9);
  mq_message_free(message);
  CHECK(mq_browser_next(browser, &message, NULL) == MQ_OK && !message);
  mq_browser_free(browser);

  mq_session *client;
  mq_consumer *consumer;
  CHECK_OK(mq_session_open(connection, MQ_CLIENT_ACKNOWLEDGE, &client, NULL));
  CHECK_OK(mq_consumer_open(client, "orders", NULL, &consumer, NULL));
  CHECK_OK(mq_connection_stop(connection, NULL));
  CHECK_NUMBER(mq_consumer_receive(consumer, 0, &message, NULL), MQ_TIMEOUT);
  CHECK_OK(mq_connection_start(connection, NULL));
  CHECK(mq_consumer_receive_available(consumer, &message, 1, &size, NULL) == MQ_OK && size == 1);
  mq_message_free(message);
  CHECK_OK(mq_session_put_back(client, NULL));
  check_received_text(consumer, "committed", 1);
  CHECK_OK(mq_session_recover(client, NULL));
  check_received_text(consumer, "committed", 2);
  CHECK_OK(mq_acknowledge(client, NULL));
  mq_session_close(client);
  CHECK_NUMBER(mq_consumer_receive(consumer, 0, &message, NULL), MQ_CLOSED);
  mq_consumer_free(consumer);
  mq_session_free(client);
}

static void record_status(void *context, int32_t status, const mq_error *error) {
  CHECK(!error);
  *(int32_t *)context = status;
}

static void test_event_loop_and_temporary_destinations(void) {
  char *queue, *topic;
  mq_consumer *consumer;
  mq_message *message;
  int descriptor;
  int32_t status = MQ_CLOSED;
  CHECK_OK(mq_temporary_queue(connection, &queue, NULL));
  CHECK_OK(mq_temporary_topic(connection, &topic, NULL));
  CHECK_OK(mq_consumer_open(session, queue, NULL, &consumer, NULL));
  CHECK_OK(mq_consumer_descriptor(consumer, &descriptor, NULL));
  CHECK(mq_consumer_poll(consumer, &message, NULL) == MQ_TIMEOUT && !is_readable(descriptor, 0));
  CHECK_OK(mq_send_async(session, queue, "x", 1, NULL, record_status, &status, NULL));
  send_text(topic, "waits for the callback");
  CHECK(status == MQ_OK && is_readable(descriptor, -1));
  CHECK_OK(mq_consumer_poll(consumer, &message, NULL));
  mq_message_free(message);
  mq_consumer_stop_waiting(consumer);
  mq_consumer_close(consumer);
  CHECK_OK(mq_temporary_delete(connection, queue, NULL));
  mq_consumer_free(consumer);
  mq_string_free(queue);
  mq_string_free(topic);
}

static void test_subscriptions_and_statistics(void) {
  char *client_id;
  CHECK_OK(mq_connection_set_client_id(connection, "shop", NULL));
  CHECK_OK(mq_connection_client_id(connection, &client_id, NULL));
  CHECK_TEXT(client_id, "shop");
  mq_string_free(client_id);

  mq_consumer_options options = MQ_CONSUMER_OPTIONS_INIT;
  options.subscription = "all";
  options.durable = options.shared = true;
  mq_consumer *consumer;
  CHECK_OK(mq_consumer_open(session, "topic://prices", &options, &consumer, NULL));
  send_text("topic://prices", "3.20");

  mq_statistics *statistics;
  size_t match_count = 0;
  CHECK_OK(mq_connection_statistics(connection, &statistics, NULL));
  CHECK(statistics->disk_total_bytes > statistics->disk_queued_bytes);
  for (size_t index = 0; index < statistics->destination_count; index++) {
    const mq_destination_statistics *row = statistics->destinations[index];
    if (strcmp(row->destination, "subscription://shop/all") != 0) continue;
    CHECK(row->depth == 1 && row->consumers == 1 && row->shared && !row->no_local);
    CHECK_TEXT(row->topic, "topic://prices");
    match_count++;
  }
  CHECK_NUMBER(match_count, 1);
  mq_statistics_free(statistics);
  mq_consumer_free(consumer);
  CHECK_OK(mq_unsubscribe(connection, "all", NULL));
}

static void prepare_branch(const mq_xid *xid) {
  CHECK_NUMBER(mq_xa_start(session, xid, MQ_TMNOFLAGS, NULL), MQ_XA_OK);
  CHECK(mq_session_in_branch(session, NULL));
  send_text("xa", "prepared");
  CHECK_NUMBER(mq_xa_end(session, xid, MQ_TMSUCCESS, NULL), MQ_XA_OK);
  CHECK_NUMBER(mq_xa_prepare(connection, xid, NULL), MQ_XA_OK);
}

static void test_xa(void) {
  mq_xid xid;
  mq_xids *xids;
  mq_branches *branches;
  char *text;
  CHECK_OK(mq_session_set_xa_timeout(session, 600000, NULL));
  CHECK_NUMBER(mq_session_xa_timeout_ms(session), 600000);
  CHECK_NUMBER(mq_xid_init(&xid, 1, "\x01", 1, "\x02", 1, NULL), MQ_XA_OK);
  CHECK_NUMBER(mq_xid_text(&xid, &text, NULL), MQ_XA_OK);
  CHECK_TEXT(text, "1:01:02");
  mq_string_free(text);
  prepare_branch(&xid);
  CHECK(mq_xa_recover(connection, &xids, NULL) == MQ_XA_OK && xids->count == 1);
  CHECK_NUMBER(mq_xa_commit(connection, &xids->items[0], MQ_TMNOFLAGS, NULL), MQ_XA_OK);
  mq_xids_free(xids);

  CHECK_NUMBER(mq_xid_parse(&xid, "1:03:", NULL), MQ_XA_OK);
  prepare_branch(&xid);
  CHECK(mq_connection_branches(connection, &branches, NULL) == MQ_OK && branches->count == 1);
  CHECK(branches->items[0]->forced == MQ_NOT_FORCED && branches->items[0]->send_count == 1);
  CHECK_TEXT(branches->items[0]->sends[0].destination, "queue://xa");
  mq_branches_free(branches);
  CHECK_NUMBER(mq_xa_force(connection, &xid, MQ_FORCE_COMMIT, NULL), MQ_XA_OK);
  CHECK_NUMBER(mq_xa_rollback(connection, &xid, NULL), MQ_XA_HEURCOM);
  CHECK_NUMBER(mq_xa_forget(connection, &xid, NULL), MQ_XA_OK);
  CHECK_NUMBER(mq_xa_forget(connection, &xid, NULL), MQ_XAER_NOTA);

  // This thread has not called xa_open.
  mq_session *switch_session;
  mq_connection *switch_connection;
  CHECK_NUMBER(mq_switch_session(1, &switch_session, NULL), MQ_BAD_CALL);
  CHECK_NUMBER(mq_switch_connection(1, &switch_connection, NULL), MQ_BAD_CALL);
  CHECK_TEXT((const char *)&mq_xa_switch, "xamq");
}

static void test_backup_and_close(const char *directory) {
  char backup_directory[4096], *text;
  mq_connection *backup;
  uint64_t purged_count;
  int descriptor;
  snprintf(backup_directory, sizeof backup_directory, "%s-backup", directory);
  CHECK_OK(mq_backup(connection, backup_directory, NULL));
  CHECK_OK(mq_connect_as(backup_directory, NULL, NULL, &backup, NULL));
  CHECK(mq_destination_purge(backup, "xa", &purged_count, NULL) == MQ_OK && purged_count == 2);
  CHECK(mq_connection_listen_address(backup, &text, NULL) == MQ_OK && !text);
  CHECK(mq_connection_resource_manager(backup, &text, NULL) == MQ_OK && *text);
  mq_string_free(text);
  CHECK_OK(mq_connection_descriptor(backup, &descriptor, NULL));
  CHECK_OK(mq_connection_check(backup, NULL));
  mq_connection_close(backup);
  CHECK(is_readable(descriptor, -1) && mq_connection_check(backup, NULL) == MQ_CLOSED);
  mq_connection_free(backup);
}

int main(int argument_count, char **arguments) {
  CHECK(argument_count == 2 && strncmp(mq_version(), "1.", 2) == 0);
  CHECK_OK(mq_set_log_callback(MQ_LOG_WARNING, NULL, NULL, NULL));
  CHECK_OK(mq_connect(arguments[1], &connection, NULL));
  CHECK_OK(mq_session_open(connection, MQ_AUTO_ACKNOWLEDGE, &session, NULL));
  test_errors();
  test_headers_and_fields();
  test_transactions_and_acknowledgement();
  test_event_loop_and_temporary_destinations();
  test_subscriptions_and_statistics();
  test_xa();
  test_backup_and_close(arguments[1]);
  mq_session_free(session);
  mq_connection_free(connection);
  return 0;
}
