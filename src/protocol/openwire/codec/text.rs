//! The string encodings of ActiveMQ's Java, .NET and C++ clients.
//!
//! | Client | Headers and names | Text bodies, stream values | Property and map values |
//! |---|---|---|---|
//! | Java | modified UTF-8 | modified UTF-8 | writes modified, reads standard UTF-8 |
//! | .NET | modified UTF-8 | modified UTF-8 | modified UTF-8 |
//! | C++ | each byte as one character of modified UTF-8 | raw bytes | raw bytes |
//!
//! In modified UTF-8, NUL takes two bytes and a character past U+FFFF is a surrogate pair.

use std::borrow::Cow;
use std::char::REPLACEMENT_CHARACTER;

/// The family of a peer's OpenWire implementation, which decides how it encodes text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TextDialect {
    /// ActiveMQ's Java client, both brokers, and xamq.
    #[default]
    Java,
    /// Apache.NMS.ActiveMQ.
    DotNet,
    /// ActiveMQ-CPP.
    Cpp,
}

/// The role of a string in a frame, which selects its encoding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TextRole {
    /// A field of a command, or the name of a property or map entry.
    Name,
    /// A text body, or a value of a stream.
    Body,
    /// The value of a property or map entry.
    MapValue,
}

/// The sender's encoding, for the cases in which the decoded text does not determine it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum SourceEncoding {
    #[default]
    Unicode,
    /// Bytes that are not UTF-8, each decoded as the code point of the same value.
    Latin1,
    /// The text has unpaired surrogates. Holds the UTF-16 unit that each U+FFFD replaces, in order.
    Surrogates(Vec<u16>),
    /// A correlation id that has the form of an xamq message id, and must not be translated.
    LiteralId,
}

/// Decodes `bytes` as standard UTF-8, modified UTF-8, or else Latin-1, and therefore never fails.
pub(super) fn decode_text(
    bytes: &[u8],
    role: TextRole,
    dialect: TextDialect,
) -> (Cow<'_, str>, SourceEncoding) {
    let (text, source) = match str::from_utf8(bytes) {
        Ok(text) => (text.into(), SourceEncoding::Unicode),
        Err(_) => decode_non_utf8(bytes),
    };
    if (dialect, role) == (TextDialect::Cpp, TextRole::Name)
        && !text.is_ascii()
        && let Some(bytes) = encode_latin1(&text)
    {
        return match String::from_utf8(bytes) {
            Ok(text) => (text.into(), SourceEncoding::Unicode),
            Err(_) => (text, SourceEncoding::Latin1),
        };
    }
    (text, source)
}

#[cold]
fn decode_non_utf8(bytes: &[u8]) -> (Cow<'static, str>, SourceEncoding) {
    let Some(units) = decode_modified_utf8(bytes) else {
        return (decode_latin1(bytes).into(), SourceEncoding::Latin1);
    };
    let mut replaced_units = Vec::new();
    let replace = |decoded: Result<char, std::char::DecodeUtf16Error>| {
        match &decoded {
            Ok(REPLACEMENT_CHARACTER) => replaced_units.push(REPLACEMENT_CHARACTER as u16),
            Ok(_) => {}
            Err(error) => replaced_units.push(error.unpaired_surrogate()),
        }
        decoded.unwrap_or(REPLACEMENT_CHARACTER)
    };
    let text: String = char::decode_utf16(units).map(replace).collect();
    match replaced_units.iter().all(|unit| *unit == REPLACEMENT_CHARACTER as u16) {
        true => (text.into(), SourceEncoding::Unicode),
        false => (text.into(), SourceEncoding::Surrogates(replaced_units)),
    }
}

/// Decodes `bytes` into UTF-16 units. Standard UTF-8 sequences are also accepted.
fn decode_modified_utf8(mut bytes: &[u8]) -> Option<Vec<u16>> {
    let mut units = Vec::with_capacity(bytes.len());
    while let Some(chunk) = bytes.utf8_chunks().next() {
        units.extend(chunk.valid().encode_utf16());
        let (unit, rest) = match &bytes[chunk.valid().len()..] {
            [] => break,
            [0xc0, 0x80, rest @ ..] => (0, rest),
            [0xed, high @ 0xa0..=0xbf, low @ 0x80..=0xbf, rest @ ..] => {
                (0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f), rest)
            }
            _ => return None,
        };
        units.push(unit);
        bytes = rest;
    }
    Some(units)
}

fn decode_latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn encode_latin1(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|character| character.try_into().ok()).collect()
}

/// Encodes `text` as the bytes that a peer of `dialect` decodes to the same string.
pub(super) fn encode_text<'a>(
    text: &'a str,
    source: &SourceEncoding,
    role: TextRole,
    dialect: TextDialect,
) -> Cow<'a, [u8]> {
    match (dialect, role) {
        (TextDialect::Cpp, _) => {
            let latin1 = (*source == SourceEncoding::Latin1).then(|| encode_latin1(text));
            let bytes =
                latin1.flatten().map_or_else(|| encode_utf8(text, source, false), Cow::Owned);
            match role {
                TextRole::Name if !is_plain_ascii(&bytes) => {
                    let widened = decode_latin1(&bytes);
                    encode_utf8(&widened, &SourceEncoding::Unicode, true).into_owned().into()
                }
                _ => bytes,
            }
        }
        (TextDialect::Java, TextRole::MapValue) => encode_utf8(text, source, false),
        _ => encode_utf8(text, source, true),
    }
}

fn is_plain_ascii(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| (1..0x80).contains(byte))
}

/// Encodes `text` as standard or modified UTF-8. An unpaired surrogate takes three bytes in both.
fn encode_utf8<'a>(text: &'a str, source: &SourceEncoding, is_modified: bool) -> Cow<'a, [u8]> {
    let mut replaced_units = match source {
        SourceEncoding::Surrogates(units) => units.iter(),
        _ => [].iter(),
    };
    // A fold has no early exit, so the compiler can vectorize it.
    let find_modified = |is_found, byte: u8| is_found | (byte == 0) | (byte >= 0xf0);
    if replaced_units.len() == 0 && !(is_modified && text.bytes().fold(false, find_modified)) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len() + 2);
    let encode_unit = |unit: u16| {
        [0xe0 | (unit >> 12) as u8, 0x80 | (unit >> 6 & 0x3f) as u8, 0x80 | (unit & 0x3f) as u8]
    };
    for character in text.chars() {
        match character {
            REPLACEMENT_CHARACTER if let Some(unit) = replaced_units.next() => {
                bytes.extend(encode_unit(*unit));
            }
            '\0' if is_modified => bytes.extend([0xc0, 0x80]),
            '\u{10000}'.. if is_modified => {
                let mut pair = [0; 2];
                character.encode_utf16(&mut pair);
                bytes.extend(pair.map(encode_unit).as_flattened());
            }
            _ => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes.into()
}
