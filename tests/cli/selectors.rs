//! Selectors on the message ids that the command prints.

use serde_json::Value;

use test_support::command::CommandFixture;

#[test]
fn selector_matches_printed_id_and_foreign_id() {
    let fixture = CommandFixture::new();
    let records = r#"{"destination":"q","foreign_id":"ID:host-1-1:1:1:1:1","text":"a"}
        {"destination":"q","foreign_id":"ID:host-1-1:1:1:1:2","text":"b"}
        {"destination":"q","foreign_id":"ID:host-1-1:1:1:1:3","text":"c"}"#;
    fixture.run_xamq_with_input("import data", records).assert_success();
    let printed = fixture.run_xamq("browse data q --json").assert_success();
    for (line, key) in printed.lines().skip(1).zip(["id", "foreign_id"]) {
        let record: Value = serde_json::from_str(line).unwrap();
        let id = record[key].as_str().unwrap();
        let output = fixture
            .run_xamq(&format!("move data q r --selector JMSMessageID='{id}'"))
            .assert_success();
        assert_eq!(output, "Moved 1 message\n");
    }
    assert_eq!(fixture.run_xamq("browse data r").assert_success(), "b\nc\n");
}
