//! Embedded stores in the test process. Each case gets a new store.

use std::time::Duration;

use parking_lot::Mutex;
use tempfile::TempDir;
use xamq::Connection;

use crate::harness::{Feature, Store, Target, create_temp_directory, generate_unique_name};

pub const DIRECTORY: Target = Target {
    name: "directory",
    missing_features: &[],
    differences: &[],
    idle_timeout: Duration::ZERO,
    open: |options| {
        let directory = create_temp_directory();
        let url = format!("file:{}", directory.path().join("store").display());
        EmbeddedStore::open(url, options, Some(directory))
    },
};

pub const MEMORY: Target = Target {
    name: "memory",
    missing_features: &[Feature::Restart, Feature::Disk],
    differences: &[],
    idle_timeout: Duration::ZERO,
    open: |options| EmbeddedStore::open(format!("mem:{}", generate_unique_name()), options, None),
};

struct EmbeddedStore {
    url: String,
    /// Keeps the store open while a case has no connection.
    keep_alive: Mutex<Connection>,
    _directory: Option<TempDir>,
}

impl EmbeddedStore {
    fn open(mut url: String, options: &str, directory: Option<TempDir>) -> Box<dyn Store> {
        if !options.is_empty() {
            url = format!("{url}?{options}");
        }
        Box::new(Self {
            keep_alive: Connection::connect(&url).unwrap().into(),
            url,
            _directory: directory,
        })
    }
}

impl Store for EmbeddedStore {
    fn get_url(&self) -> String {
        self.url.clone()
    }

    fn restart_store(&self) {
        let mut keep_alive = self.keep_alive.lock();
        keep_alive.close();
        *keep_alive = Connection::connect(&self.url).unwrap();
    }
}
