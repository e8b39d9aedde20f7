// xamq: a transactional message queue that lives inside your program.
// SPDX-License-Identifier: Apache-2.0
// Generated from src/capi by `make header`.
//
// What can go wrong
// - After `fork`, inherited connections, sessions, consumers and browsers give MQ_CLOSED (or
//   MQ_XAER_RMFAIL) and touch nothing. The child holds none of its parent's locks or sockets, and
//   must connect again.
// - POSIX also has an `mq_send`. In a file that includes <mqueue.h> too, define XAMQ_NO_MQ_SEND
//   before this header and call `mq_session_send`. Other shared libraries keep POSIX's. If an object
//   file without this header calls POSIX's, link it with `-Wl,-lrt,-lc` before `-lxamq`.
// - MQ_OUTCOME_UNKNOWN does not mean "rolled back": look before you repeat the work.
//
// What holds for every call
// - A call that can fail returns a status: MQ_OK, MQ_TIMEOUT, or a negative one that says what to
//   do next. The `mq_xa_` and `mq_xid_` calls return X/Open's codes instead.
// - `error` may be NULL. Otherwise `*error` is always written: an error to free with
//   `mq_error_free` if the call failed, or else NULL. A failed call leaves NULL in `*out`.
// - A pointer is NULL or valid. NULL where a value is needed is MQ_BAD_CALL.
// - Texts are UTF-8, and NUL-terminated unless they come with a size. The library keeps no pointer
//   that it is given, except a callback and its context.
// - `_close` is idempotent, may come from any thread, and wakes blocked calls with MQ_CLOSED.
// - `_free` closes if needed and accepts NULL. Handles may be freed in any order, each once no
//   other thread is using it.
// - The library installs no signal handler, prints nothing, and opens descriptors close-on-exec.
// - The ABI only grows: a program runs with every later library of the same SONAME.
//   Members may be added to a struct with a `struct_size`, and to the reports that the library
//   allocates: `mq_statistics`, `mq_destination_statistics` and `mq_branch`. No other struct changes.

#ifndef XAMQ_H
#define XAMQ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// As a timeout, like any negative number: no limit.
#define MQ_FOREVER (-1)

// The defaults of `mq_headers` and `mq_consumer_options`.
#define MQ_HEADERS_INIT \
  { sizeof(mq_headers), MQ_BODY_BYTES, 4, true, 0, 0, NULL, NULL, NULL, NULL, 0, NULL, 0, NULL }
#define MQ_CONSUMER_OPTIONS_INIT \
  { sizeof(mq_consumer_options), NULL, NULL, false, false, false, false }

// Status: the call succeeded.
#define MQ_OK 0

// Status: no message came in time. This is not a failure, and there is no `mq_error`.
#define MQ_TIMEOUT 1

// Status: fix the call. Nothing changed, and an open transaction stays open.
#define MQ_BAD_CALL -101

// Status: something is full or in use. Nothing changed; the same call may work later.
#define MQ_TRY_LATER -102

// Status: the transaction was rolled back. Its work may be repeated.
#define MQ_ROLLED_BACK -103

// Status: the work may or may not have taken effect, but never in part. Reconnect and look.
#define MQ_OUTCOME_UNKNOWN -104

// Status: the handle was closed, or was inherited through `fork`.
#define MQ_CLOSED -105

// Status: the store stopped after a failure. Close all its connections and connect again.
#define MQ_STORE_FAILED -106

// Status: the broker or owning process is out of reach; open transactions rolled back. Reconnect.
#define MQ_CONNECTION_LOST -107

// Status: a login, a file or a damaged store needs an operator. Nothing changed.
#define MQ_REFUSED -108

// Cause: the status says it all.
#define MQ_CAUSE_OTHER 0

// Cause of MQ_BAD_CALL: an argument is NULL or malformed.
#define MQ_CAUSE_INVALID_ARGUMENT 1

// Cause of MQ_BAD_CALL: the destination or subscription is malformed, absent or not yours.
#define MQ_CAUSE_INVALID_DESTINATION 2

// Cause of MQ_BAD_CALL: the selector does not parse.
#define MQ_CAUSE_INVALID_SELECTOR 3

// Cause of MQ_BAD_CALL: the client id is malformed or belongs to another connection.
#define MQ_CAUSE_INVALID_CLIENT_ID 4

