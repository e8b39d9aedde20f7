//! The producers of one connection: flow control, and deduplication of resends after a failover.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::output::SharedConnection;
use super::transactions::TransactionTable;
use crate::backend::SessionBackend;
use crate::error::{ErrorKind, Result};
use crate::message::{Destination, Message, SendKind};
use crate::protocol::openwire::codec::*;
use crate::server::connection_registry::Registration;

/// The overhead that the client adds to each message's size in its producer window.
const WINDOW_OVERHEAD_BYTES: usize = 1024;
const MAX_RETRY_DELAY: Duration = Duration::from_millis(100);
const MAX_PRODUCERS: usize = 100_000;

/// Each producer's last run of consecutive sequence numbers that were stored outside a transaction.
/// After a failover, the client resends each message whose response was lost, perhaps several.
pub(super) type StoredSequences = HashMap<ProducerId, RangeInclusive<i64>>;

type PendingSend = (Destination, Message);

pub(super) struct ProducerTable<'a> {
    /// The session for sends outside transactions.
    session: Arc<dyn SessionBackend>,
    connection: &'a SharedConnection<'a>,
    pub registration: Registration<'a, StoredSequences>,
    is_failover_client: bool,
    /// For each open producer, whether it uses a producer window.
    has_window: BTreeMap<ProducerId, bool>,
}

impl<'a> ProducerTable<'a> {
    /// Registers the connection id of `info`, which first closes any connection with that id.
    pub fn new(
        session: Arc<dyn SessionBackend>,
        connection: &'a SharedConnection<'a>,
        info: &ConnectionInfo,
    ) -> Self {
        let (registry, id) = (&connection.protocol.connections, info.connection_id.value.clone());
        let registration = registry.register_connection(id, connection.stream);
        let (is_failover_client, has_window) = (info.fault_tolerant, BTreeMap::new());
        Self { session, connection, registration, is_failover_client, has_window }
    }

    pub fn open_producer(&mut self, info: ProducerInfo) -> Result<()> {
        if let Some(address) = &info.destination {
            address.to_single_destination()?.check_send_target()?;
        }
        if self.has_window.len() == MAX_PRODUCERS {
            let message =
                format!("the limit of {MAX_PRODUCERS} producers per connection is reached");
            return Err(ErrorKind::Full.because(message));
        }
        self.has_window.insert(info.producer_id, info.window_bytes > 0);
        Ok(())
    }

    pub fn close_producer(&mut self, id: &ProducerId) {
        self.has_window.remove(id);
        self.registration.data.remove(id);
    }

    pub fn close_session(&mut self, session: i64) {
        let first = ProducerId { session, value: i64::MIN, ..Default::default() };
        let ids = self.has_window.range(first..).map(|(id, _)| id.clone());
        let ids = Vec::from_iter(ids.take_while(|id| id.session == session));
        ids.iter().for_each(|id| self.close_producer(id));
    }

    /// Stores `wire`, or adds it to its transaction. The outer error closes the connection.
    pub fn send(
        &mut self,
        wire: &WireMessage,
        transactions: &mut TransactionTable,
    ) -> Result<Result<()>> {
        let is_synchronous = wire.header.response_required;
        let converted = convert_message(wire);
        // Decompressing such a body costs the server far more than sending it costs the client.
        if let Err(error) = &converted
            && wire.compressed
            && error.kind() == ErrorKind::TooLarge
        {
            self.connection.push_response(wire.header, Err(error.clone().into()))?;
            return Err(error.clone());
        }
        let result = match (&wire.transaction_id, converted) {
            (Some(id), converted) => transactions.run_operation(id, is_synchronous, |session| {
                converted.and_then(|(target, message)| session.send(&target, message))
            }),
            (None, Err(error)) => Err(error),
            (None, Ok(send)) if is_synchronous => self.store_message(wire, send),
            (None, Ok(send)) => self.send_with_backpressure(send)?,
        };
        let has_window = |id| self.has_window.get(id) == Some(&true);
        if !is_synchronous && wire.producer_id.as_ref().is_some_and(has_window) {
            self.connection.push_command(create_producer_ack(wire))?;
        }
        Ok(result)
    }

    /// Sends `message` to `target`, unless the id of `wire` shows that it is already stored.
    fn store_message(&mut self, wire: &WireMessage, (target, message): PendingSend) -> Result<()> {
        let is_open = |id: &&WireMessageId| self.has_window.contains_key(&id.producer_id);
        let Some(id) = wire.message_id.as_ref().filter(|id| self.is_failover_client && is_open(id))
        else {
            return self.session.send(&target, message);
        };
        let (sequence, stored) = (id.producer_sequence, &mut self.registration.data);
        let run = stored.get(&id.producer_id);
        if run.is_some_and(|run| run.contains(&sequence)) {
            return Ok(());
        }
        self.session.send(&target, message)?;
        let run = run.filter(|run| run.end().checked_add(1) == Some(sequence));
        let run = run.map_or(sequence, |run| *run.start())..=sequence;
        stored.insert(id.producer_id.clone(), run);
        Ok(())
    }

    /// Retries an asynchronous send while the store is full, because the client cannot retry it.
    /// Meanwhile the server reads nothing, so TCP flow control eventually blocks the client.
    fn send_with_backpressure(&self, (target, message): PendingSend) -> Result<Result<()>> {
        let mut first_failure_time = None;
        loop {
            let error = match self.session.send(&target, message.clone()) {
                Err(error) if error.kind() == ErrorKind::Full => error,
                result => return Ok(result),
            };
            let elapsed = first_failure_time.get_or_insert_with(Instant::now).elapsed();
            if self.connection.context.is_stopping() {
                self.connection.push_command(ConnectionError::from(error.clone()))?;
                return Err(error);
            }
            // Without reads, only a write can detect that the client has disconnected.
            self.connection.push_command(KeepAliveInfo::default())?;
            self.connection.flush_and_resume_dispatcher()?;
            std::thread::sleep(elapsed.clamp(Duration::from_millis(1), MAX_RETRY_DELAY));
        }
    }
}

/// Returns the destination and the message of `wire`, with ActiveMQ's conventions applied.
fn convert_message(wire: &WireMessage) -> Result<PendingSend> {
    let destination = wire.destination.to_single_destination()?;
    destination.check_send_target()?;
    Ok((destination, wire.to_message()?.apply_conventions(SendKind::New)?))
}

/// Creates the acknowledgement that frees the space of `wire` in its producer's window.
fn create_producer_ack(wire: &WireMessage) -> ProducerAck {
    let get_size = |part: &Option<Vec<u8>>| part.as_ref().map_or(0, Vec::len);
    let size_bytes = WINDOW_OVERHEAD_BYTES + get_size(&wire.content) + get_size(&wire.properties);
    let producer_id = wire.producer_id.clone();
    ProducerAck { producer_id, size_bytes: size_bytes as i32, ..Default::default() }
}
