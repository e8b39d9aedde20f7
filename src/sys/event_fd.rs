//! A waker that an event loop can wait on, built on `eventfd`.

use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::{io, mem};

use rustix::event::{EventfdFlags, eventfd};

use super::sync::Mutex;

/// A file descriptor that is readable from a wake-up of `waker` until [`EventFd::clear_readable`].
pub struct EventFd {
    state: Arc<EventState>,
    pub waker: Waker,
}

struct EventState {
    descriptor: OwnedFd,
    /// Mirrors the kernel's counter, to skip the system calls that would change nothing.
    is_readable: Mutex<bool>,
}

impl EventFd {
    pub fn new() -> io::Result<Self> {
        let descriptor = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?;
        let state = Arc::new(EventState { descriptor, is_readable: Mutex::new(false) });
        Ok(Self { waker: state.clone().into(), state })
    }

    pub fn as_raw_fd(&self) -> RawFd {
        self.state.descriptor.as_raw_fd()
    }

    pub fn set_readable(&self) {
        self.state.wake_by_ref();
    }

    /// Makes the descriptor unreadable, and returns whether it was readable.
    pub fn clear_readable(&self) -> bool {
        let mut is_readable = self.state.is_readable.lock();
        if *is_readable {
            // The read fails only if the application has read the descriptor itself.
            let _ = rustix::io::read(&self.state.descriptor, &mut [0; 8]);
        }
        mem::take(&mut is_readable)
    }
}

impl Wake for EventState {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut is_readable = self.is_readable.lock();
        if !*is_readable {
            *is_readable = rustix::io::write(&self.descriptor, &1_u64.to_ne_bytes()).is_ok();
        }
    }
}
