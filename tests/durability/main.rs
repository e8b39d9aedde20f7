//! Tests of stores on the real file system: kills, full disks, corruption and older formats. See
//! `docs/durability.md`.

mod acknowledgements;
mod descriptors;
mod fixture;
mod forks;
mod inspection;
mod interference;
mod kills;
mod limits;
mod permissions;
mod quota;
mod regressions;
mod store;
mod system_call_faults;
