package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LoadingTest {
  @TempDir Path directory;
  @TempDir Path temporaryDirectory;

  private List<String> createSenderCommand(String... options) {
    return Subprocesses.buildTestProgramCommand(
        Stream.concat(Stream.of(options), Stream.of(SenderProgram.class, "store")).toArray());
  }

  @Test
  void jvmExitsAfterLastConnectionAndUnlocksStore() throws Exception {
    assertEquals("sent\n", Subprocesses.runAndGetOutput(directory, createSenderCommand()));
    try (var factory = new XamqConnectionFactory(directory.resolve("store").toString());
        JMSContext context = factory.createContext()) {
      assertEquals(
          "hello",
          context.createConsumer(new XamqQueue("TEST.FOO")).receiveBodyNoWait(String.class));
    }
  }

  @Test
  void loaderDeletesOwnAndAbandonedLibraryCopies() throws Exception {
    Path abandoned = Files.createFile(temporaryDirectory.resolve("libxamq-copy-1.so"));
    Files.setLastModifiedTime(abandoned, FileTime.from(Instant.EPOCH));
    Files.createFile(temporaryDirectory.resolve("libxamq-copy-in-use.so"));
    Process process =
        Subprocesses.startProcess(
            directory,
            Subprocesses.buildTestProgramCommand(
                "-Djava.io.tmpdir=" + temporaryDirectory, SenderProgram.class, "store", "stay"));
    try {
      assertEquals("sent", process.inputReader().readLine());
    } finally {
      process.destroyForcibly().waitFor();
    }
    assertArrayEquals(new String[] {"libxamq-copy-in-use.so"}, temporaryDirectory.toFile().list());
  }

  /** Runs {@code command} in a new mount namespace, in which the temporary directory is noexec. */
  private Subprocesses.Result runWithNoexecMount(List<String> command) throws Exception {
    Stream<String> mount =
        Stream.of(
            "sh",
            "-c",
            "unshare -rm sh -c 'mount -t tmpfs -o noexec none \"$0\" && exec \"$@\"' \"$0\" \"$@\"",
            temporaryDirectory.toString());
    return Subprocesses.runProcess(directory, Stream.concat(mount, command.stream()).toList());
  }

  @Test
  void noexecDirectoryErrorSuggestsWorkingTmpdirProperty() throws Exception {
    assumeTrue(
        runWithNoexecMount(List.of("true")).exitStatus() == 0,
        "unshare cannot create a mount namespace on this system");
    String noexec = "-Djava.io.tmpdir=" + temporaryDirectory;
    String error = runWithNoexecMount(createSenderCommand(noexec)).output();
    assertTrue(
        error.contains("JMSException: cannot load the xamq library from " + temporaryDirectory),
        error);
    assertTrue(error.contains("noexec, select another with -Dxamq.tmpdir="), error);
    assertEquals(
        new Subprocesses.Result(0, "sent\n"),
        runWithNoexecMount(createSenderCommand(noexec, "-Dxamq.tmpdir=" + directory)));
  }

  @Test
  void libraryPropertyLoadsFileWithoutCopying() throws Exception {
    String missingDirectoryOption = "-Dxamq.tmpdir=" + temporaryDirectory.resolve("absent");
    assertTrue(
        Subprocesses.runProcess(directory, createSenderCommand(missingDirectoryOption))
            .output()
            .contains("cannot load the xamq library from"));
    assertEquals(
        "sent\n",
        Subprocesses.runAndGetOutput(
            directory,
            createSenderCommand(
                missingDirectoryOption,
                "-Dxamq.library=" + System.getProperty("xamq.libraries") + "/libxamq.so")));
  }

  @Test
  void secondClassLoaderSharesStoreAndIsCollectedAfterClose() throws Exception {
    String url = directory.resolve("store").toString();
    WeakReference<ClassLoader> loader;
    try (var factory = new XamqConnectionFactory(url);
        JMSContext context = factory.createContext()) {
      loader = sendFromAnotherClassLoader(url);
      assertEquals(
          "hello",
          context.createConsumer(new XamqQueue("TEST.FOO")).receiveBodyNoWait(String.class));
    }
    while (loader.get() != null) {
      System.gc();
      Thread.sleep(200);
    }
  }

  private static WeakReference<ClassLoader> sendFromAnotherClassLoader(String url)
      throws Exception {
    try (var loader =
        new URLClassLoader(
            "another", new URL[] {Subprocesses.JAR.toUri().toURL()}, new JmsApiClassLoader())) {
      Class<?> type = loader.loadClass(XamqConnectionFactory.class.getName());
      assertSame(loader, type.getClassLoader());
      var factory = (ConnectionFactory) type.getConstructor(String.class).newInstance(url);
      try (JMSContext context = factory.createContext()) {
        context.createProducer().send(context.createQueue("TEST.FOO"), "hello");
        // The exception must come from this class loader's copy of xamq. The context class loader's
        // copy may use another JMS API.
        Exception error = assertThrows(JMSRuntimeException.class, () -> context.createQueue(""));
        assertEquals("another", error.getCause().getStackTrace()[0].getClassLoaderName());
      }
      ((AutoCloseable) factory).close();
      return new WeakReference<>(loader);
    }
  }

  /** Exposes the tests' JMS API but no provider class, as an application container does. */
  static final class JmsApiClassLoader extends ClassLoader {
    JmsApiClassLoader() {
      super(getPlatformClassLoader());
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
      return name.startsWith(Message.class.getPackageName())
          ? Class.forName(name)
          : super.findClass(name);
    }
  }
}
