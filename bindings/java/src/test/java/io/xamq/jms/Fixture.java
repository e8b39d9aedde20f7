package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.xamq.internal.util.Errors;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import javax.transaction.xa.XAException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** Opens a store in a new directory, with a started connection, a session and a queue. */
abstract class Fixture {
  static final long TIMEOUT_MS = 30_000;

  @TempDir Path directory;
  String url;
  XamqConnectionFactory factory;
  XamqConnection connection;
  XamqSession session;
  Queue queue;

  /** Returns the query string to append to the store's URL. */
  String getUrlOptions() {
    return "";
  }

  @BeforeEach
  void openStore() throws JMSException {
    url = directory.resolve("store").toString();
    factory = new XamqConnectionFactory(url + getUrlOptions());
    connection = factory.createConnection();
    connection.start();
    session = connection.createSession();
    queue = session.createQueue("TEST.FOO");
  }

  @AfterEach
  void closeStore() throws JMSException {
    connection.close();
    factory.close();
  }

  void reopenStore() throws JMSException {
    closeStore();
    openStore();
  }

  void sendTexts(String... texts) throws JMSException {
    sendTexts(session, texts);
  }

  void sendTexts(Session sendingSession, String... texts) throws JMSException {
    MessageProducer producer = sendingSession.createProducer(queue);
    for (String text : texts) {
      producer.send(sendingSession.createTextMessage(text));
    }
  }

  /** Consumes all available messages of {@link #queue}, and returns their text bodies. */
  List<String> drainQueue() throws JMSException {
    try (Session receivingSession = connection.createSession(Session.DUPS_OK_ACKNOWLEDGE)) {
      List<String> texts = new ArrayList<>();
      MessageConsumer consumer = receivingSession.createConsumer(queue);
      for (Message message; (message = consumer.receiveNoWait()) != null; ) {
        texts.add(getText(message));
      }
      return texts;
    }
  }

  @SuppressWarnings("unchecked")
  <M extends Message> M sendAndReceive(M message) throws JMSException {
    session.createProducer(queue).send(message);
    try (MessageConsumer consumer = session.createConsumer(queue)) {
      return (M) consumer.receiveNoWait();
    }
  }

  static String getText(Message message) throws JMSException {
    return message.getBody(String.class);
  }

  static <T> T awaitEvent(BlockingQueue<T> events) throws InterruptedException {
    T event = events.poll(TIMEOUT_MS, TimeUnit.MILLISECONDS);
    assertNotNull(event, "no event within " + TIMEOUT_MS + " ms");
    return event;
  }

  static <T> FutureTask<T> runInBackground(Callable<T> action) {
    FutureTask<T> task = new FutureTask<>(action);
    new Thread(task).start();
    return task;
  }

  /**
   * Runs {@code action} on a new thread, and returns once its stack contains {@code methodName}.
   */
  static Thread startThreadAndAwaitMethod(String methodName, Runnable action)
      throws InterruptedException {
    Thread thread = new Thread(action);
    thread.start();
    while (Stream.of(thread.getStackTrace())
        .noneMatch(frame -> frame.getMethodName().equals(methodName))) {
      assertTrue(thread.isAlive(), "the thread terminated before it entered " + methodName);
      Thread.sleep(1);
    }
    return thread;
  }

  static Thread startBlockedReceive(Runnable receive) throws InterruptedException {
    return startThreadAndAwaitMethod("takeEvents", receive);
  }

  static MessageListener createListener(ThrowingListener body) {
    return message ->
        Errors.runUnchecked(
            () -> {
              try {
                body.onMessage(message);
              } catch (InterruptedException interrupt) {
                throw new AssertionError(interrupt);
              }
            });
  }

  interface ThrowingListener {
    void onMessage(Message message) throws JMSException, InterruptedException;
  }

  /** Returns the exception that {@code action} throws, or the string "returned". */
  static Object captureOutcome(Executable action) {
    try {
      action.execute();
      return "returned";
    } catch (Throwable error) {
      return error;
    }
  }

  static <E extends Throwable> E assertThrowsWithMessage(
      Class<E> type, String expectedFragment, Executable action) {
    E error = assertThrows(type, action);
    assertTrue(error.getMessage().contains(expectedFragment), error.getMessage());
    return error;
  }

  static void assertXaError(int expectedCode, Executable action) {
    XAException error = assertThrows(XAException.class, action);
    assertEquals(expectedCode, error.errorCode, error.getMessage());
    assertFalse(error.getMessage().isEmpty());
  }
}
