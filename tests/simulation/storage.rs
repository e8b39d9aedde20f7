//! A model of the page cache and the disk, and of the data that survives a power failure.

use std::collections::BTreeMap;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;
use xamq::journal::BLOCK_BYTES;

const BLOCK_SIZE: usize = BLOCK_BYTES as usize;
const SECTOR_SIZE: usize = 512;

pub type Inode = Arc<Mutex<FileContents>>;

/// The contents of one file. `bytes` is the page cache, which reads return.
#[derive(Default)]
pub struct FileContents {
    pub bytes: Vec<u8>,
    /// The blocks, by index, whose contents on disk may differ from `bytes`.
    dirty: BTreeMap<usize, DirtyBlock>,
    size_is_durable: bool,
}

struct DirtyBlock {
    durable_bytes: Vec<u8>,
    /// Whether writeback failed. The cache keeps the block until the next sync, and does not retry.
    is_writeback_failed: bool,
}

impl FileContents {
    pub fn with_size(size_bytes: usize) -> Self {
        Self { bytes: vec![0; size_bytes], ..Self::default() }
    }

    pub fn extend_to(&mut self, size_bytes: usize) {
        self.bytes.resize(size_bytes, 0);
        self.size_is_durable = false;
    }

    pub fn write(&mut self, buffer: &[u8], offset: usize) {
        if self.bytes.len() < offset + buffer.len() {
            self.extend_to(offset + buffer.len());
        }
        for (index, new) in (offset / BLOCK_SIZE..).zip(buffer.chunks(BLOCK_SIZE)) {
            let block = &mut self.bytes[index * BLOCK_SIZE..][..new.len()];
            if block != new || self.dirty.contains_key(&index) {
                let dirty = self.dirty.entry(index).or_insert_with(|| DirtyBlock {
                    durable_bytes: block.into(),
                    is_writeback_failed: false,
                });
                dirty.is_writeback_failed = false;
                block.copy_from_slice(new);
            }
        }
    }

    /// Makes only the blocks in `range` durable.
    pub fn sync_range(&mut self, range: Range<usize>) {
        self.dirty.retain(|index, _| !range.contains(&(index * BLOCK_SIZE)));
    }

    pub fn sync(&mut self, random: &mut Rng) {
        self.dirty.retain(|_, dirty| dirty.is_writeback_failed);
        self.persist_random_dirty_blocks(random);
        self.size_is_durable = true;
    }

    pub fn fail_sync(&mut self) {
        self.dirty.values_mut().for_each(|dirty| dirty.is_writeback_failed = true);
    }

    fn persist_random_dirty_blocks(&mut self, random: &mut Rng) {
        // Vary the share of persisted blocks: almost complete and almost absent writes are the
        // hardest to detect.
        let persisted_percent = [0, 25, 50, 75, 100][random.usize(..5)];
        for (index, DirtyBlock { durable_bytes, .. }) in mem::take(&mut self.dirty) {
            let block = &mut self.bytes[index * BLOCK_SIZE..][..durable_bytes.len()];
            match (random.u8(..100) < persisted_percent, random.u8(..6)) {
                (true, _) => {}
                (false, 0) => random.fill(block),
                (false, 1) => {
                    let sectors =
                        block.chunks_mut(SECTOR_SIZE).zip(durable_bytes.chunks(SECTOR_SIZE));
                    sectors
                        .filter(|_| random.bool())
                        .for_each(|(new, old)| new.copy_from_slice(old));
                }
                (false, _) => block.copy_from_slice(&durable_bytes),
            }
        }
    }

    fn simulate_power_failure(&mut self, random: &mut Rng) {
        self.persist_random_dirty_blocks(random);
        if !mem::replace(&mut self.size_is_durable, true) && random.u8(..4) == 0 {
            self.bytes.truncate(random.usize(..=self.bytes.len()));
        }
    }
}

/// One atomic directory update. A rename has both `from` and `to`.
struct DirectoryUpdate {
    from: Option<String>,
    to: Option<(String, Inode)>,
}

impl DirectoryUpdate {
    fn apply_to(&self, names: &mut BTreeMap<String, Inode>) {
        self.from.iter().for_each(|name| _ = names.remove(name));
        names.extend(self.to.clone());
    }
}

/// One directory, with its cached entries (`names`) and its durable entries.
#[derive(Default)]
pub struct SimulatedStorage {
    pub names: BTreeMap<String, Inode>,
    durable_names: BTreeMap<String, Inode>,
    unsynced: Vec<DirectoryUpdate>,
}

impl SimulatedStorage {
    pub fn update_directory(&mut self, from: Option<&str>, to: Option<(&str, Inode)>) {
        let update = DirectoryUpdate {
            from: from.map(Into::into),
            to: to.map(|(name, inode)| (name.into(), inode)),
        };
        update.apply_to(&mut self.names);
        self.unsynced.push(update);
    }

    /// Returns the file `name`, and creates it empty if it does not exist.
    pub fn get_or_create_inode(&mut self, name: &str) -> Inode {
        if !self.names.contains_key(name) {
            self.update_directory(None, Some((name, Inode::default())));
        }
        self.names[name].clone()
    }

    pub fn sync_names(&mut self) {
        for update in self.unsynced.drain(..) {
            update.apply_to(&mut self.durable_names);
        }
    }

    /// Persists a random subset of the unsynced directory updates and blocks, in any order.
    pub fn simulate_power_failure(&mut self, random: &mut Rng) {
        self.unsynced.retain(|_| random.bool());
        self.sync_names();
        self.names = self.durable_names.clone();
        for inode in self.names.values() {
            inode.lock().simulate_power_failure(random);
        }
    }
}
