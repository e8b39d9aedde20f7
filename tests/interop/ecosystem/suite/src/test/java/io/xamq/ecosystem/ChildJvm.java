package io.xamq.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A child JVM, which {@link #close} kills. */
final class ChildJvm implements AutoCloseable {
  static final int KILLED = 128 + 9;
  static final int TERMINATED = 128 + 15;

  private final Path log;
  private final Process process;

  /**
   * Runs {@code main} on the tests' class path, without the entries that match {@code
   * excludedPattern}.
   */
  ChildJvm(
      Path directory,
      Map<String, String> environment,
      String excludedPattern,
      Class<?> main,
      String... options)
      throws IOException {
    List<String> classPath =
        Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
            .filter(Pattern.compile(excludedPattern).asPredicate().negate())
            .toList();
    List<String> command = new ArrayList<>();
    command.add(System.getProperty("java.home") + "/bin/java");
    command.addAll(List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"));
    command.addAll(List.of(options));
    command.addAll(List.of("-cp", String.join(File.pathSeparator, classPath), main.getName()));
    log = directory.resolve(main.getSimpleName() + ".log");
    var builder = new ProcessBuilder(command);
    builder.environment().putAll(environment);
    process =
        builder
            .directory(directory.toFile())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
  }

  String readOutput() throws IOException {
    return Files.readString(log);
  }

  void awaitOutput(String text) throws IOException {
    Fixture.waitUntilAsserted(
        () -> assertThat(!process.isAlive() || readOutput().contains(text)).isTrue());
    assertThat(readOutput()).contains(text);
  }

  void assertExitStatus(int status) throws InterruptedException, IOException {
    assertThat(process.waitFor()).as(readOutput()).isEqualTo(status);
  }

  void terminate() {
    process.destroy();
  }

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
  }
}
