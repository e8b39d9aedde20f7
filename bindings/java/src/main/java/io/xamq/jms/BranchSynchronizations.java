package io.xamq.jms;

import io.xamq.internal.codec.XamqXid;
import io.xamq.internal.jni.NativeSession;
import io.xamq.jms.BranchTable.Entry;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;

/**
 * One connection's access to its {@link BranchTable}.
 *
 * <p>A branch can end without a call to this provider: in another process or class loader, or by a
 * timeout. Such entries are pruned when the table has doubled, at each recovery scan, and when the
 * connection that created them closes.
 */
final class BranchSynchronizations {
  private final XamqConnection connection;
  private final BranchTable table;
  private final Set<Entry> createdEntries = ConcurrentHashMap.newKeySet();

  BranchSynchronizations(XamqConnection connection, BranchTable table) {
    this.connection = connection;
    this.table = table;
  }

  /** Returns the entry of {@code xid}, or null. */
  Entry findEntry(XamqXid xid) {
    return table.findEntry(xid);
  }

  void removeEntry(XamqXid xid) {
    Entry entry = findEntry(xid);
    if (entry != null) {
      entry.remove();
    }
  }

  void addSynchronization(XamqXid xid, Synchronization synchronization) {
    table.getOrCreateEntry(xid, createdEntries).synchronizations.add(synchronization);
    if (table.needsPruning()) {
      pruneAllEntries();
    }
  }

  /** Removes the entries of the branches that no longer exist. */
  void pruneAllEntries() {
    // Raise the threshold first, so that other threads do not prune concurrently.
    table.resetPruneThreshold();
    pruneEntries(table.copyEntries());
    table.resetPruneThreshold();
  }

  /**
   * Prunes the entries that this connection created, before it closes. Skips a remote broker,
   * because the query could block during a failover.
   */
  void pruneCreatedEntries() {
    if (!connection.isRemote) {
      pruneEntries(createdEntries);
    }
  }

  private void pruneEntries(Collection<Entry> entries) {
    if (entries.isEmpty()) {
      return;
    }
    try {
      findCompletedEntries(entries).forEach(Entry::remove);
    } catch (JMSException | XAException storeUnreachable) {
      // The branches may still exist, so their entries stay until another connection prunes.
    }
  }

  private List<Entry> findCompletedEntries(Collection<Entry> entries)
      throws JMSException, XAException {
    List<Entry> completed = new ArrayList<>();
    NativeSession session = connection.handle.openSession(Session.AUTO_ACKNOWLEDGE);
    try {
      for (Entry entry : entries) {
        // Over OpenWire the library knows only unprepared branches; the broker lists the others.
        if ((connection.isRemote && entry.prepared) || !isKnownBranch(session, entry.xid)) {
          completed.add(entry);
        }
      }
    } finally {
      session.closeSession();
    }
    if (connection.isRemote && !completed.isEmpty()) {
      var inDoubt = new HashSet<>(connection.handle.recoverBranches(XAResource.TMSTARTRSCAN));
      completed.removeIf(entry -> inDoubt.contains(entry.xid));
    }
    return completed;
  }

  /**
   * Returns whether the branch {@code xid} exists. Suspending it fails without effect, because
   * {@code idleSession} is not associated with it; the error is {@code XAER_NOTA} only for an
   * unknown branch.
   */
  private static boolean isKnownBranch(NativeSession idleSession, XamqXid xid) {
    try {
      idleSession.endBranch(xid, XAResource.TMSUSPEND);
      return true;
    } catch (XAException error) {
      return error.errorCode != XAException.XAER_NOTA;
    }
  }
}
