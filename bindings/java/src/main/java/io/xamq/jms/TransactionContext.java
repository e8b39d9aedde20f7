package io.xamq.jms;

import io.xamq.internal.codec.XamqXid;
import io.xamq.internal.jni.BlockingCalls;
import io.xamq.internal.jni.NativeConnection;
import io.xamq.internal.jni.NativeSession;
import io.xamq.internal.util.Errors;
import io.xamq.jms.BranchTable.Entry;
import jakarta.jms.JMSException;
import jakarta.jms.TransactionRolledBackException;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/**
 * The explicit local transactions and the {@link XAResource} of one session. Both work in any
 * session mode, and the session returns to its mode when the transaction ends.
 *
 * @see XamqSession#getTransactionContext
 */
public final class TransactionContext implements XAResource {
  private final XamqConnection connection;
  private final BranchSynchronizations branchSynchronizations;
  private final NativeConnection nativeConnection;
  private final NativeSession session;
  private final ListenerThreads listenerThreads;
  private final boolean transacted;

  /** The synchronizations of the current local transaction, or null if it has none. */
  private final AtomicReference<SynchronizationList> localSynchronizations =
      new AtomicReference<>();

  TransactionContext(
      XamqConnection connection,
      NativeSession session,
      ListenerThreads listenerThreads,
      boolean transacted) {
    this.transacted = transacted;
    this.connection = connection;
    this.session = session;
    this.listenerThreads = listenerThreads;
    branchSynchronizations = connection.branchSynchronizations;
    nativeConnection = connection.handle;
  }

  /**
   * Starts a local transaction, which includes the session's sends and receives until {@link
   * #commit()} or {@link #rollback()}.
   *
   * @throws JMSException if the session is closed, or its state does not allow a new transaction
   */
  public void begin() throws JMSException {
    session.beginTransaction();
  }

  /**
   * Commits the local transaction: its sent messages become visible, and its received messages are
   * consumed. The commit is durable when this method returns.
   *
   * @throws TransactionRolledBackException if the transaction was rolled back instead
   * @throws JMSException with the error code {@code OutcomeUnknown} if the transaction may have
   *     committed, or {@code WrongState} if no local transaction is open
   */
  public void commit() throws JMSException {
    listenerThreads.awaitCompletions("commit its own session");
    SynchronizationList synchronizations = localSynchronizations.get();
    if (synchronizations == null || !canCompleteLocally()) {
      BlockingCalls.runAction(session::commitTransaction);
      return;
    }
    try {
      synchronizations.invokeUntilFailure(Synchronization::beforeEnd);
      synchronizations.invokeUntilFailure(Synchronization::beforeCommit);
    } catch (Exception callbackFailure) {
      rollbackAndNotify();
      throw Errors.attachCause(
          Errors.createRolledBackException(
              "the transaction was rolled back because a Synchronization threw " + callbackFailure),
          callbackFailure);
    }
    listenerThreads.awaitCompletions("commit its own session");
    // The thread that takes the list invokes it, even if the session closes concurrently.
    synchronizations =
        Objects.requireNonNullElseGet(
            localSynchronizations.getAndSet(null), SynchronizationList::new);
    try {
      BlockingCalls.runAction(session::commitTransaction);
    } catch (JMSException error) {
      if (!"OutcomeUnknown".equals(error.getErrorCode())) {
        synchronizations.invokeAndLogFailures(Synchronization::afterRollback);
      }
      throw error;
    }
    synchronizations.invokeAndLogFailures(Synchronization::afterCommit);
  }

  /**
   * Rolls the local transaction back: its sent messages are discarded, and its received messages
   * return to their original positions for redelivery.
   *
   * @throws JMSException if the session is closed or no local transaction is open
   */
  public void rollback() throws JMSException {
    listenerThreads.awaitCompletions("roll back its own session");
    SynchronizationList synchronizations = localSynchronizations.get();
    if (synchronizations != null && canCompleteLocally()) {
      synchronizations.invokeAndLogFailures(Synchronization::beforeEnd);
    }
    rollbackAndNotify();
  }

