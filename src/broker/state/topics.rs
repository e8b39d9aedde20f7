//! The table of topics and subscriptions. Each subscription has a queue for its backlog.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry::Occupied;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{PendingSend, Publisher};
use crate::broker::format::{QueueId, SubscriptionDefinition};
use crate::broker::queue::{Budget, Totals};
use crate::journal::Position;
use crate::message::{Destination, DestinationKind};
use crate::selector::{
    Selector, get_literal_prefix, is_wildcard, list_literal_prefixes, matches_wildcard,
};

/// The `JMSXDeliveryCount` for subscription selectors, which are evaluated before any delivery.
const DELIVERY_COUNT: u32 = 1;

/// The queues that receive one send.
pub type TargetQueues = SmallVec<[QueueId; 4]>;

#[derive(Default)]
pub struct TopicTable {
    by_name: HashMap<Destination, Topic>,
    /// Indexed by the id of the subscription's queue, so that routing needs no hash lookup.
    subscriptions: Vec<Option<Box<SubscriptionInfo>>>,
    /// The subscriptions to wildcard topics, by the literal prefix of the topic name.
    by_wildcard_prefix: HashMap<Box<str>, BTreeSet<QueueId>>,
    /// The shared non-durable subscriptions, by subscription name.
    shared_non_durable: HashMap<Destination, QueueId>,
    /// The non-temporary topics that have no subscription.
    idle_topics: BTreeSet<Destination>,
    /// The serial number of the newest selector; 0 before the first.
    last_selector_serial: u64,
}

#[derive(Default)]
pub struct Topic {
    pub subscriptions: BTreeSet<QueueId>,
    pub totals: Totals,
}

pub struct SubscriptionInfo {
    pub definition: SubscriptionDefinition,
    /// The `subscription://` name; `None` for an unshared non-durable subscription.
    pub name: Option<Destination>,
    /// The publisher whose messages `no_local` excludes.
    pub subscriber: Publisher,
    /// The position of the subscribe record; `Position::MAX` for a non-durable subscription.
    pub position: Position,
    selector_serial: u64,
}

/// A subscription's selector and its serial number, for evaluation without the state lock.
type TopicSelector = (Arc<Selector>, u64);

impl SubscriptionInfo {
    pub fn new(
        definition: SubscriptionDefinition,
        name: Option<Destination>,
        subscriber: Publisher,
    ) -> Self {
        Self { definition, name, subscriber, position: Position::MAX, selector_serial: 0 }
    }

    pub fn is_durable(&self) -> bool {
        self.position != Position::MAX
    }

    /// Returns whether `send` passes the `no_local` option and the selector.
    pub fn is_match(&self, send: &PendingSend) -> bool {
        let Publisher { connection, client_id } = &send.publisher;
        let is_local = || match (&self.subscriber.client_id, &self.name) {
            (Some(_), Some(_)) => *client_id == self.subscriber.client_id,
            _ => connection.is_some() && *connection == self.subscriber.connection,
        };
        let (serial, results) = (self.selector_serial, &send.selector_results);
        let is_selected = |selector: &Selector| match serial <= results.last_serial {
            true => results.matching_serials.binary_search(&serial).is_ok(),
            false => selector.matches(&send.message, DELIVERY_COUNT),
        };
        !(self.definition.no_local && is_local())
            && self.definition.selector.as_deref().is_none_or(is_selected)
    }
}

