//! Tests of store directories without write permission.

use std::error::Error;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use xamq::{Connection, ErrorKind};

use crate::store::{TestStore, drain_queue, force_compaction, send_numbers, send_until_error};
use test_support::child;

const NOBODY: libc::uid_t = 65534;

/// Runs `body` in a child process for `test`, as a non-root user, since root bypasses permissions.
fn run_unprivileged(test: &str, body: impl FnOnce(&TestStore)) {
    if child::get_child_argument().is_none() {
        return child::assert_test_passes(&mut child::create_test_command(
            &format!("permissions::{test}"),
            "",
        ));
    }
    // SAFETY: `geteuid` and `setuid` take no pointers.
    #[allow(unsafe_code)]
    let is_unprivileged = unsafe { libc::geteuid() != 0 || libc::setuid(NOBODY) == 0 };
    assert!(is_unprivileged);
    body(&TestStore::new_in("/tmp"));
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn assert_denied(error: &xamq::Error, store: &TestStore) {
    let text = error.to_string();
    assert_eq!(error.kind(), ErrorKind::Io, "{text}");
    assert!(text.contains("Permission denied"), "{text}");
    assert!(text.contains(store.path().to_str().unwrap()), "{text}");
}

#[test]
fn store_creation_fails_without_write_permission() {
    run_unprivileged("store_creation_fails_without_write_permission", |store| {
        set_mode(store.path(), 0o500);
        for path in [store.path().into(), store.path().join("inner")] {
            let error = Connection::connect(path.to_str().unwrap()).err().unwrap();
            assert_denied(&error, store);
            let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
            assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::PermissionDenied));
        }
    });
}

#[test]
fn read_only_store_can_be_checked_and_salvaged() {
    run_unprivileged("read_only_store_can_be_checked_and_salvaged", |store| {
        send_numbers(&store.connect(), "orders", 2);
        let (files, target) = (store.read_files(), TestStore::new_in("/tmp"));
        files.keys().for_each(|path| set_mode(path, 0o400));
        set_mode(store.path(), 0o500);
        assert_denied(&Connection::connect(&store.get_url()).err().unwrap(), store);
        assert_eq!(xamq::check(store.path(), drop).unwrap().faults, []);
        xamq::salvage(store.path(), target.path(), drop).unwrap();
        assert_eq!(drain_queue(&target.connect(), "orders"), [(0, 1), (1, 1)]);
        set_mode(store.path(), 0o700);
    });
}

#[test]
fn open_store_recovers_after_temporary_permission_loss() {
    run_unprivileged("open_store_recovers_after_temporary_permission_loss", |store| {
        let connection = store.connect();
        send_numbers(&connection, "orders", 1);
        set_mode(store.path(), 0o500);
        let (count, error) = send_until_error(&connection);
        assert_denied(&error, store);
        set_mode(store.path(), 0o700);
        force_compaction(&connection);
        drop(connection);
        assert_eq!(drain_queue(&store.connect(), "filler").len(), count);
        assert_eq!(drain_queue(&store.connect(), "orders"), [(0, 1)]);
    });
}
