//! A session. Its mode determines which transaction, if any, each send and receive joins.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, mem};

use foldhash::HashMap;

use self::LocalTransaction::{Unused, Used};
use super::async_sender::AsyncSender;
use super::connection::ConnectionCore;
use super::consumer::{Consumer, PendingReceive};
use crate::backend::TransactionState::{Branch, Idle, Local};
use crate::backend::{
    AcknowledgeMode, ConsumerId, ConsumerOptions, DeliveryTag, Disposition, Refused,
    SessionBackend, TransactionState,
};
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Destination, Draft, Message, MessageId, Stamp, get_wall_clock_ms};
use crate::sys::sync::{Mutex, MutexGuard};
use crate::xa::{self, End, Start, XaResult, Xid};

/// The behaviour of a session outside an explicit transaction or XA branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Each send commits immediately, and each receive is acknowledged automatically. A crash
    /// redelivers at most the last message.
    AutoAcknowledge,
    /// Each send commits immediately. [`Session::acknowledge`] acknowledges the received messages.
    ClientAcknowledge,
    /// Each send commits immediately, and each receive is acknowledged lazily. A crash may
    /// redeliver several messages.
    DupsOkAcknowledge,
    /// The first send or receive begins a local transaction.
    Transacted,
    /// Sends and receives fail outside an XA branch, so none runs outside the global transaction.
    XaOnly,
}

/// A context for sending and receiving messages. Any thread may use it, but only one at a time.
/// Dropping it closes it.
pub struct Session(pub(super) Arc<SessionCore>);

pub(super) struct SessionCore {
    pub connection: Arc<ConnectionCore>,
    pub backend: Arc<dyn SessionBackend>,
    pub mode: Mode,
    pub state: Mutex<SessionState>,
    async_sender: AsyncSender,
    is_closed: AtomicBool,
}

/// Whether the application has used the active local transaction.
#[derive(PartialEq, Eq)]
pub(super) enum LocalTransaction {
    /// A `Transacted` session began it implicitly, and no send or receive has succeeded in it yet.
    Unused,
    Used,
}

pub(super) struct SessionState {
    pub transaction: TransactionState<LocalTransaction>,
    pub unacknowledged: Vec<DeliveryTag>,
    /// The open consumers, each with its pending receive, if any.
    pub consumers: HashMap<ConsumerId, Option<PendingReceive>>,
    last_id: MessageId,
    xa_timeout: Duration,
}

impl SessionState {
    pub fn wake_consumers(&self) {
        self.consumers.values().flatten().for_each(PendingReceive::wake);
    }

    /// Records that a send or receive has joined the local transaction, if one is active.
    pub fn mark_transaction_used(&mut self) {
        if let Local(transaction) = &mut self.transaction {
            *transaction = Used;
        }
    }

    fn create_stamp(&mut self, draft: &Draft<'_>) -> Stamp {
        self.last_id.0 = self.last_id.0.wrapping_add(1);
        draft.stamp(self.last_id, get_wall_clock_ms())
    }
}

impl Session {
    pub(super) fn open(connection: &Arc<ConnectionCore>, mode: Mode) -> Result<Self> {
        Ok(Self(Arc::new(SessionCore {
            backend: connection.backend.open_session()?,
            connection: connection.clone(),
            mode,
            state: Mutex::new(SessionState {
                transaction: Idle,
                unacknowledged: Vec::new(),
                consumers: HashMap::default(),
                last_id: MessageId::random(),
                xa_timeout: xa::DEFAULT_TIMEOUT,
            }),
            async_sender: AsyncSender::default(),
            is_closed: AtomicBool::new(false),
        })))
    }

    /// Returns the mode in which the session was opened.
    pub fn mode(&self) -> Mode {
        self.0.mode
    }

    /// Returns whether a local transaction is active.
    pub fn in_transaction(&self) -> bool {
        self.0.state.lock().transaction == Local(Used)
    }

    /// Returns the id of the XA branch that the session is associated with, if any.
    pub fn active_branch(&self) -> Option<Xid> {
        self.0.state.lock().transaction.as_branch().cloned()
    }

