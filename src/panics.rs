//! Converts a panic into an error for the caller, or for the callers that wait for the thread.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use crate::error::{Error, ErrorKind};

/// Runs `work`. If it panics, calls `on_panic` with a `ConnectionLost` error that names the thread.
pub fn run_or_disconnect(work: impl FnOnce(), on_panic: impl FnOnce(Error)) {
    if catch_unwind(AssertUnwindSafe(work)).is_err() {
        let thread = thread::current();
        let name = thread.name().unwrap_or("xamq");
        on_panic(ErrorKind::ConnectionLost.because(format!("thread {name:?} panicked")));
    }
}

/// Returns the error for a panic with `payload` in a call from C or Java.
#[cold]
pub fn create_panic_error(payload: &(dyn Any + Send)) -> Error {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = payload.downcast_ref::<&str>().copied().or(formatted).unwrap_or("no message");
    ErrorKind::OutcomeUnknown.because(format!("internal error, xamq panicked: {message}"))
}
