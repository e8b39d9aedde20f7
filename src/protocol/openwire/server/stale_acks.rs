//! Tracks the messages of earlier XA branches that an ActiveMQ consumer may acknowledge again.
//!
//! The client acknowledges its whole list of delivered messages, and clears the list only when it
//! learns a branch's outcome. It misses an outcome that another process or a timeout decides, or
//! that follows its session's next start. Its next acknowledgement then includes that branch's
//! messages, and if the branch rolled back, consuming those stale messages would lose them.
//!
//! A client that learns of a rollback sends a `Redelivered` acknowledgement, but before 5.17.3 not
//! for the first rollback. However, it acknowledges in a transaction only after a receive in that
//! transaction. So an acknowledgement of only the previous list implies its redelivery.

use std::ops::RangeInclusive;

use crate::backend::DeliveryTag;
use crate::protocol::openwire::codec::{AckKind, MessageAck};

pub(super) enum StaleAckTracker {
    /// No message can be stale.
    Empty,
    /// Any message that was dispatched before the failover can be stale.
    AfterFailover,
    AfterBranch {
        /// The delivered list that the last branch acknowledged.
        list: RangeInclusive<DeliveryTag>,
        /// Whether a later acknowledgement referred to a message outside `list`. An expired message
        /// enlists the consumer in a transaction, but is not added to its delivered list.
        has_newer_ack: bool,
    },
}

impl StaleAckTracker {
    /// Records an acknowledgement of any `kind`. `range` is `None` if its ids are unknown.
    pub fn observe_ack(&mut self, kind: AckKind, range: Option<&RangeInclusive<DeliveryTag>>) {
        if kind == AckKind::Redelivered {
            *self = Self::Empty;
        } else if let Self::AfterBranch { list, has_newer_ack } = self {
            *has_newer_ack |= range.is_none_or(|range| !list.contains(range.end()));
        }
    }

    /// Records a final `ack` of `range`, after `observe_ack`. Returns the tags that may be stale.
    pub fn track_final_ack(
        &mut self,
        ack: &MessageAck,
        range: &RangeInclusive<DeliveryTag>,
        predates_failover: bool,
    ) -> Option<RangeInclusive<DeliveryTag>> {
        // Only a `Standard` acknowledgement consumes the delivered list.
        if ack.kind != AckKind::Standard {
            return None;
        }
        // Only a transaction implies a new receive: a closing consumer also acknowledges its list.
        let repeats_list = matches!(self, Self::AfterBranch { has_newer_ack: false, .. });
        if ack.transaction_id.is_some() && repeats_list {
            *self = Self::Empty;
        }
        let stale = match self {
            Self::AfterFailover if ack.is_in_branch() && predates_failover => Some(range.clone()),
            Self::AfterBranch { list, .. } if list.contains(range.start()) => Some(list.clone()),
            _ => None,
        };
        if ack.is_in_branch() {
            *self = Self::AfterBranch { list: range.clone(), has_newer_ack: false };
        }
        stale
    }
}
