//! An encoded message: one immutable buffer with the same layout in memory and on disk.
//!
//! | Offset | Field |
//! |---|---|
//! | 0 | `u8`: the body kind times two, plus one if persistent |
//! | 1 | `u8`: priority |
//! | 2 | `u128`: id |
//! | 18, 26, 34 | `u64`: timestamp, expiration, delivery time |
//! | 42 | `u32`: offset of the body |
//! | 46 | optional strings: destination, correlation id, type, reply-to, foreign id |
//! | | properties, up to the body; then the body, to the end |

use std::fmt;
use std::sync::Arc;

use super::codec::{ByteCounter, Malformed, Reader, Writer};
use super::{BodyKind, Destination, Draft, GROUP_ID, Map, MessageId, Stamp, Value, Values};
use crate::error::{ErrorKind, Result};
use crate::limits::{BODY_BYTES, HEADERS_BYTES};

const FIXED_BYTES: usize = 46;
const MAX_PRIORITY: u8 = 9;
/// The allowance above `HEADERS_BYTES` for the properties that xamq adds to a dead letter.
const ANNOTATION_BYTES: usize = 16 << 10;

/// The optional string headers, in their encoded order.
#[derive(Clone, Copy)]
enum Header {
    Destination,
    CorrelationId,
    Type,
    ReplyTo,
    ForeignId,
}

const HEADER_COUNT: usize = 5;
type Headers<'a> = [Option<&'a str>; HEADER_COUNT];

/// A sent message. Clones share one buffer.
#[derive(Clone, PartialEq, Eq)]
pub struct Message(Arc<[u8]>);

impl Message {
    /// Validates and encodes `draft`. The times in `stamp` replace the draft's delay and time to
    /// live. `foreign_id` is the id that another messaging product assigned to the message.
    pub fn new(
        destination: &Destination,
        draft: &Draft<'_>,
        stamp: Stamp,
        foreign_id: Option<&str>,
    ) -> Result<Self> {
        let headers = [
            Some(destination.split_query().0),
            draft.correlation_id,
            draft.message_type,
            draft.reply_to.map(Destination::to_reply_address),
            foreign_id,
        ];
        Self::encode_draft(&headers, draft, stamp, HEADERS_BYTES)
    }

    /// Validates and encodes `draft`, whose `headers` and properties may have `limit` bytes.
    fn encode_draft(headers: &Headers, draft: &Draft, stamp: Stamp, limit: usize) -> Result<Self> {
        let mut headers_size = ByteCounter(draft.properties.as_bytes().len());
        headers.iter().for_each(|header| headers_size.put_optional_string(*header));
        validate_draft(draft, headers_size.0, limit)?;
        let body_offset = FIXED_BYTES + headers_size.0;
        let mut bytes: Arc<[u8]> = std::iter::repeat_n(0, body_offset + draft.body.len()).collect();
        let mut out = Arc::get_mut(&mut bytes).expect("the new buffer has no other reference");
        let flags = (draft.body_kind as u8) << 1 | u8::from(draft.persistent);
        out.put_bytes(&[flags, draft.priority]);
        out.put_bytes(&stamp.id.0.to_le_bytes());
        for time_ms in [stamp.timestamp_ms, stamp.expiration_ms, stamp.delivery_time_ms] {
            out.put_bytes(&time_ms.to_le_bytes());
        }
        out.put_bytes(&(body_offset as u32).to_le_bytes());
        headers.iter().for_each(|header| out.put_optional_string(*header));
        out.put_bytes(draft.properties.as_bytes());
        out.put_bytes(draft.body);
        Ok(Self(bytes))
    }

    /// Validates and decodes `bytes` that [`Message::as_bytes`] returned.
    pub fn decode(bytes: impl Into<Arc<[u8]>>) -> Result<Self> {
        let message = Self(bytes.into());
        let size = message.0.len();
        let malformed = || {
            let cause = format!("`bytes` ({size} bytes) must start with a header from `as_bytes`");
            ErrorKind::InvalidArgument.because(format!("the encoded message is malformed: {cause}"))
        };
        if size < FIXED_BYTES
            || !(FIXED_BYTES..=size).contains(&message.get_body_offset())
            || BodyKind::from_code(message.0[0] >> 1).is_none()
        {
            return Err(malformed());
        }
        let (headers, properties) = message.decode_headers().map_err(|_| malformed())?;
        headers[Header::Destination as usize].ok_or_else(malformed)?;
        Map::decode(properties.as_bytes())?;
        let headers_bytes = message.get_body_offset() - FIXED_BYTES;
        validate_draft(&message.draft(), headers_bytes, HEADERS_BYTES + ANNOTATION_BYTES)?;
        Ok(message)
    }

    /// Returns the encoded message.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Returns a copy with the given `properties` and `stamp`.
    #[doc(hidden)]
    pub fn with_properties_and_stamp(&self, properties: Map<'_>, stamp: Stamp) -> Result<Self> {
        let (headers, _) = self.decode_headers().unwrap_or_default();
        let draft = Draft { properties, ..self.draft() };
        Self::encode_draft(&headers, &draft, stamp, HEADERS_BYTES + ANNOTATION_BYTES)
    }

