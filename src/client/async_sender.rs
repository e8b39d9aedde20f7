//! A session's asynchronous sends. One thread commits all pending sends as one batch.

use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::{self, JoinHandle, ThreadId};

use once_cell::sync::OnceCell;

use crate::backend::{Backend, SessionBackend};
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Destination, Message};
use crate::sys::sync::{Condvar, Mutex};

/// The size of the pending sends above which a caller blocks.
const MAX_BACKLOG_BYTES: usize = 16 << 20;

type Outgoing = (Destination, Message);
type Callback = Box<dyn FnOnce(Result<()>) + Send>;
/// A send to commit, or `None` if it has joined a transaction and only its callback is pending.
type PendingSend = Option<Outgoing>;

#[derive(Default)]
pub(super) struct AsyncSender(OnceCell<Worker>);

struct Worker {
    shared: Arc<SharedBacklog>,
    thread_id: ThreadId,
    thread: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct SharedBacklog {
    backlog: Mutex<Backlog>,
    changed: Condvar,
}

#[derive(Default)]
struct Backlog {
    sends: Vec<(PendingSend, Callback)>,
    size_bytes: usize,
    is_busy: bool,
    is_stopping: bool,
}

impl AsyncSender {
    pub fn start(&self, backend: &dyn Backend) -> Result<()> {
        let start = || {
            let session = backend.open_session()?;
            let shared = Arc::<SharedBacklog>::default();
            let backlog = shared.clone();
            let thread = thread::Builder::new()
                .name("xamq-send".into())
                .spawn(move || backlog.run_sender_loop(&*session))
                .map_err(|it| ErrorKind::Io.with_source("cannot start thread xamq-send", it))?;
            Ok(Worker { shared, thread_id: thread.thread().id(), thread: Mutex::new(Some(thread)) })
        };
        self.0.get_or_try_init(start).map(drop)
    }

    pub fn push(&self, pending: PendingSend, on_done: Callback) -> Result<()> {
        let shared = &self.0.get().expect("`start` is called before `push`").shared;
        let mut backlog = shared.backlog.lock();
        if backlog.is_stopping {
            return Err(ErrorKind::Closed.because("the session is closed"));
        }
        backlog.size_bytes += pending.as_ref().map_or(0, |(_, message)| message.as_bytes().len());
        backlog.sends.push((pending, on_done));
        shared.changed.notify_all();
        Ok(())
    }

    pub fn wait_for_capacity(&self) {
        // A callback cannot wait for its own thread, so it may exceed `MAX_BACKLOG_BYTES`.
        let _ = self.wait_while(|backlog| backlog.size_bytes > MAX_BACKLOG_BYTES);
    }

    /// Waits until all sends have completed and their callbacks have returned.
    pub fn wait_until_idle(&self) -> Result<()> {
        self.wait_while(|backlog| backlog.is_busy || !backlog.sends.is_empty())
    }

    fn wait_while(&self, condition: impl FnMut(&mut Backlog) -> bool) -> Result<()> {
        if let Some(Worker { shared, thread_id, .. }) = self.0.get() {
            if *thread_id == thread::current().id() {
                let message = "a send_async callback must not wait for its own session";
                return Err(ErrorKind::WrongState.because(message));
            }
            shared.changed.wait_while(&mut shared.backlog.lock(), condition);
        }
        Ok(())
    }

    pub fn stop(&self) {
        let Some(worker) = self.0.get() else { return };
        let is_drained = self.wait_until_idle().is_ok();
        worker.shared.backlog.lock().is_stopping = true;
        worker.shared.changed.notify_all();
        if is_drained && let Some(thread) = { worker.thread.lock().take() } {
            let _ = thread.join();
        }
    }
}

impl SharedBacklog {
    fn run_sender_loop(&self, session: &dyn SessionBackend) {
        let mut has_panicked = false;
        while let Some(sends) = self.take_next_batch() {
            let outgoing = sends.iter().filter_map(|(pending, _)| pending.as_ref());
            // After a panic, the backend's transaction may still hold part of that batch.
            let results = if has_panicked {
                let message = "the session's sender thread has panicked: open a new session";
                Err(ErrorKind::StoreFailed.because(message))
            } else {
                let message = "the outcome of the send is unknown: the sender thread panicked";
                catch_unwind(AssertUnwindSafe(|| commit_sends(session, outgoing)))
                    .map_err(|_| ErrorKind::OutcomeUnknown.because(message))
            };
            has_panicked = results.is_err();
            let mut results = results.map(Vec::into_iter);
            for (pending, on_done) in sends {
                let result = match (pending, &mut results) {
                    (None, _) => Ok(()),
                    (_, Ok(results)) => results.next().expect("each send has a result"),
                    (_, Err(error)) => Err(error.clone()),
                };
                // A panic in one callback must not prevent the later callbacks.
                let _ = catch_unwind(AssertUnwindSafe(|| on_done(result)));
            }
        }
        session.close();
    }

