//! Java's numeric literals, binary numeric promotion and arithmetic.

use std::ops::{Add, Div, Mul, Rem, Sub};

/// Compare two numbers only after [`Number::promote_type`] has given them the same type.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Number {
    /// Parses `literal`; every integer literal is a `long`. The sign is a parameter because the
    /// magnitude of `i64::MIN` does not fit in a `long`.
    pub fn from_literal(literal: &str, is_negative: bool) -> Option<Self> {
        let literal = strip_separators(&literal.to_ascii_lowercase())?;
        let number = if let Some(digits) = literal.strip_prefix("0x") {
            parse_bit_pattern(digits, 16)?
        } else if let Some(digits) = literal.strip_prefix("0b") {
            parse_bit_pattern(digits, 2)?
        } else if let Some(digits) = literal.strip_suffix('f') {
            Self::Float(digits.parse().ok().filter(|x: &f32| x.is_finite())?)
        } else if literal.contains(['.', 'e', 'd']) {
            let digits = literal.strip_suffix('d').unwrap_or(&literal);
            Self::Double(digits.parse().ok().filter(|x: &f64| x.is_finite())?)
        } else if literal.starts_with('0') {
            parse_bit_pattern(&literal, 8)?
        } else {
            let digits = literal.strip_suffix('l').unwrap_or(&literal);
            let magnitude = i128::from(digits.parse::<u64>().ok()?);
            let value = if is_negative { -magnitude } else { magnitude };
            return value.try_into().ok().map(Self::Long);
        };
        Arithmetic::Multiply.compute_result(number, Self::Int(if is_negative { -1 } else { 1 }))
    }

    /// Converts this number to the type of `other`, if that type is wider.
    pub fn promote_type(self, other: Self) -> Self {
        match (self, other) {
            (Self::Int(value), Self::Long(_)) => Self::Long(value.into()),
            (Self::Int(value), Self::Float(_)) => Self::Float(value as f32),
            (Self::Int(value), Self::Double(_)) => Self::Double(value.into()),
            (Self::Long(value), Self::Float(_)) => Self::Float(value as f32),
            (Self::Long(value), Self::Double(_)) => Self::Double(value as f64),
            (Self::Float(value), Self::Double(_)) => Self::Double(value.into()),
            _ => self,
        }
    }
}

impl Arithmetic {
    /// Applies the operator after promotion. Returns `None` for an integer division by zero.
    pub fn compute_result(self, left: Number, right: Number) -> Option<Number> {
        use Number::{Double, Float, Int, Long};
        Some(match (left.promote_type(right), right.promote_type(left)) {
            (Int(left), Int(right)) => {
                Int(self.apply_to_integers(left.into(), right.into())? as i32)
            }
            (Long(left), Long(right)) => Long(self.apply_to_integers(left, right)?),
            (Float(left), Float(right)) => Float(self.apply_to_floats(left, right)),
            (Double(left), Double(right)) => Double(self.apply_to_floats(left, right)),
            _ => unreachable!("promotion gives `left` and `right` the same type"),
        })
    }

    fn apply_to_integers(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => Some(left.wrapping_add(right)),
            Self::Subtract => Some(left.wrapping_sub(right)),
            Self::Multiply => Some(left.wrapping_mul(right)),
            Self::Divide => (right != 0).then(|| left.wrapping_div(right)),
            Self::Remainder => (right != 0).then(|| left.wrapping_rem(right)),
        }
    }

    fn apply_to_floats<T>(self, left: T, right: T) -> T
    where
        T: Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T> + Rem<Output = T>,
    {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => left % right,
        }
    }
}

/// Parses a hexadecimal, octal or binary literal, which specifies all 64 bits including the sign.
fn parse_bit_pattern(digits: &str, radix: u32) -> Option<Number> {
    let digits = digits.strip_suffix('l').unwrap_or(digits);
    let bits = u64::from_str_radix(digits, radix).ok()?;
    Some(Number::Long(bits.cast_signed()))
}

/// Returns `literal` without underscores, or `None` unless each is between digits, as in Java.
fn strip_separators(literal: &str) -> Option<String> {
    let radix = if literal.starts_with("0x") { 16 } else { 10 };
    let is_digit = |character: char| character.is_digit(radix);
    let parts = literal.split('_').filter(|part| !part.is_empty());
    let mut adjacent_parts = parts.clone().zip(parts.clone().skip(1));
    let is_valid =
        adjacent_parts.all(|(left, right)| left.ends_with(is_digit) && right.starts_with(is_digit));
    (is_valid && !literal.ends_with('_')).then(|| parts.collect())
}
