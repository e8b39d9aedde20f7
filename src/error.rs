//! The error type of all calls except XA calls.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// The result type of all calls except XA calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an [`Error`], which tells the caller what to do next.
// The order of the variants is part of the native protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Invalid call: an argument is malformed. Nothing changed.
    InvalidArgument,
    /// Invalid call: the destination or subscription is malformed, does not exist, or belongs to
    /// another connection.
    InvalidDestination,
    /// Invalid call: the selector has a syntax error.
    InvalidSelector,
    /// Invalid call: the client id is malformed or belongs to another connection.
    InvalidClientId,
    /// Invalid call: the state of the session or connection does not allow the operation.
    WrongState,
    /// Invalid call: a size exceeds one of the [limits](crate::limits).
    TooLarge,
    /// Invalid call: the remote broker lacks the feature, or the store requires a newer xamq.
    Unsupported,
    /// Authentication failed, or a permission is missing.
    Denied,
    /// Retry later: the disk, its quota or the memory for non-persistent messages is full.
    Full,
    /// Retry later: another process or connection is using the directory, destination or
    /// subscription.
    InUse,
    /// The transaction was rolled back, and can be retried.
    RolledBack,
    /// The operation took effect either completely or not at all. Reconnect and check which.
    OutcomeUnknown,
    /// The connection, session or consumer is closed.
    Closed,
    /// The broker or owner process is unreachable, and open transactions rolled back. Reconnect.
    ConnectionLost,
    /// The store stopped after a failure. Close its connections and reconnect.
    StoreFailed,
    /// Data whose write was acknowledged is corrupt or missing.
    Damaged,
    /// A file operation failed in the operating system. Nothing changed.
    Io,
}

impl ErrorKind {
    /// Creates an error of this kind. `message` states the cause, and must not include the contents
    /// of a queued message.
    #[cold]
    pub fn because(self, message: impl Into<String>) -> Error {
        Error(Box::new(ErrorData(self, message.into(), None)))
    }

    /// Creates an error of this kind with the message "`context`: `source`", which keeps `source`.
    #[cold]
    pub(crate) fn with_source(self, context: impl fmt::Display, source: io::Error) -> Error {
        Error(Box::new(ErrorData(self, format!("{context}: {source}"), Some(Arc::new(source)))))
    }
}

/// The error of a failed call: a [kind](ErrorKind), and a message that states the cause. If an
/// operating system call failed in this process, `source()` may return its [`io::Error`].
// One pointer wide, so that a `Result` is returned in registers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error(Box<ErrorData>);

/// The kind, the message and the source. The source is not sent to other processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct ErrorData(ErrorKind, String, #[serde(skip)] Option<Arc<io::Error>>);

// `io::Error` lacks these traits, but the source is never mutated.
impl UnwindSafe for ErrorData {}
impl RefUnwindSafe for ErrorData {}

impl Error {
    /// Returns the category of the error, which tells the caller what to do next.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.0.2.as_deref()?)
    }
}

/// Returns the first 60 characters of `text`, quoted and escaped. `{:.60?}` does not truncate.
pub(crate) fn quote_prefix(text: &str) -> String {
    format!("{:?}", format!("{text:.60}"))
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn source_is_kept_and_not_serialized() {
        let error = ErrorKind::Io.with_source("read", io::Error::other("failed")).clone();
        assert!(error.source().unwrap().is::<io::Error>());
        assert_eq!(postcard::to_stdvec(&error).unwrap(), b"\x10\x0cread: failed");
        assert_eq!(size_of::<Result<()>>(), size_of::<usize>());
    }
}
