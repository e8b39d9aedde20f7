//! The handshake between releases that use different versions of the native protocol.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use xamq::protocol::openwire::codec::*;
use xamq::{Connection, ErrorKind};

use test_support::peer::*;

/// The frame size, the frame type, the version, and two bytes of version-specific data.
const FIRST_FRAME_OF_VERSION_99: [u8; 8] = [0, 0, 0, 4, 200, 99, 0xff, 0xff];

fn create_native_handshake() -> WireFormatInfo {
    WireOptions { is_native: true, ..WireOptions::default() }.to_wire_format_info()
}

#[test]
fn server_responds_to_version_mismatch_with_only_its_version() {
    let (_store, address) = start_server();
    let mut peer = Peer::connect(address);
    peer.send_command(create_native_handshake());
    assert!(matches!(peer.receive_command(), Some(Command::WireFormatInfo(_))));
    peer.socket.write_all(&FIRST_FRAME_OF_VERSION_99).unwrap();
    let mut response = Vec::new();
    peer.socket.read_to_end(&mut response).unwrap();
    assert_eq!(response, [0, 0, 0, 2, 200, 1]);
}

#[test]
fn client_error_names_mismatched_server_version() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("tcp://{}", listener.local_addr().unwrap());
    let client = thread::spawn(move || Connection::connect(&url).err().unwrap());
    let mut server = Peer::from_socket(listener.accept().unwrap().0);
    assert!(matches!(server.receive_command(), Some(Command::WireFormatInfo(_))));
    server.send_command(create_native_handshake());
    let mut start = [0; 6];
    server.socket.read_exact(&mut start).unwrap();
    assert_eq!(start[4..], [200, 1]);
    server.socket.write_all(&FIRST_FRAME_OF_VERSION_99).unwrap();
    let error = client.join().unwrap();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("uses version 99"), "{error}");
}
