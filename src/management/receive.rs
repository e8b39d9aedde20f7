//! Consuming messages in batches, each acknowledged only after the caller has written it.

use std::collections::HashSet;

use super::*;

pub struct ReceiveOperation<'a> {
    pub source: &'a Destination,
    pub options: ConsumerOptions,
    pub client_id: Option<String>,
    pub count: Option<u64>,
    pub idle_timeout: Option<Duration>,
    /// Whether to wait for messages even without a `count` or an `idle_timeout`.
    pub follow: bool,
}

impl ReceiveOperation<'_> {
    /// Passes each batch to `write_batch`, and acknowledges the batch if `write_batch` succeeds.
    pub fn receive_messages(
        &self,
        endpoint: &Endpoint,
        mut write_batch: impl FnMut(&[&Delivery]) -> Result,
    ) -> Result {
        let (source, drain_timeout) = (self.source, Some(endpoint.get_idle_timeout()));
        let is_blocking = self.follow || self.idle_timeout.is_some() || self.count.is_some();
        let is_non_durable = self.options.subscription == Subscription::Private;
        if !is_blocking && source.kind().is_topic() && is_non_durable {
            let message = format!("{source} stores no messages; add --follow or --durable");
            return Err(Status::BadInput.to_error(message));
        }
        // A waiting consumer may start before its producer has created the store.
        let (if_absent, timeout) = match is_blocking {
            true => (IfAbsent::Create, self.idle_timeout),
            false => (IfAbsent::Fail, drain_timeout),
        };
        let (mut written_count, mut batch_limit) = (0, BatchLimit::default());
        // Written messages whose acknowledgement failed. Their redeliveries are not written again.
        let mut unacknowledged_ids = HashSet::new();
        endpoint.run_with_reconnect(if_absent, |connection| {
            batch_limit.start_connection(endpoint.is_network());
            if let Some(client_id) = &self.client_id {
                connection.set_client_id(client_id)?;
            }
            let session = connection.session(Mode::ClientAcknowledge)?;
            let consumer = session.consumer_with(source, &self.options)?;
            loop {
                let remaining = self.count.map_or(u64::MAX, |count| count - written_count);
                let (limit, timeout) = match remaining {
                    0 => (unacknowledged_ids.len() as u64, drain_timeout),
                    _ => (remaining, timeout),
                };
                let limit = limit.min(batch_limit.get_limit() as u64);
                let batch = receive_batch(&consumer, timeout, limit)?;
                if batch.is_empty() {
                    return Ok(());
                }
                let get_id = |delivery: &Delivery| delivery.message.stamp().id;
                let mut unwritten = Vec::from_iter(&batch);
                unwritten.retain(|delivery| !unacknowledged_ids.remove(&get_id(delivery)));
                if unwritten.len() as u64 > remaining {
                    return Ok(session.put_back()?);
                }
                // If `put_back` fails too, closing the session requeues the messages.
                write_batch(&unwritten).inspect_err(|_| _ = session.put_back())?;
                written_count += unwritten.len() as u64;
                if let Err(mut error) = session.acknowledge().map_err(OperationError::from) {
                    unacknowledged_ids.extend(batch.iter().map(get_id));
                    error.is_retryable |= error.status == Status::OutcomeUnknown;
                    return Err(error);
                }
                batch_limit.double_limit();
            }
        })?;
        match self.count.filter(|count| written_count < *count).map(format_message_count) {
            Some(expected) => Err(Status::TimedOut
                .to_error(format!("timed out after {written_count} of {expected} from {source}"))),
            None => Ok(()),
        }
    }
}
