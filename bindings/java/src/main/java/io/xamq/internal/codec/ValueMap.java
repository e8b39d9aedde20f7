package io.xamq.internal.codec;

import jakarta.jms.MessageFormatException;
import java.util.LinkedHashMap;
import java.util.Map;

/**
 * The properties of a message, or the body of a map message. The entries stay encoded or in a small
 * array until a linear search would cost more than building a hash map.
 */
public final class ValueMap {
  /** Up to this encoded size, a linear search is faster than building {@link #map}. */
  private static final int MAX_LINEAR_SEARCH_BYTES = 256;

  private static final int MAX_INLINE_ENTRIES = 8;

  private ByteSlice encoded = ByteSlice.EMPTY;

  /** The first entries put into an empty map, as alternating names and values; or null. */
  private Object[] inlineEntries;

  private int inlineEnd;

  /** All entries, or null while they are in {@link #encoded} or {@link #inlineEntries}. */
  private Map<String, Object> map;

  /** Replaces all entries with those in {@code encoded}. */
  public void resetTo(ByteSlice encoded) {
    this.encoded = encoded;
    inlineEntries = null;
    inlineEnd = 0;
    map = null;
  }

  public Map<String, Object> asMap() {
    if (map == null) {
      Map<String, Object> decoded = new LinkedHashMap<>(4);
      for (Decoder decoder = new Decoder(encoded); decoder.hasRemaining(); ) {
        decoded.put(decoder.readText(), decoder.readValue());
      }
      for (int index = 0; index < inlineEnd; index += 2) {
        decoded.put((String) inlineEntries[index], inlineEntries[index + 1]);
      }
      resetTo(ByteSlice.EMPTY);
      map = decoded;
    }
    return map;
  }

  public Object get(String name) {
    if (map != null || name == null || encoded.size() > MAX_LINEAR_SEARCH_BYTES) {
      return asMap().get(name);
    } else if (inlineEntries != null) {
      int index = findInlineIndex(name);
      return index < inlineEnd ? inlineEntries[index + 1] : null;
    }
    Object value = null;
    for (Decoder decoder = new Decoder(encoded); decoder.hasRemaining(); ) {
      if (decoder.readAndCompareText(name)) {
        value = decoder.readValue();
      } else {
        decoder.skipValue();
      }
    }
    return value;
  }

  public void put(String name, Object value) {
    if (name == null || name.isEmpty()) {
      throw new IllegalArgumentException(
          "name must be a non-empty string, got " + (name == null ? "null" : "\"\""));
    }
    int index = findInlineIndex(name);
    if (map != null || encoded.size() > 0 || index == 2 * MAX_INLINE_ENTRIES) {
      asMap().put(name, value);
      return;
    } else if (inlineEntries == null) {
      inlineEntries = new Object[2 * MAX_INLINE_ENTRIES];
    }
    inlineEntries[index] = name;
    inlineEntries[index + 1] = value;
    inlineEnd = Math.max(inlineEnd, index + 2);
  }

  /**
   * Returns the index of {@code name} in {@link #inlineEntries}, or {@link #inlineEnd} if absent.
   */
  private int findInlineIndex(String name) {
    int index = 0;
    while (index < inlineEnd && !name.equals(inlineEntries[index])) {
      index += 2;
    }
    return index;
  }

  public void encodeEntries(Encoder encoder) throws MessageFormatException {
    if (map == null) {
      encoder.putBytes(encoded.bytes(), encoded.offset(), encoded.size());
      for (int index = 0; index < inlineEnd; index += 2) {
        encoder.putText((String) inlineEntries[index]);
        encoder.putValue(inlineEntries[index + 1]);
      }
      return;
    }
    for (Map.Entry<String, Object> entry : map.entrySet()) {
      encoder.putText(entry.getKey());
      encoder.putValue(entry.getValue());
    }
  }
}
