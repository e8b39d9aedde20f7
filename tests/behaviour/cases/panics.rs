//! A panic on a library thread, caused here by a waker, produces an error rather than a hang.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::task::{Wake, Waker};

use super::prelude::*;

cases![
    panic_in_async_send_is_reported_to_callback.requires(&[Options]),
    panic_in_waker_fails_connection_or_call.requires(&[Options]),
];

/// Panics on the first wake-up only, because closing the consumer wakes it again.
#[derive(Default)]
struct PanickingWaker(AtomicBool);

impl Wake for PanickingWaker {
    fn wake(self: Arc<Self>) {
        assert!(self.0.swap(true, Ordering::Relaxed), "an intended panic");
    }
}

/// Opens a consumer with a pending receive whose waker panics.
fn open_panicking_consumer(session: &Session, queue: &Destination) -> Consumer {
    let consumer = session.consumer(queue).unwrap();
    let waker = Waker::from(Arc::<PanickingWaker>::default());
    assert!(consumer.poll_receive(Handover::Final, &waker).unwrap().is_none());
    consumer
}

fn panic_in_async_send_is_reported_to_callback(fixture: &Fixture) {
    let connection = Connection::connect(&format!("mem:{}", generate_unique_name())).unwrap();
    let [sending, receiving] = [(); 2].map(|()| connection.session(Mode::AutoAcknowledge).unwrap());
    let queue = fixture.get_queue("orders");
    let _consumer = open_panicking_consumer(&receiving, &queue);
    let send = || {
        let (sender, results) = mpsc::channel();
        sending.send_async(&queue, &Draft::text("a"), move |it| sender.send(it).unwrap()).unwrap();
        results.recv_timeout(TEST_TIMEOUT).unwrap()
    };
    assert!(assert_error(send(), ErrorKind::OutcomeUnknown).contains("panicked"));
    assert!(assert_error(send(), ErrorKind::StoreFailed).contains("panicked"));
    sending.close();
}

fn panic_in_waker_fails_connection_or_call(fixture: &Fixture) {
    let (sender, receiver, queue) =
        (fixture.create_client(), fixture.open_connection(), fixture.get_queue("orders"));
    let session = receiver.session(Mode::AutoAcknowledge).unwrap();
    let _consumer = open_panicking_consumer(&session, &queue);
    // An embedded store calls the waker on the sender's thread.
    if thread::scope(|scope| scope.spawn(|| sender.send_texts(&queue, "a")).join().is_ok()) {
        wait_until(|| receiver.poll_failure(Waker::noop()).is_err());
        let failure = receiver.poll_failure(Waker::noop());
        assert!(assert_error(failure, ErrorKind::ConnectionLost).contains("panicked"));
    }
    receiver.close();
}
