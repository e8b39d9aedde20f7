package io.xamq.compatibility;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.xamq.jms.Administration;
import io.xamq.jms.BranchReport;
import io.xamq.jms.DestinationStatistics;
import io.xamq.jms.Statistics;
import io.xamq.jms.Synchronization;
import io.xamq.jms.TransactionContext;
import io.xamq.jms.XamqConnection;
import io.xamq.jms.XamqConnectionFactory;
import io.xamq.jms.XamqDestination;
import io.xamq.jms.XamqObjectFactory;
import io.xamq.jms.XamqQueue;
import io.xamq.jms.XamqSession;
import io.xamq.jms.XamqTopic;
import jakarta.jms.JMSException;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.Session;
import jakarta.jms.TopicConnectionFactory;
import jakarta.jms.XAConnectionFactory;
import jakarta.jms.XAQueueConnectionFactory;
import jakarta.jms.XATopicConnectionFactory;
import java.lang.module.ModuleDescriptor;
import java.lang.module.ModuleFinder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.logging.Logger;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.Reference;
import javax.naming.StringRefAddr;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Uses every documented Java name from outside the provider's packages. A change that needs an edit
 * here breaks applications. The ecosystem suite's {@code StarterTest} uses every Spring property.
 */
class PublicNamesTest {
  private static final Path JAR = Path.of(System.getProperty("xamq.jar"));
  private static final Map<String, String> FACTORY_SETTINGS =
      Map.of(
          "url",
          "mem:settings",
          "userName",
          "app",
          "password",
          "secret",
          "clientID",
          "billing",
          "trustedPackages",
          "com.example",
          "xaAutoAcknowledge",
          "true");

  private record TestXid(int getFormatId, byte[] getGlobalTransactionId, byte[] getBranchQualifier)
      implements Xid {}

  private final Xid xid = new TestXid(1, new byte[] {1}, new byte[] {2});
  private final XamqQueue queue = new XamqQueue("orders");
  @TempDir Path directory;
  private XamqConnectionFactory factory;
  private XamqConnection connection;
  private XamqSession session;
  private Administration administration;

  @BeforeEach
  void openStore() throws JMSException {
    factory = new XamqConnectionFactory(directory.resolve("store").toString());
    factory.open();
    connection = factory.createConnection();
    session = connection.createSession();
    administration = connection.getAdministration();
  }

  @AfterEach
  void closeStore() throws JMSException {
    connection.close();
    factory.close();
  }

  private static void assertFactorySettings(Object configured) throws JMSException {
    try (var factory = (XamqConnectionFactory) configured) {
      assertEquals(
          List.of("mem:settings", "app", "billing", List.of("com.example"), true),
          List.of(
              factory.getUrl(),
              factory.getUserName(),
              factory.getClientID(),
              factory.getTrustedPackages(),
              factory.isXaAutoAcknowledge()));
      factory.createConnection("app", "secret").close();
    }
  }

  @Test
  void factoryKeepsConstructorsSettersAndInterfaces() throws Exception {
    var configured = new XamqConnectionFactory();
    configured.setUrl("mem:settings");
    configured.setUserName("app");
    configured.setPassword("secret");
    configured.setClientID("billing");
    configured.setTrustedPackages(List.of("com.example"));
    configured.setXaAutoAcknowledge(true);
    configured.setGlobalTransactionCheck(() -> false);
    assertFactorySettings(configured);
    assertEquals("app", new XamqConnectionFactory("app", "secret", "mem:login").getUserName());
    for (Class<?> type :
        List.of(
            QueueConnectionFactory.class,
            TopicConnectionFactory.class,
            XAConnectionFactory.class,
            XAQueueConnectionFactory.class,
            XATopicConnectionFactory.class)) {
      assertInstanceOf(type, factory);
    }
  }

  @Test
  void connectionReturnsProviderSessionType() throws Exception {
    List<XamqSession> sessions =
        List.of(
            connection.createSession(Session.CLIENT_ACKNOWLEDGE),
            connection.createSession(true, Session.SESSION_TRANSACTED),
            connection.createQueueSession(true, Session.SESSION_TRANSACTED),
            connection.createTopicSession(true, Session.SESSION_TRANSACTED));
    for (XamqSession created : sessions) {
      assertInstanceOf(XAResource.class, created.getTransactionContext());
    }
  }

