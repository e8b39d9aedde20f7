//! Commits a change: routes its sends, appends one record, and applies the record's operations.
//! The new entries stay invisible until the record is durable.

use smallvec::SmallVec;

use crate::broker::format::{
    BlobRef, EntryKey, EntryRef, Operation, Put, RecordBuilder, compute_due_ms,
};
use crate::broker::persistence::{Engine, LogWriter, RecordInfo, WriteResult, apply_operation};
use crate::broker::queue::Entry;
use crate::broker::state::{BrokerState, PendingSend, TargetQueues, Transaction};
use crate::error::{ErrorKind, Result};
use crate::journal::{BatchNumber, WriteClass};
use crate::message::DeadLetterReason;

/// The maximum number of removals in one record, for removals that need not be atomic.
pub const MAX_REMOVALS_PER_RECORD: usize = 8192;

/// One atomic change to the queues.
#[derive(Default)]
pub struct Change<'a> {
    pub sends: &'a [PendingSend],
    pub removals: &'a [EntryRef],
    pub removal_kind: RemovalKind,
    /// The operation that completes the XA branch in the same record.
    pub branch_operation: Option<Operation<'a>>,
    /// Whether the messages may use the space that is reserved for draining a full disk.
    pub can_use_reserve: bool,
}

/// Selects the counter of the queue's totals that a removal increments.
#[derive(Clone, Copy, Default)]
pub enum RemovalKind {
    #[default]
    Consumed,
    DeadLettered,
    Uncounted,
}

impl<'a> Change<'a> {
    pub fn from_transaction(transaction: &'a Transaction) -> Self {
        Self { sends: &transaction.sends, removals: &transaction.receives, ..Self::default() }
    }

    pub fn from_removals(removals: &'a [EntryRef], removal_kind: RemovalKind) -> Self {
        Self { removals, removal_kind, ..Self::default() }
    }
}

/// The work that remains after an operation has released the state lock.
#[derive(Clone, Copy, Default)]
#[must_use]
pub struct PostCommitActions {
    /// The batch that must be durable before the operation returns.
    pub batch: BatchNumber,
    pub has_invisible_entries: bool,
}

impl PostCommitActions {
    /// Returns the actions that only wait for `batch`.
    pub fn from_batch(batch: BatchNumber) -> Self {
        Self { batch, has_invisible_entries: false }
    }

    /// Returns the actions for a result that depends on a branch or subscription of `state`.
    pub fn from_metadata(state: &BrokerState) -> Self {
        Self { batch: state.last_metadata_batch, has_invisible_entries: true }
    }

    /// Waits until `batch` is durable, then makes its entries visible. Call it without the lock.
    pub fn wait_until_visible(self, engine: &Engine) -> Result<()> {
        engine.journal.wait_until_durable(self.batch).map_err(|error| {
            let message = format!("the operation may or may not have taken effect: {error}");
            ErrorKind::OutcomeUnknown.because(message)
        })?;
        if self.has_invisible_entries {
            engine.lock_state_unchecked().make_entries_visible(engine.journal.get_durable_batch());
        }
        Ok(())
    }
}

/// The entry that one send creates in one queue.
struct RoutedSend {
    send_index: usize,
    put: Put,
    is_logged: bool,
}

type RoutedSends = SmallVec<[RoutedSend; 2]>;

/// Appends the persistent part of `change` as one record, if there is any, and applies `change`.
pub fn commit_change(
    state: &mut BrokerState,
    log: LogWriter<'_>,
    change: &Change<'_>,
) -> WriteResult<PostCommitActions> {
    // Reading the clock costs as much as queuing a message, and few messages need it.
    let needs_clock = |send: &PendingSend| {
        let stamp = send.message.stamp();
        stamp.expiration_ms != 0 || stamp.delivery_time_ms > stamp.timestamp_ms
    };
    let now_ms = if change.sends.iter().any(needs_clock) { state.clock.read_wall_ms() } else { 0 };

    let (mut record, mut routed) = (RecordBuilder::default(), RoutedSends::new());
    route_sends(state, change.sends, now_ms, &mut record, &mut routed);
    for &entry in change.removals {
        if state.queues.get_entry(entry).is_some_and(Entry::is_logged) {
            record.push(&Operation::Remove(entry), &state.queues);
        }
    }
    change.branch_operation.iter().for_each(|operation| record.push(operation, &state.queues));

    let is_growth = record.has_blobs() && !change.can_use_reserve;
    let class = if is_growth { WriteClass::Grow } else { WriteClass::Drain };
    let appended = if record.is_empty() { None } else { Some(log.append_record(record, class)?) };
    let record = appended.as_ref().map(RecordInfo::from);
    // Delivery order is commit order, so unlogged entries must not overtake invisible entries.
    let batch = record.map(|record| record.batch).or_else(|| {
        let mut queues = routed.iter().map(|routed| &state.queues[routed.put.entry.queue]);
        let is_blocked = queues.any(|queue| queue.get_first_invisible_sequence() != u64::MAX);
        is_blocked.then(|| log.journal.get_latest_batch())
    });
    let record = RecordInfo { batch: batch.unwrap_or_default(), ..record.unwrap_or_default() };

    apply_removals(state, change, record);

    if !change.sends.is_empty() {
        state.topics.count_sends(change.sends, now_ms);
        apply_sends(state, &routed, change.sends, record, now_ms);
    }
    for run in routed.chunk_by(|left, right| left.put.entry.queue == right.put.entry.queue) {
        match batch {
            Some(batch) => state.queues.hide_entries(run[0].put.entry, run.len(), batch),
            None => state.wake_consumers(run[0].put.entry.queue, run.len()),
        }
    }
    if let Some(operation) = &change.branch_operation {
        apply_operation(state, operation, record);
    }
    let has_invisible_entries = batch.is_some() && !routed.is_empty();
    Ok(PostCommitActions { batch: record.batch, has_invisible_entries })
}

