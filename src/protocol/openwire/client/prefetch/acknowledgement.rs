//! The acknowledgements that a prefetch buffer sends for its in-flight messages.

use std::time::{Duration, Instant};
use std::{mem, slice};

use super::*;
use crate::backend::{Disposition, RedeliveryAction};

/// The final outcome of in-flight messages.
#[derive(Clone, Copy)]
pub enum DeliveryOutcome {
    /// The broker has committed their acknowledgement.
    Consumed,
    /// No acknowledgement was sent.
    Released(Disposition),
    /// The broker has rolled back their acknowledgement, and counts them as still dispatched.
    RolledBack,
    /// The client cannot know whether the broker has consumed or requeued them.
    Unknown,
}

impl PrefetchBuffer {
    /// Sends a `Delivered` acknowledgement up to `entry` once more than half the prefetch is in
    /// flight. Until then the broker counts in-flight messages against the prefetch.
    pub(super) fn extend_prefetch(&self, state: &mut BufferState, entry: &Entry) {
        let unconsumed_count = state.in_flight_count - state.pending_acks.len();
        let unreported_count = unconsumed_count.saturating_sub(state.prefetch_extension);
        if !self.is_pulling() && unreported_count > usize::from(self.config.prefetch / 2) {
            let mut ack = self.create_ack(AckKind::Delivered, slice::from_ref(entry));
            ack.message_count = unreported_count as i32;
            self.broker.transport.send_oneway(ack);
            state.prefetch_extension += unreported_count;
        }
    }

    /// Acknowledges `entry` outside a transaction, without waiting for the broker. With `is_lazy`,
    /// the acknowledgement is batched until half the prefetch is consumed or the next tick.
    pub fn acknowledge_entry(&self, entry: Entry, is_lazy: bool) {
        let mut state = self.state.lock();
        state.pending_acks.push(entry);
        if !is_lazy || state.pending_acks.len() >= usize::from(self.config.prefetch / 2) {
            self.send_pending_acks(&mut state);
        } else if !mem::replace(&mut state.is_tick_requested, true) {
            self.broker.transport.request_next_tick(self.id.value);
        }
    }

    pub(super) fn send_pending_acks(&self, state: &mut BufferState) {
        let mut entries = mem::take(&mut state.pending_acks);
        if !entries.is_empty() {
            entries.sort_by_key(|entry| entry.dispatch_index);
            self.create_acks(&entries, None).for_each(|ack| self.broker.transport.send_oneway(ack));
            state.remove_in_flight(entries.len());
            if let Some(history) = &self.config.history {
                history.record_consumed(entries, &self.broker);
            }
        }
    }

    /// Removes the history of `entries` after their acknowledgement was enqueued, unless the
    /// transport has failed and therefore did not send it.
    fn remove_records(&self, entries: &[Entry]) {
        if let Some(history) = &self.config.history
            && self.broker.transport.is_alive()
        {
            history.remove_records(entries);
        }
    }

    /// Returns one acknowledgement for each contiguous range of `entries`, which must be sorted by
    /// `dispatch_index`.
    pub fn create_acks(
        &self,
        entries: &[Entry],
        transaction_id: Option<&TransactionId>,
    ) -> impl Iterator<Item = Box<MessageAck>> {
        let is_contiguous = |first: &Entry, second: &Entry| {
            first.dispatch_index + 1 == second.dispatch_index
                && !first.is_reordered
                && !second.is_reordered
        };
        entries.chunk_by(is_contiguous).map(move |range| {
            let mut ack = self.create_ack(AckKind::Standard, range);
            ack.transaction_id = transaction_id.cloned();
            ack
        })
    }

    /// Returns an acknowledgement of `kind` for the non-empty, contiguous `range`.
    fn create_ack(&self, kind: AckKind, range: &[Entry]) -> Box<MessageAck> {
        Box::new(MessageAck {
            destination: Some(self.address.clone()),
            consumer_id: self.id.clone(),
            kind,
            first_message_id: range[0].message.message_id.clone(),
            last_message_id: range[range.len() - 1].message.message_id.clone(),
            message_count: range.len() as i32,
            ..MessageAck::default()
        })
    }

