//! The description of a backend under test.

use std::time::Duration;

use super::Case;

/// A feature that a case may require and a target may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    /// [`Store::restart_store`] is supported.
    Restart,
    /// The store has a directory on this host, so disk statistics and backups are available.
    Disk,
    /// Statistics, contents, purge, delete and heuristic completion.
    Administration,
    /// Each case has its own store, which accepts xamq's URL options.
    Options,
    /// xamq's own limits and their errors.
    Limits,
    /// Calls are fast enough for 100,000 messages or 1 GiB per case.
    Bulk,
    /// The backend implements all of xamq's XA state table, where other resource managers differ.
    XaContract,
    /// A branch that is not prepared in time rolls back.
    XaTimeout,
    /// A consumer buffers no message ahead of its application.
    NoPrefetch,
    /// Messages that fail or expire move to `DLQ.<name>`.
    DeadLetters,
    /// Delivery delay.
    Delay,
    /// Messages with a higher priority are delivered first.
    Priorities,
    /// Shared subscriptions, durable or not.
    SharedSubscriptions,
    /// ActiveMQ Classic's `*` and `>` in topic names.
    Wildcards,
}

/// A backend to run the cases on.
pub struct Target {
    pub name: &'static str,
    pub missing_features: &'static [Feature],
    /// The cases that this backend fails by design, each with a description of its behaviour.
    pub differences: &'static [(&'static str, &'static str)],
    /// The receive timeout after which a case concludes that no message is available.
    pub idle_timeout: Duration,
    /// Opens the store for one case. `options` is empty unless the target has [`Feature::Options`];
    /// without that feature, all cases may share one broker.
    pub open: fn(options: &str) -> Box<dyn Store>,
}

/// A running store or broker, dropped when its case ends.
pub trait Store: Send + Sync {
    fn get_url(&self) -> String;
    /// Stops and restarts the store. The caller has closed the case's connections.
    fn restart_store(&self);
}

impl Target {
    pub fn has_feature(&self, feature: Feature) -> bool {
        !self.missing_features.contains(&feature)
    }

    /// Returns the reason why `case` cannot run on this target, if there is one.
    pub(super) fn find_skip_reason(&self, case: &Case) -> Option<String> {
        let options = (!case.options.is_empty()).then_some(&Feature::Options);
        let missing = case
            .required_features
            .iter()
            .chain(options)
            .find(|feature| !self.has_feature(**feature));
        let difference = self.differences.iter().find(|(name, _)| *name == case.name);
        (missing.map(|feature| format!("the target lacks {feature:?}")))
            .or(difference.map(|(_, reason)| reason.to_string()))
    }
}
