package io.xamq.jms;

import io.xamq.internal.util.Errors;
import jakarta.jms.JMSException;

/** A destination that is deleted when the connection that created it closes. */
abstract class TemporaryDestination extends XamqDestination {
  private static final long serialVersionUID = 1;

  /** The connection on which this object was created or received; null after deserialization. */
  private final transient XamqConnection connection;

  TemporaryDestination(String address, XamqConnection connection) {
    super(address);
    this.connection = connection;
  }

  public final void delete() throws JMSException {
    if (connection == null) {
      throw Errors.createInvalidDestinationException(
          "cannot delete " + this + ": only the connection that created it can delete it");
    }
    connection.handle.deleteTemporaryDestination(encodeAddress());
  }
}
