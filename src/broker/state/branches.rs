//! The table of XA branches. `xa::compute_transition` decides which changes are allowed.

use std::collections::BTreeSet;
use std::mem;

use foldhash::HashMap;

use super::{ConnectionId, SessionRef, Transaction};
use crate::error::{ErrorKind, Result};
use crate::journal::{Location, Position};
use crate::xa::{
    Association, Associations, BranchState, Outcome, ROLLBACK_ONLY_RETENTION, RollbackCause, Xid,
};

const RETENTION_MS: u64 = ROLLBACK_ONLY_RETENTION.as_millis() as u64;

#[derive(Default)]
pub struct BranchTable {
    by_xid: HashMap<Xid, Branch>,
    /// The associations of each connection's sessions.
    by_connection: HashMap<ConnectionId, BTreeSet<(SessionRef, Xid)>>,
    /// A lower bound of the branches' deadlines.
    next_deadline_ms: u64,
    /// The sum of `BranchData::compute_prepared_bytes` over all branches.
    prepared_bytes: u64,
}

pub struct Branch {
    pub data: BranchData,
    pub associations: Associations<SessionRef>,
}

/// `deadline_ms` is on the monotonic clock. `position` is that of the record that stores the state.
pub enum BranchData {
    /// Active, suspended or idle, depending on the associations.
    Open { transaction: Transaction, deadline_ms: u64 },
    /// If `is_completed`, the branch is removed when its last association ends.
    RollbackOnly { cause: RollbackCause, is_completed: bool, deadline_ms: u64 },
    /// In doubt until the transaction manager completes it.
    Prepared { transaction: Transaction, prepared_at_ms: u64, position: Position },
    /// Completed by an operator, and retained until the transaction manager forgets it.
    HeuristicallyCompleted { outcome: Outcome, prepared_at_ms: u64, position: Position },
}

use BranchData::*;

impl BranchData {
    pub fn get_transaction(&self) -> Option<&Transaction> {
        let (Open { transaction, .. } | Prepared { transaction, .. }) = self else { return None };
        Some(transaction)
    }

    /// Returns the position of the branch's record, or `Position::MAX` if it is not in the log.
    pub fn get_pinned_position(&self) -> Position {
        match *self {
            Prepared { position, .. } | HeuristicallyCompleted { position, .. } => position,
            _ => Position::MAX,
        }
    }

    pub fn get_prepared_at_ms(&self) -> Option<u64> {
        match *self {
            Prepared { prepared_at_ms, .. } => Some(prepared_at_ms),
            HeuristicallyCompleted { prepared_at_ms, .. } => Some(prepared_at_ms),
            _ => None,
        }
    }

    /// Returns when the branch times out or is discarded; `u64::MAX` if it is in the log.
    fn get_deadline_ms(&self) -> u64 {
        match *self {
            Open { deadline_ms, .. } | RollbackOnly { deadline_ms, .. } => deadline_ms,
            _ => u64::MAX,
        }
    }

    /// Returns the size of the messages that a prepare has written to the log.
    fn compute_prepared_bytes(&self) -> u64 {
        let Prepared { transaction, .. } = self else { return 0 };
        let locations = transaction.sends.iter().filter_map(|send| send.prepared_location);
        locations.map(|location| u64::from(location.size_bytes)).sum()
    }
}

impl Branch {
    pub fn get_state(&self) -> BranchState {
        match self.data {
            Open { .. } => self.associations.get_branch_state(),
            RollbackOnly { cause, .. } => BranchState::RollbackOnly(cause),
            Prepared { .. } => BranchState::Prepared,
            HeuristicallyCompleted { outcome, .. } => BranchState::HeuristicallyCompleted(outcome),
        }
    }
}

impl BranchTable {
    pub fn len(&self) -> usize {
        self.by_xid.len()
    }

    pub fn prepared_bytes(&self) -> u64 {
        self.prepared_bytes
    }

    pub fn get(&self, xid: &Xid) -> Option<&Branch> {
        self.by_xid.get(xid)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Xid, &BranchData)> {
        self.by_xid.iter().map(|(xid, branch)| (xid, &branch.data))
    }

    /// Returns the ids of the branches that satisfy `predicate`, sorted for determinism.
    pub fn list_xids(&self, predicate: impl Fn(&BranchData) -> bool) -> Vec<Xid> {
        let matching = self.iter().filter(|(_, data)| predicate(data));
        let mut xids = Vec::from_iter(matching.map(|(xid, _)| xid.clone()));
        xids.sort_unstable();
        xids
    }

    /// Returns the transaction of an open or prepared branch.
    pub fn get_transaction_mut(&mut self, xid: &Xid) -> Option<&mut Transaction> {
        match &mut self.by_xid.get_mut(xid)?.data {
            Open { transaction, .. } | Prepared { transaction, .. } => Some(transaction),
            _ => None,
        }
    }

    /// Returns the transaction of branch `xid`, or a `RolledBack` error if the branch is not open.
    pub fn get_open_transaction(&mut self, xid: &Xid) -> Result<&mut Transaction> {
        let cause = match self.by_xid.get_mut(xid).map(|branch| &mut branch.data) {
            Some(Open { transaction, .. }) => return Ok(transaction),
            Some(RollbackOnly { cause, .. }) => *cause,
            _ => RollbackCause::RolledBack,
        };
        Err(ErrorKind::RolledBack.because(cause.to_error(xid).to_string()))
    }

