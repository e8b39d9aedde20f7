package io.xamq.activemqclient;

import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.springframework.util.FileSystemUtils;

/** A broker process on a loopback port, which it keeps across restarts. */
final class Broker {
  /** The signal that ends the process in a restart. */
  enum Signal {
    SIGTERM,
    SIGKILL
  }

  final Product product;

  /** The store directory, which {@link #close} deletes. The log file next to it remains. */
  final Path directory;

  private final List<Message> unclaimedDeadLetters = new ArrayList<>();
  private List<String> xamqArguments = List.of();
  private String xamqScheme = "tcp";
  private String xamqOptions = "";
  private long classicSequenceStep;
  private int startCount;
  private ChildProcess process;
  private int port;

  Broker(Product product) throws IOException {
    this.product = product;
    Path parent = Files.createDirectories(Path.of(System.getProperty("output.directory")));
    directory = Files.createTempDirectory(parent, product + "-");
  }

  /** Sets the URL options of xamq's store. */
  Broker setXamqOptions(String options) {
    xamqOptions = "?" + options;
    return this;
  }

  /** Makes xamq listen on {@code ssl://}, with further {@code arguments} for {@code serve}. */
  Broker setXamqTls(String... arguments) {
    xamqScheme = "ssl";
    xamqArguments = List.of(arguments);
    return this;
  }

  /**
   * Makes Classic's broker sequence ids increase across restarts. KahaDB resets them to 0 at each
   * start, which breaks {@code strictOrderDispatch}.
   */
  Broker useMonotonicClassicSequences() {
    classicSequenceStep = 1L << 32;
    return this;
  }

  Broker start() throws IOException {
    List<String> command = product == Product.CLASSIC ? buildClassicCommand() : buildXamqCommand();
    process = new ChildProcess(command, getLog());
    startCount++;
    port = Integer.parseInt(process.readyLine.replaceAll(".*\\D", ""));
    return this;
  }

  /** Serves the store from {@code host.rs}, which also replies to the queue {@code requests}. */
  Broker startEmbedded(Queue requests) throws IOException, JMSException {
    process = startXamqProgram(getStoreUrl() + "?listen=tcp://127.0.0.1:0", requests);
    port = Integer.parseInt(process.readyLine.replaceAll(".*\\D", ""));
    return this;
  }

  /** Starts {@code host.rs}, which connects to {@code url} and replies to {@code requests}. */
  ChildProcess startXamqProgram(String url, Queue requests) throws IOException, JMSException {
    return new ChildProcess(
        List.of(System.getProperty("xamq.program"), url, requests.getQueueName()), getLog());
  }

  /** Runs the {@code xamq} command, and asserts that it succeeds. */
  void runXamqCommand(String... arguments) throws IOException, InterruptedException {
    List<String> command = new ArrayList<>(List.of(arguments));
    command.add(0, System.getProperty("xamq.command"));
    Process run = new ProcessBuilder(command).redirectErrorStream(true).start();
    String output = new String(run.getInputStream().readAllBytes());
    assertEquals(0, run.waitFor(), output);
  }

  private List<String> buildClassicCommand() {
    return List.of(
        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
        "-Xmx512m",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-Dscheduler=true",
        "-Dfirst.sequence=" + startCount * classicSequenceStep,
        "-cp",
        "%1$s/classes:%1$s/lib/*".formatted(System.getProperty("classic.directory")),
        "io.xamq.brokers.Launcher",
        directory.toString(),
        String.valueOf(port));
  }

  private List<String> buildXamqCommand() {
    List<String> command = new ArrayList<>();
    command.addAll(List.of(System.getProperty("xamq.command"), "serve"));
    command.addAll(List.of(getStoreUrl() + xamqOptions, "--listen"));
    command.add(xamqScheme + "://127.0.0.1:" + port);
    command.addAll(xamqArguments);
    return command;
  }

  private Path getLog() {
    return Path.of(directory + ".log");
  }

  String getStoreUrl() {
    return directory.resolve("store").toString();
  }

  int getPort() {
    return port;
  }

  String getUrl() {
    return "tcp://127.0.0.1:" + port;
  }

  void stop(Signal signal) throws Exception {
    if (signal == Signal.SIGTERM) {
      // A JVM that has run its shutdown hooks exits with 128 + SIGTERM.
      assertEquals(product == Product.CLASSIC ? 143 : 0, process.terminate());
      return;
    }
    if (product == Product.CLASSIC) {
      flushClassicJournal();
    }
    process.kill();
  }

  void restart(Signal signal) throws Exception {
    stop(signal);
    start();
  }

  /**
   * KahaDB writes acknowledgements on a background thread, which a loaded machine can delay without
   * bound. A commit returns once that thread has written all earlier records.
   */
  private void flushClassicJournal() throws JMSException {
    try (Connection connection = connect()) {
      Session session = Jms.createSession(connection, Session.SESSION_TRANSACTED);
      Jms.sendTexts(session, new ActiveMQQueue("journal-flush"), "flush");
      session.commit();
    }
  }

  void close() throws IOException, InterruptedException {
    process.kill();
    FileSystemUtils.deleteRecursively(directory);
  }

  /** Returns a started {@code tcp://} connection with the given URL options. */
  ActiveMQConnection connect(String... options) throws JMSException {
    var factory = new ActiveMQConnectionFactory(Client.TCP.buildUrl(getUrl(), options));
    var connection = (ActiveMQConnection) factory.createConnection();
    connection.start();
    return connection;
  }

  /**
   * Closes the socket of {@code connection} as a client crash would, and waits until the broker has
   * released its client id.
   */
  void dropConnection(ActiveMQConnection connection) throws Exception {
    String clientId = connection.getClientID();
    Jms.awaitRoundTrip(connection);
    connection.getTransport().stop();
    Jms.waitUntil("the release of client id " + clientId, () -> isClientIdFree(clientId));
  }

  private boolean isClientIdFree(String clientId) {
    // Classic closes a connection after rejecting its client id, so each attempt opens a new one.
    try (Connection probe = new ActiveMQConnectionFactory(getUrl()).createConnection()) {
      probe.setClientID(clientId);
      return true;
    } catch (JMSException refusedOrClosed) {
      return false;
    }
  }

  /**
   * Returns the queue for the dead letters of {@code origin}: {@link Difference#DEAD_LETTER_QUEUE}.
   */
  Queue getDeadLetterQueue(ActiveMQDestination origin) {
    return new ActiveMQQueue(
        product == Product.CLASSIC ? "ActiveMQ.DLQ" : "DLQ." + origin.getPhysicalName());
  }

  /**
   * Consumes the dead letters of {@code origin}, and buffers those of other tests' destinations.
   */
  synchronized List<Message> drainDeadLetters(ActiveMQDestination origin) throws JMSException {
    List<Message> drained;
    try (Connection connection = connect(Jms.NO_PREFETCH)) {
      Session session = Jms.createSession(connection, AUTO_ACKNOWLEDGE);
      drained = Jms.receiveAll(session.createConsumer(getDeadLetterQueue(origin)));
    }
    if (product == Product.XAMQ) {
      return drained;
    }
    unclaimedDeadLetters.addAll(drained);
    List<Message> claimed =
        unclaimedDeadLetters.stream()
            .filter(message -> origin.equals(((ActiveMQMessage) message).getOriginalDestination()))
            .toList();
    unclaimedDeadLetters.removeAll(claimed);
    return claimed;
  }
}
