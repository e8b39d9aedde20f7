//! The memory-mapped file of delivery counts and lazy acknowledgements. It is never synced, so it
//! survives a process kill, but a power failure may restore older slots.
//!
//! Each delivered entry has a 16-byte slot with its key, its count and a checksum. Keys are never
//! reused, so a slot whose key matches no entry is free.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;

use crate::broker::format::{EntryKey, EntryRef, QueueId};
use crate::broker::queue::Entry;
use crate::journal::{BatchNumber, Disk, Journal, Mapping, compute_checksum};

pub const DELIVERY_COUNT_FILE: &str = "xamq.deliveries";
const MAGIC: &[u8; 8] = b"xamq-dlv";
const SLOT_BYTES: usize = 16;
const HEADER_SLOT_COUNT: u32 = 2;
/// The slot count of the first mapping. Each further mapping is twice as large as the previous.
const INITIAL_SLOT_COUNT: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slot {
    /// The entry is not acknowledged. The fields are those of [`Entry`].
    Delivered { count: u32, has_uncounted_delivery: bool },
    /// The entry is acknowledged, but its removal may not be durable in the log.
    Consumed,
}

impl Slot {
    /// Encodes the slot. An inverted checksum marks an uncounted delivery or, with a count of
    /// `u32::MAX`, a consumed entry.
    fn encode(self, key: EntryKey) -> [u8; SLOT_BYTES] {
        let (count, is_inverted) = match self {
            Self::Delivered { count, has_uncounted_delivery } => {
                (count.min(u32::MAX - 1), has_uncounted_delivery)
            }
            Self::Consumed => (u32::MAX, true),
        };
        let word = u128::from(key.0) | u128::from(count) << 64;
        let crc = compute_checksum(&word.to_le_bytes());
        (word | u128::from(if is_inverted { !crc } else { crc }) << 96).to_le_bytes()
    }

    fn decode(bytes: &[u8; SLOT_BYTES]) -> Option<(EntryKey, Self)> {
        let word = Some(u128::from_le_bytes(*bytes)).filter(|word| *word != 0)?;
        let (key, count) = (EntryKey(word as u64), (word >> 64) as u32);
        let delivered = |has_uncounted_delivery| Self::Delivered { count, has_uncounted_delivery };
        let mut candidates = [delivered(false), Self::Consumed, delivered(true)].into_iter();
        candidates.find(|slot| slot.encode(key) == *bytes).map(|slot| (key, slot))
    }
}

/// The default value has no file and saves nothing; it is used during recovery and after close.
#[derive(Default)]
pub struct DeliveryCounts {
    disk: Option<Arc<dyn Disk>>,
    header: Vec<u8>,
    limit_bytes: u64,
    /// Whether extending the file has failed since the last [`Self::reset_growth_failure`].
    has_growth_failed: bool,
    mappings: Vec<Box<dyn Mapping>>,
    free_slots: Vec<u32>,
    /// The slots of removed entries. Each is reusable once the batch of its removal is durable.
    released_slots: VecDeque<(BatchNumber, u32)>,
}

impl DeliveryCounts {
    /// Opens the file on `disk` and restores the counts of `entries`. Also returns their slots.
    pub fn open<'a>(
        disk: Arc<dyn Disk>,
        journal: &Journal,
        entries: impl Iterator<Item = (QueueId, &'a mut Entry)>,
    ) -> (Self, Vec<(EntryRef, Slot)>) {
        let header = journal.get_file_header().encode(MAGIC);
        let contents =
            disk.load_file(DELIVERY_COUNT_FILE).ok().filter(|file| file.starts_with(&header));
        let slots = contents.iter().flat_map(|file| (0..).zip(file.as_chunks::<SLOT_BYTES>().0));
        let decode = |(index, bytes)| Slot::decode(bytes).map(|(key, slot)| (key, (index, slot)));
        let saved = HashMap::from_iter(slots.skip(HEADER_SLOT_COUNT as usize).filter_map(decode));
        let (mut used_slots, mut restored) = (Vec::new(), Vec::new());
        for (queue, entry) in entries.take_while(|_| !saved.is_empty()) {
            let Some(&(index, slot)) = saved.get(&entry.key) else { continue };
            entry.slot_index = index;
            if let Slot::Delivered { count, .. } = slot {
                entry.delivery_count = count;
            }
            entry.has_uncounted_delivery =
                !matches!(slot, Slot::Delivered { has_uncounted_delivery: false, .. });
            used_slots.push(index);
            restored.push((EntryRef { queue, key: entry.key }, slot));
        }
        used_slots.sort_unstable();
        if used_slots.is_empty() {
            let _ = disk.remove_file(DELIVERY_COUNT_FILE);
        }
        let limit_bytes = journal.geometry().get_side_file_quota_bytes();
        let mut counts = Self { disk: Some(disk), header, limit_bytes, ..Self::default() };
        while used_slots.last().is_some_and(|last| *last >= get_first_slot(counts.mappings.len()))
            && counts.add_mapping()
        {}
        counts.free_slots.retain(|index| used_slots.binary_search(index).is_err());
        (counts, restored)
    }

