//! The errors of a command, and the classification of a broker's Java exceptions.
//!
//! An exception is classified by its error code, or else by its class and the constant prefix of
//! its message. The rest of a message may quote names and bodies, and is never searched.

use std::fmt;

use super::*;
use crate::protocol::openwire::error_code;
use crate::xa::{XaCode, XaError};

pub(super) type CommandResult<T> = Result<T, CommandError>;

/// The failure of a command.
#[derive(Clone)]
pub(super) enum CommandError {
    /// The command was not written to the socket.
    NotSent(Error),
    /// The broker responded with an exception.
    Rejected(Exception),
    /// The transport failed before the response arrived, so the command may have executed.
    NoResponse(Error),
}

/// A broker's exception. `kind` and `xa_code` are `None` if it is not recognized.
#[derive(Clone)]
pub(super) struct Exception {
    /// The class name without its package.
    class: Box<str>,
    message: Box<str>,
    kind: Option<ErrorKind>,
    xa_code: Option<XaCode>,
}

/// An exception class, a prefix of its message, and the value that they map to.
type Rule<T> = (&'static str, &'static str, T);

/// Exceptions that Classic and Artemis throw before a command has any effect.
const KIND_RULES: &[Rule<ErrorKind>] = {
    use ErrorKind::*;
    &[
        ("SecurityException", "", Denied),
        ("JMSSecurityException", "", Denied),
        ("ActiveMQSecurityException", "", Denied),
        ("InvalidClientIDException", "", InvalidClientId),
        ("InvalidSelectorException", "", InvalidSelector),
        ("ActiveMQInvalidFilterExpressionException", "", InvalidSelector),
        ("InvalidDestinationException", "", InvalidDestination),
        ("DestinationDoesNotExistException", "", InvalidDestination),
        ("ActiveMQNonExistentQueueException", "", InvalidDestination),
        ("ActiveMQAddressDoesNotExistException", "", InvalidDestination),
        ("JMSException", "The destination ", InvalidDestination),
        ("ResourceAllocationException", "", Full),
        ("ActiveMQAddressFullException", "", Full),
        ("JMSException", "Durable consumer is in use", InUse),
        ("IllegalStateException", "Cannot create a subscriber on the durable subscription", InUse),
        // "Cannot delete queue ... it has consumers"
        ("ActiveMQIllegalStateException", "AMQ229025:", InUse),
        ("TransactionRolledBackException", "", RolledBack),
        ("ActiveMQTransactionTimeoutException", "", RolledBack),
    ]
};

/// Exceptions about a transaction whose message has no XA code.
const XA_RULES: &[Rule<XaCode>] = {
    use XaCode::*;
    &[
        // Classic: "Transaction 'ID' has not been started."
        ("JMSException", "Transaction '", NoSuchBranch),
        ("XAException", "COMMIT FAILED: Transaction rolled back", RolledBackOther),
        // Artemis
        ("IllegalStateException", "Transaction not started", NoSuchBranch),
        ("XAException", "Cannot find xid", NoSuchBranch),
        ("ActiveMQXAException", "Cannot start, there is already a xid", Duplicate),
        ("IllegalStateException", "Transaction is in invalid state", Protocol),
        ("ActiveMQIllegalStateException", "Transaction is in invalid state", Protocol),
    ]
};

/// The XA codes that are accepted from a broker. `XA_RBCOMMFAIL` is accepted only from xamq's
/// server: Classic reports it after a failed write of the commit record, which may be durable.
const XA_CODES: &[XaCode] = {
    use XaCode::*;
    &[
        HeuristicMixed,
        HeuristicRollback,
        HeuristicCommit,
        HeuristicHazard,
        RolledBack,
        RolledBackDisconnected,
        RolledBackOther,
        RolledBackTimeout,
        RolledBackTransient,
        NoSuchBranch,
        Protocol,
        Duplicate,
    ]
};

impl Exception {
    /// Classifies `throwable`. `is_xamq` is whether xamq's server sent it.
    pub fn new(throwable: Option<Throwable>, is_xamq: bool) -> Self {
        let Throwable { class, message } = throwable.unwrap_or_default();
        let class = class.rsplit('.').next().unwrap_or_default().into();
        let mut exception = Self { class, message: (*message).into(), kind: None, xa_code: None };
        if exception.is_match("XAException", "")
            && let Some(number) = error_code::parse_xa_code(&message)
        {
            let code = XA_CODES.iter().copied().find(|code| *code as i32 == number);
            exception.xa_code =
                code.filter(|code| is_xamq || *code != XaCode::RolledBackDisconnected);
        } else if is_xamq && let Some((text, kind)) = error_code::split_kind(&message) {
            exception.message = text.into();
            exception.kind = match kind {
                ErrorKind::OutcomeUnknown => None,
                // The server's backend is closed, which the caller sees as a lost connection.
                ErrorKind::Closed => Some(ErrorKind::ConnectionLost),
                kind => Some(kind),
            };
        } else {
            exception.kind = exception.apply_rules(KIND_RULES);
            exception.xa_code = exception.apply_rules(XA_RULES);
        }
        exception
    }

