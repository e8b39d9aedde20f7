//! The broker's operations: functions that change several tables and write to the journal.

pub mod acknowledge;
pub mod administration;
pub mod browse;
pub mod close;
mod commit;
pub mod consumers;
pub mod dead_letters;
pub mod receive;
mod redelivery;
pub mod send;
pub mod statistics;
pub mod timer;
pub mod xa;

pub use self::commit::*;
use self::dead_letters::move_dead_letters;
use self::redelivery::requeue_entries;
use crate::broker::persistence::StateGuard;
use crate::error::Result;

/// Releases the lock of `state`, runs `actions`, and moves the operation's dead letters.
pub fn finish_operation(state: StateGuard<'_>, actions: PostCommitActions) -> Result<()> {
    let (engine, has_dead_letters) = (state.engine, state.has_new_dead_letters());
    drop(state);
    actions.wait_until_visible(engine)?;
    if has_dead_letters {
        // The caller's operation has succeeded. The timer thread retries and logs a failed move.
        let _ = move_dead_letters(engine);
    }
    Ok(())
}
