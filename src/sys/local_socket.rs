//! The Unix socket in a store's directory, on which the owner process listens.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileTypeExt;
pub use std::os::unix::net::UnixStream as LocalStream;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use socket2::{Domain, SockAddr, Socket, Type};

use super::close_on_fork::CloseOnFork;
use super::directory::Access;
use super::file::{FileId, get_file_id};
use super::sync::Mutex;

const FILE_NAME: &str = "socket";
const BACKLOG: i32 = 4096;
/// The interval at which an idle listener checks that its socket file still exists.
const UNLINK_CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// Connects to the socket in `directory`. The call blocks for up to `timeout` if the listener's
/// backlog is full, as when the owner process is suspended.
pub fn connect_socket(directory: &Path, timeout: Duration) -> io::Result<LocalStream> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_write_timeout(Some(timeout))?;
    call_with_address(directory, |address| socket.connect(address))?;
    Ok(OwnedFd::from(socket).into())
}

/// Calls `operation` with the address of the socket in `directory`. An address holds about 100
/// bytes, so a longer path is resolved through a descriptor of `directory`.
fn call_with_address(
    directory: &Path,
    operation: impl FnOnce(&SockAddr) -> io::Result<()>,
) -> io::Result<()> {
    if let Ok(address) = SockAddr::unix(directory.join(FILE_NAME)) {
        return operation(&address);
    }
    let directory = File::open(directory)?;
    operation(&SockAddr::unix(format!("/proc/self/fd/{}/{FILE_NAME}", directory.as_raw_fd()))?)
}

/// Returns the bytes of `path`, for transmission to another process on this host.
pub fn encode_path(path: PathBuf) -> Vec<u8> {
    path.into_os_string().into_vec()
}

pub fn decode_path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

/// A listening socket that recreates its file if the file is deleted.
pub struct LocalListener {
    directory: PathBuf,
    directory_id: FileId,
    /// `None` after `close`.
    socket: Mutex<Option<Arc<BoundSocket>>>,
}

impl LocalListener {
    /// Binds the socket in `directory`, whose lock the caller holds until it closes the listener.
    pub fn bind(directory: &Path) -> io::Result<Self> {
        let directory = path::absolute(directory)?;
        // An owner process that was killed leaves a stale socket file.
        if find_socket_id(&directory.join(FILE_NAME)).is_some() {
            fs::remove_file(directory.join(FILE_NAME))?;
        }
        Ok(Self {
            directory_id: get_file_id(&fs::metadata(&directory)?),
            socket: Mutex::new(Some(BoundSocket::bind(&directory)?.into())),
            directory,
        })
    }

    /// Blocks until a process connects or the listener is closed.
    pub fn accept(&self) -> io::Result<LocalStream> {
        let mut was_unlinked = false;
        loop {
            let bound = self.socket.lock().clone().ok_or(io::ErrorKind::NotConnected)?;
            match bound.socket.accept() {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                result => return result.map(|(socket, _)| OwnedFd::from(socket).into()),
            }
            // Rebinding only at the second check lets an `rm -r` in progress finish.
            let is_unlinked = self.is_unlinked();
            if is_unlinked
                && was_unlinked
                && let Some(current) = &mut *self.socket.lock()
                && let Ok(replacement) = BoundSocket::bind(&self.directory)
            {
                *current = replacement.into();
            }
            was_unlinked = is_unlinked;
        }
    }

    /// Returns whether the socket file is missing although the original directory exists.
    fn is_unlinked(&self) -> bool {
        let is_original = |directory| get_file_id(&directory) == self.directory_id;
        fs::symlink_metadata(self.directory.join(FILE_NAME)).is_err()
            && fs::metadata(&self.directory).is_ok_and(is_original)
    }

    /// Removes the socket file, and interrupts `accept`.
    pub fn close(&self) {
        self.socket.lock().take().inspect(|bound| bound.close());
    }
}

struct BoundSocket {
    socket: CloseOnFork<Socket>,
    path: PathBuf,
    file_id: Option<FileId>,
}

impl BoundSocket {
    fn bind(directory: &Path) -> io::Result<Self> {
        let socket = CloseOnFork::open(|| Socket::new(Domain::UNIX, Type::STREAM, None))?;
        socket.set_read_timeout(Some(UNLINK_CHECK_INTERVAL))?;
        call_with_address(directory, |address| socket.bind(address))?;
        let path = directory.join(FILE_NAME);
        let bound = Self { socket, file_id: find_socket_id(&path), path };
        // No process can connect before `listen`, so the mode that the umask set has no effect.
        fs::metadata(directory)
            .and_then(|metadata| Access::from(&metadata).apply_to_socket(&bound.path))
            .and_then(|()| bound.socket.listen(BACKLOG))
            .inspect_err(|_| bound.close())?;
        Ok(bound)
    }

    fn close(&self) {
        // The directory may have been renamed, and another store created at its path.
        if find_socket_id(&self.path) == self.file_id {
            let _ = fs::remove_file(&self.path);
        }
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

/// Returns the id of the file at `path`, if that file is a socket.
fn find_socket_id(path: &Path) -> Option<FileId> {
    let metadata = fs::symlink_metadata(path).ok()?;
    metadata.file_type().is_socket().then(|| get_file_id(&metadata))
}
