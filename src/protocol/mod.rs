//! The wire protocols. A protocol's client implements `Backend`, and its server calls a `Backend`.

#[cfg(feature = "cli")]
pub mod http;
pub mod native;
#[cfg(any(feature = "openwire-client", feature = "server"))]
pub mod openwire;
