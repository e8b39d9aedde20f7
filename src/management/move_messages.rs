//! Moving messages exactly once, within one store or between two.

use std::collections::HashSet;
use std::{mem, thread};

use super::*;

/// The limit on consecutive connections that are lost without moving a message. Each may count as
/// a failed delivery at the source, so the limit is well below the default `max_deliveries`.
const MAX_STALLED_ATTEMPTS: u32 = 5;
/// The delay before a reconnect, multiplied by the number of consecutive stalled attempts.
const RECONNECT_DELAY: Duration = Duration::from_millis(100);
/// The time that a broker may take to detect a lost connection.
const LOST_CONNECTION_TIMEOUT: Duration = Duration::from_secs(90);

pub struct MoveOperation<P> {
    pub source_endpoint: Endpoint,
    /// `None` moves messages within `source_endpoint`.
    pub target_endpoint: Option<Endpoint>,
    pub source: Destination,
    /// `None` means `source` in another store, or else each dead letter's original destination.
    pub target: Option<Destination>,
    pub max_count: Option<u64>,
    pub selector: Option<String>,
    pub idle_timeout: Option<Duration>,
    /// Receives the number of messages moved, and the expected total if that is known.
    pub report_progress: P,
}

type Sends = Vec<(Destination, Message)>;

/// The state of a move that is kept across reconnects.
#[derive(Default)]
struct MoveState {
    moved_count: u64,
    /// Whether a connection to each endpoint has succeeded at least once.
    has_connected: bool,
    loss_count: usize,
    batch_limit: BatchLimit,
    /// Within one store: the messages of commits whose outcome is unknown. The messages that did
    /// not move are redelivered, though not necessarily first.
    unconfirmed_ids: HashSet<MessageId>,
    /// Between two stores: the size of the last batch while `decision` is unresolved.
    in_doubt_count: u64,
    decision: Decision,
}

impl MoveState {
    /// Adds the last batch between two stores to `moved_count` if `decision` is to commit.
    fn apply_decision(&mut self) {
        match self.decision {
            Decision::InDoubt(_) => return,
            Decision::Commit => self.moved_count += self.in_doubt_count,
            Decision::Rollback => {}
        }
        (self.in_doubt_count, self.decision) = Default::default();
    }

    fn get_max_moved_count(&self) -> u64 {
        self.moved_count + self.unconfirmed_ids.len() as u64 + self.in_doubt_count
    }

    fn get_client_id_timeout(&self) -> Duration {
        if self.loss_count == 0 { Duration::ZERO } else { LOST_CONNECTION_TIMEOUT }
    }

    fn describe_progress(&self) -> String {
        let moved = format_message_count(self.moved_count);
        match self.get_max_moved_count() - self.moved_count {
            0 => format!("{moved} moved"),
            unknown_count => format!("{moved} moved, {unknown_count} more with an unknown outcome"),
        }
    }
}

impl<P: Fn(u64, Option<u64>)> MoveOperation<P> {
    /// Moves the messages, and returns their number.
    pub fn move_messages(self) -> Result<u64> {
        let Self { source_endpoint, target_endpoint, source, .. } = &self;
        if source.kind().is_topic() {
            let message = format!("SOURCE must be a queue or subscription, got {source}");
            return Err(Status::BadInput.to_error(message));
        }
        let mut state = MoveState::default();
        let is_network = target_endpoint.iter().chain([source_endpoint]).any(Endpoint::is_network);
        let client_id = format!("xamq-move-{}", MessageId::random());
        let run_attempt = |connection: &Connection, state: &mut MoveState| {
            state.batch_limit.start_connection(is_network);
            let connect = |endpoint: &Endpoint| endpoint.connect(IfAbsent::Create, 0);
            let target = target_endpoint.as_ref().map(connect).transpose()?;
            state.has_connected = true;
            if let Some((target_endpoint, target)) = target_endpoint.as_ref().zip(target)
                && target.resource_manager() != connection.resource_manager()
            {
                let ids = (source_endpoint.get_stable_id(), target_endpoint.get_stable_id());
                let route = format!("{:?}", (ids, source.as_str()));
                return self.move_between_stores(connection, &target, &route, state);
            }
            if source_endpoint.is_network() {
                // Once the id is free, the broker has requeued the lost connection's messages.
                claim_client_id(connection, &client_id, state.get_client_id_timeout())?;
            }
            self.move_within_store(connection, state)
        };
        let result = match is_network {
            true => self.retry_while_progressing(&mut state, run_attempt),
            false => source_endpoint.run_with_reconnect(IfAbsent::Fail, |connection| {
                run_attempt(connection, &mut state)
            }),
        };
        result.map_err(|error| error.with_note(state.describe_progress()))?;
        Ok(state.moved_count)
    }

    /// Calls `run_attempt` on a new connection after each lost one, as long as messages move.
    fn retry_while_progressing(
        &self,
        state: &mut MoveState,
        run_attempt: impl Fn(&Connection, &mut MoveState) -> Result,
    ) -> Result {
        let mut stalled_count = 0;
        loop {
            let moved_before = state.moved_count;
            let connection = self.source_endpoint.connect(IfAbsent::Fail, state.loss_count);
            let Err(error) = connection.and_then(|connection| run_attempt(&connection, state))
            else {
                return Ok(());
            };
            stalled_count = if state.moved_count > moved_before { 0 } else { stalled_count + 1 };
            let max_stalled_count = match error.kind {
                // The first connection attempt has already used the whole connect timeout.
                _ if !state.has_connected => 0,
                Some(ErrorKind::ConnectionLost | ErrorKind::OutcomeUnknown) => MAX_STALLED_ATTEMPTS,
                // A connection lost before the commit is indistinguishable from a rejected commit.
                Some(ErrorKind::RolledBack) => MAX_STALLED_ATTEMPTS - 1,
                _ => 0,
            };
            if stalled_count >= max_stalled_count {
                return Err(error);
            }
            state.loss_count += 1;
            thread::sleep(RECONNECT_DELAY * stalled_count);
        }
    }

