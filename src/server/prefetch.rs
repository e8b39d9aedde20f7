//! The prefetched messages of a consumer, whose delivery tags increase in dispatch order.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use crate::backend::{Credit, DeliveryTag, Disposition};

/// A window is refilled once `1 / REFILL_DIVISOR` of it is free, so that dispatches are batched.
const REFILL_DIVISOR: usize = 8;

/// The deliveries that count against a consumer's prefetch limit.
pub struct CreditWindow {
    pub prefetch_limit: usize,
    /// In ascending order.
    tags: VecDeque<DeliveryTag>,
    /// The number of tags removed since the backend was last granted credit.
    freed_count: usize,
}

impl CreditWindow {
    pub fn new(prefetch_limit: usize) -> Self {
        Self { prefetch_limit, tags: VecDeque::new(), freed_count: 0 }
    }

    pub fn has_credit(&self) -> bool {
        self.tags.len() < self.prefetch_limit
    }

    /// Returns the credit for the backend, at least 1 message, with the consumer's `priority`.
    pub fn grant_credit(&mut self, priority: i8) -> Credit {
        self.freed_count = 0;
        let message_count = self.prefetch_limit.saturating_sub(self.tags.len()).max(1);
        Credit { message_count, priority }
    }

    pub fn insert(&mut self, tag: DeliveryTag) {
        self.tags.push_back(tag);
    }

    /// Removes the tags in `range`, and returns whether the window is due for a refill.
    pub fn remove_range(&mut self, range: RangeInclusive<DeliveryTag>) -> bool {
        let start = self.tags.partition_point(|tag| tag < range.start());
        let end = self.tags.partition_point(|tag| tag <= range.end());
        self.freed_count += self.tags.drain(start..end).len();
        let needs_refill = self.freed_count >= self.prefetch_limit.div_ceil(REFILL_DIVISOR).max(1);
        if needs_refill {
            self.freed_count = 0;
        }
        needs_refill
    }
}

/// Decides which of a closing consumer's prefetched messages reached its application. Only those
/// count towards `max_deliveries`; an uncertain message is only marked as redelivered.
pub struct DeliveryEvidence {
    /// The application received this message, and all earlier ones unless `may_be_reordered`.
    pub last_seen: Option<DeliveryTag>,
    /// The application received no message after this one.
    pub last_possibly_seen: Option<DeliveryTag>,
    /// Whether the client may have sorted its prefetch buffer by priority.
    pub may_be_reordered: bool,
}

impl DeliveryEvidence {
    /// Returns the disposition with which to release the unacknowledged delivery `tag`.
    pub fn classify_delivery(&self, tag: DeliveryTag) -> Disposition {
        match Some(tag) {
            tag if tag == self.last_seen => Disposition::Failed,
            tag if tag < self.last_seen && !self.may_be_reordered => Disposition::Failed,
            tag if tag <= self.last_seen.max(self.last_possibly_seen) => Disposition::PossiblySeen,
            _ => Disposition::Unseen,
        }
    }
}
