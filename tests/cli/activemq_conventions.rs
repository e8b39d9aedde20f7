//! ActiveMQ's scheduling properties and destination options, used through the command.

use std::time::Duration;

use xamq::Mode;

use test_support::command::{CommandFixture, browse_texts, get_statistic};
use test_support::sample::parse_destination;

#[test]
fn send_and_import_apply_scheduled_delay_property() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data");
    fixture.run_xamq("send data q a -p AMQ_SCHEDULED_DELAY=3600000").assert_success();
    let line = r#"{"destination":"q","text":"b","properties":{"AMQ_SCHEDULED_DELAY":3600000}}"#;
    fixture.run_xamq_with_input("import data", line).assert_success();
    assert_eq!(get_statistic(&store, "q", |row| row.depth), 2);
    assert_eq!(fixture.run_xamq("browse data q").assert_success(), "");
}

#[test]
fn send_rejects_unsupported_properties_by_name() {
    let fixture = CommandFixture::new();
    for name in ["AMQ_SCHEDULED_REPEAT", "_AMQ_DUPL_ID"] {
        let output = fixture.run_xamq(&format!("send data q a -p {name}=2"));
        assert!(output.status != Some(0) && output.stderr.contains(name), "{}", output.stderr);
    }
    assert_eq!(fixture.run_xamq("browse data q").assert_success(), "");
}

#[test]
fn move_empties_queue_with_option_syntax_in_name() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data");
    fixture.run_xamq("send data q?consumer.prefetchSize=0? a").assert_success();
    assert_eq!(get_statistic(&store, "q?consumer.prefetchSize=0", |row| row.depth), 1);
    let self_move = fixture.run_xamq("move data q?consumer.prefetchSize=0 q");
    assert!(self_move.stderr.contains("other than the source"), "{}", self_move.stderr);
    assert_eq!(
        fixture.run_xamq("move data q?consumer.prefetchSize=0? q").assert_success(),
        "Moved 1 message\n"
    );
    assert_eq!(browse_texts(&store, "q"), ["a"]);
}

#[test]
fn import_restores_names_with_option_syntax() {
    let fixture = CommandFixture::new();
    fixture
        .run_xamq("send data q?consumer.prefetchSize=0? a --reply-to r?consumer.noLocal=true?")
        .assert_success();
    let subscription = "--client-id shop --durable all --timeout 0s";
    fixture
        .run_xamq(&format!("receive data topic://t?consumer.noLocal=true? {subscription}"))
        .assert_success();
    fixture.run_xamq("send data topic://t?consumer.noLocal=true? b").assert_success();
    let exported = fixture.run_xamq("export data").assert_success();
    fixture.run_xamq_with_input("import copy", &exported).assert_success();
    assert_eq!(fixture.run_xamq("browse copy q?consumer.prefetchSize=0?").assert_success(), "a\n");
    assert_eq!(fixture.run_xamq("export copy").assert_success(), exported);
}

#[test]
fn move_requeues_dead_letter_to_queue_with_option_syntax_in_name() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data?max_deliveries=1");
    fixture.run_xamq("send data q?consumer.prefetchSize=0? a").assert_success();
    let session = store.session(Mode::Transacted).unwrap();
    let consumer = session.consumer(&parse_destination("q?consumer.prefetchSize=0?")).unwrap();
    assert!(consumer.receive(Some(Duration::ZERO)).unwrap().is_some());
    session.rollback().unwrap();
    let moved =
        fixture.run_xamq("move data DLQ.q?consumer.prefetchSize=0? --count 1 --timeout 60s");
    assert_eq!(moved.assert_success(), "Moved 1 message\n");
    assert_eq!(get_statistic(&store, "q?consumer.prefetchSize=0", |row| row.depth), 1);
}

#[test]
fn json_addresses_resolve_to_queues_with_option_syntax_in_name() {
    let fixture = CommandFixture::new();
    fixture
        .run_xamq("send data q?consumer.prefetchSize=0? a --reply-to r?consumer.prefetchSize=0?")
        .assert_success();
    let line = fixture.run_xamq("receive data q?consumer.prefetchSize=0? --json").assert_success();
    let message: serde_json::Value = serde_json::from_str(&line).unwrap();
    fixture
        .run_xamq(&format!("send data {} b", message["reply_to"].as_str().unwrap()))
        .assert_success();
    assert_eq!(fixture.run_xamq("browse data r?consumer.prefetchSize=0?").assert_success(), "b\n");
    fixture.run_xamq_with_input("import data", &line).assert_success();
    assert_eq!(
        fixture.run_xamq("browse data q?consumer.prefetchSize=0? --json").assert_success(),
        line
    );
}

#[test]
fn unsupported_scheduling_property_name_is_escaped_in_error() {
    let fixture = CommandFixture::new();
    let record = r#"{"destination":"q","properties":{"AMQ_SCHEDULED_A\nB":1}}"#;
    std::fs::write(fixture.get_path("input"), record).unwrap();
    fixture.run_xamq("import data input").assert_failure(1, r#"property "AMQ_SCHEDULED_A\nB" is"#);
}
