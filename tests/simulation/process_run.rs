//! One simulated process: it opens the store and makes random calls, which the model mirrors, until
//! it crashes or closes the store.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use xamq::backend::{Backend, DeliveryTag, Disposition, SessionBackend};
use xamq::broker::Broker;
use xamq::xa::XaCode;
use xamq::{ErrorKind, XaError};

use crate::model::{
    BranchId, BranchState, Change, DESTINATIONS, EntryId, SUBSCRIPTIONS, TransactionEffects,
};
use crate::simulation::Simulation;

const SESSION_COUNT: usize = 3;

pub struct ProcessRun<'a> {
    pub simulation: &'a mut Simulation,
    pub broker: Arc<Broker>,
    pub backend: Arc<dyn Backend>,
    pub sessions: Vec<Session>,
    /// The branches that are ended but not prepared.
    pub idle_branches: BTreeMap<BranchId, TransactionEffects>,
    /// The disk's `failure_count` at the start of the current step.
    failure_count: u64,
}

pub struct Session {
    pub backend: Arc<dyn SessionBackend>,
    /// The open transaction: an XA branch if it has an id, and otherwise a local transaction.
    pub transaction: Option<(Option<BranchId>, TransactionEffects)>,
    pub unacknowledged: Vec<(DeliveryTag, EntryId)>,
    /// The number of changes that must be durable before this session's next delivery.
    /// `lazy_ack_count` is the number that must be durable when it closes.
    pub auto_ack_count: usize,
    pub lazy_ack_count: usize,
}

impl Session {
    pub fn open(connection: &dyn Backend) -> xamq::Result<Self> {
        connection.open_session().map(|backend| Self {
            backend,
            transaction: None,
            unacknowledged: Vec::new(),
            auto_ack_count: 0,
            lazy_ack_count: 0,
        })
    }
}

/// The error of a failed call, and whether it reports an unknown outcome.
pub struct CallError {
    outcome_is_unknown: bool,
    text: String,
}

impl From<xamq::Error> for CallError {
    fn from(error: xamq::Error) -> Self {
        assert!(error.kind() != ErrorKind::Damaged, "{error}");
        Self {
            outcome_is_unknown: error.kind() == ErrorKind::OutcomeUnknown,
            text: error.to_string(),
        }
    }
}

impl From<XaError> for CallError {
    fn from(error: XaError) -> Self {
        let expected = [XaCode::Unavailable, XaCode::RolledBackOther];
        assert!(expected.contains(&error.code()), "{error}");
        Self { outcome_is_unknown: error.code() == XaCode::Unavailable, text: error.to_string() }
    }
}

/// Whether a call may fail because the disk or the quota is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SpaceRequirement {
    FreeSpace,
    None,
}

impl<'a> ProcessRun<'a> {
    pub fn new(simulation: &'a mut Simulation, broker: Arc<Broker>) -> Self {
        let backend = broker.connect(()).unwrap();
        let counts_are_exact = !simulation.disk.lock_state().side_files_may_be_lost;
        simulation.statistics.change_count += simulation.model.changes.len() as u64;
        let lost_count =
            simulation.model.verify_recovery(&*backend, &simulation.destinations, counts_are_exact);
        simulation.statistics.lost_change_count += lost_count as u64;
        let mut disk_state = simulation.disk.lock_state();
        disk_state.side_files_may_be_lost &= disk_state.is_full;
        let failure_count = disk_state.failure_count;
        drop(disk_state);
        Self {
            sessions: (0..SESSION_COUNT).map(|_| Session::open(&*backend).unwrap()).collect(),
            idle_branches: BTreeMap::new(),
            simulation,
            broker,
            backend,
            failure_count,
        }
    }

    pub fn run_steps(mut self, simulates_full_disk: bool) {
        let steps = self.simulation.choose_value(&[0, 10, 40, 40, 120]);
        self.simulation.schedule_fault(2 * steps.max(2));
        for _ in 0..steps {
            if simulates_full_disk && self.simulation.random.u8(..40) == 0 {
                self.simulation.disk.lock_state().is_full ^= true;
            }
            self.run_step();
            let disk_state = self.simulation.disk.lock_state();
            self.failure_count = disk_state.failure_count;
            if disk_state.is_crashed || self.broker.check_running().is_err() {
                self.simulation.statistics.failed_store_count += u64::from(!disk_state.is_crashed);
                break;
            }
        }
        if self.simulation.random.u8(..8) == 0 {
            let was_running = self.broker.check_running().is_ok();
            self.broker.close();
            if was_running && !self.has_new_fault() && !self.simulation.disk.lock_state().is_crashed
            {
                self.simulation.model.durable_count = self.simulation.model.changes.len();
            }
        }
    }

