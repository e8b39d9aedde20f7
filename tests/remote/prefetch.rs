//! Only a delivery that the application received is counted, and a message that the client
//! rejects is dispatched once.

use std::time::Duration;

use xamq::protocol::openwire::codec::*;
use xamq::{ConsumerOptions, Subscription};

use crate::fixture::*;
use test_support::peer;

tests! {
    on_both_brokers: [
        disconnect_counts_only_received_messages,
        new_connection_does_not_dead_letter_undelivered_messages,
        prefetched_messages_survive_repeated_failovers,
        consumer_crashes_dead_letter_only_poison_message,
        subscriber_crashes_dead_letter_only_poison_message,
        close_counts_only_received_messages,
        failover_does_not_repeat_automatically_acknowledged_messages,
        expired_message_is_not_redispatched,
    ],
    once: [
        disconnect_counts_only_received_messages_on_xamq_server,
        close_counts_only_received_messages_on_xamq_server,
        consumer_crashes_dead_letter_only_poison_message_on_xamq_server,
        server_restarts_do_not_dead_letter_prefetched_messages,
        unrepresentable_dead_letter_stays_in_queue,
        move_command_transfers_message_with_high_counter,
    ],
}

/// Exceeds the redelivery counters at which the client (4 + `max_deliveries`) and Artemis (10) dead-letter.
const LOSS_COUNT: usize = 15;
/// The redelivery counter from which the client pulls a message.
const PULL_THRESHOLD: usize = 4;

fn disconnect_and_reconnect(proxy: &Proxy, client: &Client) {
    proxy.disconnect();
    wait_until(|| client.connection.xa_recover().is_ok());
}

fn wait_for_dispatches(proxy: &Proxy, count: usize) {
    wait_until(|| proxy.get_dispatch_count() >= count);
}

/// Waits until the client has the three messages that are dispatched after `loss_count` losses, or
/// has returned them to the broker.
fn wait_for_prefetch(proxy: &Proxy, client: &Client, loss_count: usize) {
    wait_for_dispatches(proxy, (3 * (loss_count + 1)).min(3 * PULL_THRESHOLD + 1));
    // The first response follows the dispatches, and the second request follows their return.
    for _ in 0..2 {
        client.connection.xa_recover().unwrap();
    }
}

/// The message "a" is received before each of three losses. No other is received until the end.
fn assert_only_received_messages_count(proxy: &Proxy) {
    let client = Client::new(&(proxy.get_failover_url() + "?max_deliveries=3"), Mode::Transacted);
    let queue = create_destination("orders");
    client.send_texts(&queue, "a b c");
    client.session.commit().unwrap();
    let consumer = client.open_consumer(&queue);
    for (index, delivery) in ["a", "a#2", "a#3"].into_iter().enumerate() {
        wait_for_dispatches(proxy, 3 * (index + 1));
        assert_receives(&consumer, delivery);
        // The response follows the dispatches, so the client has them all.
        client.connection.xa_recover().unwrap();
        disconnect_and_reconnect(proxy, &client);
        client.session.rollback().unwrap();
    }
    for _ in 0..2 {
        let first = consumer.receive(Some(TEST_TIMEOUT)).unwrap().unwrap();
        assert_eq!(first.message.text(), Some("b"));
        client.session.rollback().unwrap();
    }
    assert_receives(&consumer, "b#3 c#2");
}

fn disconnect_counts_only_received_messages(broker: &TestBroker) {
    assert_only_received_messages_count(&broker.start_proxy());
}

fn disconnect_counts_only_received_messages_on_xamq_server() {
    let (_owner, proxy) = start_server_with_proxy();
    assert_only_received_messages_count(&proxy);
}

fn server_restarts_do_not_dead_letter_prefetched_messages() {
    let directory = tempfile::tempdir().unwrap();
    let url = format!("{}?listen=tcp://:0", directory.path().display());
    let (proxy, queue) = (Proxy::start(None), create_destination("orders"));
    let start_server = || {
        let owner = Client::new(&url, Mode::Transacted);
        proxy.redirect(Some(owner.connection.listen_address().unwrap().port()));
        owner
    };
    let mut owner = start_server();
    owner.send_texts(&queue, &format_numbers(50));
    owner.session.commit().unwrap();
    let client = Client::new(&proxy.get_failover_url(), Mode::Transacted);
    let consumer = client.open_consumer(&queue);
    for (index, expected) in format_numbers(50).split(' ').enumerate() {
        let delivery = consumer.receive(Some(TEST_TIMEOUT)).unwrap().expect(expected);
        assert_eq!(delivery.message.text(), Some(expected));
        client.session.commit().unwrap();
        // The restart count exceeds the default `max_deliveries`.
        if index < 12 {
            proxy.redirect(None);
            drop(owner);
            owner = start_server();
            wait_until(|| client.connection.xa_recover().is_ok());
        }
    }
}

