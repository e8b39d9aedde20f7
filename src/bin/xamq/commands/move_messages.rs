//! The arguments and output of `xamq move`.

use std::cell::OnceCell;

use super::*;

/// Move messages to another destination or another store, exactly once
///
/// Without TARGET, dead letters return to their original destination, and with --to a queue moves
/// to the queue of the same name. If a move between stores is killed, run it again: it first
/// completes the batch that is in doubt. Delayed and in-flight messages are not moved.
#[derive(Args)]
pub struct MoveCommand {
    #[command(flatten)]
    store: StoreArguments,
    /// The queue or subscription to move messages from
    source: Destination,
    /// The destination to move messages to
    #[arg(value_parser = parse_move_target)]
    target: Option<Destination>,
    /// The store or broker of the target, if it differs from URL
    #[arg(long, value_name = "URL", value_hint = ValueHint::DirPath)]
    to: Option<String>,
    /// The user name for --to
    #[arg(long, value_name = "NAME", requires_all = ["to", "to_password_file"])]
    to_user: Option<String>,
    /// A file that contains the password for --to
    #[arg(long, value_name = "FILE", requires = "to_user")]
    to_password_file: Option<PathBuf>,
    /// Stop after this many messages
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<u64>,
    /// Move only the messages that match this JMS selector
    #[arg(short, long)]
    selector: Option<String>,
    /// Stop when no message has arrived for this long [default: 0s, and 1s for a broker]
    #[arg(short, long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
}

/// Parses TARGET, and rejects a store's URL, which would otherwise be a valid queue name.
fn parse_move_target(argument: &str) -> Result<Destination, String> {
    let url_prefixes = ["/", "./", "../", "file:", "tcp:", "ssl:", "failover:"];
    if url_prefixes.iter().any(|prefix| argument.starts_with(prefix)) {
        return Err("TARGET is a URL; put --to before a store, or queue:// before a name".into());
    }
    parse_target(argument)
}

impl MoveCommand {
    pub fn run(self, output: &mut Output) -> Result {
        let (user, password_file) = (self.to_user, self.to_password_file);
        let target_store = self.to.map(|url| StoreArguments { url, user, password_file });
        let bar = OnceCell::new();
        let operation = MoveOperation {
            source_endpoint: self.store.to_endpoint(),
            target_endpoint: target_store.as_ref().map(StoreArguments::to_endpoint),
            source: self.source,
            target: self.target,
            max_count: self.count,
            selector: self.selector,
            idle_timeout: self.timeout,
            report_progress: move |count, total: Option<u64>| {
                let bar = bar.get_or_init(|| create_progress_bar("Moving", total, false));
                total.inspect(|total| bar.set_length(*total));
                show_message_count(bar, count);
            },
        };
        let count = operation.move_messages()?;
        let line = format!("Moved {}", format_message_count(count));
        output.write_summary(&line, json!({ "moved": count }))
    }
}
