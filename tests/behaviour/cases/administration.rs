//! Administration: statistics, purge, delete, heuristic completion and backup.

use super::prelude::*;
use super::xa::{assert_remaining, set_up_transfer};

cases![
    statistics_track_send_receive_and_rollback.requires(&[Administration]).run_in_transactions(),
    statistics_include_topics_and_durable_subscriptions.requires(&[Administration]),
    restart_preserves_depths_and_resets_totals.requires(&[Administration, Restart]),
    contents_include_delayed_and_in_flight_messages.requires(&[Administration]),
    purge_skips_in_flight_messages.requires(&[Administration]),
    delete_removes_queue_or_subscription_durably.requires(&[Administration]),
    delete_rejects_queue_with_consumer.requires(&[Administration]),
    delete_rejects_queue_with_prepared_receive.requires(&[Administration]),
    commit_after_delete_recreates_queue.requires(&[Administration]),
    missing_queue_is_empty_and_missing_subscription_is_error.requires(&[Administration]),
    branches_report_prepare_time_and_message_counts.requires(&[Administration]),
    heuristic_outcome_persists_until_forget.requires(&[Administration]),
    force_rejects_unprepared_branch.requires(&[Administration]),
    backup_includes_queues_subscriptions_and_prepared_branches.requires(&[Disk]),
    backup_under_load_is_consistent_snapshot.requires(&[Disk]),
    backup_rejects_non_empty_directory.requires(&[Disk]),
];

fn create_durable_subscription(fixture: &Fixture, topic: &Destination) -> Destination {
    let reader = fixture.create_client_with_id("reader");
    reader.open_subscriber(topic, &Subscription::Durable("all".into()));
    reader.connection.close();
    Destination::subscription(Some(&fixture.qualify_name("reader")), "all").unwrap()
}

fn statistics_track_send_receive_and_rollback(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let counts = || {
        let row = client.get_statistics(&queue);
        [row.depth, row.in_flight, row.enqueued, row.consumed, row.consumers]
    };
    let receiver = client.open_consumer(&queue);
    let first = client.run_in_scope(|| {
        let first = client.send_draft(&queue, Draft::text("a"));
        client.send_draft(&queue, Draft::bytes(&[0; 1_000]));
        assert_eq!(counts(), [0, 0, 0, 0, 1]);
        first
    });
    assert_eq!(counts(), [2, 0, 2, 0, 1]);
    let row = client.get_statistics(&queue);
    assert_eq!(row.oldest_timestamp_ms, Some(first.timestamp_ms));
    assert!((1_001..1_500).contains(&row.size_bytes));
    client.run_and_roll_back(|| {
        receiver.assert_receives("a");
        assert_eq!(counts(), [1, 1, 2, 0, 1]);
        assert_eq!(client.get_statistics(&queue).size_bytes, row.size_bytes);
    });
    assert_eq!(counts(), [2, 0, 2, 0, 1]);
    receiver.assert_receives("a#2");
    receiver.receive_next();
    drop(receiver);
    assert_eq!(counts(), [0, 0, 2, 2, 0]);
    let row = client.get_statistics(&queue);
    assert_eq!((row.size_bytes, row.oldest_timestamp_ms), (0, None));
}

fn statistics_include_topics_and_durable_subscriptions(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("news"));
    let backlog = create_durable_subscription(fixture, &topic);
    let _receivers = [client.open_consumer(&topic), client.open_consumer(&topic)];
    client.send_texts(&topic, "a b c");
    let row = client.get_statistics(&topic);
    assert_eq!((row.enqueued, row.depth, row.consumers), (3, 6, 2));
    let row = client.get_statistics(&backlog);
    assert_eq!((row.enqueued, row.depth, row.consumers), (3, 3, 0));
    let options = create_consumer_options(&Subscription::Durable("all".into()));
    assert_eq!(row.subscription, Some((topic, options)));
    let rows = client.connection.statistics().unwrap().destinations;
    assert!(rows.is_sorted_by_key(|row| &row.destination));
}

fn restart_preserves_depths_and_resets_totals(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b c");
    client.send_with_template(&queue, "later", create_delayed_draft(3_600_000));
    client.open_consumer(&queue).assert_receives("a");
    client.prepare_branch(|| client.open_consumer(&queue).assert_receives("b"));
    let before = client.get_statistics(&queue);
    assert_eq!((before.depth, before.delayed, before.in_flight), (2, 1, 1));
    fixture.restart_store();
    let mut expected = before;
    (expected.enqueued, expected.consumed) = (0, 0);
    assert_eq!(fixture.create_client().get_statistics(&queue), expected);
}

