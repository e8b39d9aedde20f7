package io.xamq.jms;

import io.xamq.internal.jni.EventQueue;
import io.xamq.internal.jni.NativeConsumer;
import io.xamq.internal.jni.NativeEventThread;
import io.xamq.internal.jni.NativeSession;
import io.xamq.internal.jni.ScratchBuffer;
import io.xamq.internal.jni.Waiter;
import io.xamq.internal.util.Errors;
import io.xamq.internal.util.Threads;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.QueueReceiver;
import jakarta.jms.Topic;
import jakarta.jms.TopicSubscriber;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

final class XamqConsumer implements QueueReceiver, TopicSubscriber {
  private final XamqSession session;
  private final MessageSource source;
  private final ConsumerOptions options;
  private final NativeConsumer handle;

  /** Held during a blocking receive, because the library keeps only one waker for each consumer. */
  private final ReentrantLock receiveLock = new ReentrantLock();

  private EventQueue eventQueue;
  private volatile Waiter blockedWaiter;
  private volatile MessageDispatcher.Registration registration;
  private volatile boolean hadListener;
  private volatile boolean closed;

  XamqConsumer(XamqSession session, XamqDestination destination, ConsumerOptions options)
      throws JMSException {
    this.session = session;
    this.options = options;
    source = new MessageSource(session.connection, session, destination);
    handle =
        session.handle.openConsumer(
            destination.encodeAddress(),
            options.selector(),
            options.noLocal(),
            options.subscriptionName(),
            options.shared(),
            options.durable());
  }

  private void checkOpen() throws JMSException {
    session.checkOpen();
    if (closed) {
      throw Errors.createClosedException("consumer");
    }
  }

  /** Converts the JMS {@code timeoutMs}, in which 0 means no timeout, to nanoseconds. */
  static long toTimeoutNs(long timeoutMs) {
    return timeoutMs == 0 ? Waiter.NO_TIMEOUT : TimeUnit.MILLISECONDS.toNanos(timeoutMs);
  }

  @Override
  public Message receive() throws JMSException {
    return receive(false, Waiter.NO_TIMEOUT);
  }

  @Override
  public Message receive(long timeoutMs) throws JMSException {
    return receive(false, toTimeoutNs(timeoutMs));
  }

  @Override
  public Message receiveNoWait() throws JMSException {
    return receive(false, 0);
  }

  /**
   * Receives a message and returns its body as a {@code type}. If the conversion fails in an
   * auto-acknowledging session, the message is requeued as undelivered.
   */
  <T> T receiveBody(Class<T> type, long timeoutNs) throws JMSException {
    XamqMessage message = receive(true, timeoutNs);
    if (message == null) {
      return null;
    }
    T body;
    try {
      body = message.getBody(type);
      if (body == null) {
        throw new MessageFormatException(
            "message %s has no body; expected a body of type %s"
                .formatted(message.getJMSMessageID(), type.getTypeName()));
      }
    } catch (OutOfMemoryError outOfMemory) {
      failDelivery();
      throw outOfMemory;
    } catch (JMSException | RuntimeException | Error decodeFailure) {
      if (session.acknowledgesAutomatically()) {
        session.handle.endHandover(NativeSession.RELEASED);
      }
      throw decodeFailure;
    }
    session.handle.endHandover(NativeSession.CONSUMED);
    return body;
  }

  /** Prevents the message just received from being consumed, after an {@code OutOfMemoryError}. */
  private void failDelivery() throws JMSException {
    TransactionContext transaction = session.getTransactionContext();
    if (!transaction.isInTransaction()) {
      session.handle.endHandover(NativeSession.FAILED);
    } else if (registration != null
        && session.getTransacted()
        && !transaction.isInXATransaction()) {
      // The listener is not invoked, so the application cannot end the transaction.
      transaction.rollback();
    } else {
      transaction.setRollbackOnly(
          "the transaction is rollback-only: a receive from %s caused an OutOfMemoryError"
              .formatted(source.destination()));
    }
  }

  /**
   * Acknowledges the listener's message if {@code consumed}, and otherwise redelivers it. Does
   * nothing unless the session acknowledges automatically.
   */
  void completeListenerDelivery(boolean consumed) throws JMSException {
    if (!session.acknowledgesAutomatically()) {
      return;
    } else if (consumed) {
      session.handle.acknowledgeMessages();
    } else {
      session.handle.recoverMessages();
    }
  }

