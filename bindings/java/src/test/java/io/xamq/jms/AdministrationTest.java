package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Destination;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.logging.Logger;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.Test;

class AdministrationTest extends Fixture {
  @Test
  void statisticsReflectContentsPurgeAndDelete() throws Exception {
    Administration administration = connection.getAdministration();
    sendTexts("consumed", "held", "waiting 1", "waiting 2", "waiting 3");
    session.createConsumer(queue).receiveNoWait();
    Session unacknowledgedSession = connection.createSession(Session.CLIENT_ACKNOWLEDGE);
    unacknowledgedSession.createConsumer(queue).receiveNoWait();

    Statistics statistics = administration.statistics();
    DestinationStatistics row = statistics.of(queue).orElseThrow();
    Message oldest = administration.contents(queue).next();
    assertEquals("held", getText(oldest));
    var sent = Optional.of(Instant.ofEpochMilli(oldest.getJMSTimestamp()));
    assertEquals(
        new DestinationStatistics(
            queue,
            3,
            0,
            1,
            row.sizeBytes(),
            2,
            sent,
            5,
            1,
            0,
            0,
            0,
            Optional.empty(),
            Optional.empty(),
            false,
            false),
        row);
    assertTrue(row.sizeBytes() > 0 && statistics.diskTotalBytes() > statistics.diskQueuedBytes());

    assertEquals(3, administration.purge(queue));
    assertEquals(
        "InUse",
        assertThrows(JMSException.class, () -> administration.delete(queue)).getErrorCode());
    unacknowledgedSession.close();
    session.close();
    administration.delete(queue);
    assertEquals(Optional.empty(), administration.statistics().of(queue));
  }

  @Test
  void purgeAcceptsDurableSubscriptionAddress() throws Exception {
    Topic news = session.createTopic("news");
    session.createSharedDurableConsumer(news, "archive").close();
    session.createProducer(news).send(session.createMessage());
    Administration administration = connection.getAdministration();
    Destination subscription = administration.subscription(null, "archive");
    assertEquals(1, administration.statistics().of(subscription).orElseThrow().depth());
    assertEquals(1, administration.purge(subscription));
  }

  @Test
  void statisticsReportSubscriptionSettings() throws Exception {
    Topic news = session.createTopic("news");
    session.createSharedDurableConsumer(news, "archive");
    try (JMSContext context = factory.createContext()) {
      context.setClientID("desk");
      context.createDurableConsumer(news, "urgent", "JMSPriority > 7", true);
    }
    assertEquals(
        List.of(Optional.of(news), Optional.empty(), true, false),
        getSubscriptionSettings(null, "archive"));
    assertEquals(
        List.of(Optional.of(news), Optional.of("JMSPriority > 7"), false, true),
        getSubscriptionSettings("desk", "urgent"));
  }

  private List<Object> getSubscriptionSettings(String clientId, String name) throws JMSException {
    Administration administration = connection.getAdministration();
    Destination subscription = administration.subscription(clientId, name);
    DestinationStatistics row = administration.statistics().of(subscription).orElseThrow();
    assertEquals(Optional.empty(), row.oldestTimestamp());
    return List.of(row.topic(), row.selector(), row.shared(), row.noLocal());
  }

  @Test
  void heuristicCommitIsLoggedAndReportedUntilForget() throws Exception {
    BlockingQueue<String> warnings = new LinkedBlockingQueue<>();
    Logger logger = Logger.getLogger("io.xamq");
    logger.setFilter(entry -> !warnings.add(entry.getLevel() + " " + entry.getMessage()));
    Administration administration = connection.getAdministration();
    XAResource resource = session.getTransactionContext();
    Xid xid = PlainXid.fromNumber(1);
    resource.start(xid, XAResource.TMNOFLAGS);
    sendTexts("a", "b");
    resource.end(xid, XAResource.TMSUCCESS);
    resource.prepare(xid);

    BranchReport report = administration.branches().get(0);
    assertEquals(
        List.of("1:01:02", BranchReport.State.PREPARED, Map.of(queue, 2L), Map.of()),
        List.of(report.xid().toString(), report.state(), report.sends(), report.receives()));
    try {
      administration.forceCommit(report.xid());
      assertTrue(awaitEvent(warnings).startsWith("WARNING an operator forced branch 1:01:02"));
    } finally {
      logger.setFilter(null);
    }
    assertEquals(BranchReport.State.FORCED_COMMIT, administration.branches().get(0).state());
    assertXaError(XAException.XA_HEURCOM, () -> resource.rollback(xid));
    administration.forget(xid);
    assertXaError(XAException.XAER_NOTA, () -> administration.forceRollback(xid));
    assertEquals(List.of("a", "b"), drainQueue());
  }

  @Test
  void backupOpensAsStore() throws Exception {
    sendTexts("saved");
    Path copy = directory.resolve("copy");
    connection.getAdministration().backup(copy);
    try (var restored = new XamqConnectionFactory(copy.toString());
        JMSContext context = restored.createContext()) {
      assertEquals("saved", context.createConsumer(queue).receiveBodyNoWait(String.class));
    }
  }

  @Test
  void factoryKeepsStoreOpenBetweenConnections() throws Exception {
    connection.close();
    for (int index = 0; index < 100; index++) {
      try (JMSContext shortLivedContext = factory.createContext()) {
        shortLivedContext.createProducer().send(queue, "brief");
      }
    }
    // Totals count from when the store was opened.
    connection = factory.createConnection();
    assertEquals(
        100, connection.getAdministration().statistics().of(queue).orElseThrow().enqueued());
    reopenStore();
    DestinationStatistics row = connection.getAdministration().statistics().of(queue).orElseThrow();
    assertEquals(List.of(100L, 0L), List.of(row.depth(), row.enqueued()));
  }
}
