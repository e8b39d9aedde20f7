package io.xamq.internal.jni;

import io.xamq.internal.codec.Decoder;
import io.xamq.internal.codec.Utf8;
import io.xamq.internal.codec.XamqXid;
import jakarta.jms.JMSException;
import java.util.ArrayList;
import java.util.List;
import javax.transaction.xa.XAException;

/** A handle of the library's {@code Connection}. A destination is passed as its UTF-8 address. */
public final class NativeConnection extends Handle {

  private NativeConnection(long address) {
    super(address);
  }

  /** Opens a connection to {@code url}, with delivery disabled. {@code user} may be null. */
  public static NativeConnection open(String url, String user, String password)
      throws JMSException {
    return new NativeConnection(
        Native.openConnection(Utf8.encode(url), Utf8.encode(user), Utf8.encode(password)));
  }

  /** Returns whether this copy of the library owns the store. */
  public boolean isEmbedded() {
    return isEmbedded(address);
  }

  public String getResourceManagerId() {
    return Utf8.decode(getResourceManagerId(address));
  }

  public void setClientId(String clientId) throws JMSException {
    setClientId(address, Utf8.encode(clientId));
  }

  public void setDeliveryEnabled(boolean enabled) throws JMSException {
    setDeliveryEnabled(address, enabled);
  }

  /** Opens a session. {@code mode} is a JMS session mode or {@link NativeSession#XA_ONLY_MODE}. */
  public NativeSession openSession(int mode) throws JMSException {
    return new NativeSession(openSession(address, mode));
  }

  public NativeBrowser openBrowser(byte[] queue, String selector) throws JMSException {
    return new NativeBrowser(openBrowser(address, queue, Utf8.encode(selector)));
  }

  /** Creates a temporary queue or topic, and returns its address. */
  public String createTemporaryDestination(boolean isTopic) throws JMSException {
    return Utf8.decode(createTemporaryDestination(address, isTopic));
  }

  public void deleteTemporaryDestination(byte[] destination) throws JMSException {
    deleteTemporaryDestination(address, destination);
  }

  public void deleteSubscription(String name) throws JMSException {
    deleteSubscription(address, Utf8.encode(name));
  }

  /**
   * Throws the error with which the connection has failed, if any. Otherwise, unless {@code
   * eventQueue} is null, a later failure posts {@code token} to it.
   */
  public void pollFailure(EventQueue eventQueue, long token) throws JMSException {
    pollFailure(address, eventQueue, getAddressOrZero(eventQueue), token);
  }

  public void closeConnection() throws JMSException {
    closeConnection(address);
  }

  /** Prepares the branch {@code xid}, and returns {@code XA_OK} or {@code XA_RDONLY}. */
  public int prepareBranch(XamqXid xid) throws XAException {
    try (ScratchBuffer scratch = ScratchBuffer.acquireWithXid(xid)) {
      return prepareBranch(address, scratch.address);
    }
  }

  public void commitBranch(XamqXid xid, boolean onePhase) throws XAException {
    try (ScratchBuffer scratch = ScratchBuffer.acquireWithXid(xid)) {
      commitBranch(address, scratch.address, onePhase);
    }
  }

  public void rollbackBranch(XamqXid xid) throws XAException {
    try (ScratchBuffer scratch = ScratchBuffer.acquireWithXid(xid)) {
      rollbackBranch(address, scratch.address);
    }
  }

  public void forgetBranch(XamqXid xid) throws XAException {
    try (ScratchBuffer scratch = ScratchBuffer.acquireWithXid(xid)) {
      forgetBranch(address, scratch.address);
    }
  }

  public void completeBranchHeuristically(XamqXid xid, boolean commit) throws XAException {
    try (ScratchBuffer scratch = ScratchBuffer.acquireWithXid(xid)) {
      completeBranchHeuristically(address, scratch.address, commit);
    }
  }

  /** Returns the prepared and heuristically completed branches if {@code flags} start a scan. */
  public List<XamqXid> recoverBranches(int flags) throws XAException {
    List<XamqXid> xids = new ArrayList<>();
    for (var decoder = new Decoder(recoverBranches(address, flags)); decoder.hasRemaining(); ) {
      xids.add(XamqXid.readFrom(decoder));
    }
    return xids;
  }

  public Decoder getBranchReports() throws JMSException {
    return new Decoder(getBranchReports(address));
  }

  public Decoder getStatistics() throws JMSException {
    return new Decoder(getStatistics(address));
  }

  /** Returns {@code HOST:PORT} as UTF-8, or null if the store does not listen. */
  public byte[] getListenAddress() {
    return getListenAddress(address);
  }

  /** Opens a browser that includes the delayed and in-flight messages of {@code destination}. */
  public NativeBrowser openContentsBrowser(byte[] destination) throws JMSException {
    return new NativeBrowser(openContentsBrowser(address, destination));
  }

  public long purgeDestination(byte[] destination) throws JMSException {
    return purgeDestination(address, destination);
  }

  public void deleteDestination(byte[] destination) throws JMSException {
    deleteDestination(address, destination);
  }

  public void backUpStore(String directory) throws JMSException {
    backUpStore(address, Utf8.encode(directory));
  }

  private native boolean isEmbedded(long connection);

  private native byte[] getResourceManagerId(long connection);

  private native void setClientId(long connection, byte[] clientId) throws JMSException;

  private native void setDeliveryEnabled(long connection, boolean enabled) throws JMSException;

  private native long openSession(long connection, int mode) throws JMSException;

  private native long openBrowser(long connection, byte[] queue, byte[] selector)
      throws JMSException;

  private native byte[] createTemporaryDestination(long connection, boolean isTopic)
      throws JMSException;

  private native void deleteTemporaryDestination(long connection, byte[] destination)
      throws JMSException;

  private native void deleteSubscription(long connection, byte[] name) throws JMSException;

  private native void pollFailure(long connection, EventQueue owner, long eventQueue, long token)
      throws JMSException;

  private native void closeConnection(long connection) throws JMSException;

  private native int prepareBranch(long connection, long xid) throws XAException;

  private native void commitBranch(long connection, long xid, boolean onePhase) throws XAException;

  private native void rollbackBranch(long connection, long xid) throws XAException;

  private native void forgetBranch(long connection, long xid) throws XAException;

  private native void completeBranchHeuristically(long connection, long xid, boolean commit)
      throws XAException;

  private native byte[] recoverBranches(long connection, int flags) throws XAException;

  private native byte[] getBranchReports(long connection) throws JMSException;

  private native byte[] getStatistics(long connection) throws JMSException;

  private native byte[] getListenAddress(long connection);

  private native long openContentsBrowser(long connection, byte[] destination) throws JMSException;

  private native long purgeDestination(long connection, byte[] destination) throws JMSException;

  private native void deleteDestination(long connection, byte[] destination) throws JMSException;

  private native void backUpStore(long connection, byte[] directory) throws JMSException;
}
