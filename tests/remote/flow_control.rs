//! Prefetch, pulling, pipelining, and producer flow control.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::fixture::*;

tests! {
    on_both_brokers: [
        transaction_receives_more_messages_than_prefetch,
        consumer_buffers_at_most_prefetch,
        consumer_defers_prefetch_until_connection_starts,
        zero_prefetch_receive_pulls_from_broker,
        new_consumer_reuses_lingering_prefetch_buffer,
        lazy_acknowledgements_reach_the_broker,
        pipelined_transaction_needs_one_response,
    ],
    once: [
        full_queue_blocks_producer_and_preserves_order,
        blocked_prepare_allows_other_session_to_drain_queue,
        session_close_does_not_scan_other_sessions_messages,
        close_interrupts_flow_controlled_send,
    ],
}

fn transaction_receives_more_messages_than_prefetch(broker: &TestBroker) {
    for prefetch in ["prefetch=1", "prefetch=7"] {
        for source in [create_destination("orders"), create_destination("topic://news")] {
            let client = broker.connect_client(Mode::Transacted, prefetch);
            let consumer = client.open_consumer(&source);
            for _ in 0..2 {
                broker.enqueue_texts(&source, &format_numbers(40));
                assert_receives(&consumer, &format_numbers(40));
                client.session.rollback().unwrap();
                assert_receives(&consumer, &(format_numbers(40).replace(' ', "#2 ") + "#2"));
                client.session.commit().unwrap();
            }
            drop(consumer);
            broker.assert_drains(&source, "");
        }
    }
}

fn consumer_buffers_at_most_prefetch(broker: &TestBroker) {
    let (client, queue) =
        (broker.connect_client(Mode::Transacted, "prefetch=2"), create_destination("orders"));
    let consumer = client.open_consumer(&queue);
    broker.enqueue_texts(&queue, &format_numbers(10));
    assert_receives(&consumer, &format_numbers(10));
    client.session.commit().unwrap();
    broker.enqueue_texts(&queue, "a b c d");
    assert_receives(&consumer, "a");
    broker.assert_drains(&queue, "c d");
}

fn consumer_defers_prefetch_until_connection_starts(broker: &TestBroker) {
    for mode in [Mode::AutoAcknowledge, Mode::Transacted] {
        let (client, queue) =
            (broker.connect_client(mode, "prefetch=7"), create_destination("orders"));
        client.connection.stop();
        let consumer = client.open_consumer(&queue);
        broker.enqueue_texts(&queue, "a b");
        broker.assert_drains(&queue, "a b");
        broker.enqueue_texts(&queue, &format_numbers(50));
        client.connection.start();
        assert_receives(&consumer, &format_numbers(50));
        broker.enqueue_texts(&queue, "late");
        assert_drains(&consumer, "late");
    }
}

fn zero_prefetch_receive_pulls_from_broker(broker: &TestBroker) {
    let (client, queue) =
        (broker.connect_client(Mode::AutoAcknowledge, "prefetch=0"), create_destination("orders"));
    let consumer = client.open_consumer(&queue);
    assert!(consumer.receive(Some(Duration::ZERO)).unwrap().is_none());
    broker.enqueue_texts(&queue, "a b c");
    assert!(consumer.receive(Some(Duration::ZERO)).unwrap().is_some());
    broker.assert_drains(&queue, "b c");
    thread::scope(|scope| {
        scope.spawn(|| assert_receives(&consumer, "late"));
        // The sleep exceeds the timeout of one pull.
        thread::sleep(Duration::from_millis(1500));
        broker.enqueue_texts(&queue, "late");
    });
}

fn new_consumer_reuses_lingering_prefetch_buffer(broker: &TestBroker) {
    let (client, queue) =
        (broker.connect_client(Mode::Transacted, ""), create_destination("orders"));
    broker.enqueue_texts(&queue, "a b c");
    assert_receives(&client.open_consumer(&queue), "a");
    assert_receives(&client.open_consumer(&queue), "b");
    client.session.commit().unwrap();
    broker.assert_drains(&queue, "c");
}

fn lazy_acknowledgements_reach_the_broker(broker: &TestBroker) {
    let (client, queue) = (
        broker.connect_client(Mode::DupsOkAcknowledge, "prefetch=8"),
        create_destination("orders"),
    );
    broker.enqueue_texts(&queue, &format!("{} last", format_numbers(101)));
    assert_receives(&client.open_consumer(&queue), &format_numbers(101));
    broker.assert_drains(&queue, "last");
}

