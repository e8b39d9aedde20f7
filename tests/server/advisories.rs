//! Advisory messages for temporary destinations.

use xamq::protocol::openwire::codec::*;
use xamq::{Connection, Destination};

use test_support::peer::*;

fn receive_advisory(peer: &mut Peer) -> (Destination, DestinationStep) {
    let Some(Command::DestinationInfo(info)) =
        peer.receive_dispatch().subject.map(|subject| *subject)
    else {
        panic!("expected an advisory whose subject is a DestinationInfo");
    };
    (info.destination.to_destination().unwrap(), info.step)
}

#[test]
fn server_sends_advisory_for_every_temporary_destination() {
    let url = format!("{}?listen=tcp://127.0.0.1:0", create_memory_url());
    let [store, owner] = [(); 2].map(|()| Connection::connect(&url).unwrap());
    let existing_queue = owner.temporary_queue().unwrap();
    let mut peer =
        Peer::connect_authenticated(store.listen_address().unwrap(), create_connection_info());
    let name = "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic".into();
    peer.send_command(ConsumerInfo {
        header: Header { command_id: 1, response_required: true },
        consumer_id: ConsumerId { session: -1, ..Default::default() },
        destination: Address { kind: AddressKind::Topic, name },
        ..Default::default()
    });
    assert_eq!(receive_advisory(&mut peer), (existing_queue.clone(), DestinationStep::Add));
    assert!(matches!(peer.receive_command(), Some(Command::Response(_))));

    let new_topic = owner.temporary_topic().unwrap();
    assert_eq!(receive_advisory(&mut peer), (new_topic.clone(), DestinationStep::Add));
    owner.delete_temporary(&existing_queue).unwrap();
    assert_eq!(receive_advisory(&mut peer), (existing_queue, DestinationStep::Remove));
    owner.close();
    assert_eq!(receive_advisory(&mut peer), (new_topic, DestinationStep::Remove));
}
