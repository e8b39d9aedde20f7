package io.xamq.jms;

import io.xamq.internal.codec.ObjectDeserializer;
import io.xamq.internal.jni.ConnectionFailureMonitor;
import io.xamq.internal.jni.NativeConnection;
import io.xamq.internal.jni.NativeEventThread;
import io.xamq.internal.jni.NativeLibrary;
import io.xamq.internal.util.Errors;
import jakarta.jms.ConnectionConsumer;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.QueueConnection;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TopicConnection;
import java.lang.ref.Cleaner;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * A connection to a store or a remote broker. Every connection of this provider is an instance of
 * this class.
 */
public class XamqConnection implements QueueConnection, TopicConnection {
  final NativeConnection handle;
  final ObjectDeserializer deserializer;
  final boolean xaAutoAcknowledge;
  final BranchSynchronizations branchSynchronizations;

  /** Whether the URL is the address of a remote broker instead of a local store. */
  final boolean isRemote;

  /** Returns whether the calling thread has a global transaction; null if no check is set. */
  final Callable<Boolean> globalTransactionCheck;

  /** The number of open {@code JMSContext}s that share this connection. */
  final AtomicInteger contextCount = new AtomicInteger();

  private final Domain domain;
  private final Cleaner.Cleanable eventThreadLease;
  private final BranchTable.Lease branchTableLease;
  private final Object lock = new Object();
  private final Set<XamqSession> sessions = new HashSet<>();
  private ConnectionFailureMonitor failureMonitor;
  private boolean closing;
  private volatile boolean closed;
  private volatile boolean used;
  private volatile boolean started;
  private volatile String clientId;
  private volatile ExceptionListener exceptionListener;

  XamqConnection(XamqConnectionFactory factory, Domain domain, String user, String password)
      throws JMSException {
    NativeLibrary.ensureLoaded();
    this.domain = domain;
    deserializer = new ObjectDeserializer(factory.getTrustedPackages());
    xaAutoAcknowledge = factory.isXaAutoAcknowledge();
    globalTransactionCheck = factory.getGlobalTransactionCheck();
    clientId = factory.getClientID();
    String url = factory.getUrl();
    isRemote = url != null && XamqConnectionFactory.isNetworkUrl(url);
    // Start the event thread first, so that it forwards the log records of opening the store.
    NativeEventThread.retainForConnection();
    try {
      handle = factory.openNativeConnection(url, isRemote, user, password);
      applyPresetClientId();
    } catch (JMSException | RuntimeException error) {
      NativeEventThread.releaseForConnection();
      throw error;
    }
    eventThreadLease = handle.registerCleanup(NativeEventThread::releaseForConnection);
    branchTableLease = BranchTable.acquire(handle);
    branchSynchronizations = new BranchSynchronizations(this, branchTableLease.table());
  }

  /** Sets the factory's client id on the new connection, and closes the connection on failure. */
  private void applyPresetClientId() throws JMSException {
    try {
      if (clientId != null) {
        handle.setClientId(clientId);
      }
    } catch (JMSException error) {
      handle.closeConnection();
      throw error;
    }
  }

  /** Returns the statistics and administrative operations of this connection's store. */
  public final Administration getAdministration() {
    return new Administration(this);
  }

  final void checkOpen() throws JMSException {
    if (closed) {
      throw Errors.createClosedException("connection");
    }
  }

  final boolean isStarted() {
    return started;
  }

  /**
   * Returns an id that is equal exactly for connections that can complete each other's branches.
   */
  final String getResourceManagerId() {
    return branchTableLease.table().resourceManagerId;
  }

  final XamqSession openSession(Domain sessionDomain, boolean transacted, int mode)
      throws JMSException {
    if (!transacted && mode == Session.SESSION_TRANSACTED) {
      throw Errors.createInvalidArgumentException(
          "acknowledgeMode must be AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE or DUPS_OK_ACKNOWLEDGE when"
              + " transacted is false, got SESSION_TRANSACTED");
    }
    return registerSession(
        new XamqSession(
            this,
            sessionDomain,
            XamqSession.checkMode(transacted ? Session.SESSION_TRANSACTED : mode)));
  }

  final <S extends XamqSession> S registerSession(S session) throws JMSException {
    synchronized (lock) {
      if (!closing) {
        used = true;
        sessions.add(session);
        return session;
      }
    }
    session.close();
    throw Errors.createClosedException("connection");
  }

  final void unregisterSession(XamqSession session) {
    synchronized (lock) {
      sessions.remove(session);
    }
  }

  private List<XamqSession> copySessions() {
    synchronized (lock) {
      return new ArrayList<>(sessions);
    }
  }

  @Override
  public XamqSession createSession() throws JMSException {
    return createSession(Session.AUTO_ACKNOWLEDGE);
  }

