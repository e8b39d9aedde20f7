//! Converts messages to their wire form, and sends them through a pool of broker-side producers.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::*;
use crate::message::{Destination, MapBuf, Message, MessageId, SCHEDULED_DELIVERY, Value};

/// The maximum size of `ProducerPool::accepted_destinations`.
const MAX_ACCEPTED_DESTINATIONS: usize = 4096;
/// The maximum size of `ProducerPool::id_ranges`.
const MAX_ID_RANGES: usize = 1024;
/// Non-persistent sends outside a transaction wait for a response once per this many bytes.
const WINDOW_BYTES: usize = 1 << 20;
/// An upper bound on a frame's size beyond the body and properties, unless its names are very long.
const FRAME_OVERHEAD_BYTES: usize = 1024;

/// A message that has passed every check that does not need the broker.
#[derive(Clone)]
pub(super) struct PendingSend {
    message: Box<WireMessage>,
    pub size_bytes: usize,
}

impl PendingSend {
    pub fn new(
        broker: &BrokerConnection,
        destination: &Destination,
        message: Message,
    ) -> Result<Self> {
        let is_bytes = |(_, value): &(&str, Value<'_>)| matches!(value, Value::Bytes(_));
        if broker.dialect == Dialect::Artemis
            && let Some((name, _)) = message.properties().iter().find(is_bytes)
        {
            let text = format!("property {name:?} has type bytes, which Artemis converts to text");
            return Err(ErrorKind::Unsupported.because(text));
        }
        if destination.kind().is_temporary() && destination.name().starts_with(&*broker.id.value) {
            broker.check_owns_temporary(destination)?;
        }
        let message = convert_delay_to_property(message, broker.dialect)?;
        let mut wire = Box::new(WireMessage::from_message(&message)?);
        wire.destination = broker.resolve_address(destination)?;
        let payloads = [&wire.content, &wire.properties].into_iter().flatten();
        let size_bytes = payloads.map(Vec::len).sum::<usize>() + FRAME_OVERHEAD_BYTES;
        let limit = broker.transport.options.max_frame_bytes;
        if size_bytes > limit {
            let text =
                format!("the message needs {size_bytes} bytes; the broker's limit is {limit}");
            return Err(ErrorKind::TooLarge.because(text));
        }
        if let Some(id) = &mut wire.message_id {
            id.text.get_or_insert_with(|| message.id());
        }
        Ok(Self { message: wire, size_bytes })
    }
}

/// Stores the delivery time of `message` in a property, because OpenWire has no field for it.
fn convert_delay_to_property(message: Message, dialect: Dialect) -> Result<Message> {
    let stamp = message.stamp();
    let delay_ms = stamp.delivery_time_ms.saturating_sub(stamp.timestamp_ms);
    if delay_ms == 0 {
        return Ok(message);
    }
    if dialect == Dialect::Classic {
        return Err(ErrorKind::Unsupported.because(format!(
            "the delivery delay must be 0 on ActiveMQ Classic, got {delay_ms} ms; \
             if the broker runs its scheduler, set the property AMQ_SCHEDULED_DELAY instead"
        )));
    }
    let delivery_time = (SCHEDULED_DELIVERY, Value::Long(stamp.delivery_time_ms as i64));
    let properties: MapBuf = message.properties().iter().chain([delivery_time]).collect();
    message.with_properties_and_stamp(properties.as_map(), stamp)
}

/// A broker connection's idle producers, and the state that its producers share.
#[derive(Default)]
pub(super) struct ProducerPool {
    idle: Vec<ProducerState>,
    /// The destinations for which the broker has confirmed a send.
    accepted_destinations: HashSet<Address>,
    /// The transport's asynchronous error count when `accepted_destinations` was last cleared.
    async_error_count: u64,
    /// The session number and last sequence for the connection part of each split message id.
    id_ranges: HashMap<Arc<str>, (i64, i64)>,
}

impl ProducerPool {
    /// Returns the session number for the split `id`. The number changes whenever the sequence does
    /// not increase, so that Classic does not drop a forwarded or resent message as a duplicate.
    fn assign_session(&mut self, id: &WireMessageId) -> i64 {
        if self.id_ranges.len() >= MAX_ID_RANGES {
            self.id_ranges.clear();
        }
        let range = self.id_ranges.entry(id.producer_id.connection_id.clone());
        let (session, last_sequence) = range.or_insert((0, i64::MAX));
        if std::mem::replace(last_sequence, id.producer_sequence) >= id.producer_sequence {
            // `fastrand` is not used, because a forked process would repeat its sequence.
            *session = (MessageId::random().0 as u64 >> 1) as i64;
        }
        *session
    }
}

#[derive(Default)]
struct ProducerState {
    id: ProducerId,
    last_sequence: i64,
    unconfirmed_bytes: usize,
}

/// A producer that one call uses exclusively. Each has its own broker-side session, because Artemis
/// adds a flow-controlled send to whichever transaction that session is in when the send resumes.
pub(super) struct Producer<'a> {
    broker: &'a BrokerConnection,
    state: ProducerState,
}

