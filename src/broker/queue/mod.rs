//! One queue: its entries, its consumers, and the search for a consumer's next message.

mod budget;
mod consumer;
mod consumers;
mod entry;
mod entry_list;
mod groups;
mod message_cache;
mod message_queue;
mod prefetch;

pub use self::{
    budget::*, consumer::*, consumers::*, entry::*, entry_list::*, groups::*, message_cache::*,
    message_queue::*, prefetch::*,
};
