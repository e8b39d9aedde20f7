//! The [`Disk`] of a `file:` store: a locked directory, with direct I/O where it is supported.

use std::collections::BTreeMap;
use std::fs::{self, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::sync::OnceCell;

use super::lease::Lease;
use super::ownership::{Ownership, is_ownership_file};
use super::{AlignedBuffer, BLOCK_BYTES, Disk, File, Mapping};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{
    IoContext, MANIFEST, Manifest, Segment, create_closed_error, create_io_error,
};
use crate::sys::directory::{Access, DirectoryHandle, OFlags, create_directories};
use crate::sys::file::{FileExt, FileSystem, allocate_range, sync_and_evict_cache, write_durably};
use crate::sys::mapping::MappedFile;
use crate::sys::sync::Mutex;

/// The temporary name of a copy that is about to replace its original.
const COPY_NAME: &str = "xamq.copy";

pub struct Directory {
    path: PathBuf,
    /// `None` after `release`, which closes the descriptors: the application's handles keep a
    /// closed store in memory, in Java until a garbage collection.
    open_directory: Mutex<Option<Arc<OpenDirectory>>>,
}

struct OpenDirectory {
    handle: Arc<DirectoryHandle>,
    ownership: OnceCell<Ownership>,
    /// Locked during each creation, rename and removal of a file.
    inventory: Mutex<Inventory>,
    supports_direct_io: OnceCell<bool>,
}

impl Directory {
    pub fn create(path: &Path) -> Result<()> {
        let result = create_directories(path);
        result.map_err(|error| create_io_error("create the directory", &format!("{path:?}"), error))
    }

    /// Opens `path` for reading, without a lock.
    pub fn open_read_only(path: &Path) -> Result<Self> {
        let open = || {
            let path = path.canonicalize()?;
            let open_directory = Arc::new(OpenDirectory {
                handle: Arc::new(DirectoryHandle::open(&path)?),
                ownership: OnceCell::new(),
                inventory: Mutex::default(),
                supports_direct_io: OnceCell::new(),
            });
            Ok(Self { path, open_directory: Mutex::new(Some(open_directory)) })
        };
        open().map_err(|error| create_open_error(path, error))
    }

    /// Acquires ownership of `path`. Returns `None` if the caller can attach to the current owner,
    /// and fails with `InUse` if that owner is on another mount.
    pub fn try_lock(path: &Path) -> Result<Option<Self>> {
        let directory = Self::open_read_only(path)?;
        let Some(revoked_markers) = directory.run_open_step(|open| open.try_acquire(true))? else {
            return Ok(None);
        };
        if !revoked_markers.is_empty() {
            directory.fence_revoked_owners(&revoked_markers)?;
        }
        directory.run_open_step(|open| open.inventory.lock().add_all_files(&open.handle))?;
        if directory.is_empty()? {
            // A new store is durable only if the entries of its ancestor directories are.
            let ancestors = directory.path.ancestors().skip(1).flat_map(fs::File::open);
            ancestors.for_each(|ancestor| drop(ancestor.sync_all()));
        }
        Ok(Some(directory))
    }

    /// Acquires ownership of `path`, which must be empty or absent. A new directory gets the owner,
    /// group and mode of `source`.
    pub fn lock_empty(path: &Path, source: &dyn Disk) -> Result<Self> {
        let access = source.get_access().filter(|_| !path.exists());
        Self::create(path)?;
        let check_empty = |directory: Self| match directory.is_empty()? {
            true => Ok(directory),
            false => Err(ErrorKind::InvalidArgument
                .because(format!("the target directory {path:?} is not empty"))),
        };
        // Check before `try_lock` too, so that a rejected directory gets no lock file.
        let probe = check_empty(Self::open_read_only(path)?)?;
        if let Some(access) = access {
            probe.run_open_step(|open| open.handle.set_access(".", access))?;
        }
        check_empty(Self::try_lock(path)?.ok_or_else(|| create_in_use_error(path))?)
    }

    /// Excludes every owner while the files are read, or fails with `InUse`.
    pub fn lock_for_reading(self) -> Result<Self> {
        self.run_open_step(|open| open.try_acquire(false))?
            .ok_or_else(|| create_in_use_error(&self.path))?;
        Ok(self)
    }

    fn get_open_directory(&self) -> io::Result<Arc<OpenDirectory>> {
        self.open_directory.lock().clone().ok_or_else(create_closed_error)
    }

    /// Runs `step`, and reports its error as a failure to open the store.
    fn run_open_step<T>(&self, step: impl FnOnce(&OpenDirectory) -> io::Result<T>) -> Result<T> {
        let result = self.get_open_directory().and_then(|open| step(&open));
        result.map_err(|error| create_open_error(&self.path, error))
    }

    fn is_empty(&self) -> Result<bool> {
        Ok(self.run_open_step(|_| self.list_files())?.is_empty())
    }

    /// Replaces each file that a revoked owner may still write, and then removes `markers`.
    fn fence_revoked_owners(&self, markers: &[String]) -> Result<()> {
        // Copy the segments last, so that they contain every position that other files refer to.
        let files = self.list_files().with_io_context("list", self, "")?;
        for (name, _) in files.iter().filter(|(name, _)| name.starts_with("xamq.")) {
            self.replace_with_copy(name).with_io_context("copy", self, name)?;
        }
        let durable_end = Manifest::read(self)?.map_or(0, |manifest| manifest.extent.durable_end);
        for segment in Segment::filter_files(&files).filter(|it| it.range.end >= durable_end) {
            let name = segment.format_name();
            self.replace_with_copy(&name).with_io_context("copy", self, &name)?;
        }
        self.sync_directory().with_io_context("sync", self, "")?;
        markers.iter().try_for_each(|it| self.remove_file(it).with_io_context("remove", self, it))
    }

    fn replace_with_copy(&self, name: &str) -> io::Result<()> {
        let open = self.get_open_directory()?;
        let mut original = open.open_file(name, OFlags::NOFOLLOW)?;
        let mut copy = open.create_empty_file(COPY_NAME)?;
        let result = io::copy(&mut original, &mut copy).and_then(|_| copy.sync_all());
        drop((original, copy));
        result.inspect_err(|_| _ = self.remove_file(COPY_NAME))?;
        self.rename_file(COPY_NAME, name)
    }
}

impl OpenDirectory {
    /// Takes the `flock` on the directory, and returns `false` if another process holds it.
    fn try_lock(&self) -> io::Result<bool> {
        match self.handle.0.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(false),
            result => Ok(result.map(|()| true)?),
        }
    }

    /// Locks the directory and acquires [`Ownership`]. Returns the markers of revoked leases, or
    /// `None` if another process holds the lock.
    fn try_acquire(&self, is_writable: bool) -> io::Result<Option<Vec<String>>> {
        let acquire =
            || self.ownership.get_or_try_init(|| Ownership::acquire(&self.handle, is_writable));
        Ok(self.try_lock()?.then(acquire).transpose()?.map(|it| it.revoked_markers.clone()))
    }

    fn get_lease(&self) -> Option<&Arc<Lease>> {
        self.ownership.get()?.lease.as_ref()
    }

    fn open_file(&self, name: &str, flags: OFlags) -> io::Result<fs::File> {
        self.handle.open_file(name, flags, self.ownership.get().is_some_and(|it| it.is_writable))
    }

    /// Creates the empty file `name`, replacing it if it exists.
    fn create_empty_file(&self, name: &str) -> io::Result<fs::File> {
        let mut inventory = self.inventory.lock();
        let file = match self.get_lease() {
            Some(lease) => lease.create_file(name),
            None => self.handle.create_file(name).or_else(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => {
                    self.handle.remove_file(name)?;
                    inventory.remove_file(name);
                    self.handle.create_file(name)
                }
                _ => Err(error),
            }),
        }?;
        inventory.add_file(&self.handle, name);
        Ok(file)
    }

    /// Reads `name` with direct I/O. Either the open or the read returns `EINVAL` if unsupported.
    fn probe_direct_io(&self, name: &str) -> io::Result<bool> {
        let read_block = |file: fs::File| file.read_at(&mut AlignedBuffer::new(BLOCK_BYTES), 0);
        match self.open_file(name, OFlags::DIRECT).and_then(read_block) {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(false),
            result => result.map(|_| true),
        }
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        self.release();
    }
}