    fn move_within_store(&self, connection: &Connection, state: &mut MoveState) -> Result {
        let (source, target) = (self.source.strip_options()?, self.target.as_ref());
        let is_same = target.map(Destination::strip_options).transpose()?.as_ref() == Some(&source);
        if is_same || target.is_none() && !self.source.is_dead_letter_queue() {
            let message = format!("specify a TARGET other than the source {source}, or --to");
            return Err(Status::BadInput.to_error(message));
        }
        self.move_batches(connection, target, state, |session, sends, state| {
            session.begin()?;
            session.forward_all(sends)?;
            session.acknowledge()?;
            session.commit().inspect_err(|error| {
                if error.kind() == ErrorKind::OutcomeUnknown {
                    state.unconfirmed_ids.extend(sends.iter().map(|(_, sent)| sent.stamp().id));
                }
            })?;
            state.moved_count += sends.len() as u64;
            Ok(())
        })
    }

    fn move_between_stores(
        &self,
        source: &Connection,
        target: &Connection,
        route: &str,
        state: &mut MoveState,
    ) -> Result {
        let transfer = Transfer::new(source, target, route);
        let result = transfer.recover_batches(state.get_client_id_timeout(), &mut state.decision);
        state.apply_decision();
        result?;
        let target_session = target.session(Mode::XaOnly)?;
        let destination = self.target.as_ref().unwrap_or(&self.source);
        self.move_batches(source, Some(destination), state, |session, sends, state| {
            ensure_persistent(target, sends)?;
            state.in_doubt_count = sends.len() as u64;
            let result = transfer.move_batch(session, &target_session, sends, &mut state.decision);
            state.apply_decision();
            result
        })
    }

    /// Receives batches, and calls `commit_batch` to send, acknowledge and count each. A batch is
    /// received outside a transaction, so that waiting cannot time out a branch, and so that a
    /// rejected batch does not increment delivery counts.
    fn move_batches(
        &self,
        connection: &Connection,
        target: Option<&Destination>,
        state: &mut MoveState,
        commit_batch: impl Fn(&Session, &mut Sends, &mut MoveState) -> Result,
    ) -> Result {
        let options = ConsumerOptions { selector: self.selector.clone(), ..Default::default() };
        let timeout = self.idle_timeout.unwrap_or(self.source_endpoint.get_idle_timeout());
        let session = connection.session(Mode::ClientAcknowledge)?;
        let consumer = session.consumer_with(&self.source, &options)?;
        let source = self.source.strip_options()?;
        let depth = connection.statistics().ok().and_then(|all| Some(all.of(&source)?.depth));
        let total = depth.map(|depth| state.get_max_moved_count() + depth);
        // A dead letter that fails again returns to the source; without a bound it would loop.
        let bound = total.filter(|_| self.source.is_dead_letter_queue());
        let limit = self.max_count.into_iter().chain(bound).min().unwrap_or(u64::MAX);
        loop {
            (self.report_progress)(state.moved_count, total.map(|total| total.min(limit)));
            let remaining = limit.saturating_sub(state.get_max_moved_count());
            // At `limit`, one more receive shows whether the unconfirmed messages have moved.
            let needs_probe = self.max_count.is_some() && !state.unconfirmed_ids.is_empty();
            let batch_limit = remaining.min(state.batch_limit.get_limit() as u64);
            let batch =
                receive_batch(&consumer, Some(timeout), batch_limit.max(needs_probe.into()))?;
            if batch.is_empty() {
                state.moved_count += mem::take(&mut state.unconfirmed_ids).len() as u64;
                return Ok(());
            }
            for delivery in &batch {
                state.unconfirmed_ids.remove(&delivery.message.stamp().id);
            }
            let sends = match state.get_max_moved_count() < limit {
                true => self.route_batch(batch, target),
                false => Err(Status::OutcomeUnknown
                    .to_error(format!("the response to a commit on {source} was lost"))),
            };
            if let Err(error) =
                sends.and_then(|mut sends| commit_batch(&session, &mut sends, state))
            {
                // If `put_back` fails too, closing the session requeues the messages.
                let _ = session.put_back();
                return Err(error);
            }
            state.batch_limit.double_limit();
        }
    }

    /// Pairs each message of `batch` with `target`, or else with its original destination.
    fn route_batch(&self, batch: Vec<Delivery>, target: Option<&Destination>) -> Result<Sends> {
        let is_requeue = self.source.is_dead_letter_queue()
            && !target.is_some_and(Destination::is_dead_letter_queue);
        let mut sends = Vec::with_capacity(batch.len());
        for Delivery { message, .. } in batch {
            let (origin, restored) = is_requeue.then(|| message.revived()).flatten().unzip();
            let origin = origin.as_ref().map(Destination::escape_options);
            let destination = target.cloned().or(origin).ok_or_else(|| {
                let cause =
                    format!("message {} is not a dead letter; specify a TARGET", message.id());
                Status::BadInput.to_error(cause)
            })?;
            sends.push((destination, restored.unwrap_or(message)));
        }
        Ok(sends)
    }
}
