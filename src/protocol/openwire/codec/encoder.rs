//! Encodes a command into a frame.

use foldhash::HashMap;

use super::{Cached, Command, Field, Format, Identifier, MAX_FRAME_BYTES, PeerProfile, Structure};
use crate::error::{ErrorKind, Result};

/// The peer reads the sizes of strings, lists and flag arrays as signed 16-bit integers.
const MAX_SHORT_SIZE: usize = i16::MAX as usize - 1;

/// Encodes the frames of one direction of one connection. They must be sent in encoding order.
#[derive(Default)]
pub struct Encoder {
    format: Format,
    cache: Cache,
    bits: Vec<u8>,
}

/// A mirror of the peer's identifier cache. Slots are reused round-robin.
#[derive(Default)]
struct Cache {
    indexes: HashMap<Option<Identifier>, u16>,
    slots: Vec<Option<Option<Identifier>>>,
    next_index: u16,
}

impl Encoder {
    pub fn new(format: Format) -> Self {
        Self { format, ..Self::default() }
    }

    /// Returns the profile for which messages must be converted before they are encoded.
    pub fn get_peer_profile(&self) -> PeerProfile {
        self.format.into()
    }

    /// Appends the frame of `command`, with its size prefix, to `output`. After `TooLarge`,
    /// `output` is unchanged and the connection is still usable.
    pub fn encode(&mut self, command: &Command, output: &mut Vec<u8>) -> Result<()> {
        let start = output.len();
        output.extend_from_slice(&[0, 0, 0, 0, command.get_code()]);
        self.bits.clear();
        let mut writer = FrameWriter {
            format: self.format,
            code: command.get_code(),
            bytes: output,
            bits: &mut self.bits,
            bit_count: 0,
            max_short_size: 0,
            cache: &mut self.cache,
        };
        command.write_fields(&mut writer);
        let field_size = writer.max_short_size.max(self.bits.len());
        if self.format.tight {
            let prefix: &[u8] = match (self.bits.len() as u16).to_be_bytes() {
                [0, size @ ..64] => &[size],
                [0, size] => &[0xc0, size],
                [high, low] => &[0x80, high, low],
            };
            let flags = prefix.iter().chain(&self.bits).copied();
            output.splice(start + 5..start + 5, flags);
        }
        let size = output.len() - start - 4;
        let message = if field_size > MAX_SHORT_SIZE {
            format!(
                "a header, name or selector has {field_size} bytes; the limit is {MAX_SHORT_SIZE}"
            )
        } else if size > MAX_FRAME_BYTES {
            format!("an OpenWire frame of {size} bytes exceeds the limit of {MAX_FRAME_BYTES}")
        } else {
            output[start..start + 4].copy_from_slice(&(size as u32).to_be_bytes());
            return Ok(());
        };
        output.truncate(start);
        // The peer never receives the cache entries that this frame added.
        self.cache = Cache::default();
        Err(ErrorKind::TooLarge.because(message))
    }
}

/// The write position in a frame.
pub(super) struct FrameWriter<'a> {
    pub format: Format,
    /// The type code of the structure that is being written.
    pub code: u8,
    pub bytes: &'a mut Vec<u8>,
    bits: &'a mut Vec<u8>,
    bit_count: usize,
    max_short_size: usize,
    cache: &'a mut Cache,
}

impl FrameWriter<'_> {
    pub fn write_flag(&mut self, flag: bool) {
        if !self.format.tight {
            return self.bytes.push(flag.into());
        }
        if self.bit_count.is_multiple_of(8) {
            self.bits.push(0);
        }
        self.bits[self.bit_count / 8] |= u8::from(flag) << (self.bit_count % 8);
        self.bit_count += 1;
    }

    pub fn write_short_size(&mut self, size: usize) {
        self.max_short_size = self.max_short_size.max(size);
        (size as u16).write(self);
    }

    pub fn write_nested<T: Structure>(&mut self, structure: Option<&T>) {
        self.write_flag(structure.is_some());
        let Some(structure) = structure else { return };
        let code = structure.get_code();
        code.write(self);
        if self.format.has_pre_encoded_flag(code) {
            self.write_flag(false);
        }
        let outer_code = std::mem::replace(&mut self.code, code);
        structure.write_fields(self);
        self.code = outer_code;
    }

    pub fn write_cached(&mut self, field: &impl Cached) {
        let slot = field.to_slot();
        if self.format.cache_slots == 0 {
            return self.write_nested(slot.as_ref());
        }
        if let Some(&index) = self.cache.indexes.get(&slot) {
            self.write_flag(false);
            return index.write(self);
        }
        let index = self.cache.next_index;
        self.cache.next_index = (index + 1) % self.format.cache_slots;
        self.write_flag(true);
        index.write(self);
        self.write_nested(slot.as_ref());
        // The peer fills this slot after the slots of nested identifiers, so the order must match.
        let Cache { indexes, slots, .. } = self.cache;
        slots.resize(slots.len().max(usize::from(index) + 1), None);
        if let Some(evicted) = slots[usize::from(index)].replace(slot.clone()) {
            indexes.remove(&evicted);
        }
        indexes.insert(slot, index);
    }
}
