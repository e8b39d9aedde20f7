//! The `--json` keys and values, the export format and the metric names. Scripts depend on these,
//! so a rename in the library must not change them.

use std::fs;

use serde_json::{Value, json};

use test_support::activemq::{Broker, create_broker_directory};
use test_support::command::{CommandFixture, prepare_branch};

const SUBSCRIPTION_RECORD: &str = concat!(
    r#"{"subscription":"subscription://c/d","topic":"topic://t","#,
    r#""selector":"n > 1","no_local":true,"shared":false}"#
);

/// Runs `arguments` with `--json`, and parses the standard output as one value.
fn run_json(fixture: &CommandFixture, arguments: &str) -> Value {
    serde_json::from_str(&fixture.run_xamq(&format!("{arguments} --json")).stdout).unwrap()
}

/// Returns the keys of `object` in alphabetical order, separated by spaces.
fn list_keys(object: &Value) -> String {
    let mut keys: Vec<_> = object.as_object().unwrap().keys().map(String::as_str).collect();
    keys.sort_unstable();
    keys.join(" ")
}

#[test]
fn command_summaries_have_documented_keys() {
    let fixture = CommandFixture::new();
    assert_eq!(run_json(&fixture, "send data q a"), json!({"sent": 1}));
    assert_eq!(run_json(&fixture, "move data q r"), json!({"moved": 1}));
    assert_eq!(run_json(&fixture, "purge data r"), json!({"purged": 1}));
    assert_eq!(run_json(&fixture, "delete data r"), json!({"deleted": "queue://r"}));
    assert_eq!(run_json(&fixture, "backup data copy"), json!({"backed_up": "copy"}));
    fs::write(fixture.get_path("input"), SUBSCRIPTION_RECORD).unwrap();
    let expected = json!({"imported": 0, "new_subscriptions": ["subscription://c/d"]});
    assert_eq!(run_json(&fixture, "import data input"), expected);
    let mut server =
        fixture.spawn_xamq("serve data --listen tcp://127.0.0.1:0 --metrics 127.0.0.1:0 --json");
    let addresses: Value = serde_json::from_str(&server.read_line()).unwrap();
    assert_eq!(list_keys(&addresses), "listen metrics");
    assert!(addresses["listen"].as_str().unwrap().starts_with("tcp://127.0.0.1:"));
    assert!(addresses["metrics"].as_str().unwrap().ends_with("/metrics"));
}

#[test]
fn stat_has_documented_keys() {
    let fixture = CommandFixture::new();
    fixture.run_xamq_with_input("import data", SUBSCRIPTION_RECORD).assert_success();
    fixture.run_xamq("send data q a").assert_success();
    let statistics = run_json(&fixture, "stat data q");
    assert_eq!(list_keys(&statistics), "destinations disk memory_bytes prepared_branches");
    let disk_keys = list_keys(&statistics["disk"]);
    assert_eq!(disk_keys, "prepared_bytes queued_bytes spare_bytes total_bytes");
    assert_eq!(
        list_keys(&statistics["destinations"][0]),
        "consumed consumers dead_lettered delayed depth destination dropped enqueued expired \
         in_flight oldest_timestamp_ms size_bytes subscription"
    );
    let row = &run_json(&fixture, "stat data subscription://c/d")["destinations"][0];
    assert_eq!(row["subscription"], serde_json::from_str::<Value>(SUBSCRIPTION_RECORD).unwrap());
    assert_eq!(row["oldest_timestamp_ms"], Value::Null);
}

#[test]
fn xa_commands_have_documented_keys_and_states() {
    let fixture = CommandFixture::new();
    for (command, key, state) in
        [("commit", "committed", "forced_commit"), ("rollback", "rolled_back", "forced_rollback")]
    {
        let xid = prepare_branch(&fixture.connect_store("data"), "a");
        let branch = run_json(&fixture, "xa list data");
        assert_eq!(list_keys(&branch), "prepared_at_ms receives sends state xid");
        assert_eq!([&branch["xid"], &branch["state"]], ["7:61:62", "prepared"]);
        assert_eq!([&branch["sends"], &branch["receives"]], [&json!({"queue://q": 1}), &json!({})]);
        assert_eq!(run_json(&fixture, &format!("xa {command} data {xid}")), json!({key: xid}));
        assert_eq!(run_json(&fixture, "xa list data")["state"], state);
        assert_eq!(run_json(&fixture, &format!("xa forget data {xid}")), json!({"forgotten": xid}));
    }
}

