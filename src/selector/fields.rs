//! Resolves a selector's identifiers to the headers and properties of one message.

use std::cell::OnceCell;
use std::io::Write;

use super::number::Number;
use super::program::{Field, Program};
use crate::message::{GROUP_SEQUENCE, Message, Value};

/// Up to this many distinct properties are each looked up on first use. If a selector names more,
/// one pass over the message finds them all.
const LAZY_PROPERTY_COUNT: usize = 8;
const ID_PREFIX: &str = "ID:";
const ID_TEXT_BYTES: usize = ID_PREFIX.len() + 32;

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    Null,
    Bool(bool),
    Number(Number),
    Text(&'a str),
    /// `JMSMessageID`, which equals every id that [`Fields::has_id`] tests.
    MessageId,
    /// A value of a type that selectors cannot compare.
    Opaque,
}

pub struct Fields<'a> {
    program: &'a Program,
    message: &'a Message,
    delivery_count: u32,
    own_id: OnceCell<[u8; ID_TEXT_BYTES]>,
    lazy_properties: [OnceCell<Operand<'a>>; LAZY_PROPERTY_COUNT],
    all_properties: OnceCell<Vec<Operand<'a>>>,
}

impl<'a> Fields<'a> {
    pub fn new(program: &'a Program, message: &'a Message, delivery_count: u32) -> Self {
        let (own_id, lazy_properties, all_properties) = Default::default();
        Self { program, message, delivery_count, own_id, lazy_properties, all_properties }
    }

    pub fn get(&self, field: Field) -> Operand<'a> {
        let message = self.message;
        let from_time = |time_ms: u64| Operand::Number(Number::Long(time_ms.cast_signed()));
        let from_text = |text: Option<&'a str>| text.map_or(Operand::Null, Operand::Text);
        match field {
            Field::Property(index) => self.get_property(index),
            Field::CorrelationId => from_text(message.correlation_id()),
            Field::DeliveryCount => {
                Operand::Number(Number::Int(self.delivery_count.try_into().unwrap_or(i32::MAX)))
            }
            Field::DeliveryMode if message.is_persistent() => Operand::Text("PERSISTENT"),
            Field::DeliveryMode => Operand::Text("NON_PERSISTENT"),
            Field::DeliveryTime => from_time(message.stamp().delivery_time_ms),
            Field::Destination => Operand::Text(message.destination()),
            Field::Expiration => from_time(message.stamp().expiration_ms),
            Field::GroupSequence => {
                // Every OpenWire message has this field, and its conversion omits the value 0.
                let default = message.foreign_id().map(|_| Value::Int(0));
                message.properties().get(GROUP_SEQUENCE).or(default).into()
            }
            Field::MessageId => Operand::MessageId,
            Field::Priority => Operand::Number(Number::Int(message.priority().into())),
            Field::Redelivered => Operand::Bool(self.delivery_count > 1),
            Field::ReplyTo => from_text(message.reply_to()),
            Field::Timestamp => from_time(message.stamp().timestamp_ms),
            Field::Type => from_text(message.message_type()),
        }
    }

    fn get_property(&self, index: usize) -> Operand<'a> {
        let (names, message) = (&self.program.property_names, self.message);
        if names.len() <= LAZY_PROPERTY_COUNT {
            let look_up = || message.properties().get(&names[index]).into();
            return *self.lazy_properties[index].get_or_init(look_up);
        }
        self.all_properties.get_or_init(|| {
            let mut operands = vec![Operand::Null; names.len()];
            for (name, value) in message.properties().iter() {
                if let Some(&index) = self.program.property_indexes.get(name) {
                    operands[index] = Some(value).into();
                }
            }
            operands
        })[index]
    }

    /// Returns the same string as [`Message::id`], without allocating.
    pub fn get_id(&self) -> &str {
        self.message.foreign_id().unwrap_or_else(|| self.get_own_id())
    }

    /// Returns whether `is_match` accepts any id of the message: xamq's own id, the foreign id, or
    /// the foreign id with the `ID:` prefix that ActiveMQ's client adds if it is missing.
    pub fn has_id(&self, is_match: impl Fn(&str) -> bool) -> bool {
        let matches_foreign_id = |id: &str| {
            is_match(id) || !id.starts_with(ID_PREFIX) && is_match(&[ID_PREFIX, id].concat())
        };
        self.message.foreign_id().is_some_and(matches_foreign_id) || is_match(self.get_own_id())
    }

    fn get_own_id(&self) -> &str {
        let text = self.own_id.get_or_init(|| {
            let mut text = [0; ID_TEXT_BYTES];
            write!(&mut text[..], "{}", self.message.stamp().id)
                .expect("a formatted id has ID_TEXT_BYTES bytes");
            text
        });
        str::from_utf8(text).expect("an id is ASCII")
    }
}

impl<'a> From<Option<Value<'a>>> for Operand<'a> {
    fn from(property: Option<Value<'a>>) -> Self {
        match property.unwrap_or(Value::Null) {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(value),
            Value::Byte(value) => Self::Number(Number::Int(value.into())),
            Value::Short(value) => Self::Number(Number::Int(value.into())),
            Value::Int(value) => Self::Number(Number::Int(value)),
            Value::Long(value) => Self::Number(Number::Long(value)),
            Value::Float(value) => Self::Number(Number::Float(value)),
            Value::Double(value) => Self::Number(Number::Double(value)),
            Value::Text(value) => Self::Text(value),
            Value::Char(_) | Value::Bytes(_) => Self::Opaque,
        }
    }
}
