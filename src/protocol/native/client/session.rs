//! The backend of a session of a store in another process.

use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::Connection;
use super::transport::RequestKind::{self, Blocking, Durable, NonBlocking};
use crate::backend::*;
use crate::error::{Error, Result};
use crate::limits::TRANSACTION_BYTES;
use crate::message::{Destination, DestinationKind, Message};
use crate::protocol::native::frames::*;
use crate::sys::sync::Mutex;
use crate::xa::{End, Start, XaError, XaResult, Xid};

/// Messages of less than this total size cannot exceed `TRANSACTION_BYTES`, even with overhead.
const SMALL_TRANSACTION_BYTES: usize = TRANSACTION_BYTES as usize / 64;

pub struct NativeSession {
    connection: Arc<Connection>,
    id: SessionId,
    /// Locked during each request, so that it stays consistent with the server's session.
    state: Mutex<SessionState>,
}

#[derive(Default)]
struct SessionState {
    transaction: TransactionState,
    is_closed: bool,
    /// Whether an automatic acknowledgement must be made durable before the next delivery.
    needs_sync: bool,
    /// The total size of the messages sent since the last `begin`.
    sent_bytes: usize,
}

impl SessionState {
    /// Returns whether each send and acknowledgement commits individually.
    fn is_auto_commit(&self) -> bool {
        self.transaction.is_idle() && !self.is_closed
    }
}

impl NativeSession {
    pub(super) fn new(connection: Arc<Connection>, id: SessionId) -> Self {
        Self { connection, id, state: Mutex::default() }
    }

    fn send_request<T, E>(&self, kind: RequestKind, request: SessionRequest) -> Result<T, E>
    where
        T: DeserializeOwned,
        E: DeserializeOwned + From<Error>,
    {
        self.connection.transport.send_request(kind, Request::Session(self.id, request))
    }

    fn end_local_transaction(&self, kind: RequestKind, request: SessionRequest) -> Result<()> {
        let mut state = self.state.lock();
        // Without a local transaction, the server reports the error.
        let _ = state.transaction.take_local();
        self.send_request(kind, request)
    }
}

impl SessionBackend for NativeSession {
    fn begin(&self) -> Result<()> {
        let (mut state, transport) = (self.state.lock(), &self.connection.transport);
        if !(state.is_auto_commit() && transport.defer_oneway(OneWayRequest::Begin(self.id))) {
            self.send_request::<(), Error>(NonBlocking, SessionRequest::Begin)?;
        }
        (state.transaction, state.sent_bytes) = (TransactionState::Local(()), 0);
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        self.end_local_transaction(Durable, SessionRequest::Commit)
    }

    fn rollback(&self) -> Result<()> {
        self.end_local_transaction(Blocking, SessionRequest::Rollback)
    }

    fn xa_start(&self, xid: &Xid, start: Start, timeout: Duration) -> XaResult<()> {
        let mut state = self.state.lock();
        let request = SessionRequest::XaStart(xid.clone(), start, timeout);
        self.send_request::<(), XaError>(NonBlocking, request)?;
        state.transaction = TransactionState::Branch(xid.clone());
        self.connection.add_branch(xid);
        Ok(())
    }

    fn xa_end(&self, xid: &Xid, end: End) -> XaResult<()> {
        let mut state = self.state.lock();
        state.transaction.leave_branch(xid);
        let kind = if end == End::Fail { Blocking } else { NonBlocking };
        self.send_request(kind, SessionRequest::XaEnd(xid.clone(), end))
    }

    fn send(&self, destination: &Destination, message: Message) -> Result<()> {
        let mut state = self.state.lock();
        state.sent_bytes += message.as_bytes().len();
        let may_block = !message.is_persistent() || destination.kind() != DestinationKind::Queue;
        // A persistent queue send in a small local transaction needs no response before the commit.
        if state.transaction == TransactionState::Local(())
            && state.sent_bytes < SMALL_TRANSACTION_BYTES
            && !may_block
        {
            let message = WireMessage(message.clone());
            let request = OneWayRequest::Send(self.id, destination.clone(), message);
            if self.connection.transport.defer_oneway(request) {
                return Ok(());
            }
        }
        let kind = match state.is_auto_commit() {
            true => Durable,
            // The send may wait for the memory that `max_memory_bytes` limits.
            false if may_block => Blocking,
            false => NonBlocking,
        };
        self.send_request(kind, SessionRequest::Send(destination.clone(), WireMessage(message)))
    }

