//! Tests that lazy acknowledgements survive a kill.

use std::{fs, process};

use xamq::{Connection, Handover, Mode};

use crate::store::{TestStore, drain_queue, send_numbers};
use test_support::child;
use test_support::sample::parse_destination;

const EXIT_CODE: i32 = 9;

fn acknowledge_and_exit(url: &str, mode: Mode, handover: Handover, count: usize) -> ! {
    let connection = Connection::connect(url).unwrap();
    let session = connection.session(mode).unwrap();
    let consumer = session.consumer(&parse_destination("numbers")).unwrap();
    for _ in 0..count {
        consumer.receive_with(handover, None).unwrap().unwrap();
        if handover == Handover::Provisional {
            session.acknowledge().unwrap();
        }
    }
    // Like a kill, `process::exit` runs no destructors.
    process::exit(EXIT_CODE)
}

#[test]
fn acknowledged_message_is_not_redelivered_after_kill() {
    const TEST: &str = "acknowledgements::acknowledged_message_is_not_redelivered_after_kill";
    // With `QUOTA_BYTES`, the delivery count file has fewer than 5000 slots.
    let cases = [
        (Mode::DupsOkAcknowledge, Handover::Final, 5000),
        (Mode::DupsOkAcknowledge, Handover::Provisional, 5000),
        (Mode::AutoAcknowledge, Handover::Final, 3),
    ];
    if let Some((index, url)) =
        child::get_child_argument().as_ref().and_then(|it| it.split_once(' '))
    {
        let (mode, handover, count) = cases[index.parse::<usize>().unwrap()];
        acknowledge_and_exit(url, mode, handover, count);
    }
    for (index, (.., count)) in cases.into_iter().enumerate() {
        let store = TestStore::new();
        send_numbers(&store.connect(), "numbers", count + 1);
        let output = child::create_test_command(TEST, &format!("{index} {}", store.get_url()))
            .output()
            .unwrap();
        assert_eq!(output.status.code(), Some(EXIT_CODE));
        // The first recovery moves the acknowledgements from the side file to the log.
        drop(store.connect());
        fs::remove_file(store.path().join("xamq.deliveries")).unwrap();
        assert_eq!(drain_queue(&store.connect(), "numbers"), [(count, 1)]);
    }
}
