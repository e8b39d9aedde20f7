package io.xamq.jms;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.codec.Encoder;
import io.xamq.internal.codec.TypeConversions;
import io.xamq.internal.codec.ValueMap;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

final class XamqMapMessage extends XamqMessage implements MapMessage {
  private final ValueMap entries = new ValueMap();

  XamqMapMessage(ByteSlice encoded) {
    entries.resetTo(encoded);
  }

  @Override
  int getBodyKind() {
    return MAP_BODY;
  }

  @Override
  ByteSlice encodeBody() throws JMSException {
    Encoder encoder = new Encoder();
    entries.encodeEntries(encoder);
    return encoder.toSlice();
  }

  @Override
  Object decodeBody() {
    Map<String, Object> copy = new LinkedHashMap<>(entries.asMap());
    copy.replaceAll((name, value) -> TypeConversions.copyIfMutable(value));
    return copy.isEmpty() ? null : copy;
  }

  @Override
  boolean isBodyOfType(Object body, Class<?> type) {
    return type == Map.class || type == Object.class;
  }

  @Override
  public void clearBody() {
    super.clearBody();
    entries.resetTo(ByteSlice.EMPTY);
  }

  @Override
  public Enumeration<String> getMapNames() {
    return Collections.enumeration(List.copyOf(entries.asMap().keySet()));
  }

  @Override
  public boolean itemExists(String name) {
    return entries.asMap().containsKey(name);
  }

  @Override
  public Object getObject(String name) {
    return TypeConversions.copyIfMutable(entries.get(name));
  }

  @Override
  public byte[] getBytes(String name) throws JMSException {
    return TypeConversions.toBytes(getObject(name));
  }

  @Override
  public boolean getBoolean(String name) throws JMSException {
    return TypeConversions.toBoolean(entries.get(name));
  }

  @Override
  public byte getByte(String name) throws JMSException {
    return TypeConversions.toByte(entries.get(name));
  }

  @Override
  public short getShort(String name) throws JMSException {
    return TypeConversions.toShort(entries.get(name));
  }

  @Override
  public int getInt(String name) throws JMSException {
    return TypeConversions.toInt(entries.get(name));
  }

  @Override
  public long getLong(String name) throws JMSException {
    return TypeConversions.toLong(entries.get(name));
  }

  @Override
  public float getFloat(String name) throws JMSException {
    return TypeConversions.toFloat(entries.get(name));
  }

  @Override
  public double getDouble(String name) throws JMSException {
    return TypeConversions.toDouble(entries.get(name));
  }

  @Override
  public String getString(String name) throws JMSException {
    return TypeConversions.toText(entries.get(name));
  }

  @Override
  public char getChar(String name) throws JMSException {
    return TypeConversions.toChar(entries.get(name));
  }

  @Override
  public void setObject(String name, Object value) throws JMSException {
    checkBodyWritable();
    entries.put(name, TypeConversions.checkAndCopyItem(value));
  }

  @Override
  public void setBytes(String name, byte[] value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setBytes(String name, byte[] value, int offset, int length) throws JMSException {
    checkBodyWritable();
    entries.put(name, TypeConversions.copyRange(value, offset, length));
  }

  @Override
  public void setBoolean(String name, boolean value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setByte(String name, byte value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setShort(String name, short value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setInt(String name, int value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setLong(String name, long value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setFloat(String name, float value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setDouble(String name, double value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setString(String name, String value) throws JMSException {
    setObject(name, value);
  }

  @Override
  public void setChar(String name, char value) throws JMSException {
    setObject(name, value);
  }
}
