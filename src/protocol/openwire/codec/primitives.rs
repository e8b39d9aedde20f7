//! ActiveMQ's typed values, which make up properties, map bodies and stream bodies.

use std::borrow::Cow;
use std::fmt::Display;

use super::message_text::{Location, MapKind, TextCodec};
use crate::error::{Error, ErrorKind, Result};
use crate::message::codec::Reader;
use crate::message::{MapBuf, Value, Values};

const TEXT: u8 = 9;
const BYTES: u8 = 10;
const NESTED_MAP: u8 = 11;
const NESTED_LIST: u8 = 12;
const LONG_TEXT: u8 = 13;

/// Returns the error for content that lacks `expected` at `rest`. The connection stays usable.
pub(super) fn create_content_error(expected: impl Display, rest: &[u8]) -> Error {
    let cause = format!("expected {expected} in the last {} bytes", rest.len());
    ErrorKind::InvalidArgument.because(format!("malformed message body or properties: {cause}"))
}

fn read_array<const N: usize>(reader: &mut Reader<'_>) -> Result<[u8; N]> {
    reader.read_array().map_err(|_| create_content_error(format!("a {N}-byte field"), reader.0))
}

/// Reads a byte string that has a big-endian size prefix of `N` bytes.
fn read_sized_bytes<'a, const N: usize>(reader: &mut Reader<'a>) -> Result<&'a [u8]> {
    let digits = read_array::<N>(reader)?.into_iter();
    let size = digits.fold(0, |size, digit| size << 8 | usize::from(digit));
    reader.read_bytes(size).map_err(|_| create_content_error(format!("{size} bytes"), reader.0))
}

pub(super) fn read_text<'a, const N: usize>(
    reader: &mut Reader<'a>,
    location: Location<'_>,
    codec: &mut TextCodec,
) -> Result<Cow<'a, str>> {
    Ok(codec.decode(read_sized_bytes::<N>(reader)?, location))
}

fn read_value(
    reader: &mut Reader<'_>,
    location: Location<'_>,
    codec: &mut TextCodec,
    consume: impl FnOnce(Value<'_>),
) -> Result<()> {
    match read_array(reader)? {
        [0] => consume(Value::Null),
        [1] => consume(Value::Bool(read_array(reader)? != [0])),
        [2] => consume(Value::Byte(i8::from_be_bytes(read_array(reader)?))),
        [3] => consume(Value::Char(u16::from_be_bytes(read_array(reader)?))),
        [4] => consume(Value::Short(i16::from_be_bytes(read_array(reader)?))),
        [5] => consume(Value::Int(i32::from_be_bytes(read_array(reader)?))),
        [6] => consume(Value::Long(i64::from_be_bytes(read_array(reader)?))),
        [7] => consume(Value::Double(f64::from_be_bytes(read_array(reader)?))),
        [8] => consume(Value::Float(f32::from_be_bytes(read_array(reader)?))),
        [TEXT] => consume(Value::Text(&read_text::<2>(reader, location, codec)?)),
        [LONG_TEXT] => consume(Value::Text(&read_text::<4>(reader, location, codec)?)),
        [BYTES] => consume(Value::Bytes(read_sized_bytes::<4>(reader)?)),
        [NESTED_MAP | NESTED_LIST] => {
            let message = "the message contains a nested map or list, which JMS does not allow";
            return Err(ErrorKind::Unsupported.because(message));
        }
        [code] => {
            let message = format!("a value's OpenWire type code must be in 0..=13, got {code}");
            return Err(ErrorKind::InvalidArgument.because(message));
        }
    }
    Ok(())
}

fn write_value(value: Value<'_>, location: Location<'_>, codec: &TextCodec, output: &mut Vec<u8>) {
    let mut append = |tag: u8, head: &[u8], tail: &[u8]| {
        output.push(tag);
        output.extend_from_slice(head);
        output.extend_from_slice(tail);
    };
    match value {
        Value::Null => append(0, &[], &[]),
        Value::Bool(value) => append(1, &[value.into()], &[]),
        Value::Byte(value) => append(2, &value.to_be_bytes(), &[]),
        Value::Char(value) => append(3, &value.to_be_bytes(), &[]),
        Value::Short(value) => append(4, &value.to_be_bytes(), &[]),
        Value::Int(value) => append(5, &value.to_be_bytes(), &[]),
        Value::Long(value) => append(6, &value.to_be_bytes(), &[]),
        Value::Double(value) => append(7, &value.to_be_bytes(), &[]),
        Value::Float(value) => append(8, &value.to_be_bytes(), &[]),
        Value::Bytes(bytes) => append(BYTES, &(bytes.len() as u32).to_be_bytes(), bytes),
        Value::Text(text) => {
            let bytes = codec.encode(text, location);
            match i16::try_from(bytes.len()) {
                Ok(size) => append(TEXT, &size.to_be_bytes(), &bytes),
                Err(_) => append(LONG_TEXT, &(bytes.len() as u32).to_be_bytes(), &bytes),
            }
        }
    }
}

pub(super) fn read_map(bytes: &[u8], kind: MapKind, codec: &mut TextCodec) -> Result<MapBuf> {
    let mut map = MapBuf::default();
    if bytes.is_empty() {
        return Ok(map);
    }
    let mut reader = Reader(bytes);
    for _ in 0..i32::from_be_bytes(read_array(&mut reader)?) {
        let name = read_text::<2>(&mut reader, Location::Name(kind), codec)?;
        read_value(&mut reader, Location::Value(kind, &name), codec, |value| {
            map.push(&name, value)
        })?;
    }
    Ok(map)
}

/// Encodes `entries` as a map. Returns `None` if there are none.
pub(super) fn write_map<'a>(
    entries: impl Iterator<Item = (&'a str, Value<'a>)>,
    kind: MapKind,
    codec: &TextCodec,
) -> Result<Option<Vec<u8>>> {
    let mut output = Vec::with_capacity(64);
    output.extend_from_slice(&[0; 4]);
    let mut count = 0_u32;
    for (name, value) in entries {
        let encoded_name = codec.encode(name, Location::Name(kind));
        let Ok(size) = u16::try_from(encoded_name.len()) else {
            let message =
                format!("an entry's name has {} bytes; the limit is 65535", encoded_name.len());
            return Err(ErrorKind::TooLarge.because(message));
        };
        output.extend_from_slice(&size.to_be_bytes());
        output.extend_from_slice(&encoded_name);
        write_value(value, Location::Value(kind, name), codec, &mut output);
        count += 1;
    }
    output[..4].copy_from_slice(&count.to_be_bytes());
    Ok((count > 0).then_some(output))
}

pub(super) fn read_stream(bytes: &[u8], codec: &mut TextCodec) -> Result<Vec<u8>> {
    let mut stream = Vec::with_capacity(bytes.len());
    let mut reader = Reader(bytes);
    let mut index = 0;
    while !reader.is_empty() {
        read_value(&mut reader, Location::StreamValue(index), codec, |value| {
            value.append_to(&mut stream)
        })?;
        index += 1;
    }
    Ok(stream)
}

pub(super) fn write_stream(values: Values<'_>, codec: &TextCodec) -> Vec<u8> {
    let mut output = Vec::new();
    for (index, value) in values.enumerate() {
        write_value(value, Location::StreamValue(index), codec, &mut output);
    }
    output
}