    fn send_all(&self, sends: &[(Destination, Message)]) -> Result<(), Refused> {
        let mut state = self.state.lock();
        let (mut page, mut size_bytes) = (Vec::new(), 0);
        for (index, (destination, message)) in sends.iter().enumerate() {
            page.push((destination.clone(), WireMessage(message.clone())));
            size_bytes += destination.as_str().len() + message.as_bytes().len();
            if size_bytes >= PAGE_BYTES || index + 1 == sends.len() {
                let page_start = index + 1 - page.len();
                state.sent_bytes += mem::take(&mut size_bytes);
                let request = SessionRequest::SendAll(mem::take(&mut page));
                if let Err(refused) = self.send_request::<(), Refused>(Blocking, request) {
                    return Err(Refused {
                        index: index.min(page_start + refused.index),
                        ..refused
                    });
                }
            }
        }
        Ok(())
    }

    fn open_consumer(&self, source: &Destination, options: &ConsumerOptions) -> Result<ConsumerId> {
        self.send_request(Blocking, SessionRequest::OpenConsumer(source.clone(), options.clone()))
    }

    fn receive(
        &self,
        consumer: ConsumerId,
        mode: ReceiveMode,
        waker: Option<&Waker>,
    ) -> Result<Option<Delivery>> {
        let (mut state, transport) = (self.state.lock(), &self.connection.transport);
        let needs_sync = state.is_auto_commit() && mem::take(&mut state.needs_sync);
        let request = SessionRequest::Receive { consumer, has_waker: waker.is_some(), needs_sync };
        transport.set_waker((self.id, consumer), waker);
        let response: Result<Option<WireDelivery>> =
            self.send_request(if needs_sync { Blocking } else { NonBlocking }, request);
        match response {
            Ok(None) => transport.watch_for_wakeup((self.id, consumer)),
            _ => transport.set_waker((self.id, consumer), None),
        }
        let Some(delivery) = response?.map(Delivery::from) else {
            return Ok(None);
        };
        let mode = mode.resolve_for_message(&delivery.message);
        if state.is_auto_commit() && mode != ReceiveMode::Manual {
            transport.send_oneway(OneWayRequest::AutoAcknowledge(self.id, delivery.tag))?;
            state.needs_sync = mode == ReceiveMode::Automatic;
        }
        Ok(Some(delivery))
    }

    fn receive_available(&self, consumer: ConsumerId, limit: usize) -> Result<Vec<Delivery>> {
        let _state = self.state.lock();
        self.connection.transport.set_waker((self.id, consumer), None);
        let request = SessionRequest::ReceiveAvailable(consumer, limit);
        let page = self.send_request::<Vec<WireDelivery>, Error>(Blocking, request)?;
        Ok(page.into_iter().map(Into::into).collect())
    }

    fn stop_waiting(&self, consumer: ConsumerId) {
        let transport = &self.connection.transport;
        transport.set_waker((self.id, consumer), None);
        // If the connection is lost, the server has already closed the consumer.
        let _ = transport.send_oneway(OneWayRequest::StopWaiting(self.id, consumer));
    }

    fn close_consumer(&self, consumer: ConsumerId) {
        let _state = self.state.lock();
        let _: Result<()> = self.send_request(Blocking, SessionRequest::CloseConsumer(consumer));
        self.connection.transport.wake_consumers(|key| *key == (self.id, consumer));
    }

    fn acknowledge(&self, tags: &[DeliveryTag], mode: AcknowledgeMode) -> Result<()> {
        let create_request = match mode {
            AcknowledgeMode::Durable | AcknowledgeMode::Automatic => SessionRequest::Acknowledge,
            AcknowledgeMode::Lazy => SessionRequest::AcknowledgeLazily,
            AcknowledgeMode::Provisional => {
                return Err(create_owner_only_error("acknowledge provisionally"));
            }
        };
        let state = self.state.lock();
        let kind = if state.is_auto_commit() { Durable } else { NonBlocking };
        self.send_request(kind, create_request(tags.into()))
    }

    fn release(&self, tags: &[DeliveryTag], disposition: Disposition) -> Result<()> {
        self.send_request(Blocking, SessionRequest::Release(tags.into(), disposition))
    }

    fn close(&self) {
        let mut state = self.state.lock();
        if !state.is_closed {
            *state = SessionState { is_closed: true, ..SessionState::default() };
            // If the connection is lost, the server has already closed the session.
            let _: Result<()> = self.send_request(Blocking, SessionRequest::Close);
            self.connection.transport.wake_consumers(|(session_id, _)| *session_id == self.id);
        }
    }
}

impl Drop for NativeSession {
    fn drop(&mut self) {
        self.close();
        self.connection.transport.defer_oneway(OneWayRequest::DropSession(self.id));
    }
}
