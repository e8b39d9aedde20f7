//! Tests that a store at its quota rejects sends, allows all other operations, and recovers when
//! drained.

use std::time::Duration;

use xamq::xa::{End, Phases, Start, XaCode};
use xamq::{Connection, ConsumerOptions, Draft, ErrorKind, Mode, Subscription};

use crate::store::{
    QUOTA_BYTES, TestStore, drain_queue, force_compaction, receive_available, send_numbers,
};
use test_support::sample::{create_xid, parse_destination};
use test_support::waiting::wait_until;

/// Sends messages of `size_bytes` until the quota is reached, and returns the number committed.
fn fill_to_quota(connection: &Connection, size_bytes: usize) -> usize {
    let (session, body) = (connection.session(Mode::Transacted).unwrap(), vec![1; size_bytes]);
    let send = || session.send(&parse_destination("filler"), &Draft::bytes(&body)).unwrap();
    let mut count = 0;
    for batch in [100_000 / size_bytes, 1] {
        let error = loop {
            (0..batch).for_each(|_| _ = send());
            match session.commit() {
                Ok(()) => count += batch,
                Err(error) => break error,
            }
        };
        assert_eq!(error.kind(), ErrorKind::RolledBack);
        assert!(error.to_string().contains("max_disk_bytes"), "{error}");
    }
    let used_bytes = connection.statistics().unwrap().disk.total_bytes;
    assert!((QUOTA_BYTES / 2..=QUOTA_BYTES).contains(&used_bytes));
    count
}

/// Consumes the queue with one block written per acknowledgement, which is the worst case. Returns
/// the message count.
fn drain_with_single_acks(connection: &Connection) -> usize {
    let session = connection.session(Mode::AutoAcknowledge).unwrap();
    receive_available(&session, "filler", usize::MAX).len()
}

#[test]
fn full_store_drains_and_refills_without_reopening() {
    let store = TestStore::new();
    let connection = store.connect();
    let first = fill_to_quota(&connection, 10_000);
    let session = connection.session(Mode::AutoAcknowledge).unwrap();
    let error = session.send(&parse_destination("filler"), &Draft::bytes(&[1; 500_000]));
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Full);
    assert_eq!(drain_with_single_acks(&connection), first);
    assert!(fill_to_quota(&connection, 10_000) > first * 3 / 4);
}

#[test]
fn full_store_drains_after_reopening() {
    let store = TestStore::new();
    let count = fill_to_quota(&store.connect(), 10_000);
    assert_eq!(drain_with_single_acks(&store.connect()), count);
}

#[test]
fn full_store_completes_branches_and_drains_while_log_start_is_pinned() {
    let store = TestStore::new();
    let connection = store.connect();
    send_numbers(&connection, "unread", 100);
    send_numbers(&connection, "orders", 4);
    let session = connection.session(Mode::XaOnly).unwrap();
    let prepare_branch = |name, size_bytes| {
        session.xa_start(&create_xid(name), Start::New).unwrap();
        assert_eq!(receive_available(&session, "orders", 1).len(), 1);
        let text = "0".repeat(size_bytes);
        session.send(&parse_destination("replies"), &Draft::text(&text)).unwrap();
        session.xa_end(&create_xid(name), End::Success).unwrap();
        connection.xa_prepare(&create_xid(name))
    };
    for name in ["committed", "rolled back", "pinning"] {
        prepare_branch(name, 100_000).unwrap();
    }

    let count = fill_to_quota(&connection, 2000);
    assert_eq!(prepare_branch("refused", 500_000).unwrap_err().code(), XaCode::RolledBackOther);
    connection.xa_commit(&create_xid("committed"), Phases::Two).unwrap();
    connection.xa_rollback(&create_xid("rolled back")).unwrap();
    assert_eq!(drain_with_single_acks(&connection), count);
    force_compaction(&connection);

    connection.xa_commit(&create_xid("pinning"), Phases::Two).unwrap();
    assert_eq!(drain_queue(&connection, "replies").len(), 2);
    assert_eq!(drain_queue(&connection, "orders"), [(1, 2), (3, 2)]);
    assert_eq!(drain_queue(&connection, "unread").len(), 100);
}

/// Fills the store with messages, waits until they expire, and returns their count.
fn fill_with_expired(connection: &Connection) -> u64 {
    let session = connection.session(Mode::Transacted).unwrap();
    let draft = Draft { time_to_live: Some(Duration::from_secs(1)), ..Draft::bytes(&[1; 1000]) };
    let commit = |_: &u64| {
        (0..20).for_each(|_| _ = session.send(&parse_destination("filler"), &draft).unwrap());
        session.commit().is_ok()
    };
    let count = 20 * (0..).take_while(commit).count() as u64;
    let expired =
        || connection.statistics().unwrap().of(&parse_destination("filler")).unwrap().expired;
    wait_until(|| expired() >= count);
    count
}

#[test]
fn store_full_of_expired_messages_drains_through_dead_letter_queue() {
    let store = TestStore::new();
    let connection = store.connect();
    let count = fill_with_expired(&connection);
    let session = connection.session(Mode::DupsOkAcknowledge).unwrap();
    let consumer = session.consumer(&parse_destination("DLQ.filler")).unwrap();
    for _ in 0..count {
        consumer
            .receive(Some(Duration::from_secs(60)))
            .unwrap()
            .expect("no dead letter arrived within 60 s");
    }
    force_compaction(&connection);
}

#[test]
fn store_full_of_expired_messages_can_be_purged() {
    let store = TestStore::new();
    let connection = store.connect();
    let count = fill_with_expired(&connection);
    let purge = |name| connection.purge(&parse_destination(name)).unwrap();
    let mut purged = purge("filler");
    // One move to the dead-letter queue may have been in progress during the first purge.
    wait_until(|| {
        purged += purge("filler") + purge("DLQ.filler");
        purged >= count
    });
    assert_eq!(purged, count);
    force_compaction(&connection);
}

#[test]
fn quota_is_enforced_when_log_operations_exceed_body_size() {
    let store = TestStore::new();
    let connection = store.connect();
    let (session, topic) =
        (connection.session(Mode::Transacted).unwrap(), parse_destination("topic://t"));
    for number in 0..50 {
        let subscription = Subscription::SharedDurable(format!("{number:0200}"));
        let options = ConsumerOptions { subscription, ..ConsumerOptions::default() };
        session.consumer_with(&topic, &options).unwrap();
    }
    let publish = |_| session.send(&topic, &Draft::text("")).map(drop);
    while (0..200).try_for_each(publish).and_then(|()| session.commit()).is_ok() {}
    connection.close();
    let total_bytes: usize = store.read_files().values().map(Vec::len).sum();
    assert!((QUOTA_BYTES / 2..=QUOTA_BYTES).contains(&(total_bytes as u64)), "{total_bytes}");
}