/// Artemis itself dead-letters a message whose counter reaches 10.
fn prefetched_messages_survive_repeated_failovers(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    broker.enqueue_texts(&queue, "a b c");
    let client = Client::new(&proxy.get_failover_url(), Mode::Transacted);
    let consumer = client.open_consumer(&queue);
    for index in 0..LOSS_COUNT {
        wait_for_prefetch(&proxy, &client, index);
        disconnect_and_reconnect(&proxy, &client);
    }
    assert_receives(&consumer, "a#2 b#2 c#2");
    client.session.commit().unwrap();

    // Prefetching resumes after the first new message.
    let dispatch_count = proxy.get_dispatch_count();
    broker.enqueue_texts(&queue, &format_numbers(600));
    assert_receives(&consumer, "0");
    client.session.commit().unwrap();
    assert_receives(&consumer, "1");
    wait_for_dispatches(&proxy, dispatch_count + 100);
    assert_drains(&consumer, format_numbers(600).trim_start_matches("0 1 "));
    client.session.commit().unwrap();
    client.connection.close();
    broker.assert_drains(&queue, "");
}

fn new_connection_does_not_dead_letter_undelivered_messages(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    broker.enqueue_texts(&queue, "a b c");
    for index in 0..LOSS_COUNT {
        let client = Client::new(&proxy.get_url(), Mode::Transacted);
        let dispatch_count = proxy.get_dispatch_count();
        let _inbox = client.open_consumer(&queue);
        wait_for_dispatches(&proxy, dispatch_count + 1);
        wait_for_prefetch(&proxy, &client, index);
        proxy.disconnect();
    }
    let client = broker.connect_client(Mode::Transacted, "max_deliveries=3");
    assert_drains(&client.open_consumer(&queue), "a#5 b#5 c#5");
}

/// Consumes "poison b c" on one new connection after another. Each loses its socket when it receives
/// "poison", and commits the other messages. Returns the number of those crashes.
fn crash_until_dead_lettered(
    proxy: &Proxy,
    url: &str,
    open: impl Fn(&Client) -> Consumer,
) -> usize {
    let mut healthy_texts = ["b", "c"].into_iter().peekable();
    for crash_count in 0..LOSS_COUNT {
        let client = Client::new(url, Mode::Transacted);
        let consumer = open(&client);
        loop {
            let timeout = healthy_texts.peek().map_or(Duration::from_secs(2), |_| TEST_TIMEOUT);
            let Some(delivery) = consumer.receive(Some(timeout)).unwrap() else {
                assert_eq!(healthy_texts.next(), None);
                return crash_count;
            };
            if delivery.message.text() == Some("poison") {
                break;
            }
            assert_eq!(delivery.message.text(), healthy_texts.next());
            assert!(delivery.delivery_count as usize <= PULL_THRESHOLD + 1);
            client.session.commit().unwrap();
        }
        // With `failover:`, the client must not reconnect.
        let upstream = proxy.get_upstream();
        proxy.redirect(None);
        drop((consumer, client));
        // The sleep allows the broker to requeue the messages before the next consumer opens.
        std::thread::sleep(Duration::from_millis(200));
        proxy.redirect(upstream);
    }
    panic!("the message was still delivered after {LOSS_COUNT} crashes");
}

fn consumer_crashes_dead_letter_only_poison_message(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    broker.enqueue_texts(&queue, "poison b c");
    let crash_count =
        crash_until_dead_lettered(&proxy, &proxy.get_url(), |client| client.open_consumer(&queue));
    // Artemis applies its own limit of 10 first.
    let is_artemis = broker.directory.to_string_lossy().contains("remote-artemis");
    assert_eq!(crash_count, if is_artemis { 10 } else { PULL_THRESHOLD + 10 });
}

fn subscriber_crashes_dead_letter_only_poison_message(broker: &TestBroker) {
    let (proxy, client_id) = (broker.start_proxy(), create_unique_name("subscriber"));
    let topic: Destination = create_unique_name("topic://news").parse().unwrap();
    let subscription = Subscription::Durable("news".into());
    let options = ConsumerOptions { subscription, ..ConsumerOptions::default() };
    let subscribe = |client: &Client| {
        wait_until(|| client.connection.set_client_id(&client_id).is_ok());
        client.session.consumer_with(&topic, &options).unwrap()
    };
    drop(subscribe(&broker.connect_client(Mode::Transacted, "")));
    broker.enqueue_texts(&topic, "poison b c");
    let url = proxy.get_url() + "?max_deliveries=2";
    assert_eq!(crash_until_dead_lettered(&proxy, &url, subscribe), PULL_THRESHOLD + 2);
}

fn consumer_crashes_dead_letter_only_poison_message_on_xamq_server() {
    let ((owner, proxy), queue) = (start_server_with_proxy(), create_destination("orders"));
    owner.send_texts(&queue, "poison b c");
    let url = proxy.get_failover_url() + "?max_deliveries=2";
    assert_eq!(
        crash_until_dead_lettered(&proxy, &url, |client| client.open_consumer(&queue)),
        PULL_THRESHOLD + 2
    );
    let dead_letters = format!("DLQ.{}", queue.name()).parse().unwrap();
    let browser = owner.connection.browse(&dead_letters, None).unwrap();
    let bodies = Vec::from_iter(browser.map(|delivery| delivery.unwrap().message.body().to_vec()));
    assert_eq!(bodies, [b"poison"]);
}

