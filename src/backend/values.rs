//! The arguments and results of the backend traits.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::message::Message;

/// The first failure in a sequence of sends. The earlier sends are in the transaction.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{error}")]
#[non_exhaustive]
pub struct Refused {
    /// The zero-based index of the failed send.
    pub index: usize,
    /// The cause of the failure.
    pub error: Error,
}

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        Self { index: 0, error }
    }
}

/// Identifies a consumer within its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ConsumerId(pub u64);

/// Identifies an unacknowledged delivery within its connection. Later deliveries have larger tags.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
pub struct DeliveryTag(pub u64);

/// The flow-control credit of a prefetching consumer.
#[derive(Clone, Copy, Debug)]
pub struct Credit {
    /// The number of messages that the consumer can accept, at least 1.
    pub message_count: usize,
    /// The consumer priority, 0 by default. Consumers with a lower priority receive only the
    /// messages for which this one has no credit.
    pub priority: i8,
}

/// How a message that is received outside a transaction is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReceiveMode {
    /// On receipt. The acknowledgement is durable before the session's next delivery.
    Automatic,
    /// On receipt. The acknowledgement survives a process kill, and becomes durable shortly after.
    Lazy,
    /// By the caller. The delivery keeps its tag until it is acknowledged or released.
    Manual,
    /// On receipt for a message of at most `size_bytes`, and by the caller for a larger one.
    UpTo {
        /// The maximum size of the encoded message.
        size_bytes: usize,
        /// Whether the acknowledgement on receipt is lazy.
        is_lazy: bool,
    },
}

impl ReceiveMode {
    /// Returns the mode that applies to `message`, which is never `UpTo`.
    pub fn resolve_for_message(self, message: &Message) -> Self {
        match self {
            Self::UpTo { size_bytes, .. } if message.as_bytes().len() > size_bytes => Self::Manual,
            Self::UpTo { is_lazy: true, .. } => Self::Lazy,
            Self::UpTo { is_lazy: false, .. } => Self::Automatic,
            other => other,
        }
    }
}

/// A received or browsed message.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delivery {
    /// The delivered message.
    pub message: Message,
    /// The number of deliveries, starting at 1. A browser reports the count of the next delivery.
    pub delivery_count: u32,
    /// Whether `delivery_count` includes 1 for deliveries that `max_deliveries` does not count.
    #[doc(hidden)]
    pub has_uncounted_delivery: bool,
    #[doc(hidden)]
    pub tag: DeliveryTag,
}

impl Delivery {
    pub(crate) fn new(message: Message, delivery_count: u32, tag: DeliveryTag) -> Self {
        Self { message, delivery_count, has_uncounted_delivery: false, tag }
    }
}

/// An iterator over messages in delivery order. It reads each message lazily.
pub struct Browser(Box<dyn Iterator<Item = Result<Delivery>> + Send>);

impl Browser {
    pub(crate) fn new(messages: impl Iterator<Item = Result<Delivery>> + Send + 'static) -> Self {
        Self(Box::new(messages))
    }
}

impl Iterator for Browser {
    type Item = Result<Delivery>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

impl fmt::Debug for Browser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Browser").finish_non_exhaustive()
    }
}

/// The options that determine which messages a consumer receives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConsumerOptions {
    /// A JMS selector that a message must match. A blank selector matches all messages.
    pub selector: Option<String>,
    /// For a topic: excludes the messages that this connection, or this client id, publishes.
    pub no_local: bool,
    /// For a topic: the subscription to consume from.
    pub subscription: Subscription,
    /// Reserves the right to add fields: end a struct literal with `..`.
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: (),
}

/// The kind of a topic subscription. Subscription names are scoped to the connection's client id.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Subscription {
    /// Non-durable: belongs to one consumer, and is deleted when that consumer closes.
    #[default]
    Private,
    /// Retains messages until it is unsubscribed. Allows one consumer at a time, and requires a
    /// client id.
    Durable(String),
    /// Non-durable: distributes messages among its consumers, and is deleted when the last closes.
    Shared(String),
    /// Retains messages until it is unsubscribed, and distributes them among its consumers.
    SharedDurable(String),
}

/// A user name and password.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    /// The user name.
    pub user: String,
    /// The password.
    pub password: String,
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Credentials({:?})", self.user)
    }
}

/// The guarantee that [`super::SessionBackend::acknowledge`] provides when it returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AcknowledgeMode {
    /// Outside a transaction, the acknowledgement is on disk. With no tags, so are the session's
    /// earlier lazy acknowledgements.
    Durable,
    /// The acknowledgement is durable no later than the session's next delivery.
    Automatic,
    /// The acknowledgement survives a kill, but may not survive a power failure.
    Lazy,
    /// Requires a transaction. After a rollback the deliveries are unacknowledged again under their
    /// tags, if the session that received them is open. For a peer that redelivers its own copies.
    Provisional,
}
