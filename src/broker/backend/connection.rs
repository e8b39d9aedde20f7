//! A connection to the embedded broker.

use std::any::Any;
use std::net::SocketAddr;
use std::path::Path;
use std::slice;
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use super::session::Session;
use crate::backend::{
    Administration, Backend, BranchReport, Browser, SessionBackend, Statistics, TemporaryObserver,
};
use crate::broker::operations::browse::{BrowseCursor, BrowseFilter};
use crate::broker::operations::{administration, close, statistics, xa};
use crate::broker::persistence::Engine;
use crate::broker::state::{ConnectionId, SessionRef, create_destination_error};
use crate::error::{ErrorKind, Result};
use crate::journal::Directory;
use crate::message::Destination;
use crate::selector::Selector;
use crate::sys::sync::Mutex;
use crate::xa::{Outcome, Phases, Vote, XaCall, XaResult, Xid};

pub struct Connection {
    pub engine: Arc<Engine>,
    pub id: ConnectionId,
    pub listen_address: Arc<OnceLock<SocketAddr>>,
    /// An opaque value that keeps the store open. [`Backend::close`] drops it.
    pub lease: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Connection {
    /// Returns the engine, or an error if this connection is closed.
    fn get_engine(&self) -> Result<&Arc<Engine>> {
        self.engine.lock_state()?.connections.get_mut(self.id).map(|_| &self.engine)
    }
}

impl Backend for Connection {
    fn get_resource_manager_id(&self) -> &str {
        &self.engine.instance_id
    }

    fn set_client_id(&self, client_id: &str) -> Result<()> {
        self.engine.lock_state()?.connections.set_client_id(self.id, client_id)
    }

    fn open_session(&self) -> Result<Arc<dyn SessionBackend>> {
        let mut state = self.engine.lock_state()?;
        let session = SessionRef { id: state.allocate_id(), connection: self.id };
        state.connections.get_mut(self.id)?.session_ids.insert(session.id);
        state.sessions.insert(session);
        Ok(Arc::new(Session { engine: self.engine.clone(), session }))
    }

    fn create_temporary(&self, name: &Destination) -> Result<()> {
        let mut state = self.engine.lock_state()?;
        if !name.kind().is_temporary() || state.connections.get_temporary_owner(name).is_some() {
            return Err(create_destination_error(name, "must be temporary and must not exist yet"));
        }
        state.connections.add_temporary(self.id, name)?;
        if name.kind().is_topic() {
            state.topics.create_topic(name);
        } else {
            state.queues.create_queue(name);
        }
        close::notify_observers(state, slice::from_ref(name), true);
        Ok(())
    }

    fn delete_temporary(&self, name: &Destination) -> Result<()> {
        let mut state = self.engine.lock_state()?;
        state.connections.get_mut(self.id)?;
        if state.connections.get_temporary_owner(name) != Some(self.id) {
            return Err(create_destination_error(name, "is not owned by this connection"));
        }
        let consumer_count = state.queues.find_queue(name).map_or(0, |queue| queue.consumers.len());
        if let count @ 1.. = consumer_count + state.topics.find_subscriptions(name).count() {
            let message = format!("cannot delete destination {name:?}: it has {count} consumers");
            return Err(ErrorKind::InUse.because(message));
        }
        close::remove_temporary(&mut state, name);
        close::notify_observers(state, slice::from_ref(name), false);
        Ok(())
    }

    fn observe_temporaries(&self, observer: Arc<dyn TemporaryObserver>) -> Result<()> {
        self.engine.lock_state().map(|mut state| state.connections.add_observer(&observer))
    }

    fn unsubscribe(&self, name: &str) -> Result<()> {
        let client_id =
            self.get_engine()?.lock_state()?.connections.get_publisher(self.id).client_id;
        self.delete_destination(&Destination::subscription(client_id.as_deref(), name)?)
    }

    fn browse(&self, queue: &Destination, selector: Option<&str>) -> Result<Browser> {
        let selector = Selector::parse_supported(selector.unwrap_or_default())?;
        BrowseCursor::new(self.get_engine()?, queue, BrowseFilter::Deliverable(selector))
            .map(Browser::new)
    }

    fn xa_prepare(&self, xid: &Xid) -> XaResult<Vote> {
        xa::run_completion_call(&self.engine, xid, XaCall::Prepare)
    }

    fn xa_commit(&self, xid: &Xid, phases: Phases) -> XaResult<()> {
        xa::run_completion_call(&self.engine, xid, XaCall::Commit(phases)).map(drop)
    }

    fn xa_rollback(&self, xid: &Xid) -> XaResult<()> {
        xa::run_completion_call(&self.engine, xid, XaCall::Rollback).map(drop)
    }

    fn xa_forget(&self, xid: &Xid) -> XaResult<()> {
        xa::run_completion_call(&self.engine, xid, XaCall::Forget).map(drop)
    }

    fn xa_recover(&self) -> XaResult<Vec<Xid>> {
        xa::list_in_doubt_branches(&self.engine)
    }

    fn as_administration(&self) -> Result<&dyn Administration> {
        Ok(self)
    }

    fn is_embedded(&self) -> bool {
        true
    }

    fn get_listen_address(&self) -> Option<SocketAddr> {
        self.listen_address.get().copied()
    }

    fn poll_failure(&self, waker: &Waker) -> Result<()> {
        self.engine.lock_state()?.connections.get_mut(self.id)?.failure_waker = Some(waker.clone());
        Ok(())
    }

    fn close(&self) {
        // `lease` stays locked, so that a concurrent call cannot close the store during this one.
        let mut lease = self.lease.lock();
        let _ = close::close_connection(&self.engine, self.id);
        *lease = None;
    }
}

impl Administration for Connection {
    fn get_statistics(&self) -> Result<Statistics> {
        statistics::collect_statistics(self.get_engine()?)
    }

    fn list_branches(&self) -> Result<Vec<BranchReport>> {
        Ok(administration::list_branch_reports(&*self.get_engine()?.lock_state()?))
    }

    fn complete_heuristically(&self, xid: &Xid, outcome: Outcome) -> XaResult<()> {
        xa::run_completion_call(self.get_engine()?, xid, XaCall::Force(outcome)).map(drop)
    }

    fn list_messages(&self, name: &Destination) -> Result<Browser> {
        BrowseCursor::new(self.get_engine()?, name, BrowseFilter::All).map(Browser::new)
    }

    fn purge_destination(&self, name: &Destination) -> Result<u64> {
        administration::purge_destination(self.get_engine()?, name)
    }

    fn delete_destination(&self, name: &Destination) -> Result<()> {
        administration::delete_destination(self.get_engine()?, name)
    }

    fn create_backup(&self, directory: &Path) -> Result<()> {
        let engine = self.get_engine()?;
        let target = Directory::lock_empty(directory, engine.journal.get_disk())?;
        administration::write_backup(engine, &target)
    }
}
