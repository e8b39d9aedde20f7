//! The backend of a connection to a store in another process.

mod session;
mod transport;

use std::path::{self, Path};
use std::sync::{Arc, Once};
use std::task::Waker;
use std::time::Duration;
use std::vec;

use foldhash::HashSet;

use self::session::NativeSession;
use self::transport::RequestKind::{Blocking, Durable, NonBlocking};
use self::transport::Transport;
use super::frames::{BrowserId, OneWayRequest, Request, WireDelivery};
use crate::backend::*;
use crate::config::UrlOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::message::Destination;
use crate::net::Stream;
use crate::sys::local_socket::encode_path;
use crate::sys::sync::Mutex;
use crate::xa::{Outcome, Phases, Vote, XaResult, Xid};

/// Connects to the server on `stream`. The connection is lost if the server sends nothing for
/// `timeout` during a request.
pub fn connect_to_server(
    stream: Stream,
    credentials: Option<&Credentials>,
    timeout: Duration,
) -> Result<Arc<dyn Backend>> {
    open_backend(stream, credentials, UrlOptions::new(), timeout)
}

pub(super) fn open_backend(
    stream: Stream,
    credentials: Option<&Credentials>,
    options: UrlOptions,
    timeout: Duration,
) -> Result<Arc<dyn Backend>> {
    let (transport, resource_manager) = Transport::open(stream, credentials, options, timeout)?;
    let connection = Connection { transport: transport.clone(), state: Mutex::default() }.into();
    Ok(Arc::new(NativeBackend { transport, connection, resource_manager, close_once: Once::new() }))
}

struct NativeBackend {
    transport: Arc<Transport>,
    connection: Arc<Connection>,
    resource_manager: String,
    close_once: Once,
}

impl NativeBackend {
    fn complete_branch(&self, xid: &Xid, request: Request) -> XaResult<()> {
        let result = self.transport.send_request(Durable, request);
        result.inspect(|()| self.connection.remove_branch(xid))
    }

    fn open_browser(&self, request: Request) -> Result<Browser> {
        Ok(Browser::new(PagedBrowser {
            id: self.transport.send_request::<_, Error>(Blocking, request)?,
            transport: self.transport.clone(),
            page: Vec::new().into_iter(),
            next_page_size: Some(1),
        }))
    }
}

impl Backend for NativeBackend {
    fn get_resource_manager_id(&self) -> &str {
        &self.resource_manager
    }

    fn set_client_id(&self, client_id: &str) -> Result<()> {
        self.transport.send_request(NonBlocking, Request::SetClientId(client_id.into()))
    }

    fn open_session(&self) -> Result<Arc<dyn SessionBackend>> {
        let id = self.transport.send_request::<_, Error>(NonBlocking, Request::OpenSession)?;
        Ok(Arc::new(NativeSession::new(self.connection.clone(), id)))
    }

    fn create_temporary(&self, destination: &Destination) -> Result<()> {
        self.transport.send_request(NonBlocking, Request::CreateTemporary(destination.clone()))
    }

    fn delete_temporary(&self, destination: &Destination) -> Result<()> {
        self.transport.send_request(Blocking, Request::DeleteTemporary(destination.clone()))
    }

    fn unsubscribe(&self, name: &str) -> Result<()> {
        self.transport.send_request(Durable, Request::Unsubscribe(name.into()))
    }

    fn browse(&self, queue: &Destination, selector: Option<&str>) -> Result<Browser> {
        self.open_browser(Request::Browse(queue.clone(), selector.map(Into::into)))
    }

    fn xa_prepare(&self, xid: &Xid) -> XaResult<Vote> {
        let vote = self.transport.send_request(Durable, Request::XaPrepare(xid.clone()));
        if matches!(vote, Ok(Vote::ReadOnly)) {
            self.connection.remove_branch(xid);
        }
        vote
    }

    fn xa_commit(&self, xid: &Xid, phases: Phases) -> XaResult<()> {
        self.complete_branch(xid, Request::XaCommit(xid.clone(), phases))
    }

    fn xa_rollback(&self, xid: &Xid) -> XaResult<()> {
        self.complete_branch(xid, Request::XaRollback(xid.clone()))
    }

    fn xa_forget(&self, xid: &Xid) -> XaResult<()> {
        self.complete_branch(xid, Request::XaForget(xid.clone()))
    }

    fn xa_recover(&self) -> XaResult<Vec<Xid>> {
        self.transport.send_request(Blocking, Request::XaRecover)
    }

