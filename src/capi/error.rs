//! Status codes, cause codes, `mq_error`, and the errors for invalid arguments.

use std::fmt::Display;

use super::*;

/// Status: the call succeeded.
pub const MQ_OK: i32 = 0;
/// Status: no message arrived before the timeout. This is not a failure; there is no `mq_error`.
pub const MQ_TIMEOUT: i32 = 1;
/// Status: the call is invalid. Nothing changed, and an open transaction stays open.
pub const MQ_BAD_CALL: i32 = -101;
/// Status: a resource is full or in use. Nothing changed; the same call may succeed later.
pub const MQ_TRY_LATER: i32 = -102;
/// Status: the transaction was rolled back, and may be retried.
pub const MQ_ROLLED_BACK: i32 = -103;
/// Status: the operation took effect either completely or not at all. Reconnect and check which.
pub const MQ_OUTCOME_UNKNOWN: i32 = -104;
/// Status: the handle is closed, or was inherited through `fork`.
pub const MQ_CLOSED: i32 = -105;
/// Status: the store stopped after a failure. Close all its connections and connect again.
pub const MQ_STORE_FAILED: i32 = -106;
/// Status: the broker or owner process is unreachable. Open transactions rolled back. Reconnect.
pub const MQ_CONNECTION_LOST: i32 = -107;
/// Status: an operator must fix the credentials, a file or a corrupt store. Nothing changed.
pub const MQ_REFUSED: i32 = -108;

/// Cause: there is no detail beyond the status.
pub const MQ_CAUSE_OTHER: i32 = 0;
/// Cause of MQ_BAD_CALL: an argument is NULL or malformed.
pub const MQ_CAUSE_INVALID_ARGUMENT: i32 = 1;
/// Cause of MQ_BAD_CALL: the destination or subscription is malformed, does not exist, or belongs
/// to another connection.
pub const MQ_CAUSE_INVALID_DESTINATION: i32 = 2;
/// Cause of MQ_BAD_CALL: the selector has a syntax error.
pub const MQ_CAUSE_INVALID_SELECTOR: i32 = 3;
/// Cause of MQ_BAD_CALL: the client id is malformed or belongs to another connection.
pub const MQ_CAUSE_INVALID_CLIENT_ID: i32 = 4;
/// Cause of MQ_BAD_CALL: the call is not allowed in the state of the session or connection.
pub const MQ_CAUSE_WRONG_STATE: i32 = 5;
/// Cause of MQ_BAD_CALL: a size exceeds its limit.
pub const MQ_CAUSE_TOO_LARGE: i32 = 6;
/// Cause of MQ_BAD_CALL: the remote broker lacks the feature, or the store needs a newer xamq.
pub const MQ_CAUSE_UNSUPPORTED: i32 = 7;
/// Cause of MQ_TRY_LATER: the disk, its quota or the memory for non-persistent messages is full.
pub const MQ_CAUSE_FULL: i32 = 8;
/// Cause of MQ_TRY_LATER: the directory, destination or subscription is already in use.
pub const MQ_CAUSE_IN_USE: i32 = 9;
/// Cause of MQ_REFUSED: authentication or authorization failed.
pub const MQ_CAUSE_DENIED: i32 = 10;
/// Cause of MQ_REFUSED: acknowledged data is corrupt or missing.
pub const MQ_CAUSE_DAMAGED: i32 = 11;
/// Cause of MQ_REFUSED: the operating system reported an error for a file operation.
pub const MQ_CAUSE_IO: i32 = 12;

/// The status, cause and message of a failed call. Free it with `mq_error_free`.
pub struct mq_error {
    pub(super) status: i32,
    cause: i32,
    message: CString,
}

impl mq_error {
    pub fn new(status: i32, cause: i32, message: &impl Display) -> Self {
        Self { status, cause, message: to_c_string(&message.to_string()) }
    }
}

impl From<Error> for mq_error {
    fn from(error: Error) -> Self {
        let (status, cause) = match error.kind() {
            ErrorKind::InvalidArgument => (MQ_BAD_CALL, MQ_CAUSE_INVALID_ARGUMENT),
            ErrorKind::InvalidDestination => (MQ_BAD_CALL, MQ_CAUSE_INVALID_DESTINATION),
            ErrorKind::InvalidSelector => (MQ_BAD_CALL, MQ_CAUSE_INVALID_SELECTOR),
            ErrorKind::InvalidClientId => (MQ_BAD_CALL, MQ_CAUSE_INVALID_CLIENT_ID),
            ErrorKind::WrongState => (MQ_BAD_CALL, MQ_CAUSE_WRONG_STATE),
            ErrorKind::TooLarge => (MQ_BAD_CALL, MQ_CAUSE_TOO_LARGE),
            ErrorKind::Unsupported => (MQ_BAD_CALL, MQ_CAUSE_UNSUPPORTED),
            ErrorKind::Full => (MQ_TRY_LATER, MQ_CAUSE_FULL),
            ErrorKind::InUse => (MQ_TRY_LATER, MQ_CAUSE_IN_USE),
            ErrorKind::Denied => (MQ_REFUSED, MQ_CAUSE_DENIED),
            ErrorKind::Damaged => (MQ_REFUSED, MQ_CAUSE_DAMAGED),
            ErrorKind::Io => (MQ_REFUSED, MQ_CAUSE_IO),
            ErrorKind::RolledBack => (MQ_ROLLED_BACK, MQ_CAUSE_OTHER),
            ErrorKind::OutcomeUnknown => (MQ_OUTCOME_UNKNOWN, MQ_CAUSE_OTHER),
            ErrorKind::Closed => (MQ_CLOSED, MQ_CAUSE_OTHER),
            ErrorKind::StoreFailed => (MQ_STORE_FAILED, MQ_CAUSE_OTHER),
            ErrorKind::ConnectionLost => (MQ_CONNECTION_LOST, MQ_CAUSE_OTHER),
        };
        Self::new(status, cause, &error)
    }
}

pub fn create_argument_error(message: impl Into<String>) -> Error {
    ErrorKind::InvalidArgument.because(message)
}

#[cold]
pub fn create_null_error(parameter: &str) -> Error {
    create_argument_error(format!("`{parameter}` is NULL; expected a valid pointer"))
}

/// Returns the error for a `value` that is not one of the constants that start with `prefix`.
#[cold]
pub fn create_enum_error(parameter: &str, prefix: &str, value: i32) -> Error {
    create_argument_error(format!("`{parameter}` must be an {prefix} constant, got {value}"))
}

pub fn to_unsigned(value: impl Into<i64>, parameter: &str) -> Result<u64> {
    let value = value.into();
    u64::try_from(value)
        .map_err(|_| create_argument_error(format!("`{parameter}` must be >= 0, got {value}")))
}

/// Returns the status that the failed call returned, or MQ_OK if `error` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_error_status(error: *const mq_error) -> i32 {
    error.as_ref().map_or(MQ_OK, |error| error.status)
}

/// Returns the cause of `error`, one of the MQ_CAUSE_ constants. Later versions may add more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_error_cause(error: *const mq_error) -> i32 {
    error.as_ref().map_or(MQ_CAUSE_OTHER, |error| error.cause)
}

/// Returns the message of `error`, valid until `error` is freed, or "" if `error` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_error_message(error: *const mq_error) -> *const c_char {
    error.as_ref().map_or(c"", |error| &error.message).as_ptr()
}

/// Frees `error`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_error_free(error: *mut mq_error) {
    free_handle(error);
}
