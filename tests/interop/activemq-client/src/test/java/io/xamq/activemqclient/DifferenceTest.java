package io.xamq.activemqclient;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Checks {@link Difference} against docs/activemq.md and against the test sources. */
class DifferenceTest {
  private static final Path REPOSITORY = Path.of(System.getProperty("repository"));

  @Test
  void manualTableMatchesDifferenceEnum() throws IOException {
    List<String> rows =
        Files.readAllLines(REPOSITORY.resolve("docs/activemq.md")).stream()
            .dropWhile(line -> !line.equals("## Differences that ActiveMQ's client sees"))
            .skip(1)
            .takeWhile(line -> !line.startsWith("#"))
            .filter(line -> line.startsWith("| "))
            .skip(1)
            .toList();
    assertEquals(Stream.of(Difference.values()).map(it -> it.tableRow).toList(), rows);
  }

  @Test
  void everyDifferenceIsAssertedByTest() throws IOException {
    var sources = new StringBuilder();
    try (var files =
        Files.newDirectoryStream(
            REPOSITORY.resolve(
                "tests/interop/activemq-client/src/test/java/io/xamq/activemqclient"),
            "*Test.java")) {
      for (Path file : files) {
        sources.append(Files.readString(file));
      }
    }
    for (Difference difference : Difference.values()) {
      String call = "(expectsClassic|selectExpected)\\(\\s*Difference\\." + difference + "\\b";
      assertTrue(Pattern.compile(call).matcher(sources).find(), "no test names " + difference);
    }
  }
}
