//! A write-ahead log of atomic records, independent of queues and messages.
//!
//! `append_record` assigns a record its position in memory, and `wait_until_durable` writes and
//! syncs it. To compact the log, the broker appends the live data of the oldest span again, and
//! then calls `drop_spans_before`.
//!
//! Lock order: `allocator`, the group commit queue, `space`. The leader of a batch holds `writer`
//! during I/O and then locks `space` or the segment list, but never `allocator`.
#![allow(missing_docs)]

mod adaptive_spin;
mod allocator;
mod disk;
mod errors;
mod format;
mod group_commit;
mod inspector;
mod reader;
mod recovery;
mod segments;
mod space;
mod writer;

/// The primitives of `group_commit`. Its test substitutes those of a model checker.
mod sync {
    pub use std::sync::atomic::{AtomicU64, Ordering};
    pub use std::sync::{Condvar, Mutex, MutexGuard};

    pub use super::adaptive_spin::AdaptiveSpin;
}

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;
use std::{io, mem};

use once_cell::sync::OnceCell;

use self::allocator::{Allocator, AllocatorState};
use self::disk::{AlignedBuffer, round_up_to_block};
pub use self::disk::{BLOCK_BYTES, Directory, Disk, File, Mapping, MemoryDisk};
pub(crate) use self::errors::*;
pub use self::errors::{Fault, InsufficientSpace, WriteError};
pub(crate) use self::format::*;
pub use self::format::{Blob, FileHeader, Location, MANIFEST, Position, Record};
pub use self::group_commit::BatchNumber;
use self::group_commit::{GroupCommit, Stopped};
pub use self::inspector::{InspectionReport, Inspector, Progress};
pub(crate) use self::reader::coalesce_reads;
use self::reader::{CORRUPT_BLOB, LogReader};
pub use self::recovery::ReplayedRecord;
use self::segments::{Segment, Segments};
pub use self::space::{COMPACTION_BATCH_BYTES, Geometry, WriteClass};
use self::space::{Space, Span};
use self::writer::{Batch, BatchWriter};
use crate::error::{Error, ErrorKind, Result};
use crate::sys::sync::Mutex;

pub struct Journal {
    geometry: Geometry,
    segments: Segments,
    group_commit: GroupCommit<Batch>,
    writer: Mutex<BatchWriter>,
    read_buffer: Mutex<AlignedBuffer>,
    space: Mutex<Space>,
    /// Serializes every change to the manifest and to the set of files.
    allocator: Mutex<AllocatorState>,
    /// The indexes of complete spans that have not been saved to a file yet.
    unsaved_indexes: Mutex<Vec<SegmentIndex>>,
    durable_end: AtomicU64,
    last_batch_bytes: AtomicU64,
    compacted_bytes: AtomicU64,
    /// Set once the journal has failed or closed.
    stop_reason: OnceCell<Error>,
    maintenance_waker: Waker,
}

pub struct AppendedRecord {
    pub position: Position,
    pub blobs: Vec<Location>,
    pub batch_number: BatchNumber,
}

impl Journal {
    /// Opens or creates the store on `disk`, and calls `replay` with each record in log order.
    /// `maintenance_waker` is woken when `preallocate_space` has work, and when the journal stops.
    pub fn open(
        disk: Arc<dyn Disk>,
        geometry: Geometry,
        maintenance_waker: Waker,
        replay: recovery::ReplayCallback<'_>,
    ) -> Result<Self> {
        let log = recovery::recover_log(disk, replay)?;
        let (segments, durable_end) = (log.segments, log.open_index.end);
        let mut watermark = Watermark::open(&*segments.disk, segments.header);
        watermark.set_position(durable_end);
        let spans = log.span_starts.into_iter().map(|start| segments.get_span(start)).collect();
        let allocated_end = log.manifest.extent.end;
        let journal = Self {
            geometry,
            segments,
            group_commit: GroupCommit::new(Batch::new(durable_end)),
            writer: Mutex::new(BatchWriter::new(watermark, log.open_index)),
            read_buffer: Mutex::default(),
            space: Mutex::new(Space { geometry, spans, allocated_end, max_compaction_bytes: 0 }),
            allocator: Mutex::new(AllocatorState { manifest: log.manifest, has_orphans: false }),
            unsaved_indexes: Mutex::new(log.rebuilt_indexes),
            durable_end: AtomicU64::new(durable_end),
            last_batch_bytes: AtomicU64::new(0),
            compacted_bytes: AtomicU64::new(0),
            stop_reason: OnceCell::new(),
            maintenance_waker,
        };
        journal.update_reserve();
        Allocator::lock(&journal).recycle_orphans(log.orphan_segments)?;
        Ok(journal)
    }

