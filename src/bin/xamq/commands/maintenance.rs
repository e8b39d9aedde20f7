//! The arguments and output of `xamq purge`, `delete`, `backup`, `check` and `salvage`.

use std::fmt::Display;

use super::*;

#[derive(Args)]
pub struct DestinationArguments {
    #[command(flatten)]
    store: StoreArguments,
    /// The queue or subscription
    destination: Destination,
}

impl DestinationArguments {
    pub fn purge_messages(self, output: &mut Output) -> Result {
        let count = self.store.run_operation(|store| Ok(store.purge(&self.destination)?))?;
        let line = format!("Purged {} from {}", format_message_count(count), self.destination);
        output.write_summary(&line, json!({ "purged": count }))
    }

    pub fn delete_destination(self, output: &mut Output) -> Result {
        let Self { store, destination } = self;
        store.run_operation(|connection| Ok(connection.delete(&destination)?))?;
        output.write_summary(&format!("Deleted {destination}"), json!({ "deleted": destination }))
    }
}

/// Copy a point-in-time snapshot of a store, even while the store is in use
///
/// The copy is itself a store. To restore it, move it to the original's path.
#[derive(Args)]
pub struct BackupCommand {
    #[command(flatten)]
    store: StoreArguments,
    /// The directory for the copy, which must be absent or empty
    #[arg(value_hint = ValueHint::DirPath)]
    target: PathBuf,
}

impl BackupCommand {
    pub fn run(self, output: &mut Output) -> Result {
        let bar = create_progress_bar("Copying", None, false);
        self.store.run_operation(|connection| Ok(connection.backup(&self.target)?))?;
        drop(bar);
        let target = self.target.to_string_lossy();
        output.write_summary(&format!("Backed up to {target}"), json!({ "backed_up": target }))
    }
}

/// Verify every record and message of a store, even while the store is in use
///
/// The store is not modified. The exit status is 6 if acknowledged data is corrupt.
#[derive(Args)]
pub struct CheckCommand {
    /// A store's directory
    #[arg(value_hint = ValueHint::DirPath)]
    url: String,
}

impl CheckCommand {
    pub fn run(self, output: &mut Output) -> Result {
        let directory = parse_directory(&self.url)?;
        let report = xamq::check(&directory, create_progress_callback("Checking"))?;
        print_list(output, "Damaged", &report.faults)?;
        print_list(output, "Repaired at the next open", &report.repairable)?;
        let (records, size) = (report.records, HumanBytes(report.checked_bytes));
        let state = if report.faults.is_empty() { "sound" } else { "damaged" };
        let line = format!("The store is {state}. Records: {records}, in {size}");
        output.write_summary(&line, build_check_json(&report))?;
        if !report.faults.is_empty() {
            let message =
                format!("store {directory:?} is corrupt; restore a backup or run `xamq salvage`");
            return Err(Status::Corruption.to_error(message));
        }
        Ok(())
    }
}

/// Copy all readable data of a corrupt store into a new store, and list the lost data
///
/// The corrupt store must not be in use, and is not modified.
#[derive(Args)]
pub struct SalvageCommand {
    /// A store's directory
    #[arg(value_hint = ValueHint::DirPath)]
    url: String,
    /// The directory for the new store, which must be absent or empty
    #[arg(value_hint = ValueHint::DirPath)]
    target: PathBuf,
}

impl SalvageCommand {
    pub fn run(self, output: &mut Output) -> Result {
        let directory = parse_directory(&self.url)?;
        let report =
            xamq::salvage(&directory, &self.target, create_progress_callback("Salvaging"))?;
        let lost_messages = report.lost_messages.iter().map(|lost| {
            let (size, destination) = (HumanBytes(lost.size_bytes), &lost.destination);
            let branch =
                lost.branch.as_ref().map_or(String::new(), |xid| format!(" from branch {xid}"));
            format!("{size} for {destination}{branch}, in {} at offset {}", lost.file, lost.offset)
        });
        let possible_duplicates = (report.may_reappear.iter())
            .map(|(name, count)| format!("{} in {name}", format_message_count(*count)));
        print_list(output, "Damaged", &report.faults)?;
        print_list(output, "Lost message", lost_messages)?;
        print_list(output, "Lost records", &report.lost_records)?;
        print_list(output, "May have been consumed", possible_duplicates)?;
        print_list(output, "May have been completed", &report.doubtful_branches)?;
        let line = format!(
            "Salvaged {} to {}. Durable subscriptions: {}. Branches in doubt: {}",
            format_message_count(report.kept_messages),
            self.target.display(),
            report.kept_subscriptions,
            report.kept_branches,
        );
        output.write_summary(&line, build_salvage_json(&report))
    }
}

/// Prints each of `items` on a line that starts with `label`. Prints nothing with `--json`.
fn print_list(output: &mut Output, label: &str, items: impl IntoIterator<Item: Display>) -> Result {
    if output.is_json {
        return Ok(());
    }
    items.into_iter().try_for_each(|item| output.write_line(&format!("{label}: {item}")))
}

fn parse_directory(url: &str) -> Result<PathBuf> {
    // The error omits `url`, which may contain a password.
    let message = "URL must be a store's directory, not a broker address or a mem: store";
    xamq::parse_store_directory(url).ok_or_else(|| Status::BadInput.to_error(message))
}

/// Returns a callback that updates a progress bar. Dropping the callback clears the bar.
fn create_progress_callback(label: &'static str) -> impl FnMut(Progress) {
    let bar = create_progress_bar(label, Some(1), false);
    move |progress| {
        bar.set_length(progress.total_bytes);
        bar.set_position(progress.done_bytes);
    }
}
