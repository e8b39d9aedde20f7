package io.xamq.jms;

import jakarta.jms.Topic;

/** A topic. For a subscriber, the name may contain the wildcards {@code *} and {@code >}. */
public final class XamqTopic extends XamqDestination implements Topic {
  private static final long serialVersionUID = 1;

  /**
   * Creates an object that identifies a topic.
   *
   * @param name {@code NAME} or {@code topic://NAME}
   * @throws NullPointerException if {@code name} is null
   */
  public XamqTopic(String name) {
    super(addPrefixIfMissing(TOPIC_PREFIX, name));
  }

  @Override
  public String getTopicName() {
    return getName();
  }
}
