//! A transport that has logged in to a broker. All broker-side state of a client ends with its
//! broker connection; failover opens a new one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use foldhash::HashSet;

use super::*;
use crate::message::{Destination, DestinationKind, MessageId};
use crate::net::endpoint::Endpoint;
use crate::xa::Xid;

/// The broker-side session of every consumer. After a rollback, Artemis returns messages only to
/// the consumers of the session that used the transaction last.
const CONSUMER_SESSION: i64 = 0;

/// The broker's interpretation of OpenWire commands. xamq's server is `Classic`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Classic,
    Artemis,
}

/// The ids that a connection presents to the brokers. They stay the same across a failover.
#[derive(Clone)]
pub(super) struct Identity {
    /// Classic allows only this id to consume from a temporary destination whose name starts with
    /// it, and drops an old broker connection when a new one presents the same id.
    pub connection_id: ConnectionId,
    pub client_id: Option<String>,
}

impl Identity {
    pub fn new(client_id: Option<&str>) -> Self {
        let value = MessageId::random().to_string().into();
        Self { connection_id: ConnectionId { value }, client_id: client_id.map(Into::into) }
    }
}

pub(super) struct BrokerConnection {
    pub transport: Arc<Transport>,
    pub id: ConnectionId,
    pub client_id: String,
    pub broker_id: Arc<str>,
    pub dialect: Dialect,
    /// Whether sends and acknowledgements may be sent without a response to each.
    pub is_pipelined: bool,
    pub producers: Mutex<ProducerPool>,
    pub fences: FencePool,
    temporaries: Mutex<HashSet<Destination>>,
    is_used: AtomicBool,
}

impl BrokerConnection {
    pub fn log_in(
        handshake: Handshake,
        endpoint: &Endpoint,
        connector: &Connector,
        identity: &Identity,
    ) -> Result<Arc<Self>> {
        // A new default id for each login, so that an undetected dead connection cannot block it.
        let generate_client_id = || MessageId::random().to_string();
        let mut broker = Self {
            transport: Transport::start(handshake, endpoint.to_string())?,
            client_id: identity.client_id.clone().unwrap_or_else(generate_client_id),
            id: identity.connection_id.clone(),
            broker_id: Arc::default(),
            dialect: Dialect::Classic,
            is_pipelined: connector.options.pipeline,
            producers: Mutex::default(),
            fences: FencePool::default(),
            temporaries: Mutex::default(),
            is_used: AtomicBool::new(false),
        };
        let (transport, credentials) = (&broker.transport, connector.credentials.as_ref());
        let response = transport.execute_request(ConnectionInfo {
            connection_id: broker.id.clone(),
            client_id: Some(broker.client_id.clone()),
            user: credentials.map(|credentials| credentials.user.clone()),
            password: credentials.map(|credentials| credentials.password.clone()),
            client_master: true,
            ..ConnectionInfo::default()
        });
        response.map_err(|error| match Error::from(error) {
            // The broker's exception message might quote the password.
            error if error.kind() == ErrorKind::Denied => ErrorKind::Denied
                .because(format!("the broker at {endpoint} rejected the user name or password")),
            error => error,
        })?;
        transport.execute_request(broker.create_session_info(CONSUMER_SESSION))?;
        broker.broker_id = transport.run_with_close_timeout(|| transport.wait_for_broker_id())?;
        broker.dialect = broker.detect_dialect();
        Ok(Arc::new(broker))
    }

    /// Both brokers report the provider name ActiveMQ. Artemis's broker id is a UUID, which
    /// Classic's is only if configured so; and only Artemis can forget an unknown transaction.
    fn detect_dialect(&self) -> Dialect {
        let is_uuid = self.broker_id.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        let forget =
            self.create_step(&self.generate_local_transaction_id(), TransactionStep::Forget);
        match is_uuid && self.transport.execute_request(forget).is_ok() {
            true => Dialect::Artemis,
            false => Dialect::Classic,
        }
    }

    pub fn is_xamq(&self) -> bool {
        self.transport.options.format.is_peer_xamq
    }

    /// Returns whether a send, a consumer or a temporary destination has used this connection.
    pub fn is_used(&self) -> bool {
        self.is_used.load(Ordering::Relaxed)
    }

