package io.xamq.internal.jni;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.codec.Decoder;
import io.xamq.internal.codec.Utf8;
import io.xamq.internal.codec.XamqXid;
import jakarta.jms.JMSException;
import javax.transaction.xa.XAException;

/** A handle of the library's {@code Session}. */
public final class NativeSession extends Handle {

  /** The mode of a session that sends and receives only inside an XA branch. */
  public static final int XA_ONLY_MODE = -1;

  /** The outcome for {@link #endHandover} that consumes the message. */
  public static final int CONSUMED = 0;

  /** The outcome for {@link #endHandover} that requeues the message and counts no delivery. */
  public static final int RELEASED = 1;

  /** The outcome for {@link #endHandover} that counts a failed delivery. */
  public static final int FAILED = 2;

  NativeSession(long address) {
    super(address);
  }

  /**
   * Sends the message that consists of the encoded headers of {@code scratch} and {@code body}, and
   * leaves its stamp in {@code scratch}. Unless {@code completionQueue} is null, the send is
   * asynchronous and posts its result there.
   */
  public void sendMessage(ScratchBuffer scratch, ByteSlice body, EventQueue completionQueue)
      throws JMSException {
    ByteSlice headers = scratch.getHeaderEncoder().toSlice();
    boolean fits = scratch.tryPutMessage(headers, body);
    sendMessage(
        address,
        completionQueue,
        getAddressOrZero(completionQueue),
        scratch.address,
        headers.size(),
        body.size(),
        fits ? null : headers.bytes(),
        fits ? null : body.bytes(),
        body.offset());
  }

  public NativeConsumer openConsumer(
      byte[] destination,
      String selector,
      boolean noLocal,
      String subscriptionName,
      boolean shared,
      boolean durable)
      throws JMSException {
    return new NativeConsumer(
        openConsumer(
            address,
            destination,
            Utf8.encode(selector),
            noLocal,
            Utf8.encode(subscriptionName),
            shared,
            durable));
  }

  public void beginTransaction() throws JMSException {
    beginTransaction(address);
  }

  public void commitTransaction() throws JMSException {
    commitTransaction(address);
  }

  public void rollbackTransaction() throws JMSException {
    rollbackTransaction(address);
  }

  public boolean isInLocalTransaction() {
    return isInLocalTransaction(address);
  }

  public void acknowledgeMessages() throws JMSException {
    acknowledgeMessages(address);
  }

  public void recoverMessages() throws JMSException {
    recoverMessages(address);
  }

  /**
   * Applies {@code outcome} to the last provisionally received message. Earlier unacknowledged
   * messages, such as the message of a running listener, are not affected.
   */
  public void endHandover(int outcome) throws JMSException {
    endHandover(address, outcome);
  }

  public void closeSession() throws JMSException {
    closeSession(address);
  }

  public void startBranch(XamqXid xid, int flags) throws XAException {
    try (ScratchBuffer scratch = ScratchBuffer.acquireWithXid(xid)) {
      startBranch(address, scratch.address, flags);
    }
  }

  public void endBranch(XamqXid xid, int flags) throws XAException {
    try (ScratchBuffer scratch = ScratchBuffer.acquireWithXid(xid)) {
      endBranch(address, scratch.address, flags);
    }
  }

  public boolean hasActiveBranch() {
    return getActiveBranch(address) != null;
  }

  /** Returns the Xid of the branch that the session is associated with, or null. */
  public XamqXid getActiveBranch() {
    byte[] encodedXid = getActiveBranch(address);
    return encodedXid == null ? null : XamqXid.readFrom(new Decoder(encodedXid));
  }

  /** Returns the timeout of new branches, in seconds. */
  public int getXaTimeout() throws XAException {
    return getXaTimeout(address);
  }

  public void setXaTimeout(int seconds) throws XAException {
    setXaTimeout(address, seconds);
  }

  private native void sendMessage(
      long session,
      EventQueue owner,
      long completionQueue,
      long scratch,
      int headersSize,
      int bodySize,
      byte[] largeHeaders,
      byte[] largeBody,
      int largeBodyOffset)
      throws JMSException;

  private native long openConsumer(
      long session,
      byte[] destination,
      byte[] selector,
      boolean noLocal,
      byte[] subscriptionName,
      boolean shared,
      boolean durable)
      throws JMSException;

  private native void beginTransaction(long session) throws JMSException;

  private native void commitTransaction(long session) throws JMSException;

  private native void rollbackTransaction(long session) throws JMSException;

  private native boolean isInLocalTransaction(long session);

  private native void acknowledgeMessages(long session) throws JMSException;

  private native void recoverMessages(long session) throws JMSException;

  private native void endHandover(long session, int outcome) throws JMSException;

  private native void closeSession(long session) throws JMSException;

  private native void startBranch(long session, long xid, int flags) throws XAException;

  private native void endBranch(long session, long xid, int flags) throws XAException;

  private native byte[] getActiveBranch(long session);

  private native int getXaTimeout(long session) throws XAException;

  private native void setXaTimeout(long session, int seconds) throws XAException;
}
