//! The state of a logged-in client, and the backend calls for each of its commands.

use std::sync::Arc;

use foldhash::HashSet;

use super::advisories::AdvisoryConsumer;
use super::consumer::{CloseCause, Consumer};
use super::output::{CommandResult, ConnectionOutput, Event, SharedConnection};
use super::producers::ProducerTable;
use super::transactions::TransactionTable;
use crate::backend::{AcknowledgeMode, Backend, Credentials};
use crate::error::{ErrorKind, Result};
use crate::limits::NAME_BYTES;
use crate::message::check_name;
use crate::protocol::openwire::codec::*;

/// Dropping it without `close` closes `backend` as after a lost connection.
pub(super) struct ConnectionState<'a> {
    connection: &'a SharedConnection<'a>,
    backend: Arc<dyn Backend>,
    pub transactions: TransactionTable,
    temporaries: HashSet<Address>,
    /// Whether the client opened this connection after a failover.
    pub is_reconnect: bool,
    producers: ProducerTable<'a>,
}

impl<'a> ConnectionState<'a> {
    /// Authenticates the client that sent `info`, and opens its backend.
    pub fn open(mut info: ConnectionInfo, connection: &'a SharedConnection<'a>) -> Result<Self> {
        let login = info.user.take().zip(info.password.take());
        let credentials = login.map(|(user, password)| Credentials { user, password });
        let backend = connection.context.open_backend(credentials)?;
        let session = backend.open_session().inspect_err(|_| backend.close())?;
        let xa_timeout = connection.context.options.xa_timeout;
        let state = Self {
            connection,
            transactions: TransactionTable::new(backend.clone(), info.fault_tolerant, xa_timeout),
            backend,
            temporaries: HashSet::default(),
            is_reconnect: info.failover_reconnect,
            producers: ProducerTable::new(session, connection, &info),
        };
        if let Some(client_id) = &info.client_id {
            check_name("client id", client_id, NAME_BYTES, ErrorKind::InvalidClientId)?;
            state.backend.set_client_id(client_id)?;
        }
        connection.output.lock().backend = Some(state.backend.clone());
        connection.events.push(Event::Failure);
        Ok(state)
    }

    /// Executes a `command` other than `TransactionInfo`. The outer error closes the connection.
    pub fn execute_command(&mut self, command: Command) -> Result<CommandResult> {
        let mut result = Ok(());
        match command {
            Command::Message(wire) => {
                result = self.producers.send(&wire, &mut self.transactions)?
            }
            Command::MessageAck(ack) => result = self.handle_ack(&ack),
            Command::ConsumerInfo(info) => result = self.open_consumer(info),
            Command::ProducerInfo(info) => result = self.producers.open_producer(info),
            Command::DestinationInfo(info) => result = self.change_destination(info),
            Command::RemoveSubscriptionInfo(info) => {
                result = self.backend.unsubscribe(&info.subscription_name.unwrap_or_default());
            }
            Command::RemoveInfo(info) => self.remove_object(info),
            Command::MessagePull(pull) => {
                self.call_consumer(&pull.consumer_id, |it| it.start_pull(pull.timeout_ms));
            }
            Command::ConsumerControl(ConsumerControl { consumer_id, prefetch, .. }) => {
                consumer_id.and_then(|id| self.call_consumer(&id, |it| it.set_prefetch(prefetch)));
            }
            Command::SessionInfo(_)
            | Command::ConnectionInfo(_)
            | Command::ConnectionControl(_)
            | Command::ControlCommand(_)
            | Command::FlushCommand(_) => {}
            command => {
                let (id, code) = (command.get_header().command_id, command.get_type_code());
                let message = format!("command {id} has type {code}, which only a broker may send");
                return Err(ErrorKind::Unsupported.because(message));
            }
        }
        Ok(result.map(|()| None).map_err(Throwable::from))
    }

    /// Returns the result of `f` on consumer `id`, or `None` if that consumer is not open.
    fn call_consumer<T>(&self, id: &ConsumerId, f: impl FnOnce(&mut Consumer) -> T) -> Option<T> {
        self.connection.output.lock().consumers.by_id.get_mut(id).map(f)
    }

