//! Stores that earlier versions wrote, which every later version must open. `make fixture
//! NAME=format-2` adds a fixture.

use std::path::Path;
use std::{env, fs};

use xamq::xa::{Phases, XaCode};
use xamq::{Connection, Delivery, Value};

use crate::store::TestStore;
use test_support::sample::{self, create_xid, parse_destination};

fn copy_files(from: &Path, to: &Path) {
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}

/// Asserts that the store in `original` contains the sample data. Opens a copy, since opening
/// modifies a store.
fn assert_contains_sample(original: &Path) {
    let report = xamq::check(original, drop).unwrap();
    assert_eq!((report.faults, report.repairable), (vec![], vec![]));
    let store = TestStore::new();
    copy_files(original, store.path());
    let connection = store.connect();
    let texts = sample::list_texts_by_destination(&connection).unwrap();
    assert_eq!(texts["queue://orders"], ["held", "queued", "delayed"]);
    assert_eq!(texts["queue://replies"], ["forced"]);
    assert_eq!(texts["queue://DLQ.poison"], ["dead"]);
    assert_eq!(texts["subscription:///audit"], ["published"]);
    assert_eq!(texts.len(), 4);

    let contents =
        |name| Vec::from_iter(connection.contents(&parse_destination(name)).unwrap().flatten());
    let Delivery { message, .. } = &contents("DLQ.poison")[0];
    let reason = message.properties().get("JMS_xamq_DeadLetterReason");
    assert_eq!(reason, Some(Value::Text("max_deliveries")));
    let orders = contents("orders");
    let (held, delayed) = (&orders[0], &orders[2].message);
    assert_eq!(held.delivery_count, 2);
    assert_eq!((delayed.priority(), delayed.correlation_id()), (1, Some("request")));
    assert_eq!(delayed.properties().get("amount"), Some(Value::Long(12)));
    let statistics = connection.statistics().unwrap();
    let row = |name| statistics.of(&parse_destination(name)).unwrap();
    assert_eq!((row("orders").delayed, row("orders").in_flight), (1, 1));
    let (topic, options) = row("subscription:///audit").subscription.as_ref().unwrap();
    assert_eq!((topic.name(), options.selector.as_deref()), ("prices", Some("amount > 10")));

    assert_eq!(connection.xa_recover().unwrap(), [create_xid("forced"), create_xid("prepared")]);
    let heuristic = connection.xa_rollback(&create_xid("forced")).unwrap_err();
    assert_eq!(heuristic.code(), XaCode::HeuristicCommit);
    connection.xa_commit(&create_xid("prepared"), Phases::Two).unwrap();
    let texts = sample::list_texts_by_destination(&connection).unwrap();
    assert_eq!(texts["queue://orders"], ["queued", "delayed"]);
    assert_eq!(texts["queue://replies"], ["forced", "prepared"]);
}

#[test]
fn format_1_fixture_opens() {
    assert_contains_sample(Path::new("tests/durability/fixtures/format-1"));
}

#[test]
fn this_version_writes_valid_fixture() {
    let store = TestStore::new();
    let path = store.path().display();
    // The minimum quota has the smallest segments, so that some become full and get a segment
    // index.
    let url = format!("file:{path}?max_deliveries=2&max_disk_bytes=1048576");
    sample::populate_store(&Connection::connect(&url).unwrap());
    assert_contains_sample(store.path());
    if let Some(target) = env::var_os("XAMQ_FIXTURE") {
        fs::create_dir(&target).unwrap();
        copy_files(store.path(), target.as_ref());
    }
}
