//! The transactions of a client that pipelines their operations, each on its own backend session.
//!
//! The client does not wait for the begin, sends and acknowledgements of a transaction. So the
//! first failure is recorded, later operations are skipped, and the commit or prepare reports it.
//!
//! `end_branch` must not report a rollback. After a failed end, ActiveMQ's client never redelivers
//! the branch's messages, and its next transaction acknowledges those messages too.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::backend::{Backend, SessionBackend};
use crate::collections::prune_map_if_full;
use crate::error::{Error, ErrorKind, Result};
use crate::sys::sync::Mutex;
use crate::xa::{End, Outcome, Phases, Start, Vote, XaCall, XaCode, XaError, XaResult, Xid};

/// The maximum number of open transactions per connection.
pub const MAX_TRANSACTIONS: usize = 10_000;
const MAX_IDLE_SESSIONS: usize = 64;

type Session = Arc<dyn SessionBackend>;

/// A local transaction, or the association with an XA branch. `failure` is set if `session` is not.
#[derive(Default)]
pub struct Transaction {
    /// `None` if the transaction failed to begin, or was aborted.
    session: Option<Session>,
    /// `None` for a local transaction.
    xid: Option<Xid>,
    failure: Option<XaError>,
    /// The number of the client's sessions that are associated with the transaction.
    pub association_count: u32,
    pub has_receives: bool,
    /// Whether the branch was rolled back before its end, which the client may never send.
    pub is_aborted: bool,
}

impl Transaction {
    /// Creates a transaction whose begin failed with `error`.
    pub fn from_failure(error: XaError) -> Self {
        Self { failure: Some(error), association_count: 1, ..Self::default() }
    }

    /// Runs `operation` on the transaction's session. Unless `is_synchronous`, meaning that the
    /// client waits for the result, an error is recorded for the commit instead of returned.
    pub fn run_operation(
        &mut self,
        is_synchronous: bool,
        operation: impl FnOnce(&dyn SessionBackend) -> Result<()>,
    ) -> Result<()> {
        let result = match &self.failure {
            Some(failure) => Err(create_rollback_error(failure)),
            None => operation(self.session.as_deref().expect("`session` or `failure` is set")),
        };
        if let (Err(error), false) = (&result, is_synchronous) {
            self.record_failure(XaCode::RolledBackOther, &error.to_string());
            return Ok(());
        }
        result
    }

    /// Makes the transaction fail with `code` and `message`, unless it has already failed.
    pub fn record_failure(&mut self, code: XaCode, message: &str) {
        self.failure.get_or_insert_with(|| code.because(message));
    }

    /// Returns whether `end_branch` is certain to return an error.
    pub fn is_end_failing(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| !is_rollback_only(failure))
    }

    /// Rolls back the transaction, and closes its session.
    pub fn abort(&mut self) {
        self.is_aborted = true;
        self.record_failure(XaCode::RolledBack, "the XA branch was rolled back before its end");
        if let Some(session) = self.session.take() {
            let _ = self.xid.as_ref().map(|xid| session.xa_end(xid, End::Fail));
            session.close();
        }
    }
}

/// The state that one connection's transactions share. Any thread may complete a transaction.
pub struct TransactionContext {
    pub backend: Arc<dyn Backend>,
    xa_timeout: Duration,
    idle_sessions: Mutex<Vec<Session>>,
    /// For a failover client: the branches that it has ended and may replay, with their end times.
    replayable: Option<Mutex<HashMap<Xid, Instant>>>,
    /// The causes, not yet reported to the client, of ended branches that are rollback-only.
    rollback_causes: Mutex<HashMap<Xid, XaError>>,
}

impl TransactionContext {
    pub fn new(backend: Arc<dyn Backend>, is_failover_client: bool, xa_timeout: Duration) -> Self {
        let (idle_sessions, rollback_causes) = Default::default();
        let replayable = is_failover_client.then(Mutex::default);
        Self { backend, xa_timeout, idle_sessions, replayable, rollback_causes }
    }

    /// Starts or joins branch `xid`, or begins a local transaction if `xid` is `None`.
    pub fn begin_transaction(&self, xid: Option<Xid>) -> XaResult<Transaction> {
        let idle_session = self.idle_sessions.lock().pop();
        let session = idle_session.map_or_else(|| self.backend.open_session(), Ok)?;
        let result = match &xid {
            None => session.begin().map_err(XaError::from),
            Some(xid) => match session.xa_start(xid, Start::New, self.xa_timeout) {
                Err(error) if error.code() == XaCode::Duplicate => {
                    session.xa_start(xid, Start::Join, self.xa_timeout)
                }
                result => result,
            },
        };
        result.inspect_err(|_| session.close())?;
        Ok(Transaction { session: Some(session), xid, association_count: 1, ..Default::default() })
    }

