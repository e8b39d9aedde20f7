//! Asynchronous sends.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};

use super::prelude::*;

cases![
    callbacks_and_deliveries_follow_send_order.run_in_all_scopes(),
    blocking_send_is_ordered_after_async_sends,
    close_waits_for_async_sends_and_callbacks,
    close_waits_for_concurrent_first_async_send,
    rollback_discards_async_sends.run_in_transactions(),
    rejected_async_send_fails_only_its_own_callback.requires(&[Limits]),
    async_backlog_waits_for_memory_only_once.with_options("max_memory_bytes=20000"),
    async_backlog_over_memory_limit_reaches_active_subscriber
        .with_options("max_memory_bytes=20000"),
    callback_cannot_wait_for_own_session,
];

type Report = (String, Result<()>);

fn send_texts_async(client: &Client, destination: &Destination, texts: &str) -> Receiver<Report> {
    let (report, reports) = mpsc::channel();
    for text in texts.split(' ') {
        let (report, name) = (report.clone(), text.to_owned());
        let on_done = move |result| drop(report.send((name, result)));
        let draft = Draft::text(text);
        let sent = client.session.send_async(destination, &draft, on_done);
        sent.unwrap();
    }
    reports
}

fn join_successes(reports: impl Iterator<Item = Report>) -> String {
    Vec::from_iter(reports.map(|(name, result)| result.map(|()| name).unwrap())).join(" ")
}

fn callbacks_and_deliveries_follow_send_order(fixture: &Fixture) {
    let (client, queue, texts) =
        (fixture.create_client(), fixture.get_queue("orders"), format_numbers(0..100));
    let reports = client.run_in_scope(|| send_texts_async(&client, &queue, &texts));
    assert_eq!(join_successes(reports.iter()), texts);
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&queue, &texts);
}

fn blocking_send_is_ordered_after_async_sends(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    send_texts_async(&client, &queue, "a b");
    client.send_texts(&queue, "c");
    send_texts_async(&client, &queue, "d");
    client.assert_drains(&queue, "a b c d");
}

fn close_waits_for_async_sends_and_callbacks(fixture: &Fixture) {
    let (client, queue, texts) =
        (fixture.create_client(), fixture.get_queue("orders"), format_numbers(0..50));
    let reports = send_texts_async(&client, &queue, &texts);
    client.connection.close();
    assert_eq!(join_successes(reports.try_iter()), texts);
    fixture.create_client().assert_drains(&queue, &texts);
}

fn close_waits_for_concurrent_first_async_send(fixture: &Fixture) {
    let (connection, queue) = (fixture.open_connection(), fixture.get_queue("orders"));
    for _ in 0..200 {
        let session = connection.session(Mode::AutoAcknowledge).unwrap();
        let ((report, reports), sending) = (mpsc::channel(), AtomicBool::new(false));
        let accepted = thread::scope(|scope| {
            let send = scope.spawn(|| {
                sending.store(true, Ordering::Release);
                session.send_async(&queue, &Draft::text("a"), move |_| report.send(()).unwrap())
            });
            while !sending.load(Ordering::Acquire) {
                thread::yield_now();
            }
            session.close();
            send.join().unwrap().is_ok()
        });
        assert_eq!(reports.try_recv().is_ok(), accepted);
    }
}

fn rollback_discards_async_sends(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let reports = client.run_and_roll_back(|| send_texts_async(&client, &queue, "a b"));
    assert_eq!(join_successes(reports.iter()), "a b");
    client.assert_drains(&queue, "");
}

fn rejected_async_send_fails_only_its_own_callback(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let deleted = client.connection.temporary_queue().unwrap();
    client.connection.delete_temporary(&deleted).unwrap();
    send_texts_async(&client, &queue, "a");
    let rejected = send_texts_async(&client, &deleted, "lost");
    send_texts_async(&client, &queue, "b");
    assert_error(rejected.recv().unwrap().1, ErrorKind::InvalidDestination);
    client.assert_drains(&queue, "a b");
}

fn async_backlog_waits_for_memory_only_once(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("news"));
    let stalled = client.open_consumer(&topic);
    let reports = send_texts_async(&client, &topic, &format_numbers(0..2000));
    let mut results: Vec<_> =
        (0..2000).map(|_| reports.recv_timeout(TEST_TIMEOUT).unwrap()).collect();
    let rejected = results.split_off(results.partition_point(|(_, result)| result.is_ok()));
    assert!(results.len() > 50 && rejected.len() > 1000);
    rejected.into_iter().for_each(|(_, result)| _ = assert_error(result, ErrorKind::Full));
    stalled.assert_drains(&join_successes(results.into_iter()));
}

fn async_backlog_over_memory_limit_reaches_active_subscriber(fixture: &Fixture) {
    let (client, reader, topic) =
        (fixture.create_client(), fixture.create_client(), fixture.get_topic("news"));
    let (receiver, texts) = (reader.open_consumer(&topic), format_numbers(0..600));
    let reports = send_texts_async(&client, &topic, &texts);
    receiver.assert_drains(&texts);
    assert_eq!(join_successes(reports.iter()), texts);
}

fn callback_cannot_wait_for_own_session(fixture: &Fixture) {
    let (client, (report, reports)) = (Arc::new(fixture.create_client()), mpsc::channel());
    let on_done = {
        let client = client.clone();
        move |_| report.send(client.session.begin()).unwrap()
    };
    let (queue, draft) = (fixture.get_queue("orders"), Draft::text("a"));
    client.session.send_async(&queue, &draft, on_done).unwrap();
    assert_error(reports.recv().unwrap(), ErrorKind::WrongState);
}
