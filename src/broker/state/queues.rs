//! The table of queues and subscription backlogs, indexed by name, expiration time and idleness.

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use slab::Slab;

use crate::broker::format::{EntryKey, EntryRef, QueueId, QueueNames};
use crate::broker::queue::{Entry, Queue};
use crate::journal::{BatchNumber, Position};
use crate::message::{Destination, DestinationKind};

#[derive(Default)]
pub struct QueueTable {
    rows: Slab<Row>,
    /// Queues, temporary queues and durable subscriptions.
    by_name: HashMap<Destination, QueueId>,
    /// A superset of the idle queues of kind `Queue`.
    idle_candidates: BTreeSet<QueueId>,
    /// The queues that have ready or delayed entries with an expiration, by `Row::sweep_at_ms`.
    expiry_index: BTreeSet<(u64, QueueId)>,
    /// In log order, the batch, first entry and length of each run of invisible entries.
    invisible_runs: VecDeque<(BatchNumber, EntryRef, usize)>,
    next_sequence: u64,
    /// The sum of `Entry::get_live_bytes` over all entries.
    live_bytes: u64,
}

struct Row {
    queue: Queue,
    /// A lower bound of the expiration times; `u64::MAX` if the queue is not in `expiry_index`.
    sweep_at_ms: u64,
}

impl QueueTable {
    pub fn get(&self, id: QueueId) -> Option<&Queue> {
        self.rows.get(id).map(|row| &row.queue)
    }

    pub fn get_mut(&mut self, id: QueueId) -> Option<&mut Queue> {
        self.rows.get_mut(id).map(|row| &mut row.queue)
    }

