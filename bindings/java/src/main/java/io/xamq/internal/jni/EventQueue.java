package io.xamq.internal.jni;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.codec.Decoder;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.spi.AbstractInterruptibleChannel;

/**
 * A native queue to which the library's threads post events, and on which one platform thread
 * blocks. The library's threads therefore never call into the JVM.
 */
public final class EventQueue extends Handle implements Waiter {
  public EventQueue() {
    super(Native.createEventQueue());
  }

  /** Wraps the queue at {@code address}, which is never freed. */
  EventQueue(long address) {
    super(address, false);
  }

  @Override
  public EventQueue getEventQueue() {
    return this;
  }

  @Override
  public long getToken() {
    return NO_TOKEN;
  }

  @Override
  public void wake() {
    wakeEventQueue(address);
  }

  /**
   * Blocks until an event, a {@link #wake} or {@code timeoutNs}, ignoring interrupts, and returns
   * the values of the pending events.
   */
  public Decoder takeEvents(long timeoutNs) {
    byte[] events = takeEvents(address, timeoutNs);
    return new Decoder(events == null ? ByteSlice.EMPTY.bytes() : events);
  }

  @Override
  public void await(long timeoutNs) throws InterruptedException {
    new InterruptibleWait().await(timeoutNs);
    if (Thread.interrupted()) {
      throw new InterruptedException("the thread was interrupted in a wait for a native event");
    }
  }

  @Override
  public void close() {}

  private native void wakeEventQueue(long eventQueue);

  private native byte[] takeEvents(long eventQueue, long timeoutNs);

  /**
   * Makes {@link Thread#interrupt} wake the queue. A channel is the JDK's only hook for interrupts:
   * the interrupting thread closes it.
   */
  private final class InterruptibleWait extends AbstractInterruptibleChannel {
    void await(long timeoutNs) throws InterruptedException {
      begin();
      try {
        takeEvents(timeoutNs);
      } finally {
        endWait();
      }
    }

    private void endWait() throws InterruptedException {
      try {
        end(true);
      } catch (AsynchronousCloseException interrupted) {
        throw new InterruptedException("the thread was interrupted in a wait for a native event");
      }
    }

    @Override
    protected void implCloseChannel() {
      wake();
    }
  }
}
