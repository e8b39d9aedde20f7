//! The library's mutex and condition variable. Each is a futex, and shares no state with another.
//!
//! `parking_lot` queues all waiters of a process in one table. A forked child inherits that table
//! with locked buckets, and with entries on stacks that its own threads reuse, so a new lock may
//! block forever there. The standard library's mutex has no such table, but lets a thread that
//! relocks in a loop starve the others, and its condition variable makes a system call for every
//! notification.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};
use std::{hint, thread};

use rustix::thread::futex::{self, Flags, Timespec};

/// A mutex that a panic does not poison.
pub type Mutex<T> = lock_api::Mutex<RawMutex, T>;
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, RawMutex, T>;

const UNLOCKED: u32 = 0;
const LOCKED: u32 = 1;
/// Locked, and a thread may be blocked on the futex.
const CONTENDED: u32 = 2;
/// Like `CONTENDED`, and the next unlock must be a handoff.
const STARVED: u32 = 3;
/// Unlocked, but reserved for a thread that has blocked on the futex.
const HANDOFF: u32 = 4;

/// A thread that finds the mutex locked spins, then yields, and then sleeps.
const SPIN_COUNT: u32 = 3;
const YIELD_COUNT: u32 = 7;
const STARVATION_TIMEOUT: Duration = Duration::from_micros(500);

pub struct RawMutex(AtomicU32);

// SAFETY: a thread acquires the mutex only by an exchange from `UNLOCKED` or `HANDOFF`, and only
// the holder's `unlock` stores those states.
unsafe impl lock_api::RawMutex for RawMutex {
    const INIT: Self = Self(AtomicU32::new(UNLOCKED));
    type GuardMarker = lock_api::GuardNoSend;

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            self.lock_contended();
        }
    }

    #[inline]
    fn try_lock(&self) -> bool {
        self.try_transition(UNLOCKED, LOCKED)
    }

    #[inline]
    unsafe fn unlock(&self) {
        if let Err(state) = self.0.compare_exchange(LOCKED, UNLOCKED, Release, Relaxed) {
            self.0.store(if state == STARVED { HANDOFF } else { UNLOCKED }, Release);
            wake_threads(&self.0, 1);
        }
    }

    fn is_locked(&self) -> bool {
        !matches!(self.0.load(Relaxed), UNLOCKED | HANDOFF)
    }
}

impl RawMutex {
    #[inline]
    fn try_transition(&self, from: u32, to: u32) -> bool {
        self.0.compare_exchange(from, to, Acquire, Relaxed).is_ok()
    }

    #[cold]
    fn lock_contended(&self) {
        let (mut first_sleep, mut attempt_count) = (None::<Instant>, 0);
        loop {
            let state = self.0.load(Relaxed);
            if state == UNLOCKED || (state == HANDOFF && first_sleep.is_some()) {
                // After blocking, assume `CONTENDED`: other threads may still be blocked.
                if self.try_transition(state, first_sleep.map_or(LOCKED, |_| CONTENDED)) {
                    return;
                }
            } else if state == LOCKED && attempt_count < SPIN_COUNT + YIELD_COUNT {
                attempt_count += 1;
                match attempt_count {
                    ..=SPIN_COUNT => (0..1 << attempt_count).for_each(|_| hint::spin_loop()),
                    _ => thread::yield_now(),
                }
            } else {
                let is_starved = first_sleep.is_some_and(|it| it.elapsed() > STARVATION_TIMEOUT);
                let new_state = state.max(if is_starved { STARVED } else { CONTENDED });
                if self.try_transition(state, new_state) {
                    first_sleep.get_or_insert_with(Instant::now);
                    sleep_while_equal(&self.0, new_state, None);
                    attempt_count = 0;
                }
            }
        }
    }
}

/// A condition variable. A wait may end spuriously. A timed wait returns whether it timed out.
#[derive(Default)]
pub struct Condvar {
    notification_count: AtomicU32,
    /// At least the number of waiters not yet notified. At 0, a notification costs no system call.
    waiter_count: AtomicU32,
}

impl Condvar {
    pub fn notify_one(&self) {
        if self.waiter_count.try_update(SeqCst, SeqCst, |count| count.checked_sub(1)).is_ok() {
            self.notify_waiters(1);
        }
    }

