//! The assignment of prefetched messages to consumers, and their delivery counts.

use std::net::{SocketAddr, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::time::Duration;

use xamq::protocol::openwire::codec::*;
use xamq::{
    Connection, Consumer, Destination, Draft, GROUP_ID, Handover, MapBuf, Mode, Server,
    ServerOptions, Value,
};

use test_support::peer::*;
use test_support::waiting::wait_until;

/// Greater than the default `max_deliveries`.
const ROUND_COUNT: usize = 12;

/// Returns the `JMSXDeliveryCount` of the next delivery of each message in `destination`.
fn get_delivery_counts(store: &Connection, destination: &str) -> Vec<u32> {
    let listing = store.contents(&destination.parse().unwrap()).unwrap();
    listing.map(|delivery| delivery.unwrap().delivery_count).collect()
}

fn send_all(store: &Connection, destination: &str, drafts: &[Draft<'_>]) {
    let session = store.session(Mode::Transacted).unwrap();
    let destination = destination.parse().unwrap();
    drafts.iter().for_each(|draft| _ = session.send(&destination, draft).unwrap());
    session.commit().unwrap();
}

fn create_consumer(value: i64, destination: &str, prefetch: i32) -> ConsumerInfo {
    let destination = (&destination.parse::<Destination>().unwrap()).into();
    let consumer_id = ConsumerId { value, ..Default::default() };
    ConsumerInfo { consumer_id, destination, prefetch, ..Default::default() }
}

/// Opens the consumer of `info` on a new connection, and reads `count` messages.
fn prefetch_messages(
    address: SocketAddr,
    info: ConsumerInfo,
    count: usize,
) -> (Peer, Vec<WireMessage>) {
    let mut peer = Peer::connect_authenticated(address, create_connection_info());
    peer.send_command(info);
    let messages = (0..count).map(|_| *peer.receive_dispatch()).collect();
    (peer, messages)
}

fn close_connection(peer: &mut Peer, last_delivered: &WireMessage) {
    let request = RemoveInfo {
        object_id: Some(ConnectionId::default().into()),
        last_delivered_sequence: last_delivered.message_id.as_ref().unwrap().broker_sequence,
        ..Default::default()
    };
    peer.send_request(request).unwrap();
}

/// Pulls without waiting. Returns `None` if the server has no message for the consumer.
fn pull_message(peer: &mut Peer) -> Option<Box<WireMessage>> {
    peer.send_command(MessagePull { timeout_ms: -1, ..Default::default() });
    let Some(Command::MessageDispatch(dispatch)) = peer.receive_command() else {
        panic!("expected a MessageDispatch in response to the pull");
    };
    dispatch.message
}

#[test]
fn close_applies_last_delivered_sequence_only_to_its_consumer() {
    let (store, address) = start_server();
    send_all(&store, "first", &[Draft::text("x"); 3]);
    send_all(&store, "second", &[Draft::text("x"); 3]);
    let (mut peer, _) = prefetch_messages(address, create_consumer(1, "first", 10), 3);
    peer.send_command(create_consumer(2, "second", 10));
    let [_, seen, _] = [(); 3].map(|()| peer.receive_dispatch());
    close_connection(&mut peer, &seen);
    assert_eq!(get_delivery_counts(&store, "first"), [1, 1, 1]);
    assert_eq!(get_delivery_counts(&store, "second"), [2, 2, 1]);
}

#[test]
fn disconnect_counts_oldest_delivery_and_marks_others_redelivered() {
    for persistent in [true, false] {
        let (store, address) = start_server();
        send_all(&store, "orders", &[Draft { persistent, ..Draft::text("x") }; 3]);
        for _ in 0..10 {
            drop(prefetch_messages(address, create_consumer_info(10), 3));
            wait_for_release(&store);
        }
        assert_eq!(get_delivery_counts(&store, "orders"), [2, 2]);
        assert_eq!(get_delivery_counts(&store, "DLQ.orders").len(), usize::from(persistent));
    }
}

#[test]
fn disconnect_after_failover_counts_no_delivery() {
    let (store, address) = start_server();
    enqueue_texts(&store, &["a"]);
    for _ in 0..ROUND_COUNT {
        let info = ConnectionInfo {
            fault_tolerant: true,
            failover_reconnect: true,
            ..create_connection_info()
        };
        let mut peer = Peer::connect_authenticated(address, info);
        peer.send_command(create_consumer_info(10));
        peer.receive_dispatch();
        drop(peer);
        wait_for_release(&store);
    }
    assert_eq!(get_delivery_counts(&store, "orders"), [2]);
}

#[test]
fn server_shutdown_counts_no_delivery() {
    let url = create_memory_url();
    let store = Connection::connect(&url).unwrap();
    enqueue_texts(&store, &["a", "b"]);
    for _ in 0..ROUND_COUNT {
        let options = ServerOptions { listen: "tcp://127.0.0.1:0".into(), ..Default::default() };
        let server = Server::start(&url, &options).unwrap();
        let (mut peer, messages) =
            prefetch_messages(server.listen_address(), create_consumer_info(10), 2);
        let seen = MessageAck {
            kind: AckKind::Delivered,
            ..*create_message_ack(&messages[0], &messages[0], 1)
        };
        peer.send_request(Box::new(seen)).unwrap();
        drop(server);
    }
    assert_eq!(get_delivery_counts(&store, "orders"), [2, 2]);
}

#[test]
fn delivery_reordered_behind_higher_priority_is_not_counted() {
    let (store, address) = start_server();
    enqueue_texts(&store, &["low"]);
    for _ in 0..ROUND_COUNT {
        let (mut peer, _) = prefetch_messages(address, create_consumer_info(10), 1);
        send_all(&store, "orders", &[Draft { priority: 9, ..Draft::text("high") }]);
        let high = peer.receive_dispatch();
        peer.send_request(create_message_ack(&high, &high, 1)).unwrap();
        close_connection(&mut peer, &high);
    }
    assert_eq!(get_delivery_counts(&store, "orders"), [2]);
}

#[test]
fn declined_message_is_redelivered_to_other_consumers_without_blocking_queue() {
    let cases = [("orders", AckKind::Expired, 0), ("DLQ.orders", AckKind::Poison, 1)];
    for (name, kind, redelivery_counter) in cases {
        let (store, address) = start_server();
        let time_to_live = Some(Duration::from_secs(3600));
        send_all(&store, name, &[Draft { time_to_live, ..Draft::text("declined") }]);
        for round in 0..ROUND_COUNT {
            send_all(&store, name, &[Draft::text("next")]);
            let (mut peer, _) = prefetch_messages(address, create_consumer(0, name, 0), 0);
            let declined = pull_message(&mut peer).unwrap();
            assert_eq!(
                declined.redelivery_counter,
                if round == 0 { 0 } else { redelivery_counter }
            );
            peer.send_request(Box::new(MessageAck {
                kind,
                ..*create_message_ack(&declined, &declined, 1)
            }))
            .unwrap();
            let next = pull_message(&mut peer).unwrap();
            assert_eq!(next.to_message().unwrap().text(), Some("next"));
            peer.send_request(create_message_ack(&next, &next, 1)).unwrap();
            assert!(pull_message(&mut peer).is_none());
        }
    }
}

#[test]
fn unencodable_dead_letter_is_skipped() {
    let (store, address) = start_server();
    let long_type = "x".repeat(40_000);
    let oversized = Draft { message_type: Some(&long_type), ..Draft::text("oversized") };
    send_all(&store, "DLQ.orders", &[oversized, Draft::text("next")]);
    let (_peer, messages) = prefetch_messages(address, create_consumer(0, "DLQ.orders", 10), 1);
    assert_eq!(messages[0].to_message().unwrap().text(), Some("next"));
}

#[test]
fn idle_consumers_receive_burst_round_robin() {
    let groups = ["a", "b", "c", "d"].map(|id| MapBuf::from_iter([(GROUP_ID, Value::Text(id))]));
    let texts = Vec::from_iter((0..40).map(|number| number.to_string()));
    for (selector, is_grouped) in [(None, false), (Some("JMSPriority = 4"), false), (None, true)] {
        let (store, address) = start_server();
        let peers = [(); 4].map(|()| {
            let mut peer = Peer::connect_authenticated(address, create_connection_info());
            peer.send_request(ConsumerInfo {
                selector: selector.map(Into::into),
                ..create_consumer_info(1000)
            })
            .unwrap();
            peer
        });
        let drafts = texts.iter().zip(groups.iter().cycle()).map(|(text, group)| Draft {
            properties: if is_grouped { group.as_map() } else { Default::default() },
            ..Draft::text(text)
        });
        send_all(&store, "orders", &Vec::from_iter(drafts));
        let mut peers = peers;
        for (peer, text) in (0..4).cycle().zip(&texts) {
            assert_eq!(peers[peer].receive_dispatch().to_message().unwrap().text(), Some(&**text));
        }
    }
}

#[test]
fn low_priority_consumer_receives_only_when_high_priority_has_no_credit() {
    let (store, address) = start_server();
    let [mut low, mut high] = [(0, 10), (5, 3)].map(|(priority, prefetch)| {
        let mut peer = Peer::connect_authenticated(address, create_connection_info());
        peer.send_request(ConsumerInfo { priority, ..create_consumer_info(prefetch) }).unwrap();
        peer
    });
    send_all(&store, "orders", &["a", "b", "c", "d"].map(Draft::text));
    let get_text =
        |peer: &mut Peer| peer.receive_dispatch().to_message().unwrap().text().map(String::from);
    assert_eq!([(); 3].map(|()| get_text(&mut high).unwrap()), ["a", "b", "c"]);
    assert_eq!(get_text(&mut low).unwrap(), "d");
}

#[test]
fn browser_lists_prefetched_but_not_transactionally_received_messages() {
    let (store, address) = start_server();
    enqueue_texts(&store, &["received", "prefetched", "ready"]);
    let mut peer = prefetch_messages(address, create_consumer_info(0), 0).0;
    let [received, _] = [(); 2].map(|()| pull_message(&mut peer).unwrap());
    let id = TransactionId::Local(Default::default());
    peer.send_command(create_transaction_info(&id, TransactionStep::Begin));
    let receive =
        MessageAck { transaction_id: Some(id), ..*create_message_ack(&received, &received, 1) };
    peer.send_request(Box::new(receive)).unwrap();
    let listed = Vec::from_iter(store.browse(&get_test_queue(), None).unwrap().map(Result::unwrap));
    let listed = listed.iter().map(|item| (item.message.text().unwrap(), item.delivery_count));
    assert_eq!(Vec::from_iter(listed), [("prefetched", 1), ("ready", 1)]);
}

#[test]
fn topic_acknowledgement_may_undercount_its_range() {
    let (store, address) = start_server();
    let mut peer = Peer::connect_authenticated(address, create_connection_info());
    peer.send_request(create_consumer(0, "topic://news", 10)).unwrap();
    send_all(&store, "topic://news", &[Draft::text("x"); 3]);
    let [first, _, last] = [(); 3].map(|()| peer.receive_dispatch());
    peer.send_request(create_message_ack(&first, &last, 2))
        .map_err(|exception| exception.message)
        .unwrap();
    assert_eq!(store.statistics().unwrap().memory_bytes, 0);
}

#[allow(unsafe_code)]
fn get_send_queue_bytes(socket: &TcpStream) -> libc::c_int {
    let mut byte_count: libc::c_int = 0;
    // SAFETY: `socket` is open, and `TIOCOUTQ` writes one `c_int` to `byte_count`.
    assert_eq!(unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut byte_count) }, 0);
    byte_count
}

