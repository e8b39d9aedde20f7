//! One socket to a broker. Commands are written in batches, and a reader thread routes the
//! responses and dispatches.
//!
//! Enqueueing a command never blocks, so it is allowed under any lock, and commands are written in
//! enqueue order. A flush can block for as long as the broker applies flow control, so it must not
//! run under a lock that the reader thread takes.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::Write;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::*;
use crate::net::{self, Stream};
use crate::panics::run_or_disconnect;

/// The size of enqueued commands at which `flush_if_batch_full` writes.
const BATCH_BYTES: usize = 64 << 10;
/// How long a close may block before the reader thread shuts the socket down.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TICK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Transport {
    /// The options that the handshake negotiated.
    pub options: WireOptions,
    peer_address: String,
    stream: Stream,
    outgoing: Mutex<OutgoingQueue>,
    /// The bytes that are being written. The lock is held for the whole write.
    write_buffer: Mutex<Vec<u8>>,
    routes: Mutex<Routes>,
    /// Notified when the broker id arrives, an earlier tick is requested, or the transport fails.
    changed: Condvar,
    failure: OnceLock<Error>,
    async_error_count: AtomicU64,
}

struct OutgoingQueue {
    encoder: Encoder,
    bytes: Vec<u8>,
    last_command_id: i32,
    last_flush: Instant,
}

#[derive(Default)]
struct Routes {
    broker_id: Option<Arc<str>>,
    /// Keyed by command id.
    pending_responses: HashMap<i32, PendingResponse>,
    /// Keyed by consumer id.
    buffers: HashMap<i64, Arc<PrefetchBuffer>>,
    /// The consumers that have requested the next tick.
    next_tick: Vec<i64>,
    /// The consumers that have requested a tick at a given time.
    timed_ticks: BTreeSet<(Instant, i64)>,
    /// The start time of each `run_with_close_timeout` call in progress.
    close_start_times: Vec<Instant>,
}

/// The slot that receives the response to one request.
pub(super) type PendingResponse = Arc<OnceLock<CommandResult<Command>>>;

impl Transport {
    /// Creates a transport on the stream of `handshake`, and starts its reader thread.
    pub fn start(handshake: Handshake, peer_address: String) -> Result<Arc<Self>> {
        let Handshake { stream, options, frames } = handshake;
        let transport = Arc::new(Self {
            options,
            peer_address,
            stream,
            outgoing: Mutex::new(OutgoingQueue {
                encoder: Encoder::new(options.format),
                bytes: Vec::new(),
                last_command_id: 0,
                last_flush: Instant::now(),
            }),
            write_buffer: Mutex::default(),
            routes: Mutex::default(),
            changed: Condvar::default(),
            failure: OnceLock::new(),
            async_error_count: AtomicU64::new(0),
        });
        let reader = transport.clone();
        spawn_thread("xamq-reader", move || {
            let read = || {
                let Err(cause) = reader.read_commands(frames);
                reader.disconnect(cause);
            };
            run_or_disconnect(read, |error| reader.disconnect(error));
        })?;
        Ok(transport)
    }

    fn get_tick_interval(&self) -> Duration {
        match self.options.max_inactivity {
            Duration::ZERO => MAX_TICK_INTERVAL,
            max_inactivity => (max_inactivity / 6).min(MAX_TICK_INTERVAL),
        }
    }

    /// Enqueues `command` without requesting a response.
    pub fn enqueue_command(&self, command: impl Into<Command>) -> CommandResult<()> {
        self.encode_command(command.into(), None)
    }

    /// Like `enqueue_command`, for a `command` that may be dropped once the transport has failed.
    pub fn send_oneway(&self, command: impl Into<Command>) {
        let _ = self.enqueue_command(command);
    }

    /// Enqueues `command` and requests a response, for [`Transport::wait_for_response`].
    pub fn send_request(&self, command: impl Into<Command>) -> CommandResult<PendingResponse> {
        let response = PendingResponse::default();
        self.encode_command(command.into(), Some(&response))?;
        Ok(response)
    }

    /// Flushes, and blocks until `response` arrives or the transport fails.
    pub fn wait_for_response(&self, response: PendingResponse) -> CommandResult<Command> {
        self.flush();
        response.wait().clone()
    }

    /// Sends `command` and waits for its response.
    pub fn execute_request(&self, command: impl Into<Command>) -> CommandResult<Command> {
        self.wait_for_response(self.send_request(command)?)
    }

