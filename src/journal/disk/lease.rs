//! Fences a former owner on a file system whose locks may not exclude another mount.
//!
//! A lease is a subdirectory that holds one token file. The owner renews the lease by renaming the
//! token, and a contender revokes it by removing the token and the subdirectory. Each step is
//! atomic on the file server, so safety depends on neither a timer nor a cache:
//!
//! 1. A write counts as durable only once a renewal has succeeded after it.
//! 2. Every creation, rename and removal goes through the subdirectory, and so fails without it.
//! 3. A file is written only once a renewal has succeeded after it was opened. The next owner
//!    replaces the files that were open with copies, which a delayed write cannot modify.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{fs, io};

use once_cell::sync::OnceCell;

use crate::sys::directory::DirectoryHandle;
use crate::sys::sync::Mutex;

/// The name of the subdirectory while there is no lease. Reusing it lets a full disk be opened.
pub const IDLE_LEASE: &str = "xamq.lease";
const RENEWAL_INTERVAL: Duration = Duration::from_millis(500);

pub struct Lease {
    directory: Arc<DirectoryHandle>,
    name: String,
    /// The suffix of the token's file name.
    renewal_count: Mutex<u64>,
    failure: OnceCell<String>,
    heartbeat: Mutex<Option<(mpsc::Sender<Infallible>, JoinHandle<()>)>>,
}

impl Lease {
    /// Creates the subdirectory `name`, and renews the lease until [`Lease::release`].
    pub fn create(directory: &Arc<DirectoryHandle>, name: &str) -> io::Result<Arc<Self>> {
        if directory.rename_entry(IDLE_LEASE, name).is_err() {
            directory.create_subdirectory(name)?;
        }
        let lease = Arc::new(Self {
            directory: directory.clone(),
            name: name.into(),
            renewal_count: Mutex::new(0),
            failure: OnceCell::new(),
            heartbeat: Mutex::default(),
        });
        lease.start_heartbeat().inspect_err(|_| lease.release()).map(|()| lease)
    }

    fn start_heartbeat(self: &Arc<Self>) -> io::Result<()> {
        self.directory.set_access(&self.name, self.directory.get_access()?)?;
        self.directory.create_file(&self.format_path("token", 0))?;
        let ((stop_sender, stop_receiver), lease) = (mpsc::channel(), self.clone());
        let thread = thread::Builder::new().name("xamq-lease".into()).spawn(move || {
            while stop_receiver.recv_timeout(RENEWAL_INTERVAL) == Err(RecvTimeoutError::Timeout)
                && lease.renew().is_ok()
            {}
        })?;
        *self.heartbeat.lock() = Some((stop_sender, thread));
        Ok(())
    }

    fn format_path(&self, kind: &str, renewal_count: u64) -> String {
        format!("{}/{kind}.{renewal_count}", self.name)
    }

    /// Fails if any renewal has failed.
    pub fn check_valid(&self) -> io::Result<()> {
        self.failure.get().map_or(Ok(()), |failure| Err(io::Error::other(failure.clone())))
    }

    pub fn renew(&self) -> io::Result<()> {
        self.renew_for_staging().map(drop)
    }

    /// Renews the lease, and returns an unused staging path in its subdirectory.
    fn renew_for_staging(&self) -> io::Result<String> {
        let mut count = self.renewal_count.lock();
        self.check_valid()?;
        let [from, to] = [*count, *count + 1].map(|count| self.format_path("token", count));
        if let Err(cause) = self.directory.rename_entry(&from, &to) {
            let _ = self.failure.set(format!(
                "cannot renew the lease {}, so another mount may own the store: {cause}",
                self.name
            ));
        }
        *count += 1;
        self.check_valid().map(|()| self.format_path("staged", *count))
    }

    pub fn create_file(&self, name: &str) -> io::Result<fs::File> {
        let staging_path = self.renew_for_staging()?;
        let file = self.directory.create_file(&staging_path)?;
        self.directory.rename_entry(&staging_path, name).map(|()| file)
    }

    /// Renames `from` to `to` in two steps, between which a crash loses the file. The journal never
    /// renames a file that holds acknowledged data.
    pub fn rename_file(&self, from: &str, to: &str) -> io::Result<()> {
        let staging_path = self.renew_for_staging()?;
        self.directory.rename_entry(from, &staging_path)?;
        let result = self.directory.rename_entry(&staging_path, to);
        result.inspect_err(|_| _ = self.directory.rename_entry(&staging_path, from))
    }

    pub fn remove_file(&self, name: &str) -> io::Result<()> {
        let staging_path = self.renew_for_staging()?;
        self.directory.rename_entry(name, &staging_path)?;
        self.directory.remove_file(&staging_path)
    }

    pub fn release(&self) {
        if let Some((stop_sender, thread)) = { self.heartbeat.lock().take() } {
            drop(stop_sender);
            let _ = thread.join();
        }
        let _ = retire_lease(&self.directory, &self.name);
    }
}

/// Returns the directory entries of the lease `name`, which change with each renewal.
pub fn read_lease(directory: &DirectoryHandle, name: &str) -> io::Result<Vec<String>> {
    // Modifying the subdirectory invalidates this mount's cached listing.
    let probe_path = format!("{name}/probe");
    let _ = directory.create_file(&probe_path);
    let _ = directory.remove_file(&probe_path);
    directory.list_names(name)
}

/// Removes the lease `name`. Fails if it was renewed since `read_lease` returned `entries`.
pub fn revoke_lease(directory: &DirectoryHandle, name: &str, entries: &[String]) -> io::Result<()> {
    directory.remove_files(name, entries)?;
    directory.remove_subdirectory(name)
}

/// Ends the lease `name`, whose owner has stopped writing, and keeps it as [`IDLE_LEASE`].
pub fn retire_lease(directory: &DirectoryHandle, name: &str) -> io::Result<()> {
    directory.remove_files(name, &read_lease(directory, name)?)?;
    directory.rename_entry(name, IDLE_LEASE).or_else(|_| directory.remove_subdirectory(name))
}
