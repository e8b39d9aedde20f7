//! A concurrent producer and consumer workload, and a ledger of the events that it reports. After a
//! crash at any point, the contents of the store must match the ledger.

use std::collections::BTreeSet;
use std::error::Error;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use xamq::xa::{End, Phases, Start};
use xamq::{Connection, Draft, Message, Mode, Xid};

use crate::sample::parse_destination;

const PRODUCER_COUNT: usize = 3;
const CONSUMER_COUNT: usize = 2;
/// The number of messages that each producer transaction sends.
const BATCH_SIZE: u32 = 3;
const MAX_BACKLOG: usize = 60;
/// The number of messages that are never consumed, so that compaction must relocate them.
const PINNED_MESSAGE_COUNT: u32 = 5;

/// The index of a producer, and the sequence number of one of its messages.
type Id = (usize, u32);
type WorkerResult = Result<(), Box<dyn Error + Send + Sync>>;

/// A step that a workload thread has completed.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// The producer's messages below this sequence number are prepared or committed.
    Prepared(Id),
    /// The producer's messages below this sequence number are committed.
    Sent(Id),
    /// A consumer received this message.
    Received(Id),
    /// The consumer with this index is about to commit the receipt of these messages.
    Committing(usize, Vec<Id>),
    /// The commit of the consumer with this index returned.
    Committed(usize),
}

/// The expected contents of the store, computed from the reported events.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    next: [u32; PRODUCER_COUNT],
    sent: [u32; PRODUCER_COUNT],
    queued: BTreeSet<Id>,
    committing: [Vec<Id>; CONSUMER_COUNT],
    /// The number of messages whose receipt was committed.
    pub consumed_count: u64,
}

fn format_body((producer, number): Id) -> String {
    let padding = "x".repeat(number as usize * 997 % 3000);
    format!("{producer} {number} {padding}")
}

fn parse_message_id(message: &Message) -> Id {
    let mut words = message.text().unwrap().split(' ');
    let mut number = || words.next().unwrap().parse::<u32>().unwrap();
    let id = (number() as usize, number());
    assert!(message.text() == Some(&format_body(id)), "the body of message {id:?} is corrupt");
    id
}

fn list_message_ids(connection: &Connection, name: &str) -> Vec<Id> {
    let deliveries = connection.contents(&parse_destination(name)).unwrap();
    deliveries.map(|delivery| parse_message_id(&delivery.unwrap().message)).collect()
}

impl Ledger {
    /// Sends the pinned messages through `connection`, and returns an empty ledger.
    pub fn initialize_store(connection: &Connection) -> Self {
        let session = connection.session(Mode::AutoAcknowledge).unwrap();
        for text in (0..PINNED_MESSAGE_COUNT).map(|number| format_body((0, number))) {
            let sent = session.send(&parse_destination("pinned"), &Draft::text(&text));
            sent.unwrap();
        }
        Self::default()
    }

    /// Runs the producer and consumer threads until a call fails, and returns their error messages.
    /// The threads pass each event to `report`; `seed` determines the consumers' choices.
    pub fn run_workload(
        &self,
        connection: &Connection,
        seed: u64,
        report: &(dyn Fn(Event) + Sync),
    ) -> String {
        let workload = Workload {
            connection,
            report,
            backlog: self.queued.len().into(),
            stopped: false.into(),
        };
        let stop = |result: WorkerResult| {
            workload.stopped.store(true, Ordering::Relaxed);
            result.err().map(|error| format!("{error}; "))
        };
        let (workload, stop) = (&workload, &stop);
        thread::scope(|scope| {
            let producers = (self.next.into_iter().enumerate())
                .map(|first| scope.spawn(move || stop(workload.run_producer(first))));
            let consumers = (0..CONSUMER_COUNT).map(|index| {
                scope.spawn(move || stop(workload.run_consumer(index, seed + index as u64)))
            });
            let threads: Vec<_> = producers.chain(consumers).collect();
            let errors = threads.into_iter().flat_map(|thread| thread.join().unwrap());
            errors.collect()
        })
    }

    /// Updates the expected contents with `event`, and panics on a duplicate delivery.
    pub fn record_event(&mut self, event: Event) {
        match event {
            Event::Prepared(end) => self.add_expected_messages(end),
            Event::Sent(end @ (producer, number)) => {
                self.add_expected_messages(end);
                self.sent[producer] = self.sent[producer].max(number);
            }
            // A message is delivered only once it is durable, so its transaction has committed.
            Event::Received((producer, number)) => {
                self.record_event(Event::Sent((
                    producer,
                    (number + 1).next_multiple_of(BATCH_SIZE),
                )));
                assert!(self.queued.contains(&(producer, number)), "{event:?}: already consumed");
            }
            Event::Committing(consumer, ids) => self.committing[consumer] = ids,
            Event::Committed(consumer) => {
                for id in self.committing[consumer].drain(..) {
                    assert!(self.queued.remove(&id), "message {id:?} was consumed twice");
                    self.consumed_count += 1;
                }
            }
        }
    }