impl TopicTable {
    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Destination, &Topic)> {
        self.by_name.iter()
    }

    pub fn create_topic(&mut self, name: &Destination) {
        self.by_name.insert(name.clone(), Topic::default());
    }

    pub fn remove_topic(&mut self, name: &Destination) {
        self.by_name.remove(name);
    }

    /// Removes one topic that has no subscription. Returns false if there is none.
    pub fn evict_idle_topic(&mut self) -> bool {
        let evicted = self.idle_topics.pop_first().inspect(|name| self.remove_topic(name));
        if evicted.is_none() && self.by_name.len() < self.by_name.capacity() / 4 {
            self.by_name.shrink_to_fit();
        }
        evicted.is_some()
    }

    pub fn get_subscription(&self, id: QueueId) -> Option<&SubscriptionInfo> {
        self.subscriptions.get(id)?.as_deref()
    }

    /// The caller must not change the subscription's `definition` or `name`.
    pub fn get_subscription_mut(&mut self, id: QueueId) -> Option<&mut SubscriptionInfo> {
        self.subscriptions.get_mut(id)?.as_deref_mut()
    }

    pub fn iter_subscriptions(&self) -> impl Iterator<Item = &SubscriptionInfo> {
        self.subscriptions.iter().filter_map(Option::as_deref)
    }

    pub fn find_shared_subscription(&self, name: &Destination) -> Option<QueueId> {
        self.shared_non_durable.get(name).copied()
    }

    /// Inserts or replaces the subscription whose backlog is queue `id`.
    pub fn insert_subscription(&mut self, id: QueueId, mut subscription: SubscriptionInfo) {
        self.remove_subscription(id, Totals::default());
        let SubscriptionDefinition { topic, selector, .. } = &subscription.definition;
        self.last_selector_serial += u64::from(selector.is_some());
        subscription.selector_serial = self.last_selector_serial;
        self.idle_topics.remove(topic);
        self.by_name.entry(topic.clone()).or_default().subscriptions.insert(id);
        if is_wildcard_topic(topic) {
            let prefix = get_literal_prefix(topic.name()).into();
            self.by_wildcard_prefix.entry(prefix).or_default().insert(id);
        }
        if let Some(name) = subscription.name.as_ref().filter(|_| !subscription.is_durable()) {
            self.shared_non_durable.insert(name.clone(), id);
        }
        self.subscriptions.resize_with(self.subscriptions.len().max(id + 1), || None);
        self.subscriptions[id] = Some(Box::new(subscription));
    }

    /// Removes the subscription of queue `id`. If it is non-durable, adds `totals` to its topic.
    pub(super) fn remove_subscription(&mut self, id: QueueId, totals: Totals) {
        let Some(removed) = self.subscriptions.get_mut(id).and_then(Option::take) else { return };
        let name = &removed.definition.topic;
        let prefix = get_literal_prefix(name.name()).into();
        if let Occupied(mut ids) = self.by_wildcard_prefix.entry(prefix) {
            ids.get_mut().remove(&id);
            if ids.get().is_empty() {
                ids.remove();
            }
        }
        let topic = self.by_name.entry(name.clone()).or_default();
        topic.subscriptions.remove(&id);
        if topic.subscriptions.is_empty() && !name.kind().is_temporary() {
            self.idle_topics.insert(name.clone());
        }
        if !removed.is_durable() {
            topic.totals += totals;
            removed.name.iter().for_each(|name| _ = self.shared_non_durable.remove(name));
        }
    }

    /// Iterates over the subscriptions whose topic name or wildcard matches `topic`.
    pub fn find_subscriptions<'a>(
        &'a self,
        topic: &'a Destination,
    ) -> impl Iterator<Item = (QueueId, &'a SubscriptionInfo)> {
        let get_row = |id: &QueueId| Some((*id, self.get_subscription(*id)?));
        let exact = self.by_name.get(topic).filter(|_| !is_wildcard_topic(topic));
        let prefixes = list_literal_prefixes(topic.name());
        let candidates =
            prefixes.filter_map(|prefix| self.by_wildcard_prefix.get(prefix)).flatten();
        let wildcards = candidates.filter_map(get_row).filter(move |(_, subscription)| {
            topic.kind() == DestinationKind::Topic
                && matches_wildcard(subscription.definition.topic.name(), topic.name())
        });
        let exact_ids = exact.into_iter().flat_map(|topic| &topic.subscriptions);
        exact_ids.filter_map(get_row).chain(wildcards)
    }

    /// Appends the subscriptions that match `send` to `targets`. A message that has expired at
    /// `now_ms` goes only to durable subscriptions, which dead-letter it.
    pub fn route_send(&self, send: &PendingSend, now_ms: u64, targets: &mut TargetQueues) {
        let is_expired = is_expired(send, now_ms);
        for (id, subscription) in self.find_subscriptions(&send.destination) {
            if (subscription.is_durable() || !is_expired) && subscription.is_match(send) {
                targets.push(id);
            }
        }
    }

    /// Adds the committed `sends` to the totals of their topics.
    pub fn count_sends(&mut self, sends: &[PendingSend], now_ms: u64) {
        for send in sends.iter().filter(|send| send.destination.kind().is_topic()) {
            let name = &send.destination;
            if name.kind() == DestinationKind::Topic && !self.by_name.contains_key(name) {
                self.create_topic(name);
                self.idle_topics.insert(name.clone());
            }
            if let Some(topic) = self.by_name.get_mut(name) {
                topic.totals.enqueued += 1;
                topic.totals.expired += u64::from(is_expired(send, now_ms));
            }
        }
    }

    pub fn has_unevaluated_selectors(&self, sends: &[PendingSend]) -> bool {
        let is_outdated = |send: &PendingSend| {
            send.selector_results.last_serial < self.last_selector_serial
                && send.destination.kind().is_topic()
        };
        self.last_selector_serial > 0 && sends.iter().any(is_outdated)
    }

    /// Evaluates the selectors that are new to `send`. Passes those over `budget` to `defer`.
    pub fn evaluate_selectors(
        &self,
        send: &mut PendingSend,
        budget: &mut Budget,
        mut defer: impl FnMut(TopicSelector),
    ) {
        if !self.has_unevaluated_selectors(std::slice::from_ref(send)) {
            return;
        }
        for (_, subscription) in self.find_subscriptions(&send.destination.clone()) {
            let serial = subscription.selector_serial;
            if let Some(selector) = &subscription.definition.selector
                && serial > send.selector_results.last_serial
            {
                match budget.try_deduct_cost(selector.estimate_cost(&send.message)) {
                    true => record_match(selector, serial, send),
                    false => defer((selector.clone(), serial)),
                }
            }
        }
        send.selector_results.last_serial = self.last_selector_serial;
        send.selector_results.matching_serials.sort_unstable();
    }
}

