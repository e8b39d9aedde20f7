package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.NO_ADVISORIES;
import static io.xamq.activemqclient.Jms.NO_REDELIVERY_DELAY;
import static io.xamq.activemqclient.Jms.awaitRoundTrip;
import static io.xamq.activemqclient.Jms.getText;
import static io.xamq.activemqclient.Jms.getTexts;
import static io.xamq.activemqclient.Jms.pullMessage;
import static io.xamq.activemqclient.Jms.receiveAll;
import static io.xamq.activemqclient.Jms.receiveMessage;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import io.xamq.activemqclient.Broker.Signal;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.apache.activemq.RedeliveryPolicy;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/**
 * A seeded random sequence of client calls against one broker.
 *
 * <p>Each choice depends only on the seed and on what earlier steps received, so two brokers get
 * the same calls for as long as they agree. No outcome depends on timing:
 *
 * <ul>
 *   <li>Each step ends with a round trip.
 *   <li>A consumer that prefetches is alone on its destination, and receives only while a message
 *       that was never delivered is pending there.
 *   <li>Consumers that compete do not prefetch.
 * </ul>
 */
final class Scenario {

  // These two limits keep delivery counts below xamq's max_deliveries: Difference.DELIVERY_LIMIT.
  private static final int MAX_RECEIVE_COUNT = 4;
  private static final int MAX_DROP_COUNT = 3;

  private static final int CONNECTION_COUNT = 2;
  private static final int MAX_SESSION_COUNT = 3;
  private static final int MAX_COMPETING_CONSUMER_COUNT = 3;
  private static final String SELECTOR = "isSelected";

  private enum Kind {
    SINGLE_CONSUMER_QUEUE,
    COMPETING_CONSUMER_QUEUE,
    DURABLE_SUBSCRIPTION
  }

  /** A destination. All its messages have one delivery mode: {@link Difference#MESSAGE_ORDER}. */
  private final class Target {
    final String label = "D" + targets.size();
    final Kind kind = chooseOne(List.of(Kind.values()));
    final boolean isPersistent = random.nextInt(4) > 0;
    final boolean usesGroups = random.nextBoolean();
    final String selector = random.nextInt(3) == 0 ? SELECTOR : null;
    final int subscriberIndex = random.nextInt(CONNECTION_COUNT);
    final ActiveMQDestination destination = createDestination("");

    ActiveMQDestination createDestination(String options) {
      // With this prefix Classic keeps the order of returned messages: Difference.MESSAGE_ORDER.
      String prefix = kind == Kind.SINGLE_CONSUMER_QUEUE ? "strict-order." : "";
      String name = prefix + uniqueName + "." + label + options;
      return kind == Kind.DURABLE_SUBSCRIPTION ? new ActiveMQTopic(name) : new ActiveMQQueue(name);
    }

    MessageConsumer createConsumer(Session session, int prefetch, String selector)
        throws JMSException {
      Destination source = createDestination("?consumer.prefetchSize=" + prefetch);
      return source instanceof Topic topic
          ? session.createDurableSubscriber(topic, label, selector, false)
          : session.createConsumer(source, selector);
    }
  }

  private static final class MessageState {
    Target target;
    boolean matchesSelector;

    /** The session whose open transaction holds the send, or null. */
    SessionState pendingSender;

    int receiveCount;
    boolean mayBeUnreported;
    boolean mayBeOverreported;
    boolean mayHaveBeenLostInPrefetch;
  }

  private static final class SessionState {
    String label;
    int connectionIndex;
    Mode mode;
    Session session;
  }

  private static final class ConsumerState {
    String label;
    SessionState owner;
    Target target;
    int prefetch;
    ActiveMQMessageConsumer consumer;
    final List<Message> unacknowledged = new ArrayList<>();
    boolean hasReceived;

    /** After a rollback, the client may request no messages beyond {@code prefetch}. */
    boolean hasRolledBack;

    /** The client defers the close of a consumer until its transaction ends. */
    boolean isClosing;
  }

  private interface Action {
    /** Returns false, having changed nothing, if the action is not possible now. */
    boolean tryRun() throws Exception;
  }