    fn add_expected_messages(&mut self, (producer, end): Id) {
        let numbers = self.next[producer]..end;
        self.queued.extend(numbers.map(|number| (producer, number)));
        self.next[producer] = self.next[producer].max(end);
    }

    /// Commits the prepared branches, resolves the commits with unknown outcomes, and asserts that
    /// the contents of the store match the ledger.
    pub fn verify_store(&mut self, connection: &Connection) {
        for xid in connection.xa_recover().unwrap() {
            let (producer, first) = (xid.gtrid()[0] as usize, xid.format_id() as u32);
            assert!(first >= self.sent[producer], "committed branch {xid} is in doubt again");
            connection.xa_commit(&xid, Phases::Two).unwrap();
        }
        let stored_ids = list_message_ids(connection, "orders");
        for producer in 0..PRODUCER_COUNT {
            let producer_ids = stored_ids.iter().filter(|id| id.0 == producer);
            assert!(
                producer_ids.is_sorted_by(|left, right| left < right),
                "producer {producer} is out of order: {stored_ids:?}"
            );
            let next = self.next[producer];
            let arrived = stored_ids.contains(&(producer, next));
            self.record_event(Event::Sent((producer, next + BATCH_SIZE * u32::from(arrived))));
        }
        for consumer in 0..CONSUMER_COUNT {
            match self.committing[consumer].first() {
                Some(id) if self.queued.contains(id) && !stored_ids.contains(id) => {
                    self.record_event(Event::Committed(consumer))
                }
                _ => self.committing[consumer].clear(),
            }
        }
        assert_eq!(BTreeSet::from_iter(stored_ids), self.queued);
        let pinned_ids = (0..PINNED_MESSAGE_COUNT).map(|number| (0, number));
        assert_eq!(list_message_ids(connection, "pinned"), Vec::from_iter(pinned_ids));
    }
}

struct Workload<'a> {
    connection: &'a Connection,
    report: &'a (dyn Fn(Event) + Sync),
    backlog: AtomicUsize,
    stopped: AtomicBool,
}

impl Workload<'_> {
    /// Sends transactions, which cycle through local, one-phase and two-phase commit.
    fn run_producer(&self, (producer, mut first): Id) -> WorkerResult {
        let (session, orders) =
            (self.connection.session(Mode::Transacted)?, parse_destination("orders"));
        while !self.stopped.load(Ordering::Relaxed) {
            if self.backlog.load(Ordering::Relaxed) > MAX_BACKLOG {
                thread::sleep(Duration::from_micros(200));
                continue;
            }
            self.backlog.fetch_add(BATCH_SIZE as usize, Ordering::Relaxed);
            let xid = Xid::new(first as i32, &[producer as u8], b"")?;
            let phases =
                [None, Some(Phases::One), Some(Phases::Two)][(first / BATCH_SIZE % 3) as usize];
            if phases.is_some() {
                session.xa_start(&xid, Start::New)?;
            }
            for number in first..first + BATCH_SIZE {
                session.send(&orders, &Draft::text(&format_body((producer, number))))?;
            }
            first += BATCH_SIZE;
            if let Some(phases) = phases {
                session.xa_end(&xid, End::Success)?;
                if phases == Phases::Two {
                    self.connection.xa_prepare(&xid)?;
                    (self.report)(Event::Prepared((producer, first)));
                }
                self.connection.xa_commit(&xid, phases)?;
            } else {
                session.commit()?;
            }
            (self.report)(Event::Sent((producer, first)));
        }
        Ok(())
    }

    fn run_consumer(&self, index: usize, seed: u64) -> WorkerResult {
        let session = self.connection.session(Mode::Transacted)?;
        let (consumer, mut random) =
            (session.consumer(&parse_destination("orders"))?, Rng::with_seed(seed));
        while !self.stopped.load(Ordering::Relaxed) {
            let mut ids = Vec::new();
            for _ in 0..random.u8(1..6) {
                if let Some(delivery) = consumer.receive(Some(Duration::from_millis(1)))? {
                    ids.push(parse_message_id(&delivery.message));
                    (self.report)(Event::Received(ids[ids.len() - 1]));
                }
            }
            if random.u8(..8) == 0 {
                session.rollback()?;
                continue;
            }
            self.backlog.fetch_sub(ids.len(), Ordering::Relaxed);
            (self.report)(Event::Committing(index, ids));
            session.commit()?;
            (self.report)(Event::Committed(index));
        }
        Ok(())
    }
}
