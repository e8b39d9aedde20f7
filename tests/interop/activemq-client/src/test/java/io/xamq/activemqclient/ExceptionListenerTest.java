package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.NO_REDELIVERY_DELAY;
import static io.xamq.activemqclient.Jms.createSession;
import static io.xamq.activemqclient.Jms.formatRange;
import static io.xamq.activemqclient.Jms.getLabels;
import static io.xamq.activemqclient.Jms.getTexts;
import static io.xamq.activemqclient.Jms.sendTexts;
import static io.xamq.activemqclient.Jms.waitUntil;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests that normal use never calls the exception listener, which makes pools close sessions. */
class ExceptionListenerTest extends AbstractBrokerTest {
  @Test
  @Clients({Client.FAILOVER, Client.SPRING_CACHE, Client.POOLED_JMS})
  void transactionCommitsAfterReconnectWithoutException() throws Exception {
    Connection connection = connect();
    List<JMSException> exceptions = recordExceptions(connection);
    Session session = createSession(connection, SESSION_TRANSACTED);
    for (String text : formatRange(0, 3)) {
      sendTexts(session, queue, text);
      forceReconnect(connection);
      session.commit();
    }
    assertNoBrokerErrors(connection);
    assertEquals(List.of(), exceptions);
    assertDrains(queue, formatRange(0, 3));
  }

  @ParameterizedTest
  @CsvSource({
    "NON_DURABLE_SUBSCRIPTION, DUPS_OK",
    "DURABLE_SUBSCRIPTION, DUPS_OK",
    "QUEUE, DUPS_OK",
    "NON_DURABLE_SUBSCRIPTION, AUTO",
    "DURABLE_SUBSCRIPTION, AUTO",
    "GROUPED_QUEUE, AUTO"
  })
  void messageListenerFailureDoesNotCallExceptionListener(Source.Kind kind, Mode mode)
      throws Exception {
    Source source = createSource(kind);
    Connection connection =
        connect(clientIdOption, NO_REDELIVERY_DELAY, "jms.prefetchPolicy.all=40");
    List<JMSException> exceptions = recordExceptions(connection);
    List<Message> delivered = new CopyOnWriteArrayList<>();
    source
        .createConsumer(mode.createSession(connection))
        .setMessageListener(
            message -> {
              delivered.add(message);
              if (delivered.size() == 3) {
                throw new IllegalArgumentException("the third delivery fails");
              }
            });
    source.sendTexts(formatRange(0, 30));
    waitUntil("the last message", () -> getTexts(delivered).contains("29"));
    if (kind == Source.Kind.DURABLE_SUBSCRIPTION
        && mode == Mode.DUPS_OK
        && expectsClassic(Difference.DUPS_OK_LISTENER_FAILURE)) {
      waitUntil("the exception listener", () -> !exceptions.isEmpty());
      assertTrue(exceptions.get(0).getMessage().startsWith("Unmatched acknowledge"));
      return;
    }
    assertNoBrokerErrors(connection);
    assertEquals(List.of(), exceptions);
    List<String> expected = new ArrayList<>(List.of(formatRange(0, 30)));
    // The client does not track deliveries to a DUPS_OK subscriber, so it cannot redeliver them.
    if (mode != Mode.DUPS_OK || source.destination.isQueue()) {
      expected.add(3, "2*");
    }
    assertEquals(expected, getLabels(delivered));
    connection.close();
    // The broker keeps the failed message's batch (half the prefetch plus 1) for the next consumer.
    boolean keepsBatch = kind == Source.Kind.DURABLE_SUBSCRIPTION && mode == Mode.DUPS_OK;
    assertEquals(List.of(formatRange(0, keepsBatch ? 21 : 0)), getTexts(source.drainMessages()));
  }
}
