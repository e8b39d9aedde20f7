package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.DeliveryMode;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

class BadInputTest extends Fixture {
  private static void openAndCloseConnection(String url) throws JMSException {
    try (var factory = new XamqConnectionFactory(url)) {
      factory.createConnection().close();
    }
  }

  @Test
  void invalidUrlIsReportedAndCreatesNoDirectory() throws Exception {
    Path unusedPath = directory.resolve("fresh");
    assertThrowsWithMessage(JMSException.class, "no URL", () -> openAndCloseConnection(null));
    assertThrowsWithMessage(
        JMSException.class,
        "colour",
        () -> openAndCloseConnection("file:" + unusedPath + "?colour=red"));
    assertFalse(Files.exists(unusedPath));
    Path file = Files.createFile(directory.resolve("a-file"));
    assertThrowsWithMessage(
        JMSException.class,
        "a-file",
        () -> openAndCloseConnection(file.resolve("store").toString()));
  }

  @Test
  void invalidDestinationsAndSelectorsThrowSpecificExceptions() {
    assertThrowsWithMessage(
        InvalidDestinationException.class, "empty", () -> session.createQueue(null));
    assertThrowsWithMessage(
        InvalidDestinationException.class, "NUL", () -> session.createTopic("a\0b"));
    assertThrowsWithMessage(
        InvalidDestinationException.class, "limit", () -> session.createQueue("q".repeat(2000)));
    assertThrowsWithMessage(
        InvalidDestinationException.class, "null", () -> session.createConsumer(null));
    assertThrowsWithMessage(
        InvalidDestinationException.class,
        "empty",
        () -> session.createProducer(new XamqQueue("")).send(session.createMessage()));
    assertThrows(InvalidSelectorException.class, () -> session.createConsumer(queue, "a ="));
    assertThrows(InvalidSelectorException.class, () -> session.createBrowser(queue, "a ="));
  }

  @Test
  void rejectedSendLeavesTransactionUnchanged() throws Exception {
    session.getTransactionContext().begin();
    sendTexts("good");
    MessageProducer producer = session.createProducer(queue);
    Message oversizedMessage = session.createMessage();
    oversizedMessage.setStringProperty("wide", "x".repeat(2 << 20));
    assertEquals(
        "TooLarge",
        assertThrowsWithMessage(JMSException.class, "limit", () -> producer.send(oversizedMessage))
            .getErrorCode());
    assertNull(oversizedMessage.getJMSMessageID());
    assertThrowsWithMessage(
        JMSException.class,
        "priority",
        () -> producer.send(oversizedMessage, DeliveryMode.PERSISTENT, 260, 0));
    assertThrowsWithMessage(
        JMSException.class,
        "deliveryMode must be NON_PERSISTENT (1) or PERSISTENT (2), got 0",
        () -> producer.setDeliveryMode(0));
    assertThrowsWithMessage(
        JMSException.class,
        "deliveryDelay must be >= 0, got -1",
        () -> producer.setDeliveryDelay(-1));
    assertThrows(MessageFormatException.class, () -> producer.send(null));
    assertThrows(UnsupportedOperationException.class, () -> producer.send(queue, oversizedMessage));
    session.getTransactionContext().commit();
    assertEquals(List.of("good"), drainQueue());
  }

  @Test
  void callsInWrongStateThrow() throws Exception {
    assertThrowsWithMessage(
        JMSException.class, "(0 to 3), got 9", () -> connection.createSession(9));
    assertThrowsWithMessage(
        IllegalStateException.class,
        "before the connection is used",
        () -> connection.setClientID("late"));
    assertThrowsWithMessage(
        IllegalStateException.class,
        "queue API",
        connection.createQueueSession(true, 0)::createTemporaryTopic);
    assertThrows(
        IllegalStateException.class, connection.createSession(Session.SESSION_TRANSACTED)::recover);
    closeStore();
    assertThrowsWithMessage(
        IllegalStateException.class, "session is closed", session::createMessage);
    assertThrowsWithMessage(
        IllegalStateException.class, "closed", session.getTransactionContext()::begin);
    assertThrowsWithMessage(
        IllegalStateException.class, "connection is closed", connection::createSession);
    assertThrowsWithMessage(
        IllegalStateException.class, "factory is closed", factory::createConnection);
  }

  @Test
  void factoryWithCredentialsRejectsOtherCredentials() throws Exception {
    factory.createConnection("anyone", "anything").close();
    try (var factoryWithLogin = new XamqConnectionFactory("app", "secret", url)) {
      factoryWithLogin.createConnection().close();
      factoryWithLogin.createConnection("app", "secret").close();
      assertThrows(
          JMSSecurityException.class, () -> factoryWithLogin.createConnection("app", "wrong"));
      assertThrows(
          JMSSecurityRuntimeException.class,
          () -> factoryWithLogin.createContext("other", "secret"));
    }
  }
}
