//! The client's end of a stream: matches responses to requests, and calls wakers.
//!
//! A caller reads its own response, so a request involves no other thread of this process. One
//! thread reads at a time, and delivers the frames that belong to other threads. While no request
//! is pending, a background thread reads wake-ups and detects the end of the stream.

use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde::de::DeserializeOwned;

use crate::backend::Credentials;
use crate::config::UrlOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::net::{Stream, is_timeout};
use crate::panics::run_or_disconnect;
use crate::protocol::native::frames::*;
use crate::sys::sync::{Condvar, Mutex, MutexGuard};

/// The time without requests after which the background thread starts reading.
const IDLE_INTERVAL: Duration = Duration::from_millis(50);
/// The number of consecutive missed heartbeats after which a request times out.
const MAX_MISSED_HEARTBEATS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RequestKind {
    /// The request does not block, and a disconnect undoes its effect.
    NonBlocking,
    /// The request may block, and a disconnect undoes its effect.
    Blocking,
    /// The request's effect survives a disconnect, so without a response its outcome is unknown.
    Durable,
}

pub struct Transport {
    stream: Arc<Stream>,
    /// May be held while `state` is locked, but not the reverse.
    writer: Mutex<FrameWriter>,
    state: Mutex<TransportState>,
    /// Notifies the background thread.
    reader_needed: Condvar,
    timeout: Duration,
}

#[derive(Default)]
struct TransportState {
    /// The stream's buffered reader, or `None` while a thread has taken it to read.
    input: Option<BufReader<IntervalReader>>,
    last_request_id: RequestId,
    requests: HashMap<RequestId, PendingRequest>,
    wakers: HashMap<ConsumerKey, ReceiveWaker>,
    failure_waker: Option<Waker>,
    /// The first failure of the connection or of the store.
    failure: Option<Error>,
    /// The error with which the stream was shut down.
    shutdown_error: Option<Error>,
}

struct ReceiveWaker {
    waker: Waker,
    /// Set once the receive has returned no message. Until then, its caller reads the stream.
    needs_reader: bool,
}

#[derive(Default)]
struct PendingRequest {
    /// The frame's whole payload, including the [`ServerFrame`] prefix.
    response: Option<Vec<u8>>,
    /// Set once the caller has had to wait because another thread is reading.
    waiter: Option<Arc<Condvar>>,
}

impl Transport {
    /// Runs the handshake on `stream`. Returns the transport and the resource manager's name.
    pub fn open(
        stream: Stream,
        credentials: Option<&Credentials>,
        options: UrlOptions,
        timeout: Duration,
    ) -> Result<(Arc<Self>, String)> {
        let heartbeat_interval = (timeout / MAX_MISSED_HEARTBEATS).max(Duration::from_millis(1));
        let login = credentials.map(|login| (login.user.clone(), login.password.clone()));
        let request = HandshakeRequest { heartbeat_interval, login, options };
        let stream = Arc::new(stream);
        let reader = IntervalReader { stream: stream.clone(), heartbeat_interval };
        let mut input = BufReader::with_capacity(READ_BUFFER_BYTES, reader);
        let (writer, state, reader_needed) = Default::default();
        let transport = Arc::new(Self { stream, writer, state, reader_needed, timeout });
        let response = transport.run_handshake(&request, &mut input);
        let resource_manager = response.map_err(|error| transport.convert_io_error(&error))??;
        transport.state.lock().input = Some(input);
        let shared = transport.clone();
        let run_reader = move || {
            let shut_down = |error| _ = shared.shut_down(error);
            run_or_disconnect(|| shared.run_background_reader(), shut_down)
        };
        let spawned = thread::Builder::new().name("xamq-native".into()).spawn(run_reader);
        spawned.map_err(|it| ErrorKind::Io.with_source("cannot start thread xamq-native", it))?;
        Ok((transport, resource_manager))
    }

    fn run_handshake(
        &self,
        request: &HandshakeRequest,
        input: &mut impl Read,
    ) -> io::Result<HandshakeResponse> {
        self.stream.set_read_timeout(Some(request.heartbeat_interval))?;
        self.stream.set_write_timeout(Some(self.timeout.max(request.heartbeat_interval)))?;
        self.writer.lock().write_frame(&(VERSION, request), &self.stream)?;
        let mut reader = RetryingReader { input, is_response_due: || true };
        let payload = read_frame(&mut reader, MAX_HANDSHAKE_BYTES)?;
        Ok(match decode_payload::<u32>(&payload)? {
            (VERSION, response) => decode_payload(response)?.0,
            (version, _) => Err(ErrorKind::Unsupported.because(format!(
                "{} uses version {version} of xamq's protocol, expected version {VERSION}: \
                 use the same xamq release in both processes",
                self.describe_peer()
            ))),
        })
    }

