//! Connecting, and reconnecting, to the store or broker of an operation.

use std::path::PathBuf;
use std::time::Instant;

use super::*;
use crate::client::{is_network_url, parse_store_directory};

/// The limit on consecutive connections that are lost within `SHORT_CONNECTION_AGE`.
const MAX_RECONNECTS: u32 = 1000;
const SHORT_CONNECTION_AGE: Duration = Duration::from_secs(1);
/// The ActiveMQ prefetch after the first, the second and any later lost connection. A response
/// queues behind the prefetched messages, so a network that keeps resetting might never deliver it.
const PREFETCH_AFTER_LOSSES: [u16; 3] = [32, 2, 0];
/// A connection that reaches this age resets the count of lost connections.
const STABLE_CONNECTION_AGE: Duration = Duration::from_secs(60);

/// The URL of a store or broker, and the credentials for it.
pub struct Endpoint {
    pub url: String,
    /// Called for each connection, so that a reconnect uses a rotated password.
    pub read_credentials: Box<dyn Fn() -> Result<Option<Credentials>>>,
}

/// Selects the behaviour for a directory that contains no store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfAbsent {
    Create,
    Fail,
}

impl Endpoint {
    pub fn is_network(&self) -> bool {
        is_network_url(&self.url)
    }

    /// Returns an identifier that, unlike the resource manager's name, is the same after a restart.
    pub fn get_stable_id(&self) -> PathBuf {
        let directory = parse_store_directory(&self.url).and_then(|path| path.canonicalize().ok());
        directory.unwrap_or_else(|| self.url.split('?').next().unwrap_or_default().into())
    }

    /// Returns the timeout after which a source counts as empty. A broker needs time to deliver.
    pub fn get_idle_timeout(&self) -> Duration {
        Duration::from_secs(self.is_network().into())
    }

    /// Connects as an operator. `loss_count` lost connections reduce the prefetch from a broker.
    pub fn connect(&self, if_absent: IfAbsent, loss_count: usize) -> Result<Connection> {
        let url = &self.url;
        let url = if url.to_ascii_lowercase().starts_with("mem:") {
            let message =
                "URL must be a directory or a broker, got a mem: store, which is lost at exit";
            return Err(Status::BadInput.to_error(message));
        } else if self.is_network() {
            let prefetch = PREFETCH_AFTER_LOSSES.iter().take(loss_count).next_back();
            let prefetch = prefetch.map(|count| format!("prefetch={count}&")).unwrap_or_default();
            // The URL's own options come last, so they take precedence. The `max_deliveries` of the
            // queue's consumers is unknown here, and a lost connection must not cause a dead
            // letter.
            let (location, options) = url.split_once('?').unwrap_or((url, ""));
            format!("{location}?{prefetch}max_deliveries=0&{options}")
        } else {
            let separator = if url.contains('?') { '&' } else { '?' };
            let create = if if_absent == IfAbsent::Fail { "&create=false" } else { "" };
            format!("{url}{separator}operator=true{create}")
        };
        Connection::connect_as(&url, (self.read_credentials)()?.as_ref())
            .map_err(|error| OperationError::from(error).into_non_retryable())
    }

    /// Runs `operation`, and runs it again on a new connection after each retryable error. This is
    /// routine: the owner process of a directory may be another command, which exits when done.
    pub fn run_with_reconnect<T>(
        &self,
        if_absent: IfAbsent,
        mut operation: impl FnMut(&Connection) -> Result<T>,
    ) -> Result<T> {
        let (mut reconnect_count, mut loss_count) = (0, 0);
        loop {
            let start = Instant::now();
            match operation(&self.connect(if_absent, loss_count)?) {
                Err(error) if error.is_retryable && reconnect_count < MAX_RECONNECTS => {}
                result => return result,
            }
            let age = start.elapsed();
            reconnect_count = if age >= SHORT_CONNECTION_AGE { 0 } else { reconnect_count + 1 };
            loss_count = if age >= STABLE_CONNECTION_AGE { 0 } else { loss_count + 1 };
        }
    }
}
