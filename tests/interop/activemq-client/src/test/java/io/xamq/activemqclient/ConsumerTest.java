package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.NO_PREFETCH;
import static io.xamq.activemqclient.Jms.NO_REDELIVERY_DELAY;
import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.awaitRoundTrip;
import static io.xamq.activemqclient.Jms.createSession;
import static io.xamq.activemqclient.Jms.formatRange;
import static io.xamq.activemqclient.Jms.getLabel;
import static io.xamq.activemqclient.Jms.sendTexts;
import static io.xamq.activemqclient.Jms.waitUntil;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.CLIENT_ACKNOWLEDGE;
import static jakarta.jms.Session.DUPS_OK_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.activemq.ActiveMQSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests prefetch, acknowledge modes, selectors and subscriptions. */
class ConsumerTest extends AbstractBrokerTest {

  @ParameterizedTest
  @ValueSource(
      strings = {
        NO_PREFETCH,
        "jms.prefetchPolicy.all=1",
        "jms.prefetchPolicy.all=7",
        "jms.prefetchPolicy.all=10&jms.optimizeAcknowledge=true",
        "jms.sendAcksAsync=false"
      })
  void allModesConsumeBeyondPrefetchInOrderExactlyOnce(String option) throws Exception {
    for (int mode :
        new int[] {AUTO_ACKNOWLEDGE, DUPS_OK_ACKNOWLEDGE, CLIENT_ACKNOWLEDGE, SESSION_TRANSACTED}) {
      enqueueTexts(formatRange(0, 45));
      Connection connection = connect(option);
      Session session = createSession(connection, mode);
      assertReceives(session.createConsumer(queue), formatRange(0, 45)).acknowledge();
      if (mode == SESSION_TRANSACTED) {
        session.commit();
      }
      connection.close();
      assertDrains(queue);
    }
  }

  @Test
  void dispatchStopsAtPrefetchLimit() throws Exception {
    enqueueTexts("a", "b", "c");
    Connection connection = connect("jms.prefetchPolicy.all=2");
    List<Message> dispatched = recordDispatches(connection);
    Session session = createSession(connection, AUTO_ACKNOWLEDGE);
    MessageConsumer idle = session.createConsumer(queue);
    waitUntil("the dispatch of the prefetch window", () -> dispatched.size() == 2);
    assertDrains(queue, "c");
    idle.close();
    awaitRoundTrip(session);
    assertDrains(queue, "a", "b");
  }

  @Test
  void pullTimesOutOrWaitsForDelayedMessage() throws Exception {
    MessageConsumer consumer = openSession(AUTO_ACKNOWLEDGE, NO_PREFETCH).createConsumer(queue);
    assertNull(consumer.receive(30));
    enqueueTexts("not for a pull that has ended");
    assertDrains(queue, "not for a pull that has ended");
    Session session = openSession(AUTO_ACKNOWLEDGE);
    Message delayed = session.createTextMessage("awaited");
    delayed.setLongProperty("AMQ_SCHEDULED_DELAY", 100);
    session.createProducer(queue).send(delayed);
    assertEquals("awaited", getLabel(consumer.receive()));
  }

  @Test
  void individualAcknowledgeConsumesOnlyOneMessage() throws Exception {
    enqueueTexts("a", "b", "c", "d");
    Connection connection = connect();
    MessageConsumer consumer =
        createSession(connection, ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE).createConsumer(queue);
    assertReceives(consumer, "a", "b").acknowledge();
    assertReceives(consumer, "c");
    connection.close();
    assertDrains(queue, "a*", "c*", "d");
  }

  @Test
  void recoverRedeliversUnacknowledgedMessages() throws Exception {
    enqueueTexts("a", "b");
    Connection connection = connect(NO_REDELIVERY_DELAY);
    Session session = createSession(connection, CLIENT_ACKNOWLEDGE);
    MessageConsumer consumer = session.createConsumer(queue);
    assertReceives(consumer, "a").acknowledge();
    assertReceives(consumer, "b");
    session.recover();
    assertReceives(consumer, "b*").acknowledge();
    connection.close();
    assertDrains(queue);
  }

