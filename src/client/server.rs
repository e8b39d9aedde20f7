//! The public API for serving a store over the network.

use std::fmt;
use std::net::SocketAddr;

use super::connect::{is_network_url, open_store};
use crate::backend::create_owner_only_error;
use crate::error::{ErrorKind, Result};
use crate::server::{Listener, ServerOptions};
use crate::store::{StoreHandle, StoreRole};

/// An OpenWire server for ActiveMQ clients and xamq clients. Dropping it waits for the running
/// commands to finish, and closes its connections.
pub struct Server {
    listener: Listener,
    /// Keeps the store open until `listener` has stopped.
    _store: StoreHandle,
}

impl Server {
    /// Opens the store at `store_url` and starts listening. Fails if another process owns the store.
    pub fn start(store_url: &str, options: &ServerOptions) -> Result<Self> {
        let resolved = options.resolve()?;
        if is_network_url(store_url) {
            return Err(create_owner_only_error("serve a broker URL"));
        }
        let StoreRole::Owner(store) = open_store(store_url)? else {
            let path = super::parse_store_directory(store_url).unwrap_or_default();
            let message = format!("cannot serve {path:?}: another process owns the store");
            return Err(ErrorKind::InUse.because(message));
        };
        Ok(Self { listener: store.start_listener(resolved)?, _store: store })
    }

    /// Returns the bound address. For port 0, it has the port that the system assigned.
    pub fn listen_address(&self) -> SocketAddr {
        self.listener.local_addr()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Server");
        fields.field("listen_address", &self.listen_address()).finish_non_exhaustive()
    }
}
