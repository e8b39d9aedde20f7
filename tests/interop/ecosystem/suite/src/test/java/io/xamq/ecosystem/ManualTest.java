package io.xamq.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Checks that the snippets of docs/spring.md occur in the examples or in this suite. */
class ManualTest {
  private static final Path ROOT = Path.of(System.getProperty("xamq.root"));

  private static String removeWhitespace(String text) {
    return text.replaceAll("\\s", "");
  }

  private static String readSources() throws IOException {
    var sources = new StringBuilder();
    for (String directory : List.of("examples/java", "tests/interop/ecosystem/suite/src")) {
      try (Stream<Path> files = Files.walk(ROOT.resolve(directory))) {
        for (Path file : files.toList()) {
          if (file.getFileName().toString().matches(".*\\.java|pom.xml|application.properties")) {
            sources.append(Files.readString(file));
          }
        }
      }
    }
    return removeWhitespace(sources.toString());
  }

  @Test
  void manualSnippetsMatchTestedSources() throws IOException {
    String sources = readSources();
    List<String> paragraphs =
        Pattern.compile("(?s)```(?:java|xml|properties)\n(.*?)```")
            .matcher(Files.readString(ROOT.resolve("docs/spring.md")))
            .results()
            .flatMap(snippet -> Stream.of(snippet.group(1).split("\n\n")))
            .toList();
    assertThat(paragraphs).isNotEmpty().allMatch(code -> sources.contains(removeWhitespace(code)));
  }
}
