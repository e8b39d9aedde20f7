package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.NO_REDELIVERY_DELAY;
import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.awaitRoundTrip;
import static io.xamq.activemqclient.Jms.confirmReceipt;
import static io.xamq.activemqclient.Jms.formatRange;
import static io.xamq.activemqclient.Jms.getLabel;
import static io.xamq.activemqclient.Jms.getLabels;
import static io.xamq.activemqclient.Jms.getText;
import static io.xamq.activemqclient.Jms.getTexts;
import static io.xamq.activemqclient.Jms.receiveMessage;
import static io.xamq.activemqclient.Jms.waitUntil;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Tests that only deliveries that reach the application increment the delivery count. */
class DeliveryCountTest extends AbstractBrokerTest {
  /** xamq's default {@code max_deliveries}. */
  private static final int MAX_DELIVERIES = 10;

  private static void closeSession(Session session) throws JMSException {
    // A cache or pool would keep the session open.
    Client.unwrapSession(session).close();
  }

  @ParameterizedTest
  @CsvSource({
    "QUEUE, AUTO, false",
    "QUEUE, TRANSACTED, true",
    "NON_PERSISTENT_QUEUE, CLIENT, false",
    "GROUPED_QUEUE, INDIVIDUAL, true",
    "SELECTOR_QUEUE, DUPS_OK, false",
    "DURABLE_SUBSCRIPTION, TRANSACTED, false",
    "DURABLE_SUBSCRIPTION, DUPS_OK, true"
  })
  void jointConsumerCloseDoesNotCountPrefetchedMessages(
      Source.Kind kind, Mode mode, boolean closesSession) throws Exception {
    List<Source> sources = List.of(createSource(kind), createSource(kind));
    for (Source source : sources) {
      source.sendTexts(formatRange(0, 30));
    }
    for (int round = 0; round < 3; round++) {
      Connection connection = connect(clientIdOption);
      List<Message> dispatched = recordDispatches(connection);
      Session session = mode.createSession(connection);
      for (Source source : sources) {
        Message message = receiveMessage(source.createConsumer(session));
        assertEquals(String.valueOf(round), getText(message));
        confirmReceipt(session, message);
      }
      int backlog = 2 * (30 - round);
      waitUntil("the dispatch of the prefetch window", () -> dispatched.size() == backlog);
      if (closesSession) {
        closeSession(session);
      }
      // A pool would first close each consumer.
      unwrapConnection(connection).close();
    }
    for (Source source : sources) {
      assertDeadLetters(source.destination);
      List<String> expected = List.of(formatRange(3, 30));
      if (kind == Source.Kind.DURABLE_SUBSCRIPTION && source == sources.get(0)) {
        // These messages precede the last delivery, the only position that the client reports.
        expected = expected.stream().map(text -> text + "*").toList();
      }
      assertEquals(expected, getLabels(source.drainMessages()));
    }
  }

  @Test
  void closeMarksRedeliveredDespiteLaterAcknowledgement() throws Exception {
    enqueueTexts("a", "b", "c");
    Connection connection = connect();
    MessageConsumer consumer = Mode.INDIVIDUAL.createSession(connection).createConsumer(queue);
    assertReceives(consumer, "a", "b").acknowledge();
    connection.close();
    assertDrains(queue, selectExpected(Difference.SEEN_MESSAGES_ARE_MARKED, "a", "a*"), "c");
  }

  @Test
  void transactedSessionCloseMarksDeliveriesOfEachConsumer() throws Exception {
    Source first = createSource(Source.Kind.QUEUE);
    Source second = createSource(Source.Kind.QUEUE);
    first.sendTexts("a");
    second.sendTexts("b", "c");
    Connection connection = connect();
    Session session = Mode.TRANSACTED.createSession(connection);
    assertReceives(first.createConsumer(session), "a");
    assertReceives(second.createConsumer(session), "b");
    closeSession(session);
    connection.close();
    assertEquals(
        List.of(selectExpected(Difference.SEEN_MESSAGES_ARE_MARKED, "a", "a*")),
        getLabels(first.drainMessages()));
    assertEquals(List.of("b*", "c"), getLabels(second.drainMessages()));
  }

  @ParameterizedTest
  @EnumSource(names = {"CLIENT", "INDIVIDUAL"})
  void sessionCloseMarksDeliveriesOfDurableSubscriber(Mode mode) throws Exception {
    Source subscription = createSource(Source.Kind.DURABLE_SUBSCRIPTION);
    subscription.sendTexts("a");
    enqueueTexts("b");
    Connection connection = connect(clientIdOption);
    Session session = mode.createSession(connection);
    assertReceives(subscription.createConsumer(session), "a");
    assertReceives(session.createConsumer(queue), "b");
    closeSession(session);
    connection.close();
    assertEquals(List.of("a*"), getLabels(subscription.drainMessages()));
  }

