//! An open store, with its timer thread and its maintenance thread. The submodules
//! implement the backend traits.

mod connection;
mod session;

use std::any::Any;
use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::task::Wake;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use self::connection::Connection;
use crate::backend::{Backend, Event};
use crate::broker::operations::dead_letters::move_dead_letters;
use crate::broker::operations::{acknowledge, administration, timer};
use crate::broker::persistence::{Engine, run_maintenance};
use crate::broker::state::{BrokerState, Clock, ConnectionId, DeliveryCounts};
use crate::config::StoreOptions;
use crate::error::{ErrorKind, Result};
use crate::journal::{self, Disk, Geometry};
use crate::sys::sync::Mutex;

/// The maximum latency of an expiry, an XA timeout or the sync of a lazy acknowledgement.
const TICK_INTERVAL: Duration = Duration::from_millis(200);
/// Garbage can accumulate without filling a segment, so maintenance also runs periodically.
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(1);

/// An open store.
pub struct Broker {
    engine: Arc<Engine>,
    /// The address of the listener for the store's `listen` option, once it is bound.
    pub listen_address: Arc<OnceLock<SocketAddr>>,
    timer_event: Arc<Event>,
    maintenance_event: Arc<Event>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

impl Broker {
    /// Opens or creates the store on `disk`. No periodic work runs before `start_threads`.
    pub fn open(
        disk: Arc<dyn Disk>,
        geometry: Geometry,
        options: StoreOptions,
        clock: Arc<dyn Clock>,
    ) -> Result<Arc<Self>> {
        let (timer_event, maintenance_event) = (Arc::<Event>::default(), Arc::<Event>::default());
        let state = BrokerState::new(options, clock, timer_event.clone().into());
        let (engine, consumed) =
            Engine::open(disk, geometry, state, maintenance_event.clone().into())?;
        acknowledge::log_consumed_entries(&engine, &consumed)?;
        // The timer thread retries and logs a failed move.
        let _ = move_dead_letters(&engine);
        Ok(Arc::new(Self {
            engine: Arc::new(engine),
            listen_address: Arc::default(),
            timer_event,
            maintenance_event,
            threads: Mutex::default(),
        }))
    }

    /// Opens a connection, which owns `lease` until it closes.
    pub fn connect(&self, lease: impl Any + Send) -> Result<Arc<dyn Backend>> {
        let mut state = self.engine.lock_state()?;
        let id = ConnectionId(state.allocate_id());
        state.connections.insert(id);
        let (engine, listen_address) = (self.engine.clone(), self.listen_address.clone());
        let lease = Mutex::new(Some(Box::new(lease) as _));
        Ok(Arc::new(Connection { engine, id, listen_address, lease }))
    }

    /// Returns the cause if the store has failed or is closed.
    pub fn check_running(&self) -> Result<()> {
        self.engine.journal.check_running()
    }

    /// Runs the timer work that is due: XA timeouts, delays, expiry and lazy acknowledgements.
    pub fn run_tick(&self) -> Result<()> {
        timer::run_tick(&self.engine)
    }

    /// Preallocates space, and compacts the log if it contains enough garbage.
    pub fn run_maintenance(&self) -> Result<()> {
        run_maintenance(&self.engine)
    }

    /// Copies a consistent snapshot of the store to the empty disk `target`.
    pub fn write_backup(&self, target: &dyn Disk) -> Result<()> {
        administration::write_backup(&self.engine, target)
    }

    /// Starts the threads. Without them, the caller must call `run_tick` and `run_maintenance`.
    pub fn start_threads(&self) -> Result<()> {
        let mut next_tick = Instant::now() + TICK_INTERVAL;
        self.spawn_thread("xamq-timer", self.timer_event.clone(), move |engine| {
            if Instant::now() >= next_tick {
                next_tick = Instant::now() + TICK_INTERVAL;
                engine.journal.verify_files()?;
                timer::run_tick(engine)?;
            }
            move_dead_letters(engine)?;
            let next_due = engine.lock_state()?.promote_due_entries().map(Duration::from_millis);
            let until_tick = next_tick.saturating_duration_since(Instant::now());
            Ok(next_due.unwrap_or(TICK_INTERVAL).min(until_tick))
        })?;
        self.spawn_thread("xamq-compaction", self.maintenance_event.clone(), |engine| {
            run_maintenance(engine).map(|()| MAINTENANCE_INTERVAL)
        })
    }

    /// Starts thread `name`, which repeats `task` until the store stops. After each call it waits
    /// for `event`, for at most the duration that `task` returns.
    fn spawn_thread(
        &self,
        name: &'static str,
        event: Arc<Event>,
        mut task: impl FnMut(&Engine) -> Result<Duration> + Send + 'static,
    ) -> Result<()> {
        let engine = self.engine.clone();
        let run_loop = move || {
            let mut last_warning = String::new();
            while engine.journal.check_running().is_ok() {
                let result = catch_unwind(AssertUnwindSafe(|| task(&engine)))
                    .unwrap_or_else(|_| Err(engine.journal.stop(journal::create_panic_error())));
                if let Err(error) = &result
                    && engine.journal.check_running().is_ok()
                    && error.to_string() != last_warning
                {
                    last_warning = error.to_string();
                    log::warn!("thread {name} failed and will retry: {error}");
                }
                event.wait(Some(Instant::now() + result.unwrap_or(TICK_INTERVAL)));
            }
            engine.lock_state_unchecked().wake_all_waiters();
        };
        let thread = thread::Builder::new().name(name.into()).spawn(run_loop).map_err(|error| {
            ErrorKind::Io.with_source(format_args!("cannot start thread {name}"), error)
        })?;
        self.threads.lock().push(thread);
        Ok(())
    }

    /// Flushes the journal, stops the threads and releases the disk. Idempotent.
    pub fn close(&self) {
        self.engine.journal.close();
        self.timer_event.wake_by_ref();
        for thread in self.threads.lock().drain(..) {
            let _ = thread.join();
        }
        let mut state = self.engine.lock_state_unchecked();
        // Handles can outlive the store, and must not keep the delivery count file open.
        state.delivery_counts = DeliveryCounts::default();
        state.wake_all_waiters();
    }
}
