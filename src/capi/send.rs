//! Blocking sends, asynchronous sends and forwarding.

use super::headers::{SendBuffers, mq_headers};
use super::*;

/// Receives the `status` of an asynchronous send. `error` is NULL on success; otherwise it is valid
/// only during the call, and must not be freed.
pub type mq_send_callback =
    Option<unsafe extern "C" fn(context: *mut c_void, status: i32, error: *const mq_error)>;

/// Sends the `size` bytes at `body` to `destination`: "NAME", "queue://NAME" or "topic://NAME",
/// created on first use. Outside a transaction, blocks until a persistent message is on disk.
/// `headers` may be NULL. This is `mq_send` under a name that does not conflict with POSIX.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_session_send(
    session: *mut mq_session,
    destination: *const c_char,
    body: *const c_void,
    size: usize,
    headers: *const mq_headers,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || send_message(session, destination, body, size, headers, Session::send))
}

/// Sends like `mq_send`, without waiting for the disk. If this returns MQ_OK, `callback` is called
/// once with `context`, on a thread of `session` and in send order. Every other send, the start or
/// end of a transaction, and `mq_session_close` first wait for these sends and their callbacks.
/// `callback` may run before this function returns, and so before `headers->stamp` is written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_send_async(
    session: *mut mq_session,
    destination: *const c_char,
    body: *const c_void,
    size: usize,
    headers: *const mq_headers,
    callback: mq_send_callback,
    context: *mut c_void,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || {
        let callback = callback.ok_or_else(|| create_null_error("callback"))?;
        let context = context.expose_provenance();
        let on_completion = move |result: Result<()>| {
            let context = ptr::with_exposed_provenance_mut(context);
            match result.map_err(mq_error::from) {
                Ok(()) => callback(context, MQ_OK, ptr::null()),
                Err(error) => callback(context, error.status, &error),
            }
        };
        send_message(session, destination, body, size, headers, |session, destination, draft| {
            session.send_async(destination, draft, on_completion)
        })
    })
}

/// Sends the received or browsed `message` to `destination` unchanged, with its id and times.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_forward(
    session: *mut mq_session,
    destination: *const c_char,
    message: *const mq_message,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || {
        with_send_buffers(session, |session, buffers| {
            let destination = buffers.parse_destination(destination, "destination")?;
            session.forward(&destination, deref_pointer(message, "message")?.get_message())
        })
    })
}

unsafe fn send_message(
    session: *mut mq_session,
    destination: *const c_char,
    body: *const c_void,
    size: usize,
    headers: *const mq_headers,
    send: impl FnOnce(&Session, &Destination, &Draft<'_>) -> Result<Stamp>,
) -> Result<()> {
    with_send_buffers(session, |session, buffers| {
        let destination = buffers.parse_destination(destination, "destination")?;
        let body = read_slice(body.cast(), size, "body")?;
        let Some(headers) = read_versioned_struct(headers)? else {
            return send(session, &destination, &Draft::bytes(body)).map(drop);
        };
        let draft = buffers.build_draft(body, &headers);
        let result = draft.and_then(|draft| send(session, &destination, &draft));
        buffers.clear();
        let stamp = result?;
        if !headers.stamp.is_null() {
            headers.stamp.write(stamp.into());
        }
        Ok(())
    })
}

unsafe fn with_send_buffers(
    session: *mut mq_session,
    body: impl FnOnce(&Session, &mut SendBuffers) -> Result<()>,
) -> Result<()> {
    let handle = deref_pointer(session, "session")?;
    let session = handle.target.get_value()?;
    // A callback may send while the send that holds the lock is waiting for that callback.
    match handle.send_buffers.try_lock() {
        Some(mut buffers) => body(session, &mut buffers),
        None => body(session, &mut SendBuffers::default()),
    }
}
