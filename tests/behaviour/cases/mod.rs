//! The test cases, one module per subject.

mod acknowledgement;
mod administration;
mod conventions;
mod expiry;
mod groups;
mod limits;
mod load;
mod messages;
mod opening;
mod panics;
mod queues;
mod redelivery;
mod scheduling;
mod selector_headers;
mod selectors;
mod sending_async;
mod subscriptions;
mod temporaries;
mod topics;
mod transactions;
mod xa;
mod xa_closing;
mod xa_states;

use crate::harness::Case;

/// The imports that every case module uses.
mod prelude {
    pub use std::thread;
    pub use std::time::Duration;

    pub use xamq::xa::{End, Outcome, Phases, Start, Vote, XaCode};
    pub use xamq::*;

    pub use crate::harness::Feature::*;
    pub(crate) use crate::harness::*;
}

pub const ALL: &[&[Case]] = &[
    load::CASES,
    limits::CASES,
    xa_states::CASES,
    acknowledgement::CASES,
    administration::CASES,
    conventions::CASES,
    expiry::CASES,
    groups::CASES,
    messages::CASES,
    opening::CASES,
    panics::CASES,
    queues::CASES,
    redelivery::CASES,
    scheduling::CASES,
    selector_headers::CASES,
    selectors::CASES,
    sending_async::CASES,
    subscriptions::CASES,
    temporaries::CASES,
    topics::CASES,
    transactions::CASES,
    xa::CASES,
    xa_closing::CASES,
];
