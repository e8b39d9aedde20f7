//! A client that violates the protocol, stalls or crashes affects only its own connection.

use std::io::Write;
use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{panic, thread};

use miniz_oxide::deflate::compress_to_vec_zlib;
use xamq::limits::BODY_BYTES;
use xamq::protocol::openwire::codec::*;
use xamq::{Draft, Mode, Xid};

use crate::samples;
use test_support::peer::*;

#[test]
fn malformed_frame_closes_only_its_connection() {
    let (store, address) = start_server();
    let mut other_peer = Peer::connect_authenticated(address, create_connection_info());
    let oversized = (MAX_FRAME_BYTES as u32 + 1).to_be_bytes();
    let frames: [&[u8]; 5] = [
        &oversized,
        b"GET / HTTP/1.1\r\n\r\n",
        &[0, 0, 0, 0],
        &[0, 0, 0, 2, 250, 0],
        &[0, 0, 0, 3, 23, 0, 0],
    ];
    for frame in frames {
        let stages = [
            Peer::connect(address),
            Peer::connect_unauthenticated(address),
            Peer::connect_authenticated(address, create_connection_info()),
        ];
        for mut peer in stages {
            peer.socket.write_all(frame).unwrap();
            assert_eq!(peer.wait_for_close(), 0);
        }
    }
    other_peer.send_request(create_wire_message("still served")).unwrap();
    assert_eq!(list_queue_texts(&store), ["still served"]);
}

#[test]
fn unauthenticated_client_cannot_send_message_or_large_frame() {
    let (store, address) = start_server();
    let mut peer = Peer::connect_unauthenticated(address);
    let exception = peer.send_request(create_wire_message("early")).unwrap_err();
    assert_eq!(exception.class, "javax.jms.IllegalStateException");
    peer.socket.write_all(&100_000_u32.to_be_bytes()).unwrap();
    assert_eq!(peer.wait_for_close(), 0);
    assert_eq!(store.statistics().unwrap().of(&get_test_queue()), None);
}

#[test]
fn unauthenticated_size_limit_applies_to_sum_of_frames() {
    let (_store, address) = start_server();
    let mut peer = Peer::connect_unauthenticated(address);
    peer.send_request(create_wire_message(&"x".repeat(40_000))).unwrap_err();
    peer.socket.write_all(&40_000_u32.to_be_bytes()).unwrap();
    assert_eq!(peer.wait_for_close(), 0);
}

#[test]
fn oversized_decompressed_body_is_rejected_and_closes_connection() {
    let (store, address) = start_server();
    let mut peer = Peer::connect_authenticated(address, create_connection_info());
    let oversized = WireMessage {
        kind: MessageKind::Object,
        compressed: true,
        content: Some(compress_to_vec_zlib(&vec![0; BODY_BYTES + 100], 1)),
        ..*create_wire_message("")
    };
    let exception = peer.send_request(Box::new(oversized)).unwrap_err();
    assert!(exception.message.contains("expands past the limit"));
    assert_eq!(peer.wait_for_close(), 0);
    Peer::connect_authenticated(address, create_connection_info())
        .send_request(create_wire_message("valid"))
        .unwrap();
    assert_eq!(list_queue_texts(&store), ["valid"]);
}

#[test]
fn inactivity_timeout_closes_connection_inside_or_between_frames() {
    let (_store, address) = start_server();
    let options = WireOptions {
        max_inactivity: Duration::from_millis(500),
        inactivity_initial_delay: Duration::ZERO,
        ..WireOptions::default()
    };
    let peers = [&[][..], &[0, 0, 1, 0, 23]].map(|partial_frame| {
        let mut peer = Peer::connect_with_handshake(address, options);
        peer.socket.write_all(partial_frame).unwrap();
        peer
    });
    for mut peer in peers {
        while let Some(command) = peer.receive_command() {
            assert!(matches!(command, Command::KeepAliveInfo(_)));
        }
    }
}

#[test]
fn corrupt_compressed_body_fails_only_its_send() {
    let (store, address) = start_server();
    let mut peer = Peer::connect_authenticated(address, create_connection_info());
    let mut corrupt = create_wire_message("not deflated");
    corrupt.compressed = true;
    let exception = peer.send_request(corrupt).unwrap_err();
    assert_eq!(exception.class, "javax.jms.MessageFormatException");
    peer.send_request(create_wire_message("valid")).unwrap();
    assert_eq!(list_queue_texts(&store), ["valid"]);
}

