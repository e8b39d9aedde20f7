//! The watermark: the durable end of the log, written to a mapped side file after each batch.
//!
//! It is never synced, so it may lag after a power failure, but it is never ahead. It lets recovery
//! distinguish corruption in the last batch of a killed process from a torn write.

use super::{FILE_HEADER_BYTES, FileHeader, Position, append_checksum, strip_checksum};
use crate::journal::{BLOCK_BYTES, Disk, IoContext, Mapping};

const NAME: &str = "xamq.watermark";
const MAGIC: &[u8; 8] = b"xamq-end";
/// The size of the file header, the position and the checksum.
const ENCODED_BYTES: usize = FILE_HEADER_BYTES + 8 + 4;

pub struct Watermark {
    mapping: Option<Box<dyn Mapping>>,
    contents: Vec<u8>,
}

impl Watermark {
    /// Returns the stored position, or 0 if the file is missing, corrupt or of another store.
    pub fn read_position(disk: &dyn Disk, header: FileHeader) -> Position {
        let bytes = disk.load_file(NAME).unwrap_or_default();
        let contents = bytes.get(..ENCODED_BYTES).and_then(strip_checksum).unwrap_or_default();
        let field = contents.strip_prefix(&header.encode(MAGIC)[..]).unwrap_or_default();
        field.try_into().map_or(0, Position::from_le_bytes)
    }

    /// Maps the file. A failure is only logged: a store on a full disk must open to be drained.
    pub fn open(disk: &dyn Disk, header: FileHeader) -> Self {
        let result =
            disk.map_file(NAME, 0, BLOCK_BYTES as usize).with_io_context("map", disk, NAME);
        let mapping = result.inspect_err(|error| log::warn!("{error}")).ok();
        Self { mapping, contents: header.encode(MAGIC) }
    }

    pub fn close_file(&mut self) {
        self.mapping = None;
    }

    pub fn set_position(&mut self, durable_end: Position) {
        self.contents.truncate(FILE_HEADER_BYTES);
        self.contents.extend(durable_end.to_le_bytes());
        append_checksum(&mut self.contents);
        if let Some(mapping) = &mut self.mapping {
            mapping.write_at(0, &self.contents);
        }
    }
}
