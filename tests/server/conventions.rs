//! ActiveMQ's conventions for consumers: reserved destination names and computed message ids.

use xamq::protocol::openwire::codec::*;
use xamq::{Destination, Draft, Mode};

use test_support::peer::*;

fn create_consumer_for(name: &str) -> ConsumerInfo {
    ConsumerInfo {
        destination: (&name.parse::<Destination>().unwrap()).into(),
        ..create_consumer_info(1)
    }
}

#[test]
fn consumer_of_unsupported_destination_is_rejected() {
    let (_store, address) = start_server();
    let mut peer = Peer::connect_authenticated(address, create_connection_info());
    for (name, feature) in [
        ("orders.>", "wildcard"),
        ("orders.*.eu", "wildcard"),
        ("Consumer.A.VirtualTopic.Orders", "virtual topics"),
        ("topic://ActiveMQ.Advisory.Connection", "advisory"),
    ] {
        let exception = peer.send_request(create_consumer_for(name)).unwrap_err();
        assert!(exception.message.contains(feature), "{}", exception.message);
    }
    let selector = Some("FALSE".into());
    let advisories = create_consumer_for("topic://ActiveMQ.Advisory.TempQueue");
    peer.send_request(ConsumerInfo { selector, ..advisories }).unwrap();
}

#[test]
fn nonempty_queue_with_wildcard_name_can_be_consumed() {
    let (store, address) = start_server();
    let session = store.session(Mode::AutoAcknowledge).unwrap();
    session.send(&"orders.*".parse().unwrap(), &Draft::text("a")).unwrap();
    let mut peer = Peer::connect_authenticated(address, create_connection_info());
    peer.send_command(create_consumer_for("orders.*"));
    assert_eq!(peer.receive_dispatch().to_message().unwrap().text(), Some("a"));
}

#[test]
fn version_9_client_selects_reply_by_computed_message_id() {
    let (store, address) = start_server();
    let session = store.session(Mode::AutoAcknowledge).unwrap();
    let id = session.send(&get_test_queue(), &Draft::text("request")).unwrap().id.to_string();
    let reply = Draft { correlation_id: Some(&id), ..Draft::text("reply") };
    session.send(&"replies".parse().unwrap(), &reply).unwrap();
    let format = Format { version: 9, ..Format::default() };
    let max_inactivity = std::time::Duration::ZERO;
    let mut peer = Peer::connect_with_handshake(
        address,
        WireOptions { format, max_inactivity, ..WireOptions::default() },
    );
    peer.send_request(create_connection_info()).unwrap();
    peer.send_command(create_consumer_info(1));
    let computed_id = peer.receive_dispatch().message_id.unwrap().to_string();
    let selector = Some(format!("JMSCorrelationID = '{computed_id}'"));
    let consumer_id = ConsumerId { value: 1, ..ConsumerId::default() };
    peer.send_command(ConsumerInfo { consumer_id, selector, ..create_consumer_for("replies") });
    assert_eq!(peer.receive_dispatch().correlation_id.as_deref(), Some(&*computed_id));
}
