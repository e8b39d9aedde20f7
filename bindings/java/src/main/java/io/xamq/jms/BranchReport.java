package io.xamq.jms;

import jakarta.jms.Destination;
import java.time.Instant;
import java.util.Map;
import javax.transaction.xa.Xid;

/**
 * An XA branch that is in doubt or heuristically completed.
 *
 * @param xid the identifier of the branch
 * @param preparedAt the time at which the branch was prepared
 * @param state whether the branch is in doubt, or else its heuristic outcome
 * @param sends the number of messages that the branch sent, by destination
 * @param receives the number of messages that the branch received, by destination
 */
public record BranchReport(
    Xid xid,
    Instant preparedAt,
    State state,
    Map<Destination, Long> sends,
    Map<Destination, Long> receives) {
  /** The state of a reported branch. */
  public enum State {
    /** The branch is in doubt: its transaction manager has not yet completed it. */
    PREPARED,
    /** An operator committed the branch heuristically. */
    FORCED_COMMIT,
    /** An operator rolled the branch back heuristically. */
    FORCED_ROLLBACK
  }
}
