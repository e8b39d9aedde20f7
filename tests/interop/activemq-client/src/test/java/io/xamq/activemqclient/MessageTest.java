package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.receiveMessage;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.xamq.activemqclient.XamqOnly.Feature;
import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Map;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Tests bodies, headers and properties, between two clients and through an embedded session. */
class MessageTest extends AbstractBrokerTest {
  private static final String SPECIAL_TEXT = "nul \0, café, €, 😀";

  private Session session;
  private MessageProducer producer;
  private MessageConsumer replies;
  private boolean usesEmbeddedSession;

  /**
   * Sends {@code message} and returns the received copy. If an embedded session relays it, asserts
   * that the session decodes the body as {@code embeddedView}.
   */
  private Message sendAndReceive(Message message, String embeddedView) throws Exception {
    message.setJMSReplyTo(queue);
    producer.send(message);
    Message copy = receiveMessage(replies);
    if (usesEmbeddedSession) {
      assertEquals(embeddedView, copy.getStringProperty("embeddedView"));
      assertEquals(message.getJMSMessageID(), copy.getStringProperty("embeddedId"));

    } else {
      assertEquals(message.getJMSMessageID(), copy.getJMSMessageID());
    }
    assertEquals(message.getClass(), copy.getClass());
    return copy;
  }

  private void openEndpoints(String... options) throws Exception {
    session = openSession(AUTO_ACKNOWLEDGE, options);
    producer = session.createProducer(queue);
    replies = session.createConsumer(queue);
  }

  /** Routes {@link #sendAndReceive} through an embedded session, which sends a copy back. */
  private void openEndpointsAroundEmbeddedSession(String... options) throws Exception {
    Queue requests = new ActiveMQQueue("requests");
    createDedicatedBroker().startEmbedded(requests);
    usesEmbeddedSession = true;
    openEndpoints(options);
    producer = session.createProducer(requests);
  }

  static List<String> listEncodings() {
    return List.of(
        "wireFormat.version=12",
        "wireFormat.version=11",
        "wireFormat.version=10",
        "wireFormat.tightEncodingEnabled=false",
        "wireFormat.cacheEnabled=false",
        "wireFormat.cacheEnabled=false&wireFormat.tightEncodingEnabled=false&wireFormat.version=9",
        "wireFormat.sizePrefixDisabled=true",
        "jms.useCompression=true");
  }

  @ParameterizedTest
  @MethodSource("listEncodings")
  void allBodyTypesRoundTrip(String option) throws Exception {
    openEndpoints(option);
    assertBodiesRoundTrip();
  }

  @ParameterizedTest
  @MethodSource("listEncodings")
  @XamqOnly(Feature.EMBEDDED_SESSION)
  @Clients(Client.TCP)
  void allBodyTypesRoundTripThroughEmbeddedSession(String option) throws Exception {
    openEndpointsAroundEmbeddedSession(option);
    assertBodiesRoundTrip();
  }

  private void assertBodiesRoundTrip() throws Exception {
    sendAndReceive(session.createMessage(), "None ");
    assertNull(((TextMessage) sendAndReceive(session.createTextMessage(), "NullText ")).getText());
    for (String text : List.of("", SPECIAL_TEXT, SPECIAL_TEXT.repeat(5000))) {
      assertEquals(
          text,
          ((TextMessage) sendAndReceive(session.createTextMessage(text), "Text " + text))
              .getText());
    }

    BytesMessage bytes = session.createBytesMessage();
    bytes.writeInt(0xcafe0001);
    bytes = (BytesMessage) sendAndReceive(bytes, "Bytes cafe0001");
    assertEquals(4, bytes.getBodyLength());
    assertEquals(0xcafe0001, bytes.readInt());
    assertEquals(
        0, ((BytesMessage) sendAndReceive(session.createBytesMessage(), "Bytes ")).getBodyLength());

    MapMessage map = session.createMapMessage();
    map.setChar("c", '€');
    assertEquals('€', ((MapMessage) sendAndReceive(map, "Map {\"c\": Char(8364)}")).getChar("c"));

    StreamMessage stream = session.createStreamMessage();
    List<Object> items = List.of(true, (byte) -1, (short) 2, 3, 4L, 5.5f, 6.5, "😀");
    for (Object item : items) {
      stream.writeObject(item);
    }
    stream.writeBytes(new byte[] {7});
    stream =
        (StreamMessage)
            sendAndReceive(
                stream,
                "Stream [Bool(true), Byte(-1), Short(2), Int(3), Long(4), Float(5.5), Double(6.5), "
                    + "Text(\"😀\"), Bytes([7])]");
    for (Object item : items) {
      assertEquals(item, stream.readObject());
    }
    assertArrayEquals(new byte[] {7}, (byte[]) stream.readObject());

    ObjectMessage object = session.createObjectMessage("x");
    String serialized = "aced000574000178" + "79";
    assertEquals("x", ((ObjectMessage) sendAndReceive(object, "Object " + serialized)).getObject());
  }

