package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.TIMEOUT_MS;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A child process that prints one line when it is ready, and is killed when the JVM exits. */
final class ChildProcess {
  static {
    Runnable killChildren =
        () -> ProcessHandle.current().children().forEach(ProcessHandle::destroyForcibly);
    Runtime.getRuntime().addShutdownHook(new Thread(killChildren));
  }

  final String readyLine;
  private final Process process;

  /** Starts {@code command} and waits until it is ready. Its standard error goes to {@code log}. */
  ChildProcess(List<String> command, Path log) throws IOException {
    process =
        new ProcessBuilder(command)
            .redirectError(ProcessBuilder.Redirect.appendTo(log.toFile()))
            .start();
    readyLine = process.inputReader().readLine();
    assertNotNull(readyLine, command + " did not start:\n" + Files.readString(log));
  }

  /** Sends SIGKILL and waits for the exit. */
  void kill() throws InterruptedException {
    process.toHandle().destroyForcibly();
    awaitExit();
  }

  /** Sends SIGTERM and returns the exit status. */
  int terminate() throws InterruptedException {
    // Process.destroy would also close standard input, on which the Classic launcher halts.
    process.toHandle().destroy();
    return awaitExit();
  }

  /** Closes standard input and returns the exit status. */
  int closeInput() throws IOException, InterruptedException {
    process.getOutputStream().close();
    return awaitExit();
  }

  private int awaitExit() throws InterruptedException {
    assertTrue(
        process.waitFor(TIMEOUT_MS, TimeUnit.MILLISECONDS),
        "process " + process.pid() + " did not exit within " + TIMEOUT_MS + " ms");
    return process.exitValue();
  }
}
