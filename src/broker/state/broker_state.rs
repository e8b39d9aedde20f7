//! The broker's whole state, and the primitive changes that span several tables.
//!
//! A persistent change is applied in the critical section that appends its record, so the state
//! always equals a replay of the log. New entries are invisible until their record is durable.

use std::sync::Arc;
use std::task::Waker;

use super::{
    BranchTable, Clock, ConnectionTable, DeadLetterBacklog, DeliveryCounts, QueueTable, Schedule,
    SessionRef, SessionTable, TimeBase, TopicTable, Transaction, Wakeups,
};
use crate::broker::format::{EntryRef, QueueId};
use crate::broker::queue::{Entry, MessageCache};
use crate::config::StoreOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{BatchNumber, Position};
use crate::message::{DeadLetterReason, Destination, DestinationKind};
use crate::xa::Xid;

pub struct BrokerState {
    pub options: StoreOptions,
    pub clock: Arc<dyn Clock>,
    pub queues: QueueTable,
    pub topics: TopicTable,
    pub branches: BranchTable,
    pub connections: ConnectionTable,
    pub sessions: SessionTable,
    pub messages: MessageCache,
    pub delivery_counts: DeliveryCounts,
    pub schedule: Schedule,
    pub dead_letters: DeadLetterBacklog,
    pub wakeups: Wakeups,
    /// The last batch that changed a branch or subscription. A result about either waits for it.
    pub last_metadata_batch: BatchNumber,
    last_id: u64,
}

/// A queue or branch that refers to a log position, which compaction must therefore retain.
pub enum LogPin {
    Queue(QueueId),
    Branch(Xid),
}

impl BrokerState {
    pub fn new(options: StoreOptions, clock: Arc<dyn Clock>, timer_waker: Waker) -> Self {
        Self {
            options,
            clock,
            queues: QueueTable::default(),
            topics: TopicTable::default(),
            branches: BranchTable::default(),
            connections: ConnectionTable::default(),
            sessions: SessionTable::default(),
            messages: MessageCache::default(),
            delivery_counts: DeliveryCounts::default(),
            schedule: Schedule::default(),
            dead_letters: DeadLetterBacklog::default(),
            wakeups: Wakeups::new(timer_waker),
            last_metadata_batch: BatchNumber::default(),
            last_id: 0,
        }
    }

    /// Returns a unique id for a connection, session, consumer, delivery or group lock owner.
    pub fn allocate_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// Returns the local transaction or open branch of `session`, if it has one.
    pub fn get_transaction(&mut self, session: SessionRef) -> Result<Option<&mut Transaction>> {
        self.sessions.get_transaction(session, &mut self.branches)
    }

    /// Fails if `name` is a temporary destination or durable subscription that does not exist.
    pub fn check_destination_exists(&self, name: &Destination) -> Result<()> {
        let exists = match name.kind() {
            DestinationKind::Queue | DestinationKind::Topic => true,
            DestinationKind::Subscription => self.queues.find_id(name).is_some(),
            _ => self.connections.get_temporary_owner(name).is_some(),
        };
        if exists { Ok(()) } else { Err(create_destination_error(name, "does not exist")) }
    }

    /// Removes queue `id` with its entries. `batch` contains the deletion, if it is logged.
    pub fn remove_queue(&mut self, id: QueueId, batch: BatchNumber) {
        let queue = self.queues.remove_queue(id);
        for entry in queue.iter() {
            self.messages.release_message(entry);
            self.delivery_counts.release_slot(entry, batch);
        }
        self.topics.remove_subscription(id, queue.totals);
        self.schedule.add_stale_count(queue.delayed().len());
    }

    /// Inserts a new `entry` into `queue`, delayed until wall time `due_ms` unless that is 0.
    #[inline]
    pub fn insert_entry(&mut self, queue: QueueId, entry: Entry, due_ms: u64) {
        self.queues.insert_entry(queue, entry, due_ms != 0);
        if due_ms != 0 {
            self.schedule_entry(EntryRef { queue, key: entry.key }, TimeBase::Wall, due_ms);
        }
    }

    /// Removes `entry` and returns whether it existed. `batch` contains the removal, if logged.
    pub fn remove_entry(&mut self, entry: EntryRef, batch: BatchNumber) -> bool {
        self.connections.remove_provisional_ack(entry);
        let Some(removed) = self.queues.remove_entry(entry) else { return false };
        self.messages.release_message(&removed);
        self.delivery_counts.release_slot(&removed, batch);
        self.release_group_lock(entry);
        true
    }

    /// Stops the delivery of `entry`. Adds a logged entry to the dead-letter backlog, and drops a
    /// volatile entry.
    pub fn mark_for_dead_letter(&mut self, entry: EntryRef, reason: DeadLetterReason) {
        let queue = &mut self.queues[entry.queue];
        let Some(&mut marked) = queue.move_to_in_flight(entry.key) else { return };
        queue.totals.expired += u64::from(reason == DeadLetterReason::Expired);
        if marked.is_logged() {
            self.dead_letters.push_back(entry, reason);
        } else {
            queue.totals.dropped += u64::from(reason != DeadLetterReason::Expired);
            self.remove_entry(entry, BatchNumber::default());
        }
    }

