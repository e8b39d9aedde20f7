package io.xamq.bench;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** The state that a workload's steps share: settings, connections and the message body. */
final class WorkloadContext {
  static final String QUEUE = "bench";
  static final String TOPIC = "news";
  static final int DISTINCT_NUMBERS = 10_000;
  static final long TIMEOUT_MS = 30_000;

  final Settings settings;
  final Latencies latencies = new Latencies();
  private final Provider provider;
  private final List<Connection> connections = new ArrayList<>();
  private final byte[] body;
  private final ThreadLocal<byte[]> received;

  WorkloadContext(Provider provider, Settings settings) {
    this.provider = provider;
    this.settings = settings;
    int sizeBytes = settings.getInt("size", 1024);
    body = new byte[sizeBytes];
    new Random(1).nextBytes(body);
    received = ThreadLocal.withInitial(() -> new byte[sizeBytes]);
  }

  ConnectionFactory getFactory() {
    return provider.factory();
  }

  /** Creates a session in {@code mode} on a new connection, the fastest setup for the brokers. */
  Session createSession(int mode) throws JMSException {
    Connection connection = getFactory().createConnection();
    // Durable subscribers need a client id. Shared subscribers need equal ids, so they get none.
    if (settings.getBoolean("durable")) {
      connection.setClientID("bench-" + connections.size());
    }
    connections.add(connection);
    connection.start();
    return connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
  }

  Session createTransactedSession() throws JMSException {
    return createSession(Session.SESSION_TRANSACTED);
  }

  XASession createXaSession() throws JMSException {
    XAConnection connection = provider.xaFactory().createXAConnection();
    connections.add(connection);
    return connection.createXASession();
  }

  /** Creates a message with a random body and the int property {@code n}. */
  Message createMessage(Session session, int n) throws JMSException {
    BytesMessage message = session.createBytesMessage();
    message.writeBytes(body);
    message.setIntProperty("n", n);
    return message;
  }

  void sendMessages(Session session, MessageProducer producer, int count) throws JMSException {
    for (int i = 0; i < count; i++) {
      producer.send(createMessage(session, i));
    }
  }

  /** Receives one message from {@code consumer} and returns its property {@code n}. */
  int receiveMessage(MessageConsumer consumer) throws JMSException {
    return readMessage(consumer.receive(TIMEOUT_MS));
  }

  /** Copies the body of {@code message}, checks its length, and returns the property {@code n}. */
  int readMessage(Message message) throws JMSException {
    if (message == null) {
      throw new IllegalStateException("no message received within " + TIMEOUT_MS + " ms");
    }
    int length = ((BytesMessage) message).readBytes(received.get());
    if (length != body.length) {
      throw new IllegalStateException(
          "expected a body of " + body.length + " bytes, got " + length);
    }
    return message.getIntProperty("n");
  }

  void receiveMessages(MessageConsumer consumer, int count) throws JMSException {
    for (int i = 0; i < count; i++) {
      receiveMessage(consumer);
    }
  }

  /** Commits {@code count} messages to {@link #QUEUE}, in batches of 100. */
  void fillQueue(int count) throws JMSException {
    try (Session session = createTransactedSession()) {
      var producer = session.createProducer(session.createQueue(QUEUE));
      for (int sent = 1; sent <= count; sent++) {
        producer.send(createMessage(session, sent % DISTINCT_NUMBERS));
        if (sent % 100 == 0 || sent == count) {
          session.commit();
        }
      }
    }
  }

  void close() throws JMSException {
    for (Connection connection : connections) {
      connection.close();
    }
  }
}
