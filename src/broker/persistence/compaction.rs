//! Compaction copies the live data of the oldest span to the end of the log, then drops the span.
//!
//! Spans are dropped oldest first, so a removal never leaves the log before the entry it removes.

use super::{
    CompactionState, Engine, LogWriter, StateGuard, WriteResult, apply_operation, read_messages,
};
use crate::broker::format::{BlobRef, EntryRef, Operation, Put, RecordBuilder, compute_due_ms};
use crate::broker::state::{BranchData, BrokerState, LogPin};
use crate::error::{ErrorKind, Result};
use crate::journal::{
    COMPACTION_BATCH_BYTES, InsufficientSpace, Location, Position, WriteClass, WriteError,
};
use crate::message::Message;

/// Copying live data frees no space, so its rate must exceed the commit rate by this factor.
const COPY_RATE_FACTOR: u64 = 4;

/// An entry and the location of its message in a span that is being compacted.
type LiveEntry = (Location, EntryRef);

/// Preallocates space, and compacts while the log exceeds 1.5 times its live data. Commits continue
/// meanwhile, but the log stays below 2 times its live data.
pub fn run_maintenance(engine: &Engine) -> Result<()> {
    let journal = &engine.journal;
    journal.preallocate_space()?;
    // The lock is held by a backup, or by a commit that compacts on a full disk.
    let Some(mut compaction) = engine.compaction.try_lock() else { return Ok(()) };
    let pass_end = journal.get_durable_end();
    let tolerated_bytes = journal.geometry().get_garbage_threshold_bytes();
    let initial_live_bytes = get_live_bytes(&*engine.lock_state()?);
    let initial_copied_bytes = journal.get_compacted_bytes();
    let overhead_bytes =
        compaction.overhead_bytes.min(journal.get_log_bytes().saturating_sub(initial_live_bytes));
    let should_copy = |log_bytes, live_bytes: u64| {
        log_bytes > (live_bytes + overhead_bytes) * 3 / 2 + tolerated_bytes
    };
    while compact_oldest_span(engine, &mut compaction.oldest_pin, pass_end, should_copy)? {
        journal.preallocate_space()?;
    }
    let copied_bytes = journal.get_compacted_bytes() - initial_copied_bytes;
    compaction.overhead_bytes = overhead_bytes.max(copied_bytes.saturating_sub(initial_live_bytes));
    Ok(())
}

