//! The operator's operations: purge, delete, backup and the report of in-doubt branches.

use std::collections::BTreeMap;

use super::consumers::check_queue_unused;
use super::{
    Change, MAX_REMOVALS_PER_RECORD, PostCommitActions, RemovalKind, commit_change,
    finish_operation,
};
use crate::backend::BranchReport;
use crate::broker::format::{EntryRef, LEVEL_COUNT, Operation};
use crate::broker::persistence::{Engine, write_with_retry};
use crate::broker::state::{
    BranchData, BrokerState, DELIVERY_COUNT_FILE, create_destination_error,
};
use crate::error::Result;
use crate::journal::{Disk, IoContext, WriteClass};
use crate::message::Destination;

/// Removes the messages of `name` that no session or branch has received, and returns their count.
pub fn purge_destination(engine: &Engine, name: &Destination) -> Result<u64> {
    if name.kind().is_topic() {
        return Err(create_destination_error(name, "is a topic; purge its subscriptions instead"));
    }
    let mut state = engine.lock_state()?;
    state.check_destination_exists(name)?;
    let (end_sequence, mut total_count) = (state.queues.next_sequence(), 0);
    loop {
        let (count, actions) = write_with_retry(&mut state, |state, log| {
            let entries = list_purgeable_entries(state, name, end_sequence);
            let change = Change::from_removals(&entries, RemovalKind::Uncounted);
            let actions = commit_change(state, log, &change)?;
            state.schedule.add_stale_count(entries.len());
            state.dead_letters.retain(|entry| state.queues.get_entry(entry).is_some());
            Ok((entries.len() as u64, actions))
        })?;
        if count == 0 {
            return Ok(total_count);
        }
        finish_operation(state, actions)?;
        (state, total_count) = (engine.lock_state()?, total_count + count);
    }
}

/// Returns the entries of `name` before `end_sequence` that the next purge record removes.
fn list_purgeable_entries(
    state: &BrokerState,
    name: &Destination,
    end_sequence: u64,
) -> Vec<EntryRef> {
    let Some(id) = state.queues.find_id(name) else { return Vec::new() };
    let queue = &state.queues[id];
    let visible_end = end_sequence.min(queue.get_first_invisible_sequence());
    let waiting = ([queue.ready(), queue.delayed()].into_iter())
        .flat_map(|list| list.iter_range([0; LEVEL_COUNT], visible_end))
        .map(|entry| EntryRef { queue: id, key: entry.key });
    // On a full disk, entries stay in the dead-letter backlog until space is freed.
    let dead_letters = (state.dead_letters.iter())
        .filter(|entry| entry.queue == id && entry.key.get_sequence() < end_sequence);
    waiting.chain(dead_letters).take(MAX_REMOVALS_PER_RECORD).collect()
}

/// Deletes the queue or durable subscription `name`, which must be unused.
pub fn delete_destination(engine: &Engine, name: &Destination) -> Result<()> {
    let mut state = engine.lock_state()?;
    write_with_retry(&mut state, |state, log| {
        let queue = state.queues.find_queue(name).filter(|queue| queue.is_durable);
        let error =
            || create_destination_error(name, "is not an existing queue or durable subscription");
        check_queue_unused(queue.ok_or_else(error)?, name)?;
        log.write_operations(state, &[Operation::Delete(name.clone())], WriteClass::Drain)
    })?;
    let actions = PostCommitActions::from_metadata(&state);
    finish_operation(state, actions)
}

/// Copies a consistent snapshot of the store to the empty disk `target`.
pub fn write_backup(engine: &Engine, target: &dyn Disk) -> Result<()> {
    let _compaction_guard = engine.compaction.lock();
    // Read before the log, so that the file marks no entry as consumed that the copied log retains.
    let counts = engine.journal.get_disk().load_file(DELIVERY_COUNT_FILE);
    engine.journal.copy_to(target)?;
    let Ok(counts) = counts else { return Ok(()) };
    let result = target.save_file(DELIVERY_COUNT_FILE, &counts);
    result.with_io_context("write", target, DELIVERY_COUNT_FILE)
}

/// Returns a report of each prepared or heuristically completed branch, oldest first.
pub fn list_branch_reports(state: &BrokerState) -> Vec<BranchReport> {
    let mut reports = Vec::from_iter(state.branches.iter().filter_map(|(xid, data)| {
        let transaction = data.get_transaction().into_iter();
        let sends = transaction.clone().flat_map(|transaction| &transaction.sends);
        let receives = (transaction.flat_map(|transaction| &transaction.receives))
            .filter(|entry| state.queues.get_entry(**entry).is_some());
        Some(BranchReport {
            prepared_at_ms: data.get_prepared_at_ms()?,
            xid: xid.clone(),
            forced: match data {
                BranchData::HeuristicallyCompleted { outcome, .. } => Some(*outcome),
                _ => None,
            },
            sends: count_destinations(sends.map(|send| &send.destination)),
            receives: count_destinations(receives.map(|entry| &state.queues[entry.queue].name)),
        })
    }));
    reports.sort_by_key(|report| (report.prepared_at_ms, report.xid.clone()));
    reports
}

fn count_destinations<'a>(names: impl Iterator<Item = &'a Destination>) -> Vec<(Destination, u64)> {
    let mut counts = BTreeMap::<_, u64>::new();
    names.for_each(|name| *counts.entry(name).or_default() += 1);
    counts.into_iter().map(|(name, count)| (name.clone(), count)).collect()
}
