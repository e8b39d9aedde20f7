//! A queue browser: a prefetch buffer that the broker ends, and whose messages stay in their queue.

use std::sync::Arc;

use super::*;
use crate::backend::Delivery;
use crate::message::{Destination, DestinationKind};

const BROWSER_PREFETCH: u16 = 128;

/// The buffer is `None` once the browse has ended.
pub struct QueueBrowser(Option<Arc<PrefetchBuffer>>);

impl QueueBrowser {
    pub fn open(
        broker: &Arc<BrokerConnection>,
        queue: &Destination,
        selector: Option<&str>,
    ) -> Result<Self> {
        if !matches!(queue.kind(), DestinationKind::Queue | DestinationKind::TemporaryQueue) {
            let message = format!("the destination of a browser must be a queue, got {queue:?}");
            return Err(ErrorKind::InvalidDestination.because(message));
        }
        let mut config = ConsumerConfig::new(queue.clone(), selector, BROWSER_PREFETCH)?;
        config.is_browser = true;
        Ok(Self(Some(PrefetchBuffer::open(broker, config, false, 0)?)))
    }
}

impl Iterator for QueueBrowser {
    type Item = Result<Delivery>;

    fn next(&mut self) -> Option<Self::Item> {
        let buffer = self.0.as_ref()?;
        let last_item = loop {
            buffer.wait_for_dispatch();
            if let Err(error) = buffer.broker.transport.check_alive() {
                break Some(Err(error));
            }
            let Some(mut entry) = buffer.state.lock().pop_ready() else {
                break None;
            };
            let delivery = (!entry.is_expired()).then(|| entry.create_delivery());
            buffer.acknowledge_entry(entry, true);
            if delivery.is_some() {
                return delivery;
            }
        };
        *self = Self(None);
        last_item
    }
}

impl Drop for QueueBrowser {
    fn drop(&mut self) {
        if let Some(buffer) = &self.0 {
            buffer.close();
            buffer.broker.transport.flush();
        }
    }
}
