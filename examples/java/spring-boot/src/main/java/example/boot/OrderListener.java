package example.boot;

import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.stereotype.Component;

@Component
class OrderListener {
  private final JdbcTemplate database;
  private final JmsTemplate queues;

  OrderListener(JdbcTemplate database, JmsTemplate queues) {
    this.database = database;
    this.queues = queues;
  }

  /** The receive, the row and the reply are one global transaction. An exception rolls it back. */
  @JmsListener(destination = "orders")
  void take(String item, @Header("JMSXDeliveryCount") int delivery) {
    database.update("insert into orders values (?, ?)", item, delivery);
    queues.convertAndSend("replies", "accepted " + item);
  }
}