/// Adds an element to `routed` for each target queue of `sends`, and the logged ones to `record`.
fn route_sends(
    state: &mut BrokerState,
    sends: &[PendingSend],
    now_ms: u64,
    record: &mut RecordBuilder,
    routed: &mut RoutedSends,
) {
    routed.reserve(sends.len());
    let (mut targets, first_sequence) = (TargetQueues::new(), state.queues.next_sequence());
    for (send_index, send @ PendingSend { destination, message, .. }) in sends.iter().enumerate() {
        if destination.kind().is_topic() {
            targets.clear();
            state.topics.route_send(send, now_ms, &mut targets);
        } else if send_index == 0 || sends[send_index - 1].destination != *destination {
            targets.clear();
            targets.extend(state.queues.find_or_create_queue(destination));
        }
        let is_logged = |id| message.is_persistent() && state.queues[id].is_durable;
        let logged_count = targets.iter().filter(|id| is_logged(**id)).count();
        let blob = match send.prepared_location {
            Some(location) => BlobRef::Prepared(location),
            None if logged_count > 0 => BlobRef::Index(record.add_blob(message.clone())),
            None => BlobRef::Index(0),
        };
        let expiration_ms = message.stamp().expiration_ms;
        for &queue in &targets {
            let can_expire = expiration_ms != 0 && !state.queues[queue].name.is_dead_letter_queue();
            let key =
                EntryKey::from_priority(message.priority(), first_sequence + routed.len() as u64);
            let put = Put {
                entry: EntryRef { queue, key },
                blob,
                expires_ms: if can_expire { expiration_ms } else { u64::MAX },
                due_ms: compute_due_ms(message, now_ms),
                reference_count: logged_count.clamp(1, u16::MAX.into()) as u16,
            };
            if is_logged(queue) {
                record.push(&Operation::Put(put), &state.queues);
            }
            routed.push(RoutedSend { send_index, put, is_logged: is_logged(queue) });
        }
    }
}

/// Applies the removals of `change`, which are part of `record`, and counts them.
pub fn apply_removals(state: &mut BrokerState, change: &Change<'_>, record: RecordInfo<'_>) {
    for &entry in change.removals {
        if apply_operation(state, &Operation::Remove(entry), record) {
            let totals = &mut state.queues[entry.queue].totals;
            match change.removal_kind {
                RemovalKind::Consumed => totals.consumed += 1,
                RemovalKind::DeadLettered => totals.dead_lettered += 1,
                RemovalKind::Uncounted => {}
            }
        }
    }
}

/// Inserts the `routed` entries, and keeps their messages from `sends` in memory as needed.
fn apply_sends(
    state: &mut BrokerState,
    routed: &[RoutedSend],
    sends: &[PendingSend],
    record: RecordInfo<'_>,
    now_ms: u64,
) {
    for entries in routed.chunk_by(|left, right| left.send_index == right.send_index) {
        let message = &sends[entries[0].send_index].message;
        let volatile_count = entries.iter().filter(|entry| !entry.is_logged).count();
        let volatile_location = (volatile_count > 0)
            .then(|| state.messages.insert_volatile(message.clone(), volatile_count));
        let mut should_cache = false;
        for &RoutedSend { put, is_logged, .. } in entries {
            let queue = &mut state.queues[put.entry.queue];
            queue.totals.enqueued += 1;
            if queue.size_bytes() == 0 {
                queue.oldest_timestamp = Some((put.entry.key, message.stamp().timestamp_ms));
            }
            if let Some(location) = volatile_location.filter(|_| !is_logged) {
                let entry = Entry::new(&put, location, message.as_bytes().len() as u32);
                state.insert_entry(put.entry.queue, entry, put.due_ms);
            } else {
                // Caching the tail of a long backlog would evict messages that are needed sooner.
                should_cache |= queue.size_bytes() < state.options.cache_bytes / 2
                    || queue.consumers.has_selective_consumer();
                apply_operation(state, &Operation::Put(put), record);
            }
            if put.expires_ms <= now_ms {
                state.mark_for_dead_letter(put.entry, DeadLetterReason::Expired);
            }
        }
        if should_cache && let Some(blob) = entries[0].put.blob.get_location(record.blobs) {
            state.messages.insert_logged(blob.position, message.clone());
        }
    }
    state.messages.shrink_to(state.options.cache_bytes);
}