/// Runs `step`, which appends a record and applies it. If the journal lacks space, releases the
/// state lock, allocates or compacts, and runs `step` again. A failed `step` must change nothing.
pub fn write_with_retry<T>(
    state: &mut StateGuard<'_>,
    mut step: impl FnMut(&mut BrokerState, LogWriter<'_>) -> WriteResult<T>,
) -> Result<T> {
    let engine = state.engine;
    let mut log = LogWriter { journal: &engine.journal, can_use_reserve: false };
    loop {
        let request = match step(state, log) {
            Ok(value) => return Ok(value),
            Err(WriteError::Rejected(error)) => return Err(error),
            Err(WriteError::InsufficientSpace(request)) => request,
        };
        let can_escalate = request.write_class == WriteClass::Drain && !log.can_use_reserve;
        match state.run_unlocked(|| allocate_space(engine, request))? {
            Err(error) if error.kind() == ErrorKind::Full && can_escalate => {
                log.can_use_reserve = true
            }
            result => result?,
        }
    }
}

/// Allocates space for the record of `request`, and compacts the log if the disk is full.
fn allocate_space(engine: &Engine, request: InsufficientSpace) -> Result<()> {
    let journal = &engine.journal;
    let is_full =
        |result: &Result<()>| matches!(result, Err(error) if error.kind() == ErrorKind::Full);
    let result = journal.allocate_space(request);
    if !is_full(&result) || request.write_class == WriteClass::Compaction {
        return result;
    }
    let CompactionState { failed_pass_end, oldest_pin, .. } = &mut *engine.compaction.lock();
    let (pass_end, is_drain) =
        (journal.get_durable_end(), request.write_class == WriteClass::Drain);
    // A `Drain` write compacts for any garbage, a `Grow` write only for more than 1/8 of the log.
    let accepts_any_gain = is_drain && *failed_pass_end != Some(pass_end);
    let should_copy = |log_bytes: u64, live_bytes| {
        log_bytes.saturating_sub(live_bytes) > if accepts_any_gain { 0 } else { log_bytes / 8 }
    };
    loop {
        let result = journal.allocate_space(request);
        if !is_full(&result) {
            return result;
        }
        let has_progressed = match compact_oldest_span(engine, oldest_pin, pass_end, should_copy) {
            // A corrupt message pins the log, and must not block the purge that would remove it.
            Err(error) if error.kind() == ErrorKind::Damaged => false,
            other => other?,
        };
        if !has_progressed {
            *failed_pass_end = is_drain.then(|| journal.get_durable_end()).or(*failed_pass_end);
            return result;
        }
    }
}

/// Drops the oldest span if nothing pins it, or else copies its live data if `should_copy` accepts
/// the log size and live size. Ignores spans from `pass_end` on. Returns whether it made progress.
fn compact_oldest_span(
    engine: &Engine,
    oldest_pin: &mut Option<LogPin>,
    pass_end: Position,
    should_copy: impl Fn(u64, u64) -> bool,
) -> Result<bool> {
    let journal = &engine.journal;
    let Some(span) = journal.get_oldest_span().filter(|span| span.start < pass_end) else {
        return Ok(false);
    };
    let mut state = engine.lock_state()?;
    if !oldest_pin.as_ref().is_some_and(|pin| is_pinned_before(&state, pin, span.end)) {
        // Later changes pin either a later position or a position that is already pinned.
        let oldest_position;
        (oldest_position, *oldest_pin) = state.find_oldest_pin(journal.get_durable_end());
        if oldest_position >= span.end {
            drop(state);
            return journal.drop_spans_before(oldest_position);
        }
    }
    if !should_copy(journal.get_log_bytes(), get_live_bytes(&state)) {
        return Ok(false);
    }
    copy_metadata(&mut state, span.end)?;
    let mut entries = list_live_entries(&state, span.end);
    drop(state);
    entries.sort_unstable();
    copy_live_entries(engine, &entries).map(|()| true)
}

/// Reads and copies the messages of the sorted `entries`, in batches that grow with the load.
fn copy_live_entries(engine: &Engine, entries: &[LiveEntry]) -> Result<()> {
    let journal = &engine.journal;
    let by_message = Vec::from_iter(entries.chunk_by(|left, right| left.0 == right.0));
    let locations = Vec::from_iter(by_message.iter().map(|entries| entries[0].0));
    let (mut start, mut batch_bytes) = (0, COMPACTION_BATCH_BYTES);
    while start < locations.len() {
        let (initial_log_end, mut end, mut size_bytes) = (journal.get_durable_end(), start, 0);
        while end < locations.len() && size_bytes < batch_bytes {
            size_bytes += u64::from(locations[end].size_bytes) + 8 * by_message[end].len() as u64;
            end += 1;
        }
        let mut messages = Vec::new();
        while start + messages.len() < end {
            messages.extend(read_messages(journal, &locations[start + messages.len()..end])?);
        }
        copy_messages(&mut engine.lock_state()?, &by_message[start..end], &messages)?;
        journal.flush()?;
        journal.preallocate_space()?;
        let committed_bytes =
            (journal.get_durable_end() - initial_log_end).saturating_sub(size_bytes);
        batch_bytes = (COPY_RATE_FACTOR * committed_bytes)
            .clamp(COMPACTION_BATCH_BYTES, 64 * COMPACTION_BATCH_BYTES);
        start = end;
    }
    Ok(())
}

fn get_live_bytes(state: &BrokerState) -> u64 {
    state.queues.live_bytes() + state.branches.prepared_bytes()
}

fn is_pinned_before(state: &BrokerState, pin: &LogPin, end: Position) -> bool {
    match *pin {
        LogPin::Branch(ref xid) => {
            state.branches.get(xid).is_some_and(|branch| branch.data.get_pinned_position() < end)
        }
        LogPin::Queue(id) => {
            let mut lists = state.queues.get(id).into_iter().flat_map(|queue| queue.get_lists());
            state.topics.get_subscription(id).is_some_and(|info| info.position < end)
                || lists.any(|list| list.iter_logged_before(end).next().is_some())
        }
    }
}

/// Returns the entries whose message is in the log before `end`, unsorted.
pub(super) fn list_live_entries(state: &BrokerState, end: Position) -> Vec<LiveEntry> {
    let mut entries = Vec::new();
    for (id, queue) in state.queues.iter() {
        for entry in queue.get_lists().into_iter().flat_map(|list| list.iter_logged_before(end)) {
            let entry_ref = EntryRef { queue: id, key: entry.key };
            entries.extend(entry.get_log_location().map(|location| (location, entry_ref)));
        }
    }
    entries
}

/// Appends a new record for each subscription and branch whose record is before `end`. A retry
/// continues after the records that are already appended.
pub(super) fn copy_metadata(state: &mut StateGuard<'_>, end: Position) -> Result<()> {
    write_with_retry(state, |state, log| {
        let subscriptions = state.topics.iter_subscriptions().filter(|info| info.position < end);
        let operations = subscriptions.filter_map(|info| {
            Some(Operation::Subscribe(info.name.clone()?, info.definition.clone()))
        });
        for operation in Vec::from_iter(operations) {
            log.write_operations(state, &[operation], WriteClass::Compaction)?;
        }
        for xid in state.branches.list_xids(|data| data.get_pinned_position() < end) {
            match state.branches.get(&xid).map(|branch| &branch.data) {
                Some(&BranchData::Prepared { prepared_at_ms, .. }) => {
                    log.write_prepare_record(state, &xid, prepared_at_ms, WriteClass::Compaction)?
                }
                Some(&BranchData::HeuristicallyCompleted { outcome, prepared_at_ms, .. }) => {
                    let operation =
                        Operation::CompleteHeuristically { xid, prepared_at_ms, outcome };
                    log.write_operations(state, &[operation], WriteClass::Compaction)?
                }
                _ => {}
            }
        }
        Ok(())
    })
}

/// Appends one record that stores `messages[i]` for the remaining entries of `by_message[i]`.
pub(super) fn copy_messages(
    state: &mut StateGuard<'_>,
    by_message: &[&[LiveEntry]],
    messages: &[Message],
) -> Result<()> {
    write_with_retry(state, |state, log| {
        let (mut record, mut puts) = (RecordBuilder::default(), Vec::new());
        let now_ms = state.clock.read_wall_ms();
        for (entries, message) in by_message.iter().zip(messages) {
            let existing = (entries.iter()).filter_map(|(_, entry)| {
                Some((*entry, state.queues.get_entry(*entry)?.expires_ms))
            });
            let reference_count = existing.clone().count().min(u16::MAX.into()) as u16;
            if reference_count == 0 {
                continue;
            }
            let blob = BlobRef::Index(record.add_blob(message.clone()));
            let due_ms = compute_due_ms(message, now_ms);
            for (entry, expires_ms) in existing {
                let put = Put { entry, blob, expires_ms, due_ms, reference_count };
                record.push(&Operation::Put(put), &state.queues);
                puts.push(put);
            }
        }
        if !record.is_empty() {
            let appended = log.append_record(record, WriteClass::Compaction)?;
            for put in puts {
                apply_operation(state, &Operation::Put(put), (&appended).into());
            }
        }
        Ok(())
    })
}
