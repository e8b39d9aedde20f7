//! Close-on-fork, which Linux lacks. A child that inherited a directory lock or a socket would keep
//! it open after its parent was killed: the store would stay locked, and peers would get no EOF.
#![allow(unsafe_code)]

use std::ops::Deref;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, thread};

/// The descriptors to close, up to Linux's default limit. A bitmap, as a child cannot take a lock.
static BITMAP: [AtomicU64; 1 << 14] = [const { AtomicU64::new(0) }; 1 << 14];

/// The number of leading words of `BITMAP` that may have a bit set.
static USED_WORD_COUNT: AtomicUsize = AtomicUsize::new(0);
static BEGUN_FORK_COUNT: AtomicU64 = AtomicU64::new(0);
static ENDED_FORK_COUNT: AtomicU64 = AtomicU64::new(0);

/// Bounds the retries of `CloseOnFork::open` in a process that forks continuously.
const MAX_OPEN_ATTEMPTS: u32 = 100;

/// A file or socket that a forked child does not inherit.
pub struct CloseOnFork<T: AsFd>(T);

impl<T: AsFd> CloseOnFork<T> {
    pub fn new(file: T) -> Self {
        if let Some((word, bit)) = find_bit(&file) {
            USED_WORD_COUNT.fetch_max(file.as_fd().as_raw_fd() as usize / 64 + 1, Ordering::SeqCst);
            word.fetch_or(bit, Ordering::SeqCst);
        }
        Self(file)
    }

    /// Calls `open` and registers the descriptor. Retries if a fork may have happened in between.
    pub fn open(mut open: impl FnMut() -> io::Result<T>) -> io::Result<Self> {
        for _ in 0..MAX_OPEN_ATTEMPTS {
            let ended_count = ENDED_FORK_COUNT.load(Ordering::SeqCst);
            let file = Self::new(open()?);
            if BEGUN_FORK_COUNT.load(Ordering::SeqCst) == ended_count {
                return Ok(file);
            }
            thread::sleep(Duration::from_millis(1));
        }
        open().map(Self::new)
    }
}

/// Returns the word of `BITMAP` and the mask for the descriptor of `file`.
fn find_bit(file: &impl AsFd) -> Option<(&'static AtomicU64, u64)> {
    let number = file.as_fd().as_raw_fd() as usize;
    Some((BITMAP.get(number / 64)?, 1 << (number % 64)))
}

pub fn begin_fork() {
    BEGUN_FORK_COUNT.fetch_add(1, Ordering::SeqCst);
}

pub extern "C" fn end_fork() {
    ENDED_FORK_COUNT.fetch_add(1, Ordering::SeqCst);
}

/// Replaces each registered descriptor with an `O_PATH` descriptor. Its number stays allocated, so
/// that an inherited `CloseOnFork` never refers to a file that the child opens later.
pub fn close_descriptors_in_child() {
    ENDED_FORK_COUNT.store(BEGUN_FORK_COUNT.load(Ordering::Relaxed), Ordering::Relaxed);
    for (index, word) in BITMAP[..USED_WORD_COUNT.load(Ordering::Relaxed)].iter().enumerate() {
        let bits = word.swap(0, Ordering::Relaxed);
        for bit in (0..64).filter(|bit| bits >> bit & 1 != 0) {
            replace_descriptor(index as i32 * 64 + bit);
        }
    }
}

/// Uses `libc`, because `rustix` cannot duplicate onto a descriptor number that is closed.
fn replace_descriptor(number: i32) {
    // SAFETY: `number` belongs to a `CloseOnFork`, and the child has no other thread.
    unsafe {
        // Close first: at `RLIMIT_NOFILE`, no other descriptor number is free.
        libc::close(number);
        let placeholder = libc::open(c"/".as_ptr(), libc::O_PATH | libc::O_CLOEXEC);
        if placeholder != number {
            libc::dup3(placeholder, number, libc::O_CLOEXEC);
            libc::close(placeholder);
        }
    }
}

impl<T: AsFd> Drop for CloseOnFork<T> {
    fn drop(&mut self) {
        if let Some((word, bit)) = find_bit(&self.0) {
            word.fetch_and(!bit, Ordering::SeqCst);
        }
    }
}

impl<T: AsFd> Deref for CloseOnFork<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: AsFd> AsFd for CloseOnFork<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
