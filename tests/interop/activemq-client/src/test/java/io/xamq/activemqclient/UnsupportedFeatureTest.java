package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.receiveMessage;
import static io.xamq.activemqclient.Jms.sendTexts;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

/** Tests that xamq rejects the Classic features that it does not implement. */
class UnsupportedFeatureTest extends AbstractBrokerTest {
  private void assertOnlyClassicAccepts(String cause, Executable call) throws Throwable {
    if (expectsClassic(Difference.UNSUPPORTED_FEATURES)) {
      call.execute();
    } else {
      String error = assertThrows(JMSException.class, call).getMessage();
      assertTrue(error.contains(cause), error);
    }
  }

  @Test
  void xamqRejectsCompositeDestinations() throws Throwable {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    Queue composite = new ActiveMQQueue(createUniqueName() + "," + createUniqueName());
    assertOnlyClassicAccepts("composite", () -> session.createConsumer(composite));
  }

  @Test
  void xamqRejectsExclusiveConsumers() throws Throwable {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    Queue exclusive = new ActiveMQQueue(createUniqueName() + "?consumer.exclusive=true");
    assertOnlyClassicAccepts("exclusive", () -> session.createConsumer(exclusive));
  }

  @Test
  void xamqRejectsRepeatingSchedules() throws Throwable {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    Message message = session.createMessage();
    message.setLongProperty("AMQ_SCHEDULED_DELAY", 3_600_000);
    message.setIntProperty("AMQ_SCHEDULED_REPEAT", 3);
    assertOnlyClassicAccepts("scheduling", () -> session.createProducer(queue).send(message));
  }

  @Test
  void xamqRejectsNestedLists() throws Throwable {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    MapMessage message = session.createMapMessage();
    message.setObject("list", List.of(1));
    assertOnlyClassicAccepts(
        "nested map or list", () -> session.createProducer(queue).send(message));
  }

  @Test
  void xamqRejectsNamesOver1024Bytes() throws Throwable {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    Queue longName = new ActiveMQQueue(createUniqueName() + "x".repeat(2000));
    assertOnlyClassicAccepts("1024", () -> sendTexts(session, longName, "a"));
  }

  @Test
  void xamqRejectsWildcardQueues() throws Throwable {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    sendTexts(session, new ActiveMQQueue(queue.getQueueName() + ".child"), "a");
    Queue wildcard = new ActiveMQQueue(queue.getQueueName() + ".>");
    assertOnlyClassicAccepts(
        "wildcard", () -> assertReceives(session.createConsumer(wildcard), "a"));
  }

  @Test
  void xamqRejectsVirtualTopics() throws Throwable {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    String name = "VirtualTopic." + createUniqueName();
    assertOnlyClassicAccepts(
        "virtual",
        () -> {
          MessageConsumer consumer =
              session.createConsumer(new ActiveMQQueue("Consumer.A." + name));
          sendTexts(session, new ActiveMQTopic(name), "a");
          assertReceives(consumer, "a");
        });
  }

  @Test
  void xamqRejectsAdvisoryTopics() throws Throwable {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    Topic advisories =
        new ActiveMQTopic("ActiveMQ.Advisory.Consumer.Queue." + queue.getQueueName());
    assertOnlyClassicAccepts(
        "advisor",
        () -> {
          MessageConsumer consumer = session.createConsumer(advisories);
          session.createConsumer(queue);
          receiveMessage(consumer);
        });
  }
}
