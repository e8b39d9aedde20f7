//! `mq_message`. The C representations of its headers and text are built on first use.

use once_cell::race::OnceBox;

use super::headers::{MQ_BODY_NONE, mq_headers};
use super::*;

/// A received or browsed message. It is immutable, any thread may read it, and it outlives its
/// consumer and connection. The pointers that its getters return are valid until `mq_message_free`.
/// For a NULL message, the getters return 0 or NULL.
pub struct mq_message {
    delivery: Delivery,
    properties: OnceBox<WithArena<Vec<mq_field>>>,
    metadata: OnceBox<WithArena<MessageMetadata>>,
    terminated_text: OnceBox<Vec<u8>>,
}

struct MessageMetadata {
    id: *const c_char,
    destination: *const c_char,
    headers: mq_headers,
}

impl From<Delivery> for mq_message {
    fn from(delivery: Delivery) -> Self {
        let (properties, metadata, terminated_text) = Default::default();
        Self { delivery, properties, metadata, terminated_text }
    }
}

impl mq_message {
    pub fn get_message(&self) -> &Message {
        &self.delivery.message
    }

    fn get_properties(&self) -> &[mq_field] {
        let build_fields = |arena: &mut Arena| convert_map(arena, self.get_message().properties());
        &self.properties.get_or_init(|| Box::new(WithArena::new(build_fields))).value
    }

    fn get_metadata(&self) -> &MessageMetadata {
        let build_metadata = |arena: &mut Arena| self.build_metadata(arena);
        &self.metadata.get_or_init(|| Box::new(WithArena::new(build_metadata))).value
    }

    fn build_metadata(&self, arena: &mut Arena) -> MessageMetadata {
        let (message, properties) = (self.get_message(), self.get_properties());
        let draft = message.draft();
        let fields = match (message.map(), message.stream()) {
            (Some(map), _) => convert_map(arena, map),
            (_, Some(items)) => items.map(|item| mq_field::from_value(arena, None, item)).collect(),
            _ => Vec::new(),
        };
        let headers = mq_headers {
            // A program compiled for release 1.0.0 copies only this size, and may send the copy.
            struct_size: mq_headers::MIN_BYTES,
            body_kind: draft.body_kind as i32,
            priority: draft.priority.into(),
            persistent: draft.persistent,
            correlation_id: arena.add_optional_string(draft.correlation_id),
            r#type: arena.add_optional_string(draft.message_type),
            reply_to: arena.add_optional_string(message.reply_to()),
            property_count: properties.len(),
            properties: properties.as_ptr(),
            field_count: fields.len(),
            fields: arena.add_array(fields),
            ..mq_headers::DEFAULT
        };
        let id = arena.add_string(&message.id());
        MessageMetadata { id, destination: arena.add_string(message.destination()), headers }
    }
}

fn convert_map(arena: &mut Arena, map: Map<'_>) -> Vec<mq_field> {
    map.iter().map(|(name, value)| mq_field::from_value(arena, Some(name), value)).collect()
}

/// Returns `getter(message)`, or the default if `message` is NULL.
unsafe fn run_getter<T: Default>(
    message: *const mq_message,
    getter: impl FnOnce(&mq_message) -> T,
) -> T {
    run_or_default(|| message.as_ref().map(getter).unwrap_or_default())
}

/// Returns the last of `fields` that is called `name`, or NULL.
unsafe fn find_field(fields: &[mq_field], name: *const c_char) -> *const mq_field {
    let read_name = |name: *const c_char| read_c_string(name, "name").ok();
    let find_named = |name| fields.iter().rfind(|field| read_name(field.name) == Some(name));
    read_name(name).and_then(find_named).map_or(ptr::null(), ptr::from_ref)
}

/// Returns the body of `message`, without a copy or a terminator, and stores its size in `*size`.
/// `size` may be NULL. The size is 0 for a map or stream: see `mq_message_headers`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_body(
    message: *const mq_message,
    size: *mut usize,
) -> *const u8 {
    let (body, body_size) = run_getter(message, |handle| {
        let body = handle.get_message().body();
        match handle.get_message().body_kind() {
            BodyKind::Map | BodyKind::Stream => (body.as_ptr(), 0),
            _ => (body.as_ptr(), body.len()),
        }
    });
    write_optional_output(size, body_size);
    body
}

/// Returns the NUL-terminated body of a text message, or NULL for any other body kind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_text(message: *const mq_message) -> *const c_char {
    run_getter(message, |handle| {
        if handle.get_message().body_kind() != BodyKind::Text {
            return ptr::null();
        }
        let copy_text = || Box::new([handle.get_message().body(), b"\0"].concat());
        handle.terminated_text.get_or_init(copy_text).as_ptr().cast()
    })
}

/// Returns the body kind of `message`, one of the MQ_BODY_ constants.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_body_kind(message: *const mq_message) -> i32 {
    message.as_ref().map_or(MQ_BODY_NONE, |handle| handle.get_message().body_kind() as i32)
}

/// Returns the headers and properties of `message`, and the fields of a map or stream. The struct
/// may be passed to a send, or copied and modified. Its `time_to_live_ms` and `delay_ms` are 0: see
/// `mq_message_expiration_ms` and `mq_message_delivery_time_ms`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_headers(message: *const mq_message) -> *const mq_headers {
    run_getter(message, |handle| ptr::from_ref(&handle.get_metadata().headers))
}

/// Returns the property `name` of `message`, or NULL if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_property(
    message: *const mq_message,
    name: *const c_char,
) -> *const mq_field {
    run_getter(message, |handle| find_field(handle.get_properties(), name))
}

/// Returns the entry `name` of a map message, or NULL if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_field(
    message: *const mq_message,
    name: *const c_char,
) -> *const mq_field {
    run_getter(message, |handle| {
        let mq_headers { fields, field_count, .. } = handle.get_metadata().headers;
        find_field(read_slice(fields, field_count, "fields").unwrap_or_default(), name)
    })
}

/// Returns the id that was assigned to `message` when it was sent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_id(message: *const mq_message) -> *const c_char {
    run_getter(message, |handle| handle.get_metadata().id)
}

/// Returns the destination that `message` was first sent to, with its prefix: "queue://orders".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_destination(message: *const mq_message) -> *const c_char {
    run_getter(message, |handle| handle.get_metadata().destination)
}

/// Returns the delivery count of `message`: 1 on the first delivery. For a browsed message, this is
/// the count that the next delivery will have.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_delivery_count(message: *const mq_message) -> u32 {
    run_getter(message, |handle| handle.delivery.delivery_count)
}

/// Returns the send time of `message`, in milliseconds since 1970.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_timestamp_ms(message: *const mq_message) -> i64 {
    run_getter(message, |handle| handle.get_message().stamp().timestamp_ms as i64)
}

/// Returns the expiration time of `message` in milliseconds since 1970, or 0 if it never expires.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_expiration_ms(message: *const mq_message) -> i64 {
    run_getter(message, |handle| handle.get_message().stamp().expiration_ms as i64)
}

/// Returns the earliest delivery time of `message`, in milliseconds since 1970.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_delivery_time_ms(message: *const mq_message) -> i64 {
    run_getter(message, |handle| handle.get_message().stamp().delivery_time_ms as i64)
}

/// Frees `message`. This neither acknowledges nor requeues it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_message_free(message: *mut mq_message) {
    free_handle(message);
}
