//! Fixtures that several test suites share.

pub mod activemq;
pub mod child;
pub mod command;
pub mod ledger;
pub mod paths;
pub mod peer;
pub mod sample;
pub mod waiting;
