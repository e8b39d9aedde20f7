//! Allocates segments after the end of the log, and recycles or removes those before its start.
//!
//! This order makes a crash between any two steps recoverable:
//!
//! 1. A segment's contents and name are durable before the manifest includes it.
//! 2. The manifest includes a segment before a batch is written to it.
//! 3. Every record that makes a span obsolete is durable before the manifest drops the span.
//! 4. The manifest drops a segment before it is renamed or removed.
//! 5. Orphan segments of a failed allocation are removed before the manifest covers their range.

use std::mem;
use std::ops::Range;
use std::sync::atomic::Ordering;

use super::{
    BLOCK_BYTES, Disk, Extent, IoContext, Journal, Manifest, Position, Segment, SegmentIndex,
    WriteClass,
};
use crate::error::{ErrorKind, Result};
use crate::sys::sync::MutexGuard;

/// The batch size from which unwritten blocks add little latency, so that zeroing them is wasted.
const BULK_BYTES: u64 = 512 << 10;

pub struct AllocatorState {
    pub manifest: Manifest,
    /// Whether a failed allocation may have left segments after `manifest.extent.end`.
    pub has_orphans: bool,
}

/// Guard with exclusive access to the manifest and the set of files of `journal`.
pub struct Allocator<'a> {
    journal: &'a Journal,
    disk: &'a dyn Disk,
    pub state: MutexGuard<'a, AllocatorState>,
}

impl<'a> Allocator<'a> {
    pub fn lock(journal: &'a Journal) -> Self {
        Self { journal, disk: journal.get_disk(), state: journal.allocator.lock() }
    }

    pub fn preallocate_space(&mut self) -> Result<()> {
        self.journal.check_running()?;
        self.save_indexes();
        let segment_bytes = self.compute_segment_bytes();
        let batch_bytes = self.journal.last_batch_bytes.load(Ordering::Relaxed);
        match self.extend_log(batch_bytes.min(2 * segment_bytes), WriteClass::Grow, segment_bytes) {
            Err(error) if error.kind() == ErrorKind::Full => Ok(()),
            result => result,
        }
    }

    /// Saves the unsaved indexes of the spans in the log, within their share of the quota.
    pub fn save_indexes(&self) {
        let (geometry, start) = (self.journal.geometry, self.state.manifest.extent.start);
        let indexes = mem::take(&mut *self.journal.unsaved_indexes.lock());
        for index in indexes.iter().filter(|index| index.start >= start) {
            let has_capacity = |files: Vec<(String, u64)>| {
                let saved_bytes: u64 = SegmentIndex::filter_files(&files).map(|it| it.1).sum();
                saved_bytes + index.heads.len() as u64 <= geometry.get_index_quota_bytes()
            };
            if geometry.quota_bytes == u64::MAX || self.disk.list_files().is_ok_and(has_capacity) {
                index.save(self.disk, self.journal.get_file_header());
            }
        }
    }

    /// Adds segments until `record_bytes` of `write_class` fit, with `extra_bytes` still free.
    pub fn extend_log(
        &mut self,
        record_bytes: u64,
        write_class: WriteClass,
        extra_bytes: u64,
    ) -> Result<()> {
        self.journal.check_running()?;
        // A failure to remove an old segment must not fail the append.
        let _ = self.retire_dropped_segments();
        loop {
            self.journal.check_running()?;
            let required_end = self.compute_required_end(record_bytes, write_class) + extra_bytes;
            let range = self.state.manifest.extent.end..required_end;
            if range.is_empty() {
                return Ok(());
            }
            self.remove_orphans()?;
            // Larger writes zero a segment faster, but delay a commit that is queued behind them.
            let zeroing_bytes =
                (record_bytes < BULK_BYTES).then(|| (32 * record_bytes).clamp(256 << 10, 1 << 20));
            // A record that does not fit must not leave the disk full for smaller records.
            let result = self.create_segments(range, zeroing_bytes);
            let segments = result.inspect_err(|_| _ = self.remove_orphans())?;
            self.state.has_orphans = false;
            self.add_segments(segments)?;
        }
    }

    /// Removes the segments after the manifest's end, if a failed allocation may have left any.
    fn remove_orphans(&mut self) -> Result<()> {
        if self.state.has_orphans {
            let files = self.disk.list_files().with_io_context("list", self.disk, "")?;
            let end = self.state.manifest.extent.end;
            let mut orphans = Segment::filter_files(&files).filter(|it| it.range.start >= end);
            orphans.try_for_each(|orphan| orphan.remove_file(self.disk))?;
            self.state.has_orphans = false;
        }
        Ok(())
    }