    fn as_administration(&self) -> Result<&dyn Administration> {
        Ok(self)
    }

    fn poll_failure(&self, waker: &Waker) -> Result<()> {
        self.transport.poll_failure(waker)
    }

    fn close(&self) {
        self.close_once.call_once_force(|_| {
            // Waiting for the response guarantees that the client id is released on return.
            let _: Result<()> = self.transport.send_request(Blocking, Request::Close);
            self.connection.close();
        });
    }
}

impl Administration for NativeBackend {
    fn get_statistics(&self) -> Result<Statistics> {
        self.transport.send_request(Blocking, Request::GetStatistics)
    }

    fn list_branches(&self) -> Result<Vec<BranchReport>> {
        self.transport.send_request(Blocking, Request::ListBranches)
    }

    fn complete_heuristically(&self, xid: &Xid, outcome: Outcome) -> XaResult<()> {
        self.transport.send_request(Durable, Request::CompleteHeuristically(xid.clone(), outcome))
    }

    fn list_messages(&self, destination: &Destination) -> Result<Browser> {
        self.open_browser(Request::ListContents(destination.clone()))
    }

    fn purge_destination(&self, destination: &Destination) -> Result<u64> {
        self.transport.send_request(Durable, Request::Purge(destination.clone()))
    }

    fn delete_destination(&self, destination: &Destination) -> Result<()> {
        self.transport.send_request(Durable, Request::Delete(destination.clone()))
    }

    fn create_backup(&self, directory: &Path) -> Result<()> {
        // The owner process may have a different working directory.
        let absolute_path = path::absolute(directory).map_err(|error| {
            ErrorKind::InvalidArgument
                .with_source(format!("cannot back up to {directory:?}"), error)
        })?;
        self.transport.send_request(Durable, Request::Backup(encode_path(absolute_path)))
    }
}

impl Drop for NativeBackend {
    fn drop(&mut self) {
        self.close();
    }
}

/// A browser whose page size doubles, so its read-ahead never exceeds the number of messages read.
struct PagedBrowser {
    transport: Arc<Transport>,
    id: BrowserId,
    page: vec::IntoIter<Result<WireDelivery>>,
    /// `None` after the last page or an error.
    next_page_size: Option<u16>,
}

impl Iterator for PagedBrowser {
    type Item = Result<Delivery>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.page.len() == 0 {
            let size = self.next_page_size.take()?;
            match self.transport.send_request(Blocking, Request::ReadPage(self.id, size)) {
                Ok(page) => self.page = Vec::into_iter(page),
                Err(error) => return Some(Err(error)),
            }
            self.next_page_size = (self.page.len() > 0).then_some(size.saturating_mul(2));
        }
        Some(self.page.next()?.map(Into::into))
    }
}

impl Drop for PagedBrowser {
    fn drop(&mut self) {
        // If the connection is lost, the server has already dropped the browser.
        let _ = self.transport.send_oneway(OneWayRequest::DropBrowser(self.id));
    }
}

/// Bounds the set of branches, because those that other connections complete are never removed.
const MAX_TRACKED_BRANCHES: usize = 1024;

/// Shared by a backend and its sessions. Dropping it shuts down `transport`.
///
/// A transaction manager may complete a branch through a connection that the application has
/// already closed. So `transport` stays open until the connection's branches are complete.
struct Connection {
    transport: Arc<Transport>,
    state: Mutex<ConnectionState>,
}

#[derive(Default)]
struct ConnectionState {
    incomplete_branches: HashSet<Xid>,
    is_closed: bool,
}

impl Connection {
    fn add_branch(&self, xid: &Xid) {
        let branches = &mut self.state.lock().incomplete_branches;
        if branches.len() < MAX_TRACKED_BRANCHES {
            branches.insert(xid.clone());
        }
    }

    fn remove_branch(&self, xid: &Xid) {
        self.update_state(|state| _ = state.incomplete_branches.remove(xid));
    }

    fn close(&self) {
        self.transport.report_failure(&create_closed_error());
        self.update_state(|state| state.is_closed = true);
    }

    fn update_state(&self, update: impl FnOnce(&mut ConnectionState)) {
        let mut state = self.state.lock();
        update(&mut state);
        if state.is_closed && state.incomplete_branches.is_empty() {
            self.transport.shut_down(create_closed_error());
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.transport.shut_down(create_closed_error());
    }
}

fn create_closed_error() -> Error {
    ErrorKind::Closed.because("the connection is closed")
}
