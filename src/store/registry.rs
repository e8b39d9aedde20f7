//! The process-wide registry, which lets all connections to one location share one [`Store`].

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::Store;
use crate::backend::Backend;
use crate::collections::prune_map_if_full;
use crate::config::StoreConfig;
use crate::error::{ErrorKind, Result};
use crate::journal::{Directory, Disk, MANIFEST, MemoryDisk};
use crate::sys::file::{FileId, get_file_id};
use crate::sys::process_local::ProcessLocal;
use crate::sys::sync::Mutex;

/// The current store of one location. It is locked while that store opens or closes, so a new
/// connection waits for a closing store, and other locations are not blocked.
type Slot = Mutex<Weak<Store>>;

static REGISTRY: ProcessLocal<Mutex<HashMap<StoreKey, Weak<Slot>>>> = ProcessLocal::new();

/// Keeps a store open. Dropping the last handle closes the store.
pub struct StoreHandle {
    slot: Arc<Slot>,
    /// `None` only during `drop`.
    store: Option<Arc<Store>>,
}

impl StoreHandle {
    /// Returns a handle to the store at `location`, and opens the store if necessary. Returns
    /// `None` if another process owns it.
    pub(super) fn try_acquire(
        location: &StoreLocation,
        config: &StoreConfig,
    ) -> Result<Option<Self>> {
        let slot = find_or_create_slot(location.resolve_key(config.connection.create)?);
        let mut current = slot.lock();
        let store = match current.upgrade() {
            Some(store) if store.broker.check_running().is_ok() => {
                store.apply_options(config)?;
                store
            }
            failed => {
                // A failed store is replaced. Its remaining connections keep returning its error.
                failed.inspect(|store| store.close());
                let Some(disk) = location.try_lock_disk(config.connection.create)? else {
                    return Ok(None);
                };
                Arc::new(Store::open(location, disk, config)?)
            }
        };
        *current = Arc::downgrade(&store);
        drop(current);
        Ok(Some(Self { slot, store: Some(store) }))
    }

    /// Opens a connection that keeps this handle until the connection closes.
    pub fn into_connection(self) -> Result<Arc<dyn Backend>> {
        self.get_store().broker.clone().connect(self)
    }

    pub(super) fn get_store(&self) -> &Store {
        self.store.as_ref().expect("`store` is set until the handle is dropped")
    }
}

impl Drop for StoreHandle {
    fn drop(&mut self) {
        let _guard = self.slot.lock();
        self.store = None;
    }
}

fn find_or_create_slot(key: StoreKey) -> Arc<Slot> {
    let mut registry = REGISTRY.get().lock();
    registry.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
        let slot = Arc::default();
        prune_map_if_full(&mut registry, |slot| slot.strong_count() > 0);
        registry.insert(key, Arc::downgrade(&slot));
        slot
    })
}

/// The location that a store's URL specifies.
#[derive(Clone)]
pub enum StoreLocation {
    Directory(PathBuf),
    Memory(String),
}

/// Identifies a store independently of the spelling of its path.
#[derive(PartialEq, Eq, Hash)]
enum StoreKey {
    Directory(FileId),
    Memory(String),
}

impl StoreLocation {
    /// Returns the registry key. If `may_create` is set, creates a missing directory first.
    fn resolve_key(&self, may_create: bool) -> Result<StoreKey> {
        let path = match self {
            Self::Memory(name) => return Ok(StoreKey::Memory(name.clone())),
            Self::Directory(path) => path,
        };
        if may_create {
            Directory::create(path)?;
        } else if matches!(path.join(MANIFEST).try_exists(), Ok(false)) {
            return Err(ErrorKind::InvalidArgument.because(format!("there is no store in {self}")));
        }
        let key = path.metadata().map(|metadata| StoreKey::Directory(get_file_id(&metadata)));
        key.map_err(|error| ErrorKind::Io.with_source(format_args!("cannot open {self}"), error))
    }

    /// Acquires exclusive access to the disk. Returns `None` if another process holds its lock.
    fn try_lock_disk(&self, may_create: bool) -> Result<Option<Arc<dyn Disk>>> {
        match self {
            Self::Memory(_) if may_create => Ok(Some(Arc::new(MemoryDisk::default()))),
            Self::Memory(name) => Err(ErrorKind::InvalidArgument
                .because(format!("there is no store {name:?} in memory, and create=false"))),
            Self::Directory(path) => Ok(Directory::try_lock(path)?.map(|disk| Arc::new(disk) as _)),
        }
    }
}

/// Formats the path or name quoted and escaped, for errors and logs.
impl fmt::Display for StoreLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(path) => write!(f, "{path:?}"),
            Self::Memory(name) => write!(f, "mem:{name:?}"),
        }
    }
}
