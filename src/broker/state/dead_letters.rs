//! The in-flight entries that are marked for a dead-letter queue and not yet moved.

use std::collections::VecDeque;

use crate::broker::format::EntryRef;
use crate::message::DeadLetterReason;

#[derive(Default)]
pub struct DeadLetterBacklog {
    pending: VecDeque<(EntryRef, DeadLetterReason)>,
    /// The entries whose messages are corrupt. Only a purge removes them.
    unreadable: Vec<EntryRef>,
    /// The number of entries that have been marked since the store was opened.
    marked_count: u64,
}

impl DeadLetterBacklog {
    pub fn pending(&self) -> &VecDeque<(EntryRef, DeadLetterReason)> {
        &self.pending
    }

    pub fn marked_count(&self) -> u64 {
        self.marked_count
    }

    /// Iterates over the pending and the unreadable entries.
    pub fn iter(&self) -> impl Iterator<Item = EntryRef> {
        self.pending.iter().map(|(entry, _)| entry).chain(&self.unreadable).copied()
    }

    pub fn push_back(&mut self, entry: EntryRef, reason: DeadLetterReason) {
        self.pending.push_back((entry, reason));
        self.marked_count += 1;
    }

    pub fn pop_front(&mut self) -> Option<(EntryRef, DeadLetterReason)> {
        self.pending.pop_front()
    }

    /// Returns popped `entries` to the front of the backlog, in their original order.
    pub fn restore_entries(&mut self, entries: Vec<(EntryRef, DeadLetterReason)>) {
        entries.into_iter().rev().for_each(|entry| self.pending.push_front(entry));
    }

    /// Moves `entry` to the unreadable entries if it is the first pending entry.
    pub fn mark_unreadable(&mut self, entry: EntryRef) {
        let first = self.pending.pop_front_if(|(first, _)| *first == entry);
        self.unreadable.extend(first.map(|_| entry));
    }

    pub fn retain(&mut self, predicate: impl Fn(EntryRef) -> bool) {
        self.pending.retain(|(entry, _)| predicate(*entry));
        self.unreadable.retain(|entry| predicate(*entry));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unreadable_entry_leaves_pending_entries_and_remains_purgeable() {
        let mut backlog = DeadLetterBacklog::default();
        let entries = [0, 1].map(|queue| EntryRef { queue, key: Default::default() });
        entries.iter().for_each(|entry| backlog.push_back(*entry, DeadLetterReason::Expired));
        backlog.mark_unreadable(entries[0]);
        assert_eq!(backlog.pending(), &[(entries[1], DeadLetterReason::Expired)]);
        assert!(backlog.iter().eq([entries[1], entries[0]]));
    }
}
