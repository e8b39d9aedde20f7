package io.xamq.jms;

import io.xamq.internal.codec.Utf8;
import io.xamq.internal.jni.Native;
import io.xamq.internal.jni.NativeConnection;
import io.xamq.internal.jni.NativeEventThread;
import io.xamq.internal.jni.NativeLibrary;
import io.xamq.internal.jni.Waiter;
import io.xamq.internal.util.Errors;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicConnectionFactory;
import jakarta.jms.XAConnection;
import jakarta.jms.XAConnectionFactory;
import jakarta.jms.XAJMSContext;
import jakarta.jms.XAQueueConnection;
import jakarta.jms.XAQueueConnectionFactory;
import jakarta.jms.XATopicConnection;
import jakarta.jms.XATopicConnectionFactory;
import java.io.Serializable;
import java.lang.ref.Cleaner;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import javax.naming.Reference;
import javax.naming.Referenceable;

/**
 * Creates connections to one store or remote broker.
 *
 * <p>The factory keeps its store open from the first connection until {@link #close}, so
 * short-lived connections are cheap. A changed setting applies only to connections that are created
 * afterwards.
 */
public final class XamqConnectionFactory
    implements ConnectionFactory,
        QueueConnectionFactory,
        TopicConnectionFactory,
        XAConnectionFactory,
        XAQueueConnectionFactory,
        XATopicConnectionFactory,
        AutoCloseable,
        Referenceable,
        Serializable {
  private static final long serialVersionUID = 1;

  /** The URL of the store or broker. */
  private volatile String url;

  /** The default user name. */
  private volatile String userName;

  /** The default password. */
  private volatile String password;

  /** The client id of every connection. */
  private volatile String clientId;

  /** The packages that an {@code ObjectMessage} may deserialize in addition to the JDK's values. */
  private volatile String[] trustedPackages = {};

  /** Whether an XA session acknowledges automatically outside a branch. */
  private volatile boolean xaAutoAcknowledge;

  /** Returns whether the calling thread has a global transaction; null if no check is set. */
  private transient volatile Callable<Boolean> globalTransactionCheck;

  /** The connection that keeps the store open, or null. */
  private transient NativeConnection keepAliveConnection;

  private transient Cleaner.Cleanable eventThreadLease;
  private transient BranchTable.Lease branchTableLease;
  private transient boolean closed;

  /** Creates a factory without a URL, for containers that call {@link #setUrl} on a bean. */
  public XamqConnectionFactory() {}

  /**
   * Creates a factory. The store is not opened until {@link #open} or the first connection.
   *
   * @param url a directory, {@code mem:NAME}, or a {@code tcp://}, {@code ssl://} or {@code
   *     failover:} address
   */
  public XamqConnectionFactory(String url) {
    this(null, null, url);
  }

  /**
   * Creates a factory with default credentials.
   *
   * @param userName the default user name, or null; see {@link #setUserName}
   * @param password the password of {@code userName}, or null
   * @param url the URL, as for {@link #XamqConnectionFactory(String)}
   */
  public XamqConnectionFactory(String userName, String password, String url) {
    this.userName = userName;
    this.password = password;
    this.url = url;
  }

  /** Returns the URL of the store or broker, or null if it is not set. */
  public String getUrl() {
    return url;
  }

  /**
   * Sets the URL, and releases the store that the factory kept open for the previous URL.
   *
   * @param url the URL, as for {@link #XamqConnectionFactory(String)}
   */
  public synchronized void setUrl(String url) {
    closeKeepAliveConnection();
    this.url = url;
  }

  /** Returns the default user name, or null. */
  public String getUserName() {
    return userName;
  }

  /**
   * Sets the user name for connections that are created without one. A remote broker authenticates
   * users itself. A local store has no users, so a factory with a user name rejects all other
   * credentials for it.
   *
   * @param userName the default user name, or null
   */
  public void setUserName(String userName) {
    this.userName = userName;
  }

  /**
   * Sets the password for the user name of {@link #setUserName}.
   *
   * @param password the default password, or null
   */
  public void setPassword(String password) {
    this.password = password;
  }

  /** Returns the preset client id, or null. */
  public String getClientID() {
    return clientId;
  }

  /**
   * Sets the client id of every new connection. Only one open connection can have a given id.
   *
   * @param clientId the client id, or null for none
   */
  public void setClientID(String clientId) {
    this.clientId = clientId;
  }

  /** Returns the packages that were set with {@link #setTrustedPackages}. */
  public List<String> getTrustedPackages() {
    return List.of(trustedPackages);
  }

  /**
   * Sets the packages whose classes an {@code ObjectMessage} may deserialize, in addition to the
   * JDK's value and collection types.
   *
   * @param packages package names, each of which includes its subpackages; {@code "*"} trusts every
   *     class
   */
  public void setTrustedPackages(List<String> packages) {
    trustedPackages = List.copyOf(packages).toArray(new String[0]);
  }

  /** Returns whether an XA session acknowledges automatically outside a branch. */
  public boolean isXaAutoAcknowledge() {
    return xaAutoAcknowledge;
  }

  /**
   * Sets how an XA session behaves outside a branch.
   *
   * @param xaAutoAcknowledge true to acknowledge automatically; false (the default) to reject sends
   *     and receives, so that no work runs outside a transaction by accident
   */
  public void setXaAutoAcknowledge(boolean xaAutoAcknowledge) {
    this.xaAutoAcknowledge = xaAutoAcknowledge;
  }

  Callable<Boolean> getGlobalTransactionCheck() {
    return globalTransactionCheck;
  }

  /**
   * Sets the check for a global transaction on the calling thread. While the check returns true, a
   * session that is not associated with a branch rejects sends and receives, because the global
   * rollback would not undo them. The check is not serialized with the factory.
   *
   * @param check for example {@code () -> transactionManager.getTransaction() != null}; null for no
   *     check
   */
  public void setGlobalTransactionCheck(Callable<Boolean> check) {
    globalTransactionCheck = check;
  }

  /**
   * Returns a JNDI reference with the factory's settings, which {@link XamqObjectFactory} resolves.
   * Like the serialized form, the reference includes the password.
   */
  @Override
  public Reference getReference() {
    return XamqObjectFactory.createReference(this, password);
  }

  /**
   * Opens the store now, so that an invalid URL or directory is reported before the first
   * connection. Does not contact a remote broker.
   *
   * @throws JMSException if the URL is missing or invalid, or the store cannot be opened
   */
  public void open() throws JMSException {
    if (url == null || !isNetworkUrl(url)) {
      createConnection().close();
    }
  }

  static boolean isNetworkUrl(String url) throws JMSException {
    NativeLibrary.ensureLoaded();
    return Native.isNetworkUrl(Utf8.encode(url));
  }

  @Override
  public XamqConnection createConnection() throws JMSException {
    return createConnection(null, null);
  }

  @Override
  public XamqConnection createConnection(String user, String password) throws JMSException {
    return new XamqConnection(this, Domain.BOTH, user, password);
  }

  @Override
  public QueueConnection createQueueConnection() throws JMSException {
    return createQueueConnection(null, null);
  }

  @Override
  public QueueConnection createQueueConnection(String user, String password) throws JMSException {
    return new XamqConnection(this, Domain.QUEUES, user, password);
  }

  @Override
  public TopicConnection createTopicConnection() throws JMSException {
    return createTopicConnection(null, null);
  }

  @Override
  public TopicConnection createTopicConnection(String user, String password) throws JMSException {
    return new XamqConnection(this, Domain.TOPICS, user, password);
  }

  @Override
  public XAConnection createXAConnection() throws JMSException {
    return createXAConnection(null, null);
  }

  @Override
  public XAConnection createXAConnection(String user, String password) throws JMSException {
    return new XamqXaConnection(this, Domain.BOTH, user, password);
  }

  @Override
  public XAQueueConnection createXAQueueConnection() throws JMSException {
    return createXAQueueConnection(null, null);
  }

  @Override
  public XAQueueConnection createXAQueueConnection(String user, String password)
      throws JMSException {
    return new XamqXaConnection(this, Domain.QUEUES, user, password);
  }

  @Override
  public XATopicConnection createXATopicConnection() throws JMSException {
    return createXATopicConnection(null, null);
  }

  @Override
  public XATopicConnection createXATopicConnection(String user, String password)
      throws JMSException {
    return new XamqXaConnection(this, Domain.TOPICS, user, password);
  }

  @Override
  public JMSContext createContext() {
    return createContext(null, null);
  }

  @Override
  public JMSContext createContext(int sessionMode) {
    return createContext(null, null, sessionMode);
  }

  @Override
  public JMSContext createContext(String user, String password) {
    return createContext(user, password, JMSContext.AUTO_ACKNOWLEDGE);
  }

  @Override
  public JMSContext createContext(String user, String password, int sessionMode) {
    Errors.runUnchecked(() -> XamqSession.checkMode(sessionMode));
    return new XamqContext(
        Errors.callUnchecked(() -> createConnection(user, password)), sessionMode);
  }

  @Override
  public XAJMSContext createXAContext() {
    return createXAContext(null, null);
  }

  @Override
  public XAJMSContext createXAContext(String user, String password) {
    return new XamqXaContext(Errors.callUnchecked(() -> createConnection(user, password)));
  }

  /**
   * Opens a connection with delivery stopped. If {@code user} is null, uses the default
   * credentials.
   */
  NativeConnection openNativeConnection(
      String connectionUrl, boolean isRemote, String user, String userPassword)
      throws JMSException {
    if (connectionUrl == null) {
      throw Errors.createInvalidArgumentException(
          "the connection factory has no URL; call setUrl first");
    }
    String loginUser = user == null ? userName : user;
    String loginPassword = user == null ? password : userPassword;
    if (!isRemote
        && user != null
        && userName != null
        && !(user.equals(userName) && Objects.equals(userPassword, password))) {
      throw Errors.createException(
          "Denied",
          "the user name or password does not match the connection factory's credentials");
    }
    synchronized (this) {
      if (closed) {
        throw Errors.createClosedException("connection factory");
      } else if (!isRemote && !checkKeepAliveConnection()) {
        keepAliveConnection = NativeConnection.open(connectionUrl, loginUser, loginPassword);
        branchTableLease = BranchTable.acquire(keepAliveConnection);
        NativeEventThread.retainForFactory();
        eventThreadLease =
            keepAliveConnection.registerCleanup(NativeEventThread::releaseForFactory);
      }
    }
    return NativeConnection.open(connectionUrl, loginUser, loginPassword);
  }

  /**
   * Returns whether the keep-alive connection is open. Closes it if the store has failed, because a
   * failed store can be reopened only after all of its connections have closed.
   */
  private boolean checkKeepAliveConnection() {
    try {
      if (keepAliveConnection != null) {
        keepAliveConnection.pollFailure(null, Waiter.NO_TOKEN);
      }
    } catch (JMSException storeFailure) {
      closeKeepAliveConnection();
    }
    return keepAliveConnection != null;
  }

  private void closeKeepAliveConnection() {
    NativeConnection connection = keepAliveConnection;
    keepAliveConnection = null;
    if (connection != null) {
      try {
        Errors.runUnchecked(connection::closeConnection);
      } finally {
        branchTableLease.release().clean();
        eventThreadLease.clean();
      }
    }
  }

  /**
   * Closes the factory, which then rejects new connections. Open connections are not affected; the
   * store closes with the last of them.
   */
  @Override
  public synchronized void close() {
    closed = true;
    closeKeepAliveConnection();
  }
}
