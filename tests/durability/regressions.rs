//! Tests, with a real SIGKILL, for recovery bugs that other brokers have had.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use xamq::xa::{End, Phases, Start};
use xamq::{Connection, Draft, Mode, Session};

use crate::store::{TestStore, drain_queue, force_compaction, receive_available, send_numbers};
use test_support::child;
use test_support::sample::{create_xid, parse_destination};

/// Runs `workload` in a child process for `test`, kills that process, and returns its store.
fn run_and_kill(test: &str, workload: impl FnOnce(&Connection, &Session)) -> TestStore {
    if let Some(url) = child::get_child_argument() {
        let connection = Connection::connect(&url).unwrap();
        let session = connection.session(Mode::Transacted).unwrap();
        workload(&connection, &session);
        println!("ready");
        std::io::stdin().lines().for_each(drop);
        panic!("the parent test exited without killing this child process");
    }
    let store = TestStore::new();
    let mut command = child::create_test_command(&format!("regressions::{test}"), &store.get_url());
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut process = command.spawn().unwrap();
    let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
    let was_ready = lines.any(|line| line.unwrap().ends_with("ready"));
    process.kill().unwrap();
    process.wait().unwrap();
    assert!(was_ready);
    store
}

#[test]
fn prepared_receive_stays_locked_until_rollback() {
    let test = "prepared_receive_stays_locked_until_rollback";
    let store = run_and_kill(test, |connection, session| {
        send_numbers(connection, "orders", 4);
        session.xa_start(&create_xid("held"), Start::New).unwrap();
        assert_eq!(receive_available(session, "orders", 4).len(), 4);
        session.xa_end(&create_xid("held"), End::Success).unwrap();
        connection.xa_prepare(&create_xid("held")).unwrap();
    });
    let connection = store.connect();
    assert_eq!(connection.xa_recover().unwrap(), [create_xid("held")]);
    assert_eq!(drain_queue(&connection, "orders"), []);
    connection.xa_rollback(&create_xid("held")).unwrap();
    assert_eq!(drain_queue(&connection, "orders"), [(0, 2), (1, 2), (2, 2), (3, 2)]);
}

#[test]
fn prepared_send_survives_compaction() {
    let store = run_and_kill("prepared_send_survives_compaction", |connection, session| {
        session.xa_start(&create_xid("slow"), Start::New).unwrap();
        session.send(&parse_destination("orders"), &Draft::text("7")).unwrap();
        session.xa_end(&create_xid("slow"), End::Success).unwrap();
        force_compaction(connection);
        connection.xa_prepare(&create_xid("slow")).unwrap();
        force_compaction(connection);
    });
    let connection = store.connect();
    assert_eq!(connection.xa_recover().unwrap(), [create_xid("slow")]);
    connection.xa_commit(&create_xid("slow"), Phases::Two).unwrap();
    assert_eq!(drain_queue(&connection, "orders"), [(7, 1)]);
}

#[test]
fn delivery_counts_survive_kill() {
    let store = run_and_kill("delivery_counts_survive_kill", |connection, session| {
        for queue in ["rolled-back", "open"] {
            session.rollback().unwrap();
            send_numbers(connection, queue, 10);
            assert_eq!(receive_available(session, queue, 5).len(), 5);
        }
    });
    let expected = Vec::from_iter((0..10).map(|number| (number, 1 + u32::from(number < 5))));
    let connection = store.connect();
    assert_eq!(drain_queue(&connection, "rolled-back"), expected);
    assert_eq!(drain_queue(&connection, "open"), expected);
}
