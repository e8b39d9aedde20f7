//! The periodic work: XA timeouts, delays, expiry, deferred wake-ups and idle destinations.

use super::move_dead_letters;
use super::xa::mark_rollback_only;
use crate::broker::format::EntryRef;
use crate::broker::persistence::Engine;
use crate::broker::state::BrokerState;
use crate::error::Result;
use crate::message::DeadLetterReason;
use crate::xa::RollbackCause;

/// The approximate number of queues, topics or entries that one critical section sweeps.
const BATCH_SIZE: usize = 4096;
/// Above this number of destinations, the idle ones are evicted, as a restart would do.
const MAX_DESTINATION_COUNT: usize = 50_000;

/// Runs all work that is due, and makes lazy acknowledgements durable.
pub fn run_tick(engine: &Engine) -> Result<()> {
    let mut guard = engine.lock_state()?;
    let mut should_evict = guard.queues.count_names() + guard.topics.len() > MAX_DESTINATION_COUNT;
    loop {
        let state = &mut *guard;
        let is_open = |session| state.sessions.is_open(session);
        for xid in state.branches.process_deadlines(state.clock.read_monotonic_ms(), is_open) {
            mark_rollback_only(state, &xid, RollbackCause::TimedOut);
        }
        state.promote_due_entries();
        let has_more_expired = sweep_expired_entries(state);
        state.schedule.prune_stale_entries(|EntryRef { queue, key }| {
            state.queues.get(queue).is_some_and(|queue| queue.delayed().get(key).is_some())
        });
        state.delivery_counts.reset_growth_failure();
        let evict_pair = |_| state.queues.evict_idle_queue() | state.topics.evict_idle_topic();
        should_evict = should_evict && (0..BATCH_SIZE).all(evict_pair);
        state.run_deferred_wakeups();
        drop(guard);
        engine.journal.flush()?;
        let result = move_dead_letters(engine);
        if !has_more_expired && !should_evict {
            return result;
        }
        guard = engine.lock_state()?;
    }
}

/// Marks a batch of expired entries for dead-lettering, and returns whether more may remain.
fn sweep_expired_entries(state: &mut BrokerState) -> bool {
    let (now_ms, mut visit_count) = (state.clock.read_wall_ms(), 0);
    while visit_count < BATCH_SIZE
        && let Some((queue, [ready, delayed])) = state.queues.sweep_next_queue(now_ms, BATCH_SIZE)
    {
        state.schedule.add_stale_count(delayed.len());
        visit_count += 1 + ready.len() + delayed.len();
        for key in ready.into_iter().chain(delayed) {
            state.mark_for_dead_letter(EntryRef { queue, key }, DeadLetterReason::Expired);
        }
    }
    visit_count >= BATCH_SIZE
}
