package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.NO_PREFETCH;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static jakarta.jms.Session.SESSION_TRANSACTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.io.IOException;
import java.net.Socket;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.DestinationDoesNotExistException;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.apache.activemq.transport.DefaultTransportListener;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Runs each test of a subclass with every {@link Product} and every {@link Client}.
 *
 * <p>Tests share one broker of each product, so they use unique destination names. A test expects
 * the same outcome from both products, except where it names a {@link Difference}.
 */
@ParameterizedClass(name = "{0} {1}")
@MethodSource("listConfigurations")
abstract class AbstractBrokerTest {
  private static final Map<Product, Broker> SHARED_BROKERS = new EnumMap<>(Product.class);
  private static final AtomicInteger NAME_COUNTER = new AtomicInteger();

  final ActiveMQQueue queue = new ActiveMQQueue(createUniqueName());
  final ActiveMQTopic topic = new ActiveMQTopic(createUniqueName());
  final String clientIdOption = "jms.clientID=" + createUniqueName();

  @Parameter(0)
  private Product product;

  @Parameter(1)
  Client client;

  private Broker dedicatedBroker;
  private final List<Connection> connections = new ArrayList<>();
  private final Map<Connection, ObservedFactory> factories = new IdentityHashMap<>();

  static Stream<Arguments> listConfigurations() {
    return listSelected("products", Product.class)
        .flatMap(
            product ->
                listSelected("clients", Client.class).map(client -> Arguments.of(product, client)));
  }

  /** Returns the constants that the system {@code property} lists, or all if it is not set. */
  private static <E extends Enum<E>> Stream<E> listSelected(String property, Class<E> type) {
    String names = System.getProperty(property);
    return names == null
        ? Arrays.stream(type.getEnumConstants())
        : Arrays.stream(names.split(",")).map(name -> Enum.valueOf(type, name));
  }

  static String createUniqueName() {
    return "test" + NAME_COUNTER.incrementAndGet();
  }

  @BeforeEach
  void skipIfNotApplicable(TestInfo test) {
    XamqOnly xamqOnly = test.getTestMethod().orElseThrow().getAnnotation(XamqOnly.class);
    assumeTrue(
        xamqOnly == null || product == Product.XAMQ,
        () -> "requires xamq feature " + xamqOnly.value());
    for (var element : List.of(test.getTestClass().get(), test.getTestMethod().get())) {
      Clients clients = element.getAnnotation(Clients.class);
      assumeTrue(
          clients == null || List.of(clients.value()).contains(client),
          "test does not apply to client " + client);
    }
  }

  @AfterEach
  void closeResources() throws Exception {
    for (Connection connection : connections) {
      try {
        connection.close();
      } catch (JMSException alreadyFailed) {
        // The test has already closed the socket of `connection`.
      }
    }
    if (dedicatedBroker != null) {
      dedicatedBroker.close();
    }
  }

  /** Returns whether the test must expect Classic's outcome of {@code difference}. */
  boolean expectsClassic(Difference difference) {
    return product == Product.CLASSIC;
  }

  /** Returns the expected outcome of {@code difference} for the product under test. */
  <T> T selectExpected(Difference difference, T onClassic, T onXamq) {
    return expectsClassic(difference) ? onClassic : onXamq;
  }

  /** Returns the exception class for a send to a deleted temporary destination. */
  Class<? extends JMSException> getMissingDestinationException() {
    return selectExpected(
        Difference.MISSING_DESTINATION,
        DestinationDoesNotExistException.class,
        InvalidDestinationException.class);
  }

  Broker getBroker() throws IOException {
    if (dedicatedBroker != null) {
      return dedicatedBroker;
    }
    synchronized (SHARED_BROKERS) {
      if (!SHARED_BROKERS.containsKey(product)) {
        SHARED_BROKERS.put(product, new Broker(product).start());
      }
      return SHARED_BROKERS.get(product);
    }
  }

  /** Creates a broker, not yet started, that replaces the shared broker in this test. */
  Broker createDedicatedBroker() throws IOException {
    dedicatedBroker = new Broker(product);
    return dedicatedBroker;
  }

  /** Starts a dedicated xamq broker with the URL {@code options}. Does nothing for Classic. */
  void useXamqOptions(String options) throws IOException {
    if (product == Product.XAMQ) {
      createDedicatedBroker().setXamqOptions(options).start();
    }
  }

  Source createSource(Source.Kind kind) throws Exception {
    return new Source(getBroker(), kind, clientIdOption);
  }

