//! The prefetch buffer: one broker-side consumer, with its prefetched and in-flight messages.
//!
//! A broker requeues dispatched messages only when their consumer is removed. So a rolled-back
//! message returns to its position in this buffer, and a closed buffer lingers while any message is
//! in flight.
//!
//! After a socket failure, a broker increments the redelivery counter of every dispatched message.
//! So a buffer that receives a message with a high counter is replaced by one that pulls; that
//! counter then increases only when the application has received the message.

mod acknowledgement;
mod browser;
mod history;
mod state;

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::Instant;

use self::state::{BufferState, BufferStatus};
pub(super) use self::{acknowledgement::DeliveryOutcome, browser::QueueBrowser};
pub(super) use self::{history::History, state::Entry};
use super::*;
use crate::backend::{Delivery, Disposition};

/// The broker-side timeout of one pull. Artemis does not support a pull without a timeout.
const PULL_TIMEOUT_MS: i64 = 1000;
/// A message with this redelivery counter is pulled, so lost prefetches raise no counter above it.
/// The value is well below 10, at which Artemis dead-letters by default.
const MAX_PREFETCHED_COUNTER: u32 = 4;

pub(super) struct PrefetchBuffer {
    pub broker: Arc<BrokerConnection>,
    pub config: ConsumerConfig,
    pub id: ConsumerId,
    address: Address,
    is_prefetch_deferred: AtomicBool,
    /// Whether the buffer pulls although `config.prefetch` is above 0.
    is_prefetch_suspended: bool,
    state: Mutex<BufferState>,
    /// Notified after a dispatch, a removal or a transport failure.
    changed: Condvar,
}

impl PrefetchBuffer {
    /// Opens a consumer on `broker`. With `is_deferred`, nothing is prefetched before
    /// `start_prefetch` or the first receive. The first `remaining_pull_count` messages are pulled.
    pub fn open(
        broker: &Arc<BrokerConnection>,
        config: ConsumerConfig,
        is_deferred: bool,
        remaining_pull_count: usize,
    ) -> Result<Arc<Self>> {
        let is_prefetch_suspended = remaining_pull_count > 0;
        if config.source.kind().is_temporary() {
            broker.check_owns_temporary(&config.source)?;
        }
        let info = ConsumerInfo {
            consumer_id: broker.generate_consumer_id(),
            destination: broker.resolve_address(&config.source)?,
            browser: config.is_browser,
            prefetch: if is_deferred || is_prefetch_suspended { 0 } else { config.prefetch.into() },
            dispatch_async: true,
            selector: config.translate_selector(broker.dialect)?,
            no_local: config.no_local,
            client_id: Some(broker.client_id.clone()),
            subscription_name: config.subscription_name.clone(),
            ..ConsumerInfo::default()
        };
        let buffer = Arc::new(Self {
            broker: broker.clone(),
            id: info.consumer_id.clone(),
            address: info.destination.clone(),
            state: Mutex::new(BufferState {
                is_dispatch_expected: config.is_browser,
                remaining_pull_count,
                ..BufferState::default()
            }),
            is_prefetch_deferred: AtomicBool::new(is_deferred && config.prefetch > 0),
            is_prefetch_suspended,
            config,
            changed: Condvar::default(),
        });
        let transport = &broker.transport;
        transport.add_consumer(&buffer)?;
        let response = transport.execute_request(info);
        response.inspect_err(|_| transport.remove_consumer(buffer.id.value))?;
        Ok(buffer)
    }

    /// Replaces a removed `buffer` with a new one on `broker`.
    pub fn replace_if_removed(
        buffer: &mut Arc<Self>,
        broker: &Arc<BrokerConnection>,
    ) -> Result<()> {
        if buffer.is_removed() {
            let remaining_pull_count = buffer.state.lock().remaining_pull_count;
            let replacement =
                Self::open(broker, buffer.config.clone(), false, remaining_pull_count)?;
            mem::replace(buffer, replacement).wake_waiters();
        }
        Ok(())
    }

    /// Returns whether the broker-side consumer has ended, by removal or with its transport.
    pub fn is_removed(&self) -> bool {
        !self.broker.transport.is_alive() || self.state.lock().status == BufferStatus::Removed
    }

    fn is_pulling(&self) -> bool {
        self.config.prefetch == 0 || self.is_prefetch_suspended
    }

    pub fn start_prefetch(&self) {
        if self.is_prefetch_deferred.swap(false, Ordering::Relaxed) {
            self.broker.transport.send_oneway(ConsumerControl {
                consumer_id: Some(self.id.clone()),
                destination: Some(self.address.clone()),
                prefetch: self.config.prefetch.into(),
                ..ConsumerControl::default()
            });
        }
    }

