//! `mq_headers`, and its conversion to a `Draft`.

use std::io::Write;

use foldhash::HashMap;

use super::*;

/// Body kind: no body.
pub const MQ_BODY_NONE: i32 = 0;
/// Body kind: raw bytes.
pub const MQ_BODY_BYTES: i32 = 1;
/// Body kind: UTF-8 text, without a terminator.
pub const MQ_BODY_TEXT: i32 = 2;
/// Body kind: named values, in `mq_headers.fields`.
pub const MQ_BODY_MAP: i32 = 3;
/// Body kind: a sequence of values, in `mq_headers.fields`.
pub const MQ_BODY_STREAM: i32 = 4;
/// Body kind: a serialized Java object.
pub const MQ_BODY_OBJECT: i32 = 5;
/// Body kind: a JMS text message whose text is null.
pub const MQ_BODY_NULL_TEXT: i32 = 6;

const _: () = {
    assert!(MQ_BODY_NONE == BodyKind::None as i32);
    assert!(MQ_BODY_BYTES == BodyKind::Bytes as i32);
    assert!(MQ_BODY_TEXT == BodyKind::Text as i32);
    assert!(MQ_BODY_MAP == BodyKind::Map as i32);
    assert!(MQ_BODY_STREAM == BodyKind::Stream as i32);
    assert!(MQ_BODY_OBJECT == BodyKind::Object as i32);
    assert!(MQ_BODY_NULL_TEXT == BodyKind::NullText as i32);
};

/// The id and times that a send assigns to a message. Times are milliseconds since 1970.
#[repr(C)]
pub struct mq_stamp {
    /// The unique message id, NUL-terminated.
    pub id: [c_char; 40],
    pub timestamp_ms: i64,
    /// The expiration time, or 0 if the message never expires.
    pub expiration_ms: i64,
    /// The earliest delivery time.
    pub delivery_time_ms: i64,
}

impl From<Stamp> for mq_stamp {
    fn from(stamp: Stamp) -> Self {
        let mut id = [0; 40];
        write!(&mut id[..], "{}", stamp.id)
            .expect("a message id of 35 characters must fit in 40 bytes");
        Self {
            id: id.map(|byte| byte as c_char),
            timestamp_ms: stamp.timestamp_ms as i64,
            expiration_ms: stamp.expiration_ms as i64,
            delivery_time_ms: stamp.delivery_time_ms as i64,
        }
    }
}

/// The headers and properties of a message. Initialize the struct with MQ_HEADERS_INIT or
/// `mq_headers_init`, which describe a persistent bytes message of priority 4 that never expires.
/// Each pointer may be NULL. A send copies the data that the pointers refer to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct mq_headers {
    /// The size of this struct. The initializer sets it, so that later versions can add members.
    pub struct_size: usize,
    /// The kind of the body, one of the MQ_BODY_ constants.
    pub body_kind: i32,
    /// The priority, from 0 to 9. Messages of higher priority are delivered first.
    pub priority: i32,
    /// Whether the message survives a restart.
    pub persistent: bool,
    /// The time from the send until the message expires; 0 means that it never expires.
    pub time_to_live_ms: i64,
    /// The time from the send until the message may be delivered.
    pub delay_ms: i64,
    /// The JMS correlation id, which links a reply to its request.
    pub correlation_id: *const c_char,
    /// The JMS type: an application-defined name for the kind of message.
    pub r#type: *const c_char,
    /// The destination for replies.
    pub reply_to: *const c_char,
    /// The values that selectors can test. Messages with the same text property "JMSXGroupID" are
    /// delivered to the same consumer.
    pub properties: *const mq_field,
    pub property_count: usize,
    /// The contents of a map or stream message, whose `body` must be empty.
    pub fields: *const mq_field,
    pub field_count: usize,
    /// Output: a successful send stores the message's id and times in `*stamp`.
    pub stamp: *mut mq_stamp,
    /// Set to 1 by the initializer. If it is 0, a non-persistent send fails, because
    /// `persistent` is also false in a struct that was only zeroed.
    pub initialized: u64,
}

/// cbindgen:ignore
impl VersionedStruct for mq_headers {
    const NAME: &str = "mq_headers";
    const MIN_BYTES: usize = offset_of!(Self, initialized);
    const DEFAULT: Self = Self {
        struct_size: size_of::<Self>(),
        body_kind: MQ_BODY_BYTES,
        priority: 4,
        persistent: true,
        time_to_live_ms: 0,
        delay_ms: 0,
        correlation_id: ptr::null(),
        r#type: ptr::null(),
        reply_to: ptr::null(),
        properties: ptr::null(),
        property_count: 0,
        fields: ptr::null(),
        field_count: 0,
        stamp: ptr::null_mut(),
        initialized: 1,
    };
}

