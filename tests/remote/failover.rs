//! `failover:` URLs: the connection survives a broker failure, and open transactions roll back.

use std::thread;
use std::time::Duration;

use xamq::{ConsumerOptions, Subscription};

use crate::fixture::*;
use test_support::activemq::{Broker, create_broker_directory};

tests! {
    on_both_brokers: [
        an_open_transaction_rolled_back_and_the_next_one_works,
        an_unprepared_branch_rolled_back_and_a_prepared_one_commits,
        acknowledge_after_failover_reports_rollback,
        failover_restores_consumers_and_client_id,
        blocked_receive_survives_outage,
        failover_reclaims_client_id_from_half_open_connection,
    ],
    once: [
        failover_recreates_temporary_queue_on_classic,
        failover_invalidates_temporary_queue_on_artemis,
        failover_fails_after_reconnect_timeout,
        close_interrupts_send_waiting_for_failover,
        commit_on_broker_with_other_store_reports_rmfail,
        backup_completes_branches_prepared_on_killed_primary,
    ],
}

/// Disconnects `proxy`, and waits until `client` has reconnected.
fn fail_over(proxy: &Proxy, client: &Client) {
    proxy.disconnect();
    wait_until(|| client.connection.xa_recover().is_ok());
}

fn an_open_transaction_rolled_back_and_the_next_one_works(broker: &TestBroker) {
    let (proxy, input, output) =
        (broker.start_proxy(), create_destination("in"), create_destination("out"));
    broker.enqueue_texts(&input, "a");
    let client = Client::new(&proxy.get_failover_url(), Mode::Transacted);
    let consumer = client.open_consumer(&input);
    assert_receives(&consumer, "a");
    client.send_texts(&output, "lost");
    fail_over(&proxy, &client);
    assert_error(client.session.send(&output, &Draft::text("half")), ErrorKind::RolledBack);
    assert_error(consumer.receive(Some(TEST_TIMEOUT)), ErrorKind::RolledBack);
    assert_error(client.session.commit(), ErrorKind::RolledBack);

    assert_receives(&consumer, "a#2");
    client.send_texts(&output, "reply");
    client.session.commit().unwrap();
    client.connection.close();
    broker.assert_drains(&input, "");
    broker.assert_drains(&output, "reply");
}

fn an_unprepared_branch_rolled_back_and_a_prepared_one_commits(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    let client = Client::new(&proxy.get_failover_url(), Mode::XaOnly);
    let prepared = client.prepare_branch(|| client.send_texts(&queue, "kept"));
    let ended = client.run_branch(|| client.send_texts(&queue, "lost"));
    fail_over(&proxy, &client);
    assert_xa_error(client.connection.xa_prepare(&ended), XaCode::RolledBackDisconnected);
    client.connection.xa_commit(&prepared, Phases::Two).unwrap();
    broker.assert_drains(&queue, "kept");
}

fn acknowledge_after_failover_reports_rollback(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    broker.enqueue_texts(&queue, "a");
    let client = Client::new(&proxy.get_failover_url(), Mode::ClientAcknowledge);
    let consumer = client.open_consumer(&queue);
    assert_receives(&consumer, "a");
    fail_over(&proxy, &client);
    assert_error(client.session.acknowledge(), ErrorKind::RolledBack);
    assert_receives(&consumer, "a#2");
    client.session.acknowledge().unwrap();
    client.connection.close();
    broker.assert_drains(&queue, "");
}

fn failover_restores_consumers_and_client_id(broker: &TestBroker) {
    let (proxy, topic, client_id) =
        (broker.start_proxy(), create_destination("topic://news"), create_unique_name("reader"));
    let client = Client::new(&proxy.get_failover_url(), Mode::AutoAcknowledge);
    client.connection.set_client_id(&client_id).unwrap();
    let durable = ConsumerOptions {
        subscription: Subscription::Durable("all".into()),
        ..ConsumerOptions::default()
    };
    let durable = client.session.consumer_with(&topic, &durable).unwrap();
    let non_durable = client.open_consumer(&topic);
    fail_over(&proxy, &client);

    broker.enqueue_texts(&topic, "news");
    assert_drains(&durable, "news");
    assert_drains(&non_durable, "news");
    let second_connection = Connection::connect(&broker.get_url("")).unwrap();
    assert_error(second_connection.set_client_id(&client_id), ErrorKind::InvalidClientId);
}

fn blocked_receive_survives_outage(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    let client = Client::new(&proxy.get_failover_url(), Mode::AutoAcknowledge);
    let consumer = client.open_consumer(&queue);
    proxy.redirect(None);
    thread::scope(|scope| {
        scope.spawn(|| assert_receives(&consumer, "a"));
        broker.enqueue_texts(&queue, "a");
        proxy.redirect(Some(broker.ports[0]));
    });
}

