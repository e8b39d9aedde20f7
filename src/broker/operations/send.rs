//! Sends a message, and commits or rolls back a local transaction.

use std::time::{Duration, Instant};
use std::{mem, slice, thread};

use super::{Change, PostCommitActions, commit_change, finish_operation, requeue_entries};
use crate::backend::Disposition;
use crate::broker::persistence::{Engine, StateGuard, write_with_retry};
use crate::broker::queue::{Budget, compute_footprint_bytes};
use crate::broker::state::{BrokerState, PendingSend, SessionRef, evaluate_deferred_selectors};
use crate::error::{ErrorKind, Result};
use crate::limits::TRANSACTION_BYTES;

/// How long a producer waits for consumers to free memory.
const MEMORY_TIMEOUT: Duration = Duration::from_secs(1);
const MEMORY_POLL_INTERVAL: Duration = Duration::from_millis(1);
/// Subscriptions can be added whenever the lock is released. After this many passes, routing
/// evaluates the remaining selectors under the lock, so that they cannot starve a commit.
const MAX_SELECTOR_PASS_COUNT: usize = 8;
/// The number of deferred evaluations that triggers running them.
const SELECTOR_BATCH_SIZE: usize = 4096;

/// Adds `send` to the transaction of `session`, or commits it if the session has no transaction.
pub fn send_message(engine: &Engine, session: SessionRef, mut send: PendingSend) -> Result<()> {
    let size_bytes = compute_footprint_bytes(&send.message);
    let is_topic = send.destination.kind().is_topic();
    let mut state = engine.lock_state()?;
    state.check_destination_exists(&send.destination)?;
    if is_topic {
        send.publisher = state.connections.get_publisher(session.connection);
        evaluate_topic_selectors(&mut state, slice::from_mut(&mut send))?;
    }
    let is_volatile = is_volatile(&state, &send);
    if is_volatile {
        wait_for_memory(&mut state, session, size_bytes)?;
    }
    let BrokerState { sessions, branches, messages, .. } = &mut *state;
    if let Some(transaction) = sessions.get_transaction(session, branches)? {
        let total_bytes = transaction.size_bytes + size_bytes;
        if total_bytes > TRANSACTION_BYTES {
            return Err(ErrorKind::TooLarge.because(format!(
                "transaction size must be at most {TRANSACTION_BYTES} bytes, got {total_bytes}"
            )));
        }
        transaction.add_send(send);
        if is_volatile {
            messages.reserve_memory(&mut transaction.reservation, size_bytes);
        }
        return Ok(());
    }
    if is_topic {
        // `wait_for_memory` may have released the lock, so there may be new subscriptions.
        evaluate_topic_selectors(&mut state, slice::from_mut(&mut send))?;
    }
    let change = Change { sends: slice::from_ref(&send), ..Change::default() };
    let actions = write_with_retry(&mut state, |state, log| commit_change(state, log, &change))?;
    finish_operation(state, actions)
}

/// Commits the local transaction of `session`. The transaction ends even if this fails.
pub fn commit_local_transaction(engine: &Engine, session: SessionRef) -> Result<()> {
    let mut state = engine.lock_state()?;
    let mut transaction = state.sessions.get_mut(session)?.transaction.take_local()?;
    evaluate_topic_selectors(&mut state, &mut transaction.sends)?;
    let change = Change::from_transaction(&transaction);
    let result = write_with_retry(&mut state, |state, log| commit_change(state, log, &change));
    let error = match result {
        Ok(actions) => return finish_operation(state, actions),
        Err(error) => error,
    };
    // A storage failure must not count as a failed delivery.
    requeue_entries(&mut state, &transaction.receives, Disposition::PossiblySeen);
    Err(match error.kind() {
        ErrorKind::StoreFailed | ErrorKind::Closed => error,
        // A retryable kind would mislead: a second commit would find no work and succeed.
        _ => ErrorKind::RolledBack.because(format!("the transaction was rolled back: {error}")),
    })
}

pub fn roll_back_local_transaction(engine: &Engine, session: SessionRef) -> Result<()> {
    let mut state = engine.lock_state()?;
    let transaction = state.sessions.get_mut(session)?.transaction.take_local()?;
    requeue_entries(&mut state, &transaction.receives, Disposition::Failed);
    finish_operation(state, PostCommitActions::default())
}

/// Stores the results of all subscription selectors in `sends`, before a commit routes them.
/// Expensive selectors run without the state lock.
pub fn evaluate_topic_selectors(
    state: &mut StateGuard<'_>,
    sends: &mut [PendingSend],
) -> Result<()> {
    for _ in 0..MAX_SELECTOR_PASS_COUNT {
        if !state.topics.has_unevaluated_selectors(sends) {
            break;
        }
        let (mut budget, mut deferred) = (Budget::default(), Vec::new());
        for index in 0..sends.len() {
            let defer = |selector| deferred.push((index, selector));
            state.topics.evaluate_selectors(&mut sends[index], &mut budget, defer);
            if deferred.len() >= SELECTOR_BATCH_SIZE
                || index + 1 == sends.len() && !deferred.is_empty()
            {
                state.run_unlocked(|| {
                    evaluate_deferred_selectors(sends, &mem::take(&mut deferred))
                })?;
            }
        }
    }
    Ok(())
}

/// Returns whether committing `send` may create an entry whose message exists only in memory.
fn is_volatile(state: &BrokerState, send: &PendingSend) -> bool {
    if !send.destination.kind().is_topic() {
        return !send.is_durable();
    }
    state.topics.find_subscriptions(&send.destination).any(|(_, subscription)| {
        !(subscription.is_durable() && send.message.is_persistent()) && subscription.is_match(send)
    })
}

/// Waits up to `MEMORY_TIMEOUT` until `size_bytes` more fit within `max_memory_bytes`.
fn wait_for_memory(state: &mut StateGuard<'_>, session: SessionRef, size_bytes: u64) -> Result<()> {
    let (limit_bytes, mut deadline) = (state.options.max_memory_bytes, None);
    if size_bytes > limit_bytes {
        return Err(ErrorKind::TooLarge.because(format!(
            "an in-memory message of {size_bytes} bytes exceeds max_memory_bytes={limit_bytes}"
        )));
    }
    while let used_bytes = state.messages.get_used_bytes()
        && used_bytes + size_bytes > limit_bytes
    {
        let transaction = state.get_transaction(session)?;
        let own_bytes = transaction.map_or(0, |transaction| transaction.reservation.size_bytes());
        if own_bytes + size_bytes > limit_bytes
            || Instant::now() > *deadline.get_or_insert(Instant::now() + MEMORY_TIMEOUT)
        {
            return Err(ErrorKind::Full.because(format!(
                "memory is full: a message of {size_bytes} bytes does not fit, because \
                 {used_bytes} bytes of max_memory_bytes={limit_bytes} are in use"
            )));
        }
        state.run_unlocked(|| thread::sleep(MEMORY_POLL_INTERVAL))?;
    }
    Ok(())
}
