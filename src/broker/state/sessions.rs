//! The table of open sessions.

use foldhash::HashMap;

use super::{BranchTable, SessionRef, Transaction};
use crate::backend::{ConsumerId, TransactionState};
use crate::broker::format::{EntryRef, QueueId};
use crate::error::{ErrorKind, Result};
use crate::journal::BatchNumber;

#[derive(Default)]
pub struct SessionTable(HashMap<u64, SessionState>);

#[derive(Default)]
pub struct SessionState {
    pub transaction: TransactionState<Transaction>,
    pub consumers: HashMap<ConsumerId, QueueId>,
    /// The entries that were assigned to consumers that are now closed. They stay in flight until
    /// the session closes, so that they do not overtake its earlier, unreleased deliveries.
    pub undelivered: Vec<EntryRef>,
    /// The batch of the last automatic acknowledgement. The next delivery waits for its sync.
    pub automatic_ack_batch: BatchNumber,
    /// The batch of the last acknowledgement outside a transaction, which may not be durable yet.
    pub last_ack_batch: BatchNumber,
}

impl SessionTable {
    pub fn insert(&mut self, session: SessionRef) {
        self.0.insert(session.id, SessionState::default());
    }

    pub fn remove(&mut self, session: SessionRef) -> Option<SessionState> {
        self.0.remove(&session.id)
    }

    pub fn is_open(&self, session: SessionRef) -> bool {
        self.0.contains_key(&session.id)
    }

    pub fn iter_consumers(
        &self,
        session: SessionRef,
    ) -> impl Iterator<Item = (&ConsumerId, &QueueId)> {
        self.0.get(&session.id).into_iter().flat_map(|session| &session.consumers)
    }

    pub fn get_mut(&mut self, SessionRef { id, .. }: SessionRef) -> Result<&mut SessionState> {
        let error =
            || ErrorKind::Closed.because(format!("the session is closed (session id {id})"));
        self.0.get_mut(&id).ok_or_else(error)
    }

    pub fn get_consumer_queue(&mut self, session: SessionRef, id: ConsumerId) -> Result<QueueId> {
        self.get_mut(session)?.consumers.get(&id).copied().ok_or_else(|| {
            ErrorKind::Closed.because(format!("the consumer is closed (consumer id {})", id.0))
        })
    }

    /// Returns the local transaction of `session`, or the transaction of its entry in `branches`.
    pub fn get_transaction<'a>(
        &'a mut self,
        session: SessionRef,
        branches: &'a mut BranchTable,
    ) -> Result<Option<&'a mut Transaction>> {
        match &mut self.get_mut(session)?.transaction {
            TransactionState::Idle => Ok(None),
            TransactionState::Local(transaction) => Ok(Some(transaction)),
            TransactionState::Branch(xid) => branches.get_open_transaction(xid).map(Some),
        }
    }
}
