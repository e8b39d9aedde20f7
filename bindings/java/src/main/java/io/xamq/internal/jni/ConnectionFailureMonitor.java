package io.xamq.internal.jni;

import io.xamq.internal.util.Threads;
import jakarta.jms.JMSException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;

/** Passes the failure of a connection to a handler, at most once and on a new thread. */
public final class ConnectionFailureMonitor {
  private final NativeConnection connection;
  private final Consumer<JMSException> failureHandler;
  private final NativeEventThread.Subscription subscription =
      new NativeEventThread.Subscription(this::pollFailure);
  private final AtomicBoolean closed = new AtomicBoolean();

  public ConnectionFailureMonitor(
      NativeConnection connection, Consumer<JMSException> failureHandler) {
    this.connection = connection;
    this.failureHandler = failureHandler;
    pollFailure();
  }

  private void pollFailure() {
    try {
      connection.pollFailure(subscription.getEventQueue(), subscription.getToken());
    } catch (JMSException failure) {
      if (!closed.getAndSet(true)) {
        subscription.close();
        Threads.createThread("xamq-exception-listener", () -> failureHandler.accept(failure))
            .start();
      }
    }
  }

  public void close() {
    closed.set(true);
    subscription.close();
  }
}