#[test]
fn acknowledgement_consumes_at_most_its_message_count() {
    let (store, address) = start_server();
    enqueue_texts(&store, &["a", "b", "c"]);
    let mut peer = Peer::connect_authenticated(address, create_connection_info());
    peer.send_command(create_consumer_info(10));
    let [a, b, c] = [(); 3].map(|()| peer.receive_dispatch());
    assert!(peer.send_request(create_message_ack(&a, &c, 2)).is_err());
    assert!(peer.send_request(create_message_ack(&c, &a, 3)).is_err());
    assert!(
        peer.send_request(create_message_ack(
            &create_wire_message("x"),
            &create_wire_message("x"),
            1
        ))
        .is_err()
    );
    peer.send_request(create_message_ack(&b, &c, 2)).unwrap();
    let id = TransactionId::from(LocalTransactionId::default());
    let mut repeated_ack = create_message_ack(&a, &c, 3);
    repeated_ack.transaction_id = Some(id.clone());
    peer.send_command(create_transaction_info(&id, TransactionStep::Begin));
    peer.send_command(repeated_ack);
    let commit = create_transaction_info(&id, TransactionStep::CommitOnePhase);
    assert!(peer.send_request(commit).is_err());
    assert_eq!(list_queue_texts(&store), ["a"]);
}

#[test]
fn full_prefetch_window_is_refilled_in_batches() {
    let (store, address) = start_server();
    enqueue_texts(&store, &["work"; 30]);
    let mut peer = Peer::connect_authenticated(address, create_connection_info());
    peer.send_command(create_consumer_info(24));
    let window = [(); 24].map(|()| peer.receive_dispatch());
    for (message, depth) in window.iter().zip([6, 6, 3, 3, 3, 0]) {
        peer.send_request(create_message_ack(message, message, 1)).unwrap();
        let statistics = store.statistics().unwrap();
        assert_eq!(statistics.of(&get_test_queue()).unwrap().depth, depth);
    }
}

#[test]
fn unencodable_message_is_dead_lettered_without_blocking_queue() {
    let (store, address) = start_server();
    let correlation_id = "x".repeat(40_000);
    let unencodable = Draft { correlation_id: Some(&correlation_id), ..Draft::text("unencodable") };
    let session = store.session(Mode::AutoAcknowledge).unwrap();
    session.send(&get_test_queue(), &unencodable).unwrap();
    enqueue_texts(&store, &["encodable"]);
    let mut peer = Peer::connect_authenticated(address, create_connection_info());
    peer.send_command(create_consumer_info(1));
    assert_eq!(peer.receive_dispatch().to_message().unwrap().text(), Some("encodable"));
    assert_eq!(store.contents(&get_test_queue().dead_letter_queue()).unwrap().count(), 1);
}

#[test]
fn stalled_consumer_blocks_neither_other_clients_nor_shutdown() {
    let (store, address) = start_server();
    enqueue_texts(&store, &[&*"x".repeat(1 << 20); 40]);
    let mut stalled_peer = Peer::connect_authenticated(address, create_connection_info());
    stalled_peer.send_command(create_consumer_info(1000));
    stalled_peer.receive_dispatch();
    Peer::connect_authenticated(address, create_connection_info())
        .send_request(create_wire_message("served"))
        .unwrap();
    assert!(store.statistics().unwrap().of(&get_test_queue()).unwrap().depth > 1);
    store.close();
    assert!(stalled_peer.wait_for_close() < 39);
}

#[test]
fn disconnect_in_transaction_rolls_back_and_releases_resources() {
    let branch = XaTransactionId::from(&Xid::new(1, b"g", b"b").unwrap());
    for id in [LocalTransactionId::default().into(), TransactionId::Xa(branch)] {
        let (store, address) = start_server();
        enqueue_texts(&store, &["received", "prefetched"]);
        let temporary = DestinationInfo {
            destination: Address { kind: AddressKind::TemporaryQueue, name: "mine".into() },
            ..Default::default()
        };
        let mut peer = Peer::connect_authenticated(address, create_connection_info());
        peer.send_request(temporary).unwrap();
        peer.send_command(create_consumer_info(10));
        let received = peer.receive_dispatch();
        let (mut receive, mut send) =
            (create_message_ack(&received, &received, 1), create_wire_message("never"));
        (receive.transaction_id, send.transaction_id) = (Some(id.clone()), Some(id.clone()));
        peer.send_command(create_transaction_info(&id, TransactionStep::Begin));
        peer.send_command(receive);
        peer.send_request(send).unwrap();
        peer.socket.write_all(&[0, 0, 1]).unwrap();
        peer.socket.shutdown(Shutdown::Write).unwrap();
        peer.wait_for_close();
        wait_for_release(&store);
        assert_eq!(list_queue_texts(&store), ["received", "prefetched"]);
        assert_eq!(store.xa_recover().unwrap(), []);
    }
}

