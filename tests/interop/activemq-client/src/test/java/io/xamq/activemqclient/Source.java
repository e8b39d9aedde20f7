package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.NO_PREFETCH;
import static io.xamq.activemqclient.Jms.createSession;
import static io.xamq.activemqclient.Jms.receiveAll;
import static io.xamq.activemqclient.Jms.sendTexts;
import static jakarta.jms.Session.SESSION_TRANSACTED;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/** A uniquely named destination, with the producer and consumer settings of its {@link Kind}. */
final class Source {
  enum Kind {
    QUEUE,
    NON_PERSISTENT_QUEUE,
    /** A queue whose messages are assigned round-robin to four groups. */
    GROUPED_QUEUE,
    /** A queue whose consumers have a selector that matches every message. */
    SELECTOR_QUEUE,
    DURABLE_SUBSCRIPTION,
    NON_DURABLE_SUBSCRIPTION
  }

  final ActiveMQDestination destination;
  private final Broker broker;
  private final Kind kind;
  private final String clientIdOption;

  /**
   * Creates the source. Its consumers must connect with {@code clientIdOption} if it is durable.
   */
  Source(Broker broker, Kind kind, String clientIdOption) throws JMSException {
    this.broker = broker;
    this.kind = kind;
    this.clientIdOption = clientIdOption;
    String name = AbstractBrokerTest.createUniqueName();
    boolean isTopic = kind == Kind.DURABLE_SUBSCRIPTION || kind == Kind.NON_DURABLE_SUBSCRIPTION;
    destination = isTopic ? new ActiveMQTopic(name) : new ActiveMQQueue(name);
    if (kind == Kind.DURABLE_SUBSCRIPTION) {
      drainMessages();
    }
  }

  /** Sends {@code texts} in one transaction. */
  void sendTexts(String... texts) throws JMSException {
    sendTexts(Message.DEFAULT_TIME_TO_LIVE, texts);
  }

  void sendTexts(long timeToLiveMs, String... texts) throws JMSException {
    int deliveryMode =
        kind == Kind.NON_PERSISTENT_QUEUE ? DeliveryMode.NON_PERSISTENT : DeliveryMode.PERSISTENT;
    try (Connection connection = broker.connect()) {
      Session session = createSession(connection, SESSION_TRANSACTED);
      MessageProducer producer = session.createProducer(destination);
      for (int index = 0; index < texts.length; index++) {
        Message message = session.createTextMessage(texts[index]);
        message.setIntProperty("index", index);
        if (kind == Kind.GROUPED_QUEUE) {
          message.setStringProperty("JMSXGroupID", "group" + index % 4);
        }
        producer.send(message, deliveryMode, Message.DEFAULT_PRIORITY, timeToLiveMs);
      }
      session.commit();
    }
  }

  String getSelector() {
    return kind == Kind.SELECTOR_QUEUE ? "index >= 0" : null;
  }

  MessageConsumer createConsumer(Session session) throws JMSException {
    return kind == Kind.DURABLE_SUBSCRIPTION
        ? session.createDurableSubscriber((Topic) destination, destination.getPhysicalName())
        : session.createConsumer(destination, getSelector());
  }

  /** Consumes and returns the remaining messages. No other connection may hold the client id. */
  List<Message> drainMessages() throws JMSException {
    try (Connection connection = broker.connect(NO_PREFETCH, clientIdOption)) {
      Session session = createSession(connection, SESSION_TRANSACTED);
      // Otherwise the client rejects a message with more than six redeliveries.
      ((ActiveMQConnection) connection).getRedeliveryPolicy().setMaximumRedeliveries(-1);
      List<Message> messages = receiveAll(createConsumer(session));
      session.commit();
      return messages;
    }
  }
}
