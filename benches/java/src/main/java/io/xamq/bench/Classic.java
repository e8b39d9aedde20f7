package io.xamq.bench;

import java.io.File;
import java.io.IOException;
import java.net.URI;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.Connection;
import org.apache.activemq.broker.TransportConnector;
import org.apache.activemq.broker.region.policy.PolicyEntry;
import org.apache.activemq.broker.region.policy.PolicyMap;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;
import org.apache.activemq.transport.Transport;
import org.apache.activemq.transport.TransportFactory;
import org.apache.activemq.transport.vm.VMTransport;

/** ActiveMQ Classic, with the fastest settings that still sync every commit. */
final class Classic {
  private static final long MEMORY_LIMIT_BYTES = 2L << 30;

  private Classic() {}

  static Provider startEmbedded(String directory, Settings settings) throws Exception {
    BrokerService broker = new BrokerService();
    broker.setBrokerName("bench");
    broker.setDataDirectory(directory);
    broker.setUseJmx(false);
    broker.setAdvisorySupport(false);
    broker.setUseShutdownHook(false);
    broker.getSystemUsage().getMemoryUsage().setLimit(MEMORY_LIMIT_BYTES);
    broker.setPersistenceAdapter(createStore(directory, settings));
    broker.setDestinationPolicy(createPolicy(settings));
    String listen = settings.getString("listen", null);
    if (listen != null) {
      broker.addConnector(listen);
    }
    broker.addConnector(createDirectConnector());
    broker.start();
    return connect("vm://bench?create=false&async=false", settings, broker::stop);
  }

  static Provider connect(String url, Settings settings, AutoCloseable owner) {
    return new Provider(
        tuneFactory(new ActiveMQConnectionFactory(url), settings),
        tuneFactory(new ActiveMQXAConnectionFactory(url), settings),
        owner);
  }

  /**
   * Creates a connector that sets {@code async=false} before the broker's transport starts. Classic
   * sets it during the start, a race that occasionally loses the first command.
   */
  private static TransportConnector createDirectConnector() throws IOException {
    return new TransportConnector(TransportFactory.bind(URI.create("vm://bench"))) {
      @Override
      protected Connection createConnection(Transport transport) throws IOException {
        transport.narrow(VMTransport.class).setAsync(false);
        return super.createConnection(transport);
      }
    };
  }

  private static KahaDBPersistenceAdapter createStore(String directory, Settings settings) {
    // Makes KahaDB call fdatasync, not fsync.
    System.setProperty("org.apache.activemq.kahaDB.files.skipMetadataUpdate", "true");
    KahaDBPersistenceAdapter store = new KahaDBPersistenceAdapter();
    store.setDirectory(new File(directory, "kahadb"));
    store.setJournalDiskSyncStrategy("always");
    store.setPreallocationStrategy("zeros");
    store.setPreallocationScope("entire_journal_async");
    store.setCheckpointInterval(settings.getInt("checkpoint_ms", 5000));
    store.setIndexCacheSize(100_000);
    store.setIndexWriteBatchSize(10_000);
    store.setMaxFailoverProducersToTrack(0);
    return store;
  }

  private static PolicyMap createPolicy(Settings settings) {
    PolicyEntry entry = new PolicyEntry();
    entry.setProducerFlowControl(false);
    entry.setEnableAudit(false);
    entry.setOptimizedDispatch(settings.getBoolean("inline_dispatch"));
    entry.getDeadLetterStrategy().setProcessExpired(false);
    entry.setPrioritizedMessages(settings.getBoolean("priorities"));
    entry.setExpireMessagesPeriod(0);
    entry.setMaxPageSize(settings.getInt("page_size", 1000));
    entry.setMaxBrowsePageSize(settings.getInt("page_size", 1000));
    PolicyMap policy = new PolicyMap();
    policy.setDefaultEntry(entry);
    return policy;
  }

  private static <F extends ActiveMQConnectionFactory> F tuneFactory(F factory, Settings settings) {
    factory.setCopyMessageOnSend(false);
    factory.setWatchTopicAdvisories(false);
    factory.setCheckForDuplicates(false);
    // Delivery needs one thread hand-off: with none, vm:// deadlocks against acknowledgements.
    boolean brokerHandsOff = settings.getBoolean("async_dispatch");
    factory.setDispatchAsync(brokerHandsOff);
    factory.setAlwaysSessionAsync(!brokerHandsOff);
    factory.setOptimizeAcknowledge(settings.getBoolean("lazy_acks"));
    factory.setMessagePrioritySupported(settings.getBoolean("priorities"));
    return factory;
  }
}
