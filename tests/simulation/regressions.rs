//! Regression tests for faults that need an exact sequence of steps, which random runs rarely
//! produce.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use xamq::journal::{Record, WriteClass};
use xamq::xa::{End, Phases, Start, XaCode};
use xamq::{Connection, ConsumerOptions, Draft, ErrorKind, GROUP_ID, MapBuf, Mode, Value, Xid};

use crate::corruption::corrupt_text;
use crate::disk::{FaultKind, IoTarget, SimulatedDisk};
use crate::open_store::{OpenStore, open_journal};
use crate::simulation::ManualClock;
use test_support::sample::parse_destination;

fn send_text(connection: &Connection, text: &str) -> xamq::Result<()> {
    let session = connection.session(Mode::AutoAcknowledge)?;
    session.send(&parse_destination("in"), &Draft::text(text)).map(drop)
}

fn list_texts(connection: &Connection, name: &str) -> Vec<String> {
    let deliveries = connection.contents(&parse_destination(name)).unwrap();
    let text = |delivery: xamq::Delivery| delivery.message.text().unwrap().into();
    deliveries.map(Result::unwrap).map(text).collect()
}

fn crash_and_reopen(disk: &SimulatedDisk, store: OpenStore, is_power_failure: bool) -> OpenStore {
    disk.lock_state().is_crashed = true;
    drop(store);
    disk.restart(is_power_failure);
    OpenStore::new(disk)
}

#[test]
fn xa_commit_with_failed_write_applies_exactly_once() {
    let (xid, mut retry_count) = (Xid::new(1, b"transfer", b"").unwrap(), 0);
    for seed in 0..40 {
        let disk = SimulatedDisk::new(seed);
        let store = OpenStore::new(&disk);
        send_text(&store.connection, "order").unwrap();
        let session = store.connection.session(Mode::XaOnly).unwrap();
        session.xa_start(&xid, Start::New).unwrap();
        let consumer = session.consumer(&parse_destination("in")).unwrap();
        consumer.receive(None).unwrap();
        session.send(&parse_destination("out"), &Draft::text("reply")).unwrap();
        session.xa_end(&xid, End::Success).unwrap();
        store.connection.xa_prepare(&xid).unwrap();

        disk.schedule_fault(FaultKind::IoError, Some(IoTarget::Segment), seed as u32 % 2);
        for _ in 0..2 {
            let error = store.connection.xa_commit(&xid, Phases::Two).unwrap_err();
            assert_eq!(error.code(), XaCode::Unavailable);
        }
        drop((consumer, session));
        let store = crash_and_reopen(&disk, store, false);
        for xid in store.connection.xa_recover().unwrap() {
            store.connection.xa_commit(&xid, Phases::Two).unwrap();
            retry_count += 1;
        }
        assert_eq!(list_texts(&store.connection, "in"), [""; 0]);
        assert_eq!(list_texts(&store.connection, "out"), ["reply"]);
    }
    assert!(
        (1..40).contains(&retry_count),
        "{retry_count} of 40 commits needed a retry; expected 1..40"
    );
}

#[test]
fn crash_during_segment_creation_loses_no_commit() {
    for (operation_count, is_power_failure) in
        (0..40).flat_map(|count| [(count, false), (count, true)])
    {
        let disk = SimulatedDisk::new(operation_count.into());
        let store = OpenStore::new(&disk);
        disk.schedule_fault(FaultKind::Crash, None, operation_count);
        let sent = (0..).take_while(|_| send_text(&store.connection, "order").is_ok());
        let sent = sent.count();
        let store = crash_and_reopen(&disk, store, is_power_failure);
        send_text(&store.connection, "order").unwrap();
        let found = list_texts(&store.connection, "in").len();
        assert!((sent + 1..=sent + 2).contains(&found));
    }
}

#[test]
fn full_disk_during_segment_creation_is_transient_error() {
    let disk = SimulatedDisk::new(0);
    let store = OpenStore::new(&disk);
    disk.lock_state().is_full = true;
    let error = send_text(&store.connection, "refused").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Full);
    let store = crash_and_reopen(&disk, store, true);
    disk.lock_state().is_full = false;
    send_text(&store.connection, "taken").unwrap();
    assert_eq!(list_texts(&store.connection, "in"), ["taken"]);
}

#[test]
fn acknowledged_commit_survives_loss_of_unsynced_writes() {
    let (disk, mut sent) = (SimulatedDisk::new(0), Vec::new());
    let mut store = OpenStore::new(&disk);
    for number in 0..40 {
        sent.push(number.to_string().repeat(number * 100));
        send_text(&store.connection, &sent[number]).unwrap();
        store = crash_and_reopen(&disk, store, true);
        assert!(list_texts(&store.connection, "in") == sent);
    }
}

