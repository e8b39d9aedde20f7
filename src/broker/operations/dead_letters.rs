//! Moves marked entries to `DLQ.<name>`. One record removes the originals and stores the copies.

use super::{Change, RemovalKind, commit_change};
use crate::broker::format::EntryRef;
use crate::broker::persistence::{Engine, StateGuard, write_with_retry};
use crate::broker::queue::Queue;
use crate::broker::state::{BrokerState, PendingSend};
use crate::error::{ErrorKind, Result};
use crate::message::{DeadLetterReason, Destination, Message};
use crate::selector::matches_wildcard;

/// The target size of one record. A larger message is copied without the state lock.
const BATCH_BYTES: u64 = 256 << 10;

/// An element of the backlog, and the send of its copy to the dead-letter queue.
type DeadLetter = ((EntryRef, DeadLetterReason), PendingSend);

/// Moves the whole dead-letter backlog. After an error, the remaining entries stay in the backlog.
pub fn move_dead_letters(engine: &Engine) -> Result<()> {
    let mut state = engine.lock_state()?;
    while !state.dead_letters.pending().is_empty() {
        // A dead letter is larger than its original, so it needs free space like any send. It may
        // use the reserve only if its queue is empty, so that consumers can drain the store.
        match move_batch(&mut state, BATCH_BYTES, false) {
            Err(error) if error.kind() == ErrorKind::Full && is_next_target_empty(&state) => {
                move_batch(&mut state, engine.journal.geometry().unit_bytes / 8, true)?
            }
            result => result?,
        }
    }
    Ok(())
}

fn move_batch(state: &mut StateGuard<'_>, limit_bytes: u64, can_use_reserve: bool) -> Result<()> {
    let (entries, sends): (Vec<_>, Vec<_>) = take_batch(state, limit_bytes)?.into_iter().unzip();
    let removals = Vec::from_iter(entries.iter().map(|(entry, _)| *entry));
    let change = Change::from_removals(&removals, RemovalKind::DeadLettered);
    let (change, engine) = (Change { sends: &sends, can_use_reserve, ..change }, state.engine);
    let actions = write_with_retry(state, |state, log| commit_change(state, log, &change))
        .inspect_err(|_| state.dead_letters.restore_entries(entries))?;
    state.run_unlocked(|| actions.wait_until_visible(engine)).flatten()
}

/// Removes about `limit_bytes` of entries from the backlog, and returns each with its dead letter.
fn take_batch(state: &mut StateGuard<'_>, limit_bytes: u64) -> Result<Vec<DeadLetter>> {
    let (mut batch, mut size_bytes) = (Vec::new(), 0);
    while size_bytes < limit_bytes
        && let Some(&first @ (entry, reason)) = state.dead_letters.pending().front()
    {
        let error = if let Some((message, destination)) = find_route(state, entry) {
            let (message, queue) = (message.clone(), &state.queues[entry.queue]);
            let count = queue.get(entry.key).map_or(0, |entry| entry.delivery_count);
            let source = queue.name.clone();
            let create_dead_letter = || message.to_dead_letter(&source, count, reason);
            let result = match message.as_bytes().len() as u64 > BATCH_BYTES {
                true if !batch.is_empty() => break,
                true => state.run_unlocked(create_dead_letter)?,
                false => create_dead_letter(),
            };
            match result {
                // Another thread has moved or purged the entry while the lock was released.
                _ if state.dead_letters.pending().front() != Some(&first) => continue,
                Ok(dead_letter) => {
                    size_bytes += dead_letter.as_bytes().len() as u64;
                    batch.push((first, PendingSend::new(destination, dead_letter)));
                    state.dead_letters.pop_front();
                    continue;
                }
                Err(error) => error,
            }
        } else if batch.is_empty() {
            let pending = state.dead_letters.pending().iter();
            let entries = pending.filter_map(|(entry, _)| state.queues.get_entry(*entry));
            match state.load_messages(&state.messages.find_misses(entries)) {
                Ok(()) => continue,
                Err(error) if error.kind() == ErrorKind::Damaged => error,
                Err(error) => return Err(error),
            }
        } else {
            break;
        };
        // The entry stays in flight and in the log, where `check` reports it, and blocks no others.
        let sequence = entry.key.get_sequence();
        log::error!("cannot dead-letter the entry with sequence number {sequence}: {error}");
        state.dead_letters.mark_unreadable(entry);
    }
    Ok(batch)
}

/// Returns the message of `entry` and its dead-letter queue, if the message is in memory.
fn find_route(state: &BrokerState, entry: EntryRef) -> Option<(&Message, Destination)> {
    let message = state.messages.get(state.queues.get_entry(entry)?)?;
    let Some(subscription) = state.topics.get_subscription(entry.queue) else {
        return Some((message, state.queues[entry.queue].name.dead_letter_queue()));
    };
    // A forwarded message names its original destination, which may not match the subscription.
    let pattern = &subscription.definition.topic;
    let topic = message.destination().parse::<Destination>().ok().filter(|topic| {
        topic.kind() == pattern.kind() && matches_wildcard(pattern.name(), topic.name())
    });
    Some((message, topic.as_ref().unwrap_or(pattern).dead_letter_queue()))
}

fn is_next_target_empty(state: &BrokerState) -> bool {
    let first = state.dead_letters.pending().front();
    let route = first.and_then(|(entry, _)| find_route(state, *entry));
    route.is_some_and(|(_, name)| state.queues.find_queue(&name).is_none_or(Queue::is_empty))
}