    fn is_match(&self, class: &str, prefix: &str) -> bool {
        *self.class == *class && self.message.starts_with(prefix)
    }

    fn apply_rules<T: Copy>(&self, rules: &[Rule<T>]) -> Option<T> {
        let rule = rules.iter().find(|(class, prefix, _)| self.is_match(class, prefix));
        rule.map(|(_, _, value)| *value)
    }

    /// Returns whether the exception reports a failure of the broker, independent of the command.
    fn is_broker_failure(&self) -> bool {
        self.class.ends_with("IOException") || self.is_match("BrokerStoppedException", "")
    }
}

impl CommandError {
    fn get_kind(&self) -> Option<ErrorKind> {
        match self {
            Self::Rejected(exception) => exception.kind,
            _ => None,
        }
    }

    pub fn is_missing_destination(&self) -> bool {
        self.get_kind() == Some(ErrorKind::InvalidDestination)
    }

    /// Returns whether Classic dropped a flow-controlled transacted request when space became
    /// available. The transaction is still open, despite the exception's message.
    pub fn is_dropped_by_flow_control(&self) -> bool {
        let prefix = "Send transaction completed while waiting for space";
        matches!(self, Self::Rejected(exception) if exception.is_match("JMSException", prefix))
    }

    /// Returns whether the broker reports that the transaction is rolled back or does not exist.
    pub fn is_rollback_confirmed(&self) -> bool {
        self.get_kind() == Some(ErrorKind::RolledBack)
            || self.get_xa_code() == XaCode::NoSuchBranch
            || self.get_xa_code().is_rollback()
    }

    /// Returns whether a one-phase commit that failed with this error had no effect.
    pub fn is_commit_excluded(&self) -> bool {
        match self {
            Self::NotSent(_) => true,
            // Artemis throws its base class for a transaction that is rollback-only.
            Self::Rejected(exception) => {
                self.is_rollback_confirmed() || exception.is_match("ActiveMQException", "")
            }
            Self::NoResponse(_) => false,
        }
    }

    /// Returns the XA code. An unrecognized error is `XAER_RMFAIL`, which implies no outcome.
    pub fn get_xa_code(&self) -> XaCode {
        match self {
            Self::Rejected(Exception { xa_code: Some(code), .. }) => *code,
            _ => XaCode::Unavailable,
        }
    }

    /// Converts the error of an `operation` that is not idempotent: the result is `OutcomeUnknown`
    /// if the broker may have executed it.
    pub fn into_outcome_error(self, operation: &str) -> Error {
        match self {
            Self::NoResponse(_) | Self::Rejected(Exception { kind: None, .. }) => {
                self.to_unknown_outcome(operation)
            }
            _ => self.into(),
        }
    }

    pub fn to_unknown_outcome(&self, operation: &str) -> Error {
        ErrorKind::OutcomeUnknown
            .because(format!("the outcome of the {operation} is unknown: {self}"))
    }
}

impl fmt::Display for CommandError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotSent(error) | Self::NoResponse(error) => error.fmt(f),
            Self::Rejected(Exception { class, message, .. }) => {
                // Both brokers print message contents after these markers, so truncate there.
                let offsets = ["Message {", "Message["].map(|marker| message.find(marker));
                let end = offsets.into_iter().flatten().min().unwrap_or(message.len());
                let text: String = message[..end].chars().take(300).collect();
                write!(f, "the broker responded with {} {text:?}", class.escape_debug())
            }
        }
    }
}

/// Converts the error of a command whose effect ends with the connection. Other commands need
/// [`CommandError::into_outcome_error`].
impl From<CommandError> for Error {
    fn from(error: CommandError) -> Self {
        let kind = match error {
            CommandError::NotSent(cause) | CommandError::NoResponse(cause) => return cause,
            CommandError::Rejected(Exception { kind: Some(kind), .. }) => kind,
            CommandError::Rejected(ref exception) if exception.is_broker_failure() => {
                ErrorKind::ConnectionLost
            }
            CommandError::Rejected(_) => ErrorKind::WrongState,
        };
        kind.because(error.to_string())
    }
}

impl From<CommandError> for XaError {
    fn from(error: CommandError) -> Self {
        error.get_xa_code().because(error.to_string())
    }
}
