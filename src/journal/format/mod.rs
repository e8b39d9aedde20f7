//! The encoding of file names, file headers, batches, records and blobs. See `docs/format.md`.

mod manifest;
mod segment_index;
mod watermark;

use std::ops::RangeInclusive;
use std::sync::Arc;

pub use self::manifest::{Extent, MANIFEST, Manifest};
pub use self::segment_index::SegmentIndex;
pub use self::watermark::Watermark;
use super::disk::BLOCK_BYTES;
use crate::message::MessageId;
use crate::message::codec::{Malformed, Reader, Writer};

/// The format versions that this library opens. A new store gets the last; an existing store keeps
/// the version in its manifest.
pub const SUPPORTED_VERSIONS: RangeInclusive<u32> = 1..=1;
/// The size of the 8-byte magic number, the format version and the store id.
const FILE_HEADER_BYTES: usize = 28;
pub const BATCH_HEADER_BYTES: u64 = 24;
pub const CHECKSUM_BYTES: u64 = 4;
pub const HEAD_SIZE_BYTES: u64 = 4;

/// A byte offset in the log. Positions continue across segments and are never reused.
pub type Position = u64;

/// Returns whether a batch or segment may start or end at `position`, which was read from disk.
pub fn is_block_position(position: Position) -> bool {
    position.is_multiple_of(BLOCK_BYTES) && position < 1 << 62
}

pub fn format_file_name(position: Position, suffix: &str) -> String {
    format!("{position:016x}{suffix}")
}

/// Returns the position for which [`format_file_name`] with `suffix` returns `name`.
pub fn parse_file_name(name: &str, suffix: &str) -> Option<Position> {
    let position = Position::from_str_radix(name.strip_suffix(suffix)?, 16).ok()?;
    (is_block_position(position) && format_file_name(position, suffix) == name).then_some(position)
}

/// A part of a record that has its own checksum, and so can be read separately.
pub type Blob = Arc<[u8]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    /// The position of the checksum that precedes the blob.
    pub position: Position,
    /// The size of the blob, excluding the checksum.
    pub size_bytes: u32,
}

impl Location {
    pub fn get_end(self) -> Position {
        self.position + CHECKSUM_BYTES + u64::from(self.size_bytes)
    }
}

/// Returns the CRC-32C of `bytes`.
pub fn compute_checksum(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

fn append_checksum(bytes: &mut Vec<u8>) {
    bytes.put_bytes(&compute_checksum(bytes).to_le_bytes());
}

/// Returns `bytes` without their trailing checksum, or `None` if the checksum does not match.
fn strip_checksum(bytes: &[u8]) -> Option<&[u8]> {
    let (contents, stored) = bytes.split_last_chunk()?;
    (compute_checksum(contents).to_le_bytes() == *stored).then_some(contents)
}

/// The fields that follow the magic number in every file of a store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileHeader {
    /// The version of the open store, which may be older than the newest supported.
    pub format_version: u32,
    /// A random salt for the checksums, so that neither another store's files nor the contents of a
    /// message can be parsed as a valid batch.
    store_id: u128,
}

impl FileHeader {
    /// Returns the header of a new store: the newest format version and a random id.
    pub(super) fn with_random_id() -> Self {
        Self { format_version: *SUPPORTED_VERSIONS.end(), store_id: MessageId::random().0 }
    }

    /// Returns the first bytes of a file of the type `magic`.
    pub fn encode(self, magic: &[u8; 8]) -> Vec<u8> {
        [&magic[..], &self.format_version.to_le_bytes(), &self.store_id.to_le_bytes()].concat()
    }

    /// Returns the header at the start of `bytes`, if they start with `magic`.
    pub(super) fn decode(bytes: &[u8], magic: &[u8; 8]) -> Option<Self> {
        let mut reader = Reader(bytes.strip_prefix(magic)?);
        let format_version = u32::from_le_bytes(reader.read_array().ok()?);
        Some(Self { format_version, store_id: u128::from_le_bytes(reader.read_array().ok()?) })
    }

    /// Returns whether a segment with the header `segment` belongs to this store. A recycled
    /// segment keeps its header, so its version may be older than the manifest's.
    pub(super) fn accepts_segment(self, segment: Self) -> bool {
        segment.store_id == self.store_id && segment.format_version <= self.format_version
    }

