//! Files: identity, allocation, positioned I/O, syncs, and the type of their file system.
#![allow(unsafe_code)]

use std::fs::{File, Metadata};
use std::io::{self, IoSlice};
use std::os::fd::AsRawFd;
pub use std::os::unix::fs::FileExt;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{Advice, fadvise};
use rustix::io::{Errno, ReadWriteFlags, pwritev2};

/// A device number and an inode number, which identify a file independently of its path.
pub type FileId = (u64, u64);

pub fn get_file_id(metadata: &Metadata) -> FileId {
    (metadata.dev(), metadata.ino())
}

/// Allocates `size_bytes` at `offset`. `rustix` has only `fallocate`, which unlike the C library's
/// `posix_fallocate` fails on file systems that do not implement it.
pub fn allocate_range(file: &File, offset: u64, size_bytes: u64) -> io::Result<()> {
    loop {
        // SAFETY: the descriptor of `file` is open.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset as _, size_bytes as _) } {
            0 => return Ok(()),
            libc::EINTR => {}
            code => return Err(io::Error::from_raw_os_error(code)),
        }
    }
}

/// Syncs the data of `file` and evicts it from the page cache. After a failed write, Linux keeps
/// pages that never reached the disk and marks them clean.
pub fn sync_and_evict_cache(file: &File) -> io::Result<()> {
    file.sync_data().map(|()| _ = fadvise(file, 0, None, Advice::DontNeed))
}

/// Writes `buffer` at `offset` and syncs that range, normally in one system call.
pub fn write_durably(file: &File, mut buffer: &[u8], mut offset: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match pwritev2(file, &[IoSlice::new(buffer)], offset, ReadWriteFlags::DSYNC) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(count) => (buffer, offset) = (&buffer[count..], offset + count as u64),
            Err(Errno::INTR) => {}
            // A sandbox that lacks `RWF_DSYNC` fails before it writes.
            Err(Errno::OPNOTSUPP | Errno::NOSYS) => {
                return file.write_all_at(buffer, offset).and_then(|()| file.sync_data());
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

const EXT4: u32 = 0xef53;
const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58f6;
const XFS: u32 = 0x5846_5342;
const BTRFS: u32 = 0x9123_683e;
const ZFS: u32 = 0x2fc1_2fc1;
const BCACHEFS: u32 = 0xca45_1a4e;
const F2FS: u32 = 0xf2f5_2010;
const NILFS: u32 = 0x3434;
const FAT: u32 = 0x4d44;
const EXFAT: u32 = 0x2011_bab0;
const OVERLAYFS: u32 = 0x794c_7630;

/// The `f_type` of `statfs`. An unlisted type is treated as remote and copy-on-write.
#[derive(Clone, Copy)]
pub struct FileSystem(u32);

impl FileSystem {
    pub fn from_file(file: &File) -> io::Result<Self> {
        Ok(Self(rustix::fs::fstatfs(file)?.f_type as u32))
    }

    /// Returns whether all mounts share one inode for each file, and therefore its locks.
    pub fn is_local(self) -> bool {
        matches!(self.0, XFS | BTRFS | ZFS | BCACHEFS | F2FS | NILFS | FAT | EXFAT | OVERLAYFS)
            || self.overwrites_in_place()
    }

    /// Returns whether overwriting an allocated page never needs free space.
    pub fn overwrites_in_place(self) -> bool {
        matches!(self.0, EXT4 | TMPFS | RAMFS)
    }
}
