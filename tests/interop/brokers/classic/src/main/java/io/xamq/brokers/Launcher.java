package io.xamq.brokers;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.PrivateKey;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.security.spec.PKCS8EncodedKeySpec;
import java.util.List;
import javax.net.ssl.KeyManagerFactory;
import org.apache.activemq.broker.BrokerPlugin;
import org.apache.activemq.broker.BrokerPluginSupport;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.ConnectionContext;
import org.apache.activemq.broker.ProducerBrokerExchange;
import org.apache.activemq.broker.SslContext;
import org.apache.activemq.broker.TransportConnector;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.broker.region.policy.VMPendingQueueMessageStoragePolicy;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.Message;
import org.apache.activemq.store.SharedFileLocker;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/**
 * Runs ActiveMQ Classic on loopback until standard input closes: {@code Launcher DIRECTORY PORT}.
 *
 * <p>It prints {@code READY PORT}, and a second port for TLS if the directory holds {@code
 * certificate.der} and {@code key.der}. A second broker on the same directory is a standby, which
 * starts when the first exits. The system property {@code scheduler=true} enables the scheduler,
 * and {@code first.sequence} sets the initial broker sequence id.
 */
public final class Launcher {
  private Launcher() {}

  /** Starts the broker. */
  public static void main(String[] arguments) throws Exception {
    new Thread(Launcher::haltOnEndOfInput).start();
    Path directory = Path.of(arguments[0]);
    BrokerService broker = new BrokerService();
    broker.setUseJmx(false);
    broker.setSchedulerSupport(Boolean.getBoolean("scheduler"));
    broker.setDataDirectoryFile(directory.toFile());
    broker.setPersistenceAdapter(createStore(directory));
    broker.setDestinationPolicy(createPolicies());
    broker.setPlugins(new BrokerPlugin[] {new AccessControl()});
    broker.getSystemUsage().getMemoryUsage().setLimit(128 << 20);
    broker.getSystemUsage().getStoreUsage().setLimit(1 << 30);
    broker.getSystemUsage().getTempUsage().setLimit(1 << 28);
    broker.getSystemUsage().getJobSchedulerUsage().setLimit(1 << 28);
    broker.start();

    String ready = "READY " + startConnector(broker, "tcp://127.0.0.1:" + arguments[1]);
    if (Files.exists(directory.resolve("key.der"))) {
      broker.setSslContext(new SslContext(loadKeyManagers(directory).getKeyManagers(), null, null));
      ready += " " + startConnector(broker, "ssl://127.0.0.1:0");
    }
    System.out.println(ready);
  }

  private static void haltOnEndOfInput() {
    try {
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException failure) {
      failure.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }

  private static int startConnector(BrokerService broker, String url) throws Exception {
    TransportConnector connector = broker.startTransportConnector(broker.addConnector(url));
    return connector.getConnectUri().getPort();
  }

  private static KahaDBPersistenceAdapter createStore(Path directory) throws IOException {
    KahaDBPersistenceAdapter store =
        new KahaDBPersistenceAdapter() {
          @Override
          public long getLastMessageBrokerSequenceId() throws IOException {
            return Long.getLong("first.sequence", super.getLastMessageBrokerSequenceId());
          }
        };
    store.setDirectory(directory.resolve("kahadb").toFile());
    SharedFileLocker locker = new SharedFileLocker();
    locker.setLockAcquireSleepInterval(100);
    store.setLocker(locker);
    return store;
  }

  /**
   * Returns the destination policies. Queues named {@code small.*} block producers at 64 KiB.
   * Queues named {@code strict-order.*} preserve message order when their only consumer closes.
   */
  private static PolicyMap createPolicies() {
    PolicyEntry small = new PolicyEntry();
    small.setQueue("small.>");
    small.setMemoryLimit(64 << 10);
    small.setPendingQueuePolicy(new VMPendingQueueMessageStoragePolicy());
    PolicyEntry strictOrder = new PolicyEntry();
    strictOrder.setQueue("strict-order.>");
    strictOrder.setStrictOrderDispatch(true);
    PolicyMap policies = new PolicyMap();
    policies.setPolicyEntries(List.of(small, strictOrder));
    return policies;
  }

  private static KeyManagerFactory loadKeyManagers(Path directory)
      throws GeneralSecurityException, IOException {
    byte[] encoded = Files.readAllBytes(directory.resolve("key.der"));
    KeyStore store = KeyStore.getInstance("PKCS12");
    store.load(null, null);
    try (InputStream file = Files.newInputStream(directory.resolve("certificate.der"))) {
      Certificate certificate = CertificateFactory.getInstance("X.509").generateCertificate(file);
      KeyFactory factory = KeyFactory.getInstance(certificate.getPublicKey().getAlgorithm());
      PrivateKey key = factory.generatePrivate(new PKCS8EncodedKeySpec(encoded));
      store.setKeyEntry("broker", key, new char[0], new Certificate[] {certificate});
    }
    KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    keys.init(store, new char[0]);
    return keys;
  }

  /**
   * Accepts anonymous users and the password "secret". Denies every send to {@code forbidden.*}.
   */
  private static final class AccessControl extends BrokerPluginSupport {
    @Override
    public void addConnection(ConnectionContext context, ConnectionInfo info) throws Exception {
      if (info.getUserName() != null && !"secret".equals(info.getPassword())) {
        throw new SecurityException("wrong user name or password");
      }
      super.addConnection(context, info);
    }

    @Override
    public void send(ProducerBrokerExchange producer, Message message) throws Exception {
      if (message.getDestination().getPhysicalName().startsWith("forbidden.")) {
        throw new SecurityException("not authorized to write to " + message.getDestination());
      }
      if ("refuse".equals(message.getType())) {
        throw new SecurityException("the message asked to be refused: its JMSType is \"refuse\"");
      }
      super.send(producer, message);
    }
  }
}
