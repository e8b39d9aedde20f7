import io.xamq.jms.XamqConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.nio.file.Path;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/** Kills a process between prepare and commit, then recovers and commits its branch. */
public final class Recovery {
  private Recovery() {}

  /** Runs the example on the store in the directory {@code arguments[0]}. */
  public static void main(String[] arguments) throws Exception {
    if (arguments.length > 1) {
      prepareAndWait(arguments[0]);
    } else {
      killAfterPrepare(arguments[0]);
      recoverBranches(arguments[0]);
    }
  }

  private static void prepareAndWait(String url) throws Exception {
    try (var factory = new XamqConnectionFactory(url);
        XAConnection connection = factory.createXAConnection()) {
      XASession session = connection.createXASession();
      XAResource resource = session.getXAResource();
      Xid xid = new MyXid(1, new byte[] {0x01}, new byte[] {0x02});
      resource.start(xid, XAResource.TMNOFLAGS);
      session
          .createProducer(session.createQueue("payments"))
          .send(session.createTextMessage("pay 100"));
      resource.end(xid, XAResource.TMSUCCESS);
      resource.prepare(xid);
      System.out.println("prepared");
      System.in.read();
    }
  }

  private static void killAfterPrepare(String url) throws Exception {
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    String classPath = System.getProperty("java.class.path");
    Process child =
        new ProcessBuilder(java, "-cp", classPath, "Recovery", url, "child")
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    System.out.println("child: " + child.inputReader().readLine());
    System.out.println("killed the child: exit status " + child.destroyForcibly().waitFor());
  }

  private static void recoverBranches(String url) throws JMSException, XAException {
    try (var factory = new XamqConnectionFactory(url);
        XAConnection connection = factory.createXAConnection()) {
      connection.start();
      Session session = connection.createSession();
      MessageConsumer payments = session.createConsumer(session.createQueue("payments"));
      System.out.println("before recovery: " + payments.receiveNoWait());

      XAResource resource = connection.createXASession().getXAResource();
      for (Xid xid : resource.recover(XAResource.TMSTARTRSCAN | XAResource.TMENDRSCAN)) {
        System.out.println("committing branch " + xid);
        resource.commit(xid, false);
      }
      System.out.println("after recovery: " + payments.receiveNoWait().getBody(String.class));
    }
  }
}
