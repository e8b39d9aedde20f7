//! Selects the backend for a URL: an embedded store, an owner process or a remote broker.

use std::path::PathBuf;
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use crate::backend::{Backend, Credentials};
use crate::config::split_url;
use crate::error::{ErrorKind, Result};
use crate::store::{self, StoreLocation, StoreRole};
use crate::sys::local_socket::decode_path;

pub(super) fn connect_backend(
    url: &str,
    credentials: Option<&Credentials>,
) -> Result<Arc<dyn Backend>> {
    if is_network_url(url) {
        #[cfg(feature = "openwire-client")]
        return crate::protocol::openwire::client::connect(url, credentials);
        #[cfg(not(feature = "openwire-client"))]
        return Err(ErrorKind::Unsupported
            .because("a broker URL needs the Cargo feature openwire-client, or tls for ssl://"));
    }
    match open_store(url)? {
        StoreRole::Owner(handle) => handle.into_connection(),
        StoreRole::Attached(backend) => Ok(backend),
    }
}

/// Opens the store at `url`, which must not be a network URL, or attaches to its owner process.
pub(super) fn open_store(url: &str) -> Result<StoreRole> {
    let (location, options) = split_url(url);
    store::open_store(&parse_location(location)?, &options)
}

/// Returns whether `url` refers to a broker on the network rather than to a store.
pub fn is_network_url(url: &str) -> bool {
    let (scheme, _) = split_scheme(url);
    ["tcp", "ssl", "failover"].contains(&scheme.to_ascii_lowercase().as_str())
}

/// Returns the directory that `url` refers to, or `None` for any other kind of URL.
pub fn parse_store_directory(url: &str) -> Option<PathBuf> {
    match parse_location(split_url(url).0) {
        Ok(StoreLocation::Directory(path)) => Some(path),
        _ => None,
    }
}

/// Parses the part of a store's URL before the `?`.
fn parse_location(location: &str) -> Result<StoreLocation> {
    let (scheme, rest) = split_scheme(location);
    let message = match scheme.to_ascii_lowercase().as_str() {
        _ if rest.is_empty() => format!("the URL {location:?} names no directory or store"),
        "" => return Ok(StoreLocation::Directory(rest.into())),
        "mem" => return Ok(StoreLocation::Memory(rest.into())),
        "file" => match parse_file_path(rest) {
            Some(path) => return Ok(StoreLocation::Directory(path)),
            None => "a file: URL must have no host: expected file:data or file:///var/data".into(),
        },
        _ => format!(
            "unknown URL scheme {scheme:?}: expected a directory such as ./data, or a file:, mem:, \
             tcp://, ssl:// or failover: URL"
        ),
    };
    Err(ErrorKind::InvalidArgument.because(message))
}

/// Splits `location` into its scheme and the rest. The scheme of a plain path is empty.
fn split_scheme(location: &str) -> (&str, &str) {
    let is_scheme = |text: &str| {
        text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.chars().all(|next| next.is_ascii_alphanumeric() || "+-.".contains(next))
    };
    location.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", location))
}

/// Decodes the text after `file:`. Returns `None` if it has a host other than `localhost`.
fn parse_file_path(text: &str) -> Option<PathBuf> {
    let path = match text.strip_prefix("//") {
        None => text,
        Some(rest) => Some(rest.strip_prefix("localhost").unwrap_or(rest))
            .filter(|path| path.starts_with('/'))?,
    };
    Some(decode_path(percent_decode_str(path).collect()))
}
