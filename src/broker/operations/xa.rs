//! Applies the transitions of the XA state machine to the branch table and the log.
//!
//! A branch changes state when its record is appended. A result that depends on such a change waits
//! until the record is durable, so no caller observes a state that a crash could undo.

use std::time::Duration;

use super::send::evaluate_topic_selectors;
use super::{Change, PostCommitActions, commit_change, finish_operation, requeue_entries};
use crate::backend::{Disposition, TransactionState};
use crate::broker::format::Operation;
use crate::broker::persistence::{Engine, LogWriter, StateGuard, WriteResult, write_with_retry};
use crate::broker::queue::LockOwner;
use crate::broker::state::{BranchData, BrokerState, SessionRef, Transaction};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::WriteClass;
use crate::xa::{
    Action, BranchState, End, Outcome, RollbackCause, Start, Transition, Vote, XaCall, XaCode,
    XaError, XaResult, Xid, check_branch_limit, compute_transition,
};

/// Associates `session` with branch `xid`. `timeout` applies if this creates the branch.
pub fn start_branch(
    state: &mut BrokerState,
    session: SessionRef,
    xid: &Xid,
    start: Start,
    timeout: Duration,
) -> XaResult<()> {
    state.sessions.get_mut(session)?.transaction.check_can_start_branch()?;
    let transition = find_transition(state, xid, Some(session), XaCall::Start(start));
    if transition.action == Action::Create {
        check_branch_limit(xid, state.branches.len())?;
        let timeout_ms = timeout.as_millis().try_into().unwrap_or(u64::MAX);
        let deadline_ms = state.clock.read_monotonic_ms().saturating_add(timeout_ms);
        let lock_owner = Some(LockOwner(state.allocate_id()));
        let transaction = Transaction { lock_owner, ..Transaction::default() };
        state.branches.insert(xid.clone(), BranchData::Open { transaction, deadline_ms });
    }
    state.branches.set_association(xid, session, transition.association);
    transition.result?;
    state.sessions.get_mut(session)?.transaction = TransactionState::Branch(xid.clone());
    Ok(())
}

/// Ends or suspends the association of `session`, which may be closed, with branch `xid`.
pub fn end_branch(engine: &Engine, session: SessionRef, xid: &Xid, end: End) -> XaResult<()> {
    let mut state = engine.lock_state()?;
    if let Ok(session) = state.sessions.get_mut(session) {
        session.transaction.leave_branch(xid);
    }
    let transition = find_transition(&mut state, xid, Some(session), XaCall::End(end));
    if transition.action == Action::MarkRollbackOnly {
        mark_rollback_only(&mut state, xid, RollbackCause::Failed);
    }
    state.branches.set_association(xid, session, transition.association);
    transition.result?;
    Ok(finish_operation(state, PostCommitActions::default())?)
}

/// Runs `call`, which needs no session, on branch `xid`. The vote is meaningful only for a prepare.
pub fn run_completion_call(engine: &Engine, xid: &Xid, call: XaCall) -> XaResult<Vote> {
    let mut state = engine.lock_state()?;
    evaluate_branch_selectors(&mut state, xid)?;
    let written = write_with_retry(&mut state, |state, log| {
        let Transition { action, result, .. } = find_transition(state, xid, None, call);
        let resolve = || Some(Operation::Resolve(xid.clone()));
        let actions = match action {
            Action::Prepare if state.branches.get_open_transaction(xid)?.is_empty() => {
                state.branches.remove(xid);
                return Ok((Ok(Vote::ReadOnly), PostCommitActions::default()));
            }
            Action::Prepare => {
                log.write_prepare_record(state, xid, state.clock.read_wall_ms(), WriteClass::Grow)?;
                PostCommitActions::from_metadata(state)
            }
            Action::Discard => {
                mark_rollback_only(state, xid, RollbackCause::RolledBack);
                state.branches.discard_branch(xid);
                PostCommitActions::default()
            }
            Action::CommitOnePhase => complete_branch(state, log, xid, Outcome::Commit, None)?,
            Action::Complete(outcome) => complete_branch(state, log, xid, outcome, resolve())?,
            Action::Forget => complete_branch(state, log, xid, Outcome::Rollback, resolve())?,
            Action::CompleteHeuristically(outcome) => {
                let data = &state.branches.get(xid).expect("branch `xid` exists").data;
                let prepared_at_ms = data.get_prepared_at_ms().expect("branch `xid` is prepared");
                let operation =
                    Operation::CompleteHeuristically { xid: xid.clone(), prepared_at_ms, outcome };
                let actions = complete_branch(state, log, xid, outcome, Some(operation))?;
                log::warn!("an operator forced branch {xid}: heuristic outcome {outcome:?}");
                actions
            }
            _ => PostCommitActions::from_metadata(state),
        };
        Ok((result.map(|()| Vote::Prepared), actions))
    });
    let (result, actions) = written.unwrap_or_else(|error| {
        (Err(handle_write_error(&mut state, xid, error)), PostCommitActions::default())
    });
    finish_operation(state, actions)?;
    result
}

