package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.JMSContext;
import jakarta.jms.Message;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import java.util.Enumeration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

/** Tests the provider as a TCP client of a listening store. */
class BrokerTest extends Fixture {
  @Override
  String getUrlOptions() {
    return "?listen=tcp://127.0.0.1:0";
  }

  private String getListenAddress() {
    return connection.getAdministration().listenAddress().orElseThrow();
  }

  @Test
  void uppercaseSchemeLeavesAuthenticationToBroker() throws Exception {
    try (var remote = new XamqConnectionFactory("app", "secret", "TCP://" + getListenAddress());
        JMSContext context = remote.createContext("another", "login")) {
      context.createProducer().send(queue, "over the wire");
    }
    assertEquals(List.of("over the wire"), drainQueue());
  }

  @Test
  void closedFailoverConnectionDoesNotReconnect() throws Exception {
    List<String> logMessages = new CopyOnWriteArrayList<>();
    Logger logger = Logger.getLogger("io.xamq");
    logger.setFilter(entry -> !logMessages.add(entry.getMessage()));
    try (var remote = new XamqConnectionFactory("failover:(tcp://" + getListenAddress() + ")")) {
      remote.setClientID("only one");
      for (int index = 0; index < 80; index++) {
        try (Connection client = remote.createConnection()) {
          assertEquals("only one", client.getClientID());
          client.createSession().createConsumer(queue);
        }
      }
    } finally {
      logger.setFilter(null);
    }
    assertEquals(
        List.of(),
        logMessages.stream().filter(line -> line.contains("starting failover")).toList());
  }

  @Test
  void closeInvalidatesBrowserEnumerations() throws Exception {
    sendTexts("a", "b");
    try (var remote = new XamqConnectionFactory("tcp://" + getListenAddress());
        XamqConnection client = remote.createConnection()) {
      assertEquals(Optional.empty(), client.getAdministration().listenAddress());
      client.start();
      Session browserSession = client.createSession();
      QueueBrowser first = browserSession.createBrowser(queue);
      QueueBrowser second = browserSession.createBrowser(queue);
      Enumeration<?> firstEnumeration = first.getEnumeration();
      Enumeration<?> secondEnumeration = second.getEnumeration();
      first.close();
      assertThrowsWithMessage(
          IllegalStateRuntimeException.class, "browser is closed", firstEnumeration::nextElement);
      assertEquals("a", getText((Message) secondEnumeration.nextElement()));
      browserSession.close();
      assertThrowsWithMessage(
          IllegalStateRuntimeException.class, "browser is closed", secondEnumeration::nextElement);
      second.close();
    }
  }
}
