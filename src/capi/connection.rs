//! `mq_connection`: connecting, client ids, temporary destinations and failure notification.

use std::task::Waker;

use super::*;

/// A connection to a store or broker. Any thread may use it at any time.
pub struct mq_connection {
    pub(super) target: ProcessBound<Connection>,
    failure_event: OnceCell<EventFd>,
}

pub unsafe fn deref_connection<'a>(connection: *const mq_connection) -> Result<&'a Connection> {
    deref_pointer(connection, "connection")?.target.get_value()
}

impl mq_connection {
    pub fn new(connection: Connection) -> Self {
        Self { target: ProcessBound::new(connection), failure_event: OnceCell::new() }
    }

    /// Returns the error that ended the connection, if any, and then signals `failure_event`.
    pub fn poll_failure(&self) -> Result<()> {
        let connection = self.target.get_value()?;
        let Some(event) = self.failure_event.get() else {
            return connection.poll_failure(Waker::noop());
        };
        connection.poll_failure(&event.waker).inspect_err(|_| event.set_readable())
    }
}

pub fn create_event_fd() -> Result<EventFd> {
    EventFd::new().map_err(|error| ErrorKind::Io.with_source("cannot create an eventfd", error))
}

/// Connects to `url` and stores the connection in `*out`. `url` is a directory (created if absent),
/// "mem:NAME", or a broker's "tcp://", "ssl://" or "failover:" URL. Blocks while a store recovers.
/// The connection delivers messages without a call to `mq_connection_start`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connect(
    url: *const c_char,
    out: *mut *mut mq_connection,
    error: *mut *mut mq_error,
) -> i32 {
    mq_connect_as(url, ptr::null(), ptr::null(), out, error)
}

/// Connects like `mq_connect`, with credentials. A NULL `user` means no credentials, and a NULL
/// `password` means an empty password.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connect_as(
    url: *const c_char,
    user: *const c_char,
    password: *const c_char,
    out: *mut *mut mq_connection,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        let password = read_optional_str(password, "password")?.unwrap_or_default();
        let credentials = read_optional_str(user, "user")?
            .map(|user| Credentials { user: user.into(), password: password.into() });
        let connection = Connection::connect_as(read_str(url, "url")?, credentials.as_ref())?;
        Ok(into_raw_handle(mq_connection::new(connection)))
    })
}

/// Sets `client_id`, at most once. It identifies the durable subscriptions of `connection`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_set_client_id(
    connection: *mut mq_connection,
    client_id: *const c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || {
        deref_connection(connection)?.set_client_id(read_str(client_id, "client_id")?)
    })
}

/// Stores the client id in `*out`, or NULL if none is set. Free the string with `mq_string_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_client_id(
    connection: *mut mq_connection,
    out: *mut *mut c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        Ok(deref_connection(connection)?.client_id().map(into_raw_string).unwrap_or_default())
    })
}

/// Stores in `*out` the "HOST:PORT" on which this process listens because of the URL's `listen`
/// option, or NULL. Free the string with `mq_string_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_listen_address(
    connection: *mut mq_connection,
    out: *mut *mut c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        let address = deref_connection(connection)?.listen_address();
        Ok(address.map(|address| into_raw_string(address.to_string())).unwrap_or_default())
    })
}

/// Pauses delivery on `connection`: its consumers receive no message until `mq_connection_start`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_stop(
    connection: *mut mq_connection,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || deref_connection(connection).map(Connection::stop))
}

/// Resumes delivery on `connection`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_start(
    connection: *mut mq_connection,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || deref_connection(connection).map(Connection::start))
}

/// Creates a queue that only `connection` may consume from, and that is deleted when `connection`
/// closes. Stores the queue's name in `*out`; free the string with `mq_string_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_temporary_queue(
    connection: *mut mq_connection,
    out: *mut *mut c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        Ok(into_raw_string(deref_connection(connection)?.temporary_queue()?.as_str()))
    })
}

/// Creates a temporary topic, as `mq_temporary_queue` creates a queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_temporary_topic(
    connection: *mut mq_connection,
    out: *mut *mut c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        Ok(into_raw_string(deref_connection(connection)?.temporary_topic()?.as_str()))
    })
}

/// Deletes `destination`, a temporary queue or topic of `connection` that has no consumer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_temporary_delete(
    connection: *mut mq_connection,
    destination: *const c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || {
        deref_connection(connection)?.delete_temporary(&read_destination(destination)?)
    })
}

/// Deletes the durable subscription `name` and its messages. It must have no consumer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_unsubscribe(
    connection: *mut mq_connection,
    name: *const c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || deref_connection(connection)?.unsubscribe(read_str(name, "name")?))
}

/// Returns MQ_OK while `connection` is usable, and afterwards the error that ended it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_check(
    connection: *mut mq_connection,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || deref_pointer(connection, "connection")?.poll_failure())
}

/// Stores in `*out` a file descriptor that becomes readable when `connection` fails or closes. The
/// connection owns the descriptor until `mq_connection_free`: poll it, but do not read or close it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_descriptor(
    connection: *mut mq_connection,
    out: *mut c_int,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        let handle = deref_pointer(connection, "connection")?;
        handle.target.get_value()?;
        let event = handle.failure_event.get_or_try_init(create_event_fd)?;
        // Registers the waker. An existing failure is reported through the descriptor.
        let _ = handle.poll_failure();
        Ok(event.as_raw_fd())
    })
}

/// Closes `connection` and its sessions. Local transactions roll back, and a branch that is still
/// associated with a session becomes rollback-only. Ended and prepared branches are unaffected.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_close(connection: *mut mq_connection) {
    run_or_default(|| deref_connection(connection).map_or((), Connection::close));
}

/// Closes and frees `connection`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_free(connection: *mut mq_connection) {
    free_handle(connection);
}
