//! The interface between the client API and its backends: the embedded broker, the owner process of
//! a directory, and a remote broker. Only whole messages and plain values cross it.
//!
//! A backend implements transactions and deliveries. The client adds session modes and blocking.

mod administration;
pub mod event_queue;
mod redelivery;
mod transaction;
mod values;

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

pub use self::administration::*;
pub(crate) use self::event_queue::Event;
pub use self::redelivery::*;
pub use self::transaction::TransactionState;
pub use self::values::*;
pub use crate::config::RedeliveryPolicy;
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Destination, Message, MessageId};
use crate::xa::{End, Phases, Start, Vote, XaResult, Xid};

/// One connection to a backend. All methods may be called concurrently from any thread.
#[allow(missing_docs)]
pub trait Backend: Send + Sync {
    /// Returns an id shared by exactly the connections that can complete each other's branches.
    fn get_resource_manager_id(&self) -> &str;
    /// Reserves `client_id`, which no other open connection may have.
    fn set_client_id(&self, client_id: &str) -> Result<()>;
    /// Opens a session with no active transaction.
    fn open_session(&self) -> Result<Arc<dyn SessionBackend>>;
    /// Returns a unique name for a new temporary destination.
    fn generate_temporary_name(&self) -> String {
        // ActiveMQ parses a number after the last colon of a temporary name.
        format!("{}:1", MessageId::random())
    }
    /// Creates the temporary queue or topic `destination`, owned by this connection.
    fn create_temporary(&self, destination: &Destination) -> Result<()>;
    /// Deletes a temporary destination that has no consumer.
    fn delete_temporary(&self, destination: &Destination) -> Result<()>;
    /// Notifies `observer` of the store's current and future temporary destinations, until its last
    /// strong reference is dropped.
    fn observe_temporaries(&self, _observer: Arc<dyn TemporaryObserver>) -> Result<()> {
        Err(create_owner_only_error("observe temporary destinations"))
    }
    /// Deletes the durable subscription `name` of this connection's client id, set or unset.
    fn unsubscribe(&self, name: &str) -> Result<()>;
    /// Lists the deliverable messages of a queue without consuming them.
    fn browse(&self, queue: &Destination, selector: Option<&str>) -> Result<Browser>;

    /// Prepares branch `xid`: the first phase of a two-phase commit.
    fn xa_prepare(&self, xid: &Xid) -> XaResult<Vote>;
    fn xa_commit(&self, xid: &Xid, phases: Phases) -> XaResult<()>;
    fn xa_rollback(&self, xid: &Xid) -> XaResult<()>;
    /// Forgets the heuristically completed branch `xid`.
    fn xa_forget(&self, xid: &Xid) -> XaResult<()>;
    /// Returns the ids of all prepared and heuristically completed branches.
    fn xa_recover(&self) -> XaResult<Vec<Xid>>;

    /// Returns the administration interface, or `Unsupported` if the broker has none.
    fn as_administration(&self) -> Result<&dyn Administration>;
    /// Returns whether the store runs in this process.
    fn is_embedded(&self) -> bool {
        false
    }
    /// Notifies a prefetching backend that the application has started or stopped delivery.
    fn set_delivering(&self, _delivering: bool) {}
    /// Returns the address on which this process listens because of the store's `listen` option.
    fn get_listen_address(&self) -> Option<SocketAddr> {
        None
    }
    /// Returns the error that ended this connection. If there is none, registers `waker`, replacing
    /// any earlier one, to be woken when the connection fails or closes.
    fn poll_failure(&self, waker: &Waker) -> Result<()>;
    /// Closes the connection's sessions, marks their active and suspended branches rollback-only,
    /// and deletes its temporary destinations. Idempotent.
    fn close(&self);
}

impl dyn Backend + '_ {
    /// Returns whether `queue` holds any message, including a delayed or in-flight one.
    pub(crate) fn has_messages(&self, queue: &Destination) -> bool {
        let contents = self.as_administration().and_then(|store| store.list_messages(queue));
        contents.is_ok_and(|mut contents| contents.next().is_some())
    }
}

/// Receives notifications about the temporary destinations of all connections to a store.
pub trait TemporaryObserver: Send + Sync {
    /// Reports that `destination` was created (`exists` is true) or deleted. The implementation
    /// must not call the store.
    fn notify_changed(&self, destination: &Destination, exists: bool);
}

