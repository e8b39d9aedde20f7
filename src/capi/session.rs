//! `mq_session`: local transactions and acknowledgement.

use super::headers::SendBuffers;
use super::*;

/// Session mode: the first send or receive begins a local transaction.
pub const MQ_TRANSACTED: i32 = 0;
/// Session mode: each send commits by itself, and each receive consumes its message. A crash
/// redelivers at most the last message.
pub const MQ_AUTO_ACKNOWLEDGE: i32 = 1;
/// Session mode: each send commits by itself. `mq_acknowledge` consumes the received messages.
pub const MQ_CLIENT_ACKNOWLEDGE: i32 = 2;
/// Session mode: like MQ_AUTO_ACKNOWLEDGE, but a crash may redeliver several messages.
pub const MQ_DUPS_OK_ACKNOWLEDGE: i32 = 3;
/// Session mode: a send or receive outside a transaction fails, so none can bypass an XA branch.
pub const MQ_XA_ONLY: i32 = 4;

/// A context for sends, receives and transactions. One thread at a time may use a session and its
/// consumers; it need not always be the same thread.
pub struct mq_session {
    pub(super) target: ProcessBound<Session>,
    pub(super) send_buffers: Mutex<SendBuffers>,
}

pub unsafe fn deref_session<'a>(session: *const mq_session) -> Result<&'a Session> {
    deref_pointer(session, "session")?.target.get_value()
}

impl mq_session {
    pub fn new(session: Session) -> Self {
        Self { target: ProcessBound::new(session), send_buffers: Mutex::default() }
    }
}

/// Stores in `*out` a new session of `connection`. `mode` is one of the session modes, and applies
/// outside an explicit transaction or XA branch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_session_open(
    connection: *mut mq_connection,
    mode: i32,
    out: *mut *mut mq_session,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        let mode = match mode {
            MQ_TRANSACTED => Mode::Transacted,
            MQ_AUTO_ACKNOWLEDGE => Mode::AutoAcknowledge,
            MQ_CLIENT_ACKNOWLEDGE => Mode::ClientAcknowledge,
            MQ_DUPS_OK_ACKNOWLEDGE => Mode::DupsOkAcknowledge,
            MQ_XA_ONLY => Mode::XaOnly,
            _ => return Err(create_enum_error("mode", "MQ_ session mode", mode)),
        };
        Ok(into_raw_handle(mq_session::new(deref_connection(connection)?.session(mode)?)))
    })
}

/// Begins a local transaction in `session`, in any mode. The transaction includes all sends and
/// receives until `mq_commit` or `mq_rollback`; then the session's mode applies again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_session_begin(
    session: *mut mq_session,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || deref_session(session)?.begin())
}

/// Commits the transaction of `session`: its sends become visible and its receives are consumed.
/// Blocks until the commit is on disk. The transaction ends regardless of the status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_commit(session: *mut mq_session, error: *mut *mut mq_error) -> i32 {
    run_call(error, || deref_session(session)?.commit())
}

/// Rolls back the transaction of `session`: discards its sends, and requeues its received messages
/// at their original positions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_rollback(session: *mut mq_session, error: *mut *mut mq_error) -> i32 {
    run_call(error, || deref_session(session)?.rollback())
}

/// Returns whether `session` has an open local transaction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_session_in_transaction(session: *mut mq_session) -> bool {
    run_or_default(|| deref_session(session).is_ok_and(Session::in_transaction))
}

/// Consumes every unacknowledged message of `session`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_acknowledge(
    session: *mut mq_session,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || deref_session(session)?.acknowledge())
}

/// Requeues every unacknowledged message of `session` at its original position, for redelivery.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_session_recover(
    session: *mut mq_session,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || deref_session(session)?.recover())
}

/// Requeues unprocessed messages like `mq_session_recover`, but does not count their delivery.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_session_put_back(
    session: *mut mq_session,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || deref_session(session)?.put_back())
}

/// Closes `session`: waits for its asynchronous sends, rolls back its local transaction, requeues
/// its unacknowledged messages and closes its consumers. An XA branch continues to exist.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_session_close(session: *mut mq_session) {
    run_or_default(|| deref_session(session).map_or((), Session::close));
}

/// Closes and frees `session`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_session_free(session: *mut mq_session) {
    // A send callback may use the handle until `mq_session_close` has waited for the callback.
    mq_session_close(session);
    free_handle(session);
}
