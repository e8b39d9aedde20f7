//! A store that `xamq serve` owns, accessed in three ways. Each case gets a new store.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::activemq::{ARTEMIS, ENDED_BRANCHES, list_missing_features};
use crate::harness::Feature::*;
use crate::harness::{Store, Target, create_temp_directory};

const NO_BACKUP: &str = "a client on the network may not specify paths on the server";

pub const ATTACHED: Target = Target {
    name: "attached",
    missing_features: &[Bulk],
    differences: &[],
    idle_timeout: Duration::ZERO,
    open: |options| ServedStore::open(options, |store_url, _| store_url.into()),
};

pub const SERVED: Target = Target {
    name: "served",
    differences: &[
        ("backup_includes_queues_subscriptions_and_prepared_branches", NO_BACKUP),
        ("backup_under_load_is_consistent_snapshot", NO_BACKUP),
        ("backup_rejects_non_empty_directory", NO_BACKUP),
    ],
    open: |options| ServedStore::open(options, |_, address| address.into()),
    ..ATTACHED
};

/// With `failover:` the client uses plain OpenWire, so it treats the server like Classic.
pub const SERVED_WITH_FAILOVER: Target = Target {
    name: "served_with_failover",
    missing_features: list_missing_features![NoPrefetch, Delay],
    differences: ENDED_BRANCHES,
    idle_timeout: ARTEMIS.idle_timeout,
    open: |options| ServedStore::open(options, |_, address| format!("failover:({address})")),
};

/// Builds the client URL from the store's URL and the server's address.
type UrlBuilder = fn(&str, &str) -> String;

struct ServedStore {
    store_url: String,
    build_url: UrlBuilder,
    server: Mutex<Option<Server>>,
    _directory: TempDir,
}

impl ServedStore {
    fn open(options: &str, build_url: UrlBuilder) -> Box<dyn Store> {
        let directory = create_temp_directory();
        let served = Self {
            store_url: format!("file:{}/store?{options}", directory.path().display()),
            build_url,
            server: Mutex::default(),
            _directory: directory,
        };
        served.restart_store();
        Box::new(served)
    }
}

impl Store for ServedStore {
    fn get_url(&self) -> String {
        let server = self.server.lock();
        (self.build_url)(&self.store_url, &server.as_ref().unwrap().address)
    }

    fn restart_store(&self) {
        let mut server = self.server.lock();
        *server = None;
        *server = Some(Server::start(&self.store_url));
    }
}

/// A server process that is killed on drop, so each restart is a crash.
struct Server {
    process: Child,
    address: String,
}

impl Server {
    fn start(store_url: &str) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_xamq"));
        command.args(["serve", store_url, "--listen", "tcp://127.0.0.1:0"]);
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
        let line = lines.next().expect("the server starts").unwrap();
        let address = line.rsplit(' ').next().unwrap().into();
        Self { process, address }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
