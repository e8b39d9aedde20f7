//! The options in a handshake, and the negotiation of the wire format.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::message_text::{MapKind, TextCodec};
use super::{MAX_FRAME_BYTES, TextDialect, WireFormatInfo, primitives};
use crate::error::{ErrorKind, Result};
use crate::message::{Map, Value};

const MAGIC: u64 = u64::from_be_bytes(*b"ActiveMQ");
const PROVIDER_NAME: &str = "xamq";
/// The misspelling is part of the protocol.
const INITIAL_DELAY_KEY: &str = "MaxInactivityDurationInitalDelay";
const VERSIONS: RangeInclusive<i32> = 9..=12;
/// The cache size that ActiveMQ uses when a peer enables the cache without a `CacheSize`.
const DEFAULT_CACHE_SLOTS: u16 = i16::MAX as u16 / 2;

/// The encoding of frames. The default is the format of the handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub version: i32,
    /// Whether booleans are packed into bits and numbers shortened.
    pub tight: bool,
    /// The number of identifiers that each direction caches; 0 disables the cache.
    pub cache_slots: u16,
    pub dialect: TextDialect,
    /// Whether the peer's handshake names xamq as its provider.
    pub is_peer_xamq: bool,
}

impl Default for Format {
    fn default() -> Self {
        let (version, dialect) = (*VERSIONS.end(), TextDialect::Java);
        Self { version, tight: false, cache_slots: 0, dialect, is_peer_xamq: false }
    }
}

impl Format {
    /// Returns whether a nested structure of type `code` has a flag that marks it as pre-encoded,
    /// as a separate frame. No ActiveMQ version sets that flag.
    pub(super) fn has_pre_encoded_flag(self, code: u8) -> bool {
        self.tight && matches!(code, 1 | 23..=29)
    }
}

/// The properties of a peer that affect message conversion. The default describes a broker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PeerProfile {
    pub dialect: TextDialect,
    /// Whether the peer ignores the text of a message id, and displays the computed id instead.
    pub computes_ids: bool,
    /// Whether the peer is xamq's own client or server.
    pub is_xamq: bool,
}

impl From<Format> for PeerProfile {
    fn from(Format { dialect, version, is_peer_xamq, .. }: Format) -> Self {
        let computes_ids = dialect != TextDialect::Java || version < 10;
        Self { dialect, computes_ids, is_xamq: is_peer_xamq }
    }
}

/// Detects the client implementation from the `properties` of its handshake.
fn detect_dialect(properties: Map<'_>) -> TextDialect {
    let has_key = |name| properties.get(name).is_some();
    // Early C++ clients omit `PlatformDetails`, but every Java client sends `MaxFrameSize`.
    let is_early_cpp =
        has_key(INITIAL_DELAY_KEY) && !has_key("MaxFrameSize") && !has_key("ProviderName");
    if properties.get("PlatformDetails") == Some(Value::Text("C++")) || is_early_cpp {
        TextDialect::Cpp
    } else if has_key("MaxInactivityDurationInitialDelay") && !has_key("ProviderName") {
        // Only the .NET client spells this name correctly.
        TextDialect::DotNet
    } else {
        TextDialect::Java
    }
}

/// The options that one peer proposes, or the negotiated result. The default is xamq's proposal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WireOptions {
    pub format: Format,
    /// The time without input after which the peer is disconnected; zero disables the check.
    pub max_inactivity: Duration,
    /// The delay after the handshake before inactivity checks and keep-alives begin.
    pub inactivity_initial_delay: Duration,
    pub max_frame_bytes: usize,
    /// Whether to switch to xamq's native protocol after the handshake.
    pub is_native: bool,
}

impl Default for WireOptions {
    fn default() -> Self {
        Self {
            format: Format { tight: true, cache_slots: 1024, ..Format::default() },
            max_inactivity: Duration::from_secs(30),
            inactivity_initial_delay: Duration::from_secs(10),
            max_frame_bytes: MAX_FRAME_BYTES,
            is_native: false,
        }
    }
}