    /// Ends a local `transaction` with `outcome`. A commit after a failure rolls back and fails.
    pub fn end_transaction(&self, transaction: Transaction, outcome: Outcome) -> Result<()> {
        let Transaction { session, failure, .. } = transaction;
        if let Some(session) = session {
            let should_commit = outcome == Outcome::Commit && failure.is_none();
            let result = if should_commit { session.commit() } else { session.rollback() };
            self.recycle_session(session);
            result?;
        }
        match (outcome, failure) {
            (Outcome::Commit, Some(failure)) => Err(create_rollback_error(&failure)),
            _ => Ok(()),
        }
    }

    /// Ends the association of `transaction` with branch `xid`.
    pub fn end_branch(&self, transaction: Transaction, xid: Xid) -> XaResult<()> {
        let Transaction { session, mut failure, .. } = transaction;
        if let Some(session) = session {
            let end = if failure.is_some() { End::Fail } else { End::Success };
            failure = failure.or(session.xa_end(&xid, end).err());
            self.recycle_session(session);
            if let Some(mut replayable) = self.replayable.as_ref().map(Mutex::lock) {
                // A branch older than `xa_timeout` is prepared, complete or timed out.
                prune_map_if_full(&mut replayable, |ended| ended.elapsed() < self.xa_timeout);
                replayable.insert(xid.clone(), Instant::now());
            }
        }
        let Some(cause) = failure.take_if(|failure| is_rollback_only(failure)) else {
            return failure.map_or(Ok(()), Err);
        };
        log::warn!("XA branch {xid} is rollback-only: {cause}");
        let mut causes = self.rollback_causes.lock();
        // Causes accumulate only for branches that other connections have completed.
        if causes.len() == MAX_TRANSACTIONS {
            causes.clear();
        }
        causes.insert(xid, cause);
        Ok(())
    }

    /// Prepares, commits, rolls back or forgets branch `xid`. Returns the vote of a prepare.
    pub fn complete_branch(&self, xid: &Xid, call: XaCall) -> XaResult<Option<Vote>> {
        use XaCall::{Commit, Prepare, Rollback};
        let cause = self.rollback_causes.lock().remove(xid);
        let mut result = Ok(None);
        match (call, cause) {
            // The store lacks the cause, and perhaps the branch, yet a rollback must succeed.
            (Prepare | Commit(Phases::One) | Rollback, Some(cause)) => {
                match self.backend.xa_rollback(xid) {
                    Err(error) if error.code() != XaCode::NoSuchBranch => return Err(error),
                    _ if call != Rollback => result = Err(cause),
                    _ => {}
                }
            }
            (Prepare, _) => result = Ok(Some(self.backend.xa_prepare(xid)?)),
            (Commit(phases), _) => self.backend.xa_commit(xid, phases)?,
            (Rollback, _) => self.backend.xa_rollback(xid)?,
            _ => self.backend.xa_forget(xid)?,
        }
        self.replayable.iter().for_each(|replayable| _ = replayable.lock().remove(xid));
        result
    }

    /// Forgets the ended branches of a client that closes normally, and so will replay none.
    pub fn clear_replayable_branches(&self) {
        self.replayable.iter().for_each(|replayable| replayable.lock().clear());
    }

    /// Marks the ended branches of a failover client rollback-only, because it will replay them.
    pub fn abort_replayable_branches(&self) {
        if let Some(replayable) = &self.replayable
            && let Ok(session) = self.backend.open_session()
        {
            // The call fails, as intended, for a branch that is prepared or complete.
            replayable.lock().drain().for_each(|(xid, _)| _ = session.xa_end(&xid, End::Fail));
        }
    }

    fn recycle_session(&self, session: Session) {
        let mut idle_sessions = self.idle_sessions.lock();
        match idle_sessions.len() < MAX_IDLE_SESSIONS {
            true => idle_sessions.push(session),
            false => session.close(),
        }
    }
}

/// Returns whether `error` is an `XA_RB*` code other than `XA_RBTRANSIENT`, which xamq returns only
/// for a branch that never started.
fn is_rollback_only(error: &XaError) -> bool {
    error.code().is_rollback() && error.code() != XaCode::RolledBackTransient
}

fn create_rollback_error(cause: &XaError) -> Error {
    ErrorKind::RolledBack.because(format!("the transaction was rolled back: {cause}"))
}
