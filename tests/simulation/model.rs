//! The reference model of a store, without a disk, log or cache: a map of entries and a list of
//! changes.

use std::collections::BTreeMap;

use xamq::backend::Disposition;
use xamq::xa::Outcome;
use xamq::{Message, Value};

/// Two queues, three durable subscriptions to `TOPIC`, and the dead-letter queues of the queues and
/// the topic.
pub const DESTINATIONS: [&str; 8] = [
    "queue://a",
    "queue://b",
    "subscription:///0",
    "subscription:///1",
    "subscription:///2",
    "queue://DLQ.a",
    "queue://DLQ.b",
    "queue://DLQ.t",
];
pub const QUEUES: std::ops::Range<DestinationIndex> = 0..2;
pub const SUBSCRIPTIONS: std::ops::Range<DestinationIndex> = 2..5;
pub const TOPIC: &str = "topic://t";
pub const SELECTOR: &str = "odd = TRUE";

/// An index into [`DESTINATIONS`].
pub type DestinationIndex = usize;
pub type BranchId = u8;

/// Identifies a message in the queue or subscription `origin`, to which it was committed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntryId {
    pub origin: DestinationIndex,
    pub number: u64,
}

impl EntryId {
    pub fn from_message(index: DestinationIndex, message: &Message) -> Self {
        let origin = match message.properties().get("JMS_xamq_OriginalDestination") {
            Some(Value::Text(name)) => DESTINATIONS.iter().position(|it| *it == name).unwrap(),
            _ => index,
        };
        let number = message.stamp().id.0 as u64;
        Self { origin, number }
    }

    pub fn get_dead_letter_queue(self) -> DestinationIndex {
        SUBSCRIPTIONS.end + self.origin.min(SUBSCRIPTIONS.start)
    }
}

/// The sent and received messages of one transaction. A send without a queue index goes to `TOPIC`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TransactionEffects {
    pub sends: Vec<(Option<DestinationIndex>, Message)>,
    pub received_ids: Vec<EntryId>,
}

impl TransactionEffects {
    pub fn from_received(received_ids: Vec<EntryId>) -> Self {
        let sends = Vec::new();
        Self { sends, received_ids }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum BranchState {
    Prepared(TransactionEffects),
    HeuristicallyCompleted(Outcome),
}

/// One atomic change to the store.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub effects: TransactionEffects,
    pub branch: Option<(BranchId, Option<BranchState>)>,
    /// The subscription to change: `None` deletes it, and `Some(has_selector)` creates it.
    pub subscription: Option<(DestinationIndex, Option<bool>)>,
    /// Whether this is a lazy acknowledgement, which survives a kill even if earlier changes do
    /// not.
    pub is_lazy: bool,
}

impl From<TransactionEffects> for Change {
    fn from(effects: TransactionEffects) -> Self {
        Self { effects, ..Self::default() }
    }
}

#[derive(Clone, Default)]
pub struct StoreState {
    /// Each entry's message, with its sequence number in commit order.
    pub entries: BTreeMap<EntryId, (u64, Message)>,
    pub subscriptions: BTreeMap<DestinationIndex, bool>,
    pub branches: BTreeMap<BranchId, BranchState>,
    last_sequence: u64,
}

impl StoreState {
    /// Applies `change`, and returns whether it modifies persistent state.
    pub fn apply_change(&mut self, change: &Change) -> bool {
        let mut persistent = change.branch.is_some() || change.subscription.is_some();
        for (queue, message) in &change.effects.sends {
            let number = message.stamp().id.0 as u64;
            let subscribers = self
                .subscriptions
                .iter()
                .filter(|(_, has_selector)| queue.is_none() && is_selected(**has_selector, number));
            for &origin in queue.iter().chain(subscribers.map(|(index, _)| index)) {
                self.last_sequence += 1;
                let entry = (self.last_sequence, message.clone());
                self.entries.insert(EntryId { origin, number }, entry);
                persistent |= message.is_persistent();
            }
        }
        for id in &change.effects.received_ids {
            let removed = self.entries.remove(id);
            persistent |= removed.is_some_and(|(_, message)| message.is_persistent());
        }
        update_map(&mut self.branches, change.branch.clone());
        update_map(&mut self.subscriptions, change.subscription);
        persistent
    }

