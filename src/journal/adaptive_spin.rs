//! Decides whether a committer waits by yielding in a loop instead of blocking.
//!
//! Waking many threads takes about as long as a sync on a fast disk. But spinning wastes CPU time
//! on a slow disk, and loses a whole time slice to a CPU-bound thread. So a short spin adds to a
//! budget, a long spin subtracts its duration, and committers block while the budget is negative.

use std::thread;
use std::time::{Duration, Instant};

use crate::sys::process::count_unthrottled_cpus;

/// The spin duration after which a waiter blocks.
const SPIN_TIMEOUT: Duration = Duration::from_micros(400);
/// The estimated time saved by a spin that ends within [`SPIN_TIMEOUT`].
const SAVING_US: i64 = 50;
/// The amount that each blocking wait adds to a negative budget, so that spinning is retried.
const RECOVERY_US: i64 = 5;
/// The limit on the absolute value of the budget.
const MAX_BUDGET_US: i64 = 100_000;

pub struct AdaptiveSpin {
    /// The largest group that does not spin, because each of its threads wakes on an idle CPU.
    max_blocking_group: usize,
    budget_us: i64,
}

impl AdaptiveSpin {
    pub fn new() -> Self {
        // Under a CPU quota, spinning would get the whole process throttled.
        Self { max_blocking_group: count_unthrottled_cpus().unwrap_or(usize::MAX), budget_us: 0 }
    }

    /// Returns whether a waiter in a group of `group_size` committers should spin.
    pub fn should_spin(&mut self, group_size: usize) -> bool {
        if self.budget_us < 0 {
            self.budget_us += RECOVERY_US;
        }
        self.budget_us >= 0 && group_size > self.max_blocking_group
    }

    /// Yields until `is_done` returns `true` or [`SPIN_TIMEOUT`] passes. Returns the elapsed time.
    pub fn spin_until(is_done: impl Fn() -> bool) -> Duration {
        let start = Instant::now();
        loop {
            thread::yield_now();
            let elapsed = start.elapsed();
            if is_done() || elapsed > SPIN_TIMEOUT {
                return elapsed;
            }
        }
    }

    pub fn record_duration(&mut self, elapsed: Duration) {
        let gain_us =
            if elapsed > SPIN_TIMEOUT { -(elapsed.as_micros() as i64) } else { SAVING_US };
        self.budget_us = (self.budget_us + gain_us).clamp(-MAX_BUDGET_US, MAX_BUDGET_US);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns how many of 10,000 waits spin, if their durations cycle through `durations_us`.
    fn count_spins(group_size: usize, durations_us: &[u64]) -> usize {
        let mut spin = AdaptiveSpin { max_blocking_group: 2, budget_us: 0 };
        let waits = durations_us.iter().copied().map(Duration::from_micros).cycle().take(10_000);
        let try_spin = |it| spin.should_spin(group_size).then(|| spin.record_duration(it));
        waits.filter_map(try_spin).count()
    }

    #[test]
    fn large_group_spins_on_fast_disk_despite_rare_slow_writes() {
        let mut durations_us = [150; 50];
        durations_us[49] = 450;
        assert_eq!(count_spins(16, &durations_us), 10_000);
    }

    #[test]
    fn group_within_cpu_count_never_spins() {
        assert_eq!(count_spins(2, &[150]), 0);
    }

    #[test]
    fn slow_disk_or_cpu_contention_limits_spinning_to_rare_retries() {
        assert!((1..150).contains(&count_spins(16, &[401])));
        assert!((1..150).contains(&count_spins(16, &[4_000, 150, 150, 150])));
    }
}
