//! A step of the wall clock affects absolute times, but not durations.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use xamq::backend::{Disposition, ReceiveMode, RedeliveryPolicy};
use xamq::broker::{Broker, Clock, Options};
use xamq::journal::{Geometry, MemoryDisk};
use xamq::{ConsumerOptions, Draft, Message, MessageId};

use test_support::sample::parse_destination;

const HOUR_MS: u64 = 3_600_000;
const START_MS: u64 = 10 * HOUR_MS;

struct SteppingClock {
    wall_ms: AtomicU64,
    steady_ms: AtomicU64,
}

impl Clock for SteppingClock {
    fn read_wall_ms(&self) -> u64 {
        self.wall_ms.load(Ordering::Relaxed)
    }

    fn read_monotonic_ms(&self) -> u64 {
        self.steady_ms.load(Ordering::Relaxed)
    }
}

#[test]
fn backoff_uses_monotonic_clock_and_delivery_time_uses_wall_clock() {
    let clock = Arc::new(SteppingClock { wall_ms: START_MS.into(), steady_ms: 0.into() });
    let redelivery = RedeliveryPolicy { redelivery_delay_ms: 1_000, ..RedeliveryPolicy::default() };
    let (disk, options) = (MemoryDisk::default(), Options { redelivery, ..Options::default() });
    let broker =
        Broker::open(Arc::new(disk), Geometry::from_quota(u64::MAX), options, clock.clone());
    let session = broker.unwrap().connect(()).unwrap().open_session().unwrap();
    let queue = parse_destination("in");
    let delayed = Draft { delay: Duration::from_millis(500), ..Draft::text("delayed") };
    for draft in [Draft::text("failed"), delayed] {
        let message = Message::new(&queue, &draft, draft.stamp(MessageId(1), START_MS), None);
        session.send(&queue, message.unwrap()).unwrap();
    }
    let consumer = session.open_consumer(&queue, &ConsumerOptions::default()).unwrap();
    // Sets both clocks, and releases every deliverable message as failed. Returns their texts.
    let fail_deliveries_at = |wall_ms: u64, steady_ms: u64| {
        clock.wall_ms.store(wall_ms, Ordering::Relaxed);
        clock.steady_ms.store(steady_ms, Ordering::Relaxed);
        let mut texts = Vec::new();
        while let Some(delivery) = session.receive(consumer, ReceiveMode::Manual, None).unwrap() {
            session.release(&[delivery.tag], Disposition::Failed).unwrap();
            texts.push(delivery.message.text().unwrap().to_owned());
        }
        texts.join(" ")
    };
    assert_eq!(fail_deliveries_at(START_MS, 0), "failed");
    assert_eq!(fail_deliveries_at(START_MS - HOUR_MS, 1_000), "");
    assert_eq!(fail_deliveries_at(START_MS - HOUR_MS, 1_001), "failed");
    assert_eq!(fail_deliveries_at(START_MS + HOUR_MS, 1_002), "delayed");
}
