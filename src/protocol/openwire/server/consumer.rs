//! A consumer of an ActiveMQ client: its dispatched messages and their acknowledgements.
//!
//! Each consumer has its own backend session, which holds its unacknowledged deliveries. A
//! message's broker sequence is its delivery tag plus a random base for each connection, so that an
//! id from before a failover never matches another message.

use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::stale_acks::StaleAckTracker::{self, AfterFailover, Empty};
use crate::backend::{
    self, Backend, Browser, ConsumerOptions, Delivery, DeliveryTag, Disposition, SessionBackend,
    Subscription,
};
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Destination, DestinationKind, MapBuf, Message, Value};
use crate::protocol::openwire::codec::*;
use crate::selector::is_wildcard;
use crate::server::prefetch::{CreditWindow, DeliveryEvidence};

/// The range of `sequence_base`. Browsers number their messages from 1, below every base.
pub(super) const SEQUENCE_BASES: RangeInclusive<i64> = 1 << 48..=1 << 62;
/// The maximum size of `redelivered_tags`.
const MAX_REDELIVERED: usize = 1 << 15;
/// The prefix of the poison cause with which a `failover:` client rejects a duplicate.
const DUPLICATE_CAUSE: &str = "Suppressing duplicate delivery on connection";

enum MessageSource {
    Consumer(Arc<dyn SessionBackend>, backend::ConsumerId),
    /// `None` after the last message.
    Browser(Option<Browser>),
}

pub(super) enum DispatchAction {
    Send(Box<WireMessage>, DeliveryTag),
    /// The browse or pull is complete.
    SendEnd,
    /// Nothing can be sent until the waker is called, or until the deadline of a pull.
    Wait(Option<Instant>),
}

/// A client's request for one message.
#[derive(Clone, Copy)]
struct Pull {
    deadline: Option<Instant>,
}

#[derive(Clone, Copy)]
pub(super) enum CloseCause {
    /// The client closed the consumer. `last_delivered` is the broker sequence of the last message
    /// that its application received: for a session or connection, the highest of its consumers.
    Requested { last_delivered: i64 },
    /// The connection was lost, perhaps because a message crashed the client.
    PossibleCrash,
    /// The connection was lost for another reason, such as a server shutdown.
    Interrupted,
}

/// The unacknowledged deliveries that a `MessageAck` refers to.
pub(super) struct AckedDeliveries {
    pub session: Arc<dyn SessionBackend>,
    pub tags: Vec<DeliveryTag>,
    /// Set if the deliveries must be released instead of consumed.
    pub disposition: Option<Disposition>,
}

pub(super) struct Consumer {
    pub address: Address,
    pub waker: Waker,
    /// The deadline under which `ConsumerTable` has indexed the consumer's pull.
    pub indexed_deadline: Option<Instant>,
    source: MessageSource,
    is_dead_letter_queue: bool,
    is_durable_subscriber: bool,
    sequence_base: i64,
    priority: i8,
    pull: Option<Pull>,
    window: CreditWindow,
    last_dispatched: Option<DeliveryTag>,
    /// The last message that an acknowledgement shows the application to have received.
    last_seen: Option<DeliveryTag>,
    last_message_priority: u8,
    /// The last message with a higher priority than its predecessor, which the client may reorder.
    last_priority_increase: Option<DeliveryTag>,
    has_received_in_branch: bool,
    /// After a failover: the tags of redelivered messages by producer id and sequence, because the
    /// client acknowledges them with the ids from its previous connection.
    redelivered_tags: Option<HashMap<(ProducerId, i64), DeliveryTag>>,
    stale_acks: StaleAckTracker,
}

