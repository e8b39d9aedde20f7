//! Test wrappers for sessions and consumers. Messages are written as space-separated texts: `"a
//! b#2"` is the text `a` on its first delivery, then `b` on its second.

use std::sync::Arc;
use std::time::Duration;

use xamq::xa::{End, Phases, Start, Vote};
use xamq::{
    Connection, Consumer, ConsumerOptions, Delivery, Destination, DestinationStatistics, Draft,
    MapBuf, Mode, Session, Stamp, Subscription, Value, Xid,
};

use super::{Scope, TEST_TIMEOUT, format_deliveries, generate_xid};

/// A session and its connection.
pub struct Client {
    pub connection: Arc<Connection>,
    pub session: Session,
    scope: Scope,
    idle_timeout: Duration,
}

/// A consumer of a [`Client`].
pub struct TestConsumer<'a> {
    pub consumer: Consumer,
    client: &'a Client,
}

impl Client {
    pub(super) fn new(
        connection: Arc<Connection>,
        mode: Mode,
        scope: Scope,
        idle_timeout: Duration,
    ) -> Self {
        Self { session: connection.session(mode).unwrap(), connection, scope, idle_timeout }
    }

    /// Runs `operation` in a transaction of the trial's scope and should_commit it. If a transaction is
    /// already active, runs `operation` in that one.
    pub fn run_in_scope<T>(&self, operation: impl FnOnce() -> T) -> T {
        if self.session.in_transaction() || self.session.active_branch().is_some() {
            return operation();
        }
        match self.scope {
            Scope::Plain => operation(),
            _ => self.run_transaction(operation, true),
        }
    }

    /// Runs `operation` in a transaction and rolls it back. The transaction is local unless the
    /// trial's scope is XA.
    pub fn run_and_roll_back<T>(&self, operation: impl FnOnce() -> T) -> T {
        self.run_transaction(operation, false)
    }

    fn run_transaction<T>(&self, operation: impl FnOnce() -> T, should_commit: bool) -> T {
        if self.scope != Scope::Xa {
            self.session.begin().unwrap();
            let result = operation();
            match should_commit {
                true => self.session.commit().unwrap(),
                false => self.session.rollback().unwrap(),
            }
            return result;
        }
        let mut result = None;
        let xid = self.run_in_branch(|| result = Some(operation()));
        if self.connection.xa_prepare(&xid).unwrap() == Vote::Prepared {
            match should_commit {
                true => self.connection.xa_commit(&xid, Phases::Two).unwrap(),
                false => self.connection.xa_rollback(&xid).unwrap(),
            }
        }
        result.unwrap()
    }

    /// Starts a new branch, which stays associated with the session.
    pub fn start_branch(&self) -> Xid {
        let xid = generate_xid();
        self.session.xa_start(&xid, Start::New).unwrap();
        xid
    }

    /// Runs `operation` in a new branch, and ends the branch.
    pub fn run_in_branch<T>(&self, operation: impl FnOnce() -> T) -> Xid {
        let xid = self.start_branch();
        operation();
        self.session.xa_end(&xid, End::Success).unwrap();
        xid
    }

    /// Runs `operation` in a new branch, and prepares the branch.
    pub fn prepare_branch<T>(&self, operation: impl FnOnce() -> T) -> Xid {
        let xid = self.run_in_branch(operation);
        assert_eq!(self.connection.xa_prepare(&xid).unwrap(), Vote::Prepared);
        xid
    }

    pub fn is_in_doubt(&self, xid: &Xid) -> bool {
        self.connection.xa_recover().unwrap().contains(xid)
    }

    /// Sends each of the space-separated `texts` as a persistent text message.
    pub fn send_texts(&self, destination: &Destination, texts: &str) {
        self.send_with_template(destination, texts, Draft::text(""));
    }

    /// Sends each of `texts` with the headers and properties of `template`.
    pub fn send_with_template(&self, destination: &Destination, texts: &str, template: Draft<'_>) {
        self.run_in_scope(|| {
            for body in texts.split_whitespace().map(str::as_bytes) {
                self.send_draft(destination, Draft { body, ..template });
            }
        });
    }

