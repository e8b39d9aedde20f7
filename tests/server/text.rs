//! Text and message ids between clients of different languages. The expected bytes follow the
//! marshalling code of ActiveMQ-CPP and Apache.NMS.ActiveMQ.

use xamq::protocol::openwire::codec::TextDialect::{Cpp, DotNet, Java};
use xamq::protocol::openwire::codec::*;
use xamq::{Draft, Message, MessageId, Value};

use test_support::peer::get_test_queue;

const EMOJI: &str = "\u{1f600}";
const EMOJI_AS_PAIR: &[u8] = b"\xed\xa0\xbd\xed\xb8\x80";
const HIGH_SURROGATE: &[u8] = b"\xed\xa0\xbd";
const LOW_SURROGATE: &[u8] = b"\xed\xb8\x80";

fn create_format(dialect: TextDialect) -> Format {
    Format { dialect, ..Format::default() }
}

fn prefix_size(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

fn encode_map(entries: &[(&[u8], &[u8])]) -> Vec<u8> {
    let encode = |(name, value): &(&[u8], &[u8])| [prefix_size(name), vec![9], prefix_size(value)];
    let count = (entries.len() as u32).to_be_bytes();
    count.into_iter().chain(entries.iter().flat_map(encode).flatten()).collect()
}

/// Encodes the content of a message of `kind` that contains `text`.
fn encode_body(kind: MessageKind, text: &[u8]) -> Vec<u8> {
    match kind {
        MessageKind::Text => [vec![0, 0], prefix_size(text)].concat(),
        MessageKind::Stream => [vec![9], prefix_size(text)].concat(),
        _ => encode_map(&[(b"entry", text)]),
    }
}

fn create_wire_message() -> WireMessage {
    WireMessage { destination: (&get_test_queue()).into(), ..WireMessage::default() }
}

fn encode_frame(wire: WireMessage, format: Format) -> Vec<u8> {
    let mut frame = Vec::new();
    Encoder::new(format).encode(&Box::new(wire).into(), &mut frame).unwrap();
    frame.split_off(4)
}

/// Returns the message that a store holds after a client of `format` has sent `frame`.
fn store_frame(frame: &[u8], format: Format) -> Message {
    let Command::Message(wire) = Decoder::new(format).decode(frame).unwrap() else {
        panic!("the frame holds no message");
    };
    Message::decode(wire.to_message().unwrap().as_bytes()).unwrap()
}

fn store_message(wire: WireMessage, format: Format) -> Message {
    store_frame(&encode_frame(wire, format), format)
}

fn convert_message(message: &Message, format: Format) -> WireMessage {
    WireMessage::from_message_for(message, format.into()).unwrap()
}

#[test]
fn bodies_and_properties_use_receiver_encoding() {
    let (standard, modified) =
        ("\0\u{1f600}".as_bytes(), &[b"\xc0\x80", EMOJI_AS_PAIR].concat()[..]);
    let forms =
        [(Java, modified, standard), (DotNet, modified, modified), (Cpp, standard, standard)];
    for kind in [MessageKind::Text, MessageKind::Stream, MessageKind::Map] {
        for (sender, written, _) in forms {
            let content = Some(encode_body(kind, written));
            let properties = Some(encode_map(&[(b"name", written)]));
            let wire = WireMessage { kind, content, properties, ..create_wire_message() };
            let message = store_message(wire, create_format(sender));
            let stored = Vec::from_iter(message.properties().iter());
            assert_eq!(stored, [("name", Value::Text("\0\u{1f600}"))]);
            for (receiver, body, map_value) in forms {
                let wire = convert_message(&message, create_format(receiver));
                let body = if kind == MessageKind::Map { map_value } else { body };
                assert_eq!(wire.content, Some(encode_body(kind, body)), "{sender:?} {receiver:?}");
                assert_eq!(wire.properties, Some(encode_map(&[(b"name", map_value)])));
            }
        }
    }
}

#[test]
fn latin_1_converts_to_utf8_except_for_cpp() {
    let (latin_1, utf8) = (b"caf\xe9", "caf\u{e9}".as_bytes());
    for kind in [MessageKind::Text, MessageKind::Stream, MessageKind::Map] {
        let properties = Some(encode_map(&[(b"a", latin_1), (b"b", utf8)]));
        let content = Some(encode_body(kind, latin_1));
        let sent = WireMessage { kind, content, properties, ..create_wire_message() };
        let message = store_message(sent.clone(), create_format(Cpp));
        assert_eq!(message.properties().get("a"), Some(Value::Text("caf\u{e9}")));
        let received = convert_message(&message, create_format(Cpp));
        assert_eq!((received.content, received.properties), (sent.content, sent.properties));
        for receiver in [Java, DotNet] {
            let received = convert_message(&message, create_format(receiver));
            assert_eq!(received.content, Some(encode_body(kind, utf8)));
            assert_eq!(received.properties, Some(encode_map(&[(b"a", utf8), (b"b", utf8)])));
        }
    }
}

#[test]
fn unpaired_surrogates_round_trip_for_utf16_clients() {
    let text = [LOW_SURROGATE, "\u{fffd}".as_bytes(), EMOJI_AS_PAIR, HIGH_SURROGATE].concat();
    let properties = Some(encode_map(&[(b"a", HIGH_SURROGATE), (b"b", LOW_SURROGATE)]));
    let (kind, content) = (MessageKind::Text, Some(encode_body(MessageKind::Text, &text)));
    let sent = WireMessage { kind, content, properties, ..create_wire_message() };
    let message = store_message(sent.clone(), Format::default());
    assert_eq!(message.text(), Some("\u{fffd}\u{fffd}\u{1f600}\u{fffd}"));
    for receiver in [Java, DotNet] {
        let received = convert_message(&message, create_format(receiver));
        assert_eq!((&received.content, &received.properties), (&sent.content, &sent.properties));
    }
}

#[test]
fn recorded_encoding_is_ignored_for_modified_text() {
    let (kind, content) = (MessageKind::Text, Some(encode_body(MessageKind::Text, b"caf\xe9")));
    let format = create_format(Cpp);
    let message = store_message(WireMessage { kind, content, ..create_wire_message() }, format);
    let draft = Draft { body: "th\u{e9}".as_bytes(), ..message.draft() };
    let edited = Message::new(&get_test_queue(), &draft, message.stamp(), None).unwrap();
    assert_eq!(convert_message(&edited, format).content, Some(encode_body(kind, draft.body)));
}

#[test]
fn headers_and_names_preserve_text_and_bytes() {
    const PLACEHOLDER: &str = "placeholder";
    // The C++ client writes each byte of its string as one character.
    let widened_emoji = "\u{f0}\u{9f}\u{98}\u{80}".as_bytes();
    for (dialect, written, expected) in [
        (Cpp, widened_emoji, EMOJI),
        (Cpp, "caf\u{e9}".as_bytes(), "caf\u{e9}"),
        (DotNet, EMOJI_AS_PAIR, EMOJI),
        (Java, HIGH_SURROGATE, "\u{fffd}"),
    ] {
        let (format, placeholder) = (create_format(dialect), prefix_size(PLACEHOLDER.as_bytes()));
        let template = WireMessage {
            correlation_id: Some(PLACEHOLDER.into()),
            message_type: Some(PLACEHOLDER.into()),
            group_id: Some(PLACEHOLDER.into()),
            properties: Some(encode_map(&[(written, b"value")])),
            ..create_wire_message()
        };
        let mut frame = encode_frame(template, format);
        while let Some(start) =
            frame.windows(placeholder.len()).position(|bytes| bytes == placeholder)
        {
            frame.splice(start..start + placeholder.len(), prefix_size(written));
        }
        let message = store_frame(&frame, format);
        let headers = [message.correlation_id(), message.message_type(), message.group()];
        assert_eq!(headers, [Some(expected); 3]);
        assert_eq!(message.properties().get(expected), Some(Value::Text("value")));
        let (frame, written) =
            (encode_frame(convert_message(&message, format), format), prefix_size(written));
        assert_eq!(frame.windows(written.len()).filter(|bytes| *bytes == written).count(), 4);
    }
}

#[test]
fn cpp_destination_name_decodes_to_same_destination() {
    let create = |name: &str| WireMessage {
        destination: Address { name: name.into(), ..Address::default() },
        ..WireMessage::default()
    };
    let frame = encode_frame(create("\u{e2}\u{82}\u{ac}"), Format::default());
    assert_eq!(store_frame(&frame, create_format(Cpp)).destination(), "queue://\u{20ac}");
    assert_eq!(encode_frame(create("\u{20ac}"), create_format(Cpp)), frame);
}

#[test]
fn handshake_properties_determine_text_dialect() {
    let initial_delay = ("MaxInactivityDurationInitalDelay", "");
    let frame_size = ("MaxFrameSize", "");
    let offers: [(&[(&str, &str)], _); 5] = [
        (
            &[initial_delay, frame_size, ("ProviderName", "ActiveMQ"), ("PlatformDetails", "Java")],
            Java,
        ),
        (&[initial_delay, frame_size], Java),
        (&[initial_delay, ("ProviderName", "activemq-cpp"), ("PlatformDetails", "C++")], Cpp),
        (&[initial_delay], Cpp),
        (&[("MaxInactivityDurationInitialDelay", ""), frame_size], DotNet),
    ];
    for (entries, expected) in offers {
        let entries =
            Vec::from_iter(entries.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes())));
        let options = WireOptions::default();
        let offer = WireFormatInfo {
            properties: Some(encode_map(&entries)),
            ..options.to_wire_format_info()
        };
        assert_eq!(options.negotiate_options(&offer).unwrap().format.dialect, expected);
    }
}

