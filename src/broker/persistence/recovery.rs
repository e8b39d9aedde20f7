//! Rebuilds the state by replaying the log.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::{RecordInfo, apply_operation, read_intact_messages, read_messages};
use crate::backend::Disposition;
use crate::broker::format::{BlobRef, EntryRef, Operation, QueueId, RecordReader};
use crate::broker::queue::LockOwner;
use crate::broker::state::{BranchData, BrokerState, DeliveryCounts, PendingSend, Publisher, Slot};
use crate::error::Result;
use crate::journal::{Disk, Journal, Location, ReplayedRecord};
use crate::message::codec::Malformed;
use crate::message::{DeadLetterReason, Destination, DestinationKind, Message};
use crate::xa::Xid;

/// Sequence numbers restart at the open time in ms, shifted left by this many bits, so that none is
/// reused even if the log contains no entry.
const SEQUENCES_PER_MS_BITS: u32 = 16;

pub struct Recovery {
    state: BrokerState,
    now_ms: u64,
    /// The last resolved queue name, which consecutive operations usually repeat.
    last_queue: Option<(Destination, QueueId)>,
    /// Loaded after the last record, because compaction can copy a held entry past its branch.
    prepared: BTreeMap<Xid, LoggedTransaction>,
}

/// The `Send` and `Hold` operations of a prepared branch.
#[derive(Default)]
struct LoggedTransaction {
    sends: Vec<(Destination, Publisher)>,
    /// The message location of each of `sends`.
    locations: Vec<Location>,
    receives: Vec<EntryRef>,
}

impl Recovery {
    pub fn new(state: BrokerState) -> Self {
        let now_ms = state.clock.read_wall_ms();
        Self { state, now_ms, last_queue: None, prepared: BTreeMap::new() }
    }

    /// Decodes, validates and applies the operations of `record`.
    pub fn replay_record(&mut self, record: &ReplayedRecord<'_>) -> Result<(), Malformed> {
        let (position, blobs) = (record.position, record.blobs);
        let (mut reader, mut current_branch) = (RecordReader::new(record.operations), None);
        while let Some(mut operation) = reader.read_operation(|name| self.resolve_queue(name))? {
            match &mut operation {
                Operation::Put(put) => {
                    let blob = put.blob.get_location(blobs).ok_or(Malformed)?;
                    let is_earlier = blob.position < position && blob.get_end() <= position;
                    if matches!(put.blob, BlobRef::Prepared(_)) && !is_earlier {
                        return Err(Malformed);
                    }
                    put.due_ms = if put.due_ms > self.now_ms { put.due_ms } else { 0 };
                }
                Operation::Remove(_) => {}
                Operation::Subscribe(name, _) => _ = name.subscriber().ok_or(Malformed)?,
                Operation::Delete(name) => {
                    check_durable_name(name)?;
                    self.last_queue = None;
                }
                Operation::Prepare { xid, .. } => {
                    current_branch = Some((xid.clone(), LoggedTransaction::default()));
                }
                Operation::Send { destination, blob_index, client_id } => {
                    let (_, transaction) = current_branch.as_mut().ok_or(Malformed)?;
                    let client_id = client_id.map(Into::into);
                    let publisher = Publisher { connection: None, client_id };
                    transaction.sends.push((destination.as_ref().clone(), publisher));
                    transaction.locations.push(*blobs.get(*blob_index).ok_or(Malformed)?);
                }
                Operation::Hold(entry) => {
                    current_branch.as_mut().ok_or(Malformed)?.1.receives.push(*entry)
                }
                Operation::CompleteHeuristically { xid, .. } | Operation::Resolve(xid) => {
                    self.prepared.remove(xid);
                }
            }
            let record = RecordInfo { position, blobs, ..RecordInfo::default() };
            apply_operation(&mut self.state, &operation, record);
        }
        self.prepared.extend(current_branch);
        Ok(())
    }

    /// Returns the id of the queue `name`. Creates a missing queue, because compaction can copy a
    /// subscription's record past its entries.
    fn resolve_queue(&mut self, name: &str) -> Result<QueueId, Malformed> {
        if let Some((_, id)) = self.last_queue.as_ref().filter(|(last, _)| last.as_str() == name) {
            return Ok(*id);
        }
        let (name, queues) = (name.parse().map_err(|_| Malformed)?, &mut self.state.queues);
        check_durable_name(&name)?;
        let id = queues.find_id(&name).unwrap_or_else(|| queues.create_queue(&name));
        Ok(self.last_queue.insert((name, id)).1)
    }

