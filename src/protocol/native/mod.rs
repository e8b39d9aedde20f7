//! xamq's own protocol, which transmits each call of the [backend](crate::backend) traits.
//!
//! The protocol prefetches nothing and duplicates no messaging rule, so an attached process behaves
//! as if it owned the store. It runs on the Unix socket in a store's directory, and on TCP.

mod client;
pub mod frames;
mod service;

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use self::client::connect_to_server;
use self::service::serve_stream;
use crate::backend::{Backend, Credentials};
use crate::config::UrlOptions;
use crate::error::{ErrorKind, Result};
use crate::net::{Acceptor, AcceptorOptions, ListenSocket, OverflowPolicy, Stream};
use crate::sys::local_socket::{LocalListener, connect_socket};

const ACCEPTOR_OPTIONS: AcceptorOptions = AcceptorOptions {
    thread_name: "xamq-peer",
    max_connections: 4096,
    overflow: OverflowPolicy::CloseNewest,
};

/// Connects to the owner process of `directory`. Returns `ConnectionLost` if no process responds
/// within `timeout`, as while an owner process starts or exits.
pub fn attach_to_owner(
    directory: &Path,
    options: UrlOptions,
    timeout: Duration,
) -> Result<Arc<dyn Backend>> {
    let socket = connect_socket(directory, timeout).map_err(|error| {
        let kind = match error.kind() {
            io::ErrorKind::PermissionDenied => ErrorKind::Denied,
            _ => ErrorKind::ConnectionLost,
        };
        kind.with_source(format!("cannot connect to the owner's socket in {directory:?}"), error)
    })?;
    client::open_backend(Stream::from_unix(socket), None, options, timeout)
}

/// Listens in `directory`, whose lock the caller holds until it drops the returned acceptor.
/// `open_backend` creates the backend of each process that attaches.
pub fn start_attach_listener(
    directory: &Path,
    open_backend: impl Fn(UrlOptions) -> Result<Arc<dyn Backend>> + Send + Sync + 'static,
) -> io::Result<Acceptor> {
    let handler = move |stream: Arc<Stream>| serve_stream(&stream, |it| open_backend(it.options));
    let socket = ListenSocket::Unix(LocalListener::bind(directory)?);
    Acceptor::start(socket, ACCEPTOR_OPTIONS, Arc::new(handler))
}

/// The native protocol on a server's port, where a client requests it in the OpenWire handshake.
#[cfg(feature = "server")]
pub(crate) struct NativeProtocol;

#[cfg(feature = "server")]
impl crate::server::Protocol for NativeProtocol {
    fn serve_connection(&self, connection: crate::server::IncomingConnection<'_>) -> Result<()> {
        serve_stream(connection.stream, |request| {
            let login = request.login.map(|(user, password)| Credentials { user, password });
            connection.context.open_backend(login)
        });
        Ok(())
    }
}
