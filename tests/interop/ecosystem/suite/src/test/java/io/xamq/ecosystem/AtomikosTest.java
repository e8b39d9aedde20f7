package io.xamq.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.atomikos.icatch.jta.UserTransactionManager;
import com.atomikos.jdbc.AtomikosDataSourceBean;
import com.atomikos.jms.AtomikosConnectionFactoryBean;
import example.narayana.Orders;
import jakarta.jms.Connection;
import jakarta.jms.Session;
import jakarta.transaction.RollbackException;
import jakarta.transaction.Transaction;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.JdbcTemplate;

/** Tests Atomikos with xamq and PostgreSQL, through the Atomikos connection pools. */
class AtomikosTest extends ContainerFixture {
  private static final UserTransactionManager ATOMIKOS = new UserTransactionManager();

  private final AtomikosConnectionFactoryBean queues = new AtomikosConnectionFactoryBean();
  private final AtomikosDataSourceBean rows = new AtomikosDataSourceBean();
  private Database database;

  @BeforeAll
  static void startAtomikos() throws Exception {
    // Without this property, Atomikos derives its name from a lookup of the host address.
    System.setProperty("com.atomikos.icatch.tm_unique_name", "orders-1");
    ATOMIKOS.setForceShutdown(true);
    ATOMIKOS.init();
  }

  @AfterAll
  static void stopAtomikos() {
    ATOMIKOS.close();
  }

  @BeforeEach
  void openPools() throws Exception {
    database = new Database();
    factory.setGlobalTransactionCheck(() -> ATOMIKOS.getTransaction() != null);
    queues.setUniqueResourceName("xamq");
    queues.setXaConnectionFactory(factory);
    queues.setMaxPoolSize(4);
    queues.init();
    closeAfterTest(queues::close);
    rows.setUniqueResourceName("postgres");
    rows.setXaDataSource(database.source);
    rows.setMaxPoolSize(4);
    rows.init();
    closeAfterTest(rows::close);
    ATOMIKOS.setTransactionTimeout(120);
  }

  /** Processes one order, and closes both pooled connections before the transaction ends. */
  private void processOrder() throws Exception {
    try (Connection connection = queues.createConnection();
        Session session = connection.createSession(true, Session.SESSION_TRANSACTED);
        java.sql.Connection table = rows.getConnection()) {
      connection.start();
      assertThat(Orders.takeOne(session, table)).isTrue();
    }
  }

  /**
   * Processes one order in a new transaction. Returns false if less than 1 s of {@code
   * timeoutSeconds} remained, which Atomikos passes to a branch as 0 (no timeout).
   */
  private boolean processOrderWithTimeout(int timeoutSeconds) throws Exception {
    long deadlineMs = System.currentTimeMillis() + (timeoutSeconds - 1) * 1000L;
    ATOMIKOS.setTransactionTimeout(timeoutSeconds);
    ATOMIKOS.begin();
    Throwable failure = catchThrowable(this::processOrder);
    if (System.currentTimeMillis() >= deadlineMs) {
      return false;
    }
    assertThat(failure).isNull();
    return true;
  }

  @Test
  void receiveInsertAndReplyAreAtomic() throws Exception {
    sendTexts("orders", "tea");
    ATOMIKOS.begin();
    processOrder();
    ATOMIKOS.rollback();
    ATOMIKOS.begin();
    processOrder();
    ATOMIKOS.commit();
    assertThat(database.listRows()).containsExactly("tea/2");
    assertThat(browseTexts("replies")).containsExactly("accepted tea");
    assertDrained("orders");
  }

  @Test
  void databasePrepareFailureRollsBackQueueBranch() throws Exception {
    database.addDeferredUniqueConstraint();
    sendTexts("orders", "tea", "tea");
    ATOMIKOS.begin();
    processOrder();
    processOrder();
    assertThatThrownBy(ATOMIKOS::commit).isInstanceOf(RollbackException.class);
    assertThat(browseTexts("orders")).containsExactly("tea", "tea");
    assertThat(browseTexts("replies")).isEmpty();
  }

  @Test
  void suspendedTransactionResumesAfterInnerCommit() throws Exception {
    sendTexts("orders", "tea", "coffee", "milk");
    ATOMIKOS.begin();
    processOrder();
    Transaction outer = ATOMIKOS.suspend();
    ATOMIKOS.begin();
    processOrder();
    ATOMIKOS.commit();
    assertThat(browseTexts("replies")).containsExactly("accepted coffee");
    ATOMIKOS.resume(outer);
    processOrder();
    ATOMIKOS.commit();
    assertThat(database.listRows()).containsExactlyInAnyOrder("tea/1", "coffee/1", "milk/1");
    assertThat(browseTexts("replies")).hasSize(3);
    assertDrained("orders");
  }

  @Test
  void timeoutRequeuesMessageAndFailsCommit() throws Exception {
    sendTexts("orders", "tea");
    // Atomikos fixes the timeout at begin, so a loaded machine needs a retry with 30 s.
    if (!processOrderWithTimeout(2)) {
      ATOMIKOS.rollback();
      assertThat(processOrderWithTimeout(30)).isTrue();
    }
    waitUntilAsserted(() -> assertThat(browseTexts("orders")).containsExactly("tea"));
    assertThatThrownBy(ATOMIKOS::commit).isInstanceOf(RollbackException.class);
    assertThat(database.listRows()).isEmpty();
    assertThat(browseTexts("replies")).isEmpty();
  }

  /** Atomikos enlists a session at each use, so every {@code cacheLevel} is valid. */
  @ParameterizedTest
  @ValueSource(strings = {"CACHE_NONE", "CACHE_CONNECTION", "CACHE_SESSION", "CACHE_CONSUMER"})
  void listenerCommitsOnlySuccessfulOrders(String cacheLevel) throws Exception {
    prepareContainer(queues, cacheLevel);
    container.setTransactionManager(createJtaManager(ATOMIKOS));
    container.setSessionTransacted(true);
    var table = new JdbcTemplate(rows);
    assertOnlySuccessfulOrdersCommit(
        item -> table.update("insert into orders values (?, 1)", item));
    assertThat(database.listRows()).containsExactlyInAnyOrder("tea/1", "coffee/1");
  }
}
