package io.xamq.ecosystem;

import io.xamq.jms.XamqConnection;
import io.xamq.jms.XamqConnectionFactory;
import jakarta.jms.JMSException;

/** Runs the {@link NarayanaTest} cases on a store that is accessed over TCP. */
class ServedNarayanaTest extends NarayanaTest {
  @Override
  String createStoreUrl() throws JMSException {
    var host =
        closeAfterTest(
            new XamqConnectionFactory(super.createStoreUrl() + "&listen=tcp://127.0.0.1:0"));
    try (XamqConnection connection = host.createConnection()) {
      return "tcp://" + connection.getAdministration().listenAddress().orElseThrow();
    }
  }
}
