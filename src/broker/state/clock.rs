//! The time source, behind a trait so that a simulation can replace it.

use std::time::Instant;

/// A wall clock and a monotonic clock.
pub trait Clock: Send + Sync {
    /// Returns the milliseconds since the Unix epoch, for expiration and delivery times.
    fn read_wall_ms(&self) -> u64;
    /// Returns monotonic milliseconds, for timeouts and redelivery delays.
    fn read_monotonic_ms(&self) -> u64;
}

/// The clocks of the operating system.
pub struct SystemClock(Instant);

impl Default for SystemClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn read_wall_ms(&self) -> u64 {
        crate::message::get_wall_clock_ms()
    }

    fn read_monotonic_ms(&self) -> u64 {
        self.0.elapsed().as_millis() as u64
    }
}
