//! Typed values, and their encoding in maps and streams.

use std::fmt;

use super::codec::{Malformed, Reader, Writer};
use crate::error::{ErrorKind, Result};

/// The value of a property, map entry or stream item. The variants are the JMS types.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// A null value, which differs from an absent entry.
    Null,
    /// A boolean.
    Bool(bool),
    /// An 8-bit integer.
    Byte(i8),
    /// A 16-bit integer.
    Short(i16),
    /// A 32-bit integer.
    Int(i32),
    /// A 64-bit integer.
    Long(i64),
    /// A 32-bit floating-point number.
    Float(f32),
    /// A 64-bit floating-point number.
    Double(f64),
    /// One UTF-16 code unit.
    Char(u16),
    /// UTF-8 text.
    Text(&'a str),
    /// Raw bytes.
    Bytes(&'a [u8]),
}

impl<'a> Value<'a> {
    /// Appends the encoded value to `out`, the body of a stream message.
    pub fn append_to(self, out: &mut Vec<u8>) {
        let mut put = |tag: u8, bytes: &[u8]| {
            out.push(tag);
            if matches!(self, Self::Text(_) | Self::Bytes(_)) {
                out.put_varint(bytes.len() as u64);
            }
            out.put_bytes(bytes);
        };
        match self {
            Self::Null => put(0, &[]),
            Self::Bool(value) => put(1, &[value.into()]),
            Self::Byte(value) => put(2, &value.to_le_bytes()),
            Self::Short(value) => put(3, &value.to_le_bytes()),
            Self::Int(value) => put(4, &value.to_le_bytes()),
            Self::Long(value) => put(5, &value.to_le_bytes()),
            Self::Float(value) => put(6, &value.to_le_bytes()),
            Self::Double(value) => put(7, &value.to_le_bytes()),
            Self::Char(value) => put(8, &value.to_le_bytes()),
            Self::Text(value) => put(9, value.as_bytes()),
            Self::Bytes(value) => put(10, value),
        }
    }

    /// Advances `reader` past one value, without validating a string as UTF-8.
    fn skip_value(reader: &mut Reader<'a>) -> Result<(), Malformed> {
        if reader.0.first() == Some(&9) {
            return reader.read_bytes(1).and_then(|_| reader.read_length_prefixed()).map(drop);
        }
        Self::read(reader).map(drop)
    }

    fn read(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(match reader.read_u8()? {
            0 => Self::Null,
            1 => Self::Bool(reader.read_u8()? != 0),
            2 => Self::Byte(i8::from_le_bytes(reader.read_array()?)),
            3 => Self::Short(i16::from_le_bytes(reader.read_array()?)),
            4 => Self::Int(i32::from_le_bytes(reader.read_array()?)),
            5 => Self::Long(i64::from_le_bytes(reader.read_array()?)),
            6 => Self::Float(f32::from_le_bytes(reader.read_array()?)),
            7 => Self::Double(f64::from_le_bytes(reader.read_array()?)),
            8 => Self::Char(u16::from_le_bytes(reader.read_array()?)),
            9 => Self::Text(reader.read_string()?),
            10 => Self::Bytes(reader.read_length_prefixed()?),
            _ => return Err(Malformed),
        })
    }
}

/// The items of a stream body, in order.
#[derive(Clone, Debug)]
pub struct Values<'a>(pub(super) Reader<'a>);

impl<'a> Values<'a> {
    /// Validates `bytes` as an encoded stream.
    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        validate_items(bytes, "stream", Value::read).map(|()| Self(Reader(bytes)))
    }
}

impl<'a> Iterator for Values<'a> {
    type Item = Value<'a>;

    fn next(&mut self) -> Option<Value<'a>> {
        Value::read(&mut self.0).ok()
    }
}

/// An encoded map from names to values: the properties of a message, or a map body.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Map<'a>(pub(super) &'a [u8]);

impl<'a> Map<'a> {
    /// Validates `bytes` as an encoded map.
    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        validate_items(bytes, "map", read_entry).map(|()| Self(bytes))
    }

    /// Returns the encoded map.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// Returns the value of `name`. If the name is repeated, returns its last value.
    pub fn get(self, name: &str) -> Option<Value<'a>> {
        let (_, mut values) = self.iter_encoded().filter(|it| it.0 == name.as_bytes()).last()?;
        values.next()
    }

    /// Returns each entry's name, and an iterator whose first item is the entry's value. This
    /// defers UTF-8 validation to the values that the caller reads.
    #[inline]
    pub(super) fn iter_encoded(self) -> impl Iterator<Item = (&'a [u8], Values<'a>)> {
        let mut reader = Reader(self.0);
        std::iter::from_fn(move || {
            let entry = (reader.read_length_prefixed().ok()?, Values(reader.clone()));
            Value::skip_value(&mut reader).ok().and(Some(entry))
        })
    }

    /// Returns the entries in insertion order.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, Value<'a>)> + Clone {
        let mut reader = Reader(self.0);
        std::iter::from_fn(move || read_entry(&mut reader).ok())
    }
}

/// Checks that `bytes`, an encoded `container`, consists of items that `read_item` accepts.
fn validate_items<'a, T>(
    bytes: &'a [u8],
    container: &str,
    read_item: impl Fn(&mut Reader<'a>) -> Result<T, Malformed>,
) -> Result<()> {
    let mut reader = Reader(bytes);
    while !reader.is_empty() {
        let offset = bytes.len() - reader.0.len();
        if read_item(&mut reader).is_err() {
            let message = format!("the encoded {container} is malformed at byte {offset}");
            return Err(ErrorKind::InvalidArgument.because(message));
        }
    }
    Ok(())
}

fn read_entry<'a>(reader: &mut Reader<'a>) -> Result<(&'a str, Value<'a>), Malformed> {
    Ok((reader.read_string()?, Value::read(reader)?))
}

impl fmt::Debug for Map<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

/// An owned, growable buffer for building a [`Map`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MapBuf(Vec<u8>);

impl MapBuf {
    /// Appends an entry, without checking for an existing entry with the same `name`.
    pub fn push(&mut self, name: &str, value: Value<'_>) {
        self.0.put_length_prefixed(name.as_bytes());
        value.append_to(&mut self.0);
    }

    /// Removes all entries, and retains at most `max_capacity_bytes` of capacity.
    pub(crate) fn clear(&mut self, max_capacity_bytes: usize) {
        self.0.clear();
        self.0.shrink_to(max_capacity_bytes);
    }

    /// Returns the current entries as a [`Map`].
    pub fn as_map(&self) -> Map<'_> {
        Map(&self.0)
    }
}

impl<'a> FromIterator<(&'a str, Value<'a>)> for MapBuf {
    fn from_iter<I: IntoIterator<Item = (&'a str, Value<'a>)>>(entries: I) -> Self {
        let mut map = Self::default();
        entries.into_iter().for_each(|(name, value)| map.push(name, value));
        map
    }
}
