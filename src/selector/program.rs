//! A compiled selector: instructions in postfix order. It is flat, so neither evaluating nor
//! dropping it recurses, however deeply the selector nests.

use foldhash::{HashMap, HashSet};

use super::like::Pattern;
use super::number::{Arithmetic, Number};
use crate::message::GROUP_SEQUENCE;

#[derive(Debug, Default)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    /// The distinct property names, indexed by [`Field::Property`].
    pub property_names: Vec<Box<str>>,
    /// The inverse of `property_names`.
    pub property_indexes: HashMap<Box<str>, usize>,
}

/// A stack machine instruction, which pops its operands and pushes its result.
#[derive(Debug)]
pub enum Instruction {
    Bool(bool),
    Number(Number),
    Text(Box<str>),
    Field(Field),
    Arithmetic(Arithmetic),
    Compare(Comparison),
    /// Pops the value and its two bounds. `NOT BETWEEN` differs from `Not` of `BETWEEN`: both forms
    /// are false for operands of different types.
    Between(Polarity),
    In(Polarity, Box<HashSet<Box<str>>>),
    Like(Polarity, Box<Pattern>),
    IsNull(Polarity),
    Not,
    /// Jumps to the given index if the left operand of the junction determines its result.
    ShortCircuit(Junction, usize),
    Junction(Junction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Junction {
    And,
    Or,
}

/// Whether a predicate was written with `NOT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Polarity {
    Plain,
    Negated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// The header or property that an identifier refers to.
#[derive(Clone, Copy, Debug)]
pub enum Field {
    CorrelationId,
    DeliveryCount,
    DeliveryMode,
    DeliveryTime,
    Destination,
    Expiration,
    GroupSequence,
    MessageId,
    Priority,
    Redelivered,
    ReplyTo,
    Timestamp,
    Type,
    /// An index into [`Program::property_names`].
    Property(usize),
}

impl Program {
    /// Returns how many times an evaluation may scan the headers and properties of a message.
    pub fn count_scans(&self) -> u64 {
        let scan_counts = self.instructions.iter().map(|instruction| match instruction {
            // One scan covers both the lookup of a field and the comparison of its value.
            Instruction::Field(_) => 1,
            Instruction::Like(_, pattern) => pattern.get_max_scan_count(),
            _ => 0,
        });
        scan_counts.sum()
    }

    /// Returns the header called `name`. Any other `name` is registered and returned as a property.
    pub fn resolve_field(&mut self, name: &str) -> Field {
        match name {
            "JMSCorrelationID" => Field::CorrelationId,
            "JMSDeliveryMode" => Field::DeliveryMode,
            "JMSDeliveryTime" => Field::DeliveryTime,
            "JMSDestination" => Field::Destination,
            "JMSExpiration" => Field::Expiration,
            "JMSMessageID" => Field::MessageId,
            "JMSPriority" => Field::Priority,
            "JMSRedelivered" => Field::Redelivered,
            "JMSReplyTo" => Field::ReplyTo,
            "JMSTimestamp" => Field::Timestamp,
            "JMSType" => Field::Type,
            "JMSXDeliveryCount" => Field::DeliveryCount,
            GROUP_SEQUENCE => Field::GroupSequence,
            _ => Field::Property(*self.property_indexes.entry(name.into()).or_insert_with(|| {
                self.property_names.push(name.into());
                self.property_names.len() - 1
            })),
        }
    }
}