  @Override
  public XamqSession createSession(int sessionMode) throws JMSException {
    return createSession(sessionMode == Session.SESSION_TRANSACTED, sessionMode);
  }

  @Override
  public XamqSession createSession(boolean transacted, int acknowledgeMode) throws JMSException {
    return openSession(Domain.BOTH, transacted, acknowledgeMode);
  }

  @Override
  public XamqSession createQueueSession(boolean transacted, int acknowledgeMode)
      throws JMSException {
    return openSession(Domain.QUEUES, transacted, acknowledgeMode);
  }

  @Override
  public XamqSession createTopicSession(boolean transacted, int acknowledgeMode)
      throws JMSException {
    return openSession(Domain.TOPICS, transacted, acknowledgeMode);
  }

  @Override
  public String getClientID() throws JMSException {
    checkOpen();
    return clientId;
  }

  @Override
  public void setClientID(String id) throws JMSException {
    checkOpen();
    if (used) {
      throw Errors.createWrongStateException(
          "cannot set client id \"%s\": setClientID must be called before the connection is used"
              .formatted(id));
    }
    handle.setClientId(Objects.requireNonNullElse(id, ""));
    clientId = id;
  }

  @Override
  public ConnectionMetaData getMetaData() throws JMSException {
    checkOpen();
    return new XamqMetaData();
  }

  @Override
  public ExceptionListener getExceptionListener() throws JMSException {
    checkOpen();
    return exceptionListener;
  }

  @Override
  public void setExceptionListener(ExceptionListener listener) throws JMSException {
    checkOpen();
    exceptionListener = listener;
    synchronized (lock) {
      if (failureMonitor == null && listener != null && !closing) {
        failureMonitor = new ConnectionFailureMonitor(handle, this::reportFailure);
      }
    }
  }

  private void reportFailure(JMSException failure) {
    ExceptionListener listener = exceptionListener;
    if (listener != null) {
      listener.onException(failure);
    }
  }

  @Override
  public void start() throws JMSException {
    checkOpen();
    used = true;
    handle.setDeliveryEnabled(true);
    started = true;
  }

  @Override
  public void stop() throws JMSException {
    checkOpen();
    List<XamqSession> openSessions = copySessions();
    for (XamqSession session : openSessions) {
      session.listenerThreads.checkNotInMessageListener("stop its own connection");
    }
    used = true;
    started = false;
    handle.setDeliveryEnabled(false);
    for (XamqSession session : openSessions) {
      session.listenerThreads.awaitMessageListener();
    }
  }

  @Override
  public void close() throws JMSException {
    for (XamqSession session : copySessions()) {
      session.listenerThreads.checkNotInListener("close its own connection");
    }
    synchronized (lock) {
      closing = true;
      if (failureMonitor != null) {
        failureMonitor.close();
      }
    }
    List<XamqSession> openSessions = copySessions();
    try {
      // A running listener may use any session, so close none until all listeners have returned.
      for (XamqSession session : openSessions) {
        session.beginClosing();
      }
      for (XamqSession session : openSessions) {
        session.listenerThreads.joinThreads();
      }
      for (XamqSession session : openSessions) {
        session.markClosed();
      }
      branchSynchronizations.pruneCreatedEntries();
    } finally {
      closed = true;
      handle.closeConnection();
      branchTableLease.release().clean();
      eventThreadLease.clean();
    }
    for (XamqSession session : openSessions) {
      session.getTransactionContext().notifyRolledBack();
    }
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Destination source, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    throw createConnectionConsumerException(domain);
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Queue source, String selector, ServerSessionPool pool, int maxMessages) throws JMSException {
    throw createConnectionConsumerException(Domain.QUEUES);
  }

  @Override
  public ConnectionConsumer createConnectionConsumer(
      Topic source, String selector, ServerSessionPool pool, int maxMessages) throws JMSException {
    throw createConnectionConsumerException(Domain.TOPICS);
  }

  @Override
  public ConnectionConsumer createSharedConnectionConsumer(
      Topic source, String name, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    throw createConnectionConsumerException(Domain.TOPICS);
  }

  @Override
  public ConnectionConsumer createDurableConnectionConsumer(
      Topic source, String name, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    throw createConnectionConsumerException(Domain.TOPICS);
  }

  @Override
  public ConnectionConsumer createSharedDurableConnectionConsumer(
      Topic source, String name, String selector, ServerSessionPool pool, int maxMessages)
      throws JMSException {
    throw createConnectionConsumerException(Domain.TOPICS);
  }

  private JMSException createConnectionConsumerException(Domain requiredDomain)
      throws JMSException {
    checkOpen();
    domain.checkSupports(requiredDomain);
    return Errors.createUnsupportedFacilityException("ConnectionConsumer");
  }
}
