package io.xamq.jms;

import io.xamq.internal.util.Errors;
import io.xamq.internal.util.Threads;
import jakarta.jms.JMSException;

/**
 * The message listener thread and the completion listener thread of one session. Each starts on
 * first use.
 */
final class ListenerThreads {
  private volatile MessageDispatcher messageDispatcher;
  private volatile CompletionDispatcher completionDispatcher;
  private volatile boolean stopped;
  private boolean completionsClosed;

  synchronized MessageDispatcher getOrStartMessageDispatcher() throws JMSException {
    if (stopped) {
      throw Errors.createClosedException("session");
    } else if (messageDispatcher == null) {
      messageDispatcher = new MessageDispatcher();
    }
    return messageDispatcher;
  }

  synchronized CompletionDispatcher getOrStartCompletionDispatcher() throws JMSException {
    if (completionsClosed) {
      throw Errors.createClosedException("session");
    } else if (completionDispatcher == null) {
      completionDispatcher = new CompletionDispatcher();
    }
    return completionDispatcher;
  }

  void checkNotInMessageListener(String action) throws JMSException {
    if (messageDispatcher != null && messageDispatcher.thread == Thread.currentThread()) {
      throw Errors.createWrongStateException("a MessageListener must not " + action);
    }
  }

  void checkNotInListener(String action) throws JMSException {
    checkNotInMessageListener(action);
    checkNotInCompletionListener(action);
  }

  private void checkNotInCompletionListener(String action) throws JMSException {
    if (completionDispatcher != null && completionDispatcher.thread == Thread.currentThread()) {
      throw Errors.createWrongStateException("a CompletionListener must not " + action);
    }
  }

  /** Blocks until the running message listener, if any, has returned. */
  void awaitMessageListener() {
    if (messageDispatcher != null) {
      messageDispatcher.awaitRunningListener();
    }
  }

  /**
   * Blocks until every asynchronous send has completed and its listener has returned. If the caller
   * is a completion listener, throws an exception that names {@code action}.
   */
  void awaitCompletions(String action) throws JMSException {
    if (completionDispatcher != null) {
      checkNotInCompletionListener(action);
      completionDispatcher.awaitAllReported();
    }
  }

  boolean isStopped() {
    return stopped;
  }

  /** Prevents further message listener invocations. */
  synchronized void stopMessageDispatch() {
    stopped = true;
    if (messageDispatcher != null) {
      messageDispatcher.stop();
    }
  }

  /** Blocks until both threads have terminated. Requires a prior {@link #stopMessageDispatch}. */
  void joinThreads() {
    if (messageDispatcher != null) {
      Threads.joinUninterruptibly(messageDispatcher.thread);
    }
    synchronized (this) {
      completionsClosed = true;
    }
    if (completionDispatcher != null) {
      completionDispatcher.close();
    }
  }
}