    /// Loads the transactions of the prepared branches, and returns the state without delivery
    /// counts. `read` returns the message at the first given location, or `None` to omit the send.
    pub fn load_prepared_branches(
        self,
        mut read: impl FnMut(&Xid, &Destination, &[Location]) -> Result<Option<Message>>,
    ) -> Result<BrokerState> {
        let mut state = self.state;
        state.queues.advance_sequence(self.now_ms << SEQUENCES_PER_MS_BITS);
        for (xid, LoggedTransaction { sends, locations, receives }) in self.prepared {
            let Some(mut data) = state.branches.remove(&xid) else { continue };
            if let BranchData::Prepared { transaction, .. } = &mut data {
                transaction.lock_owner = Some(LockOwner(state.allocate_id()));
                for (index, (destination, publisher)) in sends.into_iter().enumerate() {
                    if let Some(message) = read(&xid, &destination, &locations[index..])? {
                        let mut send = PendingSend::new(destination, message);
                        (send.publisher, send.prepared_location) =
                            (publisher, Some(locations[index]));
                        transaction.add_send(send);
                    }
                }
                transaction.receives = receives;
                transaction.receives.retain(|entry| {
                    let queue = state.queues.get_mut(entry.queue);
                    queue.and_then(|queue| queue.move_to_in_flight(entry.key)).is_some()
                });
            }
            state.branches.insert(xid, data);
        }
        Ok(state)
    }

    /// Returns the complete state, and the entries that the delivery count file marks as consumed.
    pub fn finish_recovery(
        self,
        journal: &Journal,
        disk: Arc<dyn Disk>,
    ) -> Result<(BrokerState, Vec<EntryRef>)> {
        let mut read_ahead = VecDeque::new();
        let mut state = self.load_prepared_branches(|_, _, locations| {
            if read_ahead.is_empty() {
                read_ahead = read_messages(journal, locations)?.into();
            }
            let problem = "is missing a prepared message";
            let error = || journal.create_corruption_error(locations[0].position, problem);
            read_ahead.pop_front().ok_or_else(error).map(Some)
        })?;
        let start = journal.get_durable_end() - journal.get_log_bytes();
        if let (position, Some(_)) = state.find_oldest_pin(start) {
            let problem = format!("is still referenced, but the log starts at position {start}");
            return Err(journal.create_corruption_error(position, &problem));
        }
        restore_group_locks(&mut state, journal);
        let consumed = restore_delivery_counts(&mut state, journal, disk);
        Ok((state, consumed))
    }
}

fn check_durable_name(name: &Destination) -> Result<(), Malformed> {
    let is_durable = matches!(name.kind(), DestinationKind::Queue | DestinationKind::Subscription);
    is_durable.then_some(()).ok_or(Malformed)
}

/// Locks the groups of the messages that prepared branches have received. A corrupt message is
/// skipped, because its branch may still commit; a later delivery reports the corruption.
fn restore_group_locks(state: &mut BrokerState, journal: &Journal) {
    for transaction in state.branches.iter().filter_map(|(_, data)| data.get_transaction()) {
        let Some(owner) = transaction.lock_owner else { continue };
        let (entries, locations): (Vec<_>, Vec<_>) = (transaction.receives.iter())
            .filter_map(|entry| Some((*entry, state.queues.get_entry(*entry)?.get_log_location()?)))
            .unzip();
        read_intact_messages(journal, &locations, |index, message| {
            let EntryRef { queue, key } = entries[index];
            state.queues[queue].consumers.groups.lock_group(owner, key, message);
        });
    }
}

/// Opens the delivery count file, and returns the entries that it marks as consumed.
fn restore_delivery_counts(
    state: &mut BrokerState,
    journal: &Journal,
    disk: Arc<dyn Disk>,
) -> Vec<EntryRef> {
    let entries = state.queues.iter_mut().flat_map(|(id, queue)| {
        let lists = queue.get_lists_mut().into_iter();
        lists.flat_map(|list| list.iter_mut()).map(move |entry| (id, entry))
    });
    let ((counts, slots), mut consumed) =
        (DeliveryCounts::open(disk, journal, entries), Vec::new());
    state.delivery_counts = counts;
    for (entry, slot) in slots {
        let (queue, policy) = (&state.queues[entry.queue], &state.options.redelivery);
        let is_dead_letter = queue.name.is_dead_letter_queue();
        match slot {
            // A prepared branch holds the entry, and only the branch's outcome may change it.
            _ if queue.in_flight().get(entry.key).is_some() => {}
            Slot::Consumed => consumed.push(entry),
            Slot::Delivered { count, .. } => {
                // The previous process exited during the entry's last permitted delivery.
                let action = Disposition::Failed.decide_redelivery(count, policy, is_dead_letter);
                if action.is_dead_letter() && !state.options.opened_by_operator {
                    state.mark_for_dead_letter(entry, DeadLetterReason::Exhausted);
                }
            }
        }
    }
    consumed
}
