package io.xamq.jms;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.codec.Encoder;
import io.xamq.internal.codec.TypeConversions;
import io.xamq.internal.util.Errors;
import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.util.Objects;

/** A message whose body is raw bytes. Numbers are big-endian, as in {@link DataOutputStream}. */
final class XamqBytesMessage extends XamqMessage implements BytesMessage {
  /** The body in write-only mode; otherwise null. */
  private Encoder encoder;

  /** The body in read-only mode; otherwise null. */
  private ByteSlice readOnlyBody;

  private int position;

  XamqBytesMessage() {
    encoder = new Encoder();
  }

  XamqBytesMessage(ByteSlice encoded) {
    readOnlyBody = encoded;
  }

  @Override
  int getBodyKind() {
    return BYTES_BODY;
  }

  @Override
  ByteSlice encodeBody() {
    return encoder == null ? readOnlyBody : encoder.toSlice();
  }

  @Override
  Object decodeBody() {
    ByteSlice body = encodeBody();
    return body.size() == 0 ? null : body.toByteArray();
  }

  @Override
  public <T> T getBody(Class<T> type) throws JMSException {
    reset();
    return super.getBody(type);
  }

  @Override
  boolean isBodyOfType(Object body, Class<?> type) {
    return type == byte[].class || type == Object.class;
  }

  @Override
  public void clearBody() {
    super.clearBody();
    encoder = new Encoder();
    readOnlyBody = null;
  }

  @Override
  public void reset() {
    readOnlyBody = encodeBody();
    encoder = null;
    position = 0;
    bodyReadOnly = true;
  }

  @Override
  public long getBodyLength() throws JMSException {
    checkBodyReadable();
    return readOnlyBody.size();
  }

  /** Skips {@code byteCount} bytes, and returns the array offset of the first of them. */
  private int advancePosition(int byteCount) throws JMSException {
    long remainingBytes = getBodyLength() - position;
    if (byteCount > remainingBytes) {
      throw new MessageEOFException(
          "cannot read "
              + byteCount
              + " bytes: the body has "
              + remainingBytes
              + " bytes remaining");
    }
    position += byteCount;
    return readOnlyBody.offset() + position - byteCount;
  }

  private long readNumber(int sizeBytes) throws JMSException {
    int offset = advancePosition(sizeBytes);
    long number = 0;
    for (int index = 0; index < sizeBytes; index++) {
      number = number << 8 | readOnlyBody.bytes()[offset + index] & 0xff;
    }
    return number;
  }

  @Override
  public boolean readBoolean() throws JMSException {
    return readNumber(1) != 0;
  }

  @Override
  public byte readByte() throws JMSException {
    return (byte) readNumber(1);
  }

  @Override
  public int readUnsignedByte() throws JMSException {
    return (int) readNumber(1);
  }

  @Override
  public short readShort() throws JMSException {
    return (short) readNumber(2);
  }

  @Override
  public int readUnsignedShort() throws JMSException {
    return (int) readNumber(2);
  }

  @Override
  public char readChar() throws JMSException {
    return (char) readNumber(2);
  }

  @Override
  public int readInt() throws JMSException {
    return (int) readNumber(4);
  }

  @Override
  public long readLong() throws JMSException {
    return readNumber(8);
  }

  @Override
  public float readFloat() throws JMSException {
    return Float.intBitsToFloat(readInt());
  }

  @Override
  public double readDouble() throws JMSException {
    return Double.longBitsToDouble(readLong());
  }

  @Override
  public String readUTF() throws JMSException {
    int remainingBytes = (int) getBodyLength() - position;
    var input =
        new ByteArrayInputStream(
            readOnlyBody.bytes(), readOnlyBody.offset() + position, remainingBytes);
    try {
      String text = new DataInputStream(input).readUTF();
      position += remainingBytes - input.available();
      return text;
    } catch (EOFException error) {
      throw Errors.attachCause(
          new MessageEOFException(
              "the string at position %d extends past the end of the body: %d bytes remain"
                  .formatted(position, remainingBytes)),
          error);
    } catch (IOException error) {
      throw Errors.attachCause(
          new MessageFormatException(
              "the bytes at position " + position + " are not modified UTF-8"),
          error);
    }
  }

  @Override
  public int readBytes(byte[] buffer) throws JMSException {
    return readBytes(buffer, buffer.length);
  }

  @Override
  public int readBytes(byte[] buffer, int length) throws JMSException {
    int remainingBytes = (int) getBodyLength() - position;
    Objects.checkFromIndexSize(0, length, buffer.length);
    if (remainingBytes == 0) {
      return -1;
    }
    int byteCount = Math.min(length, remainingBytes);
    System.arraycopy(readOnlyBody.bytes(), advancePosition(byteCount), buffer, 0, byteCount);
    return byteCount;
  }

  private Encoder getWritableEncoder() throws JMSException {
    checkBodyWritable();
    return encoder;
  }

  @Override
  public void writeBoolean(boolean value) throws JMSException {
    getWritableEncoder().putByte(value ? 1 : 0);
  }

  @Override
  public void writeByte(byte value) throws JMSException {
    getWritableEncoder().putByte(value);
  }

  @Override
  public void writeShort(short value) throws JMSException {
    getWritableEncoder().putShort(Short.reverseBytes(value));
  }

  @Override
  public void writeChar(char value) throws JMSException {
    writeShort((short) value);
  }

  @Override
  public void writeInt(int value) throws JMSException {
    getWritableEncoder().putInt(Integer.reverseBytes(value));
  }

  @Override
  public void writeLong(long value) throws JMSException {
    getWritableEncoder().putLong(Long.reverseBytes(value));
  }

  @Override
  public void writeFloat(float value) throws JMSException {
    writeInt(Float.floatToIntBits(value));
  }

  @Override
  public void writeDouble(double value) throws JMSException {
    writeLong(Double.doubleToLongBits(value));
  }

  @Override
  public void writeBytes(byte[] value) throws JMSException {
    getWritableEncoder().putBytes(value, 0, value.length);
  }

  @Override
  public void writeBytes(byte[] value, int offset, int length) throws JMSException {
    getWritableEncoder().putBytes(value, offset, length);
  }

  @Override
  public void writeUTF(String value) throws JMSException {
    var encoded = new ByteArrayOutputStream();
    try {
      new DataOutputStream(encoded).writeUTF(value);
    } catch (IOException tooLong) {
      throw new MessageFormatException(
          "value must encode to at most 65535 bytes for writeUTF, got "
              + value.length()
              + " characters");
    }
    writeBytes(encoded.toByteArray());
  }

  @Override
  public void writeObject(Object value) throws JMSException {
    checkBodyWritable();
    Object item =
        TypeConversions.checkAndCopyItem(
            Objects.requireNonNull(value, "value must not be null in a BytesMessage"));
    if (item instanceof byte[] bytes) {
      writeBytes(bytes);
    } else if (item instanceof String text) {
      writeUTF(text);
    } else if (item instanceof Boolean flag) {
      writeBoolean(flag);
    } else if (item instanceof Character character) {
      writeChar(character);
    } else if (item instanceof Byte number) {
      writeByte(number);
    } else if (item instanceof Short number) {
      writeShort(number);
    } else if (item instanceof Integer number) {
      writeInt(number);
    } else if (item instanceof Long number) {
      writeLong(number);
    } else if (item instanceof Float number) {
      writeFloat(number);
    } else {
      writeDouble((Double) item);
    }
  }
}
