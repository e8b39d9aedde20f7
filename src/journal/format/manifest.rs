//! The manifest records which range of the log must exist, so that a missing segment is detected.
//!
//! It has two copies, in two blocks that are written in sequence. A new extent is used only after
//! both copies are durable, so recovery is correct with either copy alone.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{
    FILE_HEADER_BYTES, FileHeader, Position, SUPPORTED_VERSIONS, append_checksum,
    is_block_position, strip_checksum,
};
use crate::error::{ErrorKind, Result};
use crate::journal::{AlignedBuffer, BLOCK_BYTES, Disk, File, IoContext, create_closed_error};

/// The name of the manifest file, whose presence makes a directory a store.
pub const MANIFEST: &str = "xamq.manifest";
const UNPUBLISHED_NAME: &str = "xamq.manifest.new";
const MAGIC: &[u8; 8] = b"xamq-man";
const COPY_OFFSETS: [u64; 2] = [0, BLOCK_BYTES];
/// The size of one copy: the file header, three positions and a checksum.
const ENCODED_BYTES: usize = FILE_HEADER_BYTES + 3 * 8 + 4;

/// The range of the log. No field ever decreases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Extent {
    /// The position of the first batch to replay.
    pub start: Position,
    /// A lower bound on the end of the durable log.
    pub durable_end: Position,
    /// The end of the last segment.
    pub end: Position,
}

pub struct Manifest {
    /// `None` after the store has closed.
    file: Option<Arc<dyn File>>,
    pub header: FileHeader,
    pub extent: Extent,
    /// The file offset of a copy that is torn, corrupt or outdated.
    pub stale_offset: Option<u64>,
}

impl Manifest {
    /// Creates the manifest atomically.
    pub fn create(disk: &dyn Disk, header: FileHeader, extent: Extent) -> Result<Self> {
        let create_file = || {
            let file = disk.create_file(UNPUBLISHED_NAME, 2 * BLOCK_BYTES)?;
            let block = encode_copy(header, extent);
            COPY_OFFSETS.into_iter().try_for_each(|offset| file.write(&block, offset))?;
            file.sync().map(|()| file)
        };
        let file = Some(create_file().with_io_context("create", disk, MANIFEST)?);
        Self::set_published(disk, true).map(|()| Self { file, header, extent, stale_offset: None })
    }

    /// Reads the manifest. Returns `None` if the file is missing or both copies are corrupt.
    pub fn read(disk: &dyn Disk) -> Result<Option<Self>> {
        let file = match disk.open_file(MANIFEST) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            result => result.with_io_context("open", disk, MANIFEST)?,
        };
        let mut blocks = AlignedBuffer::new(2 * BLOCK_BYTES);
        match file.read(&mut blocks, 0) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {}
            result => result.with_io_context("read", disk, MANIFEST)?,
        }
        let copies = decode_copies(&blocks, SUPPORTED_VERSIONS).map_err(|version| {
            let (path, newest) = (disk.format_path(MANIFEST), SUPPORTED_VERSIONS.end());
            ErrorKind::Unsupported.because(format!(
                "{path} has format version {version}, expected at most {newest}: upgrade xamq"
            ))
        })?;
        let latest = copies.into_iter().flatten().max_by_key(|it| (it.1, it.0.format_version));
        let stale_offset = copies.iter().position(|it| *it != latest).map(|it| COPY_OFFSETS[it]);
        Ok(latest.map(|(header, extent)| Self { file: Some(file), header, extent, stale_offset }))
    }

    /// Renames the manifest to its real name if `is_published`, and otherwise to a temporary name,
    /// under which the store cannot be opened.
    pub fn set_published(disk: &dyn Disk, is_published: bool) -> Result<()> {
        let result = match is_published {
            true => disk.rename_file(UNPUBLISHED_NAME, MANIFEST),
            false => disk.rename_file(MANIFEST, UNPUBLISHED_NAME),
        };
        result.and_then(|()| disk.sync_directory()).with_io_context("rename", disk, MANIFEST)
    }

    pub fn repair_stale_copy(&mut self, disk: &dyn Disk) -> Result<()> {
        self.stale_offset.take().map_or(Ok(()), |offset| self.write_copy(disk, offset, self.extent))
    }

    pub fn write_extent(&mut self, disk: &dyn Disk, extent: Extent) -> Result<()> {
        if extent != self.extent {
            self.write_copy(disk, COPY_OFFSETS[0], extent)?;
            self.write_copy(disk, COPY_OFFSETS[1], extent)?;
            self.extent = extent;
        }
        Ok(())
    }

    fn write_copy(&self, disk: &dyn Disk, offset: u64, extent: Extent) -> Result<()> {
        let block = encode_copy(self.header, extent);
        let file = self.file.as_ref().ok_or_else(create_closed_error);
        file.and_then(|it| it.write_durably(&block, offset))
            .with_io_context("write", disk, MANIFEST)
    }

    pub fn close_file(&mut self) {
        self.file = None;
    }
}

fn encode_copy(header: FileHeader, extent: Extent) -> AlignedBuffer {
    let positions = [extent.start, extent.durable_end, extent.end].map(u64::to_le_bytes);
    let mut bytes = [&header.encode(MAGIC), positions.as_flattened()].concat();
    append_checksum(&mut bytes);
    AlignedBuffer::from_prefix(&bytes)
}

/// Decodes both copies in `blocks`; a corrupt copy is `None`. Fails with the version if either copy
/// is newer than `supported`, since a newer xamq may have crashed between writing the two.
fn decode_copies(
    blocks: &[u8],
    supported: RangeInclusive<u32>,
) -> Result<[Option<(FileHeader, Extent)>; 2], u32> {
    // Every format keeps the header and the checksum at these offsets.
    let copies = COPY_OFFSETS.map(|offset| {
        let fields = strip_checksum(&blocks[offset as usize..][..ENCODED_BYTES])?;
        Some((FileHeader::decode(fields, MAGIC)?, fields[FILE_HEADER_BYTES..].as_chunks().0))
    });
    let newest = copies.iter().flatten().map(|(header, _)| header.format_version).max();
    if let Some(version) = newest.filter(|version| version > supported.end()) {
        return Err(version);
    }
    Ok(copies.map(|copy| {
        let (header, fields) = copy.filter(|copy| supported.contains(&copy.0.format_version))?;
        let positions @ [start, durable_end, end] =
            [0, 1, 2].map(|it| u64::from_le_bytes(fields[it]));
        let is_valid = positions.is_sorted() && positions.into_iter().all(is_block_position);
        is_valid.then_some((header, Extent { start, durable_end, end }))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decode_accepts_supported_versions_and_rejects_newer() {
        let decode_versions = |versions: [u32; 2]| {
            let headers = versions.map(|format_version| FileHeader { format_version, store_id: 7 });
            let blocks = headers.map(|it| encode_copy(it, Extent::default()).to_vec()).concat();
            decode_copies(&blocks, 1..=3).map(|it| it.map(|copy| Some(copy?.0.format_version)))
        };
        assert_eq!(decode_versions([1, 1]), Ok([Some(1), Some(1)]));
        assert_eq!(decode_versions([3, 2]), Ok([Some(3), Some(2)]));
        assert_eq!(decode_versions([0, 1]), Ok([None, Some(1)]));
        assert_eq!(decode_versions([3, 4]), Err(4));
    }
}
