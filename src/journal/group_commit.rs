//! Group commit without a writer thread or a fixed delay. A waiting thread that finds no write in
//! flight becomes the leader and writes the open batch; the batch's other waiters are followers.
//!
//! A write starts only after the followers of the previous batch have woken. Busy committers append
//! again immediately, so they all share each write instead of forming two alternating groups.

use std::sync::PoisonError;
use std::time::Duration;

use super::sync::{AdaptiveSpin, AtomicU64, Condvar, Mutex, MutexGuard, Ordering};

/// The longest time that the next write waits for a follower of the previous batch to be scheduled.
const FOLLOWER_WAKE_TIMEOUT: Duration = Duration::from_millis(2);

/// The sequence number of a batch. Batches become durable in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct BatchNumber(u64);

/// The error after `stop` or a failed write. No further batch is written.
#[derive(Debug, PartialEq, Eq)]
pub struct Stopped;

/// Items that are written together.
pub trait Batch {
    /// Returns the empty batch that follows this batch.
    fn create_successor(&self) -> Self;
    fn is_empty(&self) -> bool;
}

pub struct GroupCommit<B> {
    queue: Mutex<CommitQueue<B>>,
    durable_number: AtomicU64,
    /// Indexed by the parity of the batch number, so that waking one batch does not wake the next.
    wait_queues: [WaitQueue; 2],
}

#[derive(Default)]
struct WaitQueue {
    condvar: Condvar,
    /// Polled by spinning waiters, and incremented under the `queue` lock.
    notification_count: AtomicU64,
}

struct CommitQueue<B> {
    open_batch: B,
    open_number: u64,
    is_writing: bool,
    is_stopped: bool,
    /// The number of threads in each of `wait_queues`.
    waiter_counts: [usize; 2],
    /// Whether a waiter of the open batch waits with [`FOLLOWER_WAKE_TIMEOUT`].
    has_timed_waiter: bool,
    /// The number of committers that waited for the last write, including its leader.
    group_size: usize,
    spin: AdaptiveSpin,
}

fn get_parity(batch_number: u64) -> usize {
    (batch_number % 2) as usize
}

impl<B: Batch> GroupCommit<B> {
    pub fn new(open_batch: B) -> Self {
        let queue = Mutex::new(CommitQueue {
            open_batch,
            open_number: 1,
            is_writing: false,
            is_stopped: false,
            waiter_counts: [0; 2],
            has_timed_waiter: false,
            group_size: 0,
            spin: AdaptiveSpin::new(),
        });
        Self { queue, durable_number: AtomicU64::new(0), wait_queues: Default::default() }
    }

    /// Calls `update` with the open batch. Returns its result and the last appended batch number.
    pub fn with_open_batch<T>(&self, update: impl FnOnce(&mut B) -> T) -> (T, BatchNumber) {
        let mut queue = self.lock_queue();
        let result = update(&mut queue.open_batch);
        (result, BatchNumber(queue.open_number - u64::from(queue.open_batch.is_empty())))
    }

    pub fn get_durable_batch(&self) -> BatchNumber {
        BatchNumber(self.durable_number.load(Ordering::Acquire))
    }

    /// Blocks until the batch `number` is durable. Calls `write` if this thread becomes the leader.
    pub fn wait_until_durable(
        &self,
        number: BatchNumber,
        write: impl FnOnce(B) -> Result<(), Stopped>,
    ) -> Result<(), Stopped> {
        if self.get_durable_batch() >= number {
            return Ok(());
        }
        let (mut queue, mut has_waited) = (self.lock_queue(), false);
        loop {
            let follower_count = queue.waiter_counts[get_parity(queue.open_number - 1)];
            if self.get_durable_batch() >= number {
                let next = get_parity(queue.open_number);
                if !queue.is_writing && follower_count == 0 && queue.waiter_counts[next] > 0 {
                    notify_waiters(queue, &self.wait_queues[next..=next], Condvar::notify_one);
                }
                return Ok(());
            }
            match queue.is_writing {
                false if queue.is_stopped => return Err(Stopped),
                false if follower_count == 0 || has_waited => break,
                false if !queue.has_timed_waiter => {
                    (queue.has_timed_waiter, has_waited) = (true, true);
                    queue =
                        self.wait_for_notification(queue, number.0, Some(FOLLOWER_WAKE_TIMEOUT));
                }
                _ => queue = self.wait_for_notification(queue, number.0, None),
            }
        }
        let successor = queue.open_batch.create_successor();
        let batch = std::mem::replace(&mut queue.open_batch, successor);
        queue.open_number += 1;
        (queue.is_writing, queue.has_timed_waiter) = (true, false);
        drop(queue);

        let mut leader = LeaderGuard { group: self, batch_number: number.0, is_written: false };
        write(batch)?;
        leader.is_written = true;
        Ok(())
    }

