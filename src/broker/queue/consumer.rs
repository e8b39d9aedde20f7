//! A consumer's selector and scan position, with which it evaluates each message only once.

use std::collections::{BTreeSet, VecDeque};
use std::mem;
use std::sync::Arc;

use super::{Budget, DispatchOrder, Entry, LockOwner};
use crate::broker::format::{EntryKey, LEVEL_COUNT};
use crate::message::Message;
use crate::selector::Selector;

/// A consumer with more entries than this to rescan restarts its scan instead.
const MAX_RESCAN_COUNT: usize = 4096;

#[derive(Default)]
pub struct Consumer {
    /// The session or branch of the consumer's last receive.
    pub owner: LockOwner,
    pub selector: Option<Arc<Selector>>,
    /// The key and delivery count of the last [`DeferredEvaluation`], and its result.
    pub last_evaluation: Option<((EntryKey, u32), bool)>,
    /// The entries that the consumer has rejected or declined. It may contain removed entries.
    pub excluded_keys: BTreeSet<EntryKey>,
    /// The consumer's key in the wait queue. It remains set after a wake-up.
    pub wait_order: Option<DispatchOrder>,
    pub cursor: ScanCursor,
    /// The [`RescanLog::total_count`] up to which `cursor` includes the log.
    pub rescan_log_offset: u64,
}

/// The ready entries that a consumer has already skipped.
#[derive(Default)]
pub struct ScanCursor {
    /// Per priority level, the sequence number below which every entry has been skipped.
    pub sequences: [u64; LEVEL_COUNT],
    /// The exceptions to `sequences`: entries that became deliverable after the scan passed them.
    pub rescan_keys: BTreeSet<EntryKey>,
    /// The owners of the group locks that blocked the consumer.
    pub blocking_owners: BTreeSet<LockOwner>,
    /// The entries that those locks blocked, truncated to `MAX_RESCAN_COUNT + 1` keys.
    blocked_keys: BTreeSet<EntryKey>,
}

/// A ring buffer of the keys that became deliverable out of order. Consumers read it lazily.
#[derive(Default)]
pub struct RescanLog {
    keys: VecDeque<EntryKey>,
    /// The number of keys that have ever been pushed.
    pub(super) total_count: u64,
}

/// A selector evaluation that is too expensive to run under the state lock.
pub struct DeferredEvaluation {
    selector: Arc<Selector>,
    message: Message,
    pub(super) key: EntryKey,
    pub(super) delivery_count: u32,
}

impl Consumer {
    /// Applies the unread keys of `log` to the cursor, and returns the number of keys read.
    pub fn read_rescan_log(&mut self, log: &RescanLog) -> u64 {
        let count = log.total_count - mem::replace(&mut self.rescan_log_offset, log.total_count);
        match log.keys.len().checked_sub(count as usize) {
            Some(start) if self.cursor.sequences != [0; LEVEL_COUNT] => {
                log.keys.range(start..).for_each(|key| self.cursor.schedule_rescan(*key));
                count
            }
            _ => {
                self.cursor = ScanCursor::default();
                0
            }
        }
    }

    /// Returns whether the consumer accepts `entry`, or the evaluation that exceeds `budget`.
    pub fn evaluate_selector(
        &self,
        entry: &Entry,
        message: &Message,
        budget: &mut Budget,
    ) -> Result<bool, Box<DeferredEvaluation>> {
        if self.excluded_keys.contains(&entry.key) {
            return Ok(false);
        }
        let Some(selector) = &self.selector else { return Ok(true) };
        let (key, delivery_count) = (entry.key, entry.get_next_delivery_count());
        match self.last_evaluation {
            Some((input, is_match)) if input == (key, delivery_count) => Ok(is_match),
            _ if budget.try_deduct_cost(selector.estimate_cost(message)) => {
                Ok(selector.matches(message, delivery_count))
            }
            _ => {
                let (selector, message) = (selector.clone(), message.clone());
                Err(Box::new(DeferredEvaluation { selector, message, key, delivery_count }))
            }
        }
    }
}

impl ScanCursor {
    fn schedule_rescan(&mut self, key: EntryKey) {
        if key.get_sequence() < self.sequences[key.get_level()] {
            self.rescan_keys.insert(key);
        }
        if self.rescan_keys.len() > MAX_RESCAN_COUNT {
            *self = Self::default();
        }
    }

    pub fn mark_blocked(&mut self, key: EntryKey, owner: LockOwner) {
        self.blocking_owners.insert(owner);
        if self.blocked_keys.len() <= MAX_RESCAN_COUNT {
            self.blocked_keys.insert(key);
        }
    }

    pub fn rescan_blocked_keys(&mut self) {
        self.blocking_owners.clear();
        mem::take(&mut self.blocked_keys).into_iter().for_each(|key| self.schedule_rescan(key));
    }
}

impl RescanLog {
    pub fn push(&mut self, key: EntryKey) {
        if self.keys.len() == MAX_RESCAN_COUNT {
            self.keys.pop_front();
        }
        self.keys.push_back(key);
        self.total_count += 1;
    }
}

impl DeferredEvaluation {
    pub fn evaluate_selector(&self) -> bool {
        self.selector.matches(&self.message, self.delivery_count)
    }
}
