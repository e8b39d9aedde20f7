//! The consumers of one connection.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::time::Instant;

use super::advisories::AdvisoryConsumer;
use super::consumer::{Consumer, DispatchAction, SEQUENCE_BASES};
use super::output::{Event, Events, FrameWriter};
use crate::backend::Backend;
use crate::error::{ErrorKind, Result};
use crate::message::MessageId;
use crate::protocol::openwire::codec::{ConsumerId, ConsumerInfo, MessageDispatch};

const MAX_CONSUMERS: usize = 100_000;

pub(super) struct ConsumerTable {
    pub advisory: Option<AdvisoryConsumer>,
    pub by_id: BTreeMap<ConsumerId, Consumer>,
    pull_deadlines: BTreeSet<(Instant, ConsumerId)>,
    events: Events,
    sequence_base: i64,
}

impl ConsumerTable {
    pub fn new(events: Events) -> Self {
        let (advisory, by_id, pull_deadlines) = Default::default();
        let seed = MessageId::random().0 as u64;
        let sequence_base = fastrand::Rng::with_seed(seed).i64(SEQUENCE_BASES);
        Self { advisory, by_id, pull_deadlines, events, sequence_base }
    }

    pub fn open_consumer(
        &mut self,
        backend: &dyn Backend,
        info: ConsumerInfo,
        is_reconnect: bool,
    ) -> Result<()> {
        let id = info.consumer_id.clone();
        // A client that fails over may send the same `ConsumerInfo` twice.
        if self.by_id.contains_key(&id) {
            return Ok(());
        }
        if self.by_id.len() == MAX_CONSUMERS {
            let message =
                format!("the limit of {MAX_CONSUMERS} consumers per connection is reached");
            return Err(ErrorKind::Full.because(message));
        }
        let ready_id = id.clone();
        let append = move |events: &mut Vec<_>| events.push(Event::ConsumerReady(ready_id.clone()));
        let waker = self.events.create_waker(append);
        let consumer = Consumer::open(backend, info, self.sequence_base, is_reconnect, waker)?;
        consumer.waker.wake_by_ref();
        self.by_id.insert(id, consumer);
        Ok(())
    }

    pub fn remove(&mut self, id: &ConsumerId) -> Option<Consumer> {
        self.set_pull_deadline(id, None);
        self.by_id.remove(id)
    }

    /// Removes the consumers of `session`, or of all sessions if it is `None`.
    pub fn remove_all(&mut self, session: Option<i64>) -> Vec<Consumer> {
        let (start, value) = (session.unwrap_or(i64::MIN), i64::MIN);
        let entries =
            self.by_id.range(ConsumerId { session: start, value, ..Default::default() }..);
        let ids = entries.map(|(id, _)| id.clone());
        let ids = Vec::from_iter(ids.take_while(|id| session.is_none() || id.session == start));
        ids.iter().filter_map(|id| self.remove(id)).collect()
    }

    /// Replaces the `deadline` at which consumer `id` is woken to end its pull.
    fn set_pull_deadline(&mut self, id: &ConsumerId, deadline: Option<Instant>) {
        let indexed = self.by_id.get_mut(id).map(|consumer| &mut consumer.indexed_deadline);
        if let Some(previous) = indexed.and_then(|indexed| mem::replace(indexed, deadline)) {
            self.pull_deadlines.remove(&(previous, id.clone()));
        }
        if let Some(deadline) = deadline {
            self.pull_deadlines.insert((deadline, id.clone()));
            self.events.set_timer(deadline);
        }
    }

    /// Wakes the consumers whose pulls have timed out, and sets the timer for the next deadline.
    pub fn wake_expired_pulls(&mut self) {
        let now = Instant::now();
        while let Some(&(deadline, _)) = self.pull_deadlines.first() {
            if deadline > now {
                return self.events.set_timer(deadline);
            }
            let (_, id) = self.pull_deadlines.pop_first().expect("`pull_deadlines` is not empty");
            self.events.push(Event::ConsumerReady(id));
        }
    }

    /// Appends to `writer` an advisory for each temporary destination that was created or deleted.
    pub fn push_advisories(&self, writer: &mut FrameWriter) -> Result<()> {
        self.advisory.as_ref().map_or(Ok(()), |advisory| advisory.push_changes(writer))
    }

    /// Appends messages for consumer `id` to `writer`, until it is full or the consumer must wait.
    pub fn dispatch_messages(&mut self, id: &ConsumerId, writer: &mut FrameWriter) -> Result<()> {
        let Some(consumer) = self.by_id.get_mut(id) else { return Ok(()) };
        let create_dispatch = |consumer: &Consumer| MessageDispatch {
            consumer_id: id.clone(),
            destination: Some(consumer.address.clone()),
            ..Default::default()
        };
        let pull_deadline = loop {
            if writer.is_full() {
                break None;
            }
            let (message, tag) = match consumer.poll_dispatch(writer.encoder.get_peer_profile())? {
                DispatchAction::Send(message, tag) => (message, tag),
                DispatchAction::SendEnd => {
                    break writer.push_command(create_dispatch(consumer)).map(|()| None)?;
                }
                DispatchAction::Wait(deadline) => break deadline,
            };
            // The client must know a temporary reply-to destination before it can send a reply.
            if let (Some(advisory), Some(reply_to)) = (&self.advisory, &message.reply_to)
                && reply_to.is_temporary()
            {
                advisory.push_changes(writer)?;
            }
            let result = writer.push_command(MessageDispatch {
                redelivery_counter: message.redelivery_counter,
                message: Some(message),
                ..create_dispatch(consumer)
            });
            match result {
                Ok(()) => consumer.record_dispatch(tag),
                Err(error) => consumer.reject_delivery(tag, &error)?,
            }
        };
        self.set_pull_deadline(id, pull_deadline);
        Ok(())
    }
}