/// Evaluates each of the `deferred` selectors for the element of `sends` at its index.
pub fn evaluate_deferred_selectors(sends: &mut [PendingSend], deferred: &[(usize, TopicSelector)]) {
    for run in deferred.chunk_by(|left, right| left.0 == right.0) {
        let send = &mut sends[run[0].0];
        run.iter().for_each(|(_, (selector, serial))| record_match(selector, *serial, send));
        send.selector_results.matching_serials.sort_unstable();
    }
}

/// Appends `serial` to the matches of `send` if `selector` matches. The caller sorts the matches.
fn record_match(selector: &Selector, serial: u64, send: &mut PendingSend) {
    if selector.matches(&send.message, DELIVERY_COUNT) {
        send.selector_results.matching_serials.push(serial);
    }
}

fn is_wildcard_topic(topic: &Destination) -> bool {
    topic.kind() == DestinationKind::Topic && is_wildcard(topic.name())
}

fn is_expired(send: &PendingSend, now_ms: u64) -> bool {
    (1..=now_ms).contains(&send.message.stamp().expiration_ms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookup_finds_exact_and_wildcard_subscriptions_until_removed() {
        let mut topics = TopicTable::default();
        for (id, name) in ["topic://a.b", "topic://a.*", "topic://c.>"].into_iter().enumerate() {
            let (topic, selector) = (name.parse().unwrap(), None);
            let definition =
                SubscriptionDefinition { topic, selector, no_local: false, is_shared: false };
            let subscription = SubscriptionInfo::new(definition, None, Publisher::default());
            topics.insert_subscription(id, subscription);
        }
        let topic = "topic://a.b".parse().unwrap();
        assert!(topics.find_subscriptions(&topic).map(|(id, _)| id).eq([0, 1]));
        topics.remove_subscription(1, Totals::default());
        assert!(topics.find_subscriptions(&topic).map(|(id, _)| id).eq([0]));
        assert!(topics.evict_idle_topic() && !topics.evict_idle_topic());
    }
}
