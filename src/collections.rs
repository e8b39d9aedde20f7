//! Amortized removal of stale elements from collections that are only appended to.
//!
//! Call these before each insertion. They scan only a collection that would have to grow, and then
//! reserve as much capacity as is still in use, so the cost per insertion is constant.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

/// A pruned vector keeps at least this capacity, if it had it.
const MIN_RETAINED_CAPACITY: usize = 256;

/// Removes the elements for which `is_live` is false, if `vector` is at its capacity.
#[inline]
pub fn prune_vec_if_full<T>(vector: &mut Vec<T>, is_live: impl FnMut(&T) -> bool) {
    if vector.len() == vector.capacity() {
        vector.retain(is_live);
        vector.shrink_to(MIN_RETAINED_CAPACITY.max(4 * vector.len()));
        vector.reserve(vector.len());
    }
}

/// Removes the entries whose value fails `is_live`, if `map` is at its capacity.
#[inline]
pub fn prune_map_if_full<K: Eq + Hash, V>(
    map: &mut HashMap<K, V, impl BuildHasher>,
    is_live: impl Fn(&V) -> bool,
) {
    if map.len() == map.capacity() {
        map.retain(|_, value| is_live(value));
        map.reserve(map.len());
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn pruning_bounds_length_at_constant_amortized_cost() {
        let (mut vector, mut visit_count) = (Vec::new(), 0);
        for next in 0..10_000 {
            super::prune_vec_if_full(&mut vector, |element| {
                visit_count += 1;
                element + 63 >= next
            });
            vector.push(next);
        }
        assert!(vector.len() <= 256 && visit_count <= 20_000, "{visit_count} visits");
    }
}
