//! The transaction state of a session, shared by the client and every backend.
#![allow(missing_docs)]

use std::mem;

use crate::error::{Error, ErrorKind, Result};
use crate::xa::{XaCode, XaResult, Xid};

/// The transaction that a session's sends and receives join. `T` is the local transaction's data.
#[derive(Debug, Default, PartialEq, Eq)]
pub enum TransactionState<T = ()> {
    #[default]
    Idle,
    Local(T),
    /// The session is associated with this XA branch.
    Branch(Xid),
}

impl<T> TransactionState<T> {
    pub fn is_idle(&self) -> bool {
        matches!(self, Self::Idle)
    }

    pub fn as_branch(&self) -> Option<&Xid> {
        if let Self::Branch(xid) = self { Some(xid) } else { None }
    }

    /// Fails with `WrongState` unless a local transaction can begin.
    pub fn check_can_begin(&self) -> Result<()> {
        if self.is_idle() { Ok(()) } else { Err(self.create_state_error("begin a transaction")) }
    }

    /// Makes `transaction` the active local transaction. Fails unless the state is `Idle`.
    pub fn begin_local(&mut self, transaction: T) -> Result<()> {
        self.check_can_begin().map(|()| *self = Self::Local(transaction))
    }

    /// Ends the local transaction and returns its data. Fails, with no change, if none is active.
    pub fn take_local(&mut self) -> Result<T> {
        match mem::take(self) {
            Self::Local(transaction) => Ok(transaction),
            other => {
                *self = other;
                Err(self.create_state_error("commit or roll back a local transaction"))
            }
        }
    }

    /// Fails with the X/Open code for `xa_start` unless the state is `Idle`. The caller sets the
    /// state to `Branch` once the branch has started.
    pub fn check_can_start_branch(&self) -> XaResult<()> {
        let code = match self {
            Self::Idle => return Ok(()),
            Self::Local(_) => XaCode::Outside,
            Self::Branch(_) => XaCode::Protocol,
        };
        Err(code.because(self.create_state_error("start an XA branch").to_string()))
    }

    /// Ends the association with branch `xid`, and returns whether there was one.
    pub fn leave_branch(&mut self, xid: &Xid) -> bool {
        let is_associated = self.as_branch() == Some(xid);
        if is_associated {
            *self = Self::Idle;
        }
        is_associated
    }

    /// Returns the `WrongState` error for an `action` that the current state does not allow.
    #[cold]
    pub fn create_state_error(&self, action: &str) -> Error {
        let state = match self {
            Self::Idle => "no transaction is open; call begin first".into(),
            Self::Local(_) => "a local transaction is open already; commit or roll it back".into(),
            Self::Branch(xid) => format!("the session is associated with XA branch {xid}"),
        };
        ErrorKind::WrongState.because(format!("cannot {action}: {state}"))
    }
}
