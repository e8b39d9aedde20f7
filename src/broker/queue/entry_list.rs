//! A sorted list of entries, stored in chunks: constant time at both ends, binary search elsewhere.

use std::collections::VecDeque;

use super::Entry;
use crate::broker::format::{EntryKey, LEVEL_COUNT};
use crate::journal::Position;

const CHUNK_CAPACITY: usize = 256;

#[derive(Default)]
pub struct EntryList {
    /// A chunk is empty only if it is the only chunk.
    chunks: VecDeque<Chunk>,
    len: usize,
}

/// The `min_*` fields are lower bounds. A search that scans `entries` recomputes them.
struct Chunk {
    entries: VecDeque<Entry>,
    min_expires_ms: u64,
    min_position: Position,
}

impl Chunk {
    fn new(entries: VecDeque<Entry>) -> Self {
        let mut chunk = Self { entries, min_expires_ms: 0, min_position: 0 };
        chunk.recompute_bounds();
        chunk
    }

    fn recompute_bounds(&mut self) {
        let find_min = |field: fn(&Entry) -> u64| self.entries.iter().map(field).min();
        self.min_expires_ms = find_min(|entry| entry.expires_ms).unwrap_or(u64::MAX);
        self.min_position = find_min(Entry::get_pinned_position).unwrap_or(Position::MAX);
    }

    fn is_before(&self, key: EntryKey) -> bool {
        self.entries.back().is_none_or(|last| last.key < key)
    }
}

impl EntryList {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Returns the chunk index and entry index of the first entry at or after `key`. The chunk
    /// index is `chunks.len()` if there is no such entry.
    fn find_lower_bound(&self, key: EntryKey) -> (usize, usize) {
        if let Some(Chunk { entries, .. }) = self.chunks.front()
            && let Some(first) = entries.front()
        {
            // The keys of one commit are consecutive, so their difference is often the index.
            let index = key.0.saturating_sub(first.key.0) as usize;
            if index == 0 || entries.get(index).is_some_and(|entry| entry.key == key) {
                return (0, index);
            }
        }
        if self.chunks.back().is_none_or(|last| last.is_before(key)) {
            return (self.chunks.len(), 0);
        }
        let chunk = self.chunks.partition_point(|chunk| chunk.is_before(key));
        (chunk, self.chunks[chunk].entries.partition_point(|entry| entry.key < key))
    }

    fn find_index(&self, key: EntryKey) -> Option<(usize, usize)> {
        let (chunk, index) = self.find_lower_bound(key);
        (self.chunks.get(chunk)?.entries[index].key == key).then_some((chunk, index))
    }

    pub fn get(&self, key: EntryKey) -> Option<&Entry> {
        self.find_index(key).map(|(chunk, index)| &self.chunks[chunk].entries[index])
    }

    /// The caller must not change the entry's key or expiration, or decrease its log position.
    pub fn get_mut(&mut self, key: EntryKey) -> Option<&mut Entry> {
        self.find_index(key).map(|(chunk, index)| &mut self.chunks[chunk].entries[index])
    }