// Cause of MQ_BAD_CALL: the call does not fit the state of the session or connection.
#define MQ_CAUSE_WRONG_STATE 5

// Cause of MQ_BAD_CALL: a size passes its limit.
#define MQ_CAUSE_TOO_LARGE 6

// Cause of MQ_BAD_CALL: the remote broker lacks the feature, or the store needs a newer xamq.
#define MQ_CAUSE_UNSUPPORTED 7

// Cause of MQ_TRY_LATER: the disk, its quota or the memory for non-persistent messages is full.
#define MQ_CAUSE_FULL 8

// Cause of MQ_TRY_LATER: someone else is using the directory, destination or subscription.
#define MQ_CAUSE_IN_USE 9

// Cause of MQ_REFUSED: the credentials or permissions were refused.
#define MQ_CAUSE_DENIED 10

// Cause of MQ_REFUSED: acknowledged data is damaged or missing.
#define MQ_CAUSE_DAMAGED 11

// Cause of MQ_REFUSED: the operating system refused a file operation.
#define MQ_CAUSE_IO 12

// Mode: the first send or receive begins a local transaction.
#define MQ_TRANSACTED 0

// Mode: each send commits alone. A receive consumes; a crash redelivers at most the last one.
#define MQ_AUTO_ACKNOWLEDGE 1

// Mode: each send commits alone. Receives are consumed by `mq_acknowledge`.
#define MQ_CLIENT_ACKNOWLEDGE 2

// Mode: each send commits alone. A receive consumes; a crash may redeliver several.
#define MQ_DUPS_OK_ACKNOWLEDGE 3

// Mode: sends and receives outside a transaction are refused, so that no work escapes a branch.
#define MQ_XA_ONLY 4

// Type of a field: present, but without a value.
#define MQ_FIELD_NULL 0

// Type of a field: `integer` is 0 or 1.
#define MQ_FIELD_BOOL 1

// Type of a field: `integer` fits 8 bits, signed.
#define MQ_FIELD_BYTE 2

// Type of a field: `integer` fits 16 bits, signed.
#define MQ_FIELD_SHORT 3

// Type of a field: `integer` fits 32 bits, signed.
#define MQ_FIELD_INT 4

// Type of a field: `integer`.
#define MQ_FIELD_LONG 5

// Type of a field: `real`, rounded to 32 bits.
#define MQ_FIELD_FLOAT 6

// Type of a field: `real`.
#define MQ_FIELD_DOUBLE 7

// Type of a field: `integer` is one UTF-16 code unit.
#define MQ_FIELD_CHAR 8

// Type of a field: `data` and `size` are UTF-8.
#define MQ_FIELD_TEXT 9

// Type of a field: `data` and `size`.
#define MQ_FIELD_BYTES 10

// Kind of body: none.
#define MQ_BODY_NONE 0

// Kind of body: raw bytes.
#define MQ_BODY_BYTES 1

// Kind of body: UTF-8 text, without a terminator.
#define MQ_BODY_TEXT 2

// Kind of body: named values, in `mq_headers.fields`.
#define MQ_BODY_MAP 3

// Kind of body: a sequence of values, in `mq_headers.fields`.
#define MQ_BODY_STREAM 4

// Kind of body: a serialized Java object.
#define MQ_BODY_OBJECT 5

// Kind of body: a JMS text message whose text is null.
#define MQ_BODY_NULL_TEXT 6

// XA flag: none.
#define MQ_TMNOFLAGS 0

// XA flag of start: work in a branch that exists already.
#define MQ_TMJOIN 2097152

// XA flag of end: leave the branch for now.
#define MQ_TMSUSPEND 33554432

// XA flag of end: the work succeeded.
#define MQ_TMSUCCESS 67108864

// XA flag of start: return to a branch that this session suspended.
#define MQ_TMRESUME 134217728

// XA flag of end: the work failed, and the branch can only roll back.
#define MQ_TMFAIL 536870912

// XA flag of commit: the branch was not prepared.
#define MQ_TMONEPHASE 1073741824

// XA code: the call succeeded.
#define MQ_XA_OK 0

// XA code of prepare: the branch did nothing and is gone. There is no `mq_error`.
#define MQ_XA_RDONLY 3

