//! A queue or the backlog of a subscription. Each entry is either ready, in flight or delayed.

use std::collections::VecDeque;
use std::ops::AddAssign;

use super::{Consumers, Entry, EntryList, VisibleEntries};
use crate::backend::ConsumerId;
use crate::broker::format::{EntryKey, LEVEL_COUNT};
use crate::message::Destination;

pub struct Queue {
    /// The destination name. A non-durable subscription has the name of its topic.
    pub name: Destination,
    /// Whether the queue's persistent messages are logged.
    pub is_durable: bool,
    pub consumers: Consumers,
    pub totals: Totals,
    /// The number of messages that waiting consumers may not have been woken for.
    pub pending_wake_count: usize,
    /// The key and message timestamp of the oldest entry, when it was last determined.
    pub oldest_timestamp: Option<(EntryKey, u64)>,
    ready: EntryList,
    in_flight: EntryList,
    delayed: EntryList,
    /// The first sequence number of each commit that is not durable yet, in ascending order.
    invisible_sequences: VecDeque<u64>,
    size_bytes: u64,
}

impl Queue {
    pub fn new(name: Destination) -> Self {
        Self {
            is_durable: !name.kind().is_temporary() && !name.kind().is_topic(),
            name,
            consumers: Consumers::default(),
            totals: Totals::default(),
            pending_wake_count: 0,
            oldest_timestamp: None,
            ready: EntryList::default(),
            in_flight: EntryList::default(),
            delayed: EntryList::default(),
            invisible_sequences: VecDeque::new(),
            size_bytes: 0,
        }
    }

    pub fn ready(&self) -> &EntryList {
        &self.ready
    }

    pub fn in_flight(&self) -> &EntryList {
        &self.in_flight
    }

    pub fn delayed(&self) -> &EntryList {
        &self.delayed
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    pub fn get_lists(&self) -> [&EntryList; 3] {
        [&self.in_flight, &self.ready, &self.delayed]
    }

    /// Returns the lists for updates in place. The caller must not insert or remove entries.
    pub fn get_lists_mut(&mut self) -> [&mut EntryList; 3] {
        [&mut self.in_flight, &mut self.ready, &mut self.delayed]
    }

    pub fn is_empty(&self) -> bool {
        self.get_lists().into_iter().all(EntryList::is_empty)
    }

    pub fn is_idle(&self) -> bool {
        self.consumers.len() == 0 && self.is_empty() && self.invisible_sequences.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.get_lists().into_iter().flat_map(|list| list.iter_from(EntryKey::default()))
    }

    pub fn get(&self, key: EntryKey) -> Option<&Entry> {
        self.get_lists().into_iter().find_map(|list| list.get(key))
    }

    pub fn get_mut(&mut self, key: EntryKey) -> Option<&mut Entry> {
        self.get_lists_mut().into_iter().find_map(|list| list.get_mut(key))
    }

    /// Inserts a new `entry`, whose sequence number no consumer has scanned past.
    pub fn insert(&mut self, entry: Entry, is_delayed: bool) {
        self.size_bytes += u64::from(entry.size_bytes);
        if is_delayed { &mut self.delayed } else { &mut self.ready }.insert(entry);
    }

    pub fn remove(&mut self, key: EntryKey) -> Option<Entry> {
        let entry = self.get_lists_mut().into_iter().find_map(|list| list.remove(key))?;
        self.size_bytes -= u64::from(entry.size_bytes);
        Some(entry)
    }

    /// Moves the entry `key` to the in-flight list unless it is already there, and returns it.
    #[inline]
    pub fn move_to_in_flight(&mut self, key: EntryKey) -> Option<&mut Entry> {
        match self.ready.remove(key).or_else(|| self.delayed.remove(key)) {
            Some(entry) => Some(self.in_flight.insert(entry)),
            None => self.in_flight.get_mut(key),
        }
    }

    pub fn get_in_flight_entry(&mut self, key: EntryKey) -> Option<&mut Entry> {
        self.in_flight.get_mut(key)
    }

    /// Moves the in-flight entry `key` to the delayed list if `is_delayed`, else to the ready list.
    pub fn requeue_entry(&mut self, key: EntryKey, is_delayed: bool) {
        let Some(entry) = self.in_flight.remove(key) else { return };
        if is_delayed {
            self.delayed.insert(entry);
            self.consumers.groups.mark_delayed(key);
        } else {
            self.ready.insert(entry);
            self.consumers.schedule_rescan(key);
        }
    }

    /// Moves the entry `key` to the ready list. Returns false if it is not in the delayed list.
    pub fn promote_entry(&mut self, key: EntryKey) -> bool {
        let Some(entry) = self.delayed.remove(key) else { return false };
        self.ready.insert(entry);
        self.consumers.schedule_rescan(key);
        true
    }

    pub fn find_oldest_entry(&self) -> Option<&Entry> {
        let lists = self.get_lists().into_iter().filter(|list| !list.is_empty());
        let heads = lists.flat_map(|list| {
            (0..LEVEL_COUNT).filter_map(|level| list.iter_from(EntryKey::new(level, 0)).next())
        });
        heads.min_by_key(|entry| entry.key.get_sequence())
    }

    pub fn get_first_invisible_sequence(&self) -> u64 {
        self.invisible_sequences.front().copied().unwrap_or(u64::MAX)
    }

    /// Hides the entries at or after `first_sequence` from consumers.
    pub fn hide_entries(&mut self, first_sequence: u64) {
        self.invisible_sequences.push_back(first_sequence);
    }

    /// Reverts the oldest [`Self::hide_entries`] call, if its argument was `first_sequence`.
    pub fn unhide_entries(&mut self, first_sequence: u64) {
        self.invisible_sequences.pop_front_if(|first| *first == first_sequence);
    }

    /// Returns the consumers, and the ready entries that their searches may visit.
    pub fn get_consumers_and_entries(&mut self) -> (&mut Consumers, VisibleEntries<'_>) {
        let end_sequence = self.get_first_invisible_sequence();
        (&mut self.consumers, (&self.ready, end_sequence))
    }

    pub fn exclude_entry(&mut self, consumer: ConsumerId, key: EntryKey) {
        self.consumers.exclude_entry(consumer, key, [&self.in_flight, &self.ready, &self.delayed]);
    }
}

/// The message counters of a destination since the store was opened.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub enqueued: u64,
    pub consumed: u64,
    pub expired: u64,
    pub dead_lettered: u64,
    pub dropped: u64,
}

/// Adds a subscription's counters to its topic's, except `enqueued`, which the topic counts itself.
impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.consumed += other.consumed;
        self.expired += other.expired;
        self.dead_lettered += other.dead_lettered;
        self.dropped += other.dropped;
    }
}