    /// Begins a local transaction, which all sends and receives join until the commit or rollback.
    pub fn begin(&self) -> Result<()> {
        let mut state = self.0.flush_and_lock()?;
        if state.transaction != Local(Unused) {
            state.transaction.check_can_begin()?;
            self.0.backend.begin()?;
        }
        state.transaction = Local(Used);
        Ok(())
    }

    /// Commits the local transaction: its sends become visible and its receives are acknowledged.
    /// On success, the commit is on disk. The transaction ends even if the call fails.
    pub fn commit(&self) -> Result<()> {
        self.end_transaction(|backend| backend.commit())
    }

    /// Rolls back the local transaction: its sends are discarded, and its received messages return
    /// to their queue positions.
    pub fn rollback(&self) -> Result<()> {
        self.end_transaction(|backend| backend.rollback())
    }

    fn end_transaction(
        &self,
        complete: impl FnOnce(&dyn SessionBackend) -> Result<()>,
    ) -> Result<()> {
        let mut state = self.0.flush_and_lock()?;
        if state.transaction.is_idle() && self.0.mode == Mode::Transacted {
            return Ok(());
        }
        state.transaction.take_local()?;
        complete(&*self.0.backend)
    }

    /// Sends `draft` to `destination`. Outside a transaction, a persistent message is on disk when
    /// this returns. A failed send changes nothing, and the transaction stays active.
    pub fn send(&self, destination: &Destination, draft: &Draft<'_>) -> Result<Stamp> {
        self.send_with_finisher(destination, draft, Ok)
    }

    /// Sends the message that `finish` returns for the encoded `draft`. This lets a binding add a
    /// body that it cannot borrow as a slice.
    pub(crate) fn send_with_finisher<E: From<Error>>(
        &self,
        destination: &Destination,
        draft: &Draft<'_>,
        finish: impl FnOnce(Message) -> Result<Message, E>,
    ) -> Result<Stamp, E> {
        let mut state = self.0.flush_and_lock()?;
        let target = self.0.connection.resolve_target(destination)?;
        let stamp = state.create_stamp(draft);
        let message = self.0.connection.encode_draft(destination, draft, stamp)?;
        let stamp = message.stamp();
        self.0.send(&mut state, &target, finish(message)?)?;
        Ok(stamp)
    }

    /// Rejects the properties that [`Session::send`] rejects but [`Session::forward`] accepts.
    #[doc(hidden)]
    pub fn check_draft(&self, draft: &Draft<'_>) -> Result<()> {
        if self.0.connection.is_store { draft.properties.check_duplicate_id() } else { Ok(()) }
    }

    /// Sends the existing `message` to `destination`, preserving its id and times. ActiveMQ's
    /// scheduling properties apply as in [`Session::send`].
    pub fn forward(&self, destination: &Destination, message: &Message) -> Result<()> {
        let mut state = self.0.flush_and_lock()?;
        let target = self.0.connection.resolve_target(destination)?;
        self.0.send(&mut state, &target, self.0.connection.convert_forwarded(message)?)
    }

    /// Forwards `sends` in the active transaction, and stops at the first failure. For a store that
    /// another process owns, this is many times faster than one call per message.
    pub fn forward_all(&self, sends: &[(Destination, Message)]) -> Result<(), Refused> {
        let mut state = self.0.flush_and_lock()?;
        self.0.begin_implicit_transaction(&mut state)?;
        if state.transaction.is_idle() {
            return Err(state.transaction.create_state_error("call forward_all").into());
        }
        state.mark_transaction_used();
        let is_plain = |(destination, message): &(Destination, Message)| {
            destination.is_plain() && !message.properties().has_conventions()
        };
        if sends.iter().all(is_plain) {
            return self.0.backend.send_all(sends);
        }
        let connection = &self.0.connection;
        let mut resolved = Vec::with_capacity(sends.len());
        let result = sends.iter().try_for_each(|(destination, message)| {
            let target = connection.resolve_target(destination)?.into_owned();
            resolved.push((target, connection.convert_forwarded(message)?));
            Ok(())
        });
        self.0.backend.send_all(&resolved)?;
        result.map_err(|error| Refused { index: resolved.len(), error })
    }

