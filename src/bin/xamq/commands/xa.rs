//! The arguments and output of `xamq xa`.

use xamq::xa::{Outcome, Xid};

use super::*;

/// List and complete the XA branches that are in doubt
#[derive(clap::Subcommand)]
pub enum XaCommand {
    /// List the prepared and the heuristically completed branches, with their age and contents
    List(StoreArguments),
    /// Commit a prepared branch without its transaction manager
    ///
    /// Until `xa forget`, the branch is listed as forced, and its manager gets a heuristic outcome.
    Commit(BranchArguments),
    /// Roll back a prepared branch without its transaction manager
    ///
    /// Until `xa forget`, the branch is listed as forced, and its manager gets a heuristic outcome.
    Rollback(BranchArguments),
    /// Delete the record of a heuristically completed (forced) branch
    Forget(BranchArguments),
}

#[derive(Args)]
pub struct BranchArguments {
    #[command(flatten)]
    store: StoreArguments,
    /// The branch's Xid as `xa list` prints it: FORMAT:GTRID:BQUAL
    #[arg(allow_hyphen_values = true)]
    xid: Xid,
}

impl XaCommand {
    pub fn run(self, output: &mut Output) -> Result {
        let (BranchArguments { store, xid }, outcome, json_key) = match self {
            Self::List(store) => return store.run_operation(|store| print_branches(store, output)),
            Self::Commit(branch) => (branch, Some(Outcome::Commit), "committed"),
            Self::Rollback(branch) => (branch, Some(Outcome::Rollback), "rolled_back"),
            Self::Forget(branch) => (branch, None, "forgotten"),
        };
        store.run_operation(|connection| match outcome {
            Some(outcome) => complete_branch(connection, &xid, outcome),
            // Unlike the XA call, `list_branches` reports a lost connection as retryable.
            None => list_branches(connection).and_then(|_| Ok(connection.xa_forget(&xid)?)),
        })?;
        let line = format!("Branch {xid} is {}", json_key.replace('_', " "));
        output.write_summary(&line, json!({ json_key: xid }))
    }
}

fn print_branches(connection: &Connection, output: &mut Output) -> Result {
    let Some(branches) = list_branches(connection)? else {
        let print_xid = |xid: Xid| output.write_summary(&xid.to_string(), json!({ "xid": xid }));
        return connection.xa_recover()?.into_iter().try_for_each(print_xid);
    };
    if output.is_json {
        return branches.iter().map(build_branch_json).try_for_each(|row| output.write_json(&row));
    }
    let rows = branches.iter().map(|branch| {
        let (xid, state) = (branch.xid.to_string(), get_branch_state(branch).replace('_', " "));
        let age = format_age(branch.prepared_at_ms);
        [xid, state, age, format_counts(&branch.sends), format_counts(&branch.receives)]
    });
    output.write_table(["XID", "STATE", "AGE", "SENDS", "RECEIVES"], rows)
}

fn format_counts(counts: &[(Destination, u64)]) -> String {
    let parts = Vec::from_iter(counts.iter().map(|(name, count)| format!("{name} ({count})")));
    if parts.is_empty() { "-".into() } else { parts.join(", ") }
}
