package io.xamq.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import com.arjuna.ats.arjuna.AtomicAction;
import com.arjuna.ats.arjuna.common.CoreEnvironmentBeanException;
import com.arjuna.ats.arjuna.coordinator.TransactionReaper;
import example.narayana.Narayana;
import io.xamq.jms.Administration;
import io.xamq.jms.DestinationStatistics;
import io.xamq.jms.XamqConnection;
import io.xamq.jms.XamqConnectionFactory;
import io.xamq.jms.XamqQueue;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.transaction.Status;
import jakarta.transaction.TransactionManager;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.awaitility.Awaitility;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.transaction.jta.JtaTransactionManager;

/** A base class with a new store for each test, and the JVM-wide Narayana transaction manager. */
abstract class Fixture {
  static final int MAX_DELIVERIES = 3;
  static final String NOT_ENLISTED = "this session is not enlisted";
  static final String NO_BRANCH = "an XA session sends and receives only inside a transaction";
  static final TransactionManager NARAYANA = startNarayana();

  @TempDir Path directory;
  XamqConnectionFactory factory;
  private final Deque<AutoCloseable> resources = new ArrayDeque<>();

  private static TransactionManager startNarayana() {
    try {
      return Narayana.start("narayana");
    } catch (CoreEnvironmentBeanException error) {
      throw new IllegalStateException(error);
    }
  }

  static JtaTransactionManager createJtaManager(TransactionManager manager) {
    var jta = new JtaTransactionManager(manager);
    jta.afterPropertiesSet();
    return jta;
  }

  static void waitUntilAsserted(ThrowingRunnable assertion) {
    Awaitility.await()
        .pollInSameThread()
        .pollInterval(Duration.ofMillis(20))
        .atMost(Duration.ofMinutes(1))
        .untilAsserted(assertion);
  }

  /**
   * Resets the current transaction's timeout to 1 s and waits for the rollback, so that earlier
   * work has no deadline.
   */
  static void forceNarayanaTimeout() {
    var transaction = (AtomicAction) AtomicAction.Current();
    TransactionReaper.transactionReaper().remove(transaction);
    TransactionReaper.transactionReaper().insert(transaction, 1);
    waitUntilAsserted(() -> assertThat(NARAYANA.getStatus()).isEqualTo(Status.STATUS_ROLLEDBACK));
  }

  @BeforeEach
  void openStore() throws JMSException {
    factory = new XamqConnectionFactory(createStoreUrl());
  }

  String createStoreUrl() throws JMSException {
    return directory + "/queues?max_deliveries=" + MAX_DELIVERIES;
  }

  @AfterEach
  void closeResources() throws Exception {
    if (NARAYANA.getTransaction() != null) {
      NARAYANA.rollback();
    }
    while (!resources.isEmpty()) {
      resources.pop().close();
    }
    factory.close();
  }

  <T extends AutoCloseable> T closeAfterTest(T resource) {
    resources.push(resource);
    return resource;
  }

  void sendTexts(String queue, String... texts) {
    try (JMSContext context = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
      for (String text : texts) {
        context.createProducer().send(new XamqQueue(queue), text);
      }
      context.commit();
    }
  }

  /** Returns the texts of the deliverable messages in {@code queue}, without consuming them. */
  List<String> browseTexts(String queue) throws JMSException {
    List<String> texts = new ArrayList<>();
    try (JMSContext context = factory.createContext()) {
      var messages = context.createBrowser(new XamqQueue(queue)).getEnumeration();
      while (messages.hasMoreElements()) {
        texts.add(((Message) messages.nextElement()).getBody(String.class));
      }
    }
    return texts;
  }

  DestinationStatistics getStatistics(String queue) throws JMSException {
    return queryAdministration(store -> store.statistics().of(new XamqQueue(queue)).orElseThrow());
  }

  int countInDoubtBranches() throws JMSException {
    return queryAdministration(Administration::branches).size();
  }

  /** Asserts that {@code queue} is empty and has no message in flight. */
  void assertDrained(String queue) throws JMSException {
    assertThat(getStatistics(queue)).extracting("depth", "inFlight").containsOnly(0L);
  }

  private interface Query<T> {
    T execute(Administration store) throws JMSException;
  }

  private <T> T queryAdministration(Query<T> query) throws JMSException {
    try (XamqConnection connection = factory.createConnection()) {
      return query.execute(connection.getAdministration());
    }
  }
}
