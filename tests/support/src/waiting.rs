//! Polling with a timeout.

use std::thread;
use std::time::{Duration, Instant};

/// The timeout of every wait. Only a failing test reaches it.
pub const TEST_TIMEOUT: Duration = Duration::from_secs(60);

/// Polls `condition` until it returns true, and panics after [`TEST_TIMEOUT`].
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + TEST_TIMEOUT;
    while !condition() {
        assert!(Instant::now() < deadline, "`condition` is still false after {TEST_TIMEOUT:?}");
        thread::sleep(Duration::from_millis(5));
    }
}