    /// Returns the address of `destination`, and marks the connection as used. Rejects a name that
    /// the broker would interpret as another destination.
    pub fn resolve_address(&self, destination: &Destination) -> Result<Address> {
        let name = destination.name();
        if destination.kind() == DestinationKind::Subscription {
            let message = format!("{destination:?} is valid only in administration calls");
            return Err(ErrorKind::InvalidDestination.because(message));
        }
        if name.contains([',', '?']) || name.trim() != name {
            return Err(ErrorKind::Unsupported.because(format!(
                "a destination name on ActiveMQ must have no comma, question mark, \
                 or leading or trailing space, got {destination:?}"
            )));
        }
        self.is_used.store(true, Ordering::Relaxed);
        Ok(destination.into())
    }

    pub fn create_session_info(&self, value: i64) -> SessionInfo {
        let connection_id = self.id.value.clone();
        SessionInfo { session_id: SessionId { connection_id, value }, ..SessionInfo::default() }
    }

    pub fn generate_consumer_id(&self) -> ConsumerId {
        let value = generate_serial_number() as i64;
        ConsumerId { connection_id: self.id.value.clone(), session: CONSUMER_SESSION, value }
    }

    pub fn generate_local_transaction_id(&self) -> TransactionId {
        let value = generate_serial_number() as i64;
        TransactionId::Local(LocalTransactionId { value, connection_id: self.id.clone() })
    }

    pub fn create_step(&self, id: &TransactionId, step: TransactionStep) -> TransactionInfo {
        let (connection_id, transaction_id) = (Some(self.id.clone()), Some(id.clone()));
        TransactionInfo { connection_id, transaction_id, step, ..TransactionInfo::default() }
    }

    pub fn execute_xa_step(&self, xid: &Xid, step: TransactionStep) -> CommandResult<Command> {
        self.transport.execute_request(self.create_step(&TransactionId::Xa(xid.into()), step))
    }

    /// Returns the Xids of the broker's in-doubt branches.
    pub fn list_in_doubt(&self) -> Result<Vec<Xid>> {
        let response = self.transport.execute_request(TransactionInfo {
            connection_id: Some(self.id.clone()),
            step: TransactionStep::Recover,
            ..TransactionInfo::default()
        })?;
        let Command::DataArrayResponse(response) = response else {
            let code = response.get_type_code();
            let message = format!("XA recover expects a DataArrayResponse, got type {code}");
            return Err(ErrorKind::Unsupported.because(message));
        };
        // An Xid that violates X/Open cannot belong to the caller's transaction manager.
        Ok(response.branches.iter().flatten().filter_map(|id| id.to_xid().ok()).collect())
    }

    /// Creates or deletes `temporary` at the broker, as `step` specifies.
    pub fn update_temporary(&self, temporary: &Destination, step: DestinationStep) -> Result<()> {
        self.transport.execute_request(DestinationInfo {
            connection_id: Some(self.id.clone()),
            destination: self.resolve_address(temporary)?,
            step,
            ..DestinationInfo::default()
        })?;
        match step {
            DestinationStep::Add => self.temporaries.lock().insert(temporary.clone()),
            DestinationStep::Remove => self.temporaries.lock().remove(temporary),
        };
        Ok(())
    }

    /// Recreates the temporary destinations of `previous`, empty. Skipped on Artemis, which would
    /// delete them by name when it detects that `previous` has failed.
    pub fn restore_temporaries(&self, previous: &Self) {
        if self.dialect == Dialect::Classic {
            let temporaries = previous.temporaries.lock().clone();
            for temporary in temporaries {
                // If this connection has failed too, the next one restores the destination.
                let result = self.update_temporary(&temporary, DestinationStep::Add);
                if result.is_err() && !self.transport.is_alive() {
                    self.temporaries.lock().insert(temporary);
                }
            }
        }
    }

    pub fn check_owns_temporary(&self, temporary: &Destination) -> Result<()> {
        match self.temporaries.lock().contains(temporary) {
            true => Ok(()),
            false => Err(ErrorKind::InvalidDestination.because(format!(
                "temporary destination {temporary:?} was deleted or belongs to another connection"
            ))),
        }
    }

    /// Closes the connection, and waits until the broker has released the client id.
    pub fn log_out(&self) {
        self.transport.run_with_close_timeout(|| {
            // If the transport fails instead, the broker cleans up when it detects the failure.
            let _ = self.transport.execute_request(RemoveInfo {
                object_id: Some(self.id.clone().into()),
                last_delivered_sequence: -1,
                ..RemoveInfo::default()
            });
            self.transport.send_oneway(ShutdownInfo::default());
            self.transport.flush();
            self.transport.close_with_error(create_closed_error());
        });
    }
}

impl Drop for BrokerConnection {
    fn drop(&mut self) {
        self.transport.close_with_error(create_closed_error());
    }
}
