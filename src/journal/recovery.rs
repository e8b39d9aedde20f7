//! Opens a store: lists its files, replays its records, and finds the end of the log.
//!
//! Replay stops at the first batch that fails a checksum, and classifies that batch:
//!
//! | Condition | Result |
//! |---|---|
//! | the manifest or the watermark shows that the batch was durable | corruption: fail |
//! | a valid batch header follows the batch | corruption: fail |
//! | neither | an unacknowledged torn write: the log ends before the batch |
//!
//! No file is modified until the whole log has passed its checksums.

use std::sync::Arc;

use super::{
    AlignedBuffer, BLOCK_BYTES, Disk, Extent, Fault, FileHeader, IoContext, Location, LogReader,
    MANIFEST, Manifest, Position, Segment, SegmentIndex, Segments, Watermark, decode_head,
};
use crate::error::Result;
use crate::message::codec::Malformed;

/// The fault description of a record that passes its checksum but cannot be decoded or applied.
pub const MALFORMED_RECORD: &str = "has a malformed record";

pub struct ReplayedRecord<'a> {
    pub position: Position,
    pub operations: &'a [u8],
    pub blobs: &'a [Location],
}

pub type ReplayCallback<'a> = &'a mut dyn FnMut(ReplayedRecord<'_>) -> Result<(), Malformed>;

pub struct RecoveredLog {
    pub manifest: Manifest,
    pub segments: Segments,
    pub span_starts: Vec<Position>,
    /// The index of the last span, which is still being written.
    pub open_index: SegmentIndex,
    /// The indexes whose files were missing or corrupt.
    pub rebuilt_indexes: Vec<SegmentIndex>,
    /// The segments outside the manifest, whose creation, recycling or removal was interrupted.
    pub orphan_segments: Vec<Segment>,
}

pub fn recover_log(disk: Arc<dyn Disk>, replay: ReplayCallback<'_>) -> Result<RecoveredLog> {
    let (shared_disk, disk) = (disk.clone(), &*disk);
    let files = disk.list_files().with_io_context("list", disk, "")?;
    let mut orphan_segments: Vec<_> = Segment::filter_files(&files).collect();
    let create_error = |description| Fault::new(MANIFEST, 0, description).into_error(disk);
    let manifest = if files.iter().any(|(name, _)| name == MANIFEST) {
        // The previous owner may have crashed between a write and its sync.
        let result = disk.open_file(MANIFEST).and_then(|file| file.sync());
        result.with_io_context("sync", disk, MANIFEST)?;
        Manifest::read(disk)?.ok_or_else(|| create_error("fails both checksums"))?
    } else if orphan_segments.is_empty() {
        Manifest::create(disk, FileHeader::with_random_id(), Extent::default())?
    } else {
        return Err(create_error("is missing"));
    };
    let extent = manifest.extent;
    let segments = Segments::new(shared_disk, manifest.header, extent, &mut orphan_segments);
    if let Some((_, fault)) = segments.find_faults(extent)?.into_iter().next() {
        return Err(fault.into_error(disk));
    }
    segments.open_for_writing(extent.durable_end)?;
    let mut log = RecoveredLog {
        manifest,
        segments,
        span_starts: vec![extent.start],
        open_index: SegmentIndex::new(extent.start),
        rebuilt_indexes: Vec::new(),
        orphan_segments,
    };
    log.replay_records(replay)?;

    // The previous owner may have crashed before it synced the manifest's directory entry.
    disk.sync_directory().with_io_context("sync", disk, "")?;
    log.manifest.repair_stale_copy(disk)?;
    // Erase the header of a torn batch, since a torn retry of the same records could complete it.
    let end = log.open_index.end;
    if LogReader::new(&log.segments, extent.end).read_header(end)?.is_some() {
        log.segments.write_durably(&AlignedBuffer::new(BLOCK_BYTES), end)?;
    }
    log.segments.close_files_before(end);
    for (start, _) in SegmentIndex::filter_files(&files) {
        if log.span_starts.binary_search(&start).is_err() {
            let name = SegmentIndex::format_name(start);
            disk.remove_file(&name).with_io_context("remove", disk, &name)?;
        }
    }
    Ok(log)
}

impl RecoveredLog {
    fn replay_records(&mut self, replay: ReplayCallback<'_>) -> Result<()> {
        let (segments, extent) = (&self.segments, self.manifest.extent);
        let (disk, mut reader) = (&*segments.disk, LogReader::new(segments, extent.end));
        let fault_position = loop {
            let start = self.open_index.start;
            let saved_index = SegmentIndex::load(disk, segments.header, start);
            let (is_saved, mut fault_position) = (saved_index.is_some(), None);
            let mut index = saved_index.unwrap_or_else(|| SegmentIndex::new(start));
            if index.end > extent.end {
                let name = SegmentIndex::format_name(start);
                return Err(Fault::new(&name, 0, "ends after the last segment").into_error(disk));
            } else if start == extent.end {
                break start;
            } else if !is_saved {
                let segment_end = segments.get_segment(start)?.range.end;
                while fault_position.is_none() && index.end < segment_end {
                    fault_position = reader.scan_batch(&mut index)?;
                }
            }
            if let Some(position) = replay_span(&index, replay).find_map(Result::err) {
                return Err(segments.create_corruption_error(position, MALFORMED_RECORD));
            }
            if let Some(position) = fault_position {
                self.open_index = index;
                break position;
            }
            self.span_starts.push(index.end);
            self.open_index = SegmentIndex::new(index.end);
            self.rebuilt_indexes.extend((!is_saved).then_some(index));
        };
        let end = self.open_index.end;
        let durable_end = extent.durable_end.max(Watermark::read_position(disk, segments.header));
        if end < durable_end || reader.find_next_header(end..extent.end)?.is_some() {
            return Err(segments.create_corruption_error(fault_position, "fails its checksum"));
        }
        Ok(())
    }
}

/// Returns an iterator that calls `replay` with each record of `index`. An error item is the
/// position of a malformed record.
pub fn replay_span(
    index: &SegmentIndex,
    replay: ReplayCallback<'_>,
) -> impl Iterator<Item = Result<(), Position>> {
    let mut blobs = Vec::new();
    index.iter_records().map(move |record| {
        let (position, head) = record.map_err(|_| index.start)?;
        let operations = decode_head(position, head, &mut blobs).map_err(|_| position)?;
        if blobs.last().is_some_and(|last| last.get_end() > index.end) {
            return Err(position);
        }
        replay(ReplayedRecord { position, operations, blobs: &blobs }).map_err(|_| position)
    })
}
