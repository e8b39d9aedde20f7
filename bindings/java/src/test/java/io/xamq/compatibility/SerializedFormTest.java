package io.xamq.compatibility;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.xamq.jms.XamqConnection;
import io.xamq.jms.XamqConnectionFactory;
import io.xamq.jms.XamqDestination;
import io.xamq.jms.XamqQueue;
import io.xamq.jms.XamqTopic;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import java.io.ObjectInputStream;
import java.util.List;
import java.util.stream.Stream;
import javax.naming.spi.NamingManager;
import org.junit.jupiter.api.Test;

/**
 * Deserializes objects that earlier builds wrote. Never regenerate the resources: commit e73fc32
 * (release 1.0.0) wrote the factory and the destinations, and the first build with JNDI references
 * wrote those. The provider's Xids are not serializable.
 */
class SerializedFormTest {
  private static Object deserializeResource(String name) throws Exception {
    try (var input = new ObjectInputStream(SerializedFormTest.class.getResourceAsStream(name))) {
      return input.readObject();
    }
  }

  private static Object resolveReferenceResource(String name) throws Exception {
    return NamingManager.getObjectInstance(deserializeResource(name), null, null, null);
  }

  private static void assertFactorySettings(Object deserialized) throws JMSException {
    try (var factory = (XamqConnectionFactory) deserialized;
        XamqConnection connection = factory.createConnection("app", "secret")) {
      assertEquals("mem:compatibility", factory.getUrl());
      assertEquals("app", factory.getUserName());
      assertEquals("billing", connection.getClientID());
      assertEquals(List.of("com.example"), factory.getTrustedPackages());
      assertTrue(factory.isXaAutoAcknowledge());
      assertThrows(JMSSecurityException.class, () -> factory.createConnection("app", "wrong"));
    }
  }

  @Test
  void releasedFactoryDeserializesWithAllSettings() throws Exception {
    assertFactorySettings(deserializeResource("factory.ser"));
  }

  @Test
  void releasedDestinationsDeserializeWithTypeAndAddress() throws Exception {
    var destinations = (Object[]) deserializeResource("destinations.ser");
    assertEquals(
        List.of(
            "queue://orders",
            "topic://prices",
            "temp-queue://ID:1",
            "temp-topic://ID:2",
            "subscription://billing/prices"),
        Stream.of(destinations).map(Object::toString).toList());
    assertInstanceOf(XamqQueue.class, destinations[0]);
    assertInstanceOf(XamqTopic.class, destinations[1]);
    assertInstanceOf(TemporaryQueue.class, destinations[2]);
    assertInstanceOf(TemporaryTopic.class, destinations[3]);
    assertEquals(XamqDestination.class, destinations[4].getClass());
  }

  @Test
  void storedReferencesResolve() throws Exception {
    assertFactorySettings(resolveReferenceResource("factory-reference.ser"));
    assertEquals(new XamqQueue("orders"), resolveReferenceResource("queue-reference.ser"));
  }
}
