//! Runs each case on each target, and provides the fixtures and assertions.

mod assertions;
mod case;
mod client;
mod fixture;
mod target;

use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use libtest_mimic::{Arguments, Completion, Failed, Trial};

pub use self::assertions::*;
pub(crate) use self::case::cases;
pub use self::case::{Case, Scope};
pub use self::client::{Client, TestConsumer};
pub use self::fixture::{Fixture, create_temp_directory, generate_unique_name, generate_xid};
pub use self::target::{Feature, Store, Target};
pub use test_support::waiting::{TEST_TIMEOUT, wait_until};

/// The time after which a case is considered hung.
const CASE_TIMEOUT: Duration = Duration::from_secs(180);
/// The default number of concurrent cases. Most wait for a timer or the disk, so it may exceed the
/// number of cores.
const THREAD_COUNT: usize = 6;

pub fn run_suite(targets: &'static [Target], modules: &[&'static [Case]]) -> ExitCode {
    let cases: Vec<_> = modules.iter().copied().flatten().collect();
    let mut trials = Vec::new();
    for target in targets {
        for (name, _) in target.differences {
            let exists = cases.iter().any(|case| case.name == *name);
            assert!(
                exists,
                "target {} lists a difference for the unknown case {name}",
                target.name
            );
        }
        for case in &cases {
            trials.extend(case.scopes.iter().map(|scope| create_trial(target, case, *scope)));
        }
    }
    if !cfg!(feature = "cli") {
        let skip = || Ok(Completion::ignored_with("needs the feature cli"));
        trials.push(Trial::ignorable_test("attached_and_served", skip));
    }
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(THREAD_COUNT);
    libtest_mimic::run(&arguments, trials).exit_code()
}

fn create_trial(target: &'static Target, case: &'static Case, scope: Scope) -> Trial {
    let module = case.module.rsplit("::").next().unwrap_or_default();
    let suffix = match scope {
        Scope::Plain => "",
        Scope::Local => "::local",
        Scope::Xa => "::xa",
    };
    let name = format!("{}::{module}::{}{suffix}", target.name, case.name);
    if let Some(reason) = target.find_skip_reason(case) {
        return Trial::ignorable_test(name, || Ok(Completion::ignored_with(reason)));
    }
    let builder = thread::Builder::new().name(name.clone());
    Trial::test(name, move || {
        let (done, finished) = mpsc::channel();
        builder.spawn(move || {
            (case.run)(&Fixture::new(target, case.options, scope));
            done.send(())
        })?;
        finished.recv_timeout(CASE_TIMEOUT).map_err(|end| match end {
            RecvTimeoutError::Timeout => {
                Failed::from(format!("the case did not finish within {CASE_TIMEOUT:?}"))
            }
            RecvTimeoutError::Disconnected => Failed::from("the case panicked, as shown above"),
        })
    })
}
