//! The structures that identify destinations, messages, transactions and client objects.

use std::fmt;
use std::sync::Arc;

use super::{Cached, Field, FrameReader, FrameWriter, Structure};
use crate::error::{ErrorKind, Result};
use crate::message::{Destination, DestinationKind};
use crate::xa::{XaResult, Xid};

numbered! {
    /// The destination type of an [`Address`].
    AddressKind in type_code {
        #[default]
        Queue = 100,
        Topic = 101,
        TemporaryQueue = 102,
        TemporaryTopic = 103,
    }
}

structures! {
    /// The wire form of a destination, not validated.
    Address = 100..=103 by kind {
        kind: AddressKind,
        name: Arc<str>,
    }

    /// A message id, displayed as `text` if that is set, or else as `PRODUCER:SEQUENCE`. ActiveMQ
    /// compares only `producer_id` and `producer_sequence`.
    WireMessageId = 110 {
        text: Option<String> [since 10],
        producer_id: ProducerId [cached],
        producer_sequence: i64,
        /// Increases with each dispatch. The client repeats it in acknowledgements.
        broker_sequence: i64,
    }

    /// The client assigns `value`.
    LocalTransactionId = 111 {
        value: i64,
        connection_id: ConnectionId [cached],
    }

    /// The wire form of an Xid, not validated.
    XaTransactionId = 112 {
        format_id: i32,
        gtrid: Option<Vec<u8>>,
        bqual: Option<Vec<u8>>,
    }

    /// The client assigns `value`.
    ConnectionId = 120 {
        value: Arc<str>,
    }

    /// A `value` of -1 denotes the connection itself.
    SessionId = 121 {
        connection_id: Arc<str>,
        value: i64,
    }

    ConsumerId = 122 {
        connection_id: Arc<str>,
        session: i64,
        value: i64,
    }

    ProducerId = 123 {
        connection_id: Arc<str>,
        value: i64,
        session: i64,
    }

    BrokerId = 124 {
        value: Arc<str>,
    }
}

choice! {
    TransactionId {
        Local(LocalTransactionId),
        Xa(XaTransactionId),
    }
}

/// Declares [`Identifier`], and implements [`Cached`] for the type of each variant.
macro_rules! identifiers {
    ($($variant:ident($type:ty),)*) => {
        choice! {
            /// The value of a cache slot.
            Identifier { $($variant($type),)* }
        }

        $(impl Cached for $type {
            fn from_slot(slot: Option<Identifier>) -> Option<Self> {
                match slot? {
                    Identifier::$variant(inner) => Some(inner),
                    _ => None,
                }
            }

            fn to_slot(&self) -> Option<Identifier> {
                Some(self.clone().into())
            }
        })*
    };
}

identifiers! {
    Address(Address),
    Producer(ProducerId),
    Consumer(ConsumerId),
    Transaction(TransactionId),
    Connection(ConnectionId),
    Session(SessionId),
    Broker(BrokerId),
}

impl Cached for Identifier {
    fn from_slot(slot: Option<Identifier>) -> Option<Self> {
        slot
    }

    fn to_slot(&self) -> Option<Identifier> {
        Some(self.clone())
    }
}

impl<T: Cached> Cached for Option<T> {
    fn from_slot(slot: Option<Identifier>) -> Option<Self> {
        match slot {
            None => Some(None),
            slot => T::from_slot(slot).map(Some),
        }
    }

    fn to_slot(&self) -> Option<Identifier> {
        self.as_ref()?.to_slot()
    }
}

impl Address {
    /// Validates the name and converts the address.
    pub fn to_destination(&self) -> Result<Destination> {
        let kind = match self.kind {
            AddressKind::Queue => DestinationKind::Queue,
            AddressKind::Topic => DestinationKind::Topic,
            AddressKind::TemporaryQueue => DestinationKind::TemporaryQueue,
            AddressKind::TemporaryTopic => DestinationKind::TemporaryTopic,
        };
        Destination::new(kind, &self.name)
    }

    /// Like [`Address::to_destination`], but rejects a composite (comma-separated) destination.
    pub fn to_single_destination(&self) -> Result<Destination> {
        if self.name.contains(',') {
            let message = format!("composite destinations are not supported, got {:?}", self.name);
            return Err(ErrorKind::InvalidDestination.because(message));
        }
        self.to_destination()
    }

    /// Returns whether the destination is deleted with the connection that created it.
    pub fn is_temporary(&self) -> bool {
        !matches!(self.kind, AddressKind::Queue | AddressKind::Topic)
    }
}

/// OpenWire has no destination type for a subscription's backlog, so that maps to a queue.
impl From<&Destination> for Address {
    fn from(destination: &Destination) -> Self {
        let kind = match destination.kind() {
            DestinationKind::Queue | DestinationKind::Subscription => AddressKind::Queue,
            DestinationKind::Topic => AddressKind::Topic,
            DestinationKind::TemporaryQueue => AddressKind::TemporaryQueue,
            DestinationKind::TemporaryTopic => AddressKind::TemporaryTopic,
        };
        Self { kind, name: destination.name().into() }
    }
}

impl XaTransactionId {
    /// Validates the fields and converts the id.
    pub fn to_xid(&self) -> XaResult<Xid> {
        let [gtrid, bqual] = [&self.gtrid, &self.bqual].map(|part| part.as_deref());
        Xid::new(self.format_id, gtrid.unwrap_or(&[]), bqual.unwrap_or(&[]))
    }
}

impl From<&Xid> for XaTransactionId {
    fn from(xid: &Xid) -> Self {
        Self {
            format_id: xid.format_id(),
            gtrid: Some(xid.gtrid().into()),
            bqual: Some(xid.bqual().into()),
        }
    }
}

/// Formats the `JMSMessageID` that ActiveMQ displays.
impl fmt::Display for WireMessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ProducerId { connection_id, session, value } = &self.producer_id;
        let sequence = self.producer_sequence;
        match &self.text {
            Some(text) if text.starts_with("ID:") => f.write_str(text),
            Some(text) => write!(f, "ID:{text}"),
            None => write!(f, "{connection_id}:{session}:{value}:{sequence}"),
        }
    }
}
