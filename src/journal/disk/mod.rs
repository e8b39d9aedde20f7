//! The storage interface of the journal, its implementations, and aligned buffers for direct I/O.

mod directory;
mod lease;
mod memory;
mod ownership;

use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub use self::directory::Directory;
pub use self::memory::MemoryDisk;
use crate::sys::directory::Access;
pub use crate::sys::mapping::Mapping;
use crate::sys::mapping::{HUGE_PAGE_BYTES, map_huge_pages};

/// The unit of every read and write of a [`File`]. Two writes never share a block.
pub const BLOCK_BYTES: u64 = 4096;

/// The write size from which one huge page is measurably faster than many small pages.
const MIN_HUGE_PAGE_WRITE_BYTES: u64 = 64 << 10;

/// One directory that the caller owns. Changes to its entries are durable after `sync_directory`.
///
/// A *side file* is never synced, so its contents are undefined after a power failure.
pub trait Disk: Send + Sync {
    /// Returns the quoted path of the file `name` for error messages; `""` is the directory.
    fn format_path(&self, name: &str) -> String;
    /// Returns the name and size of each file.
    fn list_files(&self) -> io::Result<Vec<(String, u64)>>;
    /// Creates or replaces `name` and allocates `size_bytes` of zeros, durable after `sync`.
    fn create_file(&self, name: &str, size_bytes: u64) -> io::Result<Arc<dyn File>>;
    fn open_file(&self, name: &str) -> io::Result<Arc<dyn File>>;
    /// Renames `from` to `to` atomically, replacing `to` if it exists.
    fn rename_file(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove_file(&self, name: &str) -> io::Result<()>;
    fn sync_directory(&self) -> io::Result<()>;
    /// Creates or replaces the side file `name` with `contents`.
    fn save_file(&self, name: &str, contents: &[u8]) -> io::Result<()>;
    /// Returns the contents of the side file `name`.
    fn load_file(&self, name: &str) -> io::Result<Vec<u8>>;
    /// Maps `size_bytes` at `offset` of the side file `name`, and creates or extends the file.
    fn map_file(&self, name: &str, offset: u64, size_bytes: usize) -> io::Result<Box<dyn Mapping>>;
    /// Returns the owner, group and mode of the directory, if it is in a file system.
    fn get_access(&self) -> Option<Access> {
        None
    }
    /// Fails if further writes would be lost, because the directory or one of its durable files was
    /// removed, or ownership was revoked.
    fn verify_files(&self) -> io::Result<()> {
        Ok(())
    }
    /// Releases ownership and closes the directory. The caller must not write afterwards.
    fn release(&self);
}

/// A file of fixed size. Buffer addresses, offsets and sizes are multiples of [`BLOCK_BYTES`].
pub trait File: Send + Sync {
    /// Fills `buffer` from `offset`.
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// Writes `buffer` at `offset`. Until `sync`, a power failure leaves those blocks undefined.
    fn write(&self, buffer: &[u8], offset: u64) -> io::Result<()>;
    /// Makes all writes durable. Later reads return the contents of the disk, not of a cache.
    fn sync(&self) -> io::Result<()>;
    /// Writes `buffer` at `offset`, and makes that write durable.
    fn write_durably(&self, buffer: &[u8], offset: u64) -> io::Result<()> {
        self.write(buffer, offset)?;
        self.sync()
    }
}

/// Zeroed memory that starts on a block boundary, as direct I/O requires.
pub struct AlignedBuffer {
    memory: Box<dyn DerefMut<Target = [u8]> + Send>,
    start: usize,
    size_bytes: usize,
}

impl AlignedBuffer {
    /// Allocates `size_bytes`, rounded up to whole blocks.
    pub fn new(size_bytes: u64) -> Self {
        let size_bytes = round_up_to_block(size_bytes) as usize;
        let memory = vec![0; size_bytes + BLOCK_BYTES as usize];
        let start = memory.as_ptr().align_offset(BLOCK_BYTES as usize);
        Self { memory: Box::new(memory), start, size_bytes }
    }

    /// Allocates like `new`, in huge pages if `size_bytes` and the `total_bytes` written are large.
    pub fn allocate_for_writing(size_bytes: u64, total_bytes: u64) -> Self {
        let size_bytes = round_up_to_block(size_bytes);
        let is_bulk = size_bytes >= MIN_HUGE_PAGE_WRITE_BYTES && total_bytes >= HUGE_PAGE_BYTES;
        if is_bulk && let Ok(memory) = map_huge_pages(size_bytes) {
            return Self { memory: Box::new(memory), start: 0, size_bytes: size_bytes as usize };
        }
        Self::new(size_bytes)
    }

    /// Returns one block that starts with `prefix`.
    pub fn from_prefix(prefix: &[u8]) -> Self {
        let mut block = Self::new(BLOCK_BYTES);
        block[..prefix.len()].copy_from_slice(prefix);
        block
    }
}

impl Default for AlignedBuffer {
    fn default() -> Self {
        Self { memory: Box::new(Vec::new()), start: 0, size_bytes: 0 }
    }
}

impl Deref for AlignedBuffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.memory[self.start..][..self.size_bytes]
    }
}

impl DerefMut for AlignedBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.memory[self.start..][..self.size_bytes]
    }
}

pub fn round_up_to_block(size_bytes: u64) -> u64 {
    size_bytes.next_multiple_of(BLOCK_BYTES)
}
