//! The `xamq` command: argument parsing and terminal output for `xamq::management`.

mod commands;
mod output;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use xamq::management::{Result, Status};

use self::commands::{export_import, maintenance, move_messages, receive, send, serve, stat, xa};
use self::output::Output;

const HELP_EPILOGUE: &str = "\
A URL is a store's directory, or a broker's tcp://, ssl:// or failover: address.
A destination is NAME, queue://NAME, topic://NAME or subscription://CLIENT_ID/NAME.

Examples:
  echo 'two coffees' | xamq send ./data orders
  xamq receive ./data orders --count 1
  xamq stat ./data --watch
  xamq move ./data DLQ.orders
  xamq move tcp://broker:61616 orders --to ./data

Exit status:
  0  success                     4  temporary failure: busy, full or unreachable
  1  failure                     5  outcome unknown: check it before you retry
  2  invalid arguments or input  6  the store is corrupt
  3  receive --count timed out   141  broken pipe on standard output";

/// Send, receive and administer messages, in a stopped or a running store
#[derive(Parser)]
#[command(name = "xamq", version, after_help = HELP_EPILOGUE)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, one value per line
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Send(send::SendCommand),
    Receive(receive::ReceiveCommand),
    Browse(receive::BrowseCommand),
    /// Discard the messages of a queue or subscription that are not in flight
    Purge(maintenance::DestinationArguments),
    /// Delete a queue or subscription that is not in use, with its messages
    Delete(maintenance::DestinationArguments),
    Move(move_messages::MoveCommand),
    Stat(stat::StatCommand),
    #[command(subcommand)]
    Xa(xa::XaCommand),
    Backup(maintenance::BackupCommand),
    Check(maintenance::CheckCommand),
    Salvage(maintenance::SalvageCommand),
    Export(export_import::ExportCommand),
    Import(export_import::ImportCommand),
    Serve(serve::ServeCommand),
    /// Print a completion script for a shell
    Completions {
        /// The shell to generate the script for
        shell: clap_complete::Shell,
    },
}

fn run_command(command: Command, output: &mut Output) -> Result {
    match command {
        Command::Send(command) => command.run(output),
        Command::Receive(command) => command.run(output),
        Command::Browse(command) => command.run(output),
        Command::Purge(arguments) => arguments.purge_messages(output),
        Command::Delete(arguments) => arguments.delete_destination(output),
        Command::Move(command) => command.run(output),
        Command::Stat(command) => command.run(output),
        Command::Xa(command) => command.run(output),
        Command::Backup(command) => command.run(output),
        Command::Check(command) => command.run(output),
        Command::Salvage(command) => command.run(output),
        Command::Export(command) => command.run(output),
        Command::Import(command) => command.run(output),
        Command::Serve(command) => command.run(output),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "xamq", &mut script);
            output.write_data_lines(&String::from_utf8_lossy(&script))
        }
    }
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => {
            // The message quotes the arguments, so its control characters must be escaped.
            error.to_string().lines().for_each(output::write_error_line);
            return ExitCode::from(Status::BadInput as u8);
        }
    };
    output::install_logger();
    let mut output = Output::new(arguments.json);
    let Err(error) = run_command(arguments.command, &mut output).and(output.flush()) else {
        return ExitCode::SUCCESS;
    };
    if error.status != Status::BrokenPipe {
        log::error!("{error}");
    }
    ExitCode::from(error.status as u8)
}
