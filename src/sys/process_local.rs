//! Static state that a forked child does not inherit. The child has none of its parent's other
//! threads, so a lock or a lazy initialization that one of them held would never be released.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use super::close_on_fork::{begin_fork, close_descriptors_in_child, end_fork};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// Registers the fork handlers when the library is loaded. A `Once` could be interrupted by a fork.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = register_fork_handlers;

extern "C" fn register_fork_handlers() {
    // SAFETY: the child's handler is async-signal-safe.
    unsafe { libc::pthread_atfork(Some(prepare_fork), Some(end_fork), Some(reset_child)) };
}

extern "C" fn prepare_fork() {
    // These dependencies initialize a static under a lock at their first use.
    let _ = (crc_fast::crc32_iscsi(&[0]), foldhash::fast::RandomState::default());
    begin_fork();
}

extern "C" fn reset_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    close_descriptors_in_child();
}

/// Returns the number of forks between this process and the one that loaded the library.
#[inline]
pub fn get_fork_generation() -> u32 {
    GENERATION.load(Ordering::Relaxed)
}

/// A static that starts as `T::default()` in each process. A child leaks its parent's value.
pub struct ProcessLocal<T>(AtomicPtr<(u32, T)>, PhantomData<T>);

impl<T: Default + Sync> ProcessLocal<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    /// Returns the value of this process, and creates it at the first call.
    pub fn get(&self) -> &T {
        loop {
            let current = self.0.load(Ordering::Acquire);
            // SAFETY: a published pointer is never freed.
            if let Some((generation, value)) = unsafe { current.as_ref() }
                && *generation == get_fork_generation()
            {
                return value;
            }
            let new = Box::into_raw(Box::new((get_fork_generation(), T::default())));
            if self.0.compare_exchange(current, new, Ordering::Release, Ordering::Relaxed).is_err()
            {
                // SAFETY: `new` was not published.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}
