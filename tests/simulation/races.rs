//! Tests the results that other callers get while a write is in flight that will never be durable.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use xamq::journal::{Record, WriteClass};
use xamq::xa::{End, Phases, Start, XaCode};
use xamq::{ConsumerOptions, Draft, Mode, Subscription};

use crate::disk::SimulatedDisk;
use crate::open_store::{OpenStore, open_journal};
use test_support::sample::{create_xid, parse_destination};

/// The time allowed for a call that does not wait for the disk. A slower call only makes a test
/// less strict.
const CONCURRENT_CALL_TIMEOUT: Duration = Duration::from_millis(50);

/// Blocks `first` in the sync that follows `skipped_sync_count` syncs, runs `second` concurrently,
/// and then fails that sync. Returns the result of `second`.
fn run_during_failing_sync<T>(
    disk: &SimulatedDisk,
    skipped_sync_count: usize,
    first: impl FnOnce() -> bool + Send,
    second: impl FnOnce() -> T,
) -> T {
    let ((sync_sender, sync_receiver), (done_sender, done_receiver)) =
        (mpsc::channel(), mpsc::channel::<()>());
    let (failing_disk, mut syncs) = (disk.clone(), 0..);
    let done_receiver =
        parking_lot::Mutex::new((done_receiver, move || syncs.next() == Some(skipped_sync_count)));
    disk.lock_state().before_sync = Some(Arc::new(move || {
        let (done_receiver, is_due) = &mut *done_receiver.lock();
        if is_due() {
            sync_sender.send(()).unwrap();
            let _ = done_receiver.recv_timeout(CONCURRENT_CALL_TIMEOUT);
            failing_disk.lock_state().is_crashed = true;
        }
    }));
    let result = thread::scope(|scope| {
        scope.spawn(|| assert!(!first(), "`first` succeeded although its sync failed"));
        sync_receiver.recv_timeout(Duration::from_secs(60)).unwrap();
        let result = second();
        drop(done_sender);
        result
    });
    disk.lock_state().before_sync = None;
    result
}

fn open_preallocated_store() -> (SimulatedDisk, OpenStore) {
    let disk = SimulatedDisk::new(0);
    let store = OpenStore::new(&disk);
    store.preallocate_segments();
    (disk, store)
}

fn open_store_with_ended_branch() -> (SimulatedDisk, OpenStore) {
    let (disk, store) = open_preallocated_store();
    let session = store.connection.session(Mode::XaOnly).unwrap();
    session.xa_start(&create_xid("raced"), Start::New).unwrap();
    session.send(&parse_destination("orders"), &Draft::text("order")).unwrap();
    session.xa_end(&create_xid("raced"), End::Success).unwrap();
    (disk, store)
}

#[test]
fn message_is_not_delivered_or_reordered_before_durable() {
    let ((disk, store), orders) = (open_preallocated_store(), parse_destination("orders"));
    let session = || store.connection.session(Mode::AutoAcknowledge).unwrap();
    let (sender, receiver) = (session(), session());
    let consumer = receiver.consumer(&orders).unwrap();
    let first = || sender.send(&orders, &Draft::text("order")).is_ok();
    run_during_failing_sync(&disk, 0, first, || {
        let seen = consumer.receive(Some(Duration::ZERO));
        assert!(!matches!(seen, Ok(Some(_))));
        let non_persistent = Draft { persistent: false, ..Draft::text("later") };
        receiver.send(&orders, &non_persistent).unwrap_err();
    });
}

#[test]
fn branch_is_not_reported_prepared_before_durable() {
    let (disk, store) = open_store_with_ended_branch();
    let prepare = || store.connection.xa_prepare(&create_xid("raced")).is_ok();
    assert!(!run_during_failing_sync(&disk, 0, prepare, prepare));

    let (disk, store) = open_store_with_ended_branch();
    let prepare = || store.connection.xa_prepare(&create_xid("raced")).is_ok();
    run_during_failing_sync(&disk, 0, prepare, || store.connection.xa_recover()).unwrap_err();
}

#[test]
fn branch_is_not_reported_completed_before_durable() {
    let (disk, store) = open_store_with_ended_branch();
    store.connection.xa_prepare(&create_xid("raced")).unwrap();
    store.broker.run_maintenance().unwrap();
    let commit = || store.connection.xa_commit(&create_xid("raced"), Phases::Two);
    let result = run_during_failing_sync(&disk, 0, || commit().is_ok(), commit);
    assert_eq!(result.unwrap_err().code(), XaCode::Unavailable);
}

#[test]
fn subscription_is_not_joined_before_durable() {
    let (disk, store) = open_preallocated_store();
    let options = ConsumerOptions {
        subscription: Subscription::SharedDurable("audit".into()),
        ..ConsumerOptions::default()
    };
    let subscribe = || {
        let session = store.connection.session(Mode::AutoAcknowledge)?;
        session.consumer_with(&parse_destination("topic://prices"), &options).map(drop)
    };
    run_during_failing_sync(&disk, 0, || subscribe().is_ok(), subscribe).unwrap_err();
}

#[test]
fn append_waits_until_both_manifest_copies_include_segment() {
    let disk = SimulatedDisk::new(0);
    let (journal, _) = open_journal(&disk);
    let append = || journal.append_record(Record::new(b"note", Vec::new()), WriteClass::Compaction);
    let request = append().err().unwrap();
    // Skip the syncs of the segment and of the first manifest copy.
    let appended =
        run_during_failing_sync(&disk, 2, || journal.allocate_space(request).is_ok(), append);
    assert!(appended.is_err());
}
