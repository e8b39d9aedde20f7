// xamq: a transactional message queue that is embedded in your program.
// SPDX-License-Identifier: Apache-2.0
// Generated from src/capi by `make header`.
//
// Caveats
// - After `fork`, inherited connections, sessions, consumers and browsers return MQ_CLOSED (or
//   MQ_XAER_RMFAIL) and have no effect. The child holds none of its parent's locks or sockets, and
//   must connect again.
// - POSIX also defines `mq_send`. In a file that includes <mqueue.h> too, define XAMQ_NO_MQ_SEND
//   before this header and call `mq_session_send`. Other shared libraries still call POSIX's. If an
//   object file without this header calls POSIX's, link it with `-Wl,-lrt,-lc` before `-lxamq`.
// - MQ_OUTCOME_UNKNOWN does not mean "rolled back": check the outcome before you retry.
//
// Conventions of all functions
// - A function that can fail returns a status: MQ_OK, MQ_TIMEOUT, or a negative status that says
//   how to recover. The `mq_xa_` and `mq_xid_` functions return X/Open codes instead.
// - `error` may be NULL. Otherwise `*error` is always written: NULL on success, or an error that
//   the caller frees with `mq_error_free`. A failed call stores NULL in `*out`.
// - Each pointer must be NULL or valid. NULL for a required parameter returns MQ_BAD_CALL.
// - Strings are UTF-8, and NUL-terminated unless they have a size. The library retains no pointer
//   argument after a call returns, except a callback and its context.
// - `_close` functions are idempotent, may be called from any thread, and make blocked calls return
//   MQ_CLOSED.
// - `_free` functions close the handle if necessary, and accept NULL. Handles may be freed in any
//   order, each when no other thread is using it.
// - The library installs no signal handler, prints nothing, and opens descriptors close-on-exec.
// - The ABI is backward compatible: a program runs with every later library of the same SONAME.
//   Members may be added to a struct with a `struct_size`, and to the reports that the library
//   allocates: `mq_statistics`, `mq_destination_statistics` and `mq_branch`. No other struct changes.
//   A `struct_size` from a newer header is accepted while the added members are zero.

#ifndef XAMQ_H
#define XAMQ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A `timeout_ms` that means no limit, as any negative value does.
#define MQ_FOREVER (-1)

// The defaults of `mq_headers` and `mq_consumer_options`.
#define MQ_HEADERS_INIT \
  { sizeof(mq_headers), MQ_BODY_BYTES, 4, true, 0, 0, NULL, NULL, NULL, NULL, 0, NULL, 0, NULL, 1 }
#define MQ_CONSUMER_OPTIONS_INIT \
  { sizeof(mq_consumer_options), NULL, NULL, false, false, false, false }

// Status: the call succeeded.
#define MQ_OK 0

// Status: no message arrived before the timeout. This is not a failure; there is no `mq_error`.
#define MQ_TIMEOUT 1

// Status: the call is invalid. Nothing changed, and an open transaction stays open.
#define MQ_BAD_CALL -101

// Status: a resource is full or in use. Nothing changed; the same call may succeed later.
#define MQ_TRY_LATER -102

// Status: the transaction was rolled back, and may be retried.
#define MQ_ROLLED_BACK -103

// Status: the operation took effect either completely or not at all. Reconnect and check which.
#define MQ_OUTCOME_UNKNOWN -104

// Status: the handle is closed, or was inherited through `fork`.
#define MQ_CLOSED -105

// Status: the store stopped after a failure. Close all its connections and connect again.
#define MQ_STORE_FAILED -106

// Status: the broker or owner process is unreachable. Open transactions rolled back. Reconnect.
#define MQ_CONNECTION_LOST -107

// Status: an operator must fix the credentials, a file or a corrupt store. Nothing changed.
#define MQ_REFUSED -108

// Cause: there is no detail beyond the status.
#define MQ_CAUSE_OTHER 0

// Cause of MQ_BAD_CALL: an argument is NULL or malformed.
#define MQ_CAUSE_INVALID_ARGUMENT 1

// Cause of MQ_BAD_CALL: the destination or subscription is malformed, does not exist, or belongs
// to another connection.
#define MQ_CAUSE_INVALID_DESTINATION 2

// Cause of MQ_BAD_CALL: the selector has a syntax error.
#define MQ_CAUSE_INVALID_SELECTOR 3

// Cause of MQ_BAD_CALL: the client id is malformed or belongs to another connection.
#define MQ_CAUSE_INVALID_CLIENT_ID 4

// Cause of MQ_BAD_CALL: the call is not allowed in the state of the session or connection.
#define MQ_CAUSE_WRONG_STATE 5

// Cause of MQ_BAD_CALL: a size exceeds its limit.
#define MQ_CAUSE_TOO_LARGE 6

