package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.xamq.internal.codec.XamqXid;
import jakarta.jms.JMSException;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Checks that a branch's synchronizations are retained exactly while the branch exists. */
class BranchSynchronizationTest extends Fixture {
  private final List<String> calls = new ArrayList<>();
  private final List<WeakReference<Synchronization>> registered = new ArrayList<>();
  private final Xid xid = PlainXid.fromNumber(0);
  private XamqConnection remoteConnection;

  @Override
  String getUrlOptions() {
    return "?listen=tcp://127.0.0.1:0";
  }

  @AfterEach
  void closeRemoteConnection() throws JMSException {
    if (remoteConnection != null) {
      remoteConnection.close();
    }
  }

  private void useTcpSession() throws JMSException {
    String address = connection.getAdministration().listenAddress().orElseThrow();
    remoteConnection = new XamqConnectionFactory("tcp://" + address).createConnection();
    session = remoteConnection.createSession();
  }

  private XAResource getResource() {
    return session.getTransactionContext();
  }

  private void runBranch(Xid branch) throws JMSException, XAException {
    var synchronization = new RecordingSynchronization(calls);
    registered.add(new WeakReference<>(synchronization));
    getResource().start(branch, XAResource.TMNOFLAGS);
    session.getTransactionContext().addSynchronization(synchronization);
    sendTexts("paid");
    getResource().end(branch, XAResource.TMSUCCESS);
  }

  /**
   * Rolls {@code branch} back without {@link TransactionContext}, as C code or another process
   * does.
   */
  private void rollBackThroughNativeCall(Xid branch) throws XAException {
    connection.handle.rollbackBranch(XamqXid.copyOf(branch));
  }

  private long countRetainedSynchronizations() {
    System.gc();
    return registered.stream().filter(reference -> reference.get() != null).count();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void externallyCompletedBranchesArePruned(boolean overTcp) throws Exception {
    if (overTcp) {
      useTcpSession();
    }
    Xid prepared = PlainXid.fromNumber(1);
    runBranch(xid);
    runBranch(prepared);
    getResource().prepare(prepared);
    for (int index = 2; index < 200; index++) {
      Xid branch = PlainXid.fromNumber(index);
      runBranch(branch);
      if (overTcp) {
        getResource().prepare(branch);
      }
      rollBackThroughNativeCall(branch);
    }
    assertTrue(
        countRetainedSynchronizations() <= 64, "retained " + countRetainedSynchronizations());
    getResource().recover(XAResource.TMSTARTRSCAN);
    assertEquals(2, countRetainedSynchronizations());

    calls.clear();
    getResource().commit(xid, true);
    getResource().commit(prepared, false);
    assertEquals(List.of("beforeCommit", "afterCommit", "afterCommit"), calls);
    assertEquals(0, countRetainedSynchronizations());
  }

  @Test
  void closePrunesCompletedBranchesAndRetainsInDoubtBranches() throws Exception {
    Xid completed = PlainXid.fromNumber(1);
    runBranch(completed);
    rollBackThroughNativeCall(completed);
    runBranch(xid);
    getResource().prepare(xid);
    connection.close();
    session = (connection = factory.createConnection()).createSession();
    assertEquals(1, countRetainedSynchronizations());
    calls.clear();
    getResource().commit(xid, false);
    assertEquals(List.of("afterCommit"), calls);
  }

  @Test
  void closingEmbeddedStoreReleasesInDoubtSynchronizations() throws Exception {
    runBranch(xid);
    getResource().prepare(xid);
    closeStore();
    assertEquals(0, countRetainedSynchronizations());
  }

  @Test
  void synchronizationsSurviveAReconnectToABroker() throws Exception {
    useTcpSession();
    runBranch(xid);
    getResource().prepare(xid);
    remoteConnection.close();
    useTcpSession();
    calls.clear();
    getResource().commit(xid, false);
    assertEquals(List.of("afterCommit"), calls);
  }

  @Test
  void branchesOfRestartedBrokersDoNotAccumulate() throws Exception {
    for (int index = 0; index < 20; index++) {
      useTcpSession();
      runBranch(PlainXid.fromNumber(index));
      getResource().prepare(PlainXid.fromNumber(index));
      reopenStore();
      remoteConnection.close();
    }
    assertEquals(16, countRetainedSynchronizations());
  }

  @Test
  void forgetFreesAHeuristicallyCompletedBranch() throws Exception {
    runBranch(xid);
    getResource().prepare(xid);
    connection.getAdministration().forceCommit(xid);
    connection.getAdministration().forget(xid);
    assertEquals(0, countRetainedSynchronizations());
  }

  @Test
  void reusedXidDoesNotInheritSynchronizations() throws Exception {
    runBranch(xid);
    rollBackThroughNativeCall(xid);
    calls.clear();
    getResource().start(xid, XAResource.TMNOFLAGS);
    sendTexts("another branch");
    getResource().end(xid, XAResource.TMSUCCESS);
    getResource().commit(xid, true);
    assertEquals(List.of(), calls);
  }
}
