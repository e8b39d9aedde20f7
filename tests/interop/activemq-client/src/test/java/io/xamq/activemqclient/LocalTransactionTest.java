package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.NO_ADVISORIES;
import static io.xamq.activemqclient.Jms.NO_PREFETCH;
import static io.xamq.activemqclient.Jms.NO_REDELIVERY_DELAY;
import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.awaitRoundTrip;
import static io.xamq.activemqclient.Jms.createSession;
import static io.xamq.activemqclient.Jms.formatRange;
import static io.xamq.activemqclient.Jms.receiveMessage;
import static io.xamq.activemqclient.Jms.sendFailingMessage;
import static io.xamq.activemqclient.Jms.sendTexts;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests local transactions, and client-side redelivery after a rollback. */
class LocalTransactionTest extends AbstractBrokerTest {
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void explicitTransactionOnAutoAcknowledgeSessionIsAtomic(boolean commit) throws Exception {
    ActiveMQSession session = Client.unwrapSession(openSession(AUTO_ACKNOWLEDGE));
    MessageProducer producer = session.createProducer(queue);
    producer.setDeliveryMode(DeliveryMode.PERSISTENT);
    session.getTransactionContext().begin();
    producer.send(session.createTextMessage("one"));
    producer.send(session.createTextMessage("two"));
    awaitRoundTrip(session);
    assertDrains(queue);
    if (commit) {
      session.getTransactionContext().commit();
      assertDrains(queue, "one", "two");
    } else {
      session.getTransactionContext().rollback();
      assertDrains(queue);
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {NO_PREFETCH, "jms.prefetchPolicy.all=1000", "jms.transactedIndividualAck=true"})
  void rollbackRedeliversOnceToSameConsumer(String option) throws Exception {
    enqueueTexts("a", "b");
    Connection connection = connect(NO_REDELIVERY_DELAY, option);
    Session session = createSession(connection, SESSION_TRANSACTED);
    MessageConsumer consumer = session.createConsumer(queue);
    assertReceives(consumer, "a", "b");
    session.rollback();
    assertDrains(queue);
    assertReceives(consumer, "a*");
    session.commit();
    assertReceives(consumer, "b*");
    session.commit();
    connection.close();
    assertDrains(queue);
  }

  @Test
  void concurrentSessionsPreserveOwnCommitOrder() throws Exception {
    Connection connection = connect();
    String[] texts = formatRange(0, 20);
    List<Callable<Queue>> senders = new ArrayList<>();
    for (int i = 0; i < 8; i++) {
      Queue queue = new ActiveMQQueue(createUniqueName());
      Session session = createSession(connection, SESSION_TRANSACTED);
      senders.add(
          () -> {
            for (String text : texts) {
              sendTexts(session, queue, "undone");
              session.rollback();
              sendTexts(session, queue, text);
              session.commit();
            }
            return queue;
          });
    }
    ExecutorService threads = Executors.newCachedThreadPool();
    for (Future<Queue> filled : threads.invokeAll(senders)) {
      assertDrains(filled.get(), texts);
    }
    threads.shutdown();
  }

  @Test
  void closeMarksOnlyDeliveredMessagesAsRedelivered() throws Exception {
    enqueueTexts("a", "b", "c");
    Connection connection = connect();
    assertReceives(createSession(connection, SESSION_TRANSACTED).createConsumer(queue), "a");
    connection.close();
    assertDrains(queue, "a*", "b", "c");
  }

  @Test
  void exhaustedRedeliveryPolicyDeadLettersMessages() throws Exception {
    enqueueTexts("poison", "companion", "fine");
    Session session =
        openSession(
            SESSION_TRANSACTED, NO_REDELIVERY_DELAY, "jms.redeliveryPolicy.maximumRedeliveries=1");
    MessageConsumer consumer = session.createConsumer(queue);
    assertReceives(consumer, "poison", "companion");
    session.rollback();
    assertReceives(consumer, "poison*", "companion*");
    session.rollback();
    assertReceives(consumer, "fine");
    session.commit();
    Message deadLetter = assertDeadLetters(queue, "poison", "companion").get(0);
    assertEquals(
        new ActiveMQQueue(
            selectExpected(
                Difference.DEAD_LETTER_QUEUE, "ActiveMQ.DLQ", "DLQ." + queue.getQueueName())),
        deadLetter.getJMSDestination());
  }

  /** Excludes the cache and pool, which close the session when Classic reports the failed send. */
  @Test
  @Clients({Client.TCP, Client.FAILOVER})
  void failedSendFailsCommitAndRedeliversReceives() throws Exception {
    enqueueTexts("order");
    Connection connection = connect(NO_ADVISORIES, NO_REDELIVERY_DELAY);
    Session session = createSession(connection, SESSION_TRANSACTED);
    MessageConsumer consumer = session.createConsumer(queue);
    assertReceives(consumer, "order");
    sendTexts(session, queue, "lost with the rest");
    sendFailingMessage(session);
    assertEquals(
        selectExpected(
            Difference.FAILED_SEND_IN_TRANSACTION,
            JMSException.class,
            TransactionRolledBackException.class),
        assertThrows(JMSException.class, session::commit).getClass());
    assertReceives(consumer, "order*");
    session.commit();
    connection.close();
    assertDrains(queue);
  }

  @Test
  void connectionLossRollsBackTransaction() throws Exception {
    enqueueTexts("a");
    Connection connection = connect("jms.transactedIndividualAck=true");
    Session session = createSession(connection, SESSION_TRANSACTED);
    assertReceives(session.createConsumer(queue), "a");
    sendTexts(session, queue, "never");
    dropConnection(connection);
    assertDrains(queue, "a*");
  }

  @Test
  @Clients({Client.FAILOVER, Client.SPRING_CACHE, Client.POOLED_JMS})
  void transactionAppliesExactlyOnceAcrossFailover() throws Exception {
    enqueueTexts("a", "b");
    Queue out = new ActiveMQQueue(createUniqueName());
    Connection connection = connect(NO_REDELIVERY_DELAY);
    Session session = createSession(connection, SESSION_TRANSACTED);
    MessageConsumer consumer = session.createConsumer(queue);
    assertReceives(consumer, "a");
    sendTexts(session, out, "moved");
    forceReconnect(connection);
    awaitRoundTrip(session);
    receiveMessage(consumer);
    try {
      session.commit();
    } catch (TransactionRolledBackException inDoubt) {
      assertReceives(consumer, "a*", "b*");
      sendTexts(session, out, "moved");
      session.commit();
    }
    connection.close();
    assertDrains(out, "moved");
    assertDrains(queue);
    assertDeadLetters(queue);
  }
}
