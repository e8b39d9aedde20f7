//! Verifies a store, and copies the intact data of a corrupt store into a new store.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::task::Waker;

use serde::{Deserialize, Serialize};

use super::Engine;
use super::compaction::{copy_messages, copy_metadata, list_live_entries};
use super::recovery::Recovery;
use crate::broker::state::{BrokerState, SystemClock};
use crate::error::Result;
use crate::journal::{
    Directory, Disk, Fault, Geometry, InspectionReport, Inspector, Location, Position, Progress,
};
use crate::message::{Destination, Message};
use crate::xa::Xid;

/// A record of the new store ends with the message that reaches this size.
const RECORD_BYTES: u64 = 1 << 20;

/// The result of [`check`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckReport {
    /// The length of the log in bytes.
    pub checked_bytes: u64,
    /// The number of records in the log.
    pub records: u64,
    /// Corruption of committed data. The store is intact if this is empty.
    pub faults: Vec<Fault>,
    /// Corruption that loses no data and is repaired when the store is next opened.
    pub repairable: Vec<Fault>,
}

/// The data that [`salvage`] recovered and lost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SalvageReport {
    /// The corruption in the source store, as [`check`] reports it.
    pub faults: Vec<Fault>,
    /// The number of messages in the new store's queues and subscriptions.
    pub kept_messages: u64,
    /// The number of durable subscriptions in the new store.
    pub kept_subscriptions: u64,
    /// The number of prepared and heuristically completed branches in the new store.
    pub kept_branches: u64,
    /// The messages that are known to be lost.
    pub lost_messages: Vec<LostMessage>,
    /// The locations of lost records. Their sends, acknowledgements and XA outcomes are undone.
    pub lost_records: Vec<Fault>,
    /// For each destination, the number of recovered messages that a lost record may have consumed.
    pub may_reappear: Vec<(Destination, u64)>,
    /// The recovered branches that a lost record may have completed.
    pub doubtful_branches: Vec<Xid>,
}

/// A message whose contents are corrupt or missing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LostMessage {
    /// The queue or subscription that held the message, or the destination of a prepared send.
    pub destination: Destination,
    /// The prepared branch that contained the send, if any.
    pub branch: Option<Xid>,
    /// The encoded size of the message.
    pub size_bytes: u64,
    /// The name of the file that contained the message, relative to the store's directory.
    pub file: String,
    /// The byte offset of the message in `file`.
    pub offset: u64,
}

/// Verifies every record and message of the store in `directory`. It takes no lock and writes
/// nothing, so the store may be in use. Corruption is returned in the report, not as an error.
pub fn check(directory: &Path, mut progress: impl FnMut(Progress)) -> Result<CheckReport> {
    check_disk(Arc::new(Directory::open_read_only(directory)?), &mut progress)
}

/// Creates a store in `target`, which must be absent or empty, from the readable data in
/// `directory`, which must not be in use and is not modified. Delivery counts are reset.
pub fn salvage(
    directory: &Path,
    target: &Path,
    mut progress: impl FnMut(Progress),
) -> Result<SalvageReport> {
    let source = Arc::new(Directory::open_read_only(directory)?.lock_for_reading()?);
    let open_target = || Ok(Arc::new(Directory::lock_empty(target, &*source)?) as _);
    salvage_disk(source.clone(), open_target, &mut progress)
}

/// Runs [`check`] on `disk`.
pub fn check_disk(disk: Arc<dyn Disk>, progress: &mut dyn FnMut(Progress)) -> Result<CheckReport> {
    let (mut findings, mut recovery) =
        (InspectionReport::default(), Recovery::new(create_empty_state()));
    let inspector = Inspector::open(disk, &mut findings)?;
    inspector.scan_log(&mut findings, &mut |record| recovery.replay_record(&record), progress)?;
    Ok(CheckReport {
        checked_bytes: findings.log_bytes,
        records: findings.record_count,
        faults: strip_positions(findings.faults),
        repairable: findings.repairable,
    })
}

