//! Encodes one batch and writes it to the segments.

use super::{
    AlignedBuffer, BATCH_HEADER_BYTES, BatchHeader, Position, Record, RecordChecksum, SegmentIndex,
    Segments, Watermark, group_commit, round_up_to_block,
};
use crate::error::Result;
use crate::message::MessageId;

/// The largest single write. A larger batch takes several.
const MAX_BUFFER_BYTES: u64 = 4 << 20;

/// The records that one sync makes durable. A batch starts on a new block, so that a torn write
/// cannot corrupt acknowledged data.
pub struct Batch {
    pub start: Position,
    pub size_bytes: u64,
    pub records: Vec<Record>,
}

impl Batch {
    pub fn new(start: Position) -> Self {
        Self { start, size_bytes: BATCH_HEADER_BYTES, records: Vec::new() }
    }

    pub fn get_end(&self) -> Position {
        self.start + round_up_to_block(self.size_bytes)
    }
}

impl group_commit::Batch for Batch {
    fn create_successor(&self) -> Self {
        Self::new(self.get_end())
    }

    fn is_empty(&self) -> bool {
        self.records.is_empty()
    }
}

pub struct BatchWriter {
    buffer: AlignedBuffer,
    nonce: u32,
    checksum: RecordChecksum,
    pub watermark: Watermark,
    /// The index of the span that is being written.
    pub index: SegmentIndex,
}

impl BatchWriter {
    pub fn new(watermark: Watermark, index: SegmentIndex) -> Self {
        let (buffer, checksum) = Default::default();
        Self { buffer, nonce: MessageId::random().0 as u32, checksum, watermark, index }
    }

    /// Writes `batch` durably, adds its records to `index`, and advances the watermark.
    pub fn write_batch(&mut self, segments: &Segments, batch: &Batch) -> Result<()> {
        let Batch { start, size_bytes, .. } = *batch;
        let buffer_bytes = size_bytes.next_power_of_two().min(MAX_BUFFER_BYTES);
        if (self.buffer.len() as u64) < buffer_bytes {
            self.buffer = AlignedBuffer::allocate_for_writing(buffer_bytes, u64::MAX);
        }
        let mut output = BufferedOutput { segments, buffer: &mut self.buffer, start, length: 0 };
        let header = BatchHeader { position: start, size_bytes, nonce: self.nonce };
        output.write_bytes(&header.encode(segments.header))?;
        for record in &batch.records {
            self.index.add_record(output.get_position(), &record.head);
            self.checksum.begin_record(header, output.get_position(), &record.head);
            output.write_bytes(&(record.head.len() as u32).to_le_bytes())?;
            output.write_bytes(&record.head)?;
            for blob in &record.blobs {
                let checksum = segments.header.compute_blob_checksum(output.get_position(), blob);
                self.checksum.add_blob(checksum);
                output.write_bytes(&checksum.to_le_bytes())?;
                output.write_bytes(blob)?;
            }
            output.write_bytes(&self.checksum.finish().to_le_bytes())?;
        }
        output.flush()?;
        self.index.end = batch.get_end();
        self.watermark.set_position(batch.get_end());
        Ok(())
    }
}

/// Buffers the `length` bytes at the position `start`, and flushes them when `buffer` is full.
struct BufferedOutput<'a> {
    segments: &'a Segments,
    buffer: &'a mut [u8],
    start: Position,
    length: usize,
}

impl BufferedOutput<'_> {
    fn get_position(&self) -> Position {
        self.start + self.length as u64
    }

    fn write_bytes(&mut self, mut bytes: &[u8]) -> Result<()> {
        loop {
            let unused = &mut self.buffer[self.length..];
            let (chunk, remainder) = bytes.split_at(bytes.len().min(unused.len()));
            unused[..chunk.len()].copy_from_slice(chunk);
            self.length += chunk.len();
            if remainder.is_empty() {
                return Ok(());
            }
            self.flush()?;
            bytes = remainder;
        }
    }

    fn flush(&mut self) -> Result<()> {
        let padded_length = round_up_to_block(self.length as u64) as usize;
        self.buffer[self.length..padded_length].fill(0);
        self.segments.write_durably(&self.buffer[..padded_length], self.start)?;
        (self.start, self.length) = (self.start + padded_length as u64, 0);
        Ok(())
    }
}
