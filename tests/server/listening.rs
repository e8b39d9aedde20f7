//! The server's listen options, authentication and shutdown.

use std::net::TcpListener;

use xamq::protocol::openwire::codec::ConnectionInfo;
use xamq::{Connection, Credentials, ErrorKind, Server, ServerOptions};

use test_support::peer::*;

fn create_ephemeral_port_options() -> ServerOptions {
    ServerOptions { listen: "tcp://:0".into(), ..ServerOptions::default() }
}

#[test]
fn invalid_listen_option_error_names_cause_and_omits_password() {
    for (options, expected_text) in [
        ("listen=tcp://0.0.0.0:0", "needs a user and a password"),
        ("listen=tcp://[::]:0", "needs a user and a password"),
        ("listen=tcp://app:sesame@127.0.0.1:0", "tcp://HOST:PORT"),
        ("listen=127.0.0.1:0", "tcp://HOST:PORT"),
        ("listen=ssl://127.0.0.1:0", "needs a certificate"),
        ("listen=tcp://:0&listen_key_file=k", "must be set together"),
        ("listen=tcp://:0&listen_key_file=k&listen_certificate_file=c", "needs an ssl://"),
        ("listen=tcp://:0&listen_user=app", "must be set together"),
        ("listen=tcp://:0&listen_password=sesame", "listen_password"),
        ("listen=tcp://:0&listen_password_env=sesame", "is not set"),
        ("listen=tcp://:0&listen_user=app&listen_password_file=/dev/null", "is empty"),
        ("listen_user=app", "need the option listen"),
    ] {
        let error = Connection::connect(&format!("{}?{options}", create_memory_url()));
        let error = error.expect_err(options).to_string();
        assert!(error.contains(expected_text) && !error.contains("sesame"), "{options}: {error}");
    }
}

#[test]
fn listen_password_env_reads_password_from_variable() {
    let options = "listen=tcp://:0&listen_user=app&listen_password_env=CARGO_PKG_NAME";
    let store = Connection::connect(&format!("{}?{options}", create_memory_url())).unwrap();
    let info = ConnectionInfo {
        user: Some("app".into()),
        password: Some("xamq".into()),
        ..create_connection_info()
    };
    let mut peer = Peer::connect_authenticated(store.listen_address().unwrap(), info);
    peer.send_request(create_wire_message("in")).unwrap();
    assert_eq!(list_queue_texts(&store), ["in"]);
}

#[test]
fn password_file_ignores_line_ending_and_byte_order_mark() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for text in ["a b", "a b\n", "\u{feff}a b\r\n\r\n"] {
        std::fs::write(&file, text).unwrap();
        let credentials = Credentials::with_password_file("app", file.path()).unwrap();
        assert_eq!(credentials.password, "a b");
    }
}

#[test]
fn invalid_credentials_are_rejected_and_close_connection() {
    let options = ServerOptions {
        credentials: Some(Credentials { user: "app".into(), password: "ab".into() }),
        ..create_ephemeral_port_options()
    };
    let server = Server::start(&create_memory_url(), &options).unwrap();
    for (user, password) in [("app", "a"), ("app", "abab"), ("app", ""), ("other", "ab")] {
        let mut peer = Peer::connect_unauthenticated(server.listen_address());
        let info = ConnectionInfo {
            user: Some(user.into()),
            password: Some(password.into()),
            ..create_connection_info()
        };
        assert_eq!(peer.send_request(info).unwrap_err().class, "java.lang.SecurityException");
        assert_eq!(peer.wait_for_close(), 0);
    }
}

#[test]
fn store_listens_on_loopback_until_last_embedded_connection_closes() {
    let url = create_memory_url();
    let first = Connection::connect(&url).unwrap();
    assert_eq!(first.listen_address(), None);
    let listen = |address| Connection::connect(&format!("{url}?listen={address}"));
    let address = listen("tcp://:0").unwrap().listen_address().unwrap();
    assert!(address.ip().is_loopback());
    assert_eq!(listen("tcp://:0").unwrap().listen_address(), Some(address));
    assert_eq!(listen("tcp://:1").err().unwrap().kind(), ErrorKind::InvalidArgument);

    let peer = Peer::connect_authenticated(address, create_connection_info());
    first.close();
    assert_eq!(peer.wait_for_close(), 0);
}

#[test]
fn listen_on_bound_port_fails_with_in_use() {
    let other_listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url =
        format!("{}?listen=tcp://{}", create_memory_url(), other_listener.local_addr().unwrap());
    assert_eq!(Connection::connect(&url).err().unwrap().kind(), ErrorKind::InUse);
}

#[test]
fn dropping_server_releases_deliveries_and_closes_connections() {
    let url = create_memory_url();
    let store = Connection::connect(&url).unwrap();
    enqueue_texts(&store, &["a"]);
    let server = Server::start(&url, &create_ephemeral_port_options()).unwrap();
    let idle_peer = Peer::connect(server.listen_address());
    let mut peer = Peer::connect_authenticated(server.listen_address(), create_connection_info());
    peer.send_command(create_consumer_info(1));
    peer.receive_dispatch();
    drop(server);
    let statistics = store.statistics().unwrap();
    let row = statistics.of(&get_test_queue()).unwrap();
    assert_eq!((row.depth, row.in_flight, row.consumers), (1, 0, 0));
    assert_eq!((peer.wait_for_close(), idle_peer.wait_for_close()), (0, 0));
}
