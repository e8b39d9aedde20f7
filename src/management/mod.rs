//! Administrative operations and their JSON, built on the public client API.
//!
//! Nothing here prints: results are returned, progress goes to callbacks and warnings go to `log`.
//! Every JSON key and metric name is a literal, pinned by `tests/cli/json_output.rs`.

mod batch;
mod branches;
mod endpoint;
mod error;
mod export_import;
mod input;
mod metrics;
mod move_messages;
mod receive;
mod record;
mod record_fields;
mod reports;
mod send;
mod transfer;
mod values;

use std::time::Duration;

use self::{batch::*, record_fields::*, transfer::*};
pub use self::{branches::*, endpoint::*, error::*, export_import::*, input::*, metrics::*};
pub use self::{move_messages::*, receive::*, record::*, reports::*, send::*, values::*};
use crate::backend::{BranchReport, DestinationStatistics, Statistics};
use crate::backend::{ConsumerOptions, Credentials, Delivery, Subscription};
use crate::client::{Connection, Consumer, Mode, Session};
use crate::error::{ErrorKind, quote_prefix};
use crate::message::{BodyKind, Destination, DestinationKind, Draft, MapBuf};
use crate::message::{Message, MessageId, Stamp, get_wall_clock_ms};
pub use crate::sys::process::{raise_descriptor_limit, sync_stdout};

/// Returns `count` with its noun: "1 message" or "2 messages".
pub fn format_message_count(count: u64) -> String {
    format!("{count} message{}", if count == 1 { "" } else { "s" })
}

/// Returns the time since `timestamp_ms`, or zero if `timestamp_ms` is in the future.
pub fn compute_age(timestamp_ms: u64) -> Duration {
    Duration::from_millis(get_wall_clock_ms().saturating_sub(timestamp_ms))
}
