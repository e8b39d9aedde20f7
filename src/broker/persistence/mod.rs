//! Keeps the state and the journal consistent: the state lock, the one function that applies log
//! operations, recovery, compaction and salvage.

mod apply;
mod compaction;
mod engine;
mod log_access;
mod recovery;
pub mod salvage;

pub use self::apply::{RecordInfo, apply_operation};
pub use self::compaction::{run_maintenance, write_with_retry};
pub use self::engine::{CompactionState, Engine, StateGuard};
pub use self::log_access::{LogWriter, WriteResult, read_intact_messages, read_messages};
