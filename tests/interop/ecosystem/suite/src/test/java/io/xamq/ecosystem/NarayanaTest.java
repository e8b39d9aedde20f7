package io.xamq.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import example.narayana.Orders;
import io.xamq.jms.XamqQueue;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import jakarta.transaction.RollbackException;
import jakarta.transaction.Transaction;
import java.sql.Connection;
import javax.transaction.xa.XAResource;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Tests Narayana with the XA resources of xamq and PostgreSQL, without wrappers. */
class NarayanaTest extends Fixture {
  private Database database;
  private XAResource databaseResource;
  private Connection rows;
  private XAConnection connection;
  private XASession session;

  @BeforeEach
  void openConnections() throws Exception {
    database = new Database();
    javax.sql.XAConnection databaseConnection = database.source.getXAConnection();
    closeAfterTest(databaseConnection::close);
    databaseResource = databaseConnection.getXAResource();
    rows = databaseConnection.getConnection();
    connection = closeAfterTest(factory.createXAConnection());
    connection.start();
    session = connection.createXASession();
  }

  private static Transaction beginTransaction(XAResource... resources) throws Exception {
    NARAYANA.begin();
    for (XAResource resource : resources) {
      assertThat(NARAYANA.getTransaction().enlistResource(resource)).isTrue();
    }
    return NARAYANA.getTransaction();
  }

  private Transaction beginAndProcessOrder() throws Exception {
    Transaction transaction = beginTransaction(session.getXAResource(), databaseResource);
    assertThat(Orders.takeOne(session, rows)).isTrue();
    return transaction;
  }

  private static void sendReply(Session sender, String text) throws JMSException {
    sender.createProducer(new XamqQueue("replies")).send(sender.createTextMessage(text));
  }

  private void assertOrderRolledBack() throws Exception {
    assertThat(browseTexts("orders")).containsExactly("tea");
    assertThat(browseTexts("replies")).isEmpty();
    assertThat(database.listRows()).isEmpty();
  }

  @Test
  void receiveInsertAndReplyAreAtomic() throws Exception {
    sendTexts("orders", "tea");
    beginAndProcessOrder();
    NARAYANA.rollback();
    assertOrderRolledBack();

    beginAndProcessOrder();
    NARAYANA.commit();
    assertDrained("orders");
    assertThat(browseTexts("replies")).containsExactly("accepted tea");
    assertThat(database.listRows()).containsExactly("tea/2");
  }

  @Test
  void databasePrepareFailureRollsBackPreparedQueueBranch() throws Exception {
    database.addDeferredUniqueConstraint();
    sendTexts("orders", "tea", "tea");
    beginAndProcessOrder();
    Orders.takeOne(session, rows);
    assertThatThrownBy(NARAYANA::commit).isInstanceOf(RollbackException.class);
    assertThat(browseTexts("orders")).containsExactly("tea", "tea");
    assertThat(browseTexts("replies")).isEmpty();
    assertThat(countInDoubtBranches()).isZero();
  }

  @Test
  void readOnlyQueueBranchAllowsDatabaseCommit() throws Exception {
    beginTransaction(session.getXAResource(), databaseResource);
    rows.createStatement().execute("insert into orders values ('tea', 0)");
    NARAYANA.commit();
    assertThat(database.listRows()).containsExactly("tea/0");
    assertThat(countInDoubtBranches()).isZero();
  }

  @Test
  void sessionsOfTwoConnectionsJoinOneBranch() throws Exception {
    XASession other = closeAfterTest(factory.createXAConnection()).createXASession();
    sendTexts("orders", "tea");
    beginAndProcessOrder().enlistResource(other.getXAResource());
    sendReply(other, "joined");
    sendReply(session, "last");
    assertThat(browseTexts("replies")).isEmpty();
    NARAYANA.commit();
    // With two branches, the sends would be grouped by branch instead of in send order.
    assertThat(browseTexts("replies")).containsExactly("accepted tea", "joined", "last");
    assertThat(database.listRows()).containsExactly("tea/1");
  }

  @Test
  void delistedSessionRejoinsBranch() throws Exception {
    sendTexts("orders", "tea");
    Transaction transaction = beginAndProcessOrder();
    transaction.delistResource(session.getXAResource(), XAResource.TMSUCCESS);
    assertThatThrownBy(() -> sendReply(session, "between")).hasMessageContaining(NO_BRANCH);
    transaction.enlistResource(session.getXAResource());
    sendReply(session, "again");
    NARAYANA.commit();
    assertThat(browseTexts("replies")).containsExactly("accepted tea", "again");
  }

  @Test
  void suspendedSessionRunsInnerTransactionAndResumes() throws Exception {
    sendTexts("orders", "tea");
    Transaction outer = beginAndProcessOrder();
    outer.delistResource(session.getXAResource(), XAResource.TMSUSPEND);
    NARAYANA.suspend();

    beginTransaction(session.getXAResource());
    sendReply(session, "inner");
    NARAYANA.commit();
    assertThat(browseTexts("replies")).containsExactly("inner");

    NARAYANA.resume(outer);
    outer.enlistResource(session.getXAResource());
    sendReply(session, "resumed");
    NARAYANA.commit();
    assertThat(browseTexts("replies")).containsExactly("inner", "accepted tea", "resumed");
    assertThat(database.listRows()).containsExactly("tea/1");
  }

  @Test
  void transactionCommitsWithSuspendedSession() throws Exception {
    sendTexts("orders", "tea");
    beginAndProcessOrder().delistResource(session.getXAResource(), XAResource.TMSUSPEND);
    NARAYANA.commit();
    assertThat(browseTexts("replies")).containsExactly("accepted tea");
    assertDrained("orders");
  }

  @Test
  void timeoutRollsBackAndRejectsLaterSends() throws Exception {
    sendTexts("orders", "tea");
    beginAndProcessOrder();
    forceNarayanaTimeout();
    assertThatThrownBy(() -> sendReply(session, "late")).isInstanceOf(JMSException.class);
    assertThatThrownBy(NARAYANA::commit).isInstanceOf(RollbackException.class);
    assertOrderRolledBack();

    beginAndProcessOrder();
    NARAYANA.commit();
    assertThat(database.listRows()).containsExactly("tea/2");
  }

  @Test
  void transactionCommitsAfterSessionClose() throws Exception {
    sendTexts("orders", "tea");
    beginAndProcessOrder();
    session.close();
    NARAYANA.commit();
    assertThat(browseTexts("replies")).containsExactly("accepted tea");
    assertThat(database.listRows()).containsExactly("tea/1");
  }

  @Test
  void connectionCloseInActiveBranchRollsBackTransaction() throws Exception {
    sendTexts("orders", "tea");
    beginAndProcessOrder();
    connection.close();
    assertThatThrownBy(NARAYANA::commit).isInstanceOf(RollbackException.class);
    assertOrderRolledBack();
  }
}
