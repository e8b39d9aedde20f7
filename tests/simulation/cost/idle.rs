//! The background threads do no work for objects that do not change.

use std::task::Waker;
use std::time::Duration;

use xamq::backend::{AcknowledgeMode, ReceiveMode};
use xamq::xa::{End, Start};
use xamq::{ConsumerOptions, Draft, Subscription, Xid};

use super::{Fixture, START_MS, create_selector_options, repeat_with_timeout, send_draft};
use test_support::sample::parse_destination;

const OBJECT_COUNT: usize = 10_000;
const ROUND_COUNT: usize = 50_000;
const HOUR: Duration = Duration::from_secs(3600);

fn run_idle_rounds(fixture: &Fixture) {
    repeat_with_timeout(0..ROUND_COUNT, |_| {
        fixture.advance_clock(1);
        fixture.broker.run_tick().unwrap();
        fixture.broker.run_maintenance().unwrap();
    });
}

fn count_destinations(fixture: &Fixture) -> usize {
    fixture.connection.statistics().unwrap().destinations.len()
}

#[test]
fn maintenance_skips_idle_queues_with_delayed_and_expiring_messages() {
    let fixture = Fixture::new();
    let (session, plain) = (fixture.open_session(), Draft::bytes(&[0; 100]));
    let drafts =
        [plain, Draft { delay: HOUR, ..plain }, Draft { time_to_live: Some(HOUR), ..plain }];
    session.begin().unwrap();
    for index in 0..OBJECT_COUNT {
        send_draft(&*session, &parse_destination(&index.to_string()), drafts[index % 3], START_MS);
    }
    session.commit().unwrap();
    run_idle_rounds(&fixture);

    fixture.advance_clock(HOUR.as_millis() as u64);
    fixture.broker.run_tick().unwrap();
    let rows = fixture.connection.statistics().unwrap().destinations;
    assert_eq!(rows.iter().map(|row| row.expired).sum::<u64>(), OBJECT_COUNT as u64 / 3);
    assert_eq!(rows.iter().map(|row| row.delayed).sum::<u64>(), 0);
}

#[test]
fn maintenance_skips_idle_consumers_subscriptions_and_branches() {
    let (fixture, queue) = (Fixture::new(), parse_destination("in"));
    send_draft(&*fixture.open_session(), &queue, Draft::text(""), START_MS);
    for index in 0..OBJECT_COUNT {
        let session = fixture.broker.connect(()).unwrap().open_session().unwrap();
        let subscription = Subscription::Shared(index.to_string());
        let options = ConsumerOptions { subscription, ..ConsumerOptions::default() };
        session.open_consumer(&parse_destination("topic://news"), &options).unwrap();
        let options = create_selector_options(format!("index = {index}"));
        let consumer = session.open_consumer(&queue, &options).unwrap();
        session.receive(consumer, ReceiveMode::Manual, Some(Waker::noop())).unwrap();
        let xid = Xid::new(1, &index.to_le_bytes(), b"").unwrap();
        session.xa_start(&xid, Start::New, HOUR).unwrap();
        if index % 2 == 0 {
            send_draft(&*session, &queue, Draft::text(""), START_MS);
            session.xa_end(&xid, End::Success).unwrap();
            fixture.backend.xa_prepare(&xid).unwrap();
        }
    }
    run_idle_rounds(&fixture);
}

#[test]
fn maintenance_of_active_queue_skips_idle_queues() {
    let (fixture, busy_queue) = (Fixture::new(), parse_destination("busy"));
    let session = fixture.open_session();
    session.begin().unwrap();
    for index in 0..4 * OBJECT_COUNT {
        send_draft(
            &*session,
            &parse_destination(&index.to_string()),
            Draft::bytes(&[0; 500]),
            START_MS,
        );
    }
    session.commit().unwrap();
    repeat_with_timeout(0..6_000, |_| {
        send_draft(&*session, &busy_queue, Draft::text(""), START_MS);
        fixture.broker.run_tick().unwrap();
        fixture.broker.run_maintenance().unwrap();
    });
}

#[test]
fn timer_removes_empty_queues_and_unsubscribed_topics() {
    let (fixture, draft) = (Fixture::new(), Draft { persistent: false, ..Draft::text("") });
    let (session, options) = (fixture.open_session(), ConsumerOptions::default());
    let get_name = |index: usize| {
        parse_destination(&format!(
            "{}{index}",
            if index.is_multiple_of(2) { "" } else { "topic://" }
        ))
    };
    let consumers = Vec::from_iter((0..60_000).map(|index| {
        let consumer = session.open_consumer(&get_name(index), &options).unwrap();
        send_draft(&*session, &get_name(index), draft, START_MS);
        consumer
    }));
    send_draft(&*session, &parse_destination("kept"), draft, START_MS);
    fixture.broker.run_tick().unwrap();
    assert_eq!(count_destinations(&fixture), 60_001);

    for (index, consumer) in consumers.into_iter().enumerate() {
        let delivery = session.receive(consumer, ReceiveMode::Manual, None).unwrap().unwrap();
        // A queue becomes idle after both the close and the acknowledgement, in either order.
        if index % 4 == 0 {
            session.close_consumer(consumer);
        }
        session.acknowledge(&[delivery.tag], AcknowledgeMode::Durable).unwrap();
        session.close_consumer(consumer);
    }
    fixture.broker.run_tick().unwrap();
    assert_eq!(count_destinations(&fixture), 1);
}

#[test]
fn timer_expires_message_requeued_after_its_expiration() {
    let (fixture, queue) = (Fixture::new(), parse_destination("in"));
    let session = fixture.open_session();
    send_draft(&*session, &queue, Draft { time_to_live: Some(HOUR), ..Draft::text("") }, START_MS);
    let consumer = session.open_consumer(&queue, &ConsumerOptions::default()).unwrap();
    session.receive(consumer, ReceiveMode::Manual, None).unwrap().unwrap();
    fixture.advance_clock(2 * HOUR.as_millis() as u64);
    let get_expired_count = || {
        fixture.broker.run_tick().unwrap();
        fixture.connection.statistics().unwrap().of(&queue).unwrap().expired
    };
    assert_eq!(get_expired_count(), 0);
    session.close();
    assert_eq!(get_expired_count(), 1);
}
