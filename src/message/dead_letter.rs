//! The properties that record why and from where a message was dead-lettered.

use super::{Destination, MapBuf, Message, Stamp, TEXT_ENCODING, Value};
use crate::error::Result;

const PREFIX: &str = "JMS_xamq_";
const ORIGINAL_DESTINATION: &str = "JMS_xamq_OriginalDestination";

/// The reason for moving a message to a dead-letter queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeadLetterReason {
    Expired,
    Exhausted,
    Rejected,
}

impl Message {
    /// Returns a copy with no expiration or delay, whose properties record the `source`, the
    /// `delivery_count` and the `reason`.
    pub(crate) fn to_dead_letter(
        &self,
        source: &Destination,
        delivery_count: u32,
        reason: DeadLetterReason,
    ) -> Result<Self> {
        let reason = match reason {
            DeadLetterReason::Expired => "expired",
            DeadLetterReason::Exhausted => "max_deliveries",
            DeadLetterReason::Rejected => "rejected",
        };
        let stamp = self.stamp();
        let dead_letter_properties = [
            ("JMS_xamq_DeadLetterReason", Value::Text(reason)),
            (ORIGINAL_DESTINATION, Value::Text(source.as_str())),
            ("JMS_xamq_OriginalExpiration", Value::Long(stamp.expiration_ms as i64)),
            ("JMS_xamq_Deliveries", Value::Int(delivery_count as i32)),
        ];
        let properties: MapBuf =
            self.list_original_properties().chain(dead_letter_properties).collect();
        let stamp = Stamp { expiration_ms: 0, delivery_time_ms: stamp.timestamp_ms, ..stamp };
        self.with_properties_and_stamp(properties.as_map(), stamp)
    }

    /// For a dead letter, returns its original queue or subscription, and the message without the
    /// dead-letter properties. The expiration is not restored. Returns `None` for other messages.
    pub fn revived(&self) -> Option<(Destination, Self)> {
        let Value::Text(origin) = self.properties().get(ORIGINAL_DESTINATION)? else {
            return None;
        };
        let properties: MapBuf = self.list_original_properties().collect();
        let message = self.with_properties_and_stamp(properties.as_map(), self.stamp());
        origin.parse().ok().zip(message.ok())
    }

    fn list_original_properties(&self) -> impl Iterator<Item = (&str, Value<'_>)> {
        self.properties()
            .iter()
            .filter(|(name, _)| !name.starts_with(PREFIX) || *name == TEXT_ENCODING)
    }
}