    /// Sends `draft` without waiting for the disk. `on_done` receives the result on the session's
    /// sender thread, in the order of the sends; it is not called if this call fails. Synchronous
    /// sends, the start and end of a transaction, and `close` first wait for all asynchronous sends
    /// and their callbacks.
    pub fn send_async(
        &self,
        destination: &Destination,
        draft: &Draft<'_>,
        on_done: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<Stamp> {
        self.send_async_with_finisher(destination, draft, Ok, on_done)
    }

    /// Sends like [`Session::send_async`], with `finish` as in `send_with_finisher`.
    pub(crate) fn send_async_with_finisher<E: From<Error>>(
        &self,
        destination: &Destination,
        draft: &Draft<'_>,
        finish: impl FnOnce(Message) -> Result<Message, E>,
        on_done: impl FnOnce(Result<()>) + Send + 'static,
    ) -> Result<Stamp, E> {
        self.0.async_sender.wait_for_capacity();
        let mut state = self.0.lock()?;
        let target = self.0.connection.resolve_target(destination)?;
        let stamp = state.create_stamp(draft);
        let message = self.0.connection.encode_draft(destination, draft, stamp)?;
        let (stamp, message) = (message.stamp(), finish(message)?);
        self.0.begin_implicit_transaction(&mut state)?;
        self.0.async_sender.start(&*self.0.connection.backend)?;
        let pending = if state.transaction.is_idle() {
            Some((target.into_owned(), message))
        } else {
            self.0.send(&mut state, &target, message)?;
            None
        };
        self.0.async_sender.push(pending, Box::new(on_done))?;
        Ok(stamp)
    }

    /// Opens a consumer on a queue, or on a new non-durable subscription to a topic.
    pub fn consumer(&self, source: &Destination) -> Result<Consumer> {
        self.consumer_with(source, &ConsumerOptions::default())
    }

    /// Opens a consumer with `options`, such as a selector or a named subscription.
    pub fn consumer_with(
        &self,
        source: &Destination,
        options: &ConsumerOptions,
    ) -> Result<Consumer> {
        let mut state = self.0.lock()?;
        let (resolved, options) = self.0.connection.resolve_consumer(source, options)?;
        let id = self.0.backend.open_consumer(&resolved, &options)?;
        state.consumers.insert(id, None);
        Ok(Consumer::new(self.0.clone(), id, source.clone()))
    }

    /// Acknowledges all the session's unacknowledged messages, in the active transaction if any.
    pub fn acknowledge(&self) -> Result<()> {
        self.drain_unacknowledged(|tags| self.acknowledge_tags(tags))
    }

    fn acknowledge_tags(&self, tags: &[DeliveryTag]) -> Result<()> {
        let mode = match self.0.mode {
            Mode::AutoAcknowledge => AcknowledgeMode::Automatic,
            Mode::DupsOkAcknowledge => AcknowledgeMode::Lazy,
            _ => AcknowledgeMode::Durable,
        };
        self.0.backend.acknowledge(tags, mode)
    }

    /// Ends the provisional handover of the latest receive only. Releases the message if
    /// `disposition` is set, and otherwise acknowledges it in an automatic mode. After an error the
    /// message is not consumed.
    #[cfg(feature = "jni")]
    pub(crate) fn end_handover(&self, disposition: Option<Disposition>) -> Result<()> {
        let mut state = self.0.lock()?;
        let needs_client_ack = disposition.is_none() && self.0.mode == Mode::ClientAcknowledge;
        let is_held = state.transaction.is_idle() && !needs_client_ack;
        let Some(tag) = state.unacknowledged.pop_if(|_| is_held) else { return Ok(()) };
        let release = |disposition| self.0.backend.release(&[tag], disposition);
        match disposition.map_or_else(|| self.acknowledge_tags(&[tag]), release) {
            // The message may have been consumed, so the caller must receive it.
            Err(error) if error.kind() == ErrorKind::OutcomeUnknown => Ok(()),
            result => result.inspect_err(|_| _ = release(Disposition::Unseen)),
        }
    }

    /// Returns all unacknowledged messages to their queue positions for redelivery.
    pub fn recover(&self) -> Result<()> {
        self.drain_unacknowledged(|tags| self.0.backend.release(tags, Disposition::Failed))
    }

    /// Releases messages like [`Session::recover`], but does not count their deliveries. Use it for
    /// messages that the application has not processed.
    pub fn put_back(&self) -> Result<()> {
        self.drain_unacknowledged(|tags| self.0.backend.release(tags, Disposition::Unseen))
    }

    /// Calls `complete` on the unacknowledged tags, if any, and clears them if it succeeds.
    fn drain_unacknowledged(
        &self,
        complete: impl FnOnce(&[DeliveryTag]) -> Result<()>,
    ) -> Result<()> {
        let mut state = self.0.lock()?;
        if !state.unacknowledged.is_empty() {
            complete(&state.unacknowledged)?;
            state.unacknowledged.clear();
        }
        Ok(())
    }

    /// Sets how long new branches may stay unprepared. A `timeout` of `None` restores the default.
    pub fn set_xa_timeout(&self, timeout: Option<Duration>) {
        self.0.state.lock().xa_timeout = timeout.unwrap_or(xa::DEFAULT_TIMEOUT);
    }

    /// Returns how long a new branch may stay unprepared.
    pub fn xa_timeout(&self) -> Duration {
        self.0.state.lock().xa_timeout
    }

    /// Associates the session with branch `xid`, which later sends and receives join in any mode.
    pub fn xa_start(&self, xid: &Xid, start: Start) -> XaResult<()> {
        let mut state = self.0.flush_and_lock()?;
        if state.transaction == Local(Unused) {
            state.transaction = Idle;
            self.0.backend.rollback()?;
        }
        state.transaction.check_can_start_branch()?;
        self.0.backend.xa_start(xid, start, state.xa_timeout)?;
        state.transaction = Branch(xid.clone());
        Ok(())
    }

    /// Ends or suspends the association with branch `xid`, after which the session's mode applies
    /// again. Valid on a closed session too.
    pub fn xa_end(&self, xid: &Xid, end: End) -> XaResult<()> {
        let mut state = self.0.state.lock();
        let result = self.0.backend.xa_end(xid, end);
        // The association ends even if the call failed.
        if state.transaction.leave_branch(xid) {
            state.wake_consumers();
        }
        result
    }

    /// Rolls back the local transaction, releases unacknowledged messages, closes the consumers and
    /// wakes their blocked calls. An XA branch is unaffected. Thread-safe and idempotent.
    pub fn close(&self) {
        self.0.close();
    }
}

impl SessionCore {
    pub fn lock(&self) -> Result<MutexGuard<'_, SessionState>> {
        let state = self.state.lock();
        if self.is_closed.load(Ordering::Acquire) {
            return Err(ErrorKind::Closed.because("the session is closed"));
        }
        Ok(state)
    }

