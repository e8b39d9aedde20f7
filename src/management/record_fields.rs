//! The fields of an imported record. A value is accepted in any unambiguous notation, such as `7`,
//! `7.0` or `"7"`, and every error names its field.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::{Range, RangeInclusive};

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::*;

/// A time in March 1973, in milliseconds. Later times in seconds are below this value.
const MIN_TIME_MS: u64 = 100_000_000_000;
/// The times from March 1973 onward, in seconds.
pub const TIMES_IN_SECONDS: Range<u64> = MIN_TIME_MS / 1000..MIN_TIME_MS;
pub const DURATIONS_OR_TIMES_IN_SECONDS: Range<u64> = 1..MIN_TIME_MS;

/// The entries of a JSON object in their original order, including duplicate keys.
pub struct JsonObject<'a, V = &'a RawValue>(Vec<(Key<'a>, V)>);

/// An object key, borrowed from the input unless it contains an escape sequence.
#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a, V: Deserialize<'a>> Deserialize<'a> for JsonObject<'a, V> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(12)))
    }
}

impl<'a, V: Deserialize<'a>> Visitor<'a> for JsonObject<'a, V> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("one JSON object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some(entry) = entries.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

impl<'a> JsonObject<'a> {
    pub fn has_key(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| key.0 == name)
    }

    // Inlined so that each comparison with a constant `name` needs no call.
    #[inline(always)]
    pub fn get_field(&self, name: &'static str) -> Field<'a> {
        let json = self.0.iter().find(|(key, _)| key.0 == name).map(|(_, value)| value.get());
        Field { name, json: json.filter(|json| *json != "null") }
    }

    /// Fails if a key is not in `known_keys` or occurs twice.
    pub fn check_keys(&self, known_keys: &[&str]) -> Result {
        for (index, (Key(name), _)) in self.0.iter().enumerate() {
            let message = if !known_keys.contains(&&**name) {
                format!("unknown field `{name:.40}`, expected one of {}", known_keys.join(", "))
            } else if self.0[..index].iter().any(|(key, _)| key.0 == *name) {
                format!("duplicate field `{name}`, expected it at most once")
            } else {
                continue;
            };
            return Err(Status::BadInput.to_error(message));
        }
        Ok(())
    }
}

/// A named, unparsed value. Each `parse_*` method returns `None` if the field is absent or `null`.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    name: &'static str,
    json: Option<&'a str>,
}

impl<'a> Field<'a> {
    pub fn create_error(self, cause: impl Display) -> OperationError {
        Status::BadInput.to_error(format!("field `{}`: {cause}", self.name))
    }

    fn create_mismatch_error(self, expected: impl Display) -> OperationError {
        self.create_error(format!("expected {expected}, got {:.40}", self.json.unwrap_or("null")))
    }