  @Test
  void headersAndPropertiesRoundTrip() throws Exception {
    openEndpoints();
    assertHeadersAndPropertiesRoundTrip();
  }

  @Test
  @XamqOnly(Feature.EMBEDDED_SESSION)
  void headersAndPropertiesRoundTripThroughEmbeddedSession() throws Exception {
    openEndpointsAroundEmbeddedSession();
    String id = assertHeadersAndPropertiesRoundTrip().getJMSMessageID();
    assertTrue(id.matches("ID:[0-9a-f]{32}"), id);
  }

  private Message assertHeadersAndPropertiesRoundTrip() throws Exception {
    Map<String, Object> properties =
        Map.of(
            "z",
            true,
            "b",
            (byte) 1,
            "s",
            (short) 2,
            "i",
            3,
            "l",
            4L,
            "f",
            5.5f,
            "d",
            6.5,
            "text",
            "café, €",
            "JMSXGroupID",
            "group",
            "JMSXGroupSeq",
            2);
    Message message = session.createMessage();
    for (Map.Entry<String, Object> property : properties.entrySet()) {
      message.setObjectProperty(property.getKey(), property.getValue());
    }
    message.setJMSCorrelationID(SPECIAL_TEXT);
    message.setJMSType("sort");
    producer.setPriority(8);
    producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
    Message copy = sendAndReceive(message, "None ");
    for (Map.Entry<String, Object> property : properties.entrySet()) {
      assertEquals(property.getValue(), copy.getObjectProperty(property.getKey()));
    }
    assertEquals(SPECIAL_TEXT, copy.getJMSCorrelationID());
    assertEquals("sort", copy.getJMSType());
    assertEquals(8, copy.getJMSPriority());
    assertEquals(DeliveryMode.NON_PERSISTENT, copy.getJMSDeliveryMode());
    return copy;
  }

  @Test
  void receivePreservesMessageIdAndTimestamps() throws Exception {
    openEndpoints();
    Message sent = session.createMessage();
    sent.setJMSReplyTo(new ActiveMQTopic("replies"));
    session.createProducer(queue).send(sent, DeliveryMode.PERSISTENT, 4, 600_000);
    Message received = receiveMessage(replies);
    assertEquals(sent.getJMSMessageID(), received.getJMSMessageID());
    assertEquals(sent.getJMSTimestamp(), received.getJMSTimestamp());
    assertEquals(sent.getJMSExpiration(), received.getJMSExpiration());
    assertEquals(sent.getJMSReplyTo(), received.getJMSReplyTo());
    assertEquals(queue, received.getJMSDestination());
  }

  @Test
  void marshalCacheOverflowPreservesDestinations() throws Exception {
    Session session = openSession(AUTO_ACKNOWLEDGE, "wireFormat.cacheSize=120");
    MessageConsumer consumer =
        session.createConsumer(new ActiveMQTopic(topic.getTopicName() + ".>"));
    MessageProducer anonymous = session.createProducer(null);
    for (int i = 0; i < 300; i++) {
      Topic child = new ActiveMQTopic(topic.getTopicName() + "." + i % 130);
      anonymous.send(child, session.createMessage());
      assertEquals(child, receiveMessage(consumer).getJMSDestination());
    }
  }

  @Test
  void scheduledDelayPostponesDelivery() throws Exception {
    openEndpoints();
    MessageProducer producer = session.createProducer(queue);
    for (long delayMs : new long[] {3_600_000, 50}) {
      Message message = session.createTextMessage("after " + delayMs);
      message.setLongProperty("AMQ_SCHEDULED_DELAY", delayMs);
      producer.send(message);
    }
    assertFalse(assertReceives(replies, "after 50").propertyExists("AMQ_SCHEDULED_DELAY"));
  }

  @Test
  void propertyPreservesNulAndSupplementaryCharacters() throws Exception {
    openEndpoints();
    Message message = session.createMessage();
    message.setStringProperty("text", SPECIAL_TEXT);
    assertEquals(
        selectExpected(
            Difference.TEXT_PROPERTIES, "nul \ufffd\ufffd, café, €, \ufffd\ufffd", SPECIAL_TEXT),
        sendAndReceive(message, "None ").getStringProperty("text"));
  }
}
