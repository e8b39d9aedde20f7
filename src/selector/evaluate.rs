//! Evaluates a compiled selector on one message. In a truth value, `None` is SQL's UNKNOWN.

use std::mem;

use smallvec::SmallVec;

use super::fields::{Fields, Operand};
use super::number::Arithmetic;
use super::program::{Comparison, Instruction, Junction, Polarity, Program};
use crate::message::Message;

pub fn evaluate_program(program: &Program, message: &Message, delivery_count: u32) -> bool {
    let fields = Fields::new(program, message, delivery_count);
    // The top of the stack is in `top`, and the rest in `stack`.
    let (mut top, mut stack) = (Operand::Null, SmallVec::<[Operand<'_>; 8]>::new());
    let mut instructions = program.instructions.iter();
    while let Some(instruction) = instructions.next() {
        let mut pop = || stack.pop().expect("the parser emits each operand before its operator");
        match instruction {
            Instruction::Bool(value) => stack.push(mem::replace(&mut top, Operand::Bool(*value))),
            Instruction::Number(value) => {
                stack.push(mem::replace(&mut top, Operand::Number(*value)))
            }
            Instruction::Text(value) => stack.push(mem::replace(&mut top, Operand::Text(value))),
            Instruction::Field(field) => stack.push(mem::replace(&mut top, fields.get(*field))),
            Instruction::Arithmetic(operator) => top = compute_result(*operator, pop(), top),
            Instruction::Compare(comparison) => {
                top = compare_operands(&fields, *comparison, pop(), top).into()
            }
            Instruction::Between(polarity) => {
                let (low, value) = (pop(), pop());
                top = evaluate_between(&fields, *polarity, value, [low, top]).into()
            }
            Instruction::In(polarity, strings) => {
                top = match_string(&fields, *polarity, top, |text| strings.contains(text)).into()
            }
            Instruction::Like(polarity, pattern) => {
                // Match only the primary id: a pattern could match the random one by chance.
                if let Operand::MessageId = top {
                    top = Operand::Text(fields.get_id());
                }
                top = match_string(&fields, *polarity, top, |text| pattern.matches(text)).into()
            }
            Instruction::IsNull(polarity) => {
                top = Operand::Bool(matches!(top, Operand::Null) == (*polarity == Polarity::Plain))
            }
            Instruction::Not => top = top.to_truth().map(|truth| !truth).into(),
            Instruction::ShortCircuit(junction, target_index) => {
                if top.to_truth() == Some(*junction == Junction::Or) {
                    top = top.to_truth().into();
                    instructions = program.instructions[*target_index..].iter();
                }
            }
            Instruction::Junction(junction) => {
                top = apply_junction(*junction, pop().to_truth(), top.to_truth()).into()
            }
        }
    }
    top.to_truth() == Some(true)
}

impl Operand<'_> {
    fn to_truth(self) -> Option<bool> {
        match self {
            Self::Bool(truth) => Some(truth),
            Self::Null => None,
            _ => Some(false),
        }
    }
}

impl From<Option<bool>> for Operand<'_> {
    fn from(truth: Option<bool>) -> Self {
        truth.map_or(Self::Null, Self::Bool)
    }
}

/// Applies three-valued `junction`: one true operand determines `OR`, and one false operand `AND`.
fn apply_junction(junction: Junction, left: Option<bool>, right: Option<bool>) -> Option<bool> {
    let decisive = Some(junction == Junction::Or);
    if left == decisive || right == decisive { decisive } else { left.and(right) }
}

/// Applies `operator`. A non-numeric operand yields `Opaque`, for which comparisons are false.
fn compute_result<'a>(operator: Arithmetic, left: Operand<'_>, right: Operand<'_>) -> Operand<'a> {
    match (left, right) {
        (Operand::Number(left), Operand::Number(right)) => {
            operator.compute_result(left, right).map_or(Operand::Null, Operand::Number)
        }
        (Operand::Null, _) | (_, Operand::Null) => Operand::Null,
        _ => Operand::Opaque,
    }
}

fn evaluate_between(
    fields: &Fields<'_>,
    polarity: Polarity,
    value: Operand<'_>,
    [low, high]: [Operand<'_>; 2],
) -> Option<bool> {
    let (to_low, junction, to_high) = match polarity {
        Polarity::Plain => (Comparison::GreaterOrEqual, Junction::And, Comparison::LessOrEqual),
        Polarity::Negated => (Comparison::Less, Junction::Or, Comparison::Greater),
    };
    let low_result = compare_operands(fields, to_low, value, low);
    apply_junction(junction, low_result, compare_operands(fields, to_high, value, high))
}

fn match_string(
    fields: &Fields<'_>,
    polarity: Polarity,
    operand: Operand<'_>,
    is_match: impl Fn(&str) -> bool,
) -> Option<bool> {
    match operand {
        Operand::Text(text) => Some(is_match(text) == (polarity == Polarity::Plain)),
        Operand::MessageId => Some(fields.has_id(is_match) == (polarity == Polarity::Plain)),
        Operand::Null => None,
        _ => Some(false),
    }
}

/// Applies `comparison`. Operands of different types are neither equal nor unequal, and only
/// numbers are ordered.
fn compare_operands(
    fields: &Fields<'_>,
    comparison: Comparison,
    left: Operand<'_>,
    right: Operand<'_>,
) -> Option<bool> {
    let equality = |equal: bool| match comparison {
        Comparison::Equal => equal,
        Comparison::NotEqual => !equal,
        _ => false,
    };
    Some(match (left, right) {
        (Operand::Null, _) | (_, Operand::Null) => return None,
        (Operand::Text(left), Operand::Text(right)) => equality(left == right),
        (Operand::MessageId, Operand::Text(text)) | (Operand::Text(text), Operand::MessageId) => {
            equality(fields.has_id(|id| id == text))
        }
        (Operand::MessageId, Operand::MessageId) => equality(true),
        (Operand::Bool(left), Operand::Bool(right)) => equality(left == right),
        (Operand::Number(left), Operand::Number(right)) => {
            let (left, right) = (left.promote_type(right), right.promote_type(left));
            match comparison {
                Comparison::Less => left < right,
                Comparison::LessOrEqual => left <= right,
                Comparison::Greater => left > right,
                Comparison::GreaterOrEqual => left >= right,
                _ => equality(left == right),
            }
        }
        _ => false,
    })
}
