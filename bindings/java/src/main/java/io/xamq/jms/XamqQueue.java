package io.xamq.jms;

import jakarta.jms.Queue;

/** A queue. The store creates the queue on first use. */
public final class XamqQueue extends XamqDestination implements Queue {
  private static final long serialVersionUID = 1;

  /**
   * Creates an object that identifies a queue.
   *
   * @param name {@code NAME} or {@code queue://NAME}
   * @throws NullPointerException if {@code name} is null
   */
  public XamqQueue(String name) {
    super(addPrefixIfMissing(QUEUE_PREFIX, name));
  }

  @Override
  public String getQueueName() {
    return getName();
  }
}
