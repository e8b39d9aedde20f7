//! A selector that takes long to evaluate does not block other sessions.

use std::task::Waker;
use std::time::Duration;

use xamq::backend::{ConsumerId, ReceiveMode, SessionBackend};
use xamq::xa::{End, Phases, Start};
use xamq::{Destination, Value, Xid};

use super::{Fixture, assert_does_not_block, create_selector_options, send_property};
use test_support::sample::parse_destination;

/// The property length at which one selector evaluation takes about a second.
const TEXT_BYTES: usize = if cfg!(debug_assertions) { 50_000 } else { 1_000_000 };

/// Opens a consumer whose selector is slow, and accepts only texts that end with `b`.
fn open_slow_consumer(session: &dyn SessionBackend, source: &Destination) -> ConsumerId {
    let selector = format!("text LIKE '%{}b%'", "a_".repeat(400));
    session.open_consumer(source, &create_selector_options(selector)).unwrap()
}

fn send_long_text(session: &dyn SessionBackend, destination: &Destination, suffix: &str) {
    send_property(session, destination, "text", Value::Text(&("a".repeat(TEXT_BYTES) + suffix)));
}

fn try_receive(session: &dyn SessionBackend, consumer: ConsumerId) -> bool {
    session.receive(consumer, ReceiveMode::Lazy, Some(Waker::noop())).unwrap().is_some()
}

#[test]
fn slow_queue_selector_does_not_block_wakeups_or_other_sessions() {
    let (fixture, queue) = (Fixture::new(), parse_destination("in"));
    let session = &*fixture.open_session();
    let consumer = open_slow_consumer(session, &queue);
    assert!(!try_receive(session, consumer));
    assert_does_not_block(&fixture, || {
        send_long_text(session, &queue, "c");
        assert!(!try_receive(session, consumer));
    });
    send_long_text(session, &queue, "b");
    assert_does_not_block(&fixture, || assert!(try_receive(session, consumer)));
}

#[test]
fn slow_topic_selector_does_not_block_other_sessions() {
    let (fixture, topic) = (Fixture::new(), parse_destination("topic://news"));
    let session = &*fixture.open_session();
    let consumer = open_slow_consumer(session, &topic);
    for (suffix, is_selected) in [("c", false), ("b", true)] {
        assert_does_not_block(&fixture, || send_long_text(session, &topic, suffix));
        assert_eq!(try_receive(session, consumer), is_selected);
    }
}

#[test]
fn slow_selector_added_before_commit_does_not_block_other_sessions() {
    let (fixture, topic) = (Fixture::new(), parse_destination("topic://news"));
    let (sender, subscriber) = (&*fixture.open_session(), &*fixture.open_session());
    sender.begin().unwrap();
    send_long_text(sender, &topic, "b");
    let consumer = open_slow_consumer(subscriber, &topic);
    assert_does_not_block(&fixture, || sender.commit().unwrap());
    assert!(try_receive(subscriber, consumer));
    subscriber.close_consumer(consumer);

    let (xid, backend) = (Xid::new(1, b"publication", b"").unwrap(), &*fixture.backend);
    sender.xa_start(&xid, Start::New, Duration::MAX).unwrap();
    send_long_text(sender, &topic, "b");
    sender.xa_end(&xid, End::Success).unwrap();
    backend.xa_prepare(&xid).unwrap();
    let consumer = open_slow_consumer(subscriber, &topic);
    assert_does_not_block(&fixture, || backend.xa_commit(&xid, Phases::Two).unwrap());
    assert!(try_receive(subscriber, consumer));
}
