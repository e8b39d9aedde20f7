//! Administrative functions, and their reports. The library allocates the reports, so they can gain
//! members.

use super::browser::{into_raw_browser, mq_browser};
use super::xa::{mq_xid, read_xid, run_xa_call};
use super::*;
use crate::sys::local_socket::decode_path;
use crate::xa::Outcome;

/// Heuristic outcome: none, the branch is in doubt.
pub const MQ_NOT_FORCED: i32 = 0;
/// Heuristic outcome: the branch is committed.
pub const MQ_FORCE_COMMIT: i32 = 1;
/// Heuristic outcome: the branch is rolled back.
pub const MQ_FORCE_ROLLBACK: i32 = 2;

/// Completes the prepared branch `xid` without its transaction manager. `outcome` is
/// MQ_FORCE_COMMIT or MQ_FORCE_ROLLBACK, and is reported as heuristic until `mq_xa_forget`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xa_force(
    connection: *mut mq_connection,
    xid: *const mq_xid,
    outcome: i32,
    error: *mut *mut mq_error,
) -> i32 {
    run_xa_call(error, || {
        let outcome = match outcome {
            MQ_FORCE_COMMIT => Outcome::Commit,
            MQ_FORCE_ROLLBACK => Outcome::Rollback,
            _ => return Err(create_enum_error("outcome", "MQ_FORCE_", outcome).into()),
        };
        let xid = read_xid(xid)?;
        Ok(deref_connection(connection)?.xa_force(&xid, outcome)?)
    })
}

/// Stores in `*out` a browser over all messages of `destination`, delayed and in-flight ones
/// included. `destination` is a queue or "subscription://CLIENT_ID/NAME".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_destination_contents(
    connection: *mut mq_connection,
    destination: *const c_char,
    out: *mut *mut mq_browser,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        let browser = deref_connection(connection)?.contents(&read_destination(destination)?);
        browser.map(into_raw_browser)
    })
}

/// Discards the messages of `destination` that are not in flight, and stores their number in
/// `*count`. `count` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_destination_purge(
    connection: *mut mq_connection,
    destination: *const c_char,
    count: *mut u64,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || {
        let purged = deref_connection(connection)?.purge(&read_destination(destination)?);
        purged.map(|purged_count| write_optional_output(count, purged_count))
    })
}

/// Deletes `destination`: a queue or durable subscription with no consumer or in-flight message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_destination_delete(
    connection: *mut mq_connection,
    destination: *const c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || deref_connection(connection)?.delete(&read_destination(destination)?))
}

/// Copies a point-in-time snapshot of the store into `directory`, which must be absent or empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_backup(
    connection: *mut mq_connection,
    directory: *const c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || {
        let directory = decode_path(read_c_string(directory, "directory")?.into());
        deref_connection(connection)?.backup(&directory)
    })
}

/// The statistics of one destination. Totals count from when the store was opened. For a topic,
/// every number except `enqueued` is the sum over its non-durable subscriptions.
#[repr(C)]
pub struct mq_destination_statistics {
    /// The name of the destination, with its prefix.
    pub destination: *const c_char,
    /// The number of committed messages that are not in flight, delayed ones included.
    pub depth: u64,
    /// The number of messages in `depth` that wait for their delivery or redelivery time.
    pub delayed: u64,
    /// The number of messages received and neither acknowledged nor committed.
    pub in_flight: u64,
    /// The size of the messages in `depth` and `in_flight`.
    pub size_bytes: u64,
    /// The number of open consumers.
    pub consumers: u64,
    /// The send time of the oldest message, in milliseconds since 1970; 0 if there is none.
    pub oldest_timestamp_ms: i64,
    /// The total number of messages committed to the destination.
    pub enqueued: u64,
    /// The total number of messages consumed.
    pub consumed: u64,
    /// The total number of messages that expired, before or after their commit.
    pub expired: u64,
    /// The total number of messages moved to the dead-letter queue.
    pub dead_lettered: u64,
    /// The total number of non-persistent messages dropped because they reached `max_deliveries`.
    pub dropped: u64,
    /// The topic of a durable subscription; otherwise NULL.
    pub topic: *const c_char,
    /// A durable subscription's options, as in `mq_consumer_options`.
    pub selector: *const c_char,
    pub shared: bool,
    pub no_local: bool,
}

/// A snapshot of a store's statistics. Free it with `mq_statistics_free`.
#[repr(C)]
pub struct mq_statistics {
    /// Queues, topics and durable subscriptions, sorted by name.
    pub destinations: *const *const mq_destination_statistics,
    pub destination_count: usize,
    /// The total size of the store's files.
    pub disk_total_bytes: u64,
    /// The disk space of the messages that are not consumed yet.
    pub disk_queued_bytes: u64,
    /// The disk space of the messages that prepared branches have sent.
    pub disk_prepared_bytes: u64,
    /// The disk space reserved for later writes, and for consuming messages when the disk is full.
    pub disk_spare_bytes: u64,
    /// The size of the queued non-persistent messages.
    pub memory_bytes: u64,
}

