//! Splits a stream into frames, each a big-endian 32-bit size and that many bytes, and decodes them
//! into commands. Memory use and nesting depth are bounded for any input.

use std::io::{self, Read};

use super::{Cached, Command, Field, Format, Identifier, Structure};
use crate::error::Result;
use crate::limits::{BODY_BYTES, HEADERS_BYTES};

/// The maximum frame size: the largest message, allowing for OpenWire's wider header encoding.
pub const MAX_FRAME_BYTES: usize = BODY_BYTES + 4 * HEADERS_BYTES;

const INITIAL_BUFFER_BYTES: usize = 4 << 10;
/// A `FrameBuffer` grows to this size while reads fill it, and beyond only for a larger frame.
const BATCH_BYTES: usize = 128 << 10;
/// Large enough for the longest XA recover response, the frame with the most structures.
const MAX_STRUCTURES: u32 = 40_000;
const MAX_DEPTH: u32 = 16;
/// Large enough for the longest destination name.
const MAX_CACHED_BYTES: usize = 16 << 10;

/// The bytes that were read and not yet consumed. The buffer grows with the bytes that arrive,
/// never with the size that a frame declares.
#[derive(Default)]
pub struct FrameBuffer {
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl FrameBuffer {
    /// Returns the next frame without its size prefix, or `None` if it is incomplete.
    pub fn take_frame(&mut self, limit_bytes: usize) -> Result<Option<&[u8]>> {
        let Some(size) = self.get_declared_size() else {
            return Ok(None);
        };
        if size > limit_bytes {
            return Err(protocol_error!("a frame has {size} bytes; the limit is {limit_bytes}"));
        }
        let frame = self.buffer[self.start + 4..self.end].get(..size);
        if frame.is_some() {
            self.start += 4 + size;
        }
        Ok(frame)
    }

    /// Reads once from `source`, after `take_frame` returned `None`. The end of the stream is
    /// `UnexpectedEof`. A timeout loses no data, and the call may be repeated.
    pub fn fill_buffer(&mut self, source: &mut impl Read) -> io::Result<()> {
        let was_full = self.end == self.buffer.len();
        if self.start > 0 {
            self.buffer.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        let frame_bytes = self.get_declared_size().map_or(0, |size| size + 4);
        let max_bytes = frame_bytes.max(BATCH_BYTES).max(self.end + 1);
        if was_full || self.buffer.len() > max_bytes {
            let size = (2 * self.buffer.len()).clamp(INITIAL_BUFFER_BYTES, max_bytes);
            self.buffer.resize(size, 0);
            self.buffer.shrink_to_fit();
        }
        match source.read(&mut self.buffer[self.end..]) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Ok(size) => self.end += size,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Returns whether every byte that was read has been consumed.
    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    fn get_declared_size(&self) -> Option<usize> {
        let prefix = self.buffer[self.start..self.end].first_chunk()?;
        Some(u32::from_be_bytes(*prefix) as usize)
    }
}

/// Decodes the frames of one direction of one connection, in order.
#[derive(Default)]
pub struct Decoder {
    format: Format,
    cache: Vec<Option<Identifier>>,
}

impl Decoder {
    pub fn new(format: Format) -> Self {
        Self { format, cache: Vec::new() }
    }

    /// Decodes a frame without its size prefix. After an error the connection must close.
    pub fn decode(&mut self, frame: &[u8]) -> Result<Command> {
        let mut reader = FrameReader {
            format: self.format,
            code: 0,
            bytes: frame,
            bits: &[],
            bit_position: 0,
            depth: 0,
            structure_count: 0,
            cache: &mut self.cache,
        };
        reader.code = u8::read(&mut reader)?;
        if self.format.tight {
            let size = match u8::read(&mut reader)? {
                0xc0 => u8::read(&mut reader)?.into(),
                0x80 => u16::read(&mut reader)?,
                size => size.into(),
            };
            reader.bits = reader.read_bytes(size.into())?;
        }
        Command::read_fields(&mut reader)
    }
}

/// The read position in a frame. The tight encoding packs all booleans into `bits`, before `bytes`.
pub(super) struct FrameReader<'a> {
    pub format: Format,
    /// The type code of the structure that is being read.
    pub code: u8,
    bytes: &'a [u8],
    bits: &'a [u8],
    bit_position: usize,
    depth: u32,
    structure_count: u32,
    cache: &'a mut Vec<Option<Identifier>>,
}

impl<'a> FrameReader<'a> {
    pub fn read_bytes(&mut self, size: usize) -> Result<&'a [u8]> {
        let field = self.bytes.split_off(..size);
        field.ok_or_else(|| protocol_error!("the frame ends inside a {size}-byte field"))
    }

    pub fn read_flag(&mut self) -> Result<bool> {
        if !self.format.tight {
            return Ok(u8::read(self)? != 0);
        }
        let position = self.bit_position;
        self.bit_position += 1;
        let byte = self.bits.get(position / 8);
        let byte = byte.ok_or_else(|| protocol_error!("the frame ends before flag {position}"))?;
        Ok(byte >> (position % 8) & 1 != 0)
    }

    pub fn read_nested<T: Structure>(&mut self) -> Result<Option<T>> {
        if !self.read_flag()? {
            return Ok(None);
        }
        let code = u8::read(self)?;
        if !T::has_code(code) {
            return Err(protocol_error!("type code {code} is invalid inside type {}", self.code));
        }
        if self.format.has_pre_encoded_flag(code) && self.read_flag()? {
            return Err(protocol_error!("nested type {code} must not be pre-encoded"));
        }
        self.structure_count += 1;
        if self.depth == MAX_DEPTH || self.structure_count > MAX_STRUCTURES {
            return Err(protocol_error!(
                "nested type {code} exceeds depth {MAX_DEPTH} or {MAX_STRUCTURES} structures"
            ));
        }
        let outer_code = std::mem::replace(&mut self.code, code);
        self.depth += 1;
        let structure = T::read_fields(self)?;
        self.depth -= 1;
        self.code = outer_code;
        Ok(Some(structure))
    }

    pub fn read_cached<T: Cached>(&mut self) -> Result<T> {
        let (field, code) = (T::from_slot(self.read_slot()?), self.code);
        field.ok_or_else(|| protocol_error!("type {code} has an identifier of the wrong type"))
    }

    fn read_slot(&mut self) -> Result<Option<Identifier>> {
        if self.format.cache_slots == 0 {
            return self.read_nested();
        }
        let is_new = self.read_flag()?;
        let (index, slot_count) = (u16::read(self)?, self.format.cache_slots);
        if is_new && index == u16::MAX {
            return self.read_nested();
        }
        if index >= slot_count {
            return Err(protocol_error!("cache slot must be < {slot_count}, got {index}"));
        }
        let index = usize::from(index);
        if is_new {
            let initial_size = self.bytes.len();
            let identifier = self.read_nested()?;
            let size = initial_size - self.bytes.len();
            if size > MAX_CACHED_BYTES {
                return Err(protocol_error!("identifier size {size} exceeds {MAX_CACHED_BYTES}"));
            }
            if self.cache.len() <= index {
                self.cache.resize(index + 1, None);
            }
            self.cache[index] = identifier;
        }
        let slot = self.cache.get(index).cloned();
        slot.ok_or_else(|| protocol_error!("cache slot {index} was never filled"))
    }
}