// XA code: a remote broker committed only part of the branch.
#define MQ_XA_HEURMIX 5

// XA code: an operator rolled the branch back.
#define MQ_XA_HEURRB 6

// XA code: an operator committed the branch.
#define MQ_XA_HEURCOM 7

// XA code: a remote broker may have completed the branch on its own.
#define MQ_XA_HEURHAZ 8

// XA code: rolled back after MQ_TMFAIL or a rollback.
#define MQ_XA_RBROLLBACK 100

// XA code: rolled back because its connection was lost.
#define MQ_XA_RBCOMMFAIL 101

// XA code: rolled back after a failure that the error names.
#define MQ_XA_RBOTHER 104

// XA code: rolled back because it took too long.
#define MQ_XA_RBTIMEOUT 106

// XA code: not started because too many branches are open; try later.
#define MQ_XA_RBTRANSIENT 107

// XA code: no such branch.
#define MQ_XAER_NOTA -4

// XA code: a NULL argument, a malformed Xid or unknown flags.
#define MQ_XAER_INVAL -5

// XA code: the call does not fit the branch's state.
#define MQ_XAER_PROTO -6

// XA code: the store is closed, failed or out of reach. The outcome is unknown; ask again later.
#define MQ_XAER_RMFAIL -7

// XA code: the Xid is in use.
#define MQ_XAER_DUPID -8

// XA code: the session has an open local transaction.
#define MQ_XAER_OUTSIDE -9

// Outcome of a branch: none was forced.
#define MQ_NOT_FORCED 0

// Outcome of a branch: its work takes effect.
#define MQ_FORCE_COMMIT 1

// Outcome of a branch: its work is undone.
#define MQ_FORCE_ROLLBACK 2

// Log level: the store or a connection has failed.
#define MQ_LOG_ERROR 1

// Log level: something needs an operator's eye.
#define MQ_LOG_WARNING 2

// Log level: a notable event, such as a recovery.
#define MQ_LOG_INFO 3

// Log level: detail.
#define MQ_LOG_DEBUG 4

// Lists messages in the order of their delivery, without consuming them.
typedef struct mq_browser mq_browser;

// A connection to a store or broker. Any thread may use it at any time.
typedef struct mq_connection mq_connection;

// Receives from one queue or subscription.
typedef struct mq_consumer mq_consumer;

// Why a call failed. Free it with `mq_error_free`.
typedef struct mq_error mq_error;

// A received or browsed message. It never changes, any thread may read it, and it outlives its
// consumer and connection. What its getters point to lasts until `mq_message_free`. For a NULL
// message they give 0 or NULL.
typedef struct mq_message mq_message;

// One line of work. It and its consumers are used by one thread at a time, but tied to none.
typedef struct mq_session mq_session;

// One property, map entry or stream item. The types are those of JMS.
typedef struct {
  // NULL in a stream.
  const char *name;
  // MQ_FIELD_NULL to MQ_FIELD_BYTES. It says which of the following members count.
  int32_t type;
  int64_t integer;
  double real;
  // In a received message, a text is followed by a NUL that `size` leaves out.
  const void *data;
  size_t size;
} mq_field;

// What a send adds to a message. Times are milliseconds since 1970.
typedef struct {
  // Unique to this message; NUL-terminated.
  char id[40];
  int64_t timestamp_ms;
  // 0 for never.
  int64_t expiration_ms;
  // When it may first be delivered.
  int64_t delivery_time_ms;
} mq_stamp;

// All of a message but its bytes. Start from MQ_HEADERS_INIT: a persistent bytes message of
// priority 4 that never expires. Each pointer may be NULL; a send copies what they point to.
typedef struct {
  // Set by MQ_HEADERS_INIT, so that later versions can add members.
  size_t struct_size;
  // One of the MQ_BODY_ values.
  int32_t body_kind;
  // From 0 to 9; higher goes first.
  int32_t priority;
  // Whether the message survives a restart.
  bool persistent;
  // How long after the send it expires; 0 for never.
  int64_t time_to_live_ms;
  // How long after the send it may first be delivered.
  int64_t delay_ms;
  // Ties a reply to its request.
  const char *correlation_id;
  // The application's name for this sort of message.
  const char *type;
  // The destination that a reply should go to.
  const char *reply_to;
  // Values that selectors can test. The text "JMSXGroupID" keeps a group on one consumer.
  const mq_field *properties;
  size_t property_count;
  // The body of a map or stream message, which has no bytes.
  const mq_field *fields;
  size_t field_count;
  // Where a successful send writes the message's id and times.
  mq_stamp *stamp;
} mq_headers;

