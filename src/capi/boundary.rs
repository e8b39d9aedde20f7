//! The FFI boundary: converts each result to a status code, and stops panics from unwinding into C.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::*;
use crate::panics::create_panic_error;

/// Runs `body`, and returns `MQ_OK` or the status of its error.
pub unsafe fn run_call(error: *mut *mut mq_error, body: impl FnOnce() -> Result<()>) -> i32 {
    run_call_with_status(error, || body().map(|()| MQ_OK))
}

/// Checks and clears `out`, runs `body`, and stores its result in `*out`.
pub unsafe fn run_call_with_output<T: Default>(
    out: *mut T,
    error: *mut *mut mq_error,
    body: impl FnOnce() -> Result<T>,
) -> i32 {
    run_call(error, || {
        let out = init_output(out, "out")?;
        body().map(|value| *out = value)
    })
}

/// Runs `body`, which returns its own success status. Writes `*error` unless `error` is NULL.
pub unsafe fn run_call_with_status<E: From<Error> + Into<mq_error>>(
    error: *mut *mut mq_error,
    body: impl FnOnce() -> Result<i32, E>,
) -> i32 {
    let result = catch_panic(body).map_err(E::into);
    let status = result.as_ref().map_or_else(|error| error.status, |status| *status);
    if !error.is_null() {
        error.write(result.err().map(into_raw_handle).unwrap_or_default());
    }
    status
}

pub fn catch_panic<T, E: From<Error>>(body: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|payload| Err(create_panic_error(&*payload).into()))
}

/// Runs `body` for a function without a status. After a panic, logs it and returns the default.
pub fn run_or_default<T: Default>(body: impl FnOnce() -> T) -> T {
    catch_panic(|| Ok(body()))
        .inspect_err(|error: &Error| log::error!("{error}"))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::super::xa::{MQ_XAER_RMFAIL, run_xa_call};
    use super::*;

    #[test]
    fn panic_returns_outcome_unknown_with_panic_message() {
        let mut error = ptr::null_mut();
        unsafe {
            assert_eq!(run_call(&mut error, || panic!("test")), MQ_OUTCOME_UNKNOWN);
            let message = read_str(mq_error_message(error), "message").unwrap();
            assert_eq!(message, "internal error, xamq panicked: test");
            mq_error_free(error);
        }
    }

    #[test]
    fn panic_in_xa_call_returns_rmfail() {
        assert_eq!(unsafe { run_xa_call(ptr::null_mut(), || panic!("test")) }, MQ_XAER_RMFAIL);
    }

    #[test]
    fn panic_in_call_without_status_returns_default() {
        assert!(run_or_default::<*const u8>(|| panic!("test")).is_null());
    }
}
