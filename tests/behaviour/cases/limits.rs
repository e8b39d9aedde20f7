//! Operations within each limit succeed; operations beyond it fail clearly and change nothing.

use xamq::limits::*;

use super::prelude::*;

cases![
    send_accepts_maximum_body_and_rejects_larger.requires(&[Limits, Bulk]),
    send_rejects_transaction_over_size_limit.requires(&[Limits, Bulk]),
    rejected_send_leaves_transaction_intact.run_in_transactions(),
    maximum_properties_survive_dead_lettering.with_options("max_deliveries=1"),
    maximum_name_length_is_accepted_and_longer_is_rejected.with_options("max_deliveries=1"),
    dead_letter_queue_of_longest_topic_name_survives_restart.with_options("max_deliveries=1"),
    xa_start_enforces_branch_limit.requires(&[Limits, Bulk, Options]),
    memory_limit_bounds_non_persistent_backlog
        .with_options("max_memory_bytes=1000000")
        .run_in_all_scopes(),
    memory_limit_bounds_slow_subscriber_backlog.with_options("max_memory_bytes=1000000"),
    memory_limit_includes_open_transactions.with_options("max_memory_bytes=1000000"),
    memory_limit_counts_each_subscriber.with_options("max_memory_bytes=100000"),
    idle_destinations_are_removed.requires(&[Bulk, Options]),
    rollback_releases_reserved_memory
        .with_options("max_memory_bytes=1000000")
        .run_in_transactions(),
    full_quota_rejects_sends_but_allows_receives_and_xa_commits
        .with_options("max_disk_bytes=33554432")
        .requires(&[Disk]),
    commit_rejected_by_full_disk_does_not_count_delivery
        .with_options("max_disk_bytes=4194304&max_deliveries=3")
        .requires(&[Disk]),
];

fn send_accepts_maximum_body_and_rejects_larger(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("large"));
    let body = vec![7; BODY_BYTES + 1];
    let sent = client.session.send(&queue, &Draft::bytes(&body));
    assert!(assert_error(sent, ErrorKind::TooLarge).contains(&BODY_BYTES.to_string()));
    client.send_draft(&queue, Draft::bytes(&body[1..]));
    fixture.restart_if_supported();
    assert!(
        fixture.create_client().open_consumer(&queue).receive_next().message.body() == &body[1..]
    );
}

fn send_rejects_transaction_over_size_limit(fixture: &Fixture) {
    const PART_BYTES: usize = 10 << 20;
    let (client, queue) = (fixture.create_client(), fixture.get_queue("large"));
    let draft = Draft::bytes(&[0; PART_BYTES]);
    let stamp = draft.stamp(MessageId::random(), get_wall_clock_ms());
    let message = Message::new(&queue, &draft, stamp, None).unwrap();
    client.run_and_roll_back(|| {
        for _ in 0..TRANSACTION_BYTES / PART_BYTES as u64 {
            client.session.forward(&queue, &message).unwrap();
        }
        let sent = client.session.forward(&queue, &message);
        assert!(assert_error(sent, ErrorKind::TooLarge).contains("transaction"));
        client.send_texts(&queue, "small");
    });
    client.assert_drains(&queue, "");
}

fn create_padding(size_bytes: usize) -> MapBuf {
    MapBuf::from_iter([("padding", Value::Text(&"x".repeat(size_bytes)))])
}

fn rejected_send_leaves_transaction_intact(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let padding = create_padding(HEADERS_BYTES);
    let oversized = Draft { properties: padding.as_map(), ..Draft::text("never") };
    client.run_in_scope(|| {
        client.send_texts(&queue, &format_numbers(0..5));
        assert_error(client.session.send(&queue, &oversized), ErrorKind::TooLarge);
        client.send_texts(&queue, &format_numbers(5..9));
    });
    client.assert_drains(&queue, &format_numbers(0..9));
}

