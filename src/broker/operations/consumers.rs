//! Opens and closes consumers, and creates the subscriptions that they read.

use std::sync::Arc;

use super::{PostCommitActions, finish_operation, requeue_entries};
use crate::backend::{ConsumerId, ConsumerOptions, Disposition, Subscription};
use crate::broker::format::{EntryRef, Operation, QueueId, SubscriptionDefinition};
use crate::broker::persistence::{Engine, LogWriter, WriteResult, write_with_retry};
use crate::broker::queue::{LockOwner, Queue};
use crate::broker::state::{BrokerState, SessionRef, SubscriptionInfo, create_destination_error};
use crate::error::{ErrorKind, Result};
use crate::journal::{BatchNumber, WriteClass};
use crate::message::Destination;
use crate::selector::Selector;

/// Opens a consumer of `session` on the queue `source`, or on a subscription to the topic `source`.
pub fn open_consumer(
    engine: &Engine,
    session: SessionRef,
    source: &Destination,
    options: &ConsumerOptions,
) -> Result<ConsumerId> {
    let selector_text = options.selector.as_deref().unwrap_or_default();
    let mut selector = Selector::parse_supported(selector_text)?.map(Arc::new);
    let (name, is_durable, is_shared) = match &options.subscription {
        Subscription::Private => (None, false, false),
        Subscription::Durable(name) => (Some(name), true, false),
        Subscription::Shared(name) => (Some(name), false, true),
        Subscription::SharedDurable(name) => (Some(name), true, true),
    };
    let mut state = engine.lock_state()?;
    state.sessions.get_mut(session)?;
    state.check_destination_exists(source)?;
    if state.connections.get_temporary_owner(source).is_some_and(|id| id != session.connection) {
        return Err(create_destination_error(source, "belongs to another connection"));
    }
    let queue = if source.kind().is_topic() {
        let subscriber = state.connections.get_publisher(session.connection);
        let client_id = subscriber.client_id.as_deref();
        if is_durable && source.kind().is_temporary() {
            let problem = "is temporary and allows no durable subscription";
            return Err(create_destination_error(source, problem));
        }
        if let Some(name) = name.filter(|_| is_durable && !is_shared && client_id.is_none()) {
            let message = format!("unshared durable subscription {name:?} requires a client id");
            return Err(ErrorKind::WrongState.because(message));
        }
        let name = name.map(|name| Destination::subscription(client_id, name)).transpose()?;
        let (topic, selector, no_local) = (source.clone(), selector.take(), options.no_local);
        let definition = SubscriptionDefinition { topic, selector, no_local, is_shared };
        let requested = SubscriptionInfo::new(definition, name, subscriber);
        match requested.name.as_ref().filter(|_| is_durable) {
            Some(name) => write_with_retry(&mut state, |state, log| {
                open_durable_subscription(state, log, name, &requested)
            })?,
            None => open_non_durable_subscription(&mut state, requested)?,
        }
    } else if name.is_none() {
        state.queues.find_or_create_queue(source).expect("`source` exists or is auto-created")
    } else {
        return Err(create_destination_error(source, "must be a topic to have a subscription"));
    };
    let id = ConsumerId(state.allocate_id());
    state.sessions.get_mut(session)?.consumers.insert(id, queue);
    state.queues[queue].consumers.insert(id, LockOwner(session.id), selector);
    let actions = is_durable.then(|| PostCommitActions::from_metadata(&state));
    finish_operation(state, actions.unwrap_or_default()).map(|()| id)
}

/// Joins, creates or replaces the durable subscription `name`, and returns the id of its queue.
fn open_durable_subscription(
    state: &mut BrokerState,
    log: LogWriter<'_>,
    name: &Destination,
    requested: &SubscriptionInfo,
) -> WriteResult<QueueId> {
    let (existing, definition) = (state.queues.find_id(name), &requested.definition);
    if let Some(id) = existing
        && can_join_subscription(state, id, name, definition)?
    {
        return Ok(id);
    }
    // A stored topic name that differs only by destination options denotes the same topic, so the
    // backlog is retained.
    let stored = existing.and_then(|id| state.topics.get_subscription(id));
    let keeps_backlog = stored.map(|stored| &stored.definition.topic).is_some_and(|topic| {
        *topic != definition.topic
            && topic.strip_options().is_ok_and(|plain| *plain == definition.topic)
    });
    let operations =
        [Operation::Delete(name.clone()), Operation::Subscribe(name.clone(), definition.clone())];
    log.write_operations(state, &operations[usize::from(keeps_backlog)..], WriteClass::Grow)?;
    let id = state.queues.find_id(name).expect("subscription `name` was just created");
    if let Some(subscription) = state.topics.get_subscription_mut(id) {
        // The log does not store the connection id, which `no_local` compares without a client id.
        subscription.subscriber = requested.subscriber.clone();
    }
    Ok(id)
}

