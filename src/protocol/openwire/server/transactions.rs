//! The open transactions of one connection, by OpenWire transaction id.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::consumer::AckedDeliveries;
use super::output::CommandResult;
use crate::backend::{AcknowledgeMode, Backend, Disposition, SessionBackend};
use crate::error::{Error, ErrorKind, Result};
use crate::protocol::openwire::codec::*;
use crate::server::transaction::*;
use crate::xa::{Outcome, Phases, XaCall, XaCode, XaResult};

/// The maximum number of branches in a response to `Recover`, which an OpenWire array can hold.
const MAX_RECOVERED: usize = 32_000;

pub(super) struct TransactionTable {
    by_id: HashMap<TransactionId, Transaction>,
    pub context: Arc<TransactionContext>,
}

/// A step other than `Begin` and `End`, which may block on disk I/O.
pub(super) struct Completion {
    context: Arc<TransactionContext>,
    info: TransactionInfo,
    local_transaction: Option<Transaction>,
}

impl TransactionTable {
    pub fn new(backend: Arc<dyn Backend>, is_failover_client: bool, xa_timeout: Duration) -> Self {
        let context = TransactionContext::new(backend, is_failover_client, xa_timeout).into();
        Self { by_id: HashMap::default(), context }
    }

    /// Runs `operation` in transaction `id`; see [`Transaction::run_operation`].
    pub fn run_operation(
        &mut self,
        id: &TransactionId,
        is_synchronous: bool,
        operation: impl FnOnce(&dyn SessionBackend) -> Result<()>,
    ) -> Result<()> {
        let transaction = self.by_id.get_mut(id).ok_or_else(|| create_not_open_error(Some(id)))?;
        transaction.run_operation(is_synchronous, operation)
    }

    pub fn acknowledge_deliveries(
        &mut self,
        id: &TransactionId,
        is_synchronous: bool,
        deliveries: Result<Option<AckedDeliveries>>,
    ) -> Result<()> {
        let is_end_failing = self.by_id.get_mut(id).is_none_or(|transaction| {
            transaction.has_receives = true;
            transaction.is_end_failing()
        });
        // After a failed `End`, the client would acknowledge these messages in its next branch.
        if let (TransactionId::Xa(_), true, Ok(Some(acked))) = (id, is_end_failing, &deliveries) {
            acked.session.release(&acked.tags, Disposition::Failed)?;
        }
        self.run_operation(id, is_synchronous, |session| match deliveries? {
            Some(acked) => session.acknowledge(&acked.tags, AcknowledgeMode::Provisional),
            None => Ok(()),
        })
    }

    /// Executes a `Begin` or `End` step. Returns any other step for the caller to execute.
    pub fn handle_step(&mut self, info: TransactionInfo) -> XaResult<Option<Completion>> {
        let mut local_transaction = None;
        match (info.step, &info.transaction_id) {
            (TransactionStep::Begin, Some(id)) => {
                return self.begin_transaction(id, info.header.response_required).map(|()| None);
            }
            (TransactionStep::End, Some(id @ TransactionId::Xa(branch))) => {
                return self.end_branch(id, branch).map(|()| None);
            }
            (TransactionStep::Rollback, Some(id @ TransactionId::Xa(_))) => {
                if let Some(transaction) = self.by_id.get_mut(id) {
                    transaction.abort();
                }
            }
            (_, Some(id @ TransactionId::Local(_))) => {
                local_transaction = self.by_id.remove(id);
            }
            _ => {}
        }
        Ok(Some(Completion { context: self.context.clone(), info, local_transaction }))
    }

    fn begin_transaction(&mut self, id: &TransactionId, is_synchronous: bool) -> XaResult<()> {
        if let Some(transaction) = self.by_id.get_mut(id) {
            transaction.association_count = transaction.association_count.saturating_add(1);
            return Ok(());
        }
        if self.by_id.len() == MAX_TRANSACTIONS {
            self.by_id.retain(|_, transaction| !transaction.is_aborted);
        }
        if self.by_id.len() == MAX_TRANSACTIONS {
            return Err(XaCode::RolledBackTransient.because(format!(
                "the limit of {MAX_TRANSACTIONS} open transactions per connection is reached"
            )));
        }
        // OpenWire does not distinguish between starting, joining and resuming a branch.
        let xid = match id {
            TransactionId::Local(_) => Ok(None),
            TransactionId::Xa(branch) => branch.to_xid().map(Some),
        };
        let transaction = match xid.and_then(|xid| self.context.begin_transaction(xid)) {
            Err(error) if is_synchronous => return Err(error),
            result => result.unwrap_or_else(Transaction::from_failure),
        };
        self.by_id.insert(id.clone(), transaction);
        Ok(())
    }