  private XamqMessage receive(boolean provisional, long timeoutNs) throws JMSException {
    checkOpen();
    if (registration != null) {
      throw Errors.createWrongStateException(
          "cannot call receive on the consumer of %s: it has a MessageListener"
              .formatted(source.destination()));
    }
    session.getTransactionContext().checkEnlisted();
    try {
      XamqMessage message = pollMessage(provisional, null, Waiter.NO_TOKEN);
      // The poll deregistered the waker of any other thread that is blocked on this consumer.
      wakeBlockedReceive();
      return message != null || timeoutNs <= 0 ? message : awaitMessage(provisional, timeoutNs);
    } catch (InterruptedException interrupt) {
      Thread.currentThread().interrupt();
      throw Errors.attachCause(
          Errors.createException(
              "Interrupted",
              "the thread was interrupted in a receive from %s; no message was consumed"
                  .formatted(source.destination())),
          interrupt);
    } catch (JMSException error) {
      // JMS requires a receive to return null when a concurrent close ends it.
      if (Errors.isClosedException(error)) {
        return null;
      }
      throw error;
    }
  }

  XamqMessage pollMessage(boolean provisional, EventQueue wakeQueue, long token)
      throws JMSException {
    ScratchBuffer scratch = ScratchBuffer.acquire();
    try (scratch) {
      byte[] largeMessage = handle.pollMessage(provisional, wakeQueue, token, scratch);
      XamqMessage message = XamqMessage.readFrom(scratch, largeMessage, source);
      if (largeMessage != null && !provisional) {
        session.handle.endHandover(NativeSession.CONSUMED);
      }
      return message;
    } catch (OutOfMemoryError outOfMemory) {
      failDelivery();
      throw outOfMemory;
    }
  }

  void deregisterWaker() throws JMSException {
    handle.deregisterWaker();
  }

  private XamqMessage awaitMessage(boolean provisional, long timeoutNs)
      throws JMSException, InterruptedException {
    long startNs = System.nanoTime();
    if (!receiveLock.tryLock(timeoutNs, TimeUnit.NANOSECONDS)) {
      return null;
    }
    XamqMessage message = null;
    try (Waiter waiter =
        Threads.isCurrentThreadVirtual()
            ? new NativeEventThread.ParkingWaiter()
            : getOrCreateEventQueue()) {
      blockedWaiter = waiter;
      while ((message = pollMessage(provisional, waiter.getEventQueue(), waiter.getToken()))
          == null) {
        long remainingNs =
            timeoutNs == Waiter.NO_TIMEOUT ? timeoutNs : timeoutNs - (System.nanoTime() - startNs);
        if (remainingNs <= 0 || session.listenerThreads.isStopped()) {
          break;
        }
        waiter.await(remainingNs);
      }
      return message;
    } finally {
      try {
        if (message == null) {
          deregisterWaker();
        }
      } finally {
        blockedWaiter = null;
        receiveLock.unlock();
      }
    }
  }

  private EventQueue getOrCreateEventQueue() {
    if (eventQueue == null) {
      eventQueue = new EventQueue();
    }
    return eventQueue;
  }

  void wakeBlockedReceive() {
    Waiter waiter = blockedWaiter;
    if (waiter != null) {
      waiter.wake();
    }
  }

  @Override
  public MessageListener getMessageListener() throws JMSException {
    checkOpen();
    MessageDispatcher.Registration current = registration;
    return current == null ? null : current.listener;
  }

  @Override
  public synchronized void setMessageListener(MessageListener listener) throws JMSException {
    checkOpen();
    removeListener();
    if (listener != null) {
      MessageDispatcher dispatcher = session.listenerThreads.getOrStartMessageDispatcher();
      hadListener = true;
      registration = dispatcher.createRegistration(this, listener);
      dispatcher.addRegistration(registration);
    }
  }

  private synchronized void removeListener() throws JMSException {
    if (registration != null) {
      registration.cancel();
      registration = null;
    }
  }

  @Override
  public void close() throws JMSException {
    removeListener();
    if (hadListener) {
      session.listenerThreads.awaitMessageListener();
    }
    closed = true;
    // The listener that was running may have registered another listener.
    removeListener();
    session.unregisterConsumer(this);
    handle.closeConsumer();
  }

  @Override
  public String getMessageSelector() throws JMSException {
    checkOpen();
    return options.selector();
  }

  @Override
  public boolean getNoLocal() throws JMSException {
    checkOpen();
    return options.noLocal();
  }

  @Override
  public Queue getQueue() throws JMSException {
    checkOpen();
    return source.destination() instanceof Queue queue ? queue : null;
  }

  @Override
  public Topic getTopic() throws JMSException {
    checkOpen();
    return source.destination() instanceof Topic topic ? topic : null;
  }
}
