//! The XA state machine, as a pure function. `docs/xa.md` has the same table in prose.
//!
//! The embedded broker and the OpenWire client each store their own branches. For every call they
//! derive a [`BranchState`], call [`compute_transition`] and apply the [`Transition`].

use std::time::Duration;

use super::{End, Outcome, Phases, Start, XaCode, XaError, XaResult, Xid};
use crate::limits::BRANCHES;

/// How long a rollback-only branch is retained when no transaction manager completes it.
pub(crate) const ROLLBACK_ONLY_RETENTION: Duration = Duration::from_secs(3600);

/// The state of a branch that exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BranchState {
    /// At least one association is active.
    Active,
    /// The branch has associations, and all are suspended.
    Suspended,
    /// Every association has ended.
    Idle,
    /// The work is already rolled back; only the cause is retained.
    RollbackOnly(RollbackCause),
    Prepared,
    /// An operator committed or rolled back the prepared branch.
    HeuristicallyCompleted(Outcome),
}

/// The state of a session that has called `start` on a branch and has not ended its association.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Association {
    Active,
    Suspended,
}

/// The associations of one branch, keyed by the session identifier `S`.
#[derive(Clone)]
pub(crate) struct Associations<S>(Vec<(S, Association)>);

impl<S: Copy + PartialEq> Associations<S> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn get(&self, session: S) -> Option<Association> {
        self.iter().find(|(key, _)| *key == session).map(|(_, association)| association)
    }

    /// Replaces the association of `session`; `None` ends it.
    pub fn set_association(&mut self, session: S, association: Option<Association>) {
        self.retain(|key| key != session);
        self.0.extend(association.map(|association| (session, association)));
    }

    /// Ends the association of each session for which `predicate` is false.
    pub fn retain(&mut self, mut predicate: impl FnMut(S) -> bool) {
        self.0.retain(|(session, _)| predicate(*session));
    }

    pub fn iter(&self) -> impl Iterator<Item = (S, Association)> + '_ {
        self.0.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the state of a branch that is neither prepared nor rollback-only.
    pub fn get_branch_state(&self) -> BranchState {
        if self.iter().any(|(_, association)| association == Association::Active) {
            BranchState::Active
        } else if self.is_empty() {
            BranchState::Idle
        } else {
            BranchState::Suspended
        }
    }
}

/// The event that made a branch rollback-only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RollbackCause {
    /// A session called `end` with `TMFAIL`.
    Failed,
    /// The transaction manager called `rollback`.
    RolledBack,
    /// A connection to a store closed while one of its sessions was associated with the branch.
    ConnectionClosed,
    /// A connection to a remote broker that had work in the branch was closed or lost.
    Disconnected,
    TimedOut,
}

/// An XA call on one branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum XaCall {
    Start(Start),
    End(End),
    Prepare,
    Commit(Phases),
    Rollback,
    Forget,
    /// An operator's heuristic completion.
    Force(Outcome),
}

/// The change that a call makes to the branch itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Leaves the branch unchanged.
    None,
    /// Creates the branch, subject to [`check_branch_limit`].
    Create,
    /// Rolls the work back and enters `RollbackOnly(Failed)`.
    MarkRollbackOnly,
    /// Completes an unprepared branch: enters `RollbackOnly(RolledBack)` unless it is rollback-only
    /// already, and removes the branch when its last association ends. Until then the associated
    /// sessions must fail their sends and receives, not fall back to auto-commit.
    Discard,
    /// Enters `Prepared`, or removes a branch that has no work and votes read-only.
    Prepare,
    /// Commits an idle branch and removes it.
    CommitOnePhase,
    /// Applies the outcome to a prepared branch and removes it.
    Complete(Outcome),
    /// Applies the outcome to a prepared branch and enters `HeuristicallyCompleted`.
    CompleteHeuristically(Outcome),
    /// Removes a heuristically completed branch.
    Forget,
}

/// The effect of a call. `action` and `association` apply even if `result` is an error.
#[derive(Debug)]
#[must_use]
pub(crate) struct Transition {
    pub action: Action,
    /// The calling session's association after the call.
    pub association: Option<Association>,
    /// The result to return once `action` has succeeded.
    pub result: XaResult<()>,
}

