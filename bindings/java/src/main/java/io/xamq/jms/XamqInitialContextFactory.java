package io.xamq.jms;

import java.util.HashMap;
import java.util.Hashtable;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.naming.spi.InitialContextFactory;

/**
 * Creates a read-only JNDI context from the same properties as ActiveMQ's context factory.
 *
 * <pre>
 * java.naming.factory.initial = io.xamq.jms.XamqInitialContextFactory
 * java.naming.provider.url = ./data
 * connectionFactoryNames = ConnectionFactory, Audit
 * userName = app
 * connection.Audit.clientID = audit
 * queue.Orders = orders
 * topic.Prices = prices.eu
 * </pre>
 *
 * <p>{@code dynamicQueues/NAME} and {@code dynamicTopics/NAME} resolve without a property.
 */
public final class XamqInitialContextFactory implements InitialContextFactory {
  private static final String DEFAULT_FACTORY_NAMES =
      "ConnectionFactory, XAConnectionFactory, QueueConnectionFactory, TopicConnectionFactory";

  /** Creates the factory. JNDI calls this constructor by reflection. */
  public XamqInitialContextFactory() {}

  @Override
  public Context getInitialContext(Hashtable<?, ?> environment) throws NamingException {
    Map<String, String> settings = new HashMap<>();
    if (environment != null) {
      environment.forEach((key, value) -> settings.put(key.toString(), value.toString()));
    }
    Map<String, Object> bindings = new HashMap<>();
    for (String name :
        splitOnCommas(settings.getOrDefault("connectionFactoryNames", DEFAULT_FACTORY_NAMES))) {
      bindings.put(name, createConnectionFactory(name, settings));
    }
    selectByPrefix("queue.", settings)
        .forEach((name, queue) -> bindings.put(name, new XamqQueue(queue)));
    selectByPrefix("topic.", settings)
        .forEach((name, topic) -> bindings.put(name, new XamqTopic(topic)));
    return ReadOnlyContext.createProxy(
        bindings, environment == null ? new Hashtable<>() : new Hashtable<>(environment));
  }

  private static XamqConnectionFactory createConnectionFactory(
      String name, Map<String, String> settings) throws NamingException {
    var factory =
        new XamqConnectionFactory(
            settings.get(Context.SECURITY_PRINCIPAL),
            settings.get(Context.SECURITY_CREDENTIALS),
            settings.get(Context.PROVIDER_URL));
    for (var sharedSetting : settings.entrySet()) {
      applySetting(factory, sharedSetting.getKey(), sharedSetting.getValue());
    }
    for (var factorySetting : selectByPrefix("connection." + name + ".", settings).entrySet()) {
      if (!applySetting(factory, factorySetting.getKey(), factorySetting.getValue())) {
        throw new ConfigurationException(
            ("connection.%s.%s is not a factory setting; expected url, userName, password,"
                    + " clientID, trustedPackages or xaAutoAcknowledge")
                .formatted(name, factorySetting.getKey()));
      }
    }
    if (factory.getUrl() == null) {
      throw new ConfigurationException(
          Context.PROVIDER_URL + " is not set; expected the URL of a store or broker");
    }
    return factory;
  }

  /**
   * Sets {@code key} to {@code value} on {@code factory}; returns false if {@code key} is unknown.
   */
  static boolean applySetting(XamqConnectionFactory factory, String key, String value)
      throws NamingException {
    switch (key) {
      case "url" -> factory.setUrl(value);
      case "userName" -> factory.setUserName(value);
      case "password" -> factory.setPassword(value);
      case "clientID" -> factory.setClientID(value);
      case "trustedPackages" -> factory.setTrustedPackages(splitOnCommas(value));
      case "xaAutoAcknowledge" -> factory.setXaAutoAcknowledge(parseBoolean(key, value));
      default -> {
        return false;
      }
    }
    return true;
  }

  private static boolean parseBoolean(String key, String value) throws NamingException {
    return switch (value.strip().toLowerCase(Locale.ROOT)) {
      case "true" -> true;
      case "false" -> false;
      default -> throw new ConfigurationException(key + " must be true or false, got " + value);
    };
  }

  private static List<String> splitOnCommas(String list) {
    return Stream.of(list.split(",")).map(String::strip).filter(item -> !item.isEmpty()).toList();
  }

  /** Returns the {@code settings} whose keys start with {@code prefix}, with the prefix removed. */
  private static Map<String, String> selectByPrefix(String prefix, Map<String, String> settings) {
    Map<String, String> selected = new HashMap<>();
    settings.forEach(
        (key, value) -> {
          if (key.startsWith(prefix)) {
            selected.put(key.substring(prefix.length()), value);
          }
        });
    return selected;
  }
}
