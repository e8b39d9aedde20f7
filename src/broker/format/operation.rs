//! Log operations and their encoding in a journal record.
//!
//! A record contains the names of its destinations and depends on no earlier record, so compaction
//! can drop the oldest span. Every operation is idempotent.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use super::{EntryKey, EntryRef, LEVEL_COUNT, QueueId};
use crate::journal::{Blob, Location, Record};
use crate::message::codec::{Malformed, Reader, Writer};
use crate::message::{Destination, Message};
use crate::selector::Selector;
use crate::xa::{Outcome, Xid};

/// One change to the persistent state.
#[derive(Debug, PartialEq)]
pub enum Operation<'a> {
    /// Inserts an entry, or updates the message location of an existing entry.
    Put(Put),
    /// Removes an entry, if it exists.
    Remove(EntryRef),
    /// Creates or redefines the named durable subscription.
    Subscribe(Destination, SubscriptionDefinition),
    /// Deletes the named queue or durable subscription with its entries.
    Delete(Destination),
    /// Prepares a branch. The `Send` and `Hold` operations that follow list its transaction.
    Prepare { xid: Xid, prepared_at_ms: u64 },
    /// A message that the prepared branch sends on commit.
    Send { destination: Cow<'a, Destination>, blob_index: usize, client_id: Option<&'a str> },
    /// An entry that the prepared branch has received.
    Hold(EntryRef),
    /// Replaces a prepared branch with the `outcome` that an operator forced.
    CompleteHeuristically { xid: Xid, prepared_at_ms: u64, outcome: Outcome },
    /// Removes a prepared or heuristically completed branch.
    Resolve(Xid),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Put {
    pub entry: EntryRef,
    pub blob: BlobRef,
    /// The expiration time; `u64::MAX` if the entry never expires.
    pub expires_ms: u64,
    /// The delivery time; 0 if the entry has no delivery delay.
    pub due_ms: u64,
    /// The number of entries that share the blob, at least 1.
    pub reference_count: u16,
}

/// Returns the [`Put::due_ms`] of `message` at `now_ms`. A message without a delivery delay is due
/// immediately, even if the producer's clock is ahead.
pub fn compute_due_ms(message: &Message, now_ms: u64) -> u64 {
    let stamp = message.stamp();
    if stamp.delivery_time_ms > now_ms.max(stamp.timestamp_ms) { stamp.delivery_time_ms } else { 0 }
}

/// The blob that holds the message of a [`Put`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BlobRef {
    /// An index into the blobs of the same record. Indexes never decrease within a record.
    Index(usize),
    /// A blob of the earlier record that prepared the branch.
    Prepared(Location),
}

impl BlobRef {
    /// Returns the location of the blob, given the `blobs` of the record that contains the put.
    pub fn get_location(self, blobs: &[Location]) -> Option<Location> {
        match self {
            Self::Index(index) => blobs.get(index).copied(),
            Self::Prepared(location) => Some(location),
        }
    }
}

/// The parameters of a subscription.
#[derive(Clone, Debug)]
pub struct SubscriptionDefinition {
    pub topic: Destination,
    pub selector: Option<Arc<Selector>>,
    pub no_local: bool,
    pub is_shared: bool,
}

impl SubscriptionDefinition {
    pub fn get_selector_text(&self) -> Option<&str> {
        self.selector.as_deref().map(Selector::text)
    }
}

impl PartialEq for SubscriptionDefinition {
    fn eq(&self, other: &Self) -> bool {
        (&self.topic, self.get_selector_text(), self.no_local, self.is_shared)
            == (&other.topic, other.get_selector_text(), other.no_local, other.is_shared)
    }
}

/// Maps the queue ids of operations to the names that the log stores.
pub trait QueueNames {
    fn get_name(&self, id: QueueId) -> &Destination;
}

// Opcodes: the low 4 bits of an operation's first byte. The high 4 bits are its key's level.
const NAME: u8 = 0;
const NAME_INDEX: u8 = 1;
const PUT: u8 = 2;
const REMOVE: u8 = 3;
const SUBSCRIBE: u8 = 4;
const DELETE: u8 = 5;
const PREPARE: u8 = 6;
const SEND: u8 = 7;
const HOLD: u8 = 8;
const COMPLETE_HEURISTICALLY: u8 = 9;
const RESOLVE: u8 = 10;

