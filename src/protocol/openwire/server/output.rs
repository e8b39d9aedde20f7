//! The output of a connection, which its reader, dispatcher and workers share.

use std::io::Write;
use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::consumer_table::ConsumerTable;
use super::{OpenWireProtocol, convert_io_error};
use crate::backend::Backend;
use crate::backend::event_queue::{EventQueue, WaitOutcome};
use crate::error::Result;
use crate::net::Stream;
use crate::protocol::openwire::codec::*;
use crate::server::{IncomingConnection, ServerContext};
use crate::sys::sync::Mutex;

/// Dispatching pauses for a write once the buffered frames reach this size.
const BATCH_BYTES: usize = 64 << 10;
/// Prevents a client with a very short inactivity limit from making the dispatcher spin.
const MIN_KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(20);
/// The keep-alive interval if no inactivity limit was negotiated.
const IDLE_KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(3600);

/// The result of a command. `Ok(None)` stands for a plain `Response`.
pub(super) type CommandResult = Result<Option<Command>, Throwable>;

/// The queue is paused while the reader is running, and its timer ends pulls.
pub(super) type Events = Arc<EventQueue<Vec<Event>>>;

pub(super) enum Event {
    /// The consumer may have messages to dispatch.
    ConsumerReady(ConsumerId),
    /// A temporary destination was created or deleted.
    TemporariesChanged,
    /// The backend may have failed.
    Failure,
}

/// A buffer of encoded frames, which are sent in one write.
pub(super) struct FrameWriter {
    pub encoder: Encoder,
    buffer: Vec<u8>,
    /// Whether any bytes were written in the current keep-alive interval.
    has_written: bool,
}

impl FrameWriter {
    pub fn push_command(&mut self, command: impl Into<Command>) -> Result<()> {
        self.encoder.encode(&command.into(), &mut self.buffer)
    }

    pub fn is_full(&self) -> bool {
        self.buffer.len() >= BATCH_BYTES
    }

    fn flush(&mut self, mut stream: &Stream) -> Result<()> {
        self.has_written |= !self.buffer.is_empty();
        let result = stream.write_all(&self.buffer).map_err(convert_io_error);
        self.buffer.clear();
        self.buffer.shrink_to(4 * BATCH_BYTES);
        // A partial frame may have been sent, so no other frame may follow it.
        result.inspect_err(|_| stream.shutdown())
    }
}

pub(super) struct ConnectionOutput {
    pub writer: FrameWriter,
    pub consumers: ConsumerTable,
    /// The backend to poll for failure, while the client is logged in.
    pub backend: Option<Arc<dyn Backend>>,
}

/// The state that all threads of one connection share.
pub(super) struct SharedConnection<'a> {
    pub protocol: &'a OpenWireProtocol,
    pub context: &'a ServerContext,
    pub stream: &'a Arc<Stream>,
    pub events: Events,
    /// Held across backend calls and socket writes, so no waker may lock it.
    pub output: Mutex<ConnectionOutput>,
}

impl<'a> SharedConnection<'a> {
    pub fn new(
        protocol: &'a OpenWireProtocol,
        incoming: &IncomingConnection<'a>,
        format: Format,
    ) -> Self {
        let IncomingConnection { context, stream, .. } = *incoming;
        let (events, encoder) = (Events::default(), Encoder::new(format));
        let writer = FrameWriter { encoder, buffer: Vec::new(), has_written: false };
        let consumers = ConsumerTable::new(events.clone());
        let output = Mutex::new(ConnectionOutput { writer, consumers, backend: None });
        Self { protocol, context, stream, events, output }
    }

    /// Buffers `command` for the next flush. Writes the buffer first if it is full.
    pub fn push_command(&self, command: impl Into<Command>) -> Result<()> {
        let writer = &mut self.output.lock().writer;
        if writer.is_full() {
            writer.flush(self.stream)?;
        }
        writer.push_command(command)
    }

    /// Buffers the response to the command with `header`. If the command requires no response, an
    /// exception is sent to the client's exception listener instead.
    pub fn push_response(&self, header: Header, result: CommandResult) -> Result<()> {
        let correlation_id = header.command_id;
        self.push_command(match (result, header.response_required) {
            (Ok(_), false) => return Ok(()),
            (Ok(Some(response)), true) => response,
            (Ok(None), true) => Response { correlation_id, ..Default::default() }.into(),
            (Err(exception), false) => ConnectionError::from(exception).into(),
            (Err(exception), true) => {
                let exception = Some(exception);
                ExceptionResponse { correlation_id, exception, ..Default::default() }.into()
            }
        })
    }

    /// Handles the pending events and writes one batch. Events that do not fit are posted again.
    pub fn flush(&self) -> Result<()> {
        let output = &mut *self.output.lock();
        let result = self.handle_events(output);
        if let Err(error) = &result {
            output.writer.push_command(ConnectionError::from(error.clone()))?;
        }
        output.writer.flush(self.stream).and(result)
    }

    /// Writes the frames of the reader's commands, and leaves later events to the dispatcher.
    pub fn flush_and_resume_dispatcher(&self) -> Result<()> {
        if !self.events.is_paused() {
            return self.output.lock().writer.flush(self.stream);
        }
        let result = self.flush();
        self.events.set_paused(false);
        result
    }

    fn handle_events(&self, output: &mut ConnectionOutput) -> Result<()> {
        let ConnectionOutput { writer, consumers, backend } = output;
        let mut unfinished = None;
        for event in self.events.take_events() {
            match event {
                Event::ConsumerReady(_) if writer.is_full() => self.events.push(event),
                Event::ConsumerReady(id) => {
                    consumers.dispatch_messages(&id, writer)?;
                    unfinished = writer.is_full().then_some(id);
                }
                Event::TemporariesChanged => consumers.push_advisories(writer)?,
                Event::Failure => {
                    let waker = self.events.create_waker(|events| events.push(Event::Failure));
                    backend.as_ref().map_or(Ok(()), |backend| backend.poll_failure(&waker))?;
                }
            }
        }
        // For fairness, the consumer that filled the batch is queued after those that were skipped.
        if let Some(id) = unfinished {
            self.events.push(Event::ConsumerReady(id));
        }
        Ok(())
    }

    /// Runs the dispatcher thread until `events` is closed or the connection fails.
    pub fn run_dispatcher(&self, max_inactivity: Duration) -> Result<()> {
        let interval = match max_inactivity {
            Duration::ZERO => IDLE_KEEP_ALIVE_INTERVAL,
            _ => MIN_KEEP_ALIVE_INTERVAL.max(max_inactivity / 3),
        };
        let mut next_keep_alive = Instant::now() + interval;
        loop {
            match self.events.wait(Some(next_keep_alive)) {
                WaitOutcome::Closed => return Ok(()),
                WaitOutcome::TimerExpired => self.output.lock().consumers.wake_expired_pulls(),
                WaitOutcome::Ready => {}
            }
            if next_keep_alive <= Instant::now() {
                next_keep_alive = Instant::now() + interval;
                let writer = &mut self.output.lock().writer;
                if !mem::take(&mut writer.has_written) {
                    writer.push_command(KeepAliveInfo::default())?;
                }
            }
            self.flush()?;
        }
    }
}
