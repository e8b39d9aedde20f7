//! Converts between OpenWire messages and xamq messages.

use std::borrow::Cow;

use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};

use super::message_id::{compute_id, derive_id, parse_own_id, restore_id};
use super::message_text::{Location, MapKind, TextCodec};
use super::primitives::{self, create_content_error};
use super::text::SourceEncoding;
use super::{Address, HeaderText, MessageKind, PeerProfile, WireMessage, WireMessageId};
use crate::error::{ErrorKind, Result};
use crate::limits::BODY_BYTES;
use crate::message::codec::{Malformed, Reader};
use crate::message::{
    BodyKind, Destination, Draft, GROUP_ID, GROUP_SEQUENCE, Map, Message, MessageId, Stamp,
    TEXT_ENCODING, Value, Values, get_wall_clock_ms,
};

/// Like the group id and sequence, the user id is a JMS property but a field on the wire.
const USER_ID: &str = "JMSXUserID";
const CORRELATION_ID: &str = "JMSCorrelationID";
const TYPE: &str = "JMSType";

impl WireMessage {
    /// Converts `message` for a broker.
    pub fn from_message(message: &Message) -> Result<Self> {
        Self::from_message_for(message, PeerProfile::default())
    }

    /// Converts `message` for `receiver`, with its original destination and the producer of its id.
    /// The delivery time is dropped, because OpenWire has no field for it.
    pub fn from_message_for(message: &Message, receiver: PeerProfile) -> Result<Self> {
        let to_address = |text: &str| text.parse::<Destination>().map(|parsed| (&parsed).into());
        let (draft, stamp) = (message.draft(), message.stamp());
        let id = WireMessageId::from_message(message);
        let codec = TextCodec::from_properties(receiver.dialect, draft.properties);
        let (kind, content) = write_body(&draft, &codec)?;
        let mut wire = Self {
            kind,
            content,
            producer_id: Some(id.producer_id.clone()),
            message_id: Some(id),
            destination: to_address(message.destination())?,
            correlation_id: draft
                .correlation_id
                .map(|id| convert_correlation_id(id, receiver, &codec)),
            message_type: draft.message_type.map(|text| codec.create_header(TYPE, text)),
            reply_to: message.reply_to().map(to_address).transpose()?,
            persistent: draft.persistent,
            priority: draft.priority,
            timestamp_ms: stamp.timestamp_ms as i64,
            expiration_ms: stamp.expiration_ms as i64,
            ..Self::default()
        };
        let properties = draft.properties.iter().filter(|&entry| {
            match entry {
                (GROUP_ID, Value::Text(group)) => {
                    wire.group_id = Some(codec.create_header(GROUP_ID, group))
                }
                (GROUP_SEQUENCE, Value::Int(sequence)) => wire.group_sequence = sequence,
                (USER_ID, Value::Text(user)) => {
                    wire.user_id = Some(codec.create_header(USER_ID, user))
                }
                (TEXT_ENCODING, _) => {}
                _ => return true,
            }
            false
        });
        let properties = primitives::write_map(properties, MapKind::Properties, &codec)?;
        Ok(Self { properties, ..wire })
    }

    /// Validates and converts the message. An id that xamq did not generate becomes the foreign id.
    /// An error affects only this message, not the connection.
    pub fn to_message(&self) -> Result<Message> {
        self.convert_message(|_| MessageId(fastrand::u128(..)))
    }

    /// Like [`Self::to_message`], for a broker's message: the id is the same on every delivery.
    pub(crate) fn to_delivered_message(&self) -> Result<Message> {
        self.convert_message(derive_id)
    }

    /// Converts the message. If it has no xamq id, `create_id` is called with its foreign id.
    fn convert_message(&self, create_id: fn(&str) -> MessageId) -> Result<Message> {
        let mut codec = TextCodec::from_sender(self.sender.dialect);
        let properties = self.properties.as_deref().unwrap_or_default();
        let mut properties = primitives::read_map(properties, MapKind::Properties, &mut codec)?;
        let content = self.decompress_content()?;
        let (body_kind, body) = read_body(self.kind, &content, &mut codec)?;
        self.record_header_sources(&mut codec);
        let text_encoding = codec.format_property();
        let sequence = Some(self.group_sequence).filter(|&sequence| sequence != 0);
        for (name, value) in [
            (GROUP_ID, self.group_id.as_deref().map(Value::Text)),
            (GROUP_SEQUENCE, sequence.map(Value::Int)),
            (USER_ID, self.user_id.as_deref().map(Value::Text)),
            (TEXT_ENCODING, text_encoding.as_deref().map(Value::Text)),
        ] {
            if let Some(value) = value {
                properties.push(name, value);
            }
        }
        let correlation_id = self.correlation_id.as_deref().map(restore_id);
        let reply_to = self.reply_to.as_ref().map(Address::to_destination);
        let reply_to = reply_to.transpose()?;
        let draft = Draft {
            body_kind,
            persistent: self.persistent,
            priority: self.priority,
            correlation_id: correlation_id.as_deref(),
            message_type: self.message_type.as_deref(),
            reply_to: reply_to.as_ref(),
            properties: properties.as_map(),
            ..Draft::bytes(&body)
        };
        let displayed_id = self.message_id.as_ref().map(ToString::to_string);
        let displayed_id = displayed_id.as_deref().map(restore_id);
        let own_id = displayed_id.as_deref().and_then(parse_own_id);
        let timestamp_ms = self.timestamp_ms.max(0) as u64;
        let stamp = Stamp {
            id: own_id.unwrap_or_else(|| create_id(displayed_id.as_deref().unwrap_or_default())),
            timestamp_ms,
            expiration_ms: self.expiration_ms.max(0) as u64,
            // A sender whose clock is ahead must not delay its message.
            delivery_time_ms: timestamp_ms.min(get_wall_clock_ms()),
        };
        let foreign_id = displayed_id.as_deref().filter(|_| own_id.is_none());
        Message::new(&self.destination.to_destination()?, &draft, stamp, foreign_id)
    }