fn maximum_properties_survive_dead_lettering(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let mut sizes = (0..HEADERS_BYTES).rev().take(100);
    let largest = sizes.find(|size_bytes| {
        let padding = create_padding(*size_bytes);
        let (properties, draft) = (padding.as_map(), Draft::text("a"));
        let draft = Draft { properties, ..draft };
        client.session.send(&queue, &draft).is_ok()
    });
    assert!(largest.is_some());
    client.run_and_roll_back(|| client.open_consumer(&queue).assert_receives("a"));
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&queue.dead_letter_queue(), "a");
}

fn maximum_name_length_is_accepted_and_longer_is_rejected(fixture: &Fixture) {
    let (longest, longer) = ("/".repeat(NAME_BYTES), "/".repeat(NAME_BYTES + 1));
    let topic = Destination::new(DestinationKind::Topic, &longest).unwrap();
    assert_error(longer.parse::<Destination>(), ErrorKind::InvalidDestination);
    let client = fixture.create_client();
    let rejected = client.connection.set_client_id(&longer);
    assert_error(rejected, ErrorKind::InvalidClientId);
    client.connection.set_client_id(&longest).unwrap();
    for kind in [Subscription::Durable, Subscription::Shared] {
        let options = create_consumer_options(&kind(longer.clone()));
        let rejected = client.session.consumer_with(&topic, &options);
        assert_error(rejected, ErrorKind::InvalidDestination);
    }
    let receiver = client.open_subscriber(&topic, &Subscription::Durable(longest.clone()));
    client.send_texts(&topic, "a");
    client.run_and_roll_back(|| receiver.assert_receives("a"));
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&topic.dead_letter_queue(), "a");
}

/// Queue names that start with `DLQ.` have a higher length limit, to allow for the prefix.
fn dead_letter_queue_of_longest_topic_name_survives_restart(fixture: &Fixture) {
    let named =
        |size| Destination::new(DestinationKind::Topic, &format!("DLQ.{}", "x".repeat(size)));
    let topic = (0..10 * NAME_BYTES).rev().find_map(|size| named(size).ok()).unwrap();
    let client = fixture.create_client_with_id("reader");
    let receiver = client.open_subscriber(&topic, &Subscription::Durable("all".into()));
    client.send_texts(&topic, "a");
    client.run_and_roll_back(|| receiver.assert_receives("a"));
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&topic.dead_letter_queue(), "a");
}

fn xa_start_enforces_branch_limit(fixture: &Fixture) {
    let client = fixture.create_client();
    let xids: Vec<_> = (0..BRANCHES).map(|_| client.run_in_branch(|| ())).collect();
    let start = || client.session.xa_start(&generate_xid(), Start::New);
    assert!(assert_error(start(), XaCode::RolledBackTransient).contains(&BRANCHES.to_string()));
    client.connection.xa_rollback(&xids[0]).unwrap();
    start().unwrap();
}

/// Sends `draft` until the store is full, and returns the number of accepted messages.
fn send_until_full(client: &Client, destination: &Destination, draft: Draft<'_>) -> usize {
    let send = |_| client.run_in_scope(|| client.session.send(destination, &draft));
    let mut results = (0..1_000).map(send).enumerate();
    let (accepted, rejection) = results.find(|(_, sent)| sent.is_err()).expect("a rejection");
    assert_error(rejection, ErrorKind::Full);
    accepted
}

fn create_99_kb_draft() -> Draft<'static> {
    Draft { body: &[b'x'; 99_000], ..create_non_persistent_draft() }
}

fn memory_limit_bounds_non_persistent_backlog(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    assert_eq!(send_until_full(&client, &queue, create_99_kb_draft()), 10);
    client.send_texts(&fixture.get_queue("durable"), "unaffected");
    client.open_consumer(&queue).receive_next();
    assert_eq!(send_until_full(&client, &queue, create_99_kb_draft()), 1);
    client.connection.purge(&queue).unwrap();
    assert_eq!(send_until_full(&client, &queue, create_99_kb_draft()), 10);
}