  final Trace trace = new Trace();
  private final Broker broker;
  private final Random random;
  private final String uniqueName = AbstractBrokerTest.createUniqueName();
  private final List<Target> targets = new ArrayList<>();
  private final ActiveMQConnection[] connections = new ActiveMQConnection[CONNECTION_COUNT];
  private final List<SessionState> sessions = new ArrayList<>();
  private final List<ConsumerState> consumers = new ArrayList<>();
  private final Map<String, MessageState> messages = new LinkedHashMap<>();
  private final List<Action> weightedActions = new ArrayList<>();
  private final List<JMSException> exceptions = new CopyOnWriteArrayList<>();
  private int labelCount;
  private int dropCount;
  private boolean hasFailed;

  Scenario(Broker broker, long seed) {
    this.broker = broker;
    // Random alone yields similar first values for consecutive seeds.
    random = new Random(new SplittableRandom(seed).nextLong());
    addAction(4, this::openSession);
    addAction(8, this::openConsumer);
    addAction(6, this::sendMessages);
    addAction(24, this::receiveMessages);
    addAction(6, () -> !sessions.isEmpty() && commitOrAcknowledge(chooseOne(sessions)));
    addAction(6, () -> rollBackOrRecover(false));
    addAction(3, () -> rollBackOrRecover(true));
    addAction(2, this::closeConsumer);
    addAction(1, this::closeSession);
    addAction(1, () -> endConnection(random.nextInt(CONNECTION_COUNT), false));
    addAction(1, () -> endConnection(random.nextInt(CONNECTION_COUNT), true));
    runAndRecordFailure(this::createTargets);
  }

  private void addAction(int weight, Action action) {
    weightedActions.addAll(Collections.nCopies(weight, action));
  }

  private <T> T chooseOne(List<T> choices) {
    return choices.get(random.nextInt(choices.size()));
  }

  /** Runs {@code action}. A failure is recorded in the trace, and ends the scenario. */
  private void runAndRecordFailure(Action action) {
    try {
      if (!hasFailed) {
        action.tryRun();
      }
    } catch (Exception | AssertionError failure) {
      trace.addFailure(failure);
      hasFailed = true;
    }
  }

  void runSteps(int count) {
    for (int index = 0; index < count; index++) {
      runAndRecordFailure(this::runStep);
    }
  }

  private boolean runStep() throws Exception {
    while (!chooseOne(weightedActions).tryRun()) {
      // The action is not possible in the current state, so the loop draws another.
    }
    for (ActiveMQConnection connection : connections) {
      if (connection != null) {
        awaitRoundTrip(connection);
      }
    }
    assertEquals(List.of(), exceptions, "calls of the exception listener");
    return true;
  }

  private ActiveMQConnection getConnection(int index) throws JMSException {
    if (connections[index] == null) {
      connections[index] =
          broker.connect(
              "jms.clientID=" + uniqueName + "-" + index,
              "jms.redeliveryPolicy.maximumRedeliveries=-1",
              NO_ADVISORIES,
              NO_REDELIVERY_DELAY);
      connections[index].setExceptionListener(
          exception -> {
            if (!(exception.getCause() instanceof IOException)) {
              exceptions.add(exception);
            }
          });
    }
    return connections[index];
  }

  private boolean createTargets() throws JMSException {
    for (int count = 1 + random.nextInt(3); count > 0; count--) {
      Target target = new Target();
      targets.add(target);
      trace.addStep(
          "%s is a %s, persistent=%s, selector=%s"
              .formatted(target.label, target.kind, target.isPersistent, target.selector));
    }
    return activateSubscriptions();
  }

  /**
   * Creates the subscriptions, or reopens them after a restart: {@link
   * Difference#OFFLINE_SUBSCRIBER}.
   */
  private boolean activateSubscriptions() throws JMSException {
    for (Target target : targets) {
      if (target.kind == Kind.DURABLE_SUBSCRIPTION) {
        try (Session session = Mode.AUTO.createSession(getConnection(target.subscriberIndex))) {
          target.createConsumer(session, 0, target.selector);
        }
        awaitRoundTrip(connections[target.subscriberIndex]);
      }
    }
    return true;
  }

  private boolean openSession() throws JMSException {
    if (sessions.size() == MAX_SESSION_COUNT) {
      return false;
    }
    var state = new SessionState();
    state.label = "S" + labelCount++;
    state.connectionIndex = random.nextInt(CONNECTION_COUNT);
    state.mode = random.nextInt(4) == 0 ? Mode.TRANSACTED : chooseOne(List.of(Mode.values()));
    trace.addStep(
        "open %s: %s on connection %d".formatted(state.label, state.mode, state.connectionIndex));
    state.session = state.mode.createSession(getConnection(state.connectionIndex));
    return sessions.add(state);
  }