impl Consumer {
    pub fn open(
        backend: &dyn Backend,
        info: ConsumerInfo,
        sequence_base: i64,
        is_reconnect: bool,
        waker: Waker,
    ) -> Result<Self> {
        if info.exclusive {
            return Err(ErrorKind::Unsupported.because(format!(
                "exclusive consumers are not supported, got one for {:?}: use a message group \
                 (JMSXGroupID)",
                info.destination.name
            )));
        }
        let destination = resolve_consumer_source(backend, &info)?;
        let selector = info.selector.as_deref().map(restore_selector_ids);
        let is_durable_subscriber = info.subscription_name.is_some();
        let source = if info.browser {
            MessageSource::Browser(Some(backend.browse(&destination, selector.as_deref())?))
        } else {
            let no_local = info.no_local && destination.kind().is_topic();
            let subscription =
                info.subscription_name.map(Subscription::Durable).unwrap_or_default();
            let options =
                ConsumerOptions { selector, no_local, subscription, ..Default::default() };
            let session = backend.open_session()?;
            let id = session.open_consumer(&destination, &options);
            let id = id.inspect_err(|_| session.close())?;
            MessageSource::Consumer(session, id)
        };
        Ok(Self {
            address: info.destination,
            waker,
            indexed_deadline: None,
            source,
            is_dead_letter_queue: destination.is_dead_letter_queue(),
            is_durable_subscriber,
            sequence_base: if info.browser { 0 } else { sequence_base },
            priority: info.priority.cast_signed(),
            pull: None,
            window: CreditWindow::new(info.prefetch.max(0) as usize),
            last_dispatched: None,
            last_seen: None,
            last_message_priority: u8::MAX,
            last_priority_increase: None,
            has_received_in_branch: false,
            redelivered_tags: is_reconnect.then(HashMap::default),
            stale_acks: if is_reconnect { AfterFailover } else { Empty },
        })
    }

    pub fn set_prefetch(&mut self, prefetch: i32) {
        self.window.prefetch_limit = prefetch.max(0) as usize;
        self.stop_waiting();
        self.waker.wake_by_ref();
    }

    /// Requests one message within `timeout_ms`. 0 means no timeout, and a negative value no wait.
    pub fn start_pull(&mut self, timeout_ms: i64) {
        if self.window.prefetch_limit == 0 {
            let timeout = Duration::from_millis(timeout_ms.max(0) as u64);
            let deadline = Instant::now().checked_add(timeout).filter(|_| timeout_ms != 0);
            self.pull = Some(Pull { deadline });
            self.waker.wake_by_ref();
        }
    }

    /// Fetches the next message if the consumer has credit, and converts it for `peer`.
    pub fn poll_dispatch(&mut self, peer: PeerProfile) -> Result<DispatchAction> {
        while self.pull.is_some() || self.window.has_credit() {
            let Some(delivery) = self.fetch_delivery()? else {
                return Ok(self.handle_empty_source());
            };
            let exempted = if peer.is_xamq { None } else { add_redelivery_exemption(&delivery) };
            let message = exempted.as_ref().unwrap_or(&delivery.message);
            match WireMessage::from_message_for(message, peer).map(Box::new) {
                Ok(mut wire) => {
                    self.set_delivery_headers(&mut wire, &delivery);
                    return Ok(DispatchAction::Send(wire, delivery.tag));
                }
                Err(error) => self.reject_delivery(delivery.tag, &error)?,
            }
        }
        Ok(DispatchAction::Wait(None))
    }

    fn fetch_delivery(&mut self) -> Result<Option<Delivery>> {
        match &mut self.source {
            MessageSource::Consumer(session, id) => {
                session.prefetch_message(*id, self.window.grant_credit(self.priority), &self.waker)
            }
            MessageSource::Browser(browser) => {
                let tag = DeliveryTag(self.last_dispatched.unwrap_or_default().0 + 1);
                let delivery = browser.as_mut().and_then(Iterator::next).transpose()?;
                Ok(delivery.map(|delivery| Delivery { tag, ..delivery }))
            }
        }
    }

    fn handle_empty_source(&mut self) -> DispatchAction {
        match (&mut self.source, self.pull.and_then(|pull| pull.deadline)) {
            (MessageSource::Browser(browser @ Some(_)), _) => *browser = None,
            (_, Some(deadline)) if deadline <= Instant::now() => self.stop_waiting(),
            (_, deadline) => return DispatchAction::Wait(deadline),
        }
        self.pull = None;
        DispatchAction::SendEnd
    }

