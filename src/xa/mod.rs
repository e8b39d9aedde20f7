//! X/Open XA types: branch identifiers, flags and return codes.

mod transition;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use self::transition::*;
use crate::error::Error;

/// No flags are set.
pub const TMNOFLAGS: u32 = 0;
/// `start`: join an existing branch.
pub const TMJOIN: u32 = 0x0020_0000;
/// `recover`: end the scan.
pub const TMENDRSCAN: u32 = 0x0080_0000;
/// `recover`: start a scan.
pub const TMSTARTRSCAN: u32 = 0x0100_0000;
/// `end`: suspend the session's association with the branch.
pub const TMSUSPEND: u32 = 0x0200_0000;
/// `end`: the work succeeded.
pub const TMSUCCESS: u32 = 0x0400_0000;
/// `start`: resume a suspended association.
pub const TMRESUME: u32 = 0x0800_0000;
/// `end`: the work failed.
pub const TMFAIL: u32 = 0x2000_0000;
/// `commit`: commit in one phase, without a prepare.
pub const TMONEPHASE: u32 = 0x4000_0000;

/// The time within which a branch must be prepared, unless its session sets another timeout.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

const MAX_PART_BYTES: usize = 64;

/// The identifier of one branch of a global transaction.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Xid {
    format_id: i32,
    gtrid_size: u8,
    parts: Arc<[u8]>,
}

impl Xid {
    /// Validates and copies the fields: `gtrid` has 1 to 64 bytes, and `bqual` 0 to 64.
    pub fn new(format_id: i32, gtrid: &[u8], bqual: &[u8]) -> XaResult<Self> {
        let message = if format_id == -1 {
            "`format_id` must not be -1, the format id of the null Xid".into()
        } else if !(1..=MAX_PART_BYTES).contains(&gtrid.len()) {
            format!("`gtrid` must have 1 to 64 bytes, got {}", gtrid.len())
        } else if bqual.len() > MAX_PART_BYTES {
            format!("`bqual` must have 0 to 64 bytes, got {}", bqual.len())
        } else {
            return Ok(Self {
                format_id,
                gtrid_size: gtrid.len() as u8,
                parts: gtrid.iter().chain(bqual).copied().collect(),
            });
        };
        Err(XaCode::Invalid.because(message))
    }

    /// Returns the format id, which identifies the transaction manager's naming scheme.
    pub fn format_id(&self) -> i32 {
        self.format_id
    }

    /// Returns the global transaction id.
    pub fn gtrid(&self) -> &[u8] {
        &self.parts[..self.gtrid_size.into()]
    }

    /// Returns the branch qualifier.
    pub fn bqual(&self) -> &[u8] {
        &self.parts[self.gtrid_size.into()..]
    }
}

/// Formats as `FORMAT:GTRID:BQUAL`: a decimal number and two hexadecimal strings.
impl fmt::Display for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (gtrid, bqual) = (hex::encode(self.gtrid()), hex::encode(self.bqual()));
        write!(f, "{}:{gtrid}:{bqual}", self.format_id)
    }
}

impl fmt::Debug for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Xid {
    type Err = XaError;

    fn from_str(text: &str) -> XaResult<Self> {
        if let [format_id, gtrid, bqual] = text.split(':').collect::<Vec<_>>()[..]
            && let (Ok(format_id), Ok(gtrid), Ok(bqual)) =
                (format_id.parse(), hex::decode(gtrid), hex::decode(bqual))
        {
            return Self::new(format_id, &gtrid, &bqual);
        }
        Err(XaCode::Invalid.because(format!(
            "an Xid must be FORMAT:GTRID:BQUAL with GTRID and BQUAL in hexadecimal, got {text:?}"
        )))
    }
}

impl From<Xid> for String {
    fn from(xid: Xid) -> Self {
        xid.to_string()
    }
}

impl TryFrom<String> for Xid {
    type Error = XaError;

    fn try_from(text: String) -> XaResult<Self> {
        text.parse()
    }
}

/// The mode of a `start` call, which associates a session with a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Start {
    /// Create the branch.
    New,
    /// Join an existing branch.
    Join,
    /// Resume an association that this session suspended.
    Resume,
}

impl Start {
    /// Parses `flags`. `TMSUCCESS` counts as `TMNOFLAGS`, because Classic's programs pass it.
    pub fn from_flags(flags: u32) -> XaResult<Self> {
        match flags {
            TMNOFLAGS | TMSUCCESS => Ok(Self::New),
            TMJOIN => Ok(Self::Join),
            TMRESUME => Ok(Self::Resume),
            _ => Err(create_flags_error("start", "TMNOFLAGS, TMJOIN or TMRESUME", flags)),
        }
    }
}

/// The mode of an `end` call, which ends or suspends a session's association.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    /// The session's work succeeded.
    Success,
    /// The session's work failed, so the branch becomes rollback-only.
    Fail,
    /// The session suspends its association, and may resume it later.
    Suspend,
}

