package io.xamq.jms;

import io.xamq.internal.codec.ByteSlice;
import io.xamq.internal.codec.ObjectDeserializer;
import io.xamq.internal.util.Log;
import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.lang.System.Logger.Level;
import java.util.Enumeration;

/** Converts the messages of other JMS providers for sending. */
final class ForeignMessages {
  private ForeignMessages() {}

  static XamqMessage copyMessage(Message foreign, ObjectDeserializer deserializer)
      throws JMSException {
    XamqMessage copy = copyBody(foreign, deserializer);
    copy.setJMSCorrelationID(foreign.getJMSCorrelationID());
    copy.setJMSType(foreign.getJMSType());
    copy.setJMSReplyTo(foreign.getJMSReplyTo());
    for (Enumeration<?> names = foreign.getPropertyNames(); names.hasMoreElements(); ) {
      String name = (String) names.nextElement();
      if (!name.equals(XamqMessage.DELIVERY_COUNT)) {
        copy.setObjectProperty(name, foreign.getObjectProperty(name));
      }
    }
    return copy;
  }

  /**
   * Copies the headers that the send assigned to {@code sent} to the original {@code foreign}.
   * Failures are only logged, because the message is already sent.
   */
  static void copySendHeaders(Message foreign, XamqMessage sent) {
    try {
      foreign.setJMSMessageID(sent.getJMSMessageID());
      foreign.setJMSTimestamp(sent.getJMSTimestamp());
      foreign.setJMSExpiration(sent.getJMSExpiration());
      foreign.setJMSDeliveryMode(sent.getJMSDeliveryMode());
      foreign.setJMSPriority(sent.getJMSPriority());
      foreign.setJMSDestination(sent.getJMSDestination());
      // Set this header last, because a JMS 1.1 message lacks the method.
      foreign.setJMSDeliveryTime(sent.getJMSDeliveryTime());
    } catch (JMSException | RuntimeException | AbstractMethodError error) {
      Log.LOGGER.log(
          Level.DEBUG, "cannot set the send headers on a " + foreign.getClass().getName(), error);
    }
  }

  private static XamqMessage copyBody(Message foreign, ObjectDeserializer deserializer)
      throws JMSException {
    if (foreign instanceof TextMessage text) {
      var copy = new XamqTextMessage(null);
      copy.setText(text.getText());
      return copy;
    } else if (foreign instanceof ObjectMessage object) {
      var copy = new XamqObjectMessage(ByteSlice.EMPTY, deserializer);
      copy.setObject(object.getObject());
      return copy;
    } else if (foreign instanceof BytesMessage bytes) {
      return copyBytesBody(bytes);
    } else if (foreign instanceof MapMessage map) {
      return copyMapBody(map);
    } else if (foreign instanceof StreamMessage stream) {
      return copyStreamBody(stream);
    }
    return new XamqMessage();
  }

  private static XamqMessage copyBytesBody(BytesMessage foreign) throws JMSException {
    var copy = new XamqBytesMessage();
    byte[] chunk = new byte[8192];
    foreign.reset();
    for (int byteCount; (byteCount = foreign.readBytes(chunk)) > 0; ) {
      copy.writeBytes(chunk, 0, byteCount);
    }
    foreign.reset();
    return copy;
  }

  private static XamqMessage copyMapBody(MapMessage foreign) throws JMSException {
    var copy = new XamqMapMessage(ByteSlice.EMPTY);
    for (Enumeration<?> names = foreign.getMapNames(); names.hasMoreElements(); ) {
      String name = (String) names.nextElement();
      copy.setObject(name, foreign.getObject(name));
    }
    return copy;
  }

  private static XamqMessage copyStreamBody(StreamMessage foreign) throws JMSException {
    var copy = new XamqStreamMessage(null);
    foreign.reset();
    try {
      while (true) {
        copy.writeObject(foreign.readObject());
      }
    } catch (MessageEOFException endOfStream) {
      foreign.reset();
      return copy;
    }
  }
}
