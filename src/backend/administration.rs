//! The administration interface of a store, and its reports.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Browser;
use crate::error::Result;
use crate::message::Destination;
use crate::xa::{Outcome, XaResult, Xid};

/// Administrative operations. A durable subscription is named `subscription://CLIENT_ID/NAME`.
pub trait Administration: Send + Sync {
    /// Returns the statistics of every destination, and of the disk.
    fn get_statistics(&self) -> Result<Statistics>;
    /// Returns all prepared and heuristically completed branches, oldest first.
    fn list_branches(&self) -> Result<Vec<BranchReport>>;
    /// Completes the prepared branch `xid` heuristically, without its transaction manager.
    /// `outcome` is stored, and reported as heuristic, until the branch is forgotten.
    fn complete_heuristically(&self, xid: &Xid, outcome: Outcome) -> XaResult<()>;
    /// Returns all unconsumed messages of `destination`, including delayed and in-flight ones.
    fn list_messages(&self, destination: &Destination) -> Result<Browser>;
    /// Deletes the messages of `destination` that are not in flight, and returns their number.
    fn purge_destination(&self, destination: &Destination) -> Result<u64>;
    /// Deletes a queue or durable subscription that has no consumer and no in-flight message.
    fn delete_destination(&self, destination: &Destination) -> Result<()>;
    /// Copies a point-in-time snapshot of the store to `directory`, which must be absent or empty.
    fn create_backup(&self, directory: &Path) -> Result<()>;
}

/// A snapshot of a store's statistics.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Statistics {
    /// Queues, topics and durable subscriptions, sorted by name.
    pub destinations: Vec<DestinationStatistics>,
    /// The disk usage of the store.
    pub disk: DiskStatistics,
    /// The size of the queued non-persistent messages.
    pub memory_bytes: u64,
}

impl Statistics {
    /// Returns the statistics of `destination`, if it exists.
    pub fn of(&self, destination: &Destination) -> Option<&DestinationStatistics> {
        self.destinations.iter().find(|row| row.destination == *destination)
    }
}

/// The statistics of one destination. Totals are counted since the store was opened. For a topic,
/// all values except `enqueued` are sums over its non-durable subscriptions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DestinationStatistics {
    /// The destination that these statistics describe.
    pub destination: Destination,
    /// The number of committed messages that are not in flight, including delayed ones.
    pub depth: u64,
    /// The number of messages in `depth` that wait for a delivery time or a redelivery delay.
    pub delayed: u64,
    /// The number of received messages that are neither acknowledged nor committed.
    pub in_flight: u64,
    /// The size of the messages in `depth` and `in_flight`.
    pub size_bytes: u64,
    /// The number of open consumers.
    pub consumers: u64,
    /// The send time of the oldest message, in milliseconds since the Unix epoch.
    pub oldest_timestamp_ms: Option<u64>,
    /// The total number of messages committed to the destination.
    pub enqueued: u64,
    /// The total number of messages consumed.
    pub consumed: u64,
    /// The total number of messages that expired, before or after their commit.
    pub expired: u64,
    /// The total number of messages moved to the dead-letter queue.
    pub dead_lettered: u64,
    /// The total number of non-persistent messages dropped for reaching `max_deliveries`.
    pub dropped: u64,
    /// For a durable subscription: its topic, and the consumer options that reopen it.
    pub subscription: Option<(Destination, super::ConsumerOptions)>,
}

/// The disk usage of a store.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DiskStatistics {
    /// The size of all the store's files.
    pub total_bytes: u64,
    /// The size of the unconsumed messages. Each subscription counts its share of a shared body.
    pub queued_bytes: u64,
    /// The size of the messages that prepared branches have sent.
    pub prepared_bytes: u64,
    /// The space preallocated for later writes, and reserved for consuming from a full disk.
    pub spare_bytes: u64,
}

/// An XA branch that is in doubt or heuristically completed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BranchReport {
    /// The id of the branch.
    pub xid: Xid,
    /// The time of the prepare, in milliseconds since the Unix epoch.
    pub prepared_at_ms: u64,
    /// The heuristic outcome that an operator forced, if any.
    pub forced: Option<Outcome>,
    /// The number of messages that the branch sends to each destination.
    pub sends: Vec<(Destination, u64)>,
    /// The number of messages that the branch has received from each destination.
    pub receives: Vec<(Destination, u64)>,
}