    pub fn get_entry(&self, entry: EntryRef) -> Option<&Entry> {
        self.get(entry.queue)?.get(entry.key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (QueueId, &Queue)> {
        self.rows.iter().map(|(id, row)| (id, &row.queue))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (QueueId, &mut Queue)> {
        self.rows.iter_mut().map(|(id, row)| (id, &mut row.queue))
    }

    pub fn count_names(&self) -> usize {
        self.by_name.len()
    }

    pub fn live_bytes(&self) -> u64 {
        self.live_bytes
    }

    /// Returns a sequence number above that of every entry inserted so far.
    pub fn next_sequence(&self) -> u64 {
        self.next_sequence
    }

    pub fn advance_sequence(&mut self, min_sequence: u64) {
        self.next_sequence = self.next_sequence.max(min_sequence);
    }

    pub fn find_id(&self, name: &Destination) -> Option<QueueId> {
        self.by_name.get(name).copied()
    }

    pub fn find_queue(&self, name: &Destination) -> Option<&Queue> {
        self.find_id(name).map(|id| &self[id])
    }

    /// Returns the id for `name`, and creates a missing destination of kind `Queue`.
    pub fn find_or_create_queue(&mut self, name: &Destination) -> Option<QueueId> {
        let can_create = || name.kind() == DestinationKind::Queue;
        self.find_id(name).or_else(|| can_create().then(|| self.create_queue(name)))
    }

    /// Creates a queue. If `name` is a topic, the queue backs a non-durable subscription.
    pub fn create_queue(&mut self, name: &Destination) -> QueueId {
        let queue = Queue::new(name.clone());
        let id = self.rows.insert(Row { queue, sweep_at_ms: u64::MAX });
        if !name.kind().is_topic() {
            self.by_name.insert(name.clone(), id);
        }
        self.track_idle_queue(id);
        id
    }

    pub(super) fn remove_queue(&mut self, id: QueueId) -> Queue {
        let Row { queue, sweep_at_ms } = self.rows.remove(id);
        self.by_name.remove(&queue.name);
        self.idle_candidates.remove(&id);
        self.expiry_index.remove(&(sweep_at_ms, id));
        self.live_bytes -= queue.iter().map(Entry::get_live_bytes).sum::<u64>();
        queue
    }

    #[inline]
    pub(super) fn insert_entry(&mut self, id: QueueId, entry: Entry, is_delayed: bool) {
        self.live_bytes += entry.get_live_bytes();
        self.advance_sequence(entry.key.get_sequence() + 1);
        self.schedule_expiry(id, entry.expires_ms);
        self[id].insert(entry, is_delayed);
    }

    #[inline]
    pub(super) fn remove_entry(&mut self, entry: EntryRef) -> Option<Entry> {
        let removed = self.get_mut(entry.queue)?.remove(entry.key)?;
        self.live_bytes -= removed.get_live_bytes();
        self.track_idle_queue(entry.queue);
        Some(removed)
    }

    /// Points `entry` to the message copy at `position`, which `reference_count` entries share.
    /// Returns the previous position, or `None` if the entry does not exist.
    #[inline]
    pub fn relocate_entry(
        &mut self,
        entry: EntryRef,
        position: Position,
        reference_count: u16,
    ) -> Option<Position> {
        if entry.key.get_sequence() >= self.next_sequence {
            return None;
        }
        let entry = self.rows[entry.queue].queue.get_mut(entry.key)?;
        let previous_position = entry.get_pinned_position();
        self.live_bytes -= entry.get_live_bytes();
        entry.relocate_message(position, reference_count);
        self.live_bytes += entry.get_live_bytes();
        Some(previous_position)
    }

    /// Hides `count` new entries, starting at `first`, from consumers until `batch` is durable.
    pub fn hide_entries(&mut self, first: EntryRef, count: usize, batch: BatchNumber) {
        self[first.queue].hide_entries(first.key.get_sequence());
        self.invisible_runs.push_back((batch, first, count));
    }

    /// Unhides the oldest run up to batch `durable`, and returns its queue id and entry count.
    pub(super) fn unhide_next_run(&mut self, durable: BatchNumber) -> Option<(QueueId, usize)> {
        let (_, first, count) =
            self.invisible_runs.pop_front_if(|(batch, ..)| *batch <= durable)?;
        if let Some(queue) = self.get_mut(first.queue) {
            queue.unhide_entries(first.key.get_sequence());
            self.track_idle_queue(first.queue);
        }
        Some((first.queue, count))
    }

    /// Schedules an expiry sweep of queue `id` no later than `expires_ms`.
    #[inline]
    pub fn schedule_expiry(&mut self, id: QueueId, expires_ms: u64) {
        if expires_ms != u64::MAX && expires_ms < self.rows[id].sweep_at_ms {
            let previous_ms = mem::replace(&mut self.rows[id].sweep_at_ms, expires_ms);
            self.expiry_index.remove(&(previous_ms, id));
            self.expiry_index.insert((expires_ms, id));
        }
    }

    /// Sweeps the first queue that is due at `now_ms`. Returns its id, and about `limit` expired
    /// keys from each of its ready and delayed lists.
    pub fn sweep_next_queue(
        &mut self,
        now_ms: u64,
        limit: usize,
    ) -> Option<(QueueId, [Vec<EntryKey>; 2])> {
        self.expiry_index.first().filter(|(sweep_at_ms, _)| *sweep_at_ms <= now_ms)?;
        let (_, id) = self.expiry_index.pop_first()?;
        self.rows[id].sweep_at_ms = u64::MAX;
        let [_, ready, delayed] = self[id].get_lists_mut();
        let keys =
            [ready.find_expired_keys(now_ms, limit), delayed.find_expired_keys(now_ms, limit)];
        let bound_ms = ready.get_expiry_bound_ms().min(delayed.get_expiry_bound_ms());
        self.schedule_expiry(id, bound_ms);
        Some((id, keys))
    }

    /// Adds queue `id` to the eviction candidates if it is idle and of kind `Queue`.
    pub fn track_idle_queue(&mut self, id: QueueId) {
        if self[id].is_idle() && self[id].name.kind() == DestinationKind::Queue {
            self.idle_candidates.insert(id);
        }
    }

    /// Removes the first eviction candidate if it is still idle. Returns false if there is none.
    pub fn evict_idle_queue(&mut self) -> bool {
        let Some(id) = self.idle_candidates.pop_first() else {
            if self.by_name.len() < self.by_name.capacity() / 4 {
                self.by_name.shrink_to_fit();
                self.rows.shrink_to_fit();
            }
            return false;
        };
        if self[id].is_idle() {
            self.remove_queue(id);
        }
        true
    }
}

impl Index<QueueId> for QueueTable {
    type Output = Queue;

    fn index(&self, id: QueueId) -> &Queue {
        &self.rows[id].queue
    }
}

impl IndexMut<QueueId> for QueueTable {
    fn index_mut(&mut self, id: QueueId) -> &mut Queue {
        &mut self.rows[id].queue
    }
}

impl QueueNames for QueueTable {
    fn get_name(&self, id: QueueId) -> &Destination {
        &self[id].name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indexes_follow_entry_insertion_and_removal() {
        let (mut queues, name) = (QueueTable::default(), "orders".parse().unwrap());
        let (queue, key) = (queues.create_queue(&name), EntryKey(7));
        queues.insert_entry(queue, Entry::create_sample(7, 50), false);
        assert_eq!((queues.live_bytes(), queues.next_sequence()), (108, 8));
        assert_eq!(queues.sweep_next_queue(49, 10), None);
        assert_eq!(queues.sweep_next_queue(50, 10), Some((queue, [vec![key], vec![]])));
        assert!(queues.evict_idle_queue() && queues.find_id(&name).is_some());
        queues.remove_entry(EntryRef { queue, key });
        assert!(queues.evict_idle_queue() && queues.find_id(&name).is_none());
        assert_eq!((queues.live_bytes(), queues.expiry_index.len()), (0, 0));
    }
}