    /// Returns the state without its non-persistent messages.
    pub fn to_persistent(&self) -> Self {
        let mut store = self.clone();
        let entries = &mut store.entries;
        entries.retain(|_, (_, message)| message.is_persistent());
        for branch in store.branches.values_mut() {
            if let BranchState::Prepared(effects) = branch {
                effects.sends.retain(|(_, message)| message.is_persistent());
                effects.received_ids.retain(|id| entries.contains_key(id));
            }
        }
        store
    }

    pub fn is_held_by_branch(&self, id: EntryId) -> bool {
        self.branches.values().any(|branch| match branch {
            BranchState::Prepared(effects) => effects.received_ids.contains(&id),
            BranchState::HeuristicallyCompleted(_) => false,
        })
    }

    /// Returns the key that sorts the entry `id` in delivery order.
    pub fn get_delivery_order(&self, id: EntryId) -> (u8, u64) {
        let (sequence, message) = &self.entries[&id];
        (9 - message.priority(), *sequence)
    }
}

fn update_map<K: Ord, V>(map: &mut BTreeMap<K, V>, change: Option<(K, Option<V>)>) {
    match change {
        Some((key, Some(value))) => drop(map.insert(key, value)),
        Some((key, None)) => drop(map.remove(&key)),
        None => {}
    }
}

fn is_selected(has_selector: bool, number: u64) -> bool {
    !has_selector || number % 2 == 1
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Lifecycle {
    #[default]
    Live,
    /// The entry is due for its dead-letter queue, and the broker may already have moved it.
    MarkedForDeadLetter,
    DeadLettered,
}

/// The delivery state of an entry, which is not part of a [`Change`].
#[derive(Clone, Copy, Debug, Default)]
pub struct DeliveryState {
    pub lifecycle: Lifecycle,
    pub in_flight: bool,
    pub is_prefetched: bool,
    pub deliveries: u32,
    pub has_uncounted_delivery: bool,
    /// The highest delivery count so far. A power failure may restore any earlier count.
    pub max_delivery_count: u32,
    pub back_off_until_ms: u64,
}

#[derive(Default)]
pub struct Model {
    pub max_deliveries: u32,
    pub back_off_ms: u64,
    pub now_ms: u64,
    /// The state after the last recovery. `changes` lists every change since then.
    pub recovered: StoreState,
    pub changes: Vec<Change>,
    /// The length of the prefix of `changes` that must survive any crash.
    pub durable_count: usize,
    pub current: StoreState,
    pub delivery_states: BTreeMap<EntryId, DeliveryState>,
}

impl Model {
    /// Applies `change`, and returns the `durable_count` at which it is durable, or 0 if it is not
    /// persistent.
    pub fn apply_change(&mut self, change: Change) -> usize {
        let persistent = self.current.apply_change(&change);
        self.changes.push(change);
        if persistent { self.changes.len() } else { 0 }
    }

    pub fn mark_durable(&mut self, change_count: usize) {
        self.durable_count = self.durable_count.max(change_count);
    }

    pub fn get_delivery_state(&self, id: EntryId) -> DeliveryState {
        self.delivery_states.get(&id).copied().unwrap_or_default()
    }

    pub fn has_expired(&self, message: &Message) -> bool {
        (1..=self.now_ms).contains(&message.stamp().expiration_ms)
    }

    pub fn is_exhausted(&self, deliveries: u32) -> bool {
        (1..=deliveries).contains(&self.max_deliveries)
    }

    fn get_lifecycle(&self, id: EntryId) -> Lifecycle {
        let state = self.get_delivery_state(id);
        let expired = !state.in_flight && self.has_expired(&self.current.entries[&id].1);
        match state.lifecycle {
            Lifecycle::Live if expired => Lifecycle::MarkedForDeadLetter,
            lifecycle => lifecycle,
        }
    }

    /// Returns the entries that are known to be in the destination `index`, including those in flight.
    pub fn iter_entries(&self, index: DestinationIndex) -> impl Iterator<Item = EntryId> {
        let ids = self.current.entries.keys().copied();
        ids.filter(move |id| match index {
            _ if index == id.origin => self.get_lifecycle(*id) == Lifecycle::Live,
            _ => {
                index == id.get_dead_letter_queue()
                    && self.get_lifecycle(*id) == Lifecycle::DeadLettered
            }
        })
    }

    /// Asserts that `received` is the expected message and delivery count, and marks its entry in
    /// flight.
    pub fn verify_receive(
        &mut self,
        index: DestinationIndex,
        has_selector: bool,
        is_prefetched: bool,
        received: Option<(&Message, u32)>,
    ) -> Option<EntryId> {
        let is_deliverable = |id: &EntryId| {
            let (state, (_, message)) = (self.get_delivery_state(*id), &self.current.entries[id]);
            let delayed = index == id.origin && message.stamp().delivery_time_ms > self.now_ms;
            let is_unavailable =
                state.in_flight || delayed || state.back_off_until_ms > self.now_ms;
            !is_unavailable && is_selected(has_selector, id.number)
        };
        let deliverable = self.iter_entries(index).filter(is_deliverable);
        let next = deliverable.min_by_key(|id| self.current.get_delivery_order(*id));
        let id = received.map(|(message, _)| EntryId::from_message(index, message));
        match id {
            // The time and order in which the broker moves dead letters are unspecified.
            Some(id) if index == id.get_dead_letter_queue() => {
                assert!(
                    self.current.entries.contains_key(&id),
                    "consumed entry {id:?} was redelivered"
                );
                self.move_dead_letter_if_due(id);
                let state = self.get_delivery_state(id);
                assert!(
                    state.lifecycle == Lifecycle::DeadLettered && !state.in_flight,
                    "{id:?} is not a deliverable dead letter"
                );
            }
            _ => assert_eq!(id, next, "wrong next message in {}", DESTINATIONS[index]),
        }
        let (id, (message, count)) = id.zip(received)?;
        assert!(message.body() == self.current.entries[&id].1.body());
        let state = self.delivery_states.entry(id).or_default();
        let expected_count = state.deliveries + 1 + u32::from(state.has_uncounted_delivery);
        assert_eq!(count, expected_count, "wrong delivery count for {id:?}");
        (state.in_flight, state.is_prefetched) = (true, is_prefetched);
        state.deliveries += 1;
        state.max_delivery_count = state.max_delivery_count.max(state.deliveries);
        Some(id)
    }

    pub fn release_deliveries(&mut self, received_ids: &[EntryId], release: Disposition) {
        for id in received_ids {
            let mut state = self.get_delivery_state(*id);
            (state.in_flight, state.is_prefetched) = (false, false);
            state.has_uncounted_delivery |= release == Disposition::PossiblySeen;
            let is_dead_letter =
                release == Disposition::Rejected || self.is_exhausted(state.deliveries);
            match release {
                Disposition::Unseen | Disposition::PossiblySeen | Disposition::Declined => {
                    state.deliveries -= 1
                }
                _ if is_dead_letter && state.lifecycle == Lifecycle::Live => {
                    state.lifecycle = Lifecycle::MarkedForDeadLetter
                }
                _ => {
                    state.back_off_until_ms =
                        self.now_ms + self.back_off_ms + u64::from(self.back_off_ms > 0)
                }
            }
            self.delivery_states.insert(*id, state);
        }
    }

    fn move_dead_letter_if_due(&mut self, id: EntryId) {
        if self.get_lifecycle(id) != Lifecycle::MarkedForDeadLetter {
            return;
        }
        if self.current.entries[&id].1.is_persistent() {
            let dead_letter_state =
                DeliveryState { lifecycle: Lifecycle::DeadLettered, ..DeliveryState::default() };
            self.delivery_states.insert(id, dead_letter_state);
        } else {
            self.current.entries.remove(&id);
        }
    }

    /// Mirrors a timer tick, after which every change is durable and every dead letter has been
    /// moved.
    pub fn record_tick(&mut self) {
        self.mark_durable(self.changes.len());
        let ids: Vec<_> = self.current.entries.keys().copied().collect();
        ids.into_iter().for_each(|id| self.move_dead_letter_if_due(id));
    }
}
