//! The random operations of a [`ProcessRun`]. Each calls the broker and updates the model.

use std::mem;
use std::task::Waker;
use std::time::Duration;

use xamq::backend::{AcknowledgeMode, Credit, Disposition, ReceiveMode};
use xamq::xa::{End, Outcome, Phases, Start, Vote};
use xamq::{
    ConsumerOptions, Destination, Draft, ErrorKind, MapBuf, Message, MessageId, Subscription, Value,
};

use crate::model::{
    BranchState, Change, DESTINATIONS, DestinationIndex, QUEUES, SELECTOR, SUBSCRIPTIONS,
    TransactionEffects,
};
use crate::process_run::{CallError, ProcessRun, SpaceRequirement};
use crate::verification::create_branch_xid;

/// The number of distinct Xids. It is small, so that each Xid is reused often.
const BRANCH_COUNT: u8 = 5;

impl ProcessRun<'_> {
    pub fn generate_message(&mut self, destination: &Destination, persistent: bool) -> Message {
        let simulation = &mut *self.simulation;
        simulation.last_number += 1;
        let max_bytes = simulation.choose_value(&[50, 50, 1000, usize::MAX]);
        let size_bytes = simulation.random.usize(..max_bytes.min(simulation.max_body_bytes));
        // Similar bodies let the blocks of one torn write complete another torn write.
        let body =
            vec![simulation.choose_value(&[7, 7, 7, simulation.last_number as u8]); size_bytes];
        let properties = MapBuf::from_iter([("odd", Value::Bool(simulation.last_number % 2 == 1))]);
        let duration = Duration::from_millis(simulation.random.u64(1..150));
        let draft = Draft {
            persistent,
            priority: simulation.choose_value(&[4, 4, 4, 0, 9]),
            time_to_live: simulation.choose_value(&[None, None, None, None, Some(duration)]),
            delay: duration / 2 * simulation.choose_value(&[0, 0, 0, 0, 0, 1, 3]),
            properties: properties.as_map(),
            ..Draft::bytes(&body)
        };
        let stamp = draft.stamp(MessageId(simulation.last_number.into()), simulation.model.now_ms);
        Message::new(destination, &draft, stamp, None).unwrap()
    }

    pub fn send_message(&mut self, session: usize) {
        let queue =
            Some(self.simulation.random.usize(..=QUEUES.end)).filter(|it| QUEUES.contains(it));
        let destination =
            queue.map_or(&self.simulation.topic, |queue| &self.simulation.destinations[queue]);
        let (destination, persistent) = (destination.clone(), self.simulation.random.u8(..8) > 0);
        let message = self.generate_message(&destination, persistent);
        let session = &mut self.sessions[session];
        let sent = session.backend.send(&destination, message.clone());
        if let Some((_, effects)) = &mut session.transaction {
            sent.unwrap();
            effects.sends.push((queue, message));
        } else {
            let (sends, received_ids) = (vec![(queue, message)], Vec::new());
            self.record_outcome(sent, TransactionEffects { sends, received_ids }.into());
        }
    }

    fn get_consumer_options(
        &self,
        destination_index: DestinationIndex,
        has_selector: bool,
    ) -> (Destination, ConsumerOptions) {
        let name = &self.simulation.destinations[destination_index];
        let options = ConsumerOptions {
            selector: has_selector.then(|| SELECTOR.into()),
            subscription: name.subscriber().map_or(Subscription::Private, |(_, name)| {
                Subscription::SharedDurable(name.into())
            }),
            ..ConsumerOptions::default()
        };
        let is_queue = options.subscription == Subscription::Private;
        let source = if is_queue { name } else { &self.simulation.topic };
        (source.clone(), options)
    }

    pub fn receive_messages(&mut self, index: usize) {
        let destination_index = self.simulation.choose_value(&[0, 0, 0, 0, 1, 2, 2, 3, 4, 5, 6, 7]);
        let has_selector = match self.simulation.model.current.subscriptions.get(&destination_index)
        {
            Some(has_selector) => *has_selector,
            None if SUBSCRIPTIONS.contains(&destination_index) => return,
            None => self.simulation.random.u8(..5) == 0,
        };
        let (source, options) = self.get_consumer_options(destination_index, has_selector);
        let backend = self.sessions[index].backend.clone();
        let opened = backend.open_consumer(&source, &options);
        let Some(consumer) = self.check_result(opened, SpaceRequirement::None) else {
            return;
        };
        let acknowledge = self.simulation.choose_value(&[
            ReceiveMode::Automatic,
            ReceiveMode::Lazy,
            ReceiveMode::Manual,
        ]);
        let is_prefetched = acknowledge == ReceiveMode::Manual
            && self.sessions[index].transaction.is_none()
            && self.simulation.random.bool();
        for _ in 0..self.simulation.random.u8(1..4) {
            let received = match is_prefetched {
                true => backend.prefetch_message(
                    consumer,
                    Credit { message_count: 10, priority: 0 },
                    Waker::noop(),
                ),
                false => backend.receive(consumer, acknowledge, None),
            };
            let Some(delivery) = self.check_result(received, SpaceRequirement::None) else {
                break;
            };
            let (model, session) = (&mut self.simulation.model, &mut self.sessions[index]);
            let received = delivery.as_ref().map(|it| (&it.message, it.delivery_count));
            let (Some(id), Some(delivery)) = (
                model.verify_receive(destination_index, has_selector, is_prefetched, received),
                &delivery,
            ) else {
                break;
            };
            model.mark_durable(session.auto_ack_count);
            if let Some((_, effects)) = &mut session.transaction {
                effects.received_ids.push(id);
            } else if acknowledge == ReceiveMode::Manual {
                session.unacknowledged.push((delivery.tag, id));
            } else {
                let changes = model.apply_change(Change {
                    is_lazy: true,
                    ..TransactionEffects::from_received(vec![id]).into()
                });
                session.lazy_ack_count = session.lazy_ack_count.max(changes);
                if acknowledge == ReceiveMode::Automatic {
                    session.auto_ack_count = changes;
                }
            }
        }
        backend.close_consumer(consumer);
    }

    pub fn acknowledge_or_release(&mut self, index: usize) {
        let releases = [
            Disposition::Unseen,
            Disposition::PossiblySeen,
            Disposition::Declined,
            Disposition::Failed,
            Disposition::Rejected,
        ];
        let release = self.simulation.random.usize(..2 * releases.len());
        let session = &mut self.sessions[index];
        let unacknowledged = mem::take(&mut session.unacknowledged);
        let (tags, ids): (Vec<_>, Vec<_>) = unacknowledged.iter().copied().unzip();
        if let Some(&release) = releases.get(release) {
            self.simulation.model.release_deliveries(&ids, release);
            session.backend.release(&tags, release).unwrap();
        } else if tags.is_empty() {
            let (flushed, lazy_ack_count) = (
                session.backend.acknowledge(&[], AcknowledgeMode::Durable),
                session.lazy_ack_count,
            );
            if self.check_result(flushed, SpaceRequirement::None).is_some() {
                self.simulation.model.mark_durable(lazy_ack_count);
            }
        } else if let Some((_, effects)) = &mut session.transaction {
            session.backend.acknowledge(&tags, AcknowledgeMode::Durable).unwrap();
            effects.received_ids.extend(ids);
        } else {
            let acknowledged = session.backend.acknowledge(&tags, AcknowledgeMode::Durable);
            if !self.record_outcome(acknowledged, TransactionEffects::from_received(ids).into()) {
                self.sessions[index].unacknowledged = unacknowledged;
            }
        }
    }

    pub fn enter_or_leave_transaction(&mut self, index: usize) {
        let (backend, succeeds) =
            (self.sessions[index].backend.clone(), self.simulation.random.u8(..4) > 0);
        match self.sessions[index].transaction.take() {
            None => self.enter_transaction(index),
            Some((None, effects)) if succeeds => {
                self.record_commit(backend.commit(), effects.into())
            }
            Some((None, effects)) => {
                self.record_rollback(&effects);
                backend.rollback().unwrap();
            }
            Some((Some(branch), effects)) => {
                backend.xa_end(&create_branch_xid(branch), End::Success).unwrap();
                self.idle_branches.insert(branch, effects);
            }
        }
    }

    fn enter_transaction(&mut self, index: usize) {
        let branch = self.simulation.random.u8(..2 * BRANCH_COUNT);
        let mut active = self.sessions.iter().flat_map(|it| &it.transaction);
        let is_free = branch < BRANCH_COUNT
            && !self.simulation.model.current.branches.contains_key(&branch)
            && active.all(|(other, _)| *other != Some(branch));
        let session = &mut self.sessions[index];
        if !is_free {
            session.backend.begin().unwrap();
            session.transaction = Some((None, TransactionEffects::default()));
            return;
        }
        let joined = self.idle_branches.remove(&branch);
        let start = joined.as_ref().map_or(Start::New, |_| Start::Join);
        let started = session.backend.xa_start(&create_branch_xid(branch), start, Duration::MAX);
        started.unwrap();
        session.transaction = Some((Some(branch), joined.unwrap_or_default()));
    }

    /// Records the `result` of a commit or prepare in the model. A failure rolls the transaction
    /// back.
    fn record_commit<T>(&mut self, result: Result<T, impl Into<CallError>>, change: Change) {
        let received_ids = match &change.branch {
            Some((_, Some(BranchState::Prepared(effects)))) => effects.received_ids.clone(),
            _ => change.effects.received_ids.clone(),
        };
        if !self.record_outcome(result, change) {
            self.simulation.model.release_deliveries(&received_ids, Disposition::PossiblySeen);
            // If the store stopped during this call, the delivery counts may or may not be
            // restored.
            let has_stopped = self.broker.check_running().is_err()
                || self.simulation.disk.lock_state().is_crashed;
            self.simulation.disk.lock_state().side_files_may_be_lost |=
                has_stopped && !received_ids.is_empty();
        }
    }

    fn record_rollback(&mut self, effects: &TransactionEffects) {
        let model = &mut self.simulation.model;
        model.release_deliveries(&effects.received_ids, Disposition::Failed);
    }

    pub fn advance_branch(&mut self) {
        let Some((branch, effects)) = self.idle_branches.pop_first() else {
            // Resolve with probability 1/6, so that branches stay in doubt across compactions.
            if self.simulation.random.u8(..6) == 0 {
                self.resolve_branch();
            }
            return;
        };
        match self.simulation.random.u8(..6) {
            0 => self.record_commit(
                self.backend.xa_commit(&create_branch_xid(branch), Phases::One),
                effects.into(),
            ),
            1 => {
                self.record_rollback(&effects);
                self.backend.xa_rollback(&create_branch_xid(branch)).unwrap();
            }
            _ if effects == TransactionEffects::default() => {
                let vote = self.backend.xa_prepare(&create_branch_xid(branch));
                assert_eq!(vote.unwrap(), Vote::ReadOnly);
            }
            _ => {
                let change = Change {
                    branch: Some((branch, Some(BranchState::Prepared(effects)))),
                    ..Change::default()
                };
                self.record_commit(self.backend.xa_prepare(&create_branch_xid(branch)), change);
            }
        }
    }

    pub fn resolve_branch(&mut self) {
        let branches = &self.simulation.model.current.branches;
        let Some((&branch, state)) = self.simulation.random.choice(branches) else {
            return;
        };
        let (state, xid) = (state.clone(), create_branch_xid(branch));
        let mut change = Change { branch: Some((branch, None)), ..Change::default() };
        let BranchState::Prepared(effects) = state else {
            self.record_outcome(self.backend.xa_forget(&xid), change);
            return;
        };
        let outcome =
            self.simulation.choose_value(&[Outcome::Commit, Outcome::Commit, Outcome::Rollback]);
        let result = match (self.simulation.random.u8(..4), outcome) {
            (0, _) => {
                change.branch = Some((branch, Some(BranchState::HeuristicallyCompleted(outcome))));
                self.backend.as_administration().unwrap().complete_heuristically(&xid, outcome)
            }
            (_, Outcome::Commit) => self.backend.xa_commit(&xid, Phases::Two),
            (_, Outcome::Rollback) => self.backend.xa_rollback(&xid),
        };
        if outcome == Outcome::Commit {
            change.effects = effects.clone();
        }
        if self.record_outcome(result, change) && outcome == Outcome::Rollback {
            self.record_rollback(&effects);
        }
    }

    /// Returns the change that removes the entries of `destination_index` that are not in flight,
    /// and whether any entry is in flight.
    fn create_purge_change(&self, destination_index: DestinationIndex) -> (Change, bool) {
        let model = &self.simulation.model;
        let entries = model.iter_entries(destination_index);
        let (in_flight, available): (Vec<_>, _) =
            entries.partition(|id| model.get_delivery_state(*id).in_flight);
        (TransactionEffects::from_received(available).into(), !in_flight.is_empty())
    }

    /// Creates a random subscription, or replaces it with one that has a different selector.
    pub fn create_subscription(&mut self) {
        let destination_index = self.simulation.random.usize(SUBSCRIPTIONS);
        let has_selector =
            self.simulation.model.current.subscriptions.get(&destination_index) == Some(&false);
        if !self.run_timer() {
            return;
        }
        let (mut change, is_in_use) = self.create_purge_change(destination_index);
        let (topic, options) = self.get_consumer_options(destination_index, has_selector);
        let backend = self.sessions[0].backend.clone();
        let opened = backend.open_consumer(&topic, &options);
        if is_in_use {
            return assert_eq!(opened.unwrap_err().kind(), ErrorKind::InUse);
        }
        change.subscription = Some((destination_index, Some(has_selector)));
        let closed = opened.map(|consumer| backend.close_consumer(consumer));
        self.record_outcome(closed, change);
    }

    /// Purges or deletes a random destination.
    pub fn purge_or_delete(&mut self) {
        let destination_index = self.simulation.random.usize(..DESTINATIONS.len());
        let is_subscription = SUBSCRIPTIONS.contains(&destination_index);
        let subscriptions = &self.simulation.model.current.subscriptions;
        if (is_subscription && !subscriptions.contains_key(&destination_index)) || !self.run_timer()
        {
            return;
        }
        let (mut change, is_in_use) = self.create_purge_change(destination_index);
        let (backend, name) =
            (self.backend.clone(), &self.simulation.destinations[destination_index]);
        let administration = backend.as_administration().unwrap();
        let count = change.effects.received_ids.len() as u64;
        if is_in_use || count == 0 || self.simulation.random.u8(..3) > 0 {
            let purged = administration.purge_destination(name);
            self.record_outcome(purged.map(|purged| assert_eq!(purged, count)), change);
        } else {
            change.subscription = is_subscription.then_some((destination_index, None));
            self.record_outcome(administration.delete_destination(name), change);
        }
    }
}
