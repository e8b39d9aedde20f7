//! A simulated disk that provides only the guarantees of [`Disk`] and [`File`], and injects faults.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use xamq::journal::{BLOCK_BYTES, Disk, File, MANIFEST, Mapping};

use crate::storage::{FileContents, Inode, SimulatedStorage};

pub type Files = BTreeMap<String, Vec<u8>>;

/// The kind of file that an I/O operation accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IoTarget {
    Directory,
    Manifest,
    Segment,
    SideFile,
}

impl IoTarget {
    fn from_name(name: &str) -> Self {
        match name {
            _ if name.starts_with(MANIFEST) => Self::Manifest,
            _ if name.ends_with(".segment") => Self::Segment,
            _ => Self::SideFile,
        }
    }
}

/// The kinds of sync that the journal performs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncKind {
    /// The sync of a batch or of a manifest copy.
    Write(IoTarget),
    /// The sync of a new file or directory entry.
    Creation(IoTarget),
    /// The sync, during recovery, of data that the previous owner may have left in the page cache.
    Recovery(IoTarget),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// The process crashes: this operation and all later operations fail.
    Crash,
    /// Only this operation fails.
    IoError,
}

/// A fault that occurs after `operation_count` operations, counting only those on `io_target` if
/// set.
#[derive(Clone, Copy, Debug)]
pub struct ScheduledFault {
    kind: FaultKind,
    io_target: Option<IoTarget>,
    operation_count: u32,
}

#[derive(Default)]
pub struct DiskState {
    storage: SimulatedStorage,
    random: Rng,
    pub scheduled_fault: Option<ScheduledFault>,
    pub is_crashed: bool,
    /// Whether creating or extending a file fails with `ENOSPC`, even after a file is removed.
    pub is_full: bool,
    /// A hook that runs between a write and its sync, so that other threads can run in that
    /// interval.
    pub before_sync: Option<Arc<dyn Fn() + Send + Sync>>,
    /// The kind of sync that the disk skips, to prove that the simulation detects a missing sync.
    pub ignored_sync: Option<SyncKind>,
    /// The number of failed operations, excluding `ENOSPC` failures.
    pub failure_count: u64,
    /// The number of attempted reads of a segment or the manifest.
    pub read_count: u64,
    /// Whether a fault or power failure may have lost writes to a side file.
    pub side_files_may_be_lost: bool,
}

impl DiskState {
    fn begin_operation(&mut self, io_target: IoTarget) -> io::Result<()> {
        let mut fault_kind = self.is_crashed.then_some(FaultKind::Crash);
        if let Some(fault) = &mut self.scheduled_fault
            && fault.io_target.is_none_or(|fault_target| fault_target == io_target)
        {
            match fault.operation_count.checked_sub(1) {
                Some(remaining_count) => fault.operation_count = remaining_count,
                None => {
                    fault_kind = fault_kind.or(self.scheduled_fault.take().map(|fault| fault.kind))
                }
            }
        }
        let Some(fault_kind) = fault_kind else { return Ok(()) };
        self.failure_count += 1;
        self.is_crashed = fault_kind == FaultKind::Crash;
        self.side_files_may_be_lost |= io_target == IoTarget::SideFile;
        Err(io::Error::other("simulated failure"))
    }

    fn begin_allocation(&mut self, io_target: IoTarget) -> io::Result<()> {
        self.side_files_may_be_lost |= self.is_full && io_target == IoTarget::SideFile;
        match self.is_full {
            true => Err(io::ErrorKind::StorageFull.into()),
            false => self.begin_operation(io_target),
        }
    }

    fn get_inode(&self, name: &str) -> io::Result<Inode> {
        let inode = self.storage.names.get(name).cloned();
        inode.ok_or(io::ErrorKind::NotFound.into())
    }
}

