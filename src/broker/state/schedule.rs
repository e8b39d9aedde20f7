//! The due times of delayed entries.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::broker::format::EntryRef;

/// The clock that a due time refers to.
#[derive(Clone, Copy)]
pub enum TimeBase {
    /// For a message's delivery time, which is absolute.
    Wall,
    /// For a redelivery delay, which is a duration.
    Monotonic,
}

#[derive(Default)]
pub struct Schedule {
    /// Min-heaps of due times, indexed by [`TimeBase`]. They may contain removed entries.
    heaps: [BinaryHeap<Reverse<(u64, EntryRef)>>; 2],
    /// An upper bound of the number of removed entries in `heaps`.
    stale_count: usize,
}

impl Schedule {
    pub fn is_empty(&self) -> bool {
        self.heaps.iter().all(BinaryHeap::is_empty)
    }

    pub fn get_next_due_ms(&self, base: TimeBase) -> Option<u64> {
        self.heaps[base as usize].peek().map(|Reverse((due_ms, _))| *due_ms)
    }

    /// Schedules `entry` for `due_ms`, and returns whether that is the earliest time on `base`.
    pub fn insert(&mut self, entry: EntryRef, base: TimeBase, due_ms: u64) -> bool {
        let is_earliest = self.get_next_due_ms(base).is_none_or(|next_ms| due_ms < next_ms);
        self.heaps[base as usize].push(Reverse((due_ms, entry)));
        is_earliest
    }

    pub fn pop_due_entry(&mut self, base: TimeBase, now_ms: u64) -> Option<EntryRef> {
        self.get_next_due_ms(base).filter(|due_ms| *due_ms <= now_ms)?;
        self.heaps[base as usize].pop().map(|Reverse((_, entry))| entry)
    }

    /// Records that up to `count` scheduled entries have been removed from their queues.
    pub fn add_stale_count(&mut self, count: usize) {
        self.stale_count += count;
    }

    /// Drops the entries that fail `is_delayed`, once stale entries may be the majority.
    pub fn prune_stale_entries(&mut self, is_delayed: impl Fn(EntryRef) -> bool) {
        if 2 * self.stale_count > self.heaps.iter().map(BinaryHeap::len).sum() {
            self.stale_count = 0;
            for heap in &mut self.heaps {
                heap.retain(|Reverse((_, entry))| is_delayed(*entry));
                heap.shrink_to_fit();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_become_due_in_time_order_on_their_own_clock() {
        let (mut schedule, base) = (Schedule::default(), TimeBase::Wall);
        let [late, early] = [0, 1].map(|queue| EntryRef { queue, key: Default::default() });
        assert!(schedule.insert(late, base, 20) && schedule.insert(early, base, 10));
        assert_eq!(schedule.pop_due_entry(TimeBase::Monotonic, 99), None);
        let due = [10, 19, 20].map(|now_ms| schedule.pop_due_entry(base, now_ms));
        assert_eq!(due, [Some(early), None, Some(late)]);
    }
}
