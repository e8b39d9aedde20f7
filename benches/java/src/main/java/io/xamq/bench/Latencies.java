package io.xamq.bench;

import java.util.Arrays;
import java.util.stream.LongStream;

/** The durations that a workload records during one round. */
final class Latencies {
  private LongStream.Builder samplesNs = LongStream.builder();

  synchronized void record(long durationNs) {
    samplesNs.add(durationNs);
  }

  /** Returns p50 and p99 as reply fields, or "" if there are no samples, and clears the samples. */
  synchronized String drainPercentiles() {
    long[] sorted = samplesNs.build().toArray();
    samplesNs = LongStream.builder();
    if (sorted.length == 0) {
      return "";
    }
    Arrays.sort(sorted);
    return "\tp50_us="
        + sorted[sorted.length / 2] / 1e3
        + "\tp99_us="
        + sorted[(int) (sorted.length * 0.99)] / 1e3;
  }
}
