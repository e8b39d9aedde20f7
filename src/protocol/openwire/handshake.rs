//! The handshake: the first frame in each direction is a `WireFormatInfo`.

use std::io::{self, Write};
use std::time::Duration;

use super::codec::{Command, Decoder, Encoder, FrameBuffer, WireFormatInfo, WireOptions};
use crate::net::{DeadlineStream, Stream};

const MAX_HANDSHAKE_BYTES: usize = 64 << 10;

pub fn write_wire_format_info(mut stream: &Stream, options: &WireOptions) -> io::Result<()> {
    let mut frame = Vec::new();
    Encoder::default()
        .encode(&options.to_wire_format_info().into(), &mut frame)
        .map_err(io::Error::other)?;
    stream.write_all(&frame)
}

/// Reads the peer's `WireFormatInfo` within `timeout`. Any bytes after it stay in `frames`.
pub fn read_wire_format_info(
    stream: &Stream,
    frames: &mut FrameBuffer,
    timeout: Duration,
) -> io::Result<WireFormatInfo> {
    let message = "the first frame is not an OpenWire handshake; check that both ends agree on TLS";
    let mut source = DeadlineStream::new(stream, timeout);
    loop {
        let frame =
            frames.take_frame(MAX_HANDSHAKE_BYTES).map_err(|_| io::Error::other(message))?;
        match frame.map(|frame| Decoder::default().decode(frame)) {
            Some(Ok(Command::WireFormatInfo(info))) => return Ok(info),
            Some(_) => return Err(io::Error::other(message)),
            None => frames.fill_buffer(&mut source)?,
        }
    }
}
