//! The export format: each message or durable subscription is one line of JSON.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::*;

#[rustfmt::skip]
const MESSAGE_KEYS: &[&str] = &[
    "destination", "id", "timestamp_ms", "expiration_ms", "delivery_time_ms", "persistent",
    "priority", "delivery_count", "sent_to", "foreign_id", "correlation_id", "type", "reply_to",
    "properties", "text", "bytes", "object", "map", "stream",
];
const SUBSCRIPTION_KEYS: &[&str] = &["subscription", "topic", "selector", "no_local", "shared"];

pub enum Record {
    Message(Destination, Message),
    Subscription(SubscriptionRecord),
}

impl Record {
    /// Parses `line`. `default_stamp` supplies the id and timestamp of a message that lacks them.
    pub fn parse(line: &str, default_stamp: Stamp) -> Result<Self> {
        if !line.trim_start().starts_with('{') {
            let message = "the line must be one JSON object, starting with {";
            return Err(Status::BadInput.to_error(message));
        }
        let object: JsonObject = serde_json::from_str(line).map_err(|error| {
            // The parser receives one line at a time, so its line number is always 1.
            Status::BadInput.to_error(error.to_string().replace(" line 1 column ", " column "))
        })?;
        match object.has_key("subscription") {
            true => SubscriptionRecord::from_object(&object).map(Self::Subscription),
            false => parse_message(&object, default_stamp),
        }
    }
}

/// Serializes a delivery and the destination that contains it.
pub struct MessageJson<'a>(pub &'a Destination, pub &'a Delivery);

impl Serialize for MessageJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(destination, Delivery { message, delivery_count, .. }) = self;
        let stamp = message.stamp();
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("destination", &DestinationJson(destination.as_str()))?;
        object.serialize_entry("id", &format_args!("{}", stamp.id))?;
        object.serialize_entry("timestamp_ms", &stamp.timestamp_ms)?;
        if stamp.expiration_ms != 0 {
            object.serialize_entry("expiration_ms", &stamp.expiration_ms)?;
        }
        if stamp.delivery_time_ms != stamp.timestamp_ms {
            object.serialize_entry("delivery_time_ms", &stamp.delivery_time_ms)?;
        }
        object.serialize_entry("persistent", &message.is_persistent())?;
        object.serialize_entry("priority", &message.priority())?;
        object.serialize_entry("delivery_count", delivery_count)?;
        let sent_to = message.destination().parse().map(|name: Destination| name.escape_options());
        let sent_to = sent_to.as_ref().map_or(message.destination(), Destination::as_str);
        if sent_to != destination.as_str() {
            object.serialize_entry("sent_to", &DestinationJson(sent_to))?;
        }
        for (key, text) in [
            ("foreign_id", message.foreign_id()),
            ("correlation_id", message.correlation_id()),
            ("type", message.message_type()),
        ] {
            text.map_or(Ok(()), |text| object.serialize_entry(key, text))?;
        }
        if let Some(address) = message.reply_to() {
            object.serialize_entry("reply_to", &DestinationJson(address))?;
        }
        if !message.properties().as_bytes().is_empty() {
            object.serialize_entry("properties", &MapJson(message.properties()))?;
        }
        match message.body_kind() {
            BodyKind::None => Ok(()),
            BodyKind::Text | BodyKind::NullText => object.serialize_entry("text", &message.text()),
            BodyKind::Bytes => object.serialize_entry("bytes", &encode_base64(message.body())),
            BodyKind::Object => object.serialize_entry("object", &encode_base64(message.body())),
            BodyKind::Map => object.serialize_entry("map", &message.map().map(MapJson)),
            BodyKind::Stream => object.serialize_entry("stream", &build_stream_json(message)),
        }?;
        object.end()
    }
}

/// Returns the items of a stream message, or `None` for another body kind.
pub fn build_stream_json(message: &Message) -> Option<Vec<ValueJson<'_>>> {
    Some(message.stream()?.map(ValueJson).collect())
}

/// Parses the output of [`MessageJson`]. Only `destination` is required.
fn parse_message(object: &JsonObject, default_stamp: Stamp) -> Result<Record> {
    object.check_keys(MESSAGE_KEYS)?;
    let destination = object.get_field("destination").parse_required_destination()?;
    let sent_to = object.get_field("sent_to").parse_destination()?;
    let reply_to = object.get_field("reply_to").parse_destination()?;
    let persistent = object.get_field("persistent").parse_boolean()?;
    let priority = object.get_field("priority").parse_integer(0..=9)?;
    // The count is validated but not used, because an imported message has not been delivered.
    object.get_field("delivery_count").parse_integer(0..=u32::MAX.into())?;
    let foreign_id = object.get_field("foreign_id").parse_text()?;
    let correlation_id = object.get_field("correlation_id").parse_text()?;
    let message_type = object.get_field("type").parse_text()?;
    let properties = object.get_field("properties").parse_map()?.unwrap_or_default();
    let (body_kind, body) = parse_body(object)?;
    let defaults = Draft::bytes(&body);
    let draft = Draft {
        body_kind,
        persistent: persistent.unwrap_or(defaults.persistent),
        priority: priority.map_or(defaults.priority, |priority| priority as u8),
        correlation_id: correlation_id.as_deref(),
        message_type: message_type.as_deref(),
        reply_to: reply_to.as_ref(),
        properties: properties.as_map(),
        ..defaults
    };
    let (sent_to, stamp) =
        (sent_to.as_ref().unwrap_or(&destination), parse_stamp(object, default_stamp)?);
    let message = Message::new(sent_to, &draft, stamp, foreign_id.as_deref())?;
    Ok(Record::Message(destination, message))
}