    /// Returns the checksum of `blob`. It includes `position`, so that the previous contents of a
    /// recycled segment never match.
    pub(super) fn compute_blob_checksum(self, position: Position, blob: &[u8]) -> u32 {
        compute_checksum(blob) ^ position as u32 ^ (position >> 32) as u32 ^ self.store_id as u32
    }
}

/// The header of a batch. Batches are written one at a time, so a valid header proves that all
/// earlier batches were durable.
#[derive(Clone, Copy, Debug)]
pub struct BatchHeader {
    pub position: Position,
    /// The size of the batch, including this header and excluding the padding.
    pub size_bytes: u64,
    /// Random for each `Journal::open`, so that a torn batch never completes a later batch.
    pub nonce: u32,
}

impl BatchHeader {
    pub fn encode(self, file_header: FileHeader) -> [u8; BATCH_HEADER_BYTES as usize] {
        let mut salted = [0; 40];
        let mut output = &mut salted[..];
        output.put_bytes(&file_header.store_id.to_le_bytes());
        output.put_bytes(&self.position.to_le_bytes());
        output.put_bytes(&self.size_bytes.to_le_bytes());
        output.put_bytes(&self.nonce.to_le_bytes());
        let crc = compute_checksum(&salted[..36]);
        salted[36..].copy_from_slice(&crc.to_le_bytes());
        *salted.last_chunk().expect("`salted` is longer than a batch header")
    }

    /// Returns the header at the start of `bytes`, if its checksum and `position` match.
    pub fn decode(bytes: &[u8], position: Position, file_header: FileHeader) -> Option<Self> {
        let mut reader = Reader(bytes);
        let header = Self {
            position: u64::from_le_bytes(reader.read_array().ok()?),
            size_bytes: u64::from_le_bytes(reader.read_array().ok()?),
            nonce: u32::from_le_bytes(reader.read_array().ok()?),
        };
        let is_valid =
            header.position == position && bytes.starts_with(&header.encode(file_header));
        is_valid.then_some(header)
    }
}

/// One atomic change: log operations, which replay reads, and blobs, which it skips.
pub struct Record {
    /// The number of blobs, the size of each, and then the log operations.
    pub(super) head: Vec<u8>,
    pub(super) blobs: Vec<Blob>,
    pub(super) size_bytes: u64,
}

impl Record {
    pub fn new(operations: &[u8], blobs: Vec<Blob>) -> Self {
        let mut head = Vec::with_capacity(4 + 2 * blobs.len() + operations.len());
        head.put_varint(blobs.len() as u64);
        let mut size_bytes = HEAD_SIZE_BYTES + CHECKSUM_BYTES;
        for blob in &blobs {
            head.put_varint(blob.len() as u64);
            size_bytes += CHECKSUM_BYTES + blob.len() as u64;
        }
        head.put_bytes(operations);
        size_bytes += head.len() as u64;
        Self { head, blobs, size_bytes }
    }

    pub fn has_blobs(&self) -> bool {
        !self.blobs.is_empty()
    }
}

/// Decodes the `head` of the record at `position`: fills `blobs`, and returns the log operations.
pub fn decode_head<'a>(
    position: Position,
    head: &'a [u8],
    blobs: &mut Vec<Location>,
) -> Result<&'a [u8], Malformed> {
    let mut reader = Reader(head);
    let mut position = position + HEAD_SIZE_BYTES + head.len() as u64;
    blobs.clear();
    for _ in 0..reader.read_varint()? {
        let size_bytes = reader.read_varint()?.try_into().map_err(|_| Malformed)?;
        let location = Location { position, size_bytes };
        position = location.get_end();
        blobs.push(location);
    }
    Ok(reader.0)
}

/// Computes the checksum that ends a record. It covers the batch's position and nonce, the record's
/// position and head, and the checksums of the record's blobs.
#[derive(Clone, Default)]
pub struct RecordChecksum(Vec<u8>);

impl RecordChecksum {
    pub fn begin_record(&mut self, batch: BatchHeader, position: Position, head: &[u8]) {
        self.0.clear();
        self.0.put_bytes(&batch.position.to_le_bytes());
        self.0.put_bytes(&batch.nonce.to_le_bytes());
        self.0.put_bytes(&position.to_le_bytes());
        self.0.put_bytes(head);
    }

    pub fn add_blob(&mut self, blob_checksum: u32) {
        self.0.put_bytes(&blob_checksum.to_le_bytes());
    }

    pub fn finish(&self) -> u32 {
        compute_checksum(&self.0)
    }
}
