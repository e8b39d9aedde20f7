//! Tests of the remote backend against real brokers, for behaviour that is specific to them.

#[macro_use]
mod fixture;

mod branches;
mod connection_loss;
mod conventions;
mod duplicates;
mod exceptions;
mod failover;
mod features;
mod flow_control;
mod message_ids;
mod prefetch;
mod proxy;
mod redelivery;
mod rejected_sends;
#[cfg(feature = "tls")]
mod tls;
mod urls;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Trial};

/// Most tests wait for broker timers, so the thread count exceeds the core count.
const THREAD_COUNT: usize = 12;

fn main() -> ExitCode {
    // The modules with the longest waits start first.
    let modules = [
        connection_loss::TESTS,
        flow_control::TESTS,
        failover::TESTS,
        features::TESTS,
        prefetch::TESTS,
        redelivery::TESTS,
        rejected_sends::TESTS,
        conventions::TESTS,
        duplicates::TESTS,
        exceptions::TESTS,
        branches::TESTS,
        message_ids::TESTS,
        #[cfg(feature = "tls")]
        tls::TESTS,
        urls::TESTS,
    ];
    let trials = modules.concat().into_iter().map(|(name, test)| {
        Trial::test(name.trim_start_matches("remote::"), move || {
            test();
            Ok(())
        })
    });
    let skip = || Ok(Completion::ignored_with("needs the feature tls"));
    let trials = trials.chain((!cfg!(feature = "tls")).then(|| Trial::ignorable_test("tls", skip)));
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(THREAD_COUNT);
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}
