package io.xamq.jms;

import jakarta.jms.TemporaryQueue;

final class XamqTemporaryQueue extends TemporaryDestination implements TemporaryQueue {
  private static final long serialVersionUID = 1;

  XamqTemporaryQueue(String address, XamqConnection connection) {
    super(address, connection);
  }

  @Override
  public String getQueueName() {
    return getName();
  }
}
