//! The server for ActiveMQ clients. It translates their commands into backend calls, and
//! implements no messaging rule itself.
//!
//! Each connection has two threads. The reader (`reader`) executes the client's commands and writes
//! the resulting frames, so a commit costs one read, one write and no thread switch. The dispatcher
//! (`output`) writes the frames for other events: other clients' messages, timeouts and failures.
//! Concurrent commits of one connection run on its `WorkerPool`.

mod advisories;
mod connection_state;
mod consumer;
mod consumer_table;
mod exceptions;
mod id_order;
mod output;
mod producers;
mod reader;
mod replay;
mod stale_acks;
mod transactions;

use std::io;
use std::sync::Arc;

use self::advisories::TemporaryRegistry;
use self::producers::StoredSequences;
use super::codec::{FrameBuffer, WireOptions};
use super::handshake;
use crate::error::{Error, ErrorKind, Result};
use crate::server::connection_registry::ConnectionRegistry;
use crate::server::{Connector, IncomingConnection, Protocol};

/// The state that all OpenWire connections of one server share.
pub(crate) struct OpenWireProtocol {
    /// ActiveMQ clients compare this id to decide whether two XA resources are the same.
    broker_id: Arc<str>,
    temporaries: Arc<TemporaryRegistry>,
    connections: ConnectionRegistry<StoredSequences>,
    /// Takes over a connection whose handshake negotiates xamq's native protocol.
    native_protocol: Box<dyn Protocol>,
}

impl OpenWireProtocol {
    pub fn new(connector: &Connector, native_protocol: Box<dyn Protocol>) -> Result<Self> {
        let backend = connector()?;
        let broker_id = backend.get_resource_manager_id().into();
        let (temporaries, connections) = (Arc::<TemporaryRegistry>::default(), Default::default());
        let result = backend.observe_temporaries(temporaries.clone());
        backend.close();
        result.map(|()| Self { broker_id, temporaries, connections, native_protocol })
    }
}

impl Protocol for OpenWireProtocol {
    /// Matches the high byte of the first frame's size, which is less than 16 MiB.
    fn matches_prefix(&self, first_bytes: &[u8]) -> bool {
        first_bytes[0] == 0
    }

    fn serve_connection(&self, mut connection: IncomingConnection<'_>) -> Result<()> {
        let mut frames = FrameBuffer::default();
        while !connection.first_bytes.is_empty() {
            frames.fill_buffer(&mut connection.first_bytes).map_err(convert_io_error)?;
        }
        let client_offer = handshake::read_wire_format_info(
            connection.stream,
            &mut frames,
            connection.handshake_timeout,
        )
        .map_err(convert_io_error)?;
        let server_options = WireOptions { is_native: true, ..WireOptions::default() };
        handshake::write_wire_format_info(connection.stream, &server_options)
            .map_err(convert_io_error)?;
        let options = server_options.negotiate_options(&client_offer)?;
        match options.is_native {
            // A native client waits for the server's offer, so `frames` has none of its frames.
            true => self.native_protocol.serve_connection(connection),
            false => reader::serve_client(self, &connection, frames, options),
        }
    }
}

fn convert_io_error(error: io::Error) -> Error {
    ErrorKind::ConnectionLost.with_source("I/O on the client's connection failed", error)
}
