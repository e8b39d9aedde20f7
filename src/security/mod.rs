//! Authentication of clients, and password files.

use std::path::Path;

use subtle::{Choice, ConstantTimeEq};

use crate::backend::Credentials;
use crate::error::{ErrorKind, Result};
use crate::net::read_text_file;

/// Returns `Denied` unless `offered` equals `expected`. The duration depends only on `offered`.
pub fn verify_credentials(offered: Option<&Credentials>, expected: &Credentials) -> Result<()> {
    let is_valid = offered.is_some_and(|offered| {
        let is_user_valid = compare_secret(&offered.user, &expected.user);
        (is_user_valid & compare_secret(&offered.password, &expected.password)).into()
    });
    let message = "authentication failed: the user name or password is missing or incorrect";
    if is_valid { Ok(()) } else { Err(ErrorKind::Denied.because(message)) }
}

/// Compares byte by byte, because `ct_eq` on slices of different lengths returns early, which would
/// reveal the length of `expected`.
fn compare_secret(offered: &str, expected: &str) -> Choice {
    let pairs = offered.bytes().zip(expected.bytes().cycle());
    pairs.fold(offered.len().ct_eq(&expected.len()), |is_equal, (a, b)| is_equal & a.ct_eq(&b))
}

/// Returns the first line of the file at `path`.
pub fn read_password_file(path: &Path) -> Result<String> {
    let text = read_text_file(path).map_err(|error| {
        ErrorKind::Io.with_source(format!("cannot read the password file {path:?}"), error)
    })?;
    Ok(text.lines().next().unwrap_or_default().into())
}

impl Credentials {
    /// Creates credentials for `user`, whose password is the first line of the file at `path`.
    pub fn with_password_file(user: &str, path: &Path) -> Result<Self> {
        Ok(Self { user: user.into(), password: read_password_file(path)? })
    }
}
