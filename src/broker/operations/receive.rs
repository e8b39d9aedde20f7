//! Delivers a consumer's next message.

use std::task::Waker;

use super::acknowledge::consume_entries;
use super::requeue_entries;
use crate::backend::{ConsumerId, Credit, Delivery, DeliveryTag, Disposition, ReceiveMode};
use crate::broker::format::{EntryRef, QueueId};
use crate::broker::persistence::{Engine, LogWriter, WriteResult, write_with_retry};
use crate::broker::queue::{Budget, DeferredEvaluation, Entry, LockOwner, SearchResult};
use crate::broker::state::{BrokerState, HeldDelivery, SessionRef};
use crate::error::Result;
use crate::journal::{BatchNumber, Location};
use crate::message::{DeadLetterReason, Message};
use crate::selector::estimate_scan_cost;

/// The maximum number of messages that one prefetch assigns before it yields the state lock.
const MAX_ASSIGNMENT_COUNT: usize = 256;

/// The result of one attempt under the state lock. All variants but `Done` need the lock released.
enum Attempt {
    Done(Option<Delivery>),
    /// The delivery is consumed, but a kill would undo that until the batch is durable.
    WaitForBatch(Delivery, BatchNumber),
    LoadMessages(Vec<Location>),
    EvaluateSelector(QueueId, ConsumerId, Box<DeferredEvaluation>),
    YieldLock,
}

/// Returns the next message of `consumer`, or registers `waker` if there is none.
pub fn receive_message(
    engine: &Engine,
    session: SessionRef,
    consumer: ConsumerId,
    mode: ReceiveMode,
    waker: Option<&Waker>,
) -> Result<Option<Delivery>> {
    run_attempts(engine, session, |state, log| {
        let branch = state.get_transaction(session)?.and_then(|transaction| transaction.lock_owner);
        let queue = state.sessions.get_consumer_queue(session, consumer)?;
        let lock_owner = branch.unwrap_or(LockOwner(session.id));
        state.queues[queue].consumers.begin_receive(consumer, lock_owner);
        match find_message(state, queue, consumer, &mut Budget::default()) {
            Ok(Some((entry, message))) => {
                let durable = Some(log.journal.get_durable_batch());
                let ready_entry = begin_delivery(state, entry, consumer, &message, durable);
                let delivery = ready_entry.to_delivery(message, DeliveryTag(state.allocate_id()));
                record_delivery(state, log, session, entry, delivery, mode)
            }
            Ok(None) => {
                waker.inspect(|waker| state.queues[queue].consumers.start_waiting(consumer, waker));
                Ok(Attempt::Done(None))
            }
            Err(attempt) => Ok(attempt),
        }
    })
}

/// Assigns messages to the queue's prefetching consumers round-robin until `consumer` has one, and
/// returns that message. Registers `waker` if there is none.
pub fn prefetch_message(
    engine: &Engine,
    session: SessionRef,
    consumer: ConsumerId,
    credit: Credit,
    waker: &Waker,
) -> Result<Option<Delivery>> {
    run_attempts(engine, session, |state, log| {
        let queue = state.sessions.get_consumer_queue(session, consumer)?;
        let mut budget = Budget::default();
        state.queues[queue].consumers.begin_prefetch(consumer, credit, waker);
        for _ in 0..MAX_ASSIGNMENT_COUNT {
            let prefetchers = &state.queues[queue].consumers.prefetchers;
            let first_assigned = prefetchers.iter_assigned_keys(consumer).next();
            if let Some(entry) = first_assigned.map(|key| EntryRef { queue, key }) {
                return deliver_assigned_entry(state, log, session, entry, consumer);
            }
            let candidate = prefetchers.get_next_consumer().unwrap_or(consumer);
            match find_message(state, queue, candidate, &mut budget) {
                Ok(Some((entry, message))) => {
                    // `begin_delivery` scans the message's properties for a group id.
                    budget.deduct_cost(estimate_scan_cost(&message));
                    state.queues[queue].consumers.assign_entry(candidate, entry.key);
                    begin_delivery(state, entry, candidate, &message, None);
                }
                Ok(None) => {
                    state.queues[queue].consumers.end_prefetch(candidate);
                    if candidate == consumer {
                        return Ok(Attempt::Done(None));
                    }
                }
                Err(Attempt::EvaluateSelector(..)) if candidate != consumer => {
                    // `candidate` has been woken, and evaluates its selector on its own thread.
                    state.queues[queue].consumers.prefetchers.deactivate_consumer(candidate);
                }
                Err(attempt) => return Ok(attempt),
            }
        }
        Ok(Attempt::YieldLock)
    })
}

