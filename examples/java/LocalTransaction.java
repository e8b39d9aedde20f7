import io.xamq.jms.XamqConnectionFactory;
import io.xamq.jms.XamqSession;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;

/** Runs explicit transactions on a non-transacted session: both messages arrive, or neither. */
public final class LocalTransaction {
  private LocalTransaction() {}

  /** Runs the example on the store whose URL is {@code arguments[0]}. */
  public static void main(String[] arguments) throws JMSException {
    try (var factory = new XamqConnectionFactory(arguments[0]);
        Connection connection = factory.createConnection()) {
      connection.start();
      XamqSession session = (XamqSession) connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
      Destination destination = session.createQueue("TEST.FOO");
      MessageProducer producer = session.createProducer(destination);
      producer.setDeliveryMode(DeliveryMode.PERSISTENT);

      session.getTransactionContext().begin();
      producer.send(session.createTextMessage("rolled back 1"));
      producer.send(session.createTextMessage("rolled back 2"));
      session.getTransactionContext().rollback();

      session.getTransactionContext().begin();
      producer.send(session.createTextMessage("committed 1"));
      producer.send(session.createTextMessage("committed 2"));
      session.getTransactionContext().commit();

      MessageConsumer consumer = session.createConsumer(destination);
      for (Message message; (message = consumer.receiveNoWait()) != null; ) {
        System.out.println("received: " + message.getBody(String.class));
      }
    }
  }
}
