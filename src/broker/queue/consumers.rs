//! The consumers of one queue: the search for a consumer's next message, and the wait queue.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;
use std::ops::Bound;
use std::sync::Arc;
use std::task::Waker;

use foldhash::{HashMap, HashSet};

use super::GroupConflict::{AssignedToOtherConsumer, Locked};
use super::{
    Budget, Consumer, DeferredEvaluation, DispatchOrder, Entry, EntryList, Groups, LockOwner,
    MessageCache, Prefetchers, RescanLog,
};
use crate::backend::{ConsumerId, Credit};
use crate::broker::format::EntryKey;
use crate::message::Message;
use crate::selector::{Selector, estimate_scan_cost};

/// The maximum number of entries that one search skips before it yields the state lock.
const MAX_SKIP_COUNT: usize = 256;
/// The [`Budget`] cost of one rescanned or skipped entry, excluding its selector evaluation.
const ENTRY_COST: u64 = 32;

#[derive(Default)]
pub struct Consumers {
    by_id: HashMap<ConsumerId, Consumer>,
    /// The consumers that have a selector or have skipped a message.
    selective_consumers: HashSet<ConsumerId>,
    wait_queue: BTreeMap<DispatchOrder, (ConsumerId, Waker)>,
    last_serial: u64,
    rescan_log: RescanLog,
    pub groups: Groups,
    pub prefetchers: Prefetchers,
}

/// The deliverable entries of a queue: those of the list below the given sequence number.
pub type VisibleEntries<'a> = (&'a EntryList, u64);

/// The result of a search for a consumer's next message.
pub enum SearchResult<'a> {
    Found(EntryKey, &'a Message),
    NotFound,
    /// The caller must mark this entry for dead-lettering and retry.
    Expired(EntryKey),
    /// The caller must load this entry's message from the log and retry.
    CacheMiss(EntryKey),
    /// The caller must pass the result to [`Consumers::record_evaluation`] and retry.
    Deferred(Box<DeferredEvaluation>),
    /// The caller must yield the state lock and retry.
    BudgetExhausted,
}

impl Consumers {
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    pub fn has_selective_consumer(&self) -> bool {
        !self.selective_consumers.is_empty()
    }

    /// Returns whether selectors or groups can make the next message differ between consumers.
    pub fn is_selective(&self) -> bool {
        !self.groups.is_empty() || self.has_selective_consumer()
    }

    /// Returns the number of waiting consumers that a wake-up may visit without waking them.
    pub fn get_search_size(&self) -> usize {
        if self.is_selective() { self.wait_queue.len() } else { 0 }
    }

    pub fn insert(&mut self, id: ConsumerId, owner: LockOwner, selector: Option<Arc<Selector>>) {
        self.selective_consumers.extend(selector.as_ref().map(|_| id));
        let rescan_log_offset = self.rescan_log.total_count;
        let consumer = Consumer { owner, selector, rescan_log_offset, ..Consumer::default() };
        self.by_id.insert(id, consumer);
    }

    /// Removes consumer `id`. Returns the number of entries that its groups had made others skip.
    pub fn remove(&mut self, id: ConsumerId) -> usize {
        self.stop_waiting(id);
        self.selective_consumers.remove(&id);
        self.by_id.remove(&id);
        let skipped_keys = self.groups.remove_consumer(id);
        skipped_keys.iter().for_each(|key| self.schedule_rescan(*key));
        skipped_keys.len()
    }

    pub fn record_evaluation(&mut self, id: ConsumerId, input: &DeferredEvaluation, result: bool) {
        if let Some(consumer) = self.by_id.get_mut(&id) {
            consumer.last_evaluation = Some(((input.key, input.delivery_count), result));
        }
    }

    /// Excludes the entry `key` from delivery to consumer `id`. `lists` holds the queue's entries.
    pub(super) fn exclude_entry(&mut self, id: ConsumerId, key: EntryKey, lists: [&EntryList; 3]) {
        let Some(Consumer { excluded_keys, .. }) = self.by_id.get_mut(&id) else { return };
        if excluded_keys.len() >= 2 * lists.iter().map(|list| list.len()).sum::<usize>() {
            excluded_keys.retain(|key| lists.iter().any(|list| list.get(*key).is_some()));
        }
        excluded_keys.insert(key);
        self.selective_consumers.insert(id);
    }

