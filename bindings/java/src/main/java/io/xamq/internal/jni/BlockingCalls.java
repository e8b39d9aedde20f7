package io.xamq.internal.jni;

import io.xamq.internal.util.ChildResources;
import io.xamq.internal.util.Threads;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;

/**
 * Runs native calls that block on a disk sync. Such a call pins the carrier of a virtual thread,
 * which would limit a group commit to one transaction per carrier. All concurrent calls from
 * virtual threads except the first therefore run on a pool of platform threads.
 */
public final class BlockingCalls {
  private static final int MAX_THREADS = 256;
  private static final AtomicInteger VIRTUAL_CALLER_COUNT = new AtomicInteger();

  /** The thread pool; null until the first call needs it, and after {@link #stopThreads}. */
  private static volatile Pool pool;

  private BlockingCalls() {}

  public interface Call<T, E extends Exception> {
    T call() throws E;
  }

  public interface Action<E extends Exception> {
    void run() throws E;
  }

  public static <E extends Exception> void runAction(Action<E> action) throws E {
    computeResult(
        () -> {
          action.run();
          return null;
        });
  }

  public static <T, E extends Exception> T computeResult(Call<T, E> call) throws E {
    if (!Threads.isCurrentThreadVirtual()) {
      return call.call();
    }
    try {
      return VIRTUAL_CALLER_COUNT.getAndIncrement() == 0 ? call.call() : callOnPlatformThread(call);
    } finally {
      VIRTUAL_CALLER_COUNT.decrementAndGet();
    }
  }

  /** Runs {@code call} in the pool. The wait is uninterruptible: the caller needs the outcome. */
  private static <T, E extends Exception> T callOnPlatformThread(Call<T, E> call) throws E {
    var outcome = new CompletableFuture<Call<T, E>>();
    getPool()
        .executor
        .execute(
            () -> {
              try {
                T result = call.call();
                outcome.complete(() -> result);
              } catch (Throwable failure) {
                outcome.complete(() -> BlockingCalls.<T, E>rethrowFailure(failure));
              }
            });
    return outcome.join().call();
  }

  @SuppressWarnings("unchecked") // The cast is erased, so unchecked exceptions also pass.
  private static <T, E extends Throwable> T rethrowFailure(Throwable failure) throws E {
    throw (E) failure.fillInStackTrace();
  }

  private static Pool getPool() {
    Pool currentPool = pool;
    return currentPool != null ? currentPool : createPoolIfAbsent();
  }

  private static synchronized Pool createPoolIfAbsent() {
    if (pool == null) {
      pool = new Pool();
    }
    return pool;
  }

  /** Shuts the pool down, and joins its threads while {@code keepWaiting} is true. */
  static void stopThreads(BooleanSupplier keepWaiting) {
    Pool stoppedPool;
    synchronized (BlockingCalls.class) {
      stoppedPool = pool;
      pool = null;
    }
    if (stoppedPool != null) {
      stoppedPool.executor.shutdown();
      stoppedPool.threads.toList().forEach(thread -> Threads.joinWhile(thread, keepWaiting));
    }
  }

  private static final class Pool {
    final ChildResources<Thread> threads = ChildResources.withWeakReferences();

    /**
     * The executor has no backlog, because a running call may wait for a later one. If the executor
     * is saturated or shut down, the calling thread runs the task.
     */
    final ThreadPoolExecutor executor =
        new ThreadPoolExecutor(
            0,
            MAX_THREADS,
            5,
            TimeUnit.SECONDS,
            new SynchronousQueue<>(),
            task -> threads.add(Threads.createSharedDaemon("xamq-commit", task)),
            (task, rejectingExecutor) -> task.run());
  }
}