  @Test
  void destinationsKeepNamesAndAddresses() throws Exception {
    XamqDestination topic = new XamqTopic("topic://prices");
    assertEquals(
        List.of("prices", "topic://prices", "prices", "orders", "queue://orders"),
        List.of(
            topic.getName(),
            topic.toString(),
            new XamqTopic("prices").getTopicName(),
            queue.getQueueName(),
            queue.toString()));
    assertEquals(
        "subscription://billing/prices",
        administration.subscription("billing", "prices").toString());
  }

  @Test
  void transactionContextCallsEverySynchronizationMethod() throws Exception {
    List<String> calls = new ArrayList<>();
    var synchronization =
        new Synchronization() {
          @Override
          public void beforeEnd() throws Exception {
            calls.add("beforeEnd");
          }

          @Override
          public void beforeCommit() throws Exception {
            calls.add("beforeCommit");
          }

          @Override
          public void afterCommit() throws Exception {
            calls.add("afterCommit");
          }

          @Override
          public void afterRollback() throws Exception {
            calls.add("afterRollback");
          }
        };
    TransactionContext context = session.getTransactionContext();
    context.begin();
    context.addSynchronization(synchronization);
    assertEquals(
        List.of(true, true, false),
        List.of(
            context.isInTransaction(),
            context.isInLocalTransaction(),
            context.isInXATransaction()));
    context.commit();
    context.begin();
    context.addSynchronization(synchronization);
    context.rollback();
    assertEquals(
        List.of("beforeEnd", "beforeCommit", "afterCommit", "beforeEnd", "afterRollback"), calls);
  }

  @Test
  void administrationKeepsMethodsAndStatisticsAccessors() throws Exception {
    session.createProducer(queue).send(session.createTextMessage("tea"));
    Statistics statistics = administration.statistics();
    assertEquals(
        statistics,
        new Statistics(
            statistics.diskTotalBytes(),
            statistics.diskQueuedBytes(),
            statistics.diskPreparedBytes(),
            statistics.diskSpareBytes(),
            statistics.memoryBytes(),
            statistics.destinations()));
    DestinationStatistics row = statistics.of(queue).orElseThrow();
    assertEquals(
        row,
        new DestinationStatistics(
            row.destination(),
            row.depth(),
            row.delayed(),
            row.inFlight(),
            row.sizeBytes(),
            row.consumers(),
            row.oldestTimestamp(),
            row.enqueued(),
            row.consumed(),
            row.expired(),
            row.deadLettered(),
            row.dropped(),
            row.topic(),
            row.selector(),
            row.shared(),
            row.noLocal()));
    assertEquals(Optional.empty(), administration.listenAddress());
    assertEquals("tea", administration.contents(queue).next().getBody(String.class));
    administration.backup(directory.resolve("backup"));
    assertEquals(1, administration.purge(queue));
    administration.delete(queue);
  }

  private void prepareBranch() throws JMSException, XAException {
    TransactionContext context = session.getTransactionContext();
    context.start(xid, XAResource.TMNOFLAGS);
    session.createProducer(queue).send(session.createMessage());
    context.end(xid, XAResource.TMSUCCESS);
    context.prepare(xid);
  }

  @Test
  void branchReportKeepsAccessorsAndStates() throws Exception {
    prepareBranch();
    BranchReport report = administration.branches().get(0);
    Instant preparedAt = report.preparedAt();
    assertEquals(
        report,
        new BranchReport(
            report.xid(),
            preparedAt,
            BranchReport.State.PREPARED,
            report.sends(),
            report.receives()));
    assertEquals("1:01:02", report.xid().toString());
    administration.forceCommit(xid);
    assertEquals(BranchReport.State.FORCED_COMMIT, administration.branches().get(0).state());
    administration.forget(xid);
    prepareBranch();
    administration.forceRollback(xid);
    assertEquals(BranchReport.State.FORCED_ROLLBACK, administration.branches().get(0).state());
  }

