//! The backend for `tcp://`, `ssl://` and `failover:` URLs: a client of Classic and Artemis.
//!
//! From the socket up: a `transport` carries commands, a `broker_connection` is one login on a
//! transport, and a `connection` replaces its broker connection on failover. A `session` collects
//! sends, and messages from its consumers' `prefetch` buffers, in a `transaction`, which is sent
//! to the broker only at commit or prepare.
//!
//! Lock order: session state; consumer; connection state, branch table or write buffer; prefetch
//! buffer; history; outgoing queue; routes.

mod backend;
mod branches;
mod broker_connection;
mod command_error;
mod connection;
mod connector;
mod consumer;
mod prefetch;
mod producer;
mod session;
mod transaction;
mod transport;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

// Each module imports these with `use super::*`: the client's types, the codec, errors and locks.
use self::{backend::*, branches::*, broker_connection::*, command_error::*, connection::*};
use self::{connector::*, consumer::*, prefetch::*, producer::*, session::*};
use self::{transaction::*, transport::*};
use super::codec::*;
use crate::backend::{Backend, Credentials};
use crate::error::{Error, ErrorKind, Result};
use crate::protocol::native;
use crate::sys::sync::{Condvar, Mutex, MutexGuard};

/// Connects to the broker at `url`. `credentials` replace those in the URL.
pub fn connect(url: &str, credentials: Option<&Credentials>) -> Result<Arc<dyn Backend>> {
    let connector = Connector::from_url(url, credentials)?;
    let identity = Identity::new(None);
    // A native connection cannot move to another server, so failover uses plain OpenWire.
    let broker = if connector.is_failover {
        connector.connect_to_broker(&identity)?
    } else {
        let endpoint = &connector.endpoints[0];
        let handshake = connector.perform_handshake(endpoint, true)?;
        if handshake.options.is_native {
            let stream = handshake.stream.with_peer_address(endpoint.to_string());
            let credentials = connector.credentials.as_ref();
            return native::connect_to_server(stream, credentials, connector.get_timeout());
        }
        BrokerConnection::log_in(handshake, endpoint, &connector, &identity)?
    };
    let connection = Connection::start(connector, identity, broker)?;
    Ok(Arc::new(RemoteBackend { connection, sessions: Mutex::default() }))
}

/// Returns a number that is unique within the process, and greater than every earlier one.
fn generate_serial_number() -> u64 {
    static LAST_NUMBER: AtomicU64 = AtomicU64::new(0);
    LAST_NUMBER.fetch_add(1, Ordering::Relaxed) + 1
}

fn create_closed_error() -> Error {
    ErrorKind::Closed.because("the connection is closed")
}

fn spawn_thread(name: &str, body: impl FnOnce() + Send + 'static) -> Result<()> {
    let spawned = std::thread::Builder::new().name(name.into()).spawn(body).map(drop);
    spawned.map_err(|error| ErrorKind::Io.with_source(format!("cannot start thread {name}"), error))
}
