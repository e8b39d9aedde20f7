//! XA branches whose client omits a step or exceeds the timeout.

use std::thread;
use std::time::Duration;

use xamq::protocol::openwire::codec::TransactionStep::*;
use xamq::protocol::openwire::codec::*;
use xamq::{Connection, Xid};

use test_support::peer::*;

fn create_branch_id(number: u32) -> TransactionId {
    TransactionId::Xa((&Xid::new(1, &number.to_be_bytes(), b"").unwrap()).into())
}

#[test]
fn branches_rolled_back_without_end_do_not_count_against_transaction_limit() {
    let (_store, address) = start_server();
    let mut peer = Peer::connect_authenticated(address, create_connection_info());
    for id in (0..=10_000).map(create_branch_id) {
        peer.send_command(create_transaction_info(&id, Begin));
        peer.send_request(create_transaction_info(&id, Rollback)).map_err(|it| it.message).unwrap();
    }
}

/// Before 5.17.3, ActiveMQ's client sends no `Redelivered` ack after its first rollback.
#[test]
fn redelivery_without_redelivered_ack_can_commit() {
    let (store, address) = start_server();
    enqueue_texts(&store, &["a", "b", "c"]);
    let mut peer = Peer::connect_authenticated(address, create_connection_info());
    peer.send_command(create_consumer_info(0));
    let [a, b] = [(); 2].map(|()| {
        peer.send_command(MessagePull::default());
        peer.receive_dispatch()
    });
    let rollbacks =
        [(create_message_ack(&a, &b, 2), Rollback), (create_message_ack(&a, &b, 2), Rollback)];
    let commits = [&a, &b].map(|it| (create_message_ack(it, it, 1), CommitOnePhase));
    for (number, (mut receive, outcome)) in (0..).zip(rollbacks.into_iter().chain(commits)) {
        let id = create_branch_id(number);
        receive.transaction_id = Some(id.clone());
        peer.send_command(create_transaction_info(&id, Begin));
        peer.send_request(receive).map_err(|it| it.message).unwrap();
        peer.send_command(create_transaction_info(&id, End));
        peer.send_request(create_transaction_info(&id, outcome)).unwrap();
    }
    drop(peer);
    wait_for_release(&store);
    assert_eq!(list_queue_texts(&store), ["c"]);
}

#[test]
fn listen_xa_timeout_option_sets_branch_timeout() {
    for (timeout_ms, expected_code) in [(1, Some("xaErrorCode:106")), (0, None)] {
        let options = format!("listen=tcp://127.0.0.1:0&listen_xa_timeout_ms={timeout_ms}");
        let store = Connection::connect(&format!("{}?{options}", create_memory_url())).unwrap();
        let mut peer =
            Peer::connect_authenticated(store.listen_address().unwrap(), create_connection_info());
        peer.send_request(create_transaction_info(&create_branch_id(0), Begin)).unwrap();
        thread::sleep(Duration::from_millis(20));
        peer.send_command(create_transaction_info(&create_branch_id(0), End));
        let error_message = peer
            .send_request(create_transaction_info(&create_branch_id(0), Prepare))
            .err()
            .map(|exception| exception.message);
        assert_eq!(
            error_message.as_deref().and_then(|text| text.rsplit(' ').next()),
            expected_code
        );
    }
}
