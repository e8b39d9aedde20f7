//! The state that survives a failover, and the monitor thread for keep-alives and reconnection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use foldhash::HashMap;

use super::*;
use crate::backend::DeliveryTag;
use crate::panics::run_or_disconnect;

pub(super) struct Connection {
    pub serial_number: u64,
    pub connector: Connector,
    pub resource_manager: Arc<str>,
    pub branches: Arc<BranchTable>,
    /// The messages that sessions have received outside a transaction, by delivery tag.
    pub unacknowledged: Mutex<HashMap<DeliveryTag, (Arc<PrefetchBuffer>, Entry)>>,
    pub state: Mutex<ConnectionState>,
    /// Notified after a failover, when the connection fails, and when a session closes.
    pub changed: Condvar,
}

pub(super) struct ConnectionState {
    broker: Arc<BrokerConnection>,
    pub identity: Identity,
    pub consumers: ConsumerRegistry,
    is_delivering: bool,
    failure: Option<Error>,
    pub failure_waker: Option<Waker>,
}

impl Connection {
    /// Creates a connection on `broker`, and starts its monitor thread.
    pub fn start(
        connector: Connector,
        identity: Identity,
        broker: Arc<BrokerConnection>,
    ) -> Result<Arc<Self>> {
        let connection = Arc::new(Self {
            serial_number: generate_serial_number(),
            connector,
            resource_manager: broker.broker_id.clone(),
            branches: BranchTable::get_or_create(&broker.broker_id),
            unacknowledged: Mutex::default(),
            state: Mutex::new(ConnectionState {
                broker,
                identity,
                consumers: ConsumerRegistry::default(),
                is_delivering: true,
                failure: None,
                failure_waker: None,
            }),
            changed: Condvar::default(),
        });
        let monitored = connection.clone();
        spawn_thread("xamq-monitor", move || {
            let handle_panic = |error: Error| {
                monitored.get_last_broker().transport.close_with_error(error.clone());
                monitored.set_failure(error);
            };
            run_or_disconnect(|| monitored.run_monitor(), handle_panic);
        })?;
        Ok(connection)
    }

    fn find_live_broker(&self, state: &ConnectionState) -> Result<Option<Arc<BrokerConnection>>> {
        match (&state.failure, state.broker.transport.check_alive()) {
            (Some(error), _) => Err(error.clone()),
            (None, Ok(())) => Ok(Some(state.broker.clone())),
            (None, Err(_)) if self.connector.is_failover => Ok(None),
            (None, Err(error)) => Err(error),
        }
    }

    /// Returns the live broker connection, or `None` during failover.
    pub fn get_live_broker(&self) -> Result<Option<Arc<BrokerConnection>>> {
        self.find_live_broker(&self.state.lock())
    }

    pub fn check_open(&self) -> Result<()> {
        self.get_live_broker().map(drop)
    }

    /// Returns the live broker connection, waiting for a failover that is in progress.
    pub fn wait_for_broker(&self) -> Result<Arc<BrokerConnection>> {
        self.wait_for_broker_unless(&AtomicBool::new(false))
    }

    /// Like `wait_for_broker`, but fails with `Closed` once `is_closed` is set.
    pub fn wait_for_broker_unless(&self, is_closed: &AtomicBool) -> Result<Arc<BrokerConnection>> {
        let mut state = self.state.lock();
        while !is_closed.load(Ordering::Acquire) {
            match self.find_live_broker(&state)? {
                Some(broker) => return Ok(broker),
                None => self.changed.wait(&mut state),
            }
        }
        Err(create_closed_error())
    }

    /// Returns the most recent broker connection, which may have failed.
    pub fn get_last_broker(&self) -> Arc<BrokerConnection> {
        self.state.lock().broker.clone()
    }

    pub fn flush(&self) {
        self.get_last_broker().transport.flush();
    }

    /// Replaces the broker connection, because `client_id` is part of the login.
    pub fn set_client_id(&self, client_id: &str) -> Result<()> {
        if self.wait_for_broker()?.is_used() {
            return Err(ErrorKind::WrongState.because(format!(
                "on a remote broker, client id {client_id:?} must be set before the first send or consumer"
            )));
        }
        let identity = Identity::new(Some(client_id));
        let mut broker = self.connector.connect_to_broker(&identity)?;
        let mut state = self.state.lock();
        if state.failure.is_none() {
            state.identity = identity;
            std::mem::swap(&mut state.broker, &mut broker);
        }
        drop(state);
        broker.log_out();
        self.check_open()
    }