impl WireOptions {
    /// Returns the handshake command that proposes these options.
    pub fn to_wire_format_info(&self) -> WireFormatInfo {
        let to_millis = |duration: Duration| Value::Long(duration.as_millis() as i64);
        let properties = [
            ("TightEncodingEnabled", Value::Bool(self.format.tight)),
            ("CacheEnabled", Value::Bool(self.format.cache_slots > 0)),
            ("CacheSize", Value::Int(self.format.cache_slots.into())),
            ("SizePrefixDisabled", Value::Bool(false)),
            ("StackTraceEnabled", Value::Bool(false)),
            ("TcpNoDelayEnabled", Value::Bool(true)),
            ("MaxInactivityDuration", to_millis(self.max_inactivity)),
            (INITIAL_DELAY_KEY, to_millis(self.inactivity_initial_delay)),
            ("MaxFrameSize", Value::Long(self.max_frame_bytes as i64)),
            ("XamqNative", Value::Bool(self.is_native)),
            ("ProviderName", Value::Text(PROVIDER_NAME)),
            ("ProviderVersion", Value::Text(env!("CARGO_PKG_VERSION"))),
        ];
        let (entries, codec) = (properties.into_iter(), TextCodec::default());
        let properties = primitives::write_map(entries, MapKind::Properties, &codec);
        let properties = properties.expect("the property names are below the size limit");
        WireFormatInfo { magic: MAGIC, version: self.format.version, properties }
    }

    /// Returns the options negotiated with `peer`, which computes the same result.
    pub fn negotiate_options(&self, peer: &WireFormatInfo) -> Result<Self> {
        if peer.magic != MAGIC {
            return Err(protocol_error!("magic must be {MAGIC:#x}, got {:#x}", peer.magic));
        }
        let version = self.format.version.min(peer.version);
        if !VERSIONS.contains(&version) {
            let message = format!("the OpenWire version must be in {VERSIONS:?}, got {version}");
            return Err(ErrorKind::Unsupported.because(message));
        }
        let properties = peer.properties.as_deref().unwrap_or_default();
        let size = properties.len();
        let properties =
            primitives::read_map(properties, MapKind::Properties, &mut TextCodec::default())
                .map_err(|_| {
                    protocol_error!("the handshake's {size}-byte property map is invalid")
                })?;
        let properties = properties.as_map();
        let is_enabled = |name| properties.get(name) == Some(Value::Bool(true));
        let get_number = |name| match properties.get(name) {
            Some(Value::Int(number)) => u64::try_from(number).unwrap_or(0),
            Some(Value::Long(number)) => u64::try_from(number).unwrap_or(0),
            _ => 0,
        };
        let cache_slots = match get_number("CacheSize") {
            _ if self.format.cache_slots == 0 || !is_enabled("CacheEnabled") => 0,
            0 => DEFAULT_CACHE_SLOTS,
            slots => slots.min(self.format.cache_slots.into()) as u16,
        };
        let get_duration = |name| Duration::from_millis(get_number(name));
        Ok(Self {
            format: Format {
                version,
                tight: self.format.tight && is_enabled("TightEncodingEnabled"),
                cache_slots,
                dialect: detect_dialect(properties),
                is_peer_xamq: properties.get("ProviderName") == Some(Value::Text(PROVIDER_NAME)),
            },
            max_inactivity: self.max_inactivity.min(get_duration("MaxInactivityDuration")),
            inactivity_initial_delay: self
                .inactivity_initial_delay
                .min(get_duration(INITIAL_DELAY_KEY)),
            max_frame_bytes: match get_number("MaxFrameSize") {
                0 => self.max_frame_bytes,
                size => size.min(self.max_frame_bytes as u64) as usize,
            },
            is_native: self.is_native && is_enabled("XamqNative"),
        })
    }
}
