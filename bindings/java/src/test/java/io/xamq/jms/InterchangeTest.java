package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Exchanges messages between Java and the C program {@code interchange.c}, in both directions. */
class InterchangeTest extends Fixture {
  private static final String TEXT = "naïve ☕ 😀";
  private static final byte[] BYTES = {0, 1, -1};
  private static final Map<String, Object> FIELDS =
      Map.of(
          "bool",
          true,
          "byte",
          (byte) -1,
          "short",
          (short) -2,
          "int",
          -3,
          "long",
          1L << 40,
          "float",
          1.5f,
          "double",
          -2.25,
          "text",
          TEXT);

  private void runCProgram(String action) throws Exception {
    closeStore();
    assertEquals(
        "",
        Subprocesses.runAndGetOutput(
            directory,
            List.of(
                Subprocesses.PROJECT_ROOT.resolve("target/java/interchange").toString(),
                action,
                url)));
    openStore();
  }

  @Test
  void javaReceivesMessagesFromC() throws Exception {
    runCProgram("send");
    MessageConsumer consumer = session.createConsumer(queue);
    for (Object body : List.of(TEXT, BYTES, FIELDS)) {
      Message message = consumer.receiveNoWait();
      assertArrayEquals(new Object[] {body}, new Object[] {message.getBody(Object.class)});
      assertEquals(
          List.of("request-1", "order", new XamqTopic("replies"), 7),
          List.of(
              message.getJMSCorrelationID(),
              message.getJMSType(),
              message.getJMSReplyTo(),
              message.getJMSPriority()));
      for (var field : FIELDS.entrySet()) {
        assertEquals(field.getValue(), message.getObjectProperty(field.getKey()));
      }
    }
  }

  @Test
  void cReceivesMessagesFromJava() throws Exception {
    try (JMSContext context = factory.createContext()) {
      JMSProducer producer =
          context
              .createProducer()
              .setJMSCorrelationID("request-1")
              .setJMSType("order")
              .setJMSReplyTo(new XamqTopic("replies"))
              .setPriority(7);
      FIELDS.forEach(producer::setProperty);
      producer.send(queue, TEXT).send(queue, BYTES).send(queue, FIELDS);
    }
    runCProgram("receive");
    assertEquals(List.of(), drainQueue());
  }
}
