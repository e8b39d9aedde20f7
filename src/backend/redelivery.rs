//! The redelivery decision for a message that was received and not consumed.

use serde::{Deserialize, Serialize};

use crate::config::RedeliveryPolicy;
use crate::message::DeadLetterReason;

/// The reason for releasing an unacknowledged delivery.
// The order of the variants is part of the native protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Disposition {
    /// The application never received the message, so the delivery is not counted.
    Unseen,
    /// The application received the message. It is redelivered until `max_deliveries` is reached.
    Failed,
    /// The application rejected the message, which moves to the dead-letter queue. A message that
    /// is already in one stays there, for consumers other than the session's open ones.
    Rejected,
    /// The application may have received the message, or did not cause the failure. The message is
    /// marked as redelivered, and the delivery is not counted.
    PossiblySeen,
    /// Like `Unseen`, but the message is only for consumers other than the session's open ones.
    Declined,
}

/// The result of [`Disposition::decide_redelivery`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RedeliveryAction {
    /// Return the message to its position in the queue after `delay_ms`, which may be 0.
    Requeue {
        delay_ms: u64,
    },
    DeadLetter(DeadLetterReason),
}

impl Disposition {
    /// Returns whether the released delivery counts towards `max_deliveries`.
    pub(crate) fn is_counted(self) -> bool {
        matches!(self, Self::Failed | Self::Rejected)
    }

    /// Decides what happens to a released message. `delivery_count` is the number of its counted
    /// deliveries, including the released one. A dead letter is never dead-lettered again.
    pub(crate) fn decide_redelivery(
        self,
        delivery_count: u32,
        policy: &RedeliveryPolicy,
        is_dead_letter: bool,
    ) -> RedeliveryAction {
        let is_exhausted = policy.max_deliveries != 0 && delivery_count >= policy.max_deliveries;
        match self {
            _ if !self.is_counted() => RedeliveryAction::Requeue { delay_ms: 0 },
            Self::Rejected if !is_dead_letter => {
                RedeliveryAction::DeadLetter(DeadLetterReason::Rejected)
            }
            _ if is_exhausted && !is_dead_letter => {
                RedeliveryAction::DeadLetter(DeadLetterReason::Exhausted)
            }
            _ => RedeliveryAction::Requeue { delay_ms: compute_delay_ms(policy, delivery_count) },
        }
    }
}

impl RedeliveryAction {
    pub fn is_dead_letter(self) -> bool {
        matches!(self, Self::DeadLetter(_))
    }
}

/// Returns the exponential back-off after `delivery_count` failed deliveries.
fn compute_delay_ms(policy: &RedeliveryPolicy, delivery_count: u32) -> u64 {
    let factor = policy.redelivery_multiplier.powf(delivery_count.saturating_sub(1).into());
    let max_delay_ms = policy.max_redelivery_delay_ms.max(policy.redelivery_delay_ms);
    ((policy.redelivery_delay_ms as f64 * factor) as u64).min(max_delay_ms)
}

#[cfg(test)]
mod tests {
    use super::Disposition::*;
    use super::RedeliveryAction::{DeadLetter, Requeue};
    use super::*;

    #[test]
    fn decision_depends_on_disposition_count_and_queue() {
        let policy = RedeliveryPolicy { redelivery_delay_ms: 100, ..RedeliveryPolicy::default() };
        for (disposition, delivery_count, is_dead_letter, expected) in [
            (Failed, 1, false, Requeue { delay_ms: 100 }),
            (Failed, 9, false, Requeue { delay_ms: 25_600 }),
            (Failed, 10, false, DeadLetter(DeadLetterReason::Exhausted)),
            (Failed, u32::MAX, true, Requeue { delay_ms: 3_600_000 }),
            (Rejected, 10, false, DeadLetter(DeadLetterReason::Rejected)),
            (Rejected, 2, true, Requeue { delay_ms: 200 }),
            (Unseen, 10, false, Requeue { delay_ms: 0 }),
            (PossiblySeen, 10, false, Requeue { delay_ms: 0 }),
            (Declined, 10, false, Requeue { delay_ms: 0 }),
        ] {
            let action = disposition.decide_redelivery(delivery_count, &policy, is_dead_letter);
            assert_eq!(action, expected, "{disposition:?} after {delivery_count} deliveries");
        }
        let unlimited = RedeliveryPolicy { max_deliveries: 0, ..policy };
        assert!(!Failed.decide_redelivery(u32::MAX, &unlimited, false).is_dead_letter());
    }
}
