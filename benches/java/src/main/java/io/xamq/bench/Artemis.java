package io.xamq.bench;

import java.io.File;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/** Embedded Artemis, with the fastest settings that still sync every commit. */
final class Artemis {
  private static final String URL = "vm://0";

  private Artemis() {}

  static Provider startEmbedded(String directory, Settings settings) throws Exception {
    JournalType journal = JournalType.valueOf(settings.getString("journal", "NIO"));
    Configuration configuration = createConfiguration(directory, settings).setJournalType(journal);
    EmbeddedActiveMQ broker = new EmbeddedActiveMQ().setConfiguration(configuration).start();
    // Without libaio Artemis falls back to NIO, which must not be reported as ASYNCIO.
    if (configuration.getJournalType() != journal) {
      broker.stop();
      throw new UnsupportedOperationException(
          "journal type " + journal + " is unavailable: apt install libaio1");
    }
    ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(URL);
    factory.setCacheDestinations(true);
    factory.setProducerWindowSize(-1);
    factory.setConsumerWindowSize(settings.getInt("consumer_window_bytes", 1 << 20));
    factory.setPreAcknowledge(settings.getBoolean("lazy_acks"));
    factory.setConfirmationWindowSize(settings.getInt("confirmation_window_bytes", -1));
    factory.setMinLargeMessageSize(getLargeMessageBytes(settings));
    return new Provider(
        factory,
        factory,
        () -> {
          factory.close();
          broker.stop();
        });
  }

  /** Returns the size above which a message gets its own file, bypassing the journal buffer. */
  private static int getLargeMessageBytes(Settings settings) {
    return settings.getInt("large_message_bytes", 100 << 10);
  }

  private static Configuration createConfiguration(String directory, Settings settings)
      throws Exception {
    int bufferTimeoutNs = settings.getInt("buffer_timeout_ns", 20_000);
    Configuration configuration =
        new ConfigurationImpl()
            .addAcceptorConfiguration("in-vm", URL)
            .setSecurityEnabled(false)
            .setJMXManagementEnabled(false)
            .setCriticalAnalyzer(false)
            .setPersistIDCache(false)
            .setMaxDiskUsage(-1)
            .setThreadPoolMaxSize(settings.getInt("pool_threads", 30))
            .setJournalDatasync(true)
            .setJournalSyncTransactional(true)
            .setJournalSyncNonTransactional(true)
            .setJournalFileSize(32 << 20)
            .setJournalBufferSize_NIO(getLargeMessageBytes(settings) + (390 << 10))
            .setJournalMinFiles(4)
            .setJournalPoolFiles(-1)
            .setJournalBufferTimeout_NIO(bufferTimeoutNs)
            .setJournalBufferTimeout_AIO(bufferTimeoutNs)
            .addAddressSetting(
                "#",
                new AddressSettings().setAutoDeleteQueues(false).setAutoDeleteAddresses(false));
    configuration.setBrokerInstance(new File(directory));
    return configuration;
  }
}
