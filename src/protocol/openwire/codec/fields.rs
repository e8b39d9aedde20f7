//! The encoding of each field type, in the tight and the loose format.

use std::borrow::Cow;
use std::sync::Arc;

use super::text::{SourceEncoding, TextRole, decode_text, encode_text};
use super::{Field, FrameReader, FrameWriter, HeaderText, PeerProfile, Structure, TextDialect};
use crate::error::Result;

macro_rules! fixed_width {
    ($($type:ty),*) => {$(
        impl Field for $type {
            fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
                let bytes = reader.read_bytes(size_of::<Self>())?;
                Ok(Self::from_be_bytes(bytes.try_into().expect("`read_bytes` returns the requested size")))
            }

            fn write(&self, writer: &mut FrameWriter<'_>) {
                writer.bytes.extend_from_slice(&self.to_be_bytes());
            }
        }
    )*};
}

fixed_width!(u8, u16, i32, u32, u64);

impl Field for bool {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
        reader.read_flag()
    }

    fn write(&self, writer: &mut FrameWriter<'_>) {
        writer.write_flag(*self);
    }
}

/// In the tight encoding two flags select a width of 0, 2, 4 or 8 bytes.
impl Field for i64 {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
        let width = match reader.format.tight {
            true => (reader.read_flag()?, reader.read_flag()?),
            false => (true, true),
        };
        Ok(match width {
            (false, false) => 0,
            (false, true) => u16::read(reader)?.into(),
            (true, false) => u32::read(reader)?.into(),
            (true, true) => u64::read(reader)? as i64,
        })
    }

    fn write(&self, writer: &mut FrameWriter<'_>) {
        let size = match *self {
            _ if !writer.format.tight => return (*self as u64).write(writer),
            0 => 0,
            1..=0xffff => 2,
            0x1_0000..=0xffff_ffff => 4,
            _ => 8,
        };
        writer.write_flag(size >= 4);
        writer.write_flag(size == 2 || size == 8);
        writer.bytes.extend_from_slice(&self.to_be_bytes()[8 - size..]);
    }
}

fn read_name<'a>(reader: &mut FrameReader<'a>) -> Result<Option<(Cow<'a, str>, SourceEncoding)>> {
    if !reader.read_flag()? {
        return Ok(None);
    }
    if reader.format.tight {
        let _is_ascii = reader.read_flag()?;
    }
    let size = u16::read(reader)?;
    let dialect = reader.format.dialect;
    match decode_text(reader.read_bytes(size.into())?, TextRole::Name, dialect) {
        (_, SourceEncoding::Latin1) if dialect != TextDialect::Cpp => {
            Err(protocol_error!("type {} has a string that is not UTF-8", reader.code))
        }
        name => Ok(Some(name)),
    }
}

fn write_name(name: Option<(&str, &SourceEncoding)>, writer: &mut FrameWriter<'_>) {
    writer.write_flag(name.is_some());
    let Some((text, source)) = name else { return };
    let bytes = encode_text(text, source, TextRole::Name, writer.format.dialect);
    if writer.format.tight {
        writer.write_flag(bytes.is_ascii());
    }
    writer.write_short_size(bytes.len());
    writer.bytes.extend_from_slice(&bytes);
}

fn read_text<'a>(reader: &mut FrameReader<'a>) -> Result<Option<Cow<'a, str>>> {
    Ok(read_name(reader)?.map(|(text, _)| text))
}

fn write_text(text: Option<&str>, writer: &mut FrameWriter<'_>) {
    write_name(text.map(|text| (text, &SourceEncoding::Unicode)), writer);
}

impl Field for Option<HeaderText> {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
        Ok(read_name(reader)?.map(|(text, source)| HeaderText { text: text.into(), source }))
    }

    fn write(&self, writer: &mut FrameWriter<'_>) {
        write_name(self.as_ref().map(|header| (&*header.text, &header.source)), writer);
    }
}

/// Occupies no bytes: the profile is derived from the connection's format.
impl Field for PeerProfile {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
        Ok(reader.format.into())
    }

    fn write(&self, _: &mut FrameWriter<'_>) {}
}

impl Field for Option<String> {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
        Ok(read_text(reader)?.map(Cow::into_owned))
    }

    fn write(&self, writer: &mut FrameWriter<'_>) {
        write_text(self.as_deref(), writer);
    }
}

/// The text of an identifier, where null decodes as the empty string.
impl Field for Arc<str> {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
        Ok(read_text(reader)?.unwrap_or_default().into())
    }

    fn write(&self, writer: &mut FrameWriter<'_>) {
        write_text(Some(self), writer);
    }
}

impl Field for Option<Vec<u8>> {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
        if !reader.read_flag()? {
            return Ok(None);
        }
        let size = u32::read(reader)?;
        Ok(Some(reader.read_bytes(size as usize)?.to_vec()))
    }

    fn write(&self, writer: &mut FrameWriter<'_>) {
        writer.write_flag(self.is_some());
        if let Some(bytes) = self {
            (bytes.len() as u32).write(writer);
            writer.bytes.extend_from_slice(bytes);
        }
    }
}

impl<T: Structure> Field for Option<T> {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
        reader.read_nested()
    }

    fn write(&self, writer: &mut FrameWriter<'_>) {
        writer.write_nested(self.as_ref());
    }
}

impl<T: Structure> Field for Option<Box<[T]>> {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
        if !reader.read_flag()? {
            return Ok(None);
        }
        let items = (0..u16::read(reader)?).filter_map(|_| reader.read_nested().transpose());
        items.collect::<Result<_>>().map(Some)
    }

    fn write(&self, writer: &mut FrameWriter<'_>) {
        writer.write_flag(self.is_some());
        if let Some(items) = self {
            writer.write_short_size(items.len());
            items.iter().for_each(|item| writer.write_nested(Some(item)));
        }
    }
}

impl<T: Structure> Structure for Box<T> {
    fn has_code(code: u8) -> bool {
        T::has_code(code)
    }

    fn get_code(&self) -> u8 {
        T::get_code(self)
    }

    fn read_fields(reader: &mut FrameReader<'_>) -> Result<Self> {
        T::read_fields(reader).map(Box::new)
    }

    fn write_fields(&self, writer: &mut FrameWriter<'_>) {
        T::write_fields(self, writer);
    }
}

/// The first fields of every command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Header {
    /// The id that a response repeats as its `correlation_id`.
    pub command_id: i32,
    /// Whether the sender waits for a response.
    pub response_required: bool,
}

impl Field for Header {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
        Ok(Self { command_id: Field::read(reader)?, response_required: Field::read(reader)? })
    }

    fn write(&self, writer: &mut FrameWriter<'_>) {
        self.command_id.write(writer);
        self.response_required.write(writer);
    }
}

/// A Java exception. It has no stack trace, because xamq's handshake disables those.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Throwable {
    /// The fully qualified class name, such as `javax.jms.JMSException`.
    pub class: String,
    /// The exception's message; empty if it is null.
    pub message: String,
}

impl Field for Option<Throwable> {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
        if !reader.read_flag()? {
            return Ok(None);
        }
        let class = read_text(reader)?.unwrap_or_default().into();
        let message = read_text(reader)?.unwrap_or_default().into();
        Ok(Some(Throwable { class, message }))
    }

    fn write(&self, writer: &mut FrameWriter<'_>) {
        writer.write_flag(self.is_some());
        if let Some(Throwable { class, message }) = self {
            write_text(Some(class), writer);
            write_text(Some(message), writer);
        }
    }
}
