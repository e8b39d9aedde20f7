//! The byte encoding of the native protocol. Postcard encodes a variant as its index and a struct
//! as its fields in order, so reordering either changes the protocol and must fail a test here.

use std::time::Duration;

use serde::Serialize;
use xamq::backend::{ConsumerId, DeliveryTag, Disposition, ReceiveMode};
use xamq::protocol::native::frames::*;
use xamq::xa::{End, Outcome, Phases, Start, Vote};
use xamq::{
    BranchReport, ConsumerOptions, Delivery, Destination, Draft, ErrorKind, Message, MessageId,
    Refused, Statistics, Subscription, XaCode, Xid,
};

const QUEUE: &[u8] = b"\x09queue://q";
const XID: &[u8] = b"\x071:61:62";

fn create_queue() -> Destination {
    "q".parse().unwrap()
}

fn create_xid() -> Xid {
    Xid::new(1, b"a", b"b").unwrap()
}

/// Returns a message and its encoding, which is a length prefix and the stored bytes.
fn create_message() -> (Message, Vec<u8>) {
    let draft = Draft::text("x");
    let stamp = draft.stamp(MessageId::random(), 1);
    let message = Message::new(&create_queue(), &draft, stamp, None).unwrap();
    let encoded = [&[message.as_bytes().len() as u8], message.as_bytes()].concat();
    (message, encoded)
}

#[track_caller]
fn assert_encoding(value: impl Serialize, expected_parts: &[&[u8]]) {
    assert_eq!(postcard::to_stdvec(&value).unwrap(), expected_parts.concat());
}

/// Asserts that each of the unit `variants` is encoded as its index in the array.
#[track_caller]
fn assert_variant_order<const N: usize>(variants: [impl Serialize; N]) {
    for (index, variant) in (0..).zip(variants) {
        assert_encoding(variant, &[&[index]]);
    }
}

#[test]
fn handshake_encoding_is_stable() {
    let request = HandshakeRequest {
        heartbeat_interval: Duration::new(2, 3),
        login: Some(("u".into(), "p".into())),
        options: vec![("n".into(), "v".into())],
    };
    assert_encoding((VERSION, request), &[b"\x01\x02\x03\x01\x01u\x01p\x01\x01n\x01v"]);
    assert_encoding(HandshakeResponse::Ok("r".into()), &[b"\x00\x01r"]);
    assert_encoding(HandshakeResponse::Err(ErrorKind::Denied.because("e")), &[b"\x01\x07\x01e"]);
}

#[test]
fn frame_starts_with_size_and_command_type() {
    let frame: ServerFrame = {
        let payload = read_frame(&mut &b"\x00\x00\x00\x03\xc8\x00\x09"[..], 3).unwrap();
        decode_payload(&payload).unwrap().0
    };
    assert!(matches!(frame, ServerFrame::Response(9)));
}

#[test]
fn client_frame_encoding_is_stable() {
    assert_encoding(
        ClientFrame::Request(9, ExecutionMode::Concurrent, Request::Close),
        &[&[0, 9, 1, 19]],
    );
    assert_encoding(ClientFrame::OneWay(OneWayRequest::Begin(9)), &[&[1, 0, 9]]);
    assert_variant_order([ExecutionMode::Inline, ExecutionMode::Concurrent]);
}

#[test]
fn server_frame_encoding_is_stable() {
    assert_encoding(ServerFrame::Response(9), &[&[0, 9]]);
    assert_encoding(ServerFrame::Wake(8, ConsumerId(9)), &[&[1, 8, 9]]);
    assert_encoding(ServerFrame::Failure(ErrorKind::Full.because("e")), &[b"\x02\x08\x01e"]);
    assert_encoding(ServerFrame::Heartbeat, &[&[3]]);
}