fn parse_body(object: &JsonObject) -> Result<(BodyKind, Vec<u8>)> {
    let mut bodies = Vec::from_iter(match object.get_field("text").parse_text()? {
        Some(text) => Some((BodyKind::Text, text.into_owned().into_bytes())),
        None => object.has_key("text").then_some((BodyKind::NullText, Vec::new())),
    });
    for (kind, key) in [(BodyKind::Bytes, "bytes"), (BodyKind::Object, "object")] {
        let field = object.get_field(key);
        if let Some(base64) = field.parse_text()? {
            bodies.push((kind, decode_base64(&base64).map_err(|cause| field.create_error(cause))?));
        }
    }
    if let Some(map) = object.get_field("map").parse_map()? {
        bodies.push((BodyKind::Map, map.as_map().as_bytes().into()));
    }
    let stream = object.get_field("stream");
    if let Some(items) = stream.parse_json::<Vec<serde_json::Value>>()? {
        let mut body = Vec::new();
        for (index, item) in items.iter().enumerate() {
            parse_json_value(item, |value| value.append_to(&mut body))
                .map_err(|cause| stream.create_error(format!("index {index}: {cause}")))?;
        }
        bodies.push((BodyKind::Stream, body));
    }
    if bodies.len() > 1 {
        let expected = "expected only one of `text`, `bytes`, `object`, `map` and `stream`";
        return Err(Status::BadInput.to_error(format!("{expected}, got {}", bodies.len())));
    }
    Ok(bodies.pop().unwrap_or((BodyKind::None, Vec::new())))
}

fn parse_stamp(object: &JsonObject, default: Stamp) -> Result<Stamp> {
    let parse_time =
        |key, too_small| object.get_field(key).parse_time_ms(too_small, default.timestamp_ms);
    let id = object.get_field("id").parse_with(str::parse::<MessageId>)?.unwrap_or(default.id);
    // A client may set a small timestamp, such as 0, to mean that there is no timestamp.
    let timestamp_ms =
        parse_time("timestamp_ms", TIMES_IN_SECONDS)?.unwrap_or(default.timestamp_ms);
    let expiration_ms = parse_time("expiration_ms", DURATIONS_OR_TIMES_IN_SECONDS)?.unwrap_or(0);
    let delivery_time_ms =
        parse_time("delivery_time_ms", DURATIONS_OR_TIMES_IN_SECONDS)?.unwrap_or(timestamp_ms);
    Ok(Stamp { id, timestamp_ms, expiration_ms, delivery_time_ms })
}

/// A durable subscription, without its messages.
#[derive(Clone, PartialEq, Eq)]
pub struct SubscriptionRecord {
    pub name: Destination,
    pub topic: Destination,
    selector: Option<String>,
    no_local: bool,
    is_shared: bool,
}

impl Serialize for SubscriptionRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        object.serialize_entry("subscription", &DestinationJson(self.name.as_str()))?;
        object.serialize_entry("topic", &DestinationJson(self.topic.as_str()))?;
        object.serialize_entry("selector", &self.selector)?;
        object.serialize_entry("no_local", &self.no_local)?;
        object.serialize_entry("shared", &self.is_shared)?;
        object.end()
    }
}

impl SubscriptionRecord {
    /// Returns `None` unless `row` describes a durable subscription.
    pub fn from_statistics(row: &DestinationStatistics) -> Option<Self> {
        row.subscription.clone().map(|(topic, options)| Self {
            name: row.destination.clone(),
            topic: topic.escape_options(),
            selector: options.selector,
            no_local: options.no_local,
            is_shared: matches!(options.subscription, Subscription::SharedDurable(_)),
        })
    }

    fn from_object(object: &JsonObject) -> Result<Self> {
        object.check_keys(SUBSCRIPTION_KEYS)?;
        let record = Self {
            name: object.get_field("subscription").parse_required_destination()?,
            topic: object.get_field("topic").parse_required_destination()?,
            selector: object.get_field("selector").parse_json()?,
            no_local: object.get_field("no_local").parse_boolean()?.unwrap_or(false),
            is_shared: object.get_field("shared").parse_boolean()?.unwrap_or(false),
        };
        record.to_consumer_options().and(Ok(record))
    }

    /// Returns the client id and the consumer options that create this subscription.
    pub fn to_consumer_options(&self) -> Result<(Option<String>, ConsumerOptions)> {
        let Self { name, topic, selector, no_local, is_shared } = self;
        let (Some((client_id, name)), DestinationKind::Topic) = (name.subscriber(), topic.kind())
        else {
            return Err(Status::BadInput.to_error(format!(
                "`subscription` and `topic` must be subscription://CLIENT_ID/NAME and \
                 topic://NAME, got {name} and {topic}"
            )));
        };
        let subscription = match is_shared {
            true => Subscription::SharedDurable(name.into()),
            false => Subscription::Durable(name.into()),
        };
        let (selector, no_local) = (selector.clone(), *no_local);
        Ok((client_id, ConsumerOptions { selector, no_local, subscription, ..Default::default() }))
    }
}
