//! Segment sizes, and the reserve of allocated space that lets a full store be drained.

use std::collections::VecDeque;

use super::{BLOCK_BYTES, Batch, Position, round_up_to_block};

/// The bytes that compaction adds to one batch, unless concurrent commits write more than that.
pub const COMPACTION_BATCH_BYTES: u64 = 128 << 10;

/// The class of a record, which determines how much of the reserve it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteClass {
    /// Adds data, and may not use the reserve.
    Grow,
    /// Consumes messages or completes a branch, and must leave the space that compaction needs.
    Drain,
    /// Copies live data, or drains when compaction can free nothing. May use the whole reserve.
    Compaction,
}

/// The size parameters of one store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    /// The size of the first segment, in whole blocks. Every segment size is a multiple of it.
    pub unit_bytes: u64,
    /// The limit on the total size of all files; 15/16 of it is for segments.
    pub quota_bytes: u64,
}

impl Geometry {
    pub fn from_quota(quota_bytes: u64) -> Self {
        let unit_bytes = round_up_to_block(quota_bytes / 512).clamp(4 * BLOCK_BYTES, 256 << 10);
        Self { unit_bytes, quota_bytes }
    }

    pub(super) fn get_segment_quota_bytes(self) -> u64 {
        self.quota_bytes - self.quota_bytes / 16
    }

    pub fn get_side_file_quota_bytes(self) -> u64 {
        self.quota_bytes / 32
    }

    /// Returns the share for segment indexes. The last 1/64 is for the manifest and the watermark.
    pub(super) fn get_index_quota_bytes(self) -> u64 {
        self.quota_bytes / 64
    }

    /// Returns the amount of garbage below which compaction copies no live data.
    pub fn get_garbage_threshold_bytes(self) -> u64 {
        (128 * self.unit_bytes).min(self.quota_bytes / 4)
    }

    /// Returns the size of a new segment. It starts at 1 unit for a fast first open, and grows to
    /// 32 units with `written_bytes`, and to 256 with `log_bytes` to limit the number of files.
    pub(super) fn compute_segment_bytes(self, written_bytes: u64, log_bytes: u64) -> u64 {
        let unit = self.unit_bytes;
        let size_bytes = written_bytes.min(32 * unit).max(log_bytes / 256).min(256 * unit);
        (size_bytes.min(self.quota_bytes / 16) / unit).max(1) * unit
    }
}

/// The batches that start in one segment, which are the unit of compaction.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: Position,
    /// The start of the segment that contains `start`.
    pub segment_start: Position,
}

/// The spans of the log, and the allocated space after them.
pub(super) struct Space {
    pub geometry: Geometry,
    /// Never empty; the last span is being written.
    pub spans: VecDeque<Span>,
    /// The end of the last segment.
    pub allocated_end: Position,
    /// The most bytes that compacting one span can write before it frees a segment.
    pub max_compaction_bytes: u64,
}

impl Space {
    pub fn get_start(&self) -> Position {
        self.spans[0].start
    }

    pub fn update_reserve(&mut self, max_segment_bytes: u64) {
        let ends = self.spans.iter().skip(1).map(|next| next.start);
        let sizes = self.spans.iter().zip(ends).map(|(span, end)| end - span.segment_start);
        self.max_compaction_bytes = sizes.fold(max_segment_bytes, u64::max);
    }

    /// Returns the least `allocated_end` at which `batch` may take a record of `record_bytes`.
    pub fn compute_required_end(
        &self,
        batch: &Batch,
        record_bytes: u64,
        class: WriteClass,
    ) -> Position {
        let batch_bytes = round_up_to_block(batch.size_bytes + record_bytes);
        let end = batch.start + batch_bytes;
        // Compacted data is slightly larger than the original, and a long log has more to drain.
        let margin_bytes = (end - self.get_start()) / 256 + self.geometry.unit_bytes / 4;
        // Compaction merges small batches, which raises `max_compaction_bytes` for its next pass.
        let merged_bytes = (end - self.get_start()).min(COMPACTION_BATCH_BYTES);
        end + match class {
            WriteClass::Grow => {
                self.max_compaction_bytes + batch_bytes + merged_bytes + 2 * margin_bytes
            }
            WriteClass::Drain => self.max_compaction_bytes + margin_bytes,
            WriteClass::Compaction => 0,
        }
    }
}
