//! Reads a whole log that may be corrupt or in use, without modifying it, for check and salvage.
//!
//! Where recovery would fail, the inspector records the fault and continues: from the segment index
//! if there is one, and otherwise at the next valid record or batch.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::recovery::{MALFORMED_RECORD, ReplayCallback, replay_span};
use super::{
    BATCH_HEADER_BYTES, BLOCK_BYTES, BatchHeader, Blob, CORRUPT_BLOB, Disk, Extent, Fault,
    FileHeader, IoContext, Location, LogReader, MANIFEST, Manifest, Position, Segment,
    SegmentIndex, Segments, Watermark, round_up_to_block,
};
use crate::error::{ErrorKind, Result};

/// The progress of a check or salvage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The bytes processed so far.
    pub done_bytes: u64,
    /// The current estimate of the bytes to process.
    pub total_bytes: u64,
}

#[derive(Default)]
pub struct InspectionReport {
    /// Corruption of acknowledged data, each with the log position that it affects.
    pub faults: Vec<(Position, Fault)>,
    /// Corruption that the next recovery repairs.
    pub repairable: Vec<Fault>,
    /// The positions of unreadable records that are in no segment index.
    pub lost_records: Vec<(Position, Fault)>,
    pub record_count: u64,
    pub log_bytes: u64,
}

/// A read-only view of a store whose files may be missing or corrupt.
pub struct Inspector {
    segments: Segments,
    extent: Extent,
    /// The ranges of `extent` that no segment file contains.
    gaps: Vec<Range<Position>>,
    /// The sorted start positions of the spans that have an index file.
    indexed_spans: Vec<Position>,
    has_manifest: bool,
}

impl Inspector {
    /// Lists the files on `disk`, and adds the faults of the manifest and segments to `report`.
    pub fn open(disk: Arc<dyn Disk>, report: &mut InspectionReport) -> Result<Self> {
        // Read the watermark, the manifest and the file list in this order, so that they are
        // consistent even if the store is running.
        let watermark =
            Manifest::read(&*disk)?.map_or(0, |it| Watermark::read_position(&*disk, it.header));
        let manifest = Manifest::read(&*disk)?;
        let files = disk.list_files().with_io_context("list", &*disk, "")?;
        let mut candidates: Vec<_> = Segment::filter_files(&files).collect();
        let (header, mut extent) = if let Some(manifest) = &manifest {
            let create_fault = |offset| Fault::new(MANIFEST, offset, "has a stale or corrupt copy");
            report.repairable.extend(manifest.stale_offset.map(create_fault));
            (manifest.header, manifest.extent)
        } else {
            let fault = Fault::new(MANIFEST, 0, "is missing or fails both checksums");
            report.faults.push((Position::MAX, fault));
            infer_manifest(&*disk, &candidates)?
        };
        extent.durable_end = extent.durable_end.max(watermark);
        let segments = Segments::new(disk, header, extent, &mut candidates);
        report.faults.extend(segments.find_faults(extent)?);
        let mut indexed_spans: Vec<_> = SegmentIndex::filter_files(&files).map(|it| it.0).collect();
        indexed_spans.sort_unstable();
        let gaps = segments.fill_gaps(extent);
        Ok(Self { segments, extent, gaps, indexed_spans, has_manifest: manifest.is_some() })
    }

    /// Verifies the log, adds its faults to `report`, and calls `replay` with each valid record.
    pub fn scan_log(
        &self,
        report: &mut InspectionReport,
        replay: ReplayCallback<'_>,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        let Extent { start, durable_end, end } = self.extent;
        let files_end = self.gaps.last().filter(|gap| gap.end == end).map_or(end, |gap| gap.start);
        let reader = LogReader::new_lenient(&self.segments, files_end);
        let (mut scan, mut next) = (LogScan { inspector: self, reader, report }, Some(start));
        if !self.has_manifest && scan.reader.read_header(start)?.is_none() {
            // The first segment may begin with the tail of a batch.
            next = scan.find_batch(start, None)?;
        }
        while let Some(span_start) = next.filter(|span_start| *span_start < end) {
            next = scan.scan_span(span_start, replay)?;
            let done_bytes = scan.report.log_bytes;
            on_progress(Progress { done_bytes, total_bytes: done_bytes.max(durable_end - start) });
        }
        // Spans that a running store has dropped during the scan are not corrupt.
        if let Some(manifest) = Manifest::read(&*self.segments.disk)? {
            report.faults.retain(|(position, _)| *position >= manifest.extent.start);
        }
        Ok(())
    }