// Gets the result of an asynchronous send. `error` is NULL on success, and is only lent.
typedef void (*mq_send_callback)(void *context, int32_t status, const mq_error *error);

// What a consumer receives. Start from MQ_CONSUMER_OPTIONS_INIT. Each pointer may be NULL.
typedef struct {
  // Set by MQ_CONSUMER_OPTIONS_INIT, so that later versions can add members.
  size_t struct_size;
  // Only messages for which this JMS selector is true.
  const char *selector;
  // On a topic: the name of a subscription that is `durable`, `shared` or both. Without a name
  // the subscription belongs to this consumer and ends with it.
  const char *subscription;
  // The subscription keeps messages until `mq_unsubscribe`. Unless shared, it needs a client id.
  bool durable;
  // The subscription is split among any number of consumers.
  bool shared;
  // On a topic: leave out what this connection, or this client id, publishes.
  bool no_local;
  // Even in an automatic mode, consume a message only at `mq_acknowledge`, as a listener needs.
  bool provisional;
} mq_consumer_options;

// Names one branch of a global transaction. It has the layout of X/Open's XID.
typedef struct {
  // The transaction manager's naming scheme; -1 means no Xid.
  long format_id;
  // From 1 to 64.
  long gtrid_length;
  // From 0 to 64.
  long bqual_length;
  // The global transaction id, directly followed by the branch qualifier.
  char data[128];
} mq_xid;

// A list of Xids. Free it with `mq_xids_free`.
typedef struct {
  const mq_xid *items;
  size_t count;
} mq_xids;

// One destination's figures. Totals count from when the store was opened. A topic's figures,
// but for `enqueued`, sum its subscriptions that are not durable.
typedef struct {
  // Its name, with its prefix.
  const char *destination;
  // Committed messages that are not in flight, delayed ones included.
  uint64_t depth;
  // The part of `depth` that waits for its delivery time or a redelivery.
  uint64_t delayed;
  // Messages received and neither acknowledged nor committed.
  uint64_t in_flight;
  // The size of the messages in `depth` and `in_flight`.
  uint64_t size_bytes;
  // Open consumers.
  uint64_t consumers;
  // When its oldest message was sent, in milliseconds since 1970; 0 if it has none.
  int64_t oldest_timestamp_ms;
  // Total of messages committed to it.
  uint64_t enqueued;
  // Total of messages consumed.
  uint64_t consumed;
  // Total of messages that expired, before or after their commit.
  uint64_t expired;
  // Total of messages moved to its dead-letter queue.
  uint64_t dead_lettered;
  // Total of non-persistent messages dropped because they ran out of deliveries.
  uint64_t dropped;
  // The topic of a durable subscription; otherwise NULL.
  const char *topic;
  // A durable subscription's options, as in `mq_consumer_options`.
  const char *selector;
  bool shared;
  bool no_local;
} mq_destination_statistics;

// A store's figures at one moment. Free them with `mq_statistics_free`.
typedef struct {
  // Queues, topics and durable subscriptions, sorted by name.
  const mq_destination_statistics *const *destinations;
  size_t destination_count;
  // The size of all its files.
  uint64_t disk_total_bytes;
  // The part that holds messages that are not consumed yet.
  uint64_t disk_queued_bytes;
  // The part that holds messages that prepared branches have sent.
  uint64_t disk_prepared_bytes;
  // The part kept for later writes, and for draining a full disk.
  uint64_t disk_spare_bytes;
  // The size of the queued non-persistent messages.
  uint64_t memory_bytes;
} mq_statistics;

// A number of messages in one destination.
typedef struct {
  const char *destination;
  uint64_t count;
} mq_tally;

// A branch that is in doubt or was forced.
typedef struct {
  mq_xid xid;
  // In milliseconds since 1970.
  int64_t prepared_at_ms;
  // MQ_NOT_FORCED, MQ_FORCE_COMMIT or MQ_FORCE_ROLLBACK.
  int32_t forced;
  // What it sends.
  const mq_tally *sends;
  size_t send_count;
  // What it has received and holds.
  const mq_tally *receives;
  size_t receive_count;
} mq_branch;

