package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CloseRaceTest extends Fixture {
  private static final int ROUND_COUNT = 60;

  @ParameterizedTest
  @ValueSource(strings = {"consumer", "session", "connection"})
  void closeMakesBlockedReceiveReturnNull(String closedObject) throws Exception {
    MessageConsumer consumer = session.createConsumer(queue);
    var receive = new FutureTask<Message>(consumer::receive);
    startBlockedReceive(receive);
    Map.<String, AutoCloseable>of(
            "consumer", consumer, "session", session, "connection", connection)
        .get(closedObject)
        .close();
    assertNull(receive.get());
    assertThrows(IllegalStateException.class, consumer::receive);
  }

  @Test
  void closeDuringReceiveNeitherLosesNorDuplicatesMessages() throws Exception {
    List<String> sent = new ArrayList<>();
    List<String> received = new ArrayList<>();
    for (int round = 0; round < ROUND_COUNT; round++) {
      Connection racingConnection = factory.createConnection();
      racingConnection.start();
      MessageConsumer consumer = racingConnection.createSession().createConsumer(queue);
      var receiver =
          runInBackground(
              () ->
                  captureOutcome(
                      () -> {
                        for (Message message; (message = consumer.receive()) != null; ) {
                          received.add(getText(message));
                        }
                      }));
      for (int index = 0; index < round % 4; index++) {
        sent.add(round + "." + index);
        sendTexts(round + "." + index);
      }
      racingConnection.close();
      Object outcome = receiver.get();
      assertTrue(
          outcome.equals("returned") || outcome instanceof IllegalStateException,
          outcome.toString());
      collectGarbagePeriodically(round);
    }
    received.addAll(drainQueue());
    assertEquals(sent, received);
  }

  @Test
  void closeDuringCommitPersistsExactlyTheSuccessfulCommits() throws Exception {
    List<String> committed = new ArrayList<>();
    for (int round = 0; round < ROUND_COUNT; round++) {
      Connection racingConnection = factory.createConnection();
      Session sendingSession = racingConnection.createSession(Session.SESSION_TRANSACTED);
      var commits = new Semaphore(0);
      var sender =
          runInBackground(
              () ->
                  captureOutcome(
                      () -> {
                        while (true) {
                          String text = "message " + committed.size();
                          sendTexts(sendingSession, text, text);
                          sendingSession.commit();
                          committed.addAll(List.of(text, text));
                          commits.release();
                        }
                      }));
      commits.acquire(round % 3);
      AutoCloseable target = round % 2 == 0 ? racingConnection : sendingSession;
      var concurrentClose = runInBackground(() -> captureOutcome(target::close));
      target.close();
      assertEquals("returned", concurrentClose.get());
      assertInstanceOf(IllegalStateException.class, sender.get());
      racingConnection.close();
      collectGarbagePeriodically(round);
    }
    assertEquals(committed, drainQueue());
  }

  /**
   * Runs the GC in every 20th {@code round}, so that the cleaner frees handles during later rounds.
   */
  private static void collectGarbagePeriodically(int round) {
    if (round % 20 == 0) {
      System.gc();
    }
  }

  @Test
  void abandonedConnectionIsClosedByTheCleaner() throws Exception {
    factory.setClientID("only one");
    factory.createConnection().createSession().createConsumer(queue);
    while (captureOutcome(() -> factory.createConnection().close())
        instanceof InvalidClientIDException) {
      System.gc();
      Thread.sleep(10);
    }
    try (Connection nextConnection = factory.createConnection()) {
      assertEquals("only one", nextConnection.getClientID());
    }
  }
}
