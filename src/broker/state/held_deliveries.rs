//! The unacknowledged deliveries of one connection, by delivery tag and by session.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use foldhash::HashMap;

use crate::backend::DeliveryTag;
use crate::broker::format::EntryRef;
use crate::collections::prune_vec_if_full;

#[derive(Clone, Copy)]
pub struct HeldDelivery {
    pub tag: DeliveryTag,
    /// The id of the session that received the delivery.
    pub session_id: u64,
    pub entry: EntryRef,
}

#[derive(Default)]
pub struct HeldDeliveries {
    by_tag: BTreeMap<DeliveryTag, (u64, EntryRef)>,
    /// Sorted tags. A removed tag remains until its vector is full, which keeps removal cheap.
    by_session: HashMap<u64, Vec<DeliveryTag>>,
}

impl HeldDeliveries {
    pub fn insert(&mut self, HeldDelivery { tag, session_id, entry }: HeldDelivery) {
        self.by_tag.insert(tag, (session_id, entry));
        let tags = self.by_session.entry(session_id).or_default();
        prune_vec_if_full(tags, |tag| self.by_tag.contains_key(tag));
        if tags.last().is_none_or(|last| *last < tag) {
            tags.push(tag);
        } else if let Err(index) = tags.binary_search(&tag) {
            tags.insert(index, tag);
        }
    }

    /// Removes and returns the deliveries of `tags`, skipping the tags that are not held.
    pub fn remove_tags(&mut self, tags: &[DeliveryTag]) -> Vec<HeldDelivery> {
        let removed = tags.iter().filter_map(|tag| self.by_tag.remove_entry(tag));
        removed.map(|(tag, (session_id, entry))| HeldDelivery { tag, session_id, entry }).collect()
    }

    /// Removes the deliveries of session `session_id` and returns their entries.
    pub fn remove_session(&mut self, session_id: u64) -> impl Iterator<Item = EntryRef> {
        let tags = self.by_session.remove(&session_id).unwrap_or_default();
        tags.into_iter().filter_map(|tag| Some(self.by_tag.remove(&tag)?.1))
    }

    /// Returns the tags of session `session_id` in `range`, in ascending order.
    pub fn list_tags(
        &self,
        session_id: u64,
        range: RangeInclusive<DeliveryTag>,
    ) -> Vec<DeliveryTag> {
        let tags = self.by_session.get(&session_id).map_or(&[][..], Vec::as_slice);
        let from_start = tags[tags.partition_point(|tag| tag < range.start())..].iter().copied();
        let in_range = from_start.take_while(|tag| range.contains(tag));
        in_range.filter(|tag| self.by_tag.contains_key(tag)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn session_index_matches_full_scan() {
        let (mut held, mut random) = (HeldDeliveries::default(), fastrand::Rng::with_seed(1));
        for step in 1..20_000_u64 {
            let tag = DeliveryTag(step - random.u64(..step.min(100)));
            let (session_id, entry) = (tag.0 % 3, EntryRef { queue: 0, key: Default::default() });
            match random.u8(..3) {
                0 => held.insert(HeldDelivery { tag, session_id, entry }),
                _ => _ = held.remove_tags(&[tag]),
            }
            let range = DeliveryTag(step.saturating_sub(150))..=tag;
            let rows = held.by_tag.range(range.clone()).filter(|(_, (id, _))| *id == session_id);
            assert_eq!(held.list_tags(session_id, range), Vec::from_iter(rows.map(|row| *row.0)));
        }
        let held_count = held.by_tag.len();
        assert_eq!((0..3).map(|id| held.remove_session(id).count()).sum::<usize>(), held_count);
    }
}
