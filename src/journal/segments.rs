//! The segment files of the log, addressed as one contiguous range of positions.

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::{
    AlignedBuffer, BLOCK_BYTES, Disk, Extent, Fault, File, FileHeader, IoContext, Position,
    SUPPORTED_VERSIONS, Span, format_file_name, is_block_position, parse_file_name,
    round_up_to_block,
};
use crate::error::{Error, Result};
use crate::sys::sync::Mutex;

const MAGIC: &[u8; 8] = b"xamq-log";
const SUFFIX: &str = ".segment";
const COPY_BUFFER_BYTES: u64 = 1 << 20;

/// One segment file: a header block, followed by the log positions in `range`.
#[derive(Clone)]
pub struct Segment {
    pub range: Range<Position>,
    /// Open while the segment may be written, so that a commit never needs a new descriptor.
    file: Option<Arc<dyn File>>,
}

impl Segment {
    /// Returns the segment in the file `name` of `file_bytes`, if `name` is that of a segment.
    pub fn from_file(name: &str, file_bytes: u64) -> Option<Self> {
        let start = parse_file_name(name, SUFFIX)?;
        let range = start..start.checked_add(file_bytes.saturating_sub(BLOCK_BYTES))?;
        Some(Self { range, file: None })
    }

    /// Returns the segments among `files`, a result of [`Disk::list_files`].
    pub fn filter_files(files: &[(String, u64)]) -> impl Iterator<Item = Self> {
        files.iter().filter_map(|(name, file_bytes)| Self::from_file(name, *file_bytes))
    }

    /// Creates and syncs the file, but not its directory entry. With `zeroing_bytes`, fills it in
    /// writes of that size, so that commits do not pay for the conversion of unwritten extents.
    pub fn create(
        disk: &dyn Disk,
        header: FileHeader,
        range: Range<Position>,
        zeroing_bytes: Option<u64>,
    ) -> Result<Self> {
        let name = format_file_name(range.start, SUFFIX);
        let file_bytes = BLOCK_BYTES + range.end - range.start;
        let create_file = || {
            let file = disk.create_file(&name, file_bytes)?;
            file.write(&AlignedBuffer::from_prefix(&header.encode(MAGIC)), 0)?;
            if let Some(write_bytes) = zeroing_bytes {
                let zeros =
                    AlignedBuffer::allocate_for_writing(write_bytes.min(file_bytes), file_bytes);
                for offset in (BLOCK_BYTES..file_bytes).step_by(zeros.len()) {
                    file.write(&zeros[..zeros.len().min((file_bytes - offset) as usize)], offset)?;
                }
            }
            file.sync().map(|()| file)
        };
        let file = create_file().inspect_err(|_| _ = disk.remove_file(&name));
        Ok(Self { range, file: Some(file.with_io_context("create", disk, &name)?) })
    }

    pub fn format_name(&self) -> String {
        format_file_name(self.range.start, SUFFIX)
    }

