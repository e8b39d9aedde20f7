//! Real ActiveMQ Classic and Artemis brokers. All cases share one broker of each product.

use std::sync::LazyLock;
use std::time::Duration;

use crate::harness::Feature::*;
use crate::harness::{Store, Target};
use test_support::activemq::{Broker, create_broker_directory};

static CLASSIC_BROKER: LazyLock<(u16, Broker)> = LazyLock::new(|| start_broker("classic"));
static ARTEMIS_BROKER: LazyLock<(u16, Broker)> = LazyLock::new(|| start_broker("artemis"));

type Difference = (&'static str, &'static str);

const ENDED_BRANCH: Difference = (
    "ended_branch_survives_connection_close",
    "an unprepared branch rolls back when its connection closes",
);
const ENDED_BRANCH_TIMEOUT: Difference =
    ("ended_branch_times_out_after_connection_close", ENDED_BRANCH.1);
pub const ENDED_BRANCHES: &[Difference] = &[ENDED_BRANCH, ENDED_BRANCH_TIMEOUT];
const MIXED_ORDER: Difference = (
    "messages_are_delivered_once_in_send_order",
    "Classic keeps no order between persistent and non-persistent messages",
);
const MIXED_ROLLBACK: Difference =
    ("rollback_discards_sends_and_requeues_receives_in_order", MIXED_ORDER.1);
const GROUP_NOT_BLOCKED: &str =
    "Classic continues to deliver a group while a branch holds one of its messages";

/// Lists the features that both brokers lack over OpenWire, followed by the given features.
macro_rules! list_missing_features {
    ($($more:ident),*) => {
        &[Restart, Disk, Administration, Options, Limits, Bulk, DeadLetters, SharedSubscriptions, $($more),*]
    };
}
pub(super) use list_missing_features;

pub const CLASSIC: Target = Target {
    name: "classic",
    missing_features: list_missing_features![NoPrefetch, Delay, Priorities],
    differences: &[
        ENDED_BRANCH,
        ENDED_BRANCH_TIMEOUT,
        MIXED_ORDER,
        MIXED_ROLLBACK,
        (
            "prepared_branch_on_durable_subscription_survives_reconnect",
            "Classic redelivers twice if the rollback follows the subscriber's reconnect",
        ),
    ],
    idle_timeout: Duration::from_millis(100),
    open: |_| Box::new(SharedBroker(CLASSIC_BROKER.0, "")),
};

pub const CLASSIC_PULLING: Target = Target {
    name: "classic_pulling",
    missing_features: list_missing_features![Delay, Priorities],
    differences: &[
        ENDED_BRANCH,
        ENDED_BRANCH_TIMEOUT,
        MIXED_ORDER,
        MIXED_ROLLBACK,
        (
            "browser_skips_uncommitted_and_in_flight_messages",
            "Classic's browser lists messages in flight",
        ),
        (
            "interleaved_rollbacks_preserve_queue_order",
            "a rolled-back message stays with its consumer until the consumer closes",
        ),
        (
            "unused_wakeup_is_forwarded_to_another_consumer",
            "a pulled message stays with its consumer until the consumer closes",
        ),
        ("in_doubt_branch_blocks_group", GROUP_NOT_BLOCKED),
        ("resumed_branch_continues_group_in_order", GROUP_NOT_BLOCKED),
    ],
    idle_timeout: Duration::ZERO,
    open: |_| Box::new(SharedBroker(CLASSIC_BROKER.0, "?prefetch=0")),
};

pub const ARTEMIS: Target = Target {
    name: "artemis",
    missing_features: list_missing_features![NoPrefetch],
    differences: &[
        ENDED_BRANCH,
        ENDED_BRANCH_TIMEOUT,
        (
            "delayed_messages_are_ordered_by_delivery_time",
            "Artemis puts each due message at the head of its queue",
        ),
    ],
    idle_timeout: Duration::from_millis(100),
    open: |_| Box::new(SharedBroker(ARTEMIS_BROKER.0, "")),
};

fn start_broker(product: &str) -> (u16, Broker) {
    let directory = create_broker_directory(&format!("behaviour-{product}"));
    let mut broker = Broker::start(product, &directory);
    (broker.wait_for_ports()[0], broker)
}

struct SharedBroker(u16, &'static str);

impl Store for SharedBroker {
    fn get_url(&self) -> String {
        format!("tcp://127.0.0.1:{}{}", self.0, self.1)
    }

    fn restart_store(&self) {
        unreachable!("these targets lack `Restart`");
    }
}