    /// Creates segments that cover `range`, zeroed in writes of `zeroing_bytes` if that is set.
    fn create_segments(
        &mut self,
        range: Range<Position>,
        zeroing_bytes: Option<u64>,
    ) -> Result<Vec<Segment>> {
        let (geometry, header) = (self.journal.geometry, self.journal.get_file_header());
        let list = &self.journal.segments.list;
        let used_bytes = list.lock().iter().map(|it| BLOCK_BYTES + it.get_size_bytes()).sum();
        let mut available_bytes = geometry.get_segment_quota_bytes().saturating_sub(used_bytes);
        let (mut start, mut segments) = (range.start, Vec::new());
        while start < range.end {
            let missing_bytes = range.end - start;
            let min_bytes = geometry.compute_segment_bytes(missing_bytes, 0);
            let preferred_bytes = self.compute_segment_bytes().max(min_bytes);
            let mut create = |size_bytes: u64| {
                if BLOCK_BYTES + size_bytes.max(missing_bytes) > available_bytes {
                    return Err(ErrorKind::Full.because(format!(
                        "the store is full: {missing_bytes} more bytes exceed max_disk_bytes={}",
                        geometry.quota_bytes
                    )));
                }
                self.state.has_orphans = true;
                Segment::create(self.disk, header, start..start + size_bytes, zeroing_bytes)
            };
            let segment = match create(preferred_bytes) {
                Err(error) if error.kind() == ErrorKind::Full => create(geometry.unit_bytes),
                result => result,
            }?;
            available_bytes -= BLOCK_BYTES + segment.get_size_bytes();
            start = segment.range.end;
            segments.push(segment);
        }
        Ok(segments)
    }

    /// Adds `segments` to the end of the log, following rules 1 and 2.
    fn add_segments(&mut self, segments: Vec<Segment>) -> Result<()> {
        let Some(end) = segments.last().map(|last| last.range.end) else { return Ok(()) };
        let journal = self.journal;
        journal.stop_on_error(self.disk.sync_directory().with_io_context("sync", self.disk, ""))?;
        self.update_manifest(|extent| extent.end = end)?;
        journal.segments.list.lock().extend(segments);
        journal.update_reserve();
        journal.space.lock().allocated_end = end;
        Ok(())
    }

    /// Drops the oldest spans, which start at `span_starts`, so that the log starts at `new_start`.
    pub fn drop_spans(&mut self, span_starts: &[Position], new_start: Position) -> Result<()> {
        self.update_manifest(|extent| extent.start = new_start)?;
        self.journal.space.lock().spans.drain(..span_starts.len());
        for start in span_starts {
            // The index may never have been saved. If the removal fails, recovery repeats it.
            let _ = self.disk.remove_file(&SegmentIndex::format_name(*start));
        }
        self.retire_dropped_segments()
    }

    /// Retires the segments before the start of the log. After an error, the next call retries.
    fn retire_dropped_segments(&mut self) -> Result<()> {
        let (list, start) = (&self.journal.segments.list, self.state.manifest.extent.start);
        while let Some(segment) = { list.lock().pop_front_if(|it| it.range.end <= start) } {
            self.journal.update_reserve();
            self.retire_segment(&segment).inspect_err(|_| list.lock().push_front(segment))?;
        }
        Ok(())
    }

    /// Recycles `segment` if the log will need the space, and otherwise removes it. On a full disk,
    /// a removed segment might be impossible to allocate again.
    fn retire_segment(&mut self, segment: &Segment) -> Result<()> {
        let (end, usual_bytes) = (self.state.manifest.extent.end, self.compute_segment_bytes());
        let required_end = self.compute_required_end(0, WriteClass::Grow);
        let has_usual_size =
            (usual_bytes / 4..=usual_bytes * 2).contains(&segment.get_size_bytes());
        if end < required_end || (has_usual_size && end < required_end + 2 * usual_bytes) {
            self.remove_orphans()?;
            self.add_segments(vec![segment.recycle_file(self.disk, end)?])
        } else {
            segment.remove_file(self.disk)
        }
    }

    /// Recycles as many of the `orphans` that recovery found as the reserve needs, and removes the
    /// rest. On a full disk, the reserve might be impossible to allocate again.
    pub fn recycle_orphans(&mut self, mut orphans: Vec<Segment>) -> Result<()> {
        let (mut end, mut recycled) = (self.state.manifest.extent.end, Vec::new());
        let required_end = self.compute_required_end(0, WriteClass::Grow);
        while !orphans.is_empty() {
            // Take the orphan with the next segment's name first, so that no rename replaces it.
            let index = orphans.iter().position(|orphan| orphan.range.start == end);
            let orphan = orphans.swap_remove(index.unwrap_or(0));
            if end < required_end
                && orphan.validate_orphan(self.disk, self.journal.get_file_header())?
            {
                recycled.push(orphan.recycle_file(self.disk, end)?);
                end += orphan.get_size_bytes();
            } else {
                orphan.remove_file(self.disk)?;
            }
        }
        self.add_segments(recycled)
    }

    /// Applies `change` to the manifest's extent, and writes it with the current durable end.
    pub fn update_manifest(&mut self, change: impl FnOnce(&mut Extent)) -> Result<()> {
        self.journal.check_running()?;
        let mut extent = self.state.manifest.extent;
        change(&mut extent);
        extent.durable_end = self.journal.get_durable_end().max(extent.start);
        self.journal.stop_on_error(self.state.manifest.write_extent(self.disk, extent))
    }

    fn compute_required_end(&self, record_bytes: u64, write_class: WriteClass) -> Position {
        let Journal { group_commit, space, .. } = self.journal;
        let compute = |it: &mut _| space.lock().compute_required_end(it, record_bytes, write_class);
        group_commit.with_open_batch(compute).0
    }

    /// Returns the size of the next segment. It depends on the total bytes ever written, so that a
    /// short log with steady traffic also gets full-size segments.
    fn compute_segment_bytes(&self) -> u64 {
        let journal = self.journal;
        journal.geometry.compute_segment_bytes(journal.get_durable_end(), journal.get_log_bytes())
    }
}
