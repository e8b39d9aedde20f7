package io.xamq.jms;

import jakarta.jms.Destination;
import java.util.List;
import java.util.Optional;

/**
 * A snapshot of a store's statistics.
 *
 * @param diskTotalBytes the total size of the store's files
 * @param diskQueuedBytes the part of {@code diskTotalBytes} in unconsumed messages
 * @param diskPreparedBytes the part of {@code diskTotalBytes} in messages that prepared branches
 *     sent
 * @param diskSpareBytes the part of {@code diskTotalBytes} that is reserved for later writes, and
 *     for consuming messages when the disk is full
 * @param memoryBytes the size of the queued non-persistent messages
 * @param destinations the statistics of each queue, topic and durable subscription, sorted by name
 */
public record Statistics(
    long diskTotalBytes,
    long diskQueuedBytes,
    long diskPreparedBytes,
    long diskSpareBytes,
    long memoryBytes,
    List<DestinationStatistics> destinations) {
  /**
   * Finds the statistics of one destination.
   *
   * @param destination a queue, a topic, or the result of {@link Administration#subscription}
   * @return the statistics, or empty if the store has no such destination
   */
  public Optional<DestinationStatistics> of(Destination destination) {
    return destinations.stream().filter(row -> row.destination().equals(destination)).findAny();
  }
}