  private boolean openConsumer() throws JMSException {
    if (sessions.isEmpty()) {
      return false;
    }
    var state = new ConsumerState();
    state.owner = chooseOne(sessions);
    Target target = chooseOne(targets);
    boolean competes = target.kind == Kind.COMPETING_CONSUMER_QUEUE;
    long consumerCount = consumers.stream().filter(other -> other.target == target).count();
    if (consumerCount == (competes ? MAX_COMPETING_CONSUMER_COUNT : 1)
        || target.kind == Kind.DURABLE_SUBSCRIPTION
            && target.subscriberIndex != state.owner.connectionIndex) {
      return false;
    }
    state.label = "C" + labelCount++;
    state.target = target;
    state.prefetch = competes ? 0 : chooseOne(List.of(0, 1, 2, 5, 1000, 1000));
    String selector = competes && random.nextBoolean() ? null : target.selector;
    trace.addStep(
        "open %s on %s in %s, prefetch=%d, selector=%s"
            .formatted(state.label, target.label, state.owner.label, state.prefetch, selector));
    state.consumer =
        (ActiveMQMessageConsumer)
            target.createConsumer(state.owner.session, state.prefetch, selector);
    return consumers.add(state);
  }

  private boolean sendMessages() throws JMSException {
    if (sessions.isEmpty()) {
      return false;
    }
    SessionState sender = chooseOne(sessions);
    Target target = chooseOne(targets);
    // Classic numbers messages as they are sent, and relies on that being their order of commit.
    for (MessageState other : messages.values()) {
      if (other.target == target && other.pendingSender != null && other.pendingSender != sender) {
        return false;
      }
    }
    List<String> texts = new ArrayList<>();
    MessageProducer producer = sender.session.createProducer(target.destination);
    producer.setDeliveryMode(
        target.isPersistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
    for (int count = 1 + random.nextInt(5); count > 0; count--) {
      var state = new MessageState();
      state.target = target;
      state.matchesSelector = target.selector == null || random.nextInt(3) > 0;
      state.pendingSender = sender.mode == Mode.TRANSACTED ? sender : null;
      String group = target.usesGroups && random.nextInt(4) > 0 ? "g" + random.nextInt(3) : null;
      String text =
          "m%03d%s%s"
              .formatted(
                  labelCount++,
                  group == null ? "" : "/" + group,
                  state.matchesSelector ? "" : "/unselected");
      Message message = sender.session.createTextMessage(text);
      message.setBooleanProperty(SELECTOR, state.matchesSelector);
      if (group != null) {
        message.setStringProperty("JMSXGroupID", group);
      }
      producer.send(message);
      messages.put(text, state);
      texts.add(text);
    }
    producer.close();
    trace.addStep("send %s to %s in %s".formatted(texts, target.label, sender.label));
    return true;
  }

  private boolean hasUndeliveredMessage(Target target) {
    return messages.values().stream()
        .anyMatch(
            it ->
                it.target == target
                    && it.matchesSelector
                    && it.pendingSender == null
                    && it.receiveCount == 0);
  }

  /** Returns whether a receive on the consumer {@code state} might block indefinitely. */
  private boolean mayBlock(ConsumerState state) {
    boolean mayBeFull = state.hasRolledBack && state.unacknowledged.size() >= state.prefetch;
    return state.prefetch > 0 && (mayBeFull || !hasUndeliveredMessage(state.target));
  }

  private boolean receiveMessages() throws JMSException {
    ConsumerState state = consumers.isEmpty() ? null : chooseOne(consumers);
    if (state == null || state.isClosing || mayBlock(state)) {
      return false;
    }
    trace.addStep("receive with " + state.label);
    List<Message> received;
    if (state.target.kind == Kind.COMPETING_CONSUMER_QUEUE) {
      received = sortByText(receiveAll(state.consumer));
    } else if (state.prefetch > 0) {
      received = List.of(receiveMessage(state.consumer));
    } else {
      received = Stream.ofNullable(pullMessage(state.consumer)).toList();
    }
    state.hasReceived |= !received.isEmpty();
    if (state.owner.mode != Mode.AUTO && state.owner.mode != Mode.DUPS_OK) {
      state.unacknowledged.addAll(received);
    }
    if (recordDeliveries(received) >= MAX_RECEIVE_COUNT) {
      while (!state.unacknowledged.isEmpty()) {
        commitOrAcknowledge(state.owner);
      }
    }
    return true;
  }

  /**
   * Sorts {@code received}, because Classic reorders requeued messages: {@link
   * Difference#MESSAGE_ORDER}.
   */
  private static List<Message> sortByText(List<Message> received) throws JMSException {
    List<String> texts = getTexts(received);
    return IntStream.range(0, texts.size())
        .boxed()
        .sorted(Comparator.comparing(texts::get))
        .map(received::get)
        .toList();
  }

  /** Adds {@code received} to the trace, and returns the highest receive count among them. */
  private int recordDeliveries(List<Message> received) throws JMSException {
    int highestCount = 0;
    for (Message message : received) {
      MessageState state = messages.get(getText(message));
      assertNotNull(state, getText(message) + " was rolled back, or lost in a restart");
      var history =
          new Trace.History(
              state.receiveCount > 0,
              state.mayBeUnreported,
              state.mayBeOverreported,
              state.mayHaveBeenLostInPrefetch);
      trace.addDelivery(new Trace.Delivery(getText(message), message.getJMSRedelivered(), history));

      highestCount = Math.max(highestCount, ++state.receiveCount);
    }
    return highestCount;
  }

  private List<ConsumerState> listConsumers(SessionState owner) {
    return consumers.stream().filter(state -> state.owner == owner).toList();
  }

  private boolean hasPendingOperations(SessionState owner) {
    return listConsumers(owner).stream().anyMatch(state -> !state.unacknowledged.isEmpty())
        || messages.values().stream().anyMatch(state -> state.pendingSender == owner);
  }

  /** Commits {@code owner} if it is transacted, and otherwise acknowledges a random message. */
  private boolean commitOrAcknowledge(SessionState owner) throws JMSException {
    if (!hasPendingOperations(owner)) {
      return false;
    }
    if (owner.mode == Mode.TRANSACTED) {
      trace.addStep("commit " + owner.label);
      owner.session.commit();
      messages.values().stream()
          .filter(it -> it.pendingSender == owner)
          .forEach(it -> it.pendingSender = null);
      clearPendingOperations(owner);
      return true;
    }
    List<ConsumerState> holders =
        listConsumers(owner).stream().filter(state -> !state.unacknowledged.isEmpty()).toList();

    List<Message> unacknowledged = chooseOne(holders).unacknowledged;
    Message message = unacknowledged.remove(random.nextInt(unacknowledged.size()));
    trace.addStep("acknowledge %s in %s".formatted(getText(message), owner.label));
    message.acknowledge();
    if (owner.mode == Mode.CLIENT) {
      clearPendingOperations(owner);
    }
    return true;
  }

  /** Rolls back or recovers a random session. If {@code rejects}, the client sends a poison ack. */
  private boolean rollBackOrRecover(boolean rejects) throws JMSException {
    if (sessions.isEmpty()) {
      return false;
    }
    SessionState owner = chooseOne(sessions);
    boolean isTransacted = owner.mode == Mode.TRANSACTED;
    if (!hasPendingOperations(owner)) {
      return false;
    }
    trace.addStep(
        (isTransacted ? "roll back " : "recover ")
            + owner.label
            + (rejects ? " with maximumRedeliveries=0" : ""));
    // The consumers of a connection share its policy.
    RedeliveryPolicy policy = connections[owner.connectionIndex].getRedeliveryPolicy();
    policy.setMaximumRedeliveries(rejects ? 0 : -1);
    if (isTransacted) {
      owner.session.rollback();
    } else {
      owner.session.recover();
    }
    policy.setMaximumRedeliveries(-1);
    listConsumers(owner).forEach(state -> state.hasRolledBack = true);
    clearPendingOperations(owner);
    return true;
  }

  /** Removes the unacknowledged receives and uncommitted sends of {@code owner} from the model. */
  private void clearPendingOperations(SessionState owner) {
    messages.values().removeIf(state -> state.pendingSender == owner);
    listConsumers(owner).forEach(state -> state.unacknowledged.clear());
    consumers.removeIf(state -> state.owner == owner && state.isClosing);
  }

  private boolean closeConsumer() throws JMSException {
    ConsumerState state = consumers.isEmpty() ? null : chooseOne(consumers);
    if (state == null || state.isClosing) {
      return false;
    }
    trace.addStep("close " + state.label);
    state.consumer.close();
    state.isClosing = state.owner.mode == Mode.TRANSACTED && !state.unacknowledged.isEmpty();
    if (!state.isClosing) {
      consumers.remove(state);
    }
    return true;
  }

  private boolean closeSession() throws JMSException {
    if (sessions.isEmpty()) {
      return false;
    }
    SessionState owner = chooseOne(sessions);
    trace.addStep("close " + owner.label);
    owner.session.close();
    recordJointClose(listConsumers(owner));
    removeSession(owner);
    return true;
  }

  private void recordJointClose(List<ConsumerState> closed) throws JMSException {
    for (ConsumerState state : closed) {
      if (closed.stream().noneMatch(other -> other != state && other.hasReceived)) {
        continue;
      }
      if (state.target.kind == Kind.DURABLE_SUBSCRIPTION) {
        messages.values().stream()
            .filter(it -> it.target == state.target)
            .forEach(it -> it.mayBeOverreported = true);
      } else if (state.owner.mode != Mode.TRANSACTED) {
        for (String text : getTexts(state.unacknowledged)) {
          messages.get(text).mayBeUnreported = true;
        }
      }
    }
  }

  private void removeSession(SessionState owner) {
    clearPendingOperations(owner);
    consumers.removeIf(state -> state.owner == owner);
    sessions.remove(owner);
  }

  private boolean endConnection(int index, boolean drops) throws Exception {
    if (connections[index] == null || drops && dropCount == MAX_DROP_COUNT) {
      return false;
    }
    trace.addStep((drops ? "drop" : "close") + " connection " + index);
    if (drops) {
      dropCount++;
      broker.dropConnection(connections[index]);
    } else {
      connections[index].close();
      recordJointClose(consumers.stream().filter(it -> it.owner.connectionIndex == index).toList());
    }
    removeConnection(index, drops);
    return true;
  }

  private void removeConnection(int index, boolean isLost) {
    for (ConsumerState state : consumers) {
      if (isLost && state.owner.connectionIndex == index && state.prefetch > 0) {
        messages.values().stream()
            .filter(
                it -> it.target == state.target && it.matchesSelector && it.pendingSender == null)
            .forEach(it -> it.mayHaveBeenLostInPrefetch = true);
      }
    }
    sessions.stream()
        .filter(it -> it.connectionIndex == index)
        .toList()
        .forEach(this::removeSession);
    try {
      if (connections[index] != null) {
        connections[index].close();
      }
    } catch (JMSException alreadyFailed) {
      // The failed close still stops the threads of the lost connection.
    }
    connections[index] = null;
  }

  /** Records that {@code signal} restarted the broker, which closed this scenario's connections. */
  void recordRestart(Signal signal) {
    if (!hasFailed) {
      trace.addStep("restart the broker with " + signal);
    }
    for (int index = 0; index < CONNECTION_COUNT; index++) {
      removeConnection(index, true);
    }
    exceptions.clear();
    messages.values().removeIf(state -> !state.target.isPersistent);
    runAndRecordFailure(this::activateSubscriptions);
  }

  /** Closes the connections, and records the remaining and dead-lettered messages. */
  void drainAndClose() {
    IntStream.range(0, CONNECTION_COUNT)
        .forEach(index -> runAndRecordFailure(() -> endConnection(index, false)));
    runAndRecordFailure(this::drainTargets);
    for (int index = 0; index < CONNECTION_COUNT; index++) {
      removeConnection(index, false);
    }
  }

  private boolean drainTargets() throws JMSException {
    for (Target target : targets) {
      trace.addStep("drain " + target.label);
      Session session = Mode.AUTO.createSession(getConnection(target.subscriberIndex));
      List<Message> remaining = receiveAll(target.createConsumer(session, 0, target.selector));
      if (target.kind != Kind.DURABLE_SUBSCRIPTION) {
        session.close();
        session = Mode.AUTO.createSession(getConnection(target.subscriberIndex));
        remaining.addAll(receiveAll(target.createConsumer(session, 0, null)));
      }
      recordDeliveries(
          target.kind == Kind.COMPETING_CONSUMER_QUEUE ? sortByText(remaining) : remaining);
      List<Message> deadLetters = sortByText(broker.drainDeadLetters(target.destination));
      trace.addStep("dead letters of %s: %s".formatted(target.label, getTexts(deadLetters)));
    }
    return true;
  }
}
