//! The arguments and output of each command. The doc comments of the arguments are the help text.

pub mod export_import;
pub mod maintenance;
pub mod move_messages;
pub mod receive;
pub mod send;
pub mod serve;
pub mod stat;
pub mod xa;

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueHint};
use indicatif::HumanBytes;
use serde_json::json;
use xamq::management::*;
use xamq::{BodyKind, Connection, ConsumerOptions, Credentials, Delivery, Destination, Draft};
use xamq::{BranchReport, DestinationStatistics, MapBuf, Progress, Statistics, Subscription};

use crate::output::{Output, create_progress_bar, format_age, show_message_count};

#[derive(Args, Clone)]
pub struct StoreArguments {
    /// A store's directory, or a broker's tcp://, ssl:// or failover: address
    #[arg(value_hint = ValueHint::DirPath)]
    url: String,
    /// The user name; the password is read from --password-file or XAMQ_PASSWORD
    #[arg(long, env = "XAMQ_USER", value_name = "NAME", help_heading = "Login")]
    user: Option<String>,
    /// A file that contains the password
    #[arg(long, value_name = "FILE", requires = "user", help_heading = "Login")]
    password_file: Option<PathBuf>,
}

impl StoreArguments {
    fn read_credentials(&self) -> Result<Option<Credentials>> {
        match (self.user.clone(), &self.password_file, env::var("XAMQ_PASSWORD")) {
            (None, ..) => Ok(None),
            (Some(user), Some(file), _) => Ok(Some(Credentials::with_password_file(&user, file)?)),
            (Some(user), None, Ok(password)) => Ok(Some(Credentials { user, password })),
            (Some(user), None, Err(_)) => Err(Status::BadInput
                .to_error(format!("--user {user:?} requires --password-file or XAMQ_PASSWORD"))),
        }
    }

    fn to_endpoint(&self) -> Endpoint {
        let (url, store) = (self.url.clone(), self.clone());
        Endpoint { url, read_credentials: Box::new(move || store.read_credentials()) }
    }

    /// Runs `operation` on the store, which must exist, and retries it after a lost connection.
    fn run_operation<T>(&self, operation: impl FnMut(&Connection) -> Result<T>) -> Result<T> {
        self.to_endpoint().run_with_reconnect(IfAbsent::Fail, operation)
    }
}

/// Parses a send target. Rejects surrounding whitespace, which would create a second queue.
fn parse_target(argument: &str) -> Result<Destination, String> {
    let trimmed = argument.trim();
    // Whitespace is assumed to be intentional in a name with a scheme or inner control characters.
    if trimmed != argument && !trimmed.contains("://") && !trimmed.contains(char::is_control) {
        let cause = format!("the name {argument:?} starts or ends with whitespace");
        return Err(format!("{cause}; remove it, or put queue:// before the name to keep it"));
    }
    argument.parse::<Destination>().map_err(|error| error.to_string())
}
