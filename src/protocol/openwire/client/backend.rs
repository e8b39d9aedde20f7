//! The `Backend` calls of a connection. Its XA calls involve both the branch table and the broker.

use std::sync::{Arc, Weak};
use std::task::Waker;

use super::*;
use crate::backend::{Administration, Backend, Browser, SessionBackend};
use crate::collections::prune_vec_if_full;
use crate::message::Destination;
use crate::protocol::openwire::codec::TransactionStep::{CommitTwoPhase, Forget, Rollback};
use crate::xa::{self, BranchState, Phases, Vote, XaCall, XaCode, XaError, XaResult, Xid};

/// The application's handle. Dropping it closes `connection`, which the monitor thread shares.
pub(super) struct RemoteBackend {
    pub connection: Arc<Connection>,
    pub sessions: Mutex<Vec<Weak<Session>>>,
}

impl RemoteBackend {
    /// Claims `xid` for `call`. A closed or failed connection returns `XAER_RMFAIL` in every state.
    fn claim_branch(&self, xid: &Xid, call: XaCall) -> XaResult<Claim> {
        self.connection.check_open()?;
        match (self.connection.branches.claim_branch(xid, call)?, call) {
            // Only the process that ran a branch can send its work, so these calls change nothing.
            (Claim::Unknown, XaCall::Prepare | XaCall::Commit(Phases::One)) => {
                let is_in_doubt = self.connection.wait_for_broker()?.list_in_doubt()?.contains(xid);
                let state = is_in_doubt.then_some(BranchState::Prepared);
                xa::compute_transition(xid, state, None, call).result.map(|()| Claim::Finished)
            }
            (claim, _) => Ok(claim),
        }
    }

    /// Sends `step` for a branch that this process prepared. Uses the broker connection that holds
    /// the branch's messages if that is still alive.
    fn complete_branch(
        &self,
        xid: &Xid,
        mut prepared: PreparedBranch,
        step: TransactionStep,
    ) -> XaResult<()> {
        let origin = prepared.transaction.get_broker().cloned();
        let live_origin = origin.clone().filter(|origin| origin.transport.is_alive());
        let broker = live_origin.map_or_else(|| self.connection.wait_for_broker(), Ok);
        let is_commit = step == CommitTwoPhase;
        let result = broker.map_err(XaError::from).and_then(|broker| {
            let is_other_store = origin.is_some_and(|origin| origin.broker_id != broker.broker_id);
            let result = send_outcome(&broker, xid, step);
            let is_unknown =
                result.as_ref().is_err_and(|error| error.code() == XaCode::NoSuchBranch);
            // A transaction manager would interpret `XAER_NOTA` as a completed commit.
            if is_unknown && is_commit && is_other_store && !prepared.was_commit_sent {
                return Err(XaCode::Unavailable.because(format!(
                    "branch {xid} was prepared at a broker whose store broker {:?} does not share",
                    broker.broker_id
                )));
            }
            prepared.was_commit_sent |= is_commit;
            result
        });
        let outcome = match &result {
            Ok(()) if is_commit => DeliveryOutcome::Consumed,
            Ok(()) => DeliveryOutcome::RolledBack,
            Err(error) if error.code() != XaCode::Unavailable => DeliveryOutcome::Unknown,
            Err(_) => {
                self.connection.branches.release_claim(xid, Some(prepared));
                return result;
            }
        };
        prepared.transaction.complete_deliveries(outcome);
        self.connection.branches.release_claim(xid, None);
        result
    }
}

impl Backend for RemoteBackend {
    fn get_resource_manager_id(&self) -> &str {
        &self.connection.resource_manager
    }

    fn set_client_id(&self, client_id: &str) -> Result<()> {
        self.connection.set_client_id(client_id)
    }

    fn open_session(&self) -> Result<Arc<dyn SessionBackend>> {
        self.connection.check_open()?;
        let session = Arc::new(Session::new(self.connection.clone()));
        let mut sessions = self.sessions.lock();
        prune_vec_if_full(&mut sessions, |session| session.strong_count() > 0);
        sessions.push(Arc::downgrade(&session));
        Ok(session)
    }

    fn generate_temporary_name(&self) -> String {
        format!("{}:{}", self.connection.get_last_broker().id.value, generate_serial_number())
    }

    fn create_temporary(&self, destination: &Destination) -> Result<()> {
        self.connection.wait_for_broker()?.update_temporary(destination, DestinationStep::Add)
    }

    fn delete_temporary(&self, destination: &Destination) -> Result<()> {
        let broker = self.connection.wait_for_broker()?;
        broker.check_owns_temporary(destination)?;
        if self.connection.state.lock().consumers.has_consumer(destination) {
            let message = format!("cannot delete {destination:?}: it has an open consumer");
            return Err(ErrorKind::InUse.because(message));
        }
        broker.update_temporary(destination, DestinationStep::Remove)
    }

