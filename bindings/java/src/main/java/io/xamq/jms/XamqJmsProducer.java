package io.xamq.jms;

import io.xamq.internal.util.Errors;
import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import java.io.Serializable;
import java.util.Collections;
import java.util.Map;
import java.util.Set;

final class XamqJmsProducer implements JMSProducer {
  private final XamqSession session;
  private final MessageProducer producer;

  /** Holds the headers and properties that are copied to each sent message. */
  private final XamqMessage template = new XamqMessage();

  private CompletionListener listener;

  XamqJmsProducer(XamqSession session, MessageProducer producer) {
    this.session = session;
    this.producer = producer;
  }

  private JMSProducer runAndChain(Errors.Action action) {
    Errors.runUnchecked(action);
    return this;
  }

  private void sendMessage(Destination destination, Message message) throws JMSException {
    if (message != null) {
      applyTemplate(message);
    }
    if (listener == null) {
      producer.send(destination, message);
    } else {
      producer.send(destination, message, listener);
    }
  }

  private void applyTemplate(Message message) throws JMSException {
    for (Map.Entry<String, Object> property : template.getPropertyMap().entrySet()) {
      message.setObjectProperty(property.getKey(), property.getValue());
    }
    if (getJMSCorrelationID() != null) {
      message.setJMSCorrelationID(getJMSCorrelationID());
    }
    if (getJMSType() != null) {
      message.setJMSType(getJMSType());
    }
    if (getJMSReplyTo() != null) {
      message.setJMSReplyTo(getJMSReplyTo());
    }
  }

  private Message createMapMessage(Map<String, Object> body) throws JMSException {
    MapMessage message = session.createMapMessage();
    if (body != null) {
      for (Map.Entry<String, Object> entry : body.entrySet()) {
        message.setObject(entry.getKey(), entry.getValue());
      }
    }
    return message;
  }

  private Message createBytesMessage(byte[] body) throws JMSException {
    BytesMessage message = session.createBytesMessage();
    if (body != null) {
      message.writeBytes(body);
    }
    return message;
  }

  @Override
  public JMSProducer send(Destination destination, Message message) {
    return runAndChain(() -> sendMessage(destination, message));
  }

  @Override
  public JMSProducer send(Destination destination, String body) {
    return runAndChain(() -> sendMessage(destination, session.createTextMessage(body)));
  }

  @Override
  public JMSProducer send(Destination destination, Map<String, Object> body) {
    return runAndChain(() -> sendMessage(destination, createMapMessage(body)));
  }

  @Override
  public JMSProducer send(Destination destination, byte[] body) {
    return runAndChain(() -> sendMessage(destination, createBytesMessage(body)));
  }

  @Override
  public JMSProducer send(Destination destination, Serializable body) {
    return runAndChain(() -> sendMessage(destination, session.createObjectMessage(body)));
  }

  @Override
  public JMSProducer setDisableMessageID(boolean disable) {
    return runAndChain(() -> producer.setDisableMessageID(disable));
  }

  @Override
  public boolean getDisableMessageID() {
    return Errors.callUnchecked(() -> producer.getDisableMessageID());
  }

  @Override
  public JMSProducer setDisableMessageTimestamp(boolean disable) {
    return runAndChain(() -> producer.setDisableMessageTimestamp(disable));
  }

  @Override
  public boolean getDisableMessageTimestamp() {
    return Errors.callUnchecked(() -> producer.getDisableMessageTimestamp());
  }

  @Override
  public JMSProducer setDeliveryMode(int deliveryMode) {
    return runAndChain(() -> producer.setDeliveryMode(deliveryMode));
  }

  @Override
  public int getDeliveryMode() {
    return Errors.callUnchecked(() -> producer.getDeliveryMode());
  }

  @Override
  public JMSProducer setPriority(int priority) {
    return runAndChain(() -> producer.setPriority(priority));
  }

  @Override
  public int getPriority() {
    return Errors.callUnchecked(() -> producer.getPriority());
  }

  @Override
  public JMSProducer setTimeToLive(long timeToLive) {
    return runAndChain(() -> producer.setTimeToLive(timeToLive));
  }

  @Override
  public long getTimeToLive() {
    return Errors.callUnchecked(() -> producer.getTimeToLive());
  }

