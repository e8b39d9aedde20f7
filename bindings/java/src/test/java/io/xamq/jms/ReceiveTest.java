package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.Topic;
import java.util.Enumeration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;

class ReceiveTest extends Fixture {
  @Test
  void blockedReceiveIsWokenByASend() throws Exception {
    MessageConsumer consumer = connection.createSession().createConsumer(queue);
    assertNull(consumer.receive(5));
    var receive = new FutureTask<>(() -> getText(consumer.receive()));
    startBlockedReceive(receive);
    sendTexts("wake up");
    assertEquals("wake up", receive.get());
  }

  @Test
  void interruptAbortsReceiveAndLeavesConsumerUsable() throws Exception {
    MessageConsumer consumer = session.createConsumer(queue);
    var receive =
        new FutureTask<>(() -> List.of(captureOutcome(consumer::receive), Thread.interrupted()));
    startBlockedReceive(receive).interrupt();
    JMSException error = assertInstanceOf(JMSException.class, receive.get().get(0));
    assertInstanceOf(InterruptedException.class, error.getCause());
    assertEquals(true, receive.get().get(1));
    sendTexts("after");
    assertEquals("after", getText(consumer.receive()));
  }

  @Test
  void twoThreadsBlockedOnOneConsumerEachGetAMessage() throws Exception {
    MessageConsumer consumer = connection.createSession().createConsumer(queue);
    var first = new FutureTask<>(() -> getText(consumer.receive()));
    var second = new FutureTask<>(() -> getText(consumer.receive()));
    startBlockedReceive(first);
    startThreadAndAwaitMethod("tryLock", second);
    sendTexts("a", "b");
    assertEquals(Set.of("a", "b"), Set.of(first.get(), second.get()));
  }

  @Test
  void connectionDeliversOnlyAfterStart() throws Exception {
    sendTexts("waiting");
    try (Connection stoppedConnection = factory.createConnection()) {
      MessageConsumer consumer = stoppedConnection.createSession().createConsumer(queue);
      assertNull(consumer.receiveNoWait());
      var receive = new FutureTask<>(() -> getText(consumer.receive()));
      startBlockedReceive(receive);
      stoppedConnection.start();
      assertEquals("waiting", receive.get());
    }
  }

  @Test
  void browserListsWithoutConsuming() throws Exception {
    sendTexts("a", "b");
    Enumeration<?> enumeration = session.createBrowser(queue).getEnumeration();
    assertEquals("a", getText((Message) enumeration.nextElement()));
    assertEquals("b", getText((Message) enumeration.nextElement()));
    assertFalse(enumeration.hasMoreElements());
    assertEquals(List.of("a", "b"), drainQueue());
  }

  @Test
  void createQueueResolvesTemporaryQueueName() throws Exception {
    TemporaryQueue replies = session.createTemporaryQueue();
    try (JMSContext responder = factory.createContext()) {
      responder.createProducer().send(responder.createQueue(replies.getQueueName()), "reply");
    }
    assertEquals("reply", getText(session.createConsumer(replies).receiveNoWait()));
  }

  @Test
  void wildcardSubscriberReceivesOriginalDestination() throws Exception {
    MessageConsumer prices = session.createConsumer(session.createTopic("prices.>"));
    session.createProducer(null).send(new XamqTopic("prices.eu.tea"), session.createMessage());
    assertEquals(new XamqTopic("prices.eu.tea"), prices.receiveNoWait().getJMSDestination());
  }

  @Test
  void durableSubscriptionRetainsMessagesUntilUnsubscribe() throws Exception {
    Topic news = session.createTopic("news");
    factory.setClientID("reader");
    try (JMSContext context = factory.createContext()) {
      assertThrows(InvalidClientIDException.class, factory::createConnection);
      context.createDurableConsumer(news, "all").close();
    }
    session.createProducer(news).send(session.createTextMessage("missed"));
    try (JMSContext context = factory.createContext()) {
      try (JMSConsumer consumer = context.createDurableConsumer(news, "all")) {
        assertEquals("missed", consumer.receiveBodyNoWait(String.class));
      }
      context.unsubscribe("all");
      assertThrows(InvalidDestinationRuntimeException.class, () -> context.unsubscribe("all"));
    }
  }

  @Test
  void sharedSubscriptionDeliversEachMessageToOneConsumer() throws Exception {
    Topic news = session.createTopic("news");
    MessageConsumer first = session.createSharedConsumer(news, "team");
    MessageConsumer second = session.createSharedConsumer(news, "team");
    MessageConsumer durable = session.createSharedDurableConsumer(news, "archive");
    session.createProducer(news).send(session.createTextMessage("once"));
    assertEquals("once", getText(second.receiveNoWait()));
    assertNull(first.receiveNoWait());
    assertEquals("once", getText(durable.receiveNoWait()));
  }
}
