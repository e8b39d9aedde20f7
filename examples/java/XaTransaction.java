import io.xamq.jms.TransactionContext;
import io.xamq.jms.XamqConnectionFactory;
import io.xamq.jms.XamqSession;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/** Runs a two-phase commit without a transaction manager. */
public final class XaTransaction {
  private XaTransaction() {}

  /** Runs the example on the store whose URL is {@code arguments[0]}. */
  public static void main(String[] arguments) throws JMSException, XAException {
    try (var factory = new XamqConnectionFactory(arguments[0]);
        Connection connection = factory.createConnection()) {
      connection.start();
      XamqSession session = (XamqSession) connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
      Destination destination = session.createQueue("TEST.FOO");
      MessageProducer producer = session.createProducer(destination);
      TransactionContext context = session.getTransactionContext();

      Xid xid = new MyXid(1, new byte[] {0x01}, new byte[] {0x02});
      context.start(xid, XAResource.TMSUCCESS);
      producer.send(session.createTextMessage("sent in a branch"));
      context.end(xid, XAResource.TMSUCCESS);
      System.out.println("prepare: " + context.prepare(xid));
      context.commit(xid, false);

      Message message = session.createConsumer(destination).receiveNoWait();
      System.out.println("received: " + message.getBody(String.class));
    }
  }
}
