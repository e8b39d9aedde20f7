package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** Tests the types that {@link Message#isBodyAssignableTo} specifies for each message type. */
class BodyTypeTest extends Fixture {
  private static final List<Class<?>> TYPES =
      List.of(
          Object.class,
          Serializable.class,
          Cloneable.class,
          String.class,
          CharSequence.class,
          Map.class,
          HashMap.class,
          byte[].class,
          Integer.class);

  private void assertAssignableTypes(Message sent, Class<?>... expected) throws JMSException {
    for (Message message : List.of(sent, sendAndReceive(sent))) {
      for (Class<?> type : TYPES) {
        boolean assignable = Set.of(expected).contains(type);
        assertEquals(assignable, message.isBodyAssignableTo(type), type.getName());
        if (assignable) {
          assertInstanceOf(type, message.getBody(type));
        } else {
          assertThrows(MessageFormatException.class, () -> message.getBody(type), type.getName());
        }
      }
    }
  }

  @Test
  void mapBodyIsAssignableOnlyToMap() throws JMSException {
    MapMessage message = session.createMapMessage();
    message.setInt("count", 1);
    assertAssignableTypes(message, Object.class, Map.class);
  }

  @Test
  void bytesBodyIsAssignableOnlyToByteArray() throws JMSException {
    BytesMessage message = session.createBytesMessage();
    message.writeInt(1);
    assertAssignableTypes(message, Object.class, byte[].class);
  }

  @Test
  void textAndObjectBodiesAreAssignableToSupertypes() throws JMSException {
    assertAssignableTypes(
        session.createTextMessage(""),
        Object.class,
        Serializable.class,
        String.class,
        CharSequence.class);
    assertAssignableTypes(
        session.createObjectMessage(new HashMap<>()),
        Object.class,
        Serializable.class,
        Cloneable.class,
        Map.class,
        HashMap.class);
  }

  @Test
  void streamBodyIsAssignableToNoType() throws JMSException {
    assertAssignableTypes(session.createStreamMessage());
    assertFalse(session.createStreamMessage().isBodyAssignableTo(Object.class));
  }

  @Test
  void absentBodyIsAssignableToEveryType() throws JMSException {
    for (Message sent :
        List.of(
            session.createMessage(),
            session.createTextMessage(),
            session.createObjectMessage(),
            session.createMapMessage(),
            session.createBytesMessage())) {
      Message received = sendAndReceive(sent);
      for (Class<?> type : TYPES) {
        assertTrue(received.isBodyAssignableTo(type));
        assertNull(received.getBody(type));
      }
    }
  }
}