    fn encode_command(
        &self,
        command: Command,
        response: Option<&PendingResponse>,
    ) -> CommandResult<()> {
        let outgoing = &mut *self.outgoing.lock();
        self.check_alive().map_err(CommandError::NotSent)?;
        let command_id = outgoing.last_command_id.wrapping_add(1);
        outgoing.last_command_id = command_id;
        let command =
            command.with_header(Header { command_id, response_required: response.is_some() });
        outgoing.encoder.encode(&command, &mut outgoing.bytes).map_err(CommandError::NotSent)?;
        if let Some(response) = response {
            let mut routes = self.routes.lock();
            self.check_alive().map_err(CommandError::NotSent)?;
            routes.pending_responses.insert(command_id, response.clone());
        }
        Ok(())
    }

    /// Writes the enqueued commands. A write error fails the transport and its pending responses.
    pub fn flush(&self) {
        if self.outgoing.lock().bytes.is_empty() {
            return;
        }
        let mut bytes = self.write_buffer.lock();
        let mut outgoing = self.outgoing.lock();
        mem::swap(&mut outgoing.bytes, &mut bytes);
        outgoing.last_flush = Instant::now();
        drop(outgoing);
        if let Err(error) = (&self.stream).write_all(&bytes) {
            self.disconnect(error);
        }
        bytes.clear();
        bytes.shrink_to(2 * BATCH_BYTES);
    }

    pub fn flush_if_batch_full(&self) {
        if self.outgoing.lock().bytes.len() >= BATCH_BYTES {
            self.flush();
        }
    }

    /// Delivers the requested ticks, sends a keep-alive if the transport is idle, and flushes.
    pub fn run_tick(&self) {
        self.take_due_buffers().iter().for_each(|buffer| buffer.handle_tick());
        let limit = self.options.max_inactivity;
        if !limit.is_zero() && self.outgoing.lock().last_flush.elapsed() >= limit / 4 {
            self.send_oneway(KeepAliveInfo::default());
        }
        self.flush();
    }

    /// Returns the buffers whose tick is due. Ticks are delivered only on request, so an idle
    /// consumer costs nothing.
    fn take_due_buffers(&self) -> Vec<Arc<PrefetchBuffer>> {
        let (mut routes, now) = (self.routes.lock(), Instant::now());
        let mut consumer_ids = mem::take(&mut routes.next_tick);
        let due_ticks = routes.timed_ticks.extract_if(..=(now, i64::MAX), |_| true);
        consumer_ids.extend(due_ticks.map(|(_, id)| id));
        consumer_ids.iter().filter_map(|id| routes.buffers.get(id).cloned()).collect()
    }

    pub fn add_consumer(&self, buffer: &Arc<PrefetchBuffer>) -> Result<()> {
        let mut routes = self.routes.lock();
        self.check_alive()?;
        routes.buffers.insert(buffer.id.value, buffer.clone());
        Ok(())
    }

    pub fn remove_consumer(&self, consumer_id: i64) {
        self.routes.lock().buffers.remove(&consumer_id);
    }

    /// Returns the number of failures that the broker has reported for one-way commands.
    pub fn get_async_error_count(&self) -> u64 {
        self.async_error_count.load(Ordering::Acquire)
    }

    /// Waits for the broker's `BrokerInfo`, and returns its broker id.
    pub fn wait_for_broker_id(&self) -> Result<Arc<str>> {
        let mut routes = self.routes.lock();
        self.changed
            .wait_while(&mut routes, |routes| routes.broker_id.is_none() && self.is_alive());
        self.check_alive().map(|()| routes.broker_id.clone().unwrap_or_default())
    }

