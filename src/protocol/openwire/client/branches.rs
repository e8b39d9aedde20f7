//! The table of the XA branches that this process runs at one broker.
//!
//! OpenWire cannot express join, suspend, `TMFAIL` or a timeout, and the brokers validate few
//! transitions. So the client runs the XA state machine itself, and every connection to a broker
//! shares one table.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};

use super::*;
use crate::backend::Disposition;
use crate::limits::BRANCHES;
use crate::sys::process_local::ProcessLocal;
use crate::xa::{self, Action, Associations, BranchState, RollbackCause, XaCall, XaResult, Xid};

/// The minimum table size at which `start` prunes the branches that other processes have completed.
const MIN_PRUNED_SIZE: usize = 64;

static TABLES: ProcessLocal<Mutex<HashMap<Arc<str>, Weak<BranchTable>>>> = ProcessLocal::new();

/// Identifies a session within the process, by two serial numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct SessionKey {
    pub connection: u64,
    pub session: u64,
}

#[derive(Default)]
pub(super) struct BranchTable {
    branches: Mutex<HashMap<Xid, Branch>>,
    /// Notified when a branch leaves [`BranchData::Claimed`].
    claim_released: Condvar,
    /// The size of the table after it was last pruned.
    pruned_size: AtomicUsize,
}

struct Branch {
    data: BranchData,
    associations: Associations<SessionKey>,
    /// When an unprepared branch times out, or a rollback-only branch may be removed.
    deadline: Option<Instant>,
}

enum BranchData {
    Unprepared(Transaction),
    RollbackOnly(RollbackCause),
    Prepared(PreparedBranch),
    /// A completion call has taken the data and is waiting for the broker.
    Claimed,
}

/// A branch that this process prepared, with the messages that it received.
pub(super) struct PreparedBranch {
    pub transaction: Transaction,
    /// Whether a commit may have reached a broker.
    pub was_commit_sent: bool,
    /// Generated after the broker's response to the prepare.
    pub serial_number: u64,
}

/// The result of [`BranchTable::claim_branch`].
pub(super) enum Claim {
    /// The table does not have the branch, but the broker may.
    Unknown,
    /// The call has succeeded without a command to the broker.
    Finished,
    /// With this variant and the next, the caller must call [`BranchTable::release_claim`].
    Idle(Transaction),
    Prepared(PreparedBranch),
}

impl BranchTable {
    /// Returns the table that this process uses for `broker_id`.
    pub fn get_or_create(broker_id: &Arc<str>) -> Arc<Self> {
        let mut tables = TABLES.get().lock();
        tables.retain(|_, table| table.strong_count() > 0);
        let table = tables.get(broker_id).and_then(Weak::upgrade).unwrap_or_default();
        tables.insert(broker_id.clone(), Arc::downgrade(&table));
        table
    }