fn contents_include_delayed_and_in_flight_messages(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::ClientAcknowledge), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b");
    client.send_with_template(&queue, "c", create_delayed_draft(3_600_000));
    client.open_consumer(&queue).assert_receives("a");
    let contents = client.connection.contents(&queue).unwrap();
    let mut texts = Vec::from_iter(contents.map(|found| found.unwrap().message.body().to_vec()));
    texts.sort();
    assert_eq!(texts, [b"a", b"b", b"c"]);
}

fn purge_skips_in_flight_messages(fixture: &Fixture) {
    let (client, queue, topic) =
        (fixture.create_client(), fixture.get_queue("orders"), fixture.get_topic("news"));
    let backlog = create_durable_subscription(fixture, &topic);
    client.send_texts(&topic, "x y");
    client.send_texts(&queue, "held b");
    client.send_with_template(&queue, "c", create_non_persistent_draft());
    client.send_with_template(&queue, "d", create_delayed_draft(3_600_000));
    let xid = client.prepare_branch(|| client.open_consumer(&queue).assert_receives("held"));
    assert_eq!(client.connection.purge(&queue).unwrap(), 3);
    assert_eq!(client.connection.purge(&backlog).unwrap(), 2);
    client.send_texts(&queue, "after");
    fixture.restart_if_supported();
    let client = fixture.create_client();
    client.connection.xa_rollback(&xid).unwrap();
    assert_eq!(client.list_contents(&queue), "held#2 after");
    assert_eq!(client.list_contents(&backlog), "");
}

fn delete_removes_queue_or_subscription_durably(fixture: &Fixture) {
    let (client, queue, topic) =
        (fixture.create_client(), fixture.get_queue("orders"), fixture.get_topic("news"));
    let backlog = create_durable_subscription(fixture, &topic);
    client.send_texts(&topic, "a");
    client.send_texts(&queue, "a");
    client.connection.delete(&backlog).unwrap();
    client.connection.delete(&queue).unwrap();
    assert!(client.connection.statistics().unwrap().of(&queue).is_none());
    client.send_texts(&queue, "b");
    fixture.restart_if_supported();
    assert!(fixture.open_connection().statistics().unwrap().of(&backlog).is_none());
    fixture.create_client().assert_drains(&queue, "b");
}

fn delete_rejects_queue_with_consumer(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a");
    let receiver = client.open_consumer(&queue);
    assert_error(client.connection.delete(&queue), ErrorKind::InUse);
    receiver.assert_drains("a");
}

fn delete_rejects_queue_with_prepared_receive(fixture: &Fixture) {
    let client = fixture.create_client();
    let xid = client.prepare_branch(set_up_transfer(fixture, &client));
    for _ in 0..2 {
        assert_error(
            fixture.open_connection().delete(&fixture.get_queue("input")),
            ErrorKind::InUse,
        );
        fixture.restart_if_supported();
    }
    fixture.open_connection().xa_commit(&xid, Phases::Two).unwrap();
    assert_remaining(fixture, "b", "reply");
}

fn commit_after_delete_recreates_queue(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "old");
    let xid = client.prepare_branch(|| client.send_texts(&queue, "prepared"));
    client.session.begin().unwrap();
    client.send_texts(&queue, "local");
    client.connection.delete(&queue).unwrap();
    client.session.commit().unwrap();
    client.connection.xa_commit(&xid, Phases::Two).unwrap();
    assert_eq!(client.browse_texts(&queue, None), "local prepared");
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&queue, "local prepared");
}

fn missing_queue_is_empty_and_missing_subscription_is_error(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("absent"));
    let (connection, backlog) = (&client.connection, Destination::subscription(None, "absent"));
    let backlog = backlog.unwrap();
    assert_eq!(connection.purge(&queue).unwrap(), 0);
    assert_eq!(client.list_contents(&queue), "");
    for rejected in [
        connection.purge(&backlog).map(drop),
        connection.contents(&backlog).map(drop),
        connection.delete(&backlog),
        connection.delete(&queue),
    ] {
        assert!(assert_error(rejected, ErrorKind::InvalidDestination).contains("absent"));
    }
    assert_eq!(connection.statistics().unwrap().destinations, []);
}

