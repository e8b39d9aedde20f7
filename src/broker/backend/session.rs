//! A session of the embedded broker.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crate::backend::{
    AcknowledgeMode, ConsumerId, ConsumerOptions, Credit, Delivery, DeliveryTag, Disposition,
    ReceiveMode, SessionBackend,
};
use crate::broker::operations::{
    PostCommitActions, acknowledge, close, consumers, finish_operation, receive, send, xa,
};
use crate::broker::persistence::Engine;
use crate::broker::state::{PendingSend, SessionRef, Transaction};
use crate::error::Result;
use crate::message::{Destination, Message};
use crate::xa::{End, Start, XaResult, Xid};

pub struct Session {
    pub engine: Arc<Engine>,
    pub session: SessionRef,
}

impl SessionBackend for Session {
    fn begin(&self) -> Result<()> {
        let mut state = self.engine.lock_state()?;
        state.sessions.get_mut(self.session)?.transaction.begin_local(Transaction::default())
    }

    fn commit(&self) -> Result<()> {
        send::commit_local_transaction(&self.engine, self.session)
    }

    fn rollback(&self) -> Result<()> {
        send::roll_back_local_transaction(&self.engine, self.session)
    }

    fn xa_start(&self, xid: &Xid, start: Start, timeout: Duration) -> XaResult<()> {
        xa::start_branch(&mut *self.engine.lock_state()?, self.session, xid, start, timeout)
    }

    fn xa_end(&self, xid: &Xid, end: End) -> XaResult<()> {
        xa::end_branch(&self.engine, self.session, xid, end)
    }

    fn send(&self, destination: &Destination, message: Message) -> Result<()> {
        let pending = PendingSend::new(destination.clone(), message);
        send::send_message(&self.engine, self.session, pending)
    }

    fn open_consumer(&self, source: &Destination, options: &ConsumerOptions) -> Result<ConsumerId> {
        consumers::open_consumer(&self.engine, self.session, source, options)
    }

    fn receive(
        &self,
        id: ConsumerId,
        mode: ReceiveMode,
        waker: Option<&Waker>,
    ) -> Result<Option<Delivery>> {
        receive::receive_message(&self.engine, self.session, id, mode, waker)
    }

    fn prefetch_message(
        &self,
        id: ConsumerId,
        credit: Credit,
        waker: &Waker,
    ) -> Result<Option<Delivery>> {
        receive::prefetch_message(&self.engine, self.session, id, credit, waker)
    }

    fn stop_waiting(&self, id: ConsumerId) {
        consumers::stop_waiting(&mut self.engine.lock_state_unchecked(), self.session, id);
    }

    fn close_consumer(&self, id: ConsumerId) {
        consumers::close_consumer(&mut self.engine.lock_state_unchecked(), self.session, id);
    }

    fn acknowledge(&self, tags: &[DeliveryTag], mode: AcknowledgeMode) -> Result<()> {
        acknowledge::acknowledge_tags(&self.engine, self.session, tags, mode)
    }

    fn list_unacknowledged(&self, tags: RangeInclusive<DeliveryTag>) -> Result<Vec<DeliveryTag>> {
        let (mut state, SessionRef { id, connection }) = (self.engine.lock_state()?, self.session);
        Ok(state.connections.get_mut(connection)?.held.list_tags(id, tags))
    }

    fn release(&self, tags: &[DeliveryTag], disposition: Disposition) -> Result<()> {
        acknowledge::release_tags(&self.engine, self.session, tags, disposition)
    }

    fn close(&self) {
        let Ok(mut state) = self.engine.lock_state() else { return };
        let actions = PostCommitActions::from_batch(close::close_session(&mut state, self.session));
        // A lazy acknowledgement that fails to sync causes a redelivery, which that mode permits.
        let _ = finish_operation(state, actions);
    }
}
