//! The reader thread of an ActiveMQ client's connection: decodes commands, and responds to them.

use std::io;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use super::connection_state::ConnectionState;
use super::output::SharedConnection;
use super::replay::ReplayDetector;
use super::transactions::Completion;
use super::{OpenWireProtocol, convert_io_error};
use crate::error::{ErrorKind, Result};
use crate::net::is_timeout;
use crate::protocol::openwire::codec::*;
use crate::server::IncomingConnection;
use crate::server::worker_pool::WorkerPool;

const BROKER_NAME: &str = "xamq";
/// The timeout of a write, and of a read inside a frame if no inactivity limit was negotiated.
const IO_TIMEOUT: Duration = Duration::from_secs(30);
/// Long, because an ActiveMQ client logs in only when its connection is first used.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(300);
/// The maximum total size of a client's frames before its login, excluding keep-alives. It also
/// bounds the decoder's cache.
const MAX_UNAUTHENTICATED_BYTES: usize = 64 << 10;

/// Serves `incoming` with the negotiated `options` until it ends. `frames` holds unread input.
pub(super) fn serve_client(
    protocol: &OpenWireProtocol,
    incoming: &IncomingConnection<'_>,
    frames: FrameBuffer,
    options: WireOptions,
) -> Result<()> {
    let (stream, limit) = (incoming.stream, options.max_inactivity);
    let read_timeout = if limit.is_zero() { IO_TIMEOUT } else { limit };
    stream.set_read_timeout(Some(read_timeout)).map_err(convert_io_error)?;
    stream.set_write_timeout(Some(IO_TIMEOUT)).map_err(convert_io_error)?;
    let connection = &SharedConnection::new(protocol, incoming, options.format);
    connection.push_command(BrokerInfo {
        broker_id: Some(BrokerId { value: protocol.broker_id.clone() }),
        broker_name: Some(BROKER_NAME.into()),
        ..Default::default()
    })?;
    let workers = WorkerPool::default();
    thread::scope(|scope| {
        let dispatcher = thread::Builder::new().name("xamq-dispatch".into());
        let dispatcher = dispatcher.spawn_scoped(scope, || {
            let _guard = DisconnectGuard(connection);
            connection.run_dispatcher(options.max_inactivity)
        });
        let dispatcher = dispatcher.map_err(convert_io_error)?;
        let mut reader = CommandReader {
            scope,
            workers: &workers,
            connection,
            _guard: DisconnectGuard(connection),
            state: None,
            remaining_unauthenticated_bytes: MAX_UNAUTHENTICATED_BYTES,
            replay: None,
            frames,
            decoder: Decoder::new(options.format),
            options,
            read_timeout,
            handshake_time: Instant::now(),
        };
        let result = reader.run_read_loop();
        drop(reader);
        dispatcher.join().unwrap_or(Ok(())).and(result)
    })
}

/// Guard that shuts down the connection when one of its threads exits or panics.
struct DisconnectGuard<'a>(&'a SharedConnection<'a>);

impl Drop for DisconnectGuard<'_> {
    fn drop(&mut self) {
        self.0.events.close();
        self.0.stream.shutdown();
    }
}

struct CommandReader<'a, 'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    workers: &'scope WorkerPool<'a>,
    connection: &'a SharedConnection<'a>,
    /// Dropped before `state`, whose drop needs the output lock that a blocked dispatcher holds.
    _guard: DisconnectGuard<'a>,
    /// `None` while the client is not logged in.
    state: Option<ConnectionState<'a>>,
    remaining_unauthenticated_bytes: usize,
    replay: Option<ReplayDetector>,
    frames: FrameBuffer,
    decoder: Decoder,
    options: WireOptions,
    read_timeout: Duration,
    handshake_time: Instant,
}

impl Drop for CommandReader<'_, '_, '_> {
    fn drop(&mut self) {
        self.workers.close();
    }
}

