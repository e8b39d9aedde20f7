//! The OpenWire forms of xamq's message ids.
//!
//! The C++ and .NET clients, and every peer on OpenWire 9, ignore the text of a [`WireMessageId`]
//! and display a *computed id*: `CONNECTION:SESSION:PRODUCER:SEQUENCE`. So the fields are chosen
//! such that the original id can be restored from a computed id that a peer sends back.
//!
//! | Form | Connection | Session | Producer | Sequence |
//! |---|---|---|---|---|
//! | Split | The id without its low bits | Any | 0 | The low bits |
//! | Wrapped | The whole id | Any | [`WRAPPED_PRODUCER`] | 0 |

use std::borrow::Cow;

use crc_fast::{CrcAlgorithm, checksum};

use super::{ProducerId, WireMessageId};
use crate::message::{Message, MessageId};

/// ActiveMQ's duplicate detection keeps a window of 2,048 sequence numbers per producer.
const SEQUENCE_BITS: u32 = 10;
const WRAPPED_PRODUCER: i64 = i32::from_be_bytes(*b"xamq") as i64;
/// The high 32 bits of every id that [`derive_id`] returns.
const DERIVED_ID_PREFIX: u128 = 0xffff_ffff;
const CORRELATION_ID: &str = "JMSCorrelationID";
const MESSAGE_ID: &str = "JMSMessageID";

impl WireMessageId {
    /// Returns a wire id that displays as the id of `message`, and is the same on every delivery.
    pub(super) fn from_message(message: &Message) -> Self {
        let id = message.stamp().id;
        match message.foreign_id() {
            None => Self::new_split(id),
            Some(text) => Self::from_computed_id(text).unwrap_or_else(|| Self {
                text: Some(text.into()),
                ..Self::new_wrapped(text, (id.0 as u64 >> 1) as i64)
            }),
        }
    }

    /// Returns the split form of `id` with session 0. Consecutive ids share a producer.
    pub(crate) fn new_split(id: MessageId) -> Self {
        Self {
            text: Some(id.to_string()),
            producer_id: ProducerId {
                connection_id: MessageId(id.0 >> SEQUENCE_BITS).to_string().into(),
                ..ProducerId::default()
            },
            producer_sequence: (id.0 % (1 << SEQUENCE_BITS)) as i64,
            broker_sequence: 0,
        }
    }

    /// Returns the wrapped form, which can represent any `id`.
    pub(crate) fn new_wrapped(id: &str, session: i64) -> Self {
        let producer_id = ProducerId { connection_id: id.into(), session, value: WRAPPED_PRODUCER };
        Self { producer_id, ..Self::default() }
    }

    fn from_computed_id(text: &str) -> Option<Self> {
        let (connection_id, [session, value, producer_sequence]) = parse_computed_id(text)?;
        let producer_id = ProducerId { connection_id: connection_id.into(), value, session };
        Some(Self { producer_id, producer_sequence, ..Self::default() })
    }
}

/// Splits `text` into its connection and three numbers, which must be in canonical decimal form.
fn parse_computed_id(text: &str) -> Option<(&str, [i64; 3])> {
    let mut parts = text.rsplitn(4, ':');
    let mut parse_number = || {
        let digits = parts.next()?;
        let is_plain = digits == "0" || digits.starts_with(|first| matches!(first, '1'..='9'));
        digits.parse().ok().filter(|_| is_plain)
    };
    let (sequence, producer, session) = (parse_number()?, parse_number()?, parse_number()?);
    Some((parts.next()?, [session, producer, sequence]))
}

/// Parses `text` if it has exactly the format of an id that xamq generates.
pub(crate) fn parse_own_id(text: &str) -> Option<MessageId> {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    let digits = text.strip_prefix("ID:").filter(|digits| digits.len() == 32)?;
    digits.bytes().all(is_digit).then(|| text.parse().ok())?
}

/// Returns the original id if `text` is a split or wrapped form, or else `text`.
pub(super) fn restore_id(text: &str) -> Cow<'_, str> {
    match parse_computed_id(text) {
        Some((id, [_, WRAPPED_PRODUCER, 0])) => id.into(),
        Some((high_bits, [_, 0, sequence]))
            if let Some(MessageId(high_bits)) = parse_own_id(high_bits)
                && high_bits.leading_zeros() >= SEQUENCE_BITS
                && sequence < 1 << SEQUENCE_BITS =>
        {
            MessageId(high_bits << SEQUENCE_BITS | sequence as u128).to_string().into()
        }
        _ => text.into(),
    }
}

