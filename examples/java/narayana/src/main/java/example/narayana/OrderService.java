package example.narayana;

import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import io.xamq.jms.XamqConnectionFactory;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import jakarta.transaction.TransactionManager;
import java.sql.Connection;
import javax.sql.XADataSource;
import javax.transaction.xa.XAResource;

/**
 * Processes each message of the queue "orders" in one global transaction with its PostgreSQL row
 * and its reply. If the process is killed, the next run still applies every order exactly once.
 */
public final class OrderService {
  private OrderService() {}

  public static void main(String[] arguments) throws Exception {
    TransactionManager manager = Narayana.start("./data/transactions");
    XADataSource database = Orders.database(System.getenv());
    try (var queues = new XamqConnectionFactory("./data/queues");
        XAConnection queueConnection = queues.createXAConnection()) {
      javax.sql.XAConnection databaseConnection = database.getXAConnection();
      RecoveryManager recovery = Narayana.recover(queues, database);
      try (Connection rows = databaseConnection.getConnection()) {
        queueConnection.start();
        XASession session = queueConnection.createXASession();
        int taken = 0;
        while (processOrderInTransaction(
            manager, session, rows, databaseConnection.getXAResource())) {
          taken++;
        }
        System.out.println("orders taken: " + taken);
      } finally {
        recovery.terminate();
        databaseConnection.close();
      }
    }
  }

  private static boolean processOrderInTransaction(
      TransactionManager manager, XASession session, Connection rows, XAResource database)
      throws Exception {
    boolean taken;
    manager.begin();
    try {
      manager.getTransaction().enlistResource(session.getXAResource());
      manager.getTransaction().enlistResource(database);
      taken = Orders.takeOne(session, rows);
    } catch (Exception failure) {
      manager.rollback();
      throw failure;
    }
    manager.commit();
    return taken;
  }
}
