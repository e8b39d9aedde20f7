//! The journal, the state, and the locks that protect them.
//!
//! The lock order is `compaction`, a read lock, `state`, then the journal's locks. A thread that
//! holds `state` never reads or syncs the log; it writes only the unsynced delivery count file.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::task::Waker;
use std::thread;

use super::read_messages;
use super::recovery::Recovery;
use crate::broker::format::EntryRef;
use crate::broker::state::{BrokerState, LogPin};
use crate::error::Result;
use crate::journal::{self, BLOCK_BYTES, Disk, Geometry, Journal, Location, Position};
use crate::message::MessageId;
use crate::sys::sync::{Mutex, MutexGuard};

pub struct Engine {
    pub journal: Journal,
    /// The XA resource manager id. It is random, because a copy of a store is another resource.
    pub instance_id: String,
    /// Held during compaction, and during a backup to exclude compaction.
    pub compaction: Mutex<CompactionState>,
    state: Mutex<BrokerState>,
    /// Held while reading messages from the log; striped by block number.
    read_locks: [Mutex<()>; 31],
}

/// The results of earlier compaction passes, which prevent repeating unproductive work.
#[derive(Default)]
pub struct CompactionState {
    /// The end of the log when a full pass last failed to free space.
    pub(super) failed_pass_end: Option<Position>,
    /// The live bytes other than messages: names, selectors and branch records.
    pub(super) overhead_bytes: u64,
    /// The last known pin of the oldest position, which saves a search while it pins that span.
    pub(super) oldest_pin: Option<LogPin>,
}

impl Engine {
    /// Opens or creates the store on `disk` and replays its log into the empty `state`. Also
    /// returns the entries that the delivery count file marks as consumed and the log does not.
    pub fn open(
        disk: Arc<dyn Disk>,
        geometry: Geometry,
        state: BrokerState,
        maintenance_waker: Waker,
    ) -> Result<(Self, Vec<EntryRef>)> {
        let mut recovery = Recovery::new(state);
        let journal = Journal::open(disk.clone(), geometry, maintenance_waker, &mut |record| {
            recovery.replay_record(&record)
        })?;
        let (state, consumed) = recovery.finish_recovery(&journal, disk)?;
        let (compaction, read_locks) = Default::default();
        let (instance_id, state) = (MessageId::random().to_string(), Mutex::new(state));
        Ok((Self { journal, instance_id, compaction, state, read_locks }, consumed))
    }

    /// Locks the state, and fails if the store has failed or is closed.
    pub fn lock_state(&self) -> Result<StateGuard<'_>> {
        let state = self.lock_state_unchecked();
        self.journal.check_running().map(|()| state)
    }

    pub fn lock_state_unchecked(&self) -> StateGuard<'_> {
        let (guard, was_panicking) = (self.state.lock(), thread::panicking());
        let (wakers, initial_marked_count) = (WakeOnDrop(None), guard.dead_letters.marked_count());
        StateGuard { engine: self, guard, wakers, was_panicking, initial_marked_count }
    }
}

/// A guard of the state lock. Unlocking calls the wakers that the critical section collected.
pub struct StateGuard<'a> {
    pub engine: &'a Engine,
    // Fields drop in declaration order, so `wakers` run after `guard` has released the lock.
    guard: MutexGuard<'a, BrokerState>,
    wakers: WakeOnDrop,
    was_panicking: bool,
    initial_marked_count: u64,
}

struct WakeOnDrop(Option<Vec<Waker>>);

impl Drop for WakeOnDrop {
    #[inline]
    fn drop(&mut self) {
        if let Some(wakers) = self.0.take() {
            wakers.into_iter().for_each(Waker::wake);
        }
    }
}

impl StateGuard<'_> {
    /// Returns whether an entry has been marked for dead-lettering since this guard was created.
    pub fn has_new_dead_letters(&self) -> bool {
        self.dead_letters.marked_count() > self.initial_marked_count
    }

    /// Runs `action` without the state lock, so other threads may change the state meanwhile.
    pub fn run_unlocked<T>(&mut self, action: impl FnOnce() -> T) -> Result<T> {
        let wakers = WakeOnDrop(self.guard.wakeups.take_wakers());
        let result = MutexGuard::unlocked(&mut self.guard, || {
            drop(wakers);
            action()
        });
        self.engine.journal.check_running().map(|()| result)
    }

    /// Reads the messages at `locations` into the cache, where they remain while the lock is held.
    /// It releases the lock and may load none, so the caller must repeat its lookup.
    pub fn load_messages(&mut self, locations: &[Location]) -> Result<()> {
        let Engine { journal, read_locks, .. } = self.engine;
        let block_number = locations.first().map_or(0, |first| first.position / BLOCK_BYTES);
        let read_lock = &read_locks[block_number as usize % read_locks.len()];
        // Competing consumers miss the same message at the same time, and one read serves them all.
        let Some(_read_guard) = read_lock.try_lock() else {
            return self.run_unlocked(|| drop(read_lock.lock()));
        };
        let messages = self.run_unlocked(|| read_messages(journal, locations)).flatten()?;
        let state = &mut **self;
        state.messages.shrink_to(state.options.cache_bytes);
        for (location, message) in locations.iter().zip(messages) {
            state.messages.insert_logged(location.position, message);
        }
        Ok(())
    }
}

impl Deref for StateGuard<'_> {
    type Target = BrokerState;

    fn deref(&self) -> &BrokerState {
        &self.guard
    }
}

impl DerefMut for StateGuard<'_> {
    fn deref_mut(&mut self) -> &mut BrokerState {
        &mut self.guard
    }
}

impl Drop for StateGuard<'_> {
    fn drop(&mut self) {
        // The mutex has no poisoning, and a partially applied change must never reach the log.
        if thread::panicking() && !self.was_panicking {
            self.engine.journal.stop(journal::create_panic_error());
        }
        self.wakers.0 = self.guard.wakeups.take_wakers();
    }
}
