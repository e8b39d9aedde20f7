package io.xamq.jms;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.codec.Decoder;
import io.xamq.internal.codec.Encoder;
import io.xamq.internal.codec.TypeConversions;
import io.xamq.internal.codec.ValueMap;
import io.xamq.internal.jni.ScratchBuffer;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotReadableException;
import jakarta.jms.MessageNotWriteableException;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;

/** A message with properties and no body, and the superclass of the five types with a body. */
class XamqMessage extends MessageHeaders {
  static final String DELIVERY_COUNT = "JMSXDeliveryCount";

  // The codes of the library's BodyKind.
  static final int NO_BODY = 0;
  static final int BYTES_BODY = 1;
  static final int TEXT_BODY = 2;
  static final int MAP_BODY = 3;
  static final int STREAM_BODY = 4;
  static final int OBJECT_BODY = 5;
  static final int NULL_TEXT_BODY = 6;

  private final ValueMap properties = new ValueMap();

  /**
   * The value of {@code JMSXDeliveryCount}, or 0 if the message was not received. A send omits it.
   */
  private int deliveryCount;

  private XamqSession session;
  private boolean propertiesReadOnly;
  boolean bodyReadOnly;

  /**
   * Returns the message that a receive or browse left in {@code scratch} or returned as {@code
   * largeMessage}, or null if there was none.
   */
  static XamqMessage readFrom(ScratchBuffer scratch, byte[] largeMessage, MessageSource source) {
    byte[] encoded = scratch.readMessage(largeMessage);
    return encoded == null ? null : decodeMessage(encoded, scratch.getDeliveryCount(), source);
  }

  /**
   * Decodes the library's {@code Message} layout from {@code encoded}. The body is decoded lazily.
   */
  private static XamqMessage decodeMessage(
      byte[] encoded, int deliveryCount, MessageSource source) {
    Decoder decoder = new Decoder(encoded);
    int flags = decoder.readByte();
    int priority = decoder.readByte();
    long idLow = decoder.readLong();
    long idHigh = decoder.readLong();
    long timestampMs = decoder.readLong();
    long expirationMs = decoder.readLong();
    long deliveryTimeMs = decoder.readLong();
    int bodyOffset = decoder.readInt();
    XamqConnection connection = source.connection();
    ByteSlice body = new ByteSlice(encoded, bodyOffset, encoded.length - bodyOffset);
    XamqMessage message = createWithBody(flags >> 1, body, connection);
    message.setSendStamp(idLow, idHigh, timestampMs, expirationMs, deliveryTimeMs);
    message.setJMSDeliveryMode(
        (flags & 1) == 0 ? DeliveryMode.NON_PERSISTENT : DeliveryMode.PERSISTENT);
    message.setJMSPriority(priority);
    message.setJMSRedelivered(deliveryCount > 1);

    // Skip the presence flag of the destination, which is always set.
    decoder.readByte();
    String otherAddress = decoder.readTextUnlessEqual(source.destination().getEncodedAddress());
    message.setJMSDestination(
        otherAddress == null
            ? source.destination()
            : XamqDestination.parseAddress(otherAddress, connection));
    message.setJMSCorrelationID(decoder.readOptionalText());
    message.setJMSType(decoder.readOptionalText());
    String replyTo = decoder.readOptionalText();
    if (replyTo != null) {
      message.setJMSReplyTo(XamqDestination.parseAddress(replyTo, connection));
    }
    String foreignId = decoder.readOptionalText();
    if (foreignId != null) {
      message.setJMSMessageID(foreignId);
    }
    message.properties.resetTo(
        new ByteSlice(encoded, decoder.getPosition(), bodyOffset - decoder.getPosition()));
    message.deliveryCount = deliveryCount;
    message.session = source.session();
    message.propertiesReadOnly = true;
    message.bodyReadOnly = true;
    return message;
  }

  private static XamqMessage createWithBody(
      int bodyKind, ByteSlice body, XamqConnection connection) {
    return switch (bodyKind) {
      case BYTES_BODY -> new XamqBytesMessage(body);
      case TEXT_BODY -> new XamqTextMessage(body);
      case NULL_TEXT_BODY -> new XamqTextMessage(null);
      case MAP_BODY -> new XamqMapMessage(body);
      case STREAM_BODY -> new XamqStreamMessage(body);
      case OBJECT_BODY -> new XamqObjectMessage(body, connection.deserializer);
      default -> new XamqMessage();
    };
  }

  /**
   * Writes the headers and properties to {@code encoder}, in the layout of {@code src/jni/send.rs}.
   */
  final void encodeHeaders(Encoder encoder, XamqDestination destination, SendOptions options)
      throws JMSException {
    encoder.putByte(getBodyKind());
    encoder.putByte(options.deliveryMode() == DeliveryMode.PERSISTENT ? 1 : 0);
    encoder.putByte(options.priority());
    encoder.putLong(options.timeToLiveMs());
    encoder.putLong(options.delayMs());
    encoder.putLengthPrefixed(destination.encodeAddress());
    Destination replyTo = getJMSReplyTo();
    encoder.putOptionalText(getJMSCorrelationID());
    encoder.putOptionalText(getJMSType());
    encoder.putOptionalText(replyTo == null ? null : XamqDestination.from(replyTo).toString());
    properties.encodeEntries(encoder);
  }

