package io.xamq.jms;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.jni.BlockingCalls;
import io.xamq.internal.jni.EventQueue;
import io.xamq.internal.jni.ScratchBuffer;
import io.xamq.internal.util.Errors;
import io.xamq.internal.util.Threads;
import jakarta.jms.CompletionListener;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.Queue;
import jakarta.jms.QueueSender;
import jakarta.jms.Topic;
import jakarta.jms.TopicPublisher;

final class XamqProducer implements QueueSender, TopicPublisher {
  private final XamqSession session;

  /** The default destination, or null if each send specifies a destination. */
  private final XamqDestination destination;

  private SendOptions defaultOptions = SendOptions.DEFAULT;
  private boolean disableMessageId;
  private boolean disableMessageTimestamp;
  private volatile boolean closed;

  XamqProducer(XamqSession session, XamqDestination destination) {
    this.session = session;
    this.destination = destination;
  }

  private void checkOpen() throws JMSException {
    session.checkOpen();
    if (closed) {
      throw Errors.createClosedException("producer");
    }
  }

  private SendOptions getDefaultOptions() throws JMSException {
    checkOpen();
    return defaultOptions;
  }

  private SendOptions createOptions(int deliveryMode, int priority, long timeToLiveMs)
      throws JMSException {
    return SendOptions.of(deliveryMode, priority, timeToLiveMs, getDeliveryDelay());
  }

  private XamqDestination requireDefaultDestination() throws JMSException {
    checkOpen();
    if (destination == null) {
      throw new UnsupportedOperationException(
          "the producer has no default destination; pass a destination to send");
    }
    return destination;
  }

  private XamqDestination resolveExplicitDestination(Destination target) throws JMSException {
    checkOpen();
    XamqDestination resolved = XamqDestination.from(target);
    if (destination != null) {
      throw new UnsupportedOperationException(
          "cannot pass destination "
              + resolved
              + " to a producer that was created for "
              + destination);
    }
    return resolved;
  }

  private XamqMessage toXamqMessage(Message message) throws JMSException {
    if (message == null) {
      throw new MessageFormatException("message must not be null");
    }
    return message instanceof XamqMessage xamqMessage
        ? xamqMessage
        : ForeignMessages.copyMessage(message, session.connection.deserializer);
  }

  private void sendMessage(
      XamqDestination target, Message message, SendOptions options, EventQueue completionQueue)
      throws JMSException {
    session.getTransactionContext().checkEnlisted();
    XamqMessage xamqMessage = toXamqMessage(message);
    if (Threads.isCurrentThreadVirtual()
        && completionQueue == null
        && isAutoCommittedToDisk(options)) {
      BlockingCalls.runAction(() -> encodeAndSend(target, xamqMessage, options, null));
    } else {
      encodeAndSend(target, xamqMessage, options, completionQueue);
    }
    xamqMessage.setJMSDestination(target);
    xamqMessage.setJMSDeliveryMode(options.deliveryMode());
    xamqMessage.setJMSPriority(options.priority());
    if (xamqMessage != message) {
      ForeignMessages.copySendHeaders(message, xamqMessage);
    }
  }

  private void encodeAndSend(
      XamqDestination target, XamqMessage message, SendOptions options, EventQueue completionQueue)
      throws JMSException {
    try (ScratchBuffer scratch = ScratchBuffer.acquire()) {
      ByteSlice body = message.encodeBody();
      message.encodeHeaders(scratch.getHeaderEncoder(), target, options);
      session.handle.sendMessage(scratch, body, completionQueue);
      message.setSendStamp(
          scratch.getStampField(0),
          scratch.getStampField(1),
          scratch.getStampField(2),
          scratch.getStampField(3),
          scratch.getStampField(4));
    }
  }

  private boolean isAutoCommittedToDisk(SendOptions options) throws JMSException {
    return options.deliveryMode() == DeliveryMode.PERSISTENT
        && !session.getTransacted()
        && !session.getTransactionContext().isInTransaction();
  }

  private void sendSynchronously(XamqDestination target, Message message, SendOptions options)
      throws JMSException {
    sendMessage(target, message, options, null);
  }

  private void sendAsynchronously(
      XamqDestination target, Message message, SendOptions options, CompletionListener listener)
      throws JMSException {
    if (listener == null) {
      throw new IllegalArgumentException("completionListener must not be null");
    }
    session
        .listenerThreads
        .getOrStartCompletionDispatcher()
        .startSend(
            completionQueue -> sendMessage(target, message, options, completionQueue),
            message,
            listener);
  }

  @Override
  public void send(Message message) throws JMSException {
    sendSynchronously(requireDefaultDestination(), message, defaultOptions);
  }

