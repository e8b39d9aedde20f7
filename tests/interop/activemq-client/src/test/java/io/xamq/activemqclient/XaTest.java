package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.NO_ADVISORIES;
import static io.xamq.activemqclient.Jms.NO_PREFETCH;
import static io.xamq.activemqclient.Jms.NO_REDELIVERY_DELAY;
import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.awaitRoundTrip;
import static io.xamq.activemqclient.Jms.receiveMessage;
import static io.xamq.activemqclient.Jms.sendFailingMessage;
import static io.xamq.activemqclient.Jms.sendTexts;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static javax.transaction.xa.XAResource.TMJOIN;
import static javax.transaction.xa.XAResource.TMNOFLAGS;
import static javax.transaction.xa.XAResource.TMRESUME;
import static javax.transaction.xa.XAResource.TMSTARTRSCAN;
import static javax.transaction.xa.XAResource.TMSUCCESS;
import static javax.transaction.xa.XAResource.TMSUSPEND;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.xamq.activemqclient.Broker.Signal;
import io.xamq.activemqclient.XamqOnly.Feature;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.TransactionContext;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests XA through the client's XAResource, which the cache and the pool do not expose. */
@Clients({Client.TCP, Client.FAILOVER})
class XaTest extends AbstractBrokerTest {
  private final Xid xid = createUniqueXid();
  private final Xid nextXid = createUniqueXid();

  /** Returns a unique Xid, because tests share a broker and the client's static Xid tables. */
  private static Xid createUniqueXid() {
    return new PlainXid(1, createUniqueName().getBytes(UTF_8), new byte[] {0x02});
  }

  private XAConnection connectXa() throws Exception {
    String url = client.buildUrl(getBroker().getUrl(), NO_ADVISORIES, NO_REDELIVERY_DELAY);
    XAConnection connection = new ActiveMQXAConnectionFactory(url).createXAConnection();
    closeAfterTest(connection).start();
    return connection;
  }

  private XASession openXaSession() throws Exception {
    return connectXa().createXASession();
  }

  private XAResource sendInBranch(XASession session, String text, int flags) throws Exception {
    XAResource resource = session.getXAResource();
    resource.start(xid, flags);
    sendTexts(session, queue, text);
    resource.end(xid, TMSUCCESS);
    return resource;
  }

  private static void receiveInBranch(
      XAResource resource, Xid xid, MessageConsumer consumer, String... labels) throws Exception {
    resource.start(xid, TMNOFLAGS);
    assertReceives(consumer, labels);
    resource.end(xid, TMSUCCESS);
  }

  /**
   * Heuristically rolls back the prepared branch {@link #xid}, then forgets it on {@code resource}.
   */
  private void rollBackHeuristically(XAResource resource) throws Exception {
    String xidText = "1:" + HexFormat.of().formatHex(xid.getGlobalTransactionId()) + ":02";
    getBroker().runXamqCommand("xa", "rollback", getBroker().getStoreUrl(), xidText);
    assertXaError(XAException.XA_HEURRB, () -> resource.commit(xid, false));
    resource.forget(xid);
  }

  private static void assertXaError(int code, Executable call) {
    assertEquals(code, assertThrows(XAException.class, call).errorCode);
  }

  /**
   * Receives {@code text} in a branch, which is prepared and rolled back without notifying the
   * client.
   */
  private void receiveWithMissedRollback(XAResource resource, MessageConsumer consumer, String text)
      throws Exception {
    receiveInBranch(resource, xid, consumer, text);
    resource.prepare(xid);
    rollBackHeuristically(resource);
  }

  @Test
  void autoAcknowledgeSessionSupportsTwoPhaseCommit() throws Exception {
    ActiveMQSession session = (ActiveMQSession) connect().createSession(false, AUTO_ACKNOWLEDGE);
    MessageProducer producer = session.createProducer(queue);
    producer.setDeliveryMode(DeliveryMode.PERSISTENT);
    TransactionContext context = session.getTransactionContext();
    context.start(xid, XAResource.TMSUCCESS);
    producer.send(session.createTextMessage("paid"));
    context.end(xid, XAResource.TMSUCCESS);
    assertEquals(0, context.prepare(xid));
    assertDrains(queue);
    context.commit(xid, false);
    assertDrains(queue, "paid");
  }