fn pipelined_transaction_needs_one_response(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    let client = Client::new(&proxy.get_url(), Mode::AutoAcknowledge);
    let consumer = client.open_consumer(&queue);
    client.send_texts(&queue, "a b");
    let response_count = proxy.count_responses(|| {
        client.session.begin().unwrap();
        assert_receives(&consumer, "a b");
        client.send_texts(&queue, &format_numbers(100));
        client.session.commit().unwrap();
    });
    assert_eq!(response_count, 1);

    let prepare =
        || drop(client.prepare_branch(|| client.send_texts(&queue, &format_numbers(100))));
    prepare();
    assert!(proxy.count_responses(prepare) <= 3);
    assert_drains(&consumer, &format_numbers(100));
}

/// Pads `text` to 8,000 bytes. The queues named `small.*` have a limit of 64 KiB.
fn pad_text(text: &str) -> String {
    format!("{text:.<8000}")
}

fn full_queue_blocks_producer_and_preserves_order() {
    for (mode, options) in
        [(Mode::AutoAcknowledge, ""), (Mode::Transacted, ""), (Mode::Transacted, "pipeline=false")]
    {
        let (client, queue) = (CLASSIC.connect_client(mode, options), create_destination("small"));
        let sent = AtomicUsize::new(0);
        thread::scope(|scope| {
            scope.spawn(|| {
                for number in 0..40 {
                    client.send_texts(&queue, &pad_text(&number.to_string()));
                    if mode == Mode::Transacted {
                        client.session.commit().unwrap();
                    }
                    sent.fetch_add(1, SeqCst);
                }
            });
            wait_until(|| sent.load(SeqCst) >= 5);
            thread::sleep(Duration::from_millis(300));
            assert!(sent.load(SeqCst) < 12);
            let expected = Vec::from_iter(format_numbers(40).split(' ').map(pad_text));
            CLASSIC.assert_drains(&queue, &expected.join(" "));
        });
    }
}

fn blocked_prepare_allows_other_session_to_drain_queue() {
    let (sender, queue) = (CLASSIC.connect_client(Mode::XaOnly, ""), create_destination("small"));
    let (receiver, large_text) = (sender.open_session(Mode::XaOnly), pad_text("a").repeat(9));
    CLASSIC.enqueue_texts(&queue, &large_text);
    let consumer = receiver.open_consumer(&queue);
    let blocked_prepare = thread::spawn({
        let queue = queue.clone();
        move || sender.prepare_branch(|| sender.send_texts(&queue, "b"))
    });
    thread::sleep(Duration::from_millis(500));
    assert!(!blocked_prepare.is_finished());
    let connection = receiver.connection.clone();
    let draining = thread::spawn(move || {
        let xid = receiver.prepare_branch(|| assert_receives(&consumer, &large_text));
        receiver.connection.xa_commit(&xid, Phases::Two).unwrap();
    });
    wait_until(|| draining.is_finished() && blocked_prepare.is_finished());
    draining.join().unwrap();
    connection.xa_commit(&blocked_prepare.join().unwrap(), Phases::Two).unwrap();
    CLASSIC.assert_drains(&queue, "b");
}

fn close_interrupts_flow_controlled_send() {
    let (client, queue) =
        (CLASSIC.connect_client(Mode::AutoAcknowledge, ""), create_destination("small"));
    let sent = AtomicUsize::new(0);
    thread::scope(|scope| {
        let producer = scope.spawn(|| {
            loop {
                client.session.send(&queue, &Draft::text(&pad_text("a")))?;
                sent.fetch_add(1, SeqCst);
            }
        });
        wait_until(|| sent.load(SeqCst) >= 5);
        thread::sleep(Duration::from_secs(1));
        client.connection.close();
        let result: xamq::Result<()> = producer.join().unwrap();
        let kind = result.unwrap_err().kind();
        assert!(matches!(kind, ErrorKind::OutcomeUnknown | ErrorKind::Closed));
    });
}

/// A scan of the unacknowledged messages for each session would take 10^9 steps.
fn session_close_does_not_scan_other_sessions_messages() {
    let ((owner, proxy), queue) = (start_server_with_proxy(), create_destination("orders"));
    let message_count = 10_000;
    owner.send_texts(&queue, &format_numbers(message_count));
    let client = Client::new(&proxy.get_failover_url(), Mode::ClientAcknowledge);
    let consumer = client.open_consumer(&queue);
    assert_receives(&consumer, &format_numbers(message_count));
    let connection = client.connection.clone();
    let closer = thread::spawn(move || {
        (0..100_000).for_each(|_| drop(connection.session(Mode::ClientAcknowledge).unwrap()));
    });
    wait_until(|| closer.is_finished());
    client.session.acknowledge().unwrap();
}
