//! Delivery counts, back-off and dead letters.

use super::prelude::*;

cases![
    delivery_counts_survive_restart.requires(&[Restart, NoPrefetch]).run_in_transactions(),
    default_limit_dead_letters_after_ten_deliveries.requires(&[DeadLetters]),
    dead_letter_preserves_contents_and_records_reason
        .with_options("max_deliveries=2")
        .run_in_transactions(),
    deliveries_before_restart_count_towards_limit
        .with_options("max_deliveries=3")
        .requires(&[Restart]),
    dead_letter_queue_has_no_delivery_limit.with_options("max_deliveries=1"),
    exhausted_non_persistent_message_is_dropped_and_counted.with_options("max_deliveries=1"),
    dead_lettering_affects_only_failing_subscription.with_options("max_deliveries=1"),
    forwarded_message_uses_dead_letter_queue_of_current_destination
        .with_options("max_deliveries=1"),
    redelivery_delay_grows_exponentially
        .with_options("redelivery_delay_ms=40&redelivery_multiplier=3"),
    redelivery_delay_depends_only_on_message_delivery_count.with_options(
        "redelivery_delay_ms=30&redelivery_multiplier=100000&max_redelivery_delay_ms=3600000"
    ),
    redelivery_delay_is_capped_at_maximum.with_options(
        "redelivery_delay_ms=10&redelivery_multiplier=100000&max_redelivery_delay_ms=20"
    ),
    redelivery_delay_does_not_block_other_messages
        .with_options("redelivery_delay_ms=3600000&max_redelivery_delay_ms=3600000"),
];

/// Returns the `JMS_xamq_DeadLetterReason` property of `dead_letter`.
pub fn get_dead_letter_reason(dead_letter: &Delivery) -> &str {
    match dead_letter.message.properties().get("JMS_xamq_DeadLetterReason") {
        Some(Value::Text(reason)) => reason,
        other => panic!("expected a string dead-letter reason, got {other:?}"),
    }
}

fn delivery_counts_survive_restart(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b c d");
    client.run_and_roll_back(|| client.open_consumer(&queue).assert_receives("a b"));
    client.session.begin().unwrap();
    client.open_consumer(&queue).assert_receives("a#2");
    fixture.restart_store();
    fixture.create_client().assert_drains(&queue, "a#3 b#2 c d");
}

fn default_limit_dead_letters_after_ten_deliveries(fixture: &Fixture) {
    let queue = fixture.get_queue("orders");
    fixture.create_client().send_texts(&queue, "poison");
    for count in 1..=10 {
        let client = fixture.create_client_in_mode(Mode::Transacted);
        assert_eq!(client.open_consumer(&queue).receive_next().delivery_count, count);
        client.connection.close();
    }
    fixture.create_client().assert_drains(&queue, "");
    fixture.create_client().assert_drains(&queue.dead_letter_queue(), "poison");
}

fn dead_letter_preserves_contents_and_records_reason(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_with_property(&queue, "poison next", "customer", Value::Int(7));
    let receiver = client.open_consumer(&queue);
    let original = client.run_and_roll_back(|| receiver.receive_next().message);
    client.run_and_roll_back(|| receiver.assert_receives("poison#2"));
    receiver.assert_drains("next");
    wait_until(|| client.get_statistics(&queue).dead_lettered == 1);
    fixture.restart_if_supported();
    let client = fixture.create_client();
    client.assert_drains(&queue, "");
    let dead_letter = client.open_consumer(&queue.dead_letter_queue()).receive_next();
    assert_eq!(get_dead_letter_reason(&dead_letter), "max_deliveries");
    let message = &dead_letter.message;
    assert_eq!((message.id(), message.text()), (original.id(), Some("poison")));
    assert_eq!(message.destination(), queue.as_str());
    assert_eq!(message.properties().get("customer"), Some(Value::Int(7)));
    client.assert_drains(&queue.dead_letter_queue(), "");
}

fn deliveries_before_restart_count_towards_limit(fixture: &Fixture) {
    let queue = fixture.get_queue("orders");
    fixture.create_client().send_texts(&queue, "poison");
    for expected in ["poison", "poison#2", "poison#3"] {
        let client = fixture.create_client_in_mode(Mode::ClientAcknowledge);
        client.open_consumer(&queue).assert_receives(expected);
        fixture.restart_store();
    }
    fixture.create_client().assert_drains(&queue, "");
    fixture.create_client().assert_drains(&queue.dead_letter_queue(), "poison");
}

