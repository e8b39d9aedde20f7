//! The seeded simulation runs, and tests that they detect a missing sync.

use std::panic;

use crate::disk::{IoTarget, SyncKind};
use crate::read_env_number;
use crate::simulation::{RunStatistics, run_seed};

/// `XAMQ_SEED` is the first seed, and `XAMQ_CYCLES` is the minimum number of crash cycles.
#[test]
fn every_recovery_preserves_durable_changes() {
    let (first_seed, cycle_count) =
        (read_env_number("XAMQ_SEED", 0), read_env_number("XAMQ_CYCLES", 3000));
    let (mut statistics, mut seed) = (RunStatistics::default(), first_seed);
    while statistics.cycle_count < cycle_count {
        statistics += panic::catch_unwind(|| run_seed(seed, None, None)).unwrap_or_else(|_| {
            let replay = format!("make soak-crashes SEED={seed} CYCLES=1");
            panic!(
                "seed {seed} failed after {} cycles; to replay: {replay}",
                statistics.cycle_count
            )
        });
        seed += 1;
    }
    println!("{} seeds: {statistics:#?}", seed - first_seed);
}

#[test]
fn same_seed_produces_same_run() {
    for seed in 0..5 {
        assert_eq!(run_seed(seed, None, None), run_seed(seed, None, None));
    }
}

/// Asserts that some seed fails if the disk ignores `sync`, and passes otherwise.
fn assert_ignored_sync_detected(sync: SyncKind) {
    let (SyncKind::Write(io_target)
    | SyncKind::Creation(io_target)
    | SyncKind::Recovery(io_target)) = sync;
    let has_failure =
        |seed: &u64| panic::catch_unwind(|| run_seed(*seed, Some(io_target), Some(sync))).is_err();
    let seed = (0..5000).find(has_failure).expect("no seed in 0..5000 detected the ignored sync");
    run_seed(seed, Some(io_target), None);
    println!("without {sync:?}, seed {seed} fails");
}

macro_rules! ignored_sync_tests {
    ($($name:ident: $sync:expr,)*) => {$(
        #[test]
        fn $name() {
            assert_ignored_sync_detected($sync);
        }
    )*};
}

ignored_sync_tests! {
    simulation_detects_unsynced_batch: SyncKind::Write(IoTarget::Segment),
    simulation_detects_unsynced_manifest_update: SyncKind::Write(IoTarget::Manifest),
    simulation_detects_unsynced_new_segment: SyncKind::Creation(IoTarget::Segment),
    simulation_detects_unsynced_new_manifest: SyncKind::Creation(IoTarget::Manifest),
    simulation_detects_unsynced_directory_entry: SyncKind::Creation(IoTarget::Directory),
    simulation_detects_unsynced_segment_in_recovery: SyncKind::Recovery(IoTarget::Segment),
    simulation_detects_unsynced_manifest_in_recovery: SyncKind::Recovery(IoTarget::Manifest),
}
