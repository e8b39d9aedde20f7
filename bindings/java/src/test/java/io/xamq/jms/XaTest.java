package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.IllegalStateException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.TransactionInProgressException;
import jakarta.jms.XAConnection;
import jakarta.jms.XAJMSContext;
import jakarta.jms.XASession;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.Test;

class XaTest extends Fixture {
  private final Xid xid = PlainXid.fromNumber(1);

  private XAResource getResource() {
    return session.getTransactionContext();
  }

  private void sendInBranch(String text) throws Exception {
    getResource().start(xid, XAResource.TMSUCCESS);
    sendTexts(text);
    getResource().end(xid, XAResource.TMSUCCESS);
  }

  @Test
  void activeMqStyleProgramCommitsInTwoPhases() throws Exception {
    sendInBranch("paid");
    assertEquals(0, getResource().prepare(xid));
    assertEquals(List.of(), drainQueue());
    getResource().commit(xid, false);
    assertEquals(List.of("paid"), drainQueue());
  }

  @Test
  void recoverListsBranchesOnlyAtScanStart() throws Exception {
    sendInBranch("in doubt");
    getResource().prepare(xid);
    reopenStore();
    Xid[] recovered = getResource().recover(XAResource.TMSTARTRSCAN);
    assertEquals(1, recovered.length);
    assertEquals(1, recovered[0].getFormatId());
    assertArrayEquals(xid.getGlobalTransactionId(), recovered[0].getGlobalTransactionId());
    assertArrayEquals(xid.getBranchQualifier(), recovered[0].getBranchQualifier());
    assertArrayEquals(
        recovered, getResource().recover(XAResource.TMSTARTRSCAN | XAResource.TMENDRSCAN));
    assertEquals(0, getResource().recover(XAResource.TMNOFLAGS).length);
    assertEquals(0, getResource().recover(XAResource.TMENDRSCAN).length);
    assertXaError(XAException.XAER_INVAL, () -> getResource().recover(XAResource.TMJOIN));
    getResource().rollback(recovered[0]);
    assertEquals(List.of(), drainQueue());
  }

  @Test
  void xaExceptionsHaveCodeAndMessage() throws Exception {
    XAResource resource = getResource();
    assertXaError(XAException.XAER_INVAL, () -> resource.start(null, 0));
    assertXaError(XAException.XAER_INVAL, () -> resource.start(new PlainXid(1, null, null), 0));
    assertXaError(
        XAException.XAER_INVAL, () -> resource.start(new PlainXid(1, new byte[65], null), 0));
    Xid oversizedXid = new PlainXid(1, new byte[1], new byte[1 << 20]);
    assertXaError(XAException.XAER_INVAL, () -> resource.start(oversizedXid, 0));
    assertXaError(XAException.XAER_INVAL, () -> resource.start(xid, 12345));
    assertXaError(XAException.XAER_NOTA, () -> resource.rollback(xid));
    assertXaError(XAException.XAER_NOTA, () -> resource.forget(xid));
    sendInBranch("unprepared");
    assertXaError(XAException.XAER_DUPID, () -> resource.start(xid, 0));
    assertXaError(XAException.XAER_PROTO, () -> resource.commit(xid, false));
    session.getTransactionContext().begin();
    assertXaError(XAException.XAER_OUTSIDE, () -> resource.start(xid, XAResource.TMJOIN));
    closeStore();
    assertXaError(XAException.XAER_RMFAIL, () -> resource.commit(xid, true));
    assertXaError(XAException.XAER_RMFAIL, () -> resource.recover(XAResource.TMSTARTRSCAN));
  }

  @Test
  void emptyBranchVotesReadOnly() throws Exception {
    getResource().start(xid, XAResource.TMNOFLAGS);
    getResource().end(xid, XAResource.TMSUCCESS);
    assertEquals(XAResource.XA_RDONLY, getResource().prepare(xid));
  }

  @Test
  void timeoutIsKeptUntilZeroRestoresTheDefault() throws Exception {
    assertTrue(getResource().setTransactionTimeout(7));
    assertXaError(XAException.XAER_INVAL, () -> getResource().setTransactionTimeout(-1));
    assertEquals(7, getResource().getTransactionTimeout());
    assertTrue(getResource().setTransactionTimeout(0));
    assertEquals(300, getResource().getTransactionTimeout());
  }