    /// Returns a function that reads a blob, or `None` if it is corrupt. Log order is fastest.
    pub fn create_blob_reader(&self) -> impl FnMut(Location) -> Option<Blob> {
        let mut reader = LogReader::new_lenient(&self.segments, self.extent.end);
        move |location| {
            let overlaps = |gap: &Range<Position>| {
                gap.start < location.get_end() && location.position < gap.end
            };
            if location.position < self.extent.start || self.gaps.iter().any(overlaps) {
                return None;
            }
            Some(reader.read_blob(location).ok()??.into())
        }
    }

    pub fn create_fault(&self, position: Position, description: &str) -> Fault {
        self.segments.create_fault(position, description)
    }

    /// Returns the end of the last segment.
    pub fn get_end(&self) -> Position {
        self.extent.end
    }

    /// Creates an empty store on `target`, whose log starts at the end of this log.
    pub fn create_successor(&self, target: &dyn Disk) -> Result<()> {
        let end = self.extent.end;
        let extent = Extent { start: end, durable_end: end, end };
        Manifest::create(target, FileHeader::with_random_id(), extent).map(drop)
    }

    fn is_in_gap(&self, position: Position) -> bool {
        self.gaps.iter().any(|gap| gap.contains(&position))
    }
}

/// Returns the header that accepts most of `segments`, and the extent that they cover.
fn infer_manifest(disk: &dyn Disk, segments: &[Segment]) -> Result<(FileHeader, Extent)> {
    let mut headers = Vec::new();
    for segment in segments {
        headers.extend(segment.read_header(disk)?);
    }
    let count_accepted =
        |it: &&FileHeader| headers.iter().filter(|&&other| it.accepts_segment(other)).count();
    let Some(&header) = headers.iter().max_by_key(count_accepted) else {
        let message = format!("there is no store in {}", disk.format_path(""));
        return Err(ErrorKind::InvalidArgument.because(message));
    };
    let start = segments.iter().map(|segment| segment.range.start).min().unwrap_or(0);
    let end = segments.iter().map(|segment| segment.range.end).max().map_or(0, round_up_to_block);
    let durable_end = Watermark::read_position(disk, header).max(start);
    Ok((header, Extent { start, durable_end, end }))
}

/// The state of one `Inspector::scan_log` call.
struct LogScan<'a> {
    inspector: &'a Inspector,
    reader: LogReader<'a>,
    report: &'a mut InspectionReport,
}

