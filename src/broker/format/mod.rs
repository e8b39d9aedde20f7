//! Entry keys, log operations and their encoding. An entry is one message in one queue.
//! `docs/format.md` is the specification.

mod operation;

pub use self::operation::*;

const SEQUENCE_BITS: u32 = 60;
/// The number of priority levels. Level 0 holds priority 9, which is delivered first.
pub const LEVEL_COUNT: usize = 10;

/// An index into the queue table. Queue ids are reused but entry keys are not, so a stale
/// [`EntryRef`] matches no entry.
pub type QueueId = usize;

/// An entry's priority level and sequence number. Keys sort in delivery order. Sequence numbers
/// are unique in the store and increase in commit order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryKey(pub u64);

/// A reference to an entry. The entry or its queue may have been removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryRef {
    pub queue: QueueId,
    pub key: EntryKey,
}

impl EntryKey {
    pub fn new(level: usize, sequence: u64) -> Self {
        Self((level as u64) << SEQUENCE_BITS | sequence)
    }

    pub fn from_priority(priority: u8, sequence: u64) -> Self {
        Self::new(LEVEL_COUNT - 1 - usize::from(priority), sequence)
    }

    pub fn get_level(self) -> usize {
        (self.0 >> SEQUENCE_BITS) as usize
    }

    pub fn get_sequence(self) -> u64 {
        self.0 & ((1 << SEQUENCE_BITS) - 1)
    }

    pub fn get_successor(self) -> Self {
        Self(self.0 + 1)
    }
}
