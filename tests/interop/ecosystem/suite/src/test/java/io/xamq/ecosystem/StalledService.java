package io.xamq.ecosystem;

import example.narayana.Narayana;
import example.narayana.Orders;
import io.xamq.jms.XamqConnectionFactory;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import jakarta.transaction.TransactionManager;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import javax.sql.XADataSource;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/**
 * Starts one transaction for each point of two-phase commit and each enlistment order, and blocks
 * the transaction at that point, so that one SIGKILL interrupts all of them.
 */
final class StalledService {
  enum CrashPoint {
    BEFORE_FIRST_PREPARE(0, true),
    AFTER_FIRST_PREPARE(1, false),
    AFTER_SECOND_PREPARE(2, false),
    AFTER_DECISION(2, true),
    AFTER_FIRST_COMMIT(3, false),
    AFTER_SECOND_COMMIT(4, false);

    final int completedCallCount;

    /** Whether the thread blocks on entry to the next call, after Narayana's work between calls. */
    final boolean entersNextCall;

    CrashPoint(int completedCallCount, boolean entersNextCall) {
      this.completedCallCount = completedCallCount;
      this.entersNextCall = entersNextCall;
    }
  }

  record CrashCase(CrashPoint point, String first, String second) {
    String formatItem() {
      return first + " first, " + point;
    }
  }

  private final CrashCase crashCase;
  private final List<String> calls = new ArrayList<>();
  private final CompletableFuture<List<String>> stalled = new CompletableFuture<>();

  private StalledService(CrashCase crashCase) {
    this.crashCase = crashCase;
  }

  static List<CrashCase> listCases() {
    List<CrashCase> cases = new ArrayList<>();
    for (CrashPoint point : CrashPoint.values()) {
      cases.add(new CrashCase(point, "xamq", "postgres"));
      cases.add(new CrashCase(point, "postgres", "xamq"));
    }
    return cases;
  }

  public static void main(String[] arguments) throws Exception {
    TransactionManager manager = Narayana.start("./data/transactions");
    XADataSource database = Orders.database(System.getenv());
    XAConnection queues = new XamqConnectionFactory("./data/queues").createXAConnection();
    queues.start();
    for (CrashCase crashCase : listCases()) {
      var service = new StalledService(crashCase);
      var worker = new Thread(() -> service.runTransaction(manager, queues, database));
      worker.setDaemon(true);
      worker.start();
      System.out.println(crashCase.formatItem() + ": " + service.stalled.get());
    }
    System.out.println("all stalled");
    // Blocks until standard input closes, so that this process exits with the test process.
    System.in.read();
  }

  private void runTransaction(
      TransactionManager manager, XAConnection queues, XADataSource database) {
    try {
      XASession session = queues.createXASession();
      javax.sql.XAConnection rows = database.getXAConnection();
      manager.setTransactionTimeout(600);
      manager.begin();
      for (String name : List.of(crashCase.first(), crashCase.second())) {
        XAResource delegate = name.equals("xamq") ? session.getXAResource() : rows.getXAResource();
        manager.getTransaction().enlistResource(new StallingResource(name, delegate));
      }
      Orders.takeOne(session, rows.getConnection());
      manager.commit();
      throw new IllegalStateException("the transaction never reached " + crashCase.point());
    } catch (Exception failure) {
      stalled.completeExceptionally(failure);
    }
  }

  /**
   * Wraps an XAResource. A dynamic proxy would be serializable, so Narayana would try to log it.
   */
  private final class StallingResource implements XAResource {
    private final String name;
    private final XAResource delegate;

    StallingResource(String name, XAResource delegate) {
      this.name = name;
      this.delegate = delegate;
    }

    @Override
    public int prepare(Xid xid) throws XAException {
      blockAtCrashPoint(true);
      int vote = delegate.prepare(xid);
      recordCall("prepare");
      return vote;
    }

    @Override
    public void commit(Xid xid, boolean onePhase) throws XAException {
      blockAtCrashPoint(true);
      delegate.commit(xid, onePhase);
      recordCall("commit");
    }

    private void recordCall(String call) {
      calls.add(call + " " + name);
      blockAtCrashPoint(false);
    }

    @Override
    public void start(Xid xid, int flags) throws XAException {
      delegate.start(xid, flags);
    }

    @Override
    public void end(Xid xid, int flags) throws XAException {
      delegate.end(xid, flags);
    }

    @Override
    public void rollback(Xid xid) throws XAException {
      delegate.rollback(xid);
    }

    @Override
    public void forget(Xid xid) throws XAException {
      delegate.forget(xid);
    }

    @Override
    public Xid[] recover(int flags) throws XAException {
      return delegate.recover(flags);
    }

    @Override
    public boolean isSameRM(XAResource other) throws XAException {
      return delegate.isSameRM(other);
    }

    @Override
    public int getTransactionTimeout() throws XAException {
      return delegate.getTransactionTimeout();
    }

    @Override
    public boolean setTransactionTimeout(int seconds) throws XAException {
      return delegate.setTransactionTimeout(seconds);
    }
  }

  private void blockAtCrashPoint(boolean entering) {
    if (calls.size() == crashCase.point().completedCallCount
        && entering == crashCase.point().entersNextCall) {
      stalled.complete(calls);
      new Semaphore(0).acquireUninterruptibly();
    }
  }
}