fn dead_letter_queue_has_no_delivery_limit(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a");
    client.run_and_roll_back(|| client.open_consumer(&queue).assert_receives("a"));
    let dead_letters = client.open_consumer(&queue.dead_letter_queue());
    for expected in ["a", "a#2", "a#3"] {
        client.run_and_roll_back(|| dead_letters.assert_receives(expected));
    }
}

fn exhausted_non_persistent_message_is_dropped_and_counted(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_with_template(&queue, "a", create_non_persistent_draft());
    client.run_and_roll_back(|| client.open_consumer(&queue).assert_receives("a"));
    client.assert_drains(&queue, "");
    wait_until(|| client.get_statistics(&queue).dropped == 1);
    client.assert_drains(&queue.dead_letter_queue(), "");
    assert_eq!(client.connection.statistics().unwrap().memory_bytes, 0);
}

fn dead_lettering_affects_only_failing_subscription(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("news"));
    let [failing, healthy] = ["failing", "healthy"].map(|name| Subscription::Durable(name.into()));
    client.open_subscriber(&topic, &healthy);
    let receiver = client.open_subscriber(&topic, &failing);
    client.send_texts(&topic, "a");
    client.run_and_roll_back(|| receiver.assert_receives("a"));
    let backlog =
        Destination::subscription(Some(&fixture.qualify_name("reader")), "failing").unwrap();
    let dead_letter = client.open_consumer(&topic.dead_letter_queue()).receive_next().message;
    let source = dead_letter.properties().get("JMS_xamq_OriginalDestination");
    assert_eq!(source, Some(Value::Text(backlog.as_str())));
    client.connection.close();
    fixture.restart_if_supported();
    let client = fixture.create_client_with_id("reader");
    client.open_subscriber(&topic, &failing).assert_drains("");
    client.open_subscriber(&topic, &healthy).assert_drains("a");
}

fn forwarded_message_uses_dead_letter_queue_of_current_destination(fixture: &Fixture) {
    let (client, origin, topic) = (
        fixture.create_client_with_id("reader"),
        fixture.get_queue("origin"),
        fixture.get_topic("news"),
    );
    client.send_texts(&origin, "a");
    let message = client.open_consumer(&origin).receive_next().message;
    let receiver = client.open_subscriber(&topic, &Subscription::Durable("all".into()));
    client.session.forward(&topic, &message).unwrap();
    client.run_and_roll_back(|| receiver.assert_receives("a"));
    client.assert_drains(&origin.dead_letter_queue(), "");
    client.assert_drains(&topic.dead_letter_queue(), "a");
}

fn redelivery_delay_grows_exponentially(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    fixture.create_client().send_texts(&queue, "a");
    let receiver = client.open_consumer(&queue);
    receiver.assert_receives("a");
    for (expected, delay_ms) in [("a#2", 40), ("a#3", 120), ("a#4", 360)] {
        let failed_ms = get_wall_clock_ms();
        client.session.rollback().unwrap();
        assert_eq!(format_deliveries(receiver.receive_blocking()), expected);
        assert!(get_wall_clock_ms() >= failed_ms + delay_ms);
    }
}

/// The delay after a second failure would exceed the timeout of the case.
fn redelivery_delay_depends_only_on_message_delivery_count(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, &format_numbers(0..100));
    let receiver = client.open_consumer(&queue);
    let mut redelivered = 0;
    while redelivered < 100 {
        client.session.begin().unwrap();
        if receiver.receive_next().delivery_count == 1 {
            client.session.rollback().unwrap();
        } else {
            client.session.commit().unwrap();
            redelivered += 1;
        }
    }
    assert_eq!(client.get_statistics(&queue).depth, 0);
}

fn redelivery_delay_is_capped_at_maximum(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a");
    let receiver = client.open_consumer(&queue);
    for count in 1..=9 {
        assert_eq!(client.run_and_roll_back(|| receiver.receive_next().delivery_count), count);
    }
}

fn redelivery_delay_does_not_block_other_messages(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b");
    let receiver = client.open_consumer(&queue);
    client.run_and_roll_back(|| receiver.assert_receives("a"));
    receiver.assert_drains("b");
    let statistics = client.get_statistics(&queue);
    assert_eq!((statistics.depth, statistics.delayed), (1, 1));
}
