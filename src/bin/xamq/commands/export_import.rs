//! The arguments and output of `xamq export` and `xamq import`.

use super::*;

/// Print every message and durable subscription as JSON Lines, without consuming anything
///
/// A store that is in use is read one destination after another. For a point-in-time copy, or for
/// a copy that includes prepared XA branches, use `backup`.
#[derive(Args)]
pub struct ExportCommand {
    #[command(flatten)]
    store: StoreArguments,
    /// Export only these queues and subscriptions
    destinations: Vec<Destination>,
}

impl ExportCommand {
    pub fn run(self, output: &mut Output) -> Result {
        self.store.run_operation(|connection| {
            let rows = select_destinations(connection, &self.destinations)?;
            print_records(connection, &rows, output).map_err(OperationError::into_non_retryable)
        })?;
        output.flush_and_sync()
    }
}

fn print_records(
    store: &Connection,
    rows: &[DestinationStatistics],
    output: &mut Output,
) -> Result {
    let total = rows.iter().map(|row| row.depth + row.in_flight).sum();
    let (bar, mut count) = (create_progress_bar("Exporting", Some(total), output.is_terminal), 0);
    for row in rows {
        if let Some(record) = SubscriptionRecord::from_statistics(row) {
            output.write_json(&record)?;
        }
        let destination = row.destination.escape_options();
        for delivery in store.contents(&row.destination)? {
            output.write_json(&MessageJson(&destination, &delivery?))?;
            count += 1;
            show_message_count(&bar, count);
        }
    }
    Ok(())
}

/// Add the messages and durable subscriptions of an export, either all of them or none
///
/// A minimal line is {"destination": "orders", "text": "two coffees"}. The messages are sent in one
/// transaction, so their total size is limited to 1 GiB.
#[derive(Args)]
pub struct ImportCommand {
    #[command(flatten)]
    store: StoreArguments,
    /// A file of JSON Lines; - is standard input
    #[arg(default_value = "-")]
    file: PathBuf,
}

impl ImportCommand {
    pub fn run(self, output: &mut Output) -> Result {
        let input = Input::open(&self.file)?;
        let bar = create_progress_bar("Reading", input.get_file_size(), input.is_terminal());
        let plan = ImportPlan::from_input(input, move |read_bytes| bar.set_position(read_bytes));
        let result = plan.and_then(|mut plan| {
            let (count, endpoint) = (plan.messages.len() as u64, self.store.to_endpoint());
            let bar = create_progress_bar("Importing", Some(count), false);
            Ok((count, plan.apply_records(&endpoint, |sent| show_message_count(&bar, sent))?))
        });
        let (count, created) = result.map_err(|error| match error.status {
            Status::OutcomeUnknown => error,
            _ => error.with_note("nothing was imported"),
        })?;
        let mut line = format!("Imported {}", format_message_count(count));
        if !created.is_empty() {
            line += &format!("; new subscriptions: {}", created.len());
        }
        output.write_summary(&line, json!({ "imported": count, "new_subscriptions": created }))
    }
}
