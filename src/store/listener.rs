//! The network listener of a store. No other module of `store` depends on the server.

use super::{Store, StoreHandle};
use crate::config::{OptionScope, StoreConfig};
use crate::error::{ErrorKind, Result};
use crate::protocol::native::NativeProtocol;
use crate::protocol::openwire::server::OpenWireProtocol;
use crate::server::{Connector, Listener, ResolvedOptions, resolve_listen_options};

/// Validates the listen options of `config`. Returns `None` if they request no listener.
pub(super) fn resolve_options(config: &StoreConfig) -> Result<Option<ResolvedOptions>> {
    if config.listen.listen.is_none()
        && let Some((name, _)) = config.url_options.iter().find(|it| it.0.starts_with("listen_"))
    {
        let message = format!("the listen_* options need the option listen, got {name} without it");
        return Err(ErrorKind::InvalidArgument.because(message));
    }
    resolve_listen_options(&config.listen)
}

impl Store {
    /// Applies the listen options of a later connection in this process. They may start a listener
    /// if there is none, and must otherwise match the options that started it.
    pub(super) fn apply_listen_options(&self, config: &StoreConfig) -> Result<()> {
        let listeners = self.listeners.lock();
        let Some((_, current)) = listeners.as_ref().and_then(|it| it.network.as_ref()) else {
            drop(listeners);
            return self.start_network_listener(resolve_options(config)?, config);
        };
        let mut requested = current.clone();
        for (name, value) in &config.url_options {
            requested.set_option(name, value)?;
        }
        // The values are not quoted, because an address may contain a password.
        let Some((name, ..)) = current.find_difference(&requested) else { return Ok(()) };
        Err(ErrorKind::InvalidArgument.because(format!(
            "option {name} conflicts with the options of the listener of store {}",
            self.location
        )))
    }

    /// Starts the listener that the store owns, if `config` has been `resolved` to one.
    pub(super) fn start_network_listener(
        &self,
        resolved: Option<ResolvedOptions>,
        config: &StoreConfig,
    ) -> Result<()> {
        if let (Some(resolved), Some(listeners)) = (resolved, &mut *self.listeners.lock()) {
            let listener = self.start_listener(resolved)?;
            self.broker.listen_address.get_or_init(|| listener.local_addr());
            listeners.network = Some((listener, config.listen.clone()));
        }
        Ok(())
    }

    /// Starts a listener whose connections do not keep the store open.
    fn start_listener(&self, options: ResolvedOptions) -> Result<Listener> {
        let broker = self.broker.clone();
        let connector: Connector = Box::new(move || broker.connect(()));
        let openwire = OpenWireProtocol::new(&connector, Box::new(NativeProtocol))?;
        Listener::start(options, connector, vec![Box::new(openwire)])
    }
}

impl StoreHandle {
    /// Starts a listener that the caller owns, and must drop before this handle.
    pub fn start_listener(&self, options: ResolvedOptions) -> Result<Listener> {
        self.get_store().start_listener(options)
    }
}
