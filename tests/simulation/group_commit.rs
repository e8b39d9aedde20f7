//! Tests leader handoff in group commit under thousands of thread schedules that shuttle generates.

#[path = "../../src/journal/group_commit.rs"]
#[allow(dead_code, reason = "this test uses only part of the module")]
mod implementation;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use shuttle::thread;

use self::implementation::{Batch, GroupCommit, Stopped};
use crate::read_env_number;

mod sync {
    use std::sync::LockResult;
    use std::time::Duration;

    use shuttle::rand::{Rng, thread_rng};
    pub use shuttle::sync::atomic::{AtomicU64, Ordering};
    pub use shuttle::sync::{Mutex, MutexGuard};

    /// A mock that spins with probability 0.5, and stops spinning after a random number of yields.
    pub struct AdaptiveSpin;

    impl AdaptiveSpin {
        pub fn new() -> Self {
            Self
        }

        pub fn should_spin(&mut self, _: usize) -> bool {
            thread_rng().gen_bool(0.5)
        }

        pub fn spin_until(is_done: impl Fn() -> bool) -> Duration {
            while !is_done() && thread_rng().gen_bool(0.7) {
                shuttle::thread::yield_now();
            }
            Duration::ZERO
        }

        pub fn record_duration(&mut self, _: Duration) {}
    }

    /// A condition variable whose timed wait expires immediately or never. Shuttle's never expires.
    #[derive(Default)]
    pub struct Condvar(shuttle::sync::Condvar);

    impl Condvar {
        pub fn notify_all(&self) {
            self.0.notify_all();
        }

        pub fn notify_one(&self) {
            self.0.notify_one();
        }

        pub fn wait_timeout<'a, T>(
            &self,
            guard: MutexGuard<'a, T>,
            _: Duration,
        ) -> LockResult<(MutexGuard<'a, T>, ())> {
            match thread_rng().gen_bool(0.5) {
                true => Ok((guard, ())),
                false => Ok((self.wait(guard).unwrap(), ())),
            }
        }
    }

    impl std::ops::Deref for Condvar {
        type Target = shuttle::sync::Condvar;

        fn deref(&self) -> &Self::Target {
            &self.0
        }
    }
}

/// A batch of `count` consecutive integers that start at `first`.
struct IntegerBatch {
    first: usize,
    count: usize,
}

impl Batch for IntegerBatch {
    fn create_successor(&self) -> Self {
        let first = self.first + self.count;
        Self { first, count: 0 }
    }

    fn is_empty(&self) -> bool {
        self.count == 0
    }
}

struct MockLog {
    group: GroupCommit<IntegerBatch>,
    /// The number of written items. Shuttle does not instrument this field or `is_write_forbidden`,
    /// so they add no schedules.
    written_count: parking_lot::Mutex<usize>,
    is_write_forbidden: AtomicBool,
    /// The item whose batch fails to be written.
    failing_item: Option<usize>,
}

impl MockLog {
    fn commit_item(&self) -> Result<(), Stopped> {
        let (number, batch_number) = self.group.with_open_batch(|batch| {
            batch.count += 1;
            batch.first + batch.count - 1
        });
        let result = self.group.wait_until_durable(batch_number, |batch| self.write_batch(batch));
        assert_eq!(result.is_ok(), number < *self.written_count.lock());
        result
    }

    fn write_batch(&self, batch: IntegerBatch) -> Result<(), Stopped> {
        let was_forbidden = self.is_write_forbidden.swap(true, Ordering::SeqCst);
        assert!(
            !was_forbidden,
            "a write started during another write, or after a failure or `stop`"
        );
        assert!(batch.count > 0 && batch.first == *self.written_count.lock());
        thread::yield_now();
        let end = batch.first + batch.count;
        if self.failing_item.is_some_and(|failing_item| failing_item < end) {
            return Err(Stopped);
        }
        *self.written_count.lock() = end;
        self.is_write_forbidden.store(false, Ordering::SeqCst);
        Ok(())
    }
}

/// Runs four threads that commit three times each, while the main thread runs `concurrent_action`.
/// `verify` gets the number of successful commits. Shuttle fails any schedule that deadlocks.
fn explore_schedules(
    failing_item: Option<usize>,
    concurrent_action: fn(&MockLog),
    verify: fn(usize),
) {
    let run = move || {
        let log = Arc::new(MockLog {
            group: GroupCommit::new(IntegerBatch { first: 0, count: 0 }),
            written_count: 0.into(),
            is_write_forbidden: false.into(),
            failing_item,
        });
        let threads = [(); 4].map(|()| {
            let log = log.clone();
            thread::spawn(move || (0..3).filter(|_| log.commit_item().is_ok()).count())
        });
        concurrent_action(&log);
        verify(threads.into_iter().map(|it| it.join().unwrap()).sum());
    };
    let schedules = read_env_number("XAMQ_SCHEDULES", 500) as usize;
    let random = shuttle::scheduler::RandomScheduler::new_from_seed(1, schedules);
    shuttle::Runner::new(random, shuttle::Config::new()).run(run);
    let pct_scheduler = shuttle::scheduler::PctScheduler::new_from_seed(1, 4, schedules);
    shuttle::Runner::new(pct_scheduler, shuttle::Config::new()).run(run);
}

#[test]
fn commit_is_written_once_and_in_order_before_returning() {
    explore_schedules(None, |_| (), |committed| assert_eq!(committed, 12));
}

#[test]
fn failed_write_stops_log_and_wakes_all_waiters() {
    explore_schedules(Some(5), |_| (), |committed| assert!(committed <= 5));
}

#[test]
fn stop_waits_for_write_in_flight_and_prevents_new_writes() {
    let stop = |log: &MockLog| {
        (0..10).for_each(|_| thread::yield_now());
        log.group.stop();
        assert!(!log.is_write_forbidden.swap(true, Ordering::SeqCst));
    };
    explore_schedules(None, stop, drop);
}
