package io.xamq.internal.jni;

import jakarta.jms.JMSException;

/** A handle of the library's {@code Browser}. */
public final class NativeBrowser extends Handle {

  NativeBrowser(long address) {
    super(address);
  }

  /**
   * Reads the next message into {@code scratch}.
   *
   * @return the encoded message if it is too large for {@code scratch}, or else null
   */
  public byte[] readNextMessage(ScratchBuffer scratch) throws JMSException {
    return readNextMessage(address, scratch.address);
  }

  public void closeBrowser() {
    closeBrowser(address);
  }

  private native byte[] readNextMessage(long browser, long scratch) throws JMSException;

  private native void closeBrowser(long browser);
}
