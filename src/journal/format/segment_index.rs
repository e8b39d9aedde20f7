//! Segment indexes (`.summary` files), which let recovery skip the blobs.
//!
//! A *span* is the sequence of batches that start in one segment. Its index contains the head of
//! each of its records. Recovery rebuilds a missing or corrupt index from the log.

use super::{
    FileHeader, Position, append_checksum, format_file_name, is_block_position, parse_file_name,
    strip_checksum,
};
use crate::journal::{Disk, IoContext};
use crate::message::codec::{Malformed, Reader, Writer};

const MAGIC: &[u8; 8] = b"xamq-sum";
const SUFFIX: &str = ".summary";

#[derive(PartialEq, Eq)]
pub struct SegmentIndex {
    /// The position of the span's first batch.
    pub start: Position,
    /// The position after the span's last batch.
    pub end: Position,
    /// For each record: its offset from `start` as a varint, and its length-prefixed head.
    pub heads: Vec<u8>,
}

impl SegmentIndex {
    pub fn new(start: Position) -> Self {
        Self { start, end: start, heads: Vec::new() }
    }

    pub fn format_name(start: Position) -> String {
        format_file_name(start, SUFFIX)
    }

    /// Returns the span's start and the file's size for each index file among `files`.
    pub fn filter_files(files: &[(String, u64)]) -> impl Iterator<Item = (Position, u64)> {
        files.iter().filter_map(|(name, size)| Some((parse_file_name(name, SUFFIX)?, *size)))
    }

    pub fn add_record(&mut self, position: Position, head: &[u8]) {
        self.heads.put_varint(position - self.start);
        self.heads.put_length_prefixed(head);
    }

    /// Returns the position and head of each record. The iterator ends after its first error.
    pub fn iter_records(&self) -> impl Iterator<Item = Result<(Position, &[u8]), Malformed>> {
        let mut reader = Reader(&self.heads);
        std::iter::from_fn(move || {
            let has_more = !reader.is_empty();
            let mut read_record = || match reader.read_varint()? {
                offset if offset >= self.end - self.start => Err(Malformed),
                offset => Ok((self.start + offset, reader.read_length_prefixed()?)),
            };
            Some(has_more.then(&mut read_record)?.inspect_err(|_| reader.0 = &[]))
        })
    }

    fn encode_prefix(header: FileHeader, start: Position) -> Vec<u8> {
        [header.encode(MAGIC), start.to_le_bytes().into()].concat()
    }

    /// Writes the index file. A failure is only logged, since recovery can rebuild the index.
    pub fn save(&self, disk: &dyn Disk, header: FileHeader) {
        let mut contents = Self::encode_prefix(header, self.start);
        contents.put_bytes(&self.end.to_le_bytes());
        contents.put_bytes(&self.heads);
        append_checksum(&mut contents);
        let name = Self::format_name(self.start);
        if let Err(error) = disk.save_file(&name, &contents).with_io_context("write", disk, &name) {
            log::warn!("{error}; the next recovery will rebuild this segment index");
            let _ = disk.remove_file(&name);
        }
    }

    /// Returns the saved index of the span at `start`, or `None` if it is missing or corrupt.
    pub fn load(disk: &dyn Disk, header: FileHeader, start: Position) -> Option<Self> {
        let contents = disk.load_file(&Self::format_name(start)).ok()?;
        let fields =
            strip_checksum(&contents)?.strip_prefix(&Self::encode_prefix(header, start)[..])?;
        let (end, heads) = fields.split_first_chunk()?;
        let end = u64::from_le_bytes(*end);
        (is_block_position(end) && end > start).then(|| Self { start, end, heads: heads.into() })
    }
}