    pub fn get_size_bytes(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn get_file_offset(&self, position: Position) -> u64 {
        BLOCK_BYTES + position - self.range.start
    }

    /// Renames the file, which is no longer part of the log, to a segment that begins at `start`.
    pub fn recycle_file(&self, disk: &dyn Disk, start: Position) -> Result<Self> {
        let (name, file) = (self.format_name(), Some(self.open_file(disk)?));
        let recycled = Self { range: start..start + self.get_size_bytes(), file };
        disk.rename_file(&name, &recycled.format_name()).with_io_context("rename", disk, &name)?;
        Ok(recycled)
    }

    pub fn remove_file(&self, disk: &dyn Disk) -> Result<()> {
        disk.remove_file(&self.format_name()).with_io_context("remove", disk, &self.format_name())
    }

    fn open_file(&self, disk: &dyn Disk) -> Result<Arc<dyn File>> {
        if let Some(file) = &self.file {
            return Ok(file.clone());
        }
        disk.open_file(&self.format_name()).with_io_context("open", disk, &self.format_name())
    }

    fn open_synced_file(&self, disk: &dyn Disk) -> Result<Arc<dyn File>> {
        let file = self.open_file(disk)?;
        file.sync().with_io_context("sync", disk, &self.format_name()).map(|()| file)
    }

    /// Syncs a file whose creation may have been interrupted, and returns whether it is a valid
    /// segment of the store with `header`.
    pub fn validate_orphan(&self, disk: &dyn Disk, header: FileHeader) -> Result<bool> {
        self.open_synced_file(disk)?;
        let has_whole_blocks = !self.range.is_empty() && is_block_position(self.range.end);
        Ok(has_whole_blocks && self.read_header(disk)?.is_some_and(|it| header.accepts_segment(it)))
    }

    /// Returns the file's header, or `None` if it is missing, corrupt or of an unsupported version.
    pub fn read_header(&self, disk: &dyn Disk) -> Result<Option<FileHeader>> {
        use io::ErrorKind::{NotFound, UnexpectedEof};
        let (name, mut block) = (self.format_name(), AlignedBuffer::new(BLOCK_BYTES));
        match disk.open_file(&name).and_then(|file| file.read(&mut block, 0)) {
            Err(error) if matches!(error.kind(), NotFound | UnexpectedEof) => return Ok(None),
            result => result.with_io_context("read", disk, &name)?,
        }
        let header = FileHeader::decode(&block, MAGIC);
        Ok(header.filter(|header| SUPPORTED_VERSIONS.contains(&header.format_version)))
    }
}

/// The segments of one store, sorted by position and contiguous.
pub struct Segments {
    pub disk: Arc<dyn Disk>,
    pub header: FileHeader,
    pub list: Mutex<VecDeque<Segment>>,
}

impl Segments {
    /// Moves the segments that should cover `extent` out of `candidates`, which keeps the orphans.
    pub fn new(
        disk: Arc<dyn Disk>,
        header: FileHeader,
        extent: Extent,
        candidates: &mut Vec<Segment>,
    ) -> Self {
        candidates.sort_by_key(|segment| segment.range.start);
        let count_before = |end: Position| candidates.partition_point(|it| it.range.start < end);
        let indexes = match extent.start < extent.end {
            true => count_before(extent.start + 1).saturating_sub(1)..count_before(extent.end),
            false => 0..0,
        };
        Self { disk, header, list: Mutex::new(candidates.drain(indexes).collect()) }
    }

    /// Returns a fault for each file that is missing, has the wrong size or has an invalid header,
    /// with the last position that the file should contain.
    pub fn find_faults(&self, extent: Extent) -> Result<Vec<(Position, Fault)>> {
        let (list, mut faults) = (self.list.lock(), Vec::new());
        let mut starts = list.iter().map(|it| it.range.start).chain([extent.end]);
        if let Some(first) = starts.next().filter(|first| *first > extent.start) {
            let name = format_file_name(first, SUFFIX);
            faults.push((first - 1, Fault::new(&name, 0, "follows a segment that is missing")));
        }
        for (segment, next) in list.iter().zip(starts) {
            let (name, end) = (segment.format_name(), segment.range.end);
            let mut add_fault =
                |offset, text: &str| faults.push((next - 1, Fault::new(&name, offset, text)));
            if end != next {
                let mut text = format!("ends; expected {} bytes", segment.get_file_offset(next));
                if end < next && is_block_position(end) {
                    text += &format!(", unless {} is missing", format_file_name(end, SUFFIX));
                }
                add_fault(segment.get_file_offset(end), &text);
            }
            if !segment.read_header(&*self.disk)?.is_some_and(|it| self.header.accepts_segment(it))
            {
                add_fault(0, "has a corrupt header or the id of another store");
            }
        }
        Ok(faults)
    }

    /// Inserts a placeholder segment for each range of `extent` without a file. Returns the gaps.
    pub fn fill_gaps(&self, extent: Extent) -> Vec<Range<Position>> {
        let (mut list, mut gaps, mut next) = (self.list.lock(), Vec::new(), extent.end);
        for segment in list.iter_mut().rev() {
            segment.range.end = round_up_to_block(segment.range.end).min(next);
            gaps.push(segment.range.end..next);
            next = segment.range.start;
        }
        gaps.push(extent.start..next);
        gaps.retain(|gap| !gap.is_empty());
        gaps.reverse();
        list.retain(|segment| !segment.range.is_empty());
        list.extend(gaps.iter().cloned().map(|range| Segment { range, file: None }));
        list.make_contiguous().sort_by_key(|it| it.range.start);
        gaps
    }

    fn find_segment(&self, position: Position) -> Option<Segment> {
        let list = self.list.lock();
        let segment = list.get(list.partition_point(|segment| segment.range.end <= position));
        segment.filter(|it| it.range.contains(&position)).cloned()
    }