    /// Inserts a branch without associations. A branch that it replaces must have none.
    pub fn insert(&mut self, xid: Xid, data: BranchData) {
        self.next_deadline_ms = self.next_deadline_ms.min(data.get_deadline_ms());
        self.prepared_bytes += data.compute_prepared_bytes();
        let replaced = self.by_xid.insert(xid, Branch { data, associations: Associations::new() });
        self.prepared_bytes -= replaced.map_or(0, |branch| branch.data.compute_prepared_bytes());
    }

    /// Removes branch `xid`, which must have no associations.
    pub fn remove(&mut self, xid: &Xid) -> Option<BranchData> {
        let data = self.by_xid.remove(xid)?.data;
        self.prepared_bytes -= data.compute_prepared_bytes();
        Some(data)
    }

    /// Marks branch `xid` as prepared by the record at `position`, whose `blobs` hold its durable
    /// sends in order. A branch that does not exist is created with an empty transaction.
    pub fn mark_prepared(
        &mut self,
        xid: &Xid,
        prepared_at_ms: u64,
        position: Position,
        blobs: &[Location],
    ) {
        let mut transaction = match self.remove(xid) {
            Some(Open { transaction, .. } | Prepared { transaction, .. }) => transaction,
            _ => Transaction::default(),
        };
        let sends = transaction.sends.iter_mut().filter(|send| send.is_durable());
        sends.zip(blobs).for_each(|(send, location)| send.prepared_location = Some(*location));
        self.insert(xid.clone(), Prepared { transaction, prepared_at_ms, position });
    }

    /// Marks branch `xid` as rollback-only if it is open, and returns its transaction.
    pub fn mark_rollback_only(
        &mut self,
        xid: &Xid,
        cause: RollbackCause,
        now_ms: u64,
    ) -> Option<Transaction> {
        let data = &mut self.by_xid.get_mut(xid)?.data;
        let Open { transaction, .. } = data else { return None };
        let (transaction, deadline_ms) = (mem::take(transaction), now_ms + RETENTION_MS);
        *data = RollbackOnly { cause, is_completed: false, deadline_ms };
        self.next_deadline_ms = self.next_deadline_ms.min(deadline_ms);
        Some(transaction)
    }

    /// Removes the rollback-only branch `xid` once it has no associations. Until then it remains,
    /// so that its sessions fail instead of working outside a transaction.
    pub fn discard_branch(&mut self, xid: &Xid) {
        let branch = self.by_xid.get_mut(xid);
        if let Some(Branch { data: RollbackOnly { is_completed, .. }, associations }) = branch {
            *is_completed = true;
            if associations.is_empty() {
                self.by_xid.remove(xid);
            }
        }
    }

    /// Replaces the association of `session` with branch `xid`; `None` ends it.
    pub fn set_association(&mut self, xid: &Xid, session: SessionRef, new: Option<Association>) {
        let Some(branch) = self.by_xid.get_mut(xid) else { return };
        branch.associations.set_association(session, new);
        let key = (session, xid.clone());
        if new.is_some() {
            self.by_connection.entry(session.connection).or_default().insert(key);
        } else if let Some(index) = self.by_connection.get_mut(&session.connection) {
            index.remove(&key);
        }
        if matches!(branch.data, RollbackOnly { is_completed: true, .. }) {
            self.discard_branch(xid);
        }
    }

    /// Removes and returns the index of the associations of connection `id`.
    pub fn take_associations(&mut self, id: ConnectionId) -> BTreeSet<(SessionRef, Xid)> {
        self.by_connection.remove(&id).unwrap_or_default()
    }

    /// Returns the open branches whose deadline is at or before `now_ms`. Removes the rollback-only
    /// branches that are due, except those with an active session that satisfies `is_open`.
    pub fn process_deadlines(
        &mut self,
        now_ms: u64,
        is_open: impl Fn(SessionRef) -> bool,
    ) -> Vec<Xid> {
        if now_ms < self.next_deadline_ms {
            return Vec::new();
        }
        let mut timed_out = Vec::new();
        for xid in self.list_xids(|data| data.get_deadline_ms() <= now_ms) {
            let Some(Branch { data: RollbackOnly { deadline_ms, .. }, associations }) =
                self.by_xid.get_mut(&xid)
            else {
                timed_out.push(xid);
                continue;
            };
            let is_active = |(session, state)| state == Association::Active && is_open(session);
            if associations.iter().any(is_active) {
                *deadline_ms = now_ms + RETENTION_MS;
                continue;
            }
            for (session, _) in associations.clone().iter() {
                self.set_association(&xid, session, None);
            }
            self.by_xid.remove(&xid);
        }
        let deadlines = self.iter().map(|(_, data)| data.get_deadline_ms());
        self.next_deadline_ms = deadlines.filter(|ms| *ms > now_ms).min().unwrap_or(u64::MAX);
        timed_out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timed_out_branch_is_removed_with_its_last_association() {
        let (mut branches, xid) = (BranchTable::default(), Xid::new(1, b"a", b"").unwrap());
        let session = SessionRef { id: 2, connection: ConnectionId(1) };
        branches.insert(xid.clone(), Open { transaction: Transaction::default(), deadline_ms: 10 });
        branches.set_association(&xid, session, Some(Association::Active));
        assert_eq!([9, 10].map(|ms| branches.process_deadlines(ms, |_| true).len()), [0, 1]);
        branches.mark_rollback_only(&xid, RollbackCause::TimedOut, 10).unwrap();
        branches.discard_branch(&xid);
        assert_eq!(branches.len(), 1);
        branches.set_association(&xid, session, None);
        assert_eq!((branches.len(), branches.take_associations(session.connection).len()), (0, 0));
    }
}
