//! Each id that the `xamq` command prints selects its message, or the error names the correct id.

use std::process::{Command, Output};

use xamq::protocol::openwire::codec::*;

use crate::fixture::*;
use test_support::peer;

tests! {
    on_both_brokers: [printed_ids_select_their_messages],
    once: [printed_ids_select_their_messages_on_xamq_server],
}

fn run_command(arguments: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_xamq")).args(arguments).output().unwrap()
}

/// Sends `texts` with message ids in the format of the ActiveMQ client.
fn send_foreign_messages(port: u16, queue: &Destination, texts: &[&str]) {
    let (mut sender, producer_id) = open_raw_producer(port);
    for (producer_sequence, text) in (1..).zip(texts) {
        let mut message = peer::create_wire_message(text);
        let producer_id = producer_id.clone();
        message.destination = queue.into();
        message.producer_id = Some(producer_id.clone());
        message.message_id =
            Some(WireMessageId { producer_id, producer_sequence, ..Default::default() });
        sender.send_request(message).unwrap();
    }
}

fn assert_printed_ids_select(url: &str, port: u16) {
    let (queue, directory) = (create_destination("orders"), tempfile::tempdir().unwrap());
    send_foreign_messages(port, &queue, &["foreign-1", "foreign-2"]);
    Client::new(url, Mode::AutoAcknowledge).send_texts(&queue, "own-1 own-2");
    let get_field = |text: &str, key: &str| {
        let output = run_command(&["browse", url, queue.name(), "--json"]).stdout;
        let records = serde_json::Deserializer::from_slice(&output).into_iter();
        let mut records = records.map(Result::<serde_json::Value, _>::unwrap);
        records.find(|record| record["text"] == text).unwrap()[key].as_str().unwrap().to_owned()
    };
    let store = directory.path().to_str().unwrap();
    let move_message = |id: &str| {
        let selector = format!("JMSMessageID = '{id}'");
        run_command(&["move", url, queue.name(), "--to", store, "--selector", &selector])
    };

    let derived_id = get_field("foreign-2", "id");
    assert_eq!(get_field("foreign-2", "id"), derived_id);
    assert_ne!(get_field("foreign-1", "id"), derived_id);
    let rejection = move_message(&derived_id);
    let error = String::from_utf8(rejection.stderr).unwrap();
    assert!(!rejection.status.success() && error.contains("foreign_id"), "{error}");

    for (text, key) in [("foreign-2", "foreign_id"), ("own-2", "id")] {
        let output = move_message(&get_field(text, key));
        assert_eq!(output.stdout, b"Moved 1 message\n", "{text}: {output:?}");
    }
    assert_eq!(run_command(&["browse", store, queue.name()]).stdout, b"foreign-2\nown-2\n");
}

fn printed_ids_select_their_messages(broker: &TestBroker) {
    assert_printed_ids_select(&format!("tcp://127.0.0.1:{}", broker.ports[0]), broker.ports[0]);
}

fn printed_ids_select_their_messages_on_xamq_server() {
    let (_owner, proxy) = start_server_with_proxy();
    assert_printed_ids_select(&proxy.get_failover_url(), proxy.get_upstream().unwrap());
}
