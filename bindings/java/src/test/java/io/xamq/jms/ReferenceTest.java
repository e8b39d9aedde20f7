package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.JMSSecurityException;
import java.rmi.MarshalledObject;
import java.util.List;
import java.util.concurrent.Callable;
import javax.naming.ConfigurationException;
import javax.naming.Reference;
import javax.naming.Referenceable;
import javax.naming.StringRefAddr;
import javax.naming.spi.NamingManager;
import org.junit.jupiter.api.Test;

class ReferenceTest extends Fixture {
  private static Object resolveReference(Reference reference) throws Exception {
    return NamingManager.getObjectInstance(reference, null, null, null);
  }

  /** Serializes the reference, as a naming service outside the JVM does. */
  private static Object bindAndLookUp(Object object) throws Exception {
    return resolveReference(new MarshalledObject<>(((Referenceable) object).getReference()).get());
  }

  private static Reference createReference(Class<?> type, String... typesAndValues) {
    var reference = new Reference(type.getName(), XamqObjectFactory.class.getName(), null);
    for (int index = 0; index < typesAndValues.length; index += 2) {
      reference.add(new StringRefAddr(typesAndValues[index], typesAndValues[index + 1]));
    }
    return reference;
  }

  @Test
  void factoryKeepsEverySetting() throws Exception {
    var original = new XamqConnectionFactory("app", "s3cret", url);
    original.setClientID("billing");
    original.setTrustedPackages(List.of("com.example", "org.example"));
    original.setXaAutoAcknowledge(true);
    try (var copy = (XamqConnectionFactory) bindAndLookUp(original);
        var copyConnection = copy.createConnection("app", "s3cret")) {
      assertEquals("billing", copyConnection.getClientID());
      assertEquals(List.of("com.example", "org.example"), copy.getTrustedPackages());
      assertTrue(copy.isXaAutoAcknowledge());
      assertThrows(JMSSecurityException.class, () -> copy.createConnection("app", "wrong"));
      sendTexts(copyConnection.createSession(), "same store");
    }
    assertEquals(List.of("same store"), drainQueue());
    assertFalse(original.getReference().toString().contains("s3cret"));
  }

  @Test
  void unsetSettingsStayUnset() throws Exception {
    var copy = (XamqConnectionFactory) bindAndLookUp(new XamqConnectionFactory());
    assertNull(copy.getUrl());
    assertNull(copy.getUserName());
    assertNull(copy.getClientID());
    assertEquals(List.of(), copy.getTrustedPackages());
  }

  @Test
  void globalTransactionCheckSurvivesWithinTheJvm() throws Exception {
    Callable<Boolean> check = () -> true;
    factory.setGlobalTransactionCheck(check);
    var copy = (XamqConnectionFactory) resolveReference(factory.getReference());
    assertSame(check, copy.getGlobalTransactionCheck());
    assertNull(((XamqConnectionFactory) bindAndLookUp(factory)).getGlobalTransactionCheck());
  }

  @Test
  void destinationsKeepTheirTypeAndName() throws Exception {
    for (Destination destination :
        List.of(
            queue,
            session.createTopic("prices.eu"),
            session.createTemporaryQueue(),
            session.createTemporaryTopic(),
            connection.getAdministration().subscription("billing", "prices"))) {
      Object copy = bindAndLookUp(destination);
      assertEquals(destination, copy);
      assertEquals(destination.getClass(), copy.getClass());
    }
  }

  @Test
  void containerReferencesResolveOrReportInvalidAddress() throws Exception {
    assertEquals(
        new XamqTopic("prices"),
        resolveReference(
            createReference(XamqTopic.class, "auth", "Container", "physicalName", "prices")));
    assertThrowsWithMessage(
        ConfigurationException.class,
        "physicalName",
        () -> resolveReference(createReference(XamqQueue.class)));
    assertThrowsWithMessage(
        ConfigurationException.class,
        "xaAutoAcknowledge",
        () ->
            resolveReference(
                createReference(XamqConnectionFactory.class, "xaAutoAcknowledge", "maybe")));
    assertNull(
        new XamqObjectFactory().getObjectInstance(createReference(String.class), null, null, null));
  }
}