/// Returns the ids of the prepared and the heuristically completed branches.
pub fn list_in_doubt_branches(engine: &Engine) -> XaResult<Vec<Xid>> {
    let state = engine.lock_state()?;
    let xids = state.branches.list_xids(|data| data.get_prepared_at_ms().is_some());
    let actions = PostCommitActions::from_metadata(&state);
    Ok(finish_operation(state, actions).map(|()| xids)?)
}

/// Requeues the receives of branch `xid` if it is open, and wakes its sessions' waiting consumers.
pub fn mark_rollback_only(state: &mut BrokerState, xid: &Xid, cause: RollbackCause) {
    let now_ms = state.clock.read_monotonic_ms();
    let Some(transaction) = state.branches.mark_rollback_only(xid, cause, now_ms) else { return };
    let branch = state.branches.get(xid);
    for (session, _) in branch.iter().flat_map(|branch| branch.associations.iter()) {
        for (&consumer, &queue) in state.sessions.iter_consumers(session) {
            state.wakeups.extend(state.queues[queue].consumers.take_waker(consumer));
        }
    }
    requeue_entries(state, &transaction.receives, Disposition::Failed)
}

/// Applies the timeout of branch `xid`, then returns the transition for `call` from `session`.
fn find_transition(
    state: &mut BrokerState,
    xid: &Xid,
    session: Option<SessionRef>,
    call: XaCall,
) -> Transition {
    let mut branch = state.branches.get(xid);
    if let Some(&BranchData::Open { deadline_ms, .. }) = branch.map(|branch| &branch.data)
        && deadline_ms <= state.clock.read_monotonic_ms()
    {
        mark_rollback_only(state, xid, RollbackCause::TimedOut);
        branch = state.branches.get(xid);
    }
    let association =
        branch.zip(session).and_then(|(branch, session)| branch.associations.get(session));
    compute_transition(xid, branch.map(|branch| branch.get_state()), association, call)
}

/// Removes branch `xid` and applies `outcome` to its transaction, in one record with `operation`.
fn complete_branch(
    state: &mut BrokerState,
    log: LogWriter<'_>,
    xid: &Xid,
    outcome: Outcome,
    operation: Option<Operation<'_>>,
) -> WriteResult<PostCommitActions> {
    let data = state.branches.remove(xid).expect("branch `xid` exists");
    let committed = data.get_transaction().filter(|_| outcome == Outcome::Commit);
    let mut change = committed.map(Change::from_transaction).unwrap_or_default();
    change.branch_operation = operation;
    let actions = match commit_change(state, log, &change) {
        Ok(actions) => actions,
        Err(error) => {
            state.branches.insert(xid.clone(), data);
            return Err(error);
        }
    };
    // A one-phase commit logs no branch operation, but `XAER_NOTA` must still wait for its batch.
    state.last_metadata_batch = state.last_metadata_batch.max(actions.batch);
    if let Some(transaction) = data.get_transaction().filter(|_| outcome == Outcome::Rollback) {
        requeue_entries(state, &transaction.receives, Disposition::Failed);
    }
    Ok(actions)
}

/// Handles the `error` of a failed append: rolls back branch `xid` if it is idle and the store is
/// running, and otherwise leaves the branch unchanged.
fn handle_write_error(state: &mut BrokerState, xid: &Xid, error: Error) -> XaError {
    if !matches!(error.kind(), ErrorKind::StoreFailed | ErrorKind::Closed)
        && state.branches.get(xid).is_some_and(|branch| branch.get_state() == BranchState::Idle)
        && let Some(BranchData::Open { transaction, .. }) = state.branches.remove(xid)
    {
        requeue_entries(state, &transaction.receives, Disposition::PossiblySeen);
        return XaCode::RolledBackOther.because(format!("branch {xid} was rolled back: {error}"));
    }
    error.into()
}

/// Runs [`evaluate_topic_selectors`] for branch `xid`, which may be completed concurrently.
fn evaluate_branch_selectors(state: &mut StateGuard<'_>, xid: &Xid) -> Result<()> {
    if let Some(original) = state.branches.get(xid).and_then(|branch| branch.data.get_transaction())
        && state.topics.has_unevaluated_selectors(&original.sends)
    {
        let (lock_owner, mut copies) = (original.lock_owner, original.sends.clone());
        evaluate_topic_selectors(state, &mut copies)?;
        let current = state.branches.get_transaction_mut(xid);
        if let Some(transaction) = current.filter(|current| current.lock_owner == lock_owner) {
            for (send, copy) in transaction.sends.iter_mut().zip(copies) {
                send.selector_results = copy.selector_results;
            }
        }
    }
    Ok(())
}
