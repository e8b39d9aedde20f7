//! A branch must not complete another process's prepared branch that has the same Xid.

use xamq::protocol::openwire::codec::{
    ConnectionId, TransactionId, TransactionInfo, TransactionStep,
};

use crate::fixture::*;
use test_support::peer;

tests! {
    on_both_brokers: [],
    once: [
        xamq_server_rejects_already_prepared_xid,
        prepare_preserves_foreign_branch_with_same_xid,
        one_phase_commit_preserves_foreign_branch_with_same_xid,
    ],
}

fn xamq_server_rejects_already_prepared_xid() {
    for (options, is_known) in [("", true), ("", false), ("pipeline=false", true)] {
        let ((owner, client), queue) =
            (start_server_with_client(Mode::XaOnly, options), create_destination("out"));
        if is_known {
            let accepted = client.prepare_branch(|| client.send_texts(&queue, "a"));
            client.connection.xa_rollback(&accepted).unwrap();
        }
        let xid = owner.prepare_branch(|| owner.send_texts(&queue, "b"));
        client.run_in_branch(&xid, Start::New, || client.send_texts(&queue, "x y"));
        assert_xa_error(client.connection.xa_prepare(&xid), XaCode::Protocol);
        assert_eq!(owner.connection.xa_recover().unwrap(), [xid]);
    }
}

/// Prepares a branch at Classic that sends "theirs", as another process would.
fn prepare_foreign_branch(queue: &Destination) -> Xid {
    let xid = Xid::new(1, create_unique_name("global").as_bytes(), b"").unwrap();
    let id = TransactionId::Xa((&xid).into());
    let (mut other, producer_id) = open_raw_producer(CLASSIC.ports[0]);
    let step = |step| TransactionInfo {
        connection_id: Some(ConnectionId { value: producer_id.connection_id.clone() }),
        ..peer::create_transaction_info(&id, step)
    };
    let mut send = peer::create_wire_message("theirs");
    (send.destination, send.transaction_id) = (queue.into(), Some(id.clone()));
    send.producer_id = Some(producer_id.clone());
    other.send_command(step(TransactionStep::Begin));
    other.send_request(send).unwrap();
    other.send_request(step(TransactionStep::Prepare)).unwrap();
    xid
}

fn prepare_preserves_foreign_branch_with_same_xid() {
    let (client, queue) = (CLASSIC.connect_client(Mode::XaOnly, ""), create_destination("out"));
    let xid = prepare_foreign_branch(&queue);
    for destination in [&create_destination("forbidden"), &queue, &queue] {
        client.run_in_branch(&xid, Start::New, || client.send_texts(destination, "ours"));
        assert_xa_error(client.connection.xa_prepare(&xid), XaCode::Protocol);
    }
    client.connection.xa_commit(&xid, Phases::Two).unwrap();
    CLASSIC.assert_drains(&queue, "theirs");
}

fn one_phase_commit_preserves_foreign_branch_with_same_xid() {
    let ([first, second], queue) =
        ([(); 2].map(|()| CLASSIC.connect_client(Mode::XaOnly, "")), create_destination("out"));
    let xid = prepare_foreign_branch(&queue);
    first.run_in_branch(&xid, Start::New, || first.send_texts(&queue, "a"));
    second.run_in_branch(&xid, Start::Join, || second.send_texts(&queue, "b"));
    first.connection.xa_commit(&xid, Phases::One).unwrap();
    CLASSIC.assert_drains(&queue, "a b");
    first.connection.xa_commit(&xid, Phases::Two).unwrap();
    CLASSIC.assert_drains(&queue, "theirs");
}