    fn stop_waiting(&self) {
        if let MessageSource::Consumer(session, id) = &self.source {
            session.stop_waiting(*id);
        }
    }

    fn set_delivery_headers(&mut self, wire: &mut WireMessage, delivery: &Delivery) {
        // A client discards a message with a high counter, and a dead letter cannot move again.
        let max_counter = if self.is_dead_letter_queue { 1 } else { i32::MAX as u32 };
        wire.redelivery_counter = delivery.delivery_count.saturating_sub(1).min(max_counter) as i32;
        let priority = delivery.message.priority();
        if priority > mem::replace(&mut self.last_message_priority, priority) {
            self.last_priority_increase = Some(delivery.tag);
        }
        // A stored dead letter still has the destination that it was first sent to.
        if self.address.kind == AddressKind::Queue && wire.destination != self.address {
            let original = mem::replace(&mut wire.destination, self.address.clone());
            wire.original_destination = Some(original);
        }
        let id = wire.message_id.get_or_insert_default();
        id.broker_sequence = self.sequence_base + delivery.tag.0 as i64;
        if let Some(tags) = &mut self.redelivered_tags
            && delivery.delivery_count > 1
            && tags.len() < MAX_REDELIVERED
        {
            tags.insert((id.producer_id.clone(), id.producer_sequence), delivery.tag);
        }
    }

    pub fn record_dispatch(&mut self, tag: DeliveryTag) {
        self.last_dispatched = Some(tag);
        if self.pull.take().is_none() {
            self.window.insert(tag);
        }
    }

    /// Rejects delivery `tag`, which OpenWire cannot encode, so that it does not block the queue.
    /// A browser only skips it.
    pub fn reject_delivery(&self, tag: DeliveryTag, cause: &Error) -> Result<()> {
        let name = &self.address.name;
        log::warn!("skipped a message of {name:?} that OpenWire cannot encode: {cause}");
        let MessageSource::Consumer(session, _) = &self.source else { return Ok(()) };
        session.release(&[tag], Disposition::Rejected)
    }

    fn find_tag_by_sequence(&self, broker_sequence: i64) -> Option<DeliveryTag> {
        let tag = DeliveryTag(broker_sequence.checked_sub(self.sequence_base)?.try_into().ok()?);
        (Some(tag) <= self.last_dispatched).then_some(tag)
    }

    fn find_tag_by_id(&self, id: &WireMessageId) -> Option<DeliveryTag> {
        self.find_tag_by_sequence(id.broker_sequence).or_else(|| {
            let key = (id.producer_id.clone(), id.producer_sequence);
            self.redelivered_tags.as_ref()?.get(&key).copied()
        })
    }

    fn find_acked_range(&self, ack: &MessageAck) -> Option<RangeInclusive<DeliveryTag>> {
        let last = self.find_tag_by_id(ack.last_message_id.as_ref()?)?;
        let first = match &ack.first_message_id {
            _ if ack.kind == AckKind::Individual => last,
            Some(first) => self.find_tag_by_id(first)?,
            None if ack.message_count == 1 => last,
            None => DeliveryTag(0),
        };
        (first <= last).then_some(first..=last)
    }

