//! The messages in a prefetch buffer, and its counters.

use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;
use std::time::Instant;

use super::*;
use crate::backend::{Delivery, DeliveryTag};
use crate::message::get_wall_clock_ms;

/// A message that the broker has dispatched and that is not yet consumed.
pub struct Entry {
    /// The index in the broker's list of dispatched messages. Acknowledgements cover ranges of it.
    pub dispatch_index: u64,
    pub(super) message: Box<WireMessage>,
    /// The deliveries before this dispatch: the lower of the broker's and the history's count.
    pub(super) prior_count: u32,
    /// Whether the application received the message before a failover.
    pub(super) was_received: bool,
    /// The deliveries of this dispatch.
    pub(super) local_count: u32,
    /// Whether Artemis has moved the message within its list, by rolling back an acknowledgement.
    pub(super) is_reordered: bool,
}

impl Entry {
    /// Returns the number of times that an application has received the message.
    pub(super) fn count_deliveries(&self) -> u32 {
        self.prior_count + self.local_count
    }

    pub(super) fn is_redispatched(&self) -> bool {
        self.message.redelivery_counter > 0
    }

    pub(super) fn get_broker_sequence(&self) -> i64 {
        self.message.message_id.as_ref().map_or(-1, |id| id.broker_sequence)
    }

    pub(super) fn is_expired(&self) -> bool {
        self.message.expiration_ms > 0 && self.message.expiration_ms <= get_wall_clock_ms() as i64
    }

    /// Counts one delivery, and converts the message.
    pub(super) fn create_delivery(&mut self) -> Result<Delivery> {
        self.local_count += 1;
        // Another connection may have received a redispatched message, so it is always marked.
        let delivery_count = self.count_deliveries().max(1 + u32::from(self.is_redispatched()));
        let message = self.message.to_delivered_message()?;
        Ok(Delivery::new(message, delivery_count, DeliveryTag::default()))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum BufferStatus {
    #[default]
    Open,
    /// The buffer still delivers, but is replaced as soon as no message is in flight.
    Stale,
    /// The application has closed the consumer; it is removed as soon as no message is in flight.
    Lingering,
    /// The broker-side consumer is removed.
    Removed,
}

#[derive(Default)]
pub(super) struct BufferState {
    pub status: BufferStatus,
    /// The deliverable messages, ordered by `dispatch_index`.
    pub ready: VecDeque<Entry>,
    pub dispatch_count: u64,
    /// The number of messages that have left `ready` and are still dispatched at the broker.
    pub in_flight_count: usize,
    /// The part of `in_flight_count` that is unrepresentable dead letters, kept until the removal.
    pub skipped_count: usize,
    /// The number of messages still to pull: through the last one with a high counter, plus one.
    pub remaining_pull_count: usize,
    /// The dispatch index and broker sequence of the newest message that has left `ready`.
    pub last_delivered: Option<(u64, i64)>,
    /// The in-flight messages that await their redelivery delay, by due time and dispatch index.
    pub delayed: BTreeMap<(Instant, u64), Entry>,
    /// The number of messages beyond the prefetch that the broker is allowed to dispatch.
    pub prefetch_extension: usize,
    /// The consumed messages whose acknowledgement is not yet enqueued.
    pub pending_acks: Vec<Entry>,
    /// Whether the transport will call `handle_tick`, which sends `pending_acks`.
    pub is_tick_requested: bool,
    /// Whether a pull or a browse is in progress.
    pub is_dispatch_expected: bool,
    pub waker: Option<Waker>,
}

impl BufferState {
    /// Moves the first ready message in flight.
    pub fn pop_ready(&mut self) -> Option<Entry> {
        let entry = self.ready.pop_front()?;
        self.in_flight_count += 1;
        self.remaining_pull_count = self.remaining_pull_count.saturating_sub(1);
        let position = (entry.dispatch_index, entry.get_broker_sequence());
        self.last_delivered = self.last_delivered.max(Some(position));
        Some(entry)
    }

    /// Returns the in-flight `entry` to its position in `ready`.
    pub fn requeue_entry(&mut self, entry: Entry) {
        let index = self.ready.partition_point(|other| other.dispatch_index < entry.dispatch_index);
        self.ready.insert(index, entry);
        self.in_flight_count -= 1;
    }

    /// Ends `count` in-flight messages. Both brokers reduce the extension by one for each.
    pub fn remove_in_flight(&mut self, count: usize) {
        self.prefetch_extension = self.prefetch_extension.saturating_sub(count);
        self.in_flight_count -= count;
    }

    pub fn wake_receiver(&mut self) {
        self.waker.take().into_iter().for_each(Waker::wake);
    }
}
