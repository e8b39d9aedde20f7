//! TLS over TCP. The TLS session is locked only to encrypt or decrypt, never across a system call.

use std::fmt::Display;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection};

use super::read_text_file;
use super::stream::{DeadlineStream, Stream, Transport};
use crate::error::{Error, ErrorKind, Result};
use crate::sys::sync::Mutex;

/// The maximum size of a TLS record, including its overhead.
const MAX_RECORD_BYTES: usize = 18 * 1024;

/// The TLS configuration of a client, which verifies the server's certificate and host name.
pub struct TlsConnector(Arc<ClientConfig>);

impl TlsConnector {
    /// Trusts the certificate authorities in the PEM file `ca_file` or, if `None`, the system's.
    pub fn new(ca_file: Option<&Path>) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        if let Some(path) = ca_file {
            for certificate in read_certificates(path)? {
                roots.add(certificate).map_err(|error| create_file_error(path, error))?;
            }
        } else {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let config = ClientConfig::builder_with_provider(create_provider())
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self(config.into()))
    }

    /// Completes a handshake with `host` within `timeout`. Returns [`io::ErrorKind::InvalidData`]
    /// if the server's certificate is rejected.
    pub fn connect(&self, socket: TcpStream, host: &str, timeout: Duration) -> io::Result<Stream> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let session = ClientConnection::new(self.0.clone(), name).map_err(io::Error::other)?;
        run_handshake(Stream::from_tcp(socket)?.into(), session.into(), timeout)
    }
}

/// The TLS configuration of a server.
pub struct TlsAcceptor(Arc<ServerConfig>);

impl TlsAcceptor {
    /// Reads the certificate chain in `certificate_file` and the private key in `key_file`, as PEM.
    pub fn new(certificate_file: &Path, key_file: &Path) -> Result<Self> {
        let chain = read_certificates(certificate_file)?;
        // The parser's error is discarded because it may quote the private key.
        let key = PrivateKeyDer::from_pem_slice(read_pem(key_file)?.as_bytes())
            .map_err(|_| create_file_error(key_file, "expected an unencrypted PEM private key"))?;
        let config = ServerConfig::builder_with_provider(create_provider())
            .with_safe_default_protocol_versions()
            .expect("ring supports the default versions")
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .map_err(|error| create_file_error(key_file, error))?;
        Ok(Self(config.into()))
    }

    /// Completes the handshake of the client on `stream` within `timeout`.
    pub fn accept(&self, stream: Arc<Stream>, timeout: Duration) -> io::Result<Stream> {
        let session = ServerConnection::new(self.0.clone()).map_err(io::Error::other)?;
        run_handshake(stream, session.into(), timeout)
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
fn create_provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn read_pem(path: &Path) -> Result<String> {
    read_text_file(path).map_err(|error| create_file_error(path, error))
}

/// Parses the certificates in `path`. Discards parser errors, which may quote a private key.
fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = CertificateDer::pem_slice_iter(read_pem(path)?.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|_| create_file_error(path, "the file is not well-formed PEM"))?;
    if certificates.is_empty() {
        return Err(create_file_error(path, "expected at least 1 PEM certificate, found 0"));
    }
    Ok(certificates)
}

fn create_file_error(path: &Path, cause: impl Display) -> Error {
    ErrorKind::InvalidArgument.because(format!("cannot use {path:?} for TLS: {cause}"))
}

/// Runs the TLS handshake on `inner`. `timeout` covers the whole handshake, so that a peer cannot
/// extend it by sending one byte at a time.
fn run_handshake(
    inner: Arc<Stream>,
    mut session: rustls::Connection,
    timeout: Duration,
) -> io::Result<Stream> {
    let mut socket = DeadlineStream::new(&inner, timeout);
    while session.is_handshaking() || session.wants_write() {
        if session.wants_write() {
            session.write_tls(&mut socket)?;
        } else if session.read_tls(&mut socket)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        } else if let Err(error) = session.process_new_packets() {
            // The alert reports the cause to the peer. A failure to send it changes nothing.
            let _ = session.write_tls(&mut socket);
            return Err(to_io_error(error));
        }
    }
    inner.set_read_timeout(None)?;
    inner.set_write_timeout(None)?;
    let peer_address = inner.peer_address.clone();
    let transport = Transport::Tls(Box::new(TlsStream {
        inner,
        session: Mutex::new(session),
        read_buffer: Mutex::new((vec![0; MAX_RECORD_BYTES], 0..0)),
        write_buffer: Mutex::default(),
    }));
    Ok(Stream { transport, peer_address })
}

fn to_io_error(error: rustls::Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error)
}

pub(super) struct TlsStream {
    /// The TCP stream that carries the records.
    pub inner: Arc<Stream>,
    session: Mutex<rustls::Connection>,
    /// The bytes read from `inner`, and the range of them that is not yet decrypted.
    read_buffer: Mutex<(Vec<u8>, Range<usize>)>,
    /// Locked across a write, so that records are sent in encryption order.
    write_buffer: Mutex<Vec<u8>>,
}

impl TlsStream {
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let (bytes, unread) = &mut *self.read_buffer.lock();
        loop {
            let mut session = self.session.lock();
            match session.reader().read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                result => return result,
            }
            if unread.start < unread.end {
                unread.start += session.read_tls(&mut &bytes[unread.clone()])?;
                session.process_new_packets().map_err(to_io_error)?;
                continue;
            }
            drop(session);
            // Frames have a length prefix, so truncation is detected without `close_notify`.
            match (&*self.inner).read(bytes)? {
                0 => return Ok(0),
                size => *unread = 0..size,
            }
        }
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut records = self.write_buffer.lock();
        records.clear();
        let mut session = self.session.lock();
        let size = session.writer().write(bytes)?;
        while session.wants_write() {
            session.write_tls(&mut *records)?;
        }
        drop(session);
        (&*self.inner).write_all(&records)?;
        Ok(size)
    }
}
