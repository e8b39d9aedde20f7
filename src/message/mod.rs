//! The data types that all layers share: messages, property values and destinations.

pub(crate) mod codec;
mod conventions;
mod dead_letter;
mod destination;
mod destination_options;
mod draft;
mod encoded;
#[cfg(test)]
mod tests;
mod value;

pub(crate) use conventions::{GROUP_SEQUENCE, SCHEDULED_DELIVERY, SendKind};
pub(crate) use dead_letter::DeadLetterReason;
pub(crate) use destination::check_name;
pub use destination::{Destination, DestinationKind};
pub(crate) use draft::get_wall_clock_ms;
pub use draft::{BodyKind, Draft, MessageId, Stamp};
pub use encoded::Message;
pub use value::{Map, MapBuf, Value, Values};

/// The name of the string property that assigns related messages to one consumer.
pub const GROUP_ID: &str = "JMSXGroupID";
/// The name of the string property that records how an OpenWire client encoded invalid Unicode.
pub(crate) const TEXT_ENCODING: &str = "JMS_xamq_TextEncoding";
