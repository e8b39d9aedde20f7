#include "harness.h"

static const mq_destination_statistics *find_row(const mq_statistics *statistics,
                                                 const char *name) {
  for (size_t index = 0; index < statistics->destination_count; index++)
    if (strcmp(statistics->destinations[index]->destination, name) == 0)
      return statistics->destinations[index];
  return NULL;
}

TEST(statistics_report_queues_subscriptions_and_disk_usage) {
  mq_consumer_options options = MQ_CONSUMER_OPTIONS_INIT;
  options.subscription = "s";
  options.selector = "rush";
  options.durable = options.shared = true;
  open_consumer(session, "topic://t", &options);
  for (int index = 0; index < 3; index++) send_text(session, "q", "a");
  receive_message(open_consumer(open_session(MQ_TRANSACTED), "q", NULL));

  mq_statistics *statistics;
  CHECK_OK(mq_connection_statistics(connection, &statistics, &error));
  const mq_destination_statistics *queue = find_row(statistics, "queue://q");
  CHECK(queue->depth == 2 && queue->in_flight == 1 && queue->enqueued == 3);
  CHECK(queue->consumers == 1 && queue->oldest_timestamp_ms > 0 && !queue->topic);
  const mq_destination_statistics *subscription = find_row(statistics, "subscription:///s");
  CHECK_TEXT(subscription->topic, "topic://t");
  CHECK_TEXT(subscription->selector, "rush");
  CHECK(subscription->shared && !subscription->no_local);
  CHECK(statistics->disk_total_bytes > statistics->disk_queued_bytes &&
        statistics->disk_queued_bytes > 0);
  mq_statistics_free(statistics);
}

TEST(contents_purge_and_delete_include_delayed_messages) {
  mq_headers delayed = MQ_HEADERS_INIT;
  delayed.delay_ms = 3600000;
  send_text(session, "q", "now");
  CHECK_OK(mq_send(session, "q", "later", 5, &delayed, &error));
  mq_browser *contents;
  CHECK_OK(mq_destination_contents(connection, "q", &contents, &error));
  CHECK_TEXT(read_browser(contents), "now later");

  uint64_t count;
  mq_statistics *statistics;
  CHECK_OK(mq_destination_purge(connection, "q", &count, &error));
  CHECK_NUMBER(count, 2);
  CHECK_OK(mq_destination_delete(connection, "q", &error));
  CHECK_OK(mq_connection_statistics(connection, &statistics, &error));
  CHECK(!find_row(statistics, "queue://q"));
  mq_statistics_free(statistics);
}

TEST(heuristic_outcome_is_reported_until_forget) {
  mq_xid xid = prepare_send("q", "a");
  mq_branches *branches;
  CHECK_OK(mq_connection_branches(connection, &branches, &error));
  const mq_branch *branch = branches->items[0];
  CHECK(branches->count == 1 && memcmp(&branch->xid, &xid, sizeof xid) == 0);
  CHECK(branch->forced == MQ_NOT_FORCED && branch->prepared_at_ms > 0);
  CHECK(branch->send_count == 1 && branch->sends[0].count == 1 && branch->receive_count == 0);
  CHECK_TEXT(branch->sends[0].destination, "queue://q");
  mq_branches_free(branches);

  CHECK_OK(mq_xa_force(connection, &xid, MQ_FORCE_COMMIT, &error));
  CHECK_QUEUE("q", "a");
  CHECK_OK(mq_connection_branches(connection, &branches, &error));
  CHECK_NUMBER(branches->items[0]->forced, MQ_FORCE_COMMIT);
  mq_branches_free(branches);
  CHECK_NUMBER(mq_xa_rollback(connection, &xid, NULL), MQ_XA_HEURCOM);
  CHECK_OK(mq_xa_forget(connection, &xid, &error));
  CHECK_NUMBER(mq_xa_rollback(connection, &xid, NULL), MQ_XAER_NOTA);
}

TEST(backup_opens_as_store) {
  char copy[4200];
  const char *original = url;
  snprintf(copy, sizeof copy, "%s-copy", url);
  send_text(session, "q", "before");
  CHECK_OK(mq_backup(connection, copy, &error));
  send_text(session, "q", "after");
  url = copy;
  reopen_store();
  url = original;
  CHECK_QUEUE("q", "before");
}

TEST(listen_address_returns_bound_port) {
  mq_connection *host;
  char *address;
  CHECK_OK(mq_connection_listen_address(connection, &address, &error));
  CHECK(!address);
  CHECK_OK(mq_connect("mem:host?listen=tcp://127.0.0.1:0", &host, &error));
  CHECK_OK(mq_connection_listen_address(host, &address, &error));
  int port = 0;
  CHECK(sscanf(address, "127.0.0.1:%d", &port) == 1 && port > 0);
  mq_string_free(address);
  mq_connection_free(host);
}
