//! The messages in memory: every volatile (unlogged) message, and a FIFO cache of logged messages.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use prefetch_index::prefetch_index;
use slab::Slab;

use super::{Entry, MessageLocation};
use crate::journal::{Location, Position, coalesce_reads};
use crate::message::Message;

/// The memory overhead of one message, in addition to its encoded size.
const OVERHEAD_BYTES: u64 = 64;
const ENTRY_BYTES: u64 = size_of::<Entry>() as u64;
const CACHE_LINE_BYTES: usize = 64;
/// Beyond this offset in a message, the hardware prefetcher takes over.
const CPU_PREFETCH_BYTES: usize = 2048;
/// The maximum number of entries that one read from the log loads.
const READ_AHEAD_COUNT: usize = 2048;

pub fn compute_footprint_bytes(message: &Message) -> u64 {
    message.as_bytes().len() as u64 + OVERHEAD_BYTES
}

/// The memory that one transaction has reserved for volatile messages. Dropping releases it.
#[derive(Default)]
pub struct MemoryReservation {
    size_bytes: u64,
    total_bytes: Option<Arc<AtomicU64>>,
}

impl MemoryReservation {
    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        if let Some(total_bytes) = &self.total_bytes {
            total_bytes.fetch_sub(self.size_bytes, Ordering::Relaxed);
        }
    }
}

#[derive(Default)]
pub struct MessageCache {
    /// Each volatile message, with the number of entries that refer to it.
    volatile: Slab<(Message, usize)>,
    volatile_bytes: u64,
    /// The sum of all [`MemoryReservation`]s.
    reserved_bytes: Arc<AtomicU64>,
    /// A B-tree, so that consecutive messages of a queue are adjacent in memory.
    cached: BTreeMap<Position, Message>,
    /// The keys of `cached` in insertion order. It may contain evicted positions.
    eviction_order: VecDeque<Position>,
    cached_bytes: u64,
}

impl MessageCache {
    pub fn get(&self, entry: &Entry) -> Option<&Message> {
        match entry.get_message_location() {
            MessageLocation::Log(position) => self.cached.get(&position),
            MessageLocation::Memory(index) => Some(&self.volatile[index].0),
        }
    }

    /// Returns the locations of the uncached messages of `entries` that one read can load.
    pub fn find_misses<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Vec<Location> {
        let misses = entries.take(READ_AHEAD_COUNT).filter(|entry| self.get(entry).is_none());
        coalesce_reads(misses.filter_map(Entry::get_log_location))
    }

    /// Issues CPU prefetch instructions for the cached message of `entry`.
    pub fn prefetch_message(&self, entry: &Entry) {
        if let Some(message) = entry.is_logged().then(|| self.get(entry)).flatten() {
            let bytes = message.as_bytes();
            for offset in (0..bytes.len().min(CPU_PREFETCH_BYTES)).step_by(CACHE_LINE_BYTES) {
                prefetch_index(bytes, offset);
            }
        }
    }

    pub fn volatile_bytes(&self) -> u64 {
        self.volatile_bytes
    }

    /// Returns the queued and reserved bytes that count against `max_memory_bytes`.
    pub fn get_used_bytes(&self) -> u64 {
        self.volatile_bytes + self.reserved_bytes.load(Ordering::Relaxed)
    }

    pub fn reserve_memory(&self, reservation: &mut MemoryReservation, size_bytes: u64) {
        reservation.size_bytes += size_bytes;
        reservation.total_bytes.get_or_insert_with(|| self.reserved_bytes.clone());
        self.reserved_bytes.fetch_add(size_bytes, Ordering::Relaxed);
    }

    /// Stores `message` until `entry_count` entries have released it.
    pub fn insert_volatile(&mut self, message: Message, entry_count: usize) -> MessageLocation {
        self.volatile_bytes += compute_footprint_bytes(&message) + entry_count as u64 * ENTRY_BYTES;
        MessageLocation::Memory(self.volatile.insert((message, entry_count)))
    }

    /// Caches `message`. The cache may exceed its capacity until the next [`Self::shrink_to`].
    pub fn insert_logged(&mut self, position: Position, message: Message) {
        let size_bytes = compute_footprint_bytes(&message);
        if self.cached.insert(position, message).is_none() {
            self.cached_bytes += size_bytes;
            self.eviction_order.push_back(position);
        }
    }

    pub fn shrink_to(&mut self, capacity_bytes: u64) {
        while self.cached_bytes > capacity_bytes
            && let Some(position) = self.eviction_order.pop_front()
        {
            self.evict_message(position);
        }
        if self.eviction_order.len() > 2 * self.cached.len() + 1024 {
            self.eviction_order.retain(|position| self.cached.contains_key(position));
        }
    }

    pub fn evict_message(&mut self, position: Position) -> Option<Message> {
        let message = self.cached.remove(&position)?;
        self.cached_bytes -= compute_footprint_bytes(&message);
        self.eviction_order.pop_front_if(|first| *first == position);
        Some(message)
    }

    /// Drops the message of the removed `entry`, unless another entry may refer to it.
    pub fn release_message(&mut self, entry: &Entry) {
        match entry.get_message_location() {
            MessageLocation::Log(_) if entry.reference_count > 1 => {}
            MessageLocation::Log(position) => drop(self.evict_message(position)),
            MessageLocation::Memory(index) => {
                self.volatile_bytes -= ENTRY_BYTES;
                self.volatile[index].1 -= 1;
                if self.volatile[index].1 == 0 {
                    self.volatile_bytes -= compute_footprint_bytes(&self.volatile.remove(index).0);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::{Draft, MessageId};

    #[test]
    fn shrink_evicts_oldest_message_first() {
        let (mut cache, draft) = (MessageCache::default(), Draft::text("body"));
        let (name, stamp) = ("orders".parse().unwrap(), draft.stamp(MessageId(1), 1));
        let message = Message::new(&name, &draft, stamp, None).unwrap();
        let entries = [2, 1].map(|key| Entry::create_sample(key, 0));
        for entry in &entries {
            cache.insert_logged(entry.get_pinned_position(), message.clone());
        }
        cache.shrink_to(compute_footprint_bytes(&message));
        assert_eq!(entries.map(|entry| cache.get(&entry).is_some()), [false, true]);
    }
}