    /// The restrictions of [`Self::get_mut`] apply to each entry.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.chunks.iter_mut().flat_map(|chunk| &mut chunk.entries)
    }

    /// Iterates over the entries at or after `key`.
    pub fn iter_from(&self, key: EntryKey) -> impl Iterator<Item = &Entry> {
        let (mut chunk, mut index) = self.find_lower_bound(key);
        std::iter::from_fn(move || {
            loop {
                if let Some(entry) = self.chunks.get(chunk)?.entries.get(index) {
                    index += 1;
                    return Some(entry);
                }
                (chunk, index) = (chunk + 1, 0);
            }
        })
    }

    /// Iterates over the entries whose sequence number is in `starts[level]..end`.
    pub fn iter_range(&self, starts: [u64; LEVEL_COUNT], end: u64) -> impl Iterator<Item = &Entry> {
        let mut entries = self.iter_from(EntryKey::default());
        std::iter::from_fn(move || {
            loop {
                let entry = entries.next()?;
                let (level, sequence) = (entry.key.get_level(), entry.key.get_sequence());
                entries = if sequence >= end {
                    self.iter_from(EntryKey::new(level + 1, 0))
                } else if sequence < starts[level] {
                    self.iter_from(EntryKey::new(level, starts[level]))
                } else {
                    return Some(entry);
                };
            }
        })
    }

    /// Iterates over the entries whose message is in the log before `end`.
    pub fn iter_logged_before(&self, end: Position) -> impl Iterator<Item = &Entry> {
        let chunks = self.chunks.iter().filter(move |chunk| chunk.min_position < end);
        let entries = chunks.flat_map(|chunk| &chunk.entries);
        entries.filter(move |entry| entry.get_pinned_position() < end)
    }

    pub fn insert(&mut self, entry: Entry) -> &mut Entry {
        let (chunk, index) = self.reserve_index(entry.key);
        let chunk = &mut self.chunks[chunk];
        chunk.min_expires_ms = chunk.min_expires_ms.min(entry.expires_ms);
        chunk.min_position = chunk.min_position.min(entry.get_pinned_position());
        if index == chunk.entries.len() {
            chunk.entries.push_back(entry);
        } else {
            chunk.entries.insert(index, entry);
        }
        self.len += 1;
        &mut chunk.entries[index]
    }

    /// Returns the insertion point for `key` in a chunk with free capacity, adding or splitting a
    /// chunk if necessary. Ascending keys fill their chunks completely.
    fn reserve_index(&mut self, key: EntryKey) -> (usize, usize) {
        let (chunk, index) = self.find_lower_bound(key);
        let get_len =
            |chunk| self.chunks.get(chunk).map_or(CHUNK_CAPACITY, |chunk| chunk.entries.len());
        let previous = chunk.wrapping_sub(1);
        if index == 0 && get_len(previous) < CHUNK_CAPACITY {
            return (previous, get_len(previous));
        }
        if get_len(chunk) < CHUNK_CAPACITY {
            return (chunk, index);
        }
        if index == 0 {
            let capacity = if self.chunks.is_empty() { 0 } else { CHUNK_CAPACITY };
            self.chunks.insert(chunk, Chunk::new(VecDeque::with_capacity(capacity)));
            return (chunk, 0);
        }
        let upper_half = self.chunks[chunk].entries.split_off(CHUNK_CAPACITY / 2);
        self.chunks.insert(chunk + 1, Chunk::new(upper_half));
        self.reserve_index(key)
    }

    pub fn remove(&mut self, key: EntryKey) -> Option<Entry> {
        let (chunk, index) = self.find_index(key)?;
        let is_end_chunk = chunk == 0 || chunk + 1 == self.chunks.len();
        let entries = &mut self.chunks[chunk].entries;
        let entry = if index == 0 { entries.pop_front() } else { entries.remove(index) };
        self.len -= 1;
        if entries.is_empty() && self.len > 0 {
            self.chunks.remove(chunk);
        } else if !is_end_chunk && entries.len() * 4 <= entries.capacity() {
            entries.shrink_to_fit();
        }
        entry
    }

    /// Returns the keys that have expired at `now_ms`, up to the chunk that reaches `limit` keys.
    pub fn find_expired_keys(&mut self, now_ms: u64, limit: usize) -> Vec<EntryKey> {
        let mut keys = Vec::new();
        for chunk in self.chunks.iter_mut().filter(|chunk| chunk.min_expires_ms <= now_ms) {
            chunk.recompute_bounds();
            let expired = chunk.entries.iter().filter(|entry| entry.expires_ms <= now_ms);
            keys.extend(expired.map(|entry| entry.key));
            if keys.len() >= limit {
                break;
            }
        }
        keys
    }

    /// Returns a lower bound of the entries' expiration times.
    pub fn get_expiry_bound_ms(&self) -> u64 {
        self.chunks.iter().map(|chunk| chunk.min_expires_ms).min().unwrap_or(u64::MAX)
    }

    /// Returns the minimum of `bound` and the entries' log positions.
    pub fn find_min_position(&mut self, mut bound: Position) -> Position {
        for chunk in &mut self.chunks {
            if chunk.min_position < bound {
                chunk.recompute_bounds();
                bound = bound.min(chunk.min_position);
            }
        }
        bound
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn list_matches_sorted_set_model() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut list, mut model) = (EntryList::default(), BTreeSet::new());
        for round in 0..40 {
            let start = random.u64(..3000);
            for offset in 0..random.u64(..1500) {
                let key = if round % 3 == 0 { random.u64(..4000) } else { start + offset };
                if round % 2 == 1 {
                    assert_eq!(list.remove(EntryKey(key)).is_some(), model.remove(&key));
                } else if model.insert(key) {
                    list.insert(Entry::create_sample(key, key ^ 0x333));
                }
            }
            assert_eq!(list.len(), model.len());
            let keys = list.iter_from(EntryKey(start)).map(|entry| entry.key.0);
            assert!(keys.eq(model.range(start..).copied()));
            let min_position = model.iter().map(|key| key ^ 0x555).min();
            assert_eq!(list.find_min_position(u64::MAX), min_position.unwrap_or(u64::MAX));
            let expired = model.iter().copied().filter(|key| key ^ 0x333 <= start).map(EntryKey);
            assert_eq!(list.find_expired_keys(start, usize::MAX), Vec::from_iter(expired));
        }
    }

    #[test]
    fn ascending_inserts_before_existing_entries_fill_chunks() {
        let mut list = EntryList::default();
        for key in (10_240..20_480).chain(0..10_240) {
            list.insert(Entry::create_sample(key, 0));
        }
        assert_eq!(list.chunks.len(), 20_480 / CHUNK_CAPACITY);
    }
}