// A list of branches. Free it with `mq_branches_free`.
typedef struct {
  const mq_branch *const *items;
  size_t count;
} mq_branches;

// Gets one line of the log, which is only lent. It may run on any thread, also on several at
// once, and must not call xamq.
typedef void (*mq_log_callback)(void *context, int32_t level, const char *line);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The status that the failed call returned; MQ_OK for NULL.
int32_t mq_error_status(const mq_error *error);

// One of the MQ_CAUSE_ values. Later versions may add more.
int32_t mq_error_cause(const mq_error *error);

// A sentence that names the cause, valid until the error is freed; "" for NULL.
const char *mq_error_message(const mq_error *error);

// Frees an error.
void mq_error_free(mq_error *error);

// Connects to a directory (made if absent), "mem:NAME", or a broker's "tcp://", "ssl://" or
// "failover:" URL. The connection delivers from the start. Blocks while a store recovers.
int32_t mq_connect(const char *url, mq_connection **out, mq_error **error);

// Like `mq_connect`, with a login. A NULL `user` means no login, a NULL `password` an empty one.
int32_t mq_connect_as(const char *url,
                      const char *user,
                      const char *password,
                      mq_connection **out,
                      mq_error **error);

// Claims, once, the id under which this connection's durable subscriptions are kept.
int32_t mq_connection_set_client_id(mq_connection *connection, const char *client_id, mq_error **error);

// Gives the client id, or NULL if there is none. Free it with `mq_string_free`.
int32_t mq_connection_client_id(mq_connection *connection, char **out, mq_error **error);

// Gives "HOST:PORT" where the URL's `listen` option made this process listen, or NULL. Free it
// with `mq_string_free`.
int32_t mq_connection_listen_address(mq_connection *connection, char **out, mq_error **error);

// Pauses delivery: once this returns, receives find nothing until `mq_connection_start`.
int32_t mq_connection_stop(mq_connection *connection, mq_error **error);

// Resumes delivery.
int32_t mq_connection_start(mq_connection *connection, mq_error **error);

// Makes a queue that only this connection may consume from, and that ends with it.
// Free its name with `mq_string_free`.
int32_t mq_temporary_queue(mq_connection *connection, char **out, mq_error **error);

// Like `mq_temporary_queue`, for a topic.
int32_t mq_temporary_topic(mq_connection *connection, char **out, mq_error **error);

// Deletes a temporary destination of this connection that has no consumer.
int32_t mq_temporary_delete(mq_connection *connection, const char *destination, mq_error **error);

// Deletes a durable subscription that has no consumer, with its messages.
int32_t mq_unsubscribe(mq_connection *connection, const char *name, mq_error **error);

// Returns MQ_OK while the connection works, and then the failure that ended it.
int32_t mq_connection_check(mq_connection *connection, mq_error **error);

// Gives a descriptor that becomes readable when the connection fails or closes. It belongs to
// the connection and lasts until `mq_connection_free`: wait on it, but do not read or close it.
int32_t mq_connection_descriptor(mq_connection *connection, int *out, mq_error **error);

// Closes the connection and its sessions. Local transactions roll back, and a branch that a
// session is still working in can only roll back. Ended and prepared branches stay.
void mq_connection_close(mq_connection *connection);

// Closes and frees a connection.
void mq_connection_free(mq_connection *connection);

// Opens a session. Its mode says what it does outside an explicit transaction or XA branch.
int32_t mq_session_open(mq_connection *connection, int32_t mode, mq_session **out, mq_error **error);

// Starts a local transaction, in any mode. It covers sends and receives until `mq_commit` or
// `mq_rollback`; then the session is back in its own mode.
int32_t mq_session_begin(mq_session *session, mq_error **error);

// Makes the transaction's sends visible and its receives final, and blocks until that is on
// disk. Whatever the status, the transaction is over.
int32_t mq_commit(mq_session *session, mq_error **error);

// Discards the transaction's sends and returns its receives to their places.
int32_t mq_rollback(mq_session *session, mq_error **error);

// Whether a local transaction is open.
bool mq_session_in_transaction(mq_session *session);

// Consumes every message that the session holds unacknowledged.
int32_t mq_acknowledge(mq_session *session, mq_error **error);