#[test]
fn torn_retry_does_not_complete_discarded_batch() {
    for seed in 0..10 {
        let disk = SimulatedDisk::new(seed);
        let store = OpenStore::new(&disk);
        store.preallocate_segments();
        disk.schedule_fault(FaultKind::Crash, Some(IoTarget::Segment), 1);
        send_text(&store.connection, &"y".repeat(10_000)).unwrap_err();

        // The first write loses the middle block, and the retry persists only that block.
        disk.replace_blocks(b'y', b'z');
        let store = crash_and_reopen(&disk, store, false);
        assert_eq!(list_texts(&store.connection, "in").len(), 0);
        disk.replace_blocks(b'z', b'y');
        let store = crash_and_reopen(&disk, store, true);
        assert_eq!(list_texts(&store.connection, "in").len(), 0);
    }
}

#[test]
fn blocks_of_torn_batch_do_not_complete_later_batch() {
    let empty = SimulatedDisk::new(0);
    open_journal(&empty).0.preallocate_space().unwrap();
    // Each result is a batch of two records, the first of which ends at a block boundary.
    let [earlier, later] = [1, 2].map(|filler| {
        let disk = SimulatedDisk::from_files(&empty.copy_files());
        let journal = open_journal(&disk).0;
        for size_bytes in [4063, 10] {
            let record = Record::new(&vec![filler; size_bytes], Vec::new());
            journal.append_record(record, WriteClass::Compaction).unwrap();
        }
        journal.flush().unwrap();
        disk.copy_files().pop_first().unwrap()
    });
    for (second_block, expected) in [(&later.1, 2), (&earlier.1, 0)] {
        let mut files = empty.copy_files();
        let segment = [&later.1[..8192], &second_block[8192..]].concat();
        files.insert(later.0.clone(), segment);
        let (_, records) = open_journal(&SimulatedDisk::from_files(&files));
        assert_eq!(records.len(), expected);
    }
}

#[test]
fn store_opens_after_kill_during_creation_and_power_failure() {
    for seed in 0..600 {
        let disk = SimulatedDisk::new(seed.into());
        for (operation_count, is_power_failure) in [(seed % 10, false), (seed / 10 % 20, true)] {
            disk.schedule_fault(FaultKind::Crash, None, operation_count);
            let store = OpenStore::try_open(&disk, 0);
            let _ = store.and_then(|store| send_text(&store.connection, "order"));
            disk.restart(is_power_failure);
        }
        assert!(list_texts(&OpenStore::new(&disk).connection, "in").len() <= 2);
    }
}

#[test]
fn corrupt_last_batch_after_kill_is_not_treated_as_torn_write() {
    let disk = SimulatedDisk::new(0);
    let store = OpenStore::new(&disk);
    store.preallocate_segments();
    for text in ["earlier", "latest"] {
        send_text(&store.connection, text).unwrap();
    }
    disk.lock_state().is_crashed = true;
    drop(store);
    // The watermark proves that the latest batch was durable, and its header proves that the
    // earlier one was.
    for (text, has_watermark) in [("latest", true), ("earlier", false)] {
        let mut files = corrupt_text(&disk.copy_files(), text).0;
        files.retain(|name, _| has_watermark || name != "xamq.watermark");
        let error = OpenStore::try_open(&SimulatedDisk::from_files(&files), 0).err();
        assert_eq!(error.unwrap().kind(), ErrorKind::Damaged);
    }
}

#[test]
fn backup_includes_lazy_acknowledgements() {
    let (store, target) = (OpenStore::new(&SimulatedDisk::new(0)), SimulatedDisk::new(0));
    send_text(&store.connection, "order").unwrap();
    let session = store.connection.session(Mode::DupsOkAcknowledge).unwrap();
    let consumer = session.consumer(&parse_destination("in")).unwrap();
    consumer.receive(None).unwrap();
    store.broker.write_backup(&target).unwrap();
    assert_eq!(list_texts(&OpenStore::new(&target).connection, "in"), [""; 0]);
}

#[test]
fn new_message_does_not_inherit_delivery_count_of_compacted_entry() {
    let (disk, queue) = (SimulatedDisk::new(0), parse_destination("in"));
    let store = OpenStore::new(&disk);
    store.preallocate_segments();
    for text in ["kept", "forgotten"] {
        send_text(&store.connection, text).unwrap();
    }
    let session = store.connection.session(Mode::AutoAcknowledge).unwrap();
    let owner_session = store.connection.session(Mode::Transacted).unwrap();
    owner_session.consumer(&queue).unwrap().receive(None).unwrap();
    session.consumer(&queue).unwrap().receive(None).unwrap();
    // Rolled-back branches fill the log without allocating an entry key.
    let xid = Xid::new(1, b"filler", b"").unwrap();
    for _ in 0..20 {
        session.xa_start(&xid, Start::New).unwrap();
        session.send(&queue, &Draft::bytes(&[0; 50_000])).unwrap();
        session.xa_end(&xid, End::Success).unwrap();
        store.connection.xa_prepare(&xid).unwrap();
        store.connection.xa_rollback(&xid).unwrap();
        store.broker.run_maintenance().unwrap();
    }
    drop((session, owner_session));
    thread::sleep(Duration::from_millis(2));

    let store = crash_and_reopen(&disk, store, false);
    send_text(&store.connection, "new").unwrap();
    let store = crash_and_reopen(&disk, store, false);
    let deliveries = store.connection.contents(&queue).unwrap();
    assert_eq!(Vec::from_iter(deliveries.map(|it| it.unwrap().delivery_count)), [2, 1]);
}

