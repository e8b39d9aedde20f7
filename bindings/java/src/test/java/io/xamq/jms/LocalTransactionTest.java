package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.IllegalStateException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class LocalTransactionTest extends Fixture {
  private final List<String> calls = new ArrayList<>();

  @Test
  void explicitCommitDeliversBothMessagesAndSurvivesARestart() throws Exception {
    session.getTransactionContext().begin();
    sendTexts("first", "second");
    assertEquals(List.of(), drainQueue());
    session.getTransactionContext().commit();
    reopenStore();
    assertEquals(List.of("first", "second"), drainQueue());
  }

  @Test
  void explicitRollbackDiscardsSendsAndRestoresSessionMode() throws Exception {
    session.getTransactionContext().begin();
    sendTexts("first", "second");
    assertTrue(session.getTransactionContext().isInTransaction());
    session.getTransactionContext().rollback();
    assertFalse(session.getTransactionContext().isInTransaction());
    sendTexts("alone");
    assertEquals(List.of("alone"), drainQueue());
  }

  @Test
  void explicitRollbackRedeliversReceivedMessage() throws Exception {
    sendTexts("order");
    MessageConsumer consumer = session.createConsumer(queue);
    session.getTransactionContext().begin();
    assertFalse(consumer.receiveNoWait().getJMSRedelivered());
    session.getTransactionContext().rollback();
    Message redelivered = consumer.receiveNoWait();
    assertTrue(redelivered.getJMSRedelivered());
    assertEquals(2, redelivered.getIntProperty("JMSXDeliveryCount"));
  }

  @Test
  void closeRollsBackTransactedSession() throws Exception {
    try (Session transacted = connection.createSession(true, Session.SESSION_TRANSACTED)) {
      sendTexts(transacted, "kept");
      transacted.commit();
      sendTexts(transacted, "dropped");
    }
    assertEquals(List.of("kept"), drainQueue());
  }

  @Test
  void clientAcknowledgeConsumesAllReceivedMessages() throws Exception {
    sendTexts("a", "b", "c");
    try (Session clientAcknowledgeSession = connection.createSession(Session.CLIENT_ACKNOWLEDGE)) {
      MessageConsumer consumer = clientAcknowledgeSession.createConsumer(queue);
      Message first = consumer.receiveNoWait();
      consumer.receiveNoWait();
      first.acknowledge();
      assertEquals("c", getText(consumer.receiveNoWait()));
      clientAcknowledgeSession.recover();
      assertEquals("c", getText(consumer.receiveNoWait()));
    }
    assertEquals(List.of("c"), drainQueue());
  }

  @Test
  void synchronizationsRunOnlyForTheirTransaction() throws Exception {
    TransactionContext context = session.getTransactionContext();
    context.begin();
    context.addSynchronization(new RecordingSynchronization(calls));
    context.commit();
    context.begin();
    context.addSynchronization(new RecordingSynchronization(calls));
    context.rollback();
    context.begin();
    context.addSynchronization(new RecordingSynchronization(calls));
    session.close();
    assertEquals(
        List.of(
            "beforeEnd",
            "beforeCommit",
            "afterCommit",
            "beforeEnd",
            "afterRollback",
            "afterRollback"),
        calls);
  }

  @Test
  void synchronizationThatThrowsBeforeCommitRollsBack() throws Exception {
    TransactionContext context = session.getTransactionContext();
    context.begin();
    sendTexts("vetoed");
    context.addSynchronization(RecordingSynchronization.withFailingBeforeCommit(calls));
    assertThrows(TransactionRolledBackException.class, context::commit);
    assertEquals(List.of("beforeEnd", "afterRollback"), calls);
    assertEquals(List.of(), drainQueue());
  }

  @Test
  void commitWithoutTransactionThrowsAndSkipsSynchronizations() {
    session.getTransactionContext().addSynchronization(new RecordingSynchronization(calls));
    assertThrowsWithMessage(IllegalStateException.class, "no transaction is open", session::commit);
    assertEquals(List.of(), calls);
  }
}
