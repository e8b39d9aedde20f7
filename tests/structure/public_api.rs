//! The public Rust API of release 1.0.0. This file stops compiling if a name, a signature, a field
//! or a trait implementation is removed or changed. Add to it, but do not change its lines.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::task::Waker;
use std::time::Duration;

use xamq::xa::{End, Outcome, Phases, Start, Vote};
use xamq::*;

macro_rules! assert_fields {
    ($type:ty { $($field:tt: $field_type:ty),* }) => {
        let _ = |value: $type| { $(let _: &$field_type = &value.$field;)* };
    };
}

macro_rules! assert_variants {
    ($type:ident: $($variant:ident $(($data:tt))?),*) => {
        $(let _ = |value: $type| matches!(value, $type::$variant $(($data))?);)*
    };
}

macro_rules! assert_traits {
    ($type:ty: $($bound:path),*) => {{
        fn assert_bounds<T: $($bound +)*>() {}
        assert_bounds::<$type>();
    }};
}

#[test]
fn constants_keep_their_values() {
    assert_eq!(limits::BODY_BYTES, 104_857_600_usize);
    assert_eq!(limits::HEADERS_BYTES, 1_048_576_usize);
    assert_eq!(limits::TRANSACTION_BYTES, 1_073_741_824_u64);
    assert_eq!(limits::NAME_BYTES, 1_024_usize);
    assert_eq!(limits::BRANCHES, 100_000_usize);
    assert_eq!(limits::SELECTOR_BYTES, 1_048_576_usize);
    assert_eq!(limits::PATTERN_BYTES, 1_024_usize);
    assert_eq!(limits::SELECTOR_DEPTH, 100_usize);
    assert_eq!(xa::TMNOFLAGS, 0_u32);
    assert_eq!(xa::TMJOIN, 2_097_152_u32);
    assert_eq!(xa::TMENDRSCAN, 8_388_608_u32);
    assert_eq!(xa::TMSTARTRSCAN, 16_777_216_u32);
    assert_eq!(xa::TMSUSPEND, 33_554_432_u32);
    assert_eq!(xa::TMSUCCESS, 67_108_864_u32);
    assert_eq!(xa::TMRESUME, 134_217_728_u32);
    assert_eq!(xa::TMFAIL, 536_870_912_u32);
    assert_eq!(xa::TMONEPHASE, 1_073_741_824_u32);
    assert_eq!(GROUP_ID, "JMSXGroupID");
    assert_eq!(xa::DEFAULT_TIMEOUT, Duration::from_secs(300));
}

