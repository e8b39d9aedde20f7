//! Error codes in the message of a Java exception. The wire format has no field for a code, so the
//! code is the message's suffix, which quoted user text cannot imitate.

use crate::error::ErrorKind;
use crate::xa::XaCode;

/// Precedes an X/Open return code. ActiveMQ's brokers and client use it too.
const XA_MARKER: &str = " xaErrorCode:";
/// Precedes a name from [`KIND_NAMES`]. Only xamq's server writes it.
const KIND_MARKER: &str = " xamqErrorCode:";

/// The wire name of each error kind. The names are part of the protocol and must not change.
const KIND_NAMES: [(ErrorKind, &str); 17] = [
    (ErrorKind::InvalidArgument, "INVALID_ARGUMENT"),
    (ErrorKind::InvalidDestination, "INVALID_DESTINATION"),
    (ErrorKind::InvalidSelector, "INVALID_SELECTOR"),
    (ErrorKind::InvalidClientId, "INVALID_CLIENT_ID"),
    (ErrorKind::WrongState, "WRONG_STATE"),
    (ErrorKind::TooLarge, "TOO_LARGE"),
    (ErrorKind::Unsupported, "UNSUPPORTED"),
    (ErrorKind::Denied, "DENIED"),
    (ErrorKind::Full, "FULL"),
    (ErrorKind::InUse, "IN_USE"),
    (ErrorKind::RolledBack, "ROLLED_BACK"),
    (ErrorKind::OutcomeUnknown, "OUTCOME_UNKNOWN"),
    (ErrorKind::Closed, "CLOSED"),
    (ErrorKind::ConnectionLost, "CONNECTION_LOST"),
    (ErrorKind::StoreFailed, "STORE_FAILED"),
    (ErrorKind::Damaged, "DAMAGED"),
    (ErrorKind::Io, "IO"),
];

pub fn append_kind(message: &str, kind: ErrorKind) -> String {
    let row = KIND_NAMES.iter().find(|(row_kind, _)| *row_kind == kind);
    format!("{message}.{KIND_MARKER}{}", row.map_or("UNKNOWN", |(_, name)| name))
}

/// Reverses [`append_kind`]. An unrecognized name, from a later release, maps to `OutcomeUnknown`.
pub fn split_kind(message: &str) -> Option<(&str, ErrorKind)> {
    let (text, name) = message.rsplit_once(KIND_MARKER)?;
    let row = KIND_NAMES.iter().find(|(_, row_name)| *row_name == name);
    Some((text.strip_suffix('.')?, row.map_or(ErrorKind::OutcomeUnknown, |(kind, _)| *kind)))
}

pub fn append_xa_code(message: &str, code: XaCode) -> String {
    format!("{message}.{XA_MARKER}{}", code as i32)
}

pub fn parse_xa_code(message: &str) -> Option<i32> {
    message.rsplit_once(XA_MARKER)?.1.parse().ok()
}