  <C extends Connection> C closeAfterTest(C connection) {
    connections.add(connection);
    return connection;
  }

  /** Returns a started connection of the client under test. */
  Connection connect(String... options) throws Exception {
    var factory = new ObservedFactory(client.buildUrl(getBroker().getUrl(), options));
    Connection connection = closeAfterTest(client.createConnection(factory));
    factories.put(connection, factory);
    connection.start();
    return connection;
  }

  /** Returns a session on a new connection. */
  Session openSession(int mode, String... options) throws Exception {
    return Jms.createSession(connect(options), mode);
  }

  /** Returns the ActiveMQ connection that a cached or pooled {@code connection} wraps. */
  ActiveMQConnection unwrapConnection(Connection connection) {
    return connection instanceof ActiveMQConnection direct
        ? direct
        : factories.get(connection).connection;
  }

  void setDispatchListener(
      Connection connection, Consumer<org.apache.activemq.command.Message> listener) {
    factories.get(connection).dispatchListener = listener;
  }

  /** Returns a live list of the messages that the broker dispatches to {@code connection}. */
  List<Message> recordDispatches(Connection connection) {
    List<Message> dispatched = new CopyOnWriteArrayList<>();
    setDispatchListener(connection, message -> dispatched.add((Message) message.copy()));
    return dispatched;
  }

  /** Returns a live list of the exceptions passed to the listener of {@code connection}. */
  static List<JMSException> recordExceptions(Connection connection) throws JMSException {
    List<JMSException> exceptions = new CopyOnWriteArrayList<>();
    connection.setExceptionListener(exceptions::add);
    return exceptions;
  }

  /** Asserts that the broker has reported no error for the commands of {@code connection}. */
  void assertNoBrokerErrors(Connection connection) throws JMSException {
    Jms.awaitRoundTrip(unwrapConnection(connection));
    assertEquals(List.of(), factories.get(connection).brokerErrors);
  }

  /** Closes the socket of {@code connection} without a shutdown, as a client crash would. */
  void dropConnection(Connection connection) throws Exception {
    getBroker().dropConnection(unwrapConnection(connection));
  }

  /** Closes the socket of the {@code failover:} {@code connection}, and waits for the reconnect. */
  void forceReconnect(Connection connection) throws Exception {
    CountDownLatch reconnect = watchForReconnect(connection);
    unwrapConnection(connection).getTransport().narrow(Socket.class).close();
    // If a concurrent write also failed, the client could close its new connection too.
    assertTrue(
        reconnect.await(Jms.TIMEOUT_MS, TimeUnit.MILLISECONDS),
        "no reconnect within " + Jms.TIMEOUT_MS + " ms");
  }

  /** Returns a latch that is released when {@code connection} next reconnects. */
  CountDownLatch watchForReconnect(Connection connection) {
    var reconnect = new CountDownLatch(1);
    unwrapConnection(connection)
        .addTransportListener(
            new DefaultTransportListener() {
              @Override
              public void transportResumed() {
                reconnect.countDown();
              }
            });
    return reconnect;
  }

  /** Sends {@code texts} to {@link #queue} in one transaction. */
  void enqueueTexts(String... texts) throws Exception {
    try (Connection connection = getBroker().connect()) {
      Session session = Jms.createSession(connection, SESSION_TRANSACTED);
      Jms.sendTexts(session, queue, texts);
      session.commit();
    }
  }

  /** Consumes {@code source} without prefetch, and asserts that it held exactly {@code labels}. */
  void assertDrains(Queue source, String... labels) throws Exception {
    try (Connection connection = getBroker().connect(NO_PREFETCH)) {
      MessageConsumer consumer =
          Jms.createSession(connection, AUTO_ACKNOWLEDGE).createConsumer(source);
      Jms.assertReceives(consumer, labels);
      assertNull(consumer.receiveNoWait());
    }
  }

  /** Consumes the dead letters of {@code origin}, and asserts that they are {@code texts}. */
  List<Message> assertDeadLetters(ActiveMQDestination origin, String... texts) throws Exception {
    List<Message> deadLetters = new ArrayList<>();
    Jms.waitUntil(
        "the dead letters " + List.of(texts),
        () -> {
          deadLetters.addAll(getBroker().drainDeadLetters(origin));
          return deadLetters.size() >= texts.length;
        });
    assertEquals(List.of(texts), Jms.getTexts(deadLetters));
    return deadLetters;
  }
}