    /// Returns the next message, or registers `waker`. The message stays in flight until its entry
    /// is passed to `acknowledge_entry` or `apply_outcome`.
    pub fn take_delivery(&self, waker: Option<&Waker>) -> Result<Option<(Entry, Delivery)>> {
        self.start_prefetch();
        let (state, source) = (&mut *self.state.lock(), &self.config.source);
        state.waker = None;
        self.send_removal_if_due(state);
        while let Some(mut entry) = state.pop_ready() {
            if self.config.history.as_ref().is_some_and(|history| history.restore_entry(&mut entry))
            {
                state.pending_acks.push(entry);
                self.send_pending_acks(state);
            } else if entry.is_expired() {
                self.discard_entry(state, entry, None);
            } else if self.is_exhausted_on_dispatch(&entry) {
                self.dead_letter_entry(state, entry);
            } else {
                match entry.create_delivery() {
                    Ok(delivery) => {
                        self.record_count(&entry);
                        self.extend_prefetch(state, &entry);
                        return Ok(Some((entry, delivery)));
                    }
                    // A poison ack would make Classic delete the message, and Artemis requeue it.
                    Err(error) if self.config.is_dead_letter_queue() => {
                        log::warn!("skipped an unreadable message in {source:?}: {error}");
                        state.skipped_count += 1;
                        self.extend_prefetch(state, &entry);
                    }
                    Err(error) => {
                        self.discard_entry(state, entry, Some(&error.to_string()));
                        let message = format!("dead-lettered a message from {source:?}: {error}");
                        return Err(error.kind().because(message));
                    }
                }
            }
        }
        self.send_pending_acks(state);
        state.waker = waker.cloned();
        if waker.is_some() {
            self.send_pull(state, PULL_TIMEOUT_MS);
        }
        Ok(None)
    }

    /// Returns whether `entry` is dead-lettered without another delivery. The part of its count
    /// that lost prefetches may have caused is ignored.
    fn is_exhausted_on_dispatch(&self, entry: &Entry) -> bool {
        let is_exact = entry.was_received || self.config.prefetch == 0;
        let unseen_count = if is_exact { 0 } else { MAX_PREFETCHED_COUNTER };
        let delivery_count = entry.count_deliveries().saturating_sub(unseen_count);
        // `delivery_count` is 0 for most messages, which thus skip the redelivery decision.
        delivery_count > 0
            && self.config.decide_redelivery(Disposition::Failed, delivery_count).is_dead_letter()
    }

    /// Records the count of `entry` in the history. A first dispatch needs no record, because the
    /// broker's counter is correct after one socket failure.
    fn record_count(&self, entry: &Entry) {
        if let Some(history) = &self.config.history
            && entry.is_redispatched()
        {
            history.record_count(entry);
        }
    }

    /// Pulls a message and waits, if the buffer is pulling, empty and has no pull pending.
    pub fn pull_message(&self) {
        let mut state = self.state.lock();
        if state.ready.is_empty() && self.send_pull(&mut state, -1) {
            drop(state);
            self.wait_for_dispatch();
        }
    }

    /// Enqueues a pull with `timeout_ms`, where -1 means no wait. Returns whether it did.
    fn send_pull(&self, state: &mut BufferState, timeout_ms: i64) -> bool {
        let can_pull = self.is_pulling() && state.status != BufferStatus::Removed;
        if !can_pull || mem::replace(&mut state.is_dispatch_expected, true) {
            return false;
        }
        self.broker.transport.send_oneway(MessagePull {
            consumer_id: self.id.clone(),
            destination: Some(self.address.clone()),
            timeout_ms,
            ..MessagePull::default()
        });
        true
    }

    fn wait_for_dispatch(&self) {
        self.broker.transport.flush();
        self.changed.wait_while(&mut self.state.lock(), |state| {
            let is_open = state.status != BufferStatus::Removed && self.broker.transport.is_alive();
            state.is_dispatch_expected && state.ready.is_empty() && is_open
        });
    }

    /// Marks the buffer as removed and returns the command to send, if it is due for removal and
    /// the application has no message in flight.
    fn remove_if_due(&self, state: &mut BufferState) -> Option<RemoveInfo> {
        let must_switch_mode = self.is_prefetch_suspended != (state.remaining_pull_count > 0);
        let returnable_count = match state.status {
            BufferStatus::Stale | BufferStatus::Lingering => {
                state.delayed.len() + state.skipped_count
            }
            // Delayed messages must wait here: the broker would not apply the remaining delay.
            BufferStatus::Open if must_switch_mode => state.skipped_count,
            BufferStatus::Open | BufferStatus::Removed => return None,
        };
        self.send_pending_acks(state);
        if state.in_flight_count > returnable_count {
            return None;
        }
        let returned = state.delayed.values().chain(&state.ready);
        let delivered = returned.filter(|entry| entry.local_count > 0);
        let last_delivered =
            delivered.max_by_key(|entry| entry.dispatch_index).map(Entry::get_broker_sequence);
        Some(self.mark_removed(state, last_delivered))
    }