fn create_in_use_error(path: &Path) -> Error {
    ErrorKind::InUse.because(format!("another process owns the store in {path:?}"))
}

fn create_open_error(path: &Path, error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => {
            ErrorKind::InvalidArgument.because(format!("there is no store in {path:?}"))
        }
        io::ErrorKind::ResourceBusy => ErrorKind::InUse
            .with_source(format!("{}, through another mount", create_in_use_error(path)), error),
        _ => create_io_error("open the directory", &format!("{path:?}"), error),
    }
}

impl Disk for Directory {
    fn format_path(&self, name: &str) -> String {
        format!("{:?}", self.path.join(name))
    }

    fn list_files(&self) -> io::Result<Vec<(String, u64)>> {
        let handle = &self.get_open_directory()?.handle;
        let mut names = handle.list_names(".")?;
        names.retain(|name| !is_ownership_file(name) && name != COPY_NAME);
        let get_size = |name: &str| Some(handle.get_file_status(name).ok()?.st_size as u64);
        Ok(names.into_iter().filter_map(|name| get_size(&name).map(|size| (name, size))).collect())
    }

    fn create_file(&self, name: &str, size_bytes: u64) -> io::Result<Arc<dyn File>> {
        allocate_range(&self.get_open_directory()?.create_empty_file(name)?, 0, size_bytes)?;
        self.open_file(name)
    }

