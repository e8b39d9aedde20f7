//! Round-robin dispatch to the prefetching consumers of one queue.
//!
//! Without it, the first consumer to request a message would take a whole burst. The requester
//! therefore first assigns a message to each active consumer with a lower [`DispatchOrder`].

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;

use foldhash::HashMap;

use crate::backend::{ConsumerId, Credit};
use crate::broker::format::EntryKey;

/// The sort key of a consumer: descending priority, then ascending serial number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DispatchOrder(pub Reverse<i8>, pub u64);

#[derive(Default)]
pub struct Prefetchers {
    by_id: HashMap<ConsumerId, Prefetcher>,
    /// The consumers that have unused credit and are not waiting.
    active: BTreeMap<DispatchOrder, ConsumerId>,
}

struct Prefetcher {
    /// Its serial number is that of the last assignment, so the least recently served sorts first.
    order: DispatchOrder,
    /// The number of messages that the consumer accepts, including `assigned`.
    credit: usize,
    /// The in-flight entries that the consumer has not fetched yet.
    assigned: VecDeque<EntryKey>,
    waker: Waker,
}

impl Prefetchers {
    /// Sets the `credit` and `waker` of consumer `id`. `serial` orders a new consumer.
    pub fn grant_credit(&mut self, id: ConsumerId, credit: Credit, waker: &Waker, serial: u64) {
        let prefetcher = self.by_id.entry(id).or_insert_with(|| Prefetcher {
            order: DispatchOrder(Reverse(credit.priority), serial),
            credit: 0,
            assigned: VecDeque::new(),
            waker: waker.clone(),
        });
        prefetcher.credit = credit.message_count;
        prefetcher.waker.clone_from(waker);
        self.activate_consumer(id);
    }

    /// Enables assignments to consumer `id` if it prefetches and has unused credit.
    pub fn activate_consumer(&mut self, id: ConsumerId) {
        if let Some(prefetcher) = self.by_id.get(&id)
            && prefetcher.assigned.len() < prefetcher.credit
        {
            self.active.insert(prefetcher.order, id);
        }
    }

    /// Disables assignments to consumer `id`, and returns its dispatch order and waker.
    pub fn deactivate_consumer(&mut self, id: ConsumerId) -> Option<(DispatchOrder, Waker)> {
        let prefetcher = self.by_id.get(&id)?;
        self.active.remove(&prefetcher.order);
        Some((prefetcher.order, prefetcher.waker.clone()))
    }

    pub fn get_next_consumer(&self) -> Option<ConsumerId> {
        self.active.values().next().copied()
    }

    /// Assigns the entry `key` to consumer `id`, and reorders the consumer by `serial`.
    pub fn assign_entry(&mut self, id: ConsumerId, key: EntryKey, serial: u64) {
        if let Some(prefetcher) = self.by_id.get_mut(&id) {
            self.active.remove(&prefetcher.order);
            prefetcher.order.1 = serial;
            prefetcher.assigned.push_back(key);
            self.activate_consumer(id);
        }
    }

    /// Iterates over the keys that are assigned to consumer `id`, in delivery order.
    pub fn iter_assigned_keys(&self, id: ConsumerId) -> impl Iterator<Item = EntryKey> {
        self.by_id.get(&id).into_iter().flat_map(|prefetcher| &prefetcher.assigned).copied()
    }

    /// Removes the first assigned key of consumer `id` and decrements its credit.
    pub fn pop_assigned_key(&mut self, id: ConsumerId) {
        if let Some(prefetcher) = self.by_id.get_mut(&id)
            && prefetcher.assigned.pop_front().is_some()
        {
            prefetcher.credit = prefetcher.credit.saturating_sub(1);
        }
    }

    /// Removes consumer `id` and returns its assigned keys.
    pub fn remove(&mut self, id: ConsumerId) -> VecDeque<EntryKey> {
        let Some(prefetcher) = self.by_id.remove(&id) else { return VecDeque::new() };
        self.active.remove(&prefetcher.order);
        prefetcher.assigned
    }
}