    fn record_header_sources(&self, codec: &mut TextCodec) {
        for (name, header) in [
            (CORRELATION_ID, &self.correlation_id),
            (TYPE, &self.message_type),
            (GROUP_ID, &self.group_id),
            (USER_ID, &self.user_id),
        ] {
            if let Some(header) = header {
                codec.record_source(header, Location::Header(name), &header.source);
            }
        }
        if self.sender.computes_ids
            && let Some(id) = self.correlation_id.as_deref().filter(|id| parse_own_id(id).is_some())
        {
            codec.record_source(id, Location::Header(CORRELATION_ID), &SourceEncoding::LiteralId);
        }
    }

    fn decompress_content(&self) -> Result<Cow<'_, [u8]>> {
        let content = self.content.as_deref().unwrap_or_default();
        if !self.compressed || content.is_empty() {
            return Ok(content.into());
        }
        // A bytes body starts with its uncompressed size, and may be padded beyond that size.
        let mut reader = Reader(content);
        let create_error = |_| create_content_error("zlib data of the declared size", content);
        let declared_size = (self.kind == MessageKind::Bytes).then(|| reader.read_array());
        let declared_size = declared_size.transpose().map_err(create_error)?;
        let declared_size = declared_size.map(|size| u32::from_be_bytes(size) as usize);
        let limit = declared_size.unwrap_or(usize::MAX).min(BODY_BYTES + 4);
        match decompress_to_vec_zlib_with_limit(reader.0, limit) {
            Ok(body) if declared_size.is_none_or(|size| size == body.len()) => Ok(body.into()),
            Err(error) if error.status == TINFLStatus::HasMoreOutput => match declared_size {
                Some(size) if size == error.output.len() => Ok(error.output.into()),
                _ => Err(ErrorKind::TooLarge.because(format!(
                    "the message's compressed body expands past the limit of {BODY_BYTES} bytes"
                ))),
            },
            _ => Err(create_error(Malformed)),
        }
    }
}

fn read_body<'a>(
    kind: MessageKind,
    content: &'a [u8],
    codec: &mut TextCodec,
) -> Result<(BodyKind, Cow<'a, [u8]>)> {
    Ok(match kind {
        MessageKind::Plain => (BodyKind::None, Cow::default()),
        MessageKind::Bytes => (BodyKind::Bytes, content.into()),
        MessageKind::Object => (BodyKind::Object, content.into()),
        MessageKind::Stream => (BodyKind::Stream, primitives::read_stream(content, codec)?.into()),
        MessageKind::Map => {
            let map = primitives::read_map(content, MapKind::Body, codec)?;
            (BodyKind::Map, map.as_map().as_bytes().to_vec().into())
        }
        MessageKind::Text if matches!(content, [] | [0xff, 0xff, 0xff, 0xff]) => {
            (BodyKind::NullText, Cow::default())
        }
        MessageKind::Text => {
            match primitives::read_text::<4>(&mut Reader(content), Location::Body, codec)? {
                Cow::Borrowed(text) => (BodyKind::Text, text.as_bytes().into()),
                Cow::Owned(text) => (BodyKind::Text, text.into_bytes().into()),
            }
        }
        MessageKind::Blob => {
            let message = "blob messages are not supported; send a BytesMessage instead";
            return Err(ErrorKind::Unsupported.because(message));
        }
    })
}

fn write_body(draft: &Draft<'_>, codec: &TextCodec) -> Result<(MessageKind, Option<Vec<u8>>)> {
    let body = draft.body;
    let non_empty = |content: Vec<u8>| Some(content).filter(|content| !content.is_empty());
    Ok(match draft.body_kind {
        BodyKind::None => (MessageKind::Plain, None),
        BodyKind::NullText => (MessageKind::Text, None),
        BodyKind::Bytes => (MessageKind::Bytes, Some(body.into())),
        BodyKind::Object => (MessageKind::Object, non_empty(body.into())),
        BodyKind::Map => {
            let content = primitives::write_map(Map::decode(body)?.iter(), MapKind::Body, codec)?;
            (MessageKind::Map, content)
        }
        BodyKind::Stream => {
            let content = primitives::write_stream(Values::decode(body)?, codec);
            (MessageKind::Stream, non_empty(content))
        }
        BodyKind::Text => {
            let text = str::from_utf8(body).map_err(|_| create_content_error("UTF-8", body))?;
            let text = codec.encode(text, Location::Body);
            let size = (text.len() as u32).to_be_bytes();
            (MessageKind::Text, Some([&size, &*text].concat()))
        }
    })
}

/// Converts the correlation id `text`. If `receiver` computes ids, an xamq id gets its computed
/// form, so that it compares equal to the message id that the receiver displays.
fn convert_correlation_id(text: &str, receiver: PeerProfile, codec: &TextCodec) -> HeaderText {
    let header = codec.create_header(CORRELATION_ID, text);
    let is_translated = receiver.computes_ids && header.source != SourceEncoding::LiteralId;
    match is_translated.then(|| parse_own_id(text)).flatten() {
        Some(id) => compute_id(id).as_str().into(),
        None => header,
    }
}
