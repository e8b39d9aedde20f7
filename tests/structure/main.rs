//! Tests of the source tree itself: the direction of its imports, and the released Rust API.

mod layers;
mod public_api;