// Cause of MQ_BAD_CALL: the remote broker lacks the feature, or the store needs a newer xamq.
#define MQ_CAUSE_UNSUPPORTED 7

// Cause of MQ_TRY_LATER: the disk, its quota or the memory for non-persistent messages is full.
#define MQ_CAUSE_FULL 8

// Cause of MQ_TRY_LATER: the directory, destination or subscription is already in use.
#define MQ_CAUSE_IN_USE 9

// Cause of MQ_REFUSED: authentication or authorization failed.
#define MQ_CAUSE_DENIED 10

// Cause of MQ_REFUSED: acknowledged data is corrupt or missing.
#define MQ_CAUSE_DAMAGED 11

// Cause of MQ_REFUSED: the operating system reported an error for a file operation.
#define MQ_CAUSE_IO 12

// Session mode: the first send or receive begins a local transaction.
#define MQ_TRANSACTED 0

// Session mode: each send commits by itself, and each receive consumes its message. A crash
// redelivers at most the last message.
#define MQ_AUTO_ACKNOWLEDGE 1

// Session mode: each send commits by itself. `mq_acknowledge` consumes the received messages.
#define MQ_CLIENT_ACKNOWLEDGE 2

// Session mode: like MQ_AUTO_ACKNOWLEDGE, but a crash may redeliver several messages.
#define MQ_DUPS_OK_ACKNOWLEDGE 3

// Session mode: a send or receive outside a transaction fails, so none can bypass an XA branch.
#define MQ_XA_ONLY 4

// Field type: the field exists, and its value is null.
#define MQ_FIELD_NULL 0

// Field type: a boolean; `integer` is 0 or 1.
#define MQ_FIELD_BOOL 1

// Field type: a signed 8-bit integer in `integer`.
#define MQ_FIELD_BYTE 2

// Field type: a signed 16-bit integer in `integer`.
#define MQ_FIELD_SHORT 3

// Field type: a signed 32-bit integer in `integer`.
#define MQ_FIELD_INT 4

// Field type: a signed 64-bit integer in `integer`.
#define MQ_FIELD_LONG 5

// Field type: a floating-point number in `real`, rounded to 32 bits.
#define MQ_FIELD_FLOAT 6

// Field type: a 64-bit floating-point number in `real`.
#define MQ_FIELD_DOUBLE 7

// Field type: one UTF-16 code unit in `integer`.
#define MQ_FIELD_CHAR 8

// Field type: `size` bytes of UTF-8 at `data`.
#define MQ_FIELD_TEXT 9

// Field type: `size` bytes at `data`.
#define MQ_FIELD_BYTES 10

// Body kind: no body.
#define MQ_BODY_NONE 0

// Body kind: raw bytes.
#define MQ_BODY_BYTES 1

// Body kind: UTF-8 text, without a terminator.
#define MQ_BODY_TEXT 2

// Body kind: named values, in `mq_headers.fields`.
#define MQ_BODY_MAP 3

// Body kind: a sequence of values, in `mq_headers.fields`.
#define MQ_BODY_STREAM 4

// Body kind: a serialized Java object.
#define MQ_BODY_OBJECT 5

// Body kind: a JMS text message whose text is null.
#define MQ_BODY_NULL_TEXT 6

// XA flag: no flag is set.
#define MQ_TMNOFLAGS 0

// XA flag of `mq_xa_start`: join an existing branch.
#define MQ_TMJOIN 2097152

// XA flag of `mq_xa_end`: suspend the association with the branch.
#define MQ_TMSUSPEND 33554432

// XA flag of `mq_xa_end`: the work succeeded.
#define MQ_TMSUCCESS 67108864

// XA flag of `mq_xa_start`: resume a branch that this session suspended.
#define MQ_TMRESUME 134217728

// XA flag of `mq_xa_end`: the work failed, and the branch becomes rollback-only.
#define MQ_TMFAIL 536870912

// XA flag of `mq_xa_commit`: commit an unprepared branch in one phase.
#define MQ_TMONEPHASE 1073741824

// XA code: the call succeeded.
#define MQ_XA_OK 0

// XA code of `mq_xa_prepare`: the branch was read-only and is complete. There is no `mq_error`.
#define MQ_XA_RDONLY 3

// XA code: a remote broker committed only part of the branch.
#define MQ_XA_HEURMIX 5

// XA code: an operator heuristically rolled the branch back.
#define MQ_XA_HEURRB 6

// XA code: an operator heuristically committed the branch.
#define MQ_XA_HEURCOM 7

// XA code: a remote broker may have completed the branch heuristically.
#define MQ_XA_HEURHAZ 8

// XA code: the branch was rolled back after MQ_TMFAIL or a rollback.
#define MQ_XA_RBROLLBACK 100

// XA code: the branch was rolled back because its connection was lost.
#define MQ_XA_RBCOMMFAIL 101

