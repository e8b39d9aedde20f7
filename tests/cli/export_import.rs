//! `export` and `import`.

use std::ops::Add;
use std::time::Duration;

use xamq::{
    BodyKind, Connection, ConsumerOptions, Draft, MapBuf, Message, MessageId, Mode, Subscription,
    Value,
};

use test_support::command::CommandFixture;
use test_support::sample::parse_destination;

const MESSAGE_RECORD: &str = r#"{"destination":"q","text":"a"}"#;
const SUBSCRIPTION_RECORD: &str = r#"{"subscription":"subscription://c/d","topic":"topic://t"}"#;

const VALUES: [Value<'_>; 16] = [
    Value::Null,
    Value::Bool(true),
    Value::Byte(-128),
    Value::Short(-300),
    Value::Int(70_000),
    Value::Long(i64::MIN),
    Value::Float(0.1),
    Value::Float(7.038531e-26),
    Value::Float(f32::NEG_INFINITY),
    Value::Double(5.0),
    Value::Double(-0.0),
    Value::Double(2.2250738585072014e-308),
    Value::Double(f64::NAN),
    Value::Char(0xd800),
    Value::Text("é\0\n\"\u{9b}"),
    Value::Bytes(&[0, 255]),
];

fn list_messages(store: &Connection, destination: &str) -> Vec<Message> {
    let browser = store.contents(&parse_destination(destination)).unwrap();
    browser.map(|delivery| delivery.unwrap().message).collect()
}

#[test]
fn export_and_import_preserve_every_body_kind_and_header() {
    let fixture = CommandFixture::new();
    let (original, copy) = (fixture.connect_store("original"), fixture.connect_store("copy"));
    let names = ["z", "a", "z"].into_iter().cycle();
    let map: MapBuf = names.zip(VALUES).collect();
    let mut stream = Vec::new();
    VALUES.iter().for_each(|value| value.append_to(&mut stream));
    let session = original.session(Mode::AutoAcknowledge).unwrap();
    let (queue, reply_to) = (parse_destination("q"), parse_destination("topic://r"));
    for (body_kind, body) in [
        (BodyKind::None, &b""[..]),
        (BodyKind::NullText, b""),
        (BodyKind::Text, b""),
        (BodyKind::Text, b"two\r\nlines"),
        (BodyKind::Bytes, b"\xff\0"),
        (BodyKind::Object, b"\xac\xed"),
        (BodyKind::Map, map.as_map().as_bytes()),
        (BodyKind::Stream, &stream),
    ] {
        let draft = Draft { body_kind, ..Draft::bytes(body) };
        session.send(&queue, &draft).unwrap();
    }
    let all_headers = Draft {
        persistent: false,
        priority: 9,
        time_to_live: Some(Duration::from_secs(9000)),
        delay: Duration::from_secs(5000),
        correlation_id: Some("c"),
        message_type: Some(""),
        reply_to: Some(&reply_to),
        properties: map.as_map(),
        ..Draft::text("all_headers")
    };
    let stamp = all_headers.stamp(MessageId(7), 4_000_000_000_000);
    let foreign =
        Message::new(&parse_destination("elsewhere"), &all_headers, stamp, Some("ID:broker-1:2"))
            .unwrap();
    session.forward(&queue, &foreign).unwrap();

    fixture
        .run_xamq_with_input("import copy", fixture.run_xamq("export original").assert_success())
        .assert_success();
    assert_eq!(list_messages(&copy, "q").len(), 9);
    assert_eq!(list_messages(&copy, "q"), list_messages(&original, "q"));
}

#[test]
fn import_restores_backlog_and_options_of_each_subscription() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("original");
    store.set_client_id("a/b").unwrap();
    let session = store.session(Mode::AutoAcknowledge).unwrap();
    for (subscription, selector) in [
        (Subscription::Durable("d".into()), Some("JMSPriority > 5")),
        (Subscription::SharedDurable("s".into()), None),
    ] {
        let options = ConsumerOptions {
            subscription,
            selector: selector.map(Into::into),
            no_local: selector.is_some(),
            ..ConsumerOptions::default()
        };
        session.consumer_with(&parse_destination("topic://t"), &options).unwrap();
    }
    fixture.run_xamq("send original topic://t low").assert_success();
    fixture.run_xamq("send original topic://t high --priority 9").assert_success();
    let exported = fixture.run_xamq("export original").assert_success();
    assert_eq!(exported.lines().count(), 5);
    fixture.run_xamq_with_input("import copy", &exported).assert_success();
    assert_eq!(fixture.run_xamq("export copy").assert_success(), exported);
    assert_eq!(fixture.run_xamq("receive copy subscription://a%2Fb/d").assert_success(), "high\n");
}

