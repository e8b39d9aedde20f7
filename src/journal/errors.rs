//! The journal's error types and error constructors.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use super::{Disk, WriteClass};
use crate::error::{Error, ErrorKind, Result};

/// A record did not fit in the allocated segments. The caller allocates space and retries.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("a record of {record_bytes} bytes does not fit in the allocated segments")]
pub struct InsufficientSpace {
    pub record_bytes: u64,
    pub write_class: WriteClass,
}

/// The error of an operation that validates a change and appends its record. Nothing was appended.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub enum WriteError {
    /// The operation can be retried after space is allocated.
    InsufficientSpace(#[from] InsufficientSpace),
    /// The operation is invalid, and a retry would fail again.
    Rejected(#[from] Error),
}

/// The location and description of corruption in a store's files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fault {
    /// The name of the file in the store's directory.
    pub file: String,
    /// The byte offset in `file`.
    pub offset: u64,
    /// The check that failed at `offset`, such as "fails its checksum".
    pub description: String,
}

impl Fault {
    pub(super) fn new(file: &str, offset: u64, description: &str) -> Self {
        Self { file: file.into(), offset, description: description.into() }
    }

    /// Returns the `Damaged` error for this fault, with the file's full path on `disk`.
    pub(super) fn into_error(self, disk: &dyn Disk) -> Error {
        let fault = Self { file: disk.format_path(&self.file), ..self };
        ErrorKind::Damaged.because(format!(
            "the store is corrupt: {fault}; restore a backup or run `xamq salvage`"
        ))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at offset {} {}", self.file, self.offset, self.description)
    }
}

/// Returns the error "cannot `action` `path`: `source`", of kind `Full` or `Io`.
pub fn create_io_error(action: &str, path: &str, source: io::Error) -> Error {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let is_full = matches!(source.kind(), StorageFull | QuotaExceeded | FileTooLarge);
    let kind = if is_full { ErrorKind::Full } else { ErrorKind::Io };
    kind.with_source(format_args!("cannot {action} {path}"), source)
}

/// Returns the error of a file operation after the store has closed.
pub fn create_closed_error() -> io::Error {
    io::Error::other("the store is closed")
}

/// Returns the error with which the journal stops after a panic.
pub fn create_panic_error() -> Error {
    ErrorKind::StoreFailed.because("the store has failed: an xamq thread panicked")
}

pub trait IoContext<T> {
    /// Converts the error to one that names `action` and the file `name` on `disk`.
    fn with_io_context(self, action: &str, disk: &dyn Disk, name: &str) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn with_io_context(self, action: &str, disk: &dyn Disk, name: &str) -> Result<T> {
        self.map_err(|error| create_io_error(action, &disk.format_path(name), error))
    }
}
