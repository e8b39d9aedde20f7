//! Typed values as JSON. Text, booleans, null, longs and finite doubles are plain JSON values;
//! every other value is an object that names its type, such as `{"int": 5}`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use crate::error::quote_prefix;
use crate::message::{Map, Value};

const TYPE_NAMES: &str = "text, boolean, byte, short, int, long, float, double, char or bytes";

/// Parses `text`, allowing surrounding whitespace, and an exact fraction or exponent.
pub fn parse_integer<T: TryFrom<i64>>(text: &str) -> Option<T> {
    /// A double represents every integer below this value exactly.
    const MAX_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let text = text.trim();
    let integer = text.parse().ok().or_else(|| {
        // In locales where the point is the thousands separator, 1.000 means 1000.
        let is_ambiguous = text.split_once('.').is_some_and(|(_, fraction)| fraction == "000");
        let number = text.parse::<f64>().ok().filter(|_| !is_ambiguous)?;
        (number.fract() == 0.0 && number.abs() < MAX_EXACT).then_some(number as i64)
    });
    integer?.try_into().ok()
}

/// Parses `true`, `false`, `1` or `0`, ignoring case and surrounding whitespace.
pub fn parse_boolean(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

/// Parses `text` as the type `type_name`, and passes the value to `consume`.
pub fn parse_value(type_name: &str, text: &str, consume: impl FnOnce(Value)) -> Result<(), String> {
    let bytes;
    let value = match type_name {
        "text" => Some(Value::Text(text)),
        "boolean" => parse_boolean(text).map(Value::Bool),
        "byte" => parse_integer(text).map(Value::Byte),
        "short" => parse_integer(text).map(Value::Short),
        "int" => parse_integer(text).map(Value::Int),
        "long" => parse_integer(text).map(Value::Long),
        "float" => text.trim().parse().ok().map(Value::Float),
        "double" => text.trim().parse().ok().map(Value::Double),
        "char" => parse_integer(text).map(Value::Char),
        "bytes" => {
            bytes = decode_base64(text)?;
            Some(Value::Bytes(&bytes))
        }
        _ => {
            return Err(format!("unknown type {}, expected {TYPE_NAMES}", quote_prefix(type_name)));
        }
    };
    // The error omits `text`, which is message content.
    value.map(consume).ok_or_else(|| format!("the value does not fit the type {type_name}"))
}

/// Parses the output of [`ValueJson`], and passes the value to `consume`.
pub fn parse_json_value(json: &Json, consume: impl FnOnce(Value)) -> Result<(), String> {
    let typed_entry =
        json.as_object().filter(|object| object.len() == 1).and_then(|object| object.iter().next());
    match (json, typed_entry) {
        (Json::Null, _) => consume(Value::Null),
        (Json::Bool(value), _) => consume(Value::Bool(*value)),
        (Json::String(text), _) => consume(Value::Text(text)),
        (Json::Number(number), _) => {
            let type_name = if number.is_f64() { "double" } else { "long" };
            parse_value(type_name, &number.to_string(), consume)?;
        }
        (_, Some((type_name, Json::String(text)))) => parse_value(type_name, text, consume)?,
        (_, Some((type_name, other))) => parse_value(type_name, &other.to_string(), consume)?,
        _ => return Err(r#"expected a scalar or a typed value such as {"int": 5}"#.into()),
    }
    Ok(())
}

pub fn encode_base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub fn decode_base64(text: &str) -> Result<Vec<u8>, String> {
    // The decoder's error quotes a byte of `text`, which is message content.
    BASE64_STANDARD.decode(text.trim()).map_err(|_| "expected padded standard base64".into())
}

pub struct ValueJson<'a>(pub Value<'a>);

impl Serialize for ValueJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(value) => serializer.serialize_bool(value),
            Value::Text(text) => serializer.serialize_str(text),
            Value::Long(value) => serializer.serialize_i64(value),
            Value::Double(value) if value.is_finite() => serializer.serialize_f64(value),
            Value::Double(value) => serializer.collect_map([("double", value.to_string())]),
            Value::Float(value) if value.is_finite() => serializer.collect_map([("float", value)]),
            Value::Float(value) => serializer.collect_map([("float", value.to_string())]),
            Value::Byte(value) => serializer.collect_map([("byte", value)]),
            Value::Short(value) => serializer.collect_map([("short", value)]),
            Value::Int(value) => serializer.collect_map([("int", value)]),
            Value::Char(value) => serializer.collect_map([("char", value)]),
            Value::Bytes(bytes) => serializer.collect_map([("bytes", encode_base64(bytes))]),
        }
    }
}

/// Serializes a map as a JSON object with the entries in their original order.
pub struct MapJson<'a>(pub Map<'a>);

impl Serialize for MapJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, ValueJson(value))))
    }
}
