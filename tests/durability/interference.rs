//! Tests in which another program modifies the files of an open store.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use xamq::journal::MANIFEST;
use xamq::{Draft, ErrorKind, Mode};

use crate::store::{TestStore, drain_queue, force_compaction, receive_available, send_numbers};
use test_support::sample::parse_destination;
use test_support::waiting::wait_until;

/// Asserts that an idle store fails after `interfere`, with an error that contains `cause`.
fn assert_store_fails(cause: &str, interfere: impl FnOnce(&TestStore)) {
    let store = TestStore::new();
    let connection = store.connect();
    send_numbers(&connection, "orders", 20_000);
    let session = connection.session(Mode::AutoAcknowledge).unwrap();
    interfere(&store);
    wait_until(|| connection.poll_failure(std::task::Waker::noop()).is_err());
    let error = session.send(&parse_destination("orders"), &Draft::text("0")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::StoreFailed);
    assert!(error.to_string().contains(cause), "{error}");
    assert!(error.source().is_some_and(|source| source.to_string().contains(cause)), "{error:?}");
}

fn find_oldest_segment(store: &TestStore) -> PathBuf {
    store.read_files().into_keys().find(|path| path.extension().unwrap() == "segment").unwrap()
}

fn replace_with_copy(path: &Path) {
    let copy = path.with_extension("replacement");
    fs::copy(path, &copy).unwrap();
    fs::rename(copy, path).unwrap();
}

#[test]
fn store_fails_when_directory_is_removed() {
    assert_store_fails("was removed", |store| {
        wait_until(|| fs::remove_dir_all(store.path()).is_ok())
    });
}

#[test]
fn store_fails_when_directory_is_renamed_or_replaced() {
    for is_replaced in [false, true] {
        let target = TestStore::new();
        assert_store_fails("the directory was removed, renamed or replaced", |store| {
            fs::rename(store.path(), target.path()).unwrap();
            if is_replaced {
                fs::create_dir(store.path()).unwrap();
            }
        });
    }
}

#[test]
fn store_fails_when_durable_file_is_removed_or_replaced() {
    for interfere in [|path: &Path| fs::remove_file(path).unwrap(), replace_with_copy] {
        assert_store_fails("xamq.manifest was", |store| interfere(&store.path().join(MANIFEST)));
        assert_store_fails("0.segment was", |store| interfere(&find_oldest_segment(store)));
    }
}

#[test]
fn store_tolerates_truncated_or_removed_side_files() {
    let truncate = |path: PathBuf| drop(File::create(path).unwrap());
    for interfere in [truncate, |path| fs::remove_file(path).unwrap()] {
        let store = TestStore::new();
        let connection = store.connect();
        send_numbers(&connection, "orders", 1000);
        let session = connection.session(Mode::Transacted).unwrap();
        assert_eq!(receive_available(&session, "orders", 1000).len(), 1000);
        session.rollback().unwrap();
        // Wait for the end of the kernel clock tick, during which writes use the memory mapping.
        thread::sleep(Duration::from_millis(50));
        for name in ["xamq.deliveries", "xamq.watermark", "xamq.lock"] {
            interfere(store.path().join(name));
        }
        assert_eq!(drain_queue(&connection, "orders"), Vec::from_iter((0..1000).map(|it| (it, 2))));
        force_compaction(&connection);
    }
}
