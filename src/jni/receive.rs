//! The native methods of consumers and browsers.
//!
//! The scratch buffer receives a `u32` size (0 for no message), a `u32` delivery count, and the
//! encoded [`Message`](crate::Message). A message that does not fit is returned in a byte array.

use std::iter;

use super::*;
use crate::message::codec::Writer;

/// The size of the largest received message that fits in the scratch buffer.
const MAX_INLINE_MESSAGE_BYTES: usize = SCRATCH_BYTES - 8;

/// Receives a message without blocking. If there is none, `token` is later posted to a non-zero
/// `event_queue`. The handover of a message that is returned in an array is always provisional.
#[jni_mangle("io.xamq.internal.jni.NativeConsumer")]
pub fn poll_message<'a>(
    env: EnvUnowned<'a>,
    _: JObject,
    consumer: Handle<Consumer>,
    is_provisional: jboolean,
    _: JObject,
    event_queue: EventQueueHandle,
    token: jlong,
    scratch: ScratchBuffer,
) -> JByteArray<'a> {
    guard_call(env, |env| {
        let waker = event_queue.create_token_waker(token);
        let delivery = match is_provisional {
            true => consumer.poll(Handover::Provisional, waker.as_ref())?,
            false => consumer.poll_final_up_to(MAX_INLINE_MESSAGE_BYTES, waker.as_ref())?,
        };
        write_delivery(env, delivery, scratch)
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeConsumer")]
pub fn deregister_waker(env: EnvUnowned, _: JObject, consumer: Handle<Consumer>) {
    guard_infallible_call(env, || consumer.stop_waiting())
}

#[jni_mangle("io.xamq.internal.jni.NativeConsumer")]
pub fn close_consumer(env: EnvUnowned, _: JObject, consumer: Handle<Consumer>) {
    guard_infallible_call(env, || consumer.close())
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn open_browser(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    queue: JByteArray,
    selector: JByteArray,
) -> Handle<Mutex<Browser>> {
    guard_call(env, |env| {
        let selector = read_optional_string(env, &selector)?;
        let browser = connection.browse(&read_destination(env, &queue)?, selector.as_deref())?;
        Ok(Handle::new(Mutex::new(browser)))
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeBrowser")]
pub fn read_next_message<'a>(
    env: EnvUnowned<'a>,
    _: JObject,
    browser: Handle<Mutex<Browser>>,
    scratch: ScratchBuffer,
) -> JByteArray<'a> {
    guard_call(env, |env| {
        let delivery = browser.lock().next().transpose()?;
        write_delivery(env, delivery, scratch)
    })
}

/// Releases the broker's resources for `browser` without waiting for garbage collection.
#[jni_mangle("io.xamq.internal.jni.NativeBrowser")]
pub fn close_browser(env: EnvUnowned, _: JObject, browser: Handle<Mutex<Browser>>) {
    guard_infallible_call(env, || {
        let create_closed_error = || Err(ErrorKind::Closed.because("the browser is closed"));
        // `try_lock`, because a close must not wait for a read from an unresponsive broker.
        if let Some(mut browser) = browser.try_lock() {
            *browser = Browser::new(iter::repeat_with(create_closed_error));
        }
    })
}

/// Writes `delivery` to `scratch`. Returns a message that does not fit as an array, or else null.
fn write_delivery<'a>(
    env: &mut EnvUnowned<'a>,
    delivery: Option<Delivery>,
    mut scratch: ScratchBuffer,
) -> NativeResult<JByteArray<'a>> {
    let (message, delivery_count) = match &delivery {
        Some(delivery) => (delivery.message.as_bytes(), delivery.delivery_count),
        None => (&[][..], 0),
    };
    let mut output = scratch.as_mut_slice();
    output.put_bytes(&(message.len() as u32).to_le_bytes());
    output.put_bytes(&delivery_count.to_le_bytes());
    if message.len() > MAX_INLINE_MESSAGE_BYTES {
        return create_array(env, message);
    }
    output.put_bytes(message);
    Ok(JByteArray::default())
}
