//! Client ids, and durable and shared subscriptions.

use super::prelude::*;

cases![
    client_id_is_exclusive_to_one_connection,
    durable_subscription_retains_messages_without_consumer.run_in_all_scopes(),
    durable_subscriptions_are_independent.run_in_all_scopes(),
    durable_subscription_requires_client_id_and_single_consumer.requires(&[Limits]),
    durable_subscription_persists_selector.run_in_all_scopes(),
    durable_subscription_persists_wildcard.requires(&[Wildcards]).run_in_all_scopes(),
    durable_no_local_filters_by_client_id.requires(&[Limits]).run_in_all_scopes(),
    changed_topic_or_selector_replaces_durable_subscription,
    unsubscribe_deletes_backlog,
    unsubscribe_rejects_subscription_in_use.requires(&[XaContract]),
    prepared_branch_on_durable_subscription_survives_reconnect,
    subscription_created_after_prepare_is_unchanged_by_restart.requires(&[XaContract, Restart]),
    shared_subscription_distributes_messages
        .requires(&[SharedSubscriptions, NoPrefetch])
        .run_in_all_scopes(),
    shared_subscription_is_deleted_with_last_consumer.requires(&[SharedSubscriptions]),
    shared_durable_subscription_persists_without_consumers
        .requires(&[SharedSubscriptions])
        .run_in_all_scopes(),
    shared_subscription_rejects_conflicting_consumer.requires(&[SharedSubscriptions]),
    body_is_stored_once_for_all_subscribers.requires(&[Disk, Restart]).run_in_all_scopes(),
];

pub(super) fn create_durable_kind(name: &str) -> Subscription {
    Subscription::Durable(name.into())
}

fn create_selector_options(subscription: &Subscription, selector: &str) -> ConsumerOptions {
    ConsumerOptions { selector: Some(selector.into()), ..create_consumer_options(subscription) }
}

/// Closes the connection of `reader`, restarts the store if supported, and reconnects.
fn reconnect_reader(fixture: &Fixture, reader: Client) -> Client {
    reader.connection.close();
    fixture.restart_if_supported();
    fixture.create_client_with_id("reader")
}

fn client_id_is_exclusive_to_one_connection(fixture: &Fixture) {
    let (first, second, id) =
        (fixture.open_connection(), fixture.open_connection(), fixture.qualify_name("reader"));
    assert_error(first.set_client_id(""), ErrorKind::InvalidClientId);
    first.set_client_id(&id).unwrap();
    assert_error(first.set_client_id("another"), ErrorKind::WrongState);
    assert_error(second.set_client_id(&id), ErrorKind::InvalidClientId);
    assert_eq!((first.client_id(), second.client_id()), (Some(id), None));
    first.close();
    fixture.create_client_with_id("reader");
}

fn durable_subscription_retains_messages_without_consumer(fixture: &Fixture) {
    let (reader, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("news"));
    reader.send_texts(&topic, "unmatched");
    reader.open_subscriber(&topic, &create_durable_kind("all"));
    reader.send_texts(&topic, "a b");
    let reader = reconnect_reader(fixture, reader);
    fixture.create_client().send_texts(&topic, "c");
    reader.open_subscriber(&topic, &create_durable_kind("all")).assert_receives("a");
    let reader = reconnect_reader(fixture, reader);
    reader.open_subscriber(&topic, &create_durable_kind("all")).assert_drains("b c");
}

fn durable_subscriptions_are_independent(fixture: &Fixture) {
    let (reader, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("news"));
    let other_reader = fixture.create_client_with_id("other_reader");
    let [fast, slow] =
        ["fast", "slow"].map(|name| reader.open_subscriber(&topic, &create_durable_kind(name)));
    let other = other_reader.open_subscriber(&topic, &create_durable_kind("fast"));
    reader.send_texts(&topic, "a b");
    fast.assert_drains("a b");
    slow.assert_receives("a");
    other.assert_drains("a b");
    drop((fast, slow));
    let reader = reconnect_reader(fixture, reader);
    reader.open_subscriber(&topic, &create_durable_kind("fast")).assert_drains("");
    reader.open_subscriber(&topic, &create_durable_kind("slow")).assert_drains("b");
}

fn durable_subscription_requires_client_id_and_single_consumer(fixture: &Fixture) {
    let (topic, options) =
        (fixture.get_topic("news"), create_consumer_options(&create_durable_kind("all")));
    let anonymous = fixture.create_client().session.consumer_with(&topic, &options);
    assert!(assert_error(anonymous, ErrorKind::WrongState).contains("client id"));
    let reader = fixture.create_client_with_id("reader");
    let on_queue = reader.session.consumer_with(&fixture.get_queue("orders"), &options);
    assert_error(on_queue, ErrorKind::InvalidDestination);
    let _first = reader.open_with_options(&topic, &options);
    let second = reader.session.consumer_with(&topic, &options);
    assert_error(second, ErrorKind::InUse);
}

