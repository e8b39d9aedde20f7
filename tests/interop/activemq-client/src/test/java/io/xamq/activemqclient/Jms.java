package io.xamq.activemqclient;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTempQueue;

/** JMS calls and assertions that do not depend on the broker. */
final class Jms {
  static final String NO_PREFETCH = "jms.prefetchPolicy.all=0";
  static final String NO_ADVISORIES = "jms.watchTopicAdvisories=false";
  static final String NO_REDELIVERY_DELAY =
      "jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";

  /** The timeout of every wait. Only a failing test reaches it. */
  static final long TIMEOUT_MS = Long.getLong("timeout.ms", 60_000);

  private Jms() {}

  static Session createSession(Connection connection, int mode) throws JMSException {
    return connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
  }

  static void sendTexts(Session session, Destination destination, String... texts)
      throws JMSException {
    MessageProducer producer = session.createProducer(destination);
    for (String text : texts) {
      producer.send(session.createTextMessage(text));
    }
    producer.close();
  }

  /**
   * Sends to a temporary queue that does not exist. The connection needs {@link #NO_ADVISORIES}.
   */
  static void sendFailingMessage(Session session) throws JMSException {

    session
        .createProducer(null)
        .send(new ActiveMQTempQueue("ID:absent:1:1"), session.createMessage());
  }

  /** Returns the integers in {@code [start, end)} as texts. */
  static String[] formatRange(int start, int end) {
    return IntStream.range(start, end).mapToObj(String::valueOf).toArray(String[]::new);
  }

  static Message receiveMessage(MessageConsumer consumer) throws JMSException {
    Message message = consumer.receive(TIMEOUT_MS);
    assertNotNull(message, "no message within " + TIMEOUT_MS + " ms");
    return message;
  }

  /**
   * Returns the next message, or null if the broker has none. {@code consumer} must have a prefetch
   * of 0.
   */
  static Message pullMessage(MessageConsumer consumer) throws JMSException {
    Message message = consumer.receiveNoWait();
    // Classic can answer one pull with both a message and "none", which the next pull then reads.
    return message != null ? message : consumer.receiveNoWait();
  }

  /** Drains {@code consumer}, which must have a prefetch of 0, and returns the messages. */
  static List<Message> receiveAll(MessageConsumer consumer) throws JMSException {
    List<Message> messages = new ArrayList<>();
    for (Message message; (message = pullMessage(consumer)) != null; ) {
      messages.add(message);
    }
    return messages;
  }

  static String getText(Message message) throws JMSException {
    return ((TextMessage) message).getText();
  }

  static List<String> getTexts(List<Message> messages) throws JMSException {
    List<String> texts = new ArrayList<>();
    for (Message message : messages) {
      texts.add(getText(message));
    }
    return texts;
  }

  /** Returns the text, followed by {@code *} if the message is marked redelivered. */
  static String getLabel(Message message) throws JMSException {
    return getText(message) + (message.getJMSRedelivered() ? "*" : "");
  }

  static List<String> getLabels(List<Message> messages) throws JMSException {
    List<String> labels = new ArrayList<>();
    for (Message message : messages) {
      labels.add(getLabel(message));
    }
    return labels;
  }

  /** Asserts the labels of the next messages, and returns the last message. */
  static Message assertReceives(MessageConsumer consumer, String... labels) throws JMSException {
    Message message = null;
    for (String label : labels) {
      message = receiveMessage(consumer);
      assertEquals(label, getLabel(message));
    }
    return message;
  }

  /** Commits {@code session} if it is transacted, and acknowledges {@code message} otherwise. */
  static void confirmReceipt(Session session, Message message) throws JMSException {
    if (session.getTransacted()) {
      session.commit();
    } else {
      message.acknowledge();
    }
  }

  /** Returns once the broker has processed every earlier command of {@code connection}. */
  static void awaitRoundTrip(ActiveMQConnection connection) throws JMSException {
    try (Session session = createSession(connection, Session.AUTO_ACKNOWLEDGE)) {
      session.createConsumer(new ActiveMQQueue("round-trip"));
    }
  }

  static void awaitRoundTrip(Session session) throws JMSException {
    awaitRoundTrip(Client.unwrapSession(session).getConnection());
  }

  static void waitUntil(String description, Callable<Boolean> condition) throws Exception {
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(TIMEOUT_MS);
    while (!condition.call()) {
      assertTrue(System.nanoTime() < deadline, "timed out waiting for " + description);
      Thread.sleep(5);
    }
  }
}
