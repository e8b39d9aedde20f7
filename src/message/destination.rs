//! The names of queues, topics and durable subscriptions.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::conventions::is_plain_name;
use crate::error::{Error, ErrorKind, Result, quote_prefix};
use crate::limits::NAME_BYTES;

/// The kind of a [`Destination`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum DestinationKind {
    /// A queue: each message is delivered to one consumer.
    Queue,
    /// A topic: each message is delivered to every subscription.
    Topic,
    /// A queue that is deleted when the connection that created it closes.
    TemporaryQueue,
    /// A topic that is deleted when the connection that created it closes.
    TemporaryTopic,
    /// The backlog of one durable subscription, for administration.
    Subscription,
}

impl DestinationKind {
    const ALL: [Self; 5] =
        [Self::Queue, Self::Topic, Self::TemporaryQueue, Self::TemporaryTopic, Self::Subscription];

    fn get_prefix(self) -> &'static str {
        match self {
            Self::Queue => "queue://",
            Self::Topic => "topic://",
            Self::TemporaryQueue => "temp-queue://",
            Self::TemporaryTopic => "temp-topic://",
            Self::Subscription => "subscription://",
        }
    }

    /// Returns whether this kind is `Topic` or `TemporaryTopic`.
    pub fn is_topic(self) -> bool {
        matches!(self, Self::Topic | Self::TemporaryTopic)
    }

    /// Returns whether this kind is `TemporaryQueue` or `TemporaryTopic`.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::TemporaryQueue | Self::TemporaryTopic)
    }
}

/// A validated destination: `NAME` or `queue://NAME` for a queue, `topic://NAME` for a topic.
///
/// Sends, consumers and browsers interpret `?consumer.OPTION=VALUE` or `?producer.OPTION=VALUE`
/// after the name as ActiveMQ's destination options.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Destination {
    kind: DestinationKind,
    address: Arc<str>,
    is_plain: bool,
}

/// Hashes only `address`, which determines the other fields.
impl Hash for Destination {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address.hash(state);
    }
}

const DEAD_LETTER_PREFIX: &str = "DLQ.";
/// The maximum length of `CLIENT_ID/NAME`. Percent-encoding may triple the client id.
const SUBSCRIPTION_BYTES: usize = 4 * NAME_BYTES + 1;

impl Destination {
    /// Creates a destination of the given `kind`, after validating `name`.
    pub fn new(kind: DestinationKind, name: &str) -> Result<Self> {
        // Dead-letter queue and subscription names contain other names, so their limits are higher.
        let limit = match kind {
            DestinationKind::Subscription => SUBSCRIPTION_BYTES,
            DestinationKind::Queue if name.starts_with(DEAD_LETTER_PREFIX) => {
                DEAD_LETTER_PREFIX.len() + SUBSCRIPTION_BYTES
            }
            _ => NAME_BYTES,
        };
        check_name("destination name", name, limit, ErrorKind::InvalidDestination)?;
        Ok(Self::new_unchecked(kind, name))
    }

    pub(super) fn new_unchecked(kind: DestinationKind, name: &str) -> Self {
        let address = [kind.get_prefix(), name].concat().into();
        Self { kind, address, is_plain: is_plain_name(name) }
    }

    /// Returns true only if the name has no options and is not reserved by ActiveMQ.
    pub(crate) fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// Returns `subscription://CLIENT_ID/NAME`, the backlog of a durable subscription.
    pub fn subscription(client_id: Option<&str>, name: &str) -> Result<Self> {
        check_name("subscription name", name, NAME_BYTES, ErrorKind::InvalidDestination)?;
        let client_id = client_id.unwrap_or_default().replace('%', "%25").replace('/', "%2F");
        Self::new(DestinationKind::Subscription, &format!("{client_id}/{name}"))
    }

    /// Returns the client id and name of a durable subscription, or `None` for other kinds.
    pub fn subscriber(&self) -> Option<(Option<String>, &str)> {
        let (client_id, name) = self.name().split_once('/')?;
        let client_id = client_id.replace("%2F", "/").replace("%25", "%");
        let client_id = Some(client_id).filter(|id| !id.is_empty());
        (self.kind == DestinationKind::Subscription).then_some((client_id, name))
    }

    /// Returns the kind of the destination.
    pub fn kind(&self) -> DestinationKind {
        self.kind
    }

    /// Returns the name without its prefix, such as `orders`.
    pub fn name(&self) -> &str {
        &self.address[self.kind.get_prefix().len()..]
    }

    /// Returns the name with its prefix, such as `queue://orders`.
    pub fn as_str(&self) -> &str {
        &self.address
    }

    /// Returns the queue for this destination's undeliverable messages: `DLQ.<name>`. A dead-letter
    /// queue returns itself.
    pub fn dead_letter_queue(&self) -> Self {
        if self.is_dead_letter_queue() {
            return self.clone();
        }
        Self::new_unchecked(DestinationKind::Queue, &[DEAD_LETTER_PREFIX, self.name()].concat())
    }

    /// Returns whether this is a dead-letter queue, whose messages never expire and have no limit
    /// on deliveries.
    pub fn is_dead_letter_queue(&self) -> bool {
        self.kind == DestinationKind::Queue && self.name().starts_with(DEAD_LETTER_PREFIX)
    }
}

/// Fails with `kind` if `name` is empty, is longer than `limit` bytes, or contains a NUL, which a C
/// string cannot represent. `parameter` names the value in the error message.
pub(crate) fn check_name(parameter: &str, name: &str, limit: usize, kind: ErrorKind) -> Result<()> {
    let violation = if name.is_empty() {
        "must not be empty".into()
    } else if name.len() > limit {
        format!("has {} bytes; the limit is {limit}", name.len())
    } else if name.contains('\0') {
        format!("{name:?} must not contain a NUL character")
    } else {
        return Ok(());
    };
    Err(kind.because(format!("the {parameter} {violation}")))
}

impl FromStr for Destination {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((scheme, name)) = text.split_once("://") else {
            return Self::new(DestinationKind::Queue, text);
        };
        let prefix = &text[..text.len() - name.len()];
        let mut kinds = DestinationKind::ALL.into_iter();
        match kinds.find(|kind| kind.get_prefix().eq_ignore_ascii_case(prefix)) {
            Some(kind) => Self::new(kind, name),
            None => Err(ErrorKind::InvalidDestination.because(format!(
                "unknown kind of destination {}: expected NAME, queue://NAME or topic://NAME",
                quote_prefix(scheme)
            ))),
        }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.address)
    }
}

/// Formats the address quoted and escaped, for errors and logs.
impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.address, f)
    }
}

impl From<Destination> for String {
    fn from(destination: Destination) -> Self {
        destination.as_str().into()
    }
}

impl TryFrom<String> for Destination {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