    fn open_file(&self, name: &str) -> io::Result<Arc<dyn File>> {
        let open = self.get_open_directory()?;
        let is_direct = *open.supports_direct_io.get_or_try_init(|| open.probe_direct_io(name))?;
        let flags = if is_direct { OFlags::DIRECT } else { OFlags::empty() };
        let (file, lease) = (open.open_file(name, flags)?, open.get_lease().cloned());
        Ok(Arc::new(DirectoryFile { file, lease, is_lease_verified: false.into() }))
    }

    fn rename_file(&self, from: &str, to: &str) -> io::Result<()> {
        let open = self.get_open_directory()?;
        let mut inventory = open.inventory.lock();
        match open.get_lease() {
            Some(lease) => lease.rename_file(from, to)?,
            None => open.handle.rename_entry(from, to)?,
        }
        inventory.remove_file(from);
        inventory.add_file(&open.handle, to);
        Ok(())
    }

    fn remove_file(&self, name: &str) -> io::Result<()> {
        let open = self.get_open_directory()?;
        let mut inventory = open.inventory.lock();
        inventory.remove_file(name);
        match open.get_lease() {
            Some(lease) => lease.remove_file(name),
            None => open.handle.remove_file(name),
        }
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.get_open_directory()?.handle.0.sync_all()
    }

    fn save_file(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        self.get_open_directory()?.create_empty_file(name)?.write_all(contents)
    }

    fn load_file(&self, name: &str) -> io::Result<Vec<u8>> {
        let mut contents = Vec::new();
        self.get_open_directory()?.open_file(name, OFlags::empty())?.read_to_end(&mut contents)?;
        Ok(contents)
    }

    fn map_file(&self, name: &str, offset: u64, size_bytes: usize) -> io::Result<Box<dyn Mapping>> {
        let open = self.get_open_directory()?;
        let file = match open.open_file(name, OFlags::NOFOLLOW) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => open.create_empty_file(name),
            result => result,
        }?;
        open.get_lease().map_or(Ok(()), |lease| lease.renew())?;
        allocate_range(&file, offset, size_bytes as u64)?;
        Ok(Box::new(MappedFile::new(file, offset, size_bytes)?))
    }

    fn get_access(&self) -> Option<Access> {
        self.get_open_directory().ok()?.handle.get_access().ok()
    }

    fn verify_files(&self) -> io::Result<()> {
        let open = self.get_open_directory()?;
        // Skip the inventory while a file is being renamed or removed; the next call checks it.
        if let Some(mut inventory) = open.inventory.try_lock() {
            inventory.verify_files(&open.handle, &self.path)?;
        }
        open.get_lease().map_or(Ok(()), |lease| lease.check_valid())
    }

    fn release(&self) {
        if let Some(open) = { self.open_directory.lock().take() } {
            open.ownership.get().inspect(|ownership| ownership.release());
            // Unlock explicitly: a child that is being spawned shares the descriptor until `exec`.
            let _ = open.handle.0.unlock();
        }
    }
}

