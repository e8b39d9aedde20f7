//! Asynchronous sends that exceed the store's `max_memory_bytes`.

use xamq::protocol::openwire::codec::*;
use xamq::{Connection, Draft, Mode};

use test_support::peer::*;
use test_support::waiting::TEST_TIMEOUT;

const MAX_MEMORY_BYTES: usize = 1000;

fn send_non_persistent(peer: &mut Peer, size_bytes: usize) {
    let mut send = create_wire_message(&"x".repeat(size_bytes));
    send.persistent = false;
    peer.send_command(send);
}

/// Returns a store with less than half of `MAX_MEMORY_BYTES` free, and a client of that store.
fn connect_to_full_store() -> (Connection, Peer) {
    let options = format!("listen=tcp://127.0.0.1:0&max_memory_bytes={MAX_MEMORY_BYTES}");
    let store = Connection::connect(&format!("{}?{options}", create_memory_url())).unwrap();
    let filler = Draft { persistent: false, ..Draft::bytes(&[0; MAX_MEMORY_BYTES / 2]) };
    store.session(Mode::AutoAcknowledge).unwrap().send(&get_test_queue(), &filler).unwrap();
    let peer =
        Peer::connect_authenticated(store.listen_address().unwrap(), create_connection_info());
    (store, peer)
}

#[test]
fn blocked_send_waits_for_memory_and_sends_keep_alives() {
    let (store, mut peer) = connect_to_full_store();
    send_non_persistent(&mut peer, MAX_MEMORY_BYTES / 2);
    assert!(matches!(peer.receive_command(), Some(Command::KeepAliveInfo(_))));
    let session = store.session(Mode::AutoAcknowledge).unwrap();
    let consumer = session.consumer(&get_test_queue()).unwrap();
    for _ in 0..2 {
        assert!(consumer.receive(Some(TEST_TIMEOUT)).unwrap().is_some());
    }
}

#[test]
fn disconnect_cancels_blocked_send() {
    let (store, mut peer) = connect_to_full_store();
    peer.send_request(create_consumer_info(0)).unwrap();
    send_non_persistent(&mut peer, MAX_MEMORY_BYTES / 2);
    drop(peer);
    wait_for_release(&store);
}

#[test]
fn send_larger_than_memory_limit_is_rejected_immediately() {
    let (_store, mut peer) = connect_to_full_store();
    send_non_persistent(&mut peer, MAX_MEMORY_BYTES);
    let Some(Command::ConnectionError(error)) = peer.receive_command() else {
        panic!("expected a ConnectionError for the oversized send");
    };
    assert!(error.exception.unwrap().message.contains("max_memory_bytes=1000"));
    peer.send_request(create_consumer_info(0)).unwrap();
}
