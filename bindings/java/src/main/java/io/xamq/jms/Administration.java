package io.xamq.jms;

import io.xamq.internal.codec.Decoder;
import io.xamq.internal.codec.Utf8;
import io.xamq.internal.codec.XamqXid;
import io.xamq.internal.jni.Native;
import io.xamq.internal.jni.NativeBrowser;
import io.xamq.internal.jni.NativeConnection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Topic;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import javax.transaction.xa.XAException;
import javax.transaction.xa.Xid;

/**
 * Statistics and administrative operations for the store of one connection.
 *
 * <p>If a remote broker does not support an operation, the method throws a {@link JMSException}
 * with the error code {@code Unsupported}.
 *
 * @see XamqConnection#getAdministration
 */
public final class Administration {
  private final XamqConnection connection;
  private final NativeConnection handle;

  Administration(XamqConnection connection) {
    this.connection = connection;
    handle = connection.handle;
  }

  /**
   * Returns the destination that identifies a durable subscription in the methods of this class.
   *
   * @param clientId the client id of the subscription, or null if it has none
   * @param name the name of the subscription
   * @return a destination with the address {@code subscription://CLIENT_ID/NAME}
   * @throws JMSException if {@code clientId} or {@code name} is malformed
   */
  public Destination subscription(String clientId, String name) throws JMSException {
    byte[] address =
        Native.formatSubscriptionAddress(
            Utf8.encode(clientId), Utf8.encode(Objects.requireNonNullElse(name, "")));
    return XamqDestination.parseAddress(Utf8.decode(address), connection);
  }

  /**
   * Returns the address on which this process listens because of the URL option {@code listen}.
   *
   * @return {@code HOST:PORT}, or empty if the store does not listen
   */
  public Optional<String> listenAddress() {
    return Optional.ofNullable(handle.getListenAddress()).map(Utf8::decode);
  }

  /**
   * Returns the current statistics of the store and of each destination.
   *
   * @return an immutable snapshot
   * @throws JMSException if the connection is closed or has failed
   */
  public Statistics statistics() throws JMSException {
    Decoder decoder = handle.getStatistics();
    return new Statistics(
        decoder.readLongValue(),
        decoder.readLongValue(),
        decoder.readLongValue(),
        decoder.readLongValue(),
        decoder.readLongValue(),
        readDestinationStatistics(decoder));
  }

  private List<DestinationStatistics> readDestinationStatistics(Decoder decoder) {
    List<DestinationStatistics> rows = new ArrayList<>();
    while (decoder.hasRemaining()) {
      rows.add(
          new DestinationStatistics(
              readDestination(decoder),
              decoder.readLongValue(),
              decoder.readLongValue(),
              decoder.readLongValue(),
              decoder.readLongValue(),
              decoder.readLongValue(),
              Optional.ofNullable((Long) decoder.readValue()).map(Instant::ofEpochMilli),
              decoder.readLongValue(),
              decoder.readLongValue(),
              decoder.readLongValue(),
              decoder.readLongValue(),
              decoder.readLongValue(),
              readOptionalText(decoder)
                  .map(topic -> (Topic) XamqDestination.parseAddress(topic, connection)),
              readOptionalText(decoder),
              (Boolean) decoder.readValue(),
              (Boolean) decoder.readValue()));
    }
    return List.copyOf(rows);
  }

  private static Optional<String> readOptionalText(Decoder decoder) {
    return Optional.ofNullable((String) decoder.readValue());
  }

  private Destination readDestination(Decoder decoder) {
    return XamqDestination.parseAddress((String) decoder.readValue(), connection);
  }

