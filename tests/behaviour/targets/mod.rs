//! The backends that the cases run on.

mod activemq;
mod embedded;
#[cfg(feature = "cli")]
mod served;

use crate::harness::Target;

pub const ALL: &[Target] = &[
    embedded::DIRECTORY,
    embedded::MEMORY,
    #[cfg(feature = "cli")]
    served::ATTACHED,
    #[cfg(feature = "cli")]
    served::SERVED,
    #[cfg(feature = "cli")]
    served::SERVED_WITH_FAILOVER,
    activemq::CLASSIC,
    activemq::CLASSIC_PULLING,
    activemq::ARTEMIS,
];
