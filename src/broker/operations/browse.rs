//! Iterates over a queue's messages without consuming them.

use std::iter;
use std::sync::Arc;

use crate::backend::{Delivery, DeliveryTag};
use crate::broker::format::EntryKey;
use crate::broker::persistence::Engine;
use crate::broker::queue::{Entry, Queue};
use crate::broker::state::create_destination_error;
use crate::error::Result;
use crate::message::Destination;
use crate::selector::Selector;

pub enum BrowseFilter {
    /// The ready and the prefetched messages that match the selector.
    Deliverable(Option<Selector>),
    /// Every message, including the delayed, expired and in-flight ones.
    All,
}

/// Visits only the entries that were visible at its creation, so it ends despite concurrent sends.
pub struct BrowseCursor {
    engine: Arc<Engine>,
    name: Destination,
    filter: BrowseFilter,
    end_sequence: u64,
    /// `None` after the last entry or an error.
    next_key: Option<EntryKey>,
}

impl BrowseCursor {
    pub fn new(engine: &Arc<Engine>, name: &Destination, filter: BrowseFilter) -> Result<Self> {
        if name.kind().is_topic() {
            return Err(create_destination_error(name, "is a topic and cannot be browsed"));
        }
        let state = engine.lock_state()?;
        state.check_destination_exists(name)?;
        let visible_end =
            state.queues.find_queue(name).map_or(0, Queue::get_first_invisible_sequence);
        let end_sequence = visible_end.min(state.queues.next_sequence());
        let next_key = Some(EntryKey::default());
        Ok(Self { engine: engine.clone(), name: name.clone(), filter, end_sequence, next_key })
    }

    /// Returns the first entry of `queue` at or after `key`, ignoring expiration and the selector.
    fn find_entry<'a>(&self, queue: &'a Queue, mut key: EntryKey) -> Option<&'a Entry> {
        loop {
            let entry = if let BrowseFilter::All = self.filter {
                let heads =
                    queue.get_lists().into_iter().filter_map(|list| list.iter_from(key).next());
                heads.min_by_key(|entry| entry.key)?
            } else {
                let ready = queue.ready().iter_from(key).next();
                let is_earlier = |entry: &&Entry| ready.is_none_or(|ready| entry.key < ready.key);
                let mut earlier = queue.in_flight().iter_from(key).take_while(is_earlier);
                earlier.find(|entry| entry.is_prefetched).or(ready)?
            };
            if entry.key.get_sequence() < self.end_sequence {
                return Some(entry);
            }
            key = EntryKey::new(entry.key.get_level() + 1, 0);
        }
    }

    /// Returns the next message, ignoring the selector, which is evaluated without the lock.
    fn read_next_message(&mut self) -> Result<Option<Delivery>> {
        let Some(mut key) = self.next_key.take() else { return Ok(None) };
        let mut state = self.engine.lock_state()?;
        let skips_expired = !matches!(self.filter, BrowseFilter::All);
        while let Some(queue) = state.queues.find_queue(&self.name)
            && let Some(entry) = self.find_entry(queue, key)
        {
            if skips_expired && entry.is_expired(|| state.clock.read_wall_ms()) {
                key = entry.key.get_successor();
            } else if let Some(message) = state.messages.get(entry) {
                self.next_key = Some(entry.key.get_successor());
                return Ok(Some(entry.to_delivery(message.clone(), DeliveryTag::default())));
            } else {
                let find_next = |entry: &&Entry| self.find_entry(queue, entry.key.get_successor());
                let misses = state.messages.find_misses(iter::successors(Some(entry), find_next));
                state.load_messages(&misses)?;
            }
        }
        Ok(None)
    }
}

impl Iterator for BrowseCursor {
    type Item = Result<Delivery>;

    fn next(&mut self) -> Option<Result<Delivery>> {
        loop {
            match (self.read_next_message().transpose()?, &self.filter) {
                (Ok(delivery), BrowseFilter::Deliverable(Some(selector)))
                    if !selector.matches(&delivery.message, delivery.delivery_count) => {}
                (result, _) => return Some(result),
            }
        }
    }
}