    /// Adds `record` to the open batch, without I/O. `write_class` limits its use of the reserve.
    pub fn append_record(
        &self,
        record: Record,
        write_class: WriteClass,
    ) -> Result<AppendedRecord, InsufficientSpace> {
        let (record_bytes, mut blobs) = (record.size_bytes, Vec::with_capacity(record.blobs.len()));
        let (position, batch_number) = self.group_commit.with_open_batch(|batch| {
            let space = self.space.lock();
            if space.compute_required_end(batch, record_bytes, write_class) > space.allocated_end {
                return Err(InsufficientSpace { record_bytes, write_class });
            }
            let position = batch.start + batch.size_bytes;
            decode_head(position, &record.head, &mut blobs)
                .expect("`Record::new` encodes a valid head");
            if write_class == WriteClass::Compaction {
                self.compacted_bytes.fetch_add(record_bytes, Ordering::Relaxed);
            }
            batch.size_bytes += record_bytes;
            batch.records.push(record);
            Ok(position)
        });
        Ok(AppendedRecord { position: position?, blobs, batch_number })
    }

    /// Returns the number of the batch that contains the last appended record.
    pub fn get_latest_batch(&self) -> BatchNumber {
        self.group_commit.with_open_batch(|_| ()).1
    }

    pub fn get_durable_batch(&self) -> BatchNumber {
        self.group_commit.get_durable_batch()
    }

    /// Blocks until `batch_number` is durable. After an error, its records may or may not be.
    pub fn wait_until_durable(&self, batch_number: BatchNumber) -> Result<()> {
        let write = |batch| {
            let result =
                self.check_running().and_then(|()| self.stop_on_error(self.write_batch(&batch)));
            result.map_err(|_| Stopped)
        };
        let result = self.group_commit.wait_until_durable(batch_number, write);
        result.map_err(|Stopped| self.stop(create_panic_error()))
    }

    /// Blocks until every appended record is durable.
    pub fn flush(&self) -> Result<()> {
        self.wait_until_durable(self.get_latest_batch())
    }

    fn write_batch(&self, batch: &Batch) -> Result<()> {
        let (mut writer, end) = (self.writer.lock(), batch.get_end());
        writer.write_batch(&self.segments, batch)?;
        self.durable_end.store(end, Ordering::Release);
        self.last_batch_bytes.store(batch.size_bytes, Ordering::Relaxed);
        let segment = self.segments.get_segment(writer.index.start)?;
        // Free space can run out anywhere in a segment, so wake preallocation after each quarter.
        let quarter_bytes = segment.get_size_bytes() / 4;
        if end >= segment.range.end {
            let index = mem::replace(&mut writer.index, SegmentIndex::new(end));
            self.unsaved_indexes.lock().push(index);
            self.segments.close_files_before(end);
            let span = self.segments.get_span(end);
            self.space.lock().spans.push_back(span);
            self.update_reserve();
            self.maintenance_waker.wake_by_ref();
        } else if batch.start / quarter_bytes != end / quarter_bytes {
            self.maintenance_waker.wake_by_ref();
        }
        Ok(())
    }

    /// Reads the first blob of `locations`, and the following blobs that the same disk read covers.
    /// Returns no blob if compaction has dropped the span of the first.
    pub fn read_blobs(&self, locations: &[Location]) -> Result<Vec<Blob>> {
        let locations = coalesce_reads(locations.iter().copied());
        let limit = locations.last().map_or(0, |last| last.get_end());
        if limit > self.get_durable_end() {
            self.flush()?;
        }
        let mut reader = LogReader::new(&self.segments, limit);
        reader.swap_buffer(&mut self.read_buffer.lock());
        let mut blobs = Vec::with_capacity(locations.len());
        for location in locations {
            let create_error = || self.create_corruption_error(location.position, CORRUPT_BLOB);
            match reader.read_blob(location).and_then(|blob| blob.ok_or_else(create_error)) {
                Ok(blob) => blobs.push(blob.into()),
                Err(error) if blobs.is_empty() && location.position >= self.get_start() => {
                    return self.check_running().and(Err(error));
                }
                Err(_) => break,
            }
        }
        reader.swap_buffer(&mut self.read_buffer.lock());
        Ok(blobs)
    }

    /// Returns a `Damaged` error with the file and offset of `position`, followed by `description`.
    pub fn create_corruption_error(&self, position: Position, description: &str) -> Error {
        self.segments.create_corruption_error(position, description)
    }

    /// Allocates the segments that the failed append `request` needs.
    pub fn allocate_space(&self, request: InsufficientSpace) -> Result<()> {
        Allocator::lock(self).extend_log(request.record_bytes, request.write_class, 0)
    }

    /// Saves segment indexes, and allocates a segment ahead of commits. Ignores a full disk.
    pub fn preallocate_space(&self) -> Result<()> {
        Allocator::lock(self).preallocate_space()
    }

