//! Reads and verifies the log: whole batches for recovery, and single blobs for delivery.

use std::mem;
use std::ops::Range;

use super::{
    AlignedBuffer, BATCH_HEADER_BYTES, BLOCK_BYTES, BatchHeader, CHECKSUM_BYTES, HEAD_SIZE_BYTES,
    Location, Position, RecordChecksum, SegmentIndex, Segments, decode_head, round_up_to_block,
};
use crate::error::Result;

/// The fault description of a blob whose checksum does not match.
pub const CORRUPT_BLOB: &str = "has a message that fails its checksum";
const READ_AHEAD_BYTES: u64 = 1 << 20;
/// The distance between two blobs above which a second read is cheaper than reading the gap.
const MAX_GAP_BYTES: u64 = 64 << 10;

/// Returns the longest prefix of `locations` that one disk read covers, and at least the first.
pub fn coalesce_reads(mut locations: impl Iterator<Item = Location>) -> Vec<Location> {
    let Some(first) = locations.next() else { return Vec::new() };
    let mut end = first.get_end();
    let rest = locations.take_while(|next| {
        let gap_start = mem::replace(&mut end, next.get_end());
        (gap_start..gap_start + MAX_GAP_BYTES).contains(&next.position)
            && end + BLOCK_BYTES <= first.position + READ_AHEAD_BYTES
    });
    [first].into_iter().chain(rest).collect()
}

/// A buffered reader of the log.
pub struct LogReader<'a> {
    segments: &'a Segments,
    /// The position at which reading and read-ahead stop.
    limit: Position,
    buffer: AlignedBuffer,
    buffered_range: Range<Position>,
    ignores_io_errors: bool,
}

#[derive(Default)]
pub struct ScannedRecord {
    /// The end that the record's head states, if that is inside the batch.
    pub end: Option<Position>,
    pub has_valid_head: bool,
    pub corrupt_blobs: Vec<Position>,
}

impl<'a> LogReader<'a> {
    pub fn new(segments: &'a Segments, limit: Position) -> Self {
        let (limit, buffer) = (round_up_to_block(limit), AlignedBuffer::default());
        Self { segments, limit, buffer, buffered_range: 0..0, ignores_io_errors: false }
    }

    /// Returns a reader that reads an unreadable block as zeros, which then fail their checksum.
    pub fn new_lenient(segments: &'a Segments, limit: Position) -> Self {
        Self { ignores_io_errors: true, ..Self::new(segments, limit) }
    }

    /// Discards the buffered bytes, so that the next read accesses the disk.
    pub fn invalidate_buffer(&mut self) {
        self.buffered_range = 0..0;
    }

    /// Exchanges the buffer with `spare`, for reuse: allocating a buffer costs more than a read.
    pub fn swap_buffer(&mut self, spare: &mut AlignedBuffer) {
        if self.buffer.len() as u64 <= 2 * READ_AHEAD_BYTES {
            mem::swap(&mut self.buffer, spare);
            self.invalidate_buffer();
        }
    }

    /// Returns the bytes in `range`, which must end at or before `limit`.
    fn read_bytes(&mut self, range: Range<Position>) -> Result<&[u8]> {
        if range.start < self.buffered_range.start || range.end > self.buffered_range.end {
            let start = range.start - range.start % BLOCK_BYTES;
            let end = round_up_to_block(range.end).max(self.limit.min(start + READ_AHEAD_BYTES));
            if (self.buffer.len() as u64) < end - start {
                self.buffer = AlignedBuffer::new(end - start);
            }
            self.invalidate_buffer();
            let buffer = &mut self.buffer[..(end - start) as usize];
            match self.ignores_io_errors {
                true => self.segments.read_blocks_or_zeros(buffer, start),
                false => self.segments.read_blocks(buffer, start)?,
            }
            self.buffered_range = start..end;
        }
        let offset = (range.start - self.buffered_range.start) as usize;
        Ok(&self.buffer[offset..][..(range.end - range.start) as usize])
    }

    fn read_u32(&mut self, position: Position) -> Result<u32> {
        let bytes = self.read_bytes(position..position + 4)?;
        Ok(u32::from_le_bytes(*bytes.first_chunk().expect("the range has 4 bytes")))
    }

    /// Returns the blob at `location`, or `None` if it fails its checksum.
    pub fn read_blob(&mut self, location: Location) -> Result<Option<&[u8]>> {
        let (blob, [stored, computed]) = self.read_blob_and_checksums(location)?;
        Ok((stored == computed).then_some(blob))
    }

