//! Injects failures of direct I/O, allocation, syncs and locks through `LD_PRELOAD`. A sync can
//! fail only if it is called, so these tests also prove that `Directory` makes those calls.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use rustix::fs::{CWD, OFlags, openat};
use xamq::journal::{Directory, Disk, File, MANIFEST};
use xamq::{Connection, Draft, ErrorKind, Mode};

use crate::store::{TestStore, drain_queue, force_compaction, send_numbers, send_until_error};
use test_support::child;
use test_support::sample::parse_destination;
use test_support::waiting::wait_until;

/// The directory in which a trigger file makes `refusals.c` fail the corresponding system call.
struct FaultInjector(PathBuf);

impl FaultInjector {
    /// Runs `body` while the fault `name` is injected, and returns its result.
    fn run_with_fault<T>(&self, name: &str, body: impl FnOnce() -> T) -> T {
        fs::write(self.0.join(name), "").unwrap();
        let result = body();
        fs::remove_file(self.0.join(name)).unwrap();
        result
    }
}

fn run_with_injector(test: &str, body: impl FnOnce(&FaultInjector, &TestStore)) {
    let store = TestStore::new();
    if let Some(directory) = child::get_child_argument() {
        return body(&FaultInjector(directory.into()), &store);
    }
    let shim = store.path().join("refusals.so");
    let mut compiler = Command::new("cc");
    compiler.args(["-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]);
    compiler.args(["tests/durability/refusals.c", "-o"]).arg(&shim);
    assert!(compiler.status().unwrap().success());
    let mut command = child::create_test_command(
        &format!("system_call_faults::{test}"),
        store.path().to_str().unwrap(),
    );
    child::assert_test_passes(command.env("LD_PRELOAD", shim));
}

#[test]
fn store_works_without_direct_io() {
    run_with_injector("store_works_without_direct_io", |injector, store| {
        let body = || {
            send_numbers(&store.connect(), "orders", 3);
            force_compaction(&store.connect());
            assert_eq!(xamq::check(store.path(), drop).unwrap().faults, []);
            assert_eq!(drain_queue(&store.connect(), "orders"), [(0, 1), (1, 1), (2, 1)]);

            let opened = openat(CWD, store.path().join(MANIFEST), OFlags::DIRECT, 0.into());
            assert_eq!(opened.unwrap_err(), rustix::io::Errno::INVAL);
        };
        injector.run_with_fault("O_DIRECT", || injector.run_with_fault("RWF_DSYNC", body));
    });
}

#[test]
fn store_on_full_disk_drains_and_accepts_sends_again() {
    run_with_injector("store_on_full_disk_drains_and_accepts_sends_again", |injector, store| {
        let connection = store.connect();
        send_numbers(&connection, "orders", 1);
        let (count, error) = injector.run_with_fault("space", || send_until_error(&connection));
        assert_eq!(error.kind(), ErrorKind::Full);
        assert!(error.to_string().contains("No space left"), "{error}");
        drop(connection);
        let connection = injector.run_with_fault("space", || {
            let connection = store.connect();
            assert_eq!(drain_queue(&connection, "filler").len(), count);
            connection
        });
        force_compaction(&connection);
        assert_eq!(drain_queue(&connection, "orders"), [(0, 1)]);
    });
}

#[test]
fn failed_sync_is_reported_as_error() {
    run_with_injector("failed_sync_is_reported_as_error", |injector, store| {
        let send_with_fault = |name| {
            let connection = store.connect();
            send_numbers(&connection, "orders", 1);
            let session = connection.session(Mode::AutoAcknowledge).unwrap();
            let send = || session.send(&parse_destination("other"), &Draft::text("1"));
            let first = injector.run_with_fault(name, send).unwrap_err().kind();
            // The maintenance thread may get the error before the send does.
            assert!(
                [ErrorKind::OutcomeUnknown, ErrorKind::StoreFailed, ErrorKind::Io].contains(&first)
            );
        };
        send_with_fault("synced write");
        injector.run_with_fault("RWF_DSYNC", || send_with_fault("fdatasync"));
        for name in ["fdatasync", "fsync"] {
            let opened = injector.run_with_fault(name, || Connection::connect(&store.get_url()));
            assert!(opened.err().unwrap().to_string().contains("cannot sync"));
        }
        assert_eq!(drain_queue(&store.connect(), "orders").len(), 2);
    });
}

/// Removes the lease directory of `store`, as a contender does after the lease expires.
fn revoke_lease(store: &TestStore) {
    let paths = fs::read_dir(store.path()).unwrap().map(|entry| entry.unwrap().path());
    let [lease] = &Vec::from_iter(paths.filter(|path| path.is_dir()))[..] else {
        panic!("expected exactly one lease directory")
    };
    wait_until(|| fs::remove_dir_all(lease).is_ok());
}

#[test]
fn lease_excludes_second_owner_without_locks() {
    run_with_injector("lease_excludes_second_owner_without_locks", |injector, store| {
        injector.run_with_fault("locks", || {
            let connection = store.connect();
            send_numbers(&connection, "orders", 2);
            force_compaction(&connection);
            assert_eq!(Directory::try_lock(store.path()).err().unwrap().kind(), ErrorKind::InUse);
            drop(connection);
            assert_eq!(drain_queue(&store.connect(), "orders"), [(0, 1), (1, 1)]);
        });
    });
}

#[test]
fn revoked_lease_fails_every_file_change() {
    run_with_injector("revoked_lease_fails_every_file_change", |injector, store| {
        type Change = fn(&Directory, &dyn File) -> io::Result<()>;
        let changes: [Change; 6] = [
            |_, file| file.write_durably(&[], 0),
            |_, file| file.sync(),
            |disk, _| disk.create_file("file", 8192).map(drop),
            |disk, _| disk.save_file("file", b""),
            |disk, _| disk.rename_file("file", "other"),
            |disk, _| disk.remove_file("file"),
        ];
        for change in changes {
            let disk = injector.run_with_fault("locks", || Directory::try_lock(store.path()));
            let disk = disk.unwrap().unwrap();
            let file = disk.create_file("file", 4096).unwrap();
            file.write_durably(&[], 0).unwrap();
            revoke_lease(store);
            assert!(change(&disk, &*file).unwrap_err().to_string().contains("lease"));
            assert_eq!(disk.list_files().unwrap(), [("file".into(), 4096)]);
        }
    });
}
