package io.xamq.activemqclient;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Session;
import org.apache.activemq.ActiveMQSession;

/** The acknowledge modes of a session, by name. */
enum Mode {
  AUTO(Session.AUTO_ACKNOWLEDGE),
  DUPS_OK(Session.DUPS_OK_ACKNOWLEDGE),
  CLIENT(Session.CLIENT_ACKNOWLEDGE),
  INDIVIDUAL(ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE),
  TRANSACTED(Session.SESSION_TRANSACTED);

  private final int code;

  Mode(int code) {
    this.code = code;
  }

  Session createSession(Connection connection) throws JMSException {
    return Jms.createSession(connection, code);
  }
}