  final Map<String, Object> getPropertyMap() {
    return properties.asMap();
  }

  int getBodyKind() {
    return NO_BODY;
  }

  ByteSlice encodeBody() throws JMSException {
    return ByteSlice.EMPTY;
  }

  /** Returns the body as {@link #getBody} returns it, or null if the message has no body. */
  Object decodeBody() throws JMSException {
    return null;
  }

  /** Returns whether JMS allows the non-null {@code body} to be returned as a {@code type}. */
  boolean isBodyOfType(Object body, Class<?> type) {
    return type.isInstance(body);
  }

  final void checkBodyWritable() throws MessageNotWriteableException {
    if (bodyReadOnly) {
      throw new MessageNotWriteableException(
          "the message body is read-only until clearBody is called");
    }
  }

  final void checkBodyReadable() throws MessageNotReadableException {
    if (!bodyReadOnly) {
      throw new MessageNotReadableException("the message body is write-only until reset is called");
    }
  }

  @Override
  public void clearBody() {
    bodyReadOnly = false;
  }

  @Override
  public <T> T getBody(Class<T> type) throws JMSException {
    Object body = decodeBody();
    if (body != null && !isBodyOfType(body, type)) {
      Class<?> bodyType = getBodyKind() == MAP_BODY ? Map.class : body.getClass();
      throw new MessageFormatException(
          "the body has type "
              + bodyType.getTypeName()
              + ", which cannot be returned as "
              + type.getTypeName());
    }
    return type.cast(body);
  }

  @Override
  @SuppressWarnings("rawtypes")
  public boolean isBodyAssignableTo(Class type) throws JMSException {
    try {
      Object body = decodeBody();
      return body == null || isBodyOfType(body, type);
    } catch (MessageFormatException undecodable) {
      return false;
    }
  }

  @Override
  public void acknowledge() throws JMSException {
    if (session != null) {
      session.acknowledge();
    }
  }

  @Override
  public void clearProperties() {
    properties.resetTo(ByteSlice.EMPTY);
    deliveryCount = 0;
    propertiesReadOnly = false;
  }

  private boolean isDeliveryCount(String name) {
    return deliveryCount != 0 && DELIVERY_COUNT.equals(name);
  }

  @Override
  public boolean propertyExists(String name) {
    return isDeliveryCount(name) || properties.asMap().containsKey(name);
  }

  @Override
  public Enumeration<String> getPropertyNames() {
    Set<String> names = new LinkedHashSet<>(properties.asMap().keySet());
    if (deliveryCount != 0) {
      names.add(DELIVERY_COUNT);
    }
    return Collections.enumeration(names);
  }

  @Override
  public Object getObjectProperty(String name) {
    return isDeliveryCount(name) ? (Object) deliveryCount : properties.get(name);
  }

  @Override
  public void setObjectProperty(String name, Object value) throws JMSException {
    if (propertiesReadOnly) {
      throw new MessageNotWriteableException(
          "cannot set property \""
              + name
              + "\": properties are read-only until clearProperties is called");
    }
    TypeConversions.checkPropertyValue(name, value);
    properties.put(name, value);
  }

  @Override
  public boolean getBooleanProperty(String name) throws JMSException {
    return TypeConversions.toBoolean(getObjectProperty(name));
  }

  @Override
  public byte getByteProperty(String name) throws JMSException {
    return TypeConversions.toByte(getObjectProperty(name));
  }

  @Override
  public short getShortProperty(String name) throws JMSException {
    return TypeConversions.toShort(getObjectProperty(name));
  }

  @Override
  public int getIntProperty(String name) throws JMSException {
    return TypeConversions.toInt(getObjectProperty(name));
  }

  @Override
  public long getLongProperty(String name) throws JMSException {
    return TypeConversions.toLong(getObjectProperty(name));
  }

  @Override
  public float getFloatProperty(String name) throws JMSException {
    return TypeConversions.toFloat(getObjectProperty(name));
  }

  @Override
  public double getDoubleProperty(String name) throws JMSException {
    return TypeConversions.toDouble(getObjectProperty(name));
  }

  @Override
  public String getStringProperty(String name) throws JMSException {
    return TypeConversions.toText(getObjectProperty(name));
  }

  @Override
  public void setBooleanProperty(String name, boolean value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setByteProperty(String name, byte value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setShortProperty(String name, short value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setIntProperty(String name, int value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setLongProperty(String name, long value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setFloatProperty(String name, float value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setDoubleProperty(String name, double value) throws JMSException {
    setObjectProperty(name, value);
  }

  @Override
  public void setStringProperty(String name, String value) throws JMSException {
    setObjectProperty(name, value);
  }

  /** Returns the type and id only, so that message contents never appear in a log. */
  @Override
  public String toString() {
    return getClass().getSimpleName() + "(" + getJMSMessageID() + ")";
  }
}