// XA code: the branch was rolled back after a failure that the error message describes.
#define MQ_XA_RBOTHER 104

// XA code: the branch was rolled back because its timeout expired.
#define MQ_XA_RBTIMEOUT 106

// XA code: the branch was not started because too many branches are open; retry later.
#define MQ_XA_RBTRANSIENT 107

// XA code: no branch has this Xid.
#define MQ_XAER_NOTA -4

// XA code: a NULL argument, a malformed Xid or unknown flags.
#define MQ_XAER_INVAL -5

// XA code: the call is not allowed in the branch's state.
#define MQ_XAER_PROTO -6

// XA code: the store is closed, failed or unreachable. The outcome is unknown; retry later.
#define MQ_XAER_RMFAIL -7

// XA code: a branch with this Xid already exists.
#define MQ_XAER_DUPID -8

// XA code: the session has an open local transaction.
#define MQ_XAER_OUTSIDE -9

// Heuristic outcome: none, the branch is in doubt.
#define MQ_NOT_FORCED 0

// Heuristic outcome: the branch is committed.
#define MQ_FORCE_COMMIT 1

// Heuristic outcome: the branch is rolled back.
#define MQ_FORCE_ROLLBACK 2

// Log level: the store or a connection has failed.
#define MQ_LOG_ERROR 1

// Log level: a condition that an operator should investigate.
#define MQ_LOG_WARNING 2

// Log level: a notable event, such as a recovery.
#define MQ_LOG_INFO 3

// Log level: diagnostic detail.
#define MQ_LOG_DEBUG 4

// An iterator over messages in delivery order that does not consume them.
typedef struct mq_browser mq_browser;

// A connection to a store or broker. Any thread may use it at any time.
typedef struct mq_connection mq_connection;

// A consumer of one queue or subscription.
typedef struct mq_consumer mq_consumer;

// The status, cause and message of a failed call. Free it with `mq_error_free`.
typedef struct mq_error mq_error;

// A received or browsed message. It is immutable, any thread may read it, and it outlives its
// consumer and connection. The pointers that its getters return are valid until `mq_message_free`.
// For a NULL message, the getters return 0 or NULL.
typedef struct mq_message mq_message;

// A context for sends, receives and transactions. One thread at a time may use a session and its
// consumers; it need not always be the same thread.
typedef struct mq_session mq_session;

// One property, map entry or stream item. The types are those of JMS.
typedef struct {
  // The name of the property or map entry; NULL for a stream item.
  const char *name;
  // One of the MQ_FIELD_ constants, which selects the members that hold the value.
  int32_t type;
  int64_t integer;
  double real;
  // In a received message, text is followed by a NUL that `size` does not include.
  const void *data;
  size_t size;
} mq_field;

// The id and times that a send assigns to a message. Times are milliseconds since 1970.
typedef struct {
  // The unique message id, NUL-terminated.
  char id[40];
  int64_t timestamp_ms;
  // The expiration time, or 0 if the message never expires.
  int64_t expiration_ms;
  // The earliest delivery time.
  int64_t delivery_time_ms;
} mq_stamp;

// The headers and properties of a message. Initialize the struct with MQ_HEADERS_INIT or
// `mq_headers_init`, which describe a persistent bytes message of priority 4 that never expires.
// Each pointer may be NULL. A send copies the data that the pointers refer to.
typedef struct {
  // The size of this struct. The initializer sets it, so that later versions can add members.
  size_t struct_size;
  // The kind of the body, one of the MQ_BODY_ constants.
  int32_t body_kind;
  // The priority, from 0 to 9. Messages of higher priority are delivered first.
  int32_t priority;
  // Whether the message survives a restart.
  bool persistent;
  // The time from the send until the message expires; 0 means that it never expires.
  int64_t time_to_live_ms;
  // The time from the send until the message may be delivered.
  int64_t delay_ms;
  // The JMS correlation id, which links a reply to its request.
  const char *correlation_id;
  // The JMS type: an application-defined name for the kind of message.
  const char *type;
  // The destination for replies.
  const char *reply_to;
  // The values that selectors can test. Messages with the same text property "JMSXGroupID" are
  // delivered to the same consumer.
  const mq_field *properties;
  size_t property_count;
  // The contents of a map or stream message, whose `body` must be empty.
  const mq_field *fields;
  size_t field_count;
  // Output: a successful send stores the message's id and times in `*stamp`.
  mq_stamp *stamp;
  // Set to 1 by the initializer. If it is 0, a non-persistent send fails, because
  // `persistent` is also false in a struct that was only zeroed.
  uint64_t initialized;
} mq_headers;

// Receives the `status` of an asynchronous send. `error` is NULL on success; otherwise it is valid
// only during the call, and must not be freed.
typedef void (*mq_send_callback)(void *context, int32_t status, const mq_error *error);