  @Test
  void messageExpiredInPrefetchIsDeadLettered() throws Exception {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    MessageConsumer consumer = session.createConsumer(queue);
    session
        .createProducer(queue)
        .send(session.createTextMessage("stale"), DeliveryMode.PERSISTENT, 4, 1000);
    sendTexts(session, queue, "fresh");
    Thread.sleep(1050);
    assertReceives(consumer, "fresh");
    assertDeadLetters(queue, "stale");
  }

  @Test
  void listenerReceivesOnlyMessagesMatchingSelector() throws Exception {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    BlockingQueue<Message> received = new LinkedBlockingQueue<>();
    openSession(AUTO_ACKNOWLEDGE)
        .createConsumer(queue, "size > 1")
        .setMessageListener(received::add);
    for (int size : new int[] {1, 2}) {
      Message message = session.createTextMessage("size " + size);
      message.setIntProperty("size", size);
      session.createProducer(queue).send(message);
    }
    assertEquals("size 2", getLabel(received.take()));
    assertDrains(queue, "size 1");
  }

  @Test
  void durableSubscriptionRetainsMessagesUntilUnsubscribe() throws Exception {
    Connection first = connect(clientIdOption);
    createSession(first, AUTO_ACKNOWLEDGE).createDurableSubscriber(topic, "all");
    first.close();
    sendTexts(openSession(AUTO_ACKNOWLEDGE), topic, "before");
    Session session = openSession(AUTO_ACKNOWLEDGE, clientIdOption);
    sendTexts(session, topic, "after");
    MessageConsumer consumer = session.createDurableSubscriber(topic, "all");
    assertReceives(consumer, "before", "after");
    assertThrows(JMSException.class, () -> session.unsubscribe("all"));
    consumer.close();
    session.unsubscribe("all");
    assertThrows(InvalidDestinationException.class, () -> session.unsubscribe("all"));
  }

  @Test
  void noLocalExcludesMessagesFromSameConnection() throws Exception {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    MessageConsumer consumer = session.createConsumer(topic, null, true);
    sendTexts(session, topic, "own");
    sendTexts(openSession(AUTO_ACKNOWLEDGE), topic, "other");
    assertReceives(consumer, "other");
  }

  @Test
  void requeuedMessagesPreserveOrder() throws Exception {
    enqueueTexts("a", "b", "c");
    for (int prefetch : new int[] {3, 1}) {
      Connection connection = connect("jms.prefetchPolicy.all=" + prefetch);
      List<Message> dispatched = recordDispatches(connection);
      createSession(connection, AUTO_ACKNOWLEDGE).createConsumer(queue);
      waitUntil("the dispatch of the prefetch window", () -> dispatched.size() == prefetch);
      connection.close();
    }
    assertDrains(queue, selectExpected(Difference.MESSAGE_ORDER, "b c a", "a b c").split(" "));
  }

  @Test
  void mixedDeliveryModesPreserveOrder() throws Exception {
    Session session = openSession(AUTO_ACKNOWLEDGE, "jms.alwaysSyncSend=true");
    MessageProducer producer = session.createProducer(queue);
    for (int index = 0; index < 4; index++) {
      int deliveryMode = index % 2 == 0 ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
      producer.send(session.createTextMessage(String.valueOf(index)), deliveryMode, 4, 0);
    }
    assertDrains(queue, selectExpected(Difference.MESSAGE_ORDER, "0 2 1 3", "0 1 2 3").split(" "));
  }

  @Test
  void higherPriorityIsDeliveredFirst() throws Exception {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    MessageProducer producer = session.createProducer(queue);
    producer.send(session.createTextMessage("low"), DeliveryMode.PERSISTENT, 1, 0);
    producer.send(session.createTextMessage("high"), DeliveryMode.PERSISTENT, 8, 0);
    assertDrains(
        queue, selectExpected(Difference.MESSAGE_ORDER, "low high", "high low").split(" "));
  }
}