/// Joins or creates the `requested` subscription, and returns the id of its queue.
fn open_non_durable_subscription(
    state: &mut BrokerState,
    requested: SubscriptionInfo,
) -> Result<QueueId> {
    if let Some(name) = &requested.name
        && let Some(id) = state.topics.find_shared_subscription(name)
        && can_join_subscription(state, id, name, &requested.definition)?
    {
        return Ok(id);
    }
    let id = state.queues.create_queue(&requested.definition.topic);
    state.topics.insert_subscription(id, requested);
    Ok(id)
}

/// Returns true if a consumer with the `requested` definition joins subscription `name` in queue
/// `id`, and false if it replaces the subscription, as JMS specifies.
fn can_join_subscription(
    state: &BrokerState,
    id: QueueId,
    name: &Destination,
    requested: &SubscriptionDefinition,
) -> Result<bool> {
    let Some(SubscriptionInfo { definition, .. }) = state.topics.get_subscription(id) else {
        return Ok(false);
    };
    if definition.is_shared != requested.is_shared {
        let [actual, expected] =
            [definition, requested].map(|each| if each.is_shared { "shared" } else { "unshared" });
        let message = format!("subscription {name:?} exists and is {actual}, not {expected}");
        return Err(ErrorKind::InUse.because(message));
    }
    if definition == requested && (definition.is_shared || state.queues[id].consumers.len() == 0) {
        return Ok(true);
    }
    check_queue_unused(&state.queues[id], name).map(|()| false)
}

/// Fails with `InUse` if `queue`, whose name is `name`, has consumers or in-flight entries.
pub fn check_queue_unused(queue: &Queue, name: &Destination) -> Result<()> {
    match (queue.consumers.len(), queue.in_flight().len()) {
        (0, 0) => Ok(()),
        (consumer_count, in_flight_count) => Err(ErrorKind::InUse.because(format!(
            "destination {name:?} is in use: it has {consumer_count} consumers and \
             {in_flight_count} in-flight messages, and must have none"
        ))),
    }
}

/// Ends the wait and the prefetching of `consumer`, and requeues the entries assigned to it.
pub fn stop_waiting(state: &mut BrokerState, session: SessionRef, consumer: ConsumerId) {
    let Ok(queue) = state.sessions.get_consumer_queue(session, consumer) else { return };
    let keys = state.queues[queue].consumers.prefetchers.remove(consumer);
    let entries = Vec::from_iter(keys.into_iter().map(|key| EntryRef { queue, key }));
    requeue_entries(state, &entries, Disposition::Unseen);
    if state.queues[queue].consumers.stop_waiting(consumer) {
        state.request_wakeup(queue, 1);
    }
}

/// Closes `consumer` of `session`. A non-durable subscription ends with its last consumer.
pub fn close_consumer(state: &mut BrokerState, session: SessionRef, consumer: ConsumerId) {
    let Ok(session) = state.sessions.get_mut(session) else { return };
    let Some(id) = session.consumers.remove(&consumer) else { return };
    let consumers = &mut state.queues[id].consumers;
    let assigned_keys = consumers.prefetchers.remove(consumer).into_iter();
    session.undelivered.extend(assigned_keys.map(|key| EntryRef { queue: id, key }));
    state.wakeups.extend(consumers.take_waker(consumer));
    let unblocked_count = consumers.remove(consumer);
    let queue = &state.queues[id];
    if queue.consumers.len() == 0 && queue.name.kind().is_topic() {
        return state.remove_queue(id, BatchNumber::default());
    }
    // `consumer` may have been woken for a message that it never received.
    if let count @ 1.. = unblocked_count + usize::from(queue.pending_wake_count > 0) {
        state.request_wakeup(id, count);
    }
    state.queues.track_idle_queue(id);
}
