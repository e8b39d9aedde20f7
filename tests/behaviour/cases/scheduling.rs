//! Priorities and delivery delay.

use super::prelude::*;

cases![
    delivery_order_is_priority_then_fifo.requires(&[Priorities]).run_in_all_scopes(),
    higher_priority_precedes_redelivered_message
        .requires(&[Priorities, NoPrefetch])
        .run_in_transactions(),
    delayed_message_does_not_block_other_messages.requires(&[Delay]).run_in_all_scopes(),
    delayed_messages_are_ordered_by_delivery_time.requires(&[Delay]),
    delay_continues_across_restart.requires(&[Delay, Restart]).run_in_all_scopes(),
    delay_starts_at_send_not_commit.requires(&[Delay, NoPrefetch]),
    delayed_topic_message_is_delivered_when_due.requires(&[Delay]).run_in_all_scopes(),
];

fn create_priority_draft(priority: u8) -> Draft<'static> {
    let draft = Draft::text("");
    Draft { priority, ..draft }
}

fn delivery_order_is_priority_then_fifo(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    for (texts, priority) in [("f", 0), ("c d", 4), ("a", 9), ("e", 4), ("b", 5)] {
        client.send_with_template(&queue, texts, create_priority_draft(priority));
    }
    assert_eq!(client.browse_texts(&queue, None), "a b c d e f");
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&queue, "a b c d e f");
}

fn higher_priority_precedes_redelivered_message(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b");
    let receiver = client.open_consumer(&queue);
    client.run_and_roll_back(|| receiver.assert_receives("a"));
    client.send_with_template(&queue, "urgent", create_priority_draft(8));
    receiver.assert_drains("urgent a#2 b");
}

#[track_caller]
fn assert_delivered_when_due(receiver: &TestConsumer<'_>, stamp: Stamp) {
    let message = receiver.receive_blocking().unwrap().message;
    assert!(
        get_wall_clock_ms() >= stamp.delivery_time_ms,
        "the message arrived before its delivery time"
    );
    assert_eq!(message.stamp().timestamp_ms, stamp.timestamp_ms);
}

fn delayed_message_does_not_block_other_messages(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_with_template(&queue, "much-later", create_delayed_draft(3_600_000));
    client.send_texts(&queue, "now");
    assert_eq!(client.browse_texts(&queue, None), "now");
    let receiver = client.open_consumer(&queue);
    receiver.assert_drains("now");
    let stamp = client.send_draft(&queue, create_delayed_draft(150));
    assert_eq!(stamp.delivery_time_ms, stamp.timestamp_ms + 150);
    assert_delivered_when_due(&receiver, stamp);
    receiver.assert_drains("");
}

fn delayed_messages_are_ordered_by_delivery_time(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    client.send_with_template(&queue, "c", create_delayed_draft(2_000));
    client.send_with_template(&queue, "a b", create_delayed_draft(50));
    client.session.commit().unwrap();
    client.assert_drains(&queue, "a b c");
}

fn delay_continues_across_restart(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_with_template(&queue, "much-later", create_delayed_draft(3_600_000));
    let stamp = client.send_draft(&queue, create_delayed_draft(400));
    fixture.restart_store();
    let client = fixture.create_client();
    let receiver = client.open_consumer(&queue);
    assert_delivered_when_due(&receiver, stamp);
    receiver.assert_drains("");
}

fn delay_starts_at_send_not_commit(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    client.send_with_template(&queue, "a", create_delayed_draft(100));
    sleep_ms(120);
    client.session.commit().unwrap();
    assert_eq!(format_deliveries(client.open_consumer(&queue).try_receive()), "a");
}

fn delayed_topic_message_is_delivered_when_due(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("news"));
    let receivers = [client.open_consumer(&topic), client.open_consumer(&topic)];
    let stamp = client.send_draft(&topic, create_delayed_draft(100));
    for receiver in &receivers {
        assert_delivered_when_due(receiver, stamp);
    }
}