// Flags for the optional fields of a put. The higher bits are the increment of the blob index.
const HAS_LOCATION: u64 = 1;
const HAS_EXPIRATION: u64 = 2;
const HAS_DELIVERY_TIME: u64 = 4;
const HAS_REFERENCE_COUNT: u64 = 8;
const FLAG_BITS: u32 = 4;

/// Encodes operations into one record.
#[derive(Default)]
pub struct RecordBuilder {
    bytes: Vec<u8>,
    blobs: Vec<Blob>,
    /// The destination of the last operation, and its index among the names in the record.
    current_name: Option<(Destination, usize)>,
    earlier_names: BTreeMap<Destination, usize>,
    last_sequence: u64,
    last_blob_index: usize,
}

impl RecordBuilder {
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn has_blobs(&self) -> bool {
        !self.blobs.is_empty()
    }

    pub fn into_record(self) -> Record {
        Record::new(&self.bytes, self.blobs)
    }

    /// Adds `blob` to the record and returns its index.
    pub fn add_blob(&mut self, blob: impl Into<Blob>) -> usize {
        self.blobs.push(blob.into());
        self.blobs.len() - 1
    }

    #[inline]
    pub fn push(&mut self, operation: &Operation<'_>, names: &impl QueueNames) {
        match operation {
            Operation::Put(put) => {
                self.write_entry(PUT, put.entry, names);
                self.write_put_fields(put);
            }
            Operation::Remove(entry) => self.write_entry(REMOVE, *entry, names),
            Operation::Subscribe(name, definition) => {
                let SubscriptionDefinition { topic, no_local, is_shared, .. } = definition;
                self.write_name(name);
                self.bytes.put_bytes(&[SUBSCRIBE, (*no_local).into(), (*is_shared).into()]);
                self.bytes.put_length_prefixed(topic.as_str().as_bytes());
                self.bytes.put_optional_string(definition.get_selector_text());
            }
            Operation::Delete(name) => {
                self.write_name(name);
                self.bytes.push(DELETE);
            }
            Operation::Prepare { xid, prepared_at_ms } => {
                self.write_xid(PREPARE, xid);
                self.bytes.put_varint(*prepared_at_ms);
            }
            Operation::Send { destination, blob_index, client_id } => {
                self.write_name(destination);
                self.bytes.push(SEND);
                self.bytes.put_varint(*blob_index as u64);
                self.bytes.put_optional_string(*client_id);
            }
            Operation::Hold(entry) => self.write_entry(HOLD, *entry, names),
            Operation::CompleteHeuristically { xid, prepared_at_ms, outcome } => {
                self.write_xid(COMPLETE_HEURISTICALLY, xid);
                self.bytes.put_varint(*prepared_at_ms);
                self.bytes.push((*outcome == Outcome::Commit).into());
            }
            Operation::Resolve(xid) => self.write_xid(RESOLVE, xid),
        }
    }

    /// Makes `name` the destination of the next operation. Each name is stored once per record.
    fn write_name(&mut self, name: &Destination) {
        if self.current_name.as_ref().is_some_and(|(current, _)| current == name) {
            return;
        }
        if let Some((previous, index)) = self.current_name.take() {
            self.earlier_names.insert(previous, index);
        }
        let known_index = self.earlier_names.get(name).copied();
        self.bytes.reserve(128);
        if let Some(index) = known_index {
            self.bytes.push(NAME_INDEX);
            self.bytes.put_varint(index as u64);
        } else {
            self.bytes.push(NAME);
            self.bytes.put_length_prefixed(name.as_str().as_bytes());
        }
        self.current_name = Some((name.clone(), known_index.unwrap_or(self.earlier_names.len())));
    }

