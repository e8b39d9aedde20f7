package io.xamq.internal.jni;

import jakarta.jms.JMSException;

/** A handle of the library's {@code Consumer}. */
public final class NativeConsumer extends Handle {

  NativeConsumer(long address) {
    super(address);
  }

  /**
   * Receives a message into {@code scratch} without blocking. If there is none and {@code
   * eventQueue} is not null, registers a waker that posts {@code token} to {@code eventQueue}.
   *
   * @return the encoded message if it is too large for {@code scratch}, or else null; the handover
   *     of such a message is always provisional
   */
  public byte[] pollMessage(
      boolean provisional, EventQueue eventQueue, long token, ScratchBuffer scratch)
      throws JMSException {
    return pollMessage(
        address, provisional, eventQueue, getAddressOrZero(eventQueue), token, scratch.address);
  }

  public void deregisterWaker() throws JMSException {
    deregisterWaker(address);
  }

  public void closeConsumer() throws JMSException {
    closeConsumer(address);
  }

  private native byte[] pollMessage(
      long consumer,
      boolean provisional,
      EventQueue owner,
      long eventQueue,
      long token,
      long scratch)
      throws JMSException;

  private native void deregisterWaker(long consumer) throws JMSException;

  private native void closeConsumer(long consumer) throws JMSException;
}
