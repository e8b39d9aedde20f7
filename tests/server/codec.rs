//! Tests of the codec in isolation. The ActiveMQ client tests verify its compatibility.

use std::time::Duration;

use miniz_oxide::deflate::compress_to_vec_zlib;
use xamq::ErrorKind;
use xamq::protocol::openwire::codec::*;

use crate::samples;

fn encode_frame(encoder: &mut Encoder, command: &Command) -> Vec<u8> {
    let mut bytes = Vec::new();
    encoder.encode(command, &mut bytes).unwrap();
    bytes.split_off(4)
}

fn create_wire_message(kind: MessageKind, content: Vec<u8>) -> WireMessage {
    WireMessage {
        kind,
        content: Some(content),
        ..WireMessage::from_message(&samples::create_messages()[0]).unwrap()
    }
}

#[test]
fn commands_round_trip_in_every_format_with_partial_reads() {
    let commands = [samples::create_commands(), samples::create_commands()].concat();
    let mut random = fastrand::Rng::with_seed(1);
    for format in samples::list_formats() {
        let (mut encoder, mut decoder) = (Encoder::new(format), Decoder::new(format));
        let mut stream = Vec::new();
        for command in &commands {
            encoder.encode(command, &mut stream).unwrap();
        }
        let (mut stream, mut frames) = (&stream[..], FrameBuffer::default());
        let mut decoded = Vec::new();
        while !stream.is_empty() {
            let mut chunk = std::io::Read::take(&mut stream, 1 << random.u32(..18));
            frames.fill_buffer(&mut chunk).unwrap();
            while let Some(frame) = frames.take_frame(MAX_FRAME_BYTES).unwrap() {
                decoded.push(decoder.decode(frame).unwrap());
            }
        }
        assert!(decoded == commands, "{format:?}");
    }
}

#[test]
fn messages_of_every_kind_round_trip() {
    for message in samples::create_messages() {
        let wire = WireMessage::from_message(&message).unwrap();
        assert_eq!(wire.group_id.as_deref(), Some("group"));
        assert_eq!(wire.to_message().unwrap(), message);
    }
}

#[test]
fn foreign_id_round_trips() {
    for text in ["ID:host-1:1:2:3:4", "ID:a:01:2:3", "ID:a:+1:2:3", "ID:x"] {
        let mut wire = create_wire_message(MessageKind::Plain, Vec::new());
        wire.message_id.as_mut().unwrap().text = Some(text.into());
        let message = wire.to_message().unwrap();
        assert_eq!(message.foreign_id(), Some(text));
        let converted = WireMessage::from_message(&message).unwrap();
        assert_eq!(converted.message_id.unwrap().to_string(), text);
    }
}

