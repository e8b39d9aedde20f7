package io.xamq.activemqclient;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** The client calls and the resulting deliveries of one run of a {@link Scenario}. */
final class Trace {
  /**
   * The scenario's model of a message at the time of a delivery.
   *
   * @param mayBeUnreported whether the message was unacknowledged, outside a transaction, in a
   *     queue consumer that closed together with another consumer that had a delivery
   * @param mayBeOverreported whether the message was pending for a durable subscriber in such a
   *     close
   */
  record History(
      boolean wasDelivered,
      boolean mayBeUnreported,
      boolean mayBeOverreported,
      boolean mayHaveBeenLostInPrefetch) {}

  /** A message that the application received. */
  record Delivery(String text, boolean isRedelivered, History history) {
    @Override
    public String toString() {
      return text + (isRedelivered ? "*" : "");
    }
  }

  record Step(String action, List<Delivery> deliveries) {
    @Override
    public String toString() {
      return deliveries.isEmpty() ? action : action + " -> " + deliveries;
    }
  }

  private static final String FAILURE = "FAILED: ";

  private final List<Step> steps = new ArrayList<>();

  void addStep(String action) {
    steps.add(new Step(action, new ArrayList<>()));
  }

  /** Records that the last step, or the round trip after it, threw {@code failure}. */
  void addFailure(Throwable failure) {
    Step last = steps.remove(steps.size() - 1);
    addStep(FAILURE + last + ": " + failure);
  }

  /** Adds {@code delivery} to the last step. */
  void addDelivery(Delivery delivery) {
    steps.get(steps.size() - 1).deliveries.add(delivery);
  }

  /** Returns the steps up to the first mismatch that no {@link Difference} allows, or null. */
  static String findMismatch(Trace classic, Trace xamq) {
    var report = new StringBuilder();
    for (int index = 0; index < classic.steps.size(); index++) {
      Step expected = classic.steps.get(index);
      Step actual = xamq.steps.get(index);
      if (!isAllowed(expected, actual)) {
        return report + "Classic: %s%nxamq:    %s%n".formatted(expected, actual);
      }
      report.append("%3d. %s%n".formatted(index, actual));
    }
    return null;
  }

  private static boolean isAllowed(Step classic, Step xamq) {
    return classic.action.equals(xamq.action)
        && !xamq.action.startsWith(FAILURE)
        && classic.deliveries.size() == xamq.deliveries.size()
        && IntStream.range(0, xamq.deliveries.size())
            .allMatch(
                index -> isAllowed(classic.deliveries.get(index), xamq.deliveries.get(index)));
  }

  private static boolean isAllowed(Delivery classic, Delivery xamq) {
    if (!classic.text.equals(xamq.text)) {
      return false;
    }
    History history = xamq.history;
    if (history.wasDelivered) {
      // Classic may omit the redelivered flag: SEEN_MESSAGES_ARE_MARKED and
      // REDELIVERED_AFTER_RESTART.
      // Either broker may omit it after a joint close: LAST_DELIVERY.
      return xamq.isRedelivered || history.mayBeUnreported;
    }
    // On either broker, the redelivered flag depends on whether the dispatch preceded the failure,
    // or has a lower sequence than the last delivery: LAST_DELIVERY.
    return history.mayHaveBeenLostInPrefetch
        || history.mayBeOverreported
        || !xamq.isRedelivered && !classic.isRedelivered;
  }
}
