//! Assertions and value builders that many cases share.

use std::fmt::{Debug, Display};
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::{Wake, Waker};
use std::thread;
use std::time::{Duration, SystemTime};

use xamq::xa::XaCode;
use xamq::{ConsumerOptions, Delivery, Draft, Error, ErrorKind, Subscription, XaError};

pub trait HasErrorCode: Display {
    type Code: Debug + PartialEq;
    fn get_code(&self) -> Self::Code;
}

impl HasErrorCode for Error {
    type Code = ErrorKind;
    fn get_code(&self) -> ErrorKind {
        self.kind()
    }
}

impl HasErrorCode for XaError {
    type Code = XaCode;
    fn get_code(&self) -> XaCode {
        self.code()
    }
}

/// Asserts that `result` is an error with the code `expected`, and returns its message.
#[track_caller]
pub fn assert_error<T, E: HasErrorCode>(result: Result<T, E>, expected: E::Code) -> String {
    let Err(error) = result else {
        panic!("expected {expected:?}, but the call succeeded");
    };
    assert_eq!(error.get_code(), expected, "{error}");
    error.to_string()
}

pub fn sleep_ms(duration_ms: u64) {
    thread::sleep(Duration::from_millis(duration_ms));
}

pub fn get_wall_clock_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

/// Joins the texts of `deliveries` with spaces, and appends `#COUNT` to each redelivery.
pub fn format_deliveries(deliveries: impl IntoIterator<Item = Delivery>) -> String {
    let format_delivery =
        |delivery: Delivery| match (delivery.message.text(), delivery.delivery_count) {
            (None, _) => format!("{:?}", delivery.message),
            (Some(text), 1) => text.into(),
            (Some(text), count) => format!("{text}#{count}"),
        };
    Vec::from_iter(deliveries.into_iter().map(format_delivery)).join(" ")
}

/// Joins the numbers in `range` with spaces.
pub fn format_numbers(range: Range<usize>) -> String {
    Vec::from_iter(range.map(|number| number.to_string())).join(" ")
}

pub fn create_consumer_options(subscription: &Subscription) -> ConsumerOptions {
    ConsumerOptions { subscription: subscription.clone(), ..ConsumerOptions::default() }
}

pub fn create_non_persistent_draft() -> Draft<'static> {
    Draft { persistent: false, ..Draft::text("") }
}

pub fn create_expiring_draft(duration_ms: u64) -> Draft<'static> {
    Draft { time_to_live: Some(Duration::from_millis(duration_ms)), ..Draft::text("") }
}

pub fn create_delayed_draft(duration_ms: u64) -> Draft<'static> {
    Draft { delay: Duration::from_millis(duration_ms), ..Draft::text("") }
}

/// Returns a waker, and a channel that receives one item per wake-up.
pub fn create_test_waker() -> (Waker, Receiver<()>) {
    struct ChannelWaker(Sender<()>);
    impl Wake for ChannelWaker {
        fn wake(self: Arc<Self>) {
            let _ = self.0.send(());
        }
    }
    let (sender, wakeups) = mpsc::channel();
    (Arc::new(ChannelWaker(sender)).into(), wakeups)
}
