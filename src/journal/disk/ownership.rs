//! Makes one process the owner of a directory, with three mechanisms of increasing scope:
//!
//! | Mechanism | Excludes |
//! |---|---|
//! | `flock` on the directory | processes on the same mount, or on any mount of a local file system |
//! | `flock` on `xamq.lock` | other mounts too, if the file system forwards locks |
//! | a marker that names the owner | every other mount |
//!
//! A contender creates its marker, lists the directory, and backs off if there is another marker.
//! On a local file system the marker is an empty file. Elsewhere it is a [`Lease`].

use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, process, thread};

use super::lease::{IDLE_LEASE, Lease, read_lease, retire_lease, revoke_lease};
use crate::message::MessageId;
use crate::sys::close_on_fork::CloseOnFork;
use crate::sys::directory::{DirectoryHandle, OFlags};
use crate::sys::file::FileSystem;
use crate::sys::process::{has_process_exited, read_pid_scope};
use crate::sys::process_local::get_fork_generation;

const LOCK_FILE: &str = "xamq.lock";
// A marker's name is one of these prefixes followed by an owner id.
const LOCAL_MARKER: &str = "xamq.owner.";
const LEASE_MARKER: &str = "xamq.lease.";
/// Marks an owner whose lease was revoked, and which may still write to its open files.
const REVOKED_MARKER: &str = "xamq.revoked.";

/// The time without a renewal after which a lease is revoked.
const LEASE_TIMEOUT: Duration = Duration::from_secs(5);
/// The time for which a contender retries while another mount has an owner.
const CONFLICT_TIMEOUT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Returns whether the directory entry `name` is a lock file or marker, and so not store data.
pub fn is_ownership_file(name: &str) -> bool {
    [LOCK_FILE, IDLE_LEASE].contains(&name)
        || [LOCAL_MARKER, LEASE_MARKER, REVOKED_MARKER].iter().any(|it| name.starts_with(it))
}

/// Guard that excludes processes on other mounts. The caller holds the `flock` on the directory.
/// Acquisition fails with `ResourceBusy` if there is another owner.
pub struct Ownership {
    directory: Arc<DirectoryHandle>,
    is_local: bool,
    pub is_writable: bool,
    fork_generation: u32,
    lock_file: Option<CloseOnFork<File>>,
    local_marker: Option<String>,
    pub lease: Option<Arc<Lease>>,
    /// The markers of revoked leases. The caller removes them after replacing the open files.
    pub revoked_markers: Vec<String>,
}

impl Ownership {
    /// Acquires ownership, and retries after `ResourceBusy` for up to [`CONFLICT_TIMEOUT`]. Unless
    /// `is_writable`, creates no marker, so that a later owner is excluded only where locks work.
    pub fn acquire(directory: &Arc<DirectoryHandle>, is_writable: bool) -> io::Result<Self> {
        let is_local = FileSystem::from_file(&directory.0)?.is_local();
        let deadline = Instant::now() + CONFLICT_TIMEOUT;
        loop {
            let mut ownership = Self {
                directory: directory.clone(),
                is_local,
                is_writable,
                fork_generation: get_fork_generation(),
                lock_file: None,
                local_marker: None,
                lease: None,
                revoked_markers: Vec::new(),
            };
            let result = ownership.try_acquire();
            let is_busy = matches!(&result, Err(it) if it.kind() == io::ErrorKind::ResourceBusy);
            if !is_busy || Instant::now() >= deadline {
                return result.map(|()| ownership);
            }
            drop(ownership);
            // The jitter separates two contenders that backed off for each other.
            thread::sleep(POLL_INTERVAL * u32::from(MessageId::random().0 as u8) / 128);
        }
    }

