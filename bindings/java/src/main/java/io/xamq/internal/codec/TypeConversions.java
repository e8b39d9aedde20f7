package io.xamq.internal.codec;

import jakarta.jms.MessageFormatException;
import java.util.Arrays;
import java.util.Objects;

/** Checks the types of message values, and performs the conversions that JMS allows. */
public final class TypeConversions {
  private TypeConversions() {}

  /** Throws unless JMS allows the type of {@code value} for a property. */
  public static void checkPropertyValue(String name, Object value) throws MessageFormatException {
    if (!isPropertyValue(value)) {
      throw new MessageFormatException(
          ("property \"%s\" has type %s; expected String, Boolean, Byte, Short, Integer, Long,"
                  + " Float or Double")
              .formatted(name, getTypeName(value)));
    }
  }

  /** Checks the type of the body item {@code value}, and returns it, copied if it is mutable. */
  public static Object checkAndCopyItem(Object value) throws MessageFormatException {
    if (value instanceof byte[] || value instanceof Character || isPropertyValue(value)) {
      return copyIfMutable(value);
    }
    throw new MessageFormatException(
        "value has type " + getTypeName(value) + "; expected String, byte[] or a boxed primitive");
  }

  private static boolean isPropertyValue(Object value) {
    return value == null
        || value instanceof String
        || value instanceof Integer
        || value instanceof Long
        || value instanceof Boolean
        || value instanceof Double
        || value instanceof Float
        || value instanceof Short
        || value instanceof Byte;
  }

  public static Object copyIfMutable(Object value) {
    return value instanceof byte[] bytes ? bytes.clone() : value;
  }

  public static byte[] copyRange(byte[] bytes, int offset, int length) {
    Objects.checkFromIndexSize(offset, length, bytes.length);
    return Arrays.copyOfRange(bytes, offset, offset + length);
  }

  public static boolean toBoolean(Object value) throws MessageFormatException {
    return value instanceof Boolean flag
        ? flag
        : Boolean.parseBoolean(requireString(value, "boolean"));
  }

  public static byte toByte(Object value) throws MessageFormatException {
    return value instanceof Byte number ? number : Byte.parseByte(requireString(value, "byte"));
  }

  public static short toShort(Object value) throws MessageFormatException {
    return value instanceof Short || value instanceof Byte
        ? ((Number) value).shortValue()
        : Short.parseShort(requireString(value, "short"));
  }

  public static int toInt(Object value) throws MessageFormatException {
    return isIntOrNarrower(value)
        ? ((Number) value).intValue()
        : Integer.parseInt(requireString(value, "int"));
  }

  public static long toLong(Object value) throws MessageFormatException {
    return value instanceof Long || isIntOrNarrower(value)
        ? ((Number) value).longValue()
        : Long.parseLong(requireString(value, "long"));
  }

  public static float toFloat(Object value) throws MessageFormatException {
    return value instanceof Float number ? number : Float.parseFloat(requireString(value, "float"));
  }

  public static double toDouble(Object value) throws MessageFormatException {
    return value instanceof Double || value instanceof Float
        ? ((Number) value).doubleValue()
        : Double.parseDouble(requireString(value, "double"));
  }

  public static char toChar(Object value) throws MessageFormatException {
    if (Objects.requireNonNull(value, "a null value cannot be converted to char")
        instanceof Character character) {
      return character;
    }
    throw createConversionException(value, "char");
  }

  public static String toText(Object value) throws MessageFormatException {
    if (value instanceof byte[]) {
      throw createConversionException(value, "String");
    }
    return value == null ? null : value.toString();
  }

  public static byte[] toBytes(Object value) throws MessageFormatException {
    if (value == null || value instanceof byte[]) {
      return (byte[]) value;
    }
    throw createConversionException(value, "byte[]");
  }

  private static boolean isIntOrNarrower(Object value) {
    return value instanceof Integer || value instanceof Short || value instanceof Byte;
  }

  /**
   * Returns {@code value} for the parser of {@code targetType}. Null passes through, because JMS
   * specifies the parser's result or exception for null.
   */
  private static String requireString(Object value, String targetType)
      throws MessageFormatException {
    if (value == null || value instanceof String) {
      return (String) value;
    }
    throw createConversionException(value, targetType);
  }

  private static MessageFormatException createConversionException(Object value, String targetType) {
    return new MessageFormatException(
        "a value of type " + getTypeName(value) + " cannot be converted to " + targetType);
  }

  private static String getTypeName(Object value) {
    return value.getClass().getTypeName();
  }
}
