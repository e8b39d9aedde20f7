//! Redelivery, which the client performs locally.

use std::time::{Duration, Instant};

use test_support::peer::{self, Peer};
use xamq::ConsumerOptions;
use xamq::protocol::openwire::codec::*;

use crate::fixture::*;

tests! {
    on_both_brokers: [
        exhausted_message_moves_to_broker_dead_letter_queue,
        redelivery_delay_does_not_block_other_messages,
        consumer_close_requeues_delayed_message,
        rollback_after_prepare_preserves_neighbouring_messages,
    ],
    once: [
        put_back_does_not_dead_letter_a_message_with_a_high_count,
        duplicate_rejection_after_missed_rollback_keeps_message_and_count,
    ],
}

fn exhausted_message_moves_to_broker_dead_letter_queue(broker: &TestBroker) {
    let (client, queue) =
        (broker.connect_client(Mode::Transacted, "max_deliveries=2"), create_destination("orders"));
    let marker = create_unique_name("poison");
    let poison = Draft { message_type: Some(&marker), ..Draft::text("poison") };
    client.session.send(&queue, &poison).unwrap();
    client.send_texts(&queue, "next");
    client.session.commit().unwrap();
    let consumer = client.open_consumer(&queue);
    for delivery in ["poison", "poison#2"] {
        assert_receives(&consumer, delivery);
        client.session.rollback().unwrap();
    }
    assert_drains(&consumer, "next");

    let options = ConsumerOptions {
        selector: Some(format!("JMSType = '{marker}'")),
        ..ConsumerOptions::default()
    };
    let dead_letters = client.session.consumer_with(&"ActiveMQ.DLQ".parse().unwrap(), &options);
    let dead_letters = dead_letters.unwrap();
    for _ in 0..3 {
        let delivery = dead_letters.receive(Some(TEST_TIMEOUT)).unwrap().unwrap();
        assert_eq!(delivery.message.text(), Some("poison"));
        client.session.rollback().unwrap();
    }
}

fn redelivery_delay_does_not_block_other_messages(broker: &TestBroker) {
    let client = broker.connect_client(Mode::Transacted, "redelivery_delay_ms=300&prefetch=1");
    let queue = create_destination("orders");
    broker.enqueue_texts(&queue, "a b");
    let consumer = client.open_consumer(&queue);
    assert_receives(&consumer, "a");
    let rolled_back_at = Instant::now();
    client.session.rollback().unwrap();
    let mut arrivals = [(); 2].map(|()| {
        let delivery = consumer.receive(Some(TEST_TIMEOUT)).unwrap().unwrap();
        (delivery.delivery_count, rolled_back_at.elapsed())
    });
    arrivals.sort();
    assert!(matches!(arrivals, [(1, _), (2, wait)] if wait >= Duration::from_millis(300)));
}

fn consumer_close_requeues_delayed_message(broker: &TestBroker) {
    let client = broker.connect_client(Mode::Transacted, "redelivery_delay_ms=600000&prefetch=1");
    let queue = create_destination("orders");
    broker.enqueue_texts(&queue, "a b");
    let consumer = client.open_consumer(&queue);
    assert_receives(&consumer, "a");
    client.session.rollback().unwrap();
    assert_drains(&consumer, "b");
    client.session.commit().unwrap();
    drop(consumer);
    broker.assert_drains(&queue, "a#2");
}

/// Artemis reorders its list of dispatched messages, so a single range would also consume "d" and "e".
fn rollback_after_prepare_preserves_neighbouring_messages(broker: &TestBroker) {
    let (client, queue) = (broker.connect_client(Mode::XaOnly, ""), create_destination("orders"));
    broker.enqueue_texts(&queue, "a b c d e");
    let consumer = client.open_consumer(&queue);
    let unprepared = client.run_branch(|| assert_receives(&consumer, "a"));
    let prepared = client.prepare_branch(|| assert_receives(&consumer, "b c"));
    client.connection.xa_rollback(&prepared).unwrap();
    client.connection.xa_rollback(&unprepared).unwrap();
    let retried = client.prepare_branch(|| assert_receives(&consumer, "a#2 b#2 c#2"));
    client.connection.xa_commit(&retried, Phases::Two).unwrap();
    drop(consumer);
    broker.assert_drains(&queue, "d e");
}

fn put_back_does_not_dead_letter_a_message_with_a_high_count() {
    let ((owner, proxy), queue) = (start_server_with_proxy(), create_destination("orders"));
    owner.send_texts(&queue, "a");
    let local = owner.open_session(Mode::Transacted);
    for expected in ["a", "a#2"] {
        assert_receives(&local.open_consumer(&queue), expected);
        local.session.rollback().unwrap();
    }
    let url = proxy.get_failover_url() + "?max_deliveries=2";
    let client = Client::new(&url, Mode::ClientAcknowledge);
    let consumer = client.open_consumer(&queue);
    assert_receives(&consumer, "a#3");
    client.session.put_back().unwrap();
    client.connection.close();
    assert_drains(&owner.open_consumer(&queue), "a#3");
}

/// Sends the frames of a `failover:` ActiveMQ client that misses the rollback of its branch.
fn duplicate_rejection_after_missed_rollback_keeps_message_and_count() {
    use TransactionStep::{Begin, End, Prepare};
    let ((owner, proxy), queue) = (start_server_with_proxy(), peer::get_test_queue());
    owner.send_texts(&queue, "a b");
    let address = ([127, 0, 0, 1], proxy.get_upstream().unwrap()).into();
    let mut client = Peer::connect_authenticated(address, peer::create_connection_info());
    client.send_command(peer::create_consumer_info(10));
    let [a, b] = [(); 2].map(|()| client.receive_dispatch());
    let xid = Xid::new(1, b"missed", b"").unwrap();
    let (id, mut receive) = (TransactionId::Xa((&xid).into()), peer::create_message_ack(&a, &a, 1));
    receive.transaction_id = Some(id.clone());
    client.send_command(peer::create_transaction_info(&id, Begin));
    client.send_command(receive);
    client.send_command(peer::create_transaction_info(&id, End));
    client.send_request(peer::create_transaction_info(&id, Prepare)).unwrap();
    owner.connection.xa_rollback(&xid).unwrap();

    // The client acknowledges "a" again with "b", so the server requeues and redispatches "a".
    client.send_command(peer::create_message_ack(&a, &b, 2));
    let duplicate = client.receive_dispatch();
    assert_eq!(duplicate.redelivery_counter, 1);
    let mut rejection = peer::create_message_ack(&duplicate, &duplicate, 1);
    let message = "Suppressing duplicate delivery on connection".into();
    rejection.kind = AckKind::Poison;
    rejection.poison_cause = Some(Throwable { message, ..Throwable::default() });
    client.send_request(rejection).unwrap();
    assert_drains(&owner.open_consumer(&queue), "a#2");
}