#[test]
fn compressed_bytes_body_uses_declared_size() {
    let convert = |size: u32| {
        let content = [&size.to_be_bytes(), &compress_to_vec_zlib(b"body\0\0", 1)[..]].concat();
        let mut wire = create_wire_message(MessageKind::Bytes, content);
        wire.compressed = true;
        wire.to_message()
    };
    assert_eq!(convert(4).unwrap().body(), b"body");
    assert_eq!(convert(7).unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
fn encoder_stays_usable_after_oversized_command() {
    let format = WireOptions::default().format;
    let (mut encoder, mut output) = (Encoder::new(format), Vec::new());
    let overlong = ConsumerInfo { selector: Some("x".repeat(40_000)), ..Default::default() };
    let error = encoder.encode(&overlong.into(), &mut output).unwrap_err();
    assert_eq!((error.kind(), output.len()), (ErrorKind::TooLarge, 0));
    let command = ConsumerInfo::default().into();
    let decoded = Decoder::new(format).decode(&encode_frame(&mut encoder, &command));
    assert!(decoded.unwrap() == command);
}

#[test]
fn negotiation_selects_minimum_of_both_options() {
    let local = WireOptions { is_native: true, ..WireOptions::default() };
    let remote = WireOptions {
        format: Format {
            version: 9,
            tight: false,
            cache_slots: 200,
            is_peer_xamq: true,
            ..Format::default()
        },
        max_inactivity: Duration::from_secs(1),
        inactivity_initial_delay: Duration::from_secs(2),
        max_frame_bytes: 5000,
        is_native: false,
    };
    assert_eq!(local.negotiate_options(&remote.to_wire_format_info()).unwrap(), remote);
    assert_eq!(remote.negotiate_options(&local.to_wire_format_info()).unwrap(), remote);
    let format = Format { is_peer_xamq: true, ..local.format };
    let expected = WireOptions { format, ..local };
    assert_eq!(local.negotiate_options(&local.to_wire_format_info()).unwrap(), expected);
    let unsupported = WireFormatInfo { version: 8, ..remote.to_wire_format_info() };
    let error = local.negotiate_options(&unsupported).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn decoder_rejects_deep_nesting() {
    let nest = |inner: Command, _| {
        let subject = Some(Box::new(inner));
        Command::Message(Box::new(WireMessage { subject, ..Default::default() }))
    };
    let command = (0..100).fold(FlushCommand::default().into(), nest);
    let frame = encode_frame(&mut Encoder::default(), &command);
    let error = Decoder::default().decode(&frame).err().unwrap();
    assert!(error.to_string().contains("exceeds depth 16"), "{error}");
}

#[test]
fn mutated_frames_are_rejected_or_round_trip() {
    let (commands, formats) = (samples::create_commands(), samples::list_formats());
    let mut random = fastrand::Rng::with_seed(2);
    let (mut accepted, mut rejected) = (0, 0);
    let oldest = Format { version: 9, ..WireOptions::default().format };
    for format in formats.into_iter().chain([oldest]) {
        for command in &commands {
            let original = encode_frame(&mut Encoder::new(format), command);
            for _ in 0..if original.len() < 2000 { 100 } else { 5 } {
                let mut bytes = original.clone();
                for _ in 0..random.u8(1..4) {
                    let index = random.usize(..bytes.len().min(600));
                    match random.u8(..8) {
                        0 => bytes.truncate(index + 1),
                        1 => bytes.insert(index, random.u8(..)),
                        2 | 3 => bytes[index] = 0xff,
                        _ => bytes[index] ^= 1 << random.u8(..8),
                    }
                }
                let Ok(command) = Decoder::new(format).decode(&bytes) else {
                    rejected += 1;
                    continue;
                };
                accepted += 1;
                let reencoded = encode_frame(&mut Encoder::new(format), &command);
                assert!(Decoder::new(format).decode(&reencoded).unwrap() == command);
                if let Command::Message(wire) = command
                    && let Ok(message) = wire.to_message()
                {
                    xamq::Message::decode(message.as_bytes()).unwrap();
                }
            }
        }
    }
    assert!(accepted > 5000 && rejected > 5000, "{accepted} accepted, {rejected} rejected");
}

#[test]
fn enum_variants_keep_their_wire_values() {
    fn encode_command(command: impl Into<Command>) -> Vec<u8> {
        encode_frame(&mut Encoder::default(), &command.into())
    }
    // In the loose encoding, a frame starts with a type code and a 5-byte header.
    use TransactionStep::*;
    let steps = [Begin, Prepare, CommitOnePhase, CommitTwoPhase, Rollback, Recover, Forget, End];
    let encode = |step| encode_command(TransactionInfo { step, ..Default::default() })[8];
    assert_eq!(steps.map(encode), [0, 1, 2, 3, 4, 5, 6, 7]);

    use AckKind::*;
    let kinds = [Delivered, Poison, Standard, Redelivered, Individual, Unmatched, Expired];
    let encode = |kind| encode_command(Box::new(MessageAck { kind, ..Default::default() }))[29];
    assert_eq!(kinds.map(encode), [0, 1, 2, 3, 4, 5, 6]);

    let encode = |step| encode_command(DestinationInfo { step, ..Default::default() })[12];
    assert_eq!([DestinationStep::Add, DestinationStep::Remove].map(encode), [0, 1]);

    use MessageKind::*;
    let encode = |kind| encode_command(Box::new(WireMessage { kind, ..Default::default() }))[0];
    let kinds = [Plain, Bytes, Map, Object, Stream, Text, Blob];
    assert_eq!(kinds.map(encode), [23, 24, 25, 26, 27, 28, 29]);

    use AddressKind::*;
    let encode = |kind| {
        let destination = Address { kind, ..Default::default() };
        encode_command(DestinationInfo { destination, ..Default::default() })[8]
    };
    assert_eq!([Queue, Topic, TemporaryQueue, TemporaryTopic].map(encode), [100, 101, 102, 103]);
}

#[test]
fn sample_commands_keep_their_encoding() {
    let mut bytes = Vec::new();
    for format in samples::list_formats() {
        let mut encoder = Encoder::new(format);
        // The first sample is the handshake, which contains the crate version.
        for command in &samples::create_commands()[1..] {
            encoder.encode(command, &mut bytes).unwrap();
        }
    }
    assert_eq!((bytes.len(), crc_fast::crc32_iscsi(&bytes)), (5_302_023, 1_201_697_045));
}

#[test]
fn exceptions_keep_their_error_codes() {
    use ErrorKind::*;
    let get_suffix = |exception: Throwable| exception.message.replace("text. ", "");
    for (kind, expected) in [
        (InvalidArgument, "INVALID_ARGUMENT"),
        (InvalidDestination, "INVALID_DESTINATION"),
        (InvalidSelector, "INVALID_SELECTOR"),
        (InvalidClientId, "INVALID_CLIENT_ID"),
        (WrongState, "WRONG_STATE"),
        (TooLarge, "TOO_LARGE"),
        (Unsupported, "UNSUPPORTED"),
        (Denied, "DENIED"),
        (Full, "FULL"),
        (InUse, "IN_USE"),
        (RolledBack, "ROLLED_BACK"),
        (OutcomeUnknown, "OUTCOME_UNKNOWN"),
        (Closed, "CLOSED"),
        (ConnectionLost, "CONNECTION_LOST"),
        (StoreFailed, "STORE_FAILED"),
        (Damaged, "DAMAGED"),
        (Io, "IO"),
    ] {
        assert_eq!(get_suffix(kind.because("text").into()), format!("xamqErrorCode:{expected}"));
    }
    assert_eq!(get_suffix(xamq::XaCode::NoSuchBranch.because("text").into()), "xaErrorCode:-4");
}
