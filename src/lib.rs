//! An embedded transactional message queue.
//!
//! A [`Connection`] opens a store. Its [`Session`]s send [`Draft`]s and receive [`Message`]s
//! through [`Consumer`]s. A session commits its sends and receives atomically, in a local
//! transaction or as a branch of an [`xa`] transaction. When a commit returns, the transaction is
//! on disk.
//!
//! ```
//! use xamq::{Connection, Destination, Draft, Mode};
//!
//! # fn main() -> xamq::Result<()> {
//! let connection = Connection::connect("mem:example")?;
//! let session = connection.session(Mode::Transacted)?;
//! let orders: Destination = "orders".parse()?;
//! session.send(&orders, &Draft::text("two coffees"))?;
//! session.commit()?;
//!
//! let delivery = session.consumer(&orders)?.receive(None)?.expect("a message");
//! assert_eq!(delivery.message.text(), Some("two coffees"));
//! session.commit()?;
//! # Ok(())
//! # }
//! ```
//!
//! | URL | Connects to |
//! |---|---|
//! | `./data`, `file:data?option=value` | a store in that directory, which processes may share |
//! | `mem:NAME` | an in-memory store with the same behaviour, for tests |
//! | `tcp://`, `ssl://`, `failover:(...)` | ActiveMQ Classic, Artemis, or a [`Server`] |
//!
//! The [`ErrorKind`] of a failed call tells the caller what to do next, and [`limits`] lists the
//! size limits. Dropping a connection, session or consumer closes it. Log records go to the `log`
//! crate.
//!
//! With no Cargo features, the crate supports directories and `mem:`. `openwire-client` adds
//! `tcp://` and `failover:`, `server` adds [`Server`] and the `listen` option, and `tls` adds both
//! with `ssl://`. The default features also build the C API (`capi`) and the command (`cli`).

// Shared modules have items that only a disabled feature uses.
#![cfg_attr(not(all(feature = "capi", feature = "cli")), allow(unused))]

// `#[doc(hidden)]` items are public only for this project's tests and command, and may change.
#[doc(hidden)]
pub mod backend;
#[doc(hidden)]
pub mod broker;
#[cfg(feature = "capi")]
mod capi;
mod client;
mod collections;
#[doc(hidden)]
pub mod config;
mod error;
#[cfg(feature = "jni")]
mod jni;
#[doc(hidden)]
pub mod journal;
pub mod limits;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod management;
mod message;
#[doc(hidden)]
pub mod net;
mod panics;
#[doc(hidden)]
pub mod protocol;
mod security;
mod selector;
#[cfg(feature = "server")]
mod server;
mod store;
mod sys;
pub mod xa;

pub use backend::{
    BranchReport, Browser, ConsumerOptions, Credentials, Delivery, DestinationStatistics,
    DiskStatistics, Refused, Statistics, Subscription,
};
pub use broker::{CheckReport, LostMessage, SalvageReport, check, salvage};
#[cfg(feature = "server")]
pub use client::Server;
pub use client::{Connection, Consumer, Handover, Mode, Session};
#[doc(hidden)]
pub use client::{is_network_url, parse_store_directory};
pub use error::{Error, ErrorKind, Result};
pub use journal::{Fault, Progress};
pub use message::{
    BodyKind, Destination, DestinationKind, Draft, GROUP_ID, Map, MapBuf, Message, MessageId,
    Stamp, Value, Values,
};
#[cfg(feature = "server")]
pub use server::{ServerOptions, TlsFiles};
pub use xa::{XaCode, XaError, XaResult, Xid};
