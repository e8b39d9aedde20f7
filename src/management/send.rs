//! Sending a stream of bodies: one thread encodes chunks of messages, another commits batches.

use std::mem;
use std::sync::mpsc::{self, Receiver, SyncSender};

use super::*;
use crate::limits::{BODY_BYTES, TRANSACTION_BYTES};

const MAX_CHUNK_BYTES: usize = 256 << 10;
const MAX_QUEUED_CHUNKS: usize = 16;

/// Messages that were read without blocking in between.
#[derive(Default)]
pub struct Chunk {
    sends: Vec<(Destination, Message)>,
    size_bytes: usize,
    /// The input offset after the chunk's last message.
    end_offset: u64,
}

/// Encodes bodies as messages with the headers of `template`, and passes them to a [`SendQueue`].
pub struct MessageEncoder<'a> {
    destination: &'a Destination,
    template: Draft<'a>,
    sender: SyncSender<Result<Chunk>>,
    last_id: MessageId,
    chunk: Chunk,
}

impl<'a> MessageEncoder<'a> {
    pub fn new(
        destination: &'a Destination,
        template: Draft<'a>,
        sender: SyncSender<Result<Chunk>>,
    ) -> Self {
        let (last_id, chunk) = (MessageId::random(), Chunk::default());
        Self { destination, template, sender, last_id, chunk }
    }

    pub fn encode_body(&mut self, body: &[u8]) -> Result {
        let draft = Draft { body, ..self.template };
        self.last_id.0 = self.last_id.0.wrapping_add(1);
        let stamp = draft.stamp(self.last_id, get_wall_clock_ms());
        let message = Message::new(self.destination, &draft, stamp, None)?;
        self.chunk.size_bytes += message.as_bytes().len();
        self.chunk.sends.push((self.destination.clone(), message));
        Ok(())
    }

    pub fn encode_lines(&mut self, mut input: Input) -> Result {
        while let Some(line) = input.read_line(BODY_BYTES)? {
            self.encode_body(line.as_bytes())?;
            self.chunk.end_offset = input.read_bytes;
            if !input.has_buffered_line() || self.chunk.size_bytes >= MAX_CHUNK_BYTES {
                self.flush_chunk();
            }
        }
        Ok(())
    }

    /// Passes the remaining messages to the queue, followed by the error of `result`, if any.
    pub fn finish_input(mut self, result: Result) {
        self.flush_chunk();
        let _ = result.map_err(|error| self.sender.send(Err(error)));
    }

    fn flush_chunk(&mut self) {
        if !self.chunk.sends.is_empty() {
            // The send fails only if the queue was dropped after an error, which its owner reports.
            let _ = self.sender.send(Ok(mem::take(&mut self.chunk)));
        }
    }
}

/// The encoded messages that are not committed yet.
pub struct SendQueue {
    receiver: Receiver<Result<Chunk>>,
    batch: Vec<Chunk>,
    /// The encoder's error, which is reported after the messages before it are committed.
    input_error: Option<OperationError>,
}

impl SendQueue {
    /// Returns the sender for a [`MessageEncoder`], and the queue that receives from it.
    pub fn create_channel() -> (SyncSender<Result<Chunk>>, Self) {
        let (sender, receiver) = mpsc::sync_channel(MAX_QUEUED_CHUNKS);
        (sender, Self { receiver, batch: Vec::new(), input_error: None })
    }

    /// Commits all messages, in one transaction if `is_atomic`, and returns their number. Passes
    /// the committed count, and the input offset if it has advanced, to `report_progress`.
    pub fn send_messages(
        &mut self,
        endpoint: &Endpoint,
        is_atomic: bool,
        report_progress: impl Fn(u64, Option<u64>),
    ) -> Result<u64> {
        let (mut sent_count, mut batch_count, mut limit) = (0, 0, BatchLimit::default());
        let result = endpoint.run_with_reconnect(IfAbsent::Create, |connection| {
            limit.start_connection(endpoint.is_network() && !is_atomic);
            let session = connection.session(Mode::Transacted)?;
            while self.fill_batch(is_atomic)? {
                batch_count = 0;
                for chunk in &self.batch {
                    let count = chunk.sends.len().min(limit.get_limit() - batch_count);
                    let sends @ [(_, first), ..] = &chunk.sends[..count] else { break };
                    // All messages have the same properties, so checking the first is sufficient.
                    session.check_draft(&first.draft())?;
                    session.forward_all(sends)?;
                    batch_count += count;
                }
                session.commit()?;
                limit.double_limit();
                sent_count += batch_count as u64;
                report_progress(sent_count, self.remove_sends(batch_count));
            }
            Ok(sent_count)
        });
        let sent = format_message_count(sent_count);
        result.map_err(|error| match error.status {
            Status::OutcomeUnknown => {
                error.with_note(format!("{sent} sent, {batch_count} more with an unknown outcome"))
            }
            _ => error.with_note(format!("{sent} sent")),
        })
    }

    /// If the batch is empty, waits for one chunk and adds the available ones, or waits for all
    /// chunks if `is_atomic`. Returns false at the end of the input.
    pub fn fill_batch(&mut self, is_atomic: bool) -> Result<bool> {
        let (mut count, mut size_bytes) = (0, 0);
        let was_empty = self.batch.is_empty();
        while was_empty && (is_atomic || count < MAX_BATCH_MESSAGES && size_bytes < MAX_BATCH_BYTES)
        {
            let next = match is_atomic || self.batch.is_empty() {
                true => self.receiver.recv().ok(),
                false => self.receiver.try_recv().ok(),
            };
            match next {
                Some(Ok(chunk)) => {
                    count += chunk.sends.len();
                    size_bytes += chunk.size_bytes;
                    self.batch.push(chunk);
                }
                Some(Err(error)) => self.input_error = Some(error),
                None => break,
            }
            if size_bytes as u64 > TRANSACTION_BYTES {
                let message = format!(
                    "a transaction is limited to {TRANSACTION_BYTES} bytes, got {size_bytes}"
                );
                return Err(Status::BadInput.to_error(message));
            }
        }
        let error = self.input_error.take_if(|_| is_atomic || self.batch.is_empty());
        error.map_or(Ok(!self.batch.is_empty()), Err)
    }

    /// Removes the first `count` messages. Returns the `end_offset` of the last emptied chunk.
    fn remove_sends(&mut self, mut count: usize) -> Option<u64> {
        let drain_chunk = |chunk: &mut Chunk| {
            count -= chunk.sends.drain(..count.min(chunk.sends.len())).len();
            chunk.sends.is_empty()
        };
        self.batch.extract_if(.., drain_chunk).last().map(|chunk| chunk.end_offset)
    }
}