    /// Enqueues the removal if it is due. The next receive then opens a replacement buffer.
    fn send_removal_if_due(&self, state: &mut BufferState) {
        if let Some(removal) = self.remove_if_due(state) {
            self.broker.transport.send_oneway(removal);
            self.changed.notify_all();
        }
    }

    /// Returns the removal command. The broker counts one delivery for the message with broker
    /// sequence `last_delivered` and for each earlier message.
    fn mark_removed(&self, state: &mut BufferState, last_delivered: Option<i64>) -> RemoveInfo {
        state.status = BufferStatus::Removed;
        state.ready.clear();
        self.broker.transport.remove_consumer(self.id.value);
        RemoveInfo {
            object_id: Some(self.id.clone().into()),
            last_delivered_sequence: last_delivered.unwrap_or(-1),
            ..RemoveInfo::default()
        }
    }

    /// Removes a lingering buffer although a prepared branch has received messages from it.
    pub fn force_removal(&self) {
        let state = &mut *self.state.lock();
        if state.status == BufferStatus::Lingering {
            let last_delivered = state.last_delivered.map(|(_, sequence)| sequence);
            self.broker.transport.send_oneway(self.mark_removed(state, last_delivered));
        }
    }

    /// Requests the removal. Returns `None` if the buffer lingers or is already removed.
    pub fn close(&self) -> Option<CommandResult<PendingResponse>> {
        let state = &mut *self.state.lock();
        state.wake_receiver();
        if state.status != BufferStatus::Removed {
            state.status = BufferStatus::Lingering;
        }
        Some(self.broker.transport.send_request(self.remove_if_due(state)?))
    }

    /// Reopens a lingering buffer for a new consumer. Returns false if it no longer lingers.
    pub fn reopen(&self) -> bool {
        let mut state = self.state.lock();
        let can_reopen =
            state.status == BufferStatus::Lingering && self.broker.transport.is_alive();
        if can_reopen {
            state.status = BufferStatus::Open;
        }
        can_reopen
    }

    pub fn set_waker(&self, waker: Option<&Waker>) {
        self.state.lock().waker = waker.cloned();
    }

    pub fn wake_waiters(&self) {
        let waker = self.state.lock().waker.take();
        waker.into_iter().for_each(Waker::wake);
        self.changed.notify_all();
    }

    /// Adds the message of `dispatch`, if any. Runs on the reader thread.
    pub fn handle_dispatch(&self, dispatch: MessageDispatch) {
        let (mut state, config) = (self.state.lock(), &self.config);
        state.is_dispatch_expected &= config.is_browser && dispatch.message.is_some();
        if let Some(mut message) = dispatch.message {
            message.redelivery_counter =
                message.redelivery_counter.max(dispatch.redelivery_counter);
            state.dispatch_count += 1;
            let (dispatch_index, prior_count) =
                (state.dispatch_count, message.redelivery_counter.max(0) as u32);
            state.ready.push_back(Entry {
                dispatch_index,
                prior_count,
                message,
                was_received: false,
                local_count: 0,
                is_reordered: false,
            });
            let can_suspend =
                || config.prefetch > 0 && !config.is_browser && config.is_source_durable();
            if prior_count >= MAX_PREFETCHED_COUNTER && can_suspend() {
                state.remaining_pull_count = state.remaining_pull_count.max(state.ready.len() + 1);
                self.send_removal_if_due(&mut state);
                // The reader thread must not write, so an immediate tick flushes the removal.
                self.broker.transport.request_tick_at(self.id.value, Instant::now());
            }
        }
        drop(state);
        self.wake_waiters();
    }

    pub fn handle_tick(&self) {
        let state = &mut *self.state.lock();
        state.is_tick_requested = false;
        self.send_pending_acks(state);
        while let Some(first) = state.delayed.first_entry() {
            let (due, _) = *first.key();
            if due > Instant::now() {
                return self.broker.transport.request_tick_at(self.id.value, due);
            }
            let entry = first.remove();
            state.requeue_entry(entry);
            state.wake_receiver();
        }
    }

    pub fn handle_disconnect(&self) {
        if let Some(history) = &self.config.history {
            let state = &mut *self.state.lock();
            self.send_pending_acks(state);
            history.record_disconnect();
            for entry in state.ready.iter_mut().chain(state.delayed.values_mut()) {
                if !history.restore_entry(entry) {
                    history.record_count(entry);
                }
            }
        }
        self.wake_waiters();
    }
}
