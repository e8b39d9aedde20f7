package io.xamq.jms;

import io.xamq.internal.util.Errors;
import jakarta.jms.BytesMessage;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.io.Serializable;

/** A context of the simplified API: one session, and a counted reference to a connection. */
class XamqContext implements JMSContext {
  final XamqConnection connection;
  private final int sessionMode;

  /**
   * The session, opened on first use because the client id cannot be set after a session exists.
   */
  private volatile XamqSession session;

  private volatile boolean autoStart = true;
  private volatile boolean closed;

  XamqContext(XamqConnection connection, int sessionMode) {
    this.connection = connection;
    this.sessionMode = sessionMode;
    connection.contextCount.incrementAndGet();
  }

  XamqSession openSession() throws JMSException {
    return connection.createSession(sessionMode);
  }

  private XamqConnection getOpenConnection() throws JMSException {
    if (closed) {
      throw Errors.createClosedException("context");
    }
    return connection;
  }

  final XamqSession getOrOpenSession() throws JMSException {
    if (session == null) {
      synchronized (this) {
        getOpenConnection();
        if (session == null) {
          session = openSession();
        }
      }
    }
    return session;
  }

  @Override
  public JMSContext createContext(int mode) {
    return Errors.callUnchecked(
        () -> new XamqContext(getOpenConnection(), XamqSession.checkMode(mode)));
  }

  @Override
  public void close() {
    Errors.runUnchecked(this::closeSessionAndReleaseConnection);
  }

  private void closeSessionAndReleaseConnection() throws JMSException {
    if (session != null) {
      session.close();
    }
    synchronized (this) {
      if (closed) {
        return;
      }
      closed = true;
    }
    // Another thread may have opened the session since the first check.
    if (session != null) {
      session.close();
    }
    if (connection.contextCount.decrementAndGet() == 0) {
      connection.close();
    }
  }

  @Override
  public JMSProducer createProducer() {
    return Errors.callUnchecked(
        () -> new XamqJmsProducer(getOrOpenSession(), getOrOpenSession().createProducer(null)));
  }

  @Override
  public String getClientID() {
    return Errors.callUnchecked(() -> getOpenConnection().getClientID());
  }

  @Override
  public void setClientID(String id) {
    Errors.runUnchecked(() -> getOpenConnection().setClientID(id));
  }

  @Override
  public ConnectionMetaData getMetaData() {
    return Errors.callUnchecked(() -> getOpenConnection().getMetaData());
  }

  @Override
  public ExceptionListener getExceptionListener() {
    return Errors.callUnchecked(() -> getOpenConnection().getExceptionListener());
  }

  @Override
  public void setExceptionListener(ExceptionListener listener) {
    Errors.runUnchecked(() -> getOpenConnection().setExceptionListener(listener));
  }

  @Override
  public void start() {
    Errors.runUnchecked(() -> getOpenConnection().start());
  }

  @Override
  public void stop() {
    Errors.runUnchecked(() -> getOpenConnection().stop());
  }

  @Override
  public void setAutoStart(boolean autoStart) {
    Errors.runUnchecked(this::getOpenConnection);
    this.autoStart = autoStart;
  }

  @Override
  public boolean getAutoStart() {
    Errors.runUnchecked(this::getOpenConnection);
    return autoStart;
  }

  @Override
  public Message createMessage() {
    return Errors.callUnchecked(() -> getOrOpenSession().createMessage());
  }

  @Override
  public BytesMessage createBytesMessage() {
    return Errors.callUnchecked(() -> getOrOpenSession().createBytesMessage());
  }

  @Override
  public MapMessage createMapMessage() {
    return Errors.callUnchecked(() -> getOrOpenSession().createMapMessage());
  }

  @Override
  public StreamMessage createStreamMessage() {
    return Errors.callUnchecked(() -> getOrOpenSession().createStreamMessage());
  }

  @Override
  public ObjectMessage createObjectMessage() {
    return Errors.callUnchecked(() -> getOrOpenSession().createObjectMessage());
  }

  @Override
  public TextMessage createTextMessage() {
    return Errors.callUnchecked(() -> getOrOpenSession().createTextMessage());
  }