  /**
   * Lists the XA branches that are prepared or heuristically completed.
   *
   * @return one report for each branch, oldest first
   * @throws JMSException if the connection is closed or has failed
   */
  public List<BranchReport> branches() throws JMSException {
    List<BranchReport> branches = new ArrayList<>();
    for (Decoder decoder = handle.getBranchReports(); decoder.hasRemaining(); ) {
      branches.add(
          new BranchReport(
              XamqXid.readFrom(decoder),
              Instant.ofEpochMilli(decoder.readLongValue()),
              readBranchState(decoder),
              readMessageCounts(decoder),
              readMessageCounts(decoder)));
    }
    return branches;
  }

  private static BranchReport.State readBranchState(Decoder decoder) {
    if (decoder.readValue() instanceof Boolean committed) {
      return committed ? BranchReport.State.FORCED_COMMIT : BranchReport.State.FORCED_ROLLBACK;
    }
    return BranchReport.State.PREPARED;
  }

  private Map<Destination, Long> readMessageCounts(Decoder decoder) {
    Map<Destination, Long> counts = new LinkedHashMap<>();
    for (long remainingCount = decoder.readLongValue(); remainingCount > 0; remainingCount--) {
      counts.put(readDestination(decoder), decoder.readLongValue());
    }
    return Collections.unmodifiableMap(counts);
  }

  /**
   * Commits a prepared branch heuristically, without its transaction manager. The store keeps the
   * outcome, and reports it as heuristic, until {@link #forget}.
   *
   * @param xid the branch to commit
   * @throws XAException if {@code xid} does not identify a prepared branch
   */
  public void forceCommit(Xid xid) throws XAException {
    handle.completeBranchHeuristically(XamqXid.copyOf(xid), true);
  }

  /**
   * Rolls a prepared branch back heuristically, without its transaction manager. The store keeps
   * the outcome, and reports it as heuristic, until {@link #forget}.
   *
   * @param xid the branch to roll back
   * @throws XAException if {@code xid} does not identify a prepared branch
   */
  public void forceRollback(Xid xid) throws XAException {
    handle.completeBranchHeuristically(XamqXid.copyOf(xid), false);
  }

  /**
   * Deletes the record of a heuristically completed branch.
   *
   * @param xid the branch to forget
   * @throws XAException if {@code xid} does not identify a heuristically completed branch
   */
  public void forget(Xid xid) throws XAException {
    XamqXid branch = XamqXid.copyOf(xid);
    handle.forgetBranch(branch);
    connection.branchSynchronizations.removeEntry(branch);
  }

  /**
   * Lists all messages of a destination without consuming them, including delayed and in-flight
   * messages.
   *
   * @param destination a queue, or the result of {@link #subscription}
   * @return an iterator that reads the messages on demand, and throws a {@code JMSRuntimeException}
   *     if a read fails
   * @throws JMSException if {@code destination} is invalid
   */
  public Iterator<Message> contents(Destination destination) throws JMSException {
    XamqDestination source = XamqDestination.from(destination);
    NativeBrowser browser = handle.openContentsBrowser(source.encodeAddress());
    return new MessageEnumeration(browser, new MessageSource(connection, null, source))
        .asIterator();
  }

  /**
   * Deletes the messages of a destination that are not in flight.
   *
   * @param destination a queue, or the result of {@link #subscription}
   * @return the number of deleted messages
   * @throws JMSException if {@code destination} is invalid
   */
  public long purge(Destination destination) throws JMSException {
    return handle.purgeDestination(XamqDestination.from(destination).encodeAddress());
  }

  /**
   * Deletes a destination and its messages.
   *
   * @param destination a queue, or the result of {@link #subscription}
   * @throws JMSException with the error code {@code InUse} if {@code destination} has a consumer or
   *     an in-flight message
   */
  public void delete(Destination destination) throws JMSException {
    handle.deleteDestination(XamqDestination.from(destination).encodeAddress());
  }

  /**
   * Copies a consistent snapshot of the store. The copy can be opened as a store.
   *
   * @param directory the target directory, which must be empty or not exist
   * @throws JMSException if {@code directory} is not empty or cannot be written
   */
  public void backup(Path directory) throws JMSException {
    handle.backUpStore(directory.toString());
  }
}