// Returns every unacknowledged message to its place, to be redelivered.
int32_t mq_session_recover(mq_session *session, mq_error **error);

// Like `mq_session_recover`, for messages that were never used: their delivery does not count.
int32_t mq_session_put_back(mq_session *session, mq_error **error);

// Waits for the asynchronous sends, rolls back the local transaction, returns unacknowledged
// messages and closes the consumers. An XA branch stays.
void mq_session_close(mq_session *session);

// Closes and frees a session.
void mq_session_free(mq_session *session);

// A field that points to a NUL-terminated text; of type MQ_FIELD_NULL if `text` is NULL.
mq_field mq_field_text(const char *name, const char *text);

// A field of type MQ_FIELD_LONG.
mq_field mq_field_long(const char *name, int64_t value);

// A field of type MQ_FIELD_DOUBLE.
mq_field mq_field_double(const char *name, double value);

// A field of type MQ_FIELD_BOOL.
mq_field mq_field_bool(const char *name, bool value);

// Sends a message to "NAME", "queue://NAME" or "topic://NAME", which exists on first use. Outside
// a transaction it blocks until a persistent message is on disk. `headers` may be NULL.
// This is `mq_send` under a name that POSIX does not have.
int32_t mq_session_send(mq_session *session,
                        const char *destination,
                        const void *body,
                        size_t size,
                        const mq_headers *headers,
                        mq_error **error);

// Like `mq_send`, without waiting for the disk. If this returns MQ_OK, `callback` is called once,
// on a thread of the session's own and in the order of the sends. Every other send, the start or
// end of a transaction, and `mq_session_close` first wait for these sends and their callbacks.
// The callback may run before this returns, and so before `headers->stamp` is written.
int32_t mq_send_async(mq_session *session,
                      const char *destination,
                      const void *body,
                      size_t size,
                      const mq_headers *headers,
                      mq_send_callback callback,
                      void *context,
                      mq_error **error);

// Sends a received or browsed message again as it is, with its id and times.
int32_t mq_forward(mq_session *session,
                   const char *destination,
                   const mq_message *message,
                   mq_error **error);

// Opens a consumer on a queue, or a subscription to a topic. A topic's name may hold the
// wildcards "*" and ">". `options` may be NULL.
int32_t mq_consumer_open(mq_session *session,
                         const char *destination,
                         const mq_consumer_options *options,
                         mq_consumer **out,
                         mq_error **error);

// Gives the next message, or returns MQ_TIMEOUT after `timeout_ms`: 0 does not wait, and
// MQ_FOREVER waits until the consumer closes. Free the message with `mq_message_free`.
int32_t mq_consumer_receive(mq_consumer *consumer,
                            int64_t timeout_ms,
                            mq_message **out,
                            mq_error **error);

// Puts up to `capacity` of the messages that are there into `messages`, without waiting, and their
// number into `count`. Outside a transaction they are consumed only at `mq_acknowledge`. From a
// store that another process owns, this is many times as fast as a call for each.
int32_t mq_consumer_receive_available(mq_consumer *consumer,
                                      mq_message **messages,
                                      size_t capacity,
                                      size_t *count,
                                      mq_error **error);

// Gives a descriptor for `poll`, `epoll` or the like. While it is readable, call
// `mq_consumer_poll` until that returns MQ_TIMEOUT. It belongs to the consumer and lasts until
// `mq_consumer_free`: do not read or close it.
int32_t mq_consumer_descriptor(mq_consumer *consumer, int *out, mq_error **error);

// Gives the next message without waiting. If there is none, it returns MQ_TIMEOUT and the consumer
// counts as waiting: its descriptor becomes readable when there may be one, or it closes or fails.
int32_t mq_consumer_poll(mq_consumer *consumer, mq_message **out, mq_error **error);

// Ends the wait that `mq_consumer_poll` began. Call it when you stop watching the descriptor, so
// that the next message wakes another consumer instead.
void mq_consumer_stop_waiting(mq_consumer *consumer);

// Closes a consumer. What it received stays with its session's transaction.
void mq_consumer_close(mq_consumer *consumer);

// Closes and frees a consumer.
void mq_consumer_free(mq_consumer *consumer);