    pub fn notify_all(&self) {
        if self.waiter_count.load(SeqCst) != 0 && self.waiter_count.swap(0, SeqCst) != 0 {
            self.notify_waiters(i32::MAX as u32);
        }
    }

    fn notify_waiters(&self, thread_count: u32) {
        self.notification_count.fetch_add(1, SeqCst);
        wake_threads(&self.notification_count, thread_count);
    }

    fn wait_for_notification<T>(&self, guard: &mut MutexGuard<'_, T>, timeout: Option<Duration>) {
        // In this order, a notification that decrements `waiter_count` also wakes this thread.
        let notification_count = self.notification_count.load(SeqCst);
        let _ = self.waiter_count.try_update(SeqCst, SeqCst, |count| count.checked_add(1));
        let sleep = || sleep_while_equal(&self.notification_count, notification_count, timeout);
        MutexGuard::unlocked(guard, sleep);
    }

    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        self.wait_for_notification(guard, None);
    }

    pub fn wait_until<T>(&self, guard: &mut MutexGuard<'_, T>, deadline: Instant) -> bool {
        self.wait_for_notification(guard, Some(deadline.saturating_duration_since(Instant::now())));
        Instant::now() >= deadline
    }

    pub fn wait_while<T>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        mut condition: impl FnMut(&mut T) -> bool,
    ) {
        while condition(guard) {
            self.wait(guard);
        }
    }

    pub fn wait_while_for<T>(
        &self,
        guard: &mut MutexGuard<'_, T>,
        mut condition: impl FnMut(&mut T) -> bool,
        timeout: Duration,
    ) -> bool {
        let start = Instant::now();
        while condition(guard) {
            match timeout.checked_sub(start.elapsed()) {
                None => return true,
                remaining => self.wait_for_notification(guard, remaining),
            }
        }
        false
    }
}

/// Blocks until `wake_threads`, a signal or `timeout`, unless `word` differs from `expected`.
fn sleep_while_equal(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    let _ = futex::wait(word, Flags::PRIVATE, expected, timeout.as_ref());
}

fn wake_threads(word: &AtomicU32, thread_count: u32) {
    let _ = futex::wake(word, Flags::PRIVATE, thread_count);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutex_excludes_and_wakes_all_contenders() {
        let total = Mutex::new(0);
        let increment = |index| {
            let mut total = total.lock();
            let before = *total;
            if index % 500 == 0 {
                thread::sleep(2 * STARVATION_TIMEOUT);
            }
            *total = before + 1;
        };
        thread::scope(|scope| {
            (0..8).for_each(|_| _ = scope.spawn(|| (0..5000).for_each(increment)))
        });
        assert_eq!(total.into_inner(), 40_000);
    }

    #[test]
    fn starved_thread_acquires_mutex_before_holder_relocks() {
        let has_run = Mutex::new(false);
        // SAFETY: the state is only read.
        let state = &unsafe { has_run.raw() }.0;
        thread::scope(|scope| {
            let guard = has_run.lock();
            scope.spawn(|| *has_run.lock() = true);
            while state.load(Relaxed) != STARVED {
                wake_threads(state, 1);
                thread::sleep(STARVATION_TIMEOUT);
            }
            drop(guard);
            assert!(has_run.try_lock().is_none_or(|has_run| *has_run));
        });
    }

    #[test]
    fn condvar_loses_no_notification() {
        let (counter, changed) = (Mutex::new(0), Condvar::default());
        let increment_in_order = |thread_count, notify: fn(&Condvar), index| {
            for _ in 0..2000 {
                let mut counter = counter.lock();
                changed.wait_while(&mut counter, |counter| *counter % thread_count != index);
                *counter += 1;
                drop(counter);
                notify(&changed);
            }
        };
        for (thread_count, notify) in [(2, Condvar::notify_one as fn(&_)), (4, Condvar::notify_all)]
        {
            thread::scope(|scope| {
                for index in 0..thread_count {
                    scope.spawn(move || increment_in_order(thread_count, notify, index));
                }
            });
        }
        let mut counter = counter.lock();
        assert_eq!(*counter, 12_000);
        assert!(changed.wait_while_for(&mut counter, |_| true, STARVATION_TIMEOUT));
    }
}