#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<DiskState>>);

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(DiskState {
            random: Rng::with_seed(seed),
            ..DiskState::default()
        })))
    }

    pub fn from_files(files: &Files) -> Self {
        let disk = Self::new(0);
        for (name, bytes) in files {
            disk.lock_state().storage.get_or_create_inode(name).lock().bytes = bytes.clone();
        }
        disk
    }

    pub fn copy_files(&self) -> Files {
        let disk_state = self.lock_state();
        let files = disk_state.storage.names.iter();
        files.map(|(name, inode)| (name.clone(), inode.lock().bytes.clone())).collect()
    }

    pub fn count_segments(&self) -> usize {
        let disk_state = self.lock_state();
        (disk_state.storage.names.keys())
            .filter(|name| IoTarget::from_name(name) == IoTarget::Segment)
            .count()
    }

    pub fn lock_state(&self) -> MutexGuard<'_, DiskState> {
        self.0.lock()
    }

    pub fn schedule_fault(
        &self,
        fault_kind: FaultKind,
        io_target: Option<IoTarget>,
        operation_count: u32,
    ) {
        self.lock_state().scheduled_fault =
            Some(ScheduledFault { kind: fault_kind, io_target, operation_count });
    }

    /// Fills the block that contains only the byte `old` with `new`. Panics unless there is exactly
    /// one.
    pub fn replace_blocks(&self, old: u8, new: u8) {
        let mut count = 0;
        for inode in self.lock_state().storage.names.values() {
            let bytes = &mut inode.lock().bytes;
            let blocks = bytes.chunks_mut(BLOCK_BYTES as usize);
            let uniform = blocks.filter(|block| block.iter().all(|byte| *byte == old));
            count += uniform.map(|block| block.fill(new)).count();
        }
        assert_eq!(count, 1, "expected one block filled with {old}");
    }

    /// Resets the faults for the next process; the previous broker must have been dropped. If
    /// `is_power_failure`, also discards a random subset of the unsynced writes.
    pub fn restart(&self, is_power_failure: bool) {
        let disk_state = &mut *self.lock_state();
        (disk_state.is_crashed, disk_state.scheduled_fault) = (false, None);
        if is_power_failure {
            disk_state.storage.simulate_power_failure(&mut disk_state.random);
            disk_state.side_files_may_be_lost = true;
        }
    }

    fn create_handle(
        &self,
        name: &str,
        inode: Inode,
        sync: fn(IoTarget) -> SyncKind,
    ) -> Arc<dyn File> {
        let (disk, io_target) = (self.clone(), IoTarget::from_name(name));
        Arc::new(SimulatedFile { disk, inode, io_target, sync: sync(io_target) })
    }
}

impl Disk for SimulatedDisk {
    fn format_path(&self, name: &str) -> String {
        format!("\"simulated/{name}\"")
    }

    fn list_files(&self) -> io::Result<Vec<(String, u64)>> {
        let mut disk_state = self.lock_state();
        disk_state.begin_operation(IoTarget::Directory)?;
        let files = disk_state.storage.names.iter();
        Ok(files.map(|(name, inode)| (name.clone(), inode.lock().bytes.len() as u64)).collect())
    }

    fn create_file(&self, name: &str, size_bytes: u64) -> io::Result<Arc<dyn File>> {
        let mut disk_state = self.lock_state();
        disk_state.begin_operation(IoTarget::Directory)?;
        let inode = disk_state.storage.get_or_create_inode(name);
        *inode.lock() = FileContents::default();
        disk_state.begin_allocation(IoTarget::from_name(name))?;
        *inode.lock() = FileContents::with_size(size_bytes as usize);
        Ok(self.create_handle(name, inode, SyncKind::Creation))
    }

    fn open_file(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let mut disk_state = self.lock_state();
        disk_state.begin_operation(IoTarget::from_name(name))?;
        Ok(self.create_handle(name, disk_state.get_inode(name)?, SyncKind::Recovery))
    }

    fn rename_file(&self, from: &str, to: &str) -> io::Result<()> {
        let mut disk_state = self.lock_state();
        disk_state.begin_operation(IoTarget::Directory)?;
        let inode = disk_state.get_inode(from)?;
        disk_state.storage.update_directory(Some(from), Some((to, inode)));
        Ok(())
    }

    fn remove_file(&self, name: &str) -> io::Result<()> {
        let mut disk_state = self.lock_state();
        disk_state.begin_operation(IoTarget::Directory)?;
        disk_state.get_inode(name)?;
        disk_state.storage.update_directory(Some(name), None);
        Ok(())
    }

    fn sync_directory(&self) -> io::Result<()> {
        let mut disk_state = self.lock_state();
        disk_state.begin_operation(IoTarget::Directory)?;
        if disk_state.ignored_sync != Some(SyncKind::Creation(IoTarget::Directory)) {
            disk_state.storage.sync_names();
        }
        Ok(())
    }

    fn save_file(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        let mut disk_state = self.lock_state();
        disk_state.begin_operation(IoTarget::SideFile)?;
        let inode = disk_state.storage.get_or_create_inode(name);
        *inode.lock() = FileContents::default();
        disk_state.begin_allocation(IoTarget::SideFile)?;
        *inode.lock() = FileContents::with_size(contents.len());
        inode.lock().write(contents, 0);
        Ok(())
    }

    fn load_file(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut disk_state = self.lock_state();
        disk_state.begin_operation(IoTarget::SideFile)?;
        Ok(disk_state.get_inode(name)?.lock().bytes.clone())
    }