    /// Unblocks the message group of `entry`, which has been removed or is ready again.
    pub fn release_group_lock(&mut self, entry: EntryRef) {
        if self.queues[entry.queue].consumers.release_group_lock(entry.key) {
            self.request_wakeup(entry.queue, usize::MAX);
        }
    }

    /// Schedules the delayed `entry` to become ready at `due_ms` on the clock `base`.
    pub fn schedule_entry(&mut self, entry: EntryRef, base: TimeBase, due_ms: u64) {
        if self.schedule.insert(entry, base, due_ms) {
            self.wakeups.wake_timer();
        }
    }

    /// Makes the due entries ready, and returns the milliseconds until the next entry is due.
    #[inline]
    pub fn promote_due_entries(&mut self) -> Option<u64> {
        if self.schedule.is_empty() {
            return None;
        }
        let bases = [TimeBase::Wall, TimeBase::Monotonic].into_iter();
        bases.filter_map(|base| self.promote_entries_on_clock(base)).min()
    }

    fn promote_entries_on_clock(&mut self, base: TimeBase) -> Option<u64> {
        self.schedule.get_next_due_ms(base)?;
        let now_ms = match base {
            TimeBase::Wall => self.clock.read_wall_ms(),
            TimeBase::Monotonic => self.clock.read_monotonic_ms(),
        };
        let mut queue_ids = Vec::new();
        while let Some(entry) = self.schedule.pop_due_entry(base, now_ms) {
            let queue = self.queues.get_mut(entry.queue);
            if queue.is_some_and(|queue| queue.promote_entry(entry.key)) {
                self.release_group_lock(entry);
                queue_ids.push(entry.queue);
            }
        }
        queue_ids.sort_unstable();
        queue_ids.chunk_by(QueueId::eq).for_each(|run| self.wake_consumers(run[0], run.len()));
        self.schedule.get_next_due_ms(base).map(|due_ms| due_ms - now_ms)
    }

    /// Makes the entries of all batches up to `durable` visible to consumers, in log order.
    pub fn make_entries_visible(&mut self, durable: BatchNumber) {
        while let Some((id, count)) = self.queues.unhide_next_run(durable) {
            self.wake_consumers(id, count);
        }
    }

    /// Wakes the consumers of queue `id` for `count` new messages.
    pub fn wake_consumers(&mut self, id: QueueId, count: usize) {
        let Some(queue) = self.queues.get_mut(id) else { return };
        let (consumers, visible) = queue.get_consumers_and_entries();
        if consumers.collect_wakers(count, visible, &self.messages, &mut self.wakeups.wakers) {
            // A woken consumer that never receives must not block delivery to the others.
            self.wakeups.defer_wakeup(id, queue, 1);
        } else {
            queue.pending_wake_count = 0;
        }
    }

    /// Wakes the consumers of queue `id` for `count` existing messages, now or on the next tick.
    pub fn request_wakeup(&mut self, id: QueueId, count: usize) {
        if let Some(queue) = self.queues.get_mut(id).filter(|queue| !queue.ready().is_empty()) {
            if self.wakeups.try_begin_search(queue.consumers.get_search_size()) {
                return self.wake_consumers(id, count);
            }
            self.wakeups.defer_wakeup(id, queue, queue.pending_wake_count.saturating_add(count));
        }
    }

    pub fn run_deferred_wakeups(&mut self) {
        for id in self.wakeups.begin_tick() {
            let Some(queue) = self.queues.get_mut(id) else { continue };
            if let count @ 1.. = std::mem::take(&mut queue.pending_wake_count) {
                self.wake_consumers(id, count);
            }
        }
    }

    /// Wakes every waiting consumer and connection, so that they observe the stopped store.
    pub fn wake_all_waiters(&mut self) {
        let consumers = self.queues.iter_mut().flat_map(|(_, queue)| queue.consumers.take_wakers());
        self.wakeups.extend(consumers.chain(self.connections.take_failure_wakers()));
    }

    /// Returns the oldest pinned log position before `bound` and its pin, or else `bound`.
    pub fn find_oldest_pin(&mut self, bound: Position) -> (Position, Option<LogPin>) {
        let mut oldest = (bound, None);
        for (xid, branch) in self.branches.iter() {
            if branch.get_pinned_position() < oldest.0 {
                oldest = (branch.get_pinned_position(), Some(LogPin::Branch(xid.clone())));
            }
        }
        for (id, queue) in self.queues.iter_mut().filter(|(_, queue)| queue.is_durable) {
            let subscription = self.topics.get_subscription(id);
            let bound = subscription.map_or(oldest.0, |info| info.position.min(oldest.0));
            let lists = queue.get_lists_mut().into_iter();
            let position = lists.fold(bound, |bound, list| list.find_min_position(bound));
            if position < oldest.0 {
                oldest = (position, Some(LogPin::Queue(id)));
            }
        }
        oldest
    }
}

/// Returns an `InvalidDestination` error that states `problem` about the destination `name`.
pub fn create_destination_error(name: &Destination, problem: &str) -> Error {
    ErrorKind::InvalidDestination.because(format!("destination {name:?} {problem}"))
}
