package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.NO_PREFETCH;
import static io.xamq.activemqclient.Jms.NO_REDELIVERY_DELAY;
import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.confirmReceipt;
import static io.xamq.activemqclient.Jms.createSession;
import static io.xamq.activemqclient.Jms.formatRange;
import static io.xamq.activemqclient.Jms.getLabels;
import static io.xamq.activemqclient.Jms.getText;
import static io.xamq.activemqclient.Jms.getTexts;
import static io.xamq.activemqclient.Jms.receiveAll;
import static io.xamq.activemqclient.Jms.sendTexts;
import static io.xamq.activemqclient.Jms.waitUntil;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests that the broker does not redispatch a message to the client that rejected it. */
class RefusedMessageTest extends AbstractBrokerTest {
  private static final long HOUR_MS = 3_600_000;

  private static long countText(List<Message> messages, String text) throws JMSException {
    return Collections.frequency(getTexts(messages), text);
  }

  @Test
  @Clients({Client.TCP, Client.SPRING_CACHE})
  void rejectedDeadLetterIsDispatchedOnce() throws Exception {
    // Classic has one dead-letter queue for all tests.
    Queue deadLetters = createDedicatedBroker().start().getDeadLetterQueue(queue);
    enqueueTexts("poison");
    Session first = openSession(SESSION_TRANSACTED, "jms.redeliveryPolicy.maximumRedeliveries=0");
    assertReceives(first.createConsumer(queue), "poison");
    first.rollback();

    Connection connection = connect(NO_REDELIVERY_DELAY);
    List<Message> dispatched = recordDispatches(connection);
    List<Message> delivered = new CopyOnWriteArrayList<>();
    Session session = createSession(connection, SESSION_TRANSACTED);
    session
        .createConsumer(deadLetters)
        .setMessageListener(
            message -> {
              try {
                if (getText(message).equals("poison")) {
                  session.rollback();
                } else {
                  session.commit();
                }
                delivered.add(message);
              } catch (JMSException failure) {
                throw new AssertionError(failure);
              }
            });
    waitUntil("seven deliveries", () -> delivered.size() >= 7);
    for (String text : formatRange(0, 3)) {
      sendTexts(openSession(AUTO_ACKNOWLEDGE), deadLetters, text);
      waitUntil("message " + text, () -> countText(delivered, text) == 1);
    }
    assertEquals(7, countText(delivered, "poison"));
    assertEquals(1, countText(dispatched, "poison"));

    MessageConsumer reader =
        openSession(SESSION_TRANSACTED, NO_PREFETCH).createConsumer(deadLetters);
    assertEquals(
        selectExpected(Difference.REFUSED_DEAD_LETTER, List.of(), List.of("poison")),
        getTexts(receiveAll(reader)));
  }

  @ParameterizedTest
  @CsvSource({
    "QUEUE, AUTO, 1000",
    "QUEUE, TRANSACTED, 1",
    "NON_PERSISTENT_QUEUE, CLIENT, 1",
    "GROUPED_QUEUE, INDIVIDUAL, 1000",
    "SELECTOR_QUEUE, DUPS_OK, 1",
    "DURABLE_SUBSCRIPTION, AUTO, 1",
    "NON_DURABLE_SUBSCRIPTION, AUTO, 1000"
  })
  void messageExpiredByClientClockSkewIsDispatchedOnce(Source.Kind kind, Mode mode, int prefetch)
      throws Exception {
    useXamqOptions("max_deliveries=0");
    Source source = createSource(kind);
    Connection connection = connect(clientIdOption, "jms.prefetchPolicy.all=" + prefetch);
    var expiredCount = new AtomicInteger();
    // To the client, an expiration two hours earlier is the same as a clock two hours ahead.
    setDispatchListener(
        connection,
        message -> {
          if (message.getExpiration() != 0) {
            message.setExpiration(message.getExpiration() - 2 * HOUR_MS);
            expiredCount.incrementAndGet();
          }
        });
    Session session = mode.createSession(connection);
    MessageConsumer consumer = source.createConsumer(session);
    source.sendTexts(HOUR_MS, "refused");
    for (String text : formatRange(0, 3)) {
      source.sendTexts(text);
      confirmReceipt(session, assertReceives(consumer, text));
    }
    assertEquals(1, expiredCount.get());
    connection.close();
    boolean isKept = kind != Source.Kind.NON_DURABLE_SUBSCRIPTION;
    if (expectsClassic(Difference.EXPIRY_BY_CLIENT_CLOCK)) {
      boolean isStored = isKept && kind != Source.Kind.NON_PERSISTENT_QUEUE;
      assertDeadLetters(source.destination, isStored ? new String[] {"refused"} : new String[0]);
      assertEquals(List.of(), source.drainMessages());
    } else {
      assertDeadLetters(source.destination);
      assertEquals(isKept ? List.of("refused") : List.of(), getLabels(source.drainMessages()));
    }
  }
}
