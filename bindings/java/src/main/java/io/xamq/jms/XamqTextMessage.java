package io.xamq.jms;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.codec.Utf8;
import jakarta.jms.JMSException;
import jakarta.jms.TextMessage;
import java.nio.charset.StandardCharsets;

final class XamqTextMessage extends XamqMessage implements TextMessage {
  /** The received UTF-8 body, or null if the message was created or cleared locally. */
  private ByteSlice encoded;

  private String text;

  XamqTextMessage(ByteSlice encoded) {
    this.encoded = encoded;
  }

  @Override
  int getBodyKind() {
    return encoded == null && text == null ? NULL_TEXT_BODY : TEXT_BODY;
  }

  @Override
  ByteSlice encodeBody() throws JMSException {
    if (encoded != null) {
      return encoded;
    }
    return text == null ? ByteSlice.EMPTY : ByteSlice.of(Utf8.encode(text));
  }

  @Override
  Object decodeBody() {
    return getText();
  }

  @Override
  public void clearBody() {
    super.clearBody();
    encoded = null;
    text = null;
  }

  @Override
  public String getText() {
    if (text == null && encoded != null) {
      text = new String(encoded.bytes(), encoded.offset(), encoded.size(), StandardCharsets.UTF_8);
    }
    return text;
  }

  @Override
  public void setText(String text) throws JMSException {
    checkBodyWritable();
    this.text = text;
  }
}
