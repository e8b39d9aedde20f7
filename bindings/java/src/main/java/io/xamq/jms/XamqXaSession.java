package io.xamq.jms;

import io.xamq.internal.jni.NativeSession;
import jakarta.jms.JMSException;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.TopicSession;
import jakarta.jms.TransactionInProgressException;
import jakarta.jms.XAQueueSession;
import jakarta.jms.XATopicSession;
import javax.transaction.xa.XAResource;

/** A session whose transactions a transaction manager controls. */
final class XamqXaSession extends XamqSession implements XAQueueSession, XATopicSession {
  XamqXaSession(XamqConnection connection, Domain domain) throws JMSException {
    super(
        connection,
        domain,
        connection.xaAutoAcknowledge ? AUTO_ACKNOWLEDGE : NativeSession.XA_ONLY_MODE);
  }

  @Override
  public XAResource getXAResource() {
    return getTransactionContext();
  }

  @Override
  public Session getSession() throws JMSException {
    checkOpen();
    return this;
  }

  @Override
  public QueueSession getQueueSession() throws JMSException {
    checkOpen();
    return this;
  }

  @Override
  public TopicSession getTopicSession() throws JMSException {
    checkOpen();
    return this;
  }

  @Override
  public int getAcknowledgeMode() throws JMSException {
    checkOpen();
    boolean automatic = acknowledgesAutomatically() && !getTransactionContext().isInXATransaction();
    return automatic ? AUTO_ACKNOWLEDGE : SESSION_TRANSACTED;
  }

  @Override
  public void commit() throws JMSException {
    throw createTransactionInProgressException();
  }

  @Override
  public void rollback() throws JMSException {
    throw createTransactionInProgressException();
  }

  private JMSException createTransactionInProgressException() throws JMSException {
    checkOpen();
    return new TransactionInProgressException(
        "cannot call commit or rollback on an XASession; use its transaction manager");
  }
}