// The options of `mq_consumer_open`. Initialize the struct with MQ_CONSUMER_OPTIONS_INIT or
// `mq_consumer_options_init`. Each pointer may be NULL.
typedef struct {
  // The size of this struct. The initializer sets it, so that later versions can add members.
  size_t struct_size;
  // A JMS selector. The consumer receives only the messages that match it.
  const char *selector;
  // For a topic: the name of a subscription that is `durable`, `shared` or both. With NULL, the
  // subscription is non-durable and ends when this consumer closes.
  const char *subscription;
  // The subscription keeps messages until `mq_unsubscribe`. Needs a client id unless `shared`.
  bool durable;
  // The subscription's messages are distributed among any number of consumers.
  bool shared;
  // For a topic: exclude the messages that this connection, or this client id, publishes.
  bool no_local;
  // Consume messages only at `mq_acknowledge`, even in an automatic mode, as a listener needs.
  bool provisional;
} mq_consumer_options;

// The identifier of one branch of a global transaction. It has the layout of X/Open's XID.
typedef struct {
  // The transaction manager's identifier format; -1 means the null Xid.
  long format_id;
  // The size of the global transaction id, from 1 to 64 bytes.
  long gtrid_length;
  // The size of the branch qualifier, from 0 to 64 bytes.
  long bqual_length;
  // The global transaction id, directly followed by the branch qualifier.
  char data[128];
} mq_xid;

// A list of Xids. Free it with `mq_xids_free`.
typedef struct {
  const mq_xid *items;
  size_t count;
} mq_xids;

// The statistics of one destination. Totals count from when the store was opened. For a topic,
// every number except `enqueued` is the sum over its non-durable subscriptions.
typedef struct {
  // The name of the destination, with its prefix.
  const char *destination;
  // The number of committed messages that are not in flight, delayed ones included.
  uint64_t depth;
  // The number of messages in `depth` that wait for their delivery or redelivery time.
  uint64_t delayed;
  // The number of messages received and neither acknowledged nor committed.
  uint64_t in_flight;
  // The size of the messages in `depth` and `in_flight`.
  uint64_t size_bytes;
  // The number of open consumers.
  uint64_t consumers;
  // The send time of the oldest message, in milliseconds since 1970; 0 if there is none.
  int64_t oldest_timestamp_ms;
  // The total number of messages committed to the destination.
  uint64_t enqueued;
  // The total number of messages consumed.
  uint64_t consumed;
  // The total number of messages that expired, before or after their commit.
  uint64_t expired;
  // The total number of messages moved to the dead-letter queue.
  uint64_t dead_lettered;
  // The total number of non-persistent messages dropped because they reached `max_deliveries`.
  uint64_t dropped;
  // The topic of a durable subscription; otherwise NULL.
  const char *topic;
  // A durable subscription's options, as in `mq_consumer_options`.
  const char *selector;
  bool shared;
  bool no_local;
} mq_destination_statistics;

// A snapshot of a store's statistics. Free it with `mq_statistics_free`.
typedef struct {
  // Queues, topics and durable subscriptions, sorted by name.
  const mq_destination_statistics *const *destinations;
  size_t destination_count;
  // The total size of the store's files.
  uint64_t disk_total_bytes;
  // The disk space of the messages that are not consumed yet.
  uint64_t disk_queued_bytes;
  // The disk space of the messages that prepared branches have sent.
  uint64_t disk_prepared_bytes;
  // The disk space reserved for later writes, and for consuming messages when the disk is full.
  uint64_t disk_spare_bytes;
  // The size of the queued non-persistent messages.
  uint64_t memory_bytes;
} mq_statistics;

// A number of messages in one destination.
typedef struct {
  const char *destination;
  uint64_t count;
} mq_tally;

// A branch that is in doubt or heuristically completed.
typedef struct {
  mq_xid xid;
  // The prepare time, in milliseconds since 1970.
  int64_t prepared_at_ms;
  // The heuristic outcome: MQ_NOT_FORCED, MQ_FORCE_COMMIT or MQ_FORCE_ROLLBACK.
  int32_t forced;
  // The number of messages that the branch sends, per destination.
  const mq_tally *sends;
  size_t send_count;
  // The number of in-flight messages that the branch has received, per destination.
  const mq_tally *receives;
  size_t receive_count;
} mq_branch;

// A list of branches. Free it with `mq_branches_free`.
typedef struct {
  const mq_branch *const *items;
  size_t count;
} mq_branches;

// Receives one log `line`, which is valid only during the call. The callback may run on any
// thread, also on several concurrently, and must not call xamq.
typedef void (*mq_log_callback)(void *context, int32_t level, const char *line);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Returns the status that the failed call returned, or MQ_OK if `error` is NULL.
int32_t mq_error_status(const mq_error *error);

