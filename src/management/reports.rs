//! The JSON of the statistics, branch, check and salvage reports.

use serde_json::{Value as Json, json};

use super::*;
use crate::broker::{CheckReport, SalvageReport};
use crate::journal::Fault;
use crate::xa::Outcome;

pub fn build_statistics_json(statistics: &Statistics, branches: &[BranchReport]) -> Json {
    let destinations = statistics.destinations.iter().map(|row| {
        json!({
            "destination": row.destination,
            "subscription": SubscriptionRecord::from_statistics(row),
            "depth": row.depth, "delayed": row.delayed, "in_flight": row.in_flight,
            "size_bytes": row.size_bytes, "consumers": row.consumers,
            "oldest_timestamp_ms": row.oldest_timestamp_ms,
            "enqueued": row.enqueued, "consumed": row.consumed, "expired": row.expired,
            "dead_lettered": row.dead_lettered, "dropped": row.dropped,
        })
    });
    let disk = &statistics.disk;
    json!({
        "destinations": Json::from_iter(destinations),
        "disk": {
            "total_bytes": disk.total_bytes, "queued_bytes": disk.queued_bytes,
            "prepared_bytes": disk.prepared_bytes, "spare_bytes": disk.spare_bytes,
        },
        "memory_bytes": statistics.memory_bytes,
        "prepared_branches": filter_in_doubt(branches).count(),
    })
}

/// Returns the value of the `state` key for `branch`.
pub fn get_branch_state(branch: &BranchReport) -> &'static str {
    match branch.forced {
        None => "prepared",
        Some(Outcome::Commit) => "forced_commit",
        Some(Outcome::Rollback) => "forced_rollback",
    }
}

pub fn build_branch_json(branch: &BranchReport) -> Json {
    json!({
        "xid": branch.xid,
        "state": get_branch_state(branch),
        "prepared_at_ms": branch.prepared_at_ms,
        "sends": build_counts_json(&branch.sends),
        "receives": build_counts_json(&branch.receives),
    })
}

pub fn build_check_json(report: &CheckReport) -> Json {
    json!({
        "checked_bytes": report.checked_bytes,
        "records": report.records,
        "faults": build_faults_json(&report.faults),
        "repairable": build_faults_json(&report.repairable),
    })
}

pub fn build_salvage_json(report: &SalvageReport) -> Json {
    let lost_messages = report.lost_messages.iter().map(|lost| {
        json!({
            "destination": lost.destination, "branch": lost.branch,
            "size_bytes": lost.size_bytes, "file": lost.file, "offset": lost.offset,
        })
    });
    json!({
        "faults": build_faults_json(&report.faults),
        "kept_messages": report.kept_messages,
        "kept_subscriptions": report.kept_subscriptions,
        "kept_branches": report.kept_branches,
        "lost_messages": Json::from_iter(lost_messages),
        "lost_records": build_faults_json(&report.lost_records),
        "may_reappear": build_counts_json(&report.may_reappear),
        "doubtful_branches": report.doubtful_branches,
    })
}

fn build_faults_json(faults: &[Fault]) -> Json {
    Json::from_iter(faults.iter().map(|fault| {
        json!({ "file": fault.file, "offset": fault.offset, "description": fault.description })
    }))
}

fn build_counts_json(counts: &[(Destination, u64)]) -> Json {
    counts.iter().map(|(destination, count)| (destination.as_str(), *count)).collect()
}
