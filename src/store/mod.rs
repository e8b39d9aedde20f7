//! The stores that this process owns, and the choice between owning a store and attaching to it.
//!
//! Lock order: a registry slot, then `Store::listeners`, then the broker's locks. The registry's
//! table is a leaf.

#[cfg(feature = "server")]
mod listener;
mod registry;

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

pub use self::registry::{StoreHandle, StoreLocation};
use crate::backend::Backend;
use crate::broker::{Broker, SystemClock};
use crate::config::{ListenOptions, OptionScope, StoreConfig, StoreOptions, UrlOptions};
use crate::error::{ErrorKind, Result};
use crate::journal::{Disk, Geometry};
use crate::net::Acceptor;
use crate::protocol::native::{attach_to_owner, start_attach_listener};
use crate::sys::sync::Mutex;

const MIN_RETRY_DELAY: Duration = Duration::from_micros(500);
const MAX_RETRY_DELAY: Duration = Duration::from_millis(50);

/// The role of this process for one store. The holder of a directory's lock is its owner.
pub enum StoreRole {
    Owner(StoreHandle),
    /// A connection to the owner process.
    Attached(Arc<dyn Backend>),
}

/// Opens the store at `location`, or attaches to its owner process. An owner has no socket while it
/// opens or closes the store, so the two are retried alternately until `attach_timeout_ms`.
pub fn open_store(location: &StoreLocation, url_options: &UrlOptions) -> Result<StoreRole> {
    let config = StoreConfig::from_options(url_options)?;
    #[cfg(not(feature = "server"))]
    if let Some((name, _)) = url_options.iter().find(|(name, _)| name.starts_with("listen")) {
        let message = format!("option {name} needs the Cargo feature server");
        return Err(ErrorKind::Unsupported.because(message));
    }
    let timeout = Duration::from_millis(config.connection.attach_timeout_ms);
    let (start, mut retry_delay) = (Instant::now(), MIN_RETRY_DELAY);
    loop {
        if let Some(handle) = StoreHandle::try_acquire(location, &config)? {
            return Ok(StoreRole::Owner(handle));
        }
        let StoreLocation::Directory(directory) = location else {
            unreachable!("no other process can own a mem: store");
        };
        match attach_to_owner(directory, url_options.clone(), timeout) {
            // An owner with conflicting options may be a short-lived command.
            Err(error)
                if matches!(error.kind(), ErrorKind::ConnectionLost | ErrorKind::InUse)
                    && start.elapsed() < timeout => {}
            result => return result.map(StoreRole::Attached),
        }
        thread::sleep(retry_delay);
        retry_delay = MAX_RETRY_DELAY.min(2 * retry_delay);
    }
}

/// A store that this process owns: its broker, with the broker's threads, and its listeners. It
/// closes when its last [`StoreHandle`] is dropped.
struct Store {
    location: StoreLocation,
    broker: Arc<Broker>,
    options: StoreOptions,
    /// `None` once the store is closed.
    listeners: Mutex<Option<Listeners>>,
}

/// The listeners of a store, in the order in which they stop.
#[derive(Default)]
struct Listeners {
    /// Accepts attached processes.
    _local: Option<Acceptor>,
    /// Accepts network clients, with the options that started it.
    #[cfg(feature = "server")]
    network: Option<(crate::server::Listener, ListenOptions)>,
}

impl Store {
    /// Recovers the store on `disk`, and starts its threads and listeners.
    fn open(location: &StoreLocation, disk: Arc<dyn Disk>, config: &StoreConfig) -> Result<Self> {
        // Invalid listen options must fail before anything is written to `disk`.
        #[cfg(feature = "server")]
        let resolved = listener::resolve_options(config)?;
        let options =
            StoreOptions { opened_by_operator: config.connection.operator, ..config.store };
        let geometry = Geometry::from_quota(options.max_disk_bytes);
        let clock = Arc::new(SystemClock::default());
        let broker = Broker::open(disk, geometry, options.clone(), clock)?;
        let _local = start_local_listener(location, &broker, &options);
        let listeners = Mutex::new(Some(Listeners { _local, ..Listeners::default() }));
        let store = Self { location: location.clone(), broker, options, listeners };
        store.broker.start_threads()?;
        #[cfg(feature = "server")]
        store.start_network_listener(resolved, config)?;
        Ok(store)
    }

    /// Applies the options of a later connection in this process.
    fn apply_options(&self, config: &StoreConfig) -> Result<()> {
        let kind = ErrorKind::InvalidArgument;
        check_options_match(&self.location, &self.options, &config.url_options, kind)?;
        #[cfg(feature = "server")]
        self.apply_listen_options(config)?;
        Ok(())
    }

    /// Stops the listeners, then closes the broker. Idempotent.
    fn close(&self) {
        if let Some(listeners) = self.listeners.lock().take() {
            drop(listeners);
            self.broker.close();
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.close();
    }
}

/// Starts the listener through which other processes attach. Returns `None` for a `mem:` store, or
/// if the socket cannot be created, in which case the store serves only its owner.
fn start_local_listener(
    location: &StoreLocation,
    broker: &Arc<Broker>,
    options: &StoreOptions,
) -> Option<Acceptor> {
    let StoreLocation::Directory(directory) = location else { return None };
    let (location, broker, options) = (location.clone(), broker.clone(), options.clone());
    let connect = move |url_options: UrlOptions| {
        if url_options.iter().any(|(name, _)| name == "listen") {
            return Err(ErrorKind::InUse.because(format!(
                "another process owns store {location}, and only its owner can use option listen"
            )));
        }
        check_options_match(&location, &options, &url_options, ErrorKind::InUse)?;
        broker.connect(())
    };
    start_attach_listener(directory, connect)
        .inspect_err(|error| log::warn!("no other process can attach to {directory:?}: {error}"))
        .ok()
}

/// Fails with `kind` if `url_options` sets a store option to a value other than its `current` one.
/// Other option names are ignored.
fn check_options_match(
    location: &StoreLocation,
    current: &StoreOptions,
    url_options: &UrlOptions,
    kind: ErrorKind,
) -> Result<()> {
    let mut requested = current.clone();
    for (name, value) in url_options {
        requested.set_option(name, value)?;
        requested.redelivery.set_option(name, value)?;
    }
    let difference = (current.find_difference(&requested))
        .or_else(|| current.redelivery.find_difference(&requested.redelivery));
    let Some((name, current, requested)) = difference else { return Ok(()) };
    let current = current.replace(&u64::MAX.to_string(), "none");
    Err(kind.because(format!(
        "option {name}={requested} conflicts with {name}={current} of store {location}"
    )))
}