    fn run_step(&mut self) {
        let session = self.simulation.random.usize(..SESSION_COUNT);
        let is_over_backlog =
            self.simulation.model.current.entries.len() > self.simulation.target_backlog;
        match self.simulation.random.u8(..100) {
            0..10 if is_over_backlog => self.receive_messages(session),
            10..12 if is_over_backlog => self.purge_or_delete(),
            0..22 => self.send_message(session),
            22..42 => self.receive_messages(session),
            42..62 => self.enter_or_leave_transaction(session),
            62..76 => self.advance_branch(),
            76..82 => self.acknowledge_or_release(session),
            82..84 => self.reopen_session(session),
            84..86 => self.create_subscription(),
            86..87 => self.purge_or_delete(),
            87..91 => self.simulation.advance_clock(),
            91..93 => _ = self.run_timer(),
            _ => _ = self.check_result(self.broker.run_maintenance(), SpaceRequirement::FreeSpace),
        }
    }

    /// Asserts that the store can be emptied after any run, and then accepts a message.
    pub fn drain_store(mut self) {
        while !self.simulation.model.current.branches.is_empty() {
            self.resolve_branch();
        }
        // The second pass purges the dead letters for which the first pass had no free space.
        for destination_index in (0..DESTINATIONS.len()).chain(0..DESTINATIONS.len()) {
            let exists =
                self.simulation.model.current.subscriptions.contains_key(&destination_index);
            if exists || !SUBSCRIPTIONS.contains(&destination_index) {
                let administration = self.backend.as_administration().unwrap();
                administration
                    .purge_destination(&self.simulation.destinations[destination_index])
                    .unwrap();
                self.run_timer();
            }
        }
        self.broker.run_tick().unwrap();
        let message = self.generate_message(&self.simulation.destinations[0].clone(), true);
        let sent = self.sessions[0].backend.send(&self.simulation.destinations[0], message);
        sent.expect("a send to an emptied store must succeed");
    }

    pub fn run_timer(&mut self) -> bool {
        let done = self.check_result(self.broker.run_tick(), SpaceRequirement::FreeSpace).is_some();
        if done {
            self.simulation.model.record_tick();
        }
        done
    }

    fn has_new_fault(&self) -> bool {
        self.simulation.disk.lock_state().failure_count > self.failure_count
    }

    /// Returns the value of `result`. Asserts that an error is due to an injected fault, or to a
    /// full store if `requirement` allows that.
    pub fn check_result<T>(
        &mut self,
        result: Result<T, impl Into<CallError>>,
        requirement: SpaceRequirement,
    ) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error.into(),
        };
        if !self.has_new_fault() {
            let is_full = ["max_disk_bytes", "no storage space"]
                .iter()
                .any(|cause| error.text.contains(cause));
            assert!(
                is_full && requirement == SpaceRequirement::FreeSpace,
                "the call failed without an injected fault: {}",
                error.text
            );
            self.simulation.statistics.full_error_count += 1;
        }
        None
    }

    /// Records the `result` of a call that makes `change` durable, and returns whether it
    /// succeeded.
    pub fn record_outcome<T>(
        &mut self,
        result: Result<T, impl Into<CallError>>,
        change: Change,
    ) -> bool {
        let requirement = match (&change.branch, change.subscription) {
            (Some((_, Some(BranchState::Prepared(effects)))), _) if !effects.sends.is_empty() => {
                SpaceRequirement::FreeSpace
            }
            // A store that has never allocated a segment has no reserve.
            _ if self.simulation.disk.count_segments() == 0 => SpaceRequirement::FreeSpace,
            (None, None) if !change.effects.sends.is_empty() => SpaceRequirement::FreeSpace,
            (_, Some((_, Some(_)))) => SpaceRequirement::FreeSpace,
            _ => SpaceRequirement::None,
        };
        let result = result.map_err(Into::<CallError>::into);
        match &result {
            Ok(_) => {
                let changes = self.simulation.model.apply_change(change);
                self.simulation.model.mark_durable(changes);
            }
            Err(error) if error.outcome_is_unknown && self.broker.check_running().is_err() => {
                self.simulation.model.apply_change(change);
            }
            Err(_) => {}
        }
        self.check_result(result, requirement).is_some()
    }

    fn reopen_session(&mut self, index: usize) {
        if matches!(self.sessions[index].transaction, Some((Some(_), _))) {
            return;
        }
        let new_session = Session::open(&*self.backend).unwrap();
        let old_session = mem::replace(&mut self.sessions[index], new_session);
        let mut received_ids: Vec<_> =
            old_session.unacknowledged.iter().map(|(_, id)| *id).collect();
        received_ids.extend(old_session.transaction.into_iter().flat_map(|it| it.1.received_ids));
        let model = &mut self.simulation.model;
        model.release_deliveries(&received_ids, Disposition::Failed);
        old_session.backend.close();
        if self.broker.check_running().is_ok() {
            model.mark_durable(old_session.lazy_ack_count);
        }
    }
}
