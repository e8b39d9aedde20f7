//! The destination names and message properties to which ActiveMQ gives a meaning.

use super::*;
use crate::error::{Error, ErrorKind, Result, quote_prefix};

/// The group sequence property. A negative value closes the message group.
pub(crate) const GROUP_SEQUENCE: &str = "JMSXGroupSeq";
/// Artemis's property for a delivery time, in milliseconds since the Unix epoch.
pub(crate) const SCHEDULED_DELIVERY: &str = "_AMQ_SCHED_DELIVERY";
const SCHEDULED_PREFIX: &str = "AMQ_SCHEDULED_";
const SCHEDULED_DELAY: &str = "AMQ_SCHEDULED_DELAY";
const DUPLICATE_ID: &str = "_AMQ_DUPL_ID";

const SYSTEM_PREFIX: &str = "ActiveMQ.";
const ADVISORY_PREFIX: &str = "ActiveMQ.Advisory.";
/// The name prefixes of the destinations on which ActiveMQ answers requests, with their features.
const REQUEST_PREFIXES: [(&str, &str); 2] = [
    ("ActiveMQ.Scheduler.Management", "scheduler management"),
    ("ActiveMQ.Statistics.", "statistics plugin"),
];

/// Returns whether `name` has neither destination options nor ActiveMQ's reserved prefix.
pub(super) fn is_plain_name(name: &str) -> bool {
    !name.contains('?') && !has_prefix_ignoring_case(name, SYSTEM_PREFIX)
}

