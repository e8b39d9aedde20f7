package example.narayana;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Map;
import org.postgresql.xa.PGXADataSource;

/** The order processing logic, which is independent of the transaction manager. */
public final class Orders {
  private Orders() {}

  /**
   * Returns a data source from the {@code PG*} variables of {@code environment}, and creates the
   * table "orders" if it does not exist.
   */
  public static PGXADataSource database(Map<String, String> environment) throws SQLException {
    var database = new PGXADataSource();
    database.setServerNames(new String[] {getRequiredVariable(environment, "PGHOST")});
    database.setPortNumbers(
        new int[] {Integer.parseInt(getRequiredVariable(environment, "PGPORT"))});
    database.setDatabaseName(getRequiredVariable(environment, "PGDATABASE"));
    database.setUser(getRequiredVariable(environment, "PGUSER"));
    database.setPassword(getRequiredVariable(environment, "PGPASSWORD"));
    try (Connection connection = database.getConnection();
        Statement statement = connection.createStatement()) {
      statement.execute(
          "create table if not exists orders (item text not null, delivery integer not null)");
    }
    return database;
  }

  private static String getRequiredVariable(Map<String, String> environment, String name) {
    String value = environment.get(name);
    if (value == null) {
      throw new IllegalStateException("the environment variable " + name + " is not set");
    }
    return value;
  }

  /** Receives an order, inserts its row and sends a reply. Returns false if the queue is empty. */
  public static boolean takeOne(Session session, Connection database)
      throws JMSException, SQLException {
    try (MessageConsumer orders = session.createConsumer(session.createQueue("orders"));
        MessageProducer replies = session.createProducer(session.createQueue("replies"));
        PreparedStatement insert = database.prepareStatement("insert into orders values (?, ?)")) {
      Message order = orders.receiveNoWait();
      if (order == null) {
        return false;
      }
      String item = order.getBody(String.class);
      insert.setString(1, item);
      insert.setInt(2, order.getIntProperty("JMSXDeliveryCount"));
      insert.executeUpdate();
      replies.send(session.createTextMessage("accepted " + item));
      return true;
    }
  }
}
