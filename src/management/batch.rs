//! Batches of messages. The messages of a batch share one disk sync.

use std::sync::Once;

use super::*;

pub const MAX_BATCH_MESSAGES: usize = 50_000;
pub const MAX_BATCH_BYTES: usize = 4 << 20;

/// The maximum number of messages in the next batch. After a lost connection the limit restarts at
/// 1 and doubles with each batch, so that a network that keeps resetting still transfers messages.
#[derive(Default)]
pub struct BatchLimit(Option<usize>);

impl BatchLimit {
    /// Resets the limit for a new connection: to 1 for a reconnect if `may_shrink`, else to none.
    pub fn start_connection(&mut self, may_shrink: bool) {
        self.0 = Some(if self.0.is_some() && may_shrink { 1 } else { usize::MAX });
    }

    pub fn get_limit(&self) -> usize {
        self.0.unwrap_or(usize::MAX)
    }

    pub fn double_limit(&mut self) {
        self.0 = Some(self.get_limit().saturating_mul(2));
    }
}

/// Waits up to `timeout` for one message, then adds the available ones, up to `limit` in total.
pub fn receive_batch(
    consumer: &Consumer,
    timeout: Option<Duration>,
    limit: u64,
) -> Result<Vec<Delivery>> {
    let limit = limit.min(MAX_BATCH_MESSAGES as u64) as usize;
    let (mut batch, mut size_bytes) = (Vec::new(), 0);
    while batch.len() < limit && size_bytes < MAX_BATCH_BYTES {
        let page = match batch.len() {
            0 => Vec::from_iter(consumer.receive(timeout)?),
            received_count => consumer.receive_available(limit - received_count)?,
        };
        if page.is_empty() {
            break;
        }
        size_bytes += page.iter().map(|delivery| delivery.message.as_bytes().len()).sum::<usize>();
        batch.extend(page);
    }
    Ok(batch)
}

/// Makes `sends` persistent if this process owns the store, whose memory is lost when it exits.
pub fn ensure_persistent(connection: &Connection, sends: &mut [(Destination, Message)]) -> Result {
    static WARNING: Once = Once::new();
    if !connection.is_embedded() {
        return Ok(());
    }
    for (_, message) in sends.iter_mut().filter(|(_, message)| !message.is_persistent()) {
        WARNING.call_once(|| {
            log::warn!(
                "the target store is stopped, so non-persistent messages are made persistent"
            );
        });
        let reply_to = message.reply_to().map(str::parse).transpose()?;
        let draft = Draft { persistent: true, reply_to: reply_to.as_ref(), ..message.draft() };
        let sent_to = message.destination().parse::<Destination>()?.escape_options();
        *message = Message::new(&sent_to, &draft, message.stamp(), message.foreign_id())?;
    }
    Ok(())
}