#[allow(clippy::type_complexity)]
fn _assert_signatures<'a>(_: &'a ()) {
    let _: fn(i32, &[u8], &[u8]) -> XaResult<Xid> = Xid::new;
    let _: fn(&Xid) -> i32 = Xid::format_id;
    let _: fn(&Xid) -> &[u8] = Xid::gtrid;
    let _: fn(&Xid) -> &[u8] = Xid::bqual;
    let _: fn(u32) -> XaResult<Start> = Start::from_flags;
    let _: fn(u32) -> XaResult<End> = End::from_flags;
    let _: fn(u32) -> XaResult<Phases> = Phases::from_flags;
    let _: fn(u32) -> XaResult<bool> = xa::starts_scan;
    let _: fn(&XaError) -> XaCode = XaError::code;
    let _: fn(&str, &Path) -> Result<Credentials> = Credentials::with_password_file;
    let _: fn(&'a Statistics, &'a Destination) -> Option<&'a DestinationStatistics> =
        Statistics::of;
    let _: fn(&str) -> Result<Connection> = Connection::connect;
    let _: fn(&str, Option<&Credentials>) -> Result<Connection> = Connection::connect_as;
    let _: fn(&Connection, Mode) -> Result<Session> = Connection::session;
    let _: fn(&Connection, &str) -> Result<()> = Connection::set_client_id;
    let _: fn(&Connection) -> Option<String> = Connection::client_id;
    let _: fn(&Connection) = Connection::stop;
    let _: fn(&Connection) = Connection::start;
    let _: fn(&Connection) -> Result<Destination> = Connection::temporary_queue;
    let _: fn(&Connection) -> Result<Destination> = Connection::temporary_topic;
    let _: fn(&Connection, &Destination) -> Result<()> = Connection::delete_temporary;
    let _: fn(&Connection, &str) -> Result<()> = Connection::unsubscribe;
    let _: fn(&Connection, &Destination, Option<&str>) -> Result<Browser> = Connection::browse;
    let _: fn(&Connection, &Xid) -> XaResult<Vote> = Connection::xa_prepare;
    let _: fn(&Connection, &Xid, Phases) -> XaResult<()> = Connection::xa_commit;
    let _: fn(&Connection, &Xid) -> XaResult<()> = Connection::xa_rollback;
    let _: fn(&Connection, &Xid) -> XaResult<()> = Connection::xa_forget;
    let _: fn(&Connection) -> XaResult<Vec<Xid>> = Connection::xa_recover;
    let _: fn(&Connection) -> &str = Connection::resource_manager;
    let _: fn(&Connection) -> bool = Connection::is_embedded;
    let _: fn(&Connection) -> Option<SocketAddr> = Connection::listen_address;
    let _: fn(&Connection) -> Result<Statistics> = Connection::statistics;
    let _: fn(&Connection) -> Result<Vec<BranchReport>> = Connection::branches;
    let _: fn(&Connection, &Xid, Outcome) -> XaResult<()> = Connection::xa_force;
    let _: fn(&Connection, &Destination) -> Result<Browser> = Connection::contents;
    let _: fn(&Connection, &Destination) -> Result<u64> = Connection::purge;
    let _: fn(&Connection, &Destination) -> Result<()> = Connection::delete;
    let _: fn(&Connection, &Path) -> Result<()> = Connection::backup;
    let _: fn(&Connection, &Waker) -> Result<()> = Connection::poll_failure;
    let _: fn(&Connection) = Connection::close;
    let _: fn(&Consumer, Option<Duration>) -> Result<Option<Delivery>> = Consumer::receive;
    let _: fn(&Consumer, Handover, Option<Duration>) -> Result<Option<Delivery>> =
        Consumer::receive_with;
    let _: fn(&Consumer, Handover, &Waker) -> Result<Option<Delivery>> = Consumer::poll_receive;
    let _: fn(&Consumer) = Consumer::stop_waiting;
    let _: fn(&Consumer, usize) -> Result<Vec<Delivery>> = Consumer::receive_available;
    let _: fn(&Consumer) = Consumer::close;
    let _: fn(&str, &ServerOptions) -> Result<Server> = Server::start;
    let _: fn(&Server) -> SocketAddr = Server::listen_address;
    let _: fn(&Session) -> Mode = Session::mode;
    let _: fn(&Session) -> bool = Session::in_transaction;
    let _: fn(&Session) -> Option<Xid> = Session::active_branch;
    let _: fn(&Session) -> Result<()> = Session::begin;
    let _: fn(&Session) -> Result<()> = Session::commit;
    let _: fn(&Session) -> Result<()> = Session::rollback;
    let _: fn(&'a Session, &'a Destination, &'a Draft<'a>) -> Result<Stamp> = Session::send;
    let _: fn(&Session, &Destination, &Message) -> Result<()> = Session::forward;
    let _: fn(&Session, &[(Destination, Message)]) -> Result<(), Refused> = Session::forward_all;
    let _: fn(&Session, &Destination) -> Result<Consumer> = Session::consumer;
    let _: fn(&Session, &Destination, &ConsumerOptions) -> Result<Consumer> =
        Session::consumer_with;
    let _: fn(&Session) -> Result<()> = Session::acknowledge;
    let _: fn(&Session) -> Result<()> = Session::recover;
    let _: fn(&Session) -> Result<()> = Session::put_back;
    let _: fn(&Session, Option<Duration>) = Session::set_xa_timeout;
    let _: fn(&Session) -> Duration = Session::xa_timeout;
    let _: fn(&Session, &Xid, Start) -> XaResult<()> = Session::xa_start;
    let _: fn(&Session, &Xid, End) -> XaResult<()> = Session::xa_end;
    let _: fn(&Session) = Session::close;
    let _: fn(&Error) -> ErrorKind = Error::kind;
    let _: fn(u8) -> Option<BodyKind> = BodyKind::from_code;
    let _: fn(DestinationKind, &str) -> Result<Destination> = Destination::new;
    let _: fn(Option<&str>, &str) -> Result<Destination> = Destination::subscription;
    let _: fn(&Destination) -> Option<(Option<String>, &str)> = Destination::subscriber;
    let _: fn(&Destination) -> DestinationKind = Destination::kind;
    let _: fn(&Destination) -> &str = Destination::name;
    let _: fn(&Destination) -> &str = Destination::as_str;
    let _: fn(&Destination) -> Destination = Destination::dead_letter_queue;
    let _: fn(&Destination) -> bool = Destination::is_dead_letter_queue;
    let _: fn(DestinationKind) -> bool = DestinationKind::is_topic;
    let _: fn(DestinationKind) -> bool = DestinationKind::is_temporary;
    let _: fn(&'a [u8]) -> Draft<'a> = Draft::bytes;
    let _: fn(&'a str) -> Draft<'a> = Draft::text;
    let _: fn(Map<'a>) -> Draft<'a> = Draft::map;
    let _: fn(&'a Draft<'a>, MessageId, u64) -> Stamp = Draft::stamp;
    let _: fn(&'a [u8]) -> Result<Map<'a>> = Map::decode;
    let _: fn(Map<'a>) -> &'a [u8] = Map::as_bytes;
    let _: fn(Map<'a>, &'a str) -> Option<Value<'a>> = Map::get;
    let _: fn(&mut MapBuf, &'a str, Value<'a>) = MapBuf::push;
    let _: fn(&'a MapBuf) -> Map<'a> = MapBuf::as_map;
    let _: fn(&Message) -> Option<(Destination, Message)> = Message::revived;
    let _: fn(&'a Destination, &'a Draft<'a>, Stamp, Option<&'a str>) -> Result<Message> =
        Message::new;
    let _: fn(&Message) -> &[u8] = Message::as_bytes;
    let _: fn(&'a Message) -> Draft<'a> = Message::draft;
    let _: fn(&Message) -> Stamp = Message::stamp;
    let _: fn(&Message) -> String = Message::id;
    let _: fn(&Message) -> Option<&str> = Message::foreign_id;
    let _: fn(&Message) -> bool = Message::is_persistent;
    let _: fn(&Message) -> u8 = Message::priority;
    let _: fn(&Message) -> &str = Message::destination;
    let _: fn(&Message) -> Option<&str> = Message::correlation_id;
    let _: fn(&Message) -> Option<&str> = Message::message_type;
    let _: fn(&Message) -> Option<&str> = Message::reply_to;
    let _: fn(&'a Message) -> Map<'a> = Message::properties;
    let _: fn(&Message) -> Option<&str> = Message::group;
    let _: fn(&Message) -> BodyKind = Message::body_kind;
    let _: fn(&Message) -> &[u8] = Message::body;
    let _: fn(&Message) -> Option<&str> = Message::text;
    let _: fn(&'a Message) -> Option<Map<'a>> = Message::map;
    let _: fn(&'a Message) -> Option<Values<'a>> = Message::stream;
    let _: fn() -> MessageId = MessageId::random;
    let _: fn(Value<'a>, &mut Vec<u8>) = Value::append_to;
    let _: fn(&'a [u8]) -> Result<Values<'a>> = Values::decode;
    let _: fn(XaCode, String) -> XaError = XaCode::because;
    let _: fn(ErrorKind, String) -> Error = ErrorKind::because;
    let _: fn(Vec<u8>) -> Result<Message> = Message::decode;
    let _: fn(Map<'a>) -> Option<(&'a str, Value<'a>)> = |map| map.iter().next();
    let _: fn(&Session, &Destination, &Draft, fn(Result<()>)) -> Result<Stamp> =
        Session::send_async;
    let _: fn(&Path, fn(Progress)) -> Result<CheckReport> = check;
    let _: fn(&Path, &Path, fn(Progress)) -> Result<SalvageReport> = salvage;
}

fn _assert_fields() {
    assert_fields! { BranchReport { xid: Xid, prepared_at_ms: u64, forced: Option<Outcome>,
    sends: Vec<(Destination, u64)>, receives: Vec<(Destination, u64)> } }
    assert_fields! { ConsumerOptions { selector: Option<String>, no_local: bool,
    subscription: Subscription } }
    assert_fields! { Credentials { user: String, password: String } }
    assert_fields! { Delivery { message: Message, delivery_count: u32 } }
    assert_fields! { DestinationStatistics { destination: Destination, depth: u64, delayed: u64,
    in_flight: u64, size_bytes: u64, consumers: u64, oldest_timestamp_ms: Option<u64>,
    enqueued: u64, consumed: u64, expired: u64, dead_lettered: u64, dropped: u64,
    subscription: Option<(Destination, ConsumerOptions)> } }
    assert_fields! { DiskStatistics { total_bytes: u64, queued_bytes: u64, prepared_bytes: u64,
    spare_bytes: u64 } }
    assert_fields! { Refused { index: usize, error: Error } }
    assert_fields! { Statistics { destinations: Vec<DestinationStatistics>, disk: DiskStatistics,
    memory_bytes: u64 } }
    assert_fields! { CheckReport { checked_bytes: u64, records: u64, faults: Vec<Fault>,
    repairable: Vec<Fault> } }
    assert_fields! { LostMessage { destination: Destination, branch: Option<Xid>, size_bytes: u64,
    file: String, offset: u64 } }
    assert_fields! { SalvageReport { faults: Vec<Fault>, kept_messages: u64,
    kept_subscriptions: u64, kept_branches: u64, lost_messages: Vec<LostMessage>,
    lost_records: Vec<Fault>, may_reappear: Vec<(Destination, u64)>, doubtful_branches: Vec<Xid>
    } }
    assert_fields! { Fault { file: String, offset: u64, description: String } }
    assert_fields! { Progress { done_bytes: u64, total_bytes: u64 } }
    assert_fields! { Draft { body: &[u8], body_kind: BodyKind, persistent: bool, priority: u8,
    time_to_live: Option<Duration>, delay: Duration, correlation_id: Option<&str>,
    message_type: Option<&str>, reply_to: Option<&Destination>, properties: Map } }
    assert_fields! { MessageId { 0: u128 } }
    assert_fields! { Stamp { id: MessageId, timestamp_ms: u64, expiration_ms: u64,
    delivery_time_ms: u64 } }
    assert_fields! { ServerOptions { listen: String, credentials: Option<Credentials>,
    tls: Option<TlsFiles> } }
    assert_fields! { TlsFiles { certificate: PathBuf, key: PathBuf } }
}

fn _assert_variants() {
    assert_variants!(Start: New, Join, Resume);
    assert_variants!(End: Success, Fail, Suspend);
    assert_variants!(Phases: One, Two);
    assert_variants!(Vote: Prepared, ReadOnly);
    assert_variants!(Outcome: Commit, Rollback);
    assert_variants!(XaCode: HeuristicMixed, HeuristicRollback, HeuristicCommit, HeuristicHazard,
        RolledBack, RolledBackDisconnected, RolledBackOther, RolledBackTimeout, RolledBackTransient,
        NoSuchBranch, Invalid, Protocol, Unavailable, Duplicate, Outside);
    assert_variants!(Subscription: Private, Durable(..), Shared(..), SharedDurable(..));
    assert_variants!(Handover: Final, Provisional);
    assert_variants!(Mode: AutoAcknowledge, ClientAcknowledge, DupsOkAcknowledge, Transacted,
        XaOnly);
    assert_variants!(ErrorKind: InvalidArgument, InvalidDestination, InvalidSelector,
        InvalidClientId, WrongState, TooLarge, Unsupported, Denied, Full, InUse, RolledBack,
        OutcomeUnknown, Closed, ConnectionLost, StoreFailed, Damaged, Io);
    assert_variants!(BodyKind: None, Bytes, Text, Map, Stream, Object, NullText);
    assert_variants!(DestinationKind: Queue, Topic, TemporaryQueue, TemporaryTopic, Subscription);
    assert_variants!(Value: Null, Bool(..), Byte(..), Short(..), Int(..), Long(..), Float(..),
        Double(..), Char(..), Text(..), Bytes(..));
}

fn _assert_traits() {
    assert_traits!(Xid: Send, Sync, Clone, PartialEq, Eq, Hash, Ord, Display, Debug, FromStr);
    assert_traits!(Start: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(End: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(Phases: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(Vote: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(Outcome: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(XaCode: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(XaError: Send, Sync, Clone, Debug, Display);
    assert_traits!(BranchReport: Send, Sync, Clone, Debug, PartialEq, Eq);
    assert_traits!(Browser: Send, Iterator, Debug);
    assert_traits!(ConsumerOptions: Send, Sync, Clone, Debug, Default, PartialEq, Eq);
    assert_traits!(Credentials: Send, Sync, Clone, PartialEq, Eq, Debug);
    assert_traits!(Delivery: Send, Sync, Clone, Debug);
    assert_traits!(DestinationStatistics: Send, Sync, Clone, Debug, PartialEq, Eq);
    assert_traits!(DiskStatistics: Send, Sync, Clone, Debug, Default, PartialEq, Eq);
    assert_traits!(Refused: Send, Sync, Debug, Display);
    assert_traits!(Statistics: Send, Sync, Clone, Debug, Default, PartialEq, Eq);
    assert_traits!(Subscription: Send, Sync, Clone, Debug, Default, PartialEq, Eq);
    assert_traits!(CheckReport: Send, Sync, Clone, Debug, Default, PartialEq, Eq);
    assert_traits!(LostMessage: Send, Sync, Clone, Debug, PartialEq, Eq);
    assert_traits!(SalvageReport: Send, Sync, Clone, Debug, Default, PartialEq, Eq);
    assert_traits!(Connection: Send, Sync, Debug);
    assert_traits!(Consumer: Send, Sync, Debug);
    assert_traits!(Handover: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(Mode: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(Server: Send, Sync, Debug);
    assert_traits!(Session: Send, Sync, Debug);
    assert_traits!(Error: Send, Sync, Clone, Debug, Display);
    assert_traits!(ErrorKind: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(Fault: Send, Sync, Clone, Debug, PartialEq, Eq, Display);
    assert_traits!(Progress: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(BodyKind: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(Destination: Send, Sync, Clone, PartialEq, Eq, Hash, Ord, FromStr, Display,
        Debug);
    assert_traits!(DestinationKind: Send, Sync, Clone, Copy, Debug, PartialEq, Eq, Hash, Ord);
    assert_traits!(Draft: Send, Sync, Clone, Copy, Debug);
    assert_traits!(Map: Send, Sync, Clone, Copy, Default, PartialEq, Eq, Debug);
    assert_traits!(MapBuf: Send, Sync, Clone, Debug, Default, PartialEq, Eq);
    assert_traits!(Message: Send, Sync, Clone, PartialEq, Eq, Debug);
    assert_traits!(MessageId: Send, Sync, Clone, Copy, Debug, PartialEq, Eq, Hash, Ord, Display,
        FromStr);
    assert_traits!(Stamp: Send, Sync, Clone, Copy, Debug, PartialEq, Eq);
    assert_traits!(Value: Send, Sync, Clone, Copy, Debug, PartialEq);
    assert_traits!(Values: Send, Sync, Clone, Debug, Iterator);
    assert_traits!(ServerOptions: Send, Sync, Clone, Debug, PartialEq, Eq, Default);
    assert_traits!(TlsFiles: Send, Sync, Clone, Debug, PartialEq, Eq);
}