fn failover_reclaims_client_id_from_half_open_connection(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    broker.enqueue_texts(&queue, "a");
    let url = format!("{}?timeout_ms=3000", proxy.get_failover_url());
    let client = Client::new(&url, Mode::Transacted);
    client.connection.set_client_id(&create_unique_name("reader")).unwrap();
    let consumer = client.open_consumer(&queue);
    assert_receives(&consumer, "a");
    proxy.disconnect_clients();
    wait_until(|| client.connection.xa_recover().is_ok());
    client.session.rollback().unwrap();
    assert_drains(&consumer, "a#2");
}

fn fail_over_with_temporary(broker: &TestBroker) -> (Consumer, Destination, Client, Proxy) {
    let proxy = broker.start_proxy();
    let client = Client::new(&proxy.get_failover_url(), Mode::AutoAcknowledge);
    let temporary = client.connection.temporary_queue().unwrap();
    let replies = client.open_consumer(&temporary);
    fail_over(&proxy, &client);
    (replies, temporary, client, proxy)
}

fn failover_recreates_temporary_queue_on_classic() {
    let (replies, temporary, _client, _proxy) = fail_over_with_temporary(&CLASSIC);
    CLASSIC.enqueue_texts(&temporary, "reply");
    assert_drains(&replies, "reply");
}

fn failover_invalidates_temporary_queue_on_artemis() {
    let (replies, _, _client, _proxy) = fail_over_with_temporary(&ARTEMIS);
    assert_error(replies.receive(None), ErrorKind::InvalidDestination);
}

fn failover_fails_after_reconnect_timeout() {
    let proxy = CLASSIC.start_proxy();
    let url = format!("{}?reconnect_timeout_ms=200", proxy.get_failover_url());
    let client = Client::new(&url, Mode::AutoAcknowledge);
    let consumer = client.open_consumer(&create_destination("empty"));
    proxy.redirect(None);
    assert!(
        assert_error(consumer.receive(None), ErrorKind::ConnectionLost).contains("failover failed")
    );
    assert_error(Connection::connect(&url), ErrorKind::ConnectionLost);
}

fn close_interrupts_send_waiting_for_failover() {
    let (proxy, queue) = (CLASSIC.start_proxy(), create_destination("orders"));
    let client = Client::new(&proxy.get_failover_url(), Mode::AutoAcknowledge);
    proxy.redirect(None);
    thread::scope(|scope| {
        scope.spawn(|| {
            wait_until(|| {
                let sent = client.session.send(&queue, &Draft::text("a"));
                sent.unwrap_err().kind() == ErrorKind::Closed
            });
        });
        thread::sleep(Duration::from_millis(200));
        client.connection.close();
    });
}

fn commit_on_broker_with_other_store_reports_rmfail() {
    let (proxy, queue) = (CLASSIC.start_proxy(), create_destination("orders"));
    let client = Client::new(&proxy.get_failover_url(), Mode::XaOnly);
    let xid = client.prepare_branch(|| client.send_texts(&queue, "a"));
    proxy.redirect(Some(ARTEMIS.ports[0]));
    fail_over(&proxy, &client);
    for _ in 0..2 {
        assert_xa_error(client.connection.xa_commit(&xid, Phases::Two), XaCode::Unavailable);
    }
    proxy.redirect(Some(CLASSIC.ports[0]));
    fail_over(&proxy, &client);
    client.connection.xa_commit(&xid, Phases::Two).unwrap();
    CLASSIC.assert_drains(&queue, "a");
}

fn backup_completes_branches_prepared_on_killed_primary() {
    let directory = create_broker_directory("pair");
    let mut primary = Broker::start("classic", &directory);
    let (first, second) = (Proxy::start(Some(primary.wait_for_ports()[0])), Proxy::start(None));
    let mut backup = Broker::start("classic", &directory);
    let url =
        format!("failover:({},{})?reconnect_timeout_ms=120000", first.get_url(), second.get_url());
    let (client, input, output) = (
        Client::new(&url, Mode::AutoAcknowledge),
        create_destination("in"),
        create_destination("out"),
    );
    client.send_texts(&input, "a b");
    let consumer = client.open_consumer(&input);
    let exchange = |request, reply| {
        assert_receives(&consumer, request);
        client.send_texts(&output, reply);
    };
    let committed = client.prepare_branch(|| exchange("a", "paid"));
    let rolled_back = client.prepare_branch(|| exchange("b", "never"));

    drop(primary);
    first.redirect(None);
    second.redirect(Some(backup.wait_for_ports()[0]));

    let mut in_doubt = client.connection.xa_recover().unwrap();
    in_doubt.sort_by_key(|xid| *xid != committed);
    assert_eq!(in_doubt, [committed.clone(), rolled_back.clone()]);
    assert_drains(&consumer, "");
    client.connection.xa_commit(&committed, Phases::Two).unwrap();
    let recovery = Connection::connect(&url).unwrap();
    recovery.xa_rollback(&rolled_back).unwrap();
    assert_eq!(recovery.xa_recover().unwrap(), []);
    let returned = consumer.receive(Some(TEST_TIMEOUT)).unwrap().unwrap();
    assert_eq!(returned.message.text(), Some("b"));
    assert_drains(&consumer, "");
    assert_drains(&client.open_consumer(&output), "paid");
}