#[test]
fn import_accepts_crlf_byte_order_mark_and_blank_lines() {
    let fixture = CommandFixture::new();
    let file = format!("\u{feff}{MESSAGE_RECORD}\r\n\r\n \t\n{MESSAGE_RECORD}");
    assert_eq!(
        fixture.run_xamq_with_input("import data", file).assert_success(),
        "Imported 2 messages\n"
    );
    assert_eq!(fixture.run_xamq("browse data q").assert_success(), "a\na\n");
}

#[test]
fn import_accepts_alternative_value_notations() {
    let fixture = CommandFixture::new();
    let id = MessageId(7);
    let import_and_export = |store: &str, fields: &str| {
        fixture
            .run_xamq_with_input(&format!("import {store}"), format!("{{{fields}}}"))
            .assert_success();
        fixture.run_xamq(&format!("export {store}")).assert_success()
    };
    let expected = import_and_export(
        "canonical",
        &format!(
            r#""destination":"orders","id":"{id}","timestamp_ms":1700000000000,"priority":7,"#
        )
        .add(r#""persistent":true,"reply_to":"topic://r","properties":{"n":{"int":5}}"#),
    );
    assert!(expected.contains(r#""priority":7"#));
    let floats =
        format!(r#""destination":" orders ","id":" {id}","timestamp_ms":1.7e12,"priority":7.0,"#)
            .add(r#""persistent":1,"reply_to":" topic://r ","properties":{"n":{"int":5.0}}"#);
    let strings = format!(
        r#""destination":"orders\t","id":"{id}","timestamp_ms":"1700000000000","priority":" 7","#
    )
    .add(r#""persistent":"TRUE","reply_to":"topic://r","properties":{"n":{"int":"5 "}},"#)
    .add(r#""expiration_ms":"","sent_to":"","type":null"#);
    assert_eq!(import_and_export("floats", &floats), expected);
    assert_eq!(import_and_export("strings", &strings), expected);
}

#[test]
fn import_and_send_reject_cr_line_endings() {
    let fixture = CommandFixture::new();
    for arguments in ["import data", "send data q"] {
        fixture
            .run_xamq_with_input(arguments, format!("{MESSAGE_RECORD}\r{MESSAGE_RECORD}\r"))
            .assert_failure(2, "line 1: the lines end with CR");
    }
}

#[test]
fn import_rejects_times_in_microseconds_or_nanoseconds() {
    let (fixture, now) = (CommandFixture::new(), std::time::UNIX_EPOCH.elapsed().unwrap());
    for (time, unit) in [(now.as_micros(), "microseconds"), (now.as_nanos(), "nanoseconds")] {
        let line = format!(r#"{{"destination":"q","delivery_time_ms":{time}}}"#);
        fixture.run_xamq_with_input("import data", line).assert_failure(2, unit);
    }
}

#[test]
fn export_and_import_preserve_whitespace_around_names() {
    let fixture = CommandFixture::new();
    let (original, copy) = (fixture.connect_store("original"), fixture.connect_store("copy"));
    let (queue, reply_to) = (parse_destination(" a b "), parse_destination("topic://r\u{a0}"));
    let draft = Draft { reply_to: Some(&reply_to), ..Draft::text("a") };
    original.session(Mode::AutoAcknowledge).unwrap().send(&queue, &draft).unwrap();
    fixture
        .run_xamq_with_input("import copy", fixture.run_xamq("export original").assert_success())
        .assert_success();
    assert_eq!(list_messages(&copy, " a b ").len(), 1);
    assert_eq!(list_messages(&copy, " a b "), list_messages(&original, " a b "));
}

#[test]
fn flags_accept_alternative_notations_and_reject_surrounding_whitespace() {
    let fixture = CommandFixture::new();
    fixture
        .run_xamq("send data q a --priority 7.0 -p n:int=5.0 -p b:boolean=TRUE")
        .assert_success();
    let line = fixture.run_xamq("browse data q --json").assert_success();
    assert!(line.contains(r#""priority":7"#) && line.contains(r#"{"n":{"int":5},"b":true}"#));
    for arguments in [
        "send data q\r a",
        "send data q a --reply-to \tr",
        "send data q a -p n\t=1",
        "move data q r\r",
    ] {
        fixture.run_xamq(arguments).assert_failure(2, "starts or ends with whitespace");
    }
    fixture.run_xamq("send data q a -p n:int=1.000").assert_failure(2, "does not fit the type int");
}

#[test]
fn import_reports_invalid_line_and_creates_no_store() {
    let fixture = CommandFixture::new();
    for (line, expected_text) in [
        (r#"{"destination":"q","text":"a""#, "EOF"),
        (r#"{"destination":"q","txt":"a"}"#, "unknown field `txt`"),
        (r#"{"subscription":"subscription://c/d","text":"a"}"#, "unknown field `text`"),
        (r#"{"destination":"q","\u0064estination":"r"}"#, "duplicate field `destination`"),
        (r#"{"text":"a"}"#, "missing field `destination`"),
        (r#"{"destination":"q","text":"a","bytes":""}"#, "only one of"),
        (r#"{"destination":"q","bytes":"!"}"#, "expected padded standard base64 (nothing"),
        (r#"{"destination":"q","priority":10}"#, "priority"),
        (r#"{"destination":"q","map":{"n":{"int":1.5}}}"#, "type int"),
        (r#"{"subscription":"q","topic":"topic://t"}"#, "subscription://"),
        (r#"{"destination":"q","expiration_ms":9223372036854775808}"#, "out of range"),
        (r#"{"subscription":"q",}"#, "trailing comma"),
        (r#"{"destination":"q","priority":7.5}"#, "`priority`: expected an integer from 0 to 9"),
        (r#"{"destination":"q","persistent":"maybe"}"#, "`persistent`: expected true or false"),
        (r#"{"destination":"q","expiration_ms":1900000000}"#, "got 1900000000 (probably seconds)"),
        (r#"{"destination":"q","expiration_ms":60000}"#, "`expiration_ms`: expected milliseconds"),
        (r#"{"destination":"q","delivery_time_ms":5000}"#, "probably a duration"),
        (r#"{"destination":"q","timestamp_ms":1700000000}"#, "`timestamp_ms`: expected milli"),
        (r#"{"destination":"q","timestamp_ms":"2024-01-02"}"#, "`timestamp_ms`: expected milli"),
        (r#"{"destination":"queue://q "}"#, "`destination`: the name in"),
        (r#"{"destination":" "}"#, "missing field `destination`"),
        (r#"{"destination":"q","reply_to":"amqp://r"}"#, "`reply_to`: unknown kind"),
        (r#"{"destination":"q","id":7}"#, "`id`: a message id is"),
        (r#"{"destination":"q","correlation_id":7}"#, "`correlation_id`: invalid type"),
        (r#"{"destination":"q","text":7}"#, "`text`: invalid type"),
        (r#"{"destination":"q","properties":[]}"#, "`properties`: invalid type"),
        (r#"{"destination":"q","stream":[1,[]]}"#, "`stream`: index 1"),
        (r#"{"destination":"q","priority":1,"priority":2}"#, "duplicate field `priority`"),
        (r#"{"subscription":"subscription://c/d","topic":"topic://t","shared":2}"#, "`shared`"),
        ("[]", "one JSON object"),
    ] {
        let output = fixture.run_xamq_with_input(
            "import data",
            format!("{MESSAGE_RECORD}\n\n{line}\n{MESSAGE_RECORD}\n"),
        );
        output.assert_failure(2, "standard input, line 3: ");
        output.assert_failure(2, expected_text);
    }
    assert!(!fixture.get_path("data").exists());
}

#[test]
fn import_error_truncates_long_names() {
    let (fixture, name) = (CommandFixture::new(), "n".repeat(1000));
    for (line, expected_text) in [
        (r#"{"destination":"q","map":{"NAME":[]}}"#, r#"`map`: "NAME": expected"#),
        (r#"{"destination":"q","map":{"a":{"NAME":1}}}"#, r#"unknown type "NAME", expected"#),
        (r#"{"destination":"queue://NAME "}"#, r#"the name in "queue://NAME" starts"#),
    ] {
        let quoted_size = if line.contains("queue://") { 60 - "queue://".len() } else { 60 };
        fixture
            .run_xamq_with_input("import data", line.replace("NAME", &name))
            .assert_failure(2, &expected_text.replace("NAME", &name[..quoted_size]));
    }
}

#[test]
fn import_rolls_back_when_store_rejects_line() {
    let fixture = CommandFixture::new();
    let rejected_record = r#"{"destination":"temp-queue://gone","text":"a"}"#;
    let file = format!(
        "{SUBSCRIPTION_RECORD}\n{}{rejected_record}\n",
        format!("{MESSAGE_RECORD}\n").repeat(9000)
    );
    fixture.run_xamq_with_input("import data", &file).assert_failure(2, "line 9002:");
    let _owner = fixture.connect_store("data");
    fixture.run_xamq_with_input("import data", &file).assert_failure(2, "line 9002:");
    assert_eq!(fixture.run_xamq("export data").assert_success(), "");
}

#[test]
fn import_rejects_conflicting_subscription() {
    let fixture = CommandFixture::new();
    fixture.run_xamq_with_input("import data", SUBSCRIPTION_RECORD).assert_success();
    fixture.run_xamq("send data topic://t kept").assert_success();
    fixture.run_xamq_with_input("import data", SUBSCRIPTION_RECORD).assert_success();
    let other = SUBSCRIPTION_RECORD.replace("topic://t", "topic://u");
    fixture.run_xamq_with_input("import data", other).assert_failure(2, "another topic");
    assert_eq!(fixture.run_xamq("browse data subscription://c/d").assert_success(), "kept\n");
}