impl CommandReader<'_, '_, '_> {
    fn run_read_loop(&mut self) -> Result<()> {
        let SharedConnection { context, events, .. } = self.connection;
        loop {
            // This thread handles the events that its commands cause, which saves a thread switch.
            events.set_paused(true);
            let is_open = self.handle_buffered_frames();
            let flush_result = self.connection.flush_and_resume_dispatcher();
            if !is_open? || context.is_stopping() {
                return Ok(());
            }
            if flush_result.is_err() {
                return flush_result.and(self.drain_socket());
            }
            if self.state.is_none()
                && context.options.credentials.is_some()
                && self.handshake_time.elapsed() > LOGIN_TIMEOUT
            {
                let message = format!("the client did not log in within {LOGIN_TIMEOUT:?}");
                return Err(ErrorKind::Denied.because(message));
            }
            let replay_timeout = self.replay.as_mut().and_then(ReplayDetector::begin_read);
            let Err(error) = self.fill_buffer(replay_timeout) else {
                continue;
            };
            match (error.kind(), self.frames.is_empty()) {
                (io::ErrorKind::UnexpectedEof, true) => return Ok(()),
                _ if !is_timeout(&error) => return Err(convert_io_error(error)),
                _ if replay_timeout.is_some() => {}
                (_, true) if self.is_inactivity_allowed() => {}
                _ => {
                    let message = format!("the client sent no data for {:?}", self.read_timeout);
                    return Err(ErrorKind::ConnectionLost.because(message));
                }
            }
        }
    }

    /// Shuts down the connection, and executes the commands in its receive buffer. If a client
    /// crashes, a write can fail before its last acknowledgements and sends have been read.
    fn drain_socket(&mut self) -> Result<()> {
        self.connection.stream.shutdown();
        while self.fill_buffer(None).is_ok() && self.handle_buffered_frames()? {}
        Ok(())
    }

    /// Reads once into `frames`. `timeout`, if set, overrides `read_timeout`.
    fn fill_buffer(&mut self, timeout: Option<Duration>) -> io::Result<()> {
        let mut stream = &**self.connection.stream;
        if timeout.is_none() {
            return self.frames.fill_buffer(&mut stream);
        }
        stream.set_read_timeout(timeout)?;
        let result = self.frames.fill_buffer(&mut stream);
        stream.set_read_timeout(Some(self.read_timeout)).and(result)
    }

    fn is_inactivity_allowed(&self) -> bool {
        let limit = self.options.max_inactivity;
        limit.is_zero()
            || self.handshake_time.elapsed() < self.options.inactivity_initial_delay + limit
    }

    /// Executes the complete frames in `frames`. Returns false if the client sent `ShutdownInfo`.
    fn handle_buffered_frames(&mut self) -> Result<bool> {
        loop {
            let max_bytes = match self.state {
                Some(_) => MAX_FRAME_BYTES,
                None => self.remaining_unauthenticated_bytes,
            };
            let Some(frame) = self.frames.take_frame(max_bytes)? else {
                if let Some(replay) = self.replay.take_if(|replay| replay.is_finished()) {
                    self.execute_deferred_ends(replay)?;
                }
                return Ok(true);
            };
            let size_bytes = frame.len();
            match self.decoder.decode(frame)? {
                Command::ShutdownInfo(_) => return Ok(false),
                Command::KeepAliveInfo(info) if info.header.response_required => {
                    self.connection.push_command(KeepAliveInfo::default())?;
                }
                Command::KeepAliveInfo(_) => {}
                command => {
                    self.remaining_unauthenticated_bytes = match self.state {
                        Some(_) => MAX_UNAUTHENTICATED_BYTES,
                        None => max_bytes - size_bytes,
                    };
                    self.handle_command(command)?;
                }
            }
        }
    }

    /// Executes `command`, or defers it if it ends a branch that may be a replay.
    fn handle_command(&mut self, command: Command) -> Result<()> {
        if let (Some(replay), Some(state)) = (&mut self.replay, &mut self.state)
            && let Some((id, end)) = replay.take_replayed_end(&command)
        {
            state.transactions.reject_replay(&id);
            self.execute_command(end.into(), false)?;
        }
        if let (Some(replay), Some(state)) = (&mut self.replay, &self.state)
            && replay.defer_end(&command, |id| state.transactions.is_open(id))
        {
            return Ok(());
        }
        self.execute_command(command, self.frames.is_empty())
    }

    fn execute_deferred_ends(&mut self, replay: ReplayDetector) -> Result<()> {
        let has_consumers = !self.connection.output.lock().consumers.by_id.is_empty();
        let may_lack_receives = has_consumers && replay.has_early_end();
        for (id, end) in replay.deferred_ends {
            if let Some(state) = &mut self.state
                && may_lack_receives
                && !state.transactions.has_receives(&id)
            {
                state.transactions.reject_replay(&id);
            }
            self.execute_command(end.into(), false)?;
        }
        Ok(())
    }

    /// Executes `command` and queues its response. `is_last` means that no more input is buffered.
    fn execute_command(&mut self, command: Command, is_last: bool) -> Result<()> {
        let (connection, header) = (self.connection, command.get_header());
        // The steps of a replay are pipelined, so they must execute in order.
        let may_run_concurrently = header.response_required
            && !self.replay.as_ref().is_some_and(ReplayDetector::has_seen_end);
        let result = match (command, &mut self.state) {
            (Command::ConnectionInfo(info), None) => {
                match ConnectionState::open(info, connection) {
                    Ok(state) => {
                        self.replay = state.is_reconnect.then(ReplayDetector::new);
                        self.state = Some(state);
                        Ok(None)
                    }
                    Err(error) if error.kind() == ErrorKind::Denied => {
                        connection.push_response(header, Err(error.clone().into()))?;
                        return Err(error);
                    }
                    Err(error) => Err(error.into()),
                }
            }
            (Command::RemoveInfo(info), state)
                if matches!(info.object_id, Some(Identifier::Connection(_))) =>
            {
                if let Some(state) = state.take() {
                    state.close(info.last_delivered_sequence);
                }
                Ok(None)
            }
            (Command::TransactionInfo(info), Some(state)) => {
                match state.transactions.handle_step(info) {
                    Ok(Some(completion))
                        if may_run_concurrently && (!is_last || self.workers.is_busy()) =>
                    {
                        self.submit_completion(header, completion);
                        return Ok(());
                    }
                    Ok(completion) => completion.map_or(Ok(None), Completion::execute),
                    Err(error) => Err(error.into()),
                }
            }
            (command, Some(state)) => state.execute_command(command)?,
            // A client may remove its objects after its connection, and its failover transport
            // sends `ConnectionControl` before it logs in again.
            (Command::RemoveInfo(_) | Command::ConnectionControl(_), None) => Ok(None),
            (_, None) => {
                let id = header.command_id;
                let message = format!("command {id} requires a login: send ConnectionInfo first");
                Err(ErrorKind::WrongState.because(message).into())
            }
        };
        connection.push_response(header, result)
    }

    /// Executes `completion` on a worker. Its session is blocked, so later commands need not wait.
    fn submit_completion(&self, header: Header, completion: Completion) {
        let connection = self.connection;
        let job = move || {
            let guard = DisconnectGuard(connection);
            let result = connection.push_response(header, completion.execute());
            if result.and_then(|()| connection.flush()).is_ok() {
                std::mem::forget(guard);
            }
        };
        self.workers.execute_job(self.scope, Box::new(job));
    }
}
