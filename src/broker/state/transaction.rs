//! The uncommitted sends and receives of a local transaction or XA branch.

use std::sync::Arc;

use crate::broker::format::EntryRef;
use crate::broker::queue::{LockOwner, MemoryReservation, compute_footprint_bytes};
use crate::journal::Location;
use crate::message::{Destination, Message};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ConnectionId(pub u64);

/// The id of a session and of its connection. Either may be closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SessionRef {
    pub id: u64,
    pub connection: ConnectionId,
}

#[derive(Default)]
pub struct Transaction {
    pub sends: Vec<PendingSend>,
    /// The in-flight entries that a commit removes and a rollback requeues.
    pub receives: Vec<EntryRef>,
    /// The memory footprint of `sends`.
    pub size_bytes: u64,
    /// The part of `size_bytes` for volatile messages.
    pub reservation: MemoryReservation,
    /// The group lock owner of an XA branch. A local transaction locks groups as its session.
    pub lock_owner: Option<LockOwner>,
}

impl Transaction {
    pub fn is_empty(&self) -> bool {
        self.sends.is_empty() && self.receives.is_empty()
    }

    #[inline]
    pub fn add_send(&mut self, send: PendingSend) {
        self.size_bytes += compute_footprint_bytes(&send.message);
        self.sends.push(send);
    }
}

#[derive(Clone)]
pub struct PendingSend {
    pub destination: Destination,
    pub message: Message,
    pub publisher: Publisher,
    /// The location of the message in the prepare record of its branch.
    pub prepared_location: Option<Location>,
    pub selector_results: SelectorResults,
}

impl PendingSend {
    pub fn new(destination: Destination, message: Message) -> Self {
        let (publisher, prepared_location, selector_results) = Default::default();
        Self { destination, message, publisher, prepared_location, selector_results }
    }

    /// Returns whether the send must survive a restart once it is prepared or committed.
    pub fn is_durable(&self) -> bool {
        self.message.is_persistent() && !self.destination.kind().is_temporary()
    }
}

/// The results of the subscription selectors for one send.
#[derive(Clone, Default)]
pub struct SelectorResults {
    /// Each selector with a serial number up to this one has been evaluated.
    pub(super) last_serial: u64,
    /// The sorted serial numbers of the selectors that match the message.
    pub(super) matching_serials: Vec<u64>,
}

/// The identity that the `no_local` option of a subscription compares.
#[derive(Clone, Default)]
pub struct Publisher {
    pub connection: Option<ConnectionId>,
    pub client_id: Option<Arc<str>>,
}
