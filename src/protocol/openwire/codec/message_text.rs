//! The strings of one message, and the property that records those that were not valid Unicode.
//!
//! A stored text is UTF-8, so Latin-1 bytes and unpaired surrogates are stored as the nearest
//! readable text. The property [`TEXT_ENCODING`] then lists `KEY=ENCODING` for each such text, from
//! which the original bytes are restored for an OpenWire client. The key is a checksum
//! of the text and its location, so an entry no longer applies once the text is changed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Deref;

use super::text::{SourceEncoding, TextDialect, TextRole, decode_text, encode_text};
use crate::message::{Map, TEXT_ENCODING, Value};

const LATIN_1: &str = "latin1";
const LITERAL_ID: &str = "literal";

/// A string header of a message, with the encoding that its sender used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HeaderText {
    pub(super) text: String,
    pub(super) source: SourceEncoding,
}

impl From<&str> for HeaderText {
    fn from(text: &str) -> Self {
        Self { text: text.into(), source: SourceEncoding::Unicode }
    }
}

impl Deref for HeaderText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

/// The position of a string within its message.
#[derive(Clone, Copy)]
pub(super) enum Location<'a> {
    Header(&'a str),
    Body,
    StreamValue(usize),
    Name(MapKind),
    Value(MapKind, &'a str),
}

#[derive(Clone, Copy)]
pub(super) enum MapKind {
    Properties,
    Body,
}

impl Location<'_> {
    fn get_role(self) -> TextRole {
        match self {
            Self::Header(_) | Self::Name(_) => TextRole::Name,
            Self::Body | Self::StreamValue(_) => TextRole::Body,
            Self::Value(..) => TextRole::MapValue,
        }
    }

    /// Computes the key of `text` at this location. Keys are persisted, so they must not change.
    fn compute_key(self, text: &str) -> u64 {
        let label = match self {
            Self::Header(name) => format!("header {name}"),
            Self::Body => "body".into(),
            Self::StreamValue(index) => format!("stream {index}"),
            Self::Name(MapKind::Properties) => "property".into(),
            Self::Name(MapKind::Body) => "map".into(),
            Self::Value(MapKind::Properties, name) => format!("property {name}"),
            Self::Value(MapKind::Body, name) => format!("map {name}"),
        };
        let checksum = |text: &str| u64::from(crc_fast::crc32_iscsi(text.as_bytes()));
        checksum(&label) << 32 | checksum(text)
    }
}

/// Decodes or encodes the strings of one message for one peer.
#[derive(Default)]
pub(super) struct TextCodec {
    dialect: TextDialect,
    sources: BTreeMap<u64, SourceEncoding>,
}

impl TextCodec {
    pub fn from_sender(dialect: TextDialect) -> Self {
        Self { dialect, sources: BTreeMap::new() }
    }

    /// Reads the encodings from [`TEXT_ENCODING`] in `properties`, and skips malformed entries.
    pub fn from_properties(dialect: TextDialect, properties: Map<'_>) -> Self {
        let sources = match properties.get(TEXT_ENCODING) {
            Some(Value::Text(list)) => list.split(' ').filter_map(parse_entry).collect(),
            _ => BTreeMap::new(),
        };
        Self { dialect, sources }
    }

    pub fn decode<'a>(&mut self, bytes: &'a [u8], location: Location<'_>) -> Cow<'a, str> {
        let (text, source) = decode_text(bytes, location.get_role(), self.dialect);
        self.record_source(&text, location, &source);
        text
    }

    pub fn record_source(&mut self, text: &str, location: Location<'_>, source: &SourceEncoding) {
        if *source != SourceEncoding::Unicode {
            self.sources.insert(location.compute_key(text), source.clone());
        }
    }

    pub fn encode<'a>(&self, text: &'a str, location: Location<'_>) -> Cow<'a, [u8]> {
        encode_text(text, self.get_source(text, location), location.get_role(), self.dialect)
    }

    pub fn create_header(&self, name: &str, text: &str) -> HeaderText {
        let source = self.get_source(text, Location::Header(name)).clone();
        HeaderText { text: text.into(), source }
    }

    fn get_source(&self, text: &str, location: Location<'_>) -> &SourceEncoding {
        let source = match self.sources.is_empty() {
            true => None,
            false => self.sources.get(&location.compute_key(text)),
        };
        source.unwrap_or(&SourceEncoding::Unicode)
    }

    /// Returns the value of [`TEXT_ENCODING`], if the decoded strings need one.
    pub fn format_property(&self) -> Option<String> {
        let entries = self.sources.iter().map(|(key, source)| format_entry(*key, source));
        (!self.sources.is_empty()).then(|| Vec::from_iter(entries).join(" "))
    }
}

fn format_entry(key: u64, source: &SourceEncoding) -> String {
    let encoding = match source {
        SourceEncoding::Unicode => String::new(),
        SourceEncoding::Latin1 => LATIN_1.into(),
        SourceEncoding::LiteralId => LITERAL_ID.into(),
        SourceEncoding::Surrogates(units) => {
            Vec::from_iter(units.iter().map(|unit| format!("{unit:x}"))).join(",")
        }
    };
    format!("{key:x}={encoding}")
}

fn parse_entry(entry: &str) -> Option<(u64, SourceEncoding)> {
    let (key, encoding) = entry.split_once('=')?;
    let parse_unit = |digits| {
        let unit = u16::from_str_radix(digits, 16).ok();
        unit.filter(|unit| matches!(unit, 0xd800..0xe000 | 0xfffd))
    };
    let source = match encoding {
        LATIN_1 => SourceEncoding::Latin1,
        LITERAL_ID => SourceEncoding::LiteralId,
        units => {
            SourceEncoding::Surrogates(units.split(',').map(parse_unit).collect::<Option<_>>()?)
        }
    };
    Some((u64::from_str_radix(key, 16).ok()?, source))
}
