//! Runs part of a test in a child process.

use std::process::Command;
use std::{env, hint};

use rlimit::Resource;

const CHILD_ARGUMENT_VARIABLE: &str = "XAMQ_TEST_CHILD_ARGUMENT";

/// Returns a command that runs the test with the full name `test` in a child process, where
/// `get_child_argument` returns `argument`.
pub fn create_test_command(test: &str, argument: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]);
    command.env(CHILD_ARGUMENT_VARIABLE, argument);
    command
}

/// Returns the argument of `create_test_command`, or `None` if this process is not a child.
pub fn get_child_argument() -> Option<String> {
    env::var(CHILD_ARGUMENT_VARIABLE).ok()
}

/// Runs `command`, which `create_test_command` returned, and asserts that its test passes.
pub fn assert_test_passes(command: &mut Command) {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(stdout.contains("1 passed"), "child test failed: {}\n{stdout}{stderr}", output.status);
}

/// Runs `body` in a child process for `test` whose `RLIMIT_DATA` is `limit_bytes`.
pub fn run_with_memory_limit(test: &str, limit_bytes: u64, body: impl FnOnce()) {
    if get_child_argument().is_none() {
        return assert_test_passes(&mut create_test_command(test, ""));
    }
    Resource::DATA.set(limit_bytes, limit_bytes).unwrap();
    let mut oversized = Vec::<u8>::new();
    let _ = oversized.try_reserve(limit_bytes as usize);
    // Without `black_box`, the optimizer removes the unused allocation and reports success.
    let capacity = hint::black_box(oversized).capacity();
    assert_eq!(capacity, 0, "RLIMIT_DATA of {limit_bytes} bytes is not enforced");
    body();
}
