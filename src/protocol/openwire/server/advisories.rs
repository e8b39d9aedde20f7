//! Advisory messages for every temporary destination of the store. An ActiveMQ client refuses to
//! send to a temporary destination for which it has received no advisory.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use foldhash::HashSet;
use slab::Slab;

use super::output::{Event, Events, FrameWriter};
use crate::backend::TemporaryObserver;
use crate::error::Result;
use crate::message::Destination;
use crate::protocol::openwire::codec::*;
use crate::sys::sync::Mutex;

const ADVISORY_TOPICS: &str = "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic";

/// The store's temporary destinations, and the connections that subscribe to their changes.
#[derive(Default)]
pub(super) struct TemporaryRegistry(Mutex<(HashSet<Destination>, Slab<Subscriber>)>);

struct Subscriber {
    events: Events,
    /// The changes not yet sent to the client: whether each destination now exists.
    changes: BTreeMap<Destination, bool>,
}

impl TemporaryObserver for TemporaryRegistry {
    fn notify_changed(&self, destination: &Destination, exists: bool) {
        let (existing, subscribers) = &mut *self.0.lock();
        match exists {
            true => existing.insert(destination.clone()),
            false => existing.remove(destination),
        };
        for (_, Subscriber { events, changes }) in subscribers {
            if changes.is_empty() {
                events.push(Event::TemporariesChanged);
            }
            // Opposite changes cancel out, which bounds `changes` for a stalled client.
            if changes.remove(destination).is_none_or(|previous| previous == exists) {
                changes.insert(destination.clone(), exists);
            }
        }
    }
}

/// A connection's advisory consumer, which is subscribed to `temporaries` until it is dropped.
pub(super) struct AdvisoryConsumer {
    pub consumer_id: ConsumerId,
    topics: Address,
    temporaries: Arc<TemporaryRegistry>,
    subscriber_index: usize,
}

impl AdvisoryConsumer {
    /// Returns whether `info` is the advisory consumer that an ActiveMQ client opens automatically.
    pub fn is_requested_by(info: &ConsumerInfo) -> bool {
        info.consumer_id.session == -1 && *info.destination.name == *ADVISORY_TOPICS
    }

    pub fn new(info: ConsumerInfo, temporaries: &Arc<TemporaryRegistry>, events: &Events) -> Self {
        let (existing, subscribers) = &mut *temporaries.0.lock();
        let changes = existing.iter().map(|destination| (destination.clone(), true)).collect();
        Self {
            consumer_id: info.consumer_id,
            topics: info.destination,
            temporaries: temporaries.clone(),
            subscriber_index: subscribers.insert(Subscriber { events: events.clone(), changes }),
        }
    }

    /// Appends to `writer` an advisory for each change since the last call.
    pub fn push_changes(&self, writer: &mut FrameWriter) -> Result<()> {
        let changes = mem::take(&mut self.temporaries.0.lock().1[self.subscriber_index].changes);
        changes.iter().try_for_each(|(destination, exists)| {
            let step = if *exists { DestinationStep::Add } else { DestinationStep::Remove };
            let subject =
                DestinationInfo { destination: destination.into(), step, ..Default::default() };
            let message = WireMessage {
                destination: self.topics.clone(),
                message_id: Some(WireMessageId::default()),
                subject: Some(Box::new(subject.into())),
                ..Default::default()
            };
            writer.push_command(MessageDispatch {
                consumer_id: self.consumer_id.clone(),
                destination: Some(self.topics.clone()),
                message: Some(Box::new(message)),
                ..Default::default()
            })
        })
    }
}

impl Drop for AdvisoryConsumer {
    fn drop(&mut self) {
        self.temporaries.0.lock().1.remove(self.subscriber_index);
    }
}