  @Test
  void libraryLogsToDocumentedLoggerName() throws Exception {
    var loggerName = new CompletableFuture<String>();
    Logger logger = Logger.getLogger("io.xamq");
    logger.setFilter(logRecord -> !loggerName.complete(logRecord.getLoggerName()));
    try {
      prepareBranch();
      administration.forceCommit(xid);
      assertEquals("io.xamq", loggerName.get());
    } finally {
      logger.setFilter(null);
    }
  }

  private static Context createJndiContext(Map<String, String> properties) throws Exception {
    var environment = new Hashtable<>(properties);
    environment.put("java.naming.factory.initial", "io.xamq.jms.XamqInitialContextFactory");
    return new InitialContext(environment);
  }

  @Test
  void jndiContextBindsDefaultNames() throws Exception {
    Context context =
        createJndiContext(
            Map.of(
                "java.naming.provider.url",
                "mem:jndi",
                "java.naming.security.principal",
                "app",
                "queue.Orders",
                "orders",
                "topic.Prices",
                "prices"));
    for (String prefix : List.of("", "XA", "Queue", "Topic")) {
      var bound = (XamqConnectionFactory) context.lookup(prefix + "ConnectionFactory");
      assertEquals(List.of("mem:jndi", "app"), List.of(bound.getUrl(), bound.getUserName()));
    }
    assertEquals(queue, context.lookup("Orders"));
    assertEquals(queue, context.lookup("dynamicQueues/orders"));
    assertEquals(new XamqTopic("prices"), context.lookup("Prices"));
    assertEquals(new XamqTopic("prices"), context.lookup("dynamicTopics/prices"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "connection.Audit."})
  void jndiContextAcceptsEveryFactorySetting(String keyPrefix) throws Exception {
    var properties = new HashMap<>(Map.of("connectionFactoryNames", "Audit"));
    FACTORY_SETTINGS.forEach((key, value) -> properties.put(keyPrefix + key, value));
    assertFactorySettings(createJndiContext(properties).lookup("Audit"));
  }

  private static Object resolveReference(String className, Map<String, String> addresses)
      throws Exception {
    var reference = new Reference(className);
    addresses.forEach((type, value) -> reference.add(new StringRefAddr(type, value)));
    return new XamqObjectFactory().getObjectInstance(reference, null, null, null);
  }

  @Test
  void objectFactoryAcceptsDocumentedClassesAndAddresses() throws Exception {
    assertEquals("io.xamq.jms.XamqObjectFactory", factory.getReference().getFactoryClassName());
    assertEquals("io.xamq.jms.XamqObjectFactory", queue.getReference().getFactoryClassName());
    assertFactorySettings(resolveReference("io.xamq.jms.XamqConnectionFactory", FACTORY_SETTINGS));
    var address = Map.of("physicalName", "orders");
    assertEquals(queue, resolveReference("io.xamq.jms.XamqQueue", address));
    assertEquals(new XamqTopic("orders"), resolveReference("io.xamq.jms.XamqTopic", address));
  }

  @Test
  void moduleExportsOnlyPublicPackage() {
    ModuleDescriptor module = ModuleFinder.of(JAR).find("io.xamq").orElseThrow().descriptor();
    assertEquals(
        List.of("io.xamq.jms"),
        module.exports().stream().map(ModuleDescriptor.Exports::source).toList());
  }

  @ParameterizedTest
  @ValueSource(strings = {"xamq.library", "xamq.tmpdir"})
  void libraryLoaderReadsSystemProperty(String property) throws Exception {
    Path source =
        Files.writeString(
            directory.resolve("Main.java"),
            """
            class Main {
              public static void main(String[] arguments) throws Exception {
                new io.xamq.jms.XamqConnectionFactory("mem:main").open();
              }
            }
            """);
    Path missingPath = directory.resolve("missing");
    Process process =
        new ProcessBuilder(
                System.getProperty("java.home") + "/bin/java",
                "-XX:TieredStopAtLevel=1",
                "-cp",
                System.getProperty("java.class.path"),
                "-D" + property + "=" + missingPath,
                source.toString())
            .redirectErrorStream(true)
            .start();
    String output = new String(process.getInputStream().readAllBytes());
    assertTrue(output.contains("JMSException") && output.contains(missingPath.toString()), output);
  }
}