fn has_prefix_ignoring_case(name: &str, prefix: &str) -> bool {
    name.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

impl Destination {
    /// Rejects a send that ActiveMQ would execute as a request, which a store would never answer.
    pub(crate) fn check_send_target(&self) -> Result<()> {
        if self.is_plain() || self.kind() == DestinationKind::Subscription {
            return Ok(());
        }
        match REQUEST_PREFIXES.iter().find(|it| has_prefix_ignoring_case(self.name(), it.0)) {
            Some((_, feature)) => Err(self.create_unsupported_error(feature)),
            None => Ok(()),
        }
    }

    /// Rejects a consumer of messages that ActiveMQ would generate or route and a store does not. A
    /// queue for which `has_messages` returns true is accepted.
    pub(crate) fn check_consumer_source(&self, has_messages: impl FnOnce() -> bool) -> Result<()> {
        let mut levels = self.name().split('.');
        let is_virtual = levels.next() == Some("Consumer") && levels.nth(1) == Some("VirtualTopic");
        match self.kind() {
            DestinationKind::Topic if self.name().starts_with(ADVISORY_PREFIX) => {
                Err(self.create_unsupported_error("advisory messages"))
            }
            DestinationKind::Queue if is_virtual && !has_messages() => {
                Err(self.create_unsupported_error("virtual topics"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn create_unsupported_error(&self, feature: &str) -> Error {
        ErrorKind::Unsupported
            .because(format!("{self:?} needs ActiveMQ's {feature}, which xamq does not support"))
    }
}

impl Map<'_> {
    /// Rejects properties that request duplicate detection from a store.
    pub(crate) fn check_duplicate_id(self) -> Result<()> {
        match self.get(DUPLICATE_ID) {
            None | Some(Value::Null) => Ok(()),
            Some(_) => Err(ErrorKind::Unsupported.because(format!(
                "property {DUPLICATE_ID} needs Artemis's duplicate detection, \
                 which xamq does not support"
            ))),
        }
    }

    /// Returns whether any property may have an ActiveMQ meaning that a send must act on.
    #[inline]
    pub(crate) fn has_conventions(self) -> bool {
        // Fast path: every such name contains an `M`, and most property maps contain none.
        self.as_bytes().contains(&b'M')
            && self.iter_encoded().any(|(name, mut values)| match name.strip_prefix(b"JMSXGroup") {
                Some(b"ID") => !matches!(values.next(), Some(Value::Text(_))),
                Some(b"Seq") => !matches!(values.next(), Some(Value::Int(_))),
                _ => name.starts_with(SCHEDULED_PREFIX.as_bytes()) || name.starts_with(b"_AMQ_"),
            })
    }
}

/// Selects the property conventions that apply to a send.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SendKind {
    /// A new message to a store: all conventions apply.
    New,
    /// A forwarded message to a store: it may carry a duplicate id from another broker.
    Forwarded,
    /// Any message to an ActiveMQ broker, which applies schedules and duplicate ids itself.
    Remote,
}

impl Message {
    /// Validates and converts the properties to which ActiveMQ gives a meaning.
    #[inline]
    pub(crate) fn apply_conventions(self, kind: SendKind) -> Result<Self> {
        if !self.properties().has_conventions() {
            return Ok(self);
        }
        if kind == SendKind::New {
            self.properties().check_duplicate_id()?;
        }
        let message = self.convert_group_properties()?;
        if kind == SendKind::Remote { Ok(message) } else { message.apply_schedule() }
    }

    /// Converts the group id to a string and the group sequence to `int`, as ActiveMQ's clients do.
    fn convert_group_properties(self) -> Result<Self> {
        let mut properties = MapBuf::default();
        for (name, value) in self.properties().iter() {
            match (name, value, parse_integer(value)) {
                (GROUP_ID, Value::Text(_), _) => properties.push(name, value),
                (GROUP_ID, _, Some(id)) => properties.push(name, Value::Text(&id.to_string())),
                (GROUP_SEQUENCE, _, Some(number)) => {
                    properties.push(name, number.try_into().map_or(value, Value::Int));
                }
                _ => properties.push(name, value),
            }
        }
        if properties.as_map() == self.properties() {
            return Ok(self);
        }
        self.with_properties_and_stamp(properties.as_map(), self.stamp())
    }

    /// Converts the scheduling properties to a delivery time, and rejects repeating schedules.
    fn apply_schedule(self) -> Result<Self> {
        let (properties, mut stamp) = (self.properties(), self.stamp());
        for (name, value) in properties.iter() {
            let is_unset =
                matches!(value, Value::Null | Value::Text("")) || parse_integer(value) == Some(0);
            if name.starts_with(SCHEDULED_PREFIX) && name != SCHEDULED_DELAY && !is_unset {
                let name = quote_prefix(name);
                return Err(ErrorKind::Unsupported.because(format!(
                    "property {name} is not supported: of ActiveMQ's scheduling properties, \
                     xamq supports only {SCHEDULED_DELAY}"
                )));
            }
        }
        if let Some(time_ms) = read_milliseconds(properties, SCHEDULED_DELIVERY)? {
            stamp.delivery_time_ms = stamp.delivery_time_ms.max(time_ms);
        }
        match read_milliseconds(properties, SCHEDULED_DELAY)? {
            None if stamp == self.stamp() => Ok(self),
            None => self.with_properties_and_stamp(properties, stamp),
            Some(delay_ms) => {
                // Remove the property, so that forwarding the message does not delay it again.
                let rest: MapBuf = properties.iter().filter(|it| it.0 != SCHEDULED_DELAY).collect();
                self.with_properties_and_stamp(rest.as_map(), add_delay(stamp, delay_ms))
            }
        }
    }
}

/// Returns `stamp` delayed by `delay_ms`. As in ActiveMQ's scheduler, the time to live starts at
/// the delivery time.
fn add_delay(stamp: Stamp, delay_ms: u64) -> Stamp {
    let add = |time_ms: u64, duration_ms| time_ms.saturating_add(duration_ms).min(i64::MAX as u64);
    let delivery_time_ms = add(get_wall_clock_ms(), delay_ms).max(stamp.delivery_time_ms);
    let expiration_ms = match stamp.expiration_ms.saturating_sub(stamp.timestamp_ms) {
        time_to_live_ms @ 1.. if stamp.timestamp_ms > 0 => add(delivery_time_ms, time_to_live_ms),
        _ => stamp.expiration_ms,
    };
    Stamp { delivery_time_ms, expiration_ms, ..stamp }
}

fn read_milliseconds(properties: Map<'_>, name: &str) -> Result<Option<u64>> {
    let Some(value) = properties.get(name).filter(|value| *value != Value::Null) else {
        return Ok(None);
    };
    let number = parse_integer(value).and_then(|number| number.try_into().ok());
    number.map(Some).ok_or_else(|| {
        let message = format!("property {name} must be an integer number of milliseconds >= 0");
        ErrorKind::InvalidArgument.because(message)
    })
}

fn parse_integer(value: Value<'_>) -> Option<i64> {
    match value {
        Value::Byte(number) => Some(number.into()),
        Value::Short(number) => Some(number.into()),
        Value::Int(number) => Some(number.into()),
        Value::Long(number) => Some(number),
        Value::Text(digits) => digits.parse().ok(),
        _ => None,
    }
}