impl LogScan<'_> {
    /// Verifies and replays the span at `start`. Returns the start of the next span, if any.
    fn scan_span(
        &mut self,
        start: Position,
        replay: ReplayCallback<'_>,
    ) -> Result<Option<Position>> {
        let Inspector { segments, extent, indexed_spans, .. } = self.inspector;
        let saved = SegmentIndex::load(&*segments.disk, segments.header, start)
            .filter(|index| index.end <= extent.end);
        let saved_end = saved.as_ref().map(|index| index.end);
        let limit = saved_end.unwrap_or(segments.get_segment(start)?.range.end);
        let (mut scanned, mut has_more) = (SegmentIndex::new(start), true);
        let previous_lost_count = self.report.lost_records.len();
        while has_more && scanned.end < limit {
            has_more = self.scan_batch(&mut scanned, saved_end)?;
        }
        let is_complete = self.report.lost_records.len() == previous_lost_count;
        let create_fault = |text| Fault::new(&SegmentIndex::format_name(start), 0, text);
        let index = match saved {
            Some(saved) if is_complete && saved != scanned => {
                let fault = create_fault("does not match its segment: delete this index file");
                self.report.faults.push((start, fault));
                scanned
            }
            Some(saved) => {
                self.report.lost_records.truncate(previous_lost_count);
                saved
            }
            None if indexed_spans.contains(&start) => {
                self.report.repairable.push(create_fault("fails its checksum"));
                scanned
            }
            None => scanned,
        };
        for result in replay_span(&index, replay) {
            match result {
                Ok(()) => self.report.record_count += 1,
                Err(position) => self.report_lost_record(position, MALFORMED_RECORD),
            }
        }
        self.report.log_bytes = index.end - extent.start;
        Ok(has_more.then_some(index.end))
    }

    /// Adds the valid records of the batch at `index.end` to `index`, and returns whether the log
    /// continues. `span_end` is known if the span has a saved index.
    fn scan_batch(&mut self, index: &mut SegmentIndex, span_end: Option<Position>) -> Result<bool> {
        let (start, Extent { durable_end, end, .. }) = (index.end, self.inspector.extent);
        let Some(fault_position) = self.reader.scan_batch(index)? else { return Ok(true) };
        let next_batch = self.find_batch(start, span_end)?;
        if start >= durable_end {
            if next_batch.is_none() {
                // The batch is a torn write, unless the file with its remainder is missing.
                if self.inspector.is_in_gap(fault_position) {
                    self.report_lost_record(fault_position, "");
                }
                return Ok(false);
            }
            // A running store may have written the batch after it was buffered.
            self.reader.invalidate_buffer();
            if self.reader.scan_batch(index)?.is_none() {
                return Ok(true);
            }
        }
        index.end = match self.reader.read_header(start)? {
            Some(header) => self.scan_records(header, index)?,
            None => {
                self.report_lost_record(start, "has a batch header that fails its checksum");
                next_batch.unwrap_or(durable_end.clamp(start, end))
            }
        };
        Ok(next_batch.is_some() || index.end < durable_end.min(end))
    }

    /// Adds each record of the corrupt `batch` that has a valid head to `index`. Returns its end.
    fn scan_records(&mut self, batch: BatchHeader, index: &mut SegmentIndex) -> Result<Position> {
        let end = batch.position + batch.size_bytes;
        let mut next = Some(batch.position + BATCH_HEADER_BYTES);
        while let Some(position) = next.filter(|position| *position < end) {
            let record = self.reader.scan_record(batch, position, index)?;
            if record.has_valid_head {
                record.corrupt_blobs.iter().for_each(|blob| self.report_fault(*blob, CORRUPT_BLOB));
            } else {
                self.report_lost_record(position, "has a record that fails its checksum");
            }
            next = record.end;
        }
        Ok(round_up_to_block(end))
    }

    /// Returns the first position after `start` that has a valid batch header or starts a span.
    /// `end` is the end of the current span, if that is known.
    fn find_batch(&mut self, start: Position, end: Option<Position>) -> Result<Option<Position>> {
        let Inspector { indexed_spans, extent, .. } = self.inspector;
        let next_span =
            indexed_spans.iter().find(|it| (start + BLOCK_BYTES..extent.end).contains(it));
        let end = end.or(next_span.copied());
        Ok(self.reader.find_next_header(start..end.unwrap_or(Position::MAX))?.or(end))
    }

    /// Adds a fault at `position`, unless that is in a gap, which `Inspector::open` has reported.
    fn report_fault(&mut self, position: Position, description: &str) {
        if !self.inspector.is_in_gap(position) {
            self.report.faults.push((position, self.inspector.create_fault(position, description)));
        }
    }

    fn report_lost_record(&mut self, position: Position, description: &str) {
        self.report_fault(position, description);
        let text = if self.inspector.is_in_gap(position) { "is missing" } else { description };
        self.report.lost_records.push((position, self.inspector.create_fault(position, text)));
    }
}
