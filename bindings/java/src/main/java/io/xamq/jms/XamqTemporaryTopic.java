package io.xamq.jms;

import jakarta.jms.TemporaryTopic;

final class XamqTemporaryTopic extends TemporaryDestination implements TemporaryTopic {
  private static final long serialVersionUID = 1;

  XamqTemporaryTopic(String address, XamqConnection connection) {
    super(address, connection);
  }

  @Override
  public String getTopicName() {
    return getName();
  }
}
