//! The size limits that xamq enforces.

/// The maximum size of a message body.
pub const BODY_BYTES: usize = 100 << 20;
/// The maximum combined size of a message's properties and string headers.
pub const HEADERS_BYTES: usize = 1 << 20;
/// The maximum total size of the messages that one transaction sends.
pub const TRANSACTION_BYTES: u64 = 1 << 30;
/// The maximum length of a destination name, subscription name or client id.
pub const NAME_BYTES: usize = 1024;
/// The maximum number of XA branches in one store at a time.
pub const BRANCHES: usize = 100_000;
/// The maximum length of a selector.
pub const SELECTOR_BYTES: usize = 1 << 20;
/// The maximum length of a `LIKE` pattern. A match may take time proportional to the length of the
/// pattern times the length of the string.
pub const PATTERN_BYTES: usize = 1024;
/// The maximum nesting depth of parentheses, `NOT` operators and signs in a selector.
pub const SELECTOR_DEPTH: usize = 100;