    /// Saves the delivery count of `entry`, or skips it if no slot can be allocated. `durable` is
    /// the last durable batch.
    pub fn save_count(&mut self, entry: &mut Entry, durable: BatchNumber) {
        if !entry.is_logged() {
            return;
        }
        if entry.slot_index == 0 {
            let released = self.released_slots.pop_front_if(|(batch, _)| *batch <= durable);
            if released.is_none() && self.free_slots.is_empty() && !self.add_mapping() {
                return;
            }
            let index = released.map(|(_, index)| index).or_else(|| self.free_slots.pop());
            entry.slot_index = index.unwrap_or(0);
        }
        // After a kill, it is unknown whether a prefetched message reached the application.
        let has_uncounted_delivery = entry.has_uncounted_delivery || entry.is_prefetched;
        let slot = Slot::Delivered { count: entry.delivery_count, has_uncounted_delivery };
        self.write_slot(entry, slot);
    }

    /// Overwrites the slot of `entry`. Returns false if the entry has no slot or the write fails.
    pub fn write_slot(&mut self, entry: &Entry, slot: Slot) -> bool {
        let index = (entry.slot_index / INITIAL_SLOT_COUNT + 1).ilog2() as usize;
        let offset = (entry.slot_index - get_first_slot(index)) as usize * SLOT_BYTES;
        let mapping = self.mappings.get_mut(index).filter(|_| entry.slot_index != 0);
        mapping.is_some_and(|mapping| mapping.write_at(offset, &slot.encode(entry.key)))
    }

    /// Frees the slot of `entry` once `batch`, which contains the entry's removal, is durable.
    pub fn release_slot(&mut self, entry: &Entry, batch: BatchNumber) {
        if entry.slot_index != 0 {
            self.released_slots.push_back((batch, entry.slot_index));
        }
    }

    pub fn reset_growth_failure(&mut self) {
        self.has_growth_failed = false;
    }

    /// Extends the file by one mapping, and returns whether that succeeded.
    fn add_mapping(&mut self) -> bool {
        let slots = get_first_slot(self.mappings.len())..get_first_slot(self.mappings.len() + 1);
        let [start, end] =
            [slots.start, slots.end].map(|index| u64::from(index) * SLOT_BYTES as u64);
        let can_grow = !self.has_growth_failed && end <= self.limit_bytes;
        let Some(disk) = self.disk.as_ref().filter(|_| can_grow) else { return false };
        if let Ok(mut mapping) = disk.map_file(DELIVERY_COUNT_FILE, start, slots.len() * SLOT_BYTES)
            && (start > 0 || mapping.write_at(0, &self.header))
        {
            self.mappings.push(mapping);
            self.free_slots.extend((slots.start.max(HEADER_SLOT_COUNT)..slots.end).rev());
            return true;
        }
        self.has_growth_failed = true;
        false
    }
}

fn get_first_slot(mapping_index: usize) -> u32 {
    INITIAL_SLOT_COUNT * ((1 << mapping_index) - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slot_round_trips_and_rejects_any_flipped_bit() {
        let delivered =
            |count, has_uncounted_delivery| Slot::Delivered { count, has_uncounted_delivery };
        for slot in [delivered(0, true), delivered(3, false), delivered(3, true), Slot::Consumed] {
            let bytes = slot.encode(EntryKey(77));
            assert_eq!(Slot::decode(&bytes), Some((EntryKey(77), slot)));
            for bit in 0..128 {
                let flipped = u128::from_le_bytes(bytes) ^ 1 << bit;
                assert_eq!(Slot::decode(&flipped.to_le_bytes()), None);
            }
        }
    }
}
