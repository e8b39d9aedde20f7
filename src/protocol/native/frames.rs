//! The frame format: a big-endian `u32` size, a command type byte, and a value encoded by postcard.
//!
//! The client sends a [`HandshakeRequest`] and reads a [`HandshakeResponse`]. It then sends
//! [`ClientFrame`]s and reads [`ServerFrame`]s. The order of variants and fields is the wire
//! format, which `tests/server/native_format.rs` pins.
//!
//! In every version, each side's first frame starts with its [`VERSION`]. A client of another
//! version is sent only that number, because it might misparse even an error.

use std::io::{self, Read, Write};
use std::time::Duration;

use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::backend::{ConsumerId, ConsumerOptions, Delivery, DeliveryTag, Disposition, PAGE_BYTES};
use crate::config::UrlOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{BODY_BYTES, HEADERS_BYTES};
use crate::message::{Destination, Message};
use crate::net::Stream;
use crate::xa::{End, Outcome, Phases, Start, Xid};

/// Incremented with any change to the encoding of a type in a frame.
pub const VERSION: u32 = 1;
/// Greater than every OpenWire command type.
const COMMAND_TYPE: u8 = 200;
const SIZE_PREFIX_BYTES: usize = 4;
pub const MAX_HANDSHAKE_BYTES: usize = 8 << 10;
pub const MAX_FRAME_BYTES: usize = BODY_BYTES + 2 * HEADERS_BYTES;
pub const READ_BUFFER_BYTES: usize = 16 << 10;
/// Deferred frames are flushed once their total size reaches this threshold.
const BATCH_BYTES: usize = 64 << 10;

/// Follows the version in the client's first frame.
#[derive(Serialize, Deserialize)]
pub struct HandshakeRequest {
    /// The interval at which the server must send heartbeats while a request is running.
    pub heartbeat_interval: Duration,
    /// The user name and password.
    pub login: Option<(String, String)>,
    /// The options of a directory URL, which the owner process compares with its own.
    pub options: UrlOptions,
}

/// Follows the version in the server's first frame. `Ok` holds the resource manager's name.
pub type HandshakeResponse = Result<String>;

pub type RequestId = u64;
pub type SessionId = usize;
pub type BrowserId = usize;
/// Identifies a consumer within a connection.
pub type ConsumerKey = (SessionId, ConsumerId);

#[derive(Serialize, Deserialize)]
pub enum ClientFrame {
    Request(RequestId, ExecutionMode, Request),
    /// Has no response, and takes effect before any later frame.
    OneWay(OneWayRequest),
}

#[derive(Serialize, Deserialize)]
pub enum ExecutionMode {
    /// The server finishes the request before it reads the next frame.
    Inline,
    /// The request may block on disk I/O, so later requests may run concurrently.
    Concurrent,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    SetClientId(String),
    OpenSession,
    CreateTemporary(Destination),
    DeleteTemporary(Destination),
    Unsubscribe(String),
    Browse(Destination, Option<String>),
    /// Reads at most the given number of messages. An empty page ends the browse.
    ReadPage(BrowserId, u16),
    XaPrepare(Xid),
    XaCommit(Xid, Phases),
    XaRollback(Xid),
    XaForget(Xid),
    XaRecover,
    GetStatistics,
    ListBranches,
    CompleteHeuristically(Xid, Outcome),
    ListContents(Destination),
    Purge(Destination),
    Delete(Destination),
    /// Holds the bytes of the target directory's absolute path.
    Backup(Vec<u8>),
    Close,
    Session(SessionId, SessionRequest),
}

#[derive(Serialize, Deserialize)]
pub enum SessionRequest {
    Begin,
    Commit,
    Rollback,
    XaStart(Xid, Start, Duration),
    XaEnd(Xid, End),
    Send(Destination, WireMessage),
    SendAll(Vec<(Destination, WireMessage)>),
    OpenConsumer(Destination, ConsumerOptions),
    /// Outside a transaction, leaves the delivery unacknowledged for `AutoAcknowledge`.
    Receive {
        consumer: ConsumerId,
        /// Whether to send [`ServerFrame::Wake`] later if there is no message now.
        has_waker: bool,
        /// Whether the session's earlier acknowledgements must be made durable first.
        needs_sync: bool,
    },
    ReceiveAvailable(ConsumerId, usize),
    CloseConsumer(ConsumerId),
    Acknowledge(Vec<DeliveryTag>),
    AcknowledgeLazily(Vec<DeliveryTag>),
    Release(Vec<DeliveryTag>, Disposition),
    Close,
}

