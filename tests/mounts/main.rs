//! Tests of stores on FUSE, XFS and Btrfs, and of stores that several users share. They need root,
//! and some need extra programs; a test that cannot run is reported as ignored, with the reason.

mod copy_on_write;
mod mount;
mod two_mounts;
mod users;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};

/// `Err` names the missing prerequisite for which the test is skipped. A test fails by panicking.
type TestResult = Result<(), String>;
type Test = (&'static str, fn() -> TestResult);

fn main() -> ExitCode {
    let tests = [two_mounts::TESTS, copy_on_write::TESTS, users::TESTS].concat();
    let trials = tests.into_iter().map(|(name, test)| {
        Trial::ignorable_test(name, move || {
            Ok(test().map_or_else(Completion::ignored_with, |()| Completion::Completed))
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