    /// Drops the spans that end at or before `position`, and returns whether there were any. The
    /// caller must have appended their live data again.
    pub fn drop_spans_before(&self, position: Position) -> Result<bool> {
        let starts: Vec<_> = self.space.lock().spans.iter().map(|span| span.start).collect();
        let span_count = starts[1..].partition_point(|start| *start <= position);
        if span_count > 0 {
            self.flush()?;
            Allocator::lock(self).drop_spans(&starts[..span_count], starts[span_count])?;
        }
        Ok(span_count > 0)
    }

    fn update_reserve(&self) {
        let max_segment_bytes = self.segments.list.lock().iter().map(Segment::get_size_bytes).max();
        self.space.lock().update_reserve(max_segment_bytes.unwrap_or(0));
    }

    /// Runs `populate`, which appends to a new store. The store opens only after that succeeds.
    pub fn populate_atomically(&self, populate: impl FnOnce() -> Result<()>) -> Result<()> {
        Manifest::set_published(self.get_disk(), false)?;
        populate().and_then(|()| self.flush())?;
        Manifest::set_published(self.get_disk(), true)
    }

    /// Copies every appended record to `target`; the caller must not drop spans concurrently. The
    /// manifest is written last, so that an interrupted copy cannot be opened.
    pub fn copy_to(&self, target: &dyn Disk) -> Result<()> {
        self.flush()?;
        let (start, durable_end) = (self.get_start(), self.get_durable_end());
        let end = self.segments.copy_range(start..durable_end, target)?;
        Manifest::create(target, self.get_file_header(), Extent { start, durable_end, end })
            .map(drop)
    }

    /// Returns the positions of the oldest span, or `None` if it is still being written.
    pub fn get_oldest_span(&self) -> Option<Range<Position>> {
        let space = self.space.lock();
        Some(space.get_start()..space.spans.get(1)?.start)
    }

    fn get_start(&self) -> Position {
        self.space.lock().get_start()
    }

    /// Returns the position after the last durable batch.
    pub fn get_durable_end(&self) -> Position {
        self.durable_end.load(Ordering::Acquire)
    }

    /// Returns the length of the durable log, including garbage.
    pub fn get_log_bytes(&self) -> u64 {
        let start = self.get_start();
        self.get_durable_end() - start
    }

    /// Returns the bytes appended with `WriteClass::Compaction` since [`Journal::open`].
    pub fn get_compacted_bytes(&self) -> u64 {
        self.compacted_bytes.load(Ordering::Relaxed)
    }

    /// Returns the allocated bytes after the end of the durable log.
    pub fn get_free_bytes(&self) -> u64 {
        let durable_end = self.get_durable_end();
        self.space.lock().allocated_end - durable_end
    }

    pub fn compute_total_bytes(&self) -> Result<u64> {
        let files = self.get_disk().list_files().with_io_context("list", self.get_disk(), "")?;
        Ok(files.iter().map(|(_, size_bytes)| size_bytes).sum())
    }

    pub fn geometry(&self) -> Geometry {
        self.geometry
    }

    /// Returns the disk, on which the broker keeps its side files.
    pub fn get_disk(&self) -> &dyn Disk {
        &*self.segments.disk
    }

    pub fn get_file_header(&self) -> FileHeader {
        self.segments.header
    }

    /// Fails with the stop reason if the journal has failed or closed.
    pub fn check_running(&self) -> Result<()> {
        self.stop_reason.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Stops the journal if its files were removed or its ownership was revoked.
    pub fn verify_files(&self) -> Result<()> {
        let result = self.get_disk().verify_files();
        self.stop_on_error(result.with_io_context("verify the files in", self.get_disk(), ""))
    }

    /// Makes all later calls fail with `reason`, unless already stopped. Returns the first reason.
    pub fn stop(&self, reason: Error) -> Error {
        let first_reason = self.stop_reason.get_or_init(|| {
            if reason.kind() == ErrorKind::StoreFailed {
                log::error!("{reason}");
            }
            reason
        });
        self.maintenance_waker.wake_by_ref();
        first_reason.clone()
    }

    /// Stops the journal if `result` is an error. After a failed write or sync the contents of the
    /// disk are unknown, so a retry is unsafe.
    fn stop_on_error(&self, result: Result<()>) -> Result<()> {
        let Err(source) = result.map_err(io::Error::other) else { return Ok(()) };
        Err(self.stop(ErrorKind::StoreFailed.with_source("the store has failed", source)))
    }

    /// Flushes the log unless the journal has failed, releases the disk and closes all files.
    pub fn close(&self) {
        let _ = self.flush();
        let mut allocator = Allocator::lock(self);
        if allocator.update_manifest(|_| ()).is_ok() {
            allocator.save_indexes();
        }
        self.stop(ErrorKind::Closed.because("the store is closed"));
        self.group_commit.stop();
        self.get_disk().release();
        allocator.state.manifest.close_file();
        drop(allocator);
        self.segments.close_files_before(Position::MAX);
        self.writer.lock().watermark.close_file();
    }
}
