//! Tests of `xamq serve` and its HTTP endpoint.

use std::io::{Write, read_to_string};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use xamq::protocol::openwire::codec::{TransactionId, TransactionStep};
use xamq::{Connection, Draft, ErrorKind, Mode, Xid};

use test_support::command::{ChildProcess, CommandFixture, run_with_input};
use test_support::paths::get_command_path;
use test_support::peer::{self, Peer};
use test_support::sample::parse_destination;
use test_support::waiting::wait_until;

/// Sends `request` to `address`, and returns the whole response.
fn send_request(address: &str, request: &str) -> String {
    let mut stream = TcpStream::connect(address).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    read_to_string(stream).unwrap()
}

fn fetch_path(address: &str, path: &str) -> String {
    send_request(address, &format!("GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n"))
}

#[test]
fn serve_handles_messages_and_metrics_and_stops_on_sigterm() {
    let fixture = CommandFixture::new();
    let mut server =
        fixture.spawn_xamq("serve data --listen tcp://127.0.0.1:0 --metrics 127.0.0.1:0");
    let (address, metrics) = (server.read_last_word(), server.read_last_word());
    fixture.run_xamq(&format!("send {address} q a b")).assert_success();
    let host = metrics.split('/').nth(2).unwrap();
    let _idle_client = TcpStream::connect(host).unwrap();
    assert!(fetch_path(host, "/metrics").contains("xamq_depth{destination=\"queue://q\"} 2\n"));
    assert!(fetch_path(host, "/").starts_with("HTTP/1.1 404"));
    fixture.run_xamq(&format!("backup {address} copy")).assert_failure(1, "over the network");
    server.send_signal("TERM");
    server.wait_for_exit().assert_success();
    assert!(!fixture.get_path("data/socket").exists());
    assert_eq!(fixture.run_xamq("browse data q").assert_success(), "a\nb\n");
}

#[test]
fn http_endpoint_routes_valid_requests_and_rejects_malformed_requests() {
    let fixture = CommandFixture::new();
    let mut server =
        fixture.spawn_xamq("serve data --listen tcp://127.0.0.1:0 --metrics 127.0.0.1:0");
    let (_, metrics) = (server.read_last_word(), server.read_last_word());
    let host = metrics.split('/').nth(2).unwrap();
    // The request fills the limit of 8 KiB exactly, because unread bytes would cause a TCP reset.
    let unterminated = format!("{:a<8192}", "GET /metrics HTTP/1.1\r\nCookie: ");
    for (request, status) in [
        ("GET /metrics?name=value HTTP/1.0\n\n", 200),
        ("POST /metrics HTTP/1.1\r\n\r\n", 404),
        ("GET /metrics/other HTTP/1.1\r\n\r\n", 404),
        ("not a request\r\n\r\n", 400),
        (&unterminated, 400),
    ] {
        let response = send_request(host, request);
        assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{request:.40}: {response}");
    }
}

#[test]
fn serve_raises_soft_descriptor_limit_to_hard_limit() {
    let fixture = CommandFixture::new();
    let script = r#"ulimit -Sn 100 && exec "$0" serve data --listen tcp://127.0.0.1:0"#;
    let mut server = ChildProcess::spawn(
        fixture.create_command("sh").args(["-c", script]).arg(get_command_path()),
    );
    server.read_line();
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", server.child.id())).unwrap();
    let line = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    let values = Vec::from_iter(line.split_whitespace());
    assert_eq!(values[0], values[1], "the soft limit must equal the hard limit");
}

#[test]
fn slow_clients_do_not_block_metrics() {
    let fixture = CommandFixture::new();
    let mut server =
        fixture.spawn_xamq("serve data --listen tcp://127.0.0.1:0 --metrics 127.0.0.1:0");
    let (_, metrics) = (server.read_last_word(), server.read_last_word());
    let host = metrics.split('/').nth(2).unwrap();
    let mut slow_clients = Vec::new();
    // The last count is above the limit of 256 connections.
    for count in [4, 100, 300] {
        slow_clients.resize_with(count, || {
            let mut stream = TcpStream::connect(host).unwrap();
            stream.write_all(b"GET /met").unwrap();
            stream
        });
        assert!(fetch_path(host, "/metrics").starts_with("HTTP/1.1 200"));
        // The response did not wait for the newest slow client to time out.
        let mut newest = slow_clients.pop().unwrap();
        newest.write_all(b"rics HTTP/1.1\r\n\r\n").unwrap();
        assert!(read_to_string(newest).unwrap().starts_with("HTTP/1.1 200"));
    }
    let threads = std::fs::read_dir(format!("/proc/{}/task", server.child.id())).unwrap();
    assert!(threads.count() < 280);
}