  @Override
  public JMSProducer setDeliveryDelay(long delay) {
    return runAndChain(() -> producer.setDeliveryDelay(delay));
  }

  @Override
  public long getDeliveryDelay() {
    return Errors.callUnchecked(() -> producer.getDeliveryDelay());
  }

  @Override
  public JMSProducer setAsync(CompletionListener listener) {
    this.listener = listener;
    return this;
  }

  @Override
  public CompletionListener getAsync() {
    return listener;
  }

  @Override
  public JMSProducer setProperty(String name, boolean value) {
    return runAndChain(() -> template.setBooleanProperty(name, value));
  }

  @Override
  public JMSProducer setProperty(String name, byte value) {
    return runAndChain(() -> template.setByteProperty(name, value));
  }

  @Override
  public JMSProducer setProperty(String name, short value) {
    return runAndChain(() -> template.setShortProperty(name, value));
  }

  @Override
  public JMSProducer setProperty(String name, int value) {
    return runAndChain(() -> template.setIntProperty(name, value));
  }

  @Override
  public JMSProducer setProperty(String name, long value) {
    return runAndChain(() -> template.setLongProperty(name, value));
  }

  @Override
  public JMSProducer setProperty(String name, float value) {
    return runAndChain(() -> template.setFloatProperty(name, value));
  }

  @Override
  public JMSProducer setProperty(String name, double value) {
    return runAndChain(() -> template.setDoubleProperty(name, value));
  }

  @Override
  public JMSProducer setProperty(String name, String value) {
    return runAndChain(() -> template.setStringProperty(name, value));
  }

  @Override
  public JMSProducer setProperty(String name, Object value) {
    return runAndChain(() -> template.setObjectProperty(name, value));
  }

  @Override
  public boolean getBooleanProperty(String name) {
    return Errors.callUnchecked(() -> template.getBooleanProperty(name));
  }

  @Override
  public byte getByteProperty(String name) {
    return Errors.callUnchecked(() -> template.getByteProperty(name));
  }

  @Override
  public short getShortProperty(String name) {
    return Errors.callUnchecked(() -> template.getShortProperty(name));
  }

  @Override
  public int getIntProperty(String name) {
    return Errors.callUnchecked(() -> template.getIntProperty(name));
  }

  @Override
  public long getLongProperty(String name) {
    return Errors.callUnchecked(() -> template.getLongProperty(name));
  }

  @Override
  public float getFloatProperty(String name) {
    return Errors.callUnchecked(() -> template.getFloatProperty(name));
  }

  @Override
  public double getDoubleProperty(String name) {
    return Errors.callUnchecked(() -> template.getDoubleProperty(name));
  }

  @Override
  public String getStringProperty(String name) {
    return Errors.callUnchecked(() -> template.getStringProperty(name));
  }

  @Override
  public Object getObjectProperty(String name) {
    return Errors.callUnchecked(() -> template.getObjectProperty(name));
  }

  @Override
  public JMSProducer clearProperties() {
    return runAndChain(() -> template.clearProperties());
  }

  @Override
  public boolean propertyExists(String name) {
    return template.propertyExists(name);
  }

  @Override
  public Set<String> getPropertyNames() {
    return Collections.unmodifiableSet(template.getPropertyMap().keySet());
  }

  @Override
  public JMSProducer setJMSCorrelationIDAsBytes(byte[] id) {
    return runAndChain(() -> template.setJMSCorrelationIDAsBytes(id));
  }

  @Override
  public byte[] getJMSCorrelationIDAsBytes() {
    return Errors.callUnchecked(() -> template.getJMSCorrelationIDAsBytes());
  }

  @Override
  public JMSProducer setJMSCorrelationID(String id) {
    return runAndChain(() -> template.setJMSCorrelationID(id));
  }

  @Override
  public String getJMSCorrelationID() {
    return template.getJMSCorrelationID();
  }

  @Override
  public JMSProducer setJMSType(String type) {
    return runAndChain(() -> template.setJMSType(type));
  }

  @Override
  public String getJMSType() {
    return template.getJMSType();
  }

  @Override
  public JMSProducer setJMSReplyTo(Destination replyTo) {
    return runAndChain(() -> template.setJMSReplyTo(replyTo));
  }

  @Override
  public Destination getJMSReplyTo() {
    return template.getJMSReplyTo();
  }
}
