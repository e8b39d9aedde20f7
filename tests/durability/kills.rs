//! Sends SIGKILL at random times, including during compaction and recovery.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;
use std::{env, thread};

use fastrand::Rng;
use xamq::Connection;

use crate::store::TestStore;
use test_support::child;
use test_support::ledger::Ledger;

const TEST: &str = "kills::kill_loses_no_commit_and_redelivers_no_consumed_message";
/// The prefix of each event line on the child's stdout, which the test harness also writes to.
const EVENT_PREFIX: char = '@';

fn encode_hex(value: &impl serde::Serialize) -> String {
    hex::encode(postcard::to_stdvec(value).unwrap())
}

fn decode_hex<T: serde::de::DeserializeOwned>(text: &str) -> T {
    postcard::from_bytes(&hex::decode(text).unwrap()).unwrap()
}

/// Runs the ledger workload that `argument` encodes. Without a ledger, reopens the store in a loop.
fn run_child_workload(argument: &str) -> ! {
    let (url, ledger, seed): (String, Option<Ledger>, u32) = decode_hex(argument);
    println!("{EVENT_PREFIX}");
    loop {
        let connection = Connection::connect(&url).unwrap();
        if let Some(ledger) = &ledger {
            let report = |event| println!("{EVENT_PREFIX}{}", encode_hex(&event));
            panic!("{}", ledger.run_workload(&connection, seed.into(), &report));
        }
    }
}

/// Starts a child, kills it up to 5 ms after `event_count` events, and records all its events in
/// `ledger`.
fn run_and_kill_child(
    store: &TestStore,
    ledger: &mut Ledger,
    event_count: usize,
    random: &mut Rng,
) {
    let argument = (store.get_url(), (event_count > 0).then_some(&*ledger), random.u32(..));
    let mut command = child::create_test_command(TEST, &encode_hex(&argument));
    let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(process.stdout.take().unwrap()).lines();
    let event_lines =
        lines.filter_map(|line| Some(line.unwrap().split_once(EVENT_PREFIX)?.1.to_string()));
    for (index, report) in event_lines.enumerate() {
        if index == event_count {
            thread::sleep(Duration::from_micros(random.u64(..5000)));
            process.kill().unwrap();
        }
        if index > 0 {
            ledger.record_event(decode_hex(&report));
        }
    }
    assert_eq!(process.wait().unwrap().signal(), Some(libc::SIGKILL));
}

#[test]
fn kill_loses_no_commit_and_redelivers_no_consumed_message() {
    if let Some(argument) = child::get_child_argument() {
        run_child_workload(&argument);
    }
    let kill_count = env::var("XAMQ_KILLS").map_or(30, |text| text.parse().unwrap());
    let (store, mut random) = (TestStore::new(), Rng::with_seed(1));
    let mut ledger = Ledger::initialize_store(&store.connect());
    for round in 0..kill_count {
        run_and_kill_child(&store, &mut ledger, random.usize(1..600), &mut random);
        if round % 3 == 0 {
            run_and_kill_child(&store, &mut ledger, 0, &mut random);
        }
        assert_eq!(xamq::check(store.path(), drop).unwrap().faults, []);
        ledger.verify_store(&store.connect());
    }
    let consumed = ledger.consumed_count;
    println!("{kill_count} kills during the workload; {consumed} messages were consumed");
}
