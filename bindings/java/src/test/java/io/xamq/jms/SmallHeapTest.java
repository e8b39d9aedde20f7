package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.Queue;
import jakarta.jms.TransactionRolledBackRuntimeException;
import jakarta.jms.XAJMSContext;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Semaphore;
import java.util.logging.LogManager;
import java.util.stream.Stream;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.Test;

/** Checks that a message that exceeds the heap is never consumed together with other work. */
class SmallHeapTest extends Fixture {
  private static final int HEAP_MB = 8;
  private static final List<Queue> QUEUES =
      Stream.of("body", "automatic", "transacted", "plain", "local", "branch")
          .<Queue>map(XamqQueue::new)
          .toList();

  /** Holds a message that fits in the heap, but not together with a copy of its body. */
  private static final Queue BODY_COPY_QUEUE = new XamqQueue("copied");

  @Override
  String getUrlOptions() {
    return "?max_deliveries=1";
  }

  @Test
  void messageLargerThanHeapIsDeadLettered() throws Exception {
    try (JMSContext context = factory.createContext()) {
      for (Queue source : QUEUES) {
        context.createProducer().send(source, new byte[HEAP_MB << 20]).send(source, "small");
      }
      context.createProducer().send(BODY_COPY_QUEUE, new byte[3 << 20]);
    }
    closeStore();
    var command =
        Subprocesses.buildTestProgramCommand(
            "-Xmx" + HEAP_MB + "m", ReceiverProgram.class, url + getUrlOptions());
    assertEquals(
        "out of memory\nsmall\n".repeat(2)
            + "out of memory\nrolled back\n".repeat(3)
            + "small\nsmall\n",
        Subprocesses.runAndGetOutput(directory, command));

    openStore();
    Statistics statistics = connection.getAdministration().statistics();
    for (Queue source : Stream.concat(QUEUES.stream(), Stream.of(BODY_COPY_QUEUE)).toList()) {
      Queue deadLetters = new XamqQueue("DLQ." + source.getQueueName());
      assertEquals(1, statistics.of(deadLetters).orElseThrow().depth());
    }
  }

  @Test
  void largeMessageIsConsumedWhenReceiveReturns() throws Exception {
    Queue source = QUEUES.get(0);
    try (JMSContext context = factory.createContext()) {
      context.createProducer().send(source, new byte[1 << 20]);
      assertEquals(1 << 20, context.createConsumer(source).receive().getBody(byte[].class).length);
      assertEquals(
          1, connection.getAdministration().statistics().of(source).orElseThrow().consumed());
    }
  }

  static final class ReceiverProgram {
    private static void receiveExpectingOutOfMemory(Callable<Object> receive) throws Exception {
      try {
        receive.call();
      } catch (OutOfMemoryError expected) {
        System.out.println("out of memory");
      }
    }

    private static void receiveOversizedThenSmall(Callable<Object> receive) throws Exception {
      receiveExpectingOutOfMemory(receive);
      System.out.println(receive.call());
    }

    private static void receiveOversizedAndCommit(JMSContext context, Callable<Object> receive)
        throws Exception {
      receiveExpectingOutOfMemory(receive);
      try {
        context.commit();
      } catch (TransactionRolledBackRuntimeException expected) {
        System.out.println("rolled back");
      }
    }

    private static void receiveOversizedAndCommitBranch(XAJMSContext context) throws Exception {
      XAResource resource = context.getXAResource();
      Xid xid = PlainXid.fromNumber(1);
      resource.start(xid, XAResource.TMNOFLAGS);
      receiveExpectingOutOfMemory(context.createConsumer(QUEUES.get(5))::receive);
      resource.end(xid, XAResource.TMSUCCESS);
      try {
        resource.commit(xid, true);
      } catch (XAException error) {
        System.out.println(error.errorCode == XAException.XA_RBROLLBACK ? "rolled back" : error);
      }
    }

    public static void main(String[] arguments) throws Exception {
      LogManager.getLogManager().reset();
      try (var factory = new XamqConnectionFactory(arguments[0]);
          JMSContext autoAcknowledge = factory.createContext();
          JMSContext transacted = factory.createContext(JMSContext.SESSION_TRANSACTED);
          XAJMSContext xaContext = factory.createXAContext()) {
        JMSConsumer bodyConsumer = autoAcknowledge.createConsumer(QUEUES.get(0));
        JMSConsumer messageConsumer = autoAcknowledge.createConsumer(QUEUES.get(3));
        receiveOversizedThenSmall(() -> bodyConsumer.receiveBody(Object.class));
        receiveOversizedThenSmall(() -> getText(messageConsumer.receive()));
        receiveOversizedAndCommit(transacted, transacted.createConsumer(QUEUES.get(4))::receive);
        receiveOversizedAndCommit(
            transacted, () -> transacted.createConsumer(BODY_COPY_QUEUE).receiveBody(byte[].class));
        receiveOversizedAndCommitBranch(xaContext);

        var deliveries = new Semaphore(0);
        autoAcknowledge
            .createConsumer(QUEUES.get(1))
            .setMessageListener(
                createListener(
                    message -> {
                      System.out.println(getText(message));
                      deliveries.release();
                    }));
        transacted
            .createConsumer(QUEUES.get(2))
            .setMessageListener(
                createListener(
                    message -> {
                      System.out.println(getText(message));
                      transacted.commit();
                      deliveries.release();
                    }));
        deliveries.acquire(2);
      }
    }
  }
}