/// Runs [`salvage`] on `source`. Calls `open_target` after `source` is identified as a store.
pub fn salvage_disk(
    source: Arc<dyn Disk>,
    open_target: impl FnOnce() -> Result<Arc<dyn Disk>>,
    progress: &mut dyn FnMut(Progress),
) -> Result<SalvageReport> {
    let (mut findings, mut recovery) =
        (InspectionReport::default(), Recovery::new(create_empty_state()));
    let inspector = Inspector::open(source, &mut findings)?;
    let target = open_target()?;
    // The scan is the first half of the reported progress, and the copy is the second half.
    inspector.scan_log(
        &mut findings,
        &mut |record| recovery.replay_record(&record),
        &mut |scan| progress(Progress { total_bytes: 2 * scan.total_bytes, ..scan }),
    )?;
    let last_lost_position = findings.lost_records.iter().map(|(position, _)| *position).max();
    let mut salvager = Salvager {
        inspector: &inspector,
        last_lost_position: last_lost_position.unwrap_or(0),
        log_bytes: findings.log_bytes,
        report: SalvageReport {
            faults: strip_positions(findings.faults),
            lost_records: strip_positions(findings.lost_records),
            ..SalvageReport::default()
        },
    };
    inspector.create_successor(&*target)?;
    let geometry = Geometry::from_quota(u64::MAX);
    let (engine, _) = Engine::open(target, geometry, create_empty_state(), Waker::noop().clone())?;
    let result = engine.journal.populate_atomically(|| {
        salvager.salvage_metadata(recovery, &engine)?;
        salvager.salvage_messages(&engine, progress)
    });
    engine.journal.close();
    result.map(|()| salvager.report)
}

fn create_empty_state() -> BrokerState {
    BrokerState::new(Default::default(), Arc::new(SystemClock::default()), Waker::noop().clone())
}

fn strip_positions(faults: Vec<(Position, Fault)>) -> Vec<Fault> {
    faults.into_iter().map(|(_, fault)| fault).collect()
}

/// Compacts the whole corrupt log into a new log, whose positions start where the old log ends.
struct Salvager<'a> {
    inspector: &'a Inspector,
    last_lost_position: Position,
    log_bytes: u64,
    report: SalvageReport,
}

impl Salvager<'_> {
    fn salvage_metadata(&mut self, recovery: Recovery, engine: &Engine) -> Result<()> {
        let (mut read_blob, mut state) =
            (self.inspector.create_blob_reader(), engine.lock_state()?);
        *state = recovery.load_prepared_branches(|xid, destination, locations| {
            let message = read_blob(locations[0]).and_then(|blob| Message::decode(blob).ok());
            if message.is_none() {
                self.report_lost_message(destination, Some(xid), locations[0]);
            }
            Ok(message)
        })?;
        self.report.kept_subscriptions = state.topics.iter_subscriptions().count() as u64;
        self.report.kept_branches = state.branches.len() as u64;
        self.report.doubtful_branches =
            state.branches.list_xids(|data| data.get_pinned_position() < self.last_lost_position);
        copy_metadata(&mut state, self.inspector.get_end())
    }

    fn salvage_messages(
        &mut self,
        engine: &Engine,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<()> {
        let (mut read_blob, mut state) =
            (self.inspector.create_blob_reader(), engine.lock_state()?);
        let mut all_entries = list_live_entries(&state, self.inspector.get_end());
        all_entries.sort_unstable();
        let mut remaining = all_entries.chunk_by(|left, right| left.0 == right.0).peekable();
        let (mut may_reappear, mut remaining_count) = (BTreeMap::new(), all_entries.len());
        loop {
            let (mut by_message, mut messages, mut size_bytes) = (Vec::new(), Vec::new(), 0);
            while let Some(entries) = remaining.next_if(|_| size_bytes < RECORD_BYTES) {
                let location = entries[0].0;
                let names = entries.iter().map(|(_, entry)| &state.queues[entry.queue].name);
                remaining_count -= entries.len();
                let Some(Ok(message)) = read_blob(location).map(Message::decode) else {
                    names.for_each(|name| self.report_lost_message(name, None, location));
                    continue;
                };
                if location.position < self.last_lost_position {
                    names.for_each(|name| *may_reappear.entry(name.clone()).or_default() += 1);
                }
                self.report.kept_messages += entries.len() as u64;
                size_bytes += u64::from(location.size_bytes);
                by_message.push(entries);
                messages.push(message);
            }
            copy_messages(&mut state, &by_message, &messages)?;
            engine.journal.flush()?;
            let remaining_fraction = remaining_count as f64 / all_entries.len().max(1) as f64;
            let total_bytes = 2 * self.log_bytes;
            let done_bytes = total_bytes - (self.log_bytes as f64 * remaining_fraction) as u64;
            progress(Progress { done_bytes, total_bytes });
            if remaining.peek().is_none() {
                self.report.may_reappear = may_reappear.into_iter().collect();
                return Ok(());
            }
        }
    }

    fn report_lost_message(&mut self, name: &Destination, xid: Option<&Xid>, location: Location) {
        let Fault { file, offset, .. } = self.inspector.create_fault(location.position, "");
        self.report.lost_messages.push(LostMessage {
            destination: name.clone(),
            branch: xid.cloned(),
            size_bytes: location.size_bytes.into(),
            file,
            offset,
        });
    }
}
