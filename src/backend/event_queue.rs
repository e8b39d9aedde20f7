//! Converts waker calls into events on which a thread can block.
//!
//! A backend may call a waker while it holds its locks, so a waker only records an event.

use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Instant;

use crate::sys::sync::{Condvar, Mutex};

/// Accumulates events for one consumer thread in a buffer of type `B`. Its lock is a leaf: the
/// closures that it runs must not block or take another lock.
#[derive(Default)]
pub struct EventQueue<B> {
    state: Mutex<QueueState<B>>,
    changed: Condvar,
}

#[derive(Default)]
struct QueueState<B> {
    buffer: B,
    has_events: bool,
    is_paused: bool,
    is_closed: bool,
    timer_deadline: Option<Instant>,
}

/// The reason that [`EventQueue::wait`] returned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WaitOutcome {
    /// An event is pending, or the caller's deadline has passed.
    Ready,
    /// The deadline of [`EventQueue::set_timer`] has passed.
    TimerExpired,
    Closed,
}

impl<B: Default + Send + 'static> EventQueue<B> {
    /// Calls `append` on the buffer, and wakes the consumer thread unless the queue is paused.
    pub fn post_events(&self, append: impl FnOnce(&mut B)) {
        let mut state = self.state.lock();
        append(&mut state.buffer);
        state.has_events = true;
        if !state.is_paused {
            drop(state);
            self.changed.notify_one();
        }
    }

    /// Returns a waker that posts with `append`.
    pub fn create_waker(
        self: &Arc<Self>,
        append: impl Fn(&mut B) + Send + Sync + 'static,
    ) -> Waker {
        Arc::new(EventWaker { queue: self.clone(), append }).into()
    }

    /// Returns the buffer, and replaces it with an empty one.
    pub fn take_events(&self) -> B {
        let mut state = self.state.lock();
        state.has_events = false;
        mem::take(&mut state.buffer)
    }

    pub fn has_events(&self) -> bool {
        self.state.lock().has_events
    }

    /// Sets whether `wait` ignores events, because another thread is going to take them.
    pub fn set_paused(&self, is_paused: bool) {
        let mut state = self.state.lock();
        state.is_paused = is_paused;
        if !is_paused && state.has_events {
            self.changed.notify_one();
        }
    }

    pub fn is_paused(&self) -> bool {
        self.state.lock().is_paused
    }

    /// Makes `wait` return at `deadline`, unless the timer is set to an earlier time.
    pub fn set_timer(&self, deadline: Instant) {
        let mut state = self.state.lock();
        if state.timer_deadline.is_none_or(|current| deadline < current) {
            state.timer_deadline = Some(deadline);
            self.changed.notify_one();
        }
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_one();
    }

    /// Blocks until an event is pending, `deadline` or the timer expires, or the queue is closed.
    pub fn wait(&self, deadline: Option<Instant>) -> WaitOutcome {
        let mut state = self.state.lock();
        while !state.is_closed {
            let has_passed = |deadline: Instant| deadline <= Instant::now();
            if state.timer_deadline.take_if(|deadline| has_passed(*deadline)).is_some() {
                return WaitOutcome::TimerExpired;
            }
            if state.has_events && !state.is_paused || deadline.is_some_and(has_passed) {
                return WaitOutcome::Ready;
            }
            match deadline.into_iter().chain(state.timer_deadline).min() {
                Some(earliest) => _ = self.changed.wait_until(&mut state, earliest),
                None => self.changed.wait(&mut state),
            }
        }
        WaitOutcome::Closed
    }
}

impl<E: Send + 'static> EventQueue<Vec<E>> {
    pub fn push(&self, event: E) {
        self.post_events(|events| events.push(event));
    }
}

/// The queue is itself a waker, which needs no allocation and appends nothing to the buffer.
impl<B: Default + Send + 'static> Wake for EventQueue<B> {
    fn wake(self: Arc<Self>) {
        self.post_events(|_| {});
    }
}

struct EventWaker<B, F> {
    queue: Arc<EventQueue<B>>,
    append: F,
}

impl<B: Default + Send + 'static, F: Fn(&mut B)> Wake for EventWaker<B, F> {
    fn wake(self: Arc<Self>) {
        self.queue.post_events(&self.append);
    }
}

/// An auto-reset event, which its waker signals.
#[derive(Default)]
pub(crate) struct Event {
    is_signalled: Mutex<bool>,
    changed: Condvar,
}

impl Event {
    /// Blocks until the event is signalled or `deadline` passes, and resets the event. Returns
    /// whether it was signalled before `deadline`.
    pub fn wait(&self, deadline: Option<Instant>) -> bool {
        let mut is_signalled = self.is_signalled.lock();
        let has_time = || deadline.is_none_or(|deadline| Instant::now() < deadline);
        while !*is_signalled && has_time() {
            match deadline {
                Some(deadline) => _ = self.changed.wait_until(&mut is_signalled, deadline),
                None => self.changed.wait(&mut is_signalled),
            }
        }
        mem::take(&mut *is_signalled) && has_time()
    }
}

impl Wake for Event {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        *self.is_signalled.lock() = true;
        self.changed.notify_all();
    }
}
