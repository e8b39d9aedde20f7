package io.xamq.bench;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.XASession;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicLong;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/** The basic workloads: sends and receives on one queue. */
final class Commits {
  private static final AtomicLong LAST_BRANCH = new AtomicLong();

  private Commits() {}

  /** Creates a step that sends a batch and commits. */
  static Step createSendStep(WorkloadContext context) throws JMSException {
    int batch = context.settings.getInt("batch", 1);
    Session session = context.createTransactedSession();
    MessageProducer producer = session.createProducer(session.createQueue(WorkloadContext.QUEUE));
    return () -> {
      context.sendMessages(session, producer, batch);
      session.commit();
      return batch;
    };
  }

  /** Creates a step that sends one message in a two-phase XA transaction. */
  static Step createXaStep(WorkloadContext context) throws JMSException {
    XASession session = context.createXaSession();
    XAResource resource = session.getXAResource();
    MessageProducer producer = session.createProducer(session.createQueue(WorkloadContext.QUEUE));
    return () -> {
      Xid xid = new NumberedXid(LAST_BRANCH.incrementAndGet());
      resource.start(xid, XAResource.TMNOFLAGS);
      producer.send(context.createMessage(session, 0));
      resource.end(xid, XAResource.TMSUCCESS);
      resource.prepare(xid);
      resource.commit(xid, false);
      return 1;
    };
  }

  /** Creates a step that receives a batch, sends a batch and commits, at a constant queue depth. */
  static Step createMoveStep(WorkloadContext context) throws JMSException {
    int batch = context.settings.getInt("batch", 1);
    Session session = context.createTransactedSession();
    Queue queue = session.createQueue(WorkloadContext.QUEUE);
    MessageProducer producer = session.createProducer(queue);
    MessageConsumer consumer = session.createConsumer(queue);
    return () -> {
      for (int i = 0; i < batch; i++) {
        context.receiveMessage(consumer);
        producer.send(context.createMessage(session, i));
      }
      session.commit();
      return batch;
    };
  }

  /** Creates a step that receives a batch from the backlog and commits. */
  static Step createDrainStep(WorkloadContext context) throws JMSException {
    int batch = context.settings.getInt("batch", 1);
    Session session = context.createTransactedSession();
    MessageConsumer consumer = session.createConsumer(session.createQueue(WorkloadContext.QUEUE));
    return () -> {
      context.receiveMessages(consumer, batch);
      session.commit();
      return batch;
    };
  }

  /** Creates a step that sends and receives a non-persistent batch outside a transaction. */
  static Step createNonPersistentStep(WorkloadContext context) throws JMSException {
    int batch = context.settings.getInt("batch", 1);
    Session session = context.createSession(Session.AUTO_ACKNOWLEDGE);
    Queue queue = session.createQueue(WorkloadContext.QUEUE);
    MessageProducer producer = session.createProducer(queue);
    producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
    MessageConsumer consumer = session.createConsumer(queue);
    return () -> {
      context.sendMessages(session, producer, batch);
      context.receiveMessages(consumer, batch);
      return batch;
    };
  }

  private record NumberedXid(long number) implements Xid {
    @Override
    public int getFormatId() {
      return 1;
    }

    @Override
    public byte[] getGlobalTransactionId() {
      return ByteBuffer.allocate(Long.BYTES).putLong(number).array();
    }

    @Override
    public byte[] getBranchQualifier() {
      return new byte[] {1};
    }
  }
}
