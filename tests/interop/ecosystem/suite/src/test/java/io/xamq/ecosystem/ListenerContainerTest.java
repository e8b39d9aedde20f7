package io.xamq.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.JMSException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.jms.connection.JmsTransactionManager;

/** Tests {@code DefaultMessageListenerContainer} with local transactions and with Narayana. */
class ListenerContainerTest extends ContainerFixture {
  private static final List<FactoryWrapper> LOCAL =
      List.of(FactoryWrapper.PLAIN, FactoryWrapper.CACHED, FactoryWrapper.POOLED);
  private static final List<FactoryWrapper> ENLISTING =
      List.of(FactoryWrapper.NARAYANA_PROXY, FactoryWrapper.XA_POOLED);

  private static Stream<Arguments> combineArguments(
      List<FactoryWrapper> wrappers, String... cacheLevels) {
    return wrappers.stream()
        .flatMap(wrapper -> Stream.of(cacheLevels).map(level -> Arguments.of(wrapper, level)));
  }

  static Stream<Arguments> listValidConfigurations() {
    return Stream.concat(
        combineArguments(
            LOCAL, "CACHE_NONE", "CACHE_CONNECTION", "CACHE_SESSION", "CACHE_CONSUMER"),
        combineArguments(ENLISTING, "CACHE_AUTO", "CACHE_NONE", "CACHE_CONNECTION"));
  }

  static Stream<Arguments> listUnenlistedConfigurations() {
    return Stream.concat(
        combineArguments(LOCAL, "CACHE_AUTO"),
        combineArguments(ENLISTING, "CACHE_SESSION", "CACHE_CONSUMER"));
  }

  private void prepareTransactionalContainer(FactoryWrapper wrapper, String cacheLevel) {
    prepareContainer(wrapper.wrapFactory(this), cacheLevel);
    if (ENLISTING.contains(wrapper)) {
      container.setTransactionManager(createJtaManager(NARAYANA));
    } else {
      container.setSessionTransacted(true);
    }
  }

  @ParameterizedTest
  @MethodSource("listValidConfigurations")
  void failingOrderIsRedeliveredThenDeadLettered(FactoryWrapper wrapper, String level)
      throws Exception {
    prepareTransactionalContainer(wrapper, level);
    assertOnlySuccessfulOrdersCommit(item -> {});
  }

  @ParameterizedTest
  @EnumSource(names = {"PLAIN", "CACHED", "POOLED"})
  void jmsTransactionManagerRedeliversThenDeadLetters(FactoryWrapper wrapper) throws Exception {
    prepareContainer(wrapper.wrapFactory(this), "CACHE_AUTO");
    container.setTransactionManager(new JmsTransactionManager(container.getConnectionFactory()));
    assertOnlySuccessfulOrdersCommit(item -> {});
  }

  @ParameterizedTest
  @MethodSource("listUnenlistedConfigurations")
  void unenlistedContainerFailsToReceiveUnderJta(FactoryWrapper wrapper, String level)
      throws Exception {
    var failure = new CompletableFuture<JMSException>();
    prepareContainer(wrapper.wrapFactory(this), level);
    container.setTransactionManager(createJtaManager(NARAYANA));
    container.setExceptionListener(failure::complete);
    sendTexts("orders", "tea");
    startListener(
        item ->
            failure.completeExceptionally(new AssertionError("expected no delivery, got " + item)));
    assertThat(failure.get()).hasMessageContaining(NOT_ENLISTED);
    container.shutdown();
    assertThat(browseTexts("orders")).containsExactly("tea");
  }

  @ParameterizedTest
  @EnumSource
  void concurrentListenersConsumeEachOrderOnce(FactoryWrapper wrapper) throws Exception {
    String[] items = IntStream.range(0, 40).mapToObj(Integer::toString).toArray(String[]::new);
    prepareTransactionalContainer(wrapper, "CACHE_AUTO");
    container.setConcurrentConsumers(4);
    startListener(item -> {});
    sendTexts("orders", items);
    waitUntilAsserted(() -> assertThat(browseTexts("replies")).containsExactlyInAnyOrder(items));
    assertThat(deliveries).hasSameSizeAs(items);
  }

  @ParameterizedTest
  @EnumSource
  void shutdownCompletesOnlyInFlightOrder(FactoryWrapper wrapper) throws Exception {
    prepareTransactionalContainer(wrapper, "CACHE_AUTO");
    sendTexts("orders", "tea", "coffee");
    startListener(item -> waitUntilAsserted(() -> assertThat(container.isActive()).isFalse()));
    waitUntilAsserted(() -> assertThat(deliveries).isNotEmpty());
    container.shutdown();
    assertThat(deliveries).containsExactly("tea/1");
    assertThat(browseTexts("replies")).containsExactly("tea");
    assertThat(browseTexts("orders")).containsExactly("coffee");
    assertThat(getStatistics("orders").consumers()).isZero();
  }

  @Test
  void durableSubscriptionRetainsMessagesWhileContainerIsStopped() throws Exception {
    prepareTransactionalContainer(FactoryWrapper.PLAIN, "CACHE_AUTO");
    container.setSubscriptionDurable(true);
    container.setClientId("kitchen");
    container.setSubscriptionName("all");
    startListener(item -> {});
    waitUntilAsserted(() -> assertThat(container.isRegisteredWithDestination()).isTrue());
    container.shutdown();
    try (var context = factory.createContext()) {
      context.createProducer().send(context.createTopic("orders"), "tea");
    }
    container.initialize();
    container.start();
    waitUntilAsserted(() -> assertThat(browseTexts("replies")).containsExactly("tea"));
  }
}