  @Override
  public ObjectMessage createObjectMessage(Serializable object) {
    return Errors.callUnchecked(() -> getOrOpenSession().createObjectMessage(object));
  }

  @Override
  public TextMessage createTextMessage(String text) {
    return Errors.callUnchecked(() -> getOrOpenSession().createTextMessage(text));
  }

  @Override
  public boolean getTransacted() {
    return Errors.callUnchecked(() -> getOrOpenSession().getTransacted());
  }

  @Override
  public int getSessionMode() {
    return Errors.callUnchecked(() -> getOrOpenSession().getAcknowledgeMode());
  }

  @Override
  public void commit() {
    Errors.runUnchecked(() -> getOrOpenSession().commit());
  }

  @Override
  public void rollback() {
    Errors.runUnchecked(() -> getOrOpenSession().rollback());
  }

  @Override
  public void recover() {
    Errors.runUnchecked(() -> getOrOpenSession().recover());
  }

  @Override
  public void acknowledge() {
    Errors.runUnchecked(() -> getOrOpenSession().acknowledge());
  }

  @Override
  public Queue createQueue(String name) {
    return Errors.callUnchecked(() -> getOrOpenSession().createQueue(name));
  }

  @Override
  public TemporaryQueue createTemporaryQueue() {
    return Errors.callUnchecked(() -> getOrOpenSession().createTemporaryQueue());
  }

  @Override
  public Topic createTopic(String name) {
    return Errors.callUnchecked(() -> getOrOpenSession().createTopic(name));
  }

  @Override
  public TemporaryTopic createTemporaryTopic() {
    return Errors.callUnchecked(() -> getOrOpenSession().createTemporaryTopic());
  }

  @Override
  public QueueBrowser createBrowser(Queue queue) {
    return Errors.callUnchecked(() -> getOrOpenSession().createBrowser(queue));
  }

  @Override
  public QueueBrowser createBrowser(Queue queue, String selector) {
    return Errors.callUnchecked(() -> getOrOpenSession().createBrowser(queue, selector));
  }

  @Override
  public void unsubscribe(String name) {
    Errors.runUnchecked(() -> getOrOpenSession().unsubscribe(name));
  }

  @Override
  public JMSConsumer createConsumer(Destination source) {
    return openJmsConsumer(() -> getOrOpenSession().createConsumer(source));
  }

  @Override
  public JMSConsumer createConsumer(Destination source, String selector) {
    return openJmsConsumer(() -> getOrOpenSession().createConsumer(source, selector));
  }

  @Override
  public JMSConsumer createConsumer(Destination source, String selector, boolean noLocal) {
    return openJmsConsumer(() -> getOrOpenSession().createConsumer(source, selector, noLocal));
  }

  @Override
  public JMSConsumer createDurableConsumer(Topic topic, String name) {
    return openJmsConsumer(() -> getOrOpenSession().createDurableConsumer(topic, name));
  }

  @Override
  public JMSConsumer createDurableConsumer(
      Topic topic, String name, String selector, boolean noLocal) {
    return openJmsConsumer(
        () -> getOrOpenSession().createDurableConsumer(topic, name, selector, noLocal));
  }

  @Override
  public JMSConsumer createSharedConsumer(Topic topic, String name) {
    return openJmsConsumer(() -> getOrOpenSession().createSharedConsumer(topic, name));
  }

  @Override
  public JMSConsumer createSharedConsumer(Topic topic, String name, String selector) {
    return openJmsConsumer(() -> getOrOpenSession().createSharedConsumer(topic, name, selector));
  }

  @Override
  public JMSConsumer createSharedDurableConsumer(Topic topic, String name) {
    return openJmsConsumer(() -> getOrOpenSession().createSharedDurableConsumer(topic, name));
  }

  @Override
  public JMSConsumer createSharedDurableConsumer(Topic topic, String name, String selector) {
    return openJmsConsumer(
        () -> getOrOpenSession().createSharedDurableConsumer(topic, name, selector));
  }

  private JMSConsumer openJmsConsumer(Errors.Call<MessageConsumer> openConsumer) {
    var consumer = new XamqJmsConsumer((XamqConsumer) Errors.callUnchecked(openConsumer));
    if (autoStart && !connection.isStarted()) {
      start();
    }
    return consumer;
  }
}
