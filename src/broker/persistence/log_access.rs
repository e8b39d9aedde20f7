//! Appends records to the journal under the state lock, and reads messages back without that lock.

use std::borrow::Cow;

use super::apply_operation;
use crate::broker::format::{Operation, RecordBuilder};
use crate::broker::queue::Entry;
use crate::broker::state::BrokerState;
use crate::error::Result;
use crate::journal::{AppendedRecord, Journal, Location, WriteClass, WriteError};
use crate::message::Message;
use crate::xa::Xid;

pub type WriteResult<T> = Result<T, WriteError>;

/// The capability to append. Only a step that holds the state lock receives one.
#[derive(Clone, Copy)]
pub struct LogWriter<'a> {
    pub journal: &'a Journal,
    /// Whether a `Drain` record without blobs may use the space that is reserved for compaction.
    pub(super) can_use_reserve: bool,
}

impl LogWriter<'_> {
    /// Appends `record`. The caller must apply its operations before it releases the state lock.
    pub fn append_record(
        self,
        record: RecordBuilder,
        class: WriteClass,
    ) -> WriteResult<AppendedRecord> {
        let uses_reserve =
            self.can_use_reserve && class == WriteClass::Drain && !record.has_blobs();
        let class = if uses_reserve { WriteClass::Compaction } else { class };
        Ok(self.journal.append_record(record.into_record(), class)?)
    }

    /// Appends `operations`, which have no blobs, as one record and applies them to `state`.
    pub fn write_operations(
        self,
        state: &mut BrokerState,
        operations: &[Operation<'_>],
        class: WriteClass,
    ) -> WriteResult<()> {
        let mut record = RecordBuilder::default();
        operations.iter().for_each(|operation| record.push(operation, &state.queues));
        let appended = self.append_record(record, class)?;
        for operation in operations {
            apply_operation(state, operation, (&appended).into());
        }
        Ok(())
    }

    /// Appends and applies the prepare record of branch `xid`, which must be open or prepared.
    pub fn write_prepare_record(
        self,
        state: &mut BrokerState,
        xid: &Xid,
        prepared_at_ms: u64,
        class: WriteClass,
    ) -> WriteResult<()> {
        let transaction =
            state.branches.get_transaction_mut(xid).expect("branch `xid` is open or prepared");
        let prepare = Operation::Prepare { xid: xid.clone(), prepared_at_ms };
        let mut record = RecordBuilder::default();
        record.push(&prepare, &state.queues);
        for send in transaction.sends.iter().filter(|send| send.is_durable()) {
            let destination = Cow::Borrowed(&send.destination);
            let blob_index = record.add_blob(send.message.clone());
            let client_id = send.publisher.client_id.as_deref();
            record.push(&Operation::Send { destination, blob_index, client_id }, &state.queues);
        }
        for &entry in &transaction.receives {
            if state.queues.get_entry(entry).is_some_and(Entry::is_logged) {
                record.push(&Operation::Hold(entry), &state.queues);
            }
        }
        let is_drain = class == WriteClass::Grow && !record.has_blobs();
        let appended =
            self.append_record(record, if is_drain { WriteClass::Drain } else { class })?;
        apply_operation(state, &prepare, (&appended).into());
        Ok(())
    }
}

/// Reads the message at `locations[0]`, and the following ones that the same disk read covers.
pub fn read_messages(journal: &Journal, locations: &[Location]) -> Result<Vec<Message>> {
    let blobs = journal.read_blobs(locations)?.into_iter().zip(locations);
    let decode = |(blob, location): (_, &Location)| {
        let error =
            |_| journal.create_corruption_error(location.position, "contains a malformed message");
        Message::decode(blob).map_err(error)
    };
    blobs.map(decode).collect()
}

/// Calls `visit` with the index and message of each of `locations`, skipping unreadable messages.
pub fn read_intact_messages(
    journal: &Journal,
    locations: &[Location],
    mut visit: impl FnMut(usize, &Message),
) {
    let mut start = 0;
    while start < locations.len() {
        let messages = read_messages(journal, &locations[start..]).unwrap_or_default();
        (start..).zip(&messages).for_each(|(index, message)| visit(index, message));
        start += messages.len().max(1);
    }
}
