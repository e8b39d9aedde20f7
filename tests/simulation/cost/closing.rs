//! Opening and closing many consumers, sessions and connections takes linear time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Wake, Waker};
use std::time::Duration;

use xamq::backend::{ConsumerId, ReceiveMode, SessionBackend};
use xamq::xa::Start;
use xamq::{ConsumerOptions, Destination, GROUP_ID, Value, Xid};

use super::{Fixture, create_selector_options, repeat_with_timeout, send_property};
use test_support::sample::parse_destination;

const CONSUMER_COUNT: usize = 30_000;

type Consumer = (Arc<dyn SessionBackend>, ConsumerId);

#[derive(Default)]
struct WakeCounter(AtomicUsize);

impl Wake for WakeCounter {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// Opens a new session with a consumer of `source` that selects on the property `index`.
fn open_selective_consumer(fixture: &Fixture, source: &Destination, index: usize) -> Consumer {
    let session = fixture.open_session();
    let options = create_selector_options(format!("index = {index}"));
    let consumer = session.open_consumer(source, &options).unwrap();
    (session, consumer)
}

/// Returns whether a message was received, and otherwise leaves the consumer waiting.
fn try_receive((session, consumer): &Consumer, waker: &Waker) -> bool {
    session.receive(*consumer, ReceiveMode::Manual, Some(waker)).unwrap().is_some()
}

fn open_waiting_consumers(fixture: &Fixture, source: &Destination, count: usize) -> Vec<Consumer> {
    let mut consumers = Vec::new();
    repeat_with_timeout(0..count, |index| {
        consumers.push(open_selective_consumer(fixture, source, index));
        assert!(!try_receive(&consumers[index], Waker::noop()));
    });
    consumers
}

#[test]
fn waiting_selective_consumers_close_in_linear_time() {
    let (fixture, queue) = (Fixture::new(), parse_destination("in"));
    send_property(&*fixture.open_session(), &queue, "index", Value::Int(-1));
    let consumers = open_waiting_consumers(&fixture, &queue, CONSUMER_COUNT);
    repeat_with_timeout(0..CONSUMER_COUNT / 2, |index| consumers[index].0.close());
    repeat_with_timeout(0..1, |_| fixture.backend.close());
}

#[test]
fn subscribers_close_in_linear_time() {
    for name in ["topic://news", "topic://news.>"] {
        let fixture = Fixture::new();
        let consumers =
            open_waiting_consumers(&fixture, &parse_destination(name), 2 * CONSUMER_COUNT);
        repeat_with_timeout(0..consumers.len(), |index| consumers[index].0.close());
    }
}

#[test]
fn selective_consumers_with_unacknowledged_messages_close_in_linear_time() {
    let (fixture, queue) = (Fixture::new(), parse_destination("in"));
    let (sender, mut consumers) = (fixture.open_session(), Vec::new());
    repeat_with_timeout(0..CONSUMER_COUNT, |index| {
        send_property(&*sender, &queue, "index", Value::Long(index as i64));
        consumers.push(open_selective_consumer(&fixture, &queue, index));
        assert!(try_receive(&consumers[index], Waker::noop()));
    });
    consumers.iter().for_each(|consumer| assert!(!try_receive(consumer, Waker::noop())));
    let (successor, wake_count) =
        (open_selective_consumer(&fixture, &queue, 0), Arc::<WakeCounter>::default());
    assert!(!try_receive(&successor, &wake_count.clone().into()));

    repeat_with_timeout(0..CONSUMER_COUNT, |index| consumers[index].0.close());
    fixture.broker.run_tick().unwrap();
    assert_eq!(wake_count.0.load(Ordering::Relaxed), 1);
    assert!(try_receive(&successor, Waker::noop()));
}

#[test]
fn woken_consumers_close_in_linear_time_and_wake_remaining_consumer() {
    let (fixture, queue) = (Fixture::new(), parse_destination("in"));
    let consumers =
        Vec::from_iter((0..CONSUMER_COUNT).map(|_| open_selective_consumer(&fixture, &queue, 0)));
    consumers.iter().for_each(|consumer| assert!(!try_receive(consumer, Waker::noop())));
    let (successor, wake_count) =
        (open_selective_consumer(&fixture, &queue, 0), Arc::<WakeCounter>::default());
    assert!(!try_receive(&successor, &wake_count.clone().into()));
    send_property(&*fixture.open_session(), &queue, "index", Value::Int(0));

    repeat_with_timeout(0..CONSUMER_COUNT, |index| consumers[index].0.close());
    fixture.broker.run_tick().unwrap();
    assert_eq!(wake_count.0.load(Ordering::Relaxed), 1);
}

#[test]
fn group_owners_close_in_linear_time() {
    let (fixture, queue) = (Fixture::new(), parse_destination("in"));
    let (sender, mut consumers) = (fixture.open_session(), Vec::new());
    repeat_with_timeout(0..CONSUMER_COUNT, |index| {
        send_property(&*sender, &queue, GROUP_ID, Value::Text(&index.to_string()));
        let session = fixture.open_session();
        let consumer = session.open_consumer(&queue, &ConsumerOptions::default()).unwrap();
        consumers.push((session, consumer));
        assert!(try_receive(&consumers[index], Waker::noop()));
    });
    consumers.iter().for_each(|consumer| assert!(!try_receive(consumer, Waker::noop())));
    repeat_with_timeout(0..consumers.len(), |index| consumers[index].0.close());
}

#[test]
fn connections_with_active_branches_close_in_linear_time() {
    let (fixture, mut connections) = (Fixture::new(), Vec::new());
    let create_xid = |index: usize| Xid::new(1, &index.to_le_bytes(), b"").unwrap();
    repeat_with_timeout(0..CONSUMER_COUNT, |index| {
        connections.push(fixture.broker.connect(()).unwrap());
        let session = connections[index].open_session().unwrap();
        session.xa_start(&create_xid(index), Start::New, Duration::MAX).unwrap();
    });
    repeat_with_timeout(0..connections.len(), |index| connections[index].close());
    let error = fixture.backend.xa_prepare(&create_xid(7)).unwrap_err();
    assert!(error.to_string().contains("a connection closed"), "{error}");
}
