//! The sends and receives of a local transaction or XA branch, and the commands that submit them.
//!
//! The work stays in this process until commit or prepare, and is then sent in one batch. So a
//! rollback needs no broker, and after a failover no broker receives a partial transaction.

use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::*;
use crate::backend::Disposition;
use crate::limits::TRANSACTION_BYTES;
use crate::message::{Destination, DestinationKind, MessageId};
use crate::xa::{Vote, XaCode, XaResult, Xid};

#[derive(Default)]
pub(super) struct Transaction {
    /// Has several elements only in a branch that several connections have joined.
    parts: Vec<TransactionPart>,
    size_bytes: u64,
}

/// The work of a transaction on one broker connection.
struct TransactionPart {
    broker: Arc<BrokerConnection>,
    sends: Vec<PendingSend>,
    receives: Vec<(Arc<PrefetchBuffer>, Vec<Entry>)>,
    /// The index in `receives` of each buffer except the first, by consumer id.
    receive_indexes: HashMap<i64, usize>,
    /// Whether the acknowledgements of `receives` have been sent to the broker.
    is_acknowledged: bool,
}

impl Transaction {
    /// Returns the broker connection that begins and completes the transaction.
    pub fn get_broker(&self) -> Option<&Arc<BrokerConnection>> {
        self.parts.first().map(|part| &part.broker)
    }

    pub fn has_work_on(&self, broker: &Arc<BrokerConnection>) -> bool {
        self.parts.iter().any(|part| Arc::ptr_eq(&part.broker, broker))
    }

    /// Fails with `RolledBack` if a broker connection that has some of the work has failed.
    pub fn check_connections(&self) -> Result<()> {
        let result = self.parts.iter().try_for_each(|part| part.broker.transport.check_alive());
        result.map_err(create_rollback_error)
    }

    fn get_or_add_part(&mut self, broker: &Arc<BrokerConnection>) -> &mut TransactionPart {
        let index = self.parts.iter().position(|part| Arc::ptr_eq(&part.broker, broker));
        let index = index.unwrap_or_else(|| {
            self.parts.push(TransactionPart {
                broker: broker.clone(),
                sends: Vec::new(),
                receives: Vec::new(),
                receive_indexes: HashMap::default(),
                is_acknowledged: false,
            });
            self.parts.len() - 1
        });
        &mut self.parts[index]
    }

    /// Fails unless a send, or a receive if `is_receive`, on `broker` can join the transaction.
    pub fn check_can_add(&self, broker: &Arc<BrokerConnection>, is_receive: bool) -> Result<()> {
        self.check_connections()?;
        for other in self.parts.iter().filter(|part| !Arc::ptr_eq(&part.broker, broker)) {
            if other.broker.broker_id != broker.broker_id {
                return Err(ErrorKind::WrongState.because(format!(
                    "the branch has work at broker {:?}, but this connection is to broker {:?}",
                    other.broker.broker_id, broker.broker_id
                )));
            }
            if is_receive && broker.dialect == Dialect::Artemis && !other.receives.is_empty() {
                let message =
                    "another connection has received in this branch; Artemis allows only one";
                return Err(ErrorKind::Unsupported.because(message));
            }
        }
        Ok(())
    }

    pub fn add_send(&mut self, broker: &Arc<BrokerConnection>, send: PendingSend) -> Result<()> {
        self.check_can_add(broker, false)?;
        let size_bytes = self.size_bytes + send.size_bytes as u64;
        if size_bytes > TRANSACTION_BYTES {
            return Err(ErrorKind::TooLarge.because(format!(
                "the transaction would send {size_bytes} bytes; the limit is {TRANSACTION_BYTES}"
            )));
        }
        self.size_bytes = size_bytes;
        self.get_or_add_part(broker).sends.push(send);
        Ok(())
    }

    pub fn add_receive(&mut self, buffer: &Arc<PrefetchBuffer>, entry: Entry) {
        let TransactionPart { receives, receive_indexes, .. } =
            self.get_or_add_part(&buffer.broker);
        let index = match receives.first() {
            Some((first, _)) if !Arc::ptr_eq(first, buffer) => {
                *receive_indexes.entry(buffer.id.value).or_insert(receives.len())
            }
            _ => 0,
        };
        match receives.get_mut(index) {
            Some((_, entries)) => entries.push(entry),
            None => receives.push((buffer.clone(), vec![entry])),
        }
    }

