//! The server's options and their validation.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use crate::backend::Credentials;
use crate::config::ListenOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::net::endpoint::Endpoint;
use crate::security::read_password_file;
use crate::xa::DEFAULT_TIMEOUT;

const DEFAULT_HOST: &str = "127.0.0.1";

/// The options of a [`Server`](crate::Server).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerOptions {
    /// The address, as `tcp://HOST:PORT` or `ssl://HOST:PORT`. Port 0 selects a free port.
    pub listen: String,
    /// The credentials that clients must present. Required unless `listen` is a loopback address.
    pub credentials: Option<Credentials>,
    /// The server's certificate and private key, which an `ssl://` address requires.
    pub tls: Option<TlsFiles>,
    /// How long an OpenWire client's XA branch may stay unprepared; zero means no limit.
    pub xa_timeout: Duration,
    /// Allows new fields in later releases: end a struct literal with `..Default::default()`.
    #[doc(hidden)]
    pub _non_exhaustive: (),
}

/// The paths of the PEM files that identify a TLS server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsFiles {
    /// The certificate chain, starting with the server's own certificate.
    pub certificate: PathBuf,
    /// The unencrypted private key of the server's certificate.
    pub key: PathBuf,
}

impl Default for ServerOptions {
    fn default() -> Self {
        let (listen, xa_timeout) = (format!("tcp://{DEFAULT_HOST}"), DEFAULT_TIMEOUT);
        Self { listen, credentials: None, tls: None, xa_timeout, _non_exhaustive: () }
    }
}

/// Validated [`ServerOptions`], with the host resolved and the TLS files loaded.
pub struct ResolvedOptions {
    pub address: SocketAddr,
    #[cfg(feature = "tls")]
    pub tls: Option<crate::net::TlsAcceptor>,
    pub credentials: Option<Credentials>,
    pub xa_timeout: Duration,
}

impl ServerOptions {
    /// Validates the options. No error quotes `listen`, which may contain a password.
    pub(crate) fn resolve(&self) -> Result<ResolvedOptions> {
        let url = self.listen.replacen("://:", &format!("://{DEFAULT_HOST}:"), 1);
        let Endpoint { is_tls, host, port } = Endpoint::parse(&url).ok_or_else(|| {
            create_option_error("`listen` must have the form tcp://HOST:PORT or ssl://HOST:PORT")
        })?;
        if is_tls != self.tls.is_some() {
            return Err(create_option_error(match is_tls {
                true => "an ssl:// `listen` address needs a certificate file and a key file",
                false => "a certificate file needs an ssl:// `listen` address, got tcp://",
            }));
        }
        if is_tls && cfg!(not(feature = "tls")) {
            let message = "an ssl:// `listen` address needs xamq built with the feature `tls`";
            return Err(ErrorKind::Unsupported.because(message));
        }
        #[cfg(feature = "tls")]
        let tls = (self.tls.as_ref())
            .map(|files| crate::net::TlsAcceptor::new(&files.certificate, &files.key))
            .transpose()?;
        // Java connects only to the IPv4 address of a host that has both, such as localhost.
        let address = (&*host, port).to_socket_addrs().and_then(|addresses| {
            addresses.min_by_key(SocketAddr::is_ipv6).ok_or(std::io::ErrorKind::NotFound.into())
        });
        let address = address.map_err(|error| {
            ErrorKind::InvalidArgument.with_source("cannot resolve the host of `listen`", error)
        })?;
        match self.credentials.clone() {
            Some(Credentials { user, password }) if password.is_empty() => {
                Err(create_option_error(format!("the password of server user {user:?} is empty")))
            }
            None if !address.ip().to_canonical().is_loopback() => Err(ErrorKind::Denied.because(
                format!("the non-loopback address {address} needs a user and a password"),
            )),
            credentials => Ok(ResolvedOptions {
                address,
                #[cfg(feature = "tls")]
                tls,
                credentials,
                xa_timeout: if self.xa_timeout.is_zero() { Duration::MAX } else { self.xa_timeout },
            }),
        }
    }
}

/// Validates the `listen*` options of a store's URL. Returns `None` if `listen` is not set.
pub fn resolve_listen_options(options: &ListenOptions) -> Result<Option<ResolvedOptions>> {
    let Some(listen) = options.listen.clone() else {
        return Ok(None);
    };
    let password = match (&options.listen_password_file, &options.listen_password_env) {
        (None, None) => None,
        (Some(path), None) => Some(read_password_file(path.as_ref())?),
        // The error omits `name`, in case the password itself was given by mistake.
        (None, Some(name)) => Some(std::env::var(name).map_err(|_| {
            let message = "the variable that listen_password_env names is not set to a UTF-8 value";
            create_option_error(message)
        })?),
        (Some(_), Some(_)) => {
            let message = "listen_password_file and listen_password_env are mutually exclusive";
            return Err(create_option_error(message));
        }
    };
    let names = "listen_user and listen_password_file or listen_password_env";
    let credentials = zip_options(&options.listen_user, &password, names)?
        .map(|(user, password)| Credentials { user, password });
    let names = "listen_certificate_file and listen_key_file";
    let tls = zip_options(&options.listen_certificate_file, &options.listen_key_file, names)?
        .map(|(certificate, key)| TlsFiles { certificate: certificate.into(), key: key.into() });
    let xa_timeout = Duration::from_millis(options.listen_xa_timeout_ms);
    ServerOptions { listen, credentials, tls, xa_timeout, _non_exhaustive: () }.resolve().map(Some)
}

/// Returns both values or neither. Fails, quoting the options' `names`, if exactly one is set.
fn zip_options<T: Clone>(a: &Option<T>, b: &Option<T>, names: &str) -> Result<Option<(T, T)>> {
    if a.is_some() == b.is_some() {
        return Ok(a.clone().zip(b.clone()));
    }
    let position = if a.is_some() { "first" } else { "second" };
    Err(create_option_error(format!("{names} must be set together, got only the {position}")))
}

fn create_option_error(message: impl Into<String>) -> Error {
    ErrorKind::InvalidArgument.because(message)
}