    /// Locks the table once `xid` is not claimed, and applies that branch's timeout.
    fn lock_branch(&self, xid: &Xid) -> MutexGuard<'_, HashMap<Xid, Branch>> {
        let mut branches = self.branches.lock();
        while let Some(branch) = branches.get_mut(xid) {
            if !matches!(branch.data, BranchData::Claimed) {
                branch.roll_back_if_expired(Instant::now());
                break;
            }
            self.claim_released.wait(&mut branches);
        }
        branches
    }

    /// Applies a `start` or `end` call of `session`. `timeout` applies to a new branch.
    pub fn apply_session_call(
        &self,
        xid: &Xid,
        session: SessionKey,
        call: XaCall,
        timeout: Duration,
    ) -> XaResult<()> {
        let mut branches = self.lock_branch(xid);
        let branch = branches.get(xid);
        let association = branch.and_then(|branch| branch.associations.get(session));
        let transition =
            xa::compute_transition(xid, branch.map(Branch::get_state), association, call);
        if transition.action == Action::Create {
            xa::check_branch_limit(xid, branches.len())?;
            let data = BranchData::Unprepared(Transaction::default());
            let deadline = Instant::now().checked_add(timeout);
            branches
                .insert(xid.clone(), Branch { data, associations: Associations::new(), deadline });
        }
        if let Some(branch) = branches.get_mut(xid) {
            if transition.action == Action::MarkRollbackOnly {
                branch.mark_rollback_only(RollbackCause::Failed);
            }
            branch.associations.set_association(session, transition.association);
            if branch.is_removable() {
                branches.remove(xid);
            }
        }
        transition.result
    }

    /// Runs `operation`, which must not block, on the transaction of a branch that can commit.
    pub fn run_in_branch<T>(
        &self,
        xid: &Xid,
        operation: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        let cause = match self.lock_branch(xid).get_mut(xid).map(|branch| &mut branch.data) {
            Some(BranchData::Unprepared(transaction)) => return operation(transaction),
            Some(BranchData::RollbackOnly(cause)) => *cause,
            _ => RollbackCause::RolledBack,
        };
        Err(ErrorKind::RolledBack.because(cause.to_error(xid).to_string()))
    }

    /// Applies the local part of a prepare, commit or rollback `call`.
    pub fn claim_branch(&self, xid: &Xid, call: XaCall) -> XaResult<Claim> {
        let mut branches = self.lock_branch(xid);
        let Some(branch) = branches.get_mut(xid) else {
            return Ok(Claim::Unknown);
        };
        let transition = xa::compute_transition(xid, Some(branch.get_state()), None, call);
        match transition.action {
            Action::None => {}
            Action::Discard => {
                branch.mark_rollback_only(RollbackCause::RolledBack);
                branch.deadline = Some(Instant::now());
                if branch.is_removable() {
                    branches.remove(xid);
                }
            }
            _ => match mem::replace(&mut branch.data, BranchData::Claimed) {
                BranchData::Unprepared(transaction) => return Ok(Claim::Idle(transaction)),
                BranchData::Prepared(prepared) => return Ok(Claim::Prepared(prepared)),
                _ => unreachable!("{call:?} requires an idle or prepared branch"),
            },
        }
        transition.result.map(|()| Claim::Finished)
    }

    /// Stores `prepared` as the data of the claimed branch `xid`; `None` removes the branch.
    pub fn release_claim(&self, xid: &Xid, prepared: Option<PreparedBranch>) {
        let mut branches = self.branches.lock();
        match (prepared, branches.get_mut(xid)) {
            (Some(prepared), Some(branch)) => branch.data = BranchData::Prepared(prepared),
            _ => drop(branches.remove(xid)),
        }
        self.claim_released.notify_all();
    }

    /// Lists the in-doubt branches of `broker`, and prunes those that another process completed.
    pub fn recover_branches(&self, broker: &BrokerConnection) -> Result<Vec<Xid>> {
        let request_number = generate_serial_number();
        let xids = broker.list_in_doubt()?;
        let in_doubt = HashSet::from_iter(&xids);
        let is_completed = |xid: &Xid, prepared: &PreparedBranch| {
            let origin = prepared.transaction.get_broker();
            prepared.serial_number < request_number
                && origin.is_some_and(|origin| origin.broker_id == broker.broker_id)
                && !in_doubt.contains(xid)
        };
        let mut branches = self.branches.lock();
        let completed = Vec::from_iter(branches.extract_if(|xid, branch| {
            matches!(&branch.data, BranchData::Prepared(prepared) if is_completed(xid, prepared))
        }));
        self.pruned_size.store(branches.len(), Ordering::Relaxed);
        drop(branches);
        for (_, branch) in completed {
            if let BranchData::Prepared(prepared) = branch.data {
                prepared.transaction.complete_deliveries(DeliveryOutcome::Unknown);
            }
        }
        Ok(xids)
    }

    /// Returns whether the table is full, or has doubled since `recover_branches` last pruned it.
    pub fn is_pruning_due(&self) -> bool {
        let limit = 2 * self.pruned_size.load(Ordering::Relaxed);
        self.branches.lock().len() >= limit.clamp(MIN_PRUNED_SIZE, BRANCHES)
    }

    /// Rolls back the timed-out and disconnected branches, and removes those past their retention.
    pub fn expire_branches(&self) {
        let now = Instant::now();
        self.branches.lock().retain(|_, branch| {
            branch.roll_back_if_expired(now);
            !branch.is_removable()
        });
    }

    /// Ends the associations of the closing `connection`, and rolls back each unprepared branch
    /// that had such an association or has work on `broker`.
    pub fn remove_connection(&self, connection: u64, broker: &Arc<BrokerConnection>) {
        for branch in self.branches.lock().values_mut() {
            if let BranchData::Unprepared(transaction) = &branch.data
                && (transaction.has_work_on(broker)
                    || branch.associations.iter().any(|(key, _)| key.connection == connection))
            {
                branch.mark_rollback_only(RollbackCause::Disconnected);
            }
            branch.associations.retain(|key| key.connection != connection);
        }
    }
}

impl Branch {
    fn get_state(&self) -> BranchState {
        match self.data {
            BranchData::Unprepared(_) => self.associations.get_branch_state(),
            BranchData::RollbackOnly(cause) => BranchState::RollbackOnly(cause),
            BranchData::Prepared(_) => BranchState::Prepared,
            BranchData::Claimed => unreachable!("`lock_branch` waits until the claim is released"),
        }
    }

    fn roll_back_if_expired(&mut self, now: Instant) {
        let BranchData::Unprepared(transaction) = &self.data else {
            return;
        };
        if transaction.check_connections().is_err() {
            self.mark_rollback_only(RollbackCause::Disconnected);
        } else if self.deadline.is_some_and(|deadline| deadline <= now) {
            self.mark_rollback_only(RollbackCause::TimedOut);
        }
    }

    /// Releases the received messages of an unprepared branch. Does nothing in any other state.
    fn mark_rollback_only(&mut self, cause: RollbackCause) {
        if let BranchData::Unprepared(transaction) = &mut self.data {
            transaction.apply_outcome(DeliveryOutcome::Released(Disposition::Failed));
            self.data = BranchData::RollbackOnly(cause);
            self.deadline = Instant::now().checked_add(xa::ROLLBACK_ONLY_RETENTION);
        }
    }

    fn is_removable(&self) -> bool {
        matches!(self.data, BranchData::RollbackOnly(_))
            && self.associations.is_empty()
            && self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }
}