// The bytes of the body, without a copy or a terminator. A map or stream has none: see
// `mq_message_headers`. `size` may be NULL.
const uint8_t *mq_message_body(const mq_message *message, size_t *size);

// The body of a text message, NUL-terminated; NULL for any other kind.
const char *mq_message_text(const mq_message *message);

// One of the MQ_BODY_ values.
int32_t mq_message_body_kind(const mq_message *message);

// The headers, the properties, and the fields of a map or stream; fit to be sent again, or to be
// copied and changed. `time_to_live_ms` and `delay_ms` are 0: the times have their own getters.
const mq_headers *mq_message_headers(const mq_message *message);

// The property of this name, or NULL.
const mq_field *mq_message_property(const mq_message *message, const char *name);

// The entry of this name in a map message, or NULL.
const mq_field *mq_message_field(const mq_message *message, const char *name);

// The id that its send gave it.
const char *mq_message_id(const mq_message *message);

// Where it was first sent, with its prefix: "queue://orders".
const char *mq_message_destination(const mq_message *message);

// 1 on the first delivery. A browser shows the count that the next delivery will have.
uint32_t mq_message_delivery_count(const mq_message *message);

// When it was sent, in milliseconds since 1970.
int64_t mq_message_timestamp_ms(const mq_message *message);

// When it expires, or 0 for never.
int64_t mq_message_expiration_ms(const mq_message *message);

// When it could first be delivered.
int64_t mq_message_delivery_time_ms(const mq_message *message);

// Frees a message. This neither acknowledges nor returns it.
void mq_message_free(mq_message *message);

// Opens a browser on the deliverable messages of a queue. `selector` may be NULL.
int32_t mq_browser_open(mq_connection *connection,
                        const char *destination,
                        const char *selector,
                        mq_browser **out,
                        mq_error **error);

// Gives the next message, or NULL after the last. Free it with `mq_message_free`.
int32_t mq_browser_next(mq_browser *browser, mq_message **out, mq_error **error);

// Frees a browser.
void mq_browser_free(mq_browser *browser);

// Checks and copies the three parts of an Xid. Returns an XA code, as do all `mq_xid_` and
// `mq_xa_` calls.
int32_t mq_xid_init(mq_xid *xid,
                    int32_t format_id,
                    const void *gtrid,
                    size_t gtrid_size,
                    const void *bqual,
                    size_t bqual_size,
                    mq_error **error);

// Gives "FORMAT:GTRID:BQUAL", the last two in hexadecimal, as the `xamq` command shows an Xid.
// Free it with `mq_string_free`.
int32_t mq_xid_text(const mq_xid *xid, char **out, mq_error **error);

// Reads what `mq_xid_text` gives.
int32_t mq_xid_parse(mq_xid *xid, const char *written, mq_error **error);

// Makes the session's following sends and receives part of a branch, in any mode. `flags` is
// MQ_TMNOFLAGS, MQ_TMJOIN or MQ_TMRESUME; MQ_TMSUCCESS counts as MQ_TMNOFLAGS.
int32_t mq_xa_start(mq_session *session, const mq_xid *xid, uint32_t flags, mq_error **error);

// Leaves a branch; the session is then back in its own mode. `flags` is MQ_TMSUCCESS, MQ_TMFAIL
// or MQ_TMSUSPEND.
int32_t mq_xa_end(mq_session *session, const mq_xid *xid, uint32_t flags, mq_error **error);

// Prepares an ended branch. After MQ_XA_OK it is on disk, and survives any crash until it is
// committed or rolled back. After MQ_XA_RDONLY or an MQ_XA_RB code it is gone.
int32_t mq_xa_prepare(mq_connection *connection, const mq_xid *xid, mq_error **error);

// Commits a branch of any connection to the same store, and blocks until that is on disk.
// `flags` is MQ_TMNOFLAGS for a prepared branch, or MQ_TMONEPHASE.
int32_t mq_xa_commit(mq_connection *connection, const mq_xid *xid, uint32_t flags, mq_error **error);

// Rolls back a branch of any connection to the same store.
int32_t mq_xa_rollback(mq_connection *connection, const mq_xid *xid, mq_error **error);

// Erases the outcome that an operator forced.
int32_t mq_xa_forget(mq_connection *connection, const mq_xid *xid, mq_error **error);

// Gives every prepared or forced branch.
int32_t mq_xa_recover(mq_connection *connection, mq_xids **out, mq_error **error);

