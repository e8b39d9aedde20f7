//! The round trip of message headers, properties and bodies.

use super::prelude::*;

cases![
    headers_round_trip.run_in_all_scopes(),
    property_types_round_trip,
    all_body_kinds_round_trip,
    message_ids_are_unique,
    forward_preserves_message_id,
    send_rejects_malformed_message,
    malformed_destination_is_rejected.requires(&[Limits]),
];

const PROPERTIES: [(&str, Value<'_>); 8] = [
    ("bool", Value::Bool(true)),
    ("byte", Value::Byte(i8::MIN)),
    ("double", Value::Double(-2.5e300)),
    ("float", Value::Float(1.5)),
    ("int", Value::Int(i32::MIN)),
    ("long", Value::Long(i64::MAX)),
    ("short", Value::Short(i16::MAX)),
    ("text", Value::Text("größe 😀")),
];

fn headers_round_trip(fixture: &Fixture) {
    let (queue, replies) = (fixture.get_queue("orders"), fixture.get_topic("replies"));
    let draft = Draft {
        priority: 7,
        correlation_id: Some("request 17"),
        message_type: Some("order"),
        reply_to: Some(&replies),
        ..create_expiring_draft(3_600_000)
    };
    let before_ms = get_wall_clock_ms();
    let stamp = fixture.create_client().send_draft(&queue, draft);
    assert!((before_ms..=get_wall_clock_ms()).contains(&stamp.timestamp_ms));
    fixture.restart_if_supported();
    let message = fixture.create_client().open_consumer(&queue).receive_next().message;
    assert_eq!(message.stamp().timestamp_ms, stamp.timestamp_ms);
    assert_eq!(message.stamp().expiration_ms, stamp.timestamp_ms + 3_600_000);
    assert_eq!(message.destination(), queue.as_str());
    assert_eq!((message.priority(), message.is_persistent()), (7, true));
    assert_eq!(message.correlation_id(), Some("request 17"));
    assert_eq!(message.message_type(), Some("order"));
    assert_eq!(message.reply_to(), Some(replies.as_str()));
}

fn property_types_round_trip(fixture: &Fixture) {
    let (queue, properties) = (fixture.get_queue("orders"), MapBuf::from_iter(PROPERTIES));
    let draft = Draft { properties: properties.as_map(), ..Draft::bytes(b"") };
    fixture.create_client().send_draft(&queue, draft);
    fixture.restart_if_supported();
    let message = fixture.create_client().open_consumer(&queue).receive_next().message;
    for (name, value) in PROPERTIES {
        assert_eq!(message.properties().get(name), Some(value));
    }
}

fn all_body_kinds_round_trip(fixture: &Fixture) {
    let others = [("a", Value::Char(0x20ac)), ("b", Value::Bytes(&[0, 255]))];
    let map = MapBuf::from_iter(others.into_iter().chain(PROPERTIES));
    let mut stream = Vec::new();
    for (_, value) in map.as_map().iter().chain([("", Value::Null)]) {
        value.append_to(&mut stream);
    }
    let large: Vec<u8> = (0..300_000).map(|index| (index % 251) as u8).collect();
    let bodies: [(BodyKind, &[u8]); 8] = [
        (BodyKind::None, b""),
        (BodyKind::Bytes, b""),
        (BodyKind::Bytes, &large),
        (BodyKind::Text, "nul \0 and 😀".as_bytes()),
        (BodyKind::Text, b""),
        (BodyKind::NullText, b""),
        (BodyKind::Stream, &stream),
        (BodyKind::Object, b"\xac\xed\x00\x05\x70"),
    ];
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    for (body_kind, body) in bodies {
        let draft = Draft::bytes(body);
        client.send_draft(&queue, Draft { body_kind, ..draft });
    }
    client.send_draft(&queue, Draft::map(map.as_map()));
    fixture.restart_if_supported();
    let client = fixture.create_client();
    let receiver = client.open_consumer(&queue);
    for (body_kind, body) in bodies {
        let message = receiver.receive_next().message;
        assert_eq!(message.body_kind(), body_kind);
        assert!(message.body() == body, "{body_kind:?}");
    }
    let message = receiver.receive_next().message;
    for (name, value) in map.as_map().iter() {
        assert_eq!(message.map().unwrap().get(name), Some(value));
    }
}

fn message_ids_are_unique(fixture: &Fixture) {
    let (clients, queue) =
        ([fixture.create_client(), fixture.create_client()], fixture.get_queue("orders"));
    let send = |index: usize| clients[index % 2].send_draft(&queue, Draft::text("a"));
    let mut ids: Vec<_> = (0..6).map(|index| send(index).id.to_string()).collect();
    let receiver = clients[0].open_consumer(&queue);
    assert_eq!(Vec::from_iter((0..6).map(|_| receiver.receive_next().message.id())), ids);
    ids.sort();
    ids.dedup();
    assert_eq!(ids.len(), 6);
}

fn forward_preserves_message_id(fixture: &Fixture) {
    let (client, first, second) =
        (fixture.create_client(), fixture.get_queue("first"), fixture.get_queue("second"));
    client.send_texts(&first, "a");
    let message = client.open_consumer(&first).receive_next().message;
    client.session.forward(&second, &message).unwrap();
    fixture.restart_if_supported();
    let client = fixture.create_client();
    assert_eq!(client.open_consumer(&second).receive_next().message.id(), message.id());
    client.assert_drains(&first, "");
}

fn send_rejects_malformed_message(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    for (body_kind, priority, cause) in [
        (BodyKind::Text, 4, "UTF-8"),
        (BodyKind::Map, 4, "map"),
        (BodyKind::Stream, 4, "stream"),
        (BodyKind::None, 4, "no body"),
        (BodyKind::Bytes, 10, "priority"),
    ] {
        let draft = Draft { body_kind, priority, ..Draft::bytes(b"\xff") };
        let sent = client.session.send(&queue, &draft);
        assert!(assert_error(sent, ErrorKind::InvalidArgument).contains(cause));
    }
    client.assert_drains(&queue, "");
}

fn malformed_destination_is_rejected(fixture: &Fixture) {
    for (name, cause) in [("", "empty"), ("a\0", "NUL"), ("pipe://a", "pipe")] {
        let parsed = name.parse::<Destination>();
        assert!(assert_error(parsed, ErrorKind::InvalidDestination).contains(cause));
    }
    let client = fixture.create_client();
    let backlog = Destination::subscription(Some("nobody"), "nothing").unwrap();
    let sent = client.session.send(&backlog, &Draft::text("a"));
    assert_error(sent, ErrorKind::InvalidDestination);
    let opened = client.session.consumer(&backlog);
    assert_error(opened, ErrorKind::InvalidDestination);
}
