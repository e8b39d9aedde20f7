//! Requeues or dead-letters messages that were received and not consumed.

use crate::backend::{Disposition, RedeliveryAction};
use crate::broker::format::EntryRef;
use crate::broker::queue::Entry;
use crate::broker::state::{BrokerState, TimeBase};
use crate::journal::BatchNumber;

/// Returns the in-flight `entries` to their queue positions, delays them, or marks them for
/// dead-lettering, according to `disposition` and the redelivery policy.
pub fn requeue_entries(state: &mut BrokerState, entries: &[EntryRef], disposition: Disposition) {
    for run in entries.chunk_by(|left, right| left.queue == right.queue) {
        run.iter().for_each(|entry| requeue_entry(state, *entry, disposition));
        state.request_wakeup(run[0].queue, run.len());
    }
}

fn requeue_entry(state: &mut BrokerState, entry_ref: EntryRef, disposition: Disposition) {
    if state.connections.revert_provisional_ack(entry_ref) {
        return;
    }
    let Some(queue) = state.queues.get_mut(entry_ref.queue) else { return };
    let (is_dead_letter, policy) = (queue.name.is_dead_letter_queue(), &state.options.redelivery);
    let Some(entry) = queue.get_in_flight_entry(entry_ref.key) else { return };
    if disposition.is_counted() {
        entry.count_delivery()
    } else {
        entry.cancel_delivery()
    }
    entry.has_uncounted_delivery |= disposition == Disposition::PossiblySeen;
    if entry.slot_index != 0 {
        state.delivery_counts.save_count(entry, BatchNumber::default());
    }
    let Entry { expires_ms, delivery_count, .. } = *entry;
    let delay_ms = match disposition.decide_redelivery(delivery_count, policy, is_dead_letter) {
        RedeliveryAction::DeadLetter(cause) => return state.mark_for_dead_letter(entry_ref, cause),
        RedeliveryAction::Requeue { delay_ms } => delay_ms,
    };
    queue.requeue_entry(entry_ref.key, delay_ms != 0);
    if delay_ms == 0 {
        state.release_group_lock(entry_ref);
    } else {
        // The clock rounds down, so add 1 ms to wait at least `delay_ms`.
        let due_ms = (state.clock.read_monotonic_ms() + 1).saturating_add(delay_ms);
        state.schedule_entry(entry_ref, TimeBase::Monotonic, due_ms);
    }
    state.queues.schedule_expiry(entry_ref.queue, expires_ms);
}
