// Prints the offset and size of every struct member of release 1.0.0, and the size of every struct
// that may not grow. The output must be identical for that release's header and the current one.

#include <stdio.h>
#include <xamq.h>

#define PRINT_SIZE(type) printf(#type " %zu\n", sizeof(type))
#define PRINT_MEMBER(type, member) \
  printf(#type "." #member " %zu %zu\n", offsetof(type, member), sizeof(((type *)0)->member))

int main(void) {
  PRINT_SIZE(mq_field);
  PRINT_MEMBER(mq_field, name);
  PRINT_MEMBER(mq_field, type);
  PRINT_MEMBER(mq_field, integer);
  PRINT_MEMBER(mq_field, real);
  PRINT_MEMBER(mq_field, data);
  PRINT_MEMBER(mq_field, size);
  PRINT_SIZE(mq_stamp);
  PRINT_MEMBER(mq_stamp, id);
  PRINT_MEMBER(mq_stamp, timestamp_ms);
  PRINT_MEMBER(mq_stamp, expiration_ms);
  PRINT_MEMBER(mq_stamp, delivery_time_ms);
  PRINT_MEMBER(mq_headers, struct_size);
  PRINT_MEMBER(mq_headers, body_kind);
  PRINT_MEMBER(mq_headers, priority);
  PRINT_MEMBER(mq_headers, persistent);
  PRINT_MEMBER(mq_headers, time_to_live_ms);
  PRINT_MEMBER(mq_headers, delay_ms);
  PRINT_MEMBER(mq_headers, correlation_id);
  PRINT_MEMBER(mq_headers, type);
  PRINT_MEMBER(mq_headers, reply_to);
  PRINT_MEMBER(mq_headers, properties);
  PRINT_MEMBER(mq_headers, property_count);
  PRINT_MEMBER(mq_headers, fields);
  PRINT_MEMBER(mq_headers, field_count);
  PRINT_MEMBER(mq_headers, stamp);
  PRINT_MEMBER(mq_consumer_options, struct_size);
  PRINT_MEMBER(mq_consumer_options, selector);
  PRINT_MEMBER(mq_consumer_options, subscription);
  PRINT_MEMBER(mq_consumer_options, durable);
  PRINT_MEMBER(mq_consumer_options, shared);
  PRINT_MEMBER(mq_consumer_options, no_local);
  PRINT_MEMBER(mq_consumer_options, provisional);
  PRINT_SIZE(mq_xid);
  PRINT_MEMBER(mq_xid, format_id);
  PRINT_MEMBER(mq_xid, gtrid_length);
  PRINT_MEMBER(mq_xid, bqual_length);
  PRINT_MEMBER(mq_xid, data);
  PRINT_SIZE(mq_xids);
  PRINT_MEMBER(mq_xids, items);
  PRINT_MEMBER(mq_xids, count);
  PRINT_MEMBER(mq_destination_statistics, destination);
  PRINT_MEMBER(mq_destination_statistics, depth);
  PRINT_MEMBER(mq_destination_statistics, delayed);
  PRINT_MEMBER(mq_destination_statistics, in_flight);
  PRINT_MEMBER(mq_destination_statistics, size_bytes);
  PRINT_MEMBER(mq_destination_statistics, consumers);
  PRINT_MEMBER(mq_destination_statistics, oldest_timestamp_ms);
  PRINT_MEMBER(mq_destination_statistics, enqueued);
  PRINT_MEMBER(mq_destination_statistics, consumed);
  PRINT_MEMBER(mq_destination_statistics, expired);
  PRINT_MEMBER(mq_destination_statistics, dead_lettered);
  PRINT_MEMBER(mq_destination_statistics, dropped);
  PRINT_MEMBER(mq_destination_statistics, topic);
  PRINT_MEMBER(mq_destination_statistics, selector);
  PRINT_MEMBER(mq_destination_statistics, shared);
  PRINT_MEMBER(mq_destination_statistics, no_local);
  PRINT_MEMBER(mq_statistics, destinations);
  PRINT_MEMBER(mq_statistics, destination_count);
  PRINT_MEMBER(mq_statistics, disk_total_bytes);
  PRINT_MEMBER(mq_statistics, disk_queued_bytes);
  PRINT_MEMBER(mq_statistics, disk_prepared_bytes);
  PRINT_MEMBER(mq_statistics, disk_spare_bytes);
  PRINT_MEMBER(mq_statistics, memory_bytes);
  PRINT_SIZE(mq_tally);
  PRINT_MEMBER(mq_tally, destination);
  PRINT_MEMBER(mq_tally, count);
  PRINT_MEMBER(mq_branch, xid);
  PRINT_MEMBER(mq_branch, prepared_at_ms);
  PRINT_MEMBER(mq_branch, forced);
  PRINT_MEMBER(mq_branch, sends);
  PRINT_MEMBER(mq_branch, send_count);
  PRINT_MEMBER(mq_branch, receives);
  PRINT_MEMBER(mq_branch, receive_count);
  PRINT_SIZE(mq_branches);
  PRINT_MEMBER(mq_branches, items);
  PRINT_MEMBER(mq_branches, count);
  return 0;
}
