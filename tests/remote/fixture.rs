//! The brokers that most tests share, and the common helper functions.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use xamq::protocol::openwire::codec::{
    ConnectionInfo, ProducerId, ProducerInfo, SessionId, SessionInfo,
};
pub use xamq::xa::{End, Phases, Start, Vote, XaCode};
pub use xamq::{Connection, Consumer, Destination, Draft, ErrorKind, Mode, Session, Xid};

pub use crate::proxy::Proxy;
use test_support::activemq::{Broker, create_broker_directory};
use test_support::peer::{self, Peer};
pub use test_support::waiting::{TEST_TIMEOUT, wait_until};

/// How long `assert_drains` waits for an unexpected message.
const EMPTY_RECEIVE_TIMEOUT: Duration = Duration::from_millis(150);

pub static CLASSIC: LazyLock<TestBroker> = LazyLock::new(|| TestBroker::start("classic"));
pub static ARTEMIS: LazyLock<TestBroker> = LazyLock::new(|| TestBroker::start("artemis"));

/// Registers a module's tests. The `on_both_brokers` functions take a `&TestBroker`; the `once`
/// functions take no argument. An unregistered test causes a dead-code warning.
macro_rules! tests {
    (on_both_brokers: [$($shared:ident),* $(,)?] $(, once: [$($single:ident),* $(,)?])? $(,)?) => {
        pub const TESTS: &[(&str, fn())] = &[
            $((concat!(module_path!(), "::classic::", stringify!($shared)), || $shared(&CLASSIC)),)*
            $((concat!(module_path!(), "::artemis::", stringify!($shared)), || $shared(&ARTEMIS)),)*
            $($((concat!(module_path!(), "::", stringify!($single)), $single),)*)?
        ];
    };
}

pub struct TestBroker {
    /// The TCP port, followed by the TLS port if the broker has one.
    pub ports: Vec<u16>,
    /// Contains `authority.pem`, and a certificate and key for 127.0.0.1 signed by that authority.
    pub directory: PathBuf,
    _process: Broker,
}

impl TestBroker {
    fn start(name: &str) -> Self {
        let directory = create_broker_directory(&format!("remote-{name}"));
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        (authority.distinguished_name).push(rcgen::DnType::CommonName, "test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap());
        let (authority, key) = (authority.unwrap(), KeyPair::generate().unwrap());
        let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        let certificate = certificate.signed_by(&key, &authority).unwrap();
        for (file, contents) in [
            ("authority.pem", authority.pem().into_bytes()),
            ("certificate.pem", certificate.pem().into_bytes()),
            ("certificate.der", certificate.der().to_vec()),
            ("key.pem", key.serialize_pem().into_bytes()),
            ("key.der", key.serialize_der()),
        ] {
            fs::write(directory.join(file), contents).unwrap();
        }
        let mut process = Broker::start(name, &directory);
        Self { ports: process.wait_for_ports(), directory, _process: process }
    }

    pub fn get_url(&self, options: &str) -> String {
        format!("tcp://127.0.0.1:{}?{options}", self.ports[0])
    }

    pub fn connect_client(&self, mode: Mode, options: &str) -> Client {
        Client::new(&self.get_url(options), mode)
    }

    pub fn start_proxy(&self) -> Proxy {
        Proxy::start(Some(self.ports[0]))
    }

    /// Sends each word of `texts` to `queue` on a new connection.
    pub fn enqueue_texts(&self, queue: &Destination, texts: &str) {
        let client = self.connect_client(Mode::Transacted, "");
        client.send_texts(queue, texts);
        client.session.commit().unwrap();
    }

    /// Asserts on a new connection that `queue` contains exactly the `expected` messages.
    #[track_caller]
    pub fn assert_drains(&self, queue: &Destination, expected: &str) {
        assert_drains(
            &self.connect_client(Mode::AutoAcknowledge, "").open_consumer(queue),
            expected,
        );
    }
}

pub struct Client {
    pub session: Session,
    pub connection: Arc<Connection>,
}

impl Client {
    pub fn new(url: &str, mode: Mode) -> Self {
        let connection = Arc::new(Connection::connect(url).unwrap());
        let session = connection.session(mode).unwrap();
        Self { session, connection }
    }

    /// Returns a `failover:` URL for the store that this client serves.
    pub fn get_failover_url(&self, options: &str) -> String {
        format!("failover:(tcp://{})?{options}", self.connection.listen_address().unwrap())
    }

    /// Opens another session on the same connection.
    pub fn open_session(&self, mode: Mode) -> Self {
        let connection = self.connection.clone();
        Self { session: connection.session(mode).unwrap(), connection }
    }