/// Returns the effect of `call` on branch `xid`, whose `state` is `None` if it does not exist.
///
/// `association` is the calling session's association with the branch. It is `None` for the calls
/// other than `start` and `end`, which have no session.
pub(crate) fn compute_transition(
    xid: &Xid,
    state: Option<BranchState>,
    association: Option<Association>,
    call: XaCall,
) -> Transition {
    use BranchState::*;

    let accept = |action, association| Transition { action, association, result: Ok(()) };
    let reject = |error| Transition { action: Action::None, association, result: Err(error) };
    let (active, suspended) = (Some(Association::Active), Some(Association::Suspended));
    let Some(state) = state else {
        return match call {
            XaCall::Start(Start::New) => accept(Action::Create, active),
            _ => reject(XaCode::NoSuchBranch.because(format!("branch {xid} does not exist"))),
        };
    };
    match (call, state) {
        (XaCall::Start(Start::New), _) => {
            reject(XaCode::Duplicate.because(format!("branch {xid} already exists")))
        }
        (XaCall::Start(Start::Join), Active | Suspended | Idle) if association.is_none() => {
            accept(Action::None, active)
        }
        (XaCall::Start(Start::Resume), Active | Suspended) if association == suspended => {
            accept(Action::None, active)
        }
        (XaCall::Start(Start::Join), RollbackOnly(cause)) => reject(cause.to_error(xid)),

        (XaCall::End(End::Suspend), Active) if association == active => {
            accept(Action::None, suspended)
        }
        (XaCall::End(End::Success), Active | Suspended | Idle) => accept(Action::None, None),
        (XaCall::End(End::Fail), Active | Suspended | Idle) => {
            accept(Action::MarkRollbackOnly, None)
        }
        (XaCall::Start(Start::Resume) | XaCall::End(_), RollbackOnly(cause)) => {
            Transition { association: None, ..reject(cause.to_error(xid)) }
        }

        (XaCall::Prepare, Idle) => accept(Action::Prepare, None),
        (XaCall::Prepare, Prepared) => accept(Action::None, None),
        (XaCall::Commit(Phases::One), Idle) => accept(Action::CommitOnePhase, None),
        // Transaction managers do not call `rollback` after `XA_RB*`, so these calls clean up.
        (XaCall::Prepare | XaCall::Commit(Phases::One), RollbackOnly(cause)) => {
            Transition { action: Action::Discard, ..reject(cause.to_error(xid)) }
        }
        (XaCall::Commit(Phases::Two), Prepared) => accept(Action::Complete(Outcome::Commit), None),
        (XaCall::Rollback, Prepared) => accept(Action::Complete(Outcome::Rollback), None),
        (XaCall::Rollback, Active | Suspended | Idle | RollbackOnly(_)) => {
            accept(Action::Discard, None)
        }

        (XaCall::Force(outcome), Prepared) => accept(Action::CompleteHeuristically(outcome), None),
        (XaCall::Commit(_) | XaCall::Rollback, HeuristicallyCompleted(outcome)) => {
            reject(create_heuristic_error(xid, outcome))
        }
        (XaCall::Forget, HeuristicallyCompleted(_)) => accept(Action::Forget, None),
        (XaCall::Forget, _) => reject(XaCode::NoSuchBranch.because(format!(
            "cannot forget branch {xid}: its state is {state:?}, not HeuristicallyCompleted"
        ))),

        _ => reject(create_protocol_error(xid, state, call)),
    }
}

/// Returns `XA_RBTRANSIENT` if a table that holds `branch_count` branches is full.
pub(crate) fn check_branch_limit(xid: &Xid, branch_count: usize) -> XaResult<()> {
    if branch_count < BRANCHES {
        return Ok(());
    }
    Err(XaCode::RolledBackTransient.because(format!(
        "cannot start branch {xid}: {branch_count} branches are open, and the limit is {BRANCHES}"
    )))
}

impl RollbackCause {
    /// Returns the `XA_RB*` error that reports this cause for branch `xid`.
    pub fn to_error(self, xid: &Xid) -> XaError {
        let (code, reason) = match self {
            Self::Failed => (XaCode::RolledBack, "a session ended it with TMFAIL"),
            Self::RolledBack => (XaCode::RolledBack, "the transaction manager called rollback"),
            Self::ConnectionClosed => (XaCode::RolledBack, "a connection closed while associated"),
            Self::Disconnected => {
                (XaCode::RolledBackDisconnected, "its broker connection was closed or lost")
            }
            Self::TimedOut => (XaCode::RolledBackTimeout, "it timed out before prepare"),
        };
        code.because(format!("branch {xid} was rolled back: {reason}"))
    }
}

fn create_heuristic_error(xid: &Xid, outcome: Outcome) -> XaError {
    let (code, verb) = match outcome {
        Outcome::Commit => (XaCode::HeuristicCommit, "committed"),
        Outcome::Rollback => (XaCode::HeuristicRollback, "rolled back"),
    };
    code.because(format!("an operator heuristically {verb} branch {xid}; call forget to remove it"))
}

