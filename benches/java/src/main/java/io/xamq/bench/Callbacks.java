package io.xamq.bench;

import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** Workloads whose step waits for message listeners or completion listeners. */
final class Callbacks implements CompletionListener {
  private final Semaphore calls = new Semaphore(0);
  private volatile Exception failure;
  private volatile long commitStartNs;

  private Callbacks() {}

  /**
   * Creates a step that commits a batch to competing listeners on a queue or shared durable
   * subscription. It records the latency from the commit call to the first listener call.
   */
  static Step createListenStep(WorkloadContext context) throws JMSException {
    int batch = context.settings.getInt("batch", 1);
    int groups = context.settings.getInt("groups", 0);
    boolean shared = context.settings.getBoolean("shared");
    Callbacks callbacks = new Callbacks();
    Session session = context.createTransactedSession();
    Destination destination =
        shared
            ? session.createTopic(WorkloadContext.TOPIC)
            : session.createQueue(WorkloadContext.QUEUE);
    for (int i = context.settings.getInt("listeners", 1); i > 0; i--) {
      // DUPS_OK is comparable, because the brokers do not sync under AUTO_ACKNOWLEDGE either.
      Session listening = context.createSession(Session.DUPS_OK_ACKNOWLEDGE);
      MessageConsumer consumer =
          shared
              ? listening.createSharedDurableConsumer((Topic) destination, "shared")
              : listening.createConsumer(destination);
      consumer.setMessageListener(message -> callbacks.onMessage(context, message));
    }
    MessageProducer producer = session.createProducer(destination);
    return () -> {
      for (int i = 0; i < batch; i++) {
        Message message = context.createMessage(session, i);
        if (groups > 0) {
          message.setStringProperty("JMSXGroupID", "group" + i % groups);
        }
        producer.send(message);
      }
      callbacks.commitStartNs = System.nanoTime();
      session.commit();
      return callbacks.awaitCallbacks(batch);
    };
  }

  /** Creates a step that sends a non-transacted batch asynchronously and awaits all completions. */
  static Step createAsyncSendStep(WorkloadContext context) throws JMSException {
    int batch = context.settings.getInt("batch", 1);
    Callbacks callbacks = new Callbacks();
    Session session = context.createSession(Session.AUTO_ACKNOWLEDGE);
    MessageProducer producer = session.createProducer(session.createQueue(WorkloadContext.QUEUE));
    return () -> {
      for (int i = 0; i < batch; i++) {
        producer.send(context.createMessage(session, i), callbacks);
      }
      return callbacks.awaitCallbacks(batch);
    };
  }

  private void onMessage(WorkloadContext context, Message message) {
    long waitedNs = System.nanoTime() - commitStartNs;
    try {
      if (context.readMessage(message) == 0) {
        context.latencies.record(waitedNs);
      }
      onCompletion(message);
    } catch (JMSException | RuntimeException e) {
      onException(message, e);
    }
  }

  @Override
  public void onCompletion(Message message) {
    calls.release();
  }

  @Override
  public void onException(Message message, Exception exception) {
    failure = exception;
    calls.release();
  }

  private int awaitCallbacks(int count) throws Exception {
    if (!calls.tryAcquire(count, WorkloadContext.TIMEOUT_MS, TimeUnit.MILLISECONDS)) {
      throw new IllegalStateException(
          "expected "
              + count
              + " callbacks within "
              + WorkloadContext.TIMEOUT_MS
              + " ms, got "
              + calls.availablePermits());
    }
    if (failure != null) {
      throw failure;
    }
    return count;
  }
}
