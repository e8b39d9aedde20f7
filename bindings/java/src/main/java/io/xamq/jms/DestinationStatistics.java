package io.xamq.jms;

import jakarta.jms.Destination;
import jakarta.jms.Topic;
import java.time.Instant;
import java.util.Optional;

/**
 * A snapshot of one destination's statistics. Totals count from when the store was opened.
 *
 * @param destination the queue, topic or durable subscription
 * @param depth the number of committed messages that are not in flight, including delayed messages
 * @param delayed the number of messages in {@code depth} that wait for their delivery time or a
 *     redelivery
 * @param inFlight the number of received messages that are neither acknowledged nor committed
 * @param sizeBytes the total size of the messages in {@code depth} and {@code inFlight}
 * @param consumers the number of open consumers
 * @param oldestTimestamp the send time of the oldest message, or empty if there is no message
 * @param enqueued the total number of messages committed to the destination
 * @param consumed the total number of consumed messages
 * @param expired the total number of messages that expired, before or after their commit
 * @param deadLettered the total number of messages moved to the dead-letter queue
 * @param dropped the total number of non-persistent messages dropped at the delivery limit
 * @param topic the topic of a durable subscription; empty for any other destination
 * @param selector the message selector of a durable subscription, or empty if it has none
 * @param shared whether the destination is a shared durable subscription
 * @param noLocal whether the destination is a durable subscription that excludes the messages of
 *     its own client
 */
public record DestinationStatistics(
    Destination destination,
    long depth,
    long delayed,
    long inFlight,
    long sizeBytes,
    long consumers,
    Optional<Instant> oldestTimestamp,
    long enqueued,
    long consumed,
    long expired,
    long deadLettered,
    long dropped,
    Optional<Topic> topic,
    Optional<String> selector,
    boolean shared,
    boolean noLocal) {}