    pub fn parse_json<T: Deserialize<'a>>(self) -> Result<Option<T>> {
        self.json.map(serde_json::from_str).transpose().map_err(|error| {
            // The parser's position is relative to the field, not to the line, so it is removed.
            let position = format!(" at line {} column {}", error.line(), error.column());
            self.create_error(error.to_string().trim_end_matches(&position))
        })
    }

    /// Parses a string. One without an escape sequence is borrowed, and not scanned again.
    pub fn parse_text(self) -> Result<Option<Cow<'a, str>>> {
        match self.json.and_then(|json| json.strip_prefix('"')?.strip_suffix('"')) {
            Some(text) if !text.contains('\\') => Ok(Some(text.into())),
            _ => self.parse_json(),
        }
    }

    /// Calls `parse` on a string's trimmed contents, or on the JSON text of another value. A blank
    /// string counts as absent.
    pub fn parse_with<T, E: Display>(
        self,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let text = match self.json {
            Some(json) if !json.starts_with('"') => Some(json.into()),
            _ => self.parse_text()?,
        };
        let text = text.as_deref().map(str::trim).filter(|text| !text.is_empty());
        text.map(parse).transpose().map_err(|cause| self.create_error(cause))
    }

    pub fn parse_boolean(self) -> Result<Option<bool>> {
        let result = self.parse_with(|text| parse_boolean(text).ok_or(""));
        result.map_err(|_| self.create_mismatch_error("true or false"))
    }

    pub fn parse_integer(self, range: RangeInclusive<i64>) -> Result<Option<i64>> {
        let (min, max) = (range.start(), range.end());
        self.parse_with(|text| parse_integer(text).filter(|value| range.contains(value)).ok_or(""))
            .map_err(|_| self.create_mismatch_error(format!("an integer from {min} to {max}")))
    }

    /// Parses a time. Rejects the values in `too_small`, and times near `now_ms` in micro- or
    /// nanoseconds.
    pub fn parse_time_ms(self, too_small: Range<u64>, now_ms: u64) -> Result<Option<u64>> {
        let create_error =
            |note: &str| self.create_mismatch_error("milliseconds since 1970").with_note(note);
        // Java, C and the wire protocols represent times as signed integers.
        let result = self.parse_integer(0..=i64::MAX);
        let Some(time) = result.map_err(|_| create_error("not an integer, or out of range"))?
        else {
            return Ok(None);
        };
        let (time, present_ms) = (time as u64, now_ms / 2..now_ms + now_ms / 4);
        let unit = match time {
            _ if too_small.contains(&time) && TIMES_IN_SECONDS.contains(&time) => "seconds",
            _ if too_small.contains(&time) => "a duration",
            _ if present_ms.contains(&(time / 1_000)) => "microseconds",
            _ if present_ms.contains(&(time / 1_000_000)) => "nanoseconds",
            _ => return Ok(Some(time)),
        };
        Err(create_error(&format!("probably {unit}")))
    }

    pub fn parse_map(self) -> Result<Option<MapBuf>> {
        let Some(JsonObject(entries)) = self.parse_json()? else { return Ok(None) };
        let mut map = MapBuf::default();
        for (Key(name), json) in &entries {
            parse_json_value(json, |value| map.push(name, value))
                .map_err(|cause| self.create_error(format!("{}: {cause}", quote_prefix(name))))?;
        }
        Ok(Some(map))
    }

    /// Parses a destination, and trims whitespace around a bare name. After a scheme, whitespace
    /// may be part of the name, so it must be escaped there, as [`DestinationJson`] does.
    pub fn parse_destination(self) -> Result<Option<Destination>> {
        let Some(text) = self.parse_text()?.filter(|text| !text.trim().is_empty()) else {
            return Ok(None);
        };
        let is_exact = text.contains("://") && !text.starts_with(char::is_whitespace);
        let result = if is_exact { text.as_ref() } else { text.trim() }.parse::<Destination>();
        let destination = result.map_err(|cause| self.create_error(cause))?;
        let is_padded = destination.name().trim() != destination.name();
        if is_padded && self.json.is_some_and(|json| json.contains(char::is_whitespace)) {
            return Err(self.create_error(format!(
                "the name in {} starts or ends with whitespace; remove it, \
                 or write each space as \\u0020 to keep it",
                quote_prefix(&text)
            )));
        }
        Ok(Some(destination))
    }

    pub fn parse_required_destination(self) -> Result<Destination> {
        let message = || format!("missing field `{}`, expected a name", self.name);
        self.parse_destination()?.ok_or_else(|| Status::BadInput.to_error(message()))
    }
}

/// Serializes a destination's address so that [`Field::parse_destination`] restores it exactly.
pub struct DestinationJson<'a>(pub &'a str);

impl Serialize for DestinationJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let name = self.0.split_once("://").map_or(self.0, |(_, name)| name);
        if name.trim() == name {
            return serializer.serialize_str(self.0);
        }
        let escape_whitespace = |character: char| match character.is_whitespace() {
            true => format!("\\u{:04x}", u32::from(character)),
            false => character.into(),
        };
        let json = serde_json::json!(self.0).to_string().chars().map(escape_whitespace).collect();
        RawValue::from_string(json).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}