fn create_protocol_error(xid: &Xid, state: BranchState, call: XaCall) -> XaError {
    let requirement = match call {
        XaCall::Start(Start::Resume) => "resume requires that the session has suspended it",
        XaCall::Start(_) => "join requires an unprepared branch that the session is not in",
        XaCall::End(End::Suspend) => "suspend requires that the session is active in it",
        XaCall::End(_) => "end requires an unprepared branch",
        XaCall::Prepare => "prepare requires state Idle",
        XaCall::Commit(Phases::One) => "a one-phase commit requires state Idle",
        XaCall::Force(_) => "heuristic completion requires state Prepared",
        _ => "a two-phase commit requires state Prepared",
    };
    XaCode::Protocol.because(format!("branch {xid} is in state {state:?}; {requirement}"))
}

#[cfg(test)]
mod tests {
    use super::BranchState::*;
    use super::*;

    const ACTIVE: Option<Association> = Some(Association::Active);
    const SUSPENDED: Option<Association> = Some(Association::Suspended);

    /// The columns of the table: a branch state and the caller's association.
    const COLUMNS: [(Option<BranchState>, Option<Association>); 8] = [
        (None, None),
        (Some(Active), ACTIVE),
        (Some(Active), None),
        (Some(Suspended), SUSPENDED),
        (Some(Idle), None),
        (Some(RollbackOnly(RollbackCause::TimedOut)), SUSPENDED),
        (Some(Prepared), None),
        (Some(HeuristicallyCompleted(Outcome::Commit)), None),
    ];

    /// Formats the error code, the action and a changed association; `ok` if there is none.
    fn format_cell(call: XaCall, state: Option<BranchState>, own: Option<Association>) -> String {
        let own = own.filter(|_| matches!(call, XaCall::Start(_) | XaCall::End(_)));
        let transition = compute_transition(&Xid::new(1, b"g", b"").unwrap(), state, own, call);
        let code = transition.result.err().map(|error| match error.code() {
            XaCode::NoSuchBranch => "NOTA",
            XaCode::Duplicate => "DUPID",
            XaCode::Protocol => "PROTO",
            XaCode::RolledBackTimeout => "RB",
            XaCode::HeuristicCommit => "HEURCOM",
            code => panic!("unexpected code {code:?}"),
        });
        let action =
            (transition.action != Action::None).then(|| format!("{:?}", transition.action));
        let association = (transition.association != own).then_some(match transition.association {
            ACTIVE => "active",
            SUSPENDED => "suspended",
            None => "ended",
        });
        let parts = Vec::from_iter([code, action.as_deref(), association].into_iter().flatten());
        if parts.is_empty() { "ok".into() } else { parts.join("+") }
    }

    #[test]
    fn branch_state_follows_the_most_active_association() {
        let mut associations = Associations::new();
        for (session, association, expected) in [
            (1, Some(Association::Active), BranchState::Active),
            (2, Some(Association::Suspended), BranchState::Active),
            (1, None, BranchState::Suspended),
            (2, None, BranchState::Idle),
        ] {
            associations.set_association(session, association);
            assert_eq!(associations.get(session), association);
            assert_eq!(associations.get_branch_state(), expected);
        }
    }

    #[test]
    #[rustfmt::skip]
    fn every_call_in_every_state_matches_the_contract() {
        for (call, expected) in [
            (XaCall::Start(Start::New), "Create+active DUPID DUPID DUPID DUPID DUPID DUPID DUPID"),
            (XaCall::Start(Start::Join), "NOTA PROTO active PROTO active RB PROTO PROTO"),
            (XaCall::Start(Start::Resume), "NOTA PROTO PROTO active PROTO RB+ended PROTO PROTO"),
            (XaCall::End(End::Suspend), "NOTA suspended PROTO PROTO PROTO RB+ended PROTO PROTO"),
            (XaCall::End(End::Success), "NOTA ended ok ended ok RB+ended PROTO PROTO"),
            (XaCall::End(End::Fail), "NOTA MarkRollbackOnly+ended MarkRollbackOnly \
                MarkRollbackOnly+ended MarkRollbackOnly RB+ended PROTO PROTO"),
            (XaCall::Prepare, "NOTA PROTO PROTO PROTO Prepare RB+Discard ok PROTO"),
            (XaCall::Commit(Phases::One),
                "NOTA PROTO PROTO PROTO CommitOnePhase RB+Discard PROTO HEURCOM"),
            (XaCall::Commit(Phases::Two),
                "NOTA PROTO PROTO PROTO PROTO PROTO Complete(Commit) HEURCOM"),
            (XaCall::Rollback,
                "NOTA Discard Discard Discard Discard Discard Complete(Rollback) HEURCOM"),
            (XaCall::Forget, "NOTA NOTA NOTA NOTA NOTA NOTA NOTA Forget"),
            (XaCall::Force(Outcome::Rollback),
                "NOTA PROTO PROTO PROTO PROTO PROTO CompleteHeuristically(Rollback) PROTO"),
        ] {
            let row = COLUMNS.map(|(state, association)| format_cell(call, state, association));
            assert_eq!(row.join(" "), expected, "{call:?}");
        }
    }
}
