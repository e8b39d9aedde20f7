package io.xamq.activemqclient;

import jakarta.jms.JMSException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.advisory.AdvisorySupport;
import org.apache.activemq.command.ConnectionError;
import org.apache.activemq.command.Message;
import org.apache.activemq.command.MessageDispatch;
import org.apache.activemq.transport.Transport;
import org.apache.activemq.transport.TransportFilter;

/** A connection factory that exposes its last connection and the commands received on it. */
final class ObservedFactory extends ActiveMQConnectionFactory {
  private static final long serialVersionUID = 1;

  /** Called with each non-advisory message, before the client processes the message. */
  transient volatile Consumer<Message> dispatchListener = message -> {};

  /** The broker's {@code ConnectionError}s, which the client passes to its exception listener. */
  final transient List<Throwable> brokerErrors = new CopyOnWriteArrayList<>();

  transient volatile ActiveMQConnection connection;

  ObservedFactory(String url) {
    super(url);
  }

  @Override
  protected ActiveMQConnection createActiveMQConnection(String user, String password)
      throws JMSException {
    connection = super.createActiveMQConnection(user, password);
    return connection;
  }

  @Override
  protected Transport createTransport() throws JMSException {
    return new TransportFilter(super.createTransport()) {
      @Override
      public void onCommand(Object command) {
        if (command instanceof MessageDispatch dispatch
            && dispatch.getMessage() != null
            && !AdvisorySupport.isAdvisoryTopic(dispatch.getMessage().getDestination())) {
          dispatchListener.accept(dispatch.getMessage());
        } else if (command instanceof ConnectionError error) {
          brokerErrors.add(error.getException());
        }
        super.onCommand(command);
      }
    };
  }
}
