//! Compares a recovered store with the model. The store must contain every durable change, followed
//! by a prefix of the other changes, each applied atomically. After a kill it must also contain
//! every lazy acknowledgement.

use std::collections::BTreeMap;

use xamq::backend::Backend;
use xamq::xa::Outcome;
use xamq::{Delivery, Destination, Xid};

use crate::model::{
    BranchId, BranchState, DESTINATIONS, DeliveryState, DestinationIndex, EntryId, Lifecycle,
    Model, SUBSCRIPTIONS, StoreState,
};

pub fn create_branch_xid(branch: BranchId) -> Xid {
    Xid::new(1, &[branch], b"").unwrap()
}

/// A branch's Xid and heuristic outcome, and the numbers of messages that it has sent and received.
type BranchSummary = (Xid, Option<Outcome>, u64, u64);

/// The state of a store, as its administration API reports it.
struct StoreSnapshot {
    /// The entries of each destination, in delivery order.
    entries: Vec<(DestinationIndex, EntryId, Delivery)>,
    subscriptions: BTreeMap<DestinationIndex, bool>,
    branches: Vec<BranchSummary>,
}

fn take_snapshot(backend: &dyn Backend, destinations: &[Destination]) -> StoreSnapshot {
    let administration = backend.as_administration().unwrap();
    let statistics = administration.get_statistics().unwrap();
    let (mut entries, mut subscriptions) = (Vec::new(), BTreeMap::new());
    for row in &statistics.destinations {
        let Some(index) = destinations.iter().position(|name| *name == row.destination) else {
            continue;
        };
        if SUBSCRIPTIONS.contains(&index) {
            let (_, options) = row
                .subscription
                .as_ref()
                .expect("a subscription row must include its topic and options");
            subscriptions.insert(index, options.selector.is_some());
        }
        for delivery in administration.list_messages(&row.destination).unwrap() {
            let delivery = delivery.unwrap();
            entries.push((index, EntryId::from_message(index, &delivery.message), delivery));
        }
    }
    let sum_counts = |counts: &[(Destination, u64)]| counts.iter().map(|(_, count)| count).sum();
    let reports = administration.list_branches().unwrap().into_iter();
    let mut branches: Vec<_> = reports
        .map(|it| (it.xid, it.forced, sum_counts(&it.sends), sum_counts(&it.receives)))
        .collect();
    branches.sort_by(|one, other| one.0.cmp(&other.0));
    let listed = backend.xa_recover().unwrap();
    assert!(listed.iter().eq(branches.iter().map(|branch| &branch.0)));
    StoreSnapshot { entries, subscriptions, branches }
}

fn summarize_branch((id, branch): (&BranchId, &BranchState)) -> BranchSummary {
    match branch {
        BranchState::HeuristicallyCompleted(outcome) => {
            (create_branch_xid(*id), Some(*outcome), 0, 0)
        }
        BranchState::Prepared(effects) => {
            let (send_count, receive_count) =
                (effects.sends.len() as u64, effects.received_ids.len() as u64);
            (create_branch_xid(*id), None, send_count, receive_count)
        }
    }
}