// Returns the cause of `error`, one of the MQ_CAUSE_ constants. Later versions may add more.
int32_t mq_error_cause(const mq_error *error);

// Returns the message of `error`, valid until `error` is freed, or "" if `error` is NULL.
const char *mq_error_message(const mq_error *error);

// Frees `error`.
void mq_error_free(mq_error *error);

// Connects to `url` and stores the connection in `*out`. `url` is a directory (created if absent),
// "mem:NAME", or a broker's "tcp://", "ssl://" or "failover:" URL. Blocks while a store recovers.
// The connection delivers messages without a call to `mq_connection_start`.
int32_t mq_connect(const char *url, mq_connection **out, mq_error **error);

// Connects like `mq_connect`, with credentials. A NULL `user` means no credentials, and a NULL
// `password` means an empty password.
int32_t mq_connect_as(const char *url,
                      const char *user,
                      const char *password,
                      mq_connection **out,
                      mq_error **error);

// Sets `client_id`, at most once. It identifies the durable subscriptions of `connection`.
int32_t mq_connection_set_client_id(mq_connection *connection, const char *client_id, mq_error **error);

// Stores the client id in `*out`, or NULL if none is set. Free the string with `mq_string_free`.
int32_t mq_connection_client_id(mq_connection *connection, char **out, mq_error **error);

// Stores in `*out` the "HOST:PORT" on which this process listens because of the URL's `listen`
// option, or NULL. Free the string with `mq_string_free`.
int32_t mq_connection_listen_address(mq_connection *connection, char **out, mq_error **error);

// Pauses delivery on `connection`: its consumers receive no message until `mq_connection_start`.
int32_t mq_connection_stop(mq_connection *connection, mq_error **error);

// Resumes delivery on `connection`.
int32_t mq_connection_start(mq_connection *connection, mq_error **error);

// Creates a queue that only `connection` may consume from, and that is deleted when `connection`
// closes. Stores the queue's name in `*out`; free the string with `mq_string_free`.
int32_t mq_temporary_queue(mq_connection *connection, char **out, mq_error **error);

// Creates a temporary topic, as `mq_temporary_queue` creates a queue.
int32_t mq_temporary_topic(mq_connection *connection, char **out, mq_error **error);

// Deletes `destination`, a temporary queue or topic of `connection` that has no consumer.
int32_t mq_temporary_delete(mq_connection *connection, const char *destination, mq_error **error);

// Deletes the durable subscription `name` and its messages. It must have no consumer.
int32_t mq_unsubscribe(mq_connection *connection, const char *name, mq_error **error);

// Returns MQ_OK while `connection` is usable, and afterwards the error that ended it.
int32_t mq_connection_check(mq_connection *connection, mq_error **error);

// Stores in `*out` a file descriptor that becomes readable when `connection` fails or closes. The
// connection owns the descriptor until `mq_connection_free`: poll it, but do not read or close it.
int32_t mq_connection_descriptor(mq_connection *connection, int *out, mq_error **error);

// Closes `connection` and its sessions. Local transactions roll back, and a branch that is still
// associated with a session becomes rollback-only. Ended and prepared branches are unaffected.
void mq_connection_close(mq_connection *connection);

// Closes and frees `connection`.
void mq_connection_free(mq_connection *connection);

// Stores in `*out` a new session of `connection`. `mode` is one of the session modes, and applies
// outside an explicit transaction or XA branch.
int32_t mq_session_open(mq_connection *connection, int32_t mode, mq_session **out, mq_error **error);

// Begins a local transaction in `session`, in any mode. The transaction includes all sends and
// receives until `mq_commit` or `mq_rollback`; then the session's mode applies again.
int32_t mq_session_begin(mq_session *session, mq_error **error);

// Commits the transaction of `session`: its sends become visible and its receives are consumed.
// Blocks until the commit is on disk. The transaction ends regardless of the status.
int32_t mq_commit(mq_session *session, mq_error **error);

// Rolls back the transaction of `session`: discards its sends, and requeues its received messages
// at their original positions.
int32_t mq_rollback(mq_session *session, mq_error **error);

// Returns whether `session` has an open local transaction.
bool mq_session_in_transaction(mq_session *session);

// Consumes every unacknowledged message of `session`.
int32_t mq_acknowledge(mq_session *session, mq_error **error);

// Requeues every unacknowledged message of `session` at its original position, for redelivery.
int32_t mq_session_recover(mq_session *session, mq_error **error);

// Requeues unprocessed messages like `mq_session_recover`, but does not count their delivery.
int32_t mq_session_put_back(mq_session *session, mq_error **error);

// Closes `session`: waits for its asynchronous sends, rolls back its local transaction, requeues
// its unacknowledged messages and closes its consumers. An XA branch continues to exist.
void mq_session_close(mq_session *session);

