//! Parses a broker's URL, and connects to the first available of its endpoints. The URL may contain
//! a password, so no error message quotes it.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::*;
use crate::backend::Credentials;
use crate::config::{RemoteOptions, split_url};
use crate::net::{self, Stream, endpoint::Endpoint};
use crate::protocol::openwire::handshake::{read_wire_format_info, write_wire_format_info};

const INITIAL_RETRY_DELAY: Duration = Duration::from_millis(10);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(500);

/// A stream on which both peers have sent their `WireFormatInfo`.
pub(super) struct Handshake {
    pub stream: Stream,
    /// The negotiated options.
    pub options: WireOptions,
    /// The bytes that were read after the broker's `WireFormatInfo`.
    pub frames: FrameBuffer,
}

/// Opens broker connections with the endpoints and options of a URL.
pub(super) struct Connector {
    pub endpoints: Vec<Endpoint>,
    pub is_failover: bool,
    pub credentials: Option<Credentials>,
    pub options: RemoteOptions,
}

impl Connector {
    /// Parses `url`. `credentials` replace its options `user` and `password`.
    pub fn from_url(url: &str, credentials: Option<&Credentials>) -> Result<Self> {
        let (location, pairs) = split_url(url);
        let (endpoints, is_failover) = parse_endpoints(location)?;
        let mut options = RemoteOptions::from_options(&pairs)?;
        if options.ca_file.is_some() && !endpoints.iter().any(|endpoint| endpoint.is_tls) {
            return Err(ErrorKind::InvalidArgument.because("option ca_file requires an ssl:// URL"));
        }
        if !is_failover && pairs.iter().any(|(name, _)| name == "reconnect_timeout_ms") {
            let message = "option reconnect_timeout_ms requires a failover: URL";
            return Err(ErrorKind::InvalidArgument.because(message));
        }
        let (user, password) = (options.user.take(), options.password.take());
        let url_credentials = (user.is_some() || password.is_some()).then(|| Credentials {
            user: user.unwrap_or_default(),
            password: password.unwrap_or_default(),
        });
        let credentials = credentials.cloned().or(url_credentials);
        Ok(Self { endpoints, is_failover, credentials, options })
    }

    pub fn get_timeout(&self) -> Duration {
        Duration::from_millis(self.options.timeout_ms.into())
    }

    /// Makes the initial connection for `identity`. Only unreachable endpoints are retried.
    pub fn connect_to_broker(&self, identity: &Identity) -> Result<Arc<BrokerConnection>> {
        let is_transient = |error: &Error| error.kind() == ErrorKind::ConnectionLost;
        self.connect_with_retries(identity, is_transient, |delay| {
            std::thread::sleep(delay);
            true
        })
    }

    /// Tries the endpoints in order; with failover, repeatedly for `reconnect_timeout_ms`. An
    /// endpoint is retried only if its last error `is_transient`. `sleep` waits between rounds, and
    /// returns false to cancel.
    pub fn connect_with_retries(
        &self,
        identity: &Identity,
        is_transient: impl Fn(&Error) -> bool,
        mut sleep: impl FnMut(Duration) -> bool,
    ) -> Result<Arc<BrokerConnection>> {
        let timeout = Duration::from_millis(self.options.reconnect_timeout_ms.into());
        let (deadline, mut delay) = (Instant::now() + timeout, INITIAL_RETRY_DELAY);
        let mut errors: Vec<Option<Error>> = vec![None; self.endpoints.len()];
        loop {
            for (endpoint, last_error) in self.endpoints.iter().zip(&mut errors) {
                if !last_error.as_ref().is_none_or(&is_transient) {
                    continue;
                }
                let log_in =
                    |handshake| BrokerConnection::log_in(handshake, endpoint, self, identity);
                match self.perform_handshake(endpoint, false).and_then(log_in) {
                    // Trying the next broker would give two connections the same client id.
                    Err(error)
                        if error.kind() == ErrorKind::InvalidClientId && !is_transient(&error) =>
                    {
                        return Err(error);
                    }
                    Err(error) => *last_error = Some(error),
                    broker => return broker,
                }
            }
            let can_retry = self.is_failover && errors.iter().flatten().any(&is_transient);
            if !can_retry || Instant::now() >= deadline || !sleep(delay) {
                let permanent_error = errors.iter().flatten().find(|error| !is_transient(error));
                let kind = permanent_error.map_or(ErrorKind::ConnectionLost, Error::kind);
                let causes = self.endpoints.iter().zip(errors.iter().flatten());
                return Err(kind.because(Vec::from_iter(causes.map(describe_cause)).join("; ")));
            }
            delay = (2 * delay).min(MAX_RETRY_DELAY);
        }
    }

