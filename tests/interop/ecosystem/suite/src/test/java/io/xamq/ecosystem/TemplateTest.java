package io.xamq.ecosystem;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.Message;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.messaginghub.pooled.jms.JmsPoolSession;
import org.springframework.jms.JmsException;
import org.springframework.jms.connection.JmsTransactionManager;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.jms.core.SessionCallback;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.UnexpectedRollbackException;
import org.springframework.transaction.support.TransactionTemplate;

/** Tests {@code JmsTemplate} without a transaction, and with local and global transactions. */
class TemplateTest extends Fixture {
  private final TransactionTemplate global = new TransactionTemplate(createJtaManager(NARAYANA));
  private ConnectionFactory connections;
  private JmsTemplate template;

  private void createTemplate(FactoryWrapper wrapper) {
    connections = wrapper.wrapFactory(this);
    template = new JmsTemplate(connections);
    template.setReceiveTimeout(JmsTemplate.RECEIVE_TIMEOUT_NO_WAIT);
  }

  private void forwardOrder() {
    template.convertAndSend("replies", template.receiveAndConvert("orders"));
  }

  private void assertForwardingIsAtomic(TransactionTemplate transaction) throws Exception {
    sendTexts("orders", "tea", "coffee");
    transaction.executeWithoutResult(
        status -> {
          forwardOrder();
          forwardOrder();
          status.setRollbackOnly();
        });
    assertThat(browseTexts("orders")).containsExactly("tea", "coffee");
    assertThat(browseTexts("replies")).isEmpty();

    transaction.executeWithoutResult(status -> forwardOrder());
    transaction.executeWithoutResult(status -> forwardOrder());
    assertThat(browseTexts("replies")).containsExactly("tea", "coffee");
    assertDrained("orders");
  }

  @ParameterizedTest
  @EnumSource(names = "XA_POOLED", mode = EnumSource.Mode.EXCLUDE)
  void templateConvertsAndSelectsWithoutTransaction(FactoryWrapper wrapper) throws Exception {
    createTemplate(wrapper);
    List<Object> bodies = List.of("tea", new byte[] {1, 2}, Map.of("cups", 2), 17L);
    bodies.forEach(body -> template.convertAndSend("orders", body));
    template.convertAndSend(
        "orders",
        "urgent",
        message -> {
          message.setJMSType("rush");
          return message;
        });
    assertThat(template.receiveSelectedAndConvert("orders", "JMSType = 'rush'"))
        .isEqualTo("urgent");
    bodies.forEach(body -> assertThat(template.receiveAndConvert("orders")).isEqualTo(body));
    assertDrained("orders");
  }

  @ParameterizedTest
  @EnumSource(names = {"PLAIN", "CACHED", "POOLED"})
  void sendAndReceiveUsesTemporaryReplyQueue(FactoryWrapper wrapper) throws Exception {
    createTemplate(wrapper);
    template.setReceiveTimeout(60_000);
    var reply =
        CompletableFuture.supplyAsync(
            () -> template.sendAndReceive("orders", session -> session.createTextMessage("tea")));
    Message request = template.receive("orders");
    template.convertAndSend(request.getJMSReplyTo(), "accepted " + request.getBody(String.class));
    assertThat(reply.get().getBody(String.class)).isEqualTo("accepted tea");
  }

  @ParameterizedTest
  @EnumSource(names = {"PLAIN", "CACHED", "POOLED"})
  void localTransactionCoversReceiveAndSend(FactoryWrapper wrapper) throws Exception {
    createTemplate(wrapper);
    assertForwardingIsAtomic(new TransactionTemplate(new JmsTransactionManager(connections)));
  }

  /** Spring closes the connection before the commit, or after it if the session is transacted. */
  @ParameterizedTest
  @CsvSource({"NARAYANA_PROXY,false", "NARAYANA_PROXY,true", "XA_POOLED,false"})
  void globalTransactionCoversReceiveAndSend(FactoryWrapper wrapper, boolean transacted)
      throws Exception {
    createTemplate(wrapper);
    template.setSessionTransacted(transacted);
    assertForwardingIsAtomic(global);
  }

