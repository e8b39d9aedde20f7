//! Moves batches from one store to another exactly once, without a transaction log.
//!
//! A batch is two XA branches: one receives at the source, the other sends at the target. The
//! target's branch is prepared first and committed first, so the prepared branches record the
//! decision. The commit point is the prepare of the source's branch.
//!
//! | Prepared at the target | Prepared at the source | Recovery |
//! |---|---|---|
//! | yes | no | roll back both |
//! | yes | yes | commit both |
//! | no | yes | the target has committed: commit the source |

use std::collections::BTreeSet;
use std::thread;
use std::time::Instant;

use crc_fast::{CrcAlgorithm, checksum};

use super::*;
use crate::xa::{End, Phases, Start, Vote, XaCode, XaError, XaResult, Xid};

const FORMAT_ID: i32 = i32::from_be_bytes(*b"xamv");
const CLIENT_ID_RETRY_DELAY: Duration = Duration::from_millis(100);

pub struct Transfer<'a> {
    source: &'a Connection,
    target: &'a Connection,
    /// The gtrid prefix that identifies the batches between this source and target.
    route_hash: [u8; 8],
}

/// The outcome of the last batch, as far as it is known after [`Transfer::move_batch`] returns.
#[derive(Default)]
pub enum Decision {
    /// The messages stay at the source.
    #[default]
    Rollback,
    /// The messages move if this branch is prepared at the source.
    InDoubt(Xid),
    /// The messages have moved, or the next recovery moves them.
    Commit,
}

/// Returns the Xids of the source's and the target's branch of the batch `gtrid`.
fn create_xids(gtrid: &[u8]) -> XaResult<(Xid, Xid)> {
    Ok((Xid::new(FORMAT_ID, gtrid, b"source")?, Xid::new(FORMAT_ID, gtrid, b"target")?))
}

impl<'a> Transfer<'a> {
    /// `route` identifies `source` and `target`, and must be identical in every run of the move.
    pub fn new(source: &'a Connection, target: &'a Connection, route: &str) -> Self {
        let route_hash = checksum(CrcAlgorithm::Crc64Nvme, route.as_bytes()).to_be_bytes();
        Self { source, target, route_hash }
    }

    /// Waits up to `timeout` for the connections of an earlier attempt to end, and completes the
    /// batches that they left in doubt. Resolves `decision` if it is in doubt.
    pub fn recover_batches(&self, timeout: Duration, decision: &mut Decision) -> Result {
        // A client id belongs to one connection at a time. Once both ids are claimed, both stores
        // have closed the earlier connections, so no earlier prepare can arrive after the scan.
        for (role, connection) in [("source", self.source), ("target", self.target)] {
            let client_id = format!("xamq-move-{role}-{}", hex::encode(self.route_hash));
            claim_client_id(connection, &client_id, timeout)?;
        }
        self.complete_prepared(decision).map_err(convert_xa_error)
    }

    fn complete_prepared(&self, decision: &mut Decision) -> XaResult<()> {
        let source_xids = self.source.xa_recover()?;
        if let Decision::InDoubt(xid) = decision {
            *decision =
                if source_xids.contains(xid) { Decision::Commit } else { Decision::Rollback };
        }
        let target_xids = self.target.xa_recover()?;
        let xids =
            source_xids.iter().chain(&target_xids).filter(|xid| xid.format_id() == FORMAT_ID);
        for gtrid in xids.map(Xid::gtrid).collect::<BTreeSet<_>>() {
            let (source_xid, target_xid) = create_xids(gtrid)?;
            if !gtrid.starts_with(&self.route_hash) {
                let gtrid = hex::encode(gtrid);
                log::warn!("batch {gtrid} of another move is in doubt; see `xamq xa list`");
            } else if source_xids.contains(&source_xid) {
                self.commit_branches(&source_xid, &target_xid)?;
                log::warn!("committed branch {source_xid}, which an earlier attempt left in doubt");
            } else {
                // An unprepared branch may outlive its connection, and keep its messages in flight.
                ignore_unknown_branch(self.source.xa_rollback(&source_xid))?;
                ignore_unknown_branch(self.target.xa_rollback(&target_xid))?;
            }
        }
        Ok(())
    }

    /// Commits `sends` on `target_session` atomically with acknowledging on `source_session`.
    pub fn move_batch(
        &self,
        source_session: &Session,
        target_session: &Session,
        sends: &[(Destination, Message)],
        decision: &mut Decision,
    ) -> Result {
        let gtrid = [&self.route_hash[..], &MessageId::random().0.to_be_bytes()].concat();
        let (source_xid, target_xid) = create_xids(&gtrid)?;
        target_session.xa_start(&target_xid, Start::New).map_err(convert_xa_error)?;
        target_session.forward_all(sends)?;
        let mut prepare_and_commit = || {
            target_session.xa_end(&target_xid, End::Success)?;
            self.target.xa_prepare(&target_xid)?;
            // The source's branch must not start earlier: an ended branch outlives its connection,
            // and the next run could not find it without a prepared branch at the target.
            source_session.xa_start(&source_xid, Start::New)?;
            source_session.acknowledge()?;
            source_session.xa_end(&source_xid, End::Success)?;
            *decision = Decision::InDoubt(source_xid.clone());
            if let Vote::ReadOnly = self.source.xa_prepare(&source_xid)? {
                // The source still has the messages, so the target's copies must not commit.
                let message =
                    format!("source branch {source_xid} voted read-only, expected prepared");
                return Err(XaCode::RolledBackOther.because(message));
            }
            *decision = Decision::Commit;
            self.commit_branches(&source_xid, &target_xid)
        };
        prepare_and_commit().map_err(convert_xa_error)
    }

    /// Commits the target's branch and then the source's. An unknown branch has already committed.
    fn commit_branches(&self, source_xid: &Xid, target_xid: &Xid) -> XaResult<()> {
        ignore_unknown_branch(self.target.xa_commit(target_xid, Phases::Two))?;
        ignore_unknown_branch(self.source.xa_commit(source_xid, Phases::Two))
    }
}

fn ignore_unknown_branch(result: XaResult<()>) -> XaResult<()> {
    result.or_else(|error| if error.code() == XaCode::NoSuchBranch { Ok(()) } else { Err(error) })
}

/// Sets `client_id` on `connection`, waiting up to `timeout` for another connection to release it.
pub fn claim_client_id(connection: &Connection, client_id: &str, timeout: Duration) -> Result {
    let deadline = Instant::now() + timeout;
    loop {
        match connection.set_client_id(client_id) {
            Err(error) if error.kind() == ErrorKind::InvalidClientId => {}
            result => return Ok(result?),
        }
        if Instant::now() >= deadline {
            let message = format!("the same move is already running, with client id {client_id:?}");
            return Err(Status::TryLater.to_error(message));
        }
        thread::sleep(CLIENT_ID_RETRY_DELAY);
    }
}

fn convert_xa_error(error: XaError) -> OperationError {
    let is_lost = matches!(error.code(), XaCode::Unavailable | XaCode::RolledBackDisconnected);
    let mut converted = Status::TryLater.to_error(format!("{error}; rerun the command to finish"));
    converted.kind = is_lost.then_some(ErrorKind::ConnectionLost);
    converted
}