fn move_command_transfers_message_with_high_counter() {
    let (queue, directory) = (create_destination("orders"), tempfile::tempdir().unwrap());
    CLASSIC.enqueue_texts(&queue, "a");
    for _ in 0..LOSS_COUNT {
        let client = CLASSIC.connect_client(Mode::Transacted, "max_deliveries=0");
        client.open_consumer(&queue).receive(Some(TEST_TIMEOUT)).unwrap().unwrap();
        client.connection.close();
    }
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_xamq"));
    command.args(["move", &CLASSIC.get_url(""), queue.name(), "--to"]).arg(directory.path());
    assert_eq!(String::from_utf8(command.output().unwrap().stdout).unwrap(), "Moved 1 message\n");
}

fn assert_close_counts_received_messages(proxy: &Proxy) {
    let (url, queues) =
        (proxy.get_failover_url(), [create_destination("first"), create_destination("second")]);
    let sender = Client::new(&url, Mode::AutoAcknowledge);
    queues.iter().for_each(|queue| sender.send_texts(queue, "a b c d"));
    let client = Client::new(&url, Mode::ClientAcknowledge);
    let consumers = queues.each_ref().map(|queue| client.open_consumer(queue));
    wait_for_dispatches(proxy, 8);
    assert_receives(&consumers[0], "a");
    client.session.acknowledge().unwrap();
    assert_receives(&consumers[0], "b c");
    client.session.recover().unwrap();
    assert_receives(&consumers[1], "a");
    client.session.put_back().unwrap();
    client.connection.close();
    assert_drains(&sender.open_consumer(&queues[0]), "b#2 c#2 d");
    assert_drains(&sender.open_consumer(&queues[1]), "a b c d");
}

fn close_counts_only_received_messages(broker: &TestBroker) {
    assert_close_counts_received_messages(&broker.start_proxy());
}

fn close_counts_only_received_messages_on_xamq_server() {
    let (_owner, proxy) = start_server_with_proxy();
    assert_close_counts_received_messages(&proxy);
}

fn failover_does_not_repeat_automatically_acknowledged_messages(broker: &TestBroker) {
    for mode in [Mode::AutoAcknowledge, Mode::DupsOkAcknowledge] {
        let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
        broker.enqueue_texts(&queue, "a b c");
        let client = Client::new(&proxy.get_failover_url(), mode);
        let consumer = client.open_consumer(&queue);
        wait_for_dispatches(&proxy, 3);
        proxy.drop_requests();
        assert_receives(&consumer, "a b");
        disconnect_and_reconnect(&proxy, &client);
        assert_drains(&consumer, "c#2");
        client.connection.close();
        broker.assert_drains(&queue, "");
    }
}

fn expired_message_is_not_redispatched(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    let client = Client::new(&proxy.get_failover_url(), Mode::AutoAcknowledge);
    let consumer = client.open_consumer(&queue);
    let time_to_live = Duration::from_secs(2);
    let draft = Draft { time_to_live: Some(time_to_live), ..Draft::text("expired") };
    client.session.send(&queue, &draft).unwrap();
    client.send_texts(&queue, "next");
    std::thread::sleep(time_to_live);
    assert_drains(&consumer, "next");
    assert!(proxy.get_dispatch_count() <= 2);
}

/// Sends a blob message, which xamq cannot represent, and then the text "next".
fn send_blob_and_text(broker: &TestBroker, queue: &Destination, message_type: &str) {
    let (mut sender, producer_id) = open_raw_producer(broker.ports[0]);
    for kind in [MessageKind::Blob, MessageKind::Text] {
        let mut message = peer::create_wire_message("next");
        (message.kind, message.destination) = (kind, queue.into());
        message.message_type = Some(message_type.into());
        message.producer_id = Some(producer_id.clone());
        sender.send_request(message).unwrap();
    }
}

fn unrepresentable_dead_letter_stays_in_queue() {
    let (proxy, queue) = (CLASSIC.start_proxy(), "ActiveMQ.DLQ".parse().unwrap());
    let message_type = create_unique_name("blob");
    send_blob_and_text(&CLASSIC, &queue, &message_type);
    let selector = Some(format!("JMSType = '{message_type}'"));
    let options = ConsumerOptions { selector, ..ConsumerOptions::default() };
    let client = Client::new(&(proxy.get_failover_url() + "?prefetch=1"), Mode::AutoAcknowledge);
    assert_drains(&client.session.consumer_with(&queue, &options).unwrap(), "next");
    assert_eq!(proxy.get_dispatch_count(), 2);
    let browser = client.connection.browse(&queue, options.selector.as_deref()).unwrap();
    let kinds = Vec::from_iter(browser.map(|delivery| delivery.err().map(|error| error.kind())));
    assert_eq!(kinds, [Some(ErrorKind::Unsupported)]);
}
