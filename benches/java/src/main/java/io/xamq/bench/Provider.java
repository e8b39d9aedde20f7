package io.xamq.bench;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.XAConnectionFactory;

/** The connection factories of a JMS provider, and the {@code owner} that shuts it down. */
record Provider(ConnectionFactory factory, XAConnectionFactory xaFactory, AutoCloseable owner) {
  static Provider open(Settings settings) throws Exception {
    String name = settings.getString("provider");
    String address = settings.getString("address");
    return switch (name) {
      case "xamq" -> openXamq(address);
      case "classic" -> Classic.startEmbedded(address, settings);
      case "classic-client" -> Classic.connect(address, settings, () -> {});
      case "artemis" -> Artemis.startEmbedded(address, settings);
      default -> throw new IllegalArgumentException("unknown provider " + name);
    };
  }

  /** Loads xamq's factory by reflection, so that the brokers can be measured without xamq's jar. */
  private static Provider openXamq(String url) throws ReflectiveOperationException {
    Object factory =
        Class.forName("io.xamq.jms.XamqConnectionFactory")
            .getConstructor(String.class)
            .newInstance(url);
    return new Provider(
        (ConnectionFactory) factory, (XAConnectionFactory) factory, (AutoCloseable) factory);
  }
}
