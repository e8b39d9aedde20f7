//! File operations relative to a directory's descriptor. With paths, a store that was renamed while
//! open would write into the directory that replaced it.

use std::fs::{DirBuilder, File, Metadata, Permissions, set_permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown, lchown};
use std::path::Path;

pub use rustix::fs::OFlags;
use rustix::fs::{self, AtFlags, CWD, Mode, Stat, openat, statat, unlinkat};
use rustix::io::Errno;

use super::close_on_fork::CloseOnFork;

/// Creates the directory `path` and its missing parents, with mode 0700.
pub fn create_directories(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// An open directory. The descriptor is public for `flock`, `fsync` and `fstatfs`.
pub struct DirectoryHandle(pub CloseOnFork<File>);

impl DirectoryHandle {
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        CloseOnFork::open(|| Ok(openat(CWD, path, flags, Mode::empty())?.into())).map(Self)
    }

    pub fn get_access(&self) -> io::Result<Access> {
        Ok(Access::from(&self.0.metadata()?))
    }

    /// Sets the owner, group and mode of the new subdirectory `name` from `access`.
    pub fn set_access(&self, name: &str, access: Access) -> io::Result<()> {
        self.open_subdirectory(name).map(|directory| access.apply_to_directory(&directory))
    }

    pub fn open_file(&self, name: &str, flags: OFlags, is_writable: bool) -> io::Result<File> {
        let access_mode = if is_writable { OFlags::RDWR } else { OFlags::RDONLY };
        Ok(openat(&self.0, name, flags | access_mode | OFlags::CLOEXEC, Mode::empty())?.into())
    }

    fn open_subdirectory(&self, name: &str) -> io::Result<File> {
        self.open_file(name, OFlags::DIRECTORY | OFlags::NOFOLLOW, false)
    }

    /// Creates the file `path` with this directory's [`Access`]. Fails if `path` exists, so that
    /// root never changes the owner of a link's target.
    pub fn create_file(&self, path: &str) -> io::Result<File> {
        let access = self.get_access()?;
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::RDWR | OFlags::CLOEXEC;
        let mode = access.get_file_mode();
        let file = openat(&self.0, path, flags, Mode::from_raw_mode(mode))?.into();
        access.apply_to_file(&file, mode);
        Ok(file)
    }

    pub fn create_subdirectory(&self, name: &str) -> io::Result<()> {
        Ok(fs::mkdirat(&self.0, name, Mode::RWXU)?)
    }

    pub fn rename_entry(&self, from: &str, to: &str) -> io::Result<()> {
        Ok(fs::renameat(&self.0, from, &self.0, to)?)
    }

    pub fn remove_file(&self, path: &str) -> io::Result<()> {
        Ok(unlinkat(&self.0, path, AtFlags::empty())?)
    }

    /// Removes the files `names` from `subdirectory`, and skips each that cannot be removed.
    pub fn remove_files(&self, subdirectory: &str, names: &[String]) -> io::Result<()> {
        let subdirectory = self.open_subdirectory(subdirectory)?;
        names.iter().for_each(|name| _ = unlinkat(&subdirectory, name, AtFlags::empty()));
        Ok(())
    }

    pub fn remove_subdirectory(&self, name: &str) -> io::Result<()> {
        Ok(unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }

    /// Returns the sorted names in `subdirectory`; `.` is this directory.
    pub fn list_names(&self, subdirectory: &str) -> io::Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in fs::Dir::new(self.open_subdirectory(subdirectory)?)? {
            names.push(entry?.file_name().to_string_lossy().into_owned());
        }
        names.retain(|name| name != "." && name != "..");
        names.sort_unstable();
        Ok(names)
    }

    pub fn get_file_status(&self, name: &str) -> io::Result<Stat> {
        Ok(statat(&self.0, name, AtFlags::empty())?)
    }

    /// Returns this directory's `ctime`, as seconds and nanoseconds.
    pub fn get_change_time(&self) -> io::Result<(i64, i64)> {
        let status = fs::fstat(&self.0)?;
        Ok((status.st_ctime as _, status.st_ctime_nsec as _))
    }

    /// Returns `false` only if `path` is known not to refer to this directory.
    pub fn is_at_path(&self, path: &Path) -> bool {
        let actual = match (fs::stat(path), path.file_name()) {
            // After a `chroot`, `path` does not resolve, but the parent still has the entry.
            (Err(Errno::NOENT), Some(name)) => {
                statat(&self.0, Path::new("..").join(name), AtFlags::empty())
            }
            (actual, _) => actual,
        };
        match (actual, fs::fstat(&self.0)) {
            (Ok(actual), Ok(own)) => (actual.st_dev, actual.st_ino) == (own.st_dev, own.st_ino),
            (actual, _) => actual.err() != Some(Errno::NOENT),
        }
    }
}

const SETGID: u32 = 0o2000;
const STICKY: u32 = 0o1000;

/// The owner, group and mode of a directory. A new file derives its own from them, so that every
/// user who may write the directory can use the file, regardless of which user created it.
#[derive(Clone, Copy)]
pub struct Access {
    uid: u32,
    gid: u32,
    mode: u32,
}

impl From<&Metadata> for Access {
    fn from(directory: &Metadata) -> Self {
        Self { uid: directory.uid(), gid: directory.gid(), mode: directory.mode() }
    }
}

impl Access {
    /// Returns a mode that grants access only to users who can replace the directory's files.
    fn get_file_mode(self) -> u32 {
        match self.mode {
            mode if mode & (STICKY | 0o002) == 0o002 => 0o666,
            mode if mode & 0o020 != 0 => 0o660,
            _ => 0o600,
        }
    }

    /// Sets the owner and group through `chown(uid, gid)`, and returns whether the mode is safe to
    /// apply. Only root can change the owner, and only a member of a group can assign that group.
    fn copy_owner(self, chown: impl Fn(Option<u32>, Option<u32>) -> io::Result<()>) -> bool {
        let has_group = chown(None, Some(self.gid)).is_ok();
        let _ = chown(Some(self.uid), None);
        has_group || self.get_file_mode() != 0o660
    }

    /// Sets the owner and group of the new `file`, and sets its mode to `mode`.
    fn apply_to_file(self, file: &File, mode: u32) {
        if self.copy_owner(|uid, gid| fchown(file, uid, gid)) {
            // Some file systems do not support `chmod`.
            let _ = file.set_permissions(Permissions::from_mode(mode));
        }
    }

    /// Sets the owner, group and mode of the new `directory`.
    fn apply_to_directory(self, directory: &File) {
        let file_mode = self.get_file_mode();
        let search_bits = (file_mode & 0o222) >> 1;
        self.apply_to_file(directory, file_mode | search_bits | self.mode & SETGID);
    }

    /// Sets the owner, group and mode of the socket at `path`; in a sticky directory, mode 0600.
    pub fn apply_to_socket(self, path: &Path) -> io::Result<()> {
        let is_shared =
            self.copy_owner(|uid, gid| lchown(path, uid, gid)) && self.mode & STICKY == 0;
        let mode = if is_shared { self.get_file_mode() } else { 0o600 };
        set_permissions(path, Permissions::from_mode(mode))
    }
}
