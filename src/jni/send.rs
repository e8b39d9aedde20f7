//! The native method that sends a message.
//!
//! On entry, the scratch buffer holds the body kind, persistent flag and priority (`u8`); the time
//! to live and delay (`u64`); the destination; the optional correlation id, type and reply-to; the
//! properties; and the body. If those do not fit, they are passed in two arrays. On return, it
//! holds the stamp: the id (`u128`), and the timestamp, expiration and delivery time (`u64`).

use std::cell::RefCell;
use std::sync::Arc;
use std::{iter, slice};

use super::*;
use crate::message::codec::{Malformed, Reader, Writer};

/// Sends a message: asynchronously if `completion_queue` is non-zero, posting null or the error.
#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn send_message(
    env: EnvUnowned,
    _: JObject,
    session: Handle<Session>,
    _: JObject,
    completion_queue: EventQueueHandle,
    mut scratch: ScratchBuffer,
    headers_size: jint,
    body_size: jint,
    large_headers: JByteArray,
    large_body: JByteArray,
    large_body_offset: jint,
) {
    guard_call(env, |env| {
        let mut scratch = scratch.as_mut_slice();
        let (headers_size, body_size) = (headers_size as usize, body_size as usize);
        let stamp = if large_headers.is_null() {
            let (headers, rest) = scratch.split_at(headers_size);
            send_with_headers(headers, |destination, draft| {
                let draft = Draft { body: &rest[..body_size], ..draft };
                send_draft(&session, &completion_queue, destination, &draft, Ok)
            })?
        } else {
            let headers = read_bytes(env, &large_headers)?;
            send_with_headers(&headers[..headers_size], |destination, draft| {
                send_draft(&session, &completion_queue, destination, &draft, |message| {
                    append_body(env, &message, &large_body, large_body_offset, body_size)
                })
            })?
        };
        scratch.put_bytes(&stamp.id.0.to_le_bytes());
        scratch.put_bytes(&stamp.timestamp_ms.to_le_bytes());
        scratch.put_bytes(&stamp.expiration_ms.to_le_bytes());
        scratch.put_bytes(&stamp.delivery_time_ms.to_le_bytes());
        Ok(())
    })
}

/// Returns the bodiless `message` with `size_bytes` from `array` as its body. The body is copied
/// once; pinning `array` instead would block the garbage collector.
fn append_body(
    env: &mut EnvUnowned,
    message: &Message,
    array: &JByteArray,
    offset: jint,
    size_bytes: usize,
) -> NativeResult<Message> {
    let mut encoded: Arc<[u8]> = iter::repeat_n(0, message.as_bytes().len() + size_bytes).collect();
    let mut rest = Arc::get_mut(&mut encoded).expect("`encoded` must have one reference");
    rest.put_bytes(message.as_bytes());
    // SAFETY: `u8` and `i8` have the same layout.
    let body = unsafe { slice::from_raw_parts_mut(rest.as_mut_ptr().cast(), rest.len()) };
    with_env(env, |env| array.get_region(env, offset, body))?;
    Ok(Message::decode(encoded)?)
}

fn send_draft(
    session: &Session,
    completion_queue: &EventQueueHandle,
    destination: &Destination,
    draft: &Draft<'_>,
    complete_message: impl FnOnce(Message) -> NativeResult<Message>,
) -> NativeResult<Stamp> {
    let Some(completion_queue) = completion_queue.as_option().cloned() else {
        return session.send_with_finisher(destination, draft, complete_message);
    };
    session.send_async_with_finisher(destination, draft, complete_message, move |result| {
        completion_queue.post_events(|events| match result {
            Ok(()) => Value::Null.append_to(events),
            Err(error) => append_error(&error, events),
        });
    })
}

/// Calls `send` with the destination and the draft decoded from `headers`.
fn send_with_headers(
    headers: &[u8],
    send: impl FnOnce(&Destination, Draft<'_>) -> NativeResult<Stamp>,
) -> NativeResult<Stamp> {
    thread_local! {
        /// Caches the parsed address, because most threads send repeatedly to one destination.
        static LAST_DESTINATION: RefCell<Option<Destination>> = const { RefCell::new(None) };
    }
    let to_error = |Malformed| {
        let message = format!("`headers` must be an encoded draft, got {} bytes", headers.len());
        ErrorKind::InvalidArgument.because(message)
    };
    let (address, reply_to, draft) = read_draft(Reader(headers)).map_err(to_error)?;
    let reply_to: Option<Destination> = reply_to.map(str::parse).transpose()?;
    LAST_DESTINATION.with_borrow_mut(|last| {
        let destination = match last {
            Some(last) if last.as_str().as_bytes() == address => last,
            _ => last.insert(str::from_utf8(address).map_err(|_| to_error(Malformed))?.parse()?),
        };
        send(destination, Draft { reply_to: reply_to.as_ref(), ..draft })
    })
}

/// Decodes `headers` into the destination address, the reply-to address and a bodiless draft.
fn read_draft<'a>(
    mut headers: Reader<'a>,
) -> Result<(&'a [u8], Option<&'a str>, Draft<'a>), Malformed> {
    let [body_kind, persistent, priority] = headers.read_array()?;
    let time_to_live = Duration::from_millis(u64::from_le_bytes(headers.read_array()?));
    let delay = Duration::from_millis(u64::from_le_bytes(headers.read_array()?));
    let address = headers.read_length_prefixed()?;
    let correlation_id = headers.read_optional_string()?;
    let message_type = headers.read_optional_string()?;
    let reply_to = headers.read_optional_string()?;
    let draft = Draft {
        body_kind: BodyKind::from_code(body_kind).ok_or(Malformed)?,
        persistent: persistent != 0,
        priority,
        time_to_live: Some(time_to_live).filter(|duration| !duration.is_zero()),
        delay,
        correlation_id,
        message_type,
        properties: Map::decode(headers.0).map_err(|_| Malformed)?,
        ..Draft::bytes(&[])
    };
    Ok((address, reply_to, draft))
}
