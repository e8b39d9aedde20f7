//! Sorts consumer and producer ids by session, so that closing a session visits only its own ids.

use std::cmp::Ordering;

use crate::protocol::openwire::codec::{ConsumerId, ProducerId};

macro_rules! impl_session_order {
    ($($id:ty),*) => {$(
        impl Ord for $id {
            fn cmp(&self, other: &Self) -> Ordering {
                let other_key = (other.session, other.value, &other.connection_id);
                (self.session, self.value, &self.connection_id).cmp(&other_key)
            }
        }

        impl PartialOrd for $id {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }
    )*};
}

impl_session_order!(ConsumerId, ProducerId);
