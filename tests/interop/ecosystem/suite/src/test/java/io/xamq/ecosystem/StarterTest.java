package io.xamq.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.xamq.jms.XamqConnectionFactory;
import io.xamq.spring.XamqAutoConfiguration;
import io.xamq.spring.XamqProperties;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSSecurityException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.jms.autoconfigure.JmsAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.transaction.jta.JtaTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** Tests the auto-configuration. {@link CrashTest} tests it with Narayana's starter. */
class StarterTest extends Fixture {
  private final ApplicationContextRunner unconfigured =
      new ApplicationContextRunner()
          .withConfiguration(
              AutoConfigurations.of(XamqAutoConfiguration.class, JmsAutoConfiguration.class));

  private ApplicationContextRunner createRunner(String... properties) {
    return unconfigured
        .withPropertyValues("xamq.url=" + factory.getUrl())
        .withPropertyValues(properties);
  }

  @Test
  void urlPropertyAloneConfiguresListenersAndTemplates() throws Exception {
    String excludedPattern =
        "narayana|atomikos|jakarta.transaction|jdbc|postgresql|pooled-jms|examples/java";
    ChildJvm application =
        closeAfterTest(
            new ChildJvm(
                directory, Map.of(), excludedPattern, PlainApplication.class, "-Dxamq.url=./data"));
    application.assertExitStatus(0);
    assertThat(application.readOutput()).contains("accepted tea").doesNotContain("WARN", "ERROR");
  }

  record FailingListener(JmsTemplate template) {
    @JmsListener(destination = "orders")
    void processOrder(String item) {
      template.convertAndSend("replies", item);
      if (item.equals("poison")) {
        throw new IllegalArgumentException("simulated failure for item " + item);
      }
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void listenerFailureRollsBackTemplateSends(boolean cached) {
    sendTexts("orders", "poison", "tea");
    createRunner("spring.jms.cache.enabled=" + cached)
        .withBean(FailingListener.class)
        .run(
            context -> {
              waitUntilAsserted(() -> assertThat(browseTexts("replies")).contains("tea"));
              assertThat(browseTexts("replies")).containsExactly("tea");
              assertThat(browseTexts("DLQ.orders")).containsExactly("poison");
            });
  }

  @Test
  void applicationStartsWithoutConnectingToBroker() throws Exception {
    try (var silent = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
      createRunner("xamq.url=tcp://127.0.0.1:" + silent.getLocalPort())
          .run(context -> assertThat(context).hasNotFailed());
      silent.setSoTimeout(1);
      assertThatThrownBy(silent::accept).isInstanceOf(SocketTimeoutException.class);
    }
  }

  @Test
  void propertiesConfigureConnectionFactory() {
    createRunner(
            "xamq.user=shop",
            "xamq.password=right",
            "xamq.trusted-packages=com.shop,com.bank",
            "xamq.xa-auto-acknowledge=true")
        .run(
            context -> {
              var configured = context.getBean(XamqConnectionFactory.class);
              assertThat(configured.getTrustedPackages()).containsExactly("com.shop", "com.bank");
              assertThat(configured.isXaAutoAcknowledge()).isTrue();
              configured.createConnection("shop", "right").close();
              assertThatThrownBy(() -> configured.createConnection("shop", "wrong"))
                  .isInstanceOf(JMSSecurityException.class);
              assertThat(context.getBean(XamqProperties.class).toString()).doesNotContain("right");
            });
  }

  @Test
  void springJmsCachePropertiesApply() {
    createRunner("spring.jms.cache.session-cache-size=7")
        .run(
            context ->
                assertThat(context.getBean(JmsTemplate.class).getConnectionFactory())
                    .isInstanceOf(CachingConnectionFactory.class)
                    .extracting("sessionCacheSize", "cacheProducers", "cacheConsumers")
                    .containsExactly(7, true, false));
    createRunner("spring.jms.cache.enabled=false")
        .run(
            context ->
                assertThat(context.getBean(JmsTemplate.class).getConnectionFactory())
                    .isInstanceOf(XamqConnectionFactory.class));
  }

  @Test
  void userDefinedFactoryDisablesAutoConfiguredFactory() {
    unconfigured
        .withBean(ConnectionFactory.class, () -> factory)
        .run(
            context -> {
              assertThat(context).getBean(ConnectionFactory.class).isSameAs(factory);
              assertThat(context).hasSingleBean(JmsTemplate.class);
            });
  }

  @Test
  void missingOrInvalidUrlFailsStartup() {
    unconfigured.run(
        context -> assertThat(context).getFailure().hasMessageContaining("xamq.url is not set"));
    createRunner("xamq.url=mem:shop?max_delivery=1")
        .run(context -> assertThat(context).getFailure().hasMessageContaining("max_delivery"));
  }

  @Test
  void storeLifetimeMatchesApplicationContext() {
    var inMemory = createRunner("xamq.url=mem:shop", "spring.jms.cache.enabled=false");
    for (String item : List.of("tea", "coffee")) {
      inMemory.run(
          context -> {
            JmsTemplate template = context.getBean(JmsTemplate.class);
            template.convertAndSend("orders", item);
            template.convertAndSend("orders", "left behind");
            assertThat(template.receiveAndConvert("orders")).isEqualTo(item);
          });
    }
  }

  @Test
  void sendFailsWhenJtaManagerDoesNotEnlistSession() throws Exception {
    createRunner()
        .withBean(JtaTransactionManager.class, () -> createJtaManager(NARAYANA))
        .run(
            context -> {
              JmsTemplate template = context.getBean(JmsTemplate.class);
              var global = new TransactionTemplate(context.getBean(JtaTransactionManager.class));
              template.convertAndSend("orders", "outside");
              assertThatThrownBy(
                      () ->
                          global.executeWithoutResult(
                              status -> template.convertAndSend("orders", "inside")))
                  .hasMessageContaining(NOT_ENLISTED);
            });
    assertThat(browseTexts("orders")).containsExactly("outside");
  }

  @Test
  void metadataDescribesAllProperties() throws Exception {
    var resources =
        getClass().getClassLoader().resources("META-INF/spring-configuration-metadata.json");
    var metadata = new StringBuilder();
    for (var resource : resources.toList()) {
      try (InputStream in = resource.openStream()) {
        metadata.append(new String(in.readAllBytes(), StandardCharsets.UTF_8));
      }
    }
    Pattern described = Pattern.compile("\"xamq\\.([a-z-]+)\",[^}]*\"description\"");
    assertThat(described.matcher(metadata).results().map(setting -> setting.group(1)))
        .containsOnly("url", "user", "password", "trusted-packages", "xa-auto-acknowledge");
  }
}
