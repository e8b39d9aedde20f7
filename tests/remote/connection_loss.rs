//! The results of calls whose connection or response is lost.

use std::task::Waker;
use std::thread;
use std::time::Duration;

use crate::fixture::*;

tests! {
    on_both_brokers: [
        connection_loss_reports_rollback,
        connection_loss_interrupts_blocked_receive,
        lost_commit_response_reports_unknown_outcome_without_retry,
        lost_send_response_reports_unknown_outcome_without_retry,
        retry_completes_branch_after_lost_response,
        lost_one_phase_commit_response_reports_rmfail,
        keep_alives_preserve_idle_connection_and_detect_dead_broker,
    ],
}

fn has_failed(client: &Client) -> bool {
    client.connection.poll_failure(Waker::noop()).is_err()
}

/// Connects with failover and sends to `queue`, so that later sends need no extra response.
fn connect_and_send(proxy: &Proxy, queue: &Destination) -> Client {
    let client = Client::new(&proxy.get_failover_url(), Mode::AutoAcknowledge);
    client.send_texts(queue, "first");
    client
}

fn connection_loss_reports_rollback(broker: &TestBroker) {
    let (proxy, input, output) =
        (broker.start_proxy(), create_destination("in"), create_destination("out"));
    broker.enqueue_texts(&input, "a");
    let client = Client::new(&proxy.get_url(), Mode::Transacted);
    let consumer = client.open_consumer(&input);
    assert_receives(&consumer, "a");
    client.send_texts(&output, "reply");
    proxy.disconnect();
    wait_until(|| has_failed(&client));

    assert!(assert_error(client.session.commit(), ErrorKind::RolledBack).contains("was lost"));
    assert_error(client.session.send(&output, &Draft::text("late")), ErrorKind::ConnectionLost);
    assert_error(consumer.receive(None), ErrorKind::ConnectionLost);
    assert_xa_error(client.connection.xa_recover(), XaCode::Unavailable);
    broker.assert_drains(&input, "a#2");
    broker.assert_drains(&output, "");
}

fn connection_loss_interrupts_blocked_receive(broker: &TestBroker) {
    let proxy = broker.start_proxy();
    let client = Client::new(&proxy.get_url(), Mode::AutoAcknowledge);
    let consumer = client.open_consumer(&create_destination("empty"));
    thread::scope(|scope| {
        scope.spawn(|| assert_error(consumer.receive(None), ErrorKind::ConnectionLost));
        thread::sleep(Duration::from_millis(50));
        proxy.disconnect();
    });
}

fn lost_commit_response_reports_unknown_outcome_without_retry(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    let client = connect_and_send(&proxy, &queue);
    client.session.begin().unwrap();
    client.send_texts(&queue, "a b");
    proxy.drop_response_after(0);
    assert_error(client.session.commit(), ErrorKind::OutcomeUnknown);
    client.send_texts(&queue, "later");
    broker.assert_drains(&queue, "first a b later");
}

fn lost_send_response_reports_unknown_outcome_without_retry(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    let client = connect_and_send(&proxy, &queue);
    proxy.drop_response_after(0);
    assert_error(client.session.send(&queue, &Draft::text("a")), ErrorKind::OutcomeUnknown);
    client.send_texts(&queue, "later");
    broker.assert_drains(&queue, "first a later");
}

fn retry_completes_branch_after_lost_response(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    let client = connect_and_send(&proxy, &queue);
    let manager = &client.connection;
    let roll_back_branch =
        || manager.xa_rollback(&client.prepare_branch(|| client.send_texts(&queue, "no"))).unwrap();
    roll_back_branch();
    // The last two responses are those to the prepare and the rollback.
    let response_count = proxy.count_responses(roll_back_branch);
    let xid = client.run_branch(|| client.send_texts(&queue, "a"));
    proxy.drop_response_after(response_count - 2);
    assert_xa_error(manager.xa_prepare(&xid), XaCode::Unavailable);
    assert!(manager.xa_recover().unwrap().contains(&xid));
    manager.xa_rollback(&xid).unwrap();

    let xid = client.prepare_branch(|| client.send_texts(&queue, "b"));
    proxy.drop_response_after(0);
    assert_xa_error(manager.xa_commit(&xid, Phases::Two), XaCode::Unavailable);
    assert_xa_error(manager.xa_commit(&xid, Phases::Two), XaCode::NoSuchBranch);
    broker.assert_drains(&queue, "first b");
}

fn lost_one_phase_commit_response_reports_rmfail(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    let client = connect_and_send(&proxy, &queue);
    let xid = client.run_branch(|| client.send_texts(&queue, "a"));
    proxy.drop_response_after(0);
    assert_xa_error(client.connection.xa_commit(&xid, Phases::One), XaCode::Unavailable);
    broker.assert_drains(&queue, "first a");
}

fn keep_alives_preserve_idle_connection_and_detect_dead_broker(broker: &TestBroker) {
    let (proxy, queue) = (broker.start_proxy(), create_destination("orders"));
    let url = format!("{}?timeout_ms=3000", proxy.get_url());
    let client = Client::new(&url, Mode::AutoAcknowledge);
    thread::sleep(Duration::from_secs(9));
    client.send_texts(&queue, "a");
    proxy.drop_broker_frames();
    let sent = client.session.send(&queue, &Draft::text("b"));
    assert!(assert_error(sent, ErrorKind::OutcomeUnknown).contains("inactivity timeout"));
}
