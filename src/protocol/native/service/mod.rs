//! The server's end of a stream: the handshake, and the threads that execute requests.
//!
//! The worker that reads a request also executes it and writes the response. Before a blocking
//! request it passes the input to another worker, so that one session's commit stalls no other
//! session. The thread that called [`serve_stream`] sends wake-ups, failures and heartbeats.

mod dispatcher;

use std::io::{self, BufRead, BufReader};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use self::dispatcher::{Dispatcher, Event};
use super::frames::*;
use crate::backend::Backend;
use crate::backend::event_queue::WaitOutcome;
use crate::error::Result;
use crate::net::{DeadlineStream, Stream, is_timeout};
use crate::sys::sync::Mutex;

/// The timeout of the handshake, and of a read or write that stalls inside a frame.
const IO_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(10);
/// How long a client may leave a wake-up unused before the wake-up passes to another consumer.
/// Without this timeout, a suspended process would withhold a message from running processes.
const WAKEUP_TIMEOUT: Duration = Duration::from_millis(200);
/// The maximum number of concurrently executing requests of one connection.
const MAX_WORKERS: usize = 128;

/// Serves the backend that `open_backend` returns to the client on `stream`. Closes the backend and
/// returns when the client disconnects, violates the protocol or stalls, or `stream` is shut down.
pub fn serve_stream(
    stream: &Stream,
    open_backend: impl FnOnce(HandshakeRequest) -> Result<Arc<dyn Backend>>,
) {
    let result = run_service(stream, open_backend);
    result.unwrap_or_else(|error| log_disconnect(stream, &error));
    stream.shutdown();
}

fn log_disconnect(stream: &Stream, error: &io::Error) {
    let peer = stream.peer_address().unwrap_or("an attached process");
    log::debug!("closed the native connection of {peer}: {error}");
}

fn run_service(
    stream: &Stream,
    open_backend: impl FnOnce(HandshakeRequest) -> Result<Arc<dyn Backend>>,
) -> io::Result<()> {
    stream.set_write_timeout(Some(IO_TIMEOUT))?;
    let payload = read_frame(&mut DeadlineStream::new(stream, IO_TIMEOUT), MAX_HANDSHAKE_BYTES)?;
    stream.set_read_timeout(Some(IO_TIMEOUT))?;
    let (version, request) = decode_payload::<u32>(&payload)?;
    if version != VERSION {
        return FrameWriter::default().write_frame(&VERSION, stream);
    }
    let (request, _) = decode_payload::<HandshakeRequest>(request)?;
    let send_response = |response: HandshakeResponse| {
        FrameWriter::default().write_frame(&(VERSION, response), stream)
    };
    let heartbeat_interval = request.heartbeat_interval.clamp(MIN_HEARTBEAT_INTERVAL, IO_TIMEOUT);
    let dispatcher = match open_backend(request) {
        Ok(backend) => Dispatcher::new(backend, stream),
        Err(error) => return send_response(Err(error)),
    };
    send_response(Ok(dispatcher.backend.get_resource_manager_id().into()))?;
    let input = Mutex::new(Some(BufReader::with_capacity(READ_BUFFER_BYTES, stream)));
    let (worker_count, busy_count) = Default::default();
    let service = Service { stream, dispatcher, input, worker_count, busy_count };
    thread::scope(|scope| {
        service.spawn_worker(scope)?;
        // The scope joins the workers, which stop only at the end of the stream.
        catch_unwind(AssertUnwindSafe(|| service.send_notifications(heartbeat_interval)))
            .unwrap_or_else(|_| Err(io::Error::other("the notification thread panicked")))
            .inspect_err(|_| stream.shutdown())
    })
}

struct Service<'a> {
    stream: &'a Stream,
    dispatcher: Dispatcher<'a>,
    /// Locked by the worker that reads the next frame. `None` after the last frame.
    input: Mutex<Option<BufReader<&'a Stream>>>,
    worker_count: AtomicUsize,
    /// The number of workers that are executing a request.
    busy_count: AtomicUsize,
}

