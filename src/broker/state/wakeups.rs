//! The wakers to call when the state lock is released, and the wake-ups deferred to the next tick.
//!
//! With selectors or groups, a wake-up searches all waiting consumers of a queue. Each new message
//! triggers a search. Searches for closed consumers and requeued messages are rate-limited and
//! merged into one per tick, because closing every consumer would otherwise take quadratic time.

use std::collections::BTreeSet;
use std::mem;
use std::task::Waker;

use crate::broker::format::QueueId;
use crate::broker::queue::Queue;

/// A search of at most this many waiting consumers is never deferred.
const MAX_CHEAP_SEARCH_SIZE: usize = 64;
/// The number of waiting consumers that deferrable searches may visit between two ticks.
const MAX_VISITS_PER_TICK: usize = 65_536;

pub struct Wakeups {
    pub(super) wakers: Vec<Waker>,
    timer_waker: Waker,
    /// The queues that the next tick searches. It may contain removed queues.
    deferred_queues: BTreeSet<QueueId>,
    visit_count: usize,
}

impl Wakeups {
    pub fn new(timer_waker: Waker) -> Self {
        Self { wakers: Vec::new(), timer_waker, deferred_queues: BTreeSet::new(), visit_count: 0 }
    }

    pub fn extend(&mut self, wakers: impl IntoIterator<Item = Waker>) {
        self.wakers.extend(wakers);
    }

    pub fn wake_timer(&mut self) {
        self.wakers.push(self.timer_waker.clone());
    }

    #[inline]
    pub fn take_wakers(&mut self) -> Option<Vec<Waker>> {
        (!self.wakers.is_empty()).then(|| mem::take(&mut self.wakers))
    }

    /// Returns whether the rate limit allows a search of `search_size` consumers, and counts it.
    pub fn try_begin_search(&mut self, search_size: usize) -> bool {
        let is_cheap = search_size <= MAX_CHEAP_SEARCH_SIZE;
        let is_allowed = is_cheap || self.visit_count < MAX_VISITS_PER_TICK;
        self.visit_count += if is_allowed && !is_cheap { search_size } else { 0 };
        is_allowed
    }

    /// Defers a wake-up of `queue`, whose id is `id`, for at least `count` messages.
    pub fn defer_wakeup(&mut self, id: QueueId, queue: &mut Queue, count: usize) {
        queue.pending_wake_count = queue.pending_wake_count.max(count);
        self.deferred_queues.insert(id);
    }

    /// Resets the rate limit, and returns the queues that have a deferred wake-up.
    pub fn begin_tick(&mut self) -> BTreeSet<QueueId> {
        self.visit_count = 0;
        mem::take(&mut self.deferred_queues)
    }
}
