package example.narayana;

import com.arjuna.ats.jta.recovery.XAResourceRecoveryHelper;
import java.sql.Connection;
import java.sql.SQLException;
import javax.sql.XAConnection;
import javax.sql.XADataSource;
import javax.transaction.xa.XAResource;

/** Provides recovery with a database connection, and reconnects after the database restarts. */
final class DatabaseRecovery implements XAResourceRecoveryHelper {
  private static final int PROBE_TIMEOUT_SECONDS = 10;

  private final XADataSource database;
  private XAConnection connection;
  private Connection probe;

  DatabaseRecovery(XADataSource database) {
    this.database = database;
  }

  @Override
  public boolean initialise(String properties) {
    return true;
  }

  @Override
  public synchronized XAResource[] getXAResources() throws SQLException {
    // Reuse the connection: Narayana calls again during a scan and still uses the last resource.
    if (probe == null || !probe.isValid(PROBE_TIMEOUT_SECONDS)) {
      if (connection != null) {
        connection.close();
      }
      connection = database.getXAConnection();
      probe = connection.getConnection();
    }
    return new XAResource[] {connection.getXAResource()};
  }
}
