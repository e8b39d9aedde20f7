package io.xamq.activemqclient;

import static org.junit.jupiter.api.Assertions.assertTrue;

import io.xamq.activemqclient.Broker.Signal;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Runs the same random {@link Scenario}s against Classic and xamq, and compares their traces.
 *
 * <p>The system properties {@code seed} and {@code seed.count} select the seeds.
 */
@Tag("differential")
class DifferentialTest {
  private static final int STEPS_BETWEEN_RESTARTS = 40;

  /** The scenarios of a batch share a broker and its restarts, because Classic starts slowly. */
  private static final int BATCH_SIZE = 100;

  static Stream<Arguments> listBatches() {
    long firstSeed = Long.getLong("seed", 0);
    long endSeed = firstSeed + Long.getLong("seed.count", 10);
    return LongStream.iterate(firstSeed, seed -> seed < endSeed, seed -> seed + BATCH_SIZE)
        .mapToObj(seed -> Arguments.of(seed, Math.min(seed + BATCH_SIZE, endSeed)));
  }

  @ParameterizedTest(name = "seeds [{0}, {1})")
  @MethodSource("listBatches")
  @Execution(ExecutionMode.SAME_THREAD)
  @Timeout(value = 30, unit = TimeUnit.MINUTES)
  void classicAndXamqProduceEquivalentTraces(long firstSeed, long endSeed) throws Exception {
    var classicRun = new FutureTask<>(() -> runBatch(Product.CLASSIC, firstSeed, endSeed));
    new Thread(classicRun).start();
    List<Trace> xamq = runBatch(Product.XAMQ, firstSeed, endSeed);
    List<Trace> classic = classicRun.get();
    List<String> reports = new ArrayList<>();
    for (int index = 0; index < xamq.size(); index++) {
      String mismatch = Trace.findMismatch(classic.get(index), xamq.get(index));
      if (mismatch != null) {
        reports.add(
            "Seed %1$d differs. To replay it: make soak-activemq-client SEED=%1$d SCENARIOS=1%n%2$s"
                .formatted(firstSeed + index, mismatch));
      }
    }
    assertTrue(reports.isEmpty(), () -> String.join("\n", reports));
  }

  private static List<Trace> runBatch(Product product, long firstSeed, long endSeed)
      throws Exception {
    Broker broker = new Broker(product).useMonotonicClassicSequences().start();
    try {
      List<Scenario> scenarios =
          LongStream.range(firstSeed, endSeed)
              .mapToObj(seed -> new Scenario(broker, seed))
              .toList();
      for (Signal signal : Signal.values()) {
        scenarios.forEach(scenario -> scenario.runSteps(STEPS_BETWEEN_RESTARTS));
        broker.restart(signal);
        scenarios.forEach(scenario -> scenario.recordRestart(signal));
      }
      scenarios.forEach(scenario -> scenario.runSteps(STEPS_BETWEEN_RESTARTS));
      scenarios.forEach(Scenario::drainAndClose);
      return scenarios.stream().map(scenario -> scenario.trace).toList();
    } finally {
      broker.close();
    }
  }
}
