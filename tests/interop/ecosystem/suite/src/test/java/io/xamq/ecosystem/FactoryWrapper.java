package io.xamq.ecosystem;

import jakarta.jms.ConnectionFactory;
import org.jboss.narayana.jta.jms.ConnectionFactoryProxy;
import org.jboss.narayana.jta.jms.TransactionHelperImpl;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.messaginghub.pooled.jms.JmsPoolXAConnectionFactory;
import org.springframework.jms.connection.CachingConnectionFactory;

/** The wrappers that can be placed between Spring and xamq's connection factory. */
enum FactoryWrapper {
  PLAIN,
  CACHED,
  POOLED,
  NARAYANA_PROXY,
  XA_POOLED;

  ConnectionFactory wrapFactory(Fixture test) {
    var factory = test.factory;
    var manager = Fixture.NARAYANA;
    factory.setGlobalTransactionCheck(() -> manager.getTransaction() != null);
    return switch (this) {
      case PLAIN -> factory;
      case CACHED -> {
        var cache = new CachingConnectionFactory(factory);
        cache.setCacheConsumers(false);
        test.closeAfterTest(cache::destroy);
        yield cache;
      }
      case POOLED -> {
        var pool = new JmsPoolConnectionFactory();
        pool.setConnectionFactory(factory);
        test.closeAfterTest(pool::stop);
        yield pool;
      }
      case NARAYANA_PROXY ->
          new ConnectionFactoryProxy(factory, new TransactionHelperImpl(manager));
      case XA_POOLED -> {
        var pool = new JmsPoolXAConnectionFactory();
        pool.setConnectionFactory(factory);
        pool.setTransactionManager(manager);
        test.closeAfterTest(pool::stop);
        yield pool;
      }
    };
  }
}
