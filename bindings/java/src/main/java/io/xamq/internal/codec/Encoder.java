package io.xamq.internal.codec;

import jakarta.jms.MessageFormatException;
import java.util.Arrays;
import java.util.Objects;

/** Encodes the formats that {@link Decoder} reads into a growable byte array. */
public final class Encoder {
  private static final int MAX_ARRAY_BYTES = Integer.MAX_VALUE - 8;

  private byte[] bytes = ByteSlice.EMPTY.bytes();
  private int size;

  public ByteSlice toSlice() {
    return new ByteSlice(bytes, 0, size);
  }

  /**
   * Discards the contents. Keeps the array for reuse unless it exceeds {@code maxRetainedBytes}.
   */
  public void clear(int maxRetainedBytes) {
    size = 0;
    if (bytes.length > maxRetainedBytes) {
      bytes = ByteSlice.EMPTY.bytes();
    }
  }

  /**
   * Extends the contents by {@code byteCount} bytes, and returns the offset of the first new byte.
   */
  private int reserveBytes(int byteCount) {
    int offset = size;
    if (byteCount > bytes.length - offset) {
      int doubledCapacity = (int) Math.min(MAX_ARRAY_BYTES, Math.max(64, 2L * bytes.length));
      bytes = Arrays.copyOf(bytes, Math.max(doubledCapacity, Math.addExact(offset, byteCount)));
    }
    size = offset + byteCount;
    return offset;
  }

  public void putBytes(byte[] source, int offset, int byteCount) {
    Objects.checkFromIndexSize(offset, byteCount, source.length);
    if (bytes.length == 0) {
      // A body is usually written in one call, and copyOfRange does not zero the array first.
      bytes = Arrays.copyOfRange(source, offset, offset + byteCount);
      size = byteCount;
    } else {
      int targetOffset = reserveBytes(byteCount);
      System.arraycopy(source, offset, bytes, targetOffset, byteCount);
    }
  }

  public void putByte(int value) {
    int offset = reserveBytes(1);
    bytes[offset] = (byte) value;
  }

  public void putShort(short value) {
    int offset = reserveBytes(2);
    Decoder.SHORT.set(bytes, offset, value);
  }

  public void putInt(int value) {
    int offset = reserveBytes(4);
    Decoder.INT.set(bytes, offset, value);
  }

  public void putLong(long value) {
    int offset = reserveBytes(8);
    Decoder.LONG.set(bytes, offset, value);
  }

  private void putVarint(int value) {
    for (; value >= 0x80; value >>>= 7) {
      putByte(value | 0x80);
    }
    putByte(value);
  }

  public void putLengthPrefixed(byte[] value) {
    putVarint(value.length);
    putBytes(value, 0, value.length);
  }

  public void putText(String text) throws MessageFormatException {
    if (!tryPutShortAscii(text)) {
      putLengthPrefixed(Utf8.encode(text));
    }
  }

  /**
   * Appends {@code text} without a temporary array if it has at most 32 characters, all ASCII, as
   * most property names do. Returns whether it appended {@code text}.
   */
  private boolean tryPutShortAscii(String text) {
    int length = text.length();
    if (length > 32) {
      return false;
    }
    int offset = reserveBytes(1 + length);
    bytes[offset] = (byte) length;
    for (int index = 0; index < length; index++) {
      char character = text.charAt(index);
      if (character >= 0x80) {
        size = offset;
        return false;
      }
      bytes[offset + 1 + index] = (byte) character;
    }
    return true;
  }

  public void putOptionalText(String text) throws MessageFormatException {
    putByte(text == null ? 0 : 1);
    if (text != null) {
      putText(text);
    }
  }

  /**
   * Appends {@code value} with its type tag. {@link TypeConversions#checkAndCopyItem} must accept
   * it.
   */
  public void putValue(Object value) throws MessageFormatException {
    if (value instanceof String text) {
      putByte(Decoder.TEXT_TAG);
      putText(text);
    } else if (value instanceof Integer number) {
      putByte(Decoder.INT_TAG);
      putInt(number);
    } else if (value instanceof Long number) {
      putByte(Decoder.LONG_TAG);
      putLong(number);
    } else if (value instanceof Boolean flag) {
      putByte(Decoder.BOOLEAN_TAG);
      putByte(flag ? 1 : 0);
    } else if (value instanceof Double number) {
      putByte(Decoder.DOUBLE_TAG);
      putLong(Double.doubleToRawLongBits(number));
    } else if (value instanceof Float number) {
      putByte(Decoder.FLOAT_TAG);
      putInt(Float.floatToRawIntBits(number));
    } else if (value instanceof Short number) {
      putByte(Decoder.SHORT_TAG);
      putShort(number);
    } else if (value instanceof Byte number) {
      putByte(Decoder.BYTE_TAG);
      putByte(number);
    } else if (value instanceof Character character) {
      putByte(Decoder.CHAR_TAG);
      putShort((short) character.charValue());
    } else if (value instanceof byte[] array) {
      putByte(Decoder.BYTES_TAG);
      putLengthPrefixed(array);
    } else {
      putByte(Decoder.NULL_TAG);
    }
  }
}
