//! Closes sessions and connections, and deletes temporary destinations.

use super::consumers::close_consumer;
use super::xa::mark_rollback_only;
use super::{move_dead_letters, requeue_entries};
use crate::backend::Disposition;
use crate::broker::persistence::{Engine, StateGuard};
use crate::broker::state::{BrokerState, ConnectionId, SessionRef};
use crate::error::Result;
use crate::journal::BatchNumber;
use crate::message::Destination;
use crate::xa::RollbackCause;

/// Closes the consumers of `session`, and requeues its local transaction, held deliveries and
/// undelivered entries. Returns the batch of its last acknowledgement.
pub fn close_session(state: &mut BrokerState, session: SessionRef) -> BatchNumber {
    for consumer in Vec::from_iter(state.sessions.iter_consumers(session).map(|(id, _)| *id)) {
        close_consumer(state, session, consumer);
    }
    let Some(mut closed) = state.sessions.remove(session) else { return BatchNumber::default() };
    let mut entries =
        closed.transaction.take_local().map(|local| local.receives).unwrap_or_default();
    if let Ok(connection) = state.connections.get_mut(session.connection) {
        connection.session_ids.remove(&session.id);
        entries.extend(connection.held.remove_session(session.id));
    }
    entries.sort_unstable();
    requeue_entries(state, &closed.undelivered, Disposition::Unseen);
    requeue_entries(state, &entries, Disposition::Failed);
    closed.last_ack_batch
}

/// Closes the sessions of `connection`, marks their associated branches as rollback-only, and
/// deletes the connection's temporary destinations.
pub fn close_connection(engine: &Engine, connection: ConnectionId) -> Result<()> {
    let mut state = engine.lock_state()?;
    let session_ids = state.connections.get_mut(connection)?.session_ids.clone();
    let sessions = session_ids.into_iter().map(|id| SessionRef { id, connection });
    let batch = sessions.map(|session| close_session(&mut state, session)).max();
    let (temporaries, failure_waker) = state.connections.remove(connection);
    for (session, xid) in state.branches.take_associations(connection) {
        mark_rollback_only(&mut state, &xid, RollbackCause::ConnectionClosed);
        state.branches.set_association(&xid, session, None);
    }
    temporaries.iter().for_each(|name| remove_temporary(&mut state, name));
    state.wakeups.extend(failure_waker);

    notify_observers(state, &Vec::from_iter(temporaries), false);
    engine.journal.wait_until_durable(batch.unwrap_or_default())?;
    move_dead_letters(engine)
}

pub fn remove_temporary(state: &mut BrokerState, name: &Destination) {
    state.connections.remove_temporary(name);
    state.topics.remove_topic(name);
    if let Some(id) = state.queues.find_id(name) {
        state.remove_queue(id, BatchNumber::default());
    }
}

/// Releases the lock of `state`, then notifies the observers whether `temporaries` now exist.
pub fn notify_observers(state: StateGuard<'_>, temporaries: &[Destination], exists: bool) {
    if !temporaries.is_empty() {
        let observers = state.connections.list_observers();
        drop(state);
        for name in temporaries {
            observers.iter().for_each(|observer| observer.notify_changed(name, exists));
        }
    }
}
