package io.xamq.bench;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.jms.core.JmsTemplate;

/** One workload for each JMS feature that a single thread can drive. */
final class Features {
  private static final int PRIORITY_LEVELS = 10;

  private Features() {}

  /** Creates a step that commits a batch, optionally delayed or prioritized, then consumes it. */
  static Step createBurstStep(WorkloadContext context) throws JMSException {
    int batch = context.settings.getInt("batch", 1);
    boolean prioritized = context.settings.getBoolean("priorities");
    Session session = context.createTransactedSession();
    Queue queue = session.createQueue(WorkloadContext.QUEUE);
    MessageProducer producer = session.createProducer(queue);
    int delayMs = context.settings.getInt("delay_ms", 0);
    if (delayMs > 0) {
      producer.setDeliveryDelay(delayMs);
    }
    MessageConsumer consumer = session.createConsumer(queue);
    return () -> {
      for (int i = 0; i < batch; i++) {
        if (prioritized) {
          producer.setPriority(i % PRIORITY_LEVELS);
        }
        producer.send(context.createMessage(session, i));
      }
      session.commit();
      context.receiveMessages(consumer, batch);
      session.commit();
      return batch;
    };
  }

  /**
   * Creates a step that commits a batch with a 1 ms TTL, then receives one message without a TTL.
   */
  static Step createExpireStep(WorkloadContext context) throws JMSException {
    int batch = context.settings.getInt("batch", 1);
    Session session = context.createTransactedSession();
    Queue queue = session.createQueue(WorkloadContext.QUEUE);
    MessageProducer producer = session.createProducer(queue);
    MessageConsumer consumer = session.createConsumer(queue);
    return () -> {
      for (int i = batch; i >= 0; i--) {
        producer.setTimeToLive(i == 0 ? 0 : 1);
        producer.send(context.createMessage(session, i));
      }
      session.commit();
      Thread.sleep(2);
      if (context.receiveMessage(consumer) != 0) {
        throw new IllegalStateException("expected the message n=0, got an expired message");
      }
      session.commit();
      return batch;
    };
  }

  /**
   * Creates a step that publishes a batch, receives it at each subscriber and counts deliveries.
   */
  static Step createTopicStep(WorkloadContext context) throws JMSException {
    int batch = context.settings.getInt("batch", 1);
    boolean durable = context.settings.getBoolean("durable");
    Session session = context.createTransactedSession();
    Topic topic = session.createTopic(WorkloadContext.TOPIC);
    MessageProducer producer = session.createProducer(topic);
    List<MessageConsumer> subscribers = new ArrayList<>();
    for (int i = context.settings.getInt("subscribers", 1); i > 0; i--) {
      subscribers.add(
          durable
              ? session.createDurableSubscriber(topic, "s" + i)
              : session.createConsumer(topic));
    }
    return () -> {
      context.sendMessages(session, producer, batch);
      session.commit();
      for (MessageConsumer subscriber : subscribers) {
        context.receiveMessages(subscriber, batch);
      }
      session.commit();
      return batch * subscribers.size();
    };
  }

  /**
   * Creates a step that receives and resends a message with a selector that matches 1 in 10,000. It
   * reuses one consumer or, with {@code reopen}, creates a consumer and selector for each message.
   */
  static Step createSelectStep(WorkloadContext context) throws JMSException {
    Session session = context.createTransactedSession();
    Queue queue = session.createQueue(WorkloadContext.QUEUE);
    MessageProducer producer = session.createProducer(queue);
    MessageConsumer reusedConsumer =
        context.settings.getBoolean("reopen") ? null : session.createConsumer(queue, "n = 0");
    AtomicInteger lastNumber = new AtomicInteger();
    return () -> {
      // A prime stride visits every number, in an order that is not the queue's.
      int number =
          lastNumber.updateAndGet(last -> (last + 7919) % WorkloadContext.DISTINCT_NUMBERS);
      try (MessageConsumer newConsumer =
          reusedConsumer == null ? session.createConsumer(queue, "n = " + number) : null) {
        producer.send(
            context.createMessage(
                session,
                context.receiveMessage(newConsumer == null ? reusedConsumer : newConsumer)));
        session.commit();
      }
      return 1;
    };
  }

  /**
   * Creates a step that browses the queue. It counts the messages, since Artemis may stop early.
   */
  static Step createBrowseStep(WorkloadContext context) throws JMSException {
    Session session = context.createSession(Session.AUTO_ACKNOWLEDGE);
    Queue queue = session.createQueue(WorkloadContext.QUEUE);
    return () -> {
      int messageCount = 0;
      try (QueueBrowser browser = session.createBrowser(queue)) {
        for (Enumeration<?> messages = browser.getEnumeration();
            messages.hasMoreElements();
            messageCount++) {
          context.readMessage((Message) messages.nextElement());
        }
      }
      return messageCount;
    };
  }

  /** Creates a step that sends a batch round-robin to many queues and commits. */
  static Step createScatterStep(WorkloadContext context) throws Exception {
    int batch = context.settings.getInt("batch", 1);
    Session session = context.createTransactedSession();
    MessageProducer producer = session.createProducer(null);
    Queue[] queues = new Queue[context.settings.getInt("queues", 1)];
    for (int i = 0; i < queues.length; i++) {
      queues[i] = session.createQueue(WorkloadContext.QUEUE + i);
    }
    AtomicInteger sent = new AtomicInteger();
    Step step =
        () -> {
          for (int i = 0; i < batch; i++) {
            producer.send(
                queues[sent.getAndIncrement() % queues.length], context.createMessage(session, i));
          }
          session.commit();
          return batch;
        };
    // Creates every queue before the timed rounds, because the brokers create queues slowly.
    while (sent.get() < queues.length) {
      step.run();
    }
    return step;
  }

  /** Creates a step that sends and receives with JmsTemplate, which opens a connection per call. */
  static Step createTemplateStep(WorkloadContext context) {
    JmsTemplate template = new JmsTemplate(context.getFactory());
    template.setSessionTransacted(true);
    template.setReceiveTimeout(WorkloadContext.TIMEOUT_MS);
    return () -> {
      template.send(WorkloadContext.QUEUE, session -> context.createMessage(session, 0));
      context.readMessage(template.receive(WorkloadContext.QUEUE));
      return 1;
    };
  }
}