    /// Connects to `endpoint`. `is_native` requests the native protocol of xamq's server.
    pub fn perform_handshake(&self, endpoint: &Endpoint, is_native: bool) -> Result<Handshake> {
        let timeout = self.get_timeout();
        let to_error = |error: io::Error| match net::is_timeout(&error) {
            true => create_unreachable_error(endpoint, format!("no response within {timeout:?}")),
            false => create_unreachable_error(endpoint, error),
        };
        let socket = net::connect_tcp(&endpoint.host, endpoint.port, timeout).map_err(to_error)?;
        let stream = match endpoint.is_tls {
            true => self.start_tls(socket, endpoint)?,
            false => Stream::from_tcp(socket).map_err(to_error)?,
        };
        let local_options = WireOptions {
            max_inactivity: timeout,
            // Classic sends no keep-alive until this delay has elapsed.
            inactivity_initial_delay: timeout / 3,
            is_native,
            ..WireOptions::default()
        };
        write_wire_format_info(&stream, &local_options).map_err(to_error)?;
        let mut frames = FrameBuffer::default();
        let peer_info = read_wire_format_info(&stream, &mut frames, timeout).map_err(to_error)?;
        Ok(Handshake { options: local_options.negotiate_options(&peer_info)?, stream, frames })
    }

    #[cfg(feature = "tls")]
    fn start_tls(&self, socket: TcpStream, endpoint: &Endpoint) -> Result<Stream> {
        let tls = net::TlsConnector::new(self.options.ca_file.as_ref().map(AsRef::as_ref))?;
        let stream = tls.connect(socket, &endpoint.host, self.get_timeout());
        stream.map_err(|error| match error.kind() {
            io::ErrorKind::InvalidData => ErrorKind::Denied.with_source(
                format!("the TLS handshake with the broker at {endpoint} failed"),
                error,
            ),
            _ => create_unreachable_error(endpoint, error),
        })
    }

    #[cfg(not(feature = "tls"))]
    fn start_tls(&self, _: TcpStream, _: &Endpoint) -> Result<Stream> {
        Err(ErrorKind::Unsupported.because("an ssl:// URL requires a build with the feature `tls`"))
    }
}

/// Returns the endpoints of `location`, and whether it is a `failover:` list.
fn parse_endpoints(location: &str) -> Result<(Vec<Endpoint>, bool)> {
    let parsed = match location.split_once(':') {
        Some((scheme, list)) if scheme.eq_ignore_ascii_case("failover") => {
            let list = list.strip_prefix("//").unwrap_or(list);
            let list = list.strip_prefix('(').and_then(|list| list.strip_suffix(')'));
            let parse = |url: &str| Endpoint::parse(url.trim());
            list.and_then(|list| Some((list.split(',').map(parse).collect::<Option<_>>()?, true)))
        }
        _ => Endpoint::parse(location).map(|endpoint| (vec![endpoint], false)),
    };
    let message = "a broker URL must be tcp://HOST:PORT, ssl://HOST:PORT or failover:(URL,URL), \
                   followed by any options; pass credentials as the options user and password";
    parsed.ok_or_else(|| ErrorKind::InvalidArgument.because(message))
}

fn create_unreachable_error(endpoint: &Endpoint, cause: impl std::fmt::Display) -> Error {
    ErrorKind::ConnectionLost.because(format!("cannot reach the broker at {endpoint}: {cause}"))
}

/// Returns the message of `error`, prefixed with `endpoint` unless the message already names it.
fn describe_cause((endpoint, error): (&Endpoint, &Error)) -> String {
    let (address, message) = (endpoint.to_string(), error.to_string());
    match message.contains(&address) {
        true => message,
        false => format!("cannot connect to the broker at {address}: {message}"),
    }
}