    /// Applies `outcome` to the received messages without blocking. The resulting commands are
    /// written by the next flush, at the latest on the transport's next tick.
    pub fn apply_outcome(&mut self, outcome: DeliveryOutcome) {
        self.parts.iter_mut().for_each(|part| part.apply_outcome(outcome));
    }

    /// Applies `outcome` to the received messages, and flushes.
    pub fn complete_deliveries(mut self, outcome: DeliveryOutcome) {
        self.apply_outcome(outcome);
        self.parts.iter().for_each(|part| part.broker.transport.flush());
    }

    pub fn roll_back(self) {
        self.complete_deliveries(DeliveryOutcome::Released(Disposition::Failed));
    }

    /// Commits in one phase.
    pub fn commit(mut self) -> Result<()> {
        if let Err(error) = self.check_connections() {
            self.roll_back();
            return Err(error);
        }
        let id = match &self.parts[..] {
            [] => return Ok(()),
            [part] => part.broker.generate_local_transaction_id(),
            _ => generate_private_branch_id(),
        };
        let error = match self.stage_work(&id) {
            Err(error) => error,
            Ok(()) => match self.execute_step(&id, TransactionStep::CommitOnePhase) {
                Ok(_) => {
                    self.complete_deliveries(DeliveryOutcome::Consumed);
                    return Ok(());
                }
                Err(error) if error.is_commit_excluded() => error,
                Err(error) => {
                    // Only a new broker connection shows which messages the broker still has.
                    self.parts.iter().for_each(|part| part.broker.transport.disconnect(&error));
                    return Err(error.to_unknown_outcome("commit"));
                }
            },
        };
        // The transaction can no longer commit, even if this rollback fails.
        let _ = self.roll_back_staged_work(&id);
        Err(create_rollback_error(error))
    }

    /// Prepares branch `xid`. Keeps the received messages only if the vote is [`Vote::Prepared`].
    pub fn prepare(&mut self, xid: &Xid) -> XaResult<Vote> {
        let Some(broker) = self.get_broker() else {
            return Ok(Vote::ReadOnly);
        };
        // Classic would accept work for a prepared Xid, and commit it instead of the prepared work.
        let accepts_duplicates = broker.dialect == Dialect::Classic && !broker.is_xamq();
        if accepts_duplicates && broker.list_in_doubt().is_ok_and(|xids| xids.contains(xid)) {
            mem::take(self).roll_back();
            let message = format!("another branch with Xid {xid} is already prepared");
            return Err(XaCode::Protocol.because(message));
        }
        let id = TransactionId::Xa(xid.into());
        let staged = self.stage_work(&id);
        let is_staged = staged.is_ok();
        let error = match staged.and_then(|()| self.execute_step(&id, TransactionStep::Prepare)) {
            Ok(Command::IntegerResponse(vote)) if vote.result == Vote::ReadOnly as i32 => {
                mem::take(self).complete_deliveries(DeliveryOutcome::Unknown);
                return Ok(Vote::ReadOnly);
            }
            Ok(_) => return Ok(Vote::Prepared),
            Err(error) => error,
        };
        // `xid` belongs to another process's branch, which must not be rolled back.
        if matches!(error.get_xa_code(), XaCode::Duplicate | XaCode::Protocol) {
            mem::take(self).release_receives(DeliveryOutcome::Unknown);
            return Err(error.into());
        }
        let may_be_prepared = is_staged && !matches!(error, CommandError::NotSent(_));
        let brokers = Vec::from_iter(self.parts.iter().map(|part| part.broker.clone()));
        let code = match mem::take(self).roll_back_staged_work(&id) {
            Err(rollback_error) if may_be_prepared && !rollback_error.is_rollback_confirmed() => {
                // Only a new broker connection shows which messages the broker still has.
                brokers.iter().for_each(|broker| broker.transport.disconnect(&error));
                return Err(error.into());
            }
            Ok(()) | Err(CommandError::Rejected(_)) => XaCode::RolledBackOther,
            Err(_) => XaCode::RolledBackDisconnected,
        };
        Err(code.because(create_rollback_error(error).to_string()))
    }