#[test]
fn acknowledgements_received_before_reset_apply_despite_write_failure() {
    const ACK_COUNT: usize = 300;
    let (store, address) = start_server();
    enqueue_texts(&store, &["acknowledged"; ACK_COUNT]);
    let (mut peer, messages) = prefetch_messages(address, create_consumer_info(1000), ACK_COUNT);
    // The body exceeds the socket buffers, so the server blocks in its write until the reset.
    // The second message is then due, and its write fails.
    send_all(&store, "orders", &[Draft::text(&"x".repeat(16 << 20)), Draft::text("second")]);
    peer.socket.peek(&mut [0]).unwrap();
    for message in &messages {
        peer.send_command(create_message_ack(message, message, 1));
    }
    // A reset discards the bytes that remain in the client's send queue.
    wait_until(|| get_send_queue_bytes(&peer.socket) == 0);
    drop(peer);
    wait_for_release(&store);
    assert_eq!(Vec::from_iter(list_queue_texts(&store).iter().map(String::len)), [16 << 20, 6]);
}

#[test]
fn durable_subscription_retains_range_of_undercounted_acknowledgement() {
    let (store, address) = start_server();
    let mut peer = Peer::connect_authenticated(
        address,
        ConnectionInfo { client_id: Some("shop".into()), ..create_connection_info() },
    );
    let subscription_name = Some("all".into());
    peer.send_request(ConsumerInfo { subscription_name, ..create_consumer(0, "topic://news", 3) })
        .unwrap();
    send_all(&store, "topic://news", &[Draft::text("x"); 5]);
    let [first, _, third] = [(); 3].map(|()| peer.receive_dispatch());
    peer.send_command(create_message_ack(&first, &third, 2));
    let [fourth, fifth] = [(); 2].map(|()| peer.receive_dispatch());
    peer.send_request(create_message_ack(&fourth, &fifth, 2)).unwrap();
    close_connection(&mut peer, &fifth);
    assert_eq!(get_delivery_counts(&store, "subscription://shop/all"), [2, 2, 2]);
}