    fn unsubscribe(&self, name: &str) -> Result<()> {
        let broker = self.connection.wait_for_broker()?;
        let response = broker.transport.execute_request(RemoveSubscriptionInfo {
            connection_id: Some(broker.id.clone()),
            subscription_name: Some(name.into()),
            client_id: Some(broker.client_id.clone()),
            ..RemoveSubscriptionInfo::default()
        });
        response.map(drop).map_err(|error| error.into_outcome_error("unsubscribe"))
    }

    fn browse(&self, queue: &Destination, selector: Option<&str>) -> Result<Browser> {
        let broker = self.connection.wait_for_broker()?;
        Ok(Browser::new(QueueBrowser::open(&broker, queue, selector)?))
    }

    fn xa_prepare(&self, xid: &Xid) -> XaResult<Vote> {
        let Claim::Idle(mut transaction) = self.claim_branch(xid, XaCall::Prepare)? else {
            return Ok(Vote::Prepared);
        };
        let vote = transaction.prepare(xid);
        let serial_number = generate_serial_number();
        let prepared = PreparedBranch { transaction, was_commit_sent: false, serial_number };
        let prepared = matches!(vote, Ok(Vote::Prepared)).then_some(prepared);
        self.connection.branches.release_claim(xid, prepared);
        vote
    }

    fn xa_commit(&self, xid: &Xid, phases: Phases) -> XaResult<()> {
        match self.claim_branch(xid, XaCall::Commit(phases))? {
            Claim::Idle(transaction) => {
                let result = transaction.commit();
                self.connection.branches.release_claim(xid, None);
                result.map_err(|error| match error.kind() {
                    ErrorKind::RolledBack => XaCode::RolledBackOther.because(error.to_string()),
                    _ => error.into(),
                })
            }
            Claim::Prepared(prepared) => self.complete_branch(xid, prepared, CommitTwoPhase),
            _ => send_outcome(&*self.connection.wait_for_broker()?, xid, CommitTwoPhase),
        }
    }

    fn xa_rollback(&self, xid: &Xid) -> XaResult<()> {
        match self.claim_branch(xid, XaCall::Rollback)? {
            Claim::Unknown => send_outcome(&*self.connection.wait_for_broker()?, xid, Rollback),
            Claim::Prepared(prepared) => self.complete_branch(xid, prepared, Rollback),
            _ => {
                self.connection.flush();
                Ok(())
            }
        }
    }

    fn xa_forget(&self, xid: &Xid) -> XaResult<()> {
        let broker = self.connection.wait_for_broker()?;
        // Classic stores no heuristic outcomes, and treats a forget as a rollback.
        if broker.dialect == Dialect::Artemis && broker.list_in_doubt()?.contains(xid) {
            match broker.execute_xa_step(xid, Forget) {
                Ok(_) => return Ok(()),
                Err(error) if !broker.transport.is_alive() => return Err(error.into()),
                Err(_) => {}
            }
        }
        let message = format!("branch {xid} has no heuristic outcome to forget");
        Err(XaCode::NoSuchBranch.because(message))
    }

    fn xa_recover(&self) -> XaResult<Vec<Xid>> {
        Ok(self.connection.branches.recover_branches(&*self.connection.wait_for_broker()?)?)
    }

    fn as_administration(&self) -> Result<&dyn Administration> {
        let message = "OpenWire has no administration commands; use the broker's own console";
        Err(ErrorKind::Unsupported.because(message))
    }

    fn set_delivering(&self, delivering: bool) {
        self.connection.set_delivering(delivering);
    }

    fn poll_failure(&self, waker: &Waker) -> Result<()> {
        self.connection.state.lock().failure_waker = Some(waker.clone());
        self.connection.check_open()
    }

    fn close(&self) {
        let sessions = std::mem::take(&mut *self.sessions.lock());
        sessions.iter().filter_map(Weak::upgrade).for_each(|session| session.close());
        self.connection.close();
    }
}

impl Drop for RemoteBackend {
    fn drop(&mut self) {
        self.close();
    }
}

/// Sends the commit or rollback `step` of the prepared branch `xid`.
fn send_outcome(broker: &BrokerConnection, xid: &Xid, step: TransactionStep) -> XaResult<()> {
    let Err(error) = broker.execute_xa_step(xid, step) else {
        return Ok(());
    };
    // Artemis lists a heuristically completed branch as in doubt, but does not report the outcome.
    if broker.dialect == Dialect::Artemis
        && error.get_xa_code() == XaCode::NoSuchBranch
        && broker.list_in_doubt()?.contains(xid)
    {
        let message = format!("branch {xid} was heuristically completed, with an unknown outcome");
        return Err(XaCode::HeuristicHazard.because(message));
    }
    Err(error.into())
}