  @Test
  @Clients(Client.TCP)
  void preparedBranchSurvivesSigkill() throws Exception {
    Broker broker = createDedicatedBroker().start();
    enqueueTexts("taken");
    XASession session = openXaSession();
    session.getXAResource().start(xid, TMNOFLAGS);
    assertReceives(session.createConsumer(queue), "taken");
    session.getXAResource().end(xid, TMSUSPEND);
    sendInBranch(session, "given", TMRESUME).prepare(xid);
    broker.restart(Signal.SIGKILL);
    assertDrains(queue);
    XAResource resource = openXaSession().getXAResource();
    Xid[] recovered = resource.recover(TMSTARTRSCAN);
    assertEquals(1, recovered.length);
    assertArrayEquals(xid.getBranchQualifier(), recovered[0].getBranchQualifier());
    resource.commit(recovered[0], false);
    assertEquals(0, resource.recover(TMSTARTRSCAN).length);
    assertDrains(queue, "given");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void rollbackRedeliversOnceToSameConsumer(boolean prepare) throws Exception {
    enqueueTexts("a");
    XAConnection connection = connectXa();
    XASession session = connection.createXASession();
    XAResource resource = session.getXAResource();
    MessageConsumer consumer = session.createConsumer(queue);
    receiveInBranch(resource, xid, consumer, "a");
    if (prepare) {
      resource.prepare(xid);
    }
    openXaSession().getXAResource().rollback(xid);
    assertDrains(queue);
    receiveInBranch(resource, nextXid, consumer, "a*");
    resource.commit(nextXid, true);
    connection.close();
    assertDrains(queue);
  }

  @Test
  void rollbackRequeuesPreparedReceiveOfClosedConsumer() throws Exception {
    enqueueTexts("a");
    XAConnection connection = connectXa();
    XASession session = connection.createXASession();
    session.getXAResource().start(xid, TMNOFLAGS);
    assertReceives(session.createConsumer(queue), "a");
    session.getXAResource().end(xid, TMSUCCESS);
    session.getXAResource().prepare(xid);
    connection.close();
    assertDrains(queue);
    openXaSession().getXAResource().rollback(xid);
    assertDrains(queue, "a*");
  }

  @Test
  void connectionsToSameBrokerJoinOneBranch() throws Exception {
    XAResource first = sendInBranch(openXaSession(), "one", TMNOFLAGS);
    XAResource second = sendInBranch(openXaSession(), "two", TMJOIN);
    assertTrue(first.isSameRM(second));
    first.commit(xid, true);
    assertDrains(queue, "one", "two");
  }

  @Test
  void emptyBranchVotesReadOnly() throws Exception {
    XAResource resource = openXaSession().getXAResource();
    resource.start(xid, TMNOFLAGS);
    resource.end(xid, TMSUCCESS);
    assertEquals(XAResource.XA_RDONLY, resource.prepare(xid));
  }

  @Test
  void invalidCallsReturnXaErrorCodes() throws Exception {
    XASession session = openXaSession();
    XAResource resource = session.getXAResource();
    assertXaError(XAException.XAER_NOTA, () -> resource.commit(xid, false));
    assertXaError(
        selectExpected(Difference.XA_ERROR_CODES, XAException.XAER_RMFAIL, XAException.XAER_INVAL),
        () -> resource.prepare(new PlainXid(1, new byte[65], new byte[0])));
    sendInBranch(session, "x", TMNOFLAGS);
    assertXaError(XAException.XAER_PROTO, () -> resource.commit(xid, false));
  }

  @Test
  void forgetRejectsPreparedBranch() throws Exception {
    XAResource resource = sendInBranch(openXaSession(), "x", TMNOFLAGS);
    resource.prepare(xid);
    if (expectsClassic(Difference.XA_FORGET)) {
      resource.forget(xid);
      assertXaError(XAException.XAER_NOTA, () -> resource.commit(xid, false));
      assertDrains(queue);
    } else {
      assertXaError(XAException.XAER_NOTA, () -> resource.forget(xid));
      resource.commit(xid, false);
      assertDrains(queue, "x");
    }
  }

  @Test
  void sendCannotJoinPreparedBranch() throws Exception {
    XASession session = openXaSession();
    XAResource resource = sendInBranch(session, "x", TMNOFLAGS);
    resource.prepare(xid);
    if (expectsClassic(Difference.XA_JOIN_AFTER_PREPARE)) {
      sendInBranch(session, "too late", TMJOIN);
    } else {
      assertXaError(XAException.XAER_PROTO, () -> sendInBranch(session, "too late", TMJOIN));
    }
    resource.commit(xid, false);
    assertDrains(
        queue,
        selectExpected(
            Difference.XA_JOIN_AFTER_PREPARE, new String[] {"too late"}, new String[] {"x"}));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void failedSendFailsPrepareAndRedeliversReceives(boolean prepare) throws Exception {
    enqueueTexts("a", "b");
    XASession session = openXaSession();
    XAResource resource = session.getXAResource();
    MessageConsumer consumer = session.createConsumer(queue);
    resource.start(xid, TMNOFLAGS);
    assertReceives(consumer, "a");
    sendTexts(session, queue, "lost with the rest");
    sendFailingMessage(session);
    resource.end(xid, TMSUCCESS);
    if (!prepare) {
      resource.rollback(xid);
    } else if (expectsClassic(Difference.FAILED_SEND_IN_TRANSACTION)) {
      assertEquals(XAResource.XA_OK, resource.prepare(xid));
      resource.rollback(xid);
    } else {
      assertXaError(XAException.XA_RBOTHER, () -> resource.prepare(xid));
    }
    receiveInBranch(resource, xid, consumer, "a*", "b");
    resource.commit(xid, true);
    assertDrains(queue);
  }

  /** Excludes {@code failover:} clients, which would reject the redelivery as a duplicate. */
  @Test
  @Clients(Client.TCP)
  void receiveInAlreadyPreparedBranchIsRequeued() throws Exception {
    enqueueTexts("a");
    XASession session = openXaSession();
    XAResource resource = session.getXAResource();
    sendInBranch(openXaSession(), "x", TMNOFLAGS).prepare(xid);
    MessageConsumer consumer = session.createConsumer(queue);
    resource.start(xid, TMJOIN);
    assertReceives(consumer, "a");
    if (expectsClassic(Difference.XA_JOIN_AFTER_PREPARE)) {
      resource.end(xid, TMSUCCESS);
    } else {
      assertXaError(XAException.XAER_PROTO, () -> resource.end(xid, TMSUCCESS));
    }
    resource.rollback(xid);
    receiveInBranch(resource, nextXid, consumer, "a*");
    resource.commit(nextXid, true);
  }

  @Test
  @XamqOnly(Feature.HEURISTIC_OUTCOME)
  void heuristicOutcomeIsReportedUntilForget() throws Exception {
    XAResource resource = sendInBranch(openXaSession(), "x", TMNOFLAGS);
    resource.prepare(xid);
    rollBackHeuristically(resource);
    for (Xid listed : resource.recover(TMSTARTRSCAN)) {
      assertFalse(Arrays.equals(xid.getGlobalTransactionId(), listed.getGlobalTransactionId()));
    }
    assertDrains(queue);
  }

  @Test
  @XamqOnly(Feature.HEURISTIC_OUTCOME)
  void branchAfterMissedRollbackFailsAndRedeliversBothMessages() throws Exception {
    enqueueTexts("a", "b");
    XAConnection connection = connectXa();
    XASession session = connection.createXASession();
    XAResource resource = session.getXAResource();
    MessageConsumer consumer = session.createConsumer(queue);
    receiveWithMissedRollback(resource, consumer, "a");
    receiveInBranch(resource, nextXid, consumer, "b");
    assertXaError(XAException.XA_RBOTHER, () -> resource.prepare(nextXid));
    receiveInBranch(resource, xid, consumer, "a*", "b*");
    resource.commit(xid, true);
    connection.close();
    assertDrains(queue);
  }

  @Test
  @XamqOnly(Feature.HEURISTIC_OUTCOME)
  void autoAcknowledgeAfterMissedRollbackConsumesOnlyNewMessage() throws Exception {
    enqueueTexts("a", "b");
    ActiveMQSession session = (ActiveMQSession) openSession(AUTO_ACKNOWLEDGE, NO_PREFETCH);
    TransactionContext context = session.getTransactionContext();
    MessageConsumer consumer = session.createConsumer(queue);
    receiveWithMissedRollback(context, consumer, "a");
    assertReceives(consumer, "b");
    assertDrains(queue, "a*");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  @XamqOnly(Feature.HEURISTIC_OUTCOME)
  void acknowledgeWithoutReceiveAfterMissedRollbackLosesNoMessage(boolean byExpiry)
      throws Exception {
    enqueueTexts("a");
    ActiveMQSession session = (ActiveMQSession) openSession(AUTO_ACKNOWLEDGE, NO_REDELIVERY_DELAY);
    TransactionContext context = session.getTransactionContext();
    ActiveMQMessageConsumer consumer = (ActiveMQMessageConsumer) session.createConsumer(queue);
    receiveWithMissedRollback(context, consumer, "a");
    if (byExpiry) {
      Message expiring = session.createMessage();
      session.createProducer(queue).send(expiring, DeliveryMode.PERSISTENT, 4, 1000);
      while (System.currentTimeMillis() <= expiring.getJMSExpiration()) {
        Thread.sleep(50);
      }
      assumeTrue(consumer.getMessageSize() == 1, "the message expired before its dispatch");
      context.start(nextXid, TMNOFLAGS);
      assertNull(consumer.receiveNoWait());
      context.end(nextXid, TMSUCCESS);
      assertXaError(XAException.XA_RBOTHER, () -> context.commit(nextXid, true));
    }
    consumer.close();
    assertDrains(queue, "a*");
  }

  @Test
  void endSucceedsAfterRollbackOfActiveBranch() throws Exception {
    enqueueTexts("a");
    XASession session = openXaSession();
    XAResource resource = session.getXAResource();
    MessageConsumer consumer = session.createConsumer(queue);
    resource.start(xid, TMNOFLAGS);
    assertReceives(consumer, "a");
    resource.rollback(xid);
    sendTexts(session, queue, "too late");
    resource.end(xid, TMSUCCESS);
    assertXaError(
        selectExpected(
            Difference.XA_ERROR_CODES, XAException.XAER_RMFAIL, XAException.XA_RBROLLBACK),
        () -> resource.prepare(xid));
    receiveInBranch(resource, nextXid, consumer, "a*");
    resource.commit(nextXid, true);
    assertDrains(queue);
  }

  @Test
  @XamqOnly(Feature.HEURISTIC_OUTCOME)
  @Clients(Client.FAILOVER)
  void missedRollbackDuringFailoverLosesNoMessage() throws Exception {
    enqueueTexts("a");
    XAConnection connection = connectXa();
    XASession session = connection.createXASession();
    XAResource resource = session.getXAResource();
    MessageConsumer consumer = session.createConsumer(queue);
    receiveWithMissedRollback(resource, consumer, "a");
    forceReconnect(connection);
    enqueueTexts("b");
    receiveInBranch(resource, nextXid, consumer, "b");
    assertXaError(XAException.XA_RBOTHER, () -> resource.commit(nextXid, true));
    receiveInBranch(resource, nextXid, consumer, "a*", "b*");
    resource.commit(nextXid, true);
    connection.close();
    assertDrains(queue);
  }

  @Test
  void receiveAfterMissedCommitCannotCommitTwice() throws Exception {
    enqueueTexts("a", "b");
    XAConnection connection = connectXa();
    XASession session = connection.createXASession();
    XAResource resource = session.getXAResource();
    MessageConsumer consumer = session.createConsumer(queue);
    receiveInBranch(resource, xid, consumer, "a");
    // A second xa start makes the client discard its synchronizations for the branch.
    sendInBranch(session, "c", TMJOIN).commit(xid, true);
    receiveInBranch(resource, xid, consumer, "b");
    resource.rollback(xid);
    receiveInBranch(resource, xid, consumer, "a*", "b*");
    if (expectsClassic(Difference.XA_MISSED_COMMIT)) {
      resource.commit(xid, true);
    } else {
      assertXaError(XAException.XA_RBOTHER, () -> resource.commit(xid, true));
    }
    consumer.close();
    assertDrains(queue, "b*", "c");
  }

  @Test
  @Clients(Client.FAILOVER)
  void endedBranchReplayedAfterFailoverIsNotDuplicated() throws Exception {
    XAConnection connection = connectXa();
    XAResource resource = sendInBranch(connection.createXASession(), "once at most", TMNOFLAGS);
    forceReconnect(connection);
    if (expectsClassic(Difference.XA_FAILOVER)) {
      resource.prepare(xid);
      resource.commit(xid, false);
      assertDrains(queue, "once at most");
    } else {
      assertXaError(XAException.XA_RBROLLBACK, () -> resource.prepare(xid));
      assertDrains(queue);
    }
  }

  @Test
  @Clients(Client.FAILOVER)
  void preparedBranchReplayedAfterFailoverCommitsOnce() throws Exception {
    XAConnection connection = connectXa();
    XAResource resource = sendInBranch(connection.createXASession(), "once", TMNOFLAGS);
    resource.prepare(xid);
    forceReconnect(connection);
    resource.commit(xid, false);
    assertDrains(queue, "once");
  }

  @Test
  @Clients(Client.FAILOVER)
  void committedBranchReplayedAfterFailoverIsNotReapplied() throws Exception {
    XAConnection connection = connectXa();
    XASession session = connection.createXASession();
    XAResource resource = sendInBranch(session, "once", TMNOFLAGS);
    resource.prepare(xid);
    // To the first connection, this is a commit whose response was lost.
    openXaSession().getXAResource().commit(xid, false);
    forceReconnect(connection);
    assertXaError(XAException.XAER_NOTA, () -> resource.commit(xid, false));
    sendInBranch(session, "next", TMNOFLAGS).commit(xid, true);
    assertDrains(queue, "once", "next");
  }

  @Test
  void endedBranchSurvivesConnectionClose() throws Exception {
    XAConnection connection = connectXa();
    sendInBranch(connection.createXASession(), "x", TMNOFLAGS);
    connection.close();
    XAResource resource = openXaSession().getXAResource();
    if (expectsClassic(Difference.XA_CLOSE_AFTER_END)) {
      assertXaError(XAException.XAER_NOTA, () -> resource.commit(xid, true));
      assertDrains(queue);
    } else {
      resource.commit(xid, true);
      assertDrains(queue, "x");
    }
  }

  /** The message is redelivered to its consumer, whose duplicate check sends a poison ack. */
  @Test
  @Clients(Client.FAILOVER)
  @XamqOnly(Feature.HEURISTIC_OUTCOME)
  void redeliveryAfterMissedRollbackIsNotDeadLettered() throws Exception {
    enqueueTexts("a");
    ActiveMQSession session = (ActiveMQSession) openSession(AUTO_ACKNOWLEDGE);
    MessageConsumer consumer = session.createConsumer(queue);
    receiveWithMissedRollback(session.getTransactionContext(), consumer, "a");
    for (String text : List.of("b", "c", "d")) {
      enqueueTexts(text);
      receiveMessage(consumer);
      awaitRoundTrip(session);
    }
    assertDeadLetters(queue);
    assertDrains(queue, "a*");
  }
}