#[test]
fn xa_commands_on_activemq_report_only_xid() {
    let mut broker = Broker::start("classic", &create_broker_directory("json-output"));
    let (fixture, url) =
        (CommandFixture::new(), format!("tcp://127.0.0.1:{}", broker.wait_for_ports()[0]));
    let xid = prepare_branch(&xamq::Connection::connect(&url).unwrap(), "a");
    assert_eq!(run_json(&fixture, &format!("xa list {url}")), json!({"xid": "7:61:62"}));
    assert_eq!(run_json(&fixture, &format!("xa commit {url} {xid}")), json!({"committed": xid}));
}

#[test]
fn check_and_salvage_have_documented_keys() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q first corrupt last").assert_success();
    assert_eq!(run_json(&fixture, "salvage data intact")["may_reappear"], json!({}));
    let path = fixture.get_path("data/0000000000000000.segment");
    let mut bytes = fs::read(&path).unwrap();
    let offset = bytes.windows(7).position(|window| window == b"corrupt").unwrap();
    bytes[offset] ^= 1;
    fs::write(&path, &bytes).unwrap();

    let report = run_json(&fixture, "check data");
    assert_eq!(list_keys(&report), "checked_bytes faults records repairable");
    assert_eq!(list_keys(&report["faults"][0]), "description file offset");
    let report = run_json(&fixture, "salvage data new");
    assert_eq!(
        list_keys(&report),
        "doubtful_branches faults kept_branches kept_messages kept_subscriptions lost_messages \
         lost_records may_reappear"
    );
    let lost_message_keys = list_keys(&report["lost_messages"][0]);
    assert_eq!(lost_message_keys, "branch destination file offset size_bytes");
}

#[test]
fn export_import_browse_and_receive_use_documented_record_format() {
    let fixture = CommandFixture::new();
    let _owner = fixture.connect_store("data");
    let id = xamq::MessageId(7);
    let required =
        format!(r#"{{"destination":"queue://q","id":"{id}","timestamp_ms":1700000000000"#);
    let headers = concat!(
        r#""expiration_ms":4000000000000,"delivery_time_ms":1700000000001,"persistent":false,"#,
        r#""priority":9,"delivery_count":1,"sent_to":"topic://t","foreign_id":"ID:f","#,
        r#""correlation_id":"c","type":"t","reply_to":"queue://r","properties":{"p":1}"#
    );
    let values = concat!(
        r#"null,true,"t",1,1.5,{"byte":1},{"short":1},{"int":1},{"float":1.5},{"char":65},"#,
        r#"{"bytes":"AQ=="},{"double":"NaN"}"#
    );
    let stream = format!(r#""stream":[{values}]"#);
    let mut records = format!("{required},{headers}}}\n");
    let defaults = r#""persistent":true,"priority":4,"delivery_count":1"#;
    for body in [
        r#""text":"a""#,
        r#""text":null"#,
        r#""bytes":"AQ==""#,
        r#""object":"AQ==""#,
        r#""map":{"k":"v"}"#,
        &stream,
    ] {
        records += &format!("{required},{defaults},{body}}}\n");
    }
    fixture
        .run_xamq_with_input("import data", format!("{records}{SUBSCRIPTION_RECORD}"))
        .assert_success();
    assert_eq!(
        fixture.run_xamq("export data").assert_success(),
        format!("{records}{SUBSCRIPTION_RECORD}\n")
    );
    assert_eq!(fixture.run_xamq("browse data q --json").assert_success(), records);
    assert_eq!(fixture.run_xamq("receive data q --json").assert_success(), records);
}

#[test]
fn metrics_have_stable_names_and_types() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q a").assert_success();
    let page = fixture.run_xamq("stat data --prometheus").assert_success();
    let families = page.lines().filter_map(|line| line.strip_prefix("# TYPE xamq_"));
    assert_eq!(
        families.collect::<Vec<_>>().join(", "),
        "depth gauge, delayed gauge, in_flight gauge, size_bytes gauge, consumers gauge, \
         oldest_age_seconds gauge, enqueued_total counter, consumed_total counter, \
         expired_total counter, dead_lettered_total counter, dropped_total counter, \
         disk_bytes gauge, disk_queued_bytes gauge, disk_prepared_bytes gauge, \
         disk_spare_bytes gauge, memory_bytes gauge, prepared_branches gauge, \
         oldest_branch_age_seconds gauge"
    );
    assert!(page.contains("\nxamq_depth{destination=\"queue://q\"} 1\n"));
}