  /** Returns whether the library would accept a local commit or rollback now. */
  private boolean canCompleteLocally() {
    return transacted ? !isInXATransaction() : isInLocalTransaction();
  }

  private void rollbackAndNotify() throws JMSException {
    session.rollbackTransaction();
    notifyRolledBack();
  }

  /**
   * Invokes {@code afterRollback} for the local transaction, after a rollback or a session close.
   */
  void notifyRolledBack() {
    SynchronizationList synchronizations = localSynchronizations.getAndSet(null);
    if (synchronizations != null) {
      synchronizations.invokeAndLogFailures(Synchronization::afterRollback);
    }
  }

  /**
   * Registers callbacks with the current XA branch or, outside a branch, with the current local
   * transaction.
   *
   * @param synchronization the callbacks, which apply to that transaction only
   * @throws NullPointerException if {@code synchronization} is null
   */
  public void addSynchronization(Synchronization synchronization) {
    Objects.requireNonNull(synchronization, "synchronization must not be null");
    XamqXid branch = session.getActiveBranch();
    if (branch == null) {
      localSynchronizations
          .updateAndGet(current -> current == null ? new SynchronizationList() : current)
          .add(synchronization);
    } else {
      branchSynchronizations.addSynchronization(branch, synchronization);
    }
  }

  /**
   * Marks the current branch or local transaction rollback-only; a commit reports {@code reason}.
   */
  void setRollbackOnly(String reason) {
    addSynchronization(
        new Synchronization() {
          @Override
          public void beforeCommit() throws JMSException {
            throw Errors.createRolledBackException(reason);
          }
        });
  }

  /** Returns whether a local transaction is open. */
  public boolean isInLocalTransaction() {
    return session.isInLocalTransaction();
  }

  /** Returns whether the session is associated with an XA branch. */
  public boolean isInXATransaction() {
    return session.hasActiveBranch();
  }

  /** Returns whether the session is in a local transaction or an XA branch. */
  public boolean isInTransaction() {
    return isInLocalTransaction() || isInXATransaction();
  }

  /** Throws if the calling thread has a global transaction in which the session is not enlisted. */
  void checkEnlisted() throws JMSException {
    if (connection.globalTransactionCheck == null) {
      return;
    }
    boolean hasGlobalTransaction;
    try {
      hasGlobalTransaction = connection.globalTransactionCheck.call();
    } catch (Exception error) {
      throw Errors.attachCause(
          Errors.createWrongStateException(
              "the connection factory's globalTransactionCheck threw " + error),
          error);
    }
    if (hasGlobalTransaction && !isInXATransaction()) {
      throw Errors.createWrongStateException(
          "the thread has a global transaction, but this session is not enlisted in it: use the"
              + " transaction manager's connection factory, and cache no session across"
              + " transactions");
    }
  }

  /**
   * Associates the session with a branch.
   *
   * @param xid the branch
   * @param flags {@code TMNOFLAGS} for a new branch, {@code TMJOIN} or {@code TMRESUME}; {@code
   *     TMSUCCESS} is equivalent to {@code TMNOFLAGS}, as in ActiveMQ Classic
   * @throws XAException if an argument is invalid, or the state of the session or branch does not
   *     allow the call
   */
  @Override
  public void start(Xid xid, int flags) throws XAException {
    XamqXid branch = XamqXid.copyOf(xid);
    Entry staleEntry =
        flags == TMNOFLAGS || flags == TMSUCCESS ? branchSynchronizations.findEntry(branch) : null;
    session.startBranch(branch, flags);
    // The start succeeded, so the entry is from an earlier branch with the same Xid that was
    // completed outside this class loader.
    if (staleEntry != null) {
      staleEntry.remove();
    }
  }

  @Override
  public void end(Xid xid, int flags) throws XAException {
    XamqXid branch = XamqXid.copyOf(xid);
    Entry entry = branchSynchronizations.findEntry(branch);
    if (entry != null
        && (flags == TMSUCCESS || flags == TMFAIL)
        && branch.equals(session.getActiveBranch())) {
      try {
        entry.synchronizations.invokeUntilFailure(Synchronization::beforeEnd);
      } catch (Exception callbackFailure) {
        session.endBranch(branch, TMFAIL);
        throw Errors.createXaException(XAException.XA_RBROLLBACK, callbackFailure);
      }
    }
    session.endBranch(branch, flags);
  }

