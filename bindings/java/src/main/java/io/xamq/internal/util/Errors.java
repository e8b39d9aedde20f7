package io.xamq.internal.util;

import jakarta.jms.IllegalStateException;
import jakarta.jms.IllegalStateRuntimeException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.InvalidClientIDRuntimeException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.InvalidDestinationRuntimeException;
import jakarta.jms.InvalidSelectorException;
import jakarta.jms.InvalidSelectorRuntimeException;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.MessageNotWriteableException;
import jakarta.jms.MessageNotWriteableRuntimeException;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.ResourceAllocationRuntimeException;
import jakarta.jms.TransactionInProgressException;
import jakarta.jms.TransactionInProgressRuntimeException;
import jakarta.jms.TransactionRolledBackException;
import jakarta.jms.TransactionRolledBackRuntimeException;
import javax.transaction.xa.XAException;

/** Creates JMS and XA exceptions, and converts checked exceptions to unchecked ones. */
public final class Errors {
  private static final String CLOSED = "Closed";

  private Errors() {}

  /** Returns an exception with {@code errorCode}, of the type that is documented for that code. */
  public static JMSException createException(String errorCode, String message) {
    return switch (errorCode) {
      case "InvalidDestination" -> new InvalidDestinationException(message, errorCode);
      case "InvalidSelector" -> new InvalidSelectorException(message, errorCode);
      case "InvalidClientId" -> new InvalidClientIDException(message, errorCode);
      case "WrongState", CLOSED -> new IllegalStateException(message, errorCode);
      case "Denied" -> new JMSSecurityException(message, errorCode);
      case "Full" -> new ResourceAllocationException(message, errorCode);
      case "RolledBack" -> new TransactionRolledBackException(message, errorCode);
      default -> new JMSException(message, errorCode);
    };
  }

  public static JMSException createClosedException(String objectName) {
    return createException(CLOSED, "the " + objectName + " is closed");
  }

  public static boolean isClosedException(JMSException error) {
    return CLOSED.equals(error.getErrorCode());
  }

  public static JMSException createWrongStateException(String message) {
    return createException("WrongState", message);
  }

  public static JMSException createRolledBackException(String message) {
    return createException("RolledBack", message);
  }

  public static JMSException createInvalidArgumentException(String message) {
    return createException("InvalidArgument", message);
  }

  public static JMSException createInvalidDestinationException(String message) {
    return createException("InvalidDestination", message);
  }

  public static JMSException createUnsupportedFacilityException(String facility) {
    return createException(
        "Unsupported",
        facility + " is not supported: it is an optional JMS facility for application servers");
  }

  public static JMSException attachCause(JMSException error, Throwable cause) {
    error.initCause(cause);
    if (cause instanceof Exception linkedException) {
      error.setLinkedException(linkedException);
    }
    return error;
  }

  public static XAException createXaException(int errorCode, String message) {
    XAException error = new XAException(message);
    error.errorCode = errorCode;
    return error;
  }

  public static XAException createXaException(int errorCode, Exception cause) {
    XAException error = createXaException(errorCode, cause.getMessage());
    error.initCause(cause);
    return error;
  }

  public interface Call<T> {
    T call() throws JMSException;
  }

  public interface Action {
    void run() throws JMSException;
  }

  /** Returns the result of {@code call}, converting a checked exception for the simplified API. */
  public static <T> T callUnchecked(Call<T> call) {
    try {
      return call.call();
    } catch (JMSException error) {
      throw toRuntimeException(error);
    }
  }

  public static void runUnchecked(Action action) {
    try {
      action.run();
    } catch (JMSException error) {
      throw toRuntimeException(error);
    }
  }

  public static JMSRuntimeException toRuntimeException(JMSException error) {
    String message = error.getMessage();
    String errorCode = error.getErrorCode();
    if (error instanceof IllegalStateException) {
      return new IllegalStateRuntimeException(message, errorCode, error);
    } else if (error instanceof InvalidClientIDException) {
      return new InvalidClientIDRuntimeException(message, errorCode, error);
    } else if (error instanceof InvalidDestinationException) {
      return new InvalidDestinationRuntimeException(message, errorCode, error);
    } else if (error instanceof InvalidSelectorException) {
      return new InvalidSelectorRuntimeException(message, errorCode, error);
    } else if (error instanceof JMSSecurityException) {
      return new JMSSecurityRuntimeException(message, errorCode, error);
    } else if (error instanceof MessageFormatException) {
      return new MessageFormatRuntimeException(message, errorCode, error);
    } else if (error instanceof MessageNotWriteableException) {
      return new MessageNotWriteableRuntimeException(message, errorCode, error);
    } else if (error instanceof ResourceAllocationException) {
      return new ResourceAllocationRuntimeException(message, errorCode, error);
    } else if (error instanceof TransactionInProgressException) {
      return new TransactionInProgressRuntimeException(message, errorCode, error);
    } else if (error instanceof TransactionRolledBackException) {
      return new TransactionRolledBackRuntimeException(message, errorCode, error);
    }
    return new JMSRuntimeException(message, errorCode, error);
  }
}
