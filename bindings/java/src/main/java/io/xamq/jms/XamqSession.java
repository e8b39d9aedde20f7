package io.xamq.jms;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.jni.BlockingCalls;
import io.xamq.internal.jni.Native;
import io.xamq.internal.jni.NativeSession;
import io.xamq.internal.util.ChildResources;
import io.xamq.internal.util.Errors;
import jakarta.jms.BytesMessage;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.QueueReceiver;
import jakarta.jms.QueueSender;
import jakarta.jms.QueueSession;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import jakarta.jms.TopicPublisher;
import jakarta.jms.TopicSession;
import jakarta.jms.TopicSubscriber;
import java.io.Serializable;
import java.util.Objects;

/**
 * A session, which sends and receives messages and is the scope of a transaction. Every session of
 * this provider is an instance of this class.
 */
public class XamqSession implements QueueSession, TopicSession {

  final XamqConnection connection;
  final NativeSession handle;
  final ListenerThreads listenerThreads = new ListenerThreads();
  private final Domain domain;
  private final int mode;
  private final TransactionContext transactionContext;
  private final ChildResources<XamqConsumer> consumers = ChildResources.withStrongReferences();
  private final ChildResources<XamqBrowser> browsers = ChildResources.withWeakReferences();
  private volatile boolean closed;

  XamqSession(XamqConnection connection, Domain domain, int mode) throws JMSException {
    connection.checkOpen();
    this.connection = connection;
    this.domain = domain;
    this.mode = mode;
    handle = connection.handle.openSession(mode);
    transactionContext =
        new TransactionContext(connection, handle, listenerThreads, mode == SESSION_TRANSACTED);
  }

  static int checkMode(int mode) throws JMSException {
    if (mode < SESSION_TRANSACTED || mode > DUPS_OK_ACKNOWLEDGE) {
      throw Errors.createInvalidArgumentException(
          "session mode must be SESSION_TRANSACTED, AUTO_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE or"
              + " DUPS_OK_ACKNOWLEDGE (0 to 3), got "
              + mode);
    }
    return mode;
  }

  /**
   * Returns the object that controls this session's explicit transactions and is its XA resource.
   * Every call returns the same object.
   */
  public final TransactionContext getTransactionContext() {
    return transactionContext;
  }

  final void checkOpen() throws JMSException {
    if (closed) {
      throw Errors.createClosedException("session");
    }
  }

  private void checkOpenFor(Domain requiredDomain) throws JMSException {
    checkOpen();
    domain.checkSupports(requiredDomain);
  }

  final boolean acknowledgesAutomatically() {
    return mode == AUTO_ACKNOWLEDGE || mode == DUPS_OK_ACKNOWLEDGE;
  }

  /**
   * Implements {@link Message#acknowledge}, which affects only a {@code CLIENT_ACKNOWLEDGE}
   * session.
   */
  final void acknowledge() throws JMSException {
    checkOpen();
    if (mode == CLIENT_ACKNOWLEDGE) {
      BlockingCalls.runAction(handle::acknowledgeMessages);
    }
  }

  @Override
  public boolean getTransacted() throws JMSException {
    return getAcknowledgeMode() == SESSION_TRANSACTED;
  }

  @Override
  public int getAcknowledgeMode() throws JMSException {
    checkOpen();
    return mode;
  }

  @Override
  public void commit() throws JMSException {
    transactionContext.commit();
  }

  @Override
  public void rollback() throws JMSException {
    transactionContext.rollback();
  }

  @Override
  public void recover() throws JMSException {
    if (getTransacted()) {
      throw Errors.createWrongStateException(
          "cannot call recover on a transacted session; call rollback instead");
    }
    handle.recoverMessages();
  }

  @Override
  public void close() throws JMSException {
    listenerThreads.checkNotInListener("close its own session");
    beginClosing();
    listenerThreads.joinThreads();
    markClosed();
    handle.closeSession();
    transactionContext.notifyRolledBack();
  }

  /**
   * Stops message dispatch, and wakes blocked receives, because a running listener may be in one.
   */
  final void beginClosing() {
    listenerThreads.stopMessageDispatch();
    consumers.toList().forEach(XamqConsumer::wakeBlockedReceive);
  }

