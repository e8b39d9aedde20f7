//! Copying a large message into a dead letter does not block other sessions.

use xamq::backend::{Disposition, ReceiveMode};
use xamq::{BodyKind, ConsumerOptions, Draft};

use super::{Fixture, START_MS, assert_does_not_block, send_draft};
use test_support::sample::parse_destination;

/// The body size. Each zero byte is one null value of a stream body, so validation is slow.
const BODY_BYTES: usize = if cfg!(debug_assertions) { 10 << 20 } else { 100 << 20 };

#[test]
fn large_dead_letter_does_not_block_other_sessions() {
    let (fixture, queue, body) = (Fixture::new(), parse_destination("in"), vec![0; BODY_BYTES]);
    let session = &*fixture.open_session();
    send_draft(
        session,
        &queue,
        Draft { body_kind: BodyKind::Stream, ..Draft::bytes(&body) },
        START_MS,
    );
    let consumer = session.open_consumer(&queue, &ConsumerOptions::default()).unwrap();
    let tag = session.receive(consumer, ReceiveMode::Manual, None).unwrap().unwrap().tag;
    assert_does_not_block(&fixture, || session.release(&[tag], Disposition::Rejected).unwrap());
    let statistics = fixture.connection.statistics().unwrap();
    assert_eq!(statistics.of(&parse_destination("DLQ.in")).unwrap().depth, 1);
}
