//! Executes a client's requests on a backend, and owns the client's sessions and browsers.

use std::io;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use foldhash::HashMap;
use serde::Serialize;
use slab::Slab;

use crate::backend::event_queue::EventQueue;
use crate::backend::{AcknowledgeMode, Backend, Browser, ConsumerId, PAGE_BYTES, SessionBackend};
use crate::error::{Error, ErrorKind, Result};
use crate::net::Stream;
use crate::protocol::native::frames::*;
use crate::sys::local_socket::decode_path;
use crate::sys::sync::Mutex;

/// The maximum number of sessions or browsers per connection, and of consumers per session.
const MAX_HANDLES: usize = 10_000;

pub enum Event {
    Wake(ConsumerKey),
    /// The backend may have failed.
    Failure,
}

/// The server's state of one connection. Dropping it closes `backend`.
pub struct Dispatcher<'a> {
    pub backend: Arc<dyn Backend>,
    pub events: Arc<EventQueue<Vec<Event>>>,
    /// The expiry time of each wake-up that was sent, and that no receive has followed.
    pub wakeup_deadlines: Mutex<HashMap<ConsumerKey, Instant>>,
    stream: &'a Stream,
    writer: Mutex<FrameWriter>,
    sessions: Mutex<Slab<Arc<ServedSession>>>,
    browsers: Mutex<Slab<Arc<Mutex<Browser>>>>,
}

struct ServedSession {
    backend: Arc<dyn SessionBackend>,
    wakers: Mutex<HashMap<ConsumerId, Waker>>,
}

impl<'a> Dispatcher<'a> {
    pub fn new(backend: Arc<dyn Backend>, stream: &'a Stream) -> Self {
        let (events, wakeup_deadlines, writer, sessions, browsers) = Default::default();
        Self { backend, events, wakeup_deadlines, stream, writer, sessions, browsers }
    }

    pub fn send_frame(&self, frame: ServerFrame) -> io::Result<()> {
        self.writer.lock().write_frame(&frame, self.stream)
    }

    /// Sends `result` as the response to request `id`, or an error if `result` exceeds a frame.
    fn send_result<T, E>(&self, id: RequestId, result: Result<T, E>) -> io::Result<()>
    where
        T: Serialize,
        E: Serialize + From<Error>,
    {
        let mut writer = self.writer.lock();
        if let Err(error) = writer.push_frame(&(ServerFrame::Response(id), result)) {
            let result: Result<T, E> = Err(error.into());
            return writer.write_frame(&(ServerFrame::Response(id), result), self.stream);
        }
        writer.flush(self.stream)
    }

    /// Executes `request` and sends its response. An error is fatal to the connection.
    pub fn handle_request(&self, id: RequestId, request: Request) -> io::Result<()> {
        use Request::*;
        let (backend, admin) = (&*self.backend, || self.backend.as_administration());
        match request {
            Session(session_id, request) => self.handle_session_request(id, session_id, request),
            SetClientId(client_id) => self.send_result(id, backend.set_client_id(&client_id)),
            OpenSession => self.send_result(id, self.open_session()),
            CreateTemporary(name) => self.send_result(id, backend.create_temporary(&name)),
            DeleteTemporary(name) => self.send_result(id, backend.delete_temporary(&name)),
            Unsubscribe(name) => self.send_result(id, backend.unsubscribe(&name)),
            Browse(queue, selector) => {
                self.send_result(id, self.add_browser(backend.browse(&queue, selector.as_deref())))
            }
            ReadPage(browser_id, max_count) => {
                let browser = self.browsers.lock().get(browser_id).cloned();
                let browser = browser.ok_or_else(|| create_handle_error("browser", browser_id))?;
                let page = read_page(&mut browser.lock(), max_count);
                self.send_result(id, Ok::<_, Error>(page))
            }
            XaPrepare(xid) => self.send_result(id, backend.xa_prepare(&xid)),
            XaCommit(xid, phases) => self.send_result(id, backend.xa_commit(&xid, phases)),
            XaRollback(xid) => self.send_result(id, backend.xa_rollback(&xid)),
            XaForget(xid) => self.send_result(id, backend.xa_forget(&xid)),
            XaRecover => self.send_result(id, backend.xa_recover()),
            GetStatistics => self.send_result(id, admin().and_then(|it| it.get_statistics())),
            ListBranches => self.send_result(id, admin().and_then(|it| it.list_branches())),
            CompleteHeuristically(xid, outcome) => {
                let admin = admin().map_err(Into::into);
                self.send_result(id, admin.and_then(|it| it.complete_heuristically(&xid, outcome)))
            }
            ListContents(name) => {
                let browser = admin().and_then(|it| it.list_messages(&name));
                self.send_result(id, self.add_browser(browser))
            }
            Purge(name) => self.send_result(id, admin().and_then(|it| it.purge_destination(&name))),
            Delete(name) => {
                self.send_result(id, admin().and_then(|it| it.delete_destination(&name)))
            }
            Backup(path) => self.send_result(id, self.create_backup(path)),
            Close => {
                backend.close();
                self.send_result(id, Ok::<_, Error>(()))
            }
        }
    }