    fn handle_ack(&mut self, ack: &MessageAck) -> Result<()> {
        let is_synchronous = ack.header.response_required;
        let is_consuming =
            matches!(ack.kind, AckKind::Standard | AckKind::Individual | AckKind::Unmatched);
        let transaction_id = ack.transaction_id.as_ref().filter(|_| is_consuming);
        let deliveries = self.call_consumer(&ack.consumer_id, |consumer| consumer.apply_ack(ack));
        if let Some(id) = transaction_id {
            // A commit follows, so the dispatcher can refill the window during its disk write.
            if self.connection.events.has_events() {
                self.connection.events.set_paused(false);
            }
            let deliveries = deliveries.unwrap_or_else(|| {
                let ConsumerId { session, value, .. } = ack.consumer_id;
                Err(ErrorKind::WrongState.because(format!(
                    "consumer {value} of session {session} is closed, and its messages are requeued"
                )))
            });
            return self.transactions.acknowledge_deliveries(id, is_synchronous, deliveries);
        }
        let Some(acked) = deliveries.unwrap_or(Ok(None))? else {
            return Ok(());
        };
        match acked.disposition {
            Some(disposition) => acked.session.release(&acked.tags, disposition),
            None if is_synchronous => {
                acked.session.acknowledge(&acked.tags, AcknowledgeMode::Durable)
            }
            None => acked.session.acknowledge(&acked.tags, AcknowledgeMode::Lazy),
        }
    }

    fn open_consumer(&self, info: ConsumerInfo) -> Result<()> {
        let SharedConnection { protocol, events, output, .. } = self.connection;
        let ConnectionOutput { consumers, writer, .. } = &mut *output.lock();
        if !AdvisoryConsumer::is_requested_by(&info) {
            return consumers.open_consumer(&*self.backend, info, self.is_reconnect);
        }
        consumers.advisory = Some(AdvisoryConsumer::new(info, &protocol.temporaries, events));
        // The advisories must precede the response, after which the client may send to any of them.
        consumers.push_advisories(writer)
    }

    fn change_destination(&mut self, info: DestinationInfo) -> Result<()> {
        let address = info.destination;
        let destination = address.to_single_destination()?;
        match (info.step, address.is_temporary()) {
            (DestinationStep::Add, true) if !self.temporaries.contains(&address) => {
                self.backend.create_temporary(&destination)?;
                self.temporaries.insert(address);
            }
            (DestinationStep::Add, _) => {}
            (DestinationStep::Remove, true) => {
                self.backend.delete_temporary(&destination)?;
                self.temporaries.remove(&address);
            }
            (DestinationStep::Remove, false) => {
                self.backend.as_administration()?.delete_destination(&destination)?;
            }
        }
        Ok(())
    }

    fn remove_object(&mut self, info: RemoveInfo) {
        let cause = CloseCause::Requested { last_delivered: info.last_delivered_sequence };
        match info.object_id {
            Some(Identifier::Producer(id)) => self.producers.close_producer(&id),
            Some(Identifier::Session(id)) => {
                self.producers.close_session(id.value);
                self.close_consumers(Some(id.value), cause);
            }
            Some(Identifier::Consumer(id)) => {
                let mut output = self.connection.output.lock();
                output.consumers.advisory.take_if(|advisory| advisory.consumer_id == id);
                let consumer = output.consumers.remove(&id);
                drop(output);
                if let Some(consumer) = consumer {
                    consumer.close(cause);
                }
            }
            _ => {}
        }
    }

    /// Closes the consumers of `session`, or of all sessions if it is `None`.
    fn close_consumers(&self, session: Option<i64>, cause: CloseCause) {
        let consumers = self.connection.output.lock().consumers.remove_all(session);
        // Revoking all credit first keeps a released message from being assigned to the next one.
        consumers.iter().for_each(Consumer::stop_prefetching);
        consumers.into_iter().for_each(|consumer| consumer.close(cause));
    }

    /// Closes at the client's request. `last_delivered` is as in [`CloseCause::Requested`].
    pub fn close(mut self, last_delivered: i64) {
        self.producers.registration.data.clear();
        self.transactions.context.clear_replayable_branches();
        self.transactions.abort_all();
        self.close_consumers(None, CloseCause::Requested { last_delivered });
    }
}

impl Drop for ConnectionState<'_> {
    fn drop(&mut self) {
        let mut output = self.connection.output.lock();
        (output.backend, output.consumers.advisory) = (None, None);
        drop(output);
        self.transactions.abort_all();
        // A process crashes only once, so only the loss of its first connection counts as a crash.
        let cause = match self.connection.context.is_stopping() || self.is_reconnect {
            true => CloseCause::Interrupted,
            false => CloseCause::PossibleCrash,
        };
        self.close_consumers(None, cause);
        self.backend.close();
    }
}