/// One session of a backend, with its consumers and at most one active transaction.
#[allow(missing_docs)]
pub trait SessionBackend: Send + Sync {
    fn begin(&self) -> Result<()>;
    /// Commits the local transaction. The transaction ends even if the call fails.
    fn commit(&self) -> Result<()>;
    fn rollback(&self) -> Result<()>;
    /// Associates the session with branch `xid`. `timeout` applies only to a new branch.
    fn xa_start(&self, xid: &Xid, start: Start, timeout: Duration) -> XaResult<()>;
    /// Ends or suspends the association with branch `xid`. This also works on a closed session.
    fn xa_end(&self, xid: &Xid, end: End) -> XaResult<()>;

    /// Adds `message` to the active transaction, or commits it immediately if there is none.
    fn send(&self, destination: &Destination, message: Message) -> Result<()>;
    /// Adds `sends` to the active transaction in order, and stops at the first failure.
    fn send_all(&self, sends: &[(Destination, Message)]) -> Result<(), Refused> {
        for (index, (destination, message)) in sends.iter().enumerate() {
            let sent = self.send(destination, message.clone());
            sent.map_err(|error| Refused { index, error })?;
        }
        Ok(())
    }

    /// Opens a consumer on a queue, or a subscription to a topic.
    fn open_consumer(&self, source: &Destination, options: &ConsumerOptions) -> Result<ConsumerId>;
    /// Returns the next message without blocking. In a transaction, the delivery joins the
    /// transaction and `mode` is ignored. If no message is available, registers `waker` to be woken
    /// when one may be, or when the consumer closes or fails. Each call drops the previous waker.
    fn receive(
        &self,
        consumer: ConsumerId,
        mode: ReceiveMode,
        waker: Option<&Waker>,
    ) -> Result<Option<Delivery>>;
    /// Receives up to `limit` messages, and at most one [page](PAGE_BYTES), in `Manual` mode.
    fn receive_available(&self, consumer: ConsumerId, limit: usize) -> Result<Vec<Delivery>> {
        let (mut page, mut size_bytes) = (Vec::new(), 0);
        while page.len() < limit && size_bytes < PAGE_BYTES {
            match self.receive(consumer, ReceiveMode::Manual, None) {
                Ok(Some(delivery)) => {
                    size_bytes += delivery.message.as_bytes().len();
                    page.push(delivery);
                }
                Err(error) if page.is_empty() => return Err(error),
                // The received messages must be returned. The caller's next call gets the error.
                _ => break,
            }
        }
        Ok(page)
    }
    /// Receives in `Manual` mode, for a peer that buffers messages ahead of its application. The
    /// delivery is counted only when it is acknowledged provisionally, or released with a counted
    /// disposition. A queue serves its prefetching consumers round-robin, each up to its credit.
    fn prefetch_message(&self, _: ConsumerId, _: Credit, _: &Waker) -> Result<Option<Delivery>> {
        Err(create_owner_only_error("prefetch messages"))
    }
    /// Drops the waker and credit of `consumer`. Another consumer gets its unused wake-up.
    fn stop_waiting(&self, consumer: ConsumerId);
    /// Closes `consumer`. Its deliveries stay in their transaction, or stay unacknowledged. The
    /// messages that are assigned to it but not delivered are requeued when the session closes.
    fn close_consumer(&self, consumer: ConsumerId);

    /// Acknowledges the deliveries `tags` of any session of this connection, as part of this
    /// session's transaction if one is active. Tags that are no longer unacknowledged are skipped.
    fn acknowledge(&self, tags: &[DeliveryTag], mode: AcknowledgeMode) -> Result<()>;
    /// Returns, in order, this session's unacknowledged tags in a range that are in no transaction.
    fn list_unacknowledged(&self, _tags: RangeInclusive<DeliveryTag>) -> Result<Vec<DeliveryTag>> {
        Err(create_owner_only_error("list unacknowledged deliveries"))
    }
    /// Releases the unacknowledged deliveries `tags` for the reason `disposition`.
    fn release(&self, tags: &[DeliveryTag], disposition: Disposition) -> Result<()>;

    /// Rolls back the local transaction, releases unacknowledged deliveries as `Failed`, makes lazy
    /// acknowledgements durable and closes the consumers. An XA branch is unaffected. Idempotent.
    fn close(&self);
}

/// Returns the error for an `action` that only the embedded broker implements.
pub(crate) fn create_owner_only_error(action: &str) -> Error {
    ErrorKind::Unsupported.because(format!("cannot {action}: this process must own the store"))
}

/// The size of a page of messages. A page ends with the message that reaches this size.
pub const PAGE_BYTES: usize = 256 << 10;
