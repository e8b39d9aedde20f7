package io.xamq.internal.util;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.function.BooleanSupplier;

/** Creates and joins the provider's threads, and detects virtual threads. */
public final class Threads {
  private static final long JOIN_POLL_MS = 5;
  private static final MethodHandle IS_VIRTUAL = findIsVirtualMethod();

  private Threads() {}

  /** Creates a non-daemon thread that runs {@code task}. */
  public static Thread createThread(String name, Runnable task) {
    Thread thread = new Thread(task, name);
    thread.setDaemon(false);
    return thread;
  }

  /**
   * Creates a daemon thread that all applications share. It inherits neither the caller's
   * thread-local values nor its context class loader.
   */
  public static Thread createSharedDaemon(String name, Runnable task) {
    Thread thread = new Thread(null, task, name, 0, false);
    thread.setDaemon(true);
    thread.setContextClassLoader(Threads.class.getClassLoader());
    return thread;
  }

  /**
   * Waits for {@code thread} to terminate. Restores the caller's interrupt status afterwards
   * instead of throwing, because a close must complete.
   */
  public static void joinUninterruptibly(Thread thread) {
    joinWhile(thread, () -> true);
  }

  /** Waits as {@link #joinUninterruptibly} does, but only while {@code condition} is true. */
  public static void joinWhile(Thread thread, BooleanSupplier condition) {
    boolean interrupted = false;
    while (thread.isAlive() && thread != Thread.currentThread() && condition.getAsBoolean()) {
      try {
        thread.join(JOIN_POLL_MS);
      } catch (InterruptedException interrupt) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  public static boolean isCurrentThreadVirtual() {
    try {
      return IS_VIRTUAL != null && (boolean) IS_VIRTUAL.invokeExact(Thread.currentThread());
    } catch (Throwable unexpected) {
      throw new AssertionError(unexpected);
    }
  }

  private static MethodHandle findIsVirtualMethod() {
    try {
      return MethodHandles.publicLookup()
          .findVirtual(Thread.class, "isVirtual", MethodType.methodType(boolean.class));
    } catch (ReflectiveOperationException beforeJava21) {
      return null;
    }
  }
}
