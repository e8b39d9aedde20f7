//! Selecting the contents of an export, and importing either all records of one or none.

use std::collections::HashMap;

use super::*;
use crate::limits::{BODY_BYTES, HEADERS_BYTES, TRANSACTION_BYTES};

/// JSON escapes a control character as six bytes.
const MAX_LINE_BYTES: usize = 6 * (BODY_BYTES + 2 * HEADERS_BYTES);

/// Returns the queues and durable subscriptions in `names`, or all of them if `names` is empty.
pub fn select_destinations(
    connection: &Connection,
    names: &[Destination],
) -> Result<Vec<DestinationStatistics>> {
    let mut rows = connection.statistics()?.destinations;
    let kinds = [DestinationKind::Queue, DestinationKind::Subscription];
    rows.retain(|row| kinds.contains(&row.destination.kind()));
    if let Some(name) = names.iter().find(|name| rows.iter().all(|row| row.destination != **name)) {
        let message = format!("{name} is not a queue or durable subscription of the store");
        return Err(Status::BadInput.to_error(message));
    }
    rows.retain(|row| names.is_empty() || names.contains(&row.destination));
    if let count @ 1.. = filter_in_doubt(&connection.branches()?).count() {
        log::warn!(
            "the export omits the sends of prepared XA branches ({count}); see `xamq xa list`"
        );
    }
    Ok(rows)
}

/// The validated records of an input, with their line numbers.
#[derive(Default)]
pub struct ImportPlan {
    subscriptions: Vec<(u64, SubscriptionRecord)>,
    pub messages: Vec<(Destination, Message)>,
    message_line_numbers: Vec<u64>,
}

impl ImportPlan {
    /// Parses every line of `input`. Passes the number of bytes read to `report_progress`.
    pub fn from_input(mut input: Input, report_progress: impl Fn(u64)) -> Result<Self> {
        let mut default_stamp = Draft::text("").stamp(MessageId::random(), get_wall_clock_ms());
        let (mut plan, mut size_bytes) = (Self::default(), 0);
        while let Some(line) = input.read_line(MAX_LINE_BYTES)? {
            if line.trim().is_empty() {
                continue;
            }
            default_stamp.id.0 = default_stamp.id.0.wrapping_add(1);
            let record = Record::parse(line, default_stamp);
            let line_number = input.line_number;
            match record.map_err(|error| input.add_location(error))? {
                Record::Subscription(record) => plan.subscriptions.push((line_number, record)),
                Record::Message(destination, message) => {
                    size_bytes += message.as_bytes().len() as u64;
                    plan.messages.push((destination, message));
                    plan.message_line_numbers.push(line_number);
                }
            }
            if size_bytes > TRANSACTION_BYTES {
                return Err(input.create_line_error(format!(
                    "the messages so far have {size_bytes} bytes, above the transaction limit of \
                     {TRANSACTION_BYTES}; split the file by lines"
                )));
            }
            report_progress(input.read_bytes);
        }
        Ok(plan)
    }

    /// Adds the records to `endpoint`, and returns the subscriptions that it created. Passes the
    /// number of messages sent to `report_progress`.
    pub fn apply_records(
        &mut self,
        endpoint: &Endpoint,
        report_progress: impl Fn(u64),
    ) -> Result<Vec<Destination>> {
        let mut created = Vec::new();
        let result = endpoint.run_with_reconnect(IfAbsent::Create, |connection| {
            self.create_subscriptions(endpoint, connection, &mut created)?;
            ensure_persistent(connection, &mut self.messages)?;
            let session = connection.session(Mode::Transacted)?;
            let mut sent_count = 0;
            for sends in self.messages.chunks(MAX_BATCH_MESSAGES) {
                session.forward_all(sends).map_err(|refused| {
                    let line_number = self.message_line_numbers[sent_count + refused.index];
                    OperationError::from(refused).with_context(format!("line {line_number}"))
                })?;
                sent_count += sends.len();
                report_progress(sent_count as u64);
            }
            Ok(session.commit()?)
        });
        if result.as_ref().is_err_and(|error| error.status != Status::OutcomeUnknown) {
            for name in &created {
                let delete = |connection: &Connection| Ok(connection.delete(name)?);
                if let Err(error) = endpoint.run_with_reconnect(IfAbsent::Fail, delete) {
                    log::warn!("cannot delete the empty {name} that the import created: {error}");
                }
            }
        }
        result.map(|()| created)
    }

    /// Creates the missing subscriptions and appends them to `created`. This is not transactional.
    fn create_subscriptions(
        &self,
        endpoint: &Endpoint,
        connection: &Connection,
        created: &mut Vec<Destination>,
    ) -> Result {
        if self.subscriptions.is_empty() {
            return Ok(());
        }
        let rows = connection.statistics()?.destinations;
        let records = rows.iter().filter_map(SubscriptionRecord::from_statistics);
        let mut existing =
            HashMap::<_, _>::from_iter(records.map(|record| (record.name.clone(), record)));
        for (line_number, record) in &self.subscriptions {
            let name = &record.name;
            let result = match existing.insert(name.clone(), record.clone()) {
                None => create_subscription(endpoint, record).map(|()| created.push(name.clone())),
                Some(previous) if previous == *record => Ok(()),
                // Subscribing with different options would discard the subscription's messages.
                Some(_) => Err(Status::BadInput.to_error(format!(
                    "{name} already exists with another topic or other options"
                ))),
            };
            result.map_err(|error| error.with_context(format!("line {line_number}")))?;
        }
        Ok(())
    }
}

fn create_subscription(endpoint: &Endpoint, record: &SubscriptionRecord) -> Result {
    let (client_id, options) = record.to_consumer_options()?;
    let connection = endpoint.connect(IfAbsent::Fail, 0)?;
    if let Some(client_id) = client_id {
        connection.set_client_id(&client_id)?;
    }
    connection.session(Mode::ClientAcknowledge)?.consumer_with(&record.topic, &options)?;
    Ok(())
}
