package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Queue;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class VirtualThreadTest {
  private static final int THREAD_COUNT = 10_000;

  @Test
  void blockedReceivesDoNotPinCarrier(@TempDir Path directory) throws Exception {
    assertEquals(
        "interrupted 1, received " + (THREAD_COUNT - 1) + "\n",
        runOnVirtualThreadJdk(directory, 1, BlockedReceiveProgram.class));
  }

  @Test
  void commitsOnPlatformThreadsPropagateResults(@TempDir Path directory) throws Exception {
    assertEquals(
        "stored 2000, rejected 1000, used platform threads true\nthreads after close []\n",
        runOnVirtualThreadJdk(directory, 2, CommitProgram.class));
  }

  private static String runOnVirtualThreadJdk(Path directory, int carrierCount, Class<?> program)
      throws Exception {
    Optional<Path> jdk = findJdkWithVirtualThreads();
    assumeTrue(jdk.isPresent(), "no JDK 21 or later is installed");
    var command =
        Subprocesses.buildJavaCommand(
            jdk.get(),
            Subprocesses.getCodeLocation(program),
            "--enable-native-access=ALL-UNNAMED",
            "-Djdk.virtualThreadScheduler.parallelism=" + carrierCount,
            "-Djdk.virtualThreadScheduler.maxPoolSize=" + carrierCount,
            program,
            directory.resolve("store"));
    return Subprocesses.runAndGetOutput(directory, command);
  }

  private static Optional<Path> findJdkWithVirtualThreads() throws IOException {
    List<Path> jdkHomes = new ArrayList<>(List.of(Subprocesses.CURRENT_JDK));
    try (Stream<Path> siblings = Files.list(Subprocesses.CURRENT_JDK.getParent())) {
      siblings.forEach(jdkHomes::add);
    }
    Pattern version = Pattern.compile("JAVA_VERSION=\"(\\d+)");
    for (Path home : jdkHomes) {
      Path release = home.resolve("release");
      Matcher matcher =
          version.matcher(Files.isRegularFile(release) ? Files.readString(release) : "");
      if (matcher.find() && Integer.parseInt(matcher.group(1)) >= 21) {
        return Optional.of(home);
      }
    }
    return Optional.empty();
  }

  /** Each thread sends outside and inside a transaction, then commits without a transaction. */
  static final class CommitProgram {
    public static void main(String[] arguments) throws Exception {
      var pool =
          (ExecutorService)
              Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
      var rejectedCount = new AtomicInteger();
      var queue = new XamqQueue("work");
      try (var factory = new XamqConnectionFactory(arguments[0]);
          var connection = factory.createConnection()) {
        Callable<Void> task =
            () -> {
              try (var session = connection.createSession()) {
                var producer = session.createProducer(queue);
                producer.send(session.createMessage());
                session.getTransactionContext().begin();
                producer.send(session.createMessage());
                session.getTransactionContext().commit();
                session.getTransactionContext().commit();
              } catch (jakarta.jms.IllegalStateException expected) {
                rejectedCount.incrementAndGet();
              }
              return null;
            };
        pool.invokeAll(Collections.nCopies(1000, task));
        long storedCount =
            connection.getAdministration().statistics().of(queue).orElseThrow().depth();
        boolean usedPlatformThreads =
            Thread.getAllStackTraces().keySet().stream()
                .anyMatch(thread -> thread.getName().equals("xamq-commit"));
        System.out.printf(
            "stored %d, rejected %s, used platform threads %b%n",
            storedCount, rejectedCount, usedPlatformThreads);
      }
      Stream<String> threadNames =
          Thread.getAllStackTraces().keySet().stream().map(Thread::getName);
      System.out.println(
          "threads after close " + threadNames.filter(name -> name.startsWith("xamq")).toList());
    }
  }

  /** Blocks all receiver threads with a single carrier, which the sender thread also needs. */
  static final class BlockedReceiveProgram {
    public static void main(String[] arguments) throws Exception {
      Method startVirtual = Thread.class.getMethod("startVirtualThread", Runnable.class);
      Set<String> received = ConcurrentHashMap.newKeySet();
      var interrupted = new AtomicInteger();
      List<Thread> threads = new ArrayList<>();
      Queue queue = new XamqQueue("work");
      try (JMSContext root = new XamqConnectionFactory("mem:crowd").createContext()) {
        for (int index = 0; index < THREAD_COUNT; index++) {
          Runnable receive =
              () -> {
                try (JMSContext context = root.createContext(JMSContext.AUTO_ACKNOWLEDGE)) {
                  received.add(context.createConsumer(queue).receiveBody(String.class));
                } catch (JMSRuntimeException error) {
                  interrupted.addAndGet(Thread.interrupted() ? 1 : THREAD_COUNT);
                }
              };
          threads.add((Thread) startVirtual.invoke(null, receive));
        }
        while (!threads.stream()
            .allMatch(thread -> thread.getState() == Thread.State.TIMED_WAITING)) {
          Thread.sleep(20);
        }
        threads.get(0).interrupt();
        threads.get(0).join();
        Runnable send =
            () ->
                IntStream.range(1, THREAD_COUNT)
                    .forEach(index -> root.createProducer().send(queue, "job " + index));
        threads.add((Thread) startVirtual.invoke(null, send));
        for (Thread thread : threads) {
          thread.join();
        }
      }
      System.out.println("interrupted " + interrupted + ", received " + received.size());
    }
  }
}
