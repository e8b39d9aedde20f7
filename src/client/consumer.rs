//! A consumer: polling and blocking receives.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::session::{Mode, SessionCore, SessionState};
use crate::backend::{ConsumerId, Delivery, Event, ReceiveMode};
use crate::error::{ErrorKind, Result};
use crate::message::Destination;
use crate::sys::sync::MutexGuard;

/// Specifies when a session in an automatic mode acknowledges a received message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Handover {
    /// When the receive returns.
    Final,
    /// At [`Session::acknowledge`](super::Session::acknowledge), as a message listener requires.
    Provisional,
}

/// Receives messages from one queue or subscription. Dropping it closes it.
pub struct Consumer {
    session: Arc<SessionCore>,
    id: ConsumerId,
    source: Destination,
    event: Arc<Event>,
    /// Signals `event`.
    waker: Waker,
}

/// A receive that found no message and has registered a waker.
pub(super) struct PendingReceive {
    /// While delivery is stopped, `FailureWatch` holds a weak reference to this waker.
    waker: Arc<Waker>,
    is_in_branch: bool,
}

impl PendingReceive {
    pub fn wake(&self) {
        self.waker.wake_by_ref();
    }
}

impl Consumer {
    pub(super) fn new(session: Arc<SessionCore>, id: ConsumerId, source: Destination) -> Self {
        let event = Arc::<Event>::default();
        Self { session, id, source, waker: event.clone().into(), event }
    }

    /// Returns the next message, or `None` after `timeout`. If `timeout` is `None`, blocks until a
    /// message arrives or the consumer closes.
    pub fn receive(&self, timeout: Option<Duration>) -> Result<Option<Delivery>> {
        self.receive_with(Handover::Final, timeout)
    }

    /// Receives like [`Consumer::receive`]. `handover` specifies when the message is acknowledged.
    pub fn receive_with(
        &self,
        handover: Handover,
        timeout: Option<Duration>,
    ) -> Result<Option<Delivery>> {
        if timeout == Some(Duration::ZERO) {
            return self.poll(handover, None);
        }
        let mut deadline = None;
        loop {
            if let Some(delivery) = self.poll(handover, Some(&self.waker))? {
                return Ok(Some(delivery));
            }
            let deadline = *deadline.get_or_insert_with(|| Instant::now().checked_add(timeout?));
            if !self.event.wait(deadline) {
                return self.poll(handover, None);
            }
        }
    }

    /// Returns the next message without blocking. If there is none, `waker` is woken when one may
    /// be available. [`Consumer::stop_waiting`] cancels the wait. `waker` must not call xamq.
    pub fn poll_receive(&self, handover: Handover, waker: &Waker) -> Result<Option<Delivery>> {
        self.poll(handover, Some(waker))
    }

    /// Cancels the wait that [`Consumer::poll_receive`] started.
    pub fn stop_waiting(&self) {
        if let Some(waiting) = self.session.state.lock().consumers.get_mut(&self.id) {
            *waiting = None;
            self.session.backend.stop_waiting(self.id);
        }
    }

    /// Returns up to `limit` messages without blocking; the result is empty only if none is
    /// available. The handover is [provisional](Handover::Provisional). For a store that another
    /// process owns, this is many times faster than one call per message.
    pub fn receive_available(&self, limit: usize) -> Result<Vec<Delivery>> {
        let session = &*self.session;
        let mut state = self.prepare_receive()?;
        if !session.connection.is_delivering.load(Ordering::SeqCst) {
            return session.connection.poll_failure(None).map(|()| Vec::new());
        }
        let page = session.backend.receive_available(self.id, limit)?;
        if state.transaction.is_idle() {
            state.unacknowledged.extend(page.iter().map(|delivery| delivery.tag));
        } else if !page.is_empty() {
            state.mark_transaction_used();
        }
        Ok(page)
    }

