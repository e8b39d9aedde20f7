//! The arguments and output of `xamq stat`.

use std::thread;

use super::*;

/// Show the statistics of each destination, and the disk usage
///
/// The totals (enqueued, consumed, expired, dead) count from when the store was opened.
#[derive(Args)]
pub struct StatCommand {
    #[command(flatten)]
    store: StoreArguments,
    /// Show only these destinations
    destinations: Vec<Destination>,
    /// Refresh the statistics until interrupted
    #[arg(short, long)]
    watch: bool,
    /// The time between two refreshes
    #[arg(long, value_name = "DURATION", default_value = "1s", requires = "watch")]
    interval: humantime::Duration,
    /// Print the Prometheus text format
    #[arg(long)]
    prometheus: bool,
}

impl StatCommand {
    pub fn run(self, output: &mut Output) -> Result {
        if self.prometheus && output.is_json {
            return Err(Status::BadInput.to_error("--json and --prometheus are mutually exclusive"));
        }
        loop {
            // Each refresh reconnects, so that --watch never keeps ownership from an application.
            let (mut statistics, branches) =
                self.store.run_operation(|store| Ok((store.statistics()?, store.branches()?)))?;
            if !self.destinations.is_empty() {
                statistics.destinations.retain(|row| self.destinations.contains(&row.destination));
            }
            if self.watch && output.is_terminal && !output.is_json {
                output.clear_screen()?;
            }
            if self.prometheus {
                output.write_data_lines(&render_metrics(&statistics, &branches))?;
            } else if output.is_json {
                output.write_json(&build_statistics_json(&statistics, &branches))?;
            } else {
                print_table(&statistics, &branches, output)?;
            }
            if !self.watch {
                return Ok(());
            }
            output.flush()?;
            thread::sleep(Duration::max(*self.interval, Duration::from_millis(10)));
        }
    }
}

/// A column's heading, and the function that formats its cell.
type Column = (&'static str, fn(&DestinationStatistics) -> String);

const COLUMNS: [Column; 11] = [
    ("DESTINATION", |row| row.destination.to_string()),
    ("DEPTH", |row| row.depth.to_string()),
    ("DELAYED", |row| row.delayed.to_string()),
    ("IN FLIGHT", |row| row.in_flight.to_string()),
    ("CONSUMERS", |row| row.consumers.to_string()),
    ("OLDEST", |row| row.oldest_timestamp_ms.map_or("-".into(), format_age)),
    ("SIZE", |row| HumanBytes(row.size_bytes).to_string()),
    ("ENQUEUED", |row| row.enqueued.to_string()),
    ("CONSUMED", |row| row.consumed.to_string()),
    ("EXPIRED", |row| row.expired.to_string()),
    ("DEAD", |row| row.dead_lettered.to_string()),
];

fn print_table(statistics: &Statistics, branches: &[BranchReport], output: &mut Output) -> Result {
    let rows = statistics.destinations.iter().map(|row| COLUMNS.map(|(_, format)| format(row)));
    output.write_table(COLUMNS.map(|(heading, _)| heading), rows)?;
    let disk = &statistics.disk;
    let accounted_bytes = disk.queued_bytes + disk.prepared_bytes + disk.spare_bytes;
    output.write_data_lines(&format!(
        "\nDisk: {} ({} queued, {} in prepared branches, {} spare, {} not yet reclaimed)\n\
         Non-persistent messages: {}\nXA branches in doubt: {}",
        HumanBytes(disk.total_bytes),
        HumanBytes(disk.queued_bytes),
        HumanBytes(disk.prepared_bytes),
        HumanBytes(disk.spare_bytes),
        HumanBytes(disk.total_bytes.saturating_sub(accounted_bytes)),
        HumanBytes(statistics.memory_bytes),
        filter_in_doubt(branches).count(),
    ))
}
