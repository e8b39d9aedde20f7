package io.xamq.bench;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.ExecutionException;

/**
 * Executes the harness's commands, one per line. benches/harness/driver.py defines the protocol.
 */
public final class Driver {
  private Provider provider;
  private Workload workload;

  private Driver() {}

  /** Replies to commands until standard input closes. */
  public static void main(String[] arguments) throws IOException {
    PrintStream replies = System.out;
    System.setOut(System.err);
    var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    Driver driver = new Driver();
    replies.println("ok");
    for (String line = commands.readLine(); line != null; line = commands.readLine()) {
      replies.println(driver.handleCommand(List.of(line.split("\t"))));
    }
    System.exit(0);
  }

  private String handleCommand(List<String> words) {
    try {
      Settings settings = new Settings(words.subList(1, words.size()));
      String fields = executeCommand(words.get(0), settings);
      settings.requireAllRead();
      return "ok" + fields;
    } catch (Exception e) {
      e.printStackTrace();
      Throwable cause = e instanceof ExecutionException ? e.getCause() : e;
      String status = cause instanceof UnsupportedOperationException ? "unsupported" : "failed";
      return status + "\t" + cause.toString().replaceAll("\\s+", " ");
    }
  }

  private String executeCommand(String command, Settings settings) throws Exception {
    switch (command) {
      case "open" -> provider = Provider.open(settings);
      case "prepare" -> workload = new Workload(provider, settings);
      case "run" -> {
        return workload.runRound(
            settings.getInt("ms", Integer.MAX_VALUE) * 1_000_000L,
            settings.getInt("steps", Integer.MAX_VALUE));
      }
      case "compiled" -> {
        return "\tms=" + ManagementFactory.getCompilationMXBean().getTotalCompilationTime();
      }
      case "close" -> close();
      default -> throw new IllegalArgumentException("unknown command " + command);
    }
    return "";
  }

  private void close() throws Exception {
    if (workload != null) {
      workload.close();
      workload = null;
    }
    if (provider != null) {
      provider.owner().close();
      provider = null;
    }
    // Collects now, so that this workload's garbage does not slow the next workload.
    System.gc();
  }
}
