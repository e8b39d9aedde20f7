//! The tables behind the state lock. Each table maintains its own indexes; [`BrokerState`] keeps
//! the tables consistent with each other.

mod branches;
mod broker_state;
mod clock;
mod connections;
mod dead_letters;
mod delivery_counts;
mod held_deliveries;
mod queues;
mod schedule;
mod sessions;
mod topics;
mod transaction;
mod wakeups;

pub use self::{
    branches::*, broker_state::*, clock::*, connections::*, dead_letters::*, delivery_counts::*,
    held_deliveries::*, queues::*, schedule::*, sessions::*, topics::*, transaction::*, wakeups::*,
};
