package io.xamq.jms;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.codec.Decoder;
import io.xamq.internal.codec.Encoder;
import io.xamq.internal.codec.TypeConversions;
import jakarta.jms.JMSException;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.StreamMessage;
import java.util.ArrayList;
import java.util.List;

final class XamqStreamMessage extends XamqMessage implements StreamMessage {
  private static final int BETWEEN_ITEMS = -1;

  /** The received body, or null if the message was created or cleared locally. */
  private ByteSlice encoded;

  private List<Object> items;
  private int nextIndex;

  /** The number of bytes of the current item that {@link #readBytes} has returned. */
  private int bytesRead = BETWEEN_ITEMS;

  XamqStreamMessage(ByteSlice encoded) {
    this.encoded = encoded;
  }

  private List<Object> getItems() {
    if (items == null) {
      items = new ArrayList<>();
      for (Decoder decoder = new Decoder(encoded == null ? ByteSlice.EMPTY : encoded);
          decoder.hasRemaining(); ) {
        items.add(decoder.readValue());
      }
    }
    return items;
  }

  @Override
  int getBodyKind() {
    return STREAM_BODY;
  }

  @Override
  ByteSlice encodeBody() throws JMSException {
    if (encoded != null) {
      return encoded;
    }
    Encoder encoder = new Encoder();
    for (Object item : getItems()) {
      encoder.putValue(item);
    }
    return encoder.toSlice();
  }

  @Override
  Object decodeBody() throws JMSException {
    throw new MessageFormatException(
        "getBody is not allowed on a StreamMessage; use the read methods");
  }

  @Override
  public void clearBody() {
    super.clearBody();
    encoded = null;
    items = null;
  }

  @Override
  public void reset() {
    bodyReadOnly = true;
    nextIndex = 0;
    bytesRead = BETWEEN_ITEMS;
  }

  private Object peekItem() throws JMSException {
    checkBodyReadable();
    if (nextIndex == getItems().size()) {
      throw new MessageEOFException(
          "cannot read past the end of a StreamMessage of " + items.size() + " items");
    }
    return items.get(nextIndex);
  }

  private interface Conversion<T> {
    T apply(Object item) throws JMSException;
  }

  /**
   * Returns the next item after {@code conversion}. A failed conversion does not advance the
   * stream.
   */
  private <T> T readItem(Conversion<T> conversion) throws JMSException {
    Object item = peekItem();
    if (bytesRead != BETWEEN_ITEMS) {
      throw new MessageFormatException(
          "item " + nextIndex + " is partially read; call readBytes until it is complete");
    }
    T value = conversion.apply(item);
    nextIndex++;
    return value;
  }

  @Override
  public int readBytes(byte[] buffer) throws JMSException {
    byte[] item = TypeConversions.toBytes(peekItem());
    int byteCount = -1;
    if (item != null && bytesRead != item.length) {
      int offset = Math.max(bytesRead, 0);
      byteCount = Math.min(buffer.length, item.length - offset);
      System.arraycopy(item, offset, buffer, 0, byteCount);
      bytesRead = offset + byteCount;
    }
    // After filling the buffer, JMS requires another call to detect the end of the item.
    if (byteCount < buffer.length || item.length == 0) {
      bytesRead = BETWEEN_ITEMS;
      nextIndex++;
    }
    return byteCount;
  }

  @Override
  public Object readObject() throws JMSException {
    return readItem(TypeConversions::copyIfMutable);
  }

  @Override
  public boolean readBoolean() throws JMSException {
    return readItem(TypeConversions::toBoolean);
  }

  @Override
  public byte readByte() throws JMSException {
    return readItem(TypeConversions::toByte);
  }

  @Override
  public short readShort() throws JMSException {
    return readItem(TypeConversions::toShort);
  }

  @Override
  public int readInt() throws JMSException {
    return readItem(TypeConversions::toInt);
  }

  @Override
  public long readLong() throws JMSException {
    return readItem(TypeConversions::toLong);
  }

  @Override
  public float readFloat() throws JMSException {
    return readItem(TypeConversions::toFloat);
  }

  @Override
  public double readDouble() throws JMSException {
    return readItem(TypeConversions::toDouble);
  }

  @Override
  public String readString() throws JMSException {
    return readItem(TypeConversions::toText);
  }

  @Override
  public char readChar() throws JMSException {
    return readItem(TypeConversions::toChar);
  }

  @Override
  public void writeObject(Object value) throws JMSException {
    checkBodyWritable();
    getItems().add(TypeConversions.checkAndCopyItem(value));
  }

  @Override
  public void writeBytes(byte[] value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeBytes(byte[] value, int offset, int length) throws JMSException {
    checkBodyWritable();
    getItems().add(TypeConversions.copyRange(value, offset, length));
  }

  @Override
  public void writeBoolean(boolean value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeByte(byte value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeShort(short value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeInt(int value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeLong(long value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeFloat(float value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeDouble(double value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeString(String value) throws JMSException {
    writeObject(value);
  }

  @Override
  public void writeChar(char value) throws JMSException {
    writeObject(value);
  }
}
