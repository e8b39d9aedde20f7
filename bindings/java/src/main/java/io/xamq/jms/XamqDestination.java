package io.xamq.jms;

import io.xamq.internal.codec.Utf8;
import io.xamq.internal.util.Errors;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.Queue;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.io.Serializable;
import java.util.Objects;
import javax.naming.Reference;
import javax.naming.Referenceable;

/** A queue, topic or durable subscription. Destinations with equal addresses are equal. */
public class XamqDestination implements Destination, Referenceable, Serializable {
  private static final long serialVersionUID = 1;

  static final String QUEUE_PREFIX = "queue://";
  static final String TOPIC_PREFIX = "topic://";
  static final String TEMPORARY_QUEUE_PREFIX = "temp-queue://";
  static final String TEMPORARY_TOPIC_PREFIX = "temp-topic://";

  /** The name with its prefix, such as {@code queue://orders}. */
  private final String address;

  private transient volatile byte[] encodedAddress;

  XamqDestination(String address) {
    this.address = address;
  }

  static String addPrefixIfMissing(String prefix, String name) {
    return Objects.requireNonNull(name, "name must not be null").startsWith(prefix)
        ? name
        : prefix + name;
  }

  /**
   * Returns the destination of the type that the prefix of {@code address} selects. {@code
   * connection}, which may be null, is used to delete a temporary destination.
   */
  static XamqDestination parseAddress(String address, XamqConnection connection) {
    return switch (address.substring(0, findNameOffset(address))) {
      case QUEUE_PREFIX -> new XamqQueue(address);
      case TOPIC_PREFIX -> new XamqTopic(address);
      case TEMPORARY_QUEUE_PREFIX -> new XamqTemporaryQueue(address, connection);
      case TEMPORARY_TOPIC_PREFIX -> new XamqTemporaryTopic(address, connection);
      default -> new XamqDestination(address);
    };
  }

  /** Converts {@code destination}; another provider's queue or topic is mapped by its name. */
  static XamqDestination from(Destination destination) throws JMSException {
    if (destination instanceof XamqDestination xamqDestination) {
      return xamqDestination;
    } else if (destination instanceof Queue queue && queue.getQueueName() != null) {
      String prefix = queue instanceof TemporaryQueue ? TEMPORARY_QUEUE_PREFIX : QUEUE_PREFIX;
      return parseAddress(prefix + queue.getQueueName(), null);
    } else if (destination instanceof Topic topic && topic.getTopicName() != null) {
      String prefix = topic instanceof TemporaryTopic ? TEMPORARY_TOPIC_PREFIX : TOPIC_PREFIX;
      return parseAddress(prefix + topic.getTopicName(), null);
    }
    throw Errors.createInvalidDestinationException(
        destination == null
            ? "destination must not be null"
            : "destination must be a Queue or Topic with a name, got "
                + destination.getClass().getName());
  }

  private static int findNameOffset(String address) {
    return address.indexOf("://") + "://".length();
  }

  final byte[] encodeAddress() throws JMSException {
    byte[] encoded = encodedAddress;
    if (encoded == null) {
      try {
        encodedAddress = encoded = Utf8.encode(address);
      } catch (MessageFormatException error) {
        throw Errors.createInvalidDestinationException(
            "invalid destination name: " + error.getMessage());
      }
    }
    return encoded;
  }

  /** Returns the cached result of {@link #encodeAddress}, which must have succeeded before. */
  final byte[] getEncodedAddress() {
    return encodedAddress;
  }

  /** Returns the name without its prefix. */
  public final String getName() {
    return address.substring(findNameOffset(address));
  }

  /** Returns a JNDI reference with the address, which {@link XamqObjectFactory} resolves. */
  @Override
  public final Reference getReference() {
    return XamqObjectFactory.createReference(this);
  }

  /** Returns the address, such as {@code queue://orders}. */
  @Override
  public final String toString() {
    return address;
  }

  @Override
  public final boolean equals(Object other) {
    return other instanceof XamqDestination that && address.equals(that.address);
  }

  @Override
  public final int hashCode() {
    return address.hashCode();
  }
}
