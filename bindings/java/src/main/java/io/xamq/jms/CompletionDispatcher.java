package io.xamq.jms;

import io.xamq.internal.codec.Decoder;
import io.xamq.internal.jni.EventQueue;
import io.xamq.internal.jni.Waiter;
import io.xamq.internal.util.Errors;
import io.xamq.internal.util.Log;
import io.xamq.internal.util.Threads;
import jakarta.jms.CompletionListener;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.ReentrantLock;

/** Tracks a session's asynchronous sends, and invokes their listeners in order on one thread. */
final class CompletionDispatcher {
  /** A send blocks while this many earlier sends have not been reported to their listeners. */
  private static final int MAX_UNREPORTED_SENDS = 65_536;

  private record PendingSend(Message message, CompletionListener listener) {}

  interface AsyncSend {
    /** Starts a send that posts its result to {@code completionQueue}. */
    void start(EventQueue completionQueue) throws JMSException;
  }

  private final EventQueue eventQueue = new EventQueue();
  private final ReentrantLock lock = new ReentrantLock();
  private final Condition sendsReported = lock.newCondition();
  private final ArrayDeque<PendingSend> pendingSends = new ArrayDeque<>();

  /** The number of pending sends, plus the sends whose listeners are being invoked. */
  private int unreportedCount;

  private boolean closing;
  final Thread thread = Threads.createThread("xamq-completion", this::runDispatchLoop);

  CompletionDispatcher() {
    thread.start();
  }

  void startSend(AsyncSend send, Message message, CompletionListener listener) throws JMSException {
    lock.lock();
    try {
      while (unreportedCount >= MAX_UNREPORTED_SENDS && Thread.currentThread() != thread) {
        sendsReported.awaitUninterruptibly();
      }
      if (closing) {
        throw Errors.createClosedException("session");
      }
      send.start(eventQueue);
      pendingSends.add(new PendingSend(message, listener));
      unreportedCount++;
    } finally {
      lock.unlock();
    }
  }

  void awaitAllReported() {
    lock.lock();
    try {
      while (unreportedCount > 0) {
        sendsReported.awaitUninterruptibly();
      }
    } finally {
      lock.unlock();
    }
  }

  /** Reports the pending sends to their listeners, then joins the thread. */
  void close() {
    lock.lock();
    closing = true;
    lock.unlock();
    eventQueue.wake();
    Threads.joinUninterruptibly(thread);
  }

  private void runDispatchLoop() {
    List<JMSException> outcomes = new ArrayList<>();
    do {
      outcomes.clear();
      for (Decoder events = eventQueue.takeEvents(Waiter.NO_TIMEOUT); events.hasRemaining(); ) {
        String errorCode = (String) events.readValue();
        outcomes.add(
            errorCode == null
                ? null
                : Errors.createException(errorCode, (String) events.readValue()));
      }
      PendingSend[] sends = takePendingSends(outcomes.size());
      for (int index = 0; index < sends.length; index++) {
        notifyListener(sends[index], outcomes.get(index));
      }
    } while (markReported(outcomes.size()));
  }

  private PendingSend[] takePendingSends(int count) {
    PendingSend[] sends = new PendingSend[count];
    lock.lock();
    try {
      Arrays.setAll(sends, index -> pendingSends.remove());
      return sends;
    } finally {
      lock.unlock();
    }
  }

  /**
   * Records that {@code count} sends were reported, and returns whether more results may follow.
   */
  private boolean markReported(int count) {
    lock.lock();
    try {
      unreportedCount -= count;
      sendsReported.signalAll();
      return unreportedCount > 0 || !closing;
    } finally {
      lock.unlock();
    }
  }

  private static void notifyListener(PendingSend send, JMSException failure) {
    try {
      if (failure == null) {
        send.listener().onCompletion(send.message());
      } else {
        send.listener().onException(send.message(), failure);
      }
    } catch (Throwable error) {
      String className = send.listener().getClass().getName();
      Log.logWarning("CompletionListener " + className + " threw an exception", error);
    }
  }
}
