package io.xamq.jms;

import jakarta.jms.JMSException;
import jakarta.jms.XAQueueConnection;
import jakarta.jms.XAQueueSession;
import jakarta.jms.XASession;
import jakarta.jms.XATopicConnection;
import jakarta.jms.XATopicSession;

final class XamqXaConnection extends XamqConnection
    implements XAQueueConnection, XATopicConnection {
  XamqXaConnection(XamqConnectionFactory factory, Domain domain, String user, String password)
      throws JMSException {
    super(factory, domain, user, password);
  }

  @Override
  public XASession createXASession() throws JMSException {
    return registerSession(new XamqXaSession(this, Domain.BOTH));
  }

  @Override
  public XAQueueSession createXAQueueSession() throws JMSException {
    return registerSession(new XamqXaSession(this, Domain.QUEUES));
  }

  @Override
  public XATopicSession createXATopicSession() throws JMSException {
    return registerSession(new XamqXaSession(this, Domain.TOPICS));
  }
}
