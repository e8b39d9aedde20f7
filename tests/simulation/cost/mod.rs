//! Tests of time complexity. Each is sized so that it exceeds [`HANG_TIMEOUT`] only if the cost of
//! an operation grows with the number of unrelated objects.

mod closing;
mod dead_letters;
mod idle;
mod selectors;
mod statistics;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use xamq::backend::{Backend, SessionBackend};
use xamq::broker::{Broker, Options};
use xamq::journal::{Disk, Geometry, MemoryDisk};
use xamq::{Connection, ConsumerOptions, Destination, Draft, MapBuf, Message, MessageId, Value};

use crate::simulation::ManualClock;
use test_support::sample::parse_destination;

const HANG_TIMEOUT: Duration = Duration::from_secs(30);
const START_MS: u64 = 1_000_000;

/// A store without background threads or a quota, whose clock advances only in `advance_clock`.
struct Fixture {
    broker: Arc<Broker>,
    clock: Arc<ManualClock>,
    backend: Arc<dyn Backend>,
    connection: Connection,
}

impl Fixture {
    fn new() -> Self {
        Self::open(Arc::new(MemoryDisk::default()), Options::default())
    }

    fn open(disk: Arc<dyn Disk>, options: Options) -> Self {
        let clock = Arc::new(ManualClock(START_MS.into()));
        let broker =
            Broker::open(disk, Geometry::from_quota(u64::MAX), options, clock.clone()).unwrap();
        let backend = broker.connect(()).unwrap();
        Self { broker, clock, connection: Connection::from_backend(backend.clone()), backend }
    }

    fn open_session(&self) -> Arc<dyn SessionBackend> {
        self.backend.open_session().unwrap()
    }

    fn advance_clock(&self, duration_ms: u64) {
        self.clock.0.fetch_add(duration_ms, Ordering::Relaxed);
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.broker.close();
    }
}

/// Calls `step` with each index, and fails once all calls together exceed [`HANG_TIMEOUT`].
#[track_caller]
fn repeat_with_timeout(indexes: Range<usize>, mut step: impl FnMut(usize)) {
    let deadline = Instant::now() + HANG_TIMEOUT;
    for index in indexes.clone() {
        step(index);
        assert!(Instant::now() < deadline, "timed out at step {index} of {indexes:?}");
    }
}

/// Asserts that another session completes sends while `slow_call` is running.
#[track_caller]
fn assert_does_not_block(fixture: &Fixture, slow_call: impl FnOnce() + Send) {
    let (session, queue) = (fixture.open_session(), parse_destination("other"));
    thread::scope(|scope| {
        let slow_thread = scope.spawn(slow_call);
        for _ in 0..20 {
            thread::sleep(Duration::from_millis(2));
            send_property(&*session, &queue, "index", Value::Null);
        }
        assert!(!slow_thread.is_finished(), "the sends waited for `slow_call`");
    });
}

fn send_draft(
    session: &dyn SessionBackend,
    destination: &Destination,
    draft: Draft<'_>,
    now_ms: u64,
) {
    let stamp = draft.stamp(MessageId(1), now_ms);
    session.send(destination, Message::new(destination, &draft, stamp, None).unwrap()).unwrap();
}

/// Sends a non-persistent message with the property `name` set to `value`.
fn send_property(session: &dyn SessionBackend, to: &Destination, name: &str, value: Value<'_>) {
    let properties = MapBuf::from_iter([(name, value)]);
    let draft = Draft { properties: properties.as_map(), persistent: false, ..Draft::text("") };
    send_draft(session, to, draft, START_MS);
}

fn create_selector_options(selector: String) -> ConsumerOptions {
    ConsumerOptions { selector: Some(selector), ..ConsumerOptions::default() }
}