/// A file in a [`Directory`]. With a [`Lease`], it implements rules 1 and 3 of that module.
struct DirectoryFile {
    file: fs::File,
    lease: Option<Arc<Lease>>,
    /// Whether a renewal has succeeded since `file` was opened.
    is_lease_verified: AtomicBool,
}

impl DirectoryFile {
    fn renew_lease(&self) -> io::Result<()> {
        self.lease.as_ref().map_or(Ok(()), |lease| lease.renew())
    }

    fn check_lease(&self) -> io::Result<()> {
        let Some(lease) = &self.lease else { return Ok(()) };
        if !self.is_lease_verified.load(Ordering::Relaxed) {
            lease.renew()?;
            self.is_lease_verified.store(true, Ordering::Relaxed);
        }
        lease.check_valid()
    }
}

impl File for DirectoryFile {
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }

    fn write(&self, buffer: &[u8], offset: u64) -> io::Result<()> {
        self.check_lease()?;
        self.file.write_all_at(buffer, offset)
    }

    fn sync(&self) -> io::Result<()> {
        sync_and_evict_cache(&self.file)?;
        self.renew_lease()
    }

    fn write_durably(&self, buffer: &[u8], offset: u64) -> io::Result<()> {
        self.check_lease()?;
        write_durably(&self.file, buffer, offset)?;
        self.renew_lease()
    }
}

/// The manifest and the segments that a directory must contain. Writes to a file that was removed
/// or replaced still succeed, but recovery would not find them.
#[derive(Default)]
struct Inventory {
    inodes: BTreeMap<String, u64>,
    /// The directory's `ctime` at the last two scans. A change within one clock tick of the first
    /// scan may have the same `ctime`, so a scan is skipped only after two equal values.
    scan_times: [Option<(i64, i64)>; 2],
}

impl Inventory {
    fn add_all_files(&mut self, directory: &DirectoryHandle) -> io::Result<()> {
        directory.list_names(".")?.iter().for_each(|name| self.add_file(directory, name));
        Ok(())
    }

    fn add_file(&mut self, directory: &DirectoryHandle, name: &str) {
        if (name == MANIFEST || Segment::from_file(name, 0).is_some())
            && let Ok(status) = directory.get_file_status(name)
        {
            self.inodes.insert(name.into(), status.st_ino);
        }
    }

    fn remove_file(&mut self, name: &str) {
        self.inodes.remove(name);
    }

    /// Fails if `directory` is no longer at `path` or lacks a file. Ignores errors that do not
    /// prove a loss, such as `EACCES`.
    fn verify_files(&mut self, directory: &DirectoryHandle, path: &Path) -> io::Result<()> {
        let Ok(change_time) = directory.get_change_time() else { return Ok(()) };
        if !directory.is_at_path(path) {
            return Err(io::Error::other("the directory was removed, renamed or replaced"));
        }
        if self.scan_times == [Some(change_time); 2] {
            return Ok(());
        }
        // FUSE may change the inode number of a file that no process has open.
        let has_stable_inodes = FileSystem::from_file(&directory.0).is_ok_and(FileSystem::is_local);
        for (name, inode) in &self.inodes {
            let is_lost = match directory.get_file_status(name) {
                Ok(status) => has_stable_inodes && status.st_ino != *inode,
                Err(error) => error.kind() == io::ErrorKind::NotFound,
            };
            if is_lost {
                return Err(io::Error::other(format!("file {name} was removed or replaced")));
            }
        }
        self.scan_times = [self.scan_times[1], Some(change_time)];
        Ok(())
    }
}
