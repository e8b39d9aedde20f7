//! `ssl://` connections to Classic and to xamq's server.

use xamq::{Server, ServerOptions, TlsFiles};

use crate::fixture::*;

tests! {
    on_both_brokers: [],
    once: [
        ca_file_validates_classic_certificate,
        certificate_with_wrong_issuer_or_name_is_rejected,
        failover_skips_untrusted_endpoint,
        failover_error_names_cause_per_endpoint,
        invalid_ca_file_error_names_file,
        tls_mismatch_fails_connection,
        xamq_server_supports_native_protocol_over_tls,
    ],
}

fn create_tls_url(host: &str, port: u16, authority: &TestBroker) -> String {
    let ca_file = authority.directory.join("authority.pem");
    format!("ssl://{host}:{port}?ca_file={}", ca_file.display())
}

/// Sends and receives concurrently on one stream, with bodies that span many TLS records.
fn assert_transfers_messages(url: &str) {
    let (client, queue) = (Client::new(url, Mode::AutoAcknowledge), create_destination("secure"));
    let reader = client.connection.session(Mode::AutoAcknowledge).unwrap();
    let consumer = reader.consumer(&queue).unwrap();
    let body = Vec::from_iter((0..300_000u32).map(|index| (index % 251) as u8));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for _ in 0..8 {
                client.session.send(&queue, &Draft::bytes(&body)).unwrap();
            }
        });
        for _ in 0..8 {
            let delivery = consumer.receive(Some(TEST_TIMEOUT)).unwrap().unwrap();
            assert!(delivery.message.body() == body);
        }
    });
}

fn ca_file_validates_classic_certificate() {
    assert_transfers_messages(&create_tls_url("127.0.0.1", CLASSIC.ports[1], &CLASSIC));
}

fn certificate_with_wrong_issuer_or_name_is_rejected() {
    let port = CLASSIC.ports[1];
    for (url, cause) in [
        (format!("ssl://127.0.0.1:{port}"), "UnknownIssuer"),
        (format!("failover:(ssl://127.0.0.1:{port})"), "UnknownIssuer"),
        (create_tls_url("127.0.0.1", port, &ARTEMIS), "certificate"),
        (create_tls_url("localhost", port, &CLASSIC), "not valid for name"),
    ] {
        let error = assert_error(Connection::connect(&url), ErrorKind::Denied);
        assert!(error.contains(cause), "{error}");
    }
}

fn failover_skips_untrusted_endpoint() {
    let (_owner, proxy) = start_server_with_proxy();
    let url = format!("failover:(ssl://127.0.0.1:{},{})", CLASSIC.ports[1], proxy.get_url());
    let (client, queue) = (Client::new(&url, Mode::AutoAcknowledge), create_destination("orders"));
    client.send_texts(&queue, "a");
    proxy.disconnect();
    wait_until(|| client.connection.xa_recover().is_ok());
    assert_drains(&client.open_consumer(&queue), "a");
}

fn failover_error_names_cause_per_endpoint() {
    let ([plain_port, tls_port], unavailable) =
        ([0, 1].map(|index| CLASSIC.ports[index]), Proxy::start(None));
    let url = format!(
        "failover:(ssl://127.0.0.1:{tls_port},tcp://127.0.0.1:{plain_port},{})\
         ?user=u&password=wrong&reconnect_timeout_ms=100",
        unavailable.get_url()
    );
    let error = assert_error(Connection::connect(&url), ErrorKind::Denied);
    let expected = [
        format!("127.0.0.1:{tls_port} failed: invalid peer certificate"),
        format!("127.0.0.1:{plain_port} rejected the user name or password"),
        format!(
            "cannot reach the broker at {}",
            unavailable.get_url().trim_start_matches("tcp://")
        ),
    ];
    assert!(expected.iter().all(|cause| error.contains(cause)), "{error}");
}

fn invalid_ca_file_error_names_file() {
    for file in ["absent.pem", "key.pem"] {
        let path = CLASSIC.directory.join(file);
        let url = format!("ssl://127.0.0.1:{}?ca_file={}", CLASSIC.ports[1], path.display());
        assert!(assert_error(Connection::connect(&url), ErrorKind::InvalidArgument).contains(file));
    }
}

fn tls_mismatch_fails_connection() {
    let plain_on_secure = format!("tcp://127.0.0.1:{}", CLASSIC.ports[1]);
    assert_error(Connection::connect(&plain_on_secure), ErrorKind::ConnectionLost);
    let secure_on_plain = create_tls_url("127.0.0.1", CLASSIC.ports[0], &CLASSIC);
    assert!(Connection::connect(&secure_on_plain).is_err());
}

fn xamq_server_supports_native_protocol_over_tls() {
    let [certificate, key] = ["certificate.pem", "key.pem"].map(|name| {
        let pem = std::fs::read_to_string(CLASSIC.directory.join(name)).unwrap();
        let saved_on_windows = CLASSIC.directory.join(format!("windows-{name}"));
        let pem = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
        std::fs::write(&saved_on_windows, pem).unwrap();
        saved_on_windows
    });
    let options = ServerOptions {
        listen: "ssl://127.0.0.1:0".into(),
        tls: Some(TlsFiles { certificate, key }),
        ..ServerOptions::default()
    };
    let server = Server::start(&create_unique_name("mem:served"), &options).unwrap();
    let url = create_tls_url("127.0.0.1", server.listen_address().port(), &CLASSIC);
    assert_transfers_messages(&url);
    let statistics = Connection::connect(&url).unwrap().statistics().unwrap();
    assert_eq!(statistics.destinations[0].enqueued, 8);
}
