//! The native methods of the Java package `io.xamq.internal.jni`.
//!
//! Each [`Handle`](boundary::Handle) parameter follows the Java object that owns it, usually
//! `this`. That reference keeps the `Cleaner` from freeing the handle during the call.
#![allow(unsafe_code)]

mod administration;
mod boundary;
mod connection;
mod event_queue;
mod receive;
mod send;
mod session;
mod xa;

use std::time::Duration;

use jni::objects::{JByteArray, JClass, JObject};
use jni::sys::{jboolean, jint, jlong};
use jni::{EnvUnowned, jni_mangle};
use parking_lot::Mutex;

use self::{boundary::*, event_queue::EventQueueHandle};
use crate::{BodyKind, Delivery, Destination, Draft, Map, Message, Stamp, Value};
use crate::{Browser, Connection, Consumer, ConsumerOptions, Credentials, Handover, Mode, Session};
use crate::{DestinationStatistics, Error, ErrorKind, Subscription, XaError};
