//! Message filtering: JMS selectors, and wildcards in topic names.

mod evaluate;
mod fields;
mod lexer;
mod like;
mod number;
mod parser;
mod program;
#[cfg(test)]
mod tests;
mod wildcard;

use self::program::Program;
pub use self::wildcard::*;
use crate::error::{ErrorKind, Result};
use crate::limits::SELECTOR_BYTES;
use crate::message::Message;

/// Identifiers that ActiveMQ's broker computes from state that xamq does not keep.
const UNSUPPORTED_IDENTIFIERS: [&str; 5] = [
    "JMSActiveMQBrokerInTime",
    "JMSActiveMQBrokerOutTime",
    "JMSActiveMQBrokerPath",
    "JMSXGroupFirstForConsumer",
    "JMSXProducerTXID",
];

/// The cost of one instruction. The unit of cost is the inspection of one byte, which takes a few
/// nanoseconds at most.
const INSTRUCTION_COST: u64 = 4;

#[derive(Debug)]
pub struct Selector {
    text: Box<str>,
    program: Program,
    /// The maximum number of times that an evaluation scans a message's headers and properties.
    scan_count: u64,
}

impl Selector {
    /// Parses `text`. Returns `None` if it is blank, which selects every message.
    pub fn parse(text: &str) -> Result<Option<Self>> {
        if text.len() > SELECTOR_BYTES {
            let size = text.len();
            let message = format!("the selector has {size} bytes; the limit is {SELECTOR_BYTES}");
            return Err(ErrorKind::InvalidSelector.because(message));
        }
        if text.trim().is_empty() {
            return Ok(None);
        }
        let program = parser::parse(text)?;
        Ok(Some(Self { text: text.into(), scan_count: program.count_scans(), program }))
    }

    /// Parses `text` for a new consumer or browser of an xamq store. Unlike [`Selector::parse`], it
    /// rejects the identifiers that only an ActiveMQ broker can evaluate.
    pub fn parse_supported(text: &str) -> Result<Option<Self>> {
        let Some(selector) = Self::parse(text)? else { return Ok(None) };
        let is_used = |name: &&str| selector.program.property_indexes.contains_key(*name);
        match UNSUPPORTED_IDENTIFIERS.into_iter().find(is_used) {
            Some(name) => Err(ErrorKind::InvalidSelector.because(format!(
                "the selector uses {name}, an ActiveMQ header that xamq does not record"
            ))),
            None => Ok(Some(selector)),
        }
    }

    /// Returns whether the selector is true, rather than false or unknown, for `message` with
    /// `JMSXDeliveryCount` equal to `delivery_count`.
    pub fn matches(&self, message: &Message, delivery_count: u32) -> bool {
        evaluate::evaluate_program(&self.program, message, delivery_count)
    }

    /// Returns an upper bound on the cost of [`Selector::matches`] for `message`, so that the
    /// caller can run an expensive evaluation without holding its lock.
    pub fn estimate_cost(&self, message: &Message) -> u64 {
        let fixed_cost = self.program.instructions.len() as u64 * INSTRUCTION_COST;
        fixed_cost + self.scan_count * estimate_scan_cost(message)
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

/// Returns the cost of one scan of the headers and properties of `message`.
pub fn estimate_scan_cost(message: &Message) -> u64 {
    (message.as_bytes().len() - message.body().len()) as u64
}