impl End {
    /// Accepts exactly one of `TMSUCCESS`, `TMFAIL` and `TMSUSPEND`.
    pub fn from_flags(flags: u32) -> XaResult<Self> {
        match flags {
            TMSUCCESS => Ok(Self::Success),
            TMFAIL => Ok(Self::Fail),
            TMSUSPEND => Ok(Self::Suspend),
            _ => Err(create_flags_error("end", "TMSUCCESS, TMFAIL or TMSUSPEND", flags)),
        }
    }
}

/// Whether a commit is one-phase or two-phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phases {
    /// The branch was not prepared.
    One,
    /// The branch was prepared.
    Two,
}

impl Phases {
    /// Accepts `TMONEPHASE` or `TMNOFLAGS`.
    pub fn from_flags(flags: u32) -> XaResult<Self> {
        match flags {
            TMONEPHASE => Ok(Self::One),
            TMNOFLAGS => Ok(Self::Two),
            _ => Err(create_flags_error("commit", "TMNOFLAGS or TMONEPHASE", flags)),
        }
    }
}

/// Returns whether the `flags` of a `recover` call start a scan.
pub fn starts_scan(flags: u32) -> XaResult<bool> {
    match flags & !(TMSTARTRSCAN | TMENDRSCAN) {
        0 => Ok(flags & TMSTARTRSCAN != 0),
        _ => Err(create_flags_error("recover", "TMSTARTRSCAN, TMENDRSCAN, both or neither", flags)),
    }
}

fn create_flags_error(call: &str, expected: &str, flags: u32) -> XaError {
    XaCode::Invalid.because(format!("XA {call} flags must be {expected}, got {flags:#010x}"))
}

/// The result of a successful prepare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Vote {
    /// `XA_OK`: the branch is on disk and awaits its outcome.
    Prepared = 0,
    /// `XA_RDONLY`: the branch had no sends or receives, and is removed.
    ReadOnly = 3,
}

/// The outcome of a branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The branch's work is committed.
    Commit,
    /// The branch's work is rolled back.
    Rollback,
}

/// The X/Open return codes that xamq returns; `code as i32` is the standard number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum XaCode {
    /// `XA_HEURMIX`: a remote broker committed only part of the branch.
    HeuristicMixed = 5,
    /// `XA_HEURRB`: an operator rolled the branch back.
    HeuristicRollback = 6,
    /// `XA_HEURCOM`: an operator committed the branch.
    HeuristicCommit = 7,
    /// `XA_HEURHAZ`: a remote broker may have completed the branch on its own.
    HeuristicHazard = 8,
    /// `XA_RBROLLBACK`: rolled back after `TMFAIL` or a rollback.
    RolledBack = 100,
    /// `XA_RBCOMMFAIL`: rolled back because its connection was lost.
    RolledBackDisconnected = 101,
    /// `XA_RBOTHER`: rolled back after a failure that the message names.
    RolledBackOther = 104,
    /// `XA_RBTIMEOUT`: rolled back because it was not prepared before its timeout.
    RolledBackTimeout = 106,
    /// `XA_RBTRANSIENT`: not started because too many branches are open; retry later.
    RolledBackTransient = 107,
    /// `XAER_NOTA`: the branch does not exist.
    NoSuchBranch = -4,
    /// `XAER_INVAL`: a malformed Xid or unknown flags.
    Invalid = -5,
    /// `XAER_PROTO`: the call is not valid in the branch's state.
    Protocol = -6,
    /// `XAER_RMFAIL`: the store is closed, failed or unreachable; retry later.
    Unavailable = -7,
    /// `XAER_DUPID`: the Xid is in use.
    Duplicate = -8,
    /// `XAER_OUTSIDE`: the session has an open local transaction.
    Outside = -9,
}

impl XaCode {
    /// Creates an error with this code and `message`.
    #[cold]
    pub fn because(self, message: impl Into<String>) -> XaError {
        XaError(Box::new((self, message.into())))
    }

    /// Returns whether this is an `XA_RB*` code: the branch is rolled back or was never started.
    pub(crate) fn is_rollback(self) -> bool {
        (Self::RolledBack as i32..=Self::RolledBackTransient as i32).contains(&(self as i32))
    }
}

/// The result of an XA call.
pub type XaResult<T> = Result<T, XaError>;

/// A failed XA call: its X/Open code, and a message that names the cause.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{}", .0.1)]
pub struct XaError(Box<(XaCode, String)>);

impl XaError {
    /// Returns the X/Open code.
    pub fn code(&self) -> XaCode {
        self.0.0
    }
}

/// Converts to `XAER_RMFAIL`, the only code from which a transaction manager infers no outcome.
impl From<Error> for XaError {
    fn from(error: Error) -> Self {
        XaCode::Unavailable.because(error.to_string())
    }
}
