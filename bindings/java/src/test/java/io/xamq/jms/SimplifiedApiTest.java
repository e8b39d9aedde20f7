package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.ConnectionMetaData;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.Queue;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NameNotFoundException;
import javax.naming.OperationNotSupportedException;
import org.junit.jupiter.api.Test;

class SimplifiedApiTest extends Fixture {
  @Test
  void producerAppliesItsHeadersAndProperties() throws Exception {
    try (JMSContext context = factory.createContext()) {
      context
          .createProducer()
          .setProperty("n", 3)
          .setJMSType("order")
          .setPriority(8)
          .send(queue, Map.<String, Object>of("item", "tea"));
      Message received = context.createConsumer(queue, "n = 3").receiveNoWait();
      assertEquals(
          List.of("order", 8, Map.of("item", "tea")),
          List.of(received.getJMSType(), received.getJMSPriority(), received.getBody(Map.class)));
    }
  }

  @Test
  void receiveBodyOfTheWrongTypeLeavesTheMessageUndelivered() throws Exception {
    sendTexts("text");
    try (JMSContext context = factory.createContext()) {
      JMSConsumer consumer = context.createConsumer(queue);
      assertThrows(MessageFormatRuntimeException.class, () -> consumer.receiveBody(byte[].class));
      assertFalse(consumer.receiveNoWait().getJMSRedelivered());
      sendTexts("consumed");
      assertEquals("consumed", consumer.receiveBody(String.class));
    }
    assertEquals(List.of(), drainQueue());
  }

  @Test
  void connectionClosesWithLastContext() throws Exception {
    JMSContext first = factory.createContext();
    first.setClientID("shared");
    JMSContext second = first.createContext(JMSContext.SESSION_TRANSACTED);
    first.close();
    first.close();
    assertThrows(IllegalStateRuntimeException.class, first::createProducer);
    second.createProducer().send(queue, "still open");
    second.commit();
    second.close();
    assertEquals(List.of("still open"), drainQueue());
    try (JMSContext third = factory.createContext()) {
      third.setClientID("shared");
    }
  }

  @Test
  void metadataReportsApiAndProviderVersions() throws Exception {
    ConnectionMetaData metadata = connection.getMetaData();
    assertEquals(System.getProperty("jms.version").substring(0, 3), metadata.getJMSVersion());
    assertEquals(System.getProperty("xamq.version"), metadata.getProviderVersion());
    assertEquals("xamq", metadata.getJMSProviderName());
  }

  @Test
  void jndiContextResolvesFactoriesAndDestinations() throws Exception {
    var settings =
        new Hashtable<>(
            Map.of(
                Context.INITIAL_CONTEXT_FACTORY,
                XamqInitialContextFactory.class.getName(),
                Context.PROVIDER_URL,
                url,
                "connection.ConnectionFactory.clientID",
                "from-jndi",
                "queue.Orders",
                "TEST.FOO"));
    Context jndiContext = new InitialContext(settings);
    try (var boundFactory = (XamqConnectionFactory) jndiContext.lookup("ConnectionFactory");
        JMSContext context = boundFactory.createContext()) {
      assertEquals("from-jndi", context.getClientID());
      context.createProducer().send((Queue) jndiContext.lookup("Orders"), "looked up");
    }
    assertEquals(List.of("looked up"), drainQueue());
    assertEquals(new XamqTopic("news"), jndiContext.lookup("dynamicTopics/news"));
    assertThrows(NameNotFoundException.class, () -> jndiContext.lookup("absent"));
    assertThrows(OperationNotSupportedException.class, () -> jndiContext.bind("new", queue));
    jndiContext.close();
    settings.put("clientID", "of all factories");
    Context sharedSettingsContext = new InitialContext(settings);
    assertEquals(
        "from-jndi",
        ((XamqConnectionFactory) sharedSettingsContext.lookup("ConnectionFactory")).getClientID());
    assertEquals(
        "of all factories",
        ((XamqConnectionFactory) sharedSettingsContext.lookup("XAConnectionFactory"))
            .getClientID());

    settings.put("xaAutoAcknowledge", "yes");
    assertThrowsWithMessage(
        ConfigurationException.class,
        "xaAutoAcknowledge must be true or false, got yes",
        () -> new InitialContext(settings));
    settings.put("xaAutoAcknowledge", "True ");
    settings.put("connection.ConnectionFactory.colour", "red");
    assertThrowsWithMessage(
        ConfigurationException.class, "colour", () -> new InitialContext(settings));
  }
}