/// Initializes `headers` like MQ_HEADERS_INIT, for languages that cannot expand a macro.
/// `struct_size` is `sizeof(mq_headers)`; exactly that many bytes are written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_headers_init(
    headers: *mut mq_headers,
    struct_size: usize,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || init_versioned_struct(headers, struct_size, "headers"))
}

/// Per-session caches and buffers, so that repeated sends neither parse names again nor allocate.
#[derive(Default)]
pub struct SendBuffers {
    destination_cache: HashMap<Box<[u8]>, Destination>,
    reply_to: Option<Destination>,
    properties: MapBuf,
    map: MapBuf,
    stream: Vec<u8>,
}

const MAX_CACHED_DESTINATIONS: usize = 256;
const MAX_RETAINED_BYTES: usize = 64 << 10;

impl SendBuffers {
    pub unsafe fn parse_destination(
        &mut self,
        name: *const c_char,
        parameter: &str,
    ) -> Result<Destination> {
        let name = read_c_string(name, parameter)?;
        if let Some(cached) = self.destination_cache.get(name) {
            return Ok(cached.clone());
        }
        let destination: Destination = decode_utf8(name, parameter)?.parse()?;
        if self.destination_cache.len() == MAX_CACHED_DESTINATIONS {
            self.destination_cache.clear();
        }
        self.destination_cache.insert(name.into(), destination.clone());
        Ok(destination)
    }

    pub unsafe fn build_draft<'a>(
        &'a mut self,
        body: &'a [u8],
        headers: &mq_headers,
    ) -> Result<Draft<'a>> {
        if !headers.persistent && headers.initialized == 0 {
            return Err(create_argument_error(
                "`headers` is zeroed, which would make the message non-persistent; \
                 initialize it with MQ_HEADERS_INIT or mq_headers_init",
            ));
        }
        let (kind, priority) = (headers.body_kind, headers.priority);
        let body_kind = u8::try_from(kind).ok().and_then(BodyKind::from_code);
        let body_kind =
            body_kind.ok_or_else(|| create_enum_error("body_kind", "MQ_BODY_", kind))?;
        let priority = u8::try_from(priority).map_err(|_| {
            create_argument_error(format!("`priority` must be in 0..=9, got {priority}"))
        })?;
        let time_to_live_ms = to_unsigned(headers.time_to_live_ms, "time_to_live_ms")?;
        self.reply_to = (!headers.reply_to.is_null())
            .then(|| self.parse_destination(headers.reply_to, "reply_to"))
            .transpose()?;
        let properties = read_slice(headers.properties, headers.property_count, "properties")?;
        encode_map(properties, &mut self.properties)?;

        let fields = read_slice(headers.fields, headers.field_count, "fields")?;
        let body = match body_kind {
            BodyKind::Map | BodyKind::Stream if !body.is_empty() => {
                let expected = "`size` must be 0 for a map or stream, which uses `fields`";
                return Err(create_argument_error(format!("{expected}, got {}", body.len())));
            }
            BodyKind::Map => encode_map(fields, &mut self.map)?,
            BodyKind::Stream => {
                for field in fields {
                    field.read_value()?.append_to(&mut self.stream);
                }
                &self.stream
            }
            _ if fields.is_empty() => body,
            _ => {
                let expected = "with `fields`, `body_kind` must be MQ_BODY_MAP or MQ_BODY_STREAM";
                return Err(create_argument_error(format!("{expected}, got {kind}")));
            }
        };
        Ok(Draft {
            body_kind,
            persistent: headers.persistent,
            priority,
            time_to_live: (time_to_live_ms != 0).then(|| Duration::from_millis(time_to_live_ms)),
            delay: Duration::from_millis(to_unsigned(headers.delay_ms, "delay_ms")?),
            correlation_id: read_optional_str(headers.correlation_id, "correlation_id")?,
            message_type: read_optional_str(headers.r#type, "type")?,
            reply_to: self.reply_to.as_ref(),
            properties: self.properties.as_map(),
            ..Draft::bytes(body)
        })
    }

    /// Empties the buffers of the last draft, and shrinks each to `MAX_RETAINED_BYTES`.
    pub fn clear(&mut self) {
        self.properties.clear(MAX_RETAINED_BYTES);
        self.map.clear(MAX_RETAINED_BYTES);
        self.stream.clear();
        self.stream.shrink_to(MAX_RETAINED_BYTES);
    }
}

/// Appends `fields` to `map`, and returns the encoded bytes of `map`.
unsafe fn encode_map<'a>(fields: &[mq_field], map: &'a mut MapBuf) -> Result<&'a [u8]> {
    for field in fields {
        map.push(read_str(field.name, "mq_field.name")?, field.read_value()?);
    }
    Ok(map.as_map().as_bytes())
}