// Closes and frees `session`.
void mq_session_free(mq_session *session);

// Returns an MQ_FIELD_TEXT field that points to `name` and to the NUL-terminated `text`, or an
// MQ_FIELD_NULL field if `text` is NULL.
mq_field mq_field_text(const char *name, const char *text);

// Returns an MQ_FIELD_LONG field with `name` and `value`.
mq_field mq_field_long(const char *name, int64_t value);

// Returns an MQ_FIELD_DOUBLE field with `name` and `value`.
mq_field mq_field_double(const char *name, double value);

// Returns an MQ_FIELD_BOOL field with `name` and `value`.
mq_field mq_field_bool(const char *name, bool value);

// Initializes `headers` like MQ_HEADERS_INIT, for languages that cannot expand a macro.
// `struct_size` is `sizeof(mq_headers)`; exactly that many bytes are written.
int32_t mq_headers_init(mq_headers *headers, size_t struct_size, mq_error **error);

// Sends the `size` bytes at `body` to `destination`: "NAME", "queue://NAME" or "topic://NAME",
// created on first use. Outside a transaction, blocks until a persistent message is on disk.
// `headers` may be NULL. This is `mq_send` under a name that does not conflict with POSIX.
int32_t mq_session_send(mq_session *session,
                        const char *destination,
                        const void *body,
                        size_t size,
                        const mq_headers *headers,
                        mq_error **error);

// Sends like `mq_send`, without waiting for the disk. If this returns MQ_OK, `callback` is called
// once with `context`, on a thread of `session` and in send order. Every other send, the start or
// end of a transaction, and `mq_session_close` first wait for these sends and their callbacks.
// `callback` may run before this function returns, and so before `headers->stamp` is written.
int32_t mq_send_async(mq_session *session,
                      const char *destination,
                      const void *body,
                      size_t size,
                      const mq_headers *headers,
                      mq_send_callback callback,
                      void *context,
                      mq_error **error);

// Sends the received or browsed `message` to `destination` unchanged, with its id and times.
int32_t mq_forward(mq_session *session,
                   const char *destination,
                   const mq_message *message,
                   mq_error **error);

// Initializes `options` like MQ_CONSUMER_OPTIONS_INIT. `struct_size` is
// `sizeof(mq_consumer_options)`; exactly that many bytes are written.
int32_t mq_consumer_options_init(mq_consumer_options *options, size_t struct_size, mq_error **error);

// Stores in `*out` a consumer of `destination`. For a topic, this opens a subscription, and the
// name may contain the wildcards "*" and ">". `options` may be NULL.
int32_t mq_consumer_open(mq_session *session,
                         const char *destination,
                         const mq_consumer_options *options,
                         mq_consumer **out,
                         mq_error **error);

// Blocks for up to `timeout_ms` and stores the next message in `*out`, or returns MQ_TIMEOUT.
// A `timeout_ms` of 0 does not block, and MQ_FOREVER blocks until a message arrives or `consumer`
// closes. Free the message with `mq_message_free`.
int32_t mq_consumer_receive(mq_consumer *consumer,
                            int64_t timeout_ms,
                            mq_message **out,
                            mq_error **error);

// Stores up to `capacity` available messages in `messages` and their number in `*count`, without
// waiting. Outside a transaction they are consumed only at `mq_acknowledge`. In an attached
// process, this is many times as fast as one call per message.
int32_t mq_consumer_receive_available(mq_consumer *consumer,
                                      mq_message **messages,
                                      size_t capacity,
                                      size_t *count,
                                      mq_error **error);

// Stores in `*out` a file descriptor for `poll`, `epoll` or an event loop. While the descriptor is
// readable, call `mq_consumer_poll` until it returns MQ_TIMEOUT. `consumer` owns the descriptor
// until `mq_consumer_free`: do not read or close it.
int32_t mq_consumer_descriptor(mq_consumer *consumer, int *out, mq_error **error);

// Stores the next message in `*out` without waiting. If there is none, returns MQ_TIMEOUT and
// registers `consumer` as waiting: its descriptor becomes readable when a message may be
// available, or when `consumer` closes or fails.
int32_t mq_consumer_poll(mq_consumer *consumer, mq_message **out, mq_error **error);

// Cancels the wait that `mq_consumer_poll` registered. Call this when you stop polling the
// descriptor of `consumer`, so that the next message wakes another consumer.
void mq_consumer_stop_waiting(mq_consumer *consumer);

// Closes `consumer`. The messages that it received remain part of its session's transaction.
void mq_consumer_close(mq_consumer *consumer);

// Closes and frees `consumer`.
void mq_consumer_free(mq_consumer *consumer);

// Returns the body of `message`, without a copy or a terminator, and stores its size in `*size`.
// `size` may be NULL. The size is 0 for a map or stream: see `mq_message_headers`.
const uint8_t *mq_message_body(const mq_message *message, size_t *size);