#[test]
fn crash_during_recycling_keeps_reserve_segment() {
    for operation_count in 0..5 {
        let disk = SimulatedDisk::new(0);
        let (journal, _) = open_journal(&disk);
        let append =
            || journal.append_record(Record::new(b"note", Vec::new()), WriteClass::Compaction);
        while journal.get_oldest_span().is_none() {
            let _ = append().map_err(|request| journal.allocate_space(request).unwrap());
            journal.flush().unwrap();
        }
        disk.lock_state().is_full = true;
        disk.schedule_fault(FaultKind::Crash, Some(IoTarget::Directory), operation_count);
        let _ = journal.drop_spans_before(journal.get_durable_end());
        drop(journal);
        disk.restart(false);
        open_journal(&disk);
        assert_eq!(disk.count_segments(), 1);
    }
}

#[test]
fn orphan_segments_of_failed_allocation_are_not_added_to_log() {
    let disk = SimulatedDisk::new(0);
    let store = OpenStore::new(&disk);
    // The crash occurs after some segments are created, and also prevents their removal.
    disk.schedule_fault(FaultKind::Crash, Some(IoTarget::Segment), 12);
    send_text(&store.connection, &"x".repeat(600_000)).unwrap_err();
    assert!(disk.count_segments() > 1);
    disk.restart(false);
    (0..100).for_each(|_| send_text(&store.connection, "order").unwrap());
    assert_eq!(list_texts(&crash_and_reopen(&disk, store, false).connection, "in").len(), 100);
}

#[test]
fn releasing_group_does_not_reread_other_messages() {
    let (disk, queue) = (SimulatedDisk::new(0), parse_destination("in"));
    let store = OpenStore::new(&disk);
    let [owner_session, successor] =
        [(); 2].map(|()| store.connection.session(Mode::Transacted).unwrap());
    let group = MapBuf::from_iter([(GROUP_ID, Value::Text("a"))]);
    let member = Draft { properties: group.as_map(), ..Draft::text("member") };
    (0..500).for_each(|_| _ = owner_session.send(&queue, &Draft::bytes(&[0; 1000])).unwrap());
    (0..2).for_each(|_| _ = owner_session.send(&queue, &member).unwrap());
    owner_session.commit().unwrap();
    let options =
        ConsumerOptions { selector: Some("JMSXGroupID = 'a'".into()), ..Default::default() };
    owner_session.consumer_with(&queue, &options).unwrap().receive(None).unwrap();
    let consumer = successor.consumer_with(&queue, &options).unwrap();
    assert!(consumer.receive(Some(Duration::ZERO)).unwrap().is_none());

    // The send also evicts the cache, so that any older message would need a disk read.
    owner_session.send(&parse_destination("out"), &Draft::text("reply")).unwrap();
    owner_session.commit().unwrap();
    disk.schedule_fault(FaultKind::IoError, Some(IoTarget::Segment), 0);
    assert!(consumer.receive(Some(Duration::ZERO)).unwrap().is_some());
}

#[test]
fn delivery_count_file_stays_within_its_quota() {
    let (disk, queue) = (SimulatedDisk::new(0), parse_destination("in"));
    let store = OpenStore::new(&disk);
    let session = store.connection.session(Mode::Transacted).unwrap();
    (0..5000).for_each(|_| _ = session.send(&queue, &Draft::text("")).unwrap());
    session.commit().unwrap();
    let consumer = session.consumer(&queue).unwrap();
    (0..5000).for_each(|_| _ = consumer.receive(None).unwrap());
    assert!((1..=(2 << 20) / 32).contains(&disk.copy_files()["xamq.deliveries"].len()));
}

#[test]
fn abandoned_rollback_only_branch_is_removed_after_one_hour() {
    let (clock, xid) = (Arc::new(ManualClock(1.into())), Xid::new(1, b"abandoned", b"").unwrap());
    let store = OpenStore::with_clock(clock.clone(), &SimulatedDisk::new(0), 0).unwrap();
    let session = store.connection.session(Mode::AutoAcknowledge).unwrap();
    session.xa_start(&xid, Start::New).unwrap();
    session.xa_end(&xid, End::Fail).unwrap();
    let start_again_after = |minutes: u64| {
        clock.0.fetch_add(minutes * 60_000, Ordering::Relaxed);
        store.broker.run_tick().unwrap();
        session.xa_start(&xid, Start::New).map_err(|error| error.code())
    };
    assert_eq!(start_again_after(59), Err(XaCode::Duplicate));
    assert_eq!(start_again_after(2), Ok(()));
}