#[test]
fn xa_timeout_rolls_back_branch_of_openwire_client() {
    let fixture = CommandFixture::new();
    let mut server = fixture.spawn_xamq("serve data --listen tcp://127.0.0.1:0 --xa-timeout 50ms");
    let address = server.read_last_word().trim_start_matches("tcp://").parse().unwrap();
    let mut client = Peer::connect_authenticated(address, peer::create_connection_info());
    let id = TransactionId::Xa((&Xid::new(1, b"global", b"branch").unwrap()).into());
    client.send_request(peer::create_transaction_info(&id, TransactionStep::Begin)).unwrap();
    let create_message = || {
        let mut message = peer::create_wire_message("a");
        message.transaction_id = Some(id.clone());
        message
    };
    wait_until(|| client.send_request(create_message()).is_err());
    client.send_request(peer::create_transaction_info(&id, TransactionStep::End)).unwrap();
    let exception = client
        .send_request(peer::create_transaction_info(&id, TransactionStep::Prepare))
        .unwrap_err();
    assert!(exception.message.ends_with("xaErrorCode:106"), "{exception:?}");
}

/// Returns the error of a non-transacted send through `failover:` to a server whose syncs fail.
fn send_with_failing_sync() -> xamq::Error {
    let fixture = CommandFixture::new();
    let fault_library = fixture.get_path("refusals.so");
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "tests/durability/refusals.c", "-o"]).arg(&fault_library);
    assert!(compiler.status().unwrap().success());
    // Unlike `serve`, this owner keeps running after the store has failed.
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command =
        fixture.create_xamq_command(&format!("send data?listen=tcp://{address} unused"));
    let _owner = ChildProcess::spawn(
        command
            .env("LD_PRELOAD", fault_library)
            .env("XAMQ_TEST_CHILD_ARGUMENT", fixture.get_path("")),
    );
    let client = Connection::connect(&format!("failover:(tcp://{address})")).unwrap();
    let session = client.session(Mode::AutoAcknowledge).unwrap();
    session.send(&parse_destination("q"), &Draft::text("a")).unwrap();
    for call in ["synced write", "fdatasync"] {
        std::fs::write(fixture.get_path(call), "").unwrap();
    }
    session.send(&parse_destination("q"), &Draft::text("b")).unwrap_err()
}

#[test]
fn failed_sync_is_unknown_outcome_through_failover() {
    // A sync of the preallocation may fail first, and end the connection before the send's own.
    let is_from_own_sync = |error: &xamq::Error| {
        assert_ne!(error.kind(), ErrorKind::WrongState, "{error}");
        error.kind() == ErrorKind::OutcomeUnknown
            && error.to_string().contains("Input/output error")
    };
    assert!((0..20).any(|_| is_from_own_sync(&send_with_failing_sync())));
}

#[test]
fn serve_requires_password_of_configured_user() {
    let fixture = CommandFixture::new();
    let create_login_command = |arguments: &str, password| {
        let mut command = fixture.create_xamq_command(&format!("{arguments} --user u"));
        command.env("XAMQ_PASSWORD", password);
        command
    };
    let serve = "serve data --listen tcp://127.0.0.1:0";
    let mut server = ChildProcess::spawn(&mut create_login_command(serve, "right"));
    let send = format!("send {} q a", server.read_last_word());
    fixture.run_xamq(&send).assert_failure(1, "password");
    run_with_input(&mut create_login_command(&send, "wrong"), b"").assert_failure(1, "password");
    run_with_input(&mut create_login_command(&send, "right"), b"").assert_success();
    assert_eq!(fixture.run_xamq("browse data q").assert_success(), "a\n");
}

#[test]
fn serve_fails_when_another_process_owns_store() {
    let fixture = CommandFixture::new();
    let _owner = fixture.connect_store("data");
    fixture.run_xamq("serve data --listen tcp://127.0.0.1:0").assert_failure(4, "owns");
}