// Returns the NUL-terminated body of a text message, or NULL for any other body kind.
const char *mq_message_text(const mq_message *message);

// Returns the body kind of `message`, one of the MQ_BODY_ constants.
int32_t mq_message_body_kind(const mq_message *message);

// Returns the headers and properties of `message`, and the fields of a map or stream. The struct
// may be passed to a send, or copied and modified. Its `time_to_live_ms` and `delay_ms` are 0: see
// `mq_message_expiration_ms` and `mq_message_delivery_time_ms`.
const mq_headers *mq_message_headers(const mq_message *message);

// Returns the property `name` of `message`, or NULL if there is none.
const mq_field *mq_message_property(const mq_message *message, const char *name);

// Returns the entry `name` of a map message, or NULL if there is none.
const mq_field *mq_message_field(const mq_message *message, const char *name);

// Returns the id that was assigned to `message` when it was sent.
const char *mq_message_id(const mq_message *message);

// Returns the destination that `message` was first sent to, with its prefix: "queue://orders".
const char *mq_message_destination(const mq_message *message);

// Returns the delivery count of `message`: 1 on the first delivery. For a browsed message, this is
// the count that the next delivery will have.
uint32_t mq_message_delivery_count(const mq_message *message);

// Returns the send time of `message`, in milliseconds since 1970.
int64_t mq_message_timestamp_ms(const mq_message *message);

// Returns the expiration time of `message` in milliseconds since 1970, or 0 if it never expires.
int64_t mq_message_expiration_ms(const mq_message *message);

// Returns the earliest delivery time of `message`, in milliseconds since 1970.
int64_t mq_message_delivery_time_ms(const mq_message *message);

// Frees `message`. This neither acknowledges nor requeues it.
void mq_message_free(mq_message *message);

// Stores in `*out` a browser over the deliverable messages of the queue `destination` that match
// `selector`. `selector` may be NULL.
int32_t mq_browser_open(mq_connection *connection,
                        const char *destination,
                        const char *selector,
                        mq_browser **out,
                        mq_error **error);

// Stores the next message of `browser` in `*out`, or NULL after the last message. Free the
// message with `mq_message_free`.
int32_t mq_browser_next(mq_browser *browser, mq_message **out, mq_error **error);

// Frees `browser`.
void mq_browser_free(mq_browser *browser);

// Validates `format_id`, `gtrid` and `bqual`, and copies them into `*xid`. Returns an XA code, as
// all `mq_xid_` and `mq_xa_` functions do.
int32_t mq_xid_init(mq_xid *xid,
                    int32_t format_id,
                    const void *gtrid,
                    size_t gtrid_size,
                    const void *bqual,
                    size_t bqual_size,
                    mq_error **error);

// Stores in `*out` the text of `xid` as the `xamq` command prints it: "FORMAT:GTRID:BQUAL", the
// last two in hexadecimal. Free the string with `mq_string_free`.
int32_t mq_xid_text(const mq_xid *xid, char **out, mq_error **error);

// Parses `text`, in the format of `mq_xid_text`, into `*xid`.
int32_t mq_xid_parse(mq_xid *xid, const char *text, mq_error **error);

// Associates `session`, in any mode, with the branch `xid`: later sends and receives belong to the
// branch. `flags` is MQ_TMNOFLAGS, MQ_TMJOIN or MQ_TMRESUME; MQ_TMSUCCESS counts as MQ_TMNOFLAGS.
int32_t mq_xa_start(mq_session *session, const mq_xid *xid, uint32_t flags, mq_error **error);

// Ends the association of `session` with the branch `xid`; the session's mode then applies again.
// `flags` is MQ_TMSUCCESS, MQ_TMFAIL or MQ_TMSUSPEND.
int32_t mq_xa_end(mq_session *session, const mq_xid *xid, uint32_t flags, mq_error **error);

// Prepares the ended branch `xid`. After MQ_XA_OK the branch is on disk, and survives any crash
// until it is committed or rolled back. After MQ_XA_RDONLY or an MQ_XA_RB code it no longer
// exists.
int32_t mq_xa_prepare(mq_connection *connection, const mq_xid *xid, mq_error **error);

// Commits the branch `xid`, which any connection to the same store may have started, and blocks
// until the commit is on disk. `flags` is MQ_TMNOFLAGS for a prepared branch, or MQ_TMONEPHASE.
int32_t mq_xa_commit(mq_connection *connection, const mq_xid *xid, uint32_t flags, mq_error **error);

// Rolls back the branch `xid`, which any connection to the same store may have started.
int32_t mq_xa_rollback(mq_connection *connection, const mq_xid *xid, mq_error **error);

// Deletes the record of the heuristically completed branch `xid`.
int32_t mq_xa_forget(mq_connection *connection, const mq_xid *xid, mq_error **error);

