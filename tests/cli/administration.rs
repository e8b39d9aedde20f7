//! `stat`, `purge`, `delete`, `xa`, `backup`, `check`, `salvage` and `completions`.

use serde_json::Value;
use xamq::Mode;
use xamq::xa::{Phases, XaCode};

use test_support::command::{CommandFixture, browse_texts, prepare_branch};
use test_support::sample::parse_destination;
use test_support::waiting::wait_until;

#[test]
fn read_and_maintenance_commands_do_not_create_store() {
    let fixture = CommandFixture::new();
    std::fs::create_dir(fixture.get_path("empty")).unwrap();
    for path in ["typo", "empty"] {
        for command in [
            "stat @",
            "browse @ q",
            "receive @ q",
            "export @",
            "purge @ q",
            "delete @ q",
            "xa list @",
            "backup @ copy",
            "check @",
            "salvage @ copy",
            "move @ q --to other",
        ] {
            let output = fixture.run_xamq(&command.replace('@', path));
            output.assert_failure(2, path);
        }
    }
    let count_entries = |name| std::fs::read_dir(fixture.get_path(name)).unwrap().count();
    assert_eq!((count_entries("."), count_entries("empty")), (1, 0));
}

#[test]
fn stat_reports_same_values_as_json_prometheus_and_table() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data");
    prepare_branch(&store, "doubt");
    fixture.run_xamq("send data a\"b\\c 1 2 3").assert_success();
    fixture.run_xamq("receive data a\"b\\c -n 1").assert_success();
    let json: Value =
        serde_json::from_str(&fixture.run_xamq("stat data a\"b\\c --json").assert_success())
            .unwrap();
    let row = &json["destinations"][0];
    assert_eq!([&row["depth"], &row["consumed"]], [2, 1]);
    assert_eq!(json["prepared_branches"], 1);
    let page = fixture.run_xamq("stat data --prometheus").assert_success();
    assert!(page.contains("\nxamq_depth{destination=\"queue://a\\\"b\\\\c\"} 2\n"));
    assert!(page.contains("\n# TYPE xamq_consumed_total counter\n"));
    assert!(page.contains("\nxamq_prepared_branches 1\n"));
    let table = fixture.run_xamq("stat data a\"b\\c").assert_success();
    let cells: Vec<_> = table.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(cells[..2], ["queue://a\"b\\c", "2"]);
}

#[test]
fn stat_watch_reports_depth_changes() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q a").assert_success();
    let mut watch_process = fixture.spawn_xamq("stat data --watch --interval 20ms --json");
    assert!(watch_process.read_line().contains(r#""depth":1,"#));
    fixture.run_xamq("send data q b").assert_success();
    while !watch_process.read_line().contains(r#""depth":2,"#) {}
}

#[test]
fn purge_empties_queue_and_delete_removes_queue() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q a b").assert_success();
    assert_eq!(fixture.run_xamq("purge data q --json").assert_success(), "{\"purged\":2}\n");
    assert_eq!(fixture.run_xamq("browse data q").assert_success(), "");
    fixture.run_xamq("send data q c").assert_success();
    fixture.run_xamq("delete data q").assert_success();
    assert!(!fixture.run_xamq("stat data").assert_success().contains("queue://q"));
}

#[test]
fn xa_commit_and_rollback_record_heuristic_outcomes() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data");
    let (committed, rolled_back) =
        (prepare_branch(&store, "committed"), prepare_branch(&store, "rolled_back"));
    let list = fixture.run_xamq("xa list data").assert_success();
    assert!(list.contains(&committed.to_string()) && list.contains("queue://q (1)"));
    fixture.run_xamq(&format!("xa commit data {committed}")).assert_success();
    fixture.run_xamq(&format!("xa rollback data {rolled_back}")).assert_success();
    assert_eq!(browse_texts(&store, "q"), ["committed"]);
    let commit_error = store.xa_commit(&rolled_back, Phases::Two).unwrap_err();
    assert_eq!(commit_error.code(), XaCode::HeuristicRollback);
    assert!(fixture.run_xamq("xa list data").assert_success().contains("forced commit"));
    fixture.run_xamq(&format!("xa forget data {committed}")).assert_success();
    assert_eq!(store.xa_recover().unwrap(), [rolled_back]);
    fixture.run_xamq(&format!("xa commit data {committed}")).assert_failure(2, "branch");
    fixture
        .run_xamq("xa commit data nonsense")
        .assert_failure(2, "an Xid must be FORMAT:GTRID:BQUAL");
}