    fn end_branch(&mut self, id: &TransactionId, branch: &XaTransactionId) -> XaResult<()> {
        if let Some(transaction) = self.by_id.get_mut(id).filter(|it| it.association_count > 1) {
            transaction.association_count -= 1;
            return Ok(());
        }
        let transaction = self.by_id.remove(id);
        let transaction = transaction.ok_or_else(|| {
            XaCode::NoSuchBranch.because(create_not_open_error(Some(id)).to_string())
        })?;
        self.context.end_branch(transaction, branch.to_xid()?)
    }

    pub fn is_open(&self, id: &TransactionId) -> bool {
        self.by_id.contains_key(id)
    }

    pub fn has_receives(&self, id: &TransactionId) -> bool {
        self.by_id.get(id).is_some_and(|transaction| transaction.has_receives)
    }

    /// Makes the replayed branch `id` rollback-only at its `End`. A prepared branch is unaffected.
    pub fn reject_replay(&mut self, id: &TransactionId) {
        if let Some(transaction) = self.by_id.get_mut(id) {
            let message = "the XA branch lost its connection, and its replay is rejected";
            transaction.record_failure(XaCode::RolledBackDisconnected, message);
        }
    }

    /// Rolls back the transactions that cannot be completed after this connection has closed.
    pub fn abort_all(&mut self) {
        self.by_id.drain().for_each(|(_, mut transaction)| transaction.abort());
        self.context.abort_replayable_branches();
    }
}

impl Completion {
    pub fn execute(self) -> CommandResult {
        use TransactionStep::*;
        let Self { context, info, local_transaction } = self;
        let (step, correlation_id) = (info.step, info.header.command_id);
        match (step, &info.transaction_id, local_transaction) {
            (Recover, ..) => {
                let xids = context.backend.xa_recover()?;
                let branches = Some(xids.iter().take(MAX_RECOVERED).map(Into::into).collect());
                let response = DataArrayResponse { correlation_id, branches, ..Default::default() };
                Ok(Some(response.into()))
            }
            (_, Some(TransactionId::Xa(branch)), _) => {
                let call = match step {
                    Prepare => XaCall::Prepare,
                    CommitOnePhase => XaCall::Commit(Phases::One),
                    CommitTwoPhase => XaCall::Commit(Phases::Two),
                    Rollback => XaCall::Rollback,
                    _ => XaCall::Forget,
                };
                let vote = context.complete_branch(&branch.to_xid()?, call)?;
                let response = IntegerResponse { correlation_id, ..Default::default() };
                Ok(vote.map(|vote| IntegerResponse { result: vote as i32, ..response }.into()))
            }
            (_, _, Some(mut transaction)) => {
                if !matches!(step, CommitOnePhase | Rollback) {
                    let message = format!("step {step:?} is invalid for a local transaction");
                    transaction.record_failure(XaCode::RolledBackOther, &message);
                }
                let outcome = if step == Rollback { Outcome::Rollback } else { Outcome::Commit };
                Ok(context.end_transaction(transaction, outcome).map(|()| None)?)
            }
            (Rollback, _, None) => Ok(None),
            (_, id, None) => Err(create_not_open_error(id.as_ref()).into()),
        }
    }
}

fn create_not_open_error(id: Option<&TransactionId>) -> Error {
    let subject = match id {
        Some(TransactionId::Local(id)) => format!("local transaction {}", id.value),
        Some(TransactionId::Xa(id)) if let Ok(xid) = id.to_xid() => format!("XA branch {xid}"),
        _ => "a transaction without a valid id".into(),
    };
    ErrorKind::RolledBack.because(format!("{subject} is not open on this connection"))
}