    fn read_blob_and_checksums(&mut self, location: Location) -> Result<(&[u8], [u32; 2])> {
        let header = self.segments.header;
        let bytes = self.read_bytes(location.position..location.get_end())?;
        let (stored, blob) = bytes.split_first_chunk().expect("a location includes its checksum");
        let computed = header.compute_blob_checksum(location.position, blob);
        Ok((blob, [u32::from_le_bytes(*stored), computed]))
    }

    /// Returns the batch header at `position`, if it is valid and its batch ends before `limit`.
    pub fn read_header(&mut self, position: Position) -> Result<Option<BatchHeader>> {
        if position >= self.limit {
            return Ok(None);
        }
        let (file_header, max_bytes) = (self.segments.header, self.limit - position);
        let bytes = self.read_bytes(position..position + BATCH_HEADER_BYTES)?;
        let header = BatchHeader::decode(bytes, position, file_header);
        Ok(header.filter(|header| (BATCH_HEADER_BYTES..=max_bytes).contains(&header.size_bytes)))
    }

    /// Returns the position of the first valid batch header in `range`, excluding `range.start`.
    pub fn find_next_header(&mut self, range: Range<Position>) -> Result<Option<Position>> {
        let positions = range.start + BLOCK_BYTES..range.end.min(self.limit);
        for position in positions.step_by(BLOCK_BYTES as usize) {
            if self.read_header(position)?.is_some() {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// Verifies the batch at `index.end`, and adds it to `index`. If any part of the batch fails
    /// its checksum, returns the position of that part and leaves `index` unchanged.
    pub fn scan_batch(&mut self, index: &mut SegmentIndex) -> Result<Option<Position>> {
        let Some(header) = self.read_header(index.end)? else { return Ok(Some(index.end)) };
        let previous_length = index.heads.len();
        let mut position = header.position + BATCH_HEADER_BYTES;
        while position < header.position + header.size_bytes {
            let record = self.scan_record(header, position, index)?;
            match (record.end, record.corrupt_blobs.first()) {
                (Some(end), None) if record.has_valid_head => position = end,
                (_, blob) => {
                    index.heads.truncate(previous_length);
                    return Ok(Some(*blob.filter(|_| record.has_valid_head).unwrap_or(&position)));
                }
            }
        }
        index.end = round_up_to_block(position);
        Ok(None)
    }

    /// Verifies the record at `position` in `batch`, and adds it to `index` if its head is valid.
    pub fn scan_record(
        &mut self,
        batch: BatchHeader,
        position: Position,
        index: &mut SegmentIndex,
    ) -> Result<ScannedRecord> {
        let is_in_batch = |end: Position| end + CHECKSUM_BYTES <= batch.position + batch.size_bytes;
        let (head_start, mut record) = (position + HEAD_SIZE_BYTES, ScannedRecord::default());
        if !is_in_batch(head_start) {
            return Ok(record);
        }
        let head_end = head_start + u64::from(self.read_u32(position)?);
        if !is_in_batch(head_end) {
            return Ok(record);
        }
        let (mut blobs, mut checksum) = (Vec::new(), RecordChecksum::default());
        let head = self.read_bytes(head_start..head_end)?;
        let is_decoded = decode_head(position, head, &mut blobs).is_ok();
        let end = blobs.last().map_or(head_end, |blob| blob.get_end());
        if !is_decoded || !is_in_batch(end) {
            return Ok(record);
        }
        checksum.begin_record(batch, position, head);
        let previous_length = index.heads.len();
        index.add_record(position, head);
        // Either a blob or its stored checksum may be corrupt, so verify the head against both.
        let mut checksums = [checksum.clone(), checksum];
        for location in blobs {
            let (_, [stored, computed]) = self.read_blob_and_checksums(location)?;
            checksums[0].add_blob(stored);
            checksums[1].add_blob(computed);
            if stored != computed {
                record.corrupt_blobs.push(location.position);
            }
        }
        let stored = self.read_u32(end)?;
        record.end = Some(end + CHECKSUM_BYTES);
        record.has_valid_head = checksums.iter().any(|checksum| checksum.finish() == stored);
        if !record.has_valid_head {
            index.heads.truncate(previous_length);
        }
        Ok(record)
    }
}
