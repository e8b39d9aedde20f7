//! Process-wide functions: logging, the library version and freeing strings.

use std::sync::RwLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use log::{LevelFilter, Log, Metadata, Record};

use super::*;
use crate::sys::process_local::ProcessLocal;

/// Log level: the store or a connection has failed.
pub const MQ_LOG_ERROR: i32 = 1;
/// Log level: a condition that an operator should investigate.
pub const MQ_LOG_WARNING: i32 = 2;
/// Log level: a notable event, such as a recovery.
pub const MQ_LOG_INFO: i32 = 3;
/// Log level: diagnostic detail.
pub const MQ_LOG_DEBUG: i32 = 4;

/// Receives one log `line`, which is valid only during the call. The callback may run on any
/// thread, also on several concurrently, and must not call xamq.
pub type mq_log_callback =
    Option<unsafe extern "C" fn(context: *mut c_void, level: i32, line: *const c_char)>;

struct Logger {
    /// The callback and its context, boxed. A forked child inherits `sink`, but not `lock`.
    sink: AtomicPtr<(mq_log_callback, *mut c_void)>,
    lock: ProcessLocal<RwLock<()>>,
}

static LOGGER: Logger = Logger { sink: AtomicPtr::new(ptr::null_mut()), lock: ProcessLocal::new() };

impl Log for Logger {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        let _guard = self.lock.get().read();
        // SAFETY: `sink` is freed only under the write lock.
        if let Some(&(Some(callback), context)) =
            unsafe { self.sink.load(Ordering::Acquire).as_ref() }
        {
            let line = to_c_string(&record.args().to_string());
            // SAFETY: the read lock prevents replacing `callback` until it returns.
            unsafe { callback(context, record.level() as i32, line.as_ptr()) }
        }
    }

    fn flush(&self) {}
}

/// Passes the process's log lines of `level` or higher severity to `callback`, with `context`.
/// A NULL `callback` disables logging, which is the default. When this function returns, the
/// previous callback is no longer running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_set_log_callback(
    level: i32,
    callback: mq_log_callback,
    context: *mut c_void,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || {
        let filter = match level {
            _ if callback.is_none() => LevelFilter::Off,
            MQ_LOG_ERROR => LevelFilter::Error,
            MQ_LOG_WARNING => LevelFilter::Warn,
            MQ_LOG_INFO => LevelFilter::Info,
            MQ_LOG_DEBUG => LevelFilter::Debug,
            _ => return Err(create_enum_error("level", "MQ_LOG_", level)),
        };
        let _guard = LOGGER.lock.get().write();
        if log::set_logger(&LOGGER).is_err() && !ptr::addr_eq(log::logger(), &LOGGER) {
            let message = "cannot set `callback`: this process already has a Java or Rust logger";
            return Err(ErrorKind::InUse.because(message));
        }
        free_handle(LOGGER.sink.swap(into_raw_handle((callback, context)), Ordering::AcqRel));
        log::set_max_level(filter);
        Ok(())
    })
}

/// Returns the library version as "MAJOR.MINOR.PATCH". Do not free the string.
#[unsafe(no_mangle)]
pub extern "C" fn mq_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Frees `text`, a string that a function stored through a `char **` parameter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_string_free(text: *mut c_char) {
    if !text.is_null() {
        drop(CString::from_raw(text));
    }
}
