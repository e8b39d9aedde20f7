package io.xamq.internal.jni;

import io.xamq.internal.codec.Decoder;
import io.xamq.internal.util.Log;
import io.xamq.internal.util.Threads;
import java.lang.System.Logger.Level;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;

/**
 * The daemon thread that forwards the library's log records, and its wake-ups for virtual threads
 * and exception listeners. The thread terminates when the last connection or factory closes, so
 * that the class loader can be collected.
 */
public final class NativeEventThread {
  /** The idle time after which the thread terminates if only factories are open. */
  private static final long LINGER_NS = TimeUnit.SECONDS.toNanos(2);

  /** Limits the join in a close, whose caller may hold a lock that a log handler needs. */
  private static final long STOP_TIMEOUT_NS = TimeUnit.SECONDS.toNanos(5);

  private static final Level[] LOG_LEVELS = {
    Level.ERROR, Level.WARNING, Level.INFO, Level.DEBUG, Level.TRACE
  };
  private static final EventQueue EVENT_QUEUE = new EventQueue(Native.installLogger());
  private static final Map<Long, Runnable> CALLBACKS = new ConcurrentHashMap<>();
  private static final AtomicLong LAST_TOKEN = new AtomicLong();

  private static int openConnectionCount;
  private static int openFactoryCount;
  private static boolean running;
  private static volatile Thread thread;

  private NativeEventThread() {}

  /** Starts the thread if necessary, and keeps it running until {@link #releaseForConnection}. */
  public static synchronized void retainForConnection() {
    if (!running) {
      thread = Threads.createSharedDaemon("xamq-native-events", NativeEventThread::runEventLoop);
      thread.start();
      running = true;
    }
    openConnectionCount++;
  }

  public static void releaseForConnection() {
    synchronized (NativeEventThread.class) {
      openConnectionCount--;
    }
    stopIfUnused();
  }

  /**
   * Makes the idle thread linger until {@link #releaseForFactory}, so that short-lived connections
   * do not each start a thread.
   */
  public static synchronized void retainForFactory() {
    openFactoryCount++;
  }

  public static void releaseForFactory() {
    synchronized (NativeEventThread.class) {
      openFactoryCount--;
    }
    stopIfUnused();
  }

  private static synchronized boolean isUnused() {
    return openConnectionCount == 0 && openFactoryCount == 0;
  }

  private static void stopIfUnused() {
    if (!isUnused()) {
      return;
    }
    long startNs = System.nanoTime();
    BooleanSupplier keepWaiting = () -> isUnused() && System.nanoTime() - startNs < STOP_TIMEOUT_NS;
    EVENT_QUEUE.wake();
    BlockingCalls.stopThreads(keepWaiting);
    Threads.joinWhile(thread, keepWaiting);
  }

  private static synchronized boolean updateRunningFlag() {
    running = openConnectionCount > 0;
    return running;
  }

  private static void runEventLoop() {
    // The level is queried on this thread, because initializing the logging framework would delay
    // the first connection.
    if (Log.LOGGER.isLoggable(Level.DEBUG)) {
      Native.enableDebugLogging();
    }
    boolean hadEvents = true;
    while (hadEvents || updateRunningFlag()) {
      Decoder events = EVENT_QUEUE.takeEvents(isUnused() ? 0 : LINGER_NS);
      hadEvents = events.hasRemaining();
      while (events.hasRemaining()) {
        dispatchEvent(events);
      }
    }
  }

  private static void dispatchEvent(Decoder events) {
    Object levelOrToken = events.readValue();
    try {
      if (levelOrToken instanceof Integer level) {
        Log.LOGGER.log(LOG_LEVELS[level - 1], (String) events.readValue());
      } else {
        CALLBACKS.getOrDefault(levelOrToken, () -> {}).run();
      }
    } catch (RuntimeException | Error error) {
      // Blocked receives depend on this thread, so it must survive a failing log handler.
      Thread currentThread = Thread.currentThread();
      currentThread.getUncaughtExceptionHandler().uncaughtException(currentThread, error);
    }
  }

  /**
   * Runs a callback, which must not block, each time the library posts the subscription's token.
   */
  static class Subscription {
    private final long token = LAST_TOKEN.incrementAndGet();

    Subscription(Runnable callback) {
      CALLBACKS.put(token, callback);
    }

    public EventQueue getEventQueue() {
      return EVENT_QUEUE;
    }

    public long getToken() {
      return token;
    }

    public void close() {
      CALLBACKS.remove(token);
    }
  }

  /** A waiter that blocks on a semaphore, so that a virtual thread releases its carrier. */
  public static final class ParkingWaiter extends Subscription implements Waiter {
    private final Semaphore wakeUps;

    public ParkingWaiter() {
      this(new Semaphore(0));
    }

    private ParkingWaiter(Semaphore wakeUps) {
      super(wakeUps::release);
      this.wakeUps = wakeUps;
    }

    @Override
    public void wake() {
      wakeUps.release();
    }

    @Override
    public void await(long timeoutNs) throws InterruptedException {
      wakeUps.tryAcquire(timeoutNs, TimeUnit.NANOSECONDS);
    }
  }
}
