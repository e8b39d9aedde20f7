//! Messages and commands that together cover every field type.

use xamq::protocol::openwire::codec::*;
use xamq::{BodyKind, Destination, Draft, GROUP_ID, MapBuf, Message, MessageId, Value, Xid};

pub const MULTI_BYTE_TEXT: &str = "nul \0, caf\u{e9}, \u{20ac}, \u{1f600}";

pub fn list_formats() -> Vec<Format> {
    let mut formats = Vec::new();
    for version in 10..=12 {
        for tight in [false, true] {
            formats.extend([0, 1, 3, 1024].map(|cache_slots| Format {
                version,
                tight,
                cache_slots,
                ..Format::default()
            }));
        }
    }
    formats
}

/// Creates one message of each body kind, with every header and every property type.
pub fn create_messages() -> Vec<Message> {
    let long_text = MULTI_BYTE_TEXT.repeat(2000);
    let entries = [
        ("null", Value::Null),
        ("bool", Value::Bool(true)),
        ("byte", Value::Byte(-2)),
        ("short", Value::Short(-300)),
        ("int", Value::Int(-70_000)),
        ("long", Value::Long(i64::MIN)),
        ("float", Value::Float(1.5)),
        ("double", Value::Double(-2.25)),
        ("char", Value::Char(0x20ac)),
        ("bytes", Value::Bytes(&[0, 255])),
        (MULTI_BYTE_TEXT, Value::Text(MULTI_BYTE_TEXT)),
        (GROUP_ID, Value::Text("group")),
        ("JMSXGroupSeq", Value::Int(3)),
    ];
    let properties = MapBuf::from_iter(entries);
    let mut map = properties.clone();
    map.push("long text", Value::Text(&long_text));
    let mut stream = Vec::new();
    for (_, value) in map.as_map().iter() {
        value.append_to(&mut stream);
    }
    let queue: Destination = "orders".parse().unwrap();
    let reply_to: Destination = "temp-topic://ID:host-1:1:1".parse().unwrap();
    let bodies: [(BodyKind, &[u8]); 10] = [
        (BodyKind::None, &[]),
        (BodyKind::NullText, &[]),
        (BodyKind::Text, &[]),
        (BodyKind::Text, MULTI_BYTE_TEXT.as_bytes()),
        (BodyKind::Bytes, &[1, 2, 3]),
        (BodyKind::Object, &[0xac, 0xed, 0, 5, 0x70]),
        (BodyKind::Object, &[]),
        (BodyKind::Map, &[]),
        (BodyKind::Map, map.as_map().as_bytes()),
        (BodyKind::Stream, &stream),
    ];
    let message = |(body_kind, body)| {
        let draft = Draft {
            body_kind,
            priority: 7,
            time_to_live: Some(std::time::Duration::from_secs(60)),
            correlation_id: Some(MULTI_BYTE_TEXT),
            message_type: Some("type"),
            reply_to: Some(&reply_to),
            properties: properties.as_map(),
            ..Draft::bytes(body)
        };
        let stamp = draft.stamp(MessageId(0xabcdef << 90 | 12_345), 1_700_000_000_000);
        Message::new(&queue, &draft, stamp, None).unwrap()
    };
    bodies.map(message).into()
}

pub fn create_commands() -> Vec<Command> {
    let connection_id = ConnectionId { value: "ID:host-1:1".into() };
    let branch = XaTransactionId::from(&Xid::new(1, &[1], &[2]).unwrap());
    let local = LocalTransactionId { value: 1 << 40, connection_id: connection_id.clone() };
    let mut commands: Vec<Command> = vec![
        WireOptions::default().to_wire_format_info().into(),
        ConnectionInfo {
            connection_id,
            user: Some(MULTI_BYTE_TEXT.into()),
            broker_path: Some([BrokerId::default()].into()),
            ..Default::default()
        }
        .into(),
        TransactionInfo {
            transaction_id: Some(local.clone().into()),
            step: TransactionStep::CommitOnePhase,
            ..Default::default()
        }
        .into(),
        Box::new(MessageAck {
            transaction_id: Some(local.into()),
            poison_cause: Some(Throwable::default()),
            ..Default::default()
        })
        .into(),
        // These have enough flags to need the 2-byte and the 3-byte size prefix of the flag array.
        DataArrayResponse {
            branches: Some(vec![branch.clone(); 200].into()),
            ..Default::default()
        }
        .into(),
        DataArrayResponse { branches: Some(vec![branch; 700].into()), ..Default::default() }.into(),
    ];
    for message in create_messages() {
        let message = Box::new(WireMessage {
            subject: Some(Box::new(DestinationInfo::default().into())),
            ..WireMessage::from_message(&message).unwrap()
        });
        commands.push(message.clone().into());
        let dispatch =
            MessageDispatch { message: Some(message), redelivery_counter: 2, ..Default::default() };
        commands.push(dispatch.into());
    }
    commands
}