    /// Returns a draft with the same contents, but no reply-to, delay or time to live.
    pub fn draft(&self) -> Draft<'_> {
        let (headers, properties) = self.decode_headers().unwrap_or_default();
        Draft {
            body_kind: self.body_kind(),
            persistent: self.is_persistent(),
            priority: self.priority(),
            correlation_id: headers[Header::CorrelationId as usize],
            message_type: headers[Header::Type as usize],
            properties,
            ..Draft::bytes(self.body())
        }
    }

    /// Returns the id and times that the send assigned.
    #[inline]
    pub fn stamp(&self) -> Stamp {
        Stamp {
            id: MessageId(u128::from_le_bytes(self.read_fixed_field(2))),
            timestamp_ms: u64::from_le_bytes(self.read_fixed_field(18)),
            expiration_ms: u64::from_le_bytes(self.read_fixed_field(26)),
            delivery_time_ms: u64::from_le_bytes(self.read_fixed_field(34)),
        }
    }

    /// Returns the `JMSMessageID`: the foreign id if there is one, otherwise xamq's id.
    pub fn id(&self) -> String {
        self.foreign_id().map_or_else(|| self.stamp().id.to_string(), Into::into)
    }

    /// Returns the id that another messaging product assigned to the message, if any.
    pub fn foreign_id(&self) -> Option<&str> {
        self.get_header(Header::ForeignId)
    }

    /// Returns whether the message survives a restart of the store.
    pub fn is_persistent(&self) -> bool {
        self.0[0] & 1 != 0
    }

    /// Returns the priority, from 0 to 9. Higher priorities are delivered first.
    pub fn priority(&self) -> u8 {
        self.0[1]
    }

    /// Returns the destination of the original send, with its prefix.
    pub fn destination(&self) -> &str {
        self.get_header(Header::Destination).unwrap_or_default()
    }

    /// Returns the id that links a reply to its request.
    pub fn correlation_id(&self) -> Option<&str> {
        self.get_header(Header::CorrelationId)
    }

    /// Returns the application-defined message type.
    pub fn message_type(&self) -> Option<&str> {
        self.get_header(Header::Type)
    }

    /// Returns the destination for replies, with its prefix.
    pub fn reply_to(&self) -> Option<&str> {
        self.get_header(Header::ReplyTo)
    }

    /// Returns the message properties.
    pub fn properties(&self) -> Map<'_> {
        Map(self.skip_headers(HEADER_COUNT).unwrap_or(Reader(&[])).0)
    }

    /// Returns the id of the message's group: the string property [`GROUP_ID`].
    pub fn group(&self) -> Option<&str> {
        match self.properties().get(GROUP_ID)? {
            Value::Text(group) => Some(group),
            _ => None,
        }
    }

    /// Returns the format of the body.
    pub fn body_kind(&self) -> BodyKind {
        BodyKind::from_code(self.0[0] >> 1).unwrap_or(BodyKind::Bytes)
    }

    /// Returns the encoded body, for any [`BodyKind`].
    pub fn body(&self) -> &[u8] {
        &self.0[self.get_body_offset()..]
    }

    /// Returns the body of a text message, or `None` for other kinds.
    pub fn text(&self) -> Option<&str> {
        str::from_utf8(self.get_body_if_kind(BodyKind::Text)?).ok()
    }

    /// Returns the body of a map message, or `None` for other kinds.
    pub fn map(&self) -> Option<Map<'_>> {
        self.get_body_if_kind(BodyKind::Map).map(Map)
    }

    /// Returns the body of a stream message, or `None` for other kinds.
    pub fn stream(&self) -> Option<Values<'_>> {
        self.get_body_if_kind(BodyKind::Stream).map(|body| Values(Reader(body)))
    }

    fn get_body_if_kind(&self, kind: BodyKind) -> Option<&[u8]> {
        (self.body_kind() == kind).then(|| self.body())
    }

    fn read_fixed_field<const N: usize>(&self, offset: usize) -> [u8; N] {
        *self.0[offset..].first_chunk().expect("`offset` is inside the fixed header")
    }

    fn get_body_offset(&self) -> usize {
        u32::from_le_bytes(self.read_fixed_field(42)) as usize
    }

    fn get_header(&self, header: Header) -> Option<&str> {
        self.skip_headers(header as usize).ok()?.read_optional_string().ok()?
    }

    /// Returns a reader positioned after the first `count` headers, which it does not validate.
    fn skip_headers(&self, count: usize) -> Result<Reader<'_>, Malformed> {
        let mut reader = Reader(&self.0[FIXED_BYTES..self.get_body_offset()]);
        for _ in 0..count {
            if reader.read_u8()? != 0 {
                reader.read_length_prefixed()?;
            }
        }
        Ok(reader)
    }

    fn decode_headers(&self) -> Result<(Headers<'_>, Map<'_>), Malformed> {
        let mut reader = self.skip_headers(0)?;
        let mut headers = Headers::default();
        for header in &mut headers {
            *header = reader.read_optional_string()?;
        }
        Ok((headers, Map(reader.0)))
    }
}

fn validate_draft(draft: &Draft<'_>, headers_bytes: usize, headers_limit: usize) -> Result<()> {
    for (part, size, limit) in [
        ("body has", draft.body.len(), BODY_BYTES),
        ("headers and properties have", headers_bytes, headers_limit),
    ] {
        if size > limit {
            let message = format!("the message's {part} {size} bytes; the limit is {limit}");
            return Err(ErrorKind::TooLarge.because(message));
        }
    }
    if draft.priority > MAX_PRIORITY {
        let message = format!("`priority` must be in 0..={MAX_PRIORITY}, got {}", draft.priority);
        return Err(ErrorKind::InvalidArgument.because(message));
    }
    draft.body_kind.check_body(draft.body)
}

impl From<Message> for Arc<[u8]> {
    fn from(message: Message) -> Self {
        message.0
    }
}

/// Omits the body and properties, so that they never appear in a log.
impl fmt::Debug for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Message({:?}, {} bytes)", self.id(), self.body().len())
    }
}
