package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ModuleTest {
  private static final String PROGRAM =
      """
      package app;

      public class Main {
        public static void main(String[] arguments) {
          try (var factory = new io.xamq.jms.XamqConnectionFactory("mem:module");
              var context = factory.createContext()) {
            var queue = new io.xamq.jms.XamqQueue("orders");
            context.createProducer().send(queue, "tea");
            System.out.println(context.createConsumer(queue).receiveBody(String.class));
          }
        }
      }
      """;

  @Test
  void namedModuleNeedsToRequireOnlyTheProvider(@TempDir Path directory) throws Exception {
    Files.writeString(directory.resolve("module-info.java"), "module app { requires io.xamq; }");
    Files.writeString(directory.resolve("Main.java"), PROGRAM);
    String modulePath = Subprocesses.JAR + ":" + Subprocesses.JMS_API;
    String javac = Subprocesses.CURRENT_JDK.resolve("bin/javac").toString();
    String java = Subprocesses.CURRENT_JDK.resolve("bin/java").toString();
    Subprocesses.runAndGetOutput(
        directory, List.of(javac, "-p", modulePath, "-d", "app", "module-info.java", "Main.java"));
    var command =
        List.of(
            java,
            "--enable-native-access=io.xamq",
            "-p",
            modulePath + ":app",
            "-m",
            "app/app.Main");
    assertEquals("tea\n", Subprocesses.runAndGetOutput(directory, command));
  }
}
