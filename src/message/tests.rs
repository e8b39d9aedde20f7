//! Fuzzes the decoders with valid input that is randomly truncated, spliced and bit-flipped.

use fastrand::Rng;

use super::*;
use crate::error::{ErrorKind, Result};

const VALUES: [Value<'_>; 11] = [
    Value::Null,
    Value::Bool(true),
    Value::Byte(-1),
    Value::Short(-2),
    Value::Int(-3),
    Value::Long(-4),
    Value::Float(0.5),
    Value::Double(0.25),
    Value::Char(0xd800),
    Value::Text("größe"),
    Value::Bytes(&[0x80; 130]),
];

fn create_map_of_all_types() -> MapBuf {
    "a b c d e f g h i JMSXGroupID k".split(' ').zip(VALUES).collect()
}

fn create_stream_of_all_types() -> Vec<u8> {
    let mut stream = Vec::new();
    VALUES.iter().for_each(|value| value.append_to(&mut stream));
    stream
}

fn corrupt_bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    let index = random.usize(..=bytes.len());
    match (random.u8(..6), bytes.get_mut(index)) {
        (0, _) => bytes.truncate(index),
        (1, Some(byte)) => *byte ^= 1 << random.u8(..8),
        (2, Some(byte)) => *byte = random.u8(..),
        (3, Some(_)) => drop(bytes.remove(index)),
        // At the offset of a length prefix, this produces a very large length.
        (4, _) => drop(bytes.splice(index..index, vec![0xff; random.usize(1..12)])),
        _ => bytes.insert(index, random.u8(..12)),
    }
}

/// Calls `decode` on random corruptions of `valid`. `decode` also checks the input that it accepts.
fn fuzz_decoder(seed: u64, valid: &[u8], decode: impl Fn(&[u8]) -> Result<()>) {
    const ITERATION_COUNT: usize = 5_000;
    decode(valid).unwrap();
    let mut random = Rng::with_seed(seed);
    let mut rejected_count = 0;
    for _ in 0..ITERATION_COUNT {
        let mut bytes = valid.to_vec();
        for _ in 0..random.usize(1..4) {
            corrupt_bytes(&mut bytes, &mut random);
        }
        if let Err(error) = decode(&bytes) {
            assert_eq!(error.kind(), ErrorKind::InvalidArgument);
            rejected_count += 1;
        }
    }
    let expected_range = 100..ITERATION_COUNT - 100;
    assert!(expected_range.contains(&rejected_count), "{rejected_count} inputs were rejected");
}

#[test]
fn all_value_types_round_trip() {
    assert!(Values::decode(&create_stream_of_all_types()).unwrap().eq(VALUES));
    let map = create_map_of_all_types();
    assert!(map.as_map().iter().map(|(_, value)| value).eq(VALUES));
}

#[test]
fn corrupt_map_is_rejected_or_fully_decoded() {
    fuzz_decoder(1, create_map_of_all_types().as_map().as_bytes(), |bytes| {
        let entry_count = Map::decode(bytes)?.iter().count();
        let extended = [bytes, b"\x01z\x00"].concat();
        assert_eq!(Map::decode(&extended).unwrap().iter().count(), entry_count + 1);
        Ok(())
    });
}

#[test]
fn corrupt_stream_is_rejected_or_fully_decoded() {
    fuzz_decoder(2, &create_stream_of_all_types(), |bytes| {
        let item_count = Values::decode(bytes)?.count();
        let extended = [bytes, b"\x00"].concat();
        assert_eq!(Values::decode(&extended).unwrap().count(), item_count + 1);
        Ok(())
    });
}

#[test]
fn corrupt_message_is_rejected_or_usable() {
    let (map, stream) = (create_map_of_all_types(), create_stream_of_all_types());
    let destination: Destination = "topic://news".parse().unwrap();
    for (body_kind, body) in [
        (BodyKind::Text, "größe".as_bytes()),
        (BodyKind::Map, map.as_map().as_bytes()),
        (BodyKind::Stream, &stream),
    ] {
        let draft = Draft {
            body_kind,
            correlation_id: Some("17"),
            reply_to: Some(&destination),
            properties: map.as_map(),
            ..Draft::bytes(body)
        };
        let stamp = draft.stamp(MessageId(1), 2);
        let valid = Message::new(&destination, &draft, stamp, Some("ID:other")).unwrap();
        fuzz_decoder(body_kind as u64, valid.as_bytes(), |bytes| {
            let message = Message::decode(bytes)?;
            assert!(message.priority() <= 9);
            assert_eq!(message.text().is_some(), message.body_kind() == BodyKind::Text);
            let copy = message.with_properties_and_stamp(message.properties(), message.stamp());
            let copy = Message::decode(copy.unwrap().as_bytes()).unwrap();
            assert_eq!((copy.id(), copy.body()), (message.id(), message.body()));
            assert_eq!((copy.group(), copy.reply_to()), (message.group(), message.reply_to()));
            Ok(())
        });
    }
}

#[test]
fn dead_letter_preserves_text_encoding_property() {
    let queue: Destination = "orders".parse().unwrap();
    let properties = MapBuf::from_iter([(TEXT_ENCODING, Value::Text("1=latin1"))]);
    let draft = Draft { properties: properties.as_map(), ..Draft::text("caf\u{e9}") };
    let message = Message::new(&queue, &draft, draft.stamp(MessageId(1), 2), None).unwrap();
    let dead_letter = message.to_dead_letter(&queue, 1, DeadLetterReason::Rejected).unwrap();
    assert_eq!(dead_letter.revived(), Some((queue, message)));
}

#[test]
fn parse_errors_truncate_long_input() {
    let text = "x".repeat(10_000) + "://name";
    assert!(text.parse::<MessageId>().unwrap_err().to_string().len() < 200);
    assert!(text.parse::<Destination>().unwrap_err().to_string().len() < 200);
}