    /// Frees the credit of `ack`. Returns the deliveries that `ack` consumes or releases, if any.
    pub fn apply_ack(&mut self, ack: &MessageAck) -> Result<Option<AckedDeliveries>> {
        let range = self.find_acked_range(ack);
        self.stale_acks.observe_ack(ack.kind, range.as_ref());
        let is_final = !matches!(ack.kind, AckKind::Delivered | AckKind::Redelivered);
        let Some(range) = range else {
            return if is_final { Err(self.create_mismatch_error(ack)) } else { Ok(None) };
        };
        // The client rejects an expired or duplicate message on arrival, ahead of its buffer.
        if !matches!(ack.kind, AckKind::Expired | AckKind::Poison) {
            self.last_seen = self.last_seen.max(Some(*range.end()));
        }
        let first_freed =
            if ack.kind == AckKind::Delivered { DeliveryTag(0) } else { *range.start() };
        if self.window.remove_range(first_freed..=*range.end()) {
            self.waker.wake_by_ref();
        }
        match &self.source {
            MessageSource::Consumer(session, _) if is_final => {
                self.select_deliveries(session.clone(), ack, range).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Returns the unacknowledged deliveries in `range`, after validating them against `ack`.
    fn select_deliveries(
        &mut self,
        session: Arc<dyn SessionBackend>,
        ack: &MessageAck,
        range: RangeInclusive<DeliveryTag>,
    ) -> Result<AckedDeliveries> {
        let predates_failover = (ack.first_message_id.as_ref())
            .map(|id| self.find_tag_by_sequence(id.broker_sequence).is_none());
        let stale = self.stale_acks.track_final_ack(ack, &range, predates_failover == Some(true));
        let (last, count) = (*range.end(), ack.message_count.max(1) as usize);
        // In DUPS_OK mode, a topic consumer does not count a message whose listener threw.
        let may_undercount =
            matches!(self.address.kind, AddressKind::Topic | AddressKind::TemporaryTopic)
                && ack.kind == AckKind::Standard
                && ack.transaction_id.is_none()
                && predates_failover == Some(false);
        let mut tags = session.list_unacknowledged(range)?;
        if may_undercount && self.is_durable_subscriber && tags.len() > count {
            // The client neither identifies nor redelivers that message, so none is consumed.
            tags.clear();
        }
        // Consuming more than `count` would lose messages that the application never received.
        let exceeds_count = tags.len() > count && !may_undercount;
        // A transaction must not commit without consuming the messages that it processed. `count`
        // includes stale messages, but `last` always belongs to the transaction.
        let lacks_last = ack.transaction_id.is_some() && tags.last() != Some(&last);
        let lacks_some = ack.is_in_branch() && stale.is_none() && tags.len() < count;
        if exceeds_count || lacks_last || lacks_some {
            return Err(self.create_mismatch_error(ack));
        }
        let is_stale =
            |tag: &mut DeliveryTag| stale.as_ref().is_some_and(|stale| stale.contains(tag));
        let rolled_back: Vec<_> = tags.extract_if(.., is_stale).collect();
        if !rolled_back.is_empty() {
            // After its transaction fails, the client redelivers its whole delivered list.
            if ack.transaction_id.is_some() {
                return Err(ErrorKind::WrongState.because(format!(
                    "the acknowledgement includes {} messages of {:?} from an earlier XA branch, \
                     whose rollback the client missed",
                    rolled_back.len(),
                    self.address.name
                )));
            }
            session.release(&rolled_back, Disposition::Failed)?;
        }
        self.has_received_in_branch |= ack.is_in_branch();
        Ok(AckedDeliveries { session, tags, disposition: self.classify_rejection(ack) })
    }

    /// Returns the disposition for the messages of `ack`, or `None` if `ack` consumes them.
    fn classify_rejection(&self, ack: &MessageAck) -> Option<Disposition> {
        let cause = ack.poison_cause.as_ref();
        let is_duplicate = cause.is_some_and(|cause| cause.message.starts_with(DUPLICATE_CAUSE));
        match ack.kind {
            // The store decides expiry by its own clock, which may be behind the client's.
            AckKind::Expired => Some(Disposition::Declined),
            // A rollback that the client missed requeued the message, so it is not a duplicate.
            AckKind::Poison if is_duplicate && self.has_received_in_branch => {
                Some(Disposition::Declined)
            }
            AckKind::Poison => Some(Disposition::Rejected),
            _ => None,
        }
    }

    fn create_mismatch_error(&self, ack: &MessageAck) -> Error {
        ErrorKind::WrongState.because(format!(
            "the {:?} acknowledgement of {} messages does not match the unacknowledged deliveries \
             from {:?}",
            ack.kind, ack.message_count, self.address.name
        ))
    }

    /// Closes the backend's consumer, so that no further message is assigned to it. Idempotent.
    pub fn stop_prefetching(&self) {
        if let MessageSource::Consumer(session, id) = &self.source {
            session.close_consumer(*id);
        }
    }

    /// Closes the consumer, and releases its unacknowledged deliveries according to `cause`.
    pub fn close(self, cause: CloseCause) {
        let MessageSource::Consumer(session, id) = &self.source else { return };
        session.close_consumer(*id);
        // These calls fail only if the store has failed, which leaves nothing to release.
        let tags =
            session.list_unacknowledged(DeliveryTag(0)..=DeliveryTag(u64::MAX)).unwrap_or_default();
        let evidence = self.collect_evidence(cause, &tags);
        let classify = |tag: &DeliveryTag| evidence.classify_delivery(*tag);
        // Releasing in dispatch order keeps these messages in order for the next consumer. Closing
        // the session then requeues the later messages that were assigned but not dispatched.
        for run in tags.chunk_by(|tag, next| classify(tag) == classify(next)) {
            let _ = session.release(run, classify(&run[0]));
        }
        session.close();
    }

    fn collect_evidence(
        &self,
        cause: CloseCause,
        unacknowledged: &[DeliveryTag],
    ) -> DeliveryEvidence {
        let oldest = unacknowledged.first().copied();
        let (last_seen, last_possibly_seen) = match cause {
            CloseCause::Interrupted => (None, self.last_dispatched),
            // A client sends nothing before it calls a listener, so the oldest message is counted.
            CloseCause::PossibleCrash => (self.last_seen.max(oldest), self.last_dispatched),
            CloseCause::Requested { last_delivered } => {
                // As on Classic, a `last_delivered` of another consumer's message has no effect on
                // a queue consumer, and marks a durable subscriber's earlier messages.
                let own_tag = (self.find_tag_by_sequence(last_delivered))
                    .filter(|tag| unacknowledged.binary_search(tag).is_ok());
                let marks_earlier =
                    last_delivered > self.sequence_base && self.is_durable_subscriber;
                let last_possibly_seen = match last_delivered {
                    // For an unknown sequence, older clients send 0 and newer clients -2.
                    0 | ..=-2 => self.last_dispatched,
                    _ => marks_earlier
                        .then(|| DeliveryTag((last_delivered - self.sequence_base) as u64)),
                };
                (self.last_seen.max(own_tag), last_possibly_seen)
            }
        };
        let may_be_reordered = self.last_priority_increase > oldest;
        DeliveryEvidence { last_seen, last_possibly_seen, may_be_reordered }
    }
}

/// Returns a copy of the message with a `redeliveryDelay` property, if `delivery` is marked
/// redelivered although no delivery was counted. The property stops a client with
/// `maximumRedeliveries=0` from rejecting the message before its application receives it.
fn add_redelivery_exemption(delivery: &Delivery) -> Option<Message> {
    const PROPERTY: &str = "redeliveryDelay";
    let message = &delivery.message;
    if !delivery.has_uncounted_delivery
        || delivery.delivery_count > 2
        || message.properties().get(PROPERTY).is_some()
    {
        return None;
    }
    let properties = message.properties().iter().chain([(PROPERTY, Value::Long(0))]);
    message.with_properties_and_stamp(MapBuf::from_iter(properties).as_map(), message.stamp()).ok()
}

/// Returns the destination of the consumer or browser `info`. Rejects a name with a special meaning
/// in ActiveMQ, such as a wildcard, because its consumer would never receive a message.
fn resolve_consumer_source(backend: &dyn Backend, info: &ConsumerInfo) -> Result<Destination> {
    let source = info.destination.to_single_destination()?;
    let has_messages = || backend.has_messages(&source);
    if source.kind() == DestinationKind::Queue && is_wildcard(source.name()) && !has_messages() {
        return Err(source.create_unsupported_error("wildcard queue consumers"));
    }
    // Neither a browser nor a `FALSE` selector waits for a message. xamq's client uses that
    // selector on an advisory topic as a fence.
    if !info.browser && info.selector.as_deref() != Some("FALSE") {
        source.check_consumer_source(has_messages)?;
    }
    Ok(source)
}
