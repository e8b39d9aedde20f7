//! An owner process and attached processes that share one store directory.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, mpsc};
use std::task::{Wake, Waker};
use std::thread;

use xamq::xa::{End, Phases, Start, XaCode};
use xamq::{Connection, Draft, ErrorKind, Mode, Xid};

use test_support::command::{
    CommandFixture, browse_texts, format_number_lines, get_statistic, prepare_branch,
};
use test_support::sample::parse_destination;
use test_support::waiting::{TEST_TIMEOUT, wait_until};

const SHORT_TIMEOUT_URL: &str = "data?attach_timeout_ms=1000";

fn get_connect_error(fixture: &CommandFixture, url: &str) -> xamq::Error {
    let url = format!("file:{}", fixture.get_path(url).display());
    Connection::connect(&url).expect_err("connecting to `url` must fail")
}

#[test]
fn send_from_third_process_wakes_blocked_receive() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data");
    let mut receiver = fixture.spawn_xamq("receive data q --count 1");
    wait_until(|| get_statistic(&store, "q", |row| row.consumers) == 1);
    fixture.run_xamq("send data q a").assert_success();
    assert_eq!(receiver.wait_for_exit().assert_success(), "a\n");
}

#[test]
fn attach_supports_path_longer_than_socket_address() {
    let fixture = CommandFixture::new();
    let path = vec!["d".repeat(200); 3].join("/");
    let store = fixture.connect_store(&path);
    fixture.run_xamq(&format!("send {path} q a")).assert_success();
    assert_eq!(browse_texts(&store, "q"), ["a"]);
}

#[test]
fn socket_mode_follows_directory_write_permission() {
    let fixture = CommandFixture::new();
    fs::create_dir(fixture.get_path("data")).unwrap();
    for (directory, socket) in [(0o755, 0o600), (0o770, 0o660), (0o1777, 0o600)] {
        fs::set_permissions(fixture.get_path("data"), PermissionsExt::from_mode(directory))
            .unwrap();
        let store = fixture.connect_store("data");
        let mode = fs::metadata(fixture.get_path("data/socket")).unwrap().permissions();
        assert_eq!(mode.mode() & 0o777, socket);
        store.close();
        assert!(!fixture.get_path("data/socket").exists());
    }
}

#[test]
fn owner_recreates_unlinked_socket() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data");
    for text in ["a", "b"] {
        fs::remove_file(fixture.get_path("data/socket")).unwrap();
        fixture.run_xamq(&format!("send data q {text}")).assert_success();
    }
    assert_eq!(browse_texts(&store, "q"), ["a", "b"]);
    store.close();
    assert!(!fixture.get_path("data/socket").exists());
}

#[test]
fn owner_opens_store_when_socket_creation_fails() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q a").assert_success();
    fs::create_dir(fixture.get_path("data/socket")).unwrap();
    let store = fixture.connect_store("data");
    assert_eq!(browse_texts(&store, "q"), ["a"]);
    fixture.run_xamq(&format!("stat {SHORT_TIMEOUT_URL}")).assert_failure(4, "socket");
}

struct ChannelWaker(mpsc::Sender<()>);

impl Wake for ChannelWaker {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

#[test]
fn owner_kill_rolls_back_transactions_and_transfers_ownership() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q kept").assert_success();
    let (owner, _) = fixture.spawn_server("data");
    let store = fixture.connect_store("data");
    let (sender, wake_receiver) = mpsc::channel();
    let waker = Waker::from(Arc::new(ChannelWaker(sender)));
    store.poll_failure(&waker).unwrap();
    let xid = prepare_branch(&store, "prepared");
    let session = store.session(Mode::Transacted).unwrap();
    session.send(&parse_destination("q"), &Draft::text("open")).unwrap();
    let consumer = session.consumer(&parse_destination("q")).unwrap();
    consumer.receive(None).unwrap();
    thread::scope(|scope| {
        let blocked = scope.spawn(|| consumer.receive(None));
        drop(owner);
        let error = blocked.join().unwrap().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ConnectionLost);
    });
    wake_receiver.recv_timeout(TEST_TIMEOUT).unwrap();
    let commit_error = session.commit().unwrap_err();
    assert_eq!(commit_error.kind(), ErrorKind::ConnectionLost);
    let xa_error = store.xa_commit(&xid, Phases::Two).unwrap_err();
    assert_eq!(xa_error.code(), XaCode::Unavailable);

    let new_owner = fixture.connect_store("data");
    new_owner.xa_commit(&xid, Phases::Two).unwrap();
    assert_eq!(fixture.run_xamq("receive data q").assert_success(), "kept\nprepared\n");
}

#[test]
fn suspended_owner_causes_timeout_and_keeps_ownership() {
    let fixture = CommandFixture::new();
    let (owner, _) = fixture.spawn_server("data");
    let store = fixture.connect_store(SHORT_TIMEOUT_URL);
    let session = store.session(Mode::Transacted).unwrap();
    session.send(&parse_destination("q"), &Draft::text("doubt")).unwrap();
    owner.suspend();
    let outcome_error = session.commit().unwrap_err();
    assert_eq!(outcome_error.kind(), ErrorKind::OutcomeUnknown);
    let error = get_connect_error(&fixture, SHORT_TIMEOUT_URL);
    assert!(error.to_string().contains("timed out"), "{error}");

    let new_owner = thread::scope(|scope| {
        let waiting = scope.spawn(|| fixture.connect_store("data"));
        drop(owner);
        waiting.join().unwrap()
    });
    assert_eq!(browse_texts(&new_owner, "q"), [""; 0]);
}

