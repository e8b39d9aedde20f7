package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.NO_ADVISORIES;
import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.createSession;
import static io.xamq.activemqclient.Jms.sendFailingMessage;
import static io.xamq.activemqclient.Jms.sendTexts;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.xamq.activemqclient.XamqOnly.Feature;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSslConnectionFactory;
import org.junit.jupiter.api.Test;

/** Tests authentication, TLS, keep-alives, flow control and asynchronous errors. */
class ConnectionTest extends AbstractBrokerTest {
  private static CompletableFuture<JMSException> watchForFailure(Connection connection)
      throws Exception {
    CompletableFuture<JMSException> failure = new CompletableFuture<>();
    connection.setExceptionListener(failure::complete);
    return failure;
  }

  private static String writePem(Path file, String label, byte[] bytes) throws Exception {
    String body = Base64.getMimeEncoder().encodeToString(bytes);
    String pem = "-----BEGIN %1$s-----\n%2$s\n-----END %1$s-----\n".formatted(label, body);
    return Files.writeString(file, pem).toString();
  }

  @Test
  void setClientIdRejectsIdInUse() throws Exception {
    String clientId = createUniqueName();
    Connection first = connect("jms.clientID=" + clientId);
    Connection second =
        closeAfterTest(new ActiveMQConnectionFactory(getBroker().getUrl()).createConnection());
    assertThrows(InvalidClientIDException.class, () -> second.setClientID(clientId));
    first.close();
    sendTexts(openSession(AUTO_ACKNOWLEDGE, "jms.clientID=" + clientId), queue, "in");
    assertDrains(queue, "in");
  }

  @Test
  @Clients(Client.TCP)
  void tlsListenerRequiresCorrectPassword() throws Exception {
    Broker broker = createDedicatedBroker();
    Path directory = broker.directory;
    Path keys = directory.resolve("keys.p12");
    List<String> keytool = new ArrayList<>();
    keytool.add(Path.of(System.getProperty("java.home"), "bin", "keytool").toString());
    Collections.addAll(
        keytool,
        "-genkeypair -alias server -keyalg RSA -keysize 2048 -dname CN=localhost -ext san=ip:127.0.0.1"
            .split(" "));
    Collections.addAll(keytool, "-storepass", "unused", "-keystore", keys.toString());
    assertEquals(0, new ProcessBuilder(keytool).start().waitFor());
    KeyStore store = KeyStore.getInstance(keys.toFile(), "unused".toCharArray());
    byte[] certificate = store.getCertificate("server").getEncoded();
    byte[] key = store.getKey("server", "unused".toCharArray()).getEncoded();
    // The Classic launcher reads these two files, and accepts only the password "secret".
    Files.write(directory.resolve("certificate.der"), certificate);
    Files.write(directory.resolve("key.der"), key);
    broker.setXamqTls(
        "--user=app",
        "--password-file=" + Files.writeString(directory.resolve("password"), "secret\n"),
        "--certificate="
            + writePem(directory.resolve("certificate.pem"), "CERTIFICATE", certificate),
        "--key=" + writePem(directory.resolve("key.pem"), "PRIVATE KEY", key));
    broker.start();
    ActiveMQSslConnectionFactory factory =
        new ActiveMQSslConnectionFactory("ssl://127.0.0.1:" + broker.getPort());
    factory.setTrustStore(keys.toString());
    factory.setTrustStorePassword("unused");

    for (String password : new String[] {null, "sec", "secret!"}) {
      Connection refused = closeAfterTest(factory.createConnection("app", password));
      assertThrows(JMSSecurityException.class, refused::start);
    }
    Connection connection = closeAfterTest(factory.createConnection("app", "secret"));
    connection.start();
    Session session = createSession(connection, AUTO_ACKNOWLEDGE);
    String large = "secret ".repeat(100_000);
    sendTexts(session, queue, large);
    assertReceives(session.createConsumer(queue), large);
  }

  @Test
  @Clients(Client.TCP)
  void keepAlivesPreventInactivityTimeout() throws Exception {
    Connection connection =
        connect(
            "wireFormat.maxInactivityDuration=3000",
            "wireFormat.maxInactivityDurationInitalDelay=5000");
    CompletableFuture<JMSException> failure = watchForFailure(connection);
    Thread.sleep(12_000);
    sendTexts(createSession(connection, AUTO_ACKNOWLEDGE), queue, "alive");
    assertNull(failure.getNow(null));
  }

  @Test
  @XamqOnly(Feature.STORE_OPTION)
  void fullStoreRejectsSyncSendsAndThrottlesAsyncSends() throws Exception {
    useXamqOptions("max_memory_bytes=100000");
    String text = "x".repeat(60_000);
    Session syncSession = openSession(AUTO_ACKNOWLEDGE, "jms.alwaysSyncSend=true");
    MessageProducer refused = syncSession.createProducer(queue);
    refused.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
    refused.send(syncSession.createTextMessage(text));
    assertThrows(
        ResourceAllocationException.class, () -> refused.send(syncSession.createTextMessage(text)));

    Session windowed = openSession(AUTO_ACKNOWLEDGE, "jms.producerWindowSize=50000");
    MessageProducer throttledProducer = windowed.createProducer(queue);
    throttledProducer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
    throttledProducer.send(windowed.createTextMessage(text));
    Thread.sleep(1200);
    MessageConsumer consumer = syncSession.createConsumer(queue);
    for (int i = 0; i < 5; i++) {
      assertReceives(consumer, text);
      throttledProducer.send(windowed.createTextMessage(text));
    }
    assertReceives(consumer, text);
  }

  @Test
  void failedAsyncSendCallsExceptionListener() throws Exception {
    Connection connection = connect("jms.useAsyncSend=true", NO_ADVISORIES);
    CompletableFuture<JMSException> failure = watchForFailure(connection);
    sendFailingMessage(createSession(connection, AUTO_ACKNOWLEDGE));
    assertEquals(getMissingDestinationException(), failure.get().getClass());
  }
}