    fn take_next_batch(&self) -> Option<Vec<(PendingSend, Callback)>> {
        let mut backlog = self.backlog.lock();
        backlog.is_busy = false;
        self.changed.notify_all();
        self.changed
            .wait_while(&mut backlog, |backlog| backlog.sends.is_empty() && !backlog.is_stopping);
        backlog.is_busy = !backlog.sends.is_empty();
        backlog.size_bytes = 0;
        self.changed.notify_all();
        backlog.is_busy.then(|| mem::take(&mut backlog.sends))
    }
}

/// Commits `sends` in as few transactions as possible, and returns their results in order. Each
/// send gets the result that it would have had in a transaction of its own.
fn commit_sends<'a>(
    session: &'a dyn SessionBackend,
    sends: impl Iterator<Item = &'a Outgoing>,
) -> Vec<Result<()>> {
    let mut batch =
        Batch { session, uncommitted: Vec::new(), results: Vec::new(), last_full: None };
    sends.for_each(|send| batch.add_send(send));
    batch.commit();
    batch.results
}

struct Batch<'a> {
    session: &'a dyn SessionBackend,
    /// The sends in the active transaction. Empty exactly while no transaction is active.
    uncommitted: Vec<&'a Outgoing>,
    /// The results of all sends before `uncommitted`.
    results: Vec<Result<()>>,
    /// The last send that failed with `Full`. Later sends that need the same resource fail at once,
    /// because waiting again for each send of a long backlog would take hours.
    last_full: Option<(&'a Outgoing, Error)>,
}

impl<'a> Batch<'a> {
    fn add_send(&mut self, send: &'a Outgoing) {
        if let Some((_, error)) =
            self.last_full.clone().filter(|(failed, _)| needs_same_resource(failed, send))
        {
            self.commit();
            return self.results.push(Err(error));
        }
        let Err(error) = self.join_transaction(send) else { return };
        let was_batched = !self.uncommitted.is_empty();
        self.commit();
        let result = match error.kind() {
            // Retry alone: the batch, which the sender did not request, may have caused the error.
            ErrorKind::Full | ErrorKind::TooLarge | ErrorKind::RolledBack if was_batched => {
                self.send_message(send)
            }
            _ => Err(error),
        };
        if let Err(error) = &result
            && error.kind() == ErrorKind::Full
        {
            self.last_full = Some((send, error.clone()));
        }
        self.results.push(result);
    }

    fn join_transaction(&mut self, send: &'a Outgoing) -> Result<()> {
        if self.uncommitted.is_empty() {
            self.session.begin()?;
            self.send_message(send).inspect_err(|_| _ = self.session.rollback())?;
        } else {
            self.send_message(send)?;
        }
        self.uncommitted.push(send);
        Ok(())
    }

    fn commit(&mut self) {
        if self.uncommitted.is_empty() {
            return;
        }
        let committed = self.session.commit();
        for send in mem::take(&mut self.uncommitted) {
            let result = match &committed {
                // Retry each send alone, so that it either succeeds or gets its own error.
                Err(error) if error.kind() == ErrorKind::RolledBack => self.send_message(send),
                _ => committed.clone(),
            };
            self.results.push(result);
        }
    }

    fn send_message(&self, (destination, message): &Outgoing) -> Result<()> {
        self.session.send(destination, message.clone())
    }
}

fn needs_same_resource((failed_target, failed): &Outgoing, (target, message): &Outgoing) -> bool {
    failed.is_persistent() == message.is_persistent()
        && (!failed.is_persistent() || failed_target == target)
}