    /// Writes `opcode` and the key of `entry`, with the sequence number as a zigzag delta.
    fn write_entry(&mut self, opcode: u8, entry: EntryRef, names: &impl QueueNames) {
        self.write_name(names.get_name(entry.queue));
        let sequence = entry.key.get_sequence();
        let delta = sequence.wrapping_sub(mem::replace(&mut self.last_sequence, sequence)) as i64;
        self.bytes.push((entry.key.get_level() as u8) << 4 | opcode);
        self.bytes.put_varint((delta << 1 ^ delta >> 63) as u64);
    }

    fn write_put_fields(&mut self, put: &Put) {
        let (increment, location) = match put.blob {
            BlobRef::Index(index) => (index - mem::replace(&mut self.last_blob_index, index), None),
            BlobRef::Prepared(location) => (0, Some(location)),
        };
        let fields = [
            (HAS_LOCATION, location.map(|location| location.position)),
            (HAS_LOCATION, location.map(|location| location.size_bytes.into())),
            (HAS_EXPIRATION, Some(put.expires_ms).filter(|time_ms| *time_ms != u64::MAX)),
            (HAS_DELIVERY_TIME, Some(put.due_ms).filter(|time_ms| *time_ms != 0)),
            (HAS_REFERENCE_COUNT, Some(put.reference_count.into()).filter(|count| *count != 1)),
        ];
        let flags =
            fields.iter().fold(0, |flags, (flag, value)| flags | value.map_or(0, |_| *flag));
        self.bytes.put_varint((increment as u64) << FLAG_BITS | flags);
        fields.iter().filter_map(|field| field.1).for_each(|value| self.bytes.put_varint(value));
    }

    fn write_xid(&mut self, opcode: u8, xid: &Xid) {
        self.bytes.push(opcode);
        self.bytes.put_bytes(&xid.format_id().to_le_bytes());
        self.bytes.put_length_prefixed(xid.gtrid());
        self.bytes.put_length_prefixed(xid.bqual());
    }
}

/// Decodes the operations of one record.
pub struct RecordReader<'a> {
    reader: Reader<'a>,
    names: Vec<&'a str>,
    name_index: usize,
    last_sequence: u64,
    last_blob_index: usize,
}

