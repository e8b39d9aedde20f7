//! A session on a remote broker. The session is local state: the broker knows only its consumers.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;
use std::time::Duration;

use foldhash::HashMap;

use super::*;
use crate::backend::{
    AcknowledgeMode, ConsumerId, ConsumerOptions, Delivery, DeliveryTag, Disposition, ReceiveMode,
    SessionBackend, TransactionState, create_owner_only_error,
};
use crate::collections::prune_vec_if_full;
use crate::message::{Destination, Message};
use crate::xa::{End, Start, XaCall, XaResult, Xid};

pub(super) struct Session {
    connection: Arc<Connection>,
    key: SessionKey,
    is_closed: AtomicBool,
    state: Mutex<SessionState>,
}

#[derive(Default)]
struct SessionState {
    transaction: TransactionState<Transaction>,
    consumers: HashMap<ConsumerId, Arc<Consumer>>,
    /// The tags that this session has added to `Connection::unacknowledged`. Any session may have
    /// removed them since.
    tags: Vec<DeliveryTag>,
}

impl Session {
    pub fn new(connection: Arc<Connection>) -> Self {
        let key =
            SessionKey { connection: connection.serial_number, session: generate_serial_number() };
        Self { connection, key, is_closed: AtomicBool::new(false), state: Mutex::default() }
    }

    fn lock_state(&self) -> Result<MutexGuard<'_, SessionState>> {
        let state = self.state.lock();
        match self.is_closed.load(Ordering::Acquire) {
            true => Err(ErrorKind::Closed.because("the session is closed")),
            false => Ok(state),
        }
    }

    /// Runs `operation` on the active transaction. Returns `None` if no transaction is active.
    fn run_in_transaction<T>(
        &self,
        state: &mut TransactionState<Transaction>,
        operation: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Option<Result<T>> {
        match state {
            TransactionState::Idle => None,
            TransactionState::Local(transaction) => Some(operation(transaction)),
            TransactionState::Branch(xid) => {
                Some(self.connection.branches.run_in_branch(xid, operation))
            }
        }
    }

    fn take_unacknowledged(&self, tags: &[DeliveryTag]) -> Vec<(Arc<PrefetchBuffer>, Entry)> {
        let mut unacknowledged = self.connection.unacknowledged.lock();
        tags.iter().filter_map(|tag| unacknowledged.remove(tag)).collect()
    }

    /// Moves the unacknowledged messages of `tags` into `transaction`.
    fn add_receives(&self, transaction: &mut Transaction, tags: &[DeliveryTag]) {
        for (buffer, entry) in self.take_unacknowledged(tags) {
            transaction.add_receive(&buffer, entry);
        }
    }

    fn release_deliveries(&self, tags: &[DeliveryTag], disposition: Disposition) {
        let mut batch = Transaction::default();
        self.add_receives(&mut batch, tags);
        batch.complete_deliveries(DeliveryOutcome::Released(disposition));
    }

    fn receive_from_buffer(
        &self,
        transaction: &mut TransactionState<Transaction>,
        tags: &mut Vec<DeliveryTag>,
        buffer: &Arc<PrefetchBuffer>,
        mode: ReceiveMode,
        waker: Option<&Waker>,
    ) -> Result<Option<Delivery>> {
        if waker.is_none() {
            buffer.pull_message();
        }
        let transacted = self.run_in_transaction(transaction, |transaction| {
            transaction.check_can_add(&buffer.broker, true)?;
            Ok(buffer.take_delivery(waker)?.map(|(entry, delivery)| {
                transaction.add_receive(buffer, entry);
                delivery
            }))
        });
        if let Some(result) = transacted {
            return result;
        }
        let Some((entry, mut delivery)) = buffer.take_delivery(waker)? else {
            return Ok(None);
        };
        match mode.resolve_for_message(&delivery.message) {
            ReceiveMode::Automatic => buffer.acknowledge_entry(entry, false),
            ReceiveMode::Lazy => buffer.acknowledge_entry(entry, true),
            _ => {
                delivery.tag = DeliveryTag(generate_serial_number());
                let mut unacknowledged = self.connection.unacknowledged.lock();
                prune_vec_if_full(tags, |tag| unacknowledged.contains_key(tag));
                tags.push(delivery.tag);
                unacknowledged.insert(delivery.tag, (buffer.clone(), entry));
            }
        }
        Ok(Some(delivery))
    }

    /// Closes `consumers`, and waits until the broker has requeued their prefetched messages.
    fn close_consumers(&self, consumers: impl IntoIterator<Item = (ConsumerId, Arc<Consumer>)>) {
        let mut removals = Vec::new();
        for (id, consumer) in consumers {
            let buffer = consumer.lock().take();
            let removal = buffer.as_ref().and_then(|buffer| buffer.close());
            let mut state = self.connection.state.lock();
            state.consumers.remove(id);
            match (buffer, removal) {
                (Some(buffer), Some(Ok(response))) => removals.push((buffer, response)),
                (Some(buffer), None) => state.consumers.add_lingering(&buffer),
                _ => {}
            }
        }
        for (buffer, response) in removals {
            // If the transport fails, the broker removes the consumer with the connection.
            let _ = buffer.broker.transport.wait_for_response(response);
        }
        self.connection.flush();
    }
}

impl SessionBackend for Session {
    fn begin(&self) -> Result<()> {
        let mut state = self.lock_state()?;
        self.connection.check_open()?;
        state.transaction.begin_local(Transaction::default())
    }

    fn commit(&self) -> Result<()> {
        let mut state = self.lock_state()?;
        state.transaction.take_local()?.commit()
    }

    fn rollback(&self) -> Result<()> {
        let mut state = self.lock_state()?;
        state.transaction.take_local().map(Transaction::roll_back)
    }

