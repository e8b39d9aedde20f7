package io.xamq.activemqclient;

/**
 * Every outcome in which xamq deliberately differs from Classic for ActiveMQ's client.
 *
 * <p>Each entry must be intentional, and xamq's outcome must be at least as safe. Any other
 * difference is a bug. {@link DifferenceTest} checks that each has a test and a row in the manual.
 */
enum Difference {
  DEAD_LETTER_QUEUE(
      "The queue for dead letters",
      "`ActiveMQ.DLQ`",
      "`DLQ.<name>`",
      "One queue's dead letters can be read and moved back alone"),
  DELIVERY_LIMIT(
      "A message that crashes its consumer every time",
      "Is delivered without end",
      "Is dead-lettered after `max_deliveries`",
      "It would block its queue"),
  PREFETCH_IS_NOT_COUNTED(
      "Messages in the prefetch of seven lost connections",
      "Are counted, so a transacted client dead-letters them unseen",
      "Are marked redelivered, and delivered; only each consumer's oldest is counted",
      "The application never failed on them"),
  REDELIVERED_AFTER_RESTART(
      "An unacknowledged message after a restart",
      "Is not marked redelivered",
      "Is marked, and has the property `redeliveryDelay`",
      "A repeat must not look like a first delivery"),
  SEEN_MESSAGES_ARE_MARKED(
      "An unacknowledged message whose consumer closes",
      "Is not marked redelivered if the last delivery of its session was acknowledged, "
          + "repeated, or to another consumer in a transaction",
      "Is marked",
      "A repeat must not look like a first delivery"),
  LAST_DELIVERY(
      "Which consumer's messages are marked, when several close with their session or "
          + "connection outside a transaction",
      "That of the delivered message that was sent last",
      "That of the one that was dispatched last",
      "The client reports one sequence number for them all"),
  MESSAGE_ORDER(
      "The order of a queue",
      "Priority is ignored; returned messages go behind those returned earlier; "
          + "non-persistent ones can pass persistent ones",
      "Priority, then commit order",
      "Order does not depend on the prefetch or the delivery mode"),
  OFFLINE_SUBSCRIBER(
      "A non-persistent message for a durable subscriber that has not connected since a "
          + "restart",
      "Is dropped",
      "Is kept in memory",
      "It is treated as for any other offline subscriber"),
  REFUSED_DEAD_LETTER(
      "A dead letter that a client rejects again",
      "Is deleted",
      "Stays, for other consumers",
      "Nothing is lost"),
  EXPIRY_BY_CLIENT_CLOCK(
      "A message that has expired only by its consumer's clock",
      "Is dead-lettered, or dropped if it is not persistent",
      "Stays, for other consumers",
      "One wrong clock does not empty a queue"),
  DUPS_OK_LISTENER_FAILURE(
      "A `DUPS_OK` listener on a durable subscription throws",
      "The next acknowledgement fails as unmatched",
      "It succeeds, and its batch is delivered again once the consumer closes",
      "The client does not say which message failed"),
  TEXT_PROPERTIES(
      "U+0000 or a character above U+FFFF in a property",
      "The receiver reads U+FFFD",
      "The receiver reads what was sent",
      "The client writes one encoding and reads another, so xamq converts"),
  MISSING_DESTINATION(
      "A send to a temporary destination that is gone",
      "`DestinationDoesNotExistException`",
      "`InvalidDestinationException`",
      "JMS specifies that class, and the client throws it when it knows"),
  FAILED_SEND_IN_TRANSACTION(
      "A transaction in which a send has failed",
      "The commit throws `JMSException`; an XA branch prepares without the send",
      "`TransactionRolledBackException`; `XA_RBOTHER`",
      "A transaction takes effect whole or not at all"),
  UNSUPPORTED_FEATURES(
      "Composite destinations, wildcard queues, virtual and advisory topics, exclusive "
          + "consumers, repeating schedules, nested lists, and names over 1,024 bytes",
      "Are accepted",
      "Are refused with an exception",
      "xamq does not have them"),
  XA_ERROR_CODES(
      "`prepare` of a malformed Xid, or of a branch that has rolled back",
      "`XAER_RMFAIL`",
      "`XAER_INVAL`; `XA_RBROLLBACK`",
      "A transaction manager retries after `XAER_RMFAIL`"),
  XA_FORGET(
      "`forget` of a prepared branch",
      "Rolls it back",
      "`XAER_NOTA`, and the branch stays",
      "Only a commit or a rollback may end a prepared branch"),
  XA_JOIN_AFTER_PREPARE(
      "Work that joins a prepared branch",
      "Is accepted; the commit then loses the prepared send",
      "`end` fails with `XAER_PROTO`",
      "A prepared branch cannot change"),
  XA_CLOSE_AFTER_END(
      "An ended branch whose connection closes",
      "Rolls back",
      "Can be completed from another connection",
      "Pools close connections before the transaction manager commits"),
  XA_MISSED_COMMIT(
      "A branch receives a message again whose commit the client missed",
      "The commit succeeds, and the other messages of the branch are delivered again",
      "`XA_RBOTHER`",
      "No message is processed twice"),
  XA_FAILOVER(
      "An ended branch that is not prepared, after a failover",
      "Is replayed, and can commit",
      "Rolls back",
      "A replay lacks the receives of the branch");

  /** The row in {@code docs/activemq.md}. */
  final String tableRow;

  Difference(String subject, String onClassic, String onXamq, String reason) {
    tableRow = "| %s | %s | %s | %s |".formatted(subject, onClassic, onXamq, reason);
  }
}