#[test]
fn connection_request_encoding_is_stable() {
    assert_encoding(Request::SetClientId("c".into()), &[b"\x00\x01c"]);
    assert_encoding(Request::OpenSession, &[&[1]]);
    assert_encoding(Request::CreateTemporary(create_queue()), &[&[2], QUEUE]);
    assert_encoding(Request::DeleteTemporary(create_queue()), &[&[3], QUEUE]);
    assert_encoding(Request::Unsubscribe("s".into()), &[b"\x04\x01s"]);
    assert_encoding(
        Request::Browse(create_queue(), Some("s".into())),
        &[&[5], QUEUE, b"\x01\x01s"],
    );
    assert_encoding(Request::ReadPage(8, 9), &[&[6, 8, 9]]);
    assert_encoding(Request::XaPrepare(create_xid()), &[&[7], XID]);
    assert_encoding(Request::XaCommit(create_xid(), Phases::Two), &[&[8], XID, &[1]]);
    assert_encoding(Request::XaRollback(create_xid()), &[&[9], XID]);
    assert_encoding(Request::XaForget(create_xid()), &[&[10], XID]);
    assert_encoding(Request::XaRecover, &[&[11]]);
    assert_encoding(Request::GetStatistics, &[&[12]]);
    assert_encoding(Request::ListBranches, &[&[13]]);
    assert_encoding(
        Request::CompleteHeuristically(create_xid(), Outcome::Rollback),
        &[&[14], XID, &[1]],
    );
    assert_encoding(Request::ListContents(create_queue()), &[&[15], QUEUE]);
    assert_encoding(Request::Purge(create_queue()), &[&[16], QUEUE]);
    assert_encoding(Request::Delete(create_queue()), &[&[17], QUEUE]);
    assert_encoding(Request::Backup(b"/".into()), &[b"\x12\x01/"]);
    assert_encoding(Request::Close, &[&[19]]);
    assert_encoding(Request::Session(9, SessionRequest::Commit), &[&[20, 9, 1]]);
}

#[test]
fn session_request_encoding_is_stable() {
    use SessionRequest::*;
    let (message, encoded) = create_message();
    let (consumer, tags) = (ConsumerId(9), || vec![DeliveryTag(9)]);
    assert_variant_order([Begin, Commit, Rollback]);
    let start = XaStart(create_xid(), Start::Join, Duration::new(8, 9));
    assert_encoding(start, &[&[3], XID, &[1, 8, 9]]);
    assert_encoding(XaEnd(create_xid(), End::Suspend), &[&[4], XID, &[2]]);
    assert_encoding(Send(create_queue(), WireMessage(message.clone())), &[&[5], QUEUE, &encoded]);
    assert_encoding(
        SendAll(vec![(create_queue(), WireMessage(message))]),
        &[&[6, 1], QUEUE, &encoded],
    );
    let options = ConsumerOptions {
        selector: Some("s".into()),
        no_local: true,
        ..ConsumerOptions::default()
    };
    assert_encoding(OpenConsumer(create_queue(), options), &[&[7], QUEUE, b"\x01\x01s\x01\x00"]);
    assert_encoding(Receive { consumer, has_waker: true, needs_sync: false }, &[&[8, 9, 1, 0]]);
    assert_encoding(ReceiveAvailable(consumer, 7), &[&[9, 9, 7]]);
    assert_encoding(CloseConsumer(consumer), &[&[10, 9]]);
    assert_encoding(Acknowledge(tags()), &[&[11, 1, 9]]);
    assert_encoding(AcknowledgeLazily(tags()), &[&[12, 1, 9]]);
    assert_encoding(Release(tags(), Disposition::Rejected), &[&[13, 1, 9, 2]]);
    assert_encoding(Close, &[&[14]]);
}

#[test]
fn one_way_request_encoding_is_stable() {
    let (message, encoded) = create_message();
    assert_encoding(OneWayRequest::Begin(8), &[&[0, 8]]);
    assert_encoding(OneWayRequest::AutoAcknowledge(8, DeliveryTag(9)), &[&[1, 8, 9]]);
    assert_encoding(OneWayRequest::StopWaiting(8, ConsumerId(9)), &[&[2, 8, 9]]);
    assert_encoding(OneWayRequest::DropSession(8), &[&[3, 8]]);
    assert_encoding(OneWayRequest::DropBrowser(8), &[&[4, 8]]);
    assert_encoding(
        OneWayRequest::Send(8, create_queue(), WireMessage(message)),
        &[&[5, 8], QUEUE, &encoded],
    );
}

