package io.xamq.internal.jni;

/** Blocks a receive until the library posts {@link #getToken} to {@link #getEventQueue}. */
public interface Waiter extends AutoCloseable {
  long NO_TIMEOUT = Long.MAX_VALUE;

  /** The token of a waker that wakes the event queue's thread without posting an event. */
  long NO_TOKEN = 0;

  EventQueue getEventQueue();

  long getToken();

  /** Blocks until a wake-up or for {@code timeoutNs}. May also return spuriously. */
  void await(long timeoutNs) throws InterruptedException;

  /** Makes the current or next {@link #await} return. */
  void wake();

  @Override
  void close();
}