    fn try_acquire(&mut self) -> io::Result<()> {
        self.lock_regular_file()?;
        for marker in self.directory.list_names(".")? {
            let result = match self.is_writable {
                true => self.evict_owner(&marker),
                false => self.wait_for_expiry(&marker).map(drop),
            };
            // A closing owner may remove its marker at any time.
            result.or_else(|error| match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::StaleNetworkFileHandle => Ok(()),
                _ => Err(error),
            })?;
        }
        if self.is_writable { self.create_marker() } else { Ok(()) }
    }

    /// Takes `flock` on [`LOCK_FILE`]; a POSIX lock would end when any of its descriptors closes.
    fn lock_regular_file(&mut self) -> io::Result<()> {
        if self.is_writable {
            // If the file cannot be created, as on a full disk, the markers still exclude.
            let _ = self.directory.create_file(LOCK_FILE);
        }
        let open = || self.directory.open_file(LOCK_FILE, OFlags::NOFOLLOW, self.is_writable);
        let Ok(file) = CloseOnFork::open(open) else { return Ok(()) };
        // NFS grants an exclusive lock only on a descriptor that is open for writing.
        match if self.is_writable { file.try_lock() } else { file.try_lock_shared() } {
            Ok(()) => self.lock_file = Some(file),
            Err(TryLockError::WouldBlock) => {
                return Err(create_busy_error(format!("{LOCK_FILE} is locked")));
            }
            // The file system does not support locks.
            Err(TryLockError::Error(_)) => {}
        }
        Ok(())
    }

    /// Fails if `marker` names a running owner. If `marker` is an expired lease, whose owner may be
    /// only paused, returns its entries.
    fn wait_for_expiry(&self, marker: &str) -> io::Result<Option<Vec<String>>> {
        if self.is_live_local_marker(marker) {
            return Err(create_busy_error(format!(
                "the owner opened the directory on its local file system; if the owner has exited, \
                 open the store there once or remove {marker}"
            )));
        }
        if marker.strip_prefix(LEASE_MARKER).is_none_or(has_owner_exited) {
            return Ok(None);
        }
        let entries = read_lease(&self.directory, marker)?;
        let deadline = Instant::now() + LEASE_TIMEOUT;
        while Instant::now() < deadline {
            thread::sleep(POLL_INTERVAL);
            if read_lease(&self.directory, marker)? != entries {
                return Err(create_lease_held_error(marker));
            }
        }
        Ok(Some(entries))
    }

    /// Returns whether `marker` names a local owner that may be running. On a local file system,
    /// the caller's `flock` proves that it is not.
    fn is_live_local_marker(&self, marker: &str) -> bool {
        !self.is_local && marker.strip_prefix(LOCAL_MARKER).is_some_and(|id| !has_owner_exited(id))
    }

    fn evict_owner(&self, marker: &str) -> io::Result<()> {
        let directory = &self.directory;
        if let Some(entries) = self.wait_for_expiry(marker)? {
            match directory.create_file(&marker.replacen(LEASE_MARKER, REVOKED_MARKER, 1)) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            return revoke_lease(directory, marker, &entries).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => error,
                _ => create_lease_held_error(marker),
            });
        }
        if marker.starts_with(LEASE_MARKER) {
            retire_lease(directory, marker)?;
        } else if marker.starts_with(LOCAL_MARKER) {
            let _ = directory.remove_file(marker);
        }
        Ok(())
    }

    fn create_marker(&mut self) -> io::Result<()> {
        let scope = read_pid_scope().unwrap_or_else(|_| "unknown".into());
        let id = format!("{scope}.{}.{:08x}", process::id(), MessageId::random().0 as u32);
        if self.is_local {
            // Ignore a failure: a store on a full disk must open so that it can be drained.
            let name = format!("{LOCAL_MARKER}{id}");
            self.local_marker = self.directory.create_file(&name).ok().map(|_| name);
        } else {
            self.lease = Some(Lease::create(&self.directory, &format!("{LEASE_MARKER}{id}"))?);
        }
        for name in self.directory.list_names(".")?.into_iter().filter(|it| !it.ends_with(&id)) {
            if name.starts_with(LEASE_MARKER) || self.is_live_local_marker(&name) {
                return Err(create_busy_error(format!("the owner has created the marker {name}")));
            }
            if name.starts_with(REVOKED_MARKER) {
                self.revoked_markers.push(name);
            }
        }
        Ok(())
    }

    /// Removes the marker and unlocks, unless this process is a forked child. Idempotent.
    pub fn release(&self) {
        if self.fork_generation == get_fork_generation() {
            self.local_marker.iter().for_each(|name| _ = self.directory.remove_file(name));
            self.lease.iter().for_each(|lease| lease.release());
            self.lock_file.iter().for_each(|file| _ = file.unlock());
        }
    }
}

impl Drop for Ownership {
    fn drop(&mut self) {
        self.release();
    }
}

fn create_busy_error(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::ResourceBusy, message)
}

fn create_lease_held_error(marker: &str) -> io::Error {
    create_busy_error(format!("the owner holds the lease {marker}"))
}

/// Returns whether the process of the owner `id` is known to have exited.
fn has_owner_exited(id: &str) -> bool {
    let mut fields = id.split('.');
    read_pid_scope().is_ok_and(|scope| fields.next() == Some(&scope))
        && fields.next().is_some_and(|pid| pid.parse().is_ok_and(has_process_exited))
}
