package io.xamq.jms;

import io.xamq.internal.util.Errors;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.XAJMSContext;
import javax.transaction.xa.XAResource;

final class XamqXaContext extends XamqContext implements XAJMSContext {
  XamqXaContext(XamqConnection connection) {
    super(connection, SESSION_TRANSACTED);
  }

  @Override
  XamqSession openSession() throws JMSException {
    return connection.registerSession(new XamqXaSession(connection, Domain.BOTH));
  }

  @Override
  public JMSContext getContext() {
    return this;
  }

  @Override
  public XAResource getXAResource() {
    return Errors.callUnchecked(() -> getOrOpenSession().getTransactionContext());
  }
}
