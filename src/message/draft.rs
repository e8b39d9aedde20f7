//! An unsent message, and the id and times that a send assigns to it.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use super::{Destination, Map, Values};
use crate::error::{Error, ErrorKind, Result, quote_prefix};

/// The format of a message body. The kinds correspond to the JMS message types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BodyKind {
    /// No body: headers and properties only.
    None = 0,
    /// Raw bytes.
    Bytes = 1,
    /// UTF-8 text.
    Text = 2,
    /// An encoded [`Map`].
    Map = 3,
    /// Encoded [`Values`].
    Stream = 4,
    /// A serialized Java object; an empty body is `null`.
    Object = 5,
    /// A text message whose text is `null`, which JMS distinguishes from the empty string.
    NullText = 6,
}

impl BodyKind {
    /// Returns the kind for which `kind as u8` equals `code`.
    pub fn from_code(code: u8) -> Option<Self> {
        use BodyKind::*;
        [None, Bytes, Text, Map, Stream, Object, NullText].get(usize::from(code)).copied()
    }

    pub(super) fn check_body(self, body: &[u8]) -> Result<()> {
        let message = match self {
            Self::None | Self::NullText if !body.is_empty() => {
                format!("a message of kind {self:?} has no body, got {} bytes", body.len())
            }
            Self::Text if let Err(error) = str::from_utf8(body) => {
                format!("the text is not UTF-8: {error}")
            }
            Self::Map => return Map::decode(body).map(drop),
            Self::Stream => return Values::decode(body).map(drop),
            _ => return Ok(()),
        };
        Err(ErrorKind::InvalidArgument.because(message))
    }
}

/// A message to send. It borrows its contents, which the send copies once.
#[derive(Clone, Copy, Debug)]
pub struct Draft<'a> {
    /// The message body.
    pub body: &'a [u8],
    /// The format of `body`.
    pub body_kind: BodyKind,
    /// Whether the message survives a restart of the store.
    pub persistent: bool,
    /// The priority, from 0 to 9. Higher priorities are delivered first.
    pub priority: u8,
    /// The time from the send until the message expires, or `None` for no expiration.
    pub time_to_live: Option<Duration>,
    /// The minimum time from the send until the first delivery.
    pub delay: Duration,
    /// The id that links a reply to its request.
    pub correlation_id: Option<&'a str>,
    /// The application-defined message type.
    pub message_type: Option<&'a str>,
    /// The destination for replies.
    pub reply_to: Option<&'a Destination>,
    /// The message properties, which selectors can test.
    pub properties: Map<'a>,
    /// Reserves the right to add fields: end a struct literal with `..`.
    #[doc(hidden)]
    pub _non_exhaustive: (),
}

impl<'a> Draft<'a> {
    /// Creates a persistent bytes message with priority 4 and no expiration.
    pub fn bytes(body: &'a [u8]) -> Self {
        Self {
            body,
            body_kind: BodyKind::Bytes,
            persistent: true,
            priority: 4,
            time_to_live: None,
            delay: Duration::ZERO,
            correlation_id: None,
            message_type: None,
            reply_to: None,
            properties: Map::default(),
            _non_exhaustive: (),
        }
    }

    /// Creates a text message, with the defaults of [`Draft::bytes`].
    pub fn text(text: &'a str) -> Self {
        Self { body_kind: BodyKind::Text, ..Self::bytes(text.as_bytes()) }
    }

    /// Creates a map message, with the defaults of [`Draft::bytes`].
    pub fn map(map: Map<'a>) -> Self {
        Self { body_kind: BodyKind::Map, ..Self::bytes(map.as_bytes()) }
    }

    /// Returns the stamp that this draft gets if it is sent at `now_ms` with the given `id`.
    pub fn stamp(&self, id: MessageId, now_ms: u64) -> Stamp {
        // Java and OpenWire represent times as `i64`.
        let add_to_now = |duration: Duration| {
            (u128::from(now_ms) + duration.as_millis()).min(i64::MAX as u128) as u64
        };
        Stamp {
            id,
            timestamp_ms: now_ms,
            expiration_ms: self.time_to_live.map_or(0, add_to_now),
            delivery_time_ms: add_to_now(self.delay),
        }
    }
}

/// The id and times that a send assigns to a message. Times are milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The unique id of the message.
    pub id: MessageId,
    /// The time of the send.
    pub timestamp_ms: u64,
    /// The expiration time, or 0 if the message never expires.
    pub expiration_ms: u64,
    /// The earliest delivery time. It equals `timestamp_ms` unless the message is delayed.
    pub delivery_time_ms: u64,
}

/// A 128-bit message id, formatted as `ID:` and 32 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MessageId(pub u128);

impl MessageId {
    /// Generates an id from the operating system's random number generator.
    pub fn random() -> Self {
        let mut bytes = [0; 16];
        getrandom::getrandom(&mut bytes).expect("the operating system supplies random bytes");
        Self(u128::from_le_bytes(bytes))
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ID:{:032x}", self.0)
    }
}

impl FromStr for MessageId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits = text.strip_prefix("ID:").filter(|digits| digits.len() == 32);
        let id = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok());
        id.map(Self).ok_or_else(|| {
            let start = quote_prefix(text);
            let message = format!("a message id is ID: and 32 hexadecimal digits, got {start}");
            ErrorKind::InvalidArgument.because(message)
        })
    }
}

/// Returns the wall-clock time in milliseconds since the Unix epoch.
pub fn get_wall_clock_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}