    /// Locks the session, cancels the pending receive, and begins any implicit transaction.
    fn prepare_receive(&self) -> Result<MutexGuard<'_, SessionState>> {
        let (session, source) = (&*self.session, &self.source);
        let mut state = session.lock()?;
        let Some(waiting) = state.consumers.get_mut(&self.id) else {
            return Err(ErrorKind::Closed.because(format!("the consumer of {source:?} is closed")));
        };
        let began_in_branch = waiting.take().is_some_and(|waiting| waiting.is_in_branch);
        if began_in_branch && state.transaction.as_branch().is_none() {
            session.backend.stop_waiting(self.id);
            let message = format!("xa_end was called before the receive from {source:?} returned");
            return Err(ErrorKind::WrongState.because(message));
        }
        session.begin_implicit_transaction(&mut state).map(|()| state)
    }

    pub(crate) fn poll(
        &self,
        handover: Handover,
        waker: Option<&Waker>,
    ) -> Result<Option<Delivery>> {
        let mode = match (self.session.mode, handover) {
            (Mode::AutoAcknowledge, Handover::Final) => ReceiveMode::Automatic,
            (Mode::DupsOkAcknowledge, Handover::Final) => ReceiveMode::Lazy,
            _ => ReceiveMode::Manual,
        };
        self.try_receive(mode, waker)
    }

    /// Polls with a final handover for a message of at most `size_bytes` [encoded
    /// bytes](crate::Message::as_bytes), and a provisional one for a larger message, for which the
    /// caller's allocation may fail.
    #[cfg(feature = "jni")]
    pub(crate) fn poll_final_up_to(
        &self,
        size_bytes: usize,
        waker: Option<&Waker>,
    ) -> Result<Option<Delivery>> {
        let mode = match self.session.mode {
            Mode::AutoAcknowledge => ReceiveMode::UpTo { size_bytes, is_lazy: false },
            Mode::DupsOkAcknowledge => ReceiveMode::UpTo { size_bytes, is_lazy: true },
            _ => ReceiveMode::Manual,
        };
        self.try_receive(mode, waker)
    }

    fn try_receive(&self, mode: ReceiveMode, waker: Option<&Waker>) -> Result<Option<Delivery>> {
        let session = &*self.session;
        let mut state = self.prepare_receive()?;
        if !session.connection.is_delivering.load(Ordering::SeqCst) {
            session.backend.stop_waiting(self.id);
            let registered = waker.map(|waker| self.register_waker(&mut state, waker));
            return session.connection.poll_failure(registered.as_ref()).map(|()| None);
        }
        let delivery = session.backend.receive(self.id, mode, waker)?;
        match (&delivery, waker) {
            (Some(delivery), _) if state.transaction.is_idle() => {
                if mode.resolve_for_message(&delivery.message) == ReceiveMode::Manual {
                    state.unacknowledged.push(delivery.tag);
                }
            }
            (Some(_), _) => state.mark_transaction_used(),
            (None, Some(waker)) => drop(self.register_waker(&mut state, waker)),
            (None, None) => {}
        }
        Ok(delivery)
    }

    fn register_waker(&self, state: &mut SessionState, waker: &Waker) -> Arc<Waker> {
        let waker = Arc::new(waker.clone());
        let is_in_branch = state.transaction.as_branch().is_some();
        let pending = PendingReceive { waker: waker.clone(), is_in_branch };
        state.consumers.insert(self.id, Some(pending));
        waker
    }

    /// Closes the consumer and wakes its blocked receive. Its unacknowledged deliveries stay with
    /// the session. Thread-safe and idempotent.
    pub fn close(&self) {
        let removed = self.session.state.lock().consumers.remove(&self.id);
        if let Some(waiting) = removed {
            self.session.backend.close_consumer(self.id);
            waiting.iter().for_each(PendingReceive::wake);
        }
    }
}

impl fmt::Debug for Consumer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consumer").field("source", &self.source).finish_non_exhaustive()
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.close();
    }
}
