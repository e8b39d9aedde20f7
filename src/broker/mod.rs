//! The embedded backend: queues, topics and transactions on a journal.
//!
//! `docs/architecture.md` describes the layers. Each imports only from those after it in this list:
//! `backend`, `operations`, `persistence`, `state`, `queue` and `format`.
//!
//! A message passes through `operations/send.rs`, `operations/commit.rs`, `persistence/apply.rs`
//! and `operations/receive.rs`.

mod backend;
mod format;
mod operations;
mod persistence;
mod queue;
mod state;

pub use self::backend::Broker;
pub use self::persistence::salvage::{
    CheckReport, LostMessage, SalvageReport, check, check_disk, salvage, salvage_disk,
};
pub use self::state::{Clock, SystemClock};
pub use crate::config::StoreOptions as Options;