  final void markClosed() {
    closed = true;
    consumers.clear();
    browsers.toList().forEach(XamqBrowser::close);
    connection.unregisterSession(this);
  }

  final void unregisterConsumer(XamqConsumer consumer) {
    consumers.remove(consumer);
  }

  @Override
  public Message createMessage() throws JMSException {
    checkOpen();
    return new XamqMessage();
  }

  @Override
  public BytesMessage createBytesMessage() throws JMSException {
    checkOpen();
    return new XamqBytesMessage();
  }

  @Override
  public MapMessage createMapMessage() throws JMSException {
    checkOpen();
    return new XamqMapMessage(ByteSlice.EMPTY);
  }

  @Override
  public StreamMessage createStreamMessage() throws JMSException {
    checkOpen();
    return new XamqStreamMessage(null);
  }

  @Override
  public ObjectMessage createObjectMessage() throws JMSException {
    checkOpen();
    return new XamqObjectMessage(ByteSlice.EMPTY, connection.deserializer);
  }

  @Override
  public ObjectMessage createObjectMessage(Serializable object) throws JMSException {
    ObjectMessage message = createObjectMessage();
    message.setObject(object);
    return message;
  }

  @Override
  public TextMessage createTextMessage() throws JMSException {
    checkOpen();
    return new XamqTextMessage(null);
  }

  @Override
  public TextMessage createTextMessage(String text) throws JMSException {
    TextMessage message = createTextMessage();
    message.setText(text);
    return message;
  }

  @Override
  public Queue createQueue(String name) throws JMSException {
    checkOpenFor(Domain.QUEUES);
    return (Queue)
        resolveDestinationName(
            name, XamqDestination.QUEUE_PREFIX, XamqDestination.TEMPORARY_QUEUE_PREFIX);
  }

  @Override
  public Topic createTopic(String name) throws JMSException {
    checkOpenFor(Domain.TOPICS);
    return (Topic)
        resolveDestinationName(
            name, XamqDestination.TOPIC_PREFIX, XamqDestination.TEMPORARY_TOPIC_PREFIX);
  }

  /**
   * Returns the validated destination {@code name}. As in ActiveMQ, a name that starts with {@code
   * ID:} identifies a temporary destination.
   */
  private XamqDestination resolveDestinationName(String name, String prefix, String temporaryPrefix)
      throws JMSException {
    String normalized = Objects.requireNonNullElse(name, "");
    boolean temporary = normalized.startsWith("ID:") || normalized.startsWith(temporaryPrefix);
    XamqDestination destination =
        XamqDestination.parseAddress(
            XamqDestination.addPrefixIfMissing(temporary ? temporaryPrefix : prefix, normalized),
            connection);
    Native.checkDestination(destination.encodeAddress());
    return destination;
  }

  @Override
  public TemporaryQueue createTemporaryQueue() throws JMSException {
    return new XamqTemporaryQueue(createTemporaryAddress(Domain.QUEUES), connection);
  }

  @Override
  public TemporaryTopic createTemporaryTopic() throws JMSException {
    return new XamqTemporaryTopic(createTemporaryAddress(Domain.TOPICS), connection);
  }

  private String createTemporaryAddress(Domain destinationDomain) throws JMSException {
    checkOpenFor(destinationDomain);
    return connection.handle.createTemporaryDestination(destinationDomain == Domain.TOPICS);
  }

  @Override
  public MessageProducer createProducer(Destination destination) throws JMSException {
    return openProducer(domain, destination);
  }

  @Override
  public QueueSender createSender(Queue queue) throws JMSException {
    return openProducer(Domain.QUEUES, queue);
  }

  @Override
  public TopicPublisher createPublisher(Topic topic) throws JMSException {
    return openProducer(Domain.TOPICS, topic);
  }

  private XamqProducer openProducer(Domain requiredDomain, Destination destination)
      throws JMSException {
    checkOpenFor(requiredDomain);
    return new XamqProducer(this, destination == null ? null : XamqDestination.from(destination));
  }

  @Override
  public MessageConsumer createConsumer(Destination source) throws JMSException {
    return createConsumer(source, null);
  }

