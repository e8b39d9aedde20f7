//! Tests of `xamq move`.

use std::time::Duration;

use xamq::Mode;

use test_support::command::{CommandFixture, browse_texts};
use test_support::sample::parse_destination;

#[test]
fn move_requeues_dead_letters_without_dead_letter_properties() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data?max_deliveries=1");
    fixture.run_xamq("send data q a b -p own=1").assert_success();
    let session = store.session(Mode::Transacted).unwrap();
    let consumer = session.consumer(&parse_destination("q")).unwrap();
    while consumer.receive(Some(Duration::ZERO)).unwrap().is_some() {}
    session.rollback().unwrap();
    assert_eq!(browse_texts(&store, "DLQ.q"), ["a", "b"]);
    assert_eq!(fixture.run_xamq("move data DLQ.q").assert_success(), "Moved 2 messages\n");
    assert_eq!(browse_texts(&store, "q"), ["a", "b"]);
    let lines = fixture.run_xamq("browse data q --json").assert_success();
    assert_eq!(lines.matches(r#""properties":{"own":"1"}"#).count(), 2);
}

#[test]
fn move_applies_selector_and_count() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q a b c -p k=1").assert_success();
    fixture.run_xamq("send data q d").assert_success();
    fixture.run_xamq("move data q r --count 2 --selector k='1'").assert_success();
    assert_eq!(fixture.run_xamq("browse data r").assert_success(), "a\nb\n");
    assert_eq!(fixture.run_xamq("browse data q").assert_success(), "c\nd\n");
}

#[test]
fn move_rejects_target_equal_to_source() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q a").assert_success();
    for command in ["move data q", "move data q q", "move data q --to ./data/"] {
        fixture.run_xamq(command).assert_failure(2, "specify a TARGET");
    }
}

#[test]
fn move_rejects_url_as_target_destination() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q a").assert_success();
    fixture.run_xamq("move data q ./other").assert_failure(2, "put --to");
    fixture.run_xamq("move data q --to mem:other").assert_failure(2, "mem:");
    fixture.run_xamq("move data q queue://./other").assert_success();
    assert_eq!(fixture.run_xamq("browse data ./other").assert_success(), "a\n");
}

#[test]
fn rejected_move_does_not_increment_delivery_count() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data?max_deliveries=1");
    fixture.run_xamq("send data q a b").assert_success();
    for target_flag in ["", " --to other"] {
        fixture
            .run_xamq(&format!("move data q temp-queue://gone{target_flag}"))
            .assert_failure(2, "0 messages moved");
        assert_eq!(browse_texts(&store, "q"), ["a", "b"]);
    }
}

#[test]
fn import_and_move_into_stopped_store_make_messages_persistent() {
    let fixture = CommandFixture::new();
    let _owner = fixture.connect_store("old");
    let flags = "--non-persistent --reply-to r --ttl 1h -p k=1";
    fixture.run_xamq(&format!("send old q a {flags}")).assert_success();
    let exported = fixture.run_xamq("export old").assert_success();
    fixture.run_xamq_with_input("import imported", &exported).assert_failure(0, "made persistent");
    fixture.run_xamq("move old q --to moved").assert_failure(0, "made persistent");
    let expected = exported.replace(r#""persistent":false"#, r#""persistent":true"#);
    assert_eq!(fixture.run_xamq("export imported").assert_success(), expected);
    assert_eq!(fixture.run_xamq("export moved").assert_success(), expected);
}

#[test]
fn move_between_stores_preserves_ids_and_headers() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send old q a b --ttl 1h -p k:short=1").assert_success();
    let before = fixture.run_xamq("export old").assert_success();
    let (_server, address) = fixture.spawn_server("new");
    fixture.run_xamq(&format!("move old q --to {address}")).assert_success();
    assert_eq!(fixture.run_xamq("export new").assert_success(), before);
    assert_eq!(fixture.run_xamq("export old").assert_success(), "");
}