    fn handle_session_request(
        &self,
        id: RequestId,
        session_id: SessionId,
        request: SessionRequest,
    ) -> io::Result<()> {
        use SessionRequest::*;
        let session = self.find_session(session_id)?;
        let backend = &*session.backend;
        let result = match request {
            Begin => backend.begin(),
            Commit => backend.commit(),
            Rollback => backend.rollback(),
            Send(destination, message) => backend.send(&destination, message.0),
            Acknowledge(tags) => backend.acknowledge(&tags, AcknowledgeMode::Durable),
            AcknowledgeLazily(tags) => backend.acknowledge(&tags, AcknowledgeMode::Lazy),
            Release(tags, disposition) => backend.release(&tags, disposition),
            CloseConsumer(consumer) => {
                backend.close_consumer(consumer);
                session.wakers.lock().remove(&consumer);
                Ok(())
            }
            Close => {
                backend.close();
                Ok(())
            }
            XaStart(xid, start, timeout) => {
                return self.send_result(id, backend.xa_start(&xid, start, timeout));
            }
            XaEnd(xid, end) => return self.send_result(id, backend.xa_end(&xid, end)),
            SendAll(sends) => {
                let sends = sends.into_iter().map(|(target, message)| (target, message.0));
                return self.send_result(id, backend.send_all(&Vec::from_iter(sends)));
            }
            OpenConsumer(source, options) => {
                let open_count = session.wakers.lock().len();
                let result = check_handle_limit(open_count, "consumers per session")
                    .and_then(|()| backend.open_consumer(&source, &options));
                if let Ok(consumer) = result {
                    let key = (session_id, consumer);
                    let waker = self.events.create_waker(move |it| it.push(Event::Wake(key)));
                    session.wakers.lock().insert(consumer, waker);
                }
                return self.send_result(id, result);
            }
            Receive { consumer, has_waker, needs_sync } => {
                self.wakeup_deadlines.lock().remove(&(session_id, consumer));
                let sync = || backend.acknowledge(&[], AcknowledgeMode::Durable);
                let result = if needs_sync { sync() } else { Ok(()) }.and_then(|()| {
                    let waker = session.wakers.lock().get(&consumer).filter(|_| has_waker).cloned();
                    backend.receive(consumer, crate::backend::ReceiveMode::Manual, waker.as_ref())
                });
                return self.send_result(id, result.map(|it| it.map(WireDelivery::from)));
            }
            ReceiveAvailable(consumer, limit) => {
                self.wakeup_deadlines.lock().remove(&(session_id, consumer));
                let to_wire = |page: Vec<_>| page.into_iter().map(WireDelivery::from).collect();
                let page: Result<Vec<_>> = backend.receive_available(consumer, limit).map(to_wire);
                return self.send_result(id, page);
            }
        };
        self.send_result(id, result)
    }

