package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.createSession;
import static io.xamq.activemqclient.Jms.formatRange;
import static io.xamq.activemqclient.Jms.sendTexts;
import static io.xamq.activemqclient.Jms.waitUntil;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tests that the broker distributes a burst evenly among idle prefetching consumers. */
class WorkSharingTest extends AbstractBrokerTest {
  private static final int MESSAGE_COUNT = 40;

  private final List<List<Message>> shares = new ArrayList<>();

  /** Adds four message listeners to {@code source}, each on its own session in {@code mode}. */
  private void addListeners(Source source, Mode mode, boolean shareConnection) throws Exception {
    Connection connection = connect();
    for (int index = 0; index < 4; index++) {
      List<Message> share = new CopyOnWriteArrayList<>();
      shares.add(share);
      Session session = mode.createSession(shareConnection ? connection : connect());
      source.createConsumer(session).setMessageListener(share::add);
    }
  }

  private void assertEvenDistribution() throws Exception {
    waitUntil(
        MESSAGE_COUNT + " deliveries",
        () -> shares.stream().mapToInt(List::size).sum() >= MESSAGE_COUNT);
    assertEquals(List.of(10, 10, 10, 10), shares.stream().map(List::size).toList());
  }

  @ParameterizedTest
  @CsvSource({
    "QUEUE, AUTO, false",
    "QUEUE, TRANSACTED, true",
    "NON_PERSISTENT_QUEUE, DUPS_OK, false",
    "GROUPED_QUEUE, CLIENT, true",
    "SELECTOR_QUEUE, INDIVIDUAL, false"
  })
  void singleCommitIsDistributedEvenly(Source.Kind kind, Mode mode, boolean shareConnection)
      throws Exception {
    Source source = createSource(kind);
    addListeners(source, mode, shareConnection);
    source.sendTexts(formatRange(0, MESSAGE_COUNT));
    assertEvenDistribution();
  }

  @Test
  void separateSendsAreDistributedEvenly() throws Exception {
    Source source = createSource(Source.Kind.QUEUE);
    addListeners(source, Mode.AUTO, false);
    sendTexts(openSession(AUTO_ACKNOWLEDGE), source.destination, formatRange(0, MESSAGE_COUNT));
    assertEvenDistribution();
  }

  @Test
  void higherPriorityConsumerReceivesUpToItsPrefetch() throws Exception {
    Session session = openSession(AUTO_ACKNOWLEDGE);
    session.createConsumer(queue);
    MessageConsumer preferred =
        session.createConsumer(new ActiveMQQueue(queue.getQueueName() + "?consumer.priority=10"));
    enqueueTexts("a", "b");
    assertReceives(preferred, "a", "b");
  }

  @Test
  void prefetchOfClosedConsumerIsDistributedEvenly() throws Exception {
    Source source = createSource(Source.Kind.QUEUE);
    source.sendTexts(formatRange(0, MESSAGE_COUNT));
    Connection connection = connect();
    List<Message> dispatched = recordDispatches(connection);
    source.createConsumer(createSession(connection, AUTO_ACKNOWLEDGE));
    waitUntil("the dispatch of the prefetch window", () -> dispatched.size() == MESSAGE_COUNT);
    addListeners(source, Mode.AUTO, false);
    connection.close();
    assertEvenDistribution();
  }
}
