//! Selectors on consumers and browsers. The grammar is tested in `src/selector/tests.rs`.

use super::prelude::*;

cases![
    selector_preserves_order_of_unmatched_messages.run_in_all_scopes(),
    selector_matches_headers,
    selector_matches_message_requeued_behind_cursor.requires(&[NoPrefetch]).run_in_transactions(),
    selector_matches_new_high_priority_and_delayed_messages.requires(&[Priorities, Delay]),
    send_wakes_consumer_with_matching_selector,
    browser_applies_selector,
    invalid_selector_is_rejected_and_blank_selector_matches_all,
    selector_supports_10000_terms.requires(&[Limits]),
    selector_finds_match_in_deep_uncached_queue.with_options("cache_bytes=65536").requires(&[Bulk]),
];

const RED: &str = "colour = 'red'";

fn send_with_colour(client: &Client, queue: &Destination, texts: &str, colour: &str) {
    client.send_with_property(queue, texts, "colour", Value::Text(colour));
}

fn selector_preserves_order_of_unmatched_messages(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a");
    send_with_colour(&client, &queue, "b", "red");
    send_with_colour(&client, &queue, "c", "blue");
    send_with_colour(&client, &queue, "d", "red");
    client.open_with_selector(&queue, RED).assert_drains("b d");
    fixture.restart_if_supported();
    let client = fixture.create_client();
    client.open_with_selector(&queue, "colour IN ('red', 'green')").assert_drains("");
    client.assert_drains(&queue, "a c");
}

fn selector_matches_headers(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "plain");
    let template = Draft {
        correlation_id: Some("17"),
        message_type: Some("reply"),
        ..create_non_persistent_draft()
    };
    client.send_with_template(&queue, "reply", template);
    let selector = "JMSCorrelationID = '17' AND JMSType LIKE 're%' AND JMSPriority = 4
        AND JMSDeliveryMode = 'NON_PERSISTENT' AND JMSTimestamp > 0";
    client.open_with_selector(&queue, selector).assert_drains("reply");
}

fn selector_matches_message_requeued_behind_cursor(fixture: &Fixture) {
    let (selective_client, other, queue) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("orders"));
    send_with_colour(&other, &queue, "a b", "red");
    send_with_colour(&other, &queue, "c", "blue");
    let receiver = selective_client.open_with_selector(&queue, RED);
    other.run_and_roll_back(|| {
        other.open_consumer(&queue).assert_receives("a");
        receiver.assert_drains("b");
    });
    receiver.assert_drains("a#2");
}

fn selector_matches_new_high_priority_and_delayed_messages(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let receiver = client.open_with_selector(&queue, "JMSPriority <> 4");
    let (priority, draft) = (1, create_delayed_draft(100));
    client.send_with_template(&queue, "delayed", Draft { priority, ..draft });
    client.send_texts(&queue, "skipped");
    receiver.assert_drains("delayed");
    let (priority, draft) = (9, Draft::text(""));
    client.send_with_template(&queue, "urgent", Draft { priority, ..draft });
    receiver.assert_drains("urgent");
}

fn send_wakes_consumer_with_matching_selector(fixture: &Fixture) {
    let queue = fixture.get_queue("orders");
    let wait_for = |colour| {
        let client = fixture.create_client();
        let receiver = client.open_with_selector(&queue, &format!("colour = '{colour}'"));
        assert_eq!(format_deliveries(receiver.receive_blocking()), colour);
    };
    thread::scope(|scope| {
        let [red, green, blue] = ["red", "green", "blue"].map(|colour| {
            let waiting = scope.spawn(move || wait_for(colour));
            sleep_ms(20);
            (colour, waiting)
        });
        for (colour, waiting) in [green, blue, red] {
            send_with_colour(&fixture.create_client(), &queue, colour, colour);
            waiting.join().unwrap();
        }
    });
}

fn browser_applies_selector(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    send_with_colour(&client, &queue, "a", "blue");
    send_with_colour(&client, &queue, "b c", "red");
    assert_eq!(client.browse_texts(&queue, Some(RED)), "b c");
}

fn invalid_selector_is_rejected_and_blank_selector_matches_all(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let options =
        ConsumerOptions { selector: Some("colour ==".into()), ..ConsumerOptions::default() };
    let opened = client.session.consumer_with(&queue, &options);
    assert_error(opened, ErrorKind::InvalidSelector);
    let browsed = client.connection.browse(&queue, Some("("));
    assert_error(browsed, ErrorKind::InvalidSelector);
    client.send_texts(&queue, "a");
    client.open_with_selector(&queue, " ").assert_drains("a");
}

fn selector_supports_10000_terms(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_with_property(&queue, "outside", "number", Value::Int(10_000));
    client.send_with_property(&queue, "inside", "number", Value::Int(9_999));
    let terms = Vec::from_iter((0..10_000).map(|number| format!("number = {number}")));
    client.open_with_selector(&queue, &terms.join(" OR ")).assert_drains("inside");
}

fn selector_finds_match_in_deep_uncached_queue(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    for text in ["a", "b"] {
        send_with_colour(&client, &queue, &format_numbers(0..10_000), "blue");
        send_with_colour(&client, &queue, text, "red");
        client.session.commit().unwrap();
    }
    fixture.restart_if_supported();
    fixture.create_client().open_with_selector(&queue, RED).assert_drains("a b");
}
