package io.xamq.activemqclient;

import static io.xamq.activemqclient.Jms.NO_ADVISORIES;
import static io.xamq.activemqclient.Jms.assertReceives;
import static io.xamq.activemqclient.Jms.createSession;
import static io.xamq.activemqclient.Jms.receiveMessage;
import static io.xamq.activemqclient.Jms.sendTexts;
import static io.xamq.activemqclient.Jms.waitUntil;
import static jakarta.jms.Session.AUTO_ACKNOWLEDGE;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.xamq.activemqclient.XamqOnly.Feature;
import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.List;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQQueue;
import org.junit.jupiter.api.Test;

/** Tests temporary destinations. The client sends to one only after receiving its advisory. */
class TemporaryTest extends AbstractBrokerTest {
  private static Message sendRequest(Session session, Queue to, Destination replyTo, String type)
      throws Exception {
    Message request = session.createTextMessage("request");
    request.setJMSType(type);
    request.setJMSReplyTo(replyTo);
    session.createProducer(to).send(request);
    return request;
  }

  /** Waits until the connection of {@code session} receives the advisory for {@code temporary}. */
  private static void awaitAdvisory(Session session, Destination temporary) throws Exception {
    ActiveMQConnection connection = Client.unwrapSession(session).getConnection();
    waitUntil(
        "the advisory of " + temporary,
        () -> !connection.isDeleted((ActiveMQDestination) temporary));
  }

  @Test
  void clientRepliesThroughTemporaryDestination() throws Exception {
    Session responder = openSession(AUTO_ACKNOWLEDGE);
    Session requester = openSession(AUTO_ACKNOWLEDGE);
    for (Destination temporary :
        List.of(requester.createTemporaryQueue(), requester.createTemporaryTopic())) {
      MessageConsumer replies = requester.createConsumer(temporary);
      sendRequest(requester, queue, temporary, null);
      MessageConsumer requests = responder.createConsumer(queue);
      Destination replyTo = receiveMessage(requests).getJMSReplyTo();
      awaitAdvisory(responder, replyTo);
      sendTexts(responder, replyTo, "reply");
      requests.close();
      assertReceives(replies, "reply");
    }
  }

  @Test
  @XamqOnly(Feature.EMBEDDED_SESSION)
  void clientAndEmbeddedSessionExchangeReplies() throws Exception {
    createDedicatedBroker().startEmbedded(queue);
    Session session = openSession(AUTO_ACKNOWLEDGE);
    TemporaryQueue temporary = session.createTemporaryQueue();
    MessageConsumer consumer = session.createConsumer(temporary);
    sendRequest(session, queue, temporary, "ask back");
    sendTexts(session, assertReceives(consumer, "who is there?").getJMSReplyTo(), "a client");
    assertReceives(consumer, "a client");
  }

  @Test
  void temporaryQueueIsAdvisedToNewClientsAndDeletedOnClose() throws Exception {
    Connection owner = connect();
    Session session = createSession(owner, AUTO_ACKNOWLEDGE);
    TemporaryQueue deleted = session.createTemporaryQueue();
    TemporaryQueue kept = session.createTemporaryQueue();
    deleted.delete();
    Session other = openSession(AUTO_ACKNOWLEDGE);
    awaitAdvisory(other, kept);
    sendTexts(other, kept, "hello");
    assertReceives(session.createConsumer(kept), "hello");
    Session unadvised = openSession(AUTO_ACKNOWLEDGE, NO_ADVISORIES);
    assertThrows(getMissingDestinationException(), () -> sendTexts(unadvised, deleted, "x"));
    owner.close();
    ActiveMQConnection advised = Client.unwrapSession(other).getConnection();
    waitUntil("the advisory of the removal", () -> advised.isDeleted((ActiveMQDestination) kept));

    assertThrows(getMissingDestinationException(), () -> sendTexts(unadvised, kept, "x"));
  }

  /**
   * Asserts that a second connection can reply to the temporary queue of a program at {@code url}.
   */
  private void assertSecondConnectionCanReply(String url) throws Exception {
    Session requester = openSession(AUTO_ACKNOWLEDGE);
    Session earlier = openSession(AUTO_ACKNOWLEDGE);
    Queue replies = new ActiveMQQueue(createUniqueName());
    MessageConsumer consumer = requester.createConsumer(replies);
    ChildProcess program = getBroker().startXamqProgram(url, queue);
    for (boolean connectsLater : new boolean[] {false, true}) {
      sendRequest(requester, queue, replies, "ask back");
      Destination temporary = assertReceives(consumer, "who is there?").getJMSReplyTo();
      Session responder = connectsLater ? openSession(AUTO_ACKNOWLEDGE) : earlier;
      awaitAdvisory(responder, temporary);
      sendTexts(responder, temporary, "a second connection");
      assertReceives(consumer, "a second connection");
    }
    assertEquals(0, program.closeInput());
  }

  @Test
  void secondConnectionRepliesToRemoteXamqClient() throws Exception {
    assertSecondConnectionCanReply(getBroker().getUrl());
  }

  @Test
  @XamqOnly(Feature.EMBEDDED_SESSION)
  void secondConnectionRepliesToAttachedSession() throws Exception {
    assertSecondConnectionCanReply(getBroker().getStoreUrl());
  }
}