/// A consumer that receives inside its waker, before the thread that woke it can continue.
struct EagerConsumer {
    consumer: Consumer,
    body_sizes: Mutex<Vec<usize>>,
}

impl Wake for EagerConsumer {
    fn wake(self: Arc<Self>) {
        let waker = Waker::from(self.clone());
        while let Ok(Some(delivery)) = self.consumer.poll_receive(Handover::Final, &waker) {
            self.body_sizes.lock().unwrap().push(delivery.message.text().unwrap().len());
        }
    }
}

#[test]
fn disconnect_requeues_dispatched_messages_before_assigned_messages() {
    assert_disconnect_keeps_order(&MapBuf::default());
}

#[test]
fn disconnect_keeps_group_order_of_dispatched_and_assigned_messages() {
    assert_disconnect_keeps_order(&MapBuf::from_iter([(GROUP_ID, Value::Text("g"))]));
}

/// Disconnects a consumer that has one dispatched and one assigned message, both with `properties`,
/// and asserts that a competing consumer receives them in send order.
fn assert_disconnect_keeps_order(properties: &MapBuf) {
    const LARGE_BYTES: usize = 16 << 20;
    let (store, address) = start_server();
    let send_text = |text: &str| {
        send_all(
            &store,
            "orders",
            &[Draft { properties: properties.as_map(), ..Draft::text(text) }],
        )
    };
    let mut stalled_peer = Peer::connect_authenticated(address, create_connection_info());
    stalled_peer.send_request(ConsumerInfo { priority: 5, ..create_consumer_info(10) }).unwrap();
    // The first body exceeds the socket buffers, so the server cannot dispatch the second.
    send_text(&"x".repeat(LARGE_BYTES));
    stalled_peer.socket.peek(&mut [0]).unwrap();
    send_text("x");
    // This pull assigns the second message to the consumer with the higher priority.
    assert!(pull_message(&mut prefetch_messages(address, create_consumer_info(0), 0).0).is_none());
    assert_eq!(store.statistics().unwrap().of(&get_test_queue()).unwrap().in_flight, 2);

    let session = store.session(Mode::ClientAcknowledge).unwrap();
    let consumer = session.consumer(&get_test_queue()).unwrap();
    let eager = Arc::new(EagerConsumer { consumer, body_sizes: Mutex::default() });
    eager.clone().wake();
    drop(stalled_peer);
    wait_until(|| eager.body_sizes.lock().unwrap().len() == 2);
    assert_eq!(*eager.body_sizes.lock().unwrap(), [LARGE_BYTES, 1]);
}
