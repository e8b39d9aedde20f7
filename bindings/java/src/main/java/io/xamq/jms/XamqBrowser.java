package io.xamq.jms;

import io.xamq.internal.jni.NativeBrowser;
import io.xamq.internal.util.ChildResources;
import io.xamq.internal.util.Errors;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import java.util.Enumeration;

final class XamqBrowser implements QueueBrowser {
  private final XamqSession session;
  private final XamqDestination queue;
  private final String selector;
  private final ChildResources<MessageEnumeration> enumerations =
      ChildResources.withWeakReferences();
  private volatile boolean closed;

  XamqBrowser(XamqSession session, XamqDestination queue, String selector) throws JMSException {
    this.session = session;
    this.queue = queue;
    this.selector = selector;
    // Validate the queue and the selector now instead of at the first enumeration.
    openEnumeration().close();
  }

  private MessageEnumeration openEnumeration() throws JMSException {
    NativeBrowser browser = session.connection.handle.openBrowser(queue.encodeAddress(), selector);
    return new MessageEnumeration(browser, new MessageSource(session.connection, null, queue));
  }

  private void checkOpen() throws JMSException {
    session.checkOpen();
    if (closed) {
      throw Errors.createClosedException("browser");
    }
  }

  @Override
  public Queue getQueue() throws JMSException {
    checkOpen();
    return (Queue) queue;
  }

  @Override
  public String getMessageSelector() throws JMSException {
    checkOpen();
    return selector;
  }

  @Override
  public Enumeration<Message> getEnumeration() throws JMSException {
    checkOpen();
    return enumerations.add(openEnumeration());
  }

  @Override
  public void close() {
    closed = true;
    enumerations.toList().forEach(MessageEnumeration::close);
  }
}