#[test]
fn kill_of_attached_process_requeues_in_flight_messages() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data");
    let long_line = "x".repeat(2 << 20) + "\n";
    fixture.run_xamq_with_input("send data q", &long_line).assert_success();
    let blocked_receiver = fixture.spawn_xamq("receive data q");
    wait_until(|| get_statistic(&store, "q", |row| row.in_flight) == 1);
    drop(blocked_receiver);
    wait_until(|| get_statistic(&store, "q", |row| row.consumers) == 0);
    assert!(fixture.run_xamq("receive data q").assert_success() == long_line);
}

#[test]
fn suspended_consumer_does_not_block_delivery_to_running_consumer() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data");
    let mut suspended = fixture.spawn_xamq("receive data q --follow");
    fixture.run_xamq("send data q first").assert_success();
    assert_eq!(suspended.read_line(), "first");
    wait_until(|| get_statistic(&store, "q", |row| row.consumed) == 1);
    fixture.run_xamq("stat data").assert_success();
    suspended.suspend();
    let mut running = fixture.spawn_xamq("receive data q --count 1");
    wait_until(|| get_statistic(&store, "q", |row| row.consumers) == 2);
    fixture.run_xamq("send data q second").assert_success();
    assert_eq!(running.wait_for_exit().assert_success(), "second\n");
}

#[test]
fn closed_connection_prepares_and_commits_ended_branch() {
    let fixture = CommandFixture::new();
    let _owner = fixture.spawn_server("data");
    let store = fixture.connect_store("data");
    let session = store.session(Mode::XaOnly).unwrap();
    let xid = Xid::new(1, b"g", b"").unwrap();
    session.xa_start(&xid, Start::New).unwrap();
    session.send(&parse_destination("q"), &Draft::text("a")).unwrap();
    session.xa_end(&xid, End::Success).unwrap();
    store.close();
    store.xa_prepare(&xid).unwrap();
    store.xa_commit(&xid, Phases::Two).unwrap();
    assert_eq!(fixture.run_xamq("browse data q").assert_success(), "a\n");
}

#[test]
fn owner_kill_loses_at_most_last_auto_acknowledgement() {
    let fixture = CommandFixture::new();
    fixture.run_xamq_with_input("send data q", format_number_lines(0..10)).assert_success();
    let (owner, _) = fixture.spawn_server("data");
    let store = fixture.connect_store("data");
    let session = store.session(Mode::AutoAcknowledge).unwrap();
    let consumer = session.consumer(&parse_destination("q")).unwrap();
    for _ in 0..8 {
        consumer.receive(None).unwrap();
    }
    drop(owner);
    let remaining = fixture.run_xamq("browse data q").assert_success();
    assert!(
        remaining == format_number_lines(7..10) || remaining == format_number_lines(8..10),
        "{remaining}"
    );
}

#[test]
fn concurrent_commands_competing_for_ownership_send_exactly_once() {
    let fixture = CommandFixture::new();
    let mut receiver = fixture.spawn_xamq("receive data q --count 240");
    thread::scope(|scope| {
        for sender in 0..6 {
            let fixture = &fixture;
            scope.spawn(move || {
                for start in (sender * 40..).step_by(10).take(4) {
                    fixture
                        .run_xamq_with_input("send data q", format_number_lines(start..start + 10))
                        .assert_success();
                }
            });
        }
    });
    let received = receiver.wait_for_exit().assert_success();
    let mut received: Vec<u32> = received.lines().map(|line| line.parse().unwrap()).collect();
    received.sort_by_key(|number| number / 40);
    assert_eq!(received, Vec::from_iter(0..240));
}

#[test]
fn send_and_receive_are_exactly_once_across_owner_changes() {
    let fixture = CommandFixture::new();
    let mut owner = fixture.connect_store("data");
    let mut sender = fixture.spawn_xamq("send data q");
    let mut receiver = fixture.spawn_xamq("receive data q --count 2000");
    let mut stdin = sender.child.stdin.take().unwrap();
    for start in (0..2000).step_by(200) {
        stdin.write_all(format_number_lines(start..start + 200).as_bytes()).unwrap();
        owner.close();
        owner = fixture.connect_store("data");
    }
    drop(stdin);
    sender.wait_for_exit().assert_success();
    assert!(receiver.wait_for_exit().assert_success() == format_number_lines(0..2000));
}

#[test]
fn attach_rejects_conflicting_options_by_name() {
    let fixture = CommandFixture::new();
    let _owner = fixture.spawn_server("data?max_deliveries=3");
    fixture.connect_store("data?max_deliveries=3");
    for (name, value) in [("max_deliveries", "4"), ("listen", "tcp://127.0.0.1:0")] {
        let error = get_connect_error(&fixture, &format!("{SHORT_TIMEOUT_URL}&{name}={value}"));
        assert_eq!(error.kind(), ErrorKind::InUse);
        assert!(error.to_string().contains(name), "{error}");
    }
}
