//! The declaration of a test case.

use super::{Feature, Fixture};

/// The kind of transaction in which a [`Client`](super::Client) runs each operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Plain,
    Local,
    /// A new XA branch, committed in two phases.
    Xa,
}

pub struct Case {
    pub module: &'static str,
    pub name: &'static str,
    pub run: fn(&Fixture),
    pub required_features: &'static [Feature],
    pub options: &'static str,
    pub scopes: &'static [Scope],
}

impl Case {
    pub const fn new(module: &'static str, name: &'static str, run: fn(&Fixture)) -> Self {
        Self { module, name, run, required_features: &[], options: "", scopes: &[Scope::Plain] }
    }

    pub const fn requires(self, required_features: &'static [Feature]) -> Self {
        Self { required_features, ..self }
    }

    /// Runs the case on a store with the URL `options`.
    pub const fn with_options(self, options: &'static str) -> Self {
        Self { options, ..self }
    }

    /// Runs the case three times: without transactions, in local transactions and in XA branches.
    pub const fn run_in_all_scopes(self) -> Self {
        let scopes = &[Scope::Plain, Scope::Local, Scope::Xa];
        Self { scopes, ..self }
    }

    /// Runs the case twice: in local transactions and in XA branches.
    pub const fn run_in_transactions(self) -> Self {
        let scopes = &[Scope::Local, Scope::Xa];
        Self { scopes, ..self }
    }
}

/// Lists a module's cases. A case function that is not listed is reported as dead code.
macro_rules! cases {
    ($($name:ident $(.$setter:ident($($value:expr)?))*),* $(,)?) => {
        pub const CASES: &[Case] = &[
            $(Case::new(module_path!(), stringify!($name), $name)$(.$setter($($value)?))*),*
        ];
    };
}
pub(crate) use cases;
