package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.DeliveryMode;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotReadableException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.Serializable;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.URI;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Date;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MessageTest extends Fixture {
  private static final CompletionListener NO_OP_LISTENER =
      new CompletionListener() {
        @Override
        public void onCompletion(Message message) {}

        @Override
        public void onException(Message message, Exception error) {}
      };

  private static final List<Object> VALUES =
      Arrays.asList(
          true,
          (byte) -1,
          (short) -2,
          -3,
          Long.MIN_VALUE,
          1.5f,
          Double.NaN,
          "",
          "naïve ☕ 😀\0",
          null);

  @Test
  void receivedHeadersEqualSentHeaders() throws Exception {
    Message sent = session.createMessage();
    sent.setJMSCorrelationID("request-1");
    sent.setJMSType("örder");
    sent.setJMSReplyTo(session.createTemporaryTopic());
    session.createProducer(queue).send(sent, DeliveryMode.NON_PERSISTENT, 7, 600_000);
    Message received =
        session
            .createConsumer(queue, "JMSMessageID = '" + sent.getJMSMessageID() + "'")
            .receiveNoWait();
    assertEquals(sent.getJMSMessageID(), received.getJMSMessageID());
    assertEquals(sent.getJMSTimestamp(), received.getJMSTimestamp());
    assertEquals(sent.getJMSTimestamp(), received.getJMSDeliveryTime());
    assertEquals(sent.getJMSTimestamp() + 600_000, received.getJMSExpiration());
    assertEquals(
        List.of("request-1", "örder", 7, DeliveryMode.NON_PERSISTENT, queue),
        List.of(
            received.getJMSCorrelationID(),
            received.getJMSType(),
            received.getJMSPriority(),
            received.getJMSDeliveryMode(),
            received.getJMSDestination()));
    assertEquals(
        sent.getJMSReplyTo(), assertInstanceOf(TemporaryTopic.class, received.getJMSReplyTo()));
  }

  @Test
  void correlationIdPreservesArbitraryBytes() throws Exception {
    byte[] id = {0, -1, -128, 127};
    Message message = session.createMessage();
    message.setJMSCorrelationIDAsBytes(id);
    assertArrayEquals(id, sendAndReceive(message).getJMSCorrelationIDAsBytes());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "p",
        "é",
        "a name that is long enough to make the properties too large to search "
      })
  void propertiesAndMapEntriesKeepTheirTypes(String prefix) throws Exception {
    MapMessage sent = session.createMapMessage();
    for (int index = 0; index < VALUES.size(); index++) {
      sent.setObjectProperty(prefix + index, VALUES.get(index));
      sent.setObject(prefix + index, VALUES.get(index));
    }
    sent.setChar("char", '\ud800');
    sent.setBytes("bytes", new byte[] {1, 2, 3}, 1, 2);
    MapMessage received = sendAndReceive(sent);
    for (int index = 0; index < VALUES.size(); index++) {
      assertEquals(VALUES.get(index), received.getObjectProperty(prefix + index));
      assertEquals(VALUES.get(index), received.getObject(prefix + index));
    }
    assertNull(received.getObjectProperty(prefix));
    assertNull(received.getObjectProperty(prefix + "11"));
    assertEquals('\ud800', received.getChar("char"));
    assertArrayEquals(new byte[] {2, 3}, received.getBytes("bytes"));
    assertEquals(
        VALUES.size() + 1, Collections.list((Enumeration<?>) received.getPropertyNames()).size());
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 8, 9})
  void overwrittenPropertyKeepsOrderAndLastValue(int count) throws Exception {
    List<String> names = IntStream.range(0, count).mapToObj(index -> "p" + index).toList();
    Message sent = session.createMessage();
    for (String name : names) {
      sent.setIntProperty(name, 1);
    }
    sent.setIntProperty("p0", 2);
    Message received = sendAndReceive(sent);
    for (Message message : List.of(sent, received)) {
      assertEquals(2, message.getIntProperty("p0"));
      assertNull(message.getObjectProperty("absent"));
      List<?> actualNames = Collections.list((Enumeration<?>) message.getPropertyNames());
      assertEquals(names, actualNames.subList(0, count));
    }
  }

  @Test
  void propertiesConvertOnlyAsJmsAllows() throws Exception {
    Message message = session.createMessage();
    message.setShortProperty("short", (short) 7);
    message.setStringProperty("text", "12");
    assertEquals(7L, message.getLongProperty("short"));
    assertEquals(12.0, message.getDoubleProperty("text"));
    assertFalse(message.getBooleanProperty("absent"));
    assertThrows(MessageFormatException.class, () -> message.getByteProperty("short"));
    assertThrows(NumberFormatException.class, () -> message.getIntProperty("absent"));
    assertThrows(MessageFormatException.class, () -> message.setObjectProperty("date", new Date()));
    assertThrows(IllegalArgumentException.class, () -> message.setIntProperty("", 1));
  }

  @Test
  void receivedMessageIsReadOnlyUntilClearedAndCanBeForwarded() throws Exception {
    TextMessage sent = session.createTextMessage("first");
    sent.setIntProperty("n", 1);
    TextMessage received = sendAndReceive(sendAndReceive(sent));
    assertEquals(List.of("first", 1), List.of(received.getText(), received.getIntProperty("n")));
    assertThrows(MessageNotWriteableException.class, () -> received.setText("second"));
    assertThrows(MessageNotWriteableException.class, () -> received.setIntProperty("n", 2));
    received.clearBody();
    received.clearProperties();
    received.setText("second");
    TextMessage last = sendAndReceive(received);
    assertEquals("second", last.getText());
    assertFalse(last.propertyExists("n"));
  }

  @Test
  void nullTextDiffersFromEmptyText() throws Exception {
    assertNull(sendAndReceive(session.createTextMessage()).getText());
    assertEquals("", sendAndReceive(session.createTextMessage("")).getText());
  }

  @Test
  void unpairedSurrogateIsRejectedInUtf8Fields() throws Exception {
    String invalidText = "😀 then \ud83d alone";
    MapMessage map = session.createMapMessage();
    map.setString("value", invalidText);
    StreamMessage stream = session.createStreamMessage();
    stream.writeString("\udc00");
    Message withPropertyName = session.createMessage();
    withPropertyName.setIntProperty(invalidText, 1);
    Message withType = session.createMessage();
    withType.setJMSType(invalidText);
    for (Message message :
        List.of(session.createTextMessage(invalidText), map, stream, withPropertyName, withType)) {
      assertThrowsWithMessage(
          MessageFormatException.class, "unpaired surrogate", () -> sendAndReceive(message));
    }
    assertThrowsWithMessage(
        InvalidDestinationException.class,
        "unpaired surrogate",
        () -> session.createQueue(invalidText));
    assertThrowsWithMessage(
        JMSException.class,
        "unpaired surrogate",
        () -> session.createConsumer(queue, "a = '" + invalidText + "'"));
    assertEquals(List.of(), drainQueue());

    BytesMessage bytes = session.createBytesMessage();
    bytes.writeUTF(invalidText);
    assertEquals(invalidText, sendAndReceive(bytes).readUTF());
  }

  @Test
  void bytesMessageMatchesDataOutputEncoding() throws Exception {
    BytesMessage sent = session.createBytesMessage();
    var expected = new ByteArrayOutputStream();
    var reference = new DataOutputStream(expected);
    for (Object value : List.of((short) -2, 'é', -3, 4L, 1.5f, 2.5, "text", true)) {
      sent.writeObject(value);
    }
    reference.writeShort(-2);
    reference.writeChar('é');
    reference.writeInt(-3);
    reference.writeLong(4);
    reference.writeFloat(1.5f);
    reference.writeDouble(2.5);
    reference.writeUTF("text");
    reference.writeBoolean(true);
    assertThrows(MessageNotReadableException.class, sent::readByte);

    BytesMessage received = sendAndReceive(sent);
    assertArrayEquals(expected.toByteArray(), received.getBody(byte[].class));
    assertEquals(
        List.of(65534, 'é', -3, 4L, 1.5f, 2.5, "text"),
        List.of(
            received.readUnsignedShort(),
            received.readChar(),
            received.readInt(),
            received.readLong(),
            received.readFloat(),
            received.readDouble(),
            received.readUTF()));
    assertThrows(MessageEOFException.class, received::readInt);
    assertTrue(received.readBoolean());
    assertEquals(-1, received.readBytes(new byte[1]));
  }

  @Test
  void bodiesNearScratchBufferCapacityRoundTrip() throws Exception {
    var random = new Random(1);
    session = connection.createSession(Session.DUPS_OK_ACKNOWLEDGE);
    for (int size :
        IntStream.concat(IntStream.range(65_440, 65_540), IntStream.of(1, 5 << 20)).toArray()) {
      byte[] body = new byte[size];
      random.nextBytes(body);
      BytesMessage message = session.createBytesMessage();
      message.writeBytes(body);
      assertArrayEquals(body, sendAndReceive(sendAndReceive(message)).getBody(byte[].class));
    }
    Message largeHeaderMessage = session.createMessage();
    largeHeaderMessage.setStringProperty("wide", "x".repeat(200_000));
    assertEquals(200_000, sendAndReceive(largeHeaderMessage).getStringProperty("wide").length());
  }

  @Test
  void largeMessageKeepsHeadersInSyncAndAsyncSends() throws Exception {
    String text = "é".repeat(100_000);
    for (CompletionListener listener : Arrays.asList(null, NO_OP_LISTENER)) {
      Message sent = session.createTextMessage(text);
      try (JMSContext context = factory.createContext()) {
        context.createProducer().setAsync(listener).setTimeToLive(600_000).send(queue, sent);
      }
      Message received = session.createConsumer(queue).receiveNoWait();
      assertEquals(
          List.of(text, sent.getJMSMessageID(), sent.getJMSTimestamp() + 600_000),
          List.of(getText(received), received.getJMSMessageID(), received.getJMSExpiration()));
    }
  }

  /** Ids must be consecutive, because an OpenWire client interprets a gap as another producer. */
  @Test
  void largeMessagesGetConsecutiveIds() throws Exception {
    Message small = session.createTextMessage("small");
    Message large = session.createTextMessage("x".repeat(200_000));
    Message asynchronous = session.createTextMessage("y".repeat(200_000));
    var producer = session.createProducer(queue);
    producer.send(small);
    producer.send(large);
    producer.send(asynchronous, NO_OP_LISTENER);
    assertEquals(parseMessageId(small).add(BigInteger.ONE), parseMessageId(large));
    assertEquals(parseMessageId(small).add(BigInteger.TWO), parseMessageId(asynchronous));
  }

  private static BigInteger parseMessageId(Message message) throws Exception {
    return new BigInteger(message.getJMSMessageID().substring("ID:".length()), 16);
  }

  @Test
  void streamReadsBytesInChunksAndKeepsPositionAfterFailedRead() throws Exception {
    StreamMessage sent = session.createStreamMessage();
    sent.writeBytes(new byte[] {1, 2, 3, 4});
    sent.writeBytes(new byte[0]);
    sent.writeObject(null);
    sent.writeString("not a number");
    StreamMessage received = sendAndReceive(sent);
    byte[] chunk = new byte[2];
    assertEquals(2, received.readBytes(chunk));
    assertThrows(MessageFormatException.class, received::readObject);
    assertEquals(2, received.readBytes(chunk));
    assertArrayEquals(new byte[] {3, 4}, chunk);
    assertEquals(
        List.of(-1, 0, -1),
        List.of(received.readBytes(chunk), received.readBytes(chunk), received.readBytes(chunk)));
    assertThrows(NumberFormatException.class, received::readInt);
    assertEquals("not a number", received.readString());
    assertThrows(MessageEOFException.class, received::readObject);
  }

  record Order(int number) implements Serializable {}

  @Test
  void objectMessageDeserializesJdkValuesAndCollections() throws Exception {
    var values =
        new ArrayList<Object>(
            List.of(
                BigDecimal.TEN,
                LocalDate.EPOCH,
                new UUID(1, 2),
                new Date(3),
                URI.create("urn:order:4"),
                new TreeSet<>(String.CASE_INSENSITIVE_ORDER.reversed()),
                Set.of(1),
                new TreeMap<>(Map.of("a", 'b')),
                new HashMap<>(Map.of(1L, List.of())),
                new ConcurrentHashMap<>(Map.of(1, 2))));
    assertEquals(values, sendAndReceive(session.createObjectMessage(values)).getObject());
    assertNull(sendAndReceive(session.createObjectMessage()).getObject());
  }

  @Test
  void objectMessageDeserializesOnlyTrustedPackages() throws Exception {
    var orders = new ArrayList<>(List.of(new Order(1)));
    ObjectMessage untrusted = sendAndReceive(session.createObjectMessage(orders));
    assertThrowsWithMessage(
        MessageFormatException.class, "MessageTest$Order is not trusted", untrusted::getObject);
    factory.setTrustedPackages(List.of("io.xa"));
    assertThrows(JMSRuntimeException.class, () -> sendAndReceiveInNewContext(orders));
    factory.setTrustedPackages(List.of("io.xamq"));
    assertEquals(orders, sendAndReceiveInNewContext(orders));
  }

  private Object sendAndReceiveInNewContext(Serializable object) {
    try (JMSContext context = factory.createContext()) {
      context.createProducer().send(queue, object);
      return context.createConsumer(queue).receiveBodyNoWait(Object.class);
    }
  }

  @Test
  void foreignMessageIsCopiedAndReceivesSendHeaders() throws Exception {
    TextMessage delegate = session.createTextMessage("from elsewhere");
    delegate.setLongProperty("n", 5);
    delegate.setJMSReplyTo((Queue) () -> "replies");
    TextMessage foreign =
        createForeignMessage((proxy, method, arguments) -> method.invoke(delegate, arguments));
    TextMessage received = sendAndReceive(foreign);
    assertEquals(
        List.of("from elsewhere", 5L, new XamqQueue("replies"), foreign.getJMSMessageID()),
        List.of(
            received.getText(),
            received.getObjectProperty("n"),
            received.getJMSReplyTo(),
            received.getJMSMessageID()));
    assertEquals(queue, foreign.getJMSDestination());
  }

  @Test
  void sendSucceedsWhenForeignMessageRejectsHeaders() throws Exception {
    TextMessage delegate = session.createTextMessage("frozen");
    Message readOnlyMessage =
        createForeignMessage(
            (proxy, method, arguments) -> {
              if (method.getName().startsWith("set")) {
                throw new MessageNotWriteableException("frozen");
              }
              return method.invoke(delegate, arguments);
            });
    assertEquals("frozen", getText(sendAndReceive(readOnlyMessage)));
  }

  private TextMessage createForeignMessage(InvocationHandler handler) {
    return (TextMessage)
        Proxy.newProxyInstance(
            getClass().getClassLoader(), new Class<?>[] {TextMessage.class}, handler);
  }
}
