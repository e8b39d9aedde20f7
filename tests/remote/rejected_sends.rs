//! A commit or prepare fails if the broker rejected one of its sends.
//!
//! The test brokers deny sends to `forbidden.*`. They reject a message of type "refuse" on every
//! destination, so that a send can fail in the middle of a pipeline, after accepted sends.

use std::thread;

use crate::fixture::*;

tests! {
    on_both_brokers: [
        untransacted_send_reports_rejection,
        forbidden_destination_fails_commit_with_cause,
        rejected_pipelined_send_fails_commit,
        rejected_pipelined_send_fails_prepare,
        unpipelined_commit_reports_rejection_cause,
        rejection_does_not_fail_branch_of_other_session,
    ],
    once: [
        xamq_server_rejection_reports_rollback,
        prepare_reports_classic_rejection_cause,
    ],
}

fn send_rejected_message(client: &Client, queue: &Destination) {
    let draft = Draft { message_type: Some("refuse"), ..Draft::text("refused") };
    client.session.send(queue, &draft).unwrap();
}

fn send_batch_with_rejection(client: &Client, queue: &Destination) {
    client.send_texts(queue, "x y");
    send_rejected_message(client, queue);
    client.send_texts(queue, "z");
}

fn untransacted_send_reports_rejection(broker: &TestBroker) {
    let client = broker.connect_client(Mode::AutoAcknowledge, "");
    for persistent in [true, false, false] {
        let draft = Draft { persistent, ..Draft::text("a") };
        let sent = client.session.send(&"forbidden.q".parse().unwrap(), &draft);
        assert_error(sent, ErrorKind::Denied);
    }
}

fn forbidden_destination_fails_commit_with_cause(broker: &TestBroker) {
    let (client, input, output) = (
        broker.connect_client(Mode::Transacted, ""),
        create_destination("in"),
        create_destination("out"),
    );
    broker.enqueue_texts(&input, "a b");
    let consumer = client.open_consumer(&input);
    assert_receives(&consumer, "a");
    client.send_texts(&output, "x");
    client.send_texts(&create_destination("forbidden"), "y");
    let error = assert_error(client.session.commit(), ErrorKind::RolledBack);
    assert!(error.contains("SecurityException"), "{error}");
    assert_drains(&consumer, "a#2 b");
    broker.assert_drains(&output, "");
}

fn rejected_pipelined_send_fails_commit(broker: &TestBroker) {
    let (client, input) = (broker.connect_client(Mode::Transacted, ""), create_destination("in"));
    let output = create_destination("out");
    broker.enqueue_texts(&input, "a b");
    let consumer = client.open_consumer(&input);
    assert_receives(&consumer, "a");
    send_batch_with_rejection(&client, &output);
    assert_error(client.session.commit(), ErrorKind::RolledBack);

    assert_drains(&consumer, "a#2 b");
    client.send_texts(&output, "again");
    client.session.commit().unwrap();
    drop((consumer, client));
    broker.assert_drains(&output, "again");
    broker.assert_drains(&input, "");
}

fn rejected_pipelined_send_fails_prepare(broker: &TestBroker) {
    let (client, queue) = (broker.connect_client(Mode::XaOnly, ""), create_destination("out"));
    // On Classic the failure report races with the prepare.
    for is_alone in [false, true].repeat(25) {
        let xid = client.run_branch(|| match is_alone {
            true => send_rejected_message(&client, &queue),
            false => send_batch_with_rejection(&client, &queue),
        });
        assert_xa_error(client.connection.xa_prepare(&xid), XaCode::RolledBackOther);
        assert!(!client.connection.xa_recover().unwrap().contains(&xid));
    }
    let xid = client.prepare_branch(|| client.send_texts(&queue, "a b"));
    client.connection.xa_commit(&xid, Phases::Two).unwrap();
    broker.assert_drains(&queue, "a b");
}

fn rejection_does_not_fail_branch_of_other_session(broker: &TestBroker) {
    let (client, input, output) = (
        broker.connect_client(Mode::XaOnly, "prefetch=2"),
        create_destination("in"),
        create_destination("out"),
    );
    let (other_session, consumer) =
        (client.open_session(Mode::Transacted), client.open_consumer(&input));
    broker.enqueue_texts(&input, &format_numbers(30));
    thread::scope(|scope| {
        let worker = scope.spawn(|| {
            for number in format_numbers(30).split(' ') {
                let xid = client.prepare_branch(|| {
                    assert_receives(&consumer, number);
                    client.send_texts(&output, &format!("{number} and"));
                });
                client.connection.xa_commit(&xid, Phases::Two).unwrap();
            }
        });
        while !worker.is_finished() {
            send_batch_with_rejection(&other_session, &output);
            assert_error(other_session.session.commit(), ErrorKind::RolledBack);
        }
    });
    drop(consumer);
    broker.assert_drains(&input, "");
    broker.assert_drains(&output, &(format_numbers(30).replace(' ', " and ") + " and"));
}

fn unpipelined_commit_reports_rejection_cause(broker: &TestBroker) {
    let (client, queue) =
        (broker.connect_client(Mode::Transacted, "pipeline=false"), create_destination("out"));
    send_batch_with_rejection(&client, &queue);
    let error = assert_error(client.session.commit(), ErrorKind::RolledBack);
    assert!(error.contains("asked to be refused"), "{error}");
    broker.assert_drains(&queue, "");
}

fn prepare_reports_classic_rejection_cause() {
    let (client, queue) = (CLASSIC.connect_client(Mode::XaOnly, ""), create_destination("out"));
    let xid = client.run_branch(|| send_batch_with_rejection(&client, &queue));
    let error = client.connection.xa_prepare(&xid).unwrap_err().to_string();
    assert!(error.contains("asked to be refused"), "{error}");
}

fn xamq_server_rejection_reports_rollback() {
    let ((_owner, client), queue) =
        (start_server_with_client(Mode::Transacted, ""), create_destination("out"));
    let oversized = Draft { persistent: false, ..Draft::bytes(&[0; 200_000]) };
    client.send_texts(&queue, "x");
    client.session.send(&queue, &oversized).unwrap();
    let error = assert_error(client.session.commit(), ErrorKind::RolledBack);
    assert!(error.contains("max_memory_bytes"), "{error}");
    assert_drains(&client.open_consumer(&queue), "");
}
