//! A failover client that reconnects, possibly with the id of a connection that is still open.

use std::io::Write;

use xamq::Xid;
use xamq::protocol::openwire::codec::*;

use test_support::peer::*;

fn create_reconnect_info() -> ConnectionInfo {
    ConnectionInfo {
        client_id: Some("app".into()),
        fault_tolerant: true,
        failover_reconnect: true,
        ..create_connection_info()
    }
}

#[test]
fn resent_messages_are_stored_once() {
    let (store, address) = start_server();
    let (info, producer) = (create_reconnect_info(), ProducerInfo::default());
    let send_texts = |peer: &mut Peer, texts: &[&str]| {
        peer.send_command(producer.clone());
        for (producer_sequence, text) in (1..).zip(texts) {
            let mut send = create_wire_message(text);
            send.message_id = Some(WireMessageId { producer_sequence, ..Default::default() });
            peer.send_request(send).unwrap();
        }
    };
    let mut old = Peer::connect_authenticated(address, info.clone());
    send_texts(&mut old, &["a", "b"]);
    send_texts(&mut Peer::connect_authenticated(address, info), &["a", "b", "c"]);
    assert_eq!(old.wait_for_close(), 0);
    assert_eq!(list_queue_texts(&store), ["a", "b", "c"]);
}

/// Returns the commands of a two-phase XA branch that sends one message with `text`.
fn create_branch_commands(text: &str) -> [Command; 5] {
    use TransactionStep::*;
    let id = TransactionId::Xa((&Xid::new(1, text.as_bytes(), b"").unwrap()).into());
    let mut send = create_wire_message(text);
    send.transaction_id = Some(id.clone());
    let [begin, end, prepare, commit] =
        [Begin, End, Prepare, CommitTwoPhase].map(|it| create_transaction_info(&id, it).into());
    [begin, send.into(), end, prepare, commit]
}

/// Pipelines `commands`, and returns the result of the last command.
fn send_pipelined(peer: &mut Peer, commands: &[Command]) -> Result<(), Throwable> {
    let (last, others) = commands.split_last().unwrap();
    let mut bytes = Vec::new();
    for command in others {
        peer.encoder.encode(command, &mut bytes).unwrap();
    }
    peer.socket.write_all(&bytes).unwrap();
    peer.send_request(last.clone())
}

#[test]
fn restarted_server_rejects_replayed_branch_and_commits_new_branch() {
    let (store, address) = start_server();
    let mut peer = Peer::connect_authenticated(address, create_reconnect_info());
    let [ended, committed] = ["ended before", "committed before"].map(create_branch_commands);
    let replay_then_prepare = [&ended[..3], &committed, &ended[3..4]].concat();
    let exception = send_pipelined(&mut peer, &replay_then_prepare).unwrap_err();
    assert!(exception.message.ends_with("xaErrorCode:101"));

    let new = create_branch_commands("new");
    for commands in [&new[..3], &new[3..4], &new[4..]] {
        send_pipelined(&mut peer, commands).unwrap();
    }
    assert_eq!(list_queue_texts(&store), ["new"]);
}

#[test]
fn early_branch_without_receives_rolls_back_if_connection_has_consumer() {
    let (store, address) = start_server();
    let mut peer = Peer::connect_authenticated(address, create_reconnect_info());
    let branch = create_branch_commands("half");
    send_pipelined(&mut peer, &[&[create_consumer_info(0).into()], &branch[..3]].concat()).unwrap();
    let exception = peer.send_request(branch[3].clone()).unwrap_err();
    assert!(exception.message.ends_with("xaErrorCode:101"));
    send_pipelined(&mut peer, &create_branch_commands("whole")).unwrap();
    assert_eq!(list_queue_texts(&store), ["whole"]);
}

#[test]
fn message_id_from_previous_connection_acknowledges_only_same_message() {
    let (store, address) = start_server();
    enqueue_texts(&store, &["a", "b", "c"]);
    let info = create_reconnect_info();
    let mut old = Peer::connect_authenticated(address, info.clone());
    old.send_command(create_consumer_info(2));
    let [a, b] = [(); 2].map(|()| old.receive_dispatch());

    let mut new = Peer::connect_authenticated(address, info);
    new.send_command(create_consumer_info(1));
    assert_eq!(new.receive_dispatch().redelivery_counter, 1);
    assert!(new.send_request(create_message_ack(&b, &b, 1)).is_err());
    new.send_request(create_message_ack(&a, &a, 1)).unwrap();
    assert_eq!(list_queue_texts(&store), ["b", "c"]);
}

#[test]
fn connection_control_before_login_is_accepted() {
    let (_store, address) = start_server();
    let mut peer = Peer::connect_unauthenticated(address);
    peer.send_command(ConnectionControl::default());
    let header = Header { command_id: 1, response_required: true };
    peer.send_command(ConnectionInfo { header, ..create_reconnect_info() });
    assert!(matches!(peer.receive_command(), Some(Command::Response(_))));
}
