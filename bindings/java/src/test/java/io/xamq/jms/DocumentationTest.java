package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DocumentationTest {
  private static final String SNIPPET_CLASS =
      """
      import io.xamq.jms.*;
      import jakarta.jms.*;
      import java.nio.file.Path;
      import java.util.List;
      import javax.transaction.xa.*;

      public class Snippets {
        static XamqConnectionFactory factory;
        static XamqConnection connection;
        static XamqSession session;
        static Queue orders = new XamqQueue("orders");
        static Xid xid = new MyXid(1, new byte[] {1}, new byte[] {2});

        interface Snippet {
          void run() throws Exception;
        }

        static void run(int number, Snippet snippet) throws Exception {
          factory = new XamqConnectionFactory("store-" + number);
          connection = factory.createConnection();
          connection.start();
          session = connection.createSession();
          try {
            snippet.run();
          } finally {
            connection.close();
          }
        }

        public static void main(String[] arguments) throws Exception {
          %s
        }
      }
      """;

  private static final Path EXAMPLES_DIRECTORY = Subprocesses.PROJECT_ROOT.resolve("examples/java");

  @TempDir Path directory;

  private String runMainClass(String mainClass) throws Exception {
    return Subprocesses.runAndGetOutput(
        directory,
        Subprocesses.buildJavaCommand(Subprocesses.CURRENT_JDK, directory, mainClass, "store"));
  }

  @Test
  void examplesPrintExpectedOutput() throws Exception {
    try (Stream<Path> files = Files.list(EXAMPLES_DIRECTORY)) {
      Subprocesses.compileSources(
          directory, files.filter(file -> file.toString().endsWith(".java")).toList());
    }
    assertEquals(
        "received: committed 1\nreceived: committed 2\n", runMainClass("LocalTransaction"));
    assertEquals("prepare: 0\nreceived: sent in a branch\n", runMainClass("XaTransaction"));
    assertEquals(
        """
        child: prepared
        killed the child: exit status 137
        before recovery: null
        committing branch 1:01:02
        after recovery: pay 100
        """,
        runMainClass("Recovery"));
  }

  /** Compares the output of the snippets with their comments that start with "prints". */
  @Test
  void manualSnippetsPrintDocumentedOutput() throws Exception {
    String manual = Files.readString(Subprocesses.PROJECT_ROOT.resolve("docs/java.md"));
    var calls = new StringBuilder();
    for (Matcher block = Pattern.compile("(?s)```java\n(.*?)```").matcher(manual); block.find(); ) {
      calls.append("run(%d, () -> {\n%s});\n".formatted(block.start(), block.group(1)));
    }
    Path source =
        Files.writeString(directory.resolve("Snippets.java"), SNIPPET_CLASS.formatted(calls));
    Subprocesses.compileSources(
        directory, List.of(source, EXAMPLES_DIRECTORY.resolve("MyXid.java")));
    List<String> expectedLines =
        Pattern.compile("// prints (.*)")
            .matcher(manual)
            .results()
            .map(line -> line.group(1))
            .toList();
    assertFalse(expectedLines.isEmpty());
    assertEquals(expectedLines, runMainClass("Snippets").lines().toList());
  }
}