  @Override
  public MessageConsumer createConsumer(Destination source, String selector) throws JMSException {
    return createConsumer(source, selector, false);
  }

  @Override
  public MessageConsumer createConsumer(Destination source, String selector, boolean noLocal)
      throws JMSException {
    return openConsumer(domain, source, ConsumerOptions.of(selector, noLocal));
  }

  @Override
  public QueueReceiver createReceiver(Queue queue) throws JMSException {
    return createReceiver(queue, null);
  }

  @Override
  public QueueReceiver createReceiver(Queue queue, String selector) throws JMSException {
    return openConsumer(Domain.QUEUES, queue, ConsumerOptions.of(selector, false));
  }

  @Override
  public TopicSubscriber createSubscriber(Topic topic) throws JMSException {
    return createSubscriber(topic, null, false);
  }

  @Override
  public TopicSubscriber createSubscriber(Topic topic, String selector, boolean noLocal)
      throws JMSException {
    return openConsumer(Domain.TOPICS, topic, ConsumerOptions.of(selector, noLocal));
  }

  @Override
  public TopicSubscriber createDurableSubscriber(Topic topic, String name) throws JMSException {
    return createDurableSubscriber(topic, name, null, false);
  }

  @Override
  public TopicSubscriber createDurableSubscriber(
      Topic topic, String name, String selector, boolean noLocal) throws JMSException {
    return openConsumer(
        Domain.TOPICS, topic, ConsumerOptions.forDurableSubscription(name, selector, noLocal));
  }

  @Override
  public MessageConsumer createDurableConsumer(Topic topic, String name) throws JMSException {
    return createDurableSubscriber(topic, name);
  }

  @Override
  public MessageConsumer createDurableConsumer(
      Topic topic, String name, String selector, boolean noLocal) throws JMSException {
    return createDurableSubscriber(topic, name, selector, noLocal);
  }

  @Override
  public MessageConsumer createSharedConsumer(Topic topic, String name) throws JMSException {
    return createSharedConsumer(topic, name, null);
  }

  @Override
  public MessageConsumer createSharedConsumer(Topic topic, String name, String selector)
      throws JMSException {
    return openConsumer(
        Domain.TOPICS, topic, ConsumerOptions.forSharedSubscription(name, selector, false));
  }

  @Override
  public MessageConsumer createSharedDurableConsumer(Topic topic, String name) throws JMSException {
    return createSharedDurableConsumer(topic, name, null);
  }

  @Override
  public MessageConsumer createSharedDurableConsumer(Topic topic, String name, String selector)
      throws JMSException {
    return openConsumer(
        Domain.TOPICS, topic, ConsumerOptions.forSharedSubscription(name, selector, true));
  }

  private XamqConsumer openConsumer(
      Domain requiredDomain, Destination source, ConsumerOptions options) throws JMSException {
    checkOpenFor(requiredDomain);
    return consumers.add(new XamqConsumer(this, XamqDestination.from(source), options));
  }

  @Override
  public void unsubscribe(String name) throws JMSException {
    checkOpenFor(Domain.TOPICS);
    connection.handle.deleteSubscription(Objects.requireNonNullElse(name, ""));
  }

  @Override
  public QueueBrowser createBrowser(Queue queue) throws JMSException {
    return createBrowser(queue, null);
  }

  @Override
  public QueueBrowser createBrowser(Queue queue, String selector) throws JMSException {
    checkOpenFor(Domain.QUEUES);
    String normalized = ConsumerOptions.of(selector, false).selector();
    return browsers.add(new XamqBrowser(this, XamqDestination.from(queue), normalized));
  }

  @Override
  public MessageListener getMessageListener() throws JMSException {
    checkOpen();
    return null;
  }

  @Override
  public void setMessageListener(MessageListener listener) throws JMSException {
    checkOpen();
    // Accept null, because session pools clear the listener of every returned session.
    if (listener != null) {
      throw Errors.createUnsupportedFacilityException("Session.setMessageListener");
    }
  }

  @Override
  public void run() {
    throw Errors.toRuntimeException(Errors.createUnsupportedFacilityException("Session.run"));
  }
}
