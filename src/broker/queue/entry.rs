//! The 40-byte in-memory descriptor of a queued message.

use crate::backend::{Delivery, DeliveryTag};
use crate::broker::format::{EntryKey, Put};
use crate::journal::{Location, Position};
use crate::message::Message;

/// The approximate size of an encoded put operation.
const PUT_BYTES: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageLocation {
    Log(Position),
    /// An index into the volatile messages of the message cache.
    Memory(usize),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    pub key: EntryKey,
    /// The value of the [`MessageLocation`]. `reference_count` gives its variant, to save 8 bytes.
    address: u64,
    /// The expiration time; `u64::MAX` if the entry never expires.
    pub expires_ms: u64,
    pub size_bytes: u32,
    /// The number of deliveries that reached an application and count towards `max_deliveries`.
    pub delivery_count: u32,
    /// The index of the entry's slot in the delivery count file; 0 if it has no slot.
    pub slot_index: u32,
    /// The number of entries that shared the message when it was logged; 0 if it is volatile.
    pub reference_count: u16,
    /// Whether an application may have received a delivery that `delivery_count` omits.
    pub has_uncounted_delivery: bool,
    /// Whether the entry is in flight to a prefetching consumer, which `delivery_count` omits.
    pub is_prefetched: bool,
}

const _: () = assert!(size_of::<Entry>() == 40);

impl Entry {
    pub fn new(put: &Put, location: MessageLocation, size_bytes: u32) -> Self {
        let (address, reference_count) = match location {
            MessageLocation::Log(position) => (position, put.reference_count),
            MessageLocation::Memory(index) => (index as u64, 0),
        };
        let (key, expires_ms) = (put.entry.key, put.expires_ms);
        Self { key, address, expires_ms, size_bytes, reference_count, ..Self::default() }
    }

    pub fn is_logged(&self) -> bool {
        self.reference_count > 0
    }

    /// Returns whether the entry has expired. Calls `read_clock_ms` only if it has an expiration.
    pub fn is_expired(&self, read_clock_ms: impl FnOnce() -> u64) -> bool {
        self.expires_ms != u64::MAX && self.expires_ms <= read_clock_ms()
    }

    /// Returns the `JMSXDeliveryCount` of the next delivery. A value above 1 means redelivered.
    pub fn get_next_delivery_count(&self) -> u32 {
        self.delivery_count.saturating_add(1 + u32::from(self.has_uncounted_delivery))
    }

    pub fn to_delivery(self, message: Message, tag: DeliveryTag) -> Delivery {
        let delivery_count = self.get_next_delivery_count();
        let has_uncounted_delivery = self.has_uncounted_delivery;
        Delivery { message, delivery_count, has_uncounted_delivery, tag }
    }

    /// Starts a delivery, and counts it immediately unless `is_prefetched`.
    pub fn begin_delivery(&mut self, is_prefetched: bool) {
        self.delivery_count = self.delivery_count.saturating_add((!is_prefetched).into());
        self.is_prefetched = is_prefetched;
    }

    /// Adds the current delivery to `delivery_count`, unless it is already included.
    pub fn count_delivery(&mut self) {
        self.delivery_count = self.delivery_count.saturating_add(self.is_prefetched.into());
        self.is_prefetched = false;
    }

    /// Ends the current delivery and excludes it from `delivery_count`.
    pub fn cancel_delivery(&mut self) {
        self.delivery_count = self.delivery_count.saturating_sub((!self.is_prefetched).into());
        self.is_prefetched = false;
    }

    pub fn get_message_location(&self) -> MessageLocation {
        match self.is_logged() {
            true => MessageLocation::Log(self.address),
            false => MessageLocation::Memory(self.address as usize),
        }
    }

    pub fn get_log_location(&self) -> Option<Location> {
        self.is_logged().then_some(Location { position: self.address, size_bytes: self.size_bytes })
    }

    /// Returns the log position of the message, or `Position::MAX` if the message is volatile.
    pub fn get_pinned_position(&self) -> Position {
        if self.is_logged() { self.address } else { Position::MAX }
    }

    pub fn relocate_message(&mut self, position: Position, reference_count: u16) {
        (self.address, self.reference_count) = (position, reference_count);
    }

    /// Returns the entry's share of the live data in the log.
    pub fn get_live_bytes(&self) -> u64 {
        let share_bytes = || u64::from(self.size_bytes / u32::from(self.reference_count));
        if self.is_logged() { share_bytes() + PUT_BYTES } else { 0 }
    }

    /// Creates an entry for a 100-byte message at log position `key ^ 0x555`.
    #[cfg(test)]
    pub fn create_sample(key: u64, expires_ms: u64) -> Self {
        let (key, address) = (EntryKey(key), key ^ 0x555);
        Self { key, address, expires_ms, size_bytes: 100, reference_count: 1, ..Self::default() }
    }
}