  @Override
  public void send(Message message, int deliveryMode, int priority, long timeToLive)
      throws JMSException {
    sendSynchronously(
        requireDefaultDestination(), message, createOptions(deliveryMode, priority, timeToLive));
  }

  @Override
  public void send(Destination target, Message message) throws JMSException {
    sendSynchronously(resolveExplicitDestination(target), message, defaultOptions);
  }

  @Override
  public void send(
      Destination target, Message message, int deliveryMode, int priority, long timeToLive)
      throws JMSException {
    sendSynchronously(
        resolveExplicitDestination(target),
        message,
        createOptions(deliveryMode, priority, timeToLive));
  }

  @Override
  public void send(Message message, CompletionListener listener) throws JMSException {
    sendAsynchronously(requireDefaultDestination(), message, defaultOptions, listener);
  }

  @Override
  public void send(
      Message message, int deliveryMode, int priority, long timeToLive, CompletionListener listener)
      throws JMSException {
    sendAsynchronously(
        requireDefaultDestination(),
        message,
        createOptions(deliveryMode, priority, timeToLive),
        listener);
  }

  @Override
  public void send(Destination target, Message message, CompletionListener listener)
      throws JMSException {
    sendAsynchronously(resolveExplicitDestination(target), message, defaultOptions, listener);
  }

  @Override
  public void send(
      Destination target,
      Message message,
      int deliveryMode,
      int priority,
      long timeToLive,
      CompletionListener listener)
      throws JMSException {
    sendAsynchronously(
        resolveExplicitDestination(target),
        message,
        createOptions(deliveryMode, priority, timeToLive),
        listener);
  }

  @Override
  public void send(Queue queue, Message message) throws JMSException {
    send((Destination) queue, message);
  }

  @Override
  public void send(Queue queue, Message message, int deliveryMode, int priority, long timeToLive)
      throws JMSException {
    send((Destination) queue, message, deliveryMode, priority, timeToLive);
  }

  @Override
  public void publish(Message message) throws JMSException {
    send(message);
  }

  @Override
  public void publish(Message message, int deliveryMode, int priority, long timeToLive)
      throws JMSException {
    send(message, deliveryMode, priority, timeToLive);
  }

  @Override
  public void publish(Topic topic, Message message) throws JMSException {
    send(topic, message);
  }

  @Override
  public void publish(Topic topic, Message message, int deliveryMode, int priority, long timeToLive)
      throws JMSException {
    send(topic, message, deliveryMode, priority, timeToLive);
  }

  @Override
  public Destination getDestination() throws JMSException {
    checkOpen();
    return destination;
  }

  @Override
  public Queue getQueue() throws JMSException {
    return getDestination() instanceof Queue queue ? queue : null;
  }

  @Override
  public Topic getTopic() throws JMSException {
    return getDestination() instanceof Topic topic ? topic : null;
  }

  @Override
  public int getDeliveryMode() throws JMSException {
    return getDefaultOptions().deliveryMode();
  }

  @Override
  public void setDeliveryMode(int deliveryMode) throws JMSException {
    defaultOptions = createOptions(deliveryMode, getPriority(), getTimeToLive());
  }

  @Override
  public int getPriority() throws JMSException {
    return getDefaultOptions().priority();
  }

  @Override
  public void setPriority(int priority) throws JMSException {
    defaultOptions = createOptions(getDeliveryMode(), priority, getTimeToLive());
  }

  @Override
  public long getTimeToLive() throws JMSException {
    return getDefaultOptions().timeToLiveMs();
  }

  @Override
  public void setTimeToLive(long timeToLive) throws JMSException {
    defaultOptions = createOptions(getDeliveryMode(), getPriority(), timeToLive);
  }

  @Override
  public long getDeliveryDelay() throws JMSException {
    return getDefaultOptions().delayMs();
  }

  @Override
  public void setDeliveryDelay(long delay) throws JMSException {
    defaultOptions = SendOptions.of(getDeliveryMode(), getPriority(), getTimeToLive(), delay);
  }

  @Override
  public boolean getDisableMessageID() throws JMSException {
    checkOpen();
    return disableMessageId;
  }

  @Override
  public void setDisableMessageID(boolean disable) throws JMSException {
    checkOpen();
    disableMessageId = disable;
  }

  @Override
  public boolean getDisableMessageTimestamp() throws JMSException {
    checkOpen();
    return disableMessageTimestamp;
  }

  @Override
  public void setDisableMessageTimestamp(boolean disable) throws JMSException {
    checkOpen();
    disableMessageTimestamp = disable;
  }

  @Override
  public void close() throws JMSException {
    session.listenerThreads.awaitCompletions("close its own producer");
    closed = true;
  }
}
