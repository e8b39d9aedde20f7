//! Tests, under a memory limit, that exceeding a documented limit is an error and that memory use
//! stays bounded.

use xamq::limits::{BODY_BYTES, BRANCHES, HEADERS_BYTES, TRANSACTION_BYTES};
use xamq::xa::{End, Start, XaCode};
use xamq::{Connection, Draft, ErrorKind, MapBuf, Message, MessageId, Mode, Value};

use crate::store::{TestStore, receive_available};
use test_support::child::run_with_memory_limit;
use test_support::sample::{create_xid, parse_destination};

const MIB: u64 = 1 << 20;

#[test]
fn oversized_message_is_rejected_before_copy() {
    let test = "limits::oversized_message_is_rejected_before_copy";
    run_with_memory_limit(test, 150 * MIB, || {
        let store = TestStore::new();
        let connection = store.connect();
        let session = connection.session(Mode::AutoAcknowledge).unwrap();
        let body = vec![0; BODY_BYTES + 1];
        let properties = MapBuf::from_iter([("large", Value::Bytes(&body[..HEADERS_BYTES]))]);
        let with_properties = Draft { properties: properties.as_map(), ..Draft::bytes(&[]) };
        for draft in [Draft::bytes(&body), with_properties] {
            let error = session.send(&parse_destination("orders"), &draft).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::TooLarge);
        }
    });
}

#[test]
fn transaction_rejects_send_at_size_limit_and_stays_usable() {
    let test = "limits::transaction_rejects_send_at_size_limit_and_stays_usable";
    run_with_memory_limit(test, 64 * MIB, || {
        let store = TestStore::new();
        let (connection, orders) = (store.connect(), parse_destination("orders"));
        let session = connection.session(Mode::Transacted).unwrap();
        // Forwarded messages share one buffer, so 1 GiB counts against the limit without being
        // allocated.
        let draft = Draft::bytes(&[0; MIB as usize]);
        let message = Message::new(&orders, &draft, draft.stamp(MessageId(1), 0), None).unwrap();
        for _ in 1..TRANSACTION_BYTES / MIB {
            session.forward(&orders, &message).unwrap();
        }
        let error = session.forward(&orders, &message).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooLarge);
        session.send(&orders, &Draft::text("small")).unwrap();
        // The transaction is still valid, but 1 GiB exceeds this store's quota.
        let error = session.commit().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::RolledBack);
        assert!(error.to_string().contains("max_disk_bytes"), "{error}");
    });
}

#[test]
fn xa_start_fails_at_branch_limit() {
    run_with_memory_limit("limits::xa_start_fails_at_branch_limit", 128 * MIB, || {
        let connection = Connection::connect("mem:branches").unwrap();
        let session = connection.session(Mode::XaOnly).unwrap();
        for xid in (0..BRANCHES).map(|number| create_xid(&number.to_string())) {
            session.xa_start(&xid, Start::New).unwrap();
            session.xa_end(&xid, End::Success).unwrap();
        }
        let error = session.xa_start(&create_xid("one more"), Start::New).unwrap_err();
        assert_eq!(error.code(), XaCode::RolledBackTransient);
    });
}

#[test]
fn backlog_stays_within_memory_limit() {
    run_with_memory_limit("limits::backlog_stays_within_memory_limit", 80 * MIB, || {
        let (store, body) = (TestStore::new(), vec![1; MIB as usize]);
        let url = format!("file:{}?max_memory_bytes={}", store.path().display(), 8 * MIB);
        let (connection, orders) =
            (Connection::connect(&url).unwrap(), parse_destination("orders"));
        let session = connection.session(Mode::AutoAcknowledge).unwrap();
        for _ in 0..100 {
            session.send(&orders, &Draft::bytes(&body)).unwrap();
        }
        let non_persistent = Draft { persistent: false, ..Draft::bytes(&body) };
        let error = (0..100).find_map(|_| session.send(&orders, &non_persistent).err());
        assert_eq!(error.unwrap().kind(), ErrorKind::Full);
        let received = (0..).take_while(|_| !receive_available(&session, "orders", 1).is_empty());
        assert_eq!(received.count(), 107);
    });
}
