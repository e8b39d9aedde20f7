//! A connection: its sessions, and the operations that need no session.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};
use std::{fmt, mem};

use foldhash::HashMap;

use super::conventions::merge_options;
use super::session::{Mode, Session, SessionCore};
use crate::backend::{Backend, BranchReport, Browser, ConsumerOptions, Credentials, Statistics};
use crate::collections::prune_vec_if_full;
use crate::error::{ErrorKind, Result};
use crate::limits::NAME_BYTES;
use crate::message::{Destination, DestinationKind, check_name};
use crate::sys::sync::Mutex;
use crate::xa::{Outcome, Phases, Vote, XaResult, Xid};

/// A connection to a store or broker. It is thread-safe, and dropping it closes it.
pub struct Connection(Arc<ConnectionCore>);

pub(super) struct ConnectionCore {
    pub backend: Arc<dyn Backend>,
    /// Whether `backend` is an xamq store, rather than a plain OpenWire broker.
    pub is_store: bool,
    pub is_delivering: AtomicBool,
    client_id: Mutex<Option<String>>,
    failure: Arc<FailureWatch>,
    /// The waker of the last [`Connection::poll_failure`] call.
    failure_waker: Mutex<Option<Arc<Waker>>>,
    /// The open sessions, keyed by memory address. `None` once the connection is closed.
    sessions: Mutex<Option<HashMap<usize, Weak<SessionCore>>>>,
}

impl Connection {
    /// Connects to `url`: a directory, `mem:NAME`, or a broker's `tcp://`, `ssl://` or `failover:`
    /// URL. Delivery is started on the new connection.
    pub fn connect(url: &str) -> Result<Self> {
        Self::connect_as(url, None)
    }

    /// Connects like [`Connection::connect`], and logs in with `credentials`.
    pub fn connect_as(url: &str, credentials: Option<&Credentials>) -> Result<Self> {
        super::connect::connect_backend(url, credentials).map(Self::from_backend)
    }

    #[doc(hidden)]
    pub fn from_backend(backend: Arc<dyn Backend>) -> Self {
        Self(Arc::new(ConnectionCore {
            is_store: backend.as_administration().is_ok(),
            backend,
            is_delivering: AtomicBool::new(true),
            client_id: Mutex::default(),
            failure: Arc::default(),
            failure_waker: Mutex::default(),
            sessions: Mutex::new(Some(HashMap::default())),
        }))
    }

    /// Opens a session in the given `mode`.
    pub fn session(&self, mode: Mode) -> Result<Session> {
        let session = Session::open(&self.0, mode)?;
        let mut sessions = self.0.sessions.lock();
        let Some(open) = sessions.as_mut() else {
            drop(sessions);
            return Err(ErrorKind::Closed.because("the connection is closed"));
        };
        open.insert(Arc::as_ptr(&session.0).addr(), Arc::downgrade(&session.0));
        Ok(session)
    }

    /// Reserves `client_id`, which scopes this connection's durable subscriptions.
    pub fn set_client_id(&self, client_id: &str) -> Result<()> {
        check_name("client id", client_id, NAME_BYTES, ErrorKind::InvalidClientId)?;
        let mut current = self.0.client_id.lock();
        if let Some(current) = &*current {
            let message = format!(
                "cannot set client id {client_id:?}: the connection already has {current:?}"
            );
            return Err(ErrorKind::WrongState.because(message));
        }
        self.0.backend.set_client_id(client_id)?;
        *current = Some(client_id.into());
        Ok(())
    }

    /// Returns the id that was set with [`Connection::set_client_id`].
    pub fn client_id(&self) -> Option<String> {
        self.0.client_id.lock().clone()
    }

    /// Pauses delivery. After this returns, receives get no message until [`Connection::start`].
    pub fn stop(&self) {
        self.set_delivering(false);
    }

    /// Resumes delivery.
    pub fn start(&self) {
        self.set_delivering(true);
    }

    fn set_delivering(&self, is_delivering: bool) {
        self.0.backend.set_delivering(is_delivering);
        self.0.is_delivering.store(is_delivering, Ordering::SeqCst);
        let sessions = self.0.sessions.lock().clone();
        upgrade_sessions(sessions).for_each(|session| session.state.lock().wake_consumers());
    }

    /// Creates a temporary queue. Only this connection may consume from it, and it is deleted when
    /// this connection closes.
    pub fn temporary_queue(&self) -> Result<Destination> {
        self.create_temporary(DestinationKind::TemporaryQueue)
    }

    /// Creates a temporary topic. Only this connection may subscribe to it, and it is deleted when
    /// this connection closes.
    pub fn temporary_topic(&self) -> Result<Destination> {
        self.create_temporary(DestinationKind::TemporaryTopic)
    }

    fn create_temporary(&self, kind: DestinationKind) -> Result<Destination> {
        let destination = Destination::new(kind, &self.0.backend.generate_temporary_name())?;
        self.0.backend.create_temporary(&destination)?;
        Ok(destination)
    }

    /// Deletes a temporary destination of this connection that has no consumer.
    pub fn delete_temporary(&self, destination: &Destination) -> Result<()> {
        self.0.backend.delete_temporary(destination)
    }

    /// Deletes the durable subscription `name` and its messages. It must have no consumer.
    pub fn unsubscribe(&self, name: &str) -> Result<()> {
        self.0.backend.unsubscribe(name)
    }

    /// Lists the deliverable messages of a queue without consuming them.
    pub fn browse(&self, queue: &Destination, selector: Option<&str>) -> Result<Browser> {
        let options = ConsumerOptions { selector: selector.map(Into::into), ..Default::default() };
        let selector = merge_options(queue, options)?.selector;
        self.0.backend.browse(&*queue.strip_options()?, selector.as_deref())
    }

