//! Passes wake-ups, send results and log records to a Java thread that blocks on an event queue,
//! so that the library's threads never call into the JVM. The events are a stream of tagged values.

use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use log::{LevelFilter, Log, Metadata, Record};
use once_cell::sync::Lazy;

use super::*;
use crate::backend::event_queue::EventQueue;

/// Log records are dropped while the unread events exceed this size.
const MAX_LOG_BACKLOG_BYTES: usize = 1 << 20;

pub type EventQueueHandle = Handle<Arc<EventQueue<Vec<u8>>>>;

impl EventQueueHandle {
    /// Returns a waker that posts `token`, or no value if `token` is 0. A zero handle has no waker.
    pub fn create_token_waker(&self, token: jlong) -> Option<Waker> {
        self.as_option().map(|queue| match token {
            0 => queue.clone().into(),
            _ => queue.create_waker(move |events| Value::Long(token).append_to(events)),
        })
    }
}

/// Posts each log record as its level (1 for an error, up to 5 for a trace) and its text.
struct Logger(Arc<EventQueue<Vec<u8>>>);

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("xamq")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            let line = record.args().to_string();
            self.0.post_events(|events| {
                if events.len() < MAX_LOG_BACKLOG_BYTES {
                    Value::Int(record.level() as i32).append_to(events);
                    Value::Text(&line).append_to(events);
                }
            });
        }
    }

    fn flush(&self) {}
}

#[jni_mangle("io.xamq.internal.jni.Native")]
pub fn create_event_queue(env: EnvUnowned, _: JClass) -> EventQueueHandle {
    guard_infallible_call(env, || Handle::new(Arc::default()))
}

#[jni_mangle("io.xamq.internal.jni.EventQueue")]
pub fn wake_event_queue(env: EnvUnowned, _: JObject, queue: EventQueueHandle) {
    guard_infallible_call(env, || queue.post_events(|_| {}))
}

/// Returns the pending events, or null after a wake-up without an event or after `timeout_ns`.
#[jni_mangle("io.xamq.internal.jni.EventQueue")]
pub fn take_events<'a>(
    env: EnvUnowned<'a>,
    _: JObject,
    queue: EventQueueHandle,
    timeout_ns: jlong,
) -> JByteArray<'a> {
    guard_call(env, |env| {
        queue.wait(match timeout_ns {
            jlong::MAX => None,
            _ => Instant::now().checked_add(Duration::from_nanos(timeout_ns.max(0) as u64)),
        });
        match queue.take_events() {
            events if events.is_empty() => Ok(JByteArray::default()),
            events => create_array(env, events),
        }
    })
}

/// Redirects the library's log records to a process-wide event queue, and returns that queue.
#[jni_mangle("io.xamq.internal.jni.Native")]
pub fn install_logger(env: EnvUnowned, _: JClass) -> EventQueueHandle {
    static LOGGER: Lazy<Logger> = Lazy::new(|| Logger(Arc::default()));
    guard_infallible_call(env, || {
        // If a program that embeds the JVM has installed a logger, that logger stays in effect.
        if log::set_logger(&*LOGGER).is_ok() {
            log::set_max_level(LevelFilter::Info);
        }
        Handle::new(LOGGER.0.clone())
    })
}

#[jni_mangle("io.xamq.internal.jni.Native")]
pub fn enable_debug_logging(_: EnvUnowned, _: JClass) {
    log::set_max_level(LevelFilter::Debug);
}
