package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.awaitRoundTrip;
import static io.xamq.activemqclient.Jms.createSession;
import static io.xamq.activemqclient.Jms.formatRange;
import static io.xamq.activemqclient.Jms.getLabels;
import static io.xamq.activemqclient.Jms.getText;
import static io.xamq.activemqclient.Jms.receiveMessage;
import static io.xamq.activemqclient.Jms.sendTexts;
import static io.xamq.activemqclient.Jms.waitUntil;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;

import io.xamq.activemqclient.Broker.Signal;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Tests broker restarts. Classic starts slowly, so each test covers several source kinds. */
class RestartTest extends AbstractBrokerTest {
  private static final List<Source.Kind> PERSISTENT_KINDS =
      List.of(
          Source.Kind.QUEUE,
          Source.Kind.GROUPED_QUEUE,
          Source.Kind.SELECTOR_QUEUE,
          Source.Kind.DURABLE_SUBSCRIPTION);

  /** A source and its consumer, on a dedicated connection. */
  private final class Endpoint {
    final Source source;
    final Connection connection;
    final List<Message> dispatched;
    final Session session;
    final MessageConsumer consumer;

    Endpoint(Source.Kind kind, Mode mode, int messageCount) throws Exception {
      String ownClientIdOption = "jms.clientID=" + createUniqueName();
      source = new Source(getBroker(), kind, ownClientIdOption);
      source.sendTexts(formatRange(0, messageCount));
      // A DUPS_OK subscriber acknowledges once it has received half of its prefetch.
      connection = connect(ownClientIdOption, "jms.prefetchPolicy.all=" + 2 * messageCount);
      dispatched = recordDispatches(connection);
      session = mode.createSession(connection);
      consumer = source.createConsumer(session);
    }

    void awaitDispatches(int count) throws Exception {
      waitUntil(count + " dispatches", () -> dispatched.size() >= count);
    }
  }

  @Test
  @Clients(Client.TCP)
  void shutdownNotifiesClientsAndRollsBackTransactions() throws Exception {
    Broker broker = createDedicatedBroker().start();
    Source subscription = createSource(Source.Kind.DURABLE_SUBSCRIPTION);
    subscription.sendTexts("before");
    enqueueTexts("a");
    Connection connection = connect();
    List<JMSException> exceptions = recordExceptions(connection);
    Session session = createSession(connection, SESSION_TRANSACTED);
    assertReceives(session.createConsumer(queue), "a");
    sendTexts(session, queue, "never");
    broker.restart(Signal.SIGTERM);
    waitUntil("the exception listener", () -> !exceptions.isEmpty());
    assertDrains(queue, selectExpected(Difference.REDELIVERED_AFTER_RESTART, "a", "a*"));
    subscription.sendTexts("after");
    Session publisher = openSession(SESSION_TRANSACTED);
    publisher
        .createProducer(subscription.destination)
        .send(publisher.createTextMessage("in memory"), DeliveryMode.NON_PERSISTENT, 4, 0);
    publisher.commit();
    assertEquals(
        selectExpected(
            Difference.OFFLINE_SUBSCRIBER,
            List.of("before", "after"),
            List.of("before", "after", "in memory")),
        getLabels(subscription.drainMessages()));
  }

  /** The client's default policy rejects a message with more than six redeliveries. */
  @ParameterizedTest
  @EnumSource
  @Clients(Client.FAILOVER)
  void sevenRestartsDoNotDeadLetterPrefetchedMessages(Signal signal) throws Exception {
    Broker broker = createDedicatedBroker().start();
    List<Endpoint> endpoints = new ArrayList<>();
    for (Source.Kind kind : PERSISTENT_KINDS) {
      endpoints.add(new Endpoint(kind, Mode.TRANSACTED, 20));
    }
    // The consumers of a connection share its policy.
    unwrapConnection(endpoints.get(0).connection).getRedeliveryPolicy().setMaximumRedeliveries(0);
    for (int round = 0; round < 7; round++) {
      for (Endpoint endpoint : endpoints) {
        endpoint.awaitDispatches(20);
        endpoint.dispatched.clear();
      }
      broker.restart(signal);
    }
    for (Endpoint endpoint : endpoints) {
      endpoint.awaitDispatches(20);
      endpoint.source.sendTexts("last");
      List<String> texts = new ArrayList<>();
      while (!texts.contains("last")) {
        texts.add(getText(receiveMessage(endpoint.consumer)));
      }
      assertEquals(List.of(formatRange(0, 20)), texts.subList(0, texts.size() - 1));
      endpoint.session.commit();
      endpoint.connection.close();
      assertDeadLetters(endpoint.source.destination);
      assertEquals(List.of(), endpoint.source.drainMessages());
    }
  }

  @Test
  @Clients(Client.TCP)
  void processedAcknowledgementsSurviveSigkill() throws Exception {
    Broker broker = createDedicatedBroker().start();
    List<Endpoint> endpoints = new ArrayList<>();
    for (Source.Kind kind : PERSISTENT_KINDS) {
      for (Mode mode : List.of(Mode.AUTO, Mode.DUPS_OK, Mode.CLIENT, Mode.INDIVIDUAL)) {
        endpoints.add(new Endpoint(kind, mode, 20));
      }
    }
    // Waits first, because a durable write after the acknowledgements would flush them.
    for (Endpoint endpoint : endpoints) {
      endpoint.awaitDispatches(20);
    }
    for (Endpoint endpoint : endpoints) {
      for (String text : formatRange(0, 20)) {
        assertReceives(endpoint.consumer, text).acknowledge();
      }

      awaitRoundTrip(endpoint.session);
    }
    broker.restart(Signal.SIGKILL);
    for (Endpoint endpoint : endpoints) {
      assertEquals(List.of(), getLabels(endpoint.source.drainMessages()));
    }
  }
}
