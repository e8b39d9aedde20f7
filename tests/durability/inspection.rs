//! Tests of check and salvage on real directories. The simulation's `corruption` module covers each
//! kind of corruption.

use std::fs;
use std::path::Path;
use std::thread;

use xamq::{Connection, Draft, ErrorKind, Mode, Progress};

use crate::store::{TestStore, force_compaction, send_numbers};
use test_support::sample::{list_texts_by_destination, parse_destination};

#[test]
fn modified_truncated_or_deleted_segment_fails_until_salvaged() {
    let corruptions: [fn(&Path, Vec<u8>); 3] = [
        |path, mut bytes| {
            bytes[5000] ^= 1;
            fs::write(path, bytes).unwrap();
        },
        |path, bytes| fs::write(path, &bytes[..5000]).unwrap(),
        |path, _| fs::remove_file(path).unwrap(),
    ];
    for corrupt_file in corruptions {
        let (store, target) = (TestStore::new(), TestStore::new());
        let connection = store.connect();
        let session = connection.session(Mode::AutoAcknowledge).unwrap();
        for text in (0..30).map(|number| format!("{number:5000}")) {
            session.send(&parse_destination("orders"), &Draft::text(&text)).unwrap();
        }
        drop(connection);
        let (oldest, bytes) = store.read_files().pop_first().unwrap();
        corrupt_file(&oldest, bytes);

        let read = Connection::connect(&store.get_url())
            .and_then(|connection| list_texts_by_destination(&connection));
        assert_eq!(read.unwrap_err().kind(), ErrorKind::Damaged);
        let before = store.read_files();
        let checked = xamq::check(store.path(), drop).unwrap();
        let report = xamq::salvage(store.path(), target.path(), drop).unwrap();
        assert!(store.read_files() == before);
        assert!(!checked.faults.is_empty() && checked.faults == report.faults);
        assert!(oldest.ends_with(&report.lost_messages[0].file));
        let kept = &list_texts_by_destination(&target.connect()).unwrap()["queue://orders"];
        let numbers = kept.iter().map(|text| text.trim().parse::<usize>().unwrap());
        assert!(numbers.eq(report.lost_messages.len()..30));
    }
}

#[test]
fn check_reports_no_fault_during_writes_and_compaction() {
    let store = TestStore::new();
    let connection = store.connect();
    send_numbers(&connection, "orders", 1000);
    thread::scope(|scope| {
        let busy = scope.spawn(|| (0..3).for_each(|_| force_compaction(&connection)));
        while !busy.is_finished() {
            assert_eq!(xamq::check(store.path(), drop).unwrap().faults, []);
        }
    });
}

#[test]
fn progress_is_monotonic_and_ends_at_total() {
    let (store, target) = (TestStore::new(), TestStore::new());
    send_numbers(&store.connect(), "orders", 20_000);
    let (mut checking, mut salvaging) = (Vec::<Progress>::new(), Vec::new());
    let report = xamq::check(store.path(), |step| checking.push(step)).unwrap();
    xamq::salvage(store.path(), target.path(), |step| salvaging.push(step)).unwrap();
    assert_eq!(checking.last().unwrap().total_bytes, report.checked_bytes);
    for steps in [checking, salvaging] {
        assert!(steps.is_sorted_by_key(|step| step.done_bytes));
        assert_eq!(steps.last().unwrap().done_bytes, steps[0].total_bytes);
    }
}

#[test]
fn salvage_rejects_open_store_non_empty_target_and_missing_store() {
    let (store, other) = (TestStore::new(), TestStore::new());
    let absent = other.path().join("absent");
    let get_error_kind = |from: &Path, to: &Path| xamq::salvage(from, to, drop).unwrap_err().kind();
    assert_eq!(get_error_kind(other.path(), &absent), ErrorKind::InvalidArgument);
    let connection = store.connect();
    assert_eq!(get_error_kind(store.path(), &absent), ErrorKind::InUse);
    assert!(!absent.exists());
    drop((connection, other.connect()));
    assert_eq!(get_error_kind(store.path(), other.path()), ErrorKind::InvalidArgument);
}