    /// Sends each of `texts` with the property `name` set to `value`.
    pub fn send_with_property(
        &self,
        destination: &Destination,
        texts: &str,
        name: &str,
        value: Value<'_>,
    ) {
        let properties = MapBuf::from_iter([(name, value)]);
        let template = Draft { properties: properties.as_map(), ..Draft::text("") };
        self.send_with_template(destination, texts, template);
    }

    pub fn send_draft(&self, destination: &Destination, draft: Draft<'_>) -> Stamp {
        self.run_in_scope(|| self.session.send(destination, &draft).unwrap())
    }

    pub fn open_consumer(&self, source: &Destination) -> TestConsumer<'_> {
        self.open_with_options(source, &ConsumerOptions::default())
    }

    pub fn open_with_selector(&self, source: &Destination, selector: &str) -> TestConsumer<'_> {
        let options =
            ConsumerOptions { selector: Some(selector.into()), ..ConsumerOptions::default() };
        self.open_with_options(source, &options)
    }

    pub fn open_subscriber(
        &self,
        topic: &Destination,
        subscription: &Subscription,
    ) -> TestConsumer<'_> {
        self.open_with_options(topic, &super::create_consumer_options(subscription))
    }

    pub fn open_with_options(
        &self,
        source: &Destination,
        options: &ConsumerOptions,
    ) -> TestConsumer<'_> {
        let consumer = self.session.consumer_with(source, options).unwrap();
        let client = self;
        TestConsumer { consumer, client }
    }

    /// Asserts that a new consumer of `source` receives exactly the messages `expected`.
    #[track_caller]
    pub fn assert_drains(&self, source: &Destination, expected: &str) {
        self.open_consumer(source).assert_drains(expected);
    }

    pub fn browse_texts(&self, queue: &Destination, selector: Option<&str>) -> String {
        let browser = self.connection.browse(queue, selector).unwrap();
        format_deliveries(browser.map(Result::unwrap))
    }

    pub fn list_contents(&self, destination: &Destination) -> String {
        let contents = self.connection.contents(destination).unwrap();
        format_deliveries(contents.map(Result::unwrap))
    }

    /// Returns the size of the store's files minus spare space. It is too high during
    /// preallocation.
    pub fn get_used_disk_bytes(&self) -> u64 {
        let disk = self.connection.statistics().unwrap().disk;
        disk.total_bytes - disk.spare_bytes
    }

    pub fn get_statistics(&self, destination: &Destination) -> DestinationStatistics {
        let statistics = self.connection.statistics().unwrap();
        let row = statistics.of(destination).cloned();
        row.unwrap_or_else(|| panic!("no statistics for {destination}"))
    }
}

impl TestConsumer<'_> {
    /// Returns the next message, and panics if none arrives within `TEST_TIMEOUT`.
    #[track_caller]
    pub fn receive_next(&self) -> Delivery {
        let delivery = self.client.run_in_scope(|| self.receive_within(TEST_TIMEOUT));
        delivery.expect("a message arrives within TEST_TIMEOUT")
    }

    /// Receives without a timeout, so that a lost wake-up makes the case hang.
    pub fn receive_blocking(&self) -> Option<Delivery> {
        self.client.run_in_scope(|| self.consumer.receive(None).unwrap())
    }

    /// Returns the next message, or `None` after the target's `idle_timeout`.
    pub fn try_receive(&self) -> Option<Delivery> {
        self.client.run_in_scope(|| self.receive_within(self.client.idle_timeout))
    }

    /// Asserts that the next messages are `expected`. More may follow.
    #[track_caller]
    pub fn assert_receives(&self, expected: &str) {
        let deliveries = expected.split_whitespace();
        let deliveries = deliveries.map_while(|_| self.receive_within(TEST_TIMEOUT));
        assert_eq!(self.client.run_in_scope(|| format_deliveries(deliveries)), expected);
    }

    /// Asserts that the next messages are `expected`, and that no other message follows.
    #[track_caller]
    pub fn assert_drains(&self, expected: &str) {
        self.assert_receives(expected);
        assert_eq!(
            format_deliveries(self.try_receive()),
            "",
            "unexpected message after {expected:.80?}"
        );
    }

    fn receive_within(&self, timeout: Duration) -> Option<Delivery> {
        self.consumer.receive(Some(timeout)).unwrap()
    }
}
