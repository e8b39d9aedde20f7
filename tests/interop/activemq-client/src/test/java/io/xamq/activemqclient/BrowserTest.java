package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.awaitRoundTrip;
import static io.xamq.activemqclient.Jms.createSession;
import static io.xamq.activemqclient.Jms.formatRange;
import static io.xamq.activemqclient.Jms.getLabels;
import static io.xamq.activemqclient.Jms.waitUntil;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests that a queue browser lists messages without consuming them. */
class BrowserTest extends AbstractBrokerTest {
  private static List<Message> browseQueue(Session session, Queue queue, String selector)
      throws JMSException {
    List<Message> messages = new ArrayList<>();
    try (QueueBrowser browser = session.createBrowser(queue, selector)) {
      for (Enumeration<?> listed = browser.getEnumeration(); listed.hasMoreElements(); ) {
        messages.add((Message) listed.nextElement());
      }
    }
    return messages;
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 2, 500})
  void browserListsAllMessagesWithoutConsuming(int prefetch) throws Exception {
    enqueueTexts(formatRange(0, 5));
    for (Mode mode : List.of(Mode.AUTO, Mode.CLIENT, Mode.TRANSACTED)) {
      Session session = mode.createSession(connect("jms.prefetchPolicy.all=" + prefetch));
      assertEquals(List.of(formatRange(0, 5)), getLabels(browseQueue(session, queue, null)));
    }
    assertDrains(queue, formatRange(0, 5));
  }

  @ParameterizedTest
  @CsvSource({
    "QUEUE, 1000",
    "QUEUE, 20",
    "NON_PERSISTENT_QUEUE, 1000",
    "GROUPED_QUEUE, 20",
    "SELECTOR_QUEUE, 1000"
  })
  void browserListsMessagesPrefetchedByIdleConsumer(Source.Kind kind, int prefetch)
      throws Exception {
    Source source = createSource(kind);
    source.sendTexts(formatRange(0, 50));
    Connection connection = connect("jms.prefetchPolicy.all=" + prefetch);
    List<Message> dispatched = recordDispatches(connection);
    MessageConsumer consumer = source.createConsumer(createSession(connection, AUTO_ACKNOWLEDGE));
    waitUntil(
        "the dispatch of the prefetch window", () -> dispatched.size() == Math.min(50, prefetch));
    Session session = openSession(AUTO_ACKNOWLEDGE);
    Queue browsed = (Queue) source.destination;
    assertEquals(
        List.of(formatRange(0, 50)),
        getLabels(browseQueue(session, browsed, source.getSelector())));
    assertReceives(consumer, "0", "1");
    awaitRoundTrip(unwrapConnection(connection));
    assertEquals(
        List.of(formatRange(2, 30)), getLabels(browseQueue(session, browsed, "index < 30")));
  }
}
