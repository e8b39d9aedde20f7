//! Statistics do not read from the disk for each queue.

use std::sync::Arc;

use xamq::backend::ReceiveMode;
use xamq::broker::Options;
use xamq::{ConsumerOptions, Draft};

use super::{Fixture, send_draft};
use crate::disk::SimulatedDisk;
use test_support::sample::parse_destination;

const QUEUE_COUNT: u64 = 1_000;

/// Returns each queue's `oldest_timestamp_ms`, and how many disk reads that took.
fn get_timestamps(fixture: &Fixture, disk: &SimulatedDisk) -> (Vec<u64>, u64) {
    let read_count = disk.lock_state().read_count;
    let rows = fixture.connection.statistics().unwrap().destinations;
    let timestamps = rows.iter().map(|row| row.oldest_timestamp_ms.unwrap()).collect();
    (timestamps, disk.lock_state().read_count - read_count)
}

#[test]
fn oldest_timestamp_of_uncached_queue_is_read_at_most_once() {
    let (disk, options) = (SimulatedDisk::new(0), Options { cache_bytes: 0, ..Options::default() });
    let fixture = Fixture::open(Arc::new(disk.clone()), options.clone());
    let (session, get_name) =
        (fixture.open_session(), |index| parse_destination(&format!("{index:04}")));
    session.begin().unwrap();
    for timestamp_ms in 0..2 * QUEUE_COUNT {
        send_draft(&*session, &get_name(timestamp_ms % QUEUE_COUNT), Draft::text(""), timestamp_ms);
    }
    session.commit().unwrap();
    let mut expected = Vec::from_iter(0..QUEUE_COUNT);
    assert_eq!(get_timestamps(&fixture, &disk), (expected.clone(), 0));

    let consumer = session.open_consumer(&get_name(7), &ConsumerOptions::default()).unwrap();
    session.receive(consumer, ReceiveMode::Automatic, None).unwrap().unwrap();
    send_draft(&*session, &get_name(0), Draft::text(""), 5_000);
    expected[7] += QUEUE_COUNT;
    assert_eq!(get_timestamps(&fixture, &disk), (expected.clone(), 1));
    assert_eq!(get_timestamps(&fixture, &disk), (expected.clone(), 0));

    drop(fixture);
    let fixture = Fixture::open(Arc::new(disk.clone()), options);
    assert_eq!(get_timestamps(&fixture, &disk), (expected.clone(), 1));
    assert_eq!(get_timestamps(&fixture, &disk), (expected, 0));
}
