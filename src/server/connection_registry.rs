//! Connections by the id that their client chose, which a client reuses when it fails over.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use foldhash::HashMap;

use crate::net::Stream;
use crate::sys::sync::{Condvar, Mutex};

/// The maximum number of closed connections whose data is retained for a reconnect.
const MAX_RETAINED: usize = 1000;

/// `T` is the data that passes from a connection to the next connection with the same id.
#[derive(Default)]
pub struct ConnectionRegistry<T> {
    state: Mutex<RegistryState<T>>,
    id_released: Condvar,
}

#[derive(Default)]
struct RegistryState<T> {
    streams: HashMap<Arc<str>, Arc<Stream>>,
    retained: VecDeque<(Arc<str>, T)>,
}

/// Guard that reserves `id` in the registry. On drop, it releases `id` and retains `data`, unless
/// `data` has its default value.
pub struct Registration<'a, T: Default + PartialEq> {
    registry: &'a ConnectionRegistry<T>,
    id: Arc<str>,
    pub data: T,
}

impl<T: Default + PartialEq> ConnectionRegistry<T> {
    /// Reserves `id` for `stream`. A client may reconnect before the server detects its disconnect,
    /// so this shuts down the connection that has `id`, and waits until it has released `id`.
    pub fn register_connection(&self, id: Arc<str>, stream: &Arc<Stream>) -> Registration<'_, T> {
        let mut state = self.state.lock();
        while let Some(previous) = state.streams.get(&id) {
            previous.shutdown();
            self.id_released.wait(&mut state);
        }
        state.streams.insert(id.clone(), stream.clone());
        let index = state.retained.iter().position(|(retained_id, _)| *retained_id == id);
        let (_, data) = index.and_then(|index| state.retained.remove(index)).unwrap_or_default();
        Registration { registry: self, id, data }
    }
}

impl<T: Default + PartialEq> Drop for Registration<'_, T> {
    fn drop(&mut self) {
        let mut state = self.registry.state.lock();
        state.streams.remove(&self.id);
        if self.data != T::default() {
            if state.retained.len() == MAX_RETAINED {
                state.retained.pop_front();
            }
            state.retained.push_back((self.id.clone(), mem::take(&mut self.data)));
        }
        self.registry.id_released.notify_all();
    }
}