    pub fn start_waiting(&mut self, id: ConsumerId, waker: &Waker) {
        self.last_serial += 1;
        self.insert_waiter(id, DispatchOrder(Reverse(0), self.last_serial), waker.clone());
    }

    fn insert_waiter(&mut self, id: ConsumerId, order: DispatchOrder, waker: Waker) {
        if let Some(consumer) = self.by_id.get_mut(&id) {
            consumer.wait_order = Some(order);
            self.wait_queue.insert(order, (id, waker));
        }
    }

    /// Removes consumer `id` from the wait queue, and returns whether it had already been woken.
    pub fn stop_waiting(&mut self, id: ConsumerId) -> bool {
        let order = self.by_id.get_mut(&id).and_then(|consumer| consumer.wait_order.take());
        order.is_some_and(|order| self.wait_queue.remove(&order).is_none())
    }

    pub fn take_waker(&mut self, id: ConsumerId) -> Option<Waker> {
        Some(self.wait_queue.remove(&self.by_id.get(&id)?.wait_order?)?.1)
    }

    pub fn take_wakers(&mut self) -> impl Iterator<Item = Waker> + use<> {
        mem::take(&mut self.wait_queue).into_values().map(|(_, waker)| waker)
    }

    /// Removes consumer `id` from the wait queue before it receives on behalf of `owner`.
    pub fn begin_receive(&mut self, id: ConsumerId, owner: LockOwner) {
        let Some(consumer) = self.by_id.get_mut(&id) else { return };
        consumer.wait_order.take().inspect(|order| _ = self.wait_queue.remove(order));
        if mem::replace(&mut consumer.owner, owner) != owner
            && consumer.cursor.blocking_owners.contains(&owner)
        {
            consumer.cursor.rescan_blocked_keys();
        }
    }

    /// Removes consumer `id` from the wait queue before it prefetches with `credit`.
    pub fn begin_prefetch(&mut self, id: ConsumerId, credit: Credit, waker: &Waker) {
        self.stop_waiting(id);
        self.last_serial += 1;
        self.prefetchers.grant_credit(id, credit, waker, self.last_serial);
    }

    /// Assigns the entry `key` to prefetching consumer `id`, which becomes last in dispatch order.
    pub fn assign_entry(&mut self, id: ConsumerId, key: EntryKey) {
        self.last_serial += 1;
        self.prefetchers.assign_entry(id, key, self.last_serial);
    }

    /// Adds prefetching consumer `id` to the wait queue, with its dispatch order unchanged.
    pub fn end_prefetch(&mut self, id: ConsumerId) {
        if let Some((order, waker)) = self.prefetchers.deactivate_consumer(id) {
            self.insert_waiter(id, order, waker);
        }
    }

    pub(super) fn schedule_rescan(&mut self, key: EntryKey) {
        if self.has_selective_consumer() {
            self.rescan_log.push(key);
        }
    }

    /// Assigns the group of `message` to consumer `id`. Returns whether that unblocked any entry.
    #[inline]
    pub fn assign_group(&mut self, id: ConsumerId, key: EntryKey, message: &Message) -> bool {
        if message.group().is_none() {
            return false;
        }
        let skipped_keys = self.groups.assign_group((id, self.by_id[&id].owner), key, message);
        skipped_keys.iter().for_each(|key| self.schedule_rescan(*key));
        !skipped_keys.is_empty()
    }

    /// Releases the group lock of the entry `key`. Returns whether that unblocked any consumer.
    pub fn release_group_lock(&mut self, key: EntryKey) -> bool {
        let Some(unblocked) = self.groups.release_lock(key) else { return false };
        for id in &unblocked {
            if let Some(consumer) = self.by_id.get_mut(id) {
                consumer.cursor.rescan_blocked_keys();
            }
        }
        !unblocked.is_empty()
    }

