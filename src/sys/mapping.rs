//! Memory mappings: small file writes that survive a kill, and anonymous huge pages.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;

use memmap2::{Advice, MmapMut, MmapOptions, MmapRaw};
use rustix::time::{ClockId, Timespec, clock_gettime};

use super::file::{FileExt, FileSystem};

const PAGE_BYTES: u64 = 4096;
pub const HUGE_PAGE_BYTES: u64 = 2 << 20;

/// Maps at least `size_bytes` of zeroed memory, in huge pages if the kernel has any.
pub fn map_huge_pages(size_bytes: u64) -> io::Result<MmapMut> {
    let memory = MmapMut::map_anon(size_bytes.next_multiple_of(HUGE_PAGE_BYTES) as usize)?;
    let _ = memory.advise(Advice::HugePage);
    Ok(memory)
}

/// A write-only range of a file.
pub trait Mapping: Send {
    /// Writes `bytes` at `offset` in the range, and returns whether they now survive a process
    /// crash. After `false`, those bytes of the file are undefined.
    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> bool;
}

/// The [`Mapping`] of `file` from the offset `start`.
///
/// `pwrite` reports a failure as an error, but costs about as much as a whole receive. A store to a
/// mapping needs no system call, but reports a failure as SIGBUS. So `map` is used only on a file
/// system that overwrites in place, and only after a `pwrite` in the same tick of the kernel's
/// clock (1 to 10 ms). That `pwrite` fails if the disk has failed, and extends a truncated file.
pub struct MappedFile {
    file: File,
    start: u64,
    map: Option<MmapRaw>,
    tick: Timespec,
    /// The end of the highest page of the file that `pwrite` has written during `tick`.
    verified_end: u64,
}

impl MappedFile {
    pub fn new(file: File, start: u64, size_bytes: usize) -> io::Result<Self> {
        let map = match FileSystem::from_file(&file)?.overwrites_in_place() {
            true => MmapOptions::new().offset(start).len(size_bytes).map_raw(&file).ok(),
            false => None,
        };
        Ok(Self { file, start, map, tick: Timespec::default(), verified_end: 0 })
    }
}

impl Mapping for MappedFile {
    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> bool {
        let position = self.start + offset as u64;
        let Some(map) = self.map.as_ref().filter(|map| offset + bytes.len() <= map.len()) else {
            return self.file.write_all_at(bytes, position).is_ok();
        };
        let (tick, end) = (clock_gettime(ClockId::MonotonicCoarse), position + bytes.len() as u64);
        if tick != self.tick {
            (self.tick, self.verified_end) = (tick, 0);
        }
        if end <= self.verified_end {
            // SAFETY: the range is within `map`, to which no reference exists.
            unsafe { map.as_mut_ptr().add(offset).copy_from(bytes.as_ptr(), bytes.len()) };
            return true;
        }
        let is_written = self.file.write_all_at(bytes, position).is_ok();
        self.verified_end = if is_written { end.next_multiple_of(PAGE_BYTES) } else { 0 };
        is_written
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mapped_and_unmapped_writes_use_same_offsets() {
        for has_map in [true, false] {
            let file = tempfile::tempfile().unwrap();
            file.set_len(3 * 4096).unwrap();
            let mut mapped_file = MappedFile::new(file.try_clone().unwrap(), 4096, 8192).unwrap();
            mapped_file.map.take_if(|_| !has_map);
            let expected: Vec<_> = (0..2048_u32).flat_map(u32::to_le_bytes).collect();
            for (index, chunk) in expected.chunks(16).enumerate() {
                assert!(mapped_file.write_at(16 * index, chunk));
            }
            let mut contents = vec![0; 8192];
            file.read_exact_at(&mut contents, 4096).unwrap();
            assert_eq!(contents, expected);
        }
    }
}
