//! A feature that the broker does not support fails with an error.

use std::time::Duration;

use xamq::{ConsumerOptions, MapBuf, Subscription, Value};

use crate::fixture::*;

tests! {
    on_both_brokers: [
        shared_subscriptions_and_administration_are_unsupported,
        destination_name_with_separator_is_unsupported,
        set_client_id_fails_after_first_consumer,
        browser_lists_more_messages_than_prefetch,
        forget_preserves_prepared_branch,
        repeated_forward_preserves_message_id,
    ],
    once: [
        two_connections_join_one_branch_on_xamq_server,
        classic_rejects_delivery_delay,
        artemis_rejects_bytes_property,
        artemis_rejects_second_receiving_connection_in_branch,
    ],
}

fn shared_subscriptions_and_administration_are_unsupported(broker: &TestBroker) {
    let client = broker.connect_client(Mode::AutoAcknowledge, "");
    for subscription in [Subscription::Shared, Subscription::SharedDurable] {
        let options = ConsumerOptions {
            subscription: subscription("all".into()),
            ..ConsumerOptions::default()
        };
        let opened = client.session.consumer_with(&create_destination("topic://news"), &options);
        assert_error(opened, ErrorKind::Unsupported);
    }
    assert_error(client.connection.statistics(), ErrorKind::Unsupported);
}

fn destination_name_with_separator_is_unsupported(broker: &TestBroker) {
    let client = broker.connect_client(Mode::AutoAcknowledge, "");
    for name in ["a,b", "a?b", " a"] {
        let queue = name.parse().unwrap();
        assert_error(client.session.send(&queue, &Draft::text("a")), ErrorKind::Unsupported);
        assert_error(client.session.consumer(&queue), ErrorKind::Unsupported);
    }
}

fn set_client_id_fails_after_first_consumer(broker: &TestBroker) {
    let (client, queue) =
        (broker.connect_client(Mode::AutoAcknowledge, ""), create_destination("orders"));
    let consumer = client.open_consumer(&queue);
    assert_error(
        client.connection.set_client_id(&create_unique_name("late")),
        ErrorKind::WrongState,
    );
    client.send_texts(&queue, "a");
    assert_drains(&consumer, "a");
}

fn browser_lists_more_messages_than_prefetch(broker: &TestBroker) {
    let (client, queue) =
        (broker.connect_client(Mode::AutoAcknowledge, ""), create_destination("orders"));
    broker.enqueue_texts(&queue, &format_numbers(1000));
    let browser = client.connection.browse(&queue, None).unwrap();
    let texts = Vec::from_iter(
        browser.map(|delivery| delivery.unwrap().message.text().unwrap().to_owned()),
    );
    assert_eq!(texts.len(), 1000);
    assert_eq!(texts.join(" "), format_numbers(1000));
}

fn forget_preserves_prepared_branch(broker: &TestBroker) {
    let (client, queue) = (broker.connect_client(Mode::XaOnly, ""), create_destination("orders"));
    let xid = client.prepare_branch(|| client.send_texts(&queue, "a"));
    assert_xa_error(client.connection.xa_forget(&xid), XaCode::NoSuchBranch);
    client.connection.xa_commit(&xid, Phases::Two).unwrap();
    broker.assert_drains(&queue, "a");
}

fn repeated_forward_preserves_message_id(broker: &TestBroker) {
    let (client, queue) =
        (broker.connect_client(Mode::AutoAcknowledge, ""), create_destination("orders"));
    let stamp = client.session.send(&queue, &Draft::text("a")).unwrap();
    let consumer = client.open_consumer(&queue);
    let receive_next = || consumer.receive(Some(TEST_TIMEOUT)).unwrap().unwrap().message;
    let original = receive_next();
    for _ in 0..2 {
        client.session.forward(&queue, &original).unwrap();
    }
    assert_eq!(
        [original, receive_next(), receive_next()].map(|message| message.stamp().id),
        [stamp.id; 3]
    );
    drop(consumer);
    broker.assert_drains(&queue, "");
}

fn classic_rejects_delivery_delay() {
    let delayed = Draft { delay: Duration::from_secs(60), ..Draft::text("a") };
    let client = CLASSIC.connect_client(Mode::AutoAcknowledge, "");
    assert_error(
        client.session.send(&create_destination("orders"), &delayed),
        ErrorKind::Unsupported,
    );
}

fn artemis_rejects_bytes_property() {
    let properties = MapBuf::from_iter([("digest", Value::Bytes(b"\x01"))]);
    let draft = Draft { properties: properties.as_map(), ..Draft::text("a") };
    let client = ARTEMIS.connect_client(Mode::AutoAcknowledge, "");
    assert_error(
        client.session.send(&create_destination("orders"), &draft),
        ErrorKind::Unsupported,
    );
}

fn artemis_rejects_second_receiving_connection_in_branch() {
    let [first, second] =
        [(); 2].map(|()| (ARTEMIS.connect_client(Mode::XaOnly, ""), create_destination("orders")));
    ARTEMIS.enqueue_texts(&first.1, "a");
    let xid = first.0.run_branch(|| assert_receives(&first.0.open_consumer(&first.1), "a"));
    second.0.session.xa_start(&xid, Start::Join).unwrap();
    assert_error(second.0.open_consumer(&second.1).receive(None), ErrorKind::Unsupported);
}

fn two_connections_join_one_branch_on_xamq_server() {
    let ((owner, first), queue) =
        (start_server_with_client(Mode::XaOnly, ""), create_destination("out"));
    let second = Client::new(&owner.get_failover_url(""), Mode::XaOnly);
    let xid = first.run_branch(|| first.send_texts(&queue, "a"));
    second.run_in_branch(&xid, Start::Join, || second.send_texts(&queue, "b"));
    assert_eq!(first.connection.xa_prepare(&xid).unwrap(), Vote::Prepared);
    first.connection.xa_commit(&xid, Phases::Two).unwrap();
    assert_drains(&owner.open_session(Mode::AutoAcknowledge).open_consumer(&queue), "a b");
}
