//! The OpenWire encoding, shared by the client and the server.
//!
//! Each peer first sends a [`WireFormatInfo`] in the default [`Format`], and then uses the
//! negotiated format. `FrameBuffer` splits a stream into frames, a [`Decoder`] decodes a frame into
//! a [`Command`], and an [`Encoder`] does the reverse.

/// Formats the error for a protocol violation by the peer, after which the connection must close.
macro_rules! protocol_error {
    ($($cause:tt)+) => {
        $crate::error::ErrorKind::ConnectionLost
            .because(format!("malformed OpenWire data: {}", format_args!($($cause)+)))
    };
}

#[macro_use]
mod structure;

mod commands;
mod conversion;
mod decoder;
mod encoder;
mod fields;
mod identifiers;
mod message_id;
mod message_text;
mod negotiation;
mod primitives;
mod text;

pub use commands::*;
pub use decoder::{Decoder, FrameBuffer, MAX_FRAME_BYTES};
pub use encoder::Encoder;
pub use fields::{Header, Throwable};
pub use identifiers::*;
pub use message_id::*;
pub use message_text::HeaderText;
pub use negotiation::{Format, PeerProfile, WireOptions};
pub use text::TextDialect;

use self::structure::{Cached, Field, Structure};
use self::{decoder::FrameReader, encoder::FrameWriter};
