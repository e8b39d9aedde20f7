//! Acknowledgement of messages that are received outside a transaction.

use super::prelude::*;

cases![
    automatic_and_lazy_acknowledgements_persist_after_close,
    acknowledge_consumes_all_session_deliveries,
    recover_redelivers_unacknowledged_messages,
    session_close_redelivers_unacknowledged_messages,
    acknowledge_succeeds_after_consumer_close,
    provisional_receive_requires_acknowledge,
    put_back_does_not_increment_delivery_count.requires(&[NoPrefetch]),
];

fn automatic_and_lazy_acknowledgements_persist_after_close(fixture: &Fixture) {
    let queue = fixture.get_queue("orders");
    for mode in [Mode::AutoAcknowledge, Mode::DupsOkAcknowledge] {
        let client = fixture.create_client_in_mode(mode);
        client.send_texts(&queue, "a b c");
        client.open_consumer(&queue).assert_receives("a b");
        client.session.recover().unwrap();
        client.connection.close();
        fixture.restart_if_supported();
        fixture.create_client().assert_drains(&queue, "c");
    }
}

fn acknowledge_consumes_all_session_deliveries(fixture: &Fixture) {
    let client = fixture.create_client_in_mode(Mode::ClientAcknowledge);
    let queues = [fixture.get_queue("first"), fixture.get_queue("second")];
    let _receivers = queues.each_ref().map(|queue| {
        client.send_texts(queue, "a b c");
        let receiver = client.open_consumer(queue);
        receiver.assert_receives("a b");
        receiver
    });
    client.session.acknowledge().unwrap();
    client.connection.close();
    fixture.restart_if_supported();
    for queue in &queues {
        fixture.create_client().assert_drains(queue, "c");
    }
}

fn recover_redelivers_unacknowledged_messages(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::ClientAcknowledge), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b c d");
    let receiver = client.open_consumer(&queue);
    receiver.assert_receives("a");
    client.session.acknowledge().unwrap();
    receiver.assert_receives("b c");
    client.session.recover().unwrap();
    receiver.assert_drains("b#2 c#2 d");
}

fn session_close_redelivers_unacknowledged_messages(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::ClientAcknowledge), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b c");
    client.open_consumer(&queue).assert_receives("a b");
    client.session.close();
    assert_error(client.session.acknowledge(), ErrorKind::Closed);
    fixture.create_client().assert_drains(&queue, "a#2 b#2 c");
}

fn acknowledge_succeeds_after_consumer_close(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::ClientAcknowledge), fixture.get_queue("orders"));
    client.send_texts(&queue, "a");
    client.open_consumer(&queue).assert_receives("a");
    fixture.create_client().assert_drains(&queue, "");
    client.session.acknowledge().unwrap();
    client.session.close();
    fixture.create_client().assert_drains(&queue, "");
}

fn provisional_receive_requires_acknowledge(fixture: &Fixture) {
    let queue = fixture.get_queue("orders");
    for mode in [Mode::AutoAcknowledge, Mode::DupsOkAcknowledge] {
        let client = fixture.create_client_in_mode(mode);
        client.send_texts(&queue, "a");
        let consumer = client.open_consumer(&queue).consumer;
        let receive = || consumer.receive_with(Handover::Provisional, Some(TEST_TIMEOUT));
        assert_eq!(format_deliveries(receive().unwrap()), "a");
        client.session.recover().unwrap();
        assert_eq!(format_deliveries(receive().unwrap()), "a#2");
        client.session.acknowledge().unwrap();
        client.connection.close();
        fixture.restart_if_supported();
        fixture.create_client().assert_drains(&queue, "");
    }
}

fn put_back_does_not_increment_delivery_count(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::ClientAcknowledge), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b");
    for _ in 0..12 {
        client.open_consumer(&queue).assert_receives("a");
        client.session.put_back().unwrap();
    }
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&queue, "a b");
}