/// Returns the computed id that a client displays for the stored message `id`.
pub(super) fn compute_id(id: MessageId) -> String {
    WireMessageId { text: None, ..WireMessageId::new_split(id) }.to_string()
}

/// Derives a deterministic xamq id from the `foreign_id` of a broker's message.
pub(super) fn derive_id(foreign_id: &str) -> MessageId {
    let hash = |algorithm| u128::from(checksum(algorithm, foreign_id.as_bytes()));
    let (high_bits, low_bits) = (hash(CrcAlgorithm::Crc32Iscsi), hash(CrcAlgorithm::Crc64Nvme));
    MessageId(DERIVED_ID_PREFIX << 96 | high_bits << 64 | low_bits)
}

/// Finds a literal from [`derive_id`] in a `selector` on `JMSMessageID`. No broker has such an id.
pub(crate) fn find_derived_selector_id(selector: &str) -> Option<MessageId> {
    let mut ids = selector.split('\'').skip(1).step_by(2).filter_map(parse_own_id);
    ids.find(|id| id.0 >> 96 == DERIVED_ID_PREFIX).filter(|_| selector.contains(MESSAGE_ID))
}

/// Extends each `JMSMessageID` comparison in `selector` to match the wrapped form, which Artemis
/// stores for the messages that xamq sent.
pub(crate) fn add_wrapped_selector_ids(selector: &str) -> String {
    rewrite_comparisons(selector, MESSAGE_ID, |id| {
        let pattern = id.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        Some(format!(
            "({MESSAGE_ID} = '{id}' \
             OR {MESSAGE_ID} LIKE '{pattern}:%:{WRAPPED_PRODUCER}:0' ESCAPE '!')"
        ))
    })
}

/// Replaces the computed ids in `selector` with the original ids, which a store holds.
pub fn restore_selector_ids(selector: &str) -> String {
    let restore = |selector: &str, header| {
        rewrite_comparisons(selector, header, |literal| {
            let id = restore_id(literal);
            (id != literal).then(|| format!("{header} = '{id}'"))
        })
    };
    restore(&restore(selector, CORRELATION_ID), MESSAGE_ID)
}

/// Extends each `JMSCorrelationID` comparison with an xamq id in `selector` to match the computed
/// forms, because an ActiveMQ broker stores the correlation id as the replier sent it.
pub(crate) fn add_computed_selector_ids(selector: &str) -> String {
    rewrite_comparisons(selector, CORRELATION_ID, |id| {
        let split = WireMessageId::new_split(parse_own_id(id)?);
        let (high_bits, sequence) = (split.producer_id.connection_id, split.producer_sequence);
        Some(format!(
            "({CORRELATION_ID} = '{id}' OR {CORRELATION_ID} LIKE '{high_bits}:%:0:{sequence}' \
             OR {CORRELATION_ID} LIKE '{id}:%:{WRAPPED_PRODUCER}:0')"
        ))
    })
}

/// Replaces each `header = 'LITERAL'` for whose literal `rewrite` returns a condition.
fn rewrite_comparisons(
    selector: &str,
    header: &str,
    rewrite: impl Fn(&str) -> Option<String>,
) -> String {
    let is_identifier_part = |last: char| last.is_alphanumeric() || matches!(last, '_' | '$');
    let (mut rewritten, mut rest) = (String::new(), selector);
    while let Some((code, tail)) = rest.split_once('\'')
        && let Some((literal, tail)) = tail.split_once('\'')
    {
        let before_header = (code.trim_end().strip_suffix('='))
            .and_then(|operand| operand.trim_end().strip_suffix(header))
            .filter(|before| !before.ends_with(is_identifier_part) && !tail.starts_with('\''));
        match before_header.and_then(|before| Some((before, rewrite(literal)?))) {
            Some((before, condition)) => rewritten.extend([before, &condition]),
            None => rewritten.extend([code, "'", literal, "'"]),
        }
        rest = tail;
    }
    rewritten + rest
}
