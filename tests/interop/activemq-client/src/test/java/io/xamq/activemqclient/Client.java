package io.xamq.activemqclient;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.stream.Collectors;
import org.apache.activemq.ActiveMQSession;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.messaginghub.pooled.jms.JmsPoolSession;
import org.springframework.jms.connection.CachingConnectionFactory;
import org.springframework.jms.connection.SessionProxy;

/** The configurations of the ActiveMQ client that the tests run with. */
enum Client {
  TCP,
  FAILOVER,
  /** Spring's {@code CachingConnectionFactory} over {@code failover:}. */
  SPRING_CACHE,
  /** pooled-jms over {@code failover:}. */
  POOLED_JMS;

  /** Returns the URL for {@code address} with {@code jms.*} and transport {@code options}. */
  String buildUrl(String address, String... options) {
    String[] all = String.join("&", options).split("&");
    if (this == TCP) {
      return appendQuery(address, String.join("&", all));
    }
    var isJmsOption =
        Arrays.stream(all)
            .collect(
                Collectors.partitioningBy(it -> it.startsWith("jms."), Collectors.joining("&")));
    String transport = appendQuery(address, isJmsOption.get(false));
    return "failover:(%s)?maxReconnectDelay=100&%s".formatted(transport, isJmsOption.get(true));
  }

  private static String appendQuery(String address, String query) {
    return query.isEmpty() ? address : address + "?" + query;
  }

  /** Returns a connection from {@code target}. Closing it also shuts down its cache or pool. */
  Connection createConnection(ConnectionFactory target) throws JMSException {
    switch (this) {
      case SPRING_CACHE:
        var cache = new CachingConnectionFactory(target);
        // A cached consumer ignores close, and keeps its prefetched messages.
        cache.setCacheConsumers(false);
        return addCloseAction(cache.createConnection(), cache::destroy);
      case POOLED_JMS:
        var pool = new JmsPoolConnectionFactory();
        pool.setConnectionFactory(target);
        return addCloseAction(pool.createConnection(), pool::stop);
      default:
        return target.createConnection();
    }
  }

  private static Connection addCloseAction(Connection connection, Runnable action) {
    InvocationHandler handler =
        (proxy, method, arguments) -> {
          try {
            return method.invoke(connection, arguments);
          } catch (InvocationTargetException failure) {
            throw failure.getCause();
          } finally {
            if (method.getName().equals("close")) {
              action.run();
            }
          }
        };
    Class<?>[] interfaces = {Connection.class};
    return (Connection) Proxy.newProxyInstance(Client.class.getClassLoader(), interfaces, handler);
  }

  /** Returns the ActiveMQ session that a cached or pooled {@code session} wraps. */
  static ActiveMQSession unwrapSession(Session session) throws JMSException {
    if (session instanceof SessionProxy cached) {
      return (ActiveMQSession) cached.getTargetSession();
    }
    return (ActiveMQSession)
        (session instanceof JmsPoolSession pooled ? pooled.getInternalSession() : session);
  }
}
