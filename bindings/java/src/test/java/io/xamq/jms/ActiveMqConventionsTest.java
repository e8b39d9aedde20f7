package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests the destination options and message properties that ActiveMQ interprets. */
class ActiveMqConventionsTest extends Fixture {
  /** Uses two values of {@code length}, because a large body bypasses the scratch buffer. */
  @ParameterizedTest
  @ValueSource(ints = {1, 1 << 20})
  void scheduledDelayPostponesDeliveryAndExpiration(int length) throws Exception {
    Message sent = session.createTextMessage("x".repeat(length));
    sent.setLongProperty("AMQ_SCHEDULED_DELAY", 100);
    session.createProducer(queue).send(sent, Message.DEFAULT_DELIVERY_MODE, 4, 60_000);
    Message received = session.createConsumer(queue).receive(TIMEOUT_MS);
    assertTrue(System.currentTimeMillis() >= sent.getJMSTimestamp() + 100);
    assertEquals(sent.getJMSDeliveryTime() + 60_000, received.getJMSExpiration());
    assertEquals(length, getText(received).length());
    assertFalse(received.propertyExists("AMQ_SCHEDULED_DELAY"));
  }

  @Test
  void consumerWithDestinationOptionsReceivesFromTheQueue() throws Exception {
    sendTexts("a");
    Queue withOptions = session.createQueue(queue.getQueueName() + "?consumer.prefetchSize=0");
    Message received = session.createConsumer(withOptions).receiveNoWait();
    assertEquals("a", getText(received));
    assertEquals(queue, received.getJMSDestination());
  }

  @Test
  void unsupportedOptionErrorNamesOption() throws Exception {
    Queue exclusive = session.createQueue("orders?consumer.exclusive=true");
    JMSException error = assertThrows(JMSException.class, () -> session.createConsumer(exclusive));
    assertTrue(error.getMessage().contains("consumer.exclusive"), error.getMessage());
  }
}
