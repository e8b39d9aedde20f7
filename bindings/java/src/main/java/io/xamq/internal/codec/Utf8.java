package io.xamq.internal.codec;

import jakarta.jms.MessageFormatException;
import java.nio.charset.StandardCharsets;

/** Strict UTF-8 conversion. {@link String#getBytes} would replace an unpaired surrogate by "?". */
public final class Utf8 {
  private Utf8() {}

  /** Returns the UTF-8 encoding of {@code text}, or null if {@code text} is null. */
  public static byte[] encode(String text) throws MessageFormatException {
    if (text == null) {
      return null;
    }
    for (int index = 0; index < text.length(); index++) {
      if (Character.isSurrogate(text.charAt(index))) {
        checkSurrogatePairs(text, index);
        break;
      }
    }
    return text.getBytes(StandardCharsets.UTF_8);
  }

  private static void checkSurrogatePairs(String text, int startIndex)
      throws MessageFormatException {
    for (int index = startIndex; index < text.length(); ) {
      int codePoint = text.codePointAt(index);
      if (codePoint >= Character.MIN_SURROGATE && codePoint <= Character.MAX_SURROGATE) {
        throw new MessageFormatException(
            "the string has an unpaired surrogate at index "
                + index
                + ", which UTF-8 cannot encode",
            "InvalidArgument");
      }
      index += Character.charCount(codePoint);
    }
  }

  public static String decode(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }
}
