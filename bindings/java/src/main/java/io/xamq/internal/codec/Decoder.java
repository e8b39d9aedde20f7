package io.xamq.internal.codec;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/**
 * Decodes the formats of the library's {@code message} module: little-endian numbers,
 * length-prefixed bytes and tagged values. The library has already validated the input.
 */
public final class Decoder {
  static final VarHandle SHORT = createLittleEndianView(short[].class);
  static final VarHandle INT = createLittleEndianView(int[].class);
  static final VarHandle LONG = createLittleEndianView(long[].class);

  static final int NULL_TAG = 0;
  static final int BOOLEAN_TAG = 1;
  static final int BYTE_TAG = 2;
  static final int SHORT_TAG = 3;
  static final int INT_TAG = 4;
  static final int LONG_TAG = 5;
  static final int FLOAT_TAG = 6;
  static final int DOUBLE_TAG = 7;
  static final int CHAR_TAG = 8;
  static final int TEXT_TAG = 9;
  static final int BYTES_TAG = 10;

  private final byte[] bytes;
  private final int end;
  private int position;

  public Decoder(byte[] bytes) {
    this.bytes = bytes;
    end = bytes.length;
  }

  public Decoder(ByteSlice slice) {
    bytes = slice.bytes();
    position = slice.offset();
    end = position + slice.size();
  }

  private static VarHandle createLittleEndianView(Class<?> arrayType) {
    return MethodHandles.byteArrayViewVarHandle(arrayType, ByteOrder.LITTLE_ENDIAN);
  }

  public boolean hasRemaining() {
    return position < end;
  }

  public int getPosition() {
    return position;
  }

  private int advancePosition(int byteCount) {
    position += byteCount;
    return position - byteCount;
  }

  public byte readByte() {
    return bytes[position++];
  }

  private short readShort() {
    return (short) SHORT.get(bytes, advancePosition(2));
  }

  public int readInt() {
    return (int) INT.get(bytes, advancePosition(4));
  }

  public long readLong() {
    return (long) LONG.get(bytes, advancePosition(8));
  }

  private int readVarint() {
    int value = 0;
    for (int shift = 0; ; shift += 7) {
      byte nextByte = readByte();
      value |= (nextByte & 0x7f) << shift;
      if (nextByte >= 0) {
        return value;
      }
    }
  }

  public String readText() {
    int size = readVarint();
    return new String(bytes, advancePosition(size), size, StandardCharsets.UTF_8);
  }

  public String readOptionalText() {
    return readByte() == 0 ? null : readText();
  }

  /** Reads a string. Returns null, without allocating, if its UTF-8 equals {@code expected}. */
  public String readTextUnlessEqual(byte[] expected) {
    int size = readVarint();
    int offset = advancePosition(size);
    return Arrays.equals(bytes, offset, offset + size, expected, 0, expected.length)
        ? null
        : new String(bytes, offset, size, StandardCharsets.UTF_8);
  }

  /** Reads a string, and returns whether it equals {@code expected}. */
  public boolean readAndCompareText(String expected) {
    int size = readVarint();
    int offset = advancePosition(size);
    for (int index = 0; index < size; index++) {
      if (bytes[offset + index] < 0) {
        return expected.equals(new String(bytes, offset, size, StandardCharsets.UTF_8));
      } else if (index == expected.length() || bytes[offset + index] != expected.charAt(index)) {
        return false;
      }
    }
    return size == expected.length();
  }

  public Object readValue() {
    return switch (readByte()) {
      case BOOLEAN_TAG -> (Object) (readByte() != 0);
      case BYTE_TAG -> (Object) readByte();
      case SHORT_TAG -> (Object) readShort();
      case INT_TAG -> (Object) readInt();
      case LONG_TAG -> (Object) readLong();
      case FLOAT_TAG -> (Object) Float.intBitsToFloat(readInt());
      case DOUBLE_TAG -> (Object) Double.longBitsToDouble(readLong());
      case CHAR_TAG -> (Object) (char) readShort();
      case TEXT_TAG -> readText();
      case BYTES_TAG -> {
        int size = readVarint();
        yield new ByteSlice(bytes, advancePosition(size), size).toByteArray();
      }
      default -> null;
    };
  }

  public void skipValue() {
    int size =
        switch (readByte()) {
          case BOOLEAN_TAG, BYTE_TAG -> 1;
          case SHORT_TAG, CHAR_TAG -> 2;
          case INT_TAG, FLOAT_TAG -> 4;
          case LONG_TAG, DOUBLE_TAG -> 8;
          case TEXT_TAG, BYTES_TAG -> readVarint();
          default -> 0;
        };
    advancePosition(size);
  }

  public long readLongValue() {
    return (Long) readValue();
  }
}
