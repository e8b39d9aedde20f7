//! `send`, `receive` and `browse`.

use std::fs;
use std::io::Write;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use test_support::command::{CommandFixture, format_number_lines, get_statistic, run_with_input};
use test_support::waiting::wait_until;

#[test]
fn receive_prints_sent_lines_in_order_exactly_once() {
    let fixture = CommandFixture::new();
    fixture.run_xamq_with_input("send data q", format_number_lines(0..60_000)).assert_success();
    assert_eq!(fixture.run_xamq("browse data q -n 2").assert_success(), "0\n1\n");
    assert_eq!(
        fixture.run_xamq("receive data q --count 3").assert_success(),
        format_number_lines(0..3)
    );
    assert!(fixture.run_xamq("receive data q").assert_success() == format_number_lines(3..60_000));
    assert_eq!(fixture.run_xamq("receive data q").assert_success(), "");
}

#[test]
fn send_strips_line_endings_and_byte_order_mark() {
    let fixture = CommandFixture::new();
    fixture.run_xamq_with_input("send data q", "\u{feff}a\r\n\r\nb\rc\nlast").assert_success();
    assert_eq!(fixture.run_xamq("receive data q").assert_success(), "a\n\nb\rc\nlast\n");
    fixture.run_xamq_with_input("send data q --file - --text", "\u{feff}text").assert_success();
    fixture.run_xamq_with_input("send data q --file -", "\u{feff}bytes").assert_success();
    assert_eq!(fixture.run_xamq("receive data q").assert_success(), "text\n\u{feff}bytes\n");
}

#[test]
fn send_of_missing_file_creates_no_store() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q --file absent").assert_failure(2, "absent");
    assert!(!fixture.get_path("data").exists());
}

#[test]
fn send_commits_complete_line_while_input_blocks() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data");
    let mut sender = fixture.spawn_xamq("send data q");
    let stdin = sender.child.stdin.as_mut().unwrap();
    stdin.write_all(b"a\nunfinish").unwrap();
    wait_until(|| get_statistic(&store, "q", |row| row.depth) == 1);
    stdin.write_all(b"ed\n").unwrap();
    sender.wait_for_exit().assert_success();
    assert_eq!(fixture.run_xamq("receive data q").assert_success(), "a\nunfinished\n");
}

#[test]
fn send_stops_at_invalid_utf8_and_reports_line_number() {
    let fixture = CommandFixture::new();
    let sent = fixture.run_xamq_with_input("send data q", b"a\nb\n\xff\nc\n");
    sent.assert_failure(2, "line 3: the text is not UTF-8");
    sent.assert_failure(2, "2 messages sent");
    let sent = fixture.run_xamq_with_input("send data q --atomic", b"d\n\xff\n");
    sent.assert_failure(2, "0 messages sent");
    assert_eq!(fixture.run_xamq("receive data q").assert_success(), "a\nb\n");
}

#[test]
fn send_and_raw_receive_preserve_file_bytes() {
    let fixture = CommandFixture::new();
    let contents: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    fs::write(fixture.get_path("in"), &contents).unwrap();
    fixture.run_xamq("send data q --file in").assert_success();
    let copy = fs::File::create(fixture.get_path("out")).unwrap();
    run_with_input(fixture.create_xamq_command("receive data q --raw").stdout(copy), b"")
        .assert_success();
    assert!(fs::read(fixture.get_path("out")).unwrap() == contents);
    fixture.run_xamq("send data q --file in --text").assert_failure(2, "UTF-8");
}

#[test]
fn send_flags_set_headers_and_selectable_properties() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q plain").assert_success();
    let flags = "--priority 7 --ttl 1h --correlation-id c --type t --reply-to topic://r";
    let properties = "-p region=north=east -p total:int=5";
    fixture.run_xamq(&format!("send data q rich {flags} {properties}")).assert_success();
    let line = fixture.run_xamq("receive data q --json --selector total>4").assert_success();
    let message: Value = serde_json::from_str(&line).unwrap();
    let fields = ["priority", "correlation_id", "type", "reply_to", "text"];
    let headers = json!(fields.map(|field| &message[field]));
    assert_eq!(headers, json!([7, "c", "t", "topic://r", "rich"]));
    let expected = json!({"region": "north=east", "total": {"int": 5}});
    assert_eq!(message["properties"], expected);
    let get_time = |field: &str| message[field].as_u64().unwrap();
    assert_eq!(get_time("expiration_ms") - get_time("timestamp_ms"), 3_600_000);
    fixture.run_xamq("send data q x -p n:byte=300").assert_failure(2, "type byte");
}

#[test]
fn browse_shows_delayed_message_only_with_all_flag() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q later --delay 1h").assert_success();
    assert_eq!(fixture.run_xamq("browse data q").assert_success(), "");
    assert_eq!(fixture.run_xamq("browse data q --all").assert_success(), "later\n");
}

#[test]
fn receive_timeout_before_count_exits_with_status_3() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q a").assert_success();
    let received = fixture.run_xamq("receive data q --count 2 --timeout 50ms");
    received.assert_failure(3, "1 of 2 messages");
    assert_eq!(received.stdout, "a\n");
}

#[test]
fn output_error_requeues_messages_without_counting_delivery() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q a b").assert_success();
    let full_device = fs::File::create("/dev/full").unwrap();
    run_with_input(fixture.create_xamq_command("receive data q").stdout(full_device), b"")
        .assert_failure(1, "cannot write to standard output");
    for command in ["receive data q", "browse data q", "export data", "stat data"] {
        // Dropping `reader` is insufficient: a child that another test is spawning may inherit it.
        let (reader, writer) = UnixStream::pair().unwrap();
        reader.shutdown(Shutdown::Both).unwrap();
        let output =
            run_with_input(fixture.create_xamq_command(command).stdout(OwnedFd::from(writer)), b"");
        assert_eq!((output.status, &*output.stderr), (Some(141), ""));
    }
    let lines = fixture.run_xamq("receive data q --json").assert_success();
    assert_eq!(lines.matches(r#""delivery_count":1,"#).count(), 2);
}

#[test]
fn durable_subscription_stores_messages_without_consumer() {
    let fixture = CommandFixture::new();
    let subscribe = "receive data topic://t --durable d --client-id c --timeout 0s";
    fixture.run_xamq(subscribe).assert_success();
    fixture.run_xamq("send data topic://t a b").assert_success();
    fixture.run_xamq("send data topic://t later --delay 1h").assert_success();
    fixture.run_xamq("receive data topic://t").assert_failure(2, "--follow");
    assert_eq!(fixture.run_xamq("browse data subscription://c/d").assert_success(), "a\nb\n");
    assert_eq!(fixture.run_xamq("receive data subscription://c/d -n 1").assert_success(), "a\n");
    assert_eq!(fixture.run_xamq(subscribe).assert_success(), "b\n");
    fixture.run_xamq("receive data subscription://c/e").assert_failure(2, "does not exist");
}
