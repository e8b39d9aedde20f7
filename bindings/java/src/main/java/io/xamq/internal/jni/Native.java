package io.xamq.internal.jni;

import io.xamq.internal.codec.Decoder;
import io.xamq.internal.util.Errors;
import jakarta.jms.JMSException;
import java.nio.ByteBuffer;
import javax.transaction.xa.XAException;

/** The library calls that take no handle. Initializing this class loads the library. */
public final class Native {
  static {
    NativeLibrary.load();
  }

  private Native() {}

  /**
   * Throws the exception that {@code encodedError} describes: an XA code or a JMS error code, then
   * the message. The library calls this method by name, on the thread whose native call failed.
   */
  static void throwException(byte[] encodedError) throws JMSException, XAException {
    Decoder decoder = new Decoder(encodedError);
    Object errorCode = decoder.readValue();
    String message = (String) decoder.readValue();
    if (errorCode instanceof Integer xaCode) {
      throw Errors.createXaException(xaCode, message);
    }
    throw Errors.createException((String) errorCode, message);
  }

  /** Returns the library's version as UTF-8. */
  public static native byte[] getVersion();

  /** Returns whether {@code url} is the address of a remote broker instead of a local store. */
  public static native boolean isNetworkUrl(byte[] url) throws JMSException;

  /** Throws an {@code InvalidDestinationException} if {@code address} is malformed. */
  public static native void checkDestination(byte[] address) throws JMSException;

  /** Returns the address of the durable subscription {@code name}. {@code clientId} may be null. */
  public static native byte[] formatSubscriptionAddress(byte[] clientId, byte[] name)
      throws JMSException;

  static native long openConnection(byte[] url, byte[] user, byte[] password) throws JMSException;

  static native long createEventQueue();

  /** Redirects the library's log records to a process-wide event queue, and returns its address. */
  static native long installLogger();

  static native void enableDebugLogging();

  static native long getBufferAddress(ByteBuffer buffer);

  static native void freeHandle(long address);
}
