//! ActiveMQ's conventions over plain OpenWire, where the broker applies them.

use std::net::SocketAddr;
use std::time::Duration;

use xamq::protocol::openwire::codec::*;
use xamq::{ConsumerOptions, MapBuf, Value};

use crate::fixture::*;
use test_support::peer::{self, Peer};

tests! {
    on_both_brokers: [
        reply_to_computed_id_correlates_with_request,
    ],
    once: [
        classic_receives_scheduling_properties_unchanged,
        artemis_applies_delay_property,
        xamq_server_applies_delay_property,
        xamq_server_rejects_unsupported_conventions,
    ],
}

const DELAY: &str = "AMQ_SCHEDULED_DELAY";

/// Receives from `queue`, and returns the id as the C++ and .NET clients compute it.
fn receive_computed_id(broker: &TestBroker, queue: &Destination) -> String {
    let mut peer = Peer::connect(SocketAddr::from(([127, 0, 0, 1], broker.ports[0])));
    let format = Format { version: 10, ..Format::default() };
    peer.send_command(WireOptions { format, ..WireOptions::default() }.to_wire_format_info());
    peer.encoder = Encoder::new(format);
    let login = ConnectionInfo {
        client_id: Some(create_unique_name("peer")),
        ..peer::create_connection_info()
    };
    let connection_id = login.connection_id.value.clone();
    peer.send_request(login).unwrap();
    let session_id = SessionId { connection_id: connection_id.clone(), value: 1 };
    peer.send_request(SessionInfo { session_id, ..SessionInfo::default() }).unwrap();
    let consumer_id = ConsumerId { connection_id, session: 1, value: 1 };
    peer.send_command(ConsumerInfo {
        consumer_id,
        destination: queue.into(),
        ..peer::create_consumer_info(1)
    });
    loop {
        if let Command::MessageDispatch(dispatch) = peer.receive_command().unwrap() {
            let id = dispatch.message.unwrap().message_id.unwrap();
            return WireMessageId { text: None, ..id }.to_string();
        }
    }
}

fn reply_to_computed_id_correlates_with_request(broker: &TestBroker) {
    let client = broker.connect_client(Mode::AutoAcknowledge, "");
    let (requests, replies) = (create_destination("requests"), create_destination("replies"));
    let id = client.session.send(&requests, &Draft::text("request")).unwrap().id.to_string();
    let other_requests = create_destination("requests");
    client.send_texts(&other_requests, "other");
    for (queue, text) in [(&other_requests, "other"), (&requests, "reply")] {
        let computed_id = receive_computed_id(broker, queue);
        let reply = Draft { correlation_id: Some(&computed_id), ..Draft::text(text) };
        client.session.send(&replies, &reply).unwrap();
    }
    let selector = Some(format!("JMSCorrelationID = '{id}'"));
    let options = ConsumerOptions { selector, ..ConsumerOptions::default() };
    let requester = broker.connect_client(Mode::AutoAcknowledge, "");
    let consumer = requester.session.consumer_with(&replies, &options).unwrap();
    let reply = consumer.receive(Some(TEST_TIMEOUT)).unwrap().unwrap().message;
    assert_eq!((reply.text(), reply.correlation_id()), (Some("reply"), Some(&*id)));
}

/// The test broker runs no scheduler, so it delivers the scheduling properties unchanged.
fn classic_receives_scheduling_properties_unchanged() {
    let (client, queue) =
        (CLASSIC.connect_client(Mode::AutoAcknowledge, ""), create_destination("orders"));
    let entries = [(DELAY, Value::Long(1)), ("AMQ_SCHEDULED_REPEAT", Value::Int(2))];
    let properties = MapBuf::from_iter(entries);
    let draft = Draft { properties: properties.as_map(), ..Draft::text("a") };
    client.session.send(&queue, &draft).unwrap();
    let message =
        client.open_consumer(&queue).receive(Some(TEST_TIMEOUT)).unwrap().unwrap().message;
    for (name, value) in entries {
        assert_eq!(message.properties().get(name), Some(value));
    }
}

fn assert_delays(client: &Client, queue: &Destination) {
    let properties = MapBuf::from_iter([(DELAY, Value::Long(3_600_000))]);
    let time_to_live = Some(Duration::from_secs(60));
    let draft = Draft { properties: properties.as_map(), time_to_live, ..Draft::text("later") };
    client.session.send(queue, &draft).unwrap();
    client.send_texts(queue, "now");
    assert_drains(&client.open_consumer(queue), "now");
}

fn artemis_applies_delay_property() {
    assert_delays(
        &ARTEMIS.connect_client(Mode::AutoAcknowledge, ""),
        &create_destination("orders"),
    );
}

fn xamq_server_applies_delay_property() {
    let ((owner, client), queue) =
        (start_server_with_client(Mode::AutoAcknowledge, ""), create_destination("q"));
    assert_delays(&client, &queue);
    let mut contents = owner.connection.contents(&queue).unwrap();
    let stamp = contents.next().unwrap().unwrap().message.stamp();
    assert_eq!(stamp.expiration_ms, stamp.delivery_time_ms + 60_000);
}

fn xamq_server_rejects_unsupported_conventions() {
    let (_owner, client) = start_server_with_client(Mode::AutoAcknowledge, "");
    for name in ["AMQ_SCHEDULED_REPEAT", "_AMQ_DUPL_ID"] {
        let properties = MapBuf::from_iter([(name, Value::Int(2))]);
        let draft = Draft { properties: properties.as_map(), ..Draft::text("a") };
        assert!(
            assert_error(
                client.session.send(&create_destination("q"), &draft),
                ErrorKind::Unsupported
            )
            .contains(name)
        );
    }
    let management = "topic://ActiveMQ.Scheduler.Management".parse().unwrap();
    assert_error(client.session.send(&management, &Draft::text("a")), ErrorKind::Unsupported);
}
