//! The delivery history of one source's messages, which a connection keeps across a failover.
//!
//! After a socket failure, a broker increments the redelivery counter of every dispatched message,
//! even if the application never received it, and redispatches the messages whose automatic
//! acknowledgement was lost. Only the client has the information to correct either.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashMap;

use super::*;

/// The number of automatic acknowledgements retained: the audit depth of the ActiveMQ client.
const MAX_RECENTLY_CONSUMED: usize = 2048;
/// The record count at which all are cleared. Messages that other connections consume leak records.
const MAX_RECORDS: usize = 1 << 17;

/// Includes the address, because a wildcard consumer can receive one id from several destinations.
type MessageKey = (WireMessageId, Address);

#[derive(Clone, Copy)]
enum Record {
    /// The application consumed the message, and the broker may have missed the acknowledgement.
    Consumed,
    Unconsumed {
        delivery_count: u32,
        was_received: bool,
    },
}

#[derive(Default)]
pub struct History {
    state: Mutex<HistoryState>,
    /// Whether `records` is non-empty, so that a connection without a failover skips the lock.
    has_records: AtomicBool,
}

#[derive(Default)]
struct HistoryState {
    records: HashMap<MessageKey, Record>,
    recently_consumed: VecDeque<MessageKey>,
}

impl History {
    fn update_state(&self, change: impl FnOnce(&mut HistoryState)) {
        let state = &mut *self.state.lock();
        if state.records.len() >= MAX_RECORDS {
            state.records.clear();
        }
        change(state);
        self.has_records.store(!state.records.is_empty(), Ordering::Release);
    }

    /// Lowers the count of `entry` to the recorded count, unless this buffer has delivered it.
    /// Returns whether the application has consumed the message already.
    pub(super) fn restore_entry(&self, entry: &mut Entry) -> bool {
        if entry.local_count > 0 || !self.has_records.load(Ordering::Acquire) {
            return false;
        }
        match self.state.lock().records.get(&create_key(entry)) {
            Some(Record::Consumed) => return true,
            Some(&Record::Unconsumed { delivery_count, was_received }) => {
                entry.prior_count = entry.prior_count.min(delivery_count);
                entry.was_received = was_received;
            }
            None => {}
        }
        false
    }

    /// Records the count of an `entry` that is not consumed.
    pub(super) fn record_count(&self, entry: &Entry) {
        let was_received = entry.was_received || entry.local_count > 0;
        let record = Record::Unconsumed { delivery_count: entry.count_deliveries(), was_received };
        self.update_state(|state| _ = state.records.insert(create_key(entry), record));
    }

    pub(super) fn remove_records(&self, entries: &[Entry]) {
        if self.has_records.load(Ordering::Acquire) {
            let keys = entries.iter().map(create_key);
            self.update_state(|state| keys.for_each(|key| _ = state.records.remove(&key)));
        }
    }

    /// Records `entries` whose acknowledgement was enqueued on `broker` as a one-way command.
    pub(super) fn record_consumed(&self, entries: Vec<Entry>, broker: &BrokerConnection) {
        self.remove_records(&entries);
        // xamq's server may hold two messages with one id, so an id does not prove a duplicate.
        if broker.is_xamq() {
            return;
        }
        self.update_state(|state| {
            let messages = entries.into_iter().map(|entry| entry.message);
            for message in messages.filter(|message| message.message_id.is_some()) {
                if state.recently_consumed.len() == MAX_RECENTLY_CONSUMED {
                    state.recently_consumed.pop_front();
                }
                let key = (normalize_id(message.message_id), message.destination);
                state.recently_consumed.push_back(key);
            }
        });
        if !broker.transport.is_alive() {
            self.record_disconnect();
        }
    }

    /// Marks the recently consumed messages, so that their redispatch is dropped as a duplicate.
    pub(super) fn record_disconnect(&self) {
        self.update_state(|HistoryState { records, recently_consumed }| {
            records.extend(recently_consumed.drain(..).map(|key| (key, Record::Consumed)));
        });
    }
}

fn create_key(Entry { message, .. }: &Entry) -> MessageKey {
    (normalize_id(message.message_id.clone()), message.destination.clone())
}

/// Clears the broker sequence of `id`, which Artemis and xamq's server change on each dispatch.
fn normalize_id(id: Option<WireMessageId>) -> WireMessageId {
    WireMessageId { broker_sequence: 0, ..id.unwrap_or_default() }
}
