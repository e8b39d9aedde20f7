//! The arguments and output of `xamq receive` and `xamq browse`.

use super::*;

#[derive(Args)]
struct SourceArguments {
    /// The queue, topic or subscription to read
    source: Destination,
    /// Stop after this many messages
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<u64>,
    /// Read only the messages that match this JMS selector, such as "region = 'north'"
    #[arg(short, long)]
    selector: Option<String>,
    /// Print no line ending after a body
    #[arg(long)]
    raw: bool,
}

impl SourceArguments {
    fn print_delivery(&self, delivery: &Delivery, output: &mut Output) -> Result {
        if output.is_json {
            output.write_json(&MessageJson(&self.source, delivery))
        } else if let Some(map) = delivery.message.map() {
            output.write_json(&MapJson(map))
        } else if let Some(items) = build_stream_json(&delivery.message) {
            output.write_json(&items)
        } else {
            output.write_data(delivery.message.body(), if self.raw { "" } else { "\n" })
        }
    }
}

/// Consume messages and print their bodies, one per line
///
/// A message is acknowledged only after it is written. Without --count, --timeout or --follow, the
/// command consumes the available messages and exits. --json prints whole messages, as export does.
#[derive(Args)]
pub struct ReceiveCommand {
    #[command(flatten)]
    store: StoreArguments,
    #[command(flatten)]
    arguments: SourceArguments,
    /// Stop when no message has arrived for this long, such as 500ms or 10s
    #[arg(short, long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Wait for messages without a timeout
    #[arg(short, long, conflicts_with = "timeout")]
    follow: bool,
    /// Read the topic through this durable subscription, which is created if absent
    #[arg(long, value_name = "NAME")]
    durable: Option<String>,
    /// The client id of the durable subscription; without it, the subscription is shared
    #[arg(long, value_name = "ID", requires = "durable")]
    client_id: Option<String>,
}

impl ReceiveCommand {
    pub fn run(self, output: &mut Output) -> Result {
        let Self { arguments, client_id, timeout: idle_timeout, follow, .. } = self;
        let subscription = match (self.durable, &client_id) {
            (Some(name), Some(_)) => Subscription::Durable(name),
            (Some(name), None) => Subscription::SharedDurable(name),
            (None, _) => Subscription::Private,
        };
        let (source, count, selector) =
            (&arguments.source, arguments.count, arguments.selector.clone());
        let options = ConsumerOptions { selector, subscription, ..Default::default() };
        let operation =
            ReceiveOperation { source, options, client_id, count, idle_timeout, follow };
        let bar = create_progress_bar("Receiving", count, output.is_terminal);
        operation.receive_messages(&self.store.to_endpoint(), |batch| {
            batch.iter().try_for_each(|delivery| arguments.print_delivery(delivery, output))?;
            show_message_count(&bar, bar.position() + batch.len() as u64);
            output.flush_and_sync()
        })
    }
}

/// Print the bodies of the deliverable messages without consuming them
///
/// --json prints whole messages, as export does.
#[derive(Args)]
pub struct BrowseCommand {
    #[command(flatten)]
    store: StoreArguments,
    #[command(flatten)]
    arguments: SourceArguments,
    /// Include delayed and in-flight messages
    #[arg(short, long, conflicts_with = "selector")]
    all: bool,
}

impl BrowseCommand {
    pub fn run(self, output: &mut Output) -> Result {
        let SourceArguments { source, count, selector, .. } = &self.arguments;
        self.store.run_operation(|connection| {
            let browser = match self.all {
                true => connection.contents(source)?,
                false => connection.browse(source, selector.as_deref())?,
            };
            for (_, delivery) in (0..count.unwrap_or(u64::MAX)).zip(browser) {
                let delivery =
                    delivery.map_err(|error| OperationError::from(error).into_non_retryable())?;
                self.arguments.print_delivery(&delivery, output)?;
            }
            Ok(())
        })
    }
}