// Stores in `*out` the Xids of all prepared and heuristically completed branches.
int32_t mq_xa_recover(mq_connection *connection, mq_xids **out, mq_error **error);

// Frees `xids`.
void mq_xids_free(mq_xids *xids);

// Sets how long the branches that `session` creates from now on may stay unprepared. A
// `timeout_ms` of 0 restores the default of five minutes. Returns a status, not an XA code.
int32_t mq_session_set_xa_timeout(mq_session *session, int64_t timeout_ms, mq_error **error);

// Returns how long the next branch that `session` creates may stay unprepared.
int64_t mq_session_xa_timeout_ms(mq_session *session);

// Returns whether `session` is associated with a branch, and if so stores the branch's Xid in
// `*xid`. `xid` may be NULL.
bool mq_session_in_branch(mq_session *session, mq_xid *xid);

// Stores in `*out` a string that is equal exactly for connections that can complete each other's
// branches. Returns a status, not an XA code. Free the string with `mq_string_free`.
int32_t mq_connection_resource_manager(mq_connection *connection, char **out, mq_error **error);

// Stores in `*out` the MQ_XA_ONLY session that `mq_xa_switch` uses for `rmid` in this thread. The
// session is valid until the thread exits or calls `xa_close` or `xa_open`: do not close or free
// it.
int32_t mq_switch_session(int rmid, mq_session **out, mq_error **error);

// Stores in `*out` the connection of `mq_switch_session`, with the same lifetime and ownership.
int32_t mq_switch_connection(int rmid, mq_connection **out, mq_error **error);

// Completes the prepared branch `xid` without its transaction manager. `outcome` is
// MQ_FORCE_COMMIT or MQ_FORCE_ROLLBACK, and is reported as heuristic until `mq_xa_forget`.
int32_t mq_xa_force(mq_connection *connection, const mq_xid *xid, int32_t outcome, mq_error **error);

// Stores in `*out` a browser over all messages of `destination`, delayed and in-flight ones
// included. `destination` is a queue or "subscription://CLIENT_ID/NAME".
int32_t mq_destination_contents(mq_connection *connection,
                                const char *destination,
                                mq_browser **out,
                                mq_error **error);

// Discards the messages of `destination` that are not in flight, and stores their number in
// `*count`. `count` may be NULL.
int32_t mq_destination_purge(mq_connection *connection,
                             const char *destination,
                             uint64_t *count,
                             mq_error **error);

// Deletes `destination`: a queue or durable subscription with no consumer or in-flight message.
int32_t mq_destination_delete(mq_connection *connection, const char *destination, mq_error **error);

// Copies a point-in-time snapshot of the store into `directory`, which must be absent or empty.
int32_t mq_backup(mq_connection *connection, const char *directory, mq_error **error);

// Stores in `*out` the statistics of every destination and of the disk.
int32_t mq_connection_statistics(mq_connection *connection, mq_statistics **out, mq_error **error);

// Frees `statistics`.
void mq_statistics_free(mq_statistics *statistics);

// Stores in `*out` a report of every prepared or heuristically completed branch, oldest first.
int32_t mq_connection_branches(mq_connection *connection, mq_branches **out, mq_error **error);

// Frees `branches`.
void mq_branches_free(mq_branches *branches);

// Passes the process's log lines of `level` or higher severity to `callback`, with `context`.
// A NULL `callback` disables logging, which is the default. When this function returns, the
// previous callback is no longer running.
int32_t mq_set_log_callback(int32_t level, mq_log_callback callback, void *context, mq_error **error);

// Returns the library version as "MAJOR.MINOR.PATCH". Do not free the string.
const char *mq_version(void);

// Frees `text`, a string that a function stored through a `char **` parameter.
void mq_string_free(char *text);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#ifdef __cplusplus
extern "C" {
#endif

// The X/Open switch, for a transaction manager; its type is in that manager's <xa.h>. The open
// string is a URL. Registration is static, branches do not migrate between threads, and no call is
// asynchronous. The message of an error is passed to the log callback.
extern struct xa_switch_t mq_xa_switch;

#ifndef XAMQ_NO_MQ_SEND
// Sends a message: see `mq_session_send`. This function is inline, so that no link order or link
// mode can confuse it with the POSIX function.
static inline int32_t mq_send(mq_session *session, const char *destination, const void *body,
                              size_t size, const mq_headers *headers, mq_error **error) {
  return mq_session_send(session, destination, body, size, headers, error);
}
#elif defined(__GLIBC__) && defined(__x86_64__) && defined(__LP64__)
// Selects glibc's `mq_send`; the linker would otherwise find the one in libxamq.so first.
__asm__(".symver mq_send, mq_send@GLIBC_2.3.4");
#endif

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // XAMQ_H