impl Service<'_> {
    fn spawn_worker<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> io::Result<()> {
        self.worker_count.fetch_add(1, SeqCst);
        let guard = WorkerGuard(self);
        let run_worker = move || {
            let _guard = guard;
            if let Err(error) = self.execute_requests(scope) {
                log_disconnect(self.stream, &error);
                self.stream.shutdown();
            }
        };
        thread::Builder::new().name("xamq-call".into()).spawn_scoped(scope, run_worker).map(drop)
    }

    fn execute_requests<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> io::Result<()> {
        let mut input_guard = None;
        loop {
            let input = input_guard.get_or_insert_with(|| self.input.lock());
            let frame = input.as_mut().map_or(Ok(None), read_client_frame);
            let Some(frame) = frame.inspect_err(|_| **input = None)? else {
                **input = None;
                return Ok(());
            };
            let busy_count = self.busy_count.fetch_add(1, SeqCst) + 1;
            if matches!(frame, ClientFrame::Request(_, ExecutionMode::Concurrent, _)) {
                let worker_count = self.worker_count.load(SeqCst);
                if busy_count < worker_count
                    || worker_count < MAX_WORKERS && self.spawn_worker(scope).is_ok()
                {
                    input_guard = None;
                }
            }
            let result = match frame {
                ClientFrame::Request(id, _, request) => self.dispatcher.handle_request(id, request),
                ClientFrame::OneWay(request) => self.dispatcher.handle_oneway(request),
            };
            self.busy_count.fetch_sub(1, SeqCst);
            result?;
        }
    }

    /// Sends the frames other than responses, until the last worker has exited.
    fn send_notifications(&self, heartbeat_interval: Duration) -> io::Result<()> {
        let dispatcher @ Dispatcher { events, wakeup_deadlines, .. } = &self.dispatcher;
        let failure_waker = events.create_waker(|events| events.push(Event::Failure));
        failure_waker.wake_by_ref();
        let mut next_heartbeat = Instant::now() + heartbeat_interval;
        let mut deadline = next_heartbeat;
        while events.wait(Some(deadline)) != WaitOutcome::Closed {
            let now = Instant::now();
            for event in events.take_events() {
                if let Event::Wake(key @ (session, consumer)) = event {
                    wakeup_deadlines.lock().insert(key, now + WAKEUP_TIMEOUT);
                    dispatcher.send_frame(ServerFrame::Wake(session, consumer))?;
                } else if let Err(error) = dispatcher.backend.poll_failure(&failure_waker) {
                    dispatcher.send_frame(ServerFrame::Failure(error))?;
                }
            }
            let expired = Vec::from_iter(wakeup_deadlines.lock().extract_if(|_, it| *it <= now));
            for (key @ (session, consumer), _) in expired {
                dispatcher.stop_waiting(key);
                // The consumer is woken again, in case it had just started a new wait.
                dispatcher.send_frame(ServerFrame::Wake(session, consumer))?;
            }
            if Instant::now() >= next_heartbeat {
                next_heartbeat = Instant::now() + heartbeat_interval;
                if self.busy_count.load(SeqCst) > 0 {
                    dispatcher.send_frame(ServerFrame::Heartbeat)?;
                }
            }
            deadline = wakeup_deadlines.lock().values().copied().fold(next_heartbeat, Instant::min);
        }
        Ok(())
    }
}

/// Guard that decrements `worker_count` when a worker exits or panics, or fails to start.
struct WorkerGuard<'scope, 'a>(&'scope Service<'a>);

impl Drop for WorkerGuard<'_, '_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.stream.shutdown();
        }
        if self.0.worker_count.fetch_sub(1, SeqCst) == 1 {
            self.0.dispatcher.events.close();
        }
    }
}

/// Returns the next frame, or `None` at the end of `input`. No timeout applies between frames.
fn read_client_frame(input: &mut BufReader<&Stream>) -> io::Result<Option<ClientFrame>> {
    loop {
        match input.fill_buf() {
            Ok([]) => return Ok(None),
            Ok(_) => return Ok(Some(decode_payload(&read_frame(input, MAX_FRAME_BYTES)?)?.0)),
            Err(error) if is_timeout(&error) || error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}