    fn execute_step(&self, id: &TransactionId, step: TransactionStep) -> CommandResult<Command> {
        let broker = &self.parts[0].broker;
        broker.transport.execute_request(broker.create_step(id, step))
    }

    /// Sends all the work. Afterwards the broker either has all of it, or will reject the commit.
    fn stage_work(&mut self, id: &TransactionId) -> CommandResult<()> {
        // On Artemis, the connection that received must send last: see `CONSUMER_SESSION`.
        self.parts.sort_by_key(|part| !part.receives.is_empty());
        if !self.send_work(id, true)? {
            // The failed command may be another session's, so retry with confirmation.
            match self.execute_step(id, TransactionStep::Rollback) {
                Err(error) if error.get_xa_code() != XaCode::NoSuchBranch => return Err(error),
                _ => {}
            }
            for part in &mut self.parts {
                part.is_acknowledged = false;
                part.receives.iter().for_each(|(buffer, entries)| buffer.retain_entries(entries));
            }
            self.send_work(id, false)?;
        }
        self.parts.iter_mut().for_each(|part| part.sends = Vec::new());
        Ok(())
    }

    /// Sends each part. A branch on Classic is pipelined behind a [`Fence`] if `use_fence` is set;
    /// the result is false if a fence detected a failure.
    fn send_work(&mut self, id: &TransactionId, use_fence: bool) -> CommandResult<bool> {
        let (has_several_parts, mut has_succeeded) = (self.parts.len() > 1, true);
        for (index, part) in self.parts.iter_mut().enumerate() {
            let broker = part.broker.clone();
            let transport = &broker.transport;
            let [begin, end] = [TransactionStep::Begin, TransactionStep::End]
                .map(|step| broker.create_step(id, step));
            match (id, broker.dialect) {
                (TransactionId::Local(_), _) => {
                    transport.enqueue_command(begin)?;
                    part.send_commands(id, !broker.is_pipelined)?;
                }
                (TransactionId::Xa(_), Dialect::Artemis) => {
                    // If the begin had failed, Artemis would auto-commit each send.
                    if index == 0 {
                        transport.execute_request(begin)?;
                    }
                    part.send_commands(id, !broker.is_pipelined)?;
                    match has_several_parts {
                        true => drop(transport.execute_request(end)?),
                        false => transport.enqueue_command(end)?,
                    }
                }
                (TransactionId::Xa(_), Dialect::Classic) => {
                    // Classic would retain a second connection's begin until it closes.
                    if index == 0 || broker.is_xamq() {
                        transport.enqueue_command(begin)?;
                    }
                    let fence = use_fence.then(|| Fence::begin(&broker)).flatten();
                    let send_result = part.send_commands(id, fence.is_none());
                    // Sent after a failure too: xamq's server rejects a prepared Xid only here.
                    let end_response = transport.send_request(end)?;
                    has_succeeded &= fence.map_or(Ok(true), Fence::check_commands)?;
                    transport.wait_for_response(end_response).and(send_result)?;
                }
            }
        }
        Ok(has_succeeded)
    }

    /// Rolls back the staged work, and returns the result of the rollback command.
    fn roll_back_staged_work(self, id: &TransactionId) -> CommandResult<()> {
        let response = self.execute_step(id, TransactionStep::Rollback);
        let outcome = match self.parts[0].broker.dialect {
            // Artemis has already rolled back, and returned the messages to their queue.
            Dialect::Artemis if response.is_err() => DeliveryOutcome::Unknown,
            _ => DeliveryOutcome::RolledBack,
        };
        self.release_receives(outcome);
        response.map(drop)
    }

    /// Applies `outcome` to the receives whose acknowledgements were sent, and releases the others.
    fn release_receives(mut self, outcome: DeliveryOutcome) {
        let acknowledged = self.parts.iter_mut().filter(|part| part.is_acknowledged);
        acknowledged.for_each(|part| part.apply_outcome(outcome));
        self.roll_back();
    }
}

