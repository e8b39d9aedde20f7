//! URLs, logins, and peers that are not brokers.

use std::io::Write;
use std::net::TcpListener;
use std::thread;

use xamq::Credentials;

use crate::fixture::*;

tests! {
    on_both_brokers: [
        broker_validates_credentials,
    ],
    once: [
        invalid_option_error_names_option,
        malformed_url_error_omits_password,
        handshake_error_names_peer_address,
    ],
}

fn assert_url_rejected(url: &str) -> String {
    assert_error(Connection::connect(url), ErrorKind::InvalidArgument)
}

fn invalid_option_error_names_option() {
    let proxy = Proxy::start(None);
    for (option, name) in [
        ("jms.useAsyncSend=true", "jms.useAsyncSend"),
        ("max_disk_bytes=2000000", "max_disk_bytes"),
        ("prefetch=-1", "prefetch"),
        ("timeout_ms=0", "timeout_ms"),
        ("pipeline=maybe", "pipeline"),
        ("max_deliveries=many", "max_deliveries"),
        ("reconnect_timeout_ms=100", "reconnect_timeout_ms"),
        ("ca_file=roots.pem", "ca_file"),
    ] {
        let error = assert_url_rejected(&format!("{}?{option}", proxy.get_url()));
        assert!(error.contains(name), "{error}");
    }
    let error = assert_url_rejected(&format!("{}?randomize=false", proxy.get_failover_url()));
    assert!(error.contains("randomize"), "{error}");
}

fn malformed_url_error_omits_password() {
    let proxy = Proxy::start(None);
    let url = proxy.get_url();
    let address = url.strip_prefix("tcp://").unwrap();
    for url in [
        format!("tcp://alice:hunter2@{address}"),
        format!("{url}?hunter2@somewhere"),
        format!("{url}/hunter2"),
        format!("{url}?user=alice&password=a&hunter2"),
        format!("{url}?password=hunter2&colour=red"),
        format!("failover:({url}?password=hunter2,{url})"),
        format!("failover:{url}?password=hunter2"),
        format!("failover:({url},mem:hunter2)"),
        "failover:()?password=hunter2".into(),
        "tcp://?password=hunter2".into(),
    ] {
        let error = assert_url_rejected(&url);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

fn broker_validates_credentials(broker: &TestBroker) {
    Connection::connect(&broker.get_url("user=alice&password=s%65cret")).unwrap();
    let invalid_url = broker.get_url("user=alice&password=hunter2");
    let (location, options) = invalid_url.split_once('?').unwrap();
    for url in [&invalid_url, &format!("failover:({location})?{options}")] {
        let error = assert_error(Connection::connect(url), ErrorKind::Denied);
        assert!(!error.contains("hunter2"), "{error}");
    }
    let (user, password) = ("alice".into(), "secret".into());
    Connection::connect_as(&invalid_url, Some(&Credentials { user, password })).unwrap();
}

fn handshake_error_names_peer_address() {
    for response in [&b""[..], b"HTTP/1.1 400 Bad Request\r\n\r\n", b"\0\0\0\x01\x63"] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let peer = thread::spawn(move || {
            let (mut socket, _) = listener.accept().unwrap();
            socket.write_all(response).unwrap();
            socket
        });
        let result = Connection::connect(&format!("tcp://{address}?timeout_ms=200"));
        assert!(assert_error(result, ErrorKind::ConnectionLost).contains(&address));
        peer.join().unwrap();
    }
}
