//! The public Rust API, which every language binding wraps: connections, sessions and consumers.

mod async_sender;
mod connect;
mod connection;
mod consumer;
mod conventions;
#[cfg(feature = "server")]
mod server;
mod session;

pub use connect::{is_network_url, parse_store_directory};
pub use connection::Connection;
pub use consumer::{Consumer, Handover};
#[cfg(feature = "server")]
pub use server::Server;
pub use session::{Mode, Session};