impl TransactionPart {
    /// Sends the messages and acknowledgements. With `confirm`, waits until each has succeeded.
    fn send_commands(&mut self, id: &TransactionId, confirm: bool) -> CommandResult<()> {
        let transport = &self.broker.transport;
        if !self.sends.is_empty() {
            let mut producer = Producer::from_pool(&self.broker)?;
            self.sends
                .iter()
                .try_for_each(|send| producer.send_in_transaction(id, send, confirm))?;
        }
        self.is_acknowledged = true;
        let mut responses = Vec::new();
        for (buffer, entries) in &mut self.receives {
            entries.sort_by_key(|entry| entry.dispatch_index);
            for ack in buffer.create_acks(entries, Some(id)) {
                match confirm {
                    true => responses.push(transport.send_request(ack)?),
                    false => transport.enqueue_command(ack)?,
                }
            }
        }
        responses
            .into_iter()
            .try_for_each(|response| transport.wait_for_response(response).map(drop))
    }

    fn apply_outcome(&mut self, outcome: DeliveryOutcome) {
        self.receive_indexes.clear();
        for (buffer, mut entries) in mem::take(&mut self.receives) {
            entries.sort_by_key(|entry| entry.dispatch_index);
            buffer.apply_outcome(entries, outcome);
        }
    }
}

/// Every ActiveMQ client subscribes to this topic, so a broker's access rules allow it.
const FENCE_TOPIC: &str = "ActiveMQ.Advisory.TempQueue";

/// A broker connection's idle consumers of [`FENCE_TOPIC`].
#[derive(Default)]
pub(super) struct FencePool {
    /// Weak, because the transport owns each buffer, which owns the broker connection.
    idle: Mutex<Vec<Weak<PrefetchBuffer>>>,
    is_denied: AtomicBool,
}

/// Detects whether pipelined commands succeeded, without a response to each. Classic syncs its
/// journal for every send or acknowledgement that requires a response, even inside a transaction.
///
/// When a one-way send fails, Classic marks a local transaction as rollback-only, but not an XA
/// branch. It reports the failure through its dispatch queue, which responses can overtake. The
/// end of an empty pull uses the same queue, so it arrives after every earlier failure report.
struct Fence {
    /// Used by this fence only, so that sessions do not wait for each other.
    buffer: Arc<PrefetchBuffer>,
    initial_error_count: u64,
}

impl Fence {
    /// Begins a fence. Returns `None` if `pipeline` is off or the broker denies the subscription.
    fn begin(broker: &Arc<BrokerConnection>) -> Option<Self> {
        let FencePool { idle, is_denied } = &broker.fences;
        if !broker.is_pipelined || is_denied.load(Ordering::Relaxed) {
            return None;
        }
        let idle = idle.lock().pop();
        let Some(buffer) = idle.map_or_else(|| open_fence_consumer(broker), |idle| idle.upgrade())
        else {
            is_denied.store(true, Ordering::Relaxed);
            return None;
        };
        Some(Self { buffer, initial_error_count: broker.transport.get_async_error_count() })
    }

    /// Returns whether every command since `begin` has succeeded. That includes the commands of
    /// other sessions, because a failure report does not identify its command.
    fn check_commands(self) -> CommandResult<bool> {
        let broker = &self.buffer.broker;
        self.buffer.pull_message();
        broker.transport.check_alive().map_err(CommandError::NoResponse)?;
        broker.fences.idle.lock().push(Arc::downgrade(&self.buffer));
        Ok(broker.transport.get_async_error_count() == self.initial_error_count)
    }
}

fn open_fence_consumer(broker: &Arc<BrokerConnection>) -> Option<Arc<PrefetchBuffer>> {
    let topic = Destination::new(DestinationKind::Topic, FENCE_TOPIC).ok()?;
    PrefetchBuffer::open(broker, ConsumerConfig::new(topic, Some("FALSE"), 0).ok()?, false, 0).ok()
}

/// Generates the id for a one-phase commit that spans several connections. The caller's Xid is not
/// used, because Classic would commit another process's prepared branch with the same Xid.
fn generate_private_branch_id() -> TransactionId {
    let gtrid = Some(MessageId::random().0.to_be_bytes().into());
    TransactionId::Xa(XaTransactionId { format_id: 0, gtrid, bqual: Some(vec![0]) })
}

fn create_rollback_error(cause: impl std::fmt::Display) -> Error {
    ErrorKind::RolledBack.because(format!("the transaction was rolled back: {cause}"))
}
