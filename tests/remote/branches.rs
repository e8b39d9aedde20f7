//! Prepared branches that another process completes.

use xamq::protocol::openwire::codec::*;

use crate::fixture::*;
use test_support::peer::{self, Peer};

tests! {
    on_both_brokers: [
        start_prunes_branches_completed_by_another_process,
        recover_releases_messages_of_externally_rolled_back_branch,
    ],
}

/// A raw connection, which does not use this process's branch table.
struct OtherProcess(Peer, ConnectionId);

impl OtherProcess {
    fn connect(broker: &TestBroker) -> Self {
        let login = ConnectionInfo {
            client_id: Some(create_unique_name("other")),
            ..peer::create_connection_info()
        };
        let connection_id = login.connection_id.clone();
        Self(
            Peer::connect_authenticated(([127, 0, 0, 1], broker.ports[0]).into(), login),
            connection_id,
        )
    }

    fn complete_branch(&mut self, xid: &Xid, step: TransactionStep) {
        let (connection_id, transaction_id) =
            (Some(self.1.clone()), Some(XaTransactionId::from(xid).into()));
        let info = TransactionInfo { connection_id, transaction_id, step, ..Default::default() };
        self.0.send_request(info).unwrap();
    }
}

fn start_prunes_branches_completed_by_another_process(broker: &TestBroker) {
    let (client, queue) = (broker.connect_client(Mode::XaOnly, ""), create_destination("orders"));
    let mut other = OtherProcess::connect(broker);
    let in_doubt = client.prepare_branch(|| client.send_texts(&queue, "in-doubt"));
    let xids = Vec::from_iter((0..150).map(|_| {
        let xid = client.prepare_branch(|| client.send_texts(&queue, "a"));
        other.complete_branch(&xid, TransactionStep::Rollback);
        xid
    }));
    // `start` rejects an Xid that is still in the branch table.
    client.run_in_branch(&xids[0], Start::New, || {});
    client.connection.xa_rollback(&xids[0]).unwrap();
    assert_xa_error(client.session.xa_start(&in_doubt, Start::New), XaCode::Duplicate);
    client.connection.xa_commit(&in_doubt, Phases::Two).unwrap();
    broker.assert_drains(&queue, "in-doubt");
}

fn recover_releases_messages_of_externally_rolled_back_branch(broker: &TestBroker) {
    let (client, queue) = (broker.connect_client(Mode::XaOnly, ""), create_destination("orders"));
    broker.enqueue_texts(&queue, "a");
    let consumer = client.open_consumer(&queue);
    let xid = client.prepare_branch(|| assert_receives(&consumer, "a"));
    OtherProcess::connect(broker).complete_branch(&xid, TransactionStep::Rollback);
    assert!(!client.connection.xa_recover().unwrap().contains(&xid));
    client.run_in_branch(&xid, Start::New, || {
        assert_eq!(
            consumer.receive(Some(TEST_TIMEOUT)).unwrap().unwrap().message.text(),
            Some("a")
        );
    });
    client.connection.xa_commit(&xid, Phases::One).unwrap();
    broker.assert_drains(&queue, "");
}