    /// Searches for the next message of consumer `id`, without removing it from `ready`.
    pub fn find_message<'a>(
        &mut self,
        id: ConsumerId,
        (ready, first_invisible_sequence): VisibleEntries<'_>,
        messages: &'a MessageCache,
        budget: &mut Budget,
        read_clock_ms: impl Fn() -> u64,
    ) -> SearchResult<'a> {
        let Some(consumer) = self.by_id.get_mut(&id) else { return SearchResult::NotFound };
        if consumer.rescan_log_offset != self.rescan_log.total_count {
            if budget.is_exhausted() {
                return SearchResult::BudgetExhausted;
            }
            budget.deduct_cost(ENTRY_COST * consumer.read_rescan_log(&self.rescan_log));
        }
        let mut unscanned =
            ready.iter_range(consumer.cursor.sequences, first_invisible_sequence).peekable();
        for _ in 0..MAX_SKIP_COUNT {
            let rescan_key = (consumer.cursor.rescan_keys.first().copied())
                .filter(|key| unscanned.peek().is_none_or(|entry| *key < entry.key));
            let entry = match rescan_key {
                Some(key) => ready.get(key),
                None if unscanned.peek().is_none() => return SearchResult::NotFound,
                None => unscanned.next(),
            };
            if let Some(entry @ &Entry { key, .. }) = entry {
                if entry.is_expired(&read_clock_ms) {
                    return SearchResult::Expired(key);
                }
                let Some(message) = messages.get(entry) else {
                    return SearchResult::CacheMiss(key);
                };
                if budget.is_exhausted() {
                    return SearchResult::BudgetExhausted;
                }
                match consumer.evaluate_selector(entry, message, budget) {
                    Err(evaluation) => return SearchResult::Deferred(evaluation),
                    Ok(false) => {}
                    Ok(true) if self.groups.is_empty() => return SearchResult::Found(key, message),
                    Ok(true) => {
                        budget.deduct_cost(estimate_scan_cost(message));
                        match self.groups.find_conflict((id, consumer.owner), key, message, ready) {
                            None => return SearchResult::Found(key, message),
                            Some(Locked(owner)) => consumer.cursor.mark_blocked(key, owner),
                            Some(AssignedToOtherConsumer) => {}
                        }
                        self.selective_consumers.insert(id);
                    }
                }
                budget.deduct_cost(ENTRY_COST);
                let sequence = &mut consumer.cursor.sequences[key.get_level()];
                *sequence = (*sequence).max(key.get_sequence() + 1);
            }
            if rescan_key.is_some() {
                consumer.cursor.rescan_keys.pop_first();
            }
        }
        SearchResult::BudgetExhausted
    }

    /// Moves wakers from the wait queue to `wakers`: `count` of the consumers that compete for the
    /// same message, and every consumer whose next message differs or cannot be determined within
    /// the budget. Returns whether a consumer that may have a message is still waiting.
    pub fn collect_wakers(
        &mut self,
        mut count: usize,
        visible: VisibleEntries<'_>,
        messages: &MessageCache,
        wakers: &mut Vec<Waker>,
    ) -> bool {
        let (mut lower_bound, mut contended_key) = (Bound::Unbounded, None);
        let (mut budget, mut has_skipped) = (Budget::default(), false);
        while !visible.0.is_empty()
            && let Some((&order, &(id, _))) =
                self.wait_queue.range((lower_bound, Bound::Unbounded)).next()
        {
            lower_bound = Bound::Excluded(order);
            let is_selective = self.is_selective();
            if count == 0 && !is_selective {
                return true;
            }
            let is_competing = match self.find_message(id, visible, messages, &mut budget, || 0) {
                SearchResult::NotFound if is_selective => continue,
                SearchResult::NotFound => return false,
                SearchResult::Found(key, _) if is_selective => {
                    *contended_key.get_or_insert(key) == key
                }
                _ => !is_selective,
            };
            if count > 0 || !is_competing {
                count -= usize::from(is_competing);
                wakers.extend(self.wait_queue.remove(&order).map(|(_, waker)| waker));
                self.prefetchers.activate_consumer(id);
            } else {
                has_skipped = true;
            }
        }
        has_skipped
    }
}