    fn map_file(&self, name: &str, offset: u64, size_bytes: usize) -> io::Result<Box<dyn Mapping>> {
        let mut disk_state = self.lock_state();
        disk_state.begin_operation(IoTarget::SideFile)?;
        let (inode, offset) = (disk_state.storage.get_or_create_inode(name), offset as usize);
        if inode.lock().bytes.len() < offset + size_bytes {
            disk_state.begin_allocation(IoTarget::SideFile)?;
            inode.lock().extend_to(offset + size_bytes);
        }
        let memory = inode.lock().bytes[offset..][..size_bytes].into();
        Ok(Box::new(SimulatedMapping { disk: self.clone(), inode: Some(inode), offset, memory }))
    }

    fn release(&self) {}
}

struct SimulatedFile {
    disk: SimulatedDisk,
    inode: Inode,
    io_target: IoTarget,
    sync: SyncKind,
}

impl SimulatedFile {
    /// Runs `make_durable` as a sync of the kind `sync`, unless that sync fails or is ignored.
    fn run_sync(
        &self,
        sync: SyncKind,
        make_durable: impl FnOnce(&mut FileContents, &mut Rng),
    ) -> io::Result<()> {
        let before_sync = self.disk.lock_state().before_sync.clone();
        before_sync.inspect(|hook| hook());
        let disk_state = &mut *self.disk.lock_state();
        let result = disk_state.begin_operation(self.io_target);
        match result {
            Ok(()) if disk_state.ignored_sync != Some(sync) => {
                make_durable(&mut self.inode.lock(), &mut disk_state.random)
            }
            Err(_) if !disk_state.is_crashed => self.inode.lock().fail_sync(),
            _ => {}
        }
        result
    }
}

fn assert_aligned(buffer: &[u8], offset: u64) {
    let bits = buffer.as_ptr().addr() as u64 | buffer.len() as u64 | offset;
    assert_eq!(
        bits % BLOCK_BYTES,
        0,
        "direct I/O needs a block-aligned address, length and offset"
    );
}

impl File for SimulatedFile {
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        assert_aligned(buffer, offset);
        self.disk.lock_state().read_count += 1;
        self.disk.lock_state().begin_operation(self.io_target)?;
        let contents = self.inode.lock();
        let rest = contents.bytes.get(offset as usize..).unwrap_or_default();
        let size = rest.len().min(buffer.len());
        buffer[..size].copy_from_slice(&rest[..size]);
        match size == buffer.len() {
            true => Ok(()),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    fn write(&self, buffer: &[u8], offset: u64) -> io::Result<()> {
        assert_aligned(buffer, offset);
        let mut disk_state = self.disk.lock_state();
        let (was_crashed, result) =
            (disk_state.is_crashed, disk_state.begin_operation(self.io_target));
        let blocks = buffer.len() / BLOCK_BYTES as usize;
        let written_blocks = match result {
            Ok(()) => blocks,
            Err(_) if was_crashed => 0,
            Err(_) => disk_state.random.usize(..=blocks),
        };
        let written = &buffer[..written_blocks * BLOCK_BYTES as usize];
        self.inode.lock().write(written, offset as usize);
        result
    }

    fn sync(&self) -> io::Result<()> {
        self.run_sync(self.sync, FileContents::sync)
    }

    fn write_durably(&self, buffer: &[u8], offset: u64) -> io::Result<()> {
        self.write(buffer, offset)?;
        let range = offset as usize..offset as usize + buffer.len();
        self.run_sync(SyncKind::Write(self.io_target), |contents, _| contents.sync_range(range))
    }
}

/// A mapping that is written back to its file at random times, and when it is dropped.
struct SimulatedMapping {
    disk: SimulatedDisk,
    /// `None` after a simulated crash, since the crashed broker's code keeps running briefly.
    inode: Option<Inode>,
    offset: usize,
    memory: Vec<u8>,
}

impl SimulatedMapping {
    fn write_back(&self) -> Option<MutexGuard<'_, FileContents>> {
        let mut contents = self.inode.as_ref()?.lock();
        contents.write(&self.memory, self.offset);
        Some(contents)
    }
}

impl Mapping for SimulatedMapping {
    fn write_at(&mut self, offset: usize, bytes: &[u8]) -> bool {
        let mut disk_state = self.disk.lock_state();
        if disk_state.is_crashed {
            self.write_back();
            self.inode = None;
        } else if disk_state.random.u8(..16) == 0
            && let Some(mut contents) = self.write_back()
        {
            contents.sync(&mut disk_state.random);
        }
        self.memory[offset..][..bytes.len()].copy_from_slice(bytes);
        self.inode.is_some()
    }
}

impl Drop for SimulatedMapping {
    fn drop(&mut self) {
        self.write_back();
    }
}
