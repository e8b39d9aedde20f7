package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Message;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** Runs subprocesses. A child JVM uses the packaged jar and {@code -Xcheck:jni}. */
final class Subprocesses {
  static final Path PROJECT_ROOT = Path.of(System.getProperty("xamq.root"));
  static final Path JAR = Path.of(System.getProperty("xamq.jar"));
  static final Path JMS_API = getCodeLocation(Message.class);
  static final Path CURRENT_JDK = Path.of(System.getProperty("java.home"));

  record Result(int exitStatus, String output) {}

  private Subprocesses() {}

  static Path getCodeLocation(Class<?> type) {
    return Path.of(URI.create(type.getProtectionDomain().getCodeSource().getLocation().toString()));
  }

  static String buildClassPath(Path classes) {
    return JAR + ":" + JMS_API + ":" + classes;
  }

  /** Builds a command line from {@code arguments}: JVM options, a main class and its arguments. */
  static List<String> buildJavaCommand(Path jdk, Path classes, Object... arguments) {
    Stream<Object> launcher =
        Stream.of(
            jdk.resolve("bin/java"),
            "-Xcheck:jni",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-cp",
            buildClassPath(classes));
    return Stream.concat(launcher, Stream.of(arguments))
        .map(argument -> argument instanceof Class<?> type ? type.getName() : argument.toString())
        .toList();
  }

  /** Builds the command line for a main class in the test class path. */
  static List<String> buildTestProgramCommand(Object... arguments) {
    return buildJavaCommand(CURRENT_JDK, getCodeLocation(Subprocesses.class), arguments);
  }

  static Process startProcess(Path directory, List<String> command) throws IOException {
    return new ProcessBuilder(command)
        .directory(directory.toFile())
        .redirectErrorStream(true)
        .start();
  }

  static Result runProcess(Path directory, List<String> command) throws Exception {
    Process process = startProcess(directory, command);
    try {
      var output = Fixture.runInBackground(process.getInputStream()::readAllBytes);
      return new Result(process.waitFor(), new String(output.get(), StandardCharsets.UTF_8));
    } finally {
      process.destroyForcibly();
    }
  }

  /** Runs {@code command}, asserts exit status 0, and returns its output. */
  static String runAndGetOutput(Path directory, List<String> command) throws Exception {
    Result result = runProcess(directory, command);
    assertEquals(0, result.exitStatus(), result.output());
    return result.output();
  }

  static void compileSources(Path classes, List<Path> sources) {
    Stream<String> options =
        Stream.of(
            "-Xlint:all", "-Werror", "-cp", buildClassPath(classes), "-d", classes.toString());
    String[] arguments =
        Stream.concat(options, sources.stream().map(Path::toString)).toArray(String[]::new);
    var diagnostics = new ByteArrayOutputStream();
    int exitStatus =
        ToolProvider.getSystemJavaCompiler().run(null, diagnostics, diagnostics, arguments);
    assertEquals(0, exitStatus, diagnostics.toString(StandardCharsets.UTF_8));
  }
}
