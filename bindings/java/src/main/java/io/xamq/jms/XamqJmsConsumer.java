package io.xamq.jms;

import io.xamq.internal.jni.Waiter;
import io.xamq.internal.util.Errors;
import jakarta.jms.JMSConsumer;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;

final class XamqJmsConsumer implements JMSConsumer {
  private final XamqConsumer consumer;

  XamqJmsConsumer(XamqConsumer consumer) {
    this.consumer = consumer;
  }

  @Override
  public String getMessageSelector() {
    return Errors.callUnchecked(() -> consumer.getMessageSelector());
  }

  @Override
  public MessageListener getMessageListener() {
    return Errors.callUnchecked(() -> consumer.getMessageListener());
  }

  @Override
  public void setMessageListener(MessageListener listener) {
    Errors.runUnchecked(() -> consumer.setMessageListener(listener));
  }

  @Override
  public Message receive() {
    return Errors.callUnchecked(() -> consumer.receive());
  }

  @Override
  public Message receive(long timeoutMs) {
    return Errors.callUnchecked(() -> consumer.receive(timeoutMs));
  }

  @Override
  public Message receiveNoWait() {
    return Errors.callUnchecked(() -> consumer.receiveNoWait());
  }

  @Override
  public <T> T receiveBody(Class<T> type) {
    return Errors.callUnchecked(() -> consumer.receiveBody(type, Waiter.NO_TIMEOUT));
  }

  @Override
  public <T> T receiveBody(Class<T> type, long timeoutMs) {
    return Errors.callUnchecked(
        () -> consumer.receiveBody(type, XamqConsumer.toTimeoutNs(timeoutMs)));
  }

  @Override
  public <T> T receiveBodyNoWait(Class<T> type) {
    return Errors.callUnchecked(() -> consumer.receiveBody(type, 0));
  }

  @Override
  public void close() {
    Errors.runUnchecked(() -> consumer.close());
  }
}