    /// Opens a prefetch buffer, or reuses a lingering one with the same `config`, which holds the
    /// next messages of the source.
    pub fn open_buffer(
        &self,
        broker: &Arc<BrokerConnection>,
        mut config: ConsumerConfig,
    ) -> Result<Arc<PrefetchBuffer>> {
        let lingering = std::iter::from_fn(|| self.state.lock().consumers.pop_lingering(&config));
        if let Some(buffer) =
            lingering.filter_map(|buffer| buffer.upgrade()).find(|buffer| buffer.reopen())
        {
            return Ok(buffer);
        }
        let mut state = self.state.lock();
        if self.connector.is_failover && config.is_source_durable() {
            config.history = Some(state.consumers.get_history(&config));
        }
        // Until the connection starts, a queue's messages must stay available to other consumers.
        let is_deferred = !config.source.kind().is_topic() && !state.is_delivering;
        drop(state);
        PrefetchBuffer::open(broker, config, is_deferred, 0)
    }

    /// Calls `action` on the buffer of each open consumer, without holding the state lock.
    fn for_each_buffer(&self, action: impl Fn(&mut Arc<PrefetchBuffer>)) {
        let consumers = self.state.lock().consumers.list_open();
        consumers.iter().for_each(|consumer| consumer.lock().iter_mut().for_each(&action));
    }

    pub fn set_delivering(&self, is_delivering: bool) {
        self.state.lock().is_delivering = is_delivering;
        if is_delivering {
            self.for_each_buffer(|buffer| buffer.start_prefetch());
            self.flush();
        }
    }

    /// Closes the connection, after its sessions have closed. Idempotent.
    pub fn close(&self) {
        let was_open = self.set_failure(create_closed_error());
        let broker = self.get_last_broker();
        self.branches.remove_connection(self.serial_number, &broker);
        if was_open {
            let lingering = self.state.lock().consumers.list_lingering();
            lingering.iter().for_each(|buffer| buffer.force_removal());
            broker.log_out();
        }
    }

    /// Fails the connection with `error`. Returns false if it had already failed.
    fn set_failure(&self, error: Error) -> bool {
        let mut state = self.state.lock();
        let is_first = state.failure.is_none();
        state.failure.get_or_insert(error);
        let waker = state.failure_waker.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
        self.wake_waiters();
        is_first
    }

    fn wake_waiters(&self) {
        self.changed.notify_all();
        self.for_each_buffer(|buffer| buffer.wake_waiters());
    }

    fn run_monitor(&self) {
        while self.state.lock().failure.is_none() {
            let broker = self.get_last_broker();
            broker.transport.wait_for_tick();
            self.branches.expire_branches();
            match broker.transport.check_alive() {
                Ok(()) => broker.transport.run_tick(),
                Err(_) if !Arc::ptr_eq(&broker, &self.get_last_broker()) => {}
                // On close, the broker may disconnect first. A new login would hold the client id.
                Err(_) if self.state.lock().failure.is_some() => return,
                Err(cause) if cause.kind() == ErrorKind::Closed => return,
                Err(cause) if !self.connector.is_failover => _ = self.set_failure(cause),
                Err(cause) => match self.reconnect(&cause) {
                    Ok(()) => self.wake_waiters(),
                    Err(error) => _ = self.set_failure(error),
                },
            }
        }
    }

    /// Replaces the broker connection that failed with `cause`, and restores the consumers.
    fn reconnect(&self, cause: &Error) -> Result<()> {
        log::warn!("{cause}; starting failover");
        let identity = self.state.lock().identity.clone();
        // A broker may hold the client id until it detects that the old connection has failed.
        let is_transient = |error: &Error| error.kind() != ErrorKind::Denied;
        let sleep = |delay| {
            let is_open = |state: &mut ConnectionState| state.failure.is_none();
            self.changed.wait_while_for(&mut self.state.lock(), is_open, delay)
        };
        let broker = self.connector.connect_with_retries(&identity, is_transient, sleep);
        let broker = broker.map_err(|error| {
            ErrorKind::ConnectionLost.because(format!("{cause}, and failover failed: {error}"))
        })?;
        // A destination or consumer that cannot be restored now fails the next call that uses it.
        broker.restore_temporaries(&self.get_last_broker());
        self.for_each_buffer(|buffer| _ = PrefetchBuffer::replace_if_removed(buffer, &broker));
        let mut state = self.state.lock();
        if state.failure.is_none() && !state.broker.transport.is_alive() {
            state.broker = broker;
        } else {
            // The connection has failed, or `set_client_id` has replaced the broker connection.
            let error = state.failure.clone().unwrap_or_else(create_closed_error);
            broker.transport.close_with_error(error);
        }
        Ok(())
    }
}