/// A number of messages in one destination.
#[repr(C)]
pub struct mq_tally {
    pub destination: *const c_char,
    pub count: u64,
}

/// A branch that is in doubt or heuristically completed.
#[repr(C)]
pub struct mq_branch {
    pub xid: mq_xid,
    /// The prepare time, in milliseconds since 1970.
    pub prepared_at_ms: i64,
    /// The heuristic outcome: MQ_NOT_FORCED, MQ_FORCE_COMMIT or MQ_FORCE_ROLLBACK.
    pub forced: i32,
    /// The number of messages that the branch sends, per destination.
    pub sends: *const mq_tally,
    pub send_count: usize,
    /// The number of in-flight messages that the branch has received, per destination.
    pub receives: *const mq_tally,
    pub receive_count: usize,
}

/// A list of branches. Free it with `mq_branches_free`.
#[repr(C)]
pub struct mq_branches {
    pub items: *const *const mq_branch,
    pub count: usize,
}

fn convert_destination(
    arena: &mut Arena,
    row: &DestinationStatistics,
) -> mq_destination_statistics {
    let (topic, options) = row.subscription.clone().unzip();
    let options = options.unwrap_or_default();
    mq_destination_statistics {
        destination: arena.add_string(row.destination.as_str()),
        depth: row.depth,
        delayed: row.delayed,
        in_flight: row.in_flight,
        size_bytes: row.size_bytes,
        consumers: row.consumers,
        oldest_timestamp_ms: row.oldest_timestamp_ms.unwrap_or(0) as i64,
        enqueued: row.enqueued,
        consumed: row.consumed,
        expired: row.expired,
        dead_lettered: row.dead_lettered,
        dropped: row.dropped,
        topic: arena.add_optional_string(topic.as_ref().map(Destination::as_str)),
        selector: arena.add_optional_string(options.selector.as_deref()),
        shared: matches!(options.subscription, Subscription::SharedDurable(_)),
        no_local: options.no_local,
    }
}

fn convert_statistics(arena: &mut Arena, statistics: &Statistics) -> mq_statistics {
    let rows = statistics.destinations.iter().map(|row| convert_destination(arena, row)).collect();
    mq_statistics {
        destinations: arena.add_pointer_array(rows),
        destination_count: statistics.destinations.len(),
        disk_total_bytes: statistics.disk.total_bytes,
        disk_queued_bytes: statistics.disk.queued_bytes,
        disk_prepared_bytes: statistics.disk.prepared_bytes,
        disk_spare_bytes: statistics.disk.spare_bytes,
        memory_bytes: statistics.memory_bytes,
    }
}

fn convert_counts(arena: &mut Arena, counts: &[(Destination, u64)]) -> *const mq_tally {
    let convert_count = |(destination, count): &(Destination, u64)| mq_tally {
        destination: arena.add_string(destination.as_str()),
        count: *count,
    };
    let tallies = counts.iter().map(convert_count).collect();
    arena.add_array(tallies)
}

fn convert_branch(arena: &mut Arena, branch: &BranchReport) -> mq_branch {
    mq_branch {
        xid: (&branch.xid).into(),
        prepared_at_ms: branch.prepared_at_ms as i64,
        forced: match branch.forced {
            None => MQ_NOT_FORCED,
            Some(Outcome::Commit) => MQ_FORCE_COMMIT,
            Some(Outcome::Rollback) => MQ_FORCE_ROLLBACK,
        },
        sends: convert_counts(arena, &branch.sends),
        send_count: branch.sends.len(),
        receives: convert_counts(arena, &branch.receives),
        receive_count: branch.receives.len(),
    }
}

/// Stores in `*out` the statistics of every destination and of the disk.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_statistics(
    connection: *mut mq_connection,
    out: *mut *mut mq_statistics,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        let statistics = deref_connection(connection)?.statistics()?;
        Ok(create_report(|arena| convert_statistics(arena, &statistics)))
    })
}

/// Frees `statistics`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_statistics_free(statistics: *mut mq_statistics) {
    free_report(statistics);
}

/// Stores in `*out` a report of every prepared or heuristically completed branch, oldest first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_branches(
    connection: *mut mq_connection,
    out: *mut *mut mq_branches,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        let branches = deref_connection(connection)?.branches()?;
        Ok(create_report(|arena| {
            let items = branches.iter().map(|branch| convert_branch(arena, branch)).collect();
            mq_branches { items: arena.add_pointer_array(items), count: branches.len() }
        }))
    })
}

/// Frees `branches`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_branches_free(branches: *mut mq_branches) {
    free_report(branches);
}
