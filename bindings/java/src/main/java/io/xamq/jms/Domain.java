package io.xamq.jms;

import io.xamq.internal.util.Errors;
import jakarta.jms.JMSException;

/** The messaging domain of the JMS API through which a connection or session was created. */
enum Domain {
  QUEUES,
  TOPICS,
  BOTH;

  /** Throws unless this domain includes {@code requiredDomain}, as JMS requires. */
  void checkSupports(Domain requiredDomain) throws JMSException {
    if (this != BOTH && this != requiredDomain) {
      throw Errors.createWrongStateException(
          requiredDomain == TOPICS
              ? "the method needs the topic or unified API, but was called through the queue API"
              : "the method needs the queue or unified API, but was called through the topic API");
    }
  }
}
