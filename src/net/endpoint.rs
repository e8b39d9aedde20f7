//! The network address of a broker: `tcp://HOST:PORT` or `ssl://HOST:PORT`.

use std::fmt;

use url::{Host, Url};

pub struct Endpoint {
    pub is_tls: bool,
    pub host: String,
    pub port: u16,
}

impl Endpoint {
    /// Parses `text`. Returns `None` if it is malformed, or has credentials, a path or a query.
    pub fn parse(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let (is_tls, default_port) = match url.scheme() {
            "tcp" => (false, 61616),
            "ssl" => (true, 61617),
            _ => return None,
        };
        if !matches!(url.path(), "" | "/") || text.contains(['@', '?', '#']) {
            return None;
        }
        let host = match url.host()? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        };
        Some(Self { is_tls, host, port: url.port().unwrap_or(default_port) })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port, .. } = self;
        match host.contains(':') {
            true => write!(f, "[{host}]:{port}"),
            false => write!(f, "{host}:{port}"),
        }
    }
}
