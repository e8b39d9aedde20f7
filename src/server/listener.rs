//! Accepts TCP connections, terminates TLS, and selects a protocol by a client's first bytes.

use std::io::{self, Read};
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::ResolvedOptions;
use crate::backend::{Backend, Credentials};
use crate::error::{ErrorKind, Result};
use crate::net::{Acceptor, AcceptorOptions, DeadlineStream, OverflowPolicy, Stream};
use crate::security::verify_credentials;

const ACCEPTOR_OPTIONS: AcceptorOptions = AcceptorOptions {
    thread_name: "xamq-serve",
    max_connections: 10_000,
    overflow: OverflowPolicy::CloseNewest,
};
/// Applies to the TLS handshake, and then again to the protocol's handshake.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// Opens a backend connection to the served store.
pub type Connector = Box<dyn Fn() -> Result<Arc<dyn Backend>> + Send + Sync>;

/// The server's side of a wire protocol.
pub trait Protocol: Send + Sync {
    /// Returns whether the non-empty `_first_bytes` of a connection belong to this protocol.
    /// The default suits a protocol that is negotiated in another protocol's handshake.
    fn matches_prefix(&self, _first_bytes: &[u8]) -> bool {
        false
    }
    /// Serves `connection` until it ends. An error is only logged.
    fn serve_connection(&self, connection: IncomingConnection<'_>) -> Result<()>;
}

/// A connection whose protocol handshake has not completed.
pub struct IncomingConnection<'a> {
    pub context: &'a ServerContext,
    pub stream: &'a Arc<Stream>,
    /// The bytes already read from `stream`.
    pub first_bytes: &'a [u8],
    /// The time that remains for the protocol's handshake.
    pub handshake_timeout: Duration,
}

/// The state that all connections of one server share.
pub struct ServerContext {
    pub options: ResolvedOptions,
    connector: Connector,
    protocols: Vec<Box<dyn Protocol>>,
    is_stopping: AtomicBool,
}

impl ServerContext {
    /// Authenticates a client by its `offered` credentials, and opens its backend.
    pub fn open_backend(&self, offered: Option<Credentials>) -> Result<Arc<dyn Backend>> {
        if let Some(expected) = &self.options.credentials {
            verify_credentials(offered.as_ref(), expected)?;
        }
        (self.connector)()
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::Relaxed)
    }

    fn serve_stream(&self, stream: Arc<Stream>) -> Result<(), Box<dyn std::error::Error>> {
        #[cfg(feature = "tls")]
        let stream = match &self.options.tls {
            Some(tls) => Arc::new(tls.accept(stream, HANDSHAKE_TIMEOUT)?),
            None => stream,
        };
        let (mut input, mut buffer) = (DeadlineStream::new(&stream, HANDSHAKE_TIMEOUT), [0; 4096]);
        let first_bytes = loop {
            match input.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) => return Err("the client disconnected before its handshake".into()),
                size => break &buffer[..size?],
            }
        };
        let protocol = self.protocols.iter().find(|protocol| protocol.matches_prefix(first_bytes));
        let protocol = protocol.ok_or_else(|| {
            let byte = first_bytes[0];
            format!(
                "no protocol starts with byte {byte:#04x}: check that both peers use TLS or neither"
            )
        })?;
        let (context, stream, handshake_timeout) = (self, &stream, input.get_remaining_time()?);
        let connection = IncomingConnection { context, stream, first_bytes, handshake_timeout };
        Ok(protocol.serve_connection(connection)?)
    }
}

/// A running server. Dropping it waits for the running commands, and closes all connections.
pub struct Listener {
    context: Arc<ServerContext>,
    local_addr: SocketAddr,
    _acceptor: Acceptor,
}

impl Listener {
    /// Binds `options.address`, and serves `protocols` on background threads.
    pub fn start(
        options: ResolvedOptions,
        connector: Connector,
        protocols: Vec<Box<dyn Protocol>>,
    ) -> Result<Self> {
        let (address, is_stopping) = (options.address, AtomicBool::new(false));
        let context = Arc::new(ServerContext { options, connector, protocols, is_stopping });
        let shared = context.clone();
        let handler = move |stream: Arc<Stream>| {
            let peer = stream.peer_address().unwrap_or_default();
            match shared.serve_stream(stream.clone()) {
                Ok(()) => log::debug!("client {peer} disconnected"),
                Err(error) => log::info!("closed the connection of {peer}: {error}"),
            }
        };
        let listener = TcpListener::bind(address).and_then(|socket| {
            let local_addr = socket.local_addr()?;
            let _acceptor = Acceptor::start_tcp(socket, ACCEPTOR_OPTIONS, handler)?;
            log::info!("listening for clients on {local_addr}");
            Ok(Self { context, local_addr, _acceptor })
        });
        listener.map_err(|error| {
            let is_in_use = error.kind() == io::ErrorKind::AddrInUse;
            let kind = if is_in_use { ErrorKind::InUse } else { ErrorKind::Io };
            kind.with_source(format!("cannot listen on {address}"), error)
        })
    }

    /// Returns the bound address, with the port that the system assigned if 0 was requested.
    pub fn local_addr(&self) -> SocketAddr {
        self.local_addr
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.context.is_stopping.store(true, Ordering::SeqCst);
    }
}
