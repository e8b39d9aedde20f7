//! Power failures with real threads, which share batches and commit during compaction. The
//! operating system schedules the threads, so a seed does not reproduce a run.

use std::sync::Arc;
use std::thread;

use fastrand::Rng;
use parking_lot::Mutex;

use crate::disk::{FaultKind, SimulatedDisk};
use crate::open_store::OpenStore;
use crate::read_env_number;
use test_support::ledger::Ledger;

#[test]
fn concurrent_commits_survive_power_failures() {
    let (disk, mut random) = (SimulatedDisk::new(1), Rng::with_seed(1));
    disk.lock_state().before_sync = Some(Arc::new(thread::yield_now));
    let mut ledger = Ledger::initialize_store(&OpenStore::new(&disk).connection);
    for _ in 0..read_env_number("XAMQ_POWER_CUTS", 100) {
        let store = OpenStore::new(&disk);
        ledger.verify_store(&store.connection);
        store.broker.start_threads().unwrap();
        let fault_kind = [FaultKind::Crash, FaultKind::IoError][random.usize(..2)];
        disk.schedule_fault(fault_kind, None, random.u32(..300));
        let shared_ledger = Mutex::new(ledger.clone());
        let errors = ledger.run_workload(&store.connection, random.u32(..).into(), &|event| {
            shared_ledger.lock().record_event(event);
            // A side file error does not stop the store, so schedule a crash to end the run.
            if disk.lock_state().scheduled_fault.is_none() {
                disk.schedule_fault(FaultKind::Crash, None, 50);
            }
        });
        assert!(errors.contains("simulated failure"), "{errors}");
        ledger = shared_ledger.into_inner();
        drop(store);
        disk.restart(random.u8(..4) > 0);
    }
    ledger.verify_store(&OpenStore::new(&disk).connection);
    println!("{} messages were consumed", ledger.consumed_count);
}