fn durable_subscription_persists_selector(fixture: &Fixture) {
    let (reader, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("prices"));
    let options = create_selector_options(&create_durable_kind("expensive"), "price > 5");
    reader.open_with_options(&topic, &options);
    let reader = reconnect_reader(fixture, reader);
    reader.send_with_property(&topic, "cheap", "price", Value::Int(1));
    reader.send_with_property(&topic, "expensive", "price", Value::Int(9));
    let reader = reconnect_reader(fixture, reader);
    reader.open_with_options(&topic, &options).assert_drains("expensive");
}

fn durable_subscription_persists_wildcard(fixture: &Fixture) {
    let (reader, pattern) = (fixture.create_client_with_id("reader"), fixture.get_topic("price.>"));
    reader.open_subscriber(&pattern, &create_durable_kind("all"));
    reader.send_texts(&fixture.get_topic("price.gold"), "a");
    let reader = reconnect_reader(fixture, reader);
    reader.send_texts(&fixture.get_topic("price.tin"), "b");
    reader.send_texts(&fixture.get_topic("stock.tin"), "unmatched");
    reader.open_subscriber(&pattern, &create_durable_kind("all")).assert_drains("a b");
}

fn durable_no_local_filters_by_client_id(fixture: &Fixture) {
    let (reader, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("chat"));
    let options = ConsumerOptions {
        no_local: true,
        ..create_consumer_options(&create_durable_kind("others"))
    };
    reader.open_with_options(&topic, &options);
    let xid = reader.prepare_branch(|| reader.send_texts(&topic, "prepared"));
    let reader = reconnect_reader(fixture, reader);
    fixture.open_connection().xa_commit(&xid, Phases::Two).unwrap();
    reader.send_texts(&topic, "own");
    fixture.create_client().send_texts(&topic, "foreign");
    let reader = reconnect_reader(fixture, reader);
    reader.open_with_options(&topic, &options).assert_drains("foreign");
}

fn changed_topic_or_selector_replaces_durable_subscription(fixture: &Fixture) {
    let (reader, old, new) = (
        fixture.create_client_with_id("reader"),
        fixture.get_topic("old"),
        fixture.get_topic("new"),
    );
    reader.open_subscriber(&old, &create_durable_kind("all"));
    reader.send_texts(&old, "a");
    reader.open_subscriber(&new, &create_durable_kind("all")).assert_drains("");
    reader.send_texts(&new, "b");
    let options = create_selector_options(&create_durable_kind("all"), "JMSPriority = 4");
    reader.open_with_options(&new, &options).assert_drains("");
    reader.send_texts(&old, "c");
    reader.send_texts(&new, "d");
    reconnect_reader(fixture, reader).open_with_options(&new, &options).assert_drains("d");
}

fn unsubscribe_deletes_backlog(fixture: &Fixture) {
    let (reader, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("news"));
    reader.open_subscriber(&topic, &create_durable_kind("all"));
    reader.send_texts(&topic, "a");
    reader.connection.unsubscribe("all").unwrap();
    let reader = reconnect_reader(fixture, reader);
    let again = reader.connection.unsubscribe("all");
    assert_error(again, ErrorKind::InvalidDestination);
    reader.send_texts(&topic, "b");
    reader.open_subscriber(&topic, &create_durable_kind("all")).assert_drains("");
    let reader = reconnect_reader(fixture, reader);
    reader.open_subscriber(&topic, &create_durable_kind("all")).assert_drains("");
}

fn unsubscribe_rejects_subscription_in_use(fixture: &Fixture) {
    let (reader, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("news"));
    let receiver = reader.open_subscriber(&topic, &create_durable_kind("all"));
    assert_error(reader.connection.unsubscribe("all"), ErrorKind::InUse);
    reader.send_texts(&topic, "a");
    let xid = reader.prepare_branch(|| receiver.assert_receives("a"));
    drop(receiver);
    assert_error(reader.connection.unsubscribe("all"), ErrorKind::InUse);
    let options = create_consumer_options(&create_durable_kind("all"));
    let replaced = reader.session.consumer_with(&fixture.get_topic("other"), &options);
    assert_error(replaced, ErrorKind::InUse);
    reader.connection.xa_commit(&xid, Phases::Two).unwrap();
    reader.connection.unsubscribe("all").unwrap();
}

fn prepared_branch_on_durable_subscription_survives_reconnect(fixture: &Fixture) {
    let (reader, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("news"));
    let receiver = reader.open_subscriber(&topic, &create_durable_kind("all"));
    reader.send_texts(&topic, "a b");
    let consumes = reader.prepare_branch(|| receiver.assert_receives("a"));
    let returns = reader.prepare_branch(|| receiver.assert_receives("b"));
    let publishes = reader.prepare_branch(|| reader.send_texts(&topic, "c"));
    drop(receiver);
    let reader = reconnect_reader(fixture, reader);
    reader.open_subscriber(&topic, &create_durable_kind("all")).assert_drains("");
    reader.connection.xa_rollback(&returns).unwrap();
    for xid in [consumes, publishes] {
        reader.connection.xa_commit(&xid, Phases::Two).unwrap();
    }
    let reader = reconnect_reader(fixture, reader);
    reader.open_subscriber(&topic, &create_durable_kind("all")).assert_drains("b#2 c");
}

