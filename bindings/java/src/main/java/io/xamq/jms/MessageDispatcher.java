package io.xamq.jms;

import io.xamq.internal.jni.EventQueue;
import io.xamq.internal.jni.Waiter;
import io.xamq.internal.util.Log;
import io.xamq.internal.util.Threads;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** Invokes a session's message listeners on one thread, one message at a time. */
final class MessageDispatcher {
  private static final long RETRY_INTERVAL_NS = TimeUnit.SECONDS.toNanos(1);

  private final EventQueue eventQueue = new EventQueue();
  private final Set<Registration> registrations = ConcurrentHashMap.newKeySet();

  /**
   * Held from each receive to its acknowledgement. The lock is fair, so that {@link
   * #awaitRunningListener} cannot starve.
   */
  private final ReentrantLock deliveryLock = new ReentrantLock(true);

  private volatile boolean stopped;
  private boolean anyWaiting;
  private boolean anyFailed;
  final Thread thread = Threads.createThread("xamq-listener", this::runDispatchLoop);

  MessageDispatcher() {
    thread.start();
  }

  /** The registration of one listener on one consumer. */
  final class Registration {
    final MessageListener listener;
    private final XamqConsumer consumer;
    private boolean cancelled;
    private boolean waiting;
    private String lastFailure;

    private Registration(XamqConsumer consumer, MessageListener listener) {
      this.consumer = consumer;
      this.listener = listener;
    }

    /**
     * Cancels the registration. Afterwards the dispatcher receives no message from its consumer.
     */
    synchronized void cancel() throws JMSException {
      cancelled = true;
      registrations.remove(this);
      deregisterWaker();
    }

    private synchronized XamqMessage pollMessage(boolean registerWaker) throws JMSException {
      if (cancelled) {
        return null;
      }
      XamqMessage message =
          consumer.pollMessage(true, registerWaker ? eventQueue : null, Waiter.NO_TOKEN);
      waiting = registerWaker && message == null;
      anyWaiting |= waiting;
      return message;
    }

    private synchronized void deregisterWaker() throws JMSException {
      if (waiting) {
        waiting = false;
        consumer.deregisterWaker();
      }
    }
  }

  Registration createRegistration(XamqConsumer consumer, MessageListener listener) {
    return new Registration(consumer, listener);
  }

  void addRegistration(Registration registration) {
    registrations.add(registration);
    eventQueue.wake();
  }

  void awaitRunningListener() {
    deliveryLock.lock();
    deliveryLock.unlock();
  }

  void stop() {
    stopped = true;
    eventQueue.wake();
  }

  private void runDispatchLoop() {
    boolean idle = true;
    while (!stopped) {
      boolean delivered = false;
      anyFailed = false;
      for (Registration registration : registrations) {
        delivered |= !stopped && deliverNextMessage(registration, idle);
      }
      // Block only after a pass that registered a waker with every consumer.
      if (idle && !delivered) {
        eventQueue.takeEvents(anyFailed ? RETRY_INTERVAL_NS : Waiter.NO_TIMEOUT);
      }
      idle = !delivered;
    }
  }

  private boolean deliverNextMessage(Registration registration, boolean registerWaker) {
    deliveryLock.lock();
    try {
      XamqMessage message = registration.pollMessage(registerWaker);
      if (message != null) {
        deregisterWakers();
        registration.consumer.completeListenerDelivery(
            invokeListener(registration.listener, message));
      }
      registration.lastFailure = null;
      return message != null;
    } catch (JMSException | OutOfMemoryError error) {
      anyFailed = true;
      if (!error.toString().equals(registration.lastFailure)) {
        Log.logWarning(
            "cannot deliver a message to MessageListener %s; retrying every second"
                .formatted(registration.listener.getClass().getName()),
            error);
      }
      registration.lastFailure = error.toString();
      return false;
    } finally {
      deliveryLock.unlock();
    }
  }

  /** Deregisters all wakers, so that new messages wake other sessions while a listener runs. */
  private void deregisterWakers() throws JMSException {
    if (anyWaiting) {
      anyWaiting = false;
      for (Registration registration : registrations) {
        registration.deregisterWaker();
      }
    }
  }

  private static boolean invokeListener(MessageListener listener, Message message) {
    try {
      listener.onMessage(message);
      return true;
    } catch (Throwable error) {
      Log.logWarning(listener.getClass().getName() + ".onMessage threw an exception", error);
      return false;
    } finally {
      // Clear the interrupt status, so that it does not affect the next invocation.
      Thread.interrupted();
    }
  }
}
