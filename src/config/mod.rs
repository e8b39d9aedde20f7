//! URL options: the typed table in `table.rs`, and its one parser.

mod table;
#[cfg(test)]
mod tests;

pub use self::table::*;
use crate::error::{ErrorKind, Result};

/// The decoded name and value pairs of a URL's query, in order.
pub type UrlOptions = Vec<(String, String)>;

/// Splits `url` into the part before its first `?` and its decoded options.
pub fn split_url(url: &str) -> (&str, UrlOptions) {
    let (location, query) = url.split_once('?').unwrap_or((url, ""));
    (location, url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
}

/// A struct that holds all the options of one scope.
pub trait OptionScope {
    /// Parses `value` into the option `name`. Returns false if this scope has no such option.
    fn set_option(&mut self, name: &str, value: &str) -> Result<bool>;
    /// Returns the name of each option, and its value in `Debug` format.
    fn list_values(&self) -> Vec<(&'static str, String)>;

    /// Returns the name of the first option that differs in `other`, and its value in each.
    fn find_difference(&self, other: &Self) -> Option<(&'static str, String, String)> {
        let mut pairs = self.list_values().into_iter().zip(other.list_values());
        pairs.find_map(|((name, own), (_, other))| (own != other).then_some((name, own, other)))
    }
}

/// All the options of a store's URL.
#[derive(Clone, Default)]
pub struct StoreConfig {
    /// The options that may differ between the connections to one store.
    pub connection: ConnectionOptions,
    /// The options that all connections to one store share.
    pub store: StoreOptions,
    /// The options of the store's network listener.
    pub listen: ListenOptions,
    /// The unparsed options of the URL.
    pub url_options: UrlOptions,
}

impl StoreConfig {
    /// Parses the `options` of a store's URL. The last value of a repeated option applies.
    pub fn from_options(options: &UrlOptions) -> Result<Self> {
        let mut parsed = Self { url_options: options.clone(), ..Self::default() };
        for (name, value) in options {
            let is_known = parsed.connection.set_option(name, value)?
                || parsed.store.set_option(name, value)?
                || parsed.store.redelivery.set_option(name, value)?
                || parsed.listen.set_option(name, value)?;
            if !is_known {
                let message = format!("unknown option {name:?} in a store URL");
                return Err(ErrorKind::InvalidArgument.because(message));
            }
        }
        Ok(parsed)
    }
}

impl RemoteOptions {
    /// Parses the `options` of a remote broker's URL. No error quotes a part of the password.
    pub fn from_options(options: &UrlOptions) -> Result<Self> {
        let (mut parsed, mut follows_password) = (Self::default(), false);
        for (name, value) in options {
            // An unescaped `&` or `?` in a password makes its remainder look like an option.
            if name.contains('@') || follows_password && value.is_empty() {
                let message = "option password must be written as password=TEXT, percent-encoded";
                return Err(ErrorKind::InvalidArgument.because(message));
            }
            follows_password = name == "password";
            if !(parsed.set_option(name, value)? || parsed.redelivery.set_option(name, value)?) {
                let message = format!("unknown option {name:?} in a broker URL");
                return Err(ErrorKind::InvalidArgument.because(message));
            }
        }
        Ok(parsed)
    }
}