impl Model {
    /// Verifies the recovered store behind `backend`, and resets the model to that state. Returns
    /// the number of changes that the crash lost.
    pub fn verify_recovery(
        &mut self,
        backend: &dyn Backend,
        destinations: &[Destination],
        counts_are_exact: bool,
    ) -> usize {
        let snapshot = take_snapshot(backend, destinations);
        let mut ids: Vec<_> = snapshot.entries.iter().map(|(_, id, _)| *id).collect();
        ids.sort_unstable();
        let matches_snapshot = |store: &StoreState| {
            let branches = store.branches.iter().map(summarize_branch);
            store.entries.keys().eq(&ids)
                && store.subscriptions == snapshot.subscriptions
                && branches.eq(snapshot.branches.iter().cloned())
        };
        let (mut store, mut found) = (self.recovered.clone(), None);
        for applied in 0..=self.changes.len() {
            if applied >= self.durable_count {
                let mut candidate = store.to_persistent();
                let lazy_changes = self.changes[applied..].iter().filter(|change| change.is_lazy);
                for id in lazy_changes.flat_map(|change| &change.effects.received_ids) {
                    if counts_are_exact || !ids.contains(id) {
                        candidate.entries.remove(id);
                    }
                }
                let candidate = Some(candidate).filter(matches_snapshot);
                found = candidate.map(|store| (applied, store)).or(found);
            }
            self.changes.get(applied).inspect(|change| _ = store.apply_change(change));
        }
        let Some((applied, store)) = found else {
            let expected = store.to_persistent();
            let missing = expected.entries.keys().filter(|id| !ids.contains(id));
            let extra = ids.iter().filter(|id| !expected.entries.contains_key(id));
            panic!(
                "the recovered store matches no permitted prefix of the changes.\n\
                 missing: {:?}\nextra: {:?}\nsubscriptions: {:?}, expected {:?}\n\
                 branches: {:?}, expected {:?}\nnon-durable changes: {:?}",
                Vec::from_iter(missing),
                Vec::from_iter(extra),
                snapshot.subscriptions,
                expected.subscriptions,
                snapshot.branches,
                expected.branches,
                &self.changes[self.durable_count..],
            );
        };
        for pair in snapshot.entries.windows(2) {
            let [(index, one, _), (next_index, other, _)] = pair else {
                continue;
            };
            let ordered = store.get_delivery_order(*one) < store.get_delivery_order(*other);
            let is_same_queue = index == next_index && *index == one.origin;
            assert!(
                ordered || !is_same_queue,
                "{one:?} is delivered before {other:?}, expected after"
            );
        }
        let delivery_states = snapshot.entries.iter().map(|(index, id, delivery)| {
            let state = self.verify_entry(&store, *index, *id, delivery, counts_are_exact);
            (*id, state)
        });
        self.delivery_states = delivery_states.collect();
        let lost_count = self.changes.drain(..).len() - applied;
        (self.recovered, self.current, self.durable_count) = (store.clone(), store, 0);
        lost_count
    }

    fn verify_entry(
        &self,
        store: &StoreState,
        index: DestinationIndex,
        id: EntryId,
        delivery: &Delivery,
        counts_are_exact: bool,
    ) -> DeliveryState {
        let (message, mut before) = (&store.entries[&id].1, self.get_delivery_state(id));
        let in_flight = store.is_held_by_branch(id);
        let has_uncounted_delivery = delivery.has_uncounted_delivery;
        let deliveries = delivery.delivery_count - 1 - u32::from(has_uncounted_delivery);
        before.deliveries -= u32::from(before.is_prefetched);
        before.has_uncounted_delivery |= before.is_prefetched;
        assert!(
            delivery.message.body() == message.body(),
            "the body of {id:?} differs from the sent body"
        );
        // The side file may also include one prefetched delivery that was released unseen.
        let max_count = before.max_delivery_count + 1;
        let lifecycle = if index == id.origin {
            assert!(
                before.lifecycle != Lifecycle::DeadLettered,
                "dead letter {id:?} is back in its original destination"
            );
            match self.is_exhausted(deliveries) && !in_flight {
                true => Lifecycle::MarkedForDeadLetter,
                false => Lifecycle::Live,
            }
        } else {
            if before.lifecycle != Lifecycle::DeadLettered {
                let has_cause = before.lifecycle == Lifecycle::MarkedForDeadLetter
                    || self.has_expired(message)
                    || self.is_exhausted(if counts_are_exact {
                        before.max_delivery_count
                    } else {
                        max_count
                    });
                let may_be_dead_letter =
                    index == id.get_dead_letter_queue() && has_cause && !in_flight;
                assert!(
                    may_be_dead_letter,
                    "{id:?} is in {} but neither expired nor exhausted",
                    DESTINATIONS[index]
                );
                before = DeliveryState::default();
            }
            Lifecycle::DeadLettered
        };
        let permitted = match counts_are_exact {
            true => before.deliveries..=before.deliveries,
            false => 0..=max_count,
        };
        assert!(
            permitted.contains(&deliveries),
            "{id:?} has delivery count {deliveries}, expected {permitted:?}"
        );
        assert!(
            !counts_are_exact || has_uncounted_delivery == before.has_uncounted_delivery,
            "{id:?} has has_uncounted_delivery={has_uncounted_delivery}, expected the opposite"
        );
        DeliveryState {
            lifecycle,
            in_flight,
            is_prefetched: false,
            has_uncounted_delivery,
            deliveries,
            max_delivery_count: before.max_delivery_count.max(deliveries),
            back_off_until_ms: 0,
        }
    }
}