    /// Sends `request` and blocks until its response arrives or the connection fails.
    pub fn send_request<T, E>(&self, kind: RequestKind, request: Request) -> Result<T, E>
    where
        T: DeserializeOwned,
        E: DeserializeOwned + From<Error>,
    {
        let mut state = self.state.lock();
        state.shutdown_error.clone().map_or(Ok(()), Err)?;
        state.last_request_id += 1;
        let id = state.last_request_id;
        state.requests.insert(id, PendingRequest::default());
        drop(state);
        let mode = match kind {
            RequestKind::NonBlocking => ExecutionMode::Inline,
            RequestKind::Blocking | RequestKind::Durable => ExecutionMode::Concurrent,
        };
        if let Err(error) = self.write_frame(&ClientFrame::Request(id, mode, request)) {
            self.unregister_request(&mut self.state.lock(), id);
            return Err(error.into());
        }
        let response = self.wait_for_response(id).and_then(|payload| {
            match decode_payload::<(ServerFrame, Result<T, E>)>(&payload) {
                Ok(((_, result), _)) => Ok(result),
                Err(error) => Err(self.shut_down(self.convert_io_error(&error))),
            }
        });
        response.map_err(|error| match kind {
            RequestKind::Durable => ErrorKind::OutcomeUnknown
                .because(format!("the request was sent, but its outcome is unknown: {error}")),
            RequestKind::NonBlocking | RequestKind::Blocking => error,
        })?
    }

    /// Sends `request` immediately. After an error, the server has not received it.
    pub fn send_oneway(&self, request: OneWayRequest) -> Result<()> {
        self.write_frame(&ClientFrame::OneWay(request))
    }

    /// Buffers `request` until the next write. Returns false if the connection has failed.
    pub fn defer_oneway(&self, request: OneWayRequest) -> bool {
        if self.state.lock().failure.is_some() {
            return false;
        }
        let mut writer = self.writer.lock();
        writer.push_frame(&ClientFrame::OneWay(request)).is_ok()
            && (!writer.is_full() || self.flush_writer(&mut writer).is_ok())
    }

    fn write_frame(&self, frame: &ClientFrame) -> Result<()> {
        let mut writer = self.writer.lock();
        writer.push_frame(frame)?;
        self.flush_writer(&mut writer)
    }

    fn flush_writer(&self, writer: &mut FrameWriter) -> Result<()> {
        writer.flush(&self.stream).map_err(|cause| {
            let error = self.convert_io_error(&cause);
            if cause.kind() != io::ErrorKind::BrokenPipe {
                return self.shut_down(error);
            }
            // A stopping server no longer reads, but still responds to the requests it has read.
            let mut state = self.state.lock();
            state.record_failure(&error);
            state.shutdown_error.clone().unwrap_or(error)
        })
    }

    fn wait_for_response(&self, id: RequestId) -> Result<Vec<u8>> {
        let mut state = self.state.lock();
        let response = loop {
            if let Some(response) = state.requests.entry(id).or_default().response.take() {
                break Ok(response);
            }
            if let Some(error) = &state.shutdown_error {
                break Err(error.clone());
            }
            if !self.try_read_frame(&mut state) {
                let request = state.requests.entry(id).or_default();
                let waiter = request.waiter.get_or_insert_default().clone();
                waiter.wait(&mut state);
            }
        };
        self.unregister_request(&mut state, id);
        response
    }

    fn unregister_request(&self, state: &mut TransportState, id: RequestId) {
        state.requests.remove(&id);
        if !state.hand_off_input() && state.needs_reader() {
            self.reader_needed.notify_one();
        }
    }

    fn run_background_reader(&self) {
        let mut state = self.state.lock();
        let mut previous_id = None;
        while state.shutdown_error.is_none() {
            let is_idle = previous_id.replace(state.last_request_id) == Some(state.last_request_id);
            let should_read = state.needs_reader() || is_idle && state.requests.is_empty();
            if !(should_read && self.try_read_frame(&mut state)) || state.hand_off_input() {
                self.reader_needed.wait_until(&mut state, Instant::now() + IDLE_INTERVAL);
            }
        }
    }

    /// Reads and handles one frame with `state` unlocked. Returns false if a thread is reading.
    fn try_read_frame(&self, state: &mut MutexGuard<'_, TransportState>) -> bool {
        let Some(mut input) = state.input.take() else {
            return false;
        };
        // While a request is being written, the write timeout applies instead.
        let is_response_due = || !self.writer.is_locked() && !self.state.lock().requests.is_empty();
        let payload = MutexGuard::unlocked(state, || {
            read_frame(&mut RetryingReader { input: &mut input, is_response_due }, MAX_FRAME_BYTES)
        });
        state.input = Some(input);
        if let Err(error) = payload.and_then(|payload| state.handle_frame(payload)) {
            MutexGuard::unlocked(state, || self.shut_down(self.convert_io_error(&error)));
        }
        true
    }

    /// Replaces the waker of `consumer`. A receive sets `waker` before it sends its request.
    pub fn set_waker(&self, consumer: ConsumerKey, waker: Option<&Waker>) {
        let wakers = &mut self.state.lock().wakers;
        match waker.cloned() {
            Some(waker) => wakers.insert(consumer, ReceiveWaker { waker, needs_reader: false }),
            None => wakers.remove(&consumer),
        };
    }

