//! A store in a temporary directory, and helpers that the durability tests share.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;
use xamq::{Connection, Delivery, Draft, Mode, Session};

use test_support::sample::parse_destination;

/// A quota that is small enough for segments to fill and be compacted quickly.
pub const QUOTA_BYTES: u64 = 4 << 20;

pub struct TestStore(TempDir);

impl TestStore {
    pub fn new() -> Self {
        Self::new_in(env!("CARGO_TARGET_TMPDIR"))
    }

    pub fn new_in(parent: &str) -> Self {
        Self(TempDir::new_in(parent).unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn get_url(&self) -> String {
        let path = self.path().display();
        format!("file:{path}?max_disk_bytes={QUOTA_BYTES}&max_deliveries=0")
    }

    pub fn connect(&self) -> Connection {
        Connection::connect(&self.get_url()).unwrap()
    }

    pub fn read_files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let entries = fs::read_dir(self.path()).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        let files = paths.filter(|path| path.is_file());
        files.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }
}

/// Sends the numbers in `0..count` to `queue`, in one transaction.
pub fn send_numbers(connection: &Connection, queue: &str, count: usize) {
    let session = connection.session(Mode::Transacted).unwrap();
    for text in (0..count).map(|number| number.to_string()) {
        session.send(&parse_destination(queue), &Draft::text(&text)).unwrap();
    }
    session.commit().unwrap();
}

/// Sends to the queue `filler` until a send fails. Returns the number of successful sends and the
/// error.
pub fn send_until_error(connection: &Connection) -> (usize, xamq::Error) {
    let session = connection.session(Mode::AutoAcknowledge).unwrap();
    let send = || session.send(&parse_destination("filler"), &Draft::text("0"));
    (0..).find_map(|count| Some((count, send().err()?))).unwrap()
}

/// Receives up to `count` messages from `queue`, without blocking.
pub fn receive_available(session: &Session, queue: &str, count: usize) -> Vec<Delivery> {
    let consumer = session.consumer(&parse_destination(queue)).unwrap();
    let next = || consumer.receive(Some(Duration::ZERO)).unwrap();
    std::iter::from_fn(next).take(count).collect()
}

/// Consumes all of `queue`, and returns each message's number and delivery count.
pub fn drain_queue(connection: &Connection, queue: &str) -> Vec<(usize, u32)> {
    let session = connection.session(Mode::DupsOkAcknowledge).unwrap();
    let number = |it: &Delivery| (it.message.text().unwrap().parse().unwrap(), it.delivery_count);
    receive_available(&session, queue, usize::MAX).iter().map(number).collect()
}

/// Sends and consumes twice `QUOTA_BYTES`, so that every existing segment is compacted.
pub fn force_compaction(connection: &Connection) {
    let session = connection.session(Mode::AutoAcknowledge).unwrap();
    let body = vec![1; 128 << 10];
    for _ in 0..2 * QUOTA_BYTES as usize / body.len() {
        session.send(&parse_destination("churn"), &Draft::bytes(&body)).unwrap();
        assert_eq!(receive_available(&session, "churn", 1).len(), 1);
    }
}
