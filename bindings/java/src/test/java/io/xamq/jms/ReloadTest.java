package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Redeploys an application that contains the jar repeatedly in one JVM. */
class ReloadTest {
  private static final int RELOAD_COUNT = 24;

  @Test
  void reloadsLeaveNoThreadOrFileAndFewMappedCopies(
      @TempDir Path directory, @TempDir Path temporaryDirectory) throws Exception {
    var command =
        Subprocesses.buildTestProgramCommand(
            "-Dxamq.tmpdir=" + temporaryDirectory, Container.class, Subprocesses.JAR, RELOAD_COUNT);
    assertEquals(
        "threads after close: []\nat most 8 copies: true\nclass loaders collected\n",
        Subprocesses.runAndGetOutput(directory, command));
    assertArrayEquals(new String[0], temporaryDirectory.toFile().list());
  }

  static final class Container {
    private Container() {}

    public static void main(String[] arguments) throws Exception {
      URL[] jar = {Path.of(arguments[0]).toUri().toURL()};
      List<WeakReference<ClassLoader>> loaders = new ArrayList<>();
      List<String> threadNames = new ArrayList<>();
      for (int index = 0; index < Integer.parseInt(arguments[1]); index++) {
        loaders.add(deployApplication(jar));
        Thread.getAllStackTraces().keySet().stream()
            .map(Thread::getName)
            .filter(name -> name.startsWith("xamq"))
            .forEach(threadNames::add);
      }
      System.out.println("threads after close: " + threadNames);
      try (Stream<String> mappings = Files.lines(Path.of("/proc/self/maps"))) {
        long copyCount =
            mappings
                .filter(line -> line.contains("libxamq-copy-"))
                .map(line -> line.split(" +")[4])
                .distinct()
                .count();
        System.out.println("at most 8 copies: " + (copyCount <= 8 ? "true" : copyCount));
      }
      while (loaders.stream().anyMatch(loader -> loader.get() != null)) {
        System.gc();
        Thread.sleep(10);
      }
      System.out.println("class loaders collected");
    }

    private static WeakReference<ClassLoader> deployApplication(URL[] jar) throws Exception {
      try (var loader = new URLClassLoader(jar, new LoadingTest.JmsApiClassLoader())) {
        Class<?> type = loader.loadClass("io.xamq.jms.XamqConnectionFactory");
        var factory = (ConnectionFactory) type.getConstructor(String.class).newInstance("store");
        exchangeMessage(factory);
        ((AutoCloseable) factory).close();
        return new WeakReference<>(loader);
      }
    }

    private static void exchangeMessage(ConnectionFactory factory)
        throws JMSException, InterruptedException {
      try (JMSContext context = factory.createContext()) {
        var received = new CountDownLatch(1);
        Queue queue = context.createQueue("orders");
        context.setExceptionListener(Throwable::printStackTrace);
        context.createProducer().send(queue, "tea");
        context.createConsumer(queue).setMessageListener(message -> received.countDown());
        received.await();
      }
    }
  }
}
