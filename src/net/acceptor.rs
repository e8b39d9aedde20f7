//! The accept loop of every TCP and Unix socket listener. Each connection gets a thread.

use std::collections::BTreeMap;
use std::io;
use std::net::{Shutdown, TcpListener};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use socket2::SockRef;

use super::Stream;
use crate::sys::close_on_fork::CloseOnFork;
use crate::sys::local_socket::LocalListener;
use crate::sys::sync::{Condvar, Mutex};

const BACKLOG: i32 = 4096;
/// The delay after a failed accept, as when the process is out of descriptors or threads.
const RETRY_DELAY: Duration = Duration::from_millis(50);
/// How long a stopping acceptor waits for peers to read their last responses.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct AcceptorOptions {
    /// The name of each connection's thread.
    pub thread_name: &'static str,
    pub max_connections: usize,
    pub overflow: OverflowPolicy,
}

/// Selects the connection to close when one more than `max_connections` is accepted.
#[derive(Clone, Copy)]
pub enum OverflowPolicy {
    CloseNewest,
    CloseOldest,
}

/// A listening socket and its connections. Dropping it stops accepting, lets each handler
/// respond to the requests already received, and waits until every handler has returned.
pub struct Acceptor {
    shared: Arc<AcceptorState>,
    thread: Option<JoinHandle<()>>,
}

pub(crate) enum ListenSocket {
    Tcp(CloseOnFork<TcpListener>),
    Unix(LocalListener),
}

type Handler = dyn Fn(Arc<Stream>) + Send + Sync;

struct AcceptorState {
    socket: ListenSocket,
    options: AcceptorOptions,
    connections: Mutex<ConnectionTable>,
    slot_released: Condvar,
}

#[derive(Default)]
struct ConnectionTable {
    /// The open streams, keyed by a number that increases with each accepted connection.
    streams: BTreeMap<u64, Arc<Stream>>,
    is_stopping: bool,
}

impl Acceptor {
    /// Starts a thread that calls `handler`, on a new thread, for each connection to `listener`.
    pub fn start_tcp(
        listener: TcpListener,
        options: AcceptorOptions,
        handler: impl Fn(Arc<Stream>) + Send + Sync + 'static,
    ) -> io::Result<Self> {
        SockRef::from(&listener).listen(BACKLOG)?;
        Self::start(ListenSocket::Tcp(CloseOnFork::new(listener)), options, Arc::new(handler))
    }

    /// Like [`Acceptor::start_tcp`], for any kind of `socket`.
    pub(crate) fn start(
        socket: ListenSocket,
        options: AcceptorOptions,
        handler: Arc<Handler>,
    ) -> io::Result<Self> {
        let (connections, slot_released) = Default::default();
        let shared = Arc::new(AcceptorState { socket, options, connections, slot_released });
        let mut acceptor = Self { shared: shared.clone(), thread: None };
        // A panic, as in the application's logger, must not leave the socket unserved.
        let run_loop = move || catch_unwind(AssertUnwindSafe(|| shared.run_accept_loop(&handler)));
        let builder = thread::Builder::new().name("xamq-accept".into());
        acceptor.thread = Some(builder.spawn(move || while run_loop().is_err() {})?);
        Ok(acceptor)
    }
}

impl Drop for Acceptor {
    fn drop(&mut self) {
        let AcceptorState { socket, connections, slot_released, .. } = &*self.shared;
        connections.lock().is_stopping = true;
        // Closing the socket interrupts the blocked accept call.
        match socket {
            ListenSocket::Tcp(listener) => _ = SockRef::from(listener).shutdown(Shutdown::Both),
            ListenSocket::Unix(listener) => listener.close(),
        }
        let _ = self.thread.take().map(JoinHandle::join);
        // On a Unix socket, each request is now either read and answered, or fails as the peer
        // writes it. So no attached process is left with an unknown commit outcome.
        let mut table = connections.lock();
        let has_connections = |table: &mut ConnectionTable| !table.streams.is_empty();
        table.streams.values().for_each(|stream| stream.stop_reading());
        slot_released.wait_while_for(&mut table, has_connections, SHUTDOWN_TIMEOUT);
        table.streams.values().for_each(|stream| stream.shutdown());
        slot_released.wait_while(&mut table, has_connections);
    }
}

impl AcceptorState {
    fn run_accept_loop(self: &Arc<Self>, handler: &Arc<Handler>) {
        let mut is_failing = false;
        loop {
            let stream = match &self.socket {
                ListenSocket::Tcp(listener) => listener.accept().and_then(|(socket, address)| {
                    Ok(Stream::from_tcp(socket)?.with_peer_address(address.to_string()))
                }),
                ListenSocket::Unix(listener) => listener.accept().map(Stream::from_unix),
            };
            if self.connections.lock().is_stopping {
                return;
            }
            let result = stream.and_then(|stream| self.spawn_handler(stream, handler.clone()));
            if let Err(error) = &result {
                if !is_failing {
                    log::warn!("accept failed, retrying every {RETRY_DELAY:?}: {error}");
                }
                thread::sleep(RETRY_DELAY);
            }
            is_failing = result.is_err();
        }
    }

    fn spawn_handler(self: &Arc<Self>, stream: Stream, handler: Arc<Handler>) -> io::Result<()> {
        let AcceptorOptions { thread_name, max_connections, overflow } = self.options;
        let is_full = |table: &mut ConnectionTable| table.streams.len() >= max_connections;
        let mut table = self.connections.lock();
        if is_full(&mut table) {
            if let OverflowPolicy::CloseNewest = overflow {
                let peer = stream.peer_address().unwrap_or("a local process");
                log::warn!("refused {peer}: the limit of {max_connections} connections is reached");
                return Ok(());
            }
            table.streams.values().take(1).for_each(|oldest| oldest.shutdown());
            self.slot_released.wait_while(&mut table, is_full);
        }
        let number = table.streams.last_key_value().map_or(0, |(last, _)| last + 1);
        let stream = table.streams.entry(number).or_insert(stream.into()).clone();
        drop(table);
        let slot = ConnectionSlot { acceptor: self.clone(), number };
        let run_handler = move || {
            // `handler` may keep a store open, so it is dropped before `slot`, also on a panic.
            let (_slot, handler) = (slot, handler);
            handler(stream);
        };
        thread::Builder::new().name(thread_name.into()).spawn(run_handler).map(drop)
    }
}

/// Guard that removes connection `number` from the table on drop.
struct ConnectionSlot {
    acceptor: Arc<AcceptorState>,
    number: u64,
}

impl Drop for ConnectionSlot {
    fn drop(&mut self) {
        self.acceptor.connections.lock().streams.remove(&self.number);
        self.acceptor.slot_released.notify_all();
    }
}