    /// Prevents all later writes, and blocks until no write is in flight.
    pub fn stop(&self) {
        let mut queue = self.lock_queue();
        queue.is_stopped = true;
        notify_waiters(queue, &self.wait_queues, Condvar::notify_all);
        let mut queue = self.lock_queue();
        while queue.is_writing {
            let batch_number = queue.open_number - 1;
            queue = self.wait_for_notification(queue, batch_number, None);
        }
    }

    /// Waits in the wait queue of `batch_number`, for at most `timeout`. May return spuriously.
    fn wait_for_notification<'a>(
        &'a self,
        mut queue: MutexGuard<'a, CommitQueue<B>>,
        batch_number: u64,
        timeout: Option<Duration>,
    ) -> MutexGuard<'a, CommitQueue<B>> {
        let (parity, group_size) = (get_parity(batch_number), queue.group_size);
        let WaitQueue { condvar, notification_count } = &self.wait_queues[parity];
        let initial_count = notification_count.load(Ordering::Relaxed);
        let is_notified = || notification_count.load(Ordering::Relaxed) != initial_count;
        queue.waiter_counts[parity] += 1;
        if queue.spin.should_spin(group_size) {
            drop(queue);
            let elapsed = AdaptiveSpin::spin_until(is_notified);
            queue = self.lock_queue();
            queue.spin.record_duration(elapsed);
        }
        queue = match timeout {
            _ if is_notified() => queue,
            Some(timeout) => {
                condvar.wait_timeout(queue, timeout).unwrap_or_else(PoisonError::into_inner).0
            }
            None => condvar.wait(queue).unwrap_or_else(PoisonError::into_inner),
        };
        queue.waiter_counts[parity] -= 1;
        queue
    }

    fn lock_queue(&self) -> MutexGuard<'_, CommitQueue<B>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Unlocks `guard`, wakes the spinning waiters of `queues`, and calls `notify` for blocked waiters.
fn notify_waiters<T>(guard: MutexGuard<'_, T>, queues: &[WaitQueue], notify: fn(&Condvar)) {
    queues.iter().for_each(|queue| _ = queue.notification_count.fetch_add(1, Ordering::Relaxed));
    drop(guard);
    queues.iter().for_each(|queue| notify(&queue.condvar));
}

/// Guard that publishes the result of the leader's write and wakes the waiters, even after a panic.
struct LeaderGuard<'a, B: Batch> {
    group: &'a GroupCommit<B>,
    batch_number: u64,
    is_written: bool,
}

impl<B: Batch> Drop for LeaderGuard<'_, B> {
    fn drop(&mut self) {
        let (mut queue, wait_queues) = (self.group.lock_queue(), &self.group.wait_queues);
        queue.is_writing = false;
        queue.is_stopped |= !self.is_written;
        if self.is_written {
            self.group.durable_number.store(self.batch_number, Ordering::Release);
        }
        let (own, next) = (get_parity(self.batch_number), get_parity(self.batch_number + 1));
        queue.group_size = queue.waiter_counts[own] + 1;
        if queue.is_stopped {
            notify_waiters(queue, wait_queues, Condvar::notify_all);
        } else if queue.waiter_counts[own] > 0 {
            notify_waiters(queue, &wait_queues[own..=own], Condvar::notify_all);
        } else if queue.waiter_counts[next] > 0 {
            notify_waiters(queue, &wait_queues[next..=next], Condvar::notify_one);
        }
    }
}
