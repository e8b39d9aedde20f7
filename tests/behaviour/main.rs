//! One suite of test cases, written against the public API and run on every target backend.
//!
//! A trial is named `TARGET::MODULE::CASE`, so `cargo test --test behaviour -- memory::` runs one
//! target. A case is reported as ignored on a target that lacks a feature that the case requires.

mod cases;
mod harness;
mod targets;

use std::process::ExitCode;

fn main() -> ExitCode {
    harness::run_suite(targets::ALL, cases::ALL)
}