  @ParameterizedTest
  @EnumSource(names = {"NARAYANA_PROXY", "XA_POOLED"})
  void innerCommitSurvivesOuterRollback(FactoryWrapper wrapper) throws Exception {
    createTemplate(wrapper);
    var inner = new TransactionTemplate(global.getTransactionManager());
    inner.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
    global.executeWithoutResult(
        status -> {
          template.convertAndSend("audit", "before");
          inner.executeWithoutResult(innerStatus -> template.convertAndSend("audit", "inner"));
          template.convertAndSend("audit", "after");
          status.setRollbackOnly();
        });
    assertThat(browseTexts("audit")).containsExactly("inner");
  }

  @ParameterizedTest
  @EnumSource(names = {"NARAYANA_PROXY", "XA_POOLED"})
  void sendAfterTimeoutFailsDespiteXaAutoAcknowledge(FactoryWrapper wrapper) throws Exception {
    factory.setXaAutoAcknowledge(true);
    createTemplate(wrapper);
    sendTexts("orders", "tea");
    Runnable slowWork =
        () -> {
          forwardOrder();
          forceNarayanaTimeout();
          assertThatThrownBy(() -> template.convertAndSend("replies", "late"))
              .isInstanceOf(JmsException.class);
        };
    assertThatThrownBy(() -> global.executeWithoutResult(status -> slowWork.run()))
        .isInstanceOf(UnexpectedRollbackException.class);
    assertThat(browseTexts("orders")).containsExactly("tea");
    assertThat(browseTexts("replies")).isEmpty();
  }

  @ParameterizedTest
  @EnumSource(names = {"PLAIN", "CACHED", "POOLED"})
  void unenlistedSessionFailsInGlobalTransaction(FactoryWrapper wrapper) throws Exception {
    createTemplate(wrapper);
    sendTexts("orders", "tea");
    global.executeWithoutResult(
        status -> {
          assertThatThrownBy(() -> template.receive("orders")).hasMessageContaining(NOT_ENLISTED);
          assertThatThrownBy(() -> template.convertAndSend("orders", "coffee"))
              .hasMessageContaining(NOT_ENLISTED);
        });
    assertThat(browseTexts("orders")).containsExactly("tea");
  }

  @ParameterizedTest
  @EnumSource(names = {"POOLED", "XA_POOLED"})
  void poolReusesSession(FactoryWrapper wrapper) {
    createTemplate(wrapper);
    SessionCallback<Session> pooled = session -> ((JmsPoolSession) session).getInternalSession();
    assertThat(template.execute(pooled)).isSameAs(template.execute(pooled));
  }

  @Test
  void globalTransactionCheckFailureFailsSend() throws Exception {
    var failure = new Exception("simulated failure of the global transaction check");
    factory.setGlobalTransactionCheck(
        () -> {
          throw failure;
        });
    assertThatThrownBy(() -> new JmsTemplate(factory).convertAndSend("orders", "tea"))
        .hasRootCause(failure);
    assertThat(browseTexts("orders")).isEmpty();
  }

  @Test
  void xaPoolRequiresAutoAcknowledgeOutsideTransaction() throws Exception {
    createTemplate(FactoryWrapper.XA_POOLED);
    assertThatThrownBy(() -> template.convertAndSend("audit", "refused"))
        .hasMessageContaining(NO_BRANCH);

    factory.setXaAutoAcknowledge(true);
    createTemplate(FactoryWrapper.XA_POOLED);
    template.convertAndSend("audit", "before");
    assertForwardingIsAtomic(global);
    template.convertAndSend("audit", "after");
    assertThat(browseTexts("audit")).containsExactly("before", "after");
  }

  @ParameterizedTest
  @EnumSource(names = {"NARAYANA_PROXY", "XA_POOLED"})
  void closedContextFollowsGlobalTransactionOutcome(FactoryWrapper wrapper) throws Exception {
    createTemplate(wrapper);
    for (String outcome : List.of("rollback", "commit")) {
      global.executeWithoutResult(
          status -> {
            try (JMSContext context = connections.createContext()) {
              context.createProducer().send(context.createQueue("audit"), outcome);
            }
            if (outcome.equals("rollback")) {
              status.setRollbackOnly();
            }
          });
    }
    assertThat(browseTexts("audit")).containsExactly("commit");
  }
}
