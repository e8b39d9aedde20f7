//! The table of open connections, with their client ids and temporary destinations.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::task::Waker;

use foldhash::{HashMap, HashSet};

use super::{ConnectionId, HeldDeliveries, HeldDelivery, Publisher};
use crate::backend::TemporaryObserver;
use crate::broker::format::EntryRef;
use crate::collections::prune_vec_if_full;
use crate::error::{ErrorKind, Result};
use crate::message::Destination;

#[derive(Default)]
pub struct ConnectionTable {
    by_id: HashMap<ConnectionId, ConnectionState>,
    client_ids: HashSet<Arc<str>>,
    temporary_owners: HashMap<Destination, ConnectionId>,
    temporary_observers: Vec<Weak<dyn TemporaryObserver>>,
    /// The provisionally acknowledged deliveries, which a rollback returns to their connections.
    provisional: HashMap<EntryRef, (ConnectionId, HeldDelivery)>,
}

#[derive(Default)]
pub struct ConnectionState {
    client_id: Option<Arc<str>>,
    temporaries: HashSet<Destination>,
    pub session_ids: BTreeSet<u64>,
    pub held: HeldDeliveries,
    /// Woken when the connection closes or the store fails.
    pub failure_waker: Option<Waker>,
}

impl ConnectionTable {
    pub fn insert(&mut self, id: ConnectionId) {
        self.by_id.insert(id, ConnectionState::default());
    }

    pub fn get_mut(&mut self, id: ConnectionId) -> Result<&mut ConnectionState> {
        self.by_id.get_mut(&id).ok_or_else(|| {
            ErrorKind::Closed.because(format!("the connection is closed (connection id {})", id.0))
        })
    }

    /// Removes connection `id`, and returns its temporary destinations and failure waker.
    pub fn remove(&mut self, id: ConnectionId) -> (HashSet<Destination>, Option<Waker>) {
        let connection = self.by_id.remove(&id).unwrap_or_default();
        connection.client_id.inspect(|client_id| _ = self.client_ids.remove(client_id));
        connection.temporaries.iter().for_each(|name| _ = self.temporary_owners.remove(name));
        (connection.temporaries, connection.failure_waker)
    }

    pub fn take_failure_wakers(&mut self) -> impl Iterator<Item = Waker> {
        self.by_id.values_mut().filter_map(|connection| connection.failure_waker.take())
    }

    pub fn set_client_id(&mut self, id: ConnectionId, client_id: &str) -> Result<()> {
        if let Some(current) = &self.get_mut(id)?.client_id {
            return Err(ErrorKind::WrongState.because(format!(
                "cannot set client id {client_id:?}: the connection already has {current:?}"
            )));
        }
        if !self.client_ids.insert(client_id.into()) {
            let message = format!("client id {client_id:?} is in use by another connection");
            return Err(ErrorKind::InvalidClientId.because(message));
        }
        self.get_mut(id).map(|connection| connection.client_id = Some(client_id.into()))
    }

    pub fn get_publisher(&self, id: ConnectionId) -> Publisher {
        let client_id = self.by_id.get(&id).and_then(|connection| connection.client_id.clone());
        Publisher { connection: Some(id), client_id }
    }

    pub fn get_temporary_owner(&self, name: &Destination) -> Option<ConnectionId> {
        self.temporary_owners.get(name).copied()
    }

    pub fn add_temporary(&mut self, id: ConnectionId, name: &Destination) -> Result<()> {
        self.get_mut(id)?.temporaries.insert(name.clone());
        self.temporary_owners.insert(name.clone(), id);
        Ok(())
    }

    pub fn remove_temporary(&mut self, name: &Destination) {
        let owner = self.temporary_owners.remove(name).and_then(|id| self.by_id.get_mut(&id));
        owner.into_iter().for_each(|connection| _ = connection.temporaries.remove(name));
    }

    /// Registers `observer` and notifies it of the existing temporary destinations.
    pub fn add_observer(&mut self, observer: &Arc<dyn TemporaryObserver>) {
        self.temporary_owners.keys().for_each(|name| observer.notify_changed(name, true));
        prune_vec_if_full(&mut self.temporary_observers, |other| other.strong_count() > 0);
        self.temporary_observers.push(Arc::downgrade(observer));
    }

    pub fn list_observers(&self) -> Vec<Arc<dyn TemporaryObserver>> {
        self.temporary_observers.iter().filter_map(Weak::upgrade).collect()
    }

    pub fn add_provisional_ack(&mut self, id: ConnectionId, delivery: HeldDelivery) {
        self.provisional.insert(delivery.entry, (id, delivery));
    }

    #[inline]
    pub fn remove_provisional_ack(
        &mut self,
        entry: EntryRef,
    ) -> Option<(ConnectionId, HeldDelivery)> {
        if self.provisional.is_empty() { None } else { self.provisional.remove(&entry) }
    }

    /// Reverts a provisional acknowledgement of `entry`. Returns whether the delivery is held
    /// again, which requires that the session that received it is open.
    pub fn revert_provisional_ack(&mut self, entry: EntryRef) -> bool {
        let Some((id, delivery)) = self.remove_provisional_ack(entry) else { return false };
        let connection = self.by_id.get_mut(&id);
        let connection = connection.filter(|open| open.session_ids.contains(&delivery.session_id));
        connection.map(|connection| connection.held.insert(delivery)).is_some()
    }
}
