package io.xamq.spring;

import io.xamq.jms.XamqConnectionFactory;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.transaction.Status;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBooleanProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.jms.XAConnectionFactoryWrapper;
import org.springframework.boot.jms.autoconfigure.JmsAutoConfiguration;
import org.springframework.boot.jms.autoconfigure.JmsProperties;
import org.springframework.boot.jms.autoconfigure.JndiConnectionFactoryAutoConfiguration;
import org.springframework.boot.transaction.jta.autoconfigure.JtaAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Primary;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.transaction.jta.JtaTransactionManager;
import org.springframework.util.StringUtils;

/** Configures xamq as the JMS provider unless the application defines a connection factory. */
@AutoConfiguration(
    before = JmsAutoConfiguration.class,
    after = {JndiConnectionFactoryAutoConfiguration.class, JtaAutoConfiguration.class})
@ConditionalOnMissingBean(ConnectionFactory.class)
@EnableConfigurationProperties({XamqProperties.class, JmsProperties.class})
public final class XamqAutoConfiguration {
  /** Creates the factory, which keeps the store open until the application stops. */
  @Bean
  XamqConnectionFactory xamqConnectionFactory(
      XamqProperties properties, ObjectProvider<JtaTransactionManager> transactionManagers)
      throws JMSException {
    if (!StringUtils.hasText(properties.url())) {
      throw new IllegalStateException(
          "xamq.url is not set: expected a directory such as ./data, mem:NAME or a broker address");
    }
    var factory =
        new XamqConnectionFactory(properties.user(), properties.password(), properties.url());
    factory.setTrustedPackages(properties.trustedPackages());
    factory.setXaAutoAcknowledge(properties.xaAutoAcknowledge());
    transactionManagers.ifUnique(
        jta ->
            factory.setGlobalTransactionCheck(
                () -> jta.getUserTransaction().getStatus() != Status.STATUS_NO_TRANSACTION));
    factory.open();
    return factory;
  }

  /**
   * Wraps {@code factory} with the transaction manager's {@code wrapper}, which enlists sessions
   * and registers the store for recovery.
   */
  @Bean
  @Primary
  @ConditionalOnBean(XAConnectionFactoryWrapper.class)
  ConnectionFactory enlistingConnectionFactory(
      XamqConnectionFactory factory, XAConnectionFactoryWrapper wrapper) throws Exception {
    return wrapper.wrapConnectionFactory(factory);
  }

  /**
   * Caches the sessions of {@code factory}, so that a template does not connect to a remote broker
   * for each send.
   */
  @Bean
  @Primary
  @ConditionalOnMissingBean(XAConnectionFactoryWrapper.class)
  @ConditionalOnBooleanProperty(name = "spring.jms.cache.enabled", matchIfMissing = true)
  CachingConnectionFactory cachingConnectionFactory(
      XamqConnectionFactory factory, JmsProperties properties) {
    var caching = new SessionCache(factory);
    caching.setCacheConsumers(properties.getCache().isConsumers());
    caching.setCacheProducers(properties.getCache().isProducers());
    caching.setSessionCacheSize(properties.getCache().getSessionCacheSize());
    return caching;
  }
}