    /// Waits for the asynchronous sends to complete, then locks the session.
    fn flush_and_lock(&self) -> Result<MutexGuard<'_, SessionState>> {
        self.async_sender.wait_until_idle()?;
        self.lock()
    }

    /// Before a send or receive: begins the transaction that the mode implies, or fails if the mode
    /// requires an XA branch and none is active.
    pub fn begin_implicit_transaction(&self, state: &mut SessionState) -> Result<()> {
        match (&state.transaction, self.mode) {
            (Idle, Mode::Transacted) => {
                self.backend.begin().map(|()| state.transaction = Local(Unused))
            }
            (Idle, Mode::XaOnly) => Err(ErrorKind::WrongState.because(
                "an XA session sends and receives only inside a transaction; no branch is active",
            )),
            _ => Ok(()),
        }
    }

    fn send(
        &self,
        state: &mut SessionState,
        destination: &Destination,
        message: Message,
    ) -> Result<()> {
        self.begin_implicit_transaction(state)?;
        self.backend.send(destination, message)?;
        state.mark_transaction_used();
        Ok(())
    }

    pub fn close(&self) {
        self.async_sender.stop();
        self.is_closed.store(true, Ordering::Release);
        // Close `backend` first, because a call that is blocked in it holds the lock on `state`.
        self.backend.close();
        let consumers = mem::take(&mut self.state.lock().consumers);
        consumers.values().flatten().for_each(PendingReceive::wake);
        // A concurrent first asynchronous send may have started the sender thread in the meantime.
        self.async_sender.stop();
        self.connection.unregister_session(self);
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("mode", &self.0.mode).finish_non_exhaustive()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}
