package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.xamq.internal.util.Errors;
import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ListenerTest extends Fixture {
  private final BlockingQueue<Object> events = new LinkedBlockingQueue<>();

  private MessageConsumer createListeningConsumer(Session listenerSession, ThrowingListener body)
      throws JMSException {
    MessageConsumer consumer = listenerSession.createConsumer(queue);
    consumer.setMessageListener(createListener(body));
    return consumer;
  }

  @Test
  void listenerExceptionRedeliversMessageInOrder() throws Exception {
    sendTexts("a", "b");
    Session listenerSession = connection.createSession();
    createListeningConsumer(
        listenerSession,
        message -> {
          events.add(getText(message) + message.getIntProperty("JMSXDeliveryCount"));
          if (!message.getJMSRedelivered() && getText(message).equals("a")) {
            throw new JMSException("injected listener failure");
          }
        });
    assertEquals(
        List.of("a1", "a2", "b1"),
        List.of(awaitEvent(events), awaitEvent(events), awaitEvent(events)));
    listenerSession.close();
    assertEquals(List.of(), drainQueue());
  }

  @Test
  void receivingInsideListenerLeavesItsOwnMessageUnacknowledged() throws Exception {
    var replies = new XamqQueue("replies");
    session.createProducer(replies).send(session.createTextMessage("x".repeat(100_000)));
    sendTexts("a");
    Session listenerSession = connection.createSession();
    MessageConsumer replyConsumer = listenerSession.createConsumer(replies);
    createListeningConsumer(
        listenerSession,
        message -> {
          events.add(replyConsumer.receiveNoWait() != null);
          if (!message.getJMSRedelivered()) {
            throw new JMSException("injected listener failure");
          }
        });
    assertEquals(List.of(true, false), List.of(awaitEvent(events), awaitEvent(events)));
  }

  @Test
  void sessionInvokesAllListenersOnOneThread() throws Exception {
    Session listenerSession = connection.createSession(Session.DUPS_OK_ACKNOWLEDGE);
    for (int index = 0; index < 5; index++) {
      listenerSession
          .createConsumer(new XamqQueue("q" + index))
          .setMessageListener(message -> events.add(Thread.currentThread()));
    }
    Set<Object> threads = new HashSet<>();
    for (int index = 0; index < 200; index++) {
      session
          .createProducer(new XamqQueue("q" + index % 5))
          .send(session.createMessage(), DeliveryMode.NON_PERSISTENT, 4, 0);
      threads.add(awaitEvent(events));
    }
    assertEquals(1, threads.size());
  }

  @Test
  void newMessageWakesIdleSessionWhileListenerRuns() throws Exception {
    var release = new Semaphore(0);
    Session busySession = connection.createSession();
    Queue slowQueue = new XamqQueue("slow");
    createListeningConsumer(busySession, message -> events.add("wrong session"));
    busySession
        .createConsumer(slowQueue)
        .setMessageListener(
            createListener(
                message -> {
                  events.add("busy");
                  release.acquire();
                }));
    session.createProducer(slowQueue).send(session.createMessage());
    assertEquals("busy", awaitEvent(events));
    MessageConsumer idleConsumer = connection.createSession().createConsumer(queue);
    var receive = new FutureTask<>(() -> getText(idleConsumer.receive()));
    startBlockedReceive(receive);
    sendTexts("for the idle one");
    assertEquals("for the idle one", receive.get());
    release.release();
  }

  @Test
  void closeWaitsForListenerAndKeepsSessionUsable() throws Exception {
    var release = new Semaphore(0);
    Connection closingConnection = factory.createConnection();
    Session listenerSession = closingConnection.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer idleConsumer = listenerSession.createConsumer(new XamqQueue("empty"));
    createListeningConsumer(
        listenerSession,
        message -> {
          events.add("entered");
          release.acquire();
          assertNull(idleConsumer.receive());
          sendTexts(listenerSession, "reply");
          listenerSession.commit();
        });
    closingConnection.start();
    sendTexts("request");
    assertEquals("entered", awaitEvent(events));
    Thread closeThread =
        startThreadAndAwaitMethod("join", () -> Errors.runUnchecked(closingConnection::close));
    release.release();
    closeThread.join();
    assertEquals(List.of("reply"), drainQueue());
  }

  @Test
  void stopWaitsForListenerAndStartResumesDelivery() throws Exception {
    var release = new Semaphore(0);
    createListeningConsumer(
        connection.createSession(),
        message -> {
          events.add(getText(message));
          release.acquire();
        });
    sendTexts("a", "b");
    assertEquals("a", awaitEvent(events));
    Thread stopThread =
        startThreadAndAwaitMethod(
            "awaitRunningListener", () -> Errors.runUnchecked(connection::stop));
    release.release(2);
    stopThread.join();
    assertEquals(1, connection.getAdministration().statistics().of(queue).orElseThrow().depth());
    connection.start();
    assertEquals("b", awaitEvent(events));
  }

  @Test
  void listenerMayCloseConsumerButNotSessionOrConnection() throws Exception {
    Session listenerSession = connection.createSession();
    MessageConsumer consumer = listenerSession.createConsumer(queue);
    consumer.setMessageListener(
        message ->
            Stream.<Executable>of(
                    connection::stop, connection::close, listenerSession::close, consumer::close)
                .forEach(action -> events.add(captureOutcome(action))));
    sendTexts("a", "b");
    for (int index = 0; index < 3; index++) {
      assertInstanceOf(IllegalStateException.class, awaitEvent(events));
    }
    assertEquals("returned", awaitEvent(events));
    listenerSession.close();
    assertEquals(List.of("b"), drainQueue());
  }

  @Test
  void removingListenerReenablesReceive() throws Exception {
    MessageConsumer consumer = createListeningConsumer(connection.createSession(), events::add);
    assertThrows(IllegalStateException.class, consumer::receiveNoWait);
    consumer.setMessageListener(null);
    sendTexts("direct");
    assertEquals("direct", getText(consumer.receive()));
  }

  private CompletionListener createCompletionListener(Function<Message, Object> onCompletion) {
    return new CompletionListener() {
      @Override
      public void onCompletion(Message message) {
        events.add(onCompletion.apply(message));
      }

      @Override
      public void onException(Message message, Exception error) {
        events.add(error);
      }
    };
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void asynchronousSendsCompleteInOrderBeforeCommitOrCloseReturns(boolean transacted)
      throws Exception {
    Session sendingSession = connection.createSession(transacted, Session.AUTO_ACKNOWLEDGE);
    MessageProducer producer = sendingSession.createProducer(queue);
    List<String> texts = IntStream.range(0, 500).mapToObj(Integer::toString).toList();
    for (String text : texts) {
      producer.send(
          sendingSession.createTextMessage(text),
          createCompletionListener(
              message ->
                  Errors.callUnchecked(
                      () -> message.getJMSMessageID() == null ? "no id" : getText(message))));
    }
    if (transacted) {
      sendingSession.commit();
    } else {
      sendingSession.close();
    }
    assertEquals(texts, List.copyOf(events));
    assertEquals(texts, drainQueue());
  }

  @Test
  void failedAsynchronousSendInvokesOnException() throws Exception {
    TemporaryQueue deletedQueue = session.createTemporaryQueue();
    deletedQueue.delete();
    session
        .createProducer(deletedQueue)
        .send(session.createMessage(), createCompletionListener(message -> "sent"));
    assertInstanceOf(InvalidDestinationException.class, awaitEvent(events));
  }

  @Test
  void completionListenerCannotCommitRollbackOrClose() throws Exception {
    Session sendingSession = connection.createSession(Session.SESSION_TRANSACTED);
    MessageProducer producer = sendingSession.createProducer(queue);
    for (Executable action :
        List.<Executable>of(
            sendingSession::commit,
            sendingSession::rollback,
            sendingSession::close,
            producer::close,
            connection::close)) {
      producer.send(
          sendingSession.createMessage(),
          createCompletionListener(message -> captureOutcome(action)));
      assertInstanceOf(IllegalStateException.class, awaitEvent(events));
    }
    assertThrows(
        MessageFormatException.class,
        () -> producer.send(null, createCompletionListener(message -> "sent")));
  }

  @Test
  void ownerKillInvokesExceptionListenerAndFactoryReconnects() throws Exception {
    String sharedUrl = directory.resolve("shared").toString();
    Process owner =
        Subprocesses.startProcess(
            directory,
            Subprocesses.buildTestProgramCommand(SenderProgram.class, sharedUrl, "stay"));
    try (var attachedFactory = new XamqConnectionFactory(sharedUrl)) {
      assertEquals("sent", owner.inputReader().readLine());
      try (Connection attachedConnection = attachedFactory.createConnection()) {
        attachedConnection.setExceptionListener(events::add);
        owner.destroyForcibly().waitFor();
        assertEquals(
            "ConnectionLost",
            assertInstanceOf(JMSException.class, awaitEvent(events)).getErrorCode());
      }
      try (JMSContext context = attachedFactory.createContext()) {
        assertEquals("hello", context.createConsumer(queue).receiveBodyNoWait(String.class));
      }
    } finally {
      owner.destroyForcibly();
    }
  }
}