fn list_formats_that_compute_ids() -> [Format; 3] {
    [create_format(Cpp), create_format(DotNet), Format { version: 9, ..Format::default() }]
}

fn compute_id(wire: &WireMessage) -> String {
    WireMessageId { text: None, ..wire.message_id.clone().unwrap() }.to_string()
}

fn create_message(correlation_id: Option<&str>, foreign_id: Option<&str>) -> Message {
    let draft = Draft { correlation_id, ..Draft::text("") };
    Message::new(&get_test_queue(), &draft, draft.stamp(MessageId::random(), 1), foreign_id)
        .unwrap()
}

#[test]
fn reply_to_computed_id_correlates_with_request() {
    for format in list_formats_that_compute_ids() {
        for foreign_id in [None, Some("ID:host-1:1:2:3:4"), Some("ID:AMQP_UUID:1")] {
            let request = create_message(None, foreign_id);
            let computed_id = compute_id(&convert_message(&request, format));
            let correlation_id = Some(computed_id.as_str().into());
            let reply =
                store_message(WireMessage { correlation_id, ..create_wire_message() }, format);
            assert_eq!(reply.correlation_id(), Some(&*request.id()));
            assert_eq!(reply.properties().iter().count(), 0);
        }
    }
}

#[test]
fn message_id_and_correlation_id_use_same_form() {
    let request = create_message(None, None);
    let reply = create_message(Some(&request.id()), None);
    for format in list_formats_that_compute_ids() {
        let expected = compute_id(&convert_message(&request, format));
        assert_eq!(convert_message(&reply, format).correlation_id.as_deref(), Some(&*expected));
    }
    assert_eq!(
        convert_message(&reply, Format::default()).correlation_id.as_deref(),
        Some(&*request.id())
    );
}

#[test]
fn literal_correlation_id_is_not_translated() {
    let chosen_id = MessageId(7).to_string();
    for format in list_formats_that_compute_ids() {
        let correlation_id = Some(chosen_id.as_str().into());
        let message =
            store_message(WireMessage { correlation_id, ..create_wire_message() }, format);
        assert_eq!(convert_message(&message, format).correlation_id.as_deref(), Some(&*chosen_id));
    }
}

#[test]
fn message_id_round_trips_on_version_9() {
    let (message, format) =
        (create_message(None, None), Format { version: 9, ..Format::default() });
    assert_eq!(store_message(WireMessage::from_message(&message).unwrap(), format), message);
}

#[test]
fn selector_rewrite_changes_only_id_comparisons() {
    let request = create_message(None, None);
    let (id, computed) = (request.id(), compute_id(&WireMessage::from_message(&request).unwrap()));
    let others =
        format!("myJMSCorrelationID = '{computed}' OR a = 'JMSMessageID = ''{computed}'''");
    assert_eq!(
        restore_selector_ids(&format!("JMSCorrelationID='{computed}' OR {others}")),
        format!("JMSCorrelationID = '{id}' OR {others}")
    );
}