    /// Prepares the ended branch `xid`, which then survives any crash unless the vote is read-only.
    pub fn xa_prepare(&self, xid: &Xid) -> XaResult<Vote> {
        self.0.backend.xa_prepare(xid)
    }

    /// Commits branch `xid`, which any connection to the same store may have started.
    pub fn xa_commit(&self, xid: &Xid, phases: Phases) -> XaResult<()> {
        self.0.backend.xa_commit(xid, phases)
    }

    /// Rolls back branch `xid`, which any connection to the same store may have started.
    pub fn xa_rollback(&self, xid: &Xid) -> XaResult<()> {
        self.0.backend.xa_rollback(xid)
    }

    /// Forgets branch `xid`, which an operator has completed heuristically.
    pub fn xa_forget(&self, xid: &Xid) -> XaResult<()> {
        self.0.backend.xa_forget(xid)
    }

    /// Returns the ids of all prepared and heuristically completed branches.
    pub fn xa_recover(&self) -> XaResult<Vec<Xid>> {
        self.0.backend.xa_recover()
    }

    /// Returns an id that connections share exactly if they can complete each other's branches.
    pub fn resource_manager(&self) -> &str {
        self.0.backend.get_resource_manager_id()
    }

    /// Returns whether the store runs in this process, in which case its non-persistent messages
    /// are lost when the process exits.
    pub fn is_embedded(&self) -> bool {
        self.0.backend.is_embedded()
    }

    /// Returns the address on which this process listens because of the store's `listen` option. If
    /// port 0 was requested, it has the port that the system assigned.
    pub fn listen_address(&self) -> Option<SocketAddr> {
        self.0.backend.get_listen_address()
    }

    /// Returns the statistics of every destination, and of the disk.
    pub fn statistics(&self) -> Result<Statistics> {
        self.0.backend.as_administration()?.get_statistics()
    }

    /// Returns all prepared and heuristically completed branches with their prepare times and
    /// message counts, oldest first.
    pub fn branches(&self) -> Result<Vec<BranchReport>> {
        self.0.backend.as_administration()?.list_branches()
    }

    /// Completes the prepared branch `xid` heuristically, without its transaction manager.
    /// `outcome` is stored, and reported as heuristic, until [`Connection::xa_forget`].
    pub fn xa_force(&self, xid: &Xid, outcome: Outcome) -> XaResult<()> {
        self.0.backend.as_administration()?.complete_heuristically(xid, outcome)
    }

    /// Returns all messages of a queue or durable subscription, even if delayed or in flight.
    pub fn contents(&self, destination: &Destination) -> Result<Browser> {
        self.0.backend.as_administration()?.list_messages(destination)
    }

    /// Deletes the messages of `destination` that are not in flight, and returns their number.
    pub fn purge(&self, destination: &Destination) -> Result<u64> {
        self.0.backend.as_administration()?.purge_destination(destination)
    }

    /// Deletes a queue or durable subscription that has no consumer and no in-flight message.
    pub fn delete(&self, destination: &Destination) -> Result<()> {
        self.0.backend.as_administration()?.delete_destination(destination)
    }

    /// Copies a point-in-time snapshot of the store to `directory`, which must be absent or empty.
    pub fn backup(&self, directory: &Path) -> Result<()> {
        self.0.backend.as_administration()?.create_backup(directory)
    }

    /// Returns the error that ended this connection. If there is none, registers `waker`, replacing
    /// any earlier one, for when the connection fails or closes. `waker` must not call xamq.
    pub fn poll_failure(&self, waker: &Waker) -> Result<()> {
        let waker = Arc::new(waker.clone());
        *self.0.failure_waker.lock() = Some(waker.clone());
        self.0.poll_failure(Some(&waker))
    }

    /// Closes the sessions and wakes their blocked calls. Local transactions roll back, and a
    /// branch that is still associated with a session becomes rollback-only. Idempotent.
    pub fn close(&self) {
        let sessions = self.0.sessions.lock().take();
        upgrade_sessions(sessions).for_each(|session| session.close());
        self.0.backend.close();
    }
}

impl ConnectionCore {
    /// Returns the failure of `backend`. If there is none, holds a weak reference to `waker`, and
    /// wakes it when `backend` fails.
    pub fn poll_failure(&self, waker: Option<&Arc<Waker>>) -> Result<()> {
        let mut wakers = self.failure.0.lock();
        prune_vec_if_full(&mut wakers, |waker| waker.strong_count() > 0);
        wakers.extend(waker.map(Arc::downgrade));
        drop(wakers);
        self.backend.poll_failure(&self.failure.clone().into())
    }

    pub fn unregister_session(&self, session: &SessionCore) {
        if let Some(sessions) = self.sessions.lock().as_mut() {
            sessions.remove(&std::ptr::from_ref(session).addr());
        }
    }
}

/// Fans out a backend's single failure waker to multiple waiters.
#[derive(Default)]
struct FailureWatch(Mutex<Vec<Weak<Waker>>>);

impl Wake for FailureWatch {
    fn wake(self: Arc<Self>) {
        let wakers = mem::take(&mut *self.0.lock());
        wakers.iter().filter_map(Weak::upgrade).for_each(|waker| waker.wake_by_ref());
    }
}

fn upgrade_sessions(
    sessions: Option<HashMap<usize, Weak<SessionCore>>>,
) -> impl Iterator<Item = Arc<SessionCore>> {
    sessions.into_iter().flatten().filter_map(|(_, session)| session.upgrade())
}

/// Omits the URL, which may contain a password.
impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Connection");
        fields.field("resource_manager", &self.resource_manager()).finish_non_exhaustive()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.close();
    }
}
