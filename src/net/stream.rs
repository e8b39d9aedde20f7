//! A byte stream that one thread can read while another writes: TCP, TLS or a Unix socket.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use socket2::{SockRef, TcpKeepalive};

use crate::sys::close_on_fork::CloseOnFork;
use crate::sys::local_socket::LocalStream;

/// A connected stream. `&Stream` implements `Read` and `Write`.
///
/// A read that times out loses no data and may be retried. A failed write is fatal to the stream.
pub struct Stream {
    pub(super) transport: Transport,
    pub(super) peer_address: Option<String>,
}

pub(super) enum Transport {
    Tcp(CloseOnFork<TcpStream>),
    Unix(CloseOnFork<LocalStream>),
    #[cfg(feature = "tls")]
    Tls(Box<super::tls::TlsStream>),
}

/// Evaluates `$call` with `$socket` bound to the socket of `$stream`, or to its TLS layer.
macro_rules! with_socket {
    ($stream:expr, $socket:ident => $call:expr, $tls:ident => $tls_call:expr) => {
        match &$stream.transport {
            Transport::Tcp($socket) => $call,
            Transport::Unix($socket) => $call,
            #[cfg(feature = "tls")]
            Transport::Tls($tls) => $tls_call,
        }
    };
}

impl Stream {
    /// Wraps `socket` and sets `TCP_NODELAY`, so callers batch their own writes. TCP keep-alive
    /// detects a dead host in about a minute, even if the peer has disabled OpenWire's keep-alive.
    pub fn from_tcp(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        let keep_alive = TcpKeepalive::new()
            .with_time(Duration::from_secs(15))
            .with_interval(Duration::from_secs(5));
        SockRef::from(&socket).set_tcp_keepalive(&keep_alive)?;
        Ok(Self { transport: Transport::Tcp(CloseOnFork::new(socket)), peer_address: None })
    }

    pub fn from_unix(socket: LocalStream) -> Self {
        Self { transport: Transport::Unix(CloseOnFork::new(socket)), peer_address: None }
    }

    /// Records the peer's `address`, as `HOST:PORT`, for error and log messages.
    pub fn with_peer_address(self, address: String) -> Self {
        Self { peer_address: Some(address), ..self }
    }

    pub fn peer_address(&self) -> Option<&str> {
        self.peer_address.as_deref()
    }

    /// Sets the `timeout` of each read. [`is_timeout`] recognizes the resulting error.
    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        with_socket!(self, socket => socket.set_read_timeout(timeout),
            tls => tls.inner.set_read_timeout(timeout))
    }

    /// Sets the `timeout` after which a write that makes no progress fails.
    pub fn set_write_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        with_socket!(self, socket => socket.set_write_timeout(timeout),
            tls => tls.inner.set_write_timeout(timeout))
    }

    /// Returns whether the stream is a Unix socket, so that the peer runs on this host.
    pub fn is_unix(&self) -> bool {
        matches!(self.transport, Transport::Unix(_))
    }

    /// Makes reads return end-of-stream after the bytes already received. On a Unix socket, the
    /// peer's later writes fail.
    pub fn stop_reading(&self) {
        // The system call fails only if the peer has already disconnected.
        with_socket!(self, socket => _ = socket.shutdown(Shutdown::Read),
            tls => tls.inner.stop_reading())
    }

    /// Shuts down both directions, which interrupts the reads and writes of other threads.
    pub fn shutdown(&self) {
        with_socket!(self, socket => _ = socket.shutdown(Shutdown::Both),
            tls => tls.inner.shutdown())
    }
}

impl Read for &Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        with_socket!(self, socket => (&**socket).read(buffer), tls => tls.read(buffer))
    }
}

impl Write for &Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        with_socket!(self, socket => (&**socket).write(bytes), tls => tls.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads and writes `stream` until `deadline`, however slowly the peer transfers bytes. Each call
/// overwrites the corresponding timeout of `stream`.
pub struct DeadlineStream<'a> {
    pub stream: &'a Stream,
    pub deadline: Instant,
}

impl<'a> DeadlineStream<'a> {
    pub fn new(stream: &'a Stream, timeout: Duration) -> Self {
        Self { stream, deadline: Instant::now() + timeout }
    }

    /// Returns the time until the deadline, or `TimedOut` if the deadline has passed.
    pub fn get_remaining_time(&self) -> io::Result<Duration> {
        match self.deadline.saturating_duration_since(Instant::now()) {
            Duration::ZERO => Err(io::ErrorKind::TimedOut.into()),
            remaining => Ok(remaining),
        }
    }
}

impl Read for DeadlineStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(Some(self.get_remaining_time()?))?;
        self.stream.read(buffer)
    }
}

impl Write for DeadlineStream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(self.get_remaining_time()?))?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Connects to the first address of `host` that accepts a connection within `timeout`.
pub fn connect_tcp(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let mut last_error = None;
    for address in (host, port).to_socket_addrs()? {
        match TcpStream::connect_timeout(&address, timeout) {
            Ok(socket) => return Ok(socket),
            Err(error) => last_error = Some(error),
        }
    }
    let message = || format!("host {host:?} resolves to no IP address");
    Err(last_error.unwrap_or_else(|| io::Error::new(io::ErrorKind::NotFound, message())))
}

/// Returns whether `error` reports that the timeout of a read or write expired.
pub fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
}