impl<'a> RecordReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let reader = Reader(bytes);
        Self { reader, names: Vec::new(), name_index: 0, last_sequence: 0, last_blob_index: 0 }
    }

    /// Returns the next operation. `resolve_queue` maps the name of an entry's queue to its id.
    pub fn read_operation(
        &mut self,
        resolve_queue: impl FnOnce(&str) -> Result<QueueId, Malformed>,
    ) -> Result<Option<Operation<'a>>, Malformed> {
        while let Ok(first_byte) = self.reader.read_u8() {
            if let opcode @ (PUT | REMOVE | HOLD) = first_byte & 0xf {
                let key = self.read_key((first_byte >> 4).into())?;
                let entry = EntryRef { queue: resolve_queue(self.get_current_name()?)?, key };
                return Ok(Some(match opcode {
                    PUT => Operation::Put(self.read_put_fields(entry)?),
                    REMOVE => Operation::Remove(entry),
                    _ => Operation::Hold(entry),
                }));
            } else if first_byte == NAME {
                self.name_index = self.names.len();
                self.names.push(self.reader.read_string()?);
            } else if first_byte == NAME_INDEX {
                self.name_index = self.read_number()?;
            } else {
                return self.read_keyless_operation(first_byte).map(Some);
            }
        }
        Ok(None)
    }

    fn read_keyless_operation(&mut self, opcode: u8) -> Result<Operation<'a>, Malformed> {
        let name = self.get_current_name();
        let parse_destination = |text: &str| text.parse::<Destination>().map_err(|_| Malformed);
        Ok(match opcode {
            SUBSCRIBE => {
                let (no_local, is_shared) = (self.read_bool()?, self.read_bool()?);
                let topic = parse_destination(self.reader.read_string()?)?;
                let selector =
                    Selector::parse(self.reader.read_optional_string()?.unwrap_or_default());
                let selector = selector.map_err(|_| Malformed)?.map(Arc::new);
                let definition = SubscriptionDefinition { topic, selector, no_local, is_shared };
                Operation::Subscribe(parse_destination(name?)?, definition)
            }
            DELETE => Operation::Delete(parse_destination(name?)?),
            PREPARE => {
                Operation::Prepare { xid: self.read_xid()?, prepared_at_ms: self.read_number()? }
            }
            SEND => Operation::Send {
                destination: Cow::Owned(parse_destination(name?)?),
                blob_index: self.read_number()?,
                client_id: self.reader.read_optional_string()?,
            },
            COMPLETE_HEURISTICALLY => Operation::CompleteHeuristically {
                xid: self.read_xid()?,
                prepared_at_ms: self.read_number()?,
                outcome: if self.read_bool()? { Outcome::Commit } else { Outcome::Rollback },
            },
            RESOLVE => Operation::Resolve(self.read_xid()?),
            _ => return Err(Malformed),
        })
    }

    fn get_current_name(&self) -> Result<&'a str, Malformed> {
        self.names.get(self.name_index).copied().ok_or(Malformed)
    }

    fn read_bool(&mut self) -> Result<bool, Malformed> {
        self.reader.read_u8()?.try_into().map_err(|_| Malformed)
    }

    fn read_number<T: TryFrom<u64>>(&mut self) -> Result<T, Malformed> {
        self.reader.read_varint()?.try_into().map_err(|_| Malformed)
    }

    fn read_key(&mut self, level: usize) -> Result<EntryKey, Malformed> {
        let zigzag = self.reader.read_varint()?;
        let delta = zigzag >> 1 ^ (zigzag & 1).wrapping_neg();
        self.last_sequence = self.last_sequence.wrapping_add(delta);
        let key = EntryKey::new(level, self.last_sequence);
        let is_valid = level < LEVEL_COUNT && key.get_sequence() == self.last_sequence;
        is_valid.then_some(key).ok_or(Malformed)
    }

    fn read_put_fields(&mut self, entry: EntryRef) -> Result<Put, Malformed> {
        let flags = self.reader.read_varint()?;
        self.last_blob_index = self.last_blob_index.saturating_add((flags >> FLAG_BITS) as usize);
        let has_flag = |flag| flags & flag != 0;
        let blob = if has_flag(HAS_LOCATION) {
            let (position, size_bytes) = (self.read_number()?, self.read_number()?);
            BlobRef::Prepared(Location { position, size_bytes })
        } else {
            BlobRef::Index(self.last_blob_index)
        };
        let expires_ms = if has_flag(HAS_EXPIRATION) { self.read_number()? } else { u64::MAX };
        let due_ms = if has_flag(HAS_DELIVERY_TIME) { self.read_number()? } else { 0 };
        let count: u16 = if has_flag(HAS_REFERENCE_COUNT) { self.read_number()? } else { 1 };
        Ok(Put { entry, blob, expires_ms, due_ms, reference_count: count.max(1) })
    }

    fn read_xid(&mut self) -> Result<Xid, Malformed> {
        let format_id = i32::from_le_bytes(self.reader.read_array()?);
        let gtrid = self.reader.read_length_prefixed()?;
        Xid::new(format_id, gtrid, self.reader.read_length_prefixed()?).map_err(|_| Malformed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl QueueNames for Destination {
        fn get_name(&self, _: QueueId) -> &Destination {
            self
        }
    }

    #[test]
    fn operations_encode_to_format_1_bytes_and_decode_unchanged() {
        let [a, b] = ["a", "b"].map(|name| name.parse::<Destination>().unwrap());
        let (entry, blob) = (EntryRef { queue: 0, key: EntryKey::new(5, 3) }, BlobRef::Index(1));
        let operations = [
            Operation::Put(Put { entry, blob, expires_ms: 9, due_ms: 0, reference_count: 2 }),
            Operation::Delete(b),
            Operation::Remove(EntryRef { queue: 0, key: EntryKey::new(0, 2) }),
        ];
        let mut record = RecordBuilder::default();
        operations.iter().for_each(|operation| record.push(operation, &a));
        assert_eq!(record.bytes, b"\0\tqueue://a\x52\x06\x1a\t\x02\0\tqueue://b\x05\x01\0\x03\x01");
        let mut reader = RecordReader::new(&record.bytes);
        assert!(std::iter::from_fn(|| reader.read_operation(|_| Ok(0)).unwrap()).eq(operations));
    }
}
