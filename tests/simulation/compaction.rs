//! Tests of compaction in stores where it cannot free space.

use std::thread;
use std::time::Duration;

use xamq::{ConsumerOptions, Draft, ErrorKind, Mode, Subscription};

use crate::corruption::corrupt_text;
use crate::disk::SimulatedDisk;
use crate::open_store::OpenStore;
use test_support::sample::parse_destination;

#[test]
fn full_store_with_corrupt_message_can_be_drained_and_purged() {
    for time_to_live in [None, Some(Duration::from_millis(50))] {
        let (disk, corrupt_queue, valid_queue) =
            (SimulatedDisk::new(0), parse_destination("corrupt"), parse_destination("valid"));
        let store = OpenStore::new(&disk);
        let session = store.connection.session(Mode::AutoAcknowledge).unwrap();
        session.send(&corrupt_queue, &Draft { time_to_live, ..Draft::text("corrupted") }).unwrap();
        let filler = Draft::bytes(&[0; 3000]);
        let sent_count = (0..).take_while(|_| session.send(&valid_queue, &filler).is_ok()).count();
        drop((session, store));
        thread::sleep(time_to_live.unwrap_or_default());

        let store = OpenStore::new(&SimulatedDisk::from_files(
            &corrupt_text(&disk.copy_files(), "corrupted").0,
        ));
        store.broker.run_tick().unwrap();
        let session = store.connection.session(Mode::DupsOkAcknowledge).unwrap();
        let consumer = session.consumer(&valid_queue).unwrap();
        (0..sent_count)
            .for_each(|_| assert!(consumer.receive(Some(Duration::ZERO)).unwrap().is_some()));
        let error = (0..100).find_map(|_| session.send(&valid_queue, &filler).err());
        assert_eq!(error.unwrap().kind(), ErrorKind::Full);
        assert_eq!(store.connection.purge(&corrupt_queue).unwrap(), 1);
        (0..100).for_each(|_| _ = session.send(&valid_queue, &filler).unwrap());
    }
}

#[test]
fn compaction_terminates_on_log_of_only_subscriptions() {
    let disk = SimulatedDisk::new(0);
    let store = OpenStore::new(&disk);
    let session = store.connection.session(Mode::AutoAcknowledge).unwrap();
    for number in 0..60 {
        let options = ConsumerOptions {
            selector: Some(format!("name = '{}'", "x".repeat(10_000))),
            subscription: Subscription::SharedDurable(number.to_string()),
            ..Default::default()
        };
        session.consumer_with(&parse_destination("topic://news"), &options).unwrap();
    }
    (0..2).for_each(|_| store.broker.run_maintenance().unwrap());
    let before = disk.copy_files();
    store.broker.run_maintenance().unwrap();
    assert!(disk.copy_files() == before);
}