    /// Makes the background thread read until `consumer`, which found no message, is woken.
    pub fn watch_for_wakeup(&self, consumer: ConsumerKey) {
        if let Some(entry) = self.state.lock().wakers.get_mut(&consumer) {
            entry.needs_reader = true;
            self.reader_needed.notify_one();
        }
    }

    /// Removes and calls the wakers of the consumers for which `is_closed` returns true.
    pub fn wake_consumers(&self, is_closed: impl Fn(&ConsumerKey) -> bool) {
        let wakers = &mut self.state.lock().wakers;
        wakers.extract_if(|key, _| is_closed(key)).for_each(|(_, entry)| entry.waker.wake());
    }

    pub fn poll_failure(&self, waker: &Waker) -> Result<()> {
        let mut state = self.state.lock();
        state.failure_waker = Some(waker.clone());
        state.failure.clone().map_or(Ok(()), Err)
    }

    /// Makes [`Transport::poll_failure`] return `error`, without shutting down the stream.
    pub fn report_failure(&self, error: &Error) {
        self.state.lock().record_failure(error);
    }

    /// Shuts down the stream and wakes all waiters. Returns the `error` of the first such call.
    pub fn shut_down(&self, error: Error) -> Error {
        let mut state = self.state.lock();
        let error = state.shutdown_error.get_or_insert(error).clone();
        self.stream.shutdown();
        state.requests.values().flat_map(|request| &request.waiter).for_each(|it| it.notify_one());
        state.record_failure(&error);
        state.wakers.drain().for_each(|(_, entry)| entry.waker.wake());
        self.reader_needed.notify_one();
        error
    }

    fn convert_io_error(&self, error: &io::Error) -> Error {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        let cause = match error.kind() {
            _ if is_timeout(error) => format!("timed out: no response within {:?}", self.timeout),
            // A Unix socket is also reset by a normal close with unread data.
            BrokenPipe | ConnectionReset if !self.stream.is_unix() => "reset the connection".into(),
            BrokenPipe | ConnectionReset | UnexpectedEof => "closed the connection".into(),
            _ => format!("is unreachable: {error}"),
        };
        ErrorKind::ConnectionLost.because(format!("{} {cause}", self.describe_peer()))
    }

    fn describe_peer(&self) -> String {
        match self.stream.peer_address() {
            Some(address) => format!("the broker at {address}"),
            None => "the store's owner process".into(),
        }
    }
}

impl TransportState {
    fn handle_frame(&mut self, payload: Vec<u8>) -> io::Result<()> {
        match decode_payload(&payload)?.0 {
            ServerFrame::Response(id) => {
                if let Some(request) = self.requests.get_mut(&id) {
                    request.response = Some(payload);
                    request.waiter.iter().for_each(|waiter| waiter.notify_one());
                }
            }
            ServerFrame::Wake(session, consumer) => {
                if let Some(entry) = self.wakers.remove(&(session, consumer)) {
                    entry.waker.wake();
                }
            }
            ServerFrame::Failure(error) => self.record_failure(&error),
            ServerFrame::Heartbeat => {}
        }
        Ok(())
    }

    fn record_failure(&mut self, error: &Error) {
        self.failure.get_or_insert_with(|| error.clone());
        if let Some(waker) = self.failure_waker.take() {
            waker.wake();
        }
    }

    fn needs_reader(&self) -> bool {
        self.wakers.values().any(|entry| entry.needs_reader)
    }

    /// Wakes a waiting caller to read, unless a thread is reading. Returns whether either applies.
    fn hand_off_input(&self) -> bool {
        let mut waiters = self.requests.values().flat_map(|request| &request.waiter);
        self.input.is_none() || waiters.next().inspect(|waiter| waiter.notify_one()).is_some()
    }
}

/// Fails a read after `heartbeat_interval`, even if signals keep restarting the socket's timeout.
struct IntervalReader {
    stream: Arc<Stream>,
    heartbeat_interval: Duration,
}

impl Read for IntervalReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = Instant::now();
        loop {
            match (&*self.stream).read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
            if start.elapsed() >= self.heartbeat_interval {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    }
}

/// Retries a read until `MAX_MISSED_HEARTBEATS` consecutive timeouts occur while `is_response_due`
/// returns true. Counting timeouts instead of elapsed time tolerates a suspension of this process.
struct RetryingReader<'a, R, F> {
    input: &'a mut R,
    is_response_due: F,
}

impl<R: Read, F: Fn() -> bool> Read for RetryingReader<'_, R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut missed_count = 0;
        loop {
            match self.input.read(buffer) {
                Err(error) if is_timeout(&error) => {
                    missed_count = if (self.is_response_due)() { missed_count + 1 } else { 0 };
                    if missed_count == MAX_MISSED_HEARTBEATS {
                        return Err(error);
                    }
                }
                result => return result,
            }
        }
    }
}
