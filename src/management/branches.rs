//! Listing and completing XA branches without their transaction manager.

use super::*;
use crate::xa::{Outcome, Phases, Xid};

/// Returns the branch reports, or `None` for a broker that reports only Xids.
pub fn list_branches(connection: &Connection) -> Result<Option<Vec<BranchReport>>> {
    match connection.branches() {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
        reports => Ok(Some(reports?)),
    }
}

/// Completes `xid` heuristically, or normally on a broker that does not record heuristic outcomes.
pub fn complete_branch(connection: &Connection, xid: &Xid, outcome: Outcome) -> Result {
    Ok(match (list_branches(connection)?, outcome) {
        (Some(_), _) => connection.xa_force(xid, outcome),
        (None, Outcome::Commit) => connection.xa_commit(xid, Phases::Two),
        (None, Outcome::Rollback) => connection.xa_rollback(xid),
    }?)
}

/// Returns the `branches` that are prepared and not heuristically completed.
pub fn filter_in_doubt(branches: &[BranchReport]) -> impl Iterator<Item = &BranchReport> {
    branches.iter().filter(|branch| branch.forced.is_none())
}
