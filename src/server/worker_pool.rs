//! Threads that run the blocking calls of one connection, so that the concurrent commits of its
//! sessions share a group commit. On the connection's reader thread, each would need its own sync.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::{Builder, Scope};

use crate::sys::sync::{Condvar, Mutex, MutexGuard};

const MAX_THREADS: usize = 64;

type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

#[derive(Default)]
pub struct WorkerPool<'a> {
    state: Mutex<PoolState<'a>>,
    job_queued: Condvar,
    job_finished: Condvar,
}

#[derive(Default)]
struct PoolState<'a> {
    jobs: VecDeque<Job<'a>>,
    /// The number of jobs that are queued or running.
    unfinished_count: usize,
    thread_count: usize,
    is_closed: bool,
}

impl<'a> WorkerPool<'a> {
    pub fn is_busy(&self) -> bool {
        self.state.lock().unfinished_count > 0
    }

    /// Runs `job` on a worker in `scope`, or on the calling thread if no worker is available.
    pub fn execute_job<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>, job: Job<'a>) {
        let mut state = self.state.lock();
        if state.unfinished_count >= state.thread_count {
            let builder = Builder::new().name("xamq-commit".into());
            if state.thread_count == MAX_THREADS
                || builder.spawn_scoped(scope, || self.run_worker()).is_err()
            {
                drop(state);
                return job();
            }
            state.thread_count += 1;
        }
        state.unfinished_count += 1;
        state.jobs.push_back(job);
        drop(state);
        self.job_queued.notify_one();
    }

    fn run_worker(&self) {
        let mut state = self.state.lock();
        loop {
            if let Some(job) = state.jobs.pop_front() {
                // A job that panics must still be counted as finished, or `close` would block.
                let _ = MutexGuard::unlocked(&mut state, || catch_unwind(AssertUnwindSafe(job)));
                state.unfinished_count -= 1;
                self.job_finished.notify_one();
            } else if state.is_closed {
                return;
            } else {
                self.job_queued.wait(&mut state);
            }
        }
    }

    /// Waits until all jobs have finished, and makes the workers exit.
    pub fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        self.job_queued.notify_all();
        self.job_finished.wait_while(&mut state, |state| state.unfinished_count > 0);
    }
}