fn branches_report_prepare_time_and_message_counts(fixture: &Fixture) {
    let (client, started_ms) = (fixture.create_client(), get_wall_clock_ms());
    let older = client.prepare_branch(set_up_transfer(fixture, &client));
    sleep_ms(5);
    let newer = client.prepare_branch(|| client.send_texts(&fixture.get_topic("news"), "a b"));
    let before = client.connection.branches().unwrap();
    fixture.restart_if_supported();
    assert_eq!(fixture.open_connection().branches().unwrap(), before);
    let [first, second] = &before[..] else {
        panic!("{before:?}");
    };
    assert_eq!((&first.xid, &second.xid, first.forced), (&older, &newer, None));
    assert!((started_ms..=get_wall_clock_ms()).contains(&first.prepared_at_ms));
    assert_eq!(first.sends, [(fixture.get_queue("output"), 1)]);
    assert_eq!(first.receives, [(fixture.get_queue("input"), 1)]);
    assert_eq!(second.sends, [(fixture.get_topic("news"), 2)]);
}

fn heuristic_outcome_persists_until_forget(fixture: &Fixture) {
    for (outcome, code, input, output) in [
        (Outcome::Commit, XaCode::HeuristicCommit, "b", "reply"),
        (Outcome::Rollback, XaCode::HeuristicRollback, "a#2 b", ""),
    ] {
        let client = fixture.create_client();
        let xid = client.prepare_branch(set_up_transfer(fixture, &client));
        client.connection.xa_force(&xid, outcome).unwrap();
        fixture.restart_if_supported();
        assert_remaining(fixture, input, output);
        fixture.restart_if_supported();
        let client = fixture.create_client();
        assert!(client.is_in_doubt(&xid));
        assert_error(client.connection.xa_commit(&xid, Phases::Two), code);
        client.connection.xa_forget(&xid).unwrap();
        fixture.restart_if_supported();
        assert!(!fixture.create_client().is_in_doubt(&xid));
        assert_remaining(fixture, "", "");
    }
}

fn force_rejects_unprepared_branch(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let force = |xid, outcome| client.connection.xa_force(xid, outcome);
    let (unknown, xid) = (generate_xid(), client.run_in_branch(|| client.send_texts(&queue, "a")));
    assert_error(force(&unknown, Outcome::Commit), XaCode::NoSuchBranch);
    assert_error(force(&xid, Outcome::Commit), XaCode::Protocol);
    client.connection.xa_prepare(&xid).unwrap();
    force(&xid, Outcome::Rollback).unwrap();
    assert!(force(&xid, Outcome::Commit).is_err());
    client.assert_drains(&queue, "");
}

fn open_backup(fixture: &Fixture) -> (Client, tempfile::TempDir) {
    let directory = create_temp_directory();
    let path = directory.path().join("backup");
    fixture.open_connection().backup(&path).unwrap();
    let connection = Connection::connect(path.to_str().unwrap()).unwrap();
    (fixture.create_client_on(connection.into(), Mode::AutoAcknowledge), directory)
}

fn backup_includes_queues_subscriptions_and_prepared_branches(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("news"));
    let backlog = create_durable_subscription(fixture, &topic);
    client.send_texts(&topic, "published");
    let xid = client.prepare_branch(set_up_transfer(fixture, &client));
    let (copy, _directory) = open_backup(fixture);
    client.connection.xa_rollback(&xid).unwrap();
    assert_eq!(copy.list_contents(&backlog), "published");
    copy.connection.xa_commit(&xid, Phases::Two).unwrap();
    copy.assert_drains(&fixture.get_queue("input"), "b");
    copy.assert_drains(&fixture.get_queue("output"), "reply");
    assert_remaining(fixture, "a#2 b", "");
}

fn backup_under_load_is_consistent_snapshot(fixture: &Fixture) {
    let (client, ring) = (fixture.create_client(), fixture.get_queue("ring"));
    client.send_texts(&ring, &format_numbers(0..10));
    let rotate = || {
        let receiver = client.open_consumer(&ring);
        for _ in 0..300 {
            client.session.begin().unwrap();
            client.send_texts(&ring, receiver.receive_next().message.text().unwrap());
            client.session.commit().unwrap();
        }
    };
    thread::scope(|scope| {
        scope.spawn(rotate);
        for _ in 0..4 {
            let (copy, _directory) = open_backup(fixture);
            let found = copy.browse_texts(&ring, None).replace("#2", "");
            assert_eq!(found.len(), format_numbers(0..10).len(), "{found}");
            assert!([format_numbers(0..10), format_numbers(0..10)].join(" ").contains(&found));
        }
    });
}

fn backup_rejects_non_empty_directory(fixture: &Fixture) {
    let directory = create_temp_directory();
    let existing_file = directory.path().join("existing_file");
    std::fs::write(&existing_file, "kept").unwrap();
    let rejected = fixture.open_connection().backup(directory.path());
    assert!(rejected.unwrap_err().to_string().contains("empty"));
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
}
