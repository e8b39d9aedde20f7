//! Message groups: the consumer that receives a message of a group is assigned the whole group.
//!
//! Assignment alone does not preserve order, because a message can be requeued after its consumer
//! has closed, or wait for a redelivery delay. A group is therefore also locked while one of its
//! messages is outstanding: delivered, and neither removed nor ready again.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::EntryList;
use crate::backend::ConsumerId;
use crate::broker::format::EntryKey;
use crate::message::{Message, Value};

/// A negative value of this property closes the group, as in ActiveMQ.
const GROUP_SEQUENCE: &str = "JMSXGroupSeq";
/// An assignment is retained at least until this many other groups have had a delivery.
const GENERATION_SIZE: usize = 65_536;

/// The session or XA branch that holds a group lock. Its receives are requeued together, in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LockOwner(pub u64);

#[derive(Default)]
pub struct Groups {
    /// With `old_generation`, an approximate LRU map of the assignments.
    new_generation: HashMap<Arc<str>, Assignment>,
    old_generation: HashMap<Arc<str>, Assignment>,
    by_consumer: HashMap<ConsumerId, HashSet<Arc<str>>>,
    locks: HashMap<Arc<str>, GroupLock>,
    /// The group of each outstanding entry, and whether the entry waits for a redelivery delay.
    outstanding: HashMap<EntryKey, (Arc<str>, bool)>,
}

struct Assignment {
    consumer: ConsumerId,
    /// The entries that other consumers have skipped because of this assignment.
    skipped_keys: BTreeSet<EntryKey>,
}

/// Restricts a group to `owner`, and excludes `owner` too while `delayed_count` is above 0.
struct GroupLock {
    owner: LockOwner,
    outstanding_count: usize,
    delayed_count: usize,
    blocked_consumers: BTreeSet<ConsumerId>,
}

/// The reason why a consumer must skip a message.
pub enum GroupConflict {
    AssignedToOtherConsumer,
    Locked(LockOwner),
}

impl Groups {
    pub fn is_empty(&self) -> bool {
        self.new_generation.is_empty() && self.old_generation.is_empty() && self.locks.is_empty()
    }

    /// Returns and records the conflict that makes `consumer` skip the entry `key` of `ready`.
    pub fn find_conflict(
        &mut self,
        (consumer, owner): (ConsumerId, LockOwner),
        key: EntryKey,
        message: &Message,
        ready: &EntryList,
    ) -> Option<GroupConflict> {
        let group = message.group()?;
        let assignment = self.new_generation.get_mut(group).or(self.old_generation.get_mut(group));
        if let Some(other) = assignment.filter(|assignment| assignment.consumer != consumer) {
            // Expiry and purge remove entries without updating `skipped_keys`.
            while other.skipped_keys.first().is_some_and(|first| ready.get(*first).is_none()) {
                other.skipped_keys.pop_first();
            }
            other.skipped_keys.insert(key);
            return Some(GroupConflict::AssignedToOtherConsumer);
        }
        let lock = self.locks.get_mut(group)?;
        (lock.owner != owner || lock.delayed_count > 0).then(|| {
            lock.blocked_consumers.insert(consumer);
            GroupConflict::Locked(lock.owner)
        })
    }

    /// Locks the group of `message` and assigns it to `consumer`. Returns the skipped keys of the
    /// assignments that this closes or evicts.
    pub fn assign_group(
        &mut self,
        (consumer, owner): (ConsumerId, LockOwner),
        key: EntryKey,
        message: &Message,
    ) -> Vec<EntryKey> {
        let Some(group) = self.lock_group(owner, key, message) else { return Vec::new() };
        let (group, mut assignment) = self.remove_assignment(&group).unwrap_or_else(|| {
            self.by_consumer.entry(consumer).or_default().insert(group.clone());
            (group, Assignment { consumer, skipped_keys: BTreeSet::new() })
        });
        assignment.skipped_keys.remove(&key);
        if let Some(Value::Int(..0)) = message.properties().get(GROUP_SEQUENCE) {
            self.unindex_group(consumer, &group);
            return Vec::from_iter(assignment.skipped_keys);
        }
        self.new_generation.insert(group, Assignment { consumer, ..assignment });
        if self.new_generation.len() < GENERATION_SIZE {
            return Vec::new();
        }
        let evicted = mem::replace(&mut self.old_generation, mem::take(&mut self.new_generation));
        evicted.iter().for_each(|(group, old)| self.unindex_group(old.consumer, group));
        evicted.into_values().flat_map(|assignment| assignment.skipped_keys).collect()
    }

    /// Removes the assignments of `consumer` and returns their skipped keys.
    pub fn remove_consumer(&mut self, consumer: ConsumerId) -> Vec<EntryKey> {
        let groups = self.by_consumer.remove(&consumer).unwrap_or_default();
        let assignments = groups.iter().filter_map(|group| self.remove_assignment(group));
        assignments.flat_map(|(_, assignment)| assignment.skipped_keys).collect()
    }

    fn remove_assignment(&mut self, group: &str) -> Option<(Arc<str>, Assignment)> {
        self.new_generation.remove_entry(group).or_else(|| self.old_generation.remove_entry(group))
    }

    fn unindex_group(&mut self, consumer: ConsumerId, group: &str) {
        if let Some(groups) = self.by_consumer.get_mut(&consumer) {
            groups.remove(group);
        }
    }

    /// Marks the entry `key` as outstanding, locks the group of `message` and returns the group id.
    pub fn lock_group(
        &mut self,
        owner: LockOwner,
        key: EntryKey,
        message: &Message,
    ) -> Option<Arc<str>> {
        let group = Arc::<str>::from(message.group()?);
        let blocked_consumers = BTreeSet::new();
        let lock = GroupLock { owner, outstanding_count: 0, delayed_count: 0, blocked_consumers };
        self.locks.entry(group.clone()).or_insert(lock).outstanding_count += 1;
        self.outstanding.insert(key, (group.clone(), false));
        Some(group)
    }

    /// Records that the outstanding entry `key` waits for a redelivery delay.
    pub fn mark_delayed(&mut self, key: EntryKey) {
        if let Some((group, is_delayed)) = self.outstanding.get_mut(&key) {
            *is_delayed = true;
            self.locks.get_mut(group).expect("`group` is in `locks`").delayed_count += 1;
        }
    }

    /// Records that the entry `key` is removed or ready. Returns the consumers that this unblocks.
    pub fn release_lock(&mut self, key: EntryKey) -> Option<BTreeSet<ConsumerId>> {
        if self.outstanding.is_empty() {
            return None;
        }
        let (group, was_delayed) = self.outstanding.remove(&key)?;
        let lock = self.locks.get_mut(&group).expect("`group` is in `locks`");
        lock.outstanding_count -= 1;
        lock.delayed_count -= usize::from(was_delayed);
        if lock.outstanding_count == 0 {
            return self.locks.remove(&group).map(|lock| lock.blocked_consumers);
        }
        (was_delayed && lock.delayed_count == 0).then(|| mem::take(&mut lock.blocked_consumers))
    }
}
