//! Tests of the real broker and journal on a simulated disk. See `docs/durability.md`.

mod clock_steps;
mod compaction;
mod corruption;
mod cost;
mod disk;
mod fuzz;
mod group_commit;
mod model;
mod open_store;
mod operations;
mod process_run;
mod races;
mod regressions;
mod seeds;
mod simulation;
mod storage;
mod threads;
mod verification;
mod wakeups;

/// Returns the value of the environment variable `name`, or `default` if it is not set.
fn read_env_number(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}
