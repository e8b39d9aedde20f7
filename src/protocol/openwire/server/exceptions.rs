//! Converts xamq's errors to the exceptions that an ActiveMQ client throws.

use crate::error::{Error, ErrorKind};
use crate::protocol::openwire::codec::{ConnectionError, Throwable};
use crate::protocol::openwire::error_code;
use crate::xa::XaError;

/// The maximum size of an exception message, well below the limit of an OpenWire string.
const MAX_MESSAGE_BYTES: usize = 4 << 10;

fn truncate_message(message: &impl ToString) -> String {
    let mut message = message.to_string();
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    message
}

/// Clients for `jakarta.jms` rename the `javax.jms` classes themselves. xamq's client reads the
/// error code instead of the class.
impl From<Error> for Throwable {
    fn from(error: Error) -> Self {
        let class = match error.kind() {
            ErrorKind::InvalidArgument | ErrorKind::TooLarge => "javax.jms.MessageFormatException",
            ErrorKind::InvalidDestination => "javax.jms.InvalidDestinationException",
            ErrorKind::InvalidSelector => "javax.jms.InvalidSelectorException",
            ErrorKind::InvalidClientId => "javax.jms.InvalidClientIDException",
            ErrorKind::WrongState | ErrorKind::Closed => "javax.jms.IllegalStateException",
            ErrorKind::Full => "javax.jms.ResourceAllocationException",
            ErrorKind::RolledBack => "javax.jms.TransactionRolledBackException",
            // The client closes its connection, and throws a JMSSecurityException.
            ErrorKind::Denied => "java.lang.SecurityException",
            _ => "javax.jms.JMSException",
        };
        Self {
            class: class.into(),
            message: error_code::append_kind(&truncate_message(&error), error.kind()),
        }
    }
}

/// OpenWire has no field for the XA code, so the client parses it from the end of the message.
impl From<XaError> for Throwable {
    fn from(error: XaError) -> Self {
        Self {
            class: "javax.transaction.xa.XAException".into(),
            message: error_code::append_xa_code(&truncate_message(&error), error.code()),
        }
    }
}

/// The client passes a `ConnectionError` to its connection's exception listener.
impl<E: Into<Throwable>> From<E> for ConnectionError {
    fn from(error: E) -> Self {
        Self { exception: Some(error.into()), ..Self::default() }
    }
}