  @Test
  void isSameRmIsTrueOnlyForSameStore() throws Exception {
    try (var equivalentPathFactory = new XamqConnectionFactory(url + "/../store");
        var other = new XamqConnectionFactory("mem:other");
        XAJMSContext same = equivalentPathFactory.createXAContext();
        XAJMSContext different = other.createXAContext()) {
      assertTrue(getResource().isSameRM(same.getXAResource()));
      assertFalse(getResource().isSameRM(different.getXAResource()));
      assertFalse(getResource().isSameRM(null));
      assertSame(same.getXAResource(), same.getXAResource());
    }
  }

  @Test
  void xaSessionRequiresBranchAndResourceOutlivesSession() throws Exception {
    try (XAConnection xaConnection = factory.createXAConnection()) {
      XASession xaSession = xaConnection.createXASession();
      assertTrue(xaSession.getTransacted());
      assertThrowsWithMessage(
          IllegalStateException.class,
          "only inside a transaction",
          () -> sendTexts(xaSession, "escaped"));
      XAResource resource = xaSession.getXAResource();
      resource.start(xid, XAResource.TMNOFLAGS);
      sendTexts(xaSession.getSession(), "inside");
      assertThrows(TransactionInProgressException.class, xaSession::commit);
      assertThrows(TransactionInProgressException.class, xaSession::rollback);
      xaSession.close();
      resource.end(xid, XAResource.TMSUCCESS);
      resource.commit(xid, true);
      sendTexts(xaConnection.createSession(), "ordinary");
    }
    assertEquals(List.of("inside", "ordinary"), drainQueue());
  }

  @Test
  void xaAutoAcknowledgeAllowsSendOutsideBranch() throws Exception {
    factory.setXaAutoAcknowledge(true);
    try (XAConnection xaConnection = factory.createXAConnection()) {
      XASession xaSession = xaConnection.createXASession();
      assertFalse(xaSession.getTransacted());
      sendTexts(xaSession, "outside");
      xaSession.getXAResource().start(xid, XAResource.TMNOFLAGS);
      assertTrue(xaSession.getTransacted());
      sendTexts(xaSession, "inside");
      xaSession.getXAResource().end(xid, XAResource.TMFAIL);
      assertXaError(XAException.XA_RBROLLBACK, () -> xaSession.getXAResource().prepare(xid));
    }
    assertEquals(List.of("outside"), drainQueue());
  }

  @Test
  void endAbortsReceiveBlockedInBranch() throws Exception {
    MessageConsumer consumer = session.createConsumer(queue);
    getResource().start(xid, XAResource.TMNOFLAGS);
    var receive = new FutureTask<>(() -> captureOutcome(consumer::receive));
    startBlockedReceive(receive);
    getResource().end(xid, XAResource.TMFAIL);
    getResource().rollback(xid);
    assertInstanceOf(IllegalStateException.class, receive.get());
  }

  @Test
  void synchronizationsRunWhenAnotherResourceCommits() throws Exception {
    List<String> calls = new ArrayList<>();
    getResource().start(xid, XAResource.TMNOFLAGS);
    session.getTransactionContext().addSynchronization(new RecordingSynchronization(calls));
    sendTexts("paid");
    getResource().end(xid, XAResource.TMSUCCESS);
    XAResource other = connection.createSession().getTransactionContext();
    other.prepare(xid);
    other.prepare(xid);
    other.commit(xid, false);
    assertEquals(List.of("beforeEnd", "beforeCommit", "afterCommit"), calls);
  }

  @Test
  void synchronizationThatThrowsBeforePrepareRollsTheBranchBack() throws Exception {
    List<String> calls = new ArrayList<>();
    getResource().start(xid, XAResource.TMNOFLAGS);
    session
        .getTransactionContext()
        .addSynchronization(RecordingSynchronization.withFailingBeforeCommit(calls));
    sendTexts("vetoed");
    getResource().end(xid, XAResource.TMSUCCESS);
    assertXaError(XAException.XA_RBROLLBACK, () -> getResource().prepare(xid));
    assertXaError(XAException.XAER_NOTA, () -> getResource().rollback(xid));
    assertEquals(List.of("beforeEnd", "afterRollback"), calls);
  }
}
