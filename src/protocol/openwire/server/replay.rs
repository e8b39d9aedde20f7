//! Distinguishes an XA branch that an ActiveMQ client replays after a failover from a new branch.
//!
//! The client resends each branch that it has not seen complete, without its receives. Executing
//! the replay would repeat a commit whose response was lost, or commit part of a branch. No field
//! marks a replay, and a restarted server has no record of the branch. But a replay continues
//! without the response to its `End`, while a new branch waits. So the server defers that response.
//!
//! A client that waits may still have replayed the branch, if it lost its connection while it was
//! waiting for that response. In that case only receives can be missing.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::protocol::openwire::codec::{Command, TransactionId, TransactionInfo, TransactionStep};

/// A replay is contiguous, so it is complete once no branch has begun or sent for this long.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// The maximum deferral, so that one busy branch cannot block the others indefinitely.
const MAX_DEFERRAL: Duration = Duration::from_secs(10);
/// Long enough for a read to return the bytes that have already arrived.
const MIN_READ_TIMEOUT: Duration = Duration::from_millis(1);

/// Observes a connection from its login after a failover until any replay is complete.
pub(super) struct ReplayDetector {
    login_time: Instant,
    pub deferred_ends: HashMap<TransactionId, TransactionInfo>,
    /// The time of the first `End`, and of the last activity in a branch since then.
    activity_span: Option<(Instant, Instant)>,
    /// Whether a read began after the deadline, which rules out a stall of the server.
    has_read_after_deadline: bool,
}

impl ReplayDetector {
    pub fn new() -> Self {
        let (deferred_ends, activity_span, has_read_after_deadline) = Default::default();
        Self { login_time: Instant::now(), deferred_ends, activity_span, has_read_after_deadline }
    }

    /// Removes and returns the deferred `End` of the branch that `command` continues: a replay.
    pub fn take_replayed_end(
        &mut self,
        command: &Command,
    ) -> Option<(TransactionId, TransactionInfo)> {
        let (id, is_activity) = match command {
            Command::Message(message) => (&message.transaction_id, true),
            Command::MessageAck(ack) => (&ack.transaction_id, false),
            Command::TransactionInfo(it) => (&it.transaction_id, it.step == TransactionStep::Begin),
            _ => return None,
        };
        if let (Some((_, last_activity)), Some(TransactionId::Xa(_)), true) =
            (&mut self.activity_span, id, is_activity)
        {
            *last_activity = Instant::now();
        }
        self.deferred_ends.remove_entry(id.as_ref()?)
    }

    /// Defers `command` and returns true if it is the `End` of a branch that satisfies `is_open`.
    pub fn defer_end(
        &mut self,
        command: &Command,
        is_open: impl FnOnce(&TransactionId) -> bool,
    ) -> bool {
        if let Command::TransactionInfo(end) = command
            && end.step == TransactionStep::End
            && let Some(id @ TransactionId::Xa(_)) = &end.transaction_id
            && is_open(id)
        {
            let now = Instant::now();
            self.activity_span = Some((self.activity_span.map_or(now, |(first, _)| first), now));
            self.deferred_ends.insert(id.clone(), end.clone());
            return true;
        }
        false
    }

    /// Records the start of a read, and returns its timeout. Returns `None` before the first `End`.
    pub fn begin_read(&mut self) -> Option<Duration> {
        let remaining = self.get_remaining_time()?;
        self.has_read_after_deadline = remaining.is_zero();
        Some(remaining.max(MIN_READ_TIMEOUT))
    }

    pub fn has_seen_end(&self) -> bool {
        self.activity_span.is_some()
    }

    pub fn is_finished(&self) -> bool {
        self.has_read_after_deadline && self.get_remaining_time() == Some(Duration::ZERO)
    }

    fn get_remaining_time(&self) -> Option<Duration> {
        let (first_end, last_activity) = self.activity_span?;
        let deadline = (last_activity + IDLE_TIMEOUT).min(first_end + MAX_DEFERRAL);
        Some(deadline.saturating_duration_since(Instant::now()))
    }

    /// Returns whether the first `End` came so soon after the login that it may be a replay.
    pub fn has_early_end(&self) -> bool {
        self.activity_span.is_some_and(|(first_end, _)| first_end < self.login_time + MAX_DEFERRAL)
    }
}
