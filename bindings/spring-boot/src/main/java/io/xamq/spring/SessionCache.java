package io.xamq.spring;

import jakarta.jms.ConnectionFactory;
import org.springframework.core.InfrastructureProxy;
import org.springframework.jms.connection.CachingConnectionFactory;

/**
 * A session cache that shares local transactions with its target factory. Spring Boot passes the
 * target to listeners and the cache to templates, and Spring looks a transaction up by factory.
 * With a plain cache, a listener's rollback would not undo its sends through a template.
 */
final class SessionCache extends CachingConnectionFactory implements InfrastructureProxy {
  private final ConnectionFactory target;

  SessionCache(ConnectionFactory target) {
    super(target);
    this.target = target;
  }

  @Override
  public Object getWrappedObject() {
    return target;
  }
}