#[test]
fn error_encoding_is_stable() {
    use ErrorKind::*;
    assert_variant_order([
        InvalidArgument,
        InvalidDestination,
        InvalidSelector,
        InvalidClientId,
        WrongState,
        TooLarge,
        Unsupported,
        Denied,
        Full,
        InUse,
        RolledBack,
        OutcomeUnknown,
        Closed,
        ConnectionLost,
        StoreFailed,
        Damaged,
        Io,
    ]);
    let (refused, _) = decode_payload::<Refused>(b"\x09\x08\x01e").unwrap();
    assert_eq!((refused.index, refused.error.kind()), (9, Full));
    assert_eq!(refused.error.to_string(), "e");
}

#[test]
fn xa_encoding_is_stable() {
    use XaCode::*;
    assert_variant_order([
        HeuristicMixed,
        HeuristicRollback,
        HeuristicCommit,
        HeuristicHazard,
        RolledBack,
        RolledBackDisconnected,
        RolledBackOther,
        RolledBackTimeout,
        RolledBackTransient,
        NoSuchBranch,
        Invalid,
        Protocol,
        Unavailable,
        Duplicate,
        Outside,
    ]);
    assert_encoding(Protocol.because("e"), &[b"\x0b\x01e"]);
    assert_variant_order([Start::New, Start::Join, Start::Resume]);
    assert_variant_order([End::Success, End::Fail, End::Suspend]);
    assert_variant_order([Phases::One, Phases::Two]);
    assert_variant_order([Vote::Prepared, Vote::ReadOnly]);
    assert_variant_order([Outcome::Commit, Outcome::Rollback]);
}

#[test]
fn delivery_encoding_is_stable() {
    use Disposition::*;
    assert_variant_order([Unseen, Failed, Rejected, PossiblySeen, Declined]);
    assert_variant_order([ReceiveMode::Automatic, ReceiveMode::Lazy, ReceiveMode::Manual]);
    assert_encoding(Subscription::Private, &[&[0]]);
    assert_encoding(Subscription::Durable("s".into()), &[b"\x01\x01s"]);
    assert_encoding(Subscription::Shared("s".into()), &[b"\x02\x01s"]);
    assert_encoding(Subscription::SharedDurable("s".into()), &[b"\x03\x01s"]);
    let encoded = [&create_message().1[..], &[8, 9]].concat();
    let delivery = Delivery::from(decode_payload::<WireDelivery>(&encoded).unwrap().0);
    assert_eq!((delivery.delivery_count, delivery.tag), (8, DeliveryTag(9)));
}

#[test]
fn statistics_encoding_is_stable() {
    let counters = [1, 2, 3, 4, 5, 1, 6, 7, 8, 9, 10, 11];
    let encoded = [&[1], QUEUE, &counters, &[1], QUEUE, &[0, 0, 0], &[12, 13, 14, 15, 16]].concat();
    let (statistics, _) = decode_payload::<Statistics>(&encoded).unwrap();
    let (row, disk) = (statistics.of(&create_queue()).unwrap(), &statistics.disk);
    assert_eq!(
        [row.depth, row.delayed, row.in_flight, row.size_bytes, row.consumers],
        [1, 2, 3, 4, 5]
    );
    assert_eq!(row.oldest_timestamp_ms, Some(6));
    assert_eq!(
        [row.enqueued, row.consumed, row.expired, row.dead_lettered, row.dropped],
        [7, 8, 9, 10, 11]
    );
    assert_eq!(row.subscription, Some((create_queue(), ConsumerOptions::default())));
    assert_eq!(
        [disk.total_bytes, disk.queued_bytes, disk.prepared_bytes, disk.spare_bytes],
        [12, 13, 14, 15]
    );
    assert_eq!(statistics.memory_bytes, 16);
}

#[test]
fn branch_report_encoding_is_stable() {
    let encoded = [XID, &[7, 1, 1, 1], QUEUE, &[8, 1], QUEUE, &[9]].concat();
    let (report, _) = decode_payload::<BranchReport>(&encoded).unwrap();
    assert_eq!((report.xid, report.prepared_at_ms), (create_xid(), 7));
    assert_eq!(report.forced, Some(Outcome::Rollback));
    assert_eq!([report.sends, report.receives], [[(create_queue(), 8)], [(create_queue(), 9)]]);
}
