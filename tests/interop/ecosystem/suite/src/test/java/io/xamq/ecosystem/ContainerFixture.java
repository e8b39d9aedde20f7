package io.xamq.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.TextMessage;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.listener.DefaultMessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;

/** A base class for tests of a listener container on the queue "orders". */
abstract class ContainerFixture extends Fixture {
  final DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();

  /** Each delivery, formatted as "TEXT/DELIVERY_COUNT". */
  final List<String> deliveries = new CopyOnWriteArrayList<>();

  void prepareContainer(ConnectionFactory connections, String cacheLevel) {
    container.setConnectionFactory(connections);
    container.setCacheLevelName(cacheLevel);
    container.setDestinationName("orders");
    container.setReceiveTimeout(100);
    // Otherwise shutdown interrupts a slow commit, and the interrupt closes the Atomikos log.
    container.setAcceptMessagesWhileStopping(true);
    container.setErrorHandler(expected -> {});
  }

  /** Starts a listener that sends a reply through a template, then calls {@code handler}. */
  void startListener(Consumer<String> handler) {
    var template = new JmsTemplate(container.getConnectionFactory());
    SessionAwareMessageListener<TextMessage> listener =
        (order, session) -> {
          deliveries.add(order.getText() + "/" + order.getIntProperty("JMSXDeliveryCount"));
          template.convertAndSend("replies", order.getText());
          handler.accept(order.getText());
        };
    container.setMessageListener(listener);
    container.afterPropertiesSet();
    closeAfterTest(container::shutdown);
    container.start();
  }

  /**
   * Asserts that a listener failure rolls back receive and reply, until the order is dead-lettered.
   */
  void assertOnlySuccessfulOrdersCommit(Consumer<String> work) throws Exception {
    sendTexts("orders", "tea", "poison", "coffee");
    startListener(
        work.andThen(
            item -> {
              if (item.equals("poison")) {
                throw new IllegalArgumentException("simulated failure for item " + item);
              }
            }));
    waitUntilAsserted(() -> assertThat(browseTexts("replies")).contains("coffee"));
    container.shutdown();
    assertThat(deliveries).containsExactly("tea/1", "poison/1", "poison/2", "poison/3", "coffee/1");
    assertThat(browseTexts("replies")).containsExactly("tea", "coffee");
    assertThat(browseTexts("DLQ.orders")).containsExactly("poison");
    assertDrained("orders");
    assertThat(getStatistics("orders").consumers()).isZero();
  }
}