  @Override
  public int prepare(Xid xid) throws XAException {
    XamqXid branch = XamqXid.copyOf(xid);
    Entry entry = branchSynchronizations.findEntry(branch);
    invokeBeforeCommit(branch, entry);
    try {
      int vote = BlockingCalls.computeResult(() -> nativeConnection.prepareBranch(branch));
      if (vote == XA_RDONLY) {
        completeEntry(entry, Synchronization::afterCommit);
      } else if (entry != null) {
        entry.prepared = true;
      }
      return vote;
    } catch (XAException error) {
      throw completeEntryFromError(entry, error);
    }
  }

  @Override
  public void commit(Xid xid, boolean onePhase) throws XAException {
    XamqXid branch = XamqXid.copyOf(xid);
    Entry entry = branchSynchronizations.findEntry(branch);
    if (onePhase) {
      invokeBeforeCommit(branch, entry);
    }
    try {
      BlockingCalls.runAction(() -> nativeConnection.commitBranch(branch, onePhase));
    } catch (XAException error) {
      throw completeEntryFromError(entry, error);
    }
    completeEntry(entry, Synchronization::afterCommit);
  }

  @Override
  public void rollback(Xid xid) throws XAException {
    XamqXid branch = XamqXid.copyOf(xid);
    Entry entry = branchSynchronizations.findEntry(branch);
    try {
      nativeConnection.rollbackBranch(branch);
    } catch (XAException error) {
      throw completeEntryFromError(entry, error);
    }
    completeEntry(entry, Synchronization::afterRollback);
  }

  private void invokeBeforeCommit(XamqXid branch, Entry entry) throws XAException {
    try {
      if (entry != null) {
        entry.synchronizations.invokeBeforeCommitOnce();
      }
    } catch (Exception callbackFailure) {
      rollback(branch);
      throw Errors.createXaException(XAException.XA_RBROLLBACK, callbackFailure);
    }
  }

  private static void completeEntry(Entry entry, SynchronizationList.Callback callback) {
    if (entry != null) {
      entry.complete(callback);
    }
  }

  /**
   * Completes or removes {@code entry} if {@code error} implies the end of the branch, and returns
   * {@code error}.
   */
  private static XAException completeEntryFromError(Entry entry, XAException error) {
    int errorCode = error.errorCode;
    if (errorCode == XAException.XA_HEURRB
        || (errorCode >= XAException.XA_RBBASE && errorCode <= XAException.XA_RBEND)) {
      completeEntry(entry, Synchronization::afterRollback);
    } else if (errorCode == XAException.XA_HEURCOM) {
      completeEntry(entry, Synchronization::afterCommit);
    } else if (errorCode == XAException.XAER_NOTA && entry != null) {
      entry.remove();
    }
    return error;
  }

  @Override
  public void forget(Xid xid) throws XAException {
    connection.getAdministration().forget(xid);
  }

  /**
   * Lists the prepared and heuristically completed branches.
   *
   * @param flags {@code TMSTARTRSCAN}, {@code TMENDRSCAN}, both, or {@code TMNOFLAGS}
   * @return all such branches if {@code flags} includes {@code TMSTARTRSCAN}; otherwise an empty
   *     array
   * @throws XAException if {@code flags} is invalid, or the store is unavailable
   */
  @Override
  public Xid[] recover(int flags) throws XAException {
    Xid[] xids = nativeConnection.recoverBranches(flags).toArray(new Xid[0]);
    if ((flags & TMSTARTRSCAN) != 0) {
      branchSynchronizations.pruneAllEntries();
    }
    return xids;
  }

  @Override
  public boolean isSameRM(XAResource other) {
    return other instanceof TransactionContext that
        && connection.getResourceManagerId().equals(that.connection.getResourceManagerId());
  }

  @Override
  public int getTransactionTimeout() throws XAException {
    return session.getXaTimeout();
  }

  @Override
  public boolean setTransactionTimeout(int seconds) throws XAException {
    session.setXaTimeout(seconds);
    return true;
  }
}
