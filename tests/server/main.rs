//! Tests of the OpenWire codec, the native frame format, and the server's behaviour on the wire.

mod advisories;
mod bad_peers;
mod branches;
mod codec;
mod conventions;
mod failover;
mod flow_control;
mod listening;
mod native_format;
mod prefetch;
mod samples;
mod text;
mod versions;