    fn xa_start(&self, xid: &Xid, start: Start, timeout: Duration) -> XaResult<()> {
        let mut state = self.lock_state()?;
        let branches = &self.connection.branches;
        if let Some(broker) = self.connection.get_live_broker()?
            && branches.is_pruning_due()
        {
            // A failure only defers the pruning to the next `start`.
            let _ = branches.recover_branches(&broker);
        }
        branches.apply_session_call(xid, self.key, XaCall::Start(start), timeout)?;
        state.transaction = TransactionState::Branch(xid.clone());
        Ok(())
    }

    fn xa_end(&self, xid: &Xid, end: End) -> XaResult<()> {
        let (mut state, branches) = (self.state.lock(), &self.connection.branches);
        state.transaction.leave_branch(xid);
        let result = branches.apply_session_call(xid, self.key, XaCall::End(end), Duration::ZERO);
        self.connection.check_open()?;
        self.connection.flush();
        result
    }

    fn send(&self, destination: &Destination, message: Message) -> Result<()> {
        let mut state = self.lock_state()?;
        let broker = self.connection.wait_for_broker_unless(&self.is_closed)?;
        let send = PendingSend::new(&broker, destination, message)?;
        if state.transaction.is_idle() {
            let result = Producer::from_pool(&broker)
                .and_then(|mut producer| producer.send_untransacted(send));
            return result.map_err(|error| error.into_outcome_error("send"));
        }
        let add_send = |transaction: &mut Transaction| transaction.add_send(&broker, send);
        self.run_in_transaction(&mut state.transaction, add_send).expect("a transaction is active")
    }

    fn open_consumer(&self, source: &Destination, options: &ConsumerOptions) -> Result<ConsumerId> {
        let (mut state, connection) = (self.lock_state()?, &self.connection);
        let has_client_id = connection.state.lock().identity.client_id.is_some();
        let defaults = &connection.connector.options;
        let config = ConsumerConfig::from_options(source, options, defaults, has_client_id)?;
        let (id, source) = (ConsumerId(generate_serial_number()), config.source.clone());
        let broker = connection.wait_for_broker_unless(&self.is_closed)?;
        let consumer = Arc::new(Mutex::new(Some(connection.open_buffer(&broker, config)?)));
        state.consumers.insert(id, consumer.clone());
        connection.state.lock().consumers.insert(id, source, consumer);
        Ok(id)
    }

    fn receive(
        &self,
        id: ConsumerId,
        mode: ReceiveMode,
        waker: Option<&Waker>,
    ) -> Result<Option<Delivery>> {
        let SessionState { transaction, consumers, tags } = &mut *self.lock_state()?;
        let mut consumer = consumers.get(&id).map(|consumer| consumer.lock());
        let Some(Some(buffer)) = consumer.as_deref_mut() else {
            return Err(ErrorKind::Closed.because(format!("the consumer is closed (id {id:?})")));
        };
        loop {
            if buffer.is_removed() {
                let broker = self.connection.get_live_broker()?;
                self.run_in_transaction(transaction, |active| active.check_connections())
                    .transpose()?;
                let Some(broker) = broker else {
                    buffer.set_waker(waker);
                    return Ok(None);
                };
                match PrefetchBuffer::replace_if_removed(buffer, &broker) {
                    Err(_) if !broker.transport.is_alive() => continue,
                    result => result?,
                }
            }
            let result = self.receive_from_buffer(transaction, tags, buffer, mode, waker);
            buffer.broker.transport.flush();
            // A buffer that was removed during the call will never call `waker`.
            if !matches!(result, Ok(None)) || !buffer.is_removed() {
                return result;
            }
        }
    }

    fn stop_waiting(&self, consumer: ConsumerId) {
        if let Some(consumer) = self.state.lock().consumers.get(&consumer) {
            consumer.lock().iter().for_each(|buffer| buffer.set_waker(None));
        }
    }

    fn close_consumer(&self, consumer: ConsumerId) {
        self.connection.get_last_broker().transport.run_with_close_timeout(|| {
            let mut state = self.state.lock();
            self.close_consumers(state.consumers.remove_entry(&consumer));
        });
    }

    fn acknowledge(&self, tags: &[DeliveryTag], mode: AcknowledgeMode) -> Result<()> {
        if mode == AcknowledgeMode::Provisional {
            return Err(create_owner_only_error("acknowledge provisionally"));
        }
        let mut state = self.lock_state()?;
        let add_receives = |transaction: &mut Transaction| {
            self.add_receives(transaction, tags);
            Ok(())
        };
        if let Some(result) = self.run_in_transaction(&mut state.transaction, add_receives) {
            return result;
        }
        if mode == AcknowledgeMode::Durable {
            let mut transaction = Transaction::default();
            self.add_receives(&mut transaction, tags);
            return transaction.commit();
        }
        for (buffer, entry) in self.take_unacknowledged(tags) {
            buffer.acknowledge_entry(entry, mode == AcknowledgeMode::Lazy);
        }
        self.connection.flush();
        self.connection.check_open()
    }

    fn release(&self, tags: &[DeliveryTag], disposition: Disposition) -> Result<()> {
        let _state = self.lock_state()?;
        self.release_deliveries(tags, disposition);
        Ok(())
    }

    fn close(&self) {
        if self.is_closed.swap(true, Ordering::AcqRel) {
            return;
        }
        let broker = self.connection.get_last_broker();
        self.connection.changed.notify_all();
        broker.transport.run_with_close_timeout(|| {
            let mut state = self.state.lock();
            if let Ok(transaction) = state.transaction.take_local() {
                transaction.roll_back();
            }
            self.release_deliveries(&mem::take(&mut state.tags), Disposition::Failed);
            self.close_consumers(mem::take(&mut state.consumers));
        });
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}
