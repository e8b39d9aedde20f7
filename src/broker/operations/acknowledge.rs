//! Acknowledges or releases the deliveries that a connection holds under delivery tags.

use smallvec::SmallVec;

use super::{
    Change, MAX_REMOVALS_PER_RECORD, PostCommitActions, RemovalKind, apply_removals, commit_change,
    finish_operation, requeue_entries,
};
use crate::backend::AcknowledgeMode::{self, Lazy, Provisional};
use crate::backend::{DeliveryTag, Disposition};
use crate::broker::format::EntryRef;
use crate::broker::persistence::{Engine, LogWriter, RecordInfo, WriteResult, write_with_retry};
use crate::broker::queue::Entry;
use crate::broker::state::{BrokerState, SessionRef, Slot};
use crate::error::Result;
use crate::journal::BatchNumber;

/// Adds the deliveries of `tags` to the transaction of `session`, or else consumes them. Waits
/// until the removal is durable or, if `mode` is `Lazy`, until it survives a kill.
pub fn acknowledge_tags(
    engine: &Engine,
    session: SessionRef,
    tags: &[DeliveryTag],
    mode: AcknowledgeMode,
) -> Result<()> {
    let mut state = engine.lock_state()?;
    let mut batch = write_with_retry(&mut state, |state, log| {
        let transaction = state.sessions.get_transaction(session, &mut state.branches)?;
        if mode == Provisional && transaction.is_none() {
            let transaction = &state.sessions.get_mut(session)?.transaction;
            return Err(transaction.create_state_error("acknowledge provisionally").into());
        }
        let deliveries = state.connections.get_mut(session.connection)?.held.remove_tags(tags);
        let entries = deliveries.iter().map(|delivery| delivery.entry);
        if let Some(transaction) = transaction {
            transaction.receives.extend(entries);
            for delivery in deliveries.into_iter().filter(|_| mode == Provisional) {
                let EntryRef { queue, key } = delivery.entry;
                let entry = state.queues.get_mut(queue).and_then(|queue| queue.get_mut(key));
                entry.into_iter().for_each(Entry::count_delivery);
                state.connections.add_provisional_ack(session.connection, delivery);
            }
            return Ok(BatchNumber::default());
        }
        let result = consume_entries(state, log, &Vec::from_iter(entries), mode == Lazy);
        if result.is_err() {
            let held = &mut state.connections.get_mut(session.connection)?.held;
            deliveries.into_iter().for_each(|delivery| held.insert(delivery));
        }
        let ((batch, survives_kill), session) = (result?, state.sessions.get_mut(session)?);
        session.last_ack_batch = session.last_ack_batch.max(batch);
        Ok(if survives_kill { BatchNumber::default() } else { batch })
    })?;
    if tags.is_empty() && !matches!(mode, Lazy | Provisional) {
        batch = state.sessions.get_mut(session)?.last_ack_batch;
    }
    finish_operation(state, PostCommitActions::from_batch(batch))
}

/// Requeues the deliveries of `tags` according to `disposition`.
pub fn release_tags(
    engine: &Engine,
    session: SessionRef,
    tags: &[DeliveryTag],
    disposition: Disposition,
) -> Result<()> {
    let mut state = engine.lock_state()?;
    let BrokerState { connections, sessions, queues, .. } = &mut *state;
    let deliveries = connections.get_mut(session.connection)?.held.remove_tags(tags);
    let entries = Vec::from_iter(deliveries.into_iter().map(|delivery| delivery.entry));
    if matches!(disposition, Disposition::Rejected | Disposition::Declined) {
        for (&consumer, &queue) in sessions.iter_consumers(session) {
            let in_queue = entries.iter().filter(|entry| entry.queue == queue);
            in_queue.for_each(|entry| queues[queue].exclude_entry(consumer, entry.key));
        }
    }
    requeue_entries(&mut state, &entries, disposition);
    finish_operation(state, PostCommitActions::default())
}

/// Removes `entries` outside a transaction and, if `is_lazy`, marks their delivery count slots.
/// Returns the batch of the removal, and whether the removal already survives a kill.
pub fn consume_entries(
    state: &mut BrokerState,
    log: LogWriter<'_>,
    entries: &[EntryRef],
    is_lazy: bool,
) -> WriteResult<(BatchNumber, bool)> {
    let change = Change::from_removals(entries, RemovalKind::Consumed);
    if !is_lazy {
        return Ok((commit_change(state, log, &change)?.batch, false));
    }
    let existing = entries.iter().filter_map(|entry| state.queues.get_entry(*entry));
    let logged: SmallVec<[Entry; 1]> = existing.copied().filter(Entry::is_logged).collect();
    if logged.is_empty() {
        apply_removals(state, &change, RecordInfo::default());
        return Ok((BatchNumber::default(), true));
    }
    let batch = commit_change(state, log, &change)?.batch;
    Ok((batch, logged.iter().all(|entry| state.delivery_counts.write_slot(entry, Slot::Consumed))))
}

/// Logs the removal of `entries`, which only the delivery count file marks as consumed.
pub fn log_consumed_entries(engine: &Engine, entries: &[EntryRef]) -> Result<()> {
    let (mut state, mut actions) = (engine.lock_state()?, PostCommitActions::default());
    for chunk in entries.chunks(MAX_REMOVALS_PER_RECORD) {
        let (change, count) = (Change::from_removals(chunk, RemovalKind::Uncounted), chunk.len());
        match write_with_retry(&mut state, |state, log| commit_change(state, log, &change)) {
            Ok(appended) => actions = appended,
            // A store must open on a full disk, and lazy acknowledgement permits duplicates.
            Err(error) => log::warn!("{count} acknowledged messages will be redelivered: {error}"),
        }
    }
    finish_operation(state, actions)
}