    pub(super) fn dead_letter_entry(&self, state: &mut BufferState, entry: Entry) {
        let (count, limit) = (entry.count_deliveries(), self.config.redelivery.max_deliveries);
        let cause = format!("dead-lettered after {count} deliveries; max_deliveries is {limit}");
        self.discard_entry(state, entry, Some(&cause));
    }

    /// Sends a `Poison` acknowledgement for `entry` with `cause`, or an `Expired` one for `None`.
    pub(super) fn discard_entry(&self, state: &mut BufferState, entry: Entry, cause: Option<&str>) {
        let kind = if cause.is_some() { AckKind::Poison } else { AckKind::Expired };
        let mut ack = self.create_ack(kind, slice::from_ref(&entry));
        ack.poison_cause = cause
            .map(|cause| Throwable { class: "java.lang.Throwable".into(), message: cause.into() });
        self.broker.transport.send_oneway(ack);
        state.remove_in_flight(1);
        self.remove_records(&[entry]);
    }

    /// Keeps `entries` in flight after Classic has rolled back their acknowledgement.
    pub fn retain_entries(&self, entries: &[Entry]) {
        let state = &mut *self.state.lock();
        self.record_rollback(state, entries);
        if let Some(last) = entries.last() {
            self.extend_prefetch(state, last);
        }
    }

    fn record_rollback(&self, state: &mut BufferState, entries: &[Entry]) {
        state.prefetch_extension = state.prefetch_extension.saturating_sub(entries.len());
        // Without a `Redelivered` acknowledgement, xamq's server may assume a missed rollback.
        if self.broker.is_xamq() {
            for mut ack in self.create_acks(entries, None) {
                ack.kind = AckKind::Redelivered;
                self.broker.transport.send_oneway(ack);
            }
        }
    }

    /// Applies `outcome` to the in-flight `entries`. The resulting commands are not flushed.
    pub fn apply_outcome(&self, mut entries: Vec<Entry>, outcome: DeliveryOutcome) {
        let state = &mut *self.state.lock();
        match outcome {
            DeliveryOutcome::Consumed => {
                state.remove_in_flight(entries.len());
                self.remove_records(&entries);
            }
            DeliveryOutcome::Released(disposition) => {
                self.release_entries(state, entries, disposition)
            }
            DeliveryOutcome::RolledBack => {
                if self.broker.dialect == Dialect::Artemis {
                    entries.iter_mut().for_each(|entry| entry.is_reordered = true);
                } else {
                    self.record_rollback(state, &entries);
                }
                self.release_entries(state, entries, Disposition::Failed);
            }
            DeliveryOutcome::Unknown => {
                state.remove_in_flight(entries.len());
                if state.status == BufferStatus::Open && self.config.is_source_durable() {
                    state.status = BufferStatus::Stale;
                }
            }
        }
        self.send_removal_if_due(state);
        if state.status == BufferStatus::Removed || !state.ready.is_empty() {
            state.wake_receiver();
        }
    }

    /// Requeues, delays or dead-letters each of `entries`, as the redelivery policy decides.
    fn release_entries(
        &self,
        state: &mut BufferState,
        entries: Vec<Entry>,
        disposition: Disposition,
    ) {
        // In reverse order, so that each entry is inserted at the front of `ready`.
        for mut entry in entries.into_iter().rev() {
            entry.local_count -= u32::from(disposition == Disposition::Unseen);
            self.record_count(&entry);
            match self.config.decide_redelivery(disposition, entry.count_deliveries()) {
                RedeliveryAction::DeadLetter(_) => self.dead_letter_entry(state, entry),
                RedeliveryAction::Requeue { delay_ms: 0 } => state.requeue_entry(entry),
                RedeliveryAction::Requeue { delay_ms } => {
                    let due = Instant::now() + Duration::from_millis(delay_ms.min(u32::MAX.into()));
                    state.delayed.insert((due, entry.dispatch_index), entry);
                    self.broker.transport.request_tick_at(self.id.value, due);
                }
            }
        }
    }
}
