//! Collects the statistics of the destinations and the disk.

use crate::backend::{
    ConsumerOptions, DestinationStatistics, DiskStatistics, Statistics, Subscription,
};
use crate::broker::persistence::{Engine, read_intact_messages};
use crate::broker::queue::{Entry, MessageCache, Queue, Totals};
use crate::broker::state::SubscriptionInfo;
use crate::error::Result;
use crate::message::Destination;

pub fn collect_statistics(engine: &Engine) -> Result<Statistics> {
    let mut guard = engine.lock_state()?;
    let (state, mut rows, mut misses) = (&mut *guard, Vec::new(), Vec::new());
    for (id, queue) in state.queues.iter_mut() {
        let uncached = update_oldest_timestamp(queue, &state.messages);
        if !queue.name.kind().is_topic() {
            let miss = uncached.and_then(|entry| entry.get_log_location().zip(Some(entry.key)));
            misses.extend(miss.map(|(location, key)| (location, id, key, rows.len())));
            let subscription = state.topics.get_subscription(id).and_then(describe_subscription);
            let row = create_row(&queue.name, [&*queue].into_iter(), queue.totals);
            rows.push(DestinationStatistics { subscription, ..row });
        }
    }
    for (name, topic) in state.topics.iter() {
        let queues = topic.subscriptions.iter().map(|id| &state.queues[*id]);
        let (queues, mut totals) = (queues.filter(|queue| !queue.is_durable), topic.totals);
        queues.clone().for_each(|queue| totals += queue.totals);
        rows.push(create_row(name, queues, totals));
    }
    let (queued_bytes, prepared_bytes) =
        (state.queues.live_bytes(), state.branches.prepared_bytes());
    let memory_bytes = state.messages.volatile_bytes();
    drop(guard);

    // Reading in log order lets adjacent messages share one disk read.
    misses.sort_unstable();
    let by_message = Vec::from_iter(misses.chunk_by(|left, right| left.0 == right.0));
    let locations = Vec::from_iter(by_message.iter().map(|misses| misses[0].0));
    read_intact_messages(&engine.journal, &locations, |index, message| {
        for (.., row_index) in by_message[index] {
            rows[*row_index].oldest_timestamp_ms = Some(message.stamp().timestamp_ms);
        }
    });
    let mut state = engine.lock_state()?;
    for (_, id, key, row_index) in misses {
        if let Some(queue) = state.queues.get_mut(id) {
            queue.oldest_timestamp =
                rows[row_index].oldest_timestamp_ms.map(|time_ms| (key, time_ms));
        }
    }
    drop(state);

    rows.sort_by(|left, right| left.destination.cmp(&right.destination));
    let (total_bytes, spare_bytes) =
        (engine.journal.compute_total_bytes()?, engine.journal.get_free_bytes());
    let disk = DiskStatistics { total_bytes, queued_bytes, prepared_bytes, spare_bytes };
    Ok(Statistics { destinations: rows, disk, memory_bytes })
}

/// Updates `queue.oldest_timestamp`, or returns the oldest entry if that requires a disk read.
fn update_oldest_timestamp(queue: &mut Queue, messages: &MessageCache) -> Option<Entry> {
    let oldest = queue.find_oldest_entry().copied();
    queue.oldest_timestamp = oldest.and_then(|entry| {
        let read_cached = || Some((entry.key, messages.get(&entry)?.stamp().timestamp_ms));
        queue.oldest_timestamp.filter(|(key, _)| *key == entry.key).or_else(read_cached)
    });
    oldest.filter(|_| queue.oldest_timestamp.is_none())
}

/// Returns the statistics of the destination `name`, summed over `queues`.
fn create_row<'a>(
    name: &Destination,
    queues: impl Iterator<Item = &'a Queue> + Clone,
    totals: Totals,
) -> DestinationStatistics {
    let sum = |count: fn(&Queue) -> usize| queues.clone().map(count).sum::<usize>() as u64;
    let timestamps = queues.clone().filter_map(|queue| queue.oldest_timestamp);
    let oldest = timestamps.min_by_key(|(key, _)| key.get_sequence());
    DestinationStatistics {
        destination: name.clone(),
        depth: sum(|queue| queue.ready().len() + queue.delayed().len()),
        delayed: sum(|queue| queue.delayed().len()),
        in_flight: sum(|queue| queue.in_flight().len()),
        size_bytes: queues.clone().map(Queue::size_bytes).sum(),
        consumers: sum(|queue| queue.consumers.len()),
        oldest_timestamp_ms: oldest.map(|(_, time_ms)| time_ms),
        enqueued: totals.enqueued,
        consumed: totals.consumed,
        expired: totals.expired,
        dead_lettered: totals.dead_lettered,
        dropped: totals.dropped,
        subscription: None,
    }
}

/// Returns the topic and the consumer options that reopen the durable subscription `info`.
fn describe_subscription(info: &SubscriptionInfo) -> Option<(Destination, ConsumerOptions)> {
    let (definition, (_, name)) = (&info.definition, info.name.as_ref()?.subscriber()?);
    let subscription = match definition.is_shared {
        true => Subscription::SharedDurable(name.into()),
        false => Subscription::Durable(name.into()),
    };
    let (selector, no_local) =
        (definition.get_selector_text().map(Into::into), definition.no_local);
    let options = ConsumerOptions { selector, no_local, subscription, ..Default::default() };
    Some((definition.topic.clone(), options))
}
