package io.xamq.internal.codec;

import java.util.Arrays;

/** A view of {@code size} bytes of an array. The bytes must not change while the view is in use. */
public record ByteSlice(byte[] bytes, int offset, int size) {
  public static final ByteSlice EMPTY = of(new byte[0]);

  public static ByteSlice of(byte[] bytes) {
    return new ByteSlice(bytes, 0, bytes.length);
  }

  public byte[] toByteArray() {
    return Arrays.copyOfRange(bytes, offset, offset + size);
  }
}