#[test]
fn store_warnings_are_written_to_stderr() {
    let fixture = CommandFixture::new();
    let xid = prepare_branch(&fixture.connect_store("data"), "doubt");
    fixture
        .run_xamq(&format!("xa rollback data {xid}"))
        .assert_failure(0, "xamq: an operator forced branch");
}

#[test]
fn browse_of_stopped_store_creates_no_dead_letters() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q redelivered").assert_success();
    let store = fixture.connect_store("data?max_deliveries=0");
    let session = store.session(Mode::Transacted).unwrap();
    let consumer = session.consumer(&parse_destination("q")).unwrap();
    for _ in 0..12 {
        consumer.receive(None).unwrap();
        session.rollback().unwrap();
    }
    store.close();
    drop((consumer, session, store));
    assert_eq!(fixture.run_xamq("browse data q").assert_success(), "redelivered\n");
    let limited_store = fixture.connect_store("data");
    wait_until(|| browse_texts(&limited_store, "DLQ.q") == ["redelivered"]);
}

#[test]
fn backup_of_running_store_opens_with_messages_and_branches() {
    let fixture = CommandFixture::new();
    let store = fixture.connect_store("data");
    let xid = prepare_branch(&store, "doubt");
    fixture.run_xamq("send data q a").assert_success();
    fixture.run_xamq("backup data copy").assert_success();
    fixture.run_xamq("send data q b").assert_success();
    assert_eq!(fixture.run_xamq("browse copy q").assert_success(), "a\n");
    assert_eq!(fixture.connect_store("copy").xa_recover().unwrap(), [xid]);
}

#[test]
fn backup_and_salvage_reject_source_as_target() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q a").assert_success();
    fixture.run_xamq("backup data data").assert_failure(2, "is not empty");
    fixture.run_xamq("salvage data data").assert_failure(2, "is not empty");
    assert_eq!(fixture.run_xamq("browse data q").assert_success(), "a\n");
}

#[test]
fn check_locates_corruption_and_salvage_lists_lost_messages() {
    let fixture = CommandFixture::new();
    fixture.run_xamq("send data q first broken last").assert_success();
    assert!(fixture.run_xamq("check data").assert_success().contains("is sound"));
    let segment = "0000000000000000.segment";
    let path = fixture.get_path("data").join(segment);
    let mut bytes = std::fs::read(&path).unwrap();
    let offset = bytes.windows(6).position(|window| window == b"broken").unwrap();
    bytes[offset] ^= 1;
    std::fs::write(&path, &bytes).unwrap();

    fixture.run_xamq("browse data q").assert_failure(6, segment);
    let check_output = fixture.run_xamq("check data");
    check_output.assert_failure(6, "xamq salvage");
    assert!(check_output.stdout.starts_with(&format!("Damaged: {segment} at offset ")));
    let json: Value = serde_json::from_str(&fixture.run_xamq("check data --json").stdout).unwrap();
    assert_eq!(json["faults"][0]["file"], segment);

    let listing = fixture.run_xamq("salvage data new").assert_success();
    assert!(listing.contains(&format!(" B for queue://q, in {segment} at offset ")));
    assert_eq!(fixture.run_xamq("browse new q").assert_success(), "first\nlast\n");
    fixture.run_xamq("salvage data new").assert_failure(2, "not empty");
    let json: Value =
        serde_json::from_str(&fixture.run_xamq("salvage data other --json").assert_success())
            .unwrap();
    assert_eq!(json["lost_messages"][0]["destination"], "queue://q");
    assert_eq!(std::fs::read(&path).unwrap(), bytes);
    fixture.run_xamq("check mem:data").assert_failure(2, "directory");
}

#[test]
fn completion_script_loads_in_bash() {
    let fixture = CommandFixture::new();
    let script = fixture.run_xamq("completions bash").assert_success() + "complete -p xamq\n";
    let loaded = test_support::command::run_with_input(
        &mut fixture.create_command("bash"),
        script.as_bytes(),
    );
    assert!(loaded.assert_success().contains("-F _xamq"));
}
