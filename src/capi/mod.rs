//! The C API. Each function converts its arguments, calls the client API and converts the result.
//!
//! `include/xamq.h` is generated from these modules (`make header`), in the order of
//! `HEADER_MODULES` in `tests/c/main.rs`. The doc comments of their public items are the C manual.
//!
//! All functions share one safety contract, stated in the header's preamble: each pointer is NULL
//! or valid for its C type. [`pointers`] contains the casts that rely on that contract.

#![allow(unsafe_code, unsafe_op_in_unsafe_fn, non_camel_case_types)]

mod administration;
mod arena;
mod boundary;
mod browser;
mod connection;
mod consumer;
mod error;
mod field;
mod headers;
mod library;
mod message;
mod pointers;
mod send;
mod session;
mod xa;
mod xa_switch;

use std::ffi::{CStr, CString, c_char, c_int, c_long, c_void};
use std::mem::offset_of;
use std::ptr;
use std::time::Duration;

use once_cell::sync::OnceCell;

use self::connection::{deref_connection, mq_connection};
use self::session::{deref_session, mq_session};
use self::{arena::*, boundary::*, error::*, field::mq_field, message::mq_message, pointers::*};
use crate::sys::{event_fd::EventFd, sync::Mutex};
use crate::*;
