package io.xamq.jms;

import io.xamq.internal.util.Log;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;

/** The synchronizations of one transaction, in registration order. */
final class SynchronizationList {
  interface Callback {
    void invoke(Synchronization synchronization) throws Exception;
  }

  private final List<Synchronization> synchronizations =
      Collections.synchronizedList(new ArrayList<>());
  private final AtomicBoolean beforeCommitCalled = new AtomicBoolean();

  void add(Synchronization synchronization) {
    synchronizations.add(synchronization);
  }

  /**
   * Invokes {@code callback} on each synchronization, including any added meanwhile, and stops at
   * the first exception.
   */
  void invokeUntilFailure(Callback callback) throws Exception {
    for (int index = 0; index < synchronizations.size(); index++) {
      callback.invoke(synchronizations.get(index));
    }
  }

  /**
   * Invokes {@code beforeCommit} on the first call only, because a transaction manager may prepare
   * a branch twice.
   */
  void invokeBeforeCommitOnce() throws Exception {
    if (!beforeCommitCalled.getAndSet(true)) {
      invokeUntilFailure(Synchronization::beforeCommit);
    }
  }

  void invokeAndLogFailures(Callback callback) {
    for (int index = 0; index < synchronizations.size(); index++) {
      Synchronization synchronization = synchronizations.get(index);
      try {
        callback.invoke(synchronization);
      } catch (Exception error) {
        String className = synchronization.getClass().getName();
        Log.logWarning("Synchronization " + className + " threw an exception", error);
      }
    }
  }
}