fn subscription_created_after_prepare_is_unchanged_by_restart(fixture: &Fixture) {
    let (reader, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("news"));
    reader.open_subscriber(&topic, &create_durable_kind("deleted"));
    let xid = reader.prepare_branch(|| reader.send_texts(&topic, "a"));
    reader.connection.unsubscribe("deleted").unwrap();
    reader.open_subscriber(&topic, &create_durable_kind("new"));
    reader.connection.xa_commit(&xid, Phases::Two).unwrap();
    let backlog = Destination::subscription(Some(&fixture.qualify_name("reader")), "new").unwrap();
    let before = reader.list_contents(&backlog);
    let reader = reconnect_reader(fixture, reader);
    reader.open_subscriber(&topic, &create_durable_kind("new")).assert_drains(&before);
    reader.open_subscriber(&topic, &create_durable_kind("deleted")).assert_drains("");
}

fn shared_subscription_distributes_messages(fixture: &Fixture) {
    let (first, second, topic) =
        (fixture.create_client(), fixture.create_client(), fixture.get_topic("jobs"));
    for kind in [Subscription::Shared, Subscription::SharedDurable] {
        let (pool, audit) =
            (kind(fixture.qualify_name("pool")), kind(fixture.qualify_name("audit")));
        let [one, other] = [&first, &second].map(|client| client.open_subscriber(&topic, &pool));
        let apart = first.open_subscriber(&topic, &audit);
        first.send_texts(&topic, "a b c");
        one.assert_receives("a");
        first.run_and_roll_back(|| one.assert_receives("b"));
        other.assert_receives("b#2");
        drop(other);
        one.assert_drains("c");
        apart.assert_drains("a b c");
    }
}

fn shared_subscription_is_deleted_with_last_consumer(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("jobs"));
    let pool = Subscription::Shared(fixture.qualify_name("pool"));
    let receiver = client.open_subscriber(&topic, &pool);
    client.send_texts(&topic, "a");
    drop(receiver);
    client.send_texts(&topic, "b");
    client.open_subscriber(&topic, &pool).assert_drains("");
}

fn shared_durable_subscription_persists_without_consumers(fixture: &Fixture) {
    let (topic, name) = (fixture.get_topic("jobs"), fixture.qualify_name("pool"));
    let pool = Subscription::SharedDurable(name.clone());
    fixture.create_client().open_subscriber(&topic, &pool);
    fixture.create_client().send_texts(&topic, "a b");
    fixture.restart_if_supported();
    fixture.create_client_with_id("other").open_subscriber(&topic, &pool).assert_drains("");
    fixture.create_client().open_subscriber(&topic, &pool).assert_receives("a");
    fixture.open_connection().unsubscribe(&name).unwrap();
    fixture.create_client().open_subscriber(&topic, &pool).assert_drains("");
}

fn shared_subscription_rejects_conflicting_consumer(fixture: &Fixture) {
    let (reader, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("jobs"));
    let open = |topic, options| reader.session.consumer_with(topic, &options);
    let other_topic = fixture.get_topic("other");
    for kind in [Subscription::Shared, Subscription::SharedDurable] {
        let pool = kind("pool".into());
        let _first = reader.open_subscriber(&topic, &pool);
        assert_error(open(&other_topic, create_consumer_options(&pool)), ErrorKind::InUse);
        assert_error(open(&topic, create_selector_options(&pool, "a = 1")), ErrorKind::InUse);
    }
    // JMS forbids a shared and an unshared durable subscription of one name.
    assert!(open(&topic, create_consumer_options(&create_durable_kind("pool"))).is_err());
}

fn body_is_stored_once_for_all_subscribers(fixture: &Fixture) {
    const BODY_BYTES: usize = 2 << 20;
    let (reader, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("news"));
    let names = Vec::from_iter((0..40).map(|number| create_durable_kind(&number.to_string())));
    for name in &names {
        reader.open_subscriber(&topic, name);
    }
    let body = vec![7; BODY_BYTES];
    reader.send_draft(&topic, Draft::bytes(&body));
    let reader = reconnect_reader(fixture, reader);
    let disk = || reader.connection.statistics().unwrap().disk;
    assert!(reader.get_used_disk_bytes() < 20 * BODY_BYTES as u64);
    assert_eq!(disk().queued_bytes / BODY_BYTES as u64, 1);
    for name in &names {
        assert!(reader.open_subscriber(&topic, name).receive_next().message.body() == body);
    }
    wait_until(|| disk().queued_bytes < BODY_BYTES as u64);
}