impl<'a> Producer<'a> {
    /// Takes an idle producer from the pool of `broker`, or opens one. Dropping returns it.
    pub fn from_pool(broker: &'a BrokerConnection) -> CommandResult<Self> {
        if let Some(state) = broker.producers.lock().idle.pop() {
            return Ok(Self { broker, state });
        }
        let session = generate_serial_number() as i64;
        let id = ProducerId { connection_id: broker.id.value.clone(), session, value: 1 };
        broker.transport.enqueue_command(broker.create_session_info(session))?;
        let info = ProducerInfo { producer_id: id.clone(), ..ProducerInfo::default() };
        let response = broker.transport.execute_request(info);
        response.map_err(|error| CommandError::NotSent(error.into()))?;
        Ok(Self { broker, state: ProducerState { id, ..ProducerState::default() } })
    }

    pub fn send_untransacted(&mut self, send: PendingSend) -> CommandResult<()> {
        self.state.unconfirmed_bytes += send.size_bytes;
        let confirm = !self.broker.is_pipelined
            || send.message.persistent
            || self.state.unconfirmed_bytes > WINDOW_BYTES;
        self.send_message(send.message, None, confirm)
    }

    /// Sends a message in transaction `id`. With `confirm`, waits until the send has succeeded.
    pub fn send_in_transaction(
        &mut self,
        id: &TransactionId,
        send: &PendingSend,
        confirm: bool,
    ) -> CommandResult<()> {
        loop {
            match self.send_message(send.message.clone(), Some(id), confirm) {
                Err(error) if error.is_dropped_by_flow_control() => {}
                result => return result,
            }
        }
    }

    /// Sends `message`. Waits for a response if `confirm` is set, or if the destination is not yet
    /// accepted, so that the common rejections are reported with their cause. The wait also keeps
    /// the order: a broker lets later sends overtake a flow-controlled one.
    fn send_message(
        &mut self,
        mut message: Box<WireMessage>,
        transaction_id: Option<&TransactionId>,
        confirm: bool,
    ) -> CommandResult<()> {
        message.message_id = Some(self.assign_id(message.message_id.take().and_then(|id| id.text)));
        message.producer_id = Some(self.state.id.clone());
        message.transaction_id = transaction_id.cloned();
        let (transport, is_transacted) = (&self.broker.transport, transaction_id.is_some());
        if !confirm && self.is_accepted(&message.destination) {
            transport.enqueue_command(message)?;
            match is_transacted {
                true => transport.flush_if_batch_full(),
                false => transport.flush(),
            }
            return Ok(());
        }
        let destination = message.destination.clone();
        let response = transport.send_request(message)?;
        if !is_transacted {
            self.state.unconfirmed_bytes = 0;
        }
        let (response, is_temporary) =
            (transport.wait_for_response(response), destination.is_temporary());
        let accepted = &mut self.broker.producers.lock().accepted_destinations;
        if accepted.len() >= MAX_ACCEPTED_DESTINATIONS {
            accepted.clear();
        }
        match response {
            Ok(_) if is_temporary => {}
            Ok(_) => _ = accepted.insert(destination),
            // A reply is deleted with its temporary destination, before or after the commit.
            Err(error) if is_temporary && is_transacted && error.is_missing_destination() => {}
            Err(error) => {
                accepted.remove(&destination);
                return Err(error);
            }
        }
        Ok(())
    }

    fn is_accepted(&self, destination: &Address) -> bool {
        let mut pool = self.broker.producers.lock();
        let async_error_count = self.broker.transport.get_async_error_count();
        if std::mem::replace(&mut pool.async_error_count, async_error_count) != async_error_count {
            pool.accepted_destinations.clear();
        }
        pool.accepted_destinations.contains(destination)
    }

    /// Returns the wire id for a message whose id is `text`. Classic detects duplicates by the id's
    /// producer and sequence, and displays its text. Artemis stores only the displayed id, and
    /// cannot deliver a message unless that id ends in three numbers.
    fn assign_id(&mut self, text: Option<String>) -> WireMessageId {
        if self.broker.dialect == Dialect::Artemis {
            // Acknowledgements are by id, so each forwarded copy of a message needs a distinct id.
            return WireMessageId::new_wrapped(&text.unwrap_or_default(), fastrand::i64(0..));
        }
        if let Some(id) = text.as_deref().and_then(parse_own_id) {
            let mut id = WireMessageId::new_split(id);
            id.producer_id.session = self.broker.producers.lock().assign_session(&id);
            return id;
        }
        self.state.last_sequence += 1;
        let (producer_id, producer_sequence) = (self.state.id.clone(), self.state.last_sequence);
        WireMessageId { text, producer_id, producer_sequence, broker_sequence: 0 }
    }
}

impl Drop for Producer<'_> {
    fn drop(&mut self) {
        let state = std::mem::take(&mut self.state);
        self.broker.producers.lock().idle.push(state);
    }
}
