//! Tests of a process that forks while it has open stores.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{iter, thread};

use rlimit::Resource;
use xamq::{Connection, Draft, Mode};

use crate::store::TestStore;
use test_support::child;
use test_support::sample::parse_destination;
use test_support::waiting::TEST_TIMEOUT;

/// Runs `body` in a process in which no other test runs.
fn run_isolated(test: &str, body: impl FnOnce()) {
    match child::get_child_argument() {
        None => child::assert_test_passes(&mut child::create_test_command(
            &format!("forks::{test}"),
            "",
        )),
        Some(_) => body(),
    }
}

/// Runs `body` in a forked child and returns its wait status: 0 if it passed, 14 if it hung.
fn run_forked(body: impl FnOnce()) -> i32 {
    let mut status = -1;
    // SAFETY: the child never returns to the test harness, and `status` outlives the call.
    unsafe {
        let pid = libc::fork();
        if pid == 0 {
            libc::alarm(TEST_TIMEOUT.as_secs() as u32);
            libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into());
        }
        assert_eq!(libc::waitpid(pid, &mut status, 0), pid);
    }
    status
}

fn connect_to_memory(name: &str) -> Connection {
    Connection::connect(&format!("mem:{name}")).unwrap()
}

#[test]
fn child_connects_while_parent_connects_and_closes() {
    run_isolated("child_connects_while_parent_connects_and_closes", || {
        let (_owner, is_done) = (connect_to_memory("busy"), AtomicBool::new(false));
        let reconnect = || {
            while !is_done.load(Ordering::Relaxed) {
                connect_to_memory("busy").close();
            }
        };
        let failure = thread::scope(|scope| {
            (0..3).for_each(|_| _ = scope.spawn(reconnect));
            let statuses = (0..200).map(|_| run_forked(|| connect_to_memory("busy").close()));
            let failure = statuses.enumerate().find(|(_, status)| *status != 0);
            is_done.store(true, Ordering::Relaxed);
            failure
        });
        assert_eq!(failure, None);
    });
}

/// Passes one message around `thread_count` threads, each of which blocks in a receive.
fn relay_message(connection: &Connection, thread_count: usize) {
    let queue = |index| parse_destination(&format!("relay.{}", index % thread_count));
    let relay = |index| {
        let session = connection.session(Mode::AutoAcknowledge).unwrap();
        let consumer = session.consumer(&queue(index)).unwrap();
        let draft = Draft { persistent: false, ..Draft::text("token") };
        for round in 0..5 {
            if (index, round) != (0, 0) {
                consumer.receive(None).unwrap().unwrap();
            }
            session.send(&queue(index + 1), &draft).unwrap();
        }
    };
    thread::scope(|scope| {
        (0..thread_count).for_each(|index| _ = scope.spawn(move || relay(index)))
    });
}

/// The child's threads reuse the stacks on which the parent's threads were waiting.
#[test]
fn child_loses_no_wakeup_to_blocked_parent_threads() {
    run_isolated("child_loses_no_wakeup_to_blocked_parent_threads", || {
        let _stores: Vec<_> = (0..8).map(|index| connect_to_memory(&index.to_string())).collect();
        for _ in 0..20 {
            assert_eq!(run_forked(|| relay_message(&connect_to_memory("child"), 16)), 0);
        }
    });
}

#[test]
fn child_forked_at_descriptor_limit_holds_no_lock() {
    run_isolated("child_forked_at_descriptor_limit_holds_no_lock", || {
        let store = TestStore::new();
        let _connection = store.connect();
        let count_locks = || {
            let descriptors = fs::read_dir("/proc/self/fdinfo").unwrap();
            let texts = descriptors.flat_map(|entry| fs::read_to_string(entry.unwrap().path()));
            texts.filter(|text| text.contains("FLOCK")).count()
        };
        assert_ne!(count_locks(), 0);
        let hard_limit = Resource::NOFILE.get().unwrap().1;
        // The lower limit is below every descriptor of the store.
        for soft_limit in [64, 3] {
            Resource::NOFILE.set(soft_limit, hard_limit).unwrap();
            let _padding: Vec<_> = iter::from_fn(|| File::open("/dev/null").ok()).collect();
            let restore_limit = || Resource::NOFILE.set(hard_limit, hard_limit).unwrap();
            let status = run_forked(|| {
                restore_limit();
                assert_eq!(count_locks(), 0);
            });
            restore_limit();
            assert_eq!(status, 0, "soft_limit={soft_limit}");
        }
    });
}
