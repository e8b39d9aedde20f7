package io.xamq.jms;

import io.xamq.internal.codec.Utf8;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;

/** The header fields of a message. */
abstract class MessageHeaders implements Message {
  private String id;

  /** Whether the id is {@link #idHigh} and {@link #idLow}, which are formatted on first access. */
  private boolean hasNumericId;

  private long idLow;
  private long idHigh;
  private long timestampMs;
  private long expirationMs;
  private long deliveryTimeMs;
  private int deliveryMode = DEFAULT_DELIVERY_MODE;
  private int priority = DEFAULT_PRIORITY;
  private boolean redelivered;
  private String correlationId;
  private String type;
  private Destination destination;
  private Destination replyTo;

  /** Sets the headers that the library assigns in a send. */
  final void setSendStamp(
      long idLow, long idHigh, long timestampMs, long expirationMs, long deliveryTimeMs) {
    id = null;
    hasNumericId = true;
    this.idLow = idLow;
    this.idHigh = idHigh;
    this.timestampMs = timestampMs;
    this.expirationMs = expirationMs;
    this.deliveryTimeMs = deliveryTimeMs;
  }

  @Override
  public String getJMSMessageID() {
    if (id == null && hasNumericId) {
      id = "ID:" + HexFormat.of().toHexDigits(idHigh) + HexFormat.of().toHexDigits(idLow);
    }
    return id;
  }

  @Override
  public void setJMSMessageID(String id) {
    this.id = id;
    hasNumericId = false;
  }

  @Override
  public byte[] getJMSCorrelationIDAsBytes() throws JMSException {
    return encodeCorrelationId(correlationId);
  }

  @Override
  public void setJMSCorrelationIDAsBytes(byte[] bytes) {
    correlationId = decodeCorrelationId(bytes);
  }

  /**
   * Decodes {@code bytes} as ISO 8859-1, so that {@link #encodeCorrelationId} restores any bytes.
   */
  static String decodeCorrelationId(byte[] bytes) {
    return bytes == null ? null : new String(bytes, StandardCharsets.ISO_8859_1);
  }

  static byte[] encodeCorrelationId(String text) throws JMSException {
    boolean isLatin1 = text != null && text.chars().allMatch(character -> character <= 0xff);
    return isLatin1 ? text.getBytes(StandardCharsets.ISO_8859_1) : Utf8.encode(text);
  }

  @Override
  public long getJMSTimestamp() {
    return timestampMs;
  }

  @Override
  public void setJMSTimestamp(long timestampMs) {
    this.timestampMs = timestampMs;
  }

  @Override
  public String getJMSCorrelationID() {
    return correlationId;
  }

  @Override
  public void setJMSCorrelationID(String correlationId) {
    this.correlationId = correlationId;
  }

  @Override
  public Destination getJMSReplyTo() {
    return replyTo;
  }

  @Override
  public void setJMSReplyTo(Destination replyTo) {
    this.replyTo = replyTo;
  }

  @Override
  public Destination getJMSDestination() {
    return destination;
  }

  @Override
  public void setJMSDestination(Destination destination) {
    this.destination = destination;
  }

  @Override
  public int getJMSDeliveryMode() {
    return deliveryMode;
  }

  @Override
  public void setJMSDeliveryMode(int deliveryMode) {
    this.deliveryMode = deliveryMode;
  }

  @Override
  public boolean getJMSRedelivered() {
    return redelivered;
  }

  @Override
  public void setJMSRedelivered(boolean redelivered) {
    this.redelivered = redelivered;
  }

  @Override
  public String getJMSType() {
    return type;
  }

  @Override
  public void setJMSType(String type) {
    this.type = type;
  }

  @Override
  public long getJMSExpiration() {
    return expirationMs;
  }

  @Override
  public void setJMSExpiration(long expirationMs) {
    this.expirationMs = expirationMs;
  }

  @Override
  public long getJMSDeliveryTime() {
    return deliveryTimeMs;
  }

  @Override
  public void setJMSDeliveryTime(long deliveryTimeMs) {
    this.deliveryTimeMs = deliveryTimeMs;
  }

  @Override
  public int getJMSPriority() {
    return priority;
  }

  @Override
  public void setJMSPriority(int priority) {
    this.priority = priority;
  }
}
