//! Applies log operations to the state. Commits, compaction and recovery all use this function.

use crate::broker::format::{Operation, Put, SubscriptionDefinition};
use crate::broker::queue::{Entry, MessageLocation};
use crate::broker::state::{BranchData, BrokerState, Publisher, SubscriptionInfo};
use crate::journal::{AppendedRecord, BatchNumber, Location, Position};
use crate::message::Destination;

/// The record that contains an operation. The default value describes an unlogged change.
#[derive(Clone, Copy, Default)]
pub struct RecordInfo<'a> {
    pub position: Position,
    pub blobs: &'a [Location],
    /// The record's batch; the default value if the record is already durable.
    pub batch: BatchNumber,
}

impl<'a> From<&'a AppendedRecord> for RecordInfo<'a> {
    fn from(appended: &'a AppendedRecord) -> Self {
        Self { position: appended.position, blobs: &appended.blobs, batch: appended.batch_number }
    }
}

/// Applies `operation` of `record` to `state`. Returns false for a `Remove` of a missing entry.
// Inlined so that a caller with a constant variant compiles to one match arm.
#[inline(always)]
pub fn apply_operation(
    state: &mut BrokerState,
    operation: &Operation<'_>,
    record: RecordInfo<'_>,
) -> bool {
    let RecordInfo { position, blobs, batch } = record;
    match *operation {
        Operation::Put(ref put) => {
            apply_put(state, put, put.blob.get_location(blobs).expect("`put.blob` is in `blobs`"));
            return true;
        }
        Operation::Remove(entry) => return state.remove_entry(entry, batch),
        Operation::Subscribe(ref name, ref definition) => {
            apply_subscribe(state, name, definition, position)
        }
        Operation::Delete(ref name) => {
            state.queues.find_id(name).into_iter().for_each(|id| state.remove_queue(id, batch))
        }
        Operation::Prepare { ref xid, prepared_at_ms } => {
            state.branches.mark_prepared(xid, prepared_at_ms, position, blobs)
        }
        // A live branch already has its transaction. Recovery loads it after the last record.
        Operation::Send { .. } | Operation::Hold(_) => {}
        Operation::CompleteHeuristically { ref xid, prepared_at_ms, outcome } => {
            let data = BranchData::HeuristicallyCompleted { outcome, prepared_at_ms, position };
            state.branches.insert(xid.clone(), data)
        }
        Operation::Resolve(ref xid) => drop(state.branches.remove(xid)),
    }
    state.last_metadata_batch = state.last_metadata_batch.max(batch);
    true
}

#[inline]
fn apply_put(state: &mut BrokerState, put: &Put, Location { position, size_bytes }: Location) {
    match state.queues.relocate_entry(put.entry, position, put.reference_count) {
        Some(previous_position) => {
            if let Some(message) = state.messages.evict_message(previous_position) {
                state.messages.insert_logged(position, message);
            }
        }
        None => {
            let entry = Entry::new(put, MessageLocation::Log(position), size_bytes);
            state.insert_entry(put.entry.queue, entry, put.due_ms);
        }
    }
}

fn apply_subscribe(
    state: &mut BrokerState,
    name: &Destination,
    definition: &SubscriptionDefinition,
    position: Position,
) {
    let id = state.queues.find_id(name).unwrap_or_else(|| state.queues.create_queue(name));
    match state.topics.get_subscription_mut(id) {
        Some(existing) if existing.definition == *definition => existing.position = position,
        _ => {
            let client_id = name.subscriber().and_then(|(client_id, _)| client_id).map(Into::into);
            let subscriber = Publisher { connection: None, client_id };
            let mut info =
                SubscriptionInfo::new(definition.clone(), Some(name.clone()), subscriber);
            info.position = position;
            state.topics.insert_subscription(id, info);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::broker::format::{BlobRef, EntryKey, EntryRef};
    use crate::broker::state::SystemClock;

    #[test]
    fn repeated_put_relocates_entry_and_repeated_remove_has_no_effect() {
        let (clock, waker) = (SystemClock::default(), std::task::Waker::noop().clone());
        let mut state = BrokerState::new(Default::default(), std::sync::Arc::new(clock), waker);
        let queue = state.queues.create_queue(&"orders".parse().unwrap());
        let (entry, record) = (EntryRef { queue, key: EntryKey(1) }, RecordInfo::default());
        for position in [100, 200] {
            let blob = BlobRef::Prepared(Location { position, size_bytes: 10 });
            let put = Put { entry, blob, expires_ms: u64::MAX, due_ms: 0, reference_count: 1 };
            apply_operation(&mut state, &Operation::Put(put), record);
            assert_eq!(state.find_oldest_pin(Position::MAX).0, position);
        }
        let results =
            [(); 2].map(|()| apply_operation(&mut state, &Operation::Remove(entry), record));
        assert_eq!((results, state.queues.live_bytes()), ([true, false], 0));
    }
}