    pub fn get_segment(&self, position: Position) -> Result<Segment> {
        self.find_segment(position)
            .ok_or_else(|| self.create_corruption_error(position, "is missing"))
    }

    pub fn get_span(&self, start: Position) -> Span {
        Span { start, segment_start: self.find_segment(start).map_or(start, |it| it.range.start) }
    }

    /// Returns a fault with the file and offset of `position`. If no segment contains `position`,
    /// names the segment that would start there.
    pub fn create_fault(&self, position: Position, description: &str) -> Fault {
        let range = position..position;
        let segment = self.find_segment(position).unwrap_or(Segment { range, file: None });
        Fault::new(&segment.format_name(), segment.get_file_offset(position), description)
    }

    pub fn create_corruption_error(&self, position: Position, description: &str) -> Error {
        self.create_fault(position, description).into_error(&*self.disk)
    }

    /// Opens and syncs the segments that end after `position`, since the previous owner may have
    /// crashed between a write and its sync.
    pub fn open_for_writing(&self, position: Position) -> Result<()> {
        for segment in self.list.lock().iter_mut().filter(|segment| segment.range.end > position) {
            segment.file = Some(segment.open_synced_file(&*self.disk)?);
        }
        Ok(())
    }

    /// Closes the segments that end at or before `position`.
    pub fn close_files_before(&self, position: Position) {
        let mut list = self.list.lock();
        list.iter_mut().take_while(|it| it.range.end <= position).for_each(|it| it.file = None);
    }

    pub fn read_blocks(&self, buffer: &mut [u8], position: Position) -> Result<()> {
        self.split_transfer("read", position, buffer.len(), |file, part, offset| {
            file.read(&mut buffer[part], offset)
        })
    }

    /// Reads like [`Segments::read_blocks`], but fills each unreadable block with zeros.
    pub fn read_blocks_or_zeros(&self, buffer: &mut [u8], position: Position) {
        if self.read_blocks(buffer, position).is_err() {
            let positions = (position..).step_by(BLOCK_BYTES as usize);
            for (block, position) in buffer.chunks_mut(BLOCK_BYTES as usize).zip(positions) {
                block.fill(0);
                let _ = self.read_blocks(block, position);
            }
        }
    }

    pub fn write_durably(&self, buffer: &[u8], position: Position) -> Result<()> {
        self.split_transfer("write", position, buffer.len(), |file, part, offset| {
            file.write_durably(&buffer[part], offset)
        })
    }

    /// Calls `transfer(file, buffer_range, file_offset)` for each segment that overlaps the
    /// `size_bytes` at `start`. `action` names the operation in errors.
    fn split_transfer(
        &self,
        action: &str,
        start: Position,
        size_bytes: usize,
        mut transfer: impl FnMut(&dyn File, Range<usize>, u64) -> io::Result<()>,
    ) -> Result<()> {
        let (disk, mut done_bytes) = (&*self.disk, 0);
        while done_bytes < size_bytes {
            let position = start + done_bytes as u64;
            let segment = self.get_segment(position)?;
            let part = done_bytes..size_bytes.min((segment.range.end - start) as usize);
            done_bytes = part.end;
            match transfer(&*segment.open_file(disk)?, part, segment.get_file_offset(position)) {
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    return Err(self.create_corruption_error(position, "is truncated"));
                }
                error => return error.with_io_context(action, disk, &segment.format_name()),
            }
        }
        Ok(())
    }

    /// Copies the segments that overlap `range` to `target`, truncated at `range.end`. Returns the
    /// end of the last copy, or `range.start` if there is none.
    pub fn copy_range(&self, range: Range<Position>, target: &dyn Disk) -> Result<Position> {
        let (mut segments, mut end) = (self.list.lock().clone(), range.start);
        segments.retain(|it| it.range.start < range.end && it.range.end > range.start);
        let mut buffer = AlignedBuffer::new(COPY_BUFFER_BYTES);
        for segment in &segments {
            end = segment.range.end.min(range.end);
            let copy = Segment::create(target, self.header, segment.range.start..end, None)?;
            let (name, file) = (copy.format_name(), copy.open_file(target)?);
            for position in copy.range.clone().step_by(buffer.len()) {
                let part = &mut buffer[..COPY_BUFFER_BYTES.min(end - position) as usize];
                self.read_blocks(part, position)?;
                file.write(part, copy.get_file_offset(position))
                    .with_io_context("write", target, &name)?;
            }
            file.sync().with_io_context("sync", target, &name)?;
        }
        Ok(end)
    }
}
