//! The resources of one trial: a store, a name prefix and connections.

use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::TempDir;
use xamq::{Connection, Destination, MessageId, Mode, Xid};

use super::{Client, Feature, Scope, Store, Target};

pub struct Fixture {
    target: &'static Target,
    scope: Scope,
    prefix: String,
    connections: Mutex<Vec<Arc<Connection>>>,
    store: Box<dyn Store>,
}

impl Fixture {
    pub(super) fn new(target: &'static Target, options: &str, scope: Scope) -> Self {
        Self {
            target,
            scope,
            prefix: generate_unique_name(),
            connections: Mutex::default(),
            store: (target.open)(options),
        }
    }

    pub fn has_feature(&self, feature: Feature) -> bool {
        self.target.has_feature(feature)
    }

    /// Returns `name` with a prefix that is unique to this trial.
    pub fn qualify_name(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    pub fn get_queue(&self, name: &str) -> Destination {
        self.qualify_name(name).parse().unwrap()
    }

    pub fn get_topic(&self, name: &str) -> Destination {
        format!("topic://{}", self.qualify_name(name)).parse().unwrap()
    }

    /// Opens an `AutoAcknowledge` session on a new connection, which uses the trial's scope.
    pub fn create_client(&self) -> Client {
        self.create_client_in_mode(Mode::AutoAcknowledge)
    }

    pub fn create_client_in_mode(&self, mode: Mode) -> Client {
        self.create_client_on(self.open_connection(), mode)
    }

    /// Creates a client like [`Fixture::create_client`], whose connection has `client_id`.
    pub fn create_client_with_id(&self, client_id: &str) -> Client {
        let connection = self.open_connection();
        connection.set_client_id(&self.qualify_name(client_id)).unwrap();
        self.create_client_on(connection, Mode::AutoAcknowledge)
    }

    pub fn create_client_on(&self, connection: Arc<Connection>, mode: Mode) -> Client {
        Client::new(connection, mode, self.scope, self.target.idle_timeout)
    }

    pub fn open_connection(&self) -> Arc<Connection> {
        let connection = Arc::new(Connection::connect(&self.store.get_url()).unwrap());
        self.connections.lock().push(connection.clone());
        connection
    }

    /// Closes every connection of the case, then stops and starts the store.
    pub fn restart_store(&self) {
        self.connections.lock().drain(..).for_each(|c| c.close());
        self.store.restart_store();
    }

    /// Restarts the store if the target supports it. The case must pass either way.
    pub fn restart_if_supported(&self) {
        if self.has_feature(Feature::Restart) {
            self.restart_store();
        }
    }
}

pub fn generate_unique_name() -> String {
    format!("t{:016x}", MessageId::random().0 as u64)
}

pub fn generate_xid() -> Xid {
    Xid::new(1, generate_unique_name().as_bytes(), b"branch").unwrap()
}

/// Creates a directory under the build directory, because the system's temporary directory may be a
/// tmpfs.
pub fn create_temp_directory() -> TempDir {
    TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}
