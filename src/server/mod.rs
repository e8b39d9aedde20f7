//! The parts of the network server that do not depend on a wire protocol.

pub mod connection_registry;
mod listener;
mod options;
pub mod prefetch;
pub mod transaction;
pub mod worker_pool;

pub use self::listener::{Connector, IncomingConnection, Listener, Protocol, ServerContext};
pub use self::options::{ResolvedOptions, ServerOptions, TlsFiles, resolve_listen_options};