    pub fn check_alive(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub fn is_alive(&self) -> bool {
        self.failure.get().is_none()
    }

    /// Sleeps until the next tick is due or the transport fails.
    pub fn wait_for_tick(&self) {
        let periodic = Instant::now() + self.get_tick_interval();
        let mut routes = self.routes.lock();
        while self.is_alive() {
            let due = routes.timed_ticks.first().map_or(periodic, |(due, _)| periodic.min(*due));
            if self.changed.wait_until(&mut routes, due) {
                break;
            }
        }
    }

    pub fn request_next_tick(&self, consumer_id: i64) {
        self.routes.lock().next_tick.push(consumer_id);
    }

    pub fn request_tick_at(&self, consumer_id: i64, due: Instant) {
        let mut routes = self.routes.lock();
        if routes.timed_ticks.first().is_none_or(|(earliest, _)| due < *earliest) {
            self.changed.notify_all();
        }
        routes.timed_ticks.insert((due, consumer_id));
    }

    /// Runs `operation`, and disconnects if it blocks for longer than [`CLOSE_TIMEOUT`]. Only a
    /// socket shutdown can interrupt a blocked write.
    pub fn run_with_close_timeout<T>(&self, operation: impl FnOnce() -> T) -> T {
        let start_time = Instant::now();
        self.routes.lock().close_start_times.push(start_time);
        let result = operation();
        self.routes.lock().close_start_times.retain(|time| *time != start_time);
        result
    }

    /// Closes the transport with a `ConnectionLost` error that names `cause`.
    pub fn disconnect(&self, cause: impl std::fmt::Display) {
        let address = &self.peer_address;
        let message = format!("the connection to the broker at {address} was lost: {cause}");
        self.close_with_error(ErrorKind::ConnectionLost.because(message));
    }

    /// Shuts the socket down; later calls fail with `error`. The broker then rolls back the
    /// unprepared transactions and requeues the dispatched messages.
    pub fn close_with_error(&self, error: Error) {
        let error = self.failure.get_or_init(|| error);
        self.stream.shutdown();
        let routes = mem::take(&mut *self.routes.lock());
        self.changed.notify_all();
        for response in routes.pending_responses.values() {
            let _ = response.set(Err(CommandError::NoResponse(error.clone())));
        }
        routes.buffers.values().for_each(|buffer| buffer.handle_disconnect());
    }

    /// Reads and routes commands until the connection must close, and returns the cause.
    fn read_commands(
        &self,
        mut frames: FrameBuffer,
    ) -> Result<Infallible, Box<dyn std::error::Error>> {
        let mut decoder = Decoder::new(self.options.format);
        let (max_inactivity, mut idle_since) = (self.options.max_inactivity, None);
        self.stream.set_read_timeout(Some(self.get_tick_interval()))?;
        loop {
            while let Some(frame) = frames.take_frame(MAX_FRAME_BYTES)? {
                self.route_command(decoder.decode(frame)?)?;
            }
            match frames.fill_buffer(&mut &self.stream) {
                Ok(()) => idle_since = None,
                Err(error) if net::is_timeout(&error) => {
                    let idle_time = idle_since.get_or_insert_with(Instant::now).elapsed();
                    if !max_inactivity.is_zero() && idle_time > max_inactivity {
                        return Err(format!("inactivity timeout after {max_inactivity:?}").into());
                    }
                }
                Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                    return Err("the broker closed the socket".into());
                }
                Err(error) => return Err(error.into()),
            }
            let close_start_time = self.routes.lock().close_start_times.first().copied();
            if close_start_time.is_some_and(|time| time.elapsed() > CLOSE_TIMEOUT) {
                return Err(format!("a close call timed out after {CLOSE_TIMEOUT:?}").into());
            }
        }
    }

    /// Routes one incoming `command`. An error is the cause for closing the connection.
    fn route_command(&self, command: Command) -> Result<(), &'static str> {
        let is_xamq = self.options.format.is_peer_xamq;
        let to_error = |throwable| CommandError::Rejected(Exception::new(throwable, is_xamq));
        match command {
            Command::MessageDispatch(dispatch) => {
                let buffer = self.routes.lock().buffers.get(&dispatch.consumer_id.value).cloned();
                if let Some(buffer) = buffer {
                    buffer.handle_dispatch(dispatch);
                }
            }
            Command::Response(Response { correlation_id, .. })
            | Command::IntegerResponse(IntegerResponse { correlation_id, .. })
            | Command::DataArrayResponse(DataArrayResponse { correlation_id, .. }) => {
                self.route_response(correlation_id, Ok(command))
            }
            Command::ExceptionResponse(body) => {
                self.route_response(body.correlation_id, Err(to_error(body.exception)))
            }
            Command::ConnectionError(body) => self.record_async_error(to_error(body.exception)),
            Command::BrokerInfo(info) => {
                self.routes.lock().broker_id = Some(info.broker_id.unwrap_or_default().value);
                self.changed.notify_all();
            }
            Command::ShutdownInfo(_) => return Err("the broker is shutting down"),
            Command::ConnectionControl(control) if control.close || control.exit => {
                return Err("the broker sent a ConnectionControl that closes the connection");
            }
            // The broker would ignore the acknowledgements of a consumer that it has closed.
            Command::ConsumerControl(control) if control.close => {
                return Err("the broker sent a ConsumerControl that closes a consumer");
            }
            _ => {}
        }
        Ok(())
    }

    fn route_response(&self, correlation_id: i32, result: CommandResult<Command>) {
        let response = self.routes.lock().pending_responses.remove(&correlation_id);
        match (response, result) {
            (Some(response), result) => _ = response.set(result),
            (None, Err(error)) => self.record_async_error(error),
            (None, Ok(_)) => {}
        }
    }

    fn record_async_error(&self, error: CommandError) {
        self.async_error_count.fetch_add(1, Ordering::AcqRel);
        log::warn!("a one-way command to the broker at {} failed: {error}", self.peer_address);
    }
}
