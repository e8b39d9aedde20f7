//! The owner process's Unix socket, with peers that violate the protocol or reach its limits.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::thread;

use xamq::{Draft, ErrorKind, Mode};

use test_support::command::{CommandFixture, browse_texts, get_statistic};
use test_support::sample::parse_destination;
use test_support::waiting::{TEST_TIMEOUT, wait_until};

/// A handshake request: version 1, a heartbeat of 9 s and 0 ns, no credentials and no options.
const HANDSHAKE: [u8; 5] = [1, 9, 0, 0, 0];
/// A request to open a session: the frame variant, request id, blocking mode and request variant.
const OPEN_SESSION: [u8; 4] = [0, 1, 0, 1];

fn encode_frame(payload: &[u8]) -> Vec<u8> {
    let size = (payload.len() as u32 + 1).to_be_bytes();
    [&size[..], &[200], payload].concat()
}

/// Sends `bytes`, and returns all bytes received until the owner closes the connection.
fn exchange_bytes(fixture: &CommandFixture, bytes: &[u8], should_shut_down: bool) -> Vec<u8> {
    let mut stream = UnixStream::connect(fixture.get_path("data/socket")).unwrap();
    stream.set_read_timeout(Some(TEST_TIMEOUT)).unwrap();
    stream.write_all(bytes).unwrap();
    if should_shut_down {
        stream.shutdown(Shutdown::Write).unwrap();
    }
    let mut response = Vec::new();
    if let Err(error) = stream.read_to_end(&mut response) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
    response
}

#[test]
fn invalid_frame_closes_only_its_connection() {
    let fixture = CommandFixture::new();
    let _owner = fixture.spawn_server("data");
    let other_connection = fixture.connect_store("data");
    let unknown_session = encode_frame(&[0, 1, 0, 20, 5, 1]);
    let oversized = [127, 255, 255, 255, 200];
    for invalid_frame in [
        &oversized[..],
        &[0, 0, 0, 0, 200],
        b"\0\0\0\x02\x01\0",
        &encode_frame(&[9]),
        &unknown_session,
    ] {
        assert!(
            !exchange_bytes(&fixture, &[&encode_frame(&HANDSHAKE), invalid_frame].concat(), false)
                .is_empty()
        );
    }
    assert_eq!(exchange_bytes(&fixture, &[0, 1, 0, 0, 200], false), b"");
    assert_eq!(browse_texts(&other_connection, "q"), [""; 0]);
}

#[test]
fn random_requests_cause_no_owner_failure_or_log_output() {
    let fixture = CommandFixture::new();
    let (mut owner, _) = fixture.spawn_server("data");
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..600 {
        // The prefix is usually well-formed, so that the random bytes are parsed as arguments.
        let mut request = match round % 3 {
            0 => vec![0, 2, random.u8(..2), random.u8(..18)],
            1 => vec![0, 2, random.u8(..2), 20, 0, random.u8(..15)],
            _ => vec![1, random.u8(..6)],
        };
        let limit = if random.bool() { 3 } else { 255 };
        request.extend((0..random.usize(..12)).map(|_| random.u8(..=limit)));
        let frames = [&HANDSHAKE[..], &OPEN_SESSION, &request].map(encode_frame).concat();
        assert!(!exchange_bytes(&fixture, &frames, true).is_empty());
    }
    fixture.run_xamq("send data q a").assert_success();
    owner.send_signal("TERM");
    let output = owner.wait_for_exit();
    assert_eq!((output.status, &*output.stderr), (Some(0), ""));
}

/// An owner waits up to 2 s for a peer to read its last responses. If it waited that long for an
/// idle peer, the rounds of this test would exceed `TEST_TIMEOUT`.
#[test]
fn owner_close_does_not_wait_for_idle_peers() {
    let fixture = CommandFixture::new();
    let close_owner_with_idle_peers = move || {
        for _ in 0..=TEST_TIMEOUT.as_secs() / 2 {
            let owner = fixture.connect_store("data");
            // The peers are idle before the handshake, between two frames, and within a frame.
            let peers =
                [vec![], encode_frame(&HANDSHAKE), [encode_frame(&HANDSHAKE), vec![0, 0]].concat()]
                    .map(|bytes| {
                        let mut peer =
                            UnixStream::connect(fixture.get_path("data/socket")).unwrap();
                        peer.write_all(&bytes).unwrap();
                        if !bytes.is_empty() {
                            peer.read_exact(&mut [0]).unwrap();
                        }
                        peer
                    });
            owner.close();
            drop(owner);
            for mut peer in peers {
                peer.read_to_end(&mut Vec::new()).unwrap();
            }
        }
        fixture.run_xamq("send data q a").assert_success();
    };
    let rounds = thread::spawn(close_owner_with_idle_peers);
    wait_until(|| rounds.is_finished());
    rounds.join().unwrap();
}

#[test]
fn blocked_request_does_not_block_other_sessions_of_connection() {
    let fixture = CommandFixture::new();
    let _owner = fixture.spawn_server("data?max_memory_bytes=150000");
    let store = fixture.connect_store("data");
    let body = [0; 100_000];
    let draft = Draft { persistent: false, ..Draft::bytes(&body) };
    let [send_session, receive_session] =
        [(); 2].map(|()| store.session(Mode::AutoAcknowledge).unwrap());
    let consumer = receive_session.consumer(&parse_destination("q")).unwrap();
    // Each send blocks until a receive on the same connection frees non-persistent memory.
    thread::scope(|scope| {
        scope.spawn(|| (0..20).for_each(|_| _ = consumer.receive(Some(TEST_TIMEOUT)).unwrap()));
        (0..20).for_each(|_| _ = send_session.send(&parse_destination("q"), &draft).unwrap());
    });
    assert_eq!(get_statistic(&store, "q", |row| row.consumed), 20);
}

#[test]
fn session_count_per_connection_is_limited() {
    let fixture = CommandFixture::new();
    let _owner = fixture.spawn_server("data");
    let store = fixture.connect_store("data");
    let open_session = || store.session(Mode::Transacted);
    let mut sessions: Vec<_> = (0..10_000).map(|_| open_session().unwrap()).collect();
    assert_eq!(open_session().err().unwrap().kind(), ErrorKind::TooLarge);
    sessions.pop();
    open_session().unwrap();
}