  @ParameterizedTest
  @CsvSource({
    "QUEUE, AUTO",
    "NON_PERSISTENT_QUEUE, CLIENT",
    "GROUPED_QUEUE, INDIVIDUAL",
    "DURABLE_SUBSCRIPTION, CLIENT"
  })
  @Clients({Client.FAILOVER, Client.SPRING_CACHE, Client.POOLED_JMS})
  void reconnectCausesNoDuplicatesOrDeadLetters(Source.Kind kind, Mode mode) throws Exception {
    Source source = createSource(kind);
    source.sendTexts(formatRange(0, 10));
    Connection connection = connect(clientIdOption, NO_REDELIVERY_DELAY);
    List<Message> dispatched = recordDispatches(connection);
    Session session = mode.createSession(connection);
    MessageConsumer consumer = source.createConsumer(session);
    for (int round = 0; round < 4; round++) {
      int backlog = 10 - round;
      waitUntil("the dispatch of the prefetch window", () -> dispatched.size() == backlog);
      awaitRoundTrip(session);
      dispatched.clear();
      forceReconnect(connection);
      waitUntil("the dispatch of the prefetch window", () -> dispatched.size() == backlog);
      Message message = assertReceives(consumer, round + "*");
      confirmReceipt(session, message);
      dispatched.remove(0);
    }
    connection.close();
    assertDeadLetters(source.destination);
    assertEquals(List.of(formatRange(4, 10)), getTexts(source.drainMessages()));
  }

  @Test
  void sessionCloseMarksDeliveryWithHighestSequence() throws Exception {
    Source other = createSource(Source.Kind.QUEUE);
    other.sendTexts("older");
    enqueueTexts("newer");
    Connection connection = connect();
    Session session = Mode.CLIENT.createSession(connection);
    assertReceives(session.createConsumer(queue), "newer");
    assertReceives(other.createConsumer(session), "older");
    closeSession(session);
    connection.close();
    assertDrains(queue, selectExpected(Difference.LAST_DELIVERY, "newer*", "newer"));
    assertEquals(
        List.of(selectExpected(Difference.LAST_DELIVERY, "older", "older*")),
        getLabels(other.drainMessages()));
  }

  /** Prefetches {@code backlog} messages, receives one, and drops the connection. */
  private Message receiveOneAndDrop(Source source, Mode mode, int backlog, boolean confirms)
      throws Exception {
    Connection connection = connect(clientIdOption, "jms.prefetchPolicy.all=1000");
    List<Message> dispatched = recordDispatches(connection);
    Session session = mode.createSession(connection);
    MessageConsumer consumer = source.createConsumer(session);
    waitUntil("the dispatch of the prefetch window", () -> dispatched.size() >= backlog);
    Message message = receiveMessage(consumer);
    if (confirms) {
      confirmReceipt(session, message);
    }
    dropConnection(connection);
    return message;
  }

  @ParameterizedTest
  @CsvSource({
    "QUEUE, AUTO",
    "NON_PERSISTENT_QUEUE, CLIENT",
    "GROUPED_QUEUE, DUPS_OK",
    "SELECTOR_QUEUE, INDIVIDUAL",
    "DURABLE_SUBSCRIPTION, AUTO"
  })
  void connectionLossDoesNotDeadLetterPrefetchedMessages(Source.Kind kind, Mode mode)
      throws Exception {
    Source source = createSource(kind);
    source.sendTexts(formatRange(0, 30));
    for (int round = 0; round < MAX_DELIVERIES; round++) {
      Message message = receiveOneAndDrop(source, mode, 30 - round, true);
      assertEquals(round == 0 ? "0" : round + "*", getLabel(message));
    }
    assertDeadLetters(source.destination);
    assertEquals(
        Stream.of(formatRange(MAX_DELIVERIES, 30)).map(text -> text + "*").toList(),
        getLabels(source.drainMessages()));
  }

  @Test
  void connectionLossDoesNotMakeTransactedClientRejectPrefetch() throws Exception {
    Source source = createSource(Source.Kind.QUEUE);
    source.sendTexts(formatRange(0, 10));
    for (int round = 0; round < 7; round++) {
      receiveOneAndDrop(source, Mode.TRANSACTED, 10 - round, true);
    }
    source.sendTexts("new");
    MessageConsumer consumer = source.createConsumer(openSession(SESSION_TRANSACTED));
    if (expectsClassic(Difference.PREFETCH_IS_NOT_COUNTED)) {
      assertReceives(consumer, "new");
      assertDeadLetters(source.destination, "7", "8", "9");
    } else {
      assertReceives(consumer, "7*", "8*", "9*", "new");
      assertDeadLetters(source.destination);
    }
  }

  @ParameterizedTest
  @CsvSource({"QUEUE, CLIENT", "GROUPED_QUEUE, INDIVIDUAL", "DURABLE_SUBSCRIPTION, CLIENT"})
  void consumerCrashesDeadLetterOnlyPoisonMessage(Source.Kind kind, Mode mode) throws Exception {
    Source source = createSource(kind);
    source.sendTexts("poison", "a", "b");
    for (int round = 0; round < MAX_DELIVERIES; round++) {
      assertEquals("poison", getText(receiveOneAndDrop(source, mode, 3, false)));
    }
    if (expectsClassic(Difference.DELIVERY_LIMIT)) {
      assertEquals(List.of("poison*", "a*", "b*"), getLabels(source.drainMessages()));
    } else {
      assertDeadLetters(source.destination, "poison");
      assertEquals(List.of("a*", "b*"), getLabels(source.drainMessages()));
    }
  }
}
