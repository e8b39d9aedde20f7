//! `move` between two stores, killed after each frame that it sends to one of them.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;
use std::{fs, thread};

use socket2::{SockAddr, Socket, Type};
use xamq::{Connection, Draft, Mode};

use test_support::activemq::{Broker, create_broker_directory};
use test_support::command::{ChildProcess, CommandFixture, browse_texts};
use test_support::sample::parse_destination;
use test_support::waiting::wait_until;

/// A proxy between the command and a store that counts the frames from the command.
struct FrameProxy {
    listener: Socket,
    store: SockAddr,
}

impl FrameProxy {
    /// Forwards `frame_limit` frames from `move_process`, then kills the process and
    /// returns `None`. If the process exits earlier, returns whether it succeeded.
    fn forward_until_limit(
        &self,
        mut move_process: ChildProcess,
        frame_limit: usize,
    ) -> Option<bool> {
        let remaining_frames = &AtomicUsize::new(frame_limit);
        self.listener.set_nonblocking(true).unwrap();
        thread::scope(move |scope| {
            while remaining_frames.load(SeqCst) > 0 {
                if let Some(status) = move_process.child.try_wait().unwrap() {
                    return Some(status.success());
                }
                match self.listener.accept() {
                    Ok((client, _)) => drop(
                        scope.spawn(move || self.forward_connection(&client, remaining_frames)),
                    ),
                    Err(_) => thread::sleep(Duration::from_millis(1)),
                }
            }
            drop(move_process);
            None
        })
    }

    fn forward_connection(&self, mut client: &Socket, remaining_frames: &AtomicUsize) {
        let mut store = &Socket::new(self.store.domain(), Type::STREAM, None).unwrap();
        store.connect(&self.store).unwrap();
        // Setting TCP_NODELAY fails on a Unix socket, which does not need it.
        let _ = [client, store].map(|end| end.set_tcp_nodelay(true));
        thread::scope(|scope| {
            scope.spawn(move || {
                let mut bytes = [0; 4096];
                while let Ok(size @ 1..) = store.read(&mut bytes) {
                    // The command must not receive the response to its last frame.
                    if remaining_frames.load(SeqCst) > 0 {
                        let _ = client.write_all(&bytes[..size]);
                    }
                }
            });
            let mut size = [0; 4];
            while client.read_exact(&mut size).is_ok() {
                let mut frame = size.to_vec();
                let payload_size = u32::from_be_bytes(size).into();
                let _ = client.take(payload_size).read_to_end(&mut frame);
                if (remaining_frames.fetch_update(SeqCst, SeqCst, |remaining_frames| {
                    remaining_frames.checked_sub(1)
                }))
                .is_ok()
                {
                    let _ = store.write_all(&frame);
                }
            }
            let _ = store.shutdown(Shutdown::Write);
        });
    }
}

/// Kills a move after each frame in turn, and asserts that the next run completes it. Returns the
/// distinct counts of prepared branches after a kill, as `[target, source]`.
fn kill_move_after_each_frame(
    (source, target): (&Connection, &Connection),
    run_move: impl Fn(usize) -> Option<bool>,
) -> BTreeSet<[usize; 2]> {
    let count_prepared = || [target, source].map(|store| store.xa_recover().unwrap().len());
    let mut states = BTreeSet::new();
    let mut sent = Vec::new();
    for frame_limit in 1.. {
        let session = source.session(Mode::Transacted).unwrap();
        for text in [format!("{frame_limit}a"), format!("{frame_limit}b")] {
            session.send(&parse_destination("q"), &Draft::text(&text)).unwrap();
            sent.push(text);
        }
        session.commit().unwrap();
        let exit_result = run_move(frame_limit);
        states.insert(count_prepared());
        // The stores may not have detected the lost connection yet, so the rerun is retried.
        wait_until(|| {
            run_move(usize::MAX) == Some(true) && browse_texts(target, "q").len() >= sent.len()
        });
        assert_eq!(browse_texts(target, "q"), sent);
        assert_eq!((browse_texts(source, "q"), count_prepared()), (vec![], [0, 0]));
        if let Some(succeeded) = exit_result {
            assert!(succeeded);
            break;
        }
    }
    states
}

const ALL_PREPARED_COUNTS: [[usize; 2]; 4] = [[0, 0], [1, 0], [1, 1], [0, 1]];

#[test]
fn killed_move_between_directories_is_exactly_once() {
    let states = ["old", "new"].into_iter().flat_map(|proxied| {
        let fixture = CommandFixture::new();
        let (old, new) = (fixture.connect_store("old"), fixture.connect_store("new"));
        let [socket, real] = ["socket", "real"].map(|file| fixture.get_path(proxied).join(file));
        fs::rename(&socket, &real).unwrap();
        let proxy = FrameProxy {
            listener: OwnedFd::from(UnixListener::bind(socket).unwrap()).into(),
            store: SockAddr::unix(real).unwrap(),
        };
        let run_move = |frame_limit| {
            proxy.forward_until_limit(fixture.spawn_xamq("move old q --to new"), frame_limit)
        };
        kill_move_after_each_frame((&old, &new), run_move)
    });
    assert_eq!(BTreeSet::from_iter(states), ALL_PREPARED_COUNTS.into());
}

fn assert_killed_migration_recovers(product: &str) {
    let mut broker = Broker::start(product, &create_broker_directory(&format!("move-{product}")));
    let address = SocketAddr::from(([127, 0, 0, 1], broker.wait_for_ports()[0]));
    let fixture = CommandFixture::new();
    let old = Connection::connect(&format!("tcp://{address}")).unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxied = listener.local_addr().unwrap();
    let command = format!("move tcp://{proxied} q --to new --timeout 50ms");
    let proxy = FrameProxy { listener: listener.into(), store: address.into() };
    let run_move =
        |frame_limit| proxy.forward_until_limit(fixture.spawn_xamq(&command), frame_limit);
    let states = kill_move_after_each_frame((&old, &fixture.connect_store("new")), run_move);
    assert!(states.iter().any(|state| *state != [0, 0]));
}

#[test]
fn killed_move_from_classic_is_exactly_once() {
    assert_killed_migration_recovers("classic");
}

#[test]
fn killed_move_from_artemis_is_exactly_once() {
    assert_killed_migration_recovers("artemis");
}
