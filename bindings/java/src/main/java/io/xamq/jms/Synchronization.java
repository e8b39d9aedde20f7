package io.xamq.jms;

/**
 * Callbacks for the completion of one transaction. Override the methods that you need, and pass the
 * object to {@link TransactionContext#addSynchronization}.
 *
 * <p>An exception from a callback that precedes a commit rolls the transaction back. Any other
 * exception from a callback is logged. If the outcome of the transaction is unknown, neither {@link
 * #afterCommit} nor {@link #afterRollback} is called.
 */
public class Synchronization {
  /** Creates a synchronization whose callbacks do nothing. */
  public Synchronization() {}

  /**
   * Called before a commit or rollback, while the session can still send and receive in the
   * transaction.
   *
   * @throws Exception to roll the transaction back
   */
  public void beforeEnd() throws Exception {}

  /**
   * Called before a commit, or before an XA branch is prepared.
   *
   * @throws Exception to roll the transaction back
   */
  public void beforeCommit() throws Exception {}

  /**
   * Called after the commit is durable.
   *
   * @throws Exception on failure; the exception is logged, and the transaction stays committed
   */
  public void afterCommit() throws Exception {}

  /**
   * Called after a rollback.
   *
   * @throws Exception on failure; the exception is logged
   */
  public void afterRollback() throws Exception {}
}
