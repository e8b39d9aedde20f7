//! Topics and non-durable subscriptions.

use super::prelude::*;

cases![
    subscriber_receives_only_messages_sent_while_subscribed.run_in_all_scopes(),
    publish_wakes_all_subscribers,
    queue_and_topic_with_same_name_are_distinct,
    rollback_redelivers_only_to_own_subscriber.run_in_transactions(),
    subscribers_are_resolved_at_commit.requires(&[XaContract]).run_in_transactions(),
    subscriber_can_close_during_transaction.run_in_transactions(),
    selectors_apply_per_subscriber.run_in_all_scopes(),
    no_local_excludes_messages_of_same_connection.run_in_all_scopes(),
    wildcard_subscription_matches_multiple_topics.requires(&[Wildcards]).run_in_all_scopes(),
    wildcard_in_send_destination_is_literal.requires(&[Limits]),
    closed_subscription_releases_memory_and_disk.requires(&[Options]),
];

fn subscriber_receives_only_messages_sent_while_subscribed(fixture: &Fixture) {
    let (first, second, topic) =
        (fixture.create_client(), fixture.create_client(), fixture.get_topic("news"));
    first.send_texts(&topic, "unmatched");
    let early = first.open_consumer(&topic);
    first.send_texts(&topic, "a");
    let late = second.open_consumer(&topic);
    first.send_with_template(&topic, "b", create_non_persistent_draft());
    first.send_texts(&topic, "c");
    early.assert_drains("a b c");
    late.assert_receives("b");
    drop(late);
    second.assert_drains(&topic, "");
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&topic, "");
}

fn publish_wakes_all_subscribers(fixture: &Fixture) {
    let (clients, topic) =
        ([fixture.create_client(), fixture.create_client()], fixture.get_topic("news"));
    let receivers = clients.each_ref().map(|client| client.open_consumer(&topic));
    thread::scope(|scope| {
        for receiver in &receivers {
            scope.spawn(|| assert_eq!(format_deliveries(receiver.receive_blocking()), "a"));
        }
        sleep_ms(30);
        fixture.create_client().send_texts(&topic, "a");
    });
}

fn queue_and_topic_with_same_name_are_distinct(fixture: &Fixture) {
    let (client, queue, topic) =
        (fixture.create_client(), fixture.get_queue("twin"), fixture.get_topic("twin"));
    let receiver = client.open_consumer(&topic);
    client.send_texts(&queue, "queued");
    client.send_texts(&topic, "published");
    receiver.assert_drains("published");
    client.assert_drains(&queue, "queued");
}

fn rollback_redelivers_only_to_own_subscriber(fixture: &Fixture) {
    let (first, second, topic) =
        (fixture.create_client(), fixture.create_client(), fixture.get_topic("news"));
    let (failing, healthy) = (first.open_consumer(&topic), second.open_consumer(&topic));
    first.send_texts(&topic, "a b");
    first.run_and_roll_back(|| {
        failing.assert_receives("a");
        first.send_texts(&topic, "never");
    });
    failing.assert_drains("a#2 b");
    healthy.assert_drains("a b");
}

fn subscribers_are_resolved_at_commit(fixture: &Fixture) {
    let (publisher, reader, topic) =
        (fixture.create_client(), fixture.create_client(), fixture.get_topic("news"));
    let early = reader.open_consumer(&topic);
    let late = publisher.run_in_scope(|| {
        publisher.send_texts(&topic, "a");
        drop(early);
        reader.open_consumer(&topic)
    });
    late.assert_drains("a");
}

fn subscriber_can_close_during_transaction(fixture: &Fixture) {
    let (client, topic, queue) =
        (fixture.create_client(), fixture.get_topic("news"), fixture.get_queue("digest"));
    let work = || {
        let receiver = client.open_consumer(&topic);
        fixture.create_client().send_texts(&topic, "a b");
        receiver.assert_receives("a");
        client.send_texts(&queue, "read");
    };
    client.run_and_roll_back(work);
    client.run_in_scope(work);
    client.assert_drains(&topic, "");
    client.assert_drains(&queue, "read");
}

fn selectors_apply_per_subscriber(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("prices"));
    let cheap = client.open_with_selector(&topic, "price < 10");
    let expensive = client.open_with_selector(&topic, "price > 5");
    for (text, price) in [("a", 1), ("b", 7), ("c", 20)] {
        client.send_with_property(&topic, text, "price", Value::Int(price));
    }
    client.send_texts(&topic, "unpriced");
    cheap.assert_drains("a b");
    expensive.assert_drains("b c");
}

fn no_local_excludes_messages_of_same_connection(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("chat"));
    let options = ConsumerOptions { no_local: true, ..ConsumerOptions::default() };
    let (others, all) = (client.open_with_options(&topic, &options), client.open_consumer(&topic));
    let sibling = fixture.create_client_on(client.connection.clone(), Mode::AutoAcknowledge);
    sibling.send_texts(&topic, "own");
    fixture.create_client().send_texts(&topic, "foreign");
    others.assert_drains("foreign");
    all.assert_drains("own foreign");
}

fn wildcard_subscription_matches_multiple_topics(fixture: &Fixture) {
    let client = fixture.create_client();
    client.send_texts(&fixture.get_topic("price.gold"), "unmatched");
    let patterns = ["price.*", "price.>", "*.gold"];
    let [children, family, gold] =
        patterns.map(|pattern| client.open_consumer(&fixture.get_topic(pattern)));
    for name in ["price.gold", "price.tin", "price.gold.bid", "stock.gold"] {
        client.send_texts(&fixture.get_topic(name), name);
    }
    children.assert_drains("price.gold price.tin");
    family.assert_drains("price.gold price.tin price.gold.bid");
    gold.assert_receives("price.gold");
    let topic = fixture.get_topic("stock.gold");
    assert_eq!(gold.receive_next().message.destination(), topic.as_str());
}

fn wildcard_in_send_destination_is_literal(fixture: &Fixture) {
    let (client, pattern) = (fixture.create_client(), fixture.get_topic("price.*"));
    let (all, gold) =
        (client.open_consumer(&pattern), client.open_consumer(&fixture.get_topic("price.gold")));
    client.send_texts(&pattern, "a");
    all.assert_drains("a");
    gold.assert_drains("");
}

fn closed_subscription_releases_memory_and_disk(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("news"));
    let receiver = client.open_consumer(&topic);
    client.send_texts(&topic, "a");
    client.send_with_template(&topic, "b c", create_non_persistent_draft());
    client.run_and_roll_back(|| {
        receiver.assert_receives("a b");
        drop(receiver);
    });
    let statistics = client.connection.statistics().unwrap();
    assert_eq!((statistics.memory_bytes, statistics.disk.queued_bytes), (0, 0));
}
