package io.xamq.bench;

import jakarta.jms.JMSException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** A prepared workload: one step for each of its threads, timed in rounds. */
final class Workload {
  private final WorkloadContext context;
  private final List<Step> steps = new ArrayList<>();
  private final ExecutorService threads;

  Workload(Provider provider, Settings settings) throws Exception {
    threads =
        settings.getBoolean("virtual")
            ? createVirtualThreadExecutor()
            : Executors.newCachedThreadPool();
    context = new WorkloadContext(provider, settings);
    try {
      context.fillQueue(settings.getInt("depth", 0));
      for (int i = settings.getInt("threads", 1); i > 0; i--) {
        steps.add(createStep(settings.getString("workload")));
      }
    } catch (Exception e) {
      close();
      throw e;
    }
  }

  private Step createStep(String name) throws Exception {
    return switch (name) {
      case "send" -> Commits.createSendStep(context);
      case "xa" -> Commits.createXaStep(context);
      case "move" -> Commits.createMoveStep(context);
      case "drain" -> Commits.createDrainStep(context);
      case "transient" -> Commits.createNonPersistentStep(context);
      case "burst" -> Features.createBurstStep(context);
      case "expire" -> Features.createExpireStep(context);
      case "topic" -> Features.createTopicStep(context);
      case "select" -> Features.createSelectStep(context);
      case "browse" -> Features.createBrowseStep(context);
      case "scatter" -> Features.createScatterStep(context);
      case "template" -> Features.createTemplateStep(context);
      case "listen" -> Callbacks.createListenStep(context);
      case "async" -> Callbacks.createAsyncSendStep(context);
      default -> throw new IllegalArgumentException("unknown workload " + name);
    };
  }

  /** Repeats each thread's step for {@code durationNs}, or at most {@code stepsMax} times. */
  String runRound(long durationNs, int stepsMax) throws Exception {
    long startNs = System.nanoTime();
    List<Callable<Long>> loops = new ArrayList<>();
    for (Step step : steps) {
      loops.add(() -> repeatStep(step, startNs + durationNs, stepsMax));
    }
    long messages = 0;
    for (Future<Long> loop : threads.invokeAll(loops)) {
      messages += loop.get();
    }
    double seconds = (System.nanoTime() - startNs) / 1e9;
    return "\tmessages=" + messages + "\tseconds=" + seconds + context.latencies.drainPercentiles();
  }

  private static long repeatStep(Step step, long deadlineNs, int stepsMax) throws Exception {
    long messages = 0;
    int stepCount = 0;
    do {
      messages += step.run();
    } while (++stepCount < stepsMax && System.nanoTime() - deadlineNs < 0);
    return messages;
  }

  /** Creates a virtual-thread executor by reflection, because the driver also runs on Java 17. */
  private static ExecutorService createVirtualThreadExecutor() throws ReflectiveOperationException {
    if (Runtime.version().feature() < 21) {
      throw new UnsupportedOperationException(
          "virtual threads need Java 21, got " + Runtime.version().feature());
    }
    return (ExecutorService)
        Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
  }

  void close() throws JMSException {
    threads.shutdown();
    context.close();
  }
}