#[derive(Serialize, Deserialize)]
pub enum OneWayRequest {
    /// A failure closes the session, so that no later operation runs outside the transaction.
    Begin(SessionId),
    /// Sent after the delivery arrived, so that a lost response cannot lose the message.
    AutoAcknowledge(SessionId, DeliveryTag),
    StopWaiting(SessionId, ConsumerId),
    DropSession(SessionId),
    DropBrowser(BrowserId),
    /// A send in a local transaction that is not expected to fail. A failure closes the session,
    /// so that the incomplete transaction cannot commit.
    Send(SessionId, Destination, WireMessage),
}

#[derive(Serialize, Deserialize)]
pub enum ServerFrame {
    /// The request's `Result` follows in the same frame.
    Response(RequestId),
    Wake(SessionId, ConsumerId),
    /// The error that the backend's `poll_failure` returns from now on.
    Failure(Error),
    /// Signals that a request is still running.
    Heartbeat,
}

/// A message in its stored encoding. Deserialization validates it.
pub struct WireMessage(pub Message);

impl Serialize for WireMessage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_bytes())
    }
}

impl<'de> Deserialize<'de> for WireMessage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        Message::decode(bytes).map(Self).map_err(de::Error::custom)
    }
}

/// A message, its delivery count and its delivery tag.
#[derive(Serialize, Deserialize)]
pub struct WireDelivery(WireMessage, u32, DeliveryTag);

impl From<Delivery> for WireDelivery {
    fn from(delivery: Delivery) -> Self {
        Self(WireMessage(delivery.message), delivery.delivery_count, delivery.tag)
    }
}

impl From<WireDelivery> for Delivery {
    fn from(WireDelivery(message, delivery_count, tag): WireDelivery) -> Self {
        Self::new(message.0, delivery_count, tag)
    }
}

/// A buffer of encoded frames.
#[derive(Default)]
pub struct FrameWriter(Vec<u8>);

impl FrameWriter {
    /// Appends `value` as one frame. Returns `TooLarge`, and appends nothing, if it does not fit.
    pub fn push_frame(&mut self, value: &impl Serialize) -> Result<()> {
        let start = self.0.len();
        self.0.extend([0, 0, 0, 0, COMMAND_TYPE]);
        let is_encoded = postcard::to_io(value, &mut self.0).is_ok();
        let size = self.0.len() - start - SIZE_PREFIX_BYTES;
        if !is_encoded || size > MAX_FRAME_BYTES {
            self.0.truncate(start);
            return Err(ErrorKind::TooLarge.because(format!(
                "a request or response between processes must be at most {MAX_FRAME_BYTES} bytes, \
                 got {size}"
            )));
        }
        self.0[start..][..SIZE_PREFIX_BYTES].copy_from_slice(&(size as u32).to_be_bytes());
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= BATCH_BYTES
    }

    /// Writes the buffer to `stream`. After an error, the peer lacks part of the last frame.
    pub fn flush(&mut self, mut stream: &Stream) -> io::Result<()> {
        let result = stream.write_all(&self.0);
        self.0.clear();
        self.0.shrink_to(PAGE_BYTES);
        result
    }

    /// Appends `value` as one frame, and flushes the buffer to `stream`.
    pub fn write_frame(&mut self, value: &impl Serialize, stream: &Stream) -> io::Result<()> {
        self.push_frame(value).map_err(create_protocol_error)?;
        self.flush(stream)
    }
}

/// Returns the payload of the next frame of `input`, whose size must be at most `max_bytes`.
/// Memory is allocated as bytes arrive, not according to the size prefix.
pub fn read_frame(input: &mut impl Read, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut header = [0; SIZE_PREFIX_BYTES + 1];
    input.read_exact(&mut header)?;
    let [size @ .., command_type] = header;
    let size = u32::from_be_bytes(size) as usize;
    if command_type != COMMAND_TYPE || !(1..=max_bytes).contains(&size) {
        return Err(create_protocol_error(format_args!(
            "a frame must have command type {COMMAND_TYPE} and 1..={max_bytes} bytes, \
             got type {command_type} and {size} bytes"
        )));
    }
    let mut payload = Vec::new();
    while payload.len() < size - 1 {
        let offset = payload.len();
        payload.resize((size - 1).min(offset + PAGE_BYTES), 0);
        input.read_exact(&mut payload[offset..])?;
    }
    Ok(payload)
}

/// Returns the value at the start of `payload`, and the remaining bytes.
pub fn decode_payload<T: DeserializeOwned>(payload: &[u8]) -> io::Result<(T, &[u8])> {
    postcard::take_from_bytes(payload).map_err(|error| {
        let size = payload.len();
        create_protocol_error(format_args!("cannot decode a frame of {size} bytes: {error}"))
    })
}

#[cold]
pub fn create_protocol_error(cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("native protocol error: {cause}"))
}
