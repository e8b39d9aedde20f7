package io.xamq.jms;

import io.xamq.internal.jni.NativeBrowser;
import io.xamq.internal.jni.ScratchBuffer;
import io.xamq.internal.util.Errors;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import java.util.Enumeration;
import java.util.NoSuchElementException;

/** Reads the messages of a browser on demand, without consuming them. */
final class MessageEnumeration implements Enumeration<Message> {
  private final NativeBrowser browser;
  private final MessageSource source;
  private Message nextMessage;
  private boolean exhausted;

  MessageEnumeration(NativeBrowser browser, MessageSource source) {
    this.browser = browser;
    this.source = source;
  }

  void close() {
    browser.closeBrowser();
  }

  @Override
  public boolean hasMoreElements() {
    if (nextMessage == null && !exhausted) {
      try (ScratchBuffer scratch = ScratchBuffer.acquire()) {
        nextMessage = XamqMessage.readFrom(scratch, browser.readNextMessage(scratch), source);
      } catch (JMSException error) {
        throw Errors.toRuntimeException(error);
      }
      exhausted = nextMessage == null;
    }
    return nextMessage != null;
  }

  @Override
  public Message nextElement() {
    if (!hasMoreElements()) {
      throw new NoSuchElementException("nextElement requires that hasMoreElements returns true");
    }
    Message message = nextMessage;
    nextMessage = null;
    return message;
  }
}
