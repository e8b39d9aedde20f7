//! Byte streams over TCP, TLS and Unix sockets, and the acceptor that listens for them.

mod acceptor;
pub(crate) mod endpoint;
mod stream;
#[cfg(feature = "tls")]
mod tls;

pub(crate) use self::acceptor::ListenSocket;
pub use self::acceptor::{Acceptor, AcceptorOptions, OverflowPolicy};
pub use self::stream::{DeadlineStream, Stream, connect_tcp, is_timeout};
#[cfg(feature = "tls")]
pub use self::tls::{TlsAcceptor, TlsConnector};

/// Returns the UTF-8 text of the password or PEM file at `path`, without any byte order mark.
pub(crate) fn read_text_file(path: &std::path::Path) -> std::io::Result<String> {
    Ok(std::fs::read_to_string(path)?.trim_start_matches('\u{feff}').into())
}
