//! OpenWire, the protocol of ActiveMQ: its codec, client and server.

#[cfg(feature = "openwire-client")]
pub mod client;
pub mod codec;
mod error_code;
mod handshake;
#[cfg(feature = "server")]
pub mod server;
