//! The simulation of one seed: a store that is repeatedly opened, verified, used and crashed.

use std::ops::AddAssign;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use xamq::backend::RedeliveryPolicy;
use xamq::broker::{Broker, Clock, Options, check_disk};
use xamq::journal::{BLOCK_BYTES, Disk, Geometry, MANIFEST};
use xamq::{Destination, ErrorKind};

use crate::disk::{FaultKind, IoTarget, SimulatedDisk, SyncKind};
use crate::model::{DESTINATIONS, Model, TOPIC};
use crate::process_run::ProcessRun;

#[derive(Default)]
pub struct ManualClock(pub AtomicU64);

impl Clock for ManualClock {
    fn read_wall_ms(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    fn read_monotonic_ms(&self) -> u64 {
        self.read_wall_ms()
    }
}

/// Counts of the events in one or more runs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunStatistics {
    pub cycle_count: u64,
    pub power_failure_count: u64,
    pub failed_open_count: u64,
    pub failed_store_count: u64,
    pub change_count: u64,
    pub lost_change_count: u64,
    pub full_error_count: u64,
}

impl AddAssign for RunStatistics {
    fn add_assign(&mut self, other: Self) {
        self.cycle_count += other.cycle_count;
        self.power_failure_count += other.power_failure_count;
        self.failed_open_count += other.failed_open_count;
        self.failed_store_count += other.failed_store_count;
        self.change_count += other.change_count;
        self.lost_change_count += other.lost_change_count;
        self.full_error_count += other.full_error_count;
    }
}

/// The state that persists across simulated processes.
pub struct Simulation {
    pub random: Rng,
    pub disk: SimulatedDisk,
    pub model: Model,
    pub statistics: RunStatistics,
    pub destinations: [Destination; DESTINATIONS.len()],
    pub topic: Destination,
    pub last_number: u64,
    /// The entry count above which the workload receives and purges more often.
    pub target_backlog: usize,
    pub max_body_bytes: usize,
    pub geometry: Geometry,
    fault_target: Option<IoTarget>,
    options: Options,
    clock: Arc<ManualClock>,
}

/// Runs the simulation of `seed`. If set, `fault_target` receives every fault, and the disk skips
/// `ignored_sync`.
pub fn run_seed(
    seed: u64,
    fault_target: Option<IoTarget>,
    ignored_sync: Option<SyncKind>,
) -> RunStatistics {
    let mut simulation = Simulation::new(seed);
    let io_targets = [IoTarget::Manifest, IoTarget::Directory];
    simulation.fault_target =
        fault_target.or(io_targets.get(simulation.random.usize(..8)).copied());
    simulation.disk.lock_state().ignored_sync = ignored_sync;
    // Short runs exercise store creation, and long runs exercise compaction and recycling.
    let cycle_count = simulation.choose_value(&[3, 3, 3, 3, 10, 30, 150]);
    let simulates_full_disk = simulation.random.u8(..4) == 0;
    for _ in 0..cycle_count {
        simulation.run_crash_cycle(simulates_full_disk);
    }
    simulation.disk.lock_state().is_full = false;
    let broker = simulation.open_broker().expect("opening without injected faults must succeed");
    ProcessRun::new(&mut simulation, broker).drain_store();
    simulation.statistics
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut choose_value = |choices: &[u64]| choices[random.usize(..choices.len())];
        let geometry = Geometry {
            unit_bytes: choose_value(&[1, 1, 2, 4]) * BLOCK_BYTES,
            quota_bytes: choose_value(&[256, 256, 512, 1024]) << 10,
        };
        let options = Options {
            redelivery: RedeliveryPolicy {
                max_deliveries: choose_value(&[0, 1, 2, 4]) as u32,
                redelivery_delay_ms: choose_value(&[0, 0, 20]),
                redelivery_multiplier: 1.0,
                ..RedeliveryPolicy::default()
            },
            cache_bytes: choose_value(&[0, 2000, 1 << 20]),
            ..Options::default()
        };
        Self {
            target_backlog: choose_value(&[4, 15, 60]) as usize,
            max_body_bytes: choose_value(&[100, 3000, 12_000, 20_000]) as usize,
            disk: SimulatedDisk::new(random.u64(..)),
            random,
            model: Model {
                max_deliveries: options.redelivery.max_deliveries,
                back_off_ms: options.redelivery.redelivery_delay_ms,
                ..Model::default()
            },
            statistics: RunStatistics::default(),
            destinations: DESTINATIONS.map(|name| name.parse().unwrap()),
            topic: TOPIC.parse().unwrap(),
            last_number: 0,
            geometry,
            fault_target: None,
            options,
            clock: Arc::default(),
        }
    }

    pub fn choose_value<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn advance_clock(&mut self) {
        self.model.now_ms += self.random.u64(1..30);
        self.clock.0.store(self.model.now_ms, Ordering::Relaxed);
    }

    fn open_broker(&mut self) -> xamq::Result<Arc<Broker>> {
        self.advance_clock();
        let (disk, options) = (Arc::new(self.disk.clone()), self.options.clone());
        Broker::open(disk, self.geometry, options, self.clock.clone())
    }

    pub fn schedule_fault(&mut self, max_operation_count: u32) {
        let io_targets = [IoTarget::Segment, IoTarget::Manifest, IoTarget::Directory];
        let io_target = self.fault_target.or(io_targets.get(self.random.usize(..6)).copied());
        let max_operation_count = match io_target {
            Some(IoTarget::Manifest | IoTarget::Directory) => 6,
            _ => max_operation_count,
        };
        let fault_kind =
            self.choose_value(&[FaultKind::Crash, FaultKind::Crash, FaultKind::IoError]);
        self.disk.schedule_fault(fault_kind, io_target, self.random.u32(..max_operation_count));
    }

    fn run_crash_cycle(&mut self, simulates_full_disk: bool) {
        let failure_count = self.disk.lock_state().failure_count;
        if self.random.u8(..5) == 0 {
            self.schedule_fault(25);
        }
        let opened = self.open_broker();
        let has_fault = self.disk.lock_state().failure_count > failure_count;
        self.disk.lock_state().scheduled_fault = None;
        match opened {
            Ok(broker) if !has_fault => {
                ProcessRun::new(self, broker).run_steps(simulates_full_disk)
            }
            Ok(_) => self.statistics.failed_open_count += 1,
            Err(error) => {
                let is_expected = has_fault && error.kind() != ErrorKind::Damaged;
                assert!(
                    is_expected,
                    "open reported corruption, or failed without an injected fault: {error}"
                );
                self.statistics.failed_open_count += 1;
            }
        }
        let is_power_failure = self.random.bool();
        self.disk.restart(is_power_failure);
        if self.random.u8(..16) == 0 && self.disk.open_file(MANIFEST).is_ok() {
            let report = check_disk(Arc::new(self.disk.clone()), &mut drop).unwrap();
            assert_eq!(report.faults, [], "`check` reported corruption after a crash");
        }
        self.statistics.cycle_count += 1;
        self.statistics.power_failure_count += u64::from(is_power_failure);
    }
}
