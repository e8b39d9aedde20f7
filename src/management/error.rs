//! The error of a management operation.

use std::fmt::Display;

use crate::backend::Refused;
use crate::error::{Error, ErrorKind};
use crate::xa::{XaCode, XaError};

pub type Result<T = (), E = OperationError> = std::result::Result<T, E>;

/// The category of an error. The discriminant is the documented exit status of the `xamq` command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Failed = 1,
    BadInput = 2,
    TimedOut = 3,
    TryLater = 4,
    OutcomeUnknown = 5,
    Corruption = 6,
    /// The status that a shell reports for a process terminated by SIGPIPE.
    BrokenPipe = 141,
}

impl Status {
    pub fn to_error(self, message: impl Display) -> OperationError {
        let message = message.to_string();
        OperationError { status: self, message, is_retryable: false, kind: None }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct OperationError {
    pub status: Status,
    message: String,
    /// Whether the connection was lost and the operation can continue on a new connection.
    pub is_retryable: bool,
    /// The kind of the client error that caused this error, if any.
    pub kind: Option<ErrorKind>,
}

impl OperationError {
    /// Prefixes the message with `context`, such as a file name and line number.
    pub fn with_context(self, context: impl Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// Appends `note`, such as the number of messages already sent, in parentheses.
    pub fn with_note(self, note: impl Display) -> Self {
        Self { message: format!("{} ({note})", self.message), ..self }
    }

    pub fn into_non_retryable(self) -> Self {
        Self { is_retryable: false, ..self }
    }
}

impl From<Error> for OperationError {
    fn from(error: Error) -> Self {
        use ErrorKind::*;
        let kind = error.kind();
        let status = match kind {
            InvalidArgument | InvalidDestination | InvalidSelector | InvalidClientId | TooLarge => {
                Status::BadInput
            }
            Full | InUse | RolledBack | ConnectionLost => Status::TryLater,
            OutcomeUnknown => Status::OutcomeUnknown,
            Damaged => Status::Corruption,
            _ => Status::Failed,
        };
        Self { is_retryable: kind == ConnectionLost, kind: Some(kind), ..status.to_error(error) }
    }
}

impl From<Refused> for OperationError {
    fn from(refused: Refused) -> Self {
        refused.error.into()
    }
}

impl From<XaError> for OperationError {
    fn from(error: XaError) -> Self {
        match error.code() {
            XaCode::Invalid | XaCode::NoSuchBranch => Status::BadInput.to_error(error),
            XaCode::Unavailable => Status::OutcomeUnknown.to_error(error),
            _ => Status::Failed.to_error(error),
        }
    }
}
