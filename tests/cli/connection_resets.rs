//! Commands over a network that resets every connection after a limited number of bytes.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use socket2::SockRef;
use xamq::{Connection, Draft, Mode};

use test_support::activemq::{Broker, create_broker_directory};
use test_support::command::{CommandFixture, browse_texts};
use test_support::sample::parse_destination;

const MESSAGE_COUNT: usize = 1000;

/// A TCP proxy to a broker that resets connection number `index` after `get_limit(index)` bytes.
struct ResettingProxy {
    address: SocketAddr,
    is_dropped: Arc<AtomicBool>,
}

impl ResettingProxy {
    fn start(broker: SocketAddr, get_limit: fn(u64) -> usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), is_dropped: Arc::default() };
        let is_dropped = proxy.is_dropped.clone();
        thread::spawn(move || {
            let clients = listener.incoming().flatten();
            let clients = clients.take_while(|_| !is_dropped.load(Ordering::SeqCst));
            for (index, client) in (0..).zip(clients) {
                let broker = TcpStream::connect(broker).unwrap();
                thread::spawn(move || relay_connection(&client, &broker, get_limit(index)));
            }
        });
        proxy
    }

    fn get_url(&self) -> String {
        format!("tcp://{}", self.address)
    }
}

impl Drop for ResettingProxy {
    fn drop(&mut self) {
        self.is_dropped.store(true, Ordering::SeqCst);
        // A connection unblocks the accept loop, which then sees `is_dropped`.
        let _ = TcpStream::connect(self.address);
    }
}

fn relay_connection(client: &TcpStream, broker: &TcpStream, limit_bytes: usize) {
    let relayed_bytes = AtomicUsize::new(0);
    let relay_bytes = |mut from: &TcpStream, mut to: &TcpStream| {
        let mut buffer = [0; 4096];
        // With a zero linger time, closing the socket sends a TCP reset.
        SockRef::from(from).set_linger(Some(Duration::ZERO)).unwrap();
        let _ = to.set_nodelay(true);
        while let Ok(size @ 1..) = from.read(&mut buffer)
            && relayed_bytes.fetch_add(size, Ordering::SeqCst) + size <= limit_bytes
            && to.write_all(&buffer[..size]).is_ok()
        {}
        // Unblocks the read of the opposite direction without sending a FIN.
        let _ = to.shutdown(Shutdown::Read);
    };
    thread::scope(|scope| {
        scope.spawn(|| relay_bytes(client, broker));
        relay_bytes(broker, client);
    });
}

fn get_seeded_limit(index: u64) -> usize {
    fastrand::Rng::with_seed(index).usize(100_000..200_000)
}

/// Sends `MESSAGE_COUNT` texts of 1,000 bytes to `queue`, and returns the texts.
fn fill_queue(store: &Connection, queue: &str) -> Vec<String> {
    let sent = Vec::from_iter((0..MESSAGE_COUNT).map(|index| format!("{index:01000}")));
    let session = store.session(Mode::Transacted).unwrap();
    sent.iter()
        .for_each(|text| _ = session.send(&parse_destination(queue), &Draft::text(text)).unwrap());
    session.commit().unwrap();
    sent
}

fn serve_store(fixture: &CommandFixture) -> (Connection, SocketAddr) {
    let store = fixture.connect_store("served?listen=tcp://127.0.0.1:0");
    let address = store.listen_address().unwrap();
    (store, address)
}

/// Moves 1 MB to the broker at `url`, to another of its queues, and back to a local store.
fn assert_moves_complete(fixture: &CommandFixture, url: &str, keeps_order: bool) {
    let local = fixture.connect_store("local");
    let sent = fill_queue(&local, "outbound");
    for arguments in [
        format!("local outbound first --to {url}"),
        format!("{url} first second --timeout 3s"),
        format!("{url} second inbound --to local --count {MESSAGE_COUNT} --timeout 10s"),
    ] {
        let output = fixture.run_xamq(&format!("move {arguments}")).assert_success();
        assert_eq!(output, "Moved 1000 messages\n", "{arguments}");
    }
    let mut received = browse_texts(&local, "inbound");
    if !keeps_order {
        received.sort();
    }
    assert!(received == sent, "the queued texts differ from the {} sent texts", sent.len());
    assert_eq!((browse_texts(&local, "outbound").len(), local.xa_recover().unwrap()), (0, vec![]));
}