// Frees a list of Xids.
void mq_xids_free(mq_xids *xids);

// Sets how long the session's next new branches may stay unprepared. 0 restores the default of
// five minutes. Returns a status.
int32_t mq_session_set_xa_timeout(mq_session *session, int64_t timeout_ms, mq_error **error);

// How long the session's next new branch may stay unprepared.
int64_t mq_session_xa_timeout_ms(mq_session *session);

// Whether the session is working in a branch. If so, and `xid` is not NULL, it gets the Xid.
bool mq_session_in_branch(mq_session *session, mq_xid *xid);

// Gives a text that is equal exactly for connections that can complete each other's branches.
// Returns a status. Free the text with `mq_string_free`.
int32_t mq_connection_resource_manager(mq_connection *connection, char **out, mq_error **error);

// Lends the MQ_XA_ONLY session through which this thread works in the branches of `mq_xa_switch`.
// It lasts until the thread ends or next calls `xa_close` or `xa_open`: do not close or free it.
int32_t mq_switch_session(int rmid, mq_session **out, mq_error **error);

// Like `mq_switch_session`, for that session's connection.
int32_t mq_switch_connection(int rmid, mq_connection **out, mq_error **error);

// Decides a prepared branch without its transaction manager, as MQ_FORCE_COMMIT or
// MQ_FORCE_ROLLBACK. The outcome is kept, and reported as heuristic, until `mq_xa_forget`.
int32_t mq_xa_force(mq_connection *connection, const mq_xid *xid, int32_t outcome, mq_error **error);

// Opens a browser on every message of a queue or "subscription://CLIENT_ID/NAME", delayed and
// in-flight ones too.
int32_t mq_destination_contents(mq_connection *connection,
                                const char *destination,
                                mq_browser **out,
                                mq_error **error);

// Discards the messages that are not in flight. `count`, if not NULL, gets their number.
int32_t mq_destination_purge(mq_connection *connection,
                             const char *destination,
                             uint64_t *count,
                             mq_error **error);

// Discards a queue or durable subscription that has no consumer and nothing in flight.
int32_t mq_destination_delete(mq_connection *connection, const char *destination, mq_error **error);

// Copies the store, as it is at one moment, into a directory that is absent or empty.
int32_t mq_backup(mq_connection *connection, const char *directory, mq_error **error);

// Gives the figures of every destination, and of the disk.
int32_t mq_connection_statistics(mq_connection *connection, mq_statistics **out, mq_error **error);

// Frees a store's figures.
void mq_statistics_free(mq_statistics *statistics);

// Gives every prepared or forced branch with its age and contents, oldest first.
int32_t mq_connection_branches(mq_connection *connection, mq_branches **out, mq_error **error);

// Frees a list of branches.
void mq_branches_free(mq_branches *branches);

// Sends the process's log lines of `level` and graver to `callback`; NULL turns the log off,
// as it is at first. Once this returns, the callback before is no longer running.
int32_t mq_set_log_callback(int32_t level, mq_log_callback callback, void *context, mq_error **error);

// The library's version, as "MAJOR.MINOR.PATCH". Do not free it.
const char *mq_version(void);

// Frees a text that a call gave through a `char **`.
void mq_string_free(char *text);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#ifdef __cplusplus
extern "C" {
#endif

// The X/Open switch, for a transaction manager; its type is in that manager's <xa.h>. The open
// string is a URL. Registration is static, branches do not migrate between threads, and no call is
// asynchronous. The reason for a failure goes to the log.
extern struct xa_switch_t mq_xa_switch;

#ifndef XAMQ_NO_MQ_SEND
// Sends a message: see `mq_session_send`. It is inline so that no order or kind of linking can
// mistake it for POSIX's function, or POSIX's for it.
static inline int32_t mq_send(mq_session *session, const char *destination, const void *body,
                              size_t size, const mq_headers *headers, mq_error **error) {
  return mq_session_send(session, destination, body, size, headers, error);
}
#elif defined(__GLIBC__) && defined(__x86_64__) && defined(__LP64__)
// Here libxamq.so exports an `mq_send` too, which the linker would otherwise find first.
__asm__(".symver mq_send, mq_send@GLIBC_2.3.4");
#endif

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // XAMQ_H