    /// Executes `request`. A failure closes its session, which the client's next request reports.
    pub fn handle_oneway(&self, request: OneWayRequest) -> io::Result<()> {
        use OneWayRequest::*;
        match request {
            Begin(id) => self.run_or_close(id, |session| session.begin())?,
            AutoAcknowledge(id, tag) => {
                self.run_or_close(id, |session| session.acknowledge(&[tag], AcknowledgeMode::Lazy))?
            }
            Send(id, target, message) => self.run_or_close(id, |it| it.send(&target, message.0))?,
            StopWaiting(id, consumer) => self.stop_waiting((id, consumer)),
            DropSession(id) => {
                let session = self.sessions.lock().try_remove(id);
                session.ok_or_else(|| create_handle_error("session", id))?.backend.close();
            }
            DropBrowser(id) => drop(self.browsers.lock().try_remove(id)),
        }
        Ok(())
    }

    fn run_or_close(
        &self,
        id: SessionId,
        operation: impl FnOnce(&dyn SessionBackend) -> Result<()>,
    ) -> io::Result<()> {
        let session = self.find_session(id)?;
        operation(&*session.backend).unwrap_or_else(|_| session.backend.close());
        Ok(())
    }

    pub fn stop_waiting(&self, (session_id, consumer): ConsumerKey) {
        self.wakeup_deadlines.lock().remove(&(session_id, consumer));
        if let Ok(session) = self.find_session(session_id) {
            session.backend.stop_waiting(consumer);
        }
    }

    fn find_session(&self, id: SessionId) -> io::Result<Arc<ServedSession>> {
        self.sessions.lock().get(id).cloned().ok_or_else(|| create_handle_error("session", id))
    }

    fn open_session(&self) -> Result<SessionId> {
        check_handle_limit(self.sessions.lock().len(), "sessions per connection")?;
        let backend = self.backend.open_session()?;
        Ok(self.sessions.lock().insert(ServedSession { backend, wakers: Mutex::default() }.into()))
    }

    fn add_browser(&self, browser: Result<Browser>) -> Result<BrowserId> {
        let mut browsers = self.browsers.lock();
        check_handle_limit(browsers.len(), "browsers per connection")?;
        Ok(browsers.insert(Arc::new(Mutex::new(browser?))))
    }

    fn create_backup(&self, path: Vec<u8>) -> Result<()> {
        let directory = decode_path(path);
        if !self.stream.is_unix() {
            return Err(ErrorKind::Unsupported.because(format!(
                "cannot back up to {directory:?} over the network: connect to the store's directory"
            )));
        }
        self.backend.as_administration()?.create_backup(&directory)
    }
}

impl Drop for Dispatcher<'_> {
    fn drop(&mut self) {
        self.backend.close();
    }
}

fn create_handle_error(handle_type: &str, id: usize) -> io::Error {
    create_protocol_error(format_args!("{handle_type} id {id} is not open on this connection"))
}

fn check_handle_limit(open_count: usize, resource: &str) -> Result<()> {
    if open_count < MAX_HANDLES {
        return Ok(());
    }
    Err(ErrorKind::TooLarge.because(format!("the limit of {MAX_HANDLES} {resource} is reached")))
}

/// Reads `browser` until it has `max_count` items, `PAGE_BYTES` of messages, or an error.
fn read_page(browser: &mut Browser, max_count: u16) -> Vec<Result<WireDelivery>> {
    let (mut page, mut size_bytes) = (Vec::new(), 0);
    for item in browser.take(max_count.into()) {
        size_bytes += item.as_ref().map_or(PAGE_BYTES, |it| it.message.as_bytes().len());
        page.push(item.map(Into::into));
        if size_bytes >= PAGE_BYTES {
            break;
        }
    }
    page
}