fn memory_limit_bounds_slow_subscriber_backlog(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("news"));
    for _ in 0..2 {
        let _slow = [client.open_consumer(&topic), client.open_consumer(&topic)];
        assert_eq!(send_until_full(&client, &topic, create_99_kb_draft()), 10);
    }
}

fn memory_limit_includes_open_transactions(fixture: &Fixture) {
    let (first, second) = (
        fixture.create_client_in_mode(Mode::Transacted),
        fixture.create_client_in_mode(Mode::Transacted),
    );
    let queue = fixture.get_queue("orders");
    (0..6).for_each(|_| _ = first.send_draft(&queue, create_99_kb_draft()));
    assert_eq!(send_until_full(&second, &queue, create_99_kb_draft()), 4);
    first.session.close();
    assert_eq!(send_until_full(&second, &queue, create_99_kb_draft()), 6);
}

fn memory_limit_counts_each_subscriber(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("news"));
    let _slow = Vec::from_iter((0..250).map(|_| client.open_consumer(&topic)));
    assert_eq!(send_until_full(&client, &topic, create_non_persistent_draft()), 10);
}

fn idle_destinations_are_removed(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "kept");
    client.open_consumer(&fixture.get_queue("empty")).assert_drains("");
    for number in 0..50_000 {
        client.send_with_template(
            &fixture.get_topic(&number.to_string()),
            "a",
            create_non_persistent_draft(),
        );
    }
    let known = || client.connection.statistics().unwrap().destinations.len();
    wait_until(|| known() < 10);
    client.assert_drains(&queue, "kept");
}

fn rollback_releases_reserved_memory(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    for _ in 0..3 {
        client.run_and_roll_back(|| {
            for _ in 0..9 {
                client.send_draft(&queue, create_99_kb_draft());
            }
        });
    }
    assert_eq!(client.connection.statistics().unwrap().memory_bytes, 0);
}

fn full_quota_rejects_sends_but_allows_receives_and_xa_commits(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let xid = client.prepare_branch(|| client.send_texts(&fixture.get_queue("output"), "prepared"));
    let draft = Draft::bytes(&[7; 200_000]);
    let accepted = send_until_full(&client, &queue, draft);
    assert!(accepted > 30, "the store accepted only {accepted} messages");
    let disk = client.connection.statistics().unwrap().disk;
    assert!(disk.total_bytes <= 32 << 20, "{disk:?}");
    client.connection.xa_commit(&xid, Phases::Two).unwrap();
    client.assert_drains(&fixture.get_queue("output"), "prepared");
    let receiver = client.open_consumer(&queue);
    assert_eq!(std::iter::from_fn(|| receiver.try_receive()).count(), accepted);
    for _ in 0..accepted / 2 {
        wait_until(|| client.session.send(&queue, &draft).is_ok());
    }
}

fn commit_rejected_by_full_disk_does_not_count_delivery(fixture: &Fixture) {
    let (client, input, output) =
        (fixture.create_client(), fixture.get_queue("input"), fixture.get_queue("output"));
    client.send_texts(&input, "order");
    let (receiver, too_large) = (client.open_consumer(&input), vec![7; 5 << 20]);
    for count in [1, 2, 2, 2, 2] {
        client.session.begin().unwrap();
        assert_eq!(receiver.receive_next().delivery_count, count);
        client.send_draft(&output, Draft::bytes(&too_large));
        assert!(
            assert_error(client.session.commit(), ErrorKind::RolledBack).contains("max_disk_bytes")
        );
    }
    let disk = client.connection.statistics().unwrap().disk;
    assert!(disk.total_bytes < 1 << 20, "the rejected commits kept {disk:?}");
    fixture.restart_if_supported();
    assert_eq!(fixture.create_client().open_consumer(&input).receive_next().delivery_count, 2);
}
