//! Selectors on the headers that ActiveMQ adds to those of JMS.

use super::prelude::*;

cases![
    selector_matches_expiration_and_destination_headers,
    selector_reevaluates_when_delivery_count_changes.requires(&[NoPrefetch]).run_in_transactions(),
    subscription_selector_uses_first_delivery_headers,
    selector_with_unsupported_header_is_rejected.requires(&[Limits]),
];

fn selector_matches_expiration_and_destination_headers(fixture: &Fixture) {
    let (client, queue, replies) =
        (fixture.create_client(), fixture.get_queue("orders"), fixture.get_queue("replies"));
    client.send_texts(&queue, "plain");
    client.send_with_template(&queue, "expiring", create_expiring_draft(3_600_000));
    client.send_with_template(
        &queue,
        "request",
        Draft { reply_to: Some(&replies), ..Draft::text("") },
    );
    assert_eq!(client.browse_texts(&queue, Some("JMSExpiration = 0")), "plain request");
    client
        .open_with_selector(&queue, &format!("JMSExpiration > {}", get_wall_clock_ms()))
        .assert_drains("expiring");
    if fixture.has_feature(Limits) {
        let selector = format!("JMSDestination = '{queue}' AND JMSReplyTo = '{replies}'");
        client.open_with_selector(&queue, &selector).assert_drains("request");
    }
}

fn selector_reevaluates_when_delivery_count_changes(fixture: &Fixture) {
    let (client, other, queue) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b");
    let first = client.open_with_selector(&queue, "JMSRedelivered = FALSE");
    let third = client.open_with_selector(&queue, "JMSRedelivered AND JMSXDeliveryCount = 3");
    for count in [2, 3] {
        third.assert_drains("");
        other.run_and_roll_back(|| other.open_consumer(&queue).receive_next());
        // A remote broker requeues the message of a closed consumer after the rollback returns.
        let expected = format!("a#{count}");
        wait_until(|| client.browse_texts(&queue, Some("JMSXDeliveryCount > 1")) == expected);
    }
    first.assert_drains("b");
    third.assert_drains("a#3");
}

fn subscription_selector_uses_first_delivery_headers(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("news"));
    let receiver = client.open_with_selector(&topic, "JMSExpiration > 0");
    let first = fixture.has_feature(Limits).then(|| {
        client.open_with_selector(&topic, "JMSRedelivered = FALSE AND JMSXDeliveryCount = 1")
    });
    client.send_texts(&topic, "plain");
    client.send_with_template(&topic, "expiring", create_expiring_draft(3_600_000));
    receiver.assert_drains("expiring");
    first.inspect(|receiver| receiver.assert_drains("plain expiring"));
}

fn selector_with_unsupported_header_is_rejected(fixture: &Fixture) {
    let (client, queue, selector) =
        (fixture.create_client(), fixture.get_queue("orders"), "JMSXProducerTXID > 0");
    let options = ConsumerOptions { selector: Some(selector.into()), ..ConsumerOptions::default() };
    let message =
        assert_error(client.session.consumer_with(&queue, &options), ErrorKind::InvalidSelector);
    assert!(message.contains("JMSXProducerTXID"), "{message}");
    assert_error(client.connection.browse(&queue, Some(selector)), ErrorKind::InvalidSelector);
}
