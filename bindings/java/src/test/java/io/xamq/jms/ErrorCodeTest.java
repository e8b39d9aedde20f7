package io.xamq.jms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.xamq.internal.util.Errors;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ErrorCodeTest {
  @ParameterizedTest
  @CsvSource({
    "InvalidArgument, JMS",
    "TooLarge, JMS",
    "Unsupported, JMS",
    "InvalidDestination, InvalidDestination",
    "InvalidSelector, InvalidSelector",
    "InvalidClientId, InvalidClientID",
    "WrongState, IllegalState",
    "Closed, IllegalState",
    "Denied, JMSSecurity",
    "Full, ResourceAllocation",
    "InUse, JMS",
    "RolledBack, TransactionRolledBack",
    "OutcomeUnknown, JMS",
    "ConnectionLost, JMS",
    "StoreFailed, JMS",
    "Interrupted, JMS",
    "Damaged, JMS",
    "Io, JMS"
  })
  void errorCodeMapsToDocumentedExceptionType(String errorCode, String typePrefix) {
    JMSException checked = Errors.createException(errorCode, "message");
    assertEquals(typePrefix + "Exception", checked.getClass().getSimpleName());
    assertEquals(errorCode, checked.getErrorCode());

    JMSRuntimeException unchecked = Errors.toRuntimeException(checked);
    assertEquals(typePrefix + "RuntimeException", unchecked.getClass().getSimpleName());
    assertEquals(errorCode, unchecked.getErrorCode());
  }
}
