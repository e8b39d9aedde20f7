package io.xamq.jms;

import io.xamq.internal.codec.XamqXid;
import io.xamq.internal.jni.NativeConnection;
import java.lang.ref.Cleaner;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * The synchronizations of one resource manager's XA branches. Its connections share the table,
 * because any of them may complete a branch, also after the connection that ran it has closed.
 */
final class BranchTable {
  private static final int MIN_PRUNE_THRESHOLD = 64;

  /**
   * Limits {@link #DETACHED}. A restarted resource manager has a new id, so a detached table may
   * never be used again.
   */
  private static final int MAX_DETACHED_TABLES = 16;

  /**
   * The tables by resource manager id. Its monitor also guards {@link #DETACHED} and {@link
   * #handleCount}.
   */
  private static final Map<String, BranchTable> TABLES = new HashMap<>();

  /** The tables that have entries but no open connection, oldest first. */
  private static final Set<BranchTable> DETACHED = new LinkedHashSet<>();

  /**
   * A connection's reference to {@code table}, held until {@code release} runs or the connection's
   * handle is collected.
   */
  record Lease(BranchTable table, Cleaner.Cleanable release) {}

  final String resourceManagerId;
  private final Map<XamqXid, Entry> entries = new ConcurrentHashMap<>();
  private volatile int pruneThreshold = MIN_PRUNE_THRESHOLD;
  private int handleCount;

  private BranchTable(String resourceManagerId) {
    this.resourceManagerId = resourceManagerId;
  }

  static Lease acquire(NativeConnection connection) {
    String resourceManagerId = connection.getResourceManagerId();
    boolean embedded = connection.isEmbedded();
    BranchTable table;
    synchronized (TABLES) {
      table = TABLES.computeIfAbsent(resourceManagerId, BranchTable::new);
      table.handleCount++;
      DETACHED.remove(table);
    }
    return new Lease(table, connection.registerCleanup(() -> table.release(embedded)));
  }

  /**
   * Releases one lease. After the last, discards the table if the store is {@code embedded},
   * because the store then closes; otherwise keeps a non-empty table for a later connection.
   */
  private void release(boolean embedded) {
    synchronized (TABLES) {
      if (--handleCount > 0) {
        return;
      } else if (embedded || entries.isEmpty()) {
        discard();
      } else if (DETACHED.add(this) && DETACHED.size() > MAX_DETACHED_TABLES) {
        DETACHED.iterator().next().discard();
      }
    }
  }

  private void discard() {
    TABLES.remove(resourceManagerId);
    DETACHED.remove(this);
    copyEntries().forEach(Entry::remove);
  }

  /** Returns the entry of {@code xid}, or null. */
  Entry findEntry(XamqXid xid) {
    return entries.isEmpty() ? null : entries.get(xid);
  }

  /**
   * Returns the entry of {@code xid}. A new entry is also an element of the concurrent set {@code
   * creatorEntries} until it is removed.
   */
  Entry getOrCreateEntry(XamqXid xid, Set<Entry> creatorEntries) {
    return entries.computeIfAbsent(
        xid,
        key -> {
          var entry = new Entry(xid, creatorEntries);
          creatorEntries.add(entry);
          return entry;
        });
  }

  List<Entry> copyEntries() {
    return List.copyOf(entries.values());
  }

  /** Returns whether the table has doubled since {@link #resetPruneThreshold}. */
  boolean needsPruning() {
    return entries.size() >= pruneThreshold;
  }

  void resetPruneThreshold() {
    pruneThreshold = Math.max(MIN_PRUNE_THRESHOLD, 2 * entries.size());
  }

  /**
   * The synchronizations of one branch. An entry references no connection, so that a closed
   * connection can be collected.
   */
  final class Entry {
    final XamqXid xid;
    final SynchronizationList synchronizations = new SynchronizationList();
    volatile boolean prepared;
    private final AtomicBoolean completed = new AtomicBoolean();
    private final Set<Entry> creatorEntries;

    private Entry(XamqXid xid, Set<Entry> creatorEntries) {
      this.xid = xid;
      this.creatorEntries = creatorEntries;
    }

    /** Invokes {@code callback} once, even if the entry was pruned while the branch completed. */
    void complete(SynchronizationList.Callback callback) {
      remove();
      if (!completed.getAndSet(true)) {
        synchronizations.invokeAndLogFailures(callback);
      }
    }

    void remove() {
      entries.remove(xid, this);
      creatorEntries.remove(this);
    }
  }
}
