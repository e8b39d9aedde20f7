package io.xamq.bench;

/** The unit of work that one thread repeats. */
@FunctionalInterface
interface Step {
  /** Runs the step once and returns the number of messages processed. */
  int run() throws Exception;
}