#[test]
fn random_commands_with_bit_flips_do_not_crash_server() {
    static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
    let previous_hook = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let is_server = thread::current().name().is_some_and(|it| it.starts_with("xamq"));
        HAS_PANICKED.fetch_or(is_server, Ordering::SeqCst);
        previous_hook(panic);
    }));
    let (store, address) = start_server();
    let branch = TransactionId::Xa((&Xid::new(1, b"g", b"b").unwrap()).into());
    let mut commands = samples::create_commands();
    commands.retain(|command| matches!(command, Command::Message(_)));
    commands.truncate(4);
    for id in [LocalTransactionId::default().into(), branch] {
        use TransactionStep::*;
        let steps = [Begin, Begin, End, CommitOnePhase, Rollback, Recover, Forget];
        commands.extend(steps.map(|it| create_transaction_info(&id, it).into()));
        let (mut send, mut receive) = (
            create_wire_message("x"),
            create_message_ack(&create_wire_message("x"), &create_wire_message("x"), 1),
        );
        (send.transaction_id, receive.transaction_id) = (Some(id.clone()), Some(id));
        commands.extend([send.into(), receive.into()]);
    }
    commands.extend([0, 3].map(|prefetch| create_consumer_info(prefetch).into()));
    commands.extend([create_connection_info().into(), MessagePull::default().into()]);
    for id in
        [Identifier::Consumer(Default::default()), create_connection_info().connection_id.into()]
    {
        let object_id = Some(id);
        commands.push(RemoveInfo { object_id, ..Default::default() }.into());
    }
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let mut peer = Peer::connect_authenticated(address, create_connection_info());
        let mut bytes = Vec::new();
        for _ in 0..40 {
            let command = &commands[random.usize(..commands.len())];
            peer.encoder.encode(command, &mut bytes).unwrap();
        }
        for _ in 0..random.u8(..4) {
            let index = random.usize(..bytes.len());
            bytes[index] ^= 1 << random.u8(..8);
        }
        // The write fails if the server has already closed the connection.
        let _ = peer.socket.write_all(&bytes);
        let _ = peer.socket.shutdown(Shutdown::Write);
        peer.wait_for_close();
    }
    wait_for_release(&store);
    store.purge(&get_test_queue()).unwrap();
    Peer::connect_authenticated(address, create_connection_info())
        .send_request(create_wire_message("valid"))
        .unwrap();
    assert_eq!(list_queue_texts(&store), ["valid"]);
    store.close();
    assert!(!HAS_PANICKED.load(Ordering::SeqCst));
}

#[test]
fn server_dispatches_to_each_of_1000_connections() {
    const CONNECTION_COUNT: usize = 1000;
    rlimit::increase_nofile_limit(4 * CONNECTION_COUNT as u64).unwrap();
    let (store, address) = start_server();
    let connect = |_| {
        let mut peer = Peer::connect_authenticated(address, create_connection_info());
        peer.send_request(create_consumer_info(1)).unwrap();
        peer
    };
    let mut peers: Vec<_> = (0..CONNECTION_COUNT).map(connect).collect();
    enqueue_texts(&store, &["work"; CONNECTION_COUNT]);
    let received: Vec<_> = peers.iter_mut().map(Peer::receive_dispatch).collect();
    for (peer, message) in peers.iter_mut().zip(received) {
        peer.send_request(create_message_ack(&message, &message, 1)).unwrap();
    }
    drop(peers);
    wait_for_release(&store);
    let statistics = store.statistics().unwrap();
    assert_eq!(statistics.of(&get_test_queue()).unwrap().consumed, CONNECTION_COUNT as u64);
}