/// Repeats `attempt` until it is done, and performs the steps that it requests without the lock.
fn run_attempts(
    engine: &Engine,
    session: SessionRef,
    mut attempt: impl FnMut(&mut BrokerState, LogWriter<'_>) -> WriteResult<Attempt>,
) -> Result<Option<Delivery>> {
    let mut state = engine.lock_state()?;
    let previous_batch = state.sessions.get_mut(session)?.automatic_ack_batch;
    if previous_batch > engine.journal.get_durable_batch() {
        state.run_unlocked(|| engine.journal.wait_until_durable(previous_batch)).flatten()?;
    }
    loop {
        match write_with_retry(&mut state, &mut attempt)? {
            Attempt::Done(delivery) => return Ok(delivery),
            Attempt::WaitForBatch(delivery, batch) => {
                drop(state);
                // The removal may be durable despite an error, so the message must be delivered.
                let _ = engine.journal.wait_until_durable(batch);
                return Ok(Some(delivery));
            }
            Attempt::LoadMessages(locations) => state.load_messages(&locations)?,
            Attempt::EvaluateSelector(queue, consumer, evaluation) => {
                let is_match = state.run_unlocked(|| evaluation.evaluate_selector())?;
                if let Some(queue) = state.queues.get_mut(queue) {
                    queue.consumers.record_evaluation(consumer, &evaluation, is_match);
                }
            }
            Attempt::YieldLock => state.run_unlocked(|| ())?,
        }
    }
}

/// Returns the next entry and message of `consumer`, or as an error the step to perform first.
#[inline(always)]
fn find_message(
    state: &mut BrokerState,
    queue: QueueId,
    consumer: ConsumerId,
    budget: &mut Budget,
) -> Result<Option<(EntryRef, Message)>, Attempt> {
    state.promote_due_entries();
    let read_clock_ms = || state.clock.read_wall_ms();
    let (consumers, visible) = state.queues[queue].get_consumers_and_entries();
    match consumers.find_message(consumer, visible, &state.messages, budget, read_clock_ms) {
        SearchResult::Found(key, message) => Ok(Some((EntryRef { queue, key }, message.clone()))),
        SearchResult::NotFound => Ok(None),
        SearchResult::Expired(key) => {
            if state.dead_letters.pending().is_empty() {
                state.wakeups.wake_timer();
            }
            state.mark_for_dead_letter(EntryRef { queue, key }, DeadLetterReason::Expired);
            Err(Attempt::YieldLock)
        }
        SearchResult::CacheMiss(key) => {
            let entries = state.queues[queue].ready().iter_from(key);
            Err(Attempt::LoadMessages(state.messages.find_misses(entries)))
        }
        SearchResult::Deferred(input) => Err(Attempt::EvaluateSelector(queue, consumer, input)),
        SearchResult::BudgetExhausted => Err(Attempt::YieldLock),
    }
}

/// Moves a ready entry in flight and returns its previous value. With `durable`, the last durable
/// batch, the delivery is counted and saved; with `None`, it is a prefetch.
#[inline(always)]
fn begin_delivery(
    state: &mut BrokerState,
    EntryRef { queue: id, key }: EntryRef,
    consumer: ConsumerId,
    message: &Message,
    durable: Option<BatchNumber>,
) -> Entry {
    let queue = &mut state.queues[id];
    let entry = queue.move_to_in_flight(key).expect("`key` is in the ready list");
    let ready_entry = *entry;
    entry.begin_delivery(durable.is_none());
    if let Some(durable) = durable {
        state.delivery_counts.save_count(entry, durable);
    }
    queue.ready().iter_from(key).next().inspect(|next| state.messages.prefetch_message(next));
    if queue.consumers.assign_group(consumer, key, message) {
        state.wake_consumers(id, usize::MAX);
    } else if queue.consumers.is_selective() && queue.pending_wake_count > 0 {
        // A consumer that competed for this message and was not woken may match a later one.
        state.wake_consumers(id, 1);
    }
    ready_entry
}

/// Adds `entry` to the transaction of `session`. Without a transaction, holds it under the tag of
/// `delivery` or consumes it, according to `mode`.
fn record_delivery(
    state: &mut BrokerState,
    log: LogWriter<'_>,
    session: SessionRef,
    entry: EntryRef,
    delivery: Delivery,
    mode: ReceiveMode,
) -> WriteResult<Attempt> {
    let mode = mode.resolve_for_message(&delivery.message);
    if let Some(transaction) = state.get_transaction(session)? {
        transaction.receives.push(entry);
    } else if mode == ReceiveMode::Manual {
        let held = &mut state.connections.get_mut(session.connection)?.held;
        held.insert(HeldDelivery { tag: delivery.tag, session_id: session.id, entry });
    } else {
        let (batch, survives_kill) = consume_entries(state, log, &[entry], true)
            .inspect_err(|_| requeue_entries(state, &[entry], Disposition::Unseen))?;
        let session = state.sessions.get_mut(session)?;
        session.last_ack_batch = session.last_ack_batch.max(batch);
        if mode == ReceiveMode::Automatic {
            session.automatic_ack_batch = batch;
        }
        if !survives_kill {
            return Ok(Attempt::WaitForBatch(delivery, batch));
        }
    }
    Ok(Attempt::Done(Some(delivery)))
}

/// Delivers `entry_ref`, which is the first entry assigned to the prefetching `consumer`.
fn deliver_assigned_entry(
    state: &mut BrokerState,
    log: LogWriter<'_>,
    session: SessionRef,
    entry_ref: EntryRef,
    consumer: ConsumerId,
) -> WriteResult<Attempt> {
    let queue = &mut state.queues[entry_ref.queue];
    let entry = queue.get_in_flight_entry(entry_ref.key).expect("`entry_ref` is in flight");
    if entry.is_expired(|| state.clock.read_wall_ms()) {
        queue.consumers.prefetchers.pop_assigned_key(consumer);
        requeue_entries(state, &[entry_ref], Disposition::Unseen);
        return Ok(Attempt::YieldLock);
    }
    let Some(message) = state.messages.get(entry).cloned() else {
        let keys = queue.consumers.prefetchers.iter_assigned_keys(consumer);
        let entries = keys.filter_map(|key| queue.in_flight().get(key));
        return Ok(Attempt::LoadMessages(state.messages.find_misses(entries)));
    };
    state.delivery_counts.save_count(entry, log.journal.get_durable_batch());
    let entry = *entry;
    queue.consumers.prefetchers.pop_assigned_key(consumer);
    let tag = DeliveryTag(state.allocate_id());
    let held = &mut state.connections.get_mut(session.connection)?.held;
    held.insert(HeldDelivery { tag, session_id: session.id, entry: entry_ref });
    Ok(Attempt::Done(Some(entry.to_delivery(message, tag))))
}
