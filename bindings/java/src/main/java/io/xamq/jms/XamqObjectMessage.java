package io.xamq.jms;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.codec.ObjectDeserializer;
import io.xamq.internal.util.Errors;
import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ObjectMessage;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.Serializable;

final class XamqObjectMessage extends XamqMessage implements ObjectMessage {
  private final ObjectDeserializer deserializer;

  /** The serialized object; empty if the object is null. */
  private ByteSlice serialized;

  XamqObjectMessage(ByteSlice serialized, ObjectDeserializer deserializer) {
    this.serialized = serialized;
    this.deserializer = deserializer;
  }

  @Override
  int getBodyKind() {
    return OBJECT_BODY;
  }

  @Override
  ByteSlice encodeBody() {
    return serialized;
  }

  @Override
  Object decodeBody() throws JMSException {
    return getObject();
  }

  @Override
  public void clearBody() {
    super.clearBody();
    serialized = ByteSlice.EMPTY;
  }

  @Override
  public Serializable getObject() throws JMSException {
    return serialized.size() == 0 ? null : deserializer.deserialize(serialized);
  }

  @Override
  public void setObject(Serializable object) throws JMSException {
    checkBodyWritable();
    if (object == null) {
      serialized = ByteSlice.EMPTY;
      return;
    }
    var bytes = new ByteArrayOutputStream();
    try (var output = new ObjectOutputStream(bytes)) {
      output.writeObject(object);
    } catch (IOException | StackOverflowError error) {
      throw Errors.attachCause(
          new MessageFormatException(
              "cannot serialize an object of type " + object.getClass().getName() + ": " + error),
          error);
    }
    serialized = ByteSlice.of(bytes.toByteArray());
  }
}
