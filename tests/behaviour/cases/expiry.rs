//! Time to live.

use super::prelude::*;

cases![
    expired_message_is_not_delivered.run_in_all_scopes(),
    expiry_before_commit_is_counted_once.requires(&[Administration]).run_in_transactions(),
    message_expires_without_consumer.requires(&[Administration]),
    expiry_dead_letters_only_persistent_messages.requires(&[DeadLetters]),
    time_to_live_continues_across_restart.requires(&[Restart, DeadLetters]),
    message_in_prepared_branch_expires_after_commit.requires(&[Administration]),
    in_flight_message_does_not_expire.requires(&[Administration]),
    delayed_message_expires_before_delivery_time.requires(&[Delay, DeadLetters]),
    topic_message_expires_in_each_subscription.requires(&[Administration]),
];

/// A time to live that lets a case receive the message before it expires.
const TIME_TO_LIVE_MS: u64 = 1_500;

fn expired_message_is_not_delivered(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_with_template(&queue, "stale", create_expiring_draft(20));
    client.send_with_template(&queue, "fresh", create_expiring_draft(3_600_000));
    sleep_ms(40);
    assert_eq!(client.browse_texts(&queue, None), "fresh");
    client.assert_drains(&queue, "fresh");
}

fn expiry_before_commit_is_counted_once(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client
        .run_and_roll_back(|| client.send_with_template(&queue, "never", create_expiring_draft(1)));
    client.run_in_scope(|| {
        client.send_with_template(&queue, "stale", create_expiring_draft(1));
        client.send_texts(&queue, "fresh");
        sleep_ms(10);
    });
    client.assert_drains(&queue, "fresh");
    client.assert_drains(&queue.dead_letter_queue(), "stale");
    let statistics = client.get_statistics(&queue);
    assert_eq!((statistics.expired, statistics.depth), (1, 0));
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&queue, "");
    fixture.create_client().assert_drains(&queue.dead_letter_queue(), "");
}

fn message_expires_without_consumer(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_with_template(&queue, "later", create_expiring_draft(3_600_000));
    client.send_with_template(&queue, "a b", create_expiring_draft(50));
    wait_until(|| client.get_statistics(&queue).expired == 2);
    wait_until(|| client.get_statistics(&queue).depth == 1);
}

fn expiry_dead_letters_only_persistent_messages(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let non_persistent = Draft { persistent: false, ..create_expiring_draft(20) };
    client.send_with_template(&queue, "non_persistent", non_persistent);
    client.send_with_template(&queue, "kept", create_expiring_draft(30));
    wait_until(|| !client.browse_texts(&queue.dead_letter_queue(), None).is_empty());
    fixture.restart_if_supported();
    let client = fixture.create_client();
    let dead_letters = client.open_consumer(&queue.dead_letter_queue());
    let dead_letter = dead_letters.receive_next();
    assert_eq!(super::redelivery::get_dead_letter_reason(&dead_letter), "expired");
    assert_eq!(format_deliveries([dead_letter]), "kept");
    dead_letters.assert_drains("");
    client.assert_drains(&queue, "");
}

fn time_to_live_continues_across_restart(fixture: &Fixture) {
    let queue = fixture.get_queue("orders");
    fixture.create_client().send_with_template(&queue, "a", create_expiring_draft(300));
    fixture.restart_store();
    fixture.create_client().assert_drains(&queue.dead_letter_queue(), "a");
    fixture.restart_store();
    fixture.create_client().assert_drains(&queue, "");
    fixture.create_client().assert_drains(&queue.dead_letter_queue(), "");
}

fn message_in_prepared_branch_expires_after_commit(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let xid =
        client.prepare_branch(|| client.send_with_template(&queue, "a", create_expiring_draft(20)));
    sleep_ms(40);
    fixture.restart_if_supported();
    let client = fixture.create_client();
    client.assert_drains(&queue.dead_letter_queue(), "");
    client.connection.xa_commit(&xid, Phases::Two).unwrap();
    client.assert_drains(&queue, "");
    client.assert_drains(&queue.dead_letter_queue(), "a");
    assert_eq!(client.get_statistics(&queue).expired, 1);
}

fn in_flight_message_does_not_expire(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_with_template(&queue, "committed returned", create_expiring_draft(TIME_TO_LIVE_MS));
    let [first, second] = ["committed", "returned"]
        .map(|text| client.prepare_branch(|| client.open_consumer(&queue).assert_receives(text)));
    sleep_ms(TIME_TO_LIVE_MS + 100);
    fixture.restart_if_supported();
    let client = fixture.create_client();
    client.assert_drains(&queue.dead_letter_queue(), "");
    client.connection.xa_commit(&first, Phases::Two).unwrap();
    client.connection.xa_rollback(&second).unwrap();
    client.assert_drains(&queue.dead_letter_queue(), "returned");
    client.assert_drains(&queue, "");
    assert_eq!(client.get_statistics(&queue).expired, 1);
}

fn delayed_message_expires_before_delivery_time(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let template = Draft { delay: Duration::from_secs(3_600), ..create_expiring_draft(50) };
    client.send_with_template(&queue, "a", template);
    client.assert_drains(&queue.dead_letter_queue(), "a");
}

fn topic_message_expires_in_each_subscription(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("news"));
    let private = client.open_consumer(&topic);
    let durable = client.open_subscriber(&topic, &Subscription::Durable("all".into()));
    client.send_with_template(&topic, "stale", create_expiring_draft(30));
    client.send_texts(&topic, "fresh");
    let backlog = Destination::subscription(Some(&fixture.qualify_name("reader")), "all").unwrap();
    for destination in [&topic, &backlog] {
        wait_until(|| client.get_statistics(destination).expired == 1);
    }
    private.assert_drains("fresh");
    durable.assert_drains("fresh");
}