    /// Sends each word of `texts` as a text message.
    #[track_caller]
    pub fn send_texts(&self, destination: &Destination, texts: &str) {
        for text in texts.split_whitespace() {
            self.session.send(destination, &Draft::text(text)).unwrap();
        }
    }

    pub fn open_consumer(&self, source: &Destination) -> Consumer {
        self.session.consumer(source).unwrap()
    }

    /// Runs `work` in a new branch, ends the branch and returns its Xid.
    pub fn run_branch(&self, work: impl FnOnce()) -> Xid {
        let xid = Xid::new(1, create_unique_name("global").as_bytes(), b"branch").unwrap();
        self.run_in_branch(&xid, Start::New, work);
        xid
    }

    pub fn run_in_branch(&self, xid: &Xid, start: Start, work: impl FnOnce()) {
        self.session.xa_start(xid, start).unwrap();
        work();
        self.session.xa_end(xid, End::Success).unwrap();
    }

    pub fn prepare_branch(&self, work: impl FnOnce()) -> Xid {
        let xid = self.run_branch(work);
        assert_eq!(self.connection.xa_prepare(&xid).unwrap(), Vote::Prepared);
        xid
    }
}

/// Returns the owner of a new store with a low `max_memory_bytes`, and an OpenWire client of it.
pub fn start_server_with_client(mode: Mode, options: &str) -> (Client, Client) {
    let store = create_unique_name("mem:small") + "?listen=tcp://:0&max_memory_bytes=100000";
    let owner = Client::new(&store, mode);
    let url = owner.get_failover_url(options);
    (owner, Client::new(&url, mode))
}

/// Returns the owner of a new store, and a proxy to its server.
pub fn start_server_with_proxy() -> (Client, Proxy) {
    let owner = Client::new(
        &(create_unique_name("mem:served") + "?listen=tcp://:0"),
        Mode::AutoAcknowledge,
    );
    let proxy = Proxy::start(Some(owner.connection.listen_address().unwrap().port()));
    (owner, proxy)
}

/// Logs in to `port` with raw commands and opens a producer, as another client process would.
pub fn open_raw_producer(port: u16) -> (Peer, ProducerId) {
    let info = ConnectionInfo {
        client_id: Some(create_unique_name("sender")),
        ..peer::create_connection_info()
    };
    let connection_id = info.connection_id.value.clone();
    let session_id = SessionId { connection_id: connection_id.clone(), value: 0 };
    let producer_id = ProducerId { connection_id, ..Default::default() };
    let mut sender = Peer::connect_authenticated(([127, 0, 0, 1], port).into(), info);
    sender.send_command(SessionInfo { session_id, ..Default::default() });
    sender.send_command(ProducerInfo { producer_id: producer_id.clone(), ..Default::default() });
    (sender, producer_id)
}

pub fn create_unique_name(prefix: &str) -> String {
    format!("{prefix}.{:x}", xamq::MessageId::random().0)
}

pub fn create_destination(prefix: &str) -> Destination {
    create_unique_name(prefix).parse().unwrap()
}

pub fn format_numbers(count: usize) -> String {
    Vec::from_iter((0..count).map(|number| number.to_string())).join(" ")
}

/// Receives the `expected` texts. Each has the suffix `#COUNT` unless it is a first delivery.
#[track_caller]
pub fn assert_receives(consumer: &Consumer, expected: &str) {
    for word in expected.split_whitespace() {
        let delivery = consumer.receive(Some(TEST_TIMEOUT)).unwrap().expect(word);
        match (delivery.message.text().unwrap(), delivery.delivery_count) {
            (text, 1) => assert_eq!(text, word),
            (text, count) => assert_eq!(format!("{text}#{count}"), word),
        }
    }
}

#[track_caller]
pub fn assert_drains(consumer: &Consumer, expected: &str) {
    assert_receives(consumer, expected);
    let extra = consumer.receive(Some(EMPTY_RECEIVE_TIMEOUT)).unwrap();
    assert_eq!(extra.as_ref().and_then(|delivery| delivery.message.text()), None);
}

/// Asserts that `result` is an error of `kind`, and returns its message.
#[track_caller]
pub fn assert_error<T>(result: xamq::Result<T>, kind: ErrorKind) -> String {
    let error = result.err().expect("expected an error, but the call succeeded");
    assert_eq!(error.kind(), kind, "{error}");
    error.to_string()
}

#[track_caller]
pub fn assert_xa_error<T>(result: xamq::XaResult<T>, code: XaCode) {
    let error = result.err().expect("expected an error, but the call succeeded");
    assert_eq!(error.code(), code, "{error}");
}