#[test]
fn move_through_xamq_server_completes_despite_resets() {
    let fixture = CommandFixture::new();
    let (store, address) = serve_store(&fixture);
    assert_moves_complete(
        &fixture,
        &ResettingProxy::start(address, get_seeded_limit).get_url(),
        true,
    );
    let statistics = store.statistics().unwrap();
    assert!(statistics.destinations.iter().all(|row| row.depth + row.in_flight == 0));
}

#[test]
fn move_through_classic_completes_despite_resets() {
    let mut broker = Broker::start("classic", &create_broker_directory("resets"));
    let address = SocketAddr::from(([127, 0, 0, 1], broker.wait_for_ports()[0]));
    let proxy = ResettingProxy::start(address, get_seeded_limit);
    for url in [proxy.get_url(), format!("failover:({})", proxy.get_url())] {
        // Classic requeues a redelivery behind earlier redeliveries, so the order may change.
        assert_moves_complete(&CommandFixture::new(), &url, false);
    }
    let direct = Connection::connect(&format!("tcp://{address}")).unwrap();
    for queue in ["first", "second", "ActiveMQ.DLQ"] {
        assert_eq!(browse_texts(&direct, queue).len(), 0, "{queue}");
    }
}

#[test]
fn stalled_move_reports_address_and_reset() {
    let fixture = CommandFixture::new();
    let (store, address) = serve_store(&fixture);
    let session = store.session(Mode::AutoAcknowledge).unwrap();
    session.send(&parse_destination("q"), &Draft::text(&"x".repeat(300_000))).unwrap();
    let proxy = ResettingProxy::start(address, get_seeded_limit);
    let output = fixture.run_xamq(&format!("move {} q --to local", proxy.get_url()));
    output.assert_failure(4, &format!("the broker at {} reset the connection", proxy.address));
    test_support::waiting::wait_until(|| browse_texts(&store, "q").len() == 1);
}

#[test]
fn receive_prints_each_message_once_despite_resets() {
    let fixture = CommandFixture::new();
    let (store, address) = serve_store(&fixture);
    let sent = fill_queue(&store, "q");
    let proxy = ResettingProxy::start(address, get_seeded_limit);
    let arguments = format!("receive {} q --count {MESSAGE_COUNT} --timeout 10s", proxy.get_url());
    let output = fixture.run_xamq(&arguments).assert_success();
    let mut printed = Vec::from_iter(output.lines());
    // The server may detect a reset after the next connection has begun to receive.
    printed.sort();
    assert!(printed == sent, "the printed texts differ from the {} sent texts", sent.len());
}

#[test]
fn send_completes_despite_resets() {
    let fixture = CommandFixture::new();
    let (store, address) = serve_store(&fixture);
    let sent = Vec::from_iter((0..30).map(|index| format!("{index:030000}")));
    std::fs::write(fixture.get_path("lines"), sent.join("\n")).unwrap();
    // The limit falls inside a message, so no commit's outcome is unknown.
    let proxy = ResettingProxy::start(address, |_| 195_000);
    let mut command = fixture.create_xamq_command(&format!("send {} q", proxy.get_url()));
    let output =
        command.stdin(std::fs::File::open(fixture.get_path("lines")).unwrap()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(
        browse_texts(&store, "q") == sent,
        "the queued texts differ from the {} sent texts",
        sent.len()
    );
}

#[test]
fn reconnect_rereads_password_file() {
    let fixture = CommandFixture::new();
    let write_password = |name, text| std::fs::write(fixture.get_path(name), text).unwrap();
    write_password("server_password", "first");
    write_password("password", "first");
    let store = fixture.connect_store(&format!(
        "served?listen=tcp://127.0.0.1:0&listen_user=u&listen_password_file={}",
        fixture.get_path("server_password").display()
    ));
    let get_limit = |index| if index == 0 { 100_000 } else { usize::MAX };
    let proxy = ResettingProxy::start(store.listen_address().unwrap(), get_limit);
    let options = "--count 2 --user u --password-file password";
    let mut receiver = fixture.spawn_xamq(&format!("receive {} q {options}", proxy.get_url()));
    let session = store.session(Mode::AutoAcknowledge).unwrap();
    session.send(&parse_destination("q"), &Draft::text("a")).unwrap();
    assert_eq!(receiver.read_line(), "a");
    write_password("password", "second");
    // This message exceeds the first connection's limit, and so causes the reconnect.
    session.send(&parse_destination("q"), &Draft::text(&"x".repeat(200_000))).unwrap();
    receiver.wait_for_exit().assert_failure(1, "password");
}
