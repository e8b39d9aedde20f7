//! The XA functions, which return X/Open codes instead of a status.

use super::*;
use crate::xa::{self, End, Phases, Start, Vote};

// X/Open's flags and codes, as the literals that cbindgen needs.

/// XA flag: no flag is set.
pub const MQ_TMNOFLAGS: u32 = 0;
/// XA flag of `mq_xa_start`: join an existing branch.
pub const MQ_TMJOIN: u32 = 0x0020_0000;
/// XA flag of `mq_xa_end`: suspend the association with the branch.
pub const MQ_TMSUSPEND: u32 = 0x0200_0000;
/// XA flag of `mq_xa_end`: the work succeeded.
pub const MQ_TMSUCCESS: u32 = 0x0400_0000;
/// XA flag of `mq_xa_start`: resume a branch that this session suspended.
pub const MQ_TMRESUME: u32 = 0x0800_0000;
/// XA flag of `mq_xa_end`: the work failed, and the branch becomes rollback-only.
pub const MQ_TMFAIL: u32 = 0x2000_0000;
/// XA flag of `mq_xa_commit`: commit an unprepared branch in one phase.
pub const MQ_TMONEPHASE: u32 = 0x4000_0000;

/// XA code: the call succeeded.
pub const MQ_XA_OK: i32 = 0;
/// XA code of `mq_xa_prepare`: the branch was read-only and is complete. There is no `mq_error`.
pub const MQ_XA_RDONLY: i32 = 3;
/// XA code: a remote broker committed only part of the branch.
pub const MQ_XA_HEURMIX: i32 = 5;
/// XA code: an operator heuristically rolled the branch back.
pub const MQ_XA_HEURRB: i32 = 6;
/// XA code: an operator heuristically committed the branch.
pub const MQ_XA_HEURCOM: i32 = 7;
/// XA code: a remote broker may have completed the branch heuristically.
pub const MQ_XA_HEURHAZ: i32 = 8;
/// XA code: the branch was rolled back after MQ_TMFAIL or a rollback.
pub const MQ_XA_RBROLLBACK: i32 = 100;
/// XA code: the branch was rolled back because its connection was lost.
pub const MQ_XA_RBCOMMFAIL: i32 = 101;
/// XA code: the branch was rolled back after a failure that the error message describes.
pub const MQ_XA_RBOTHER: i32 = 104;
/// XA code: the branch was rolled back because its timeout expired.
pub const MQ_XA_RBTIMEOUT: i32 = 106;
/// XA code: the branch was not started because too many branches are open; retry later.
pub const MQ_XA_RBTRANSIENT: i32 = 107;
/// XA code: no branch has this Xid.
pub const MQ_XAER_NOTA: i32 = -4;
/// XA code: a NULL argument, a malformed Xid or unknown flags.
pub const MQ_XAER_INVAL: i32 = -5;
/// XA code: the call is not allowed in the branch's state.
pub const MQ_XAER_PROTO: i32 = -6;
/// XA code: the store is closed, failed or unreachable. The outcome is unknown; retry later.
pub const MQ_XAER_RMFAIL: i32 = -7;
/// XA code: a branch with this Xid already exists.
pub const MQ_XAER_DUPID: i32 = -8;
/// XA code: the session has an open local transaction.
pub const MQ_XAER_OUTSIDE: i32 = -9;

const _: () = {
    assert!(MQ_TMNOFLAGS == xa::TMNOFLAGS);
    assert!(MQ_TMJOIN == xa::TMJOIN);
    assert!(MQ_TMSUSPEND == xa::TMSUSPEND);
    assert!(MQ_TMSUCCESS == xa::TMSUCCESS);
    assert!(MQ_TMRESUME == xa::TMRESUME);
    assert!(MQ_TMFAIL == xa::TMFAIL);
    assert!(MQ_TMONEPHASE == xa::TMONEPHASE);
    assert!(MQ_XA_OK == Vote::Prepared as i32);
    assert!(MQ_XA_RDONLY == Vote::ReadOnly as i32);
    assert!(MQ_XA_HEURMIX == XaCode::HeuristicMixed as i32);
    assert!(MQ_XA_HEURRB == XaCode::HeuristicRollback as i32);
    assert!(MQ_XA_HEURCOM == XaCode::HeuristicCommit as i32);
    assert!(MQ_XA_HEURHAZ == XaCode::HeuristicHazard as i32);
    assert!(MQ_XA_RBROLLBACK == XaCode::RolledBack as i32);
    assert!(MQ_XA_RBCOMMFAIL == XaCode::RolledBackDisconnected as i32);
    assert!(MQ_XA_RBOTHER == XaCode::RolledBackOther as i32);
    assert!(MQ_XA_RBTIMEOUT == XaCode::RolledBackTimeout as i32);
    assert!(MQ_XA_RBTRANSIENT == XaCode::RolledBackTransient as i32);
    assert!(MQ_XAER_NOTA == XaCode::NoSuchBranch as i32);
    assert!(MQ_XAER_INVAL == XaCode::Invalid as i32);
    assert!(MQ_XAER_PROTO == XaCode::Protocol as i32);
    assert!(MQ_XAER_RMFAIL == XaCode::Unavailable as i32);
    assert!(MQ_XAER_DUPID == XaCode::Duplicate as i32);
    assert!(MQ_XAER_OUTSIDE == XaCode::Outside as i32);
};

/// The identifier of one branch of a global transaction. It has the layout of X/Open's XID.
#[repr(C)]
pub struct mq_xid {
    /// The transaction manager's identifier format; -1 means the null Xid.
    pub format_id: c_long,
    /// The size of the global transaction id, from 1 to 64 bytes.
    pub gtrid_length: c_long,
    /// The size of the branch qualifier, from 0 to 64 bytes.
    pub bqual_length: c_long,
    /// The global transaction id, directly followed by the branch qualifier.
    pub data: [c_char; 128],
}

/// A list of Xids. Free it with `mq_xids_free`.
#[repr(C)]
pub struct mq_xids {
    pub items: *const mq_xid,
    pub count: usize,
}

impl Default for mq_xid {
    fn default() -> Self {
        Self { format_id: -1, gtrid_length: 0, bqual_length: 0, data: [0; 128] }
    }
}

impl From<&Xid> for mq_xid {
    fn from(xid: &Xid) -> Self {
        let mut bytes = xid.gtrid().iter().chain(xid.bqual());
        Self {
            format_id: xid.format_id().into(),
            gtrid_length: xid.gtrid().len() as c_long,
            bqual_length: xid.bqual().len() as c_long,
            data: [(); 128].map(|()| bytes.next().map_or(0, |&byte| byte as c_char)),
        }
    }
}

/// Reads only the used part of `xid.data`: a transaction manager may leave the rest uninitialized.
pub unsafe fn read_xid(xid: *const mq_xid) -> Result<Xid, XaCallError> {
    let mq_xid { format_id, gtrid_length, bqual_length, ref data } = *deref_pointer(xid, "xid")?;
    let (Ok(format_id), 0..=64, 0..=64) = (format_id.try_into(), gtrid_length, bqual_length) else {
        return Err(XaCallError(XaCode::Invalid.because(format!(
            "`xid` must have a 32-bit `format_id`, a `gtrid_length` in 1..=64 and a \
             `bqual_length` in 0..=64, got {format_id}, {gtrid_length} and {bqual_length}"
        ))));
    };
    let bytes = read_slice(data.as_ptr().cast(), (gtrid_length + bqual_length) as usize, "xid")?;
    let (gtrid, bqual) = bytes.split_at(gtrid_length as usize);
    Ok(Xid::new(format_id, gtrid, bqual)?)
}

/// An [`XaError`] whose conversion from [`Error`] maps invalid arguments to `XAER_INVAL`.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct XaCallError(#[from] pub XaError);

impl From<Error> for XaCallError {
    fn from(error: Error) -> Self {
        let is_invalid = matches!(error.kind(), ErrorKind::InvalidArgument | ErrorKind::TooLarge);
        Self(if is_invalid { XaCode::Invalid.because(error.to_string()) } else { error.into() })
    }
}

impl From<XaCallError> for mq_error {
    fn from(XaCallError(error): XaCallError) -> Self {
        Self::new(error.code() as i32, MQ_CAUSE_OTHER, &error)
    }
}

/// Runs `body`, and returns `MQ_XA_OK` or the XA code of its error.
pub unsafe fn run_xa_call(
    error: *mut *mut mq_error,
    body: impl FnOnce() -> Result<(), XaCallError>,
) -> i32 {
    run_call_with_status(error, || body().map(|()| MQ_XA_OK))
}

/// Validates `format_id`, `gtrid` and `bqual`, and copies them into `*xid`. Returns an XA code, as
/// all `mq_xid_` and `mq_xa_` functions do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xid_init(
    xid: *mut mq_xid,
    format_id: i32,
    gtrid: *const c_void,
    gtrid_size: usize,
    bqual: *const c_void,
    bqual_size: usize,
    error: *mut *mut mq_error,
) -> i32 {
    run_xa_call(error, || {
        let gtrid = read_slice(gtrid.cast(), gtrid_size, "gtrid")?;
        let bqual = read_slice(bqual.cast(), bqual_size, "bqual")?;
        let validated = Xid::new(format_id, gtrid, bqual)?;
        *init_output(xid, "xid")? = (&validated).into();
        Ok(())
    })
}

/// Stores in `*out` the text of `xid` as the `xamq` command prints it: "FORMAT:GTRID:BQUAL", the
/// last two in hexadecimal. Free the string with `mq_string_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xid_text(
    xid: *const mq_xid,
    out: *mut *mut c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_xa_call(error, || {
        let out = init_output(out, "out")?;
        read_xid(xid).map(|xid| *out = into_raw_string(xid.to_string()))
    })
}

/// Parses `text`, in the format of `mq_xid_text`, into `*xid`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xid_parse(
    xid: *mut mq_xid,
    text: *const c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_xa_call(error, || {
        let parsed: Xid = read_str(text, "text")?.parse()?;
        *init_output(xid, "xid")? = (&parsed).into();
        Ok(())
    })
}

/// Associates `session`, in any mode, with the branch `xid`: later sends and receives belong to the
/// branch. `flags` is MQ_TMNOFLAGS, MQ_TMJOIN or MQ_TMRESUME; MQ_TMSUCCESS counts as MQ_TMNOFLAGS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xa_start(
    session: *mut mq_session,
    xid: *const mq_xid,
    flags: u32,
    error: *mut *mut mq_error,
) -> i32 {
    run_xa_call(error, || {
        let (xid, start) = (read_xid(xid)?, Start::from_flags(flags)?);
        Ok(deref_session(session)?.xa_start(&xid, start)?)
    })
}

/// Ends the association of `session` with the branch `xid`; the session's mode then applies again.
/// `flags` is MQ_TMSUCCESS, MQ_TMFAIL or MQ_TMSUSPEND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xa_end(
    session: *mut mq_session,
    xid: *const mq_xid,
    flags: u32,
    error: *mut *mut mq_error,
) -> i32 {
    run_xa_call(error, || {
        let (xid, end) = (read_xid(xid)?, End::from_flags(flags)?);
        Ok(deref_session(session)?.xa_end(&xid, end)?)
    })
}

/// Prepares the ended branch `xid`. After MQ_XA_OK the branch is on disk, and survives any crash
/// until it is committed or rolled back. After MQ_XA_RDONLY or an MQ_XA_RB code it no longer
/// exists.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xa_prepare(
    connection: *mut mq_connection,
    xid: *const mq_xid,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_status(error, || {
        read_xid(xid).and_then(|xid| Ok(deref_connection(connection)?.xa_prepare(&xid)? as i32))
    })
}

/// Commits the branch `xid`, which any connection to the same store may have started, and blocks
/// until the commit is on disk. `flags` is MQ_TMNOFLAGS for a prepared branch, or MQ_TMONEPHASE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xa_commit(
    connection: *mut mq_connection,
    xid: *const mq_xid,
    flags: u32,
    error: *mut *mut mq_error,
) -> i32 {
    run_xa_call(error, || {
        let (xid, phases) = (read_xid(xid)?, Phases::from_flags(flags)?);
        Ok(deref_connection(connection)?.xa_commit(&xid, phases)?)
    })
}

/// Rolls back the branch `xid`, which any connection to the same store may have started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xa_rollback(
    connection: *mut mq_connection,
    xid: *const mq_xid,
    error: *mut *mut mq_error,
) -> i32 {
    run_xa_call(error, || {
        read_xid(xid).and_then(|xid| Ok(deref_connection(connection)?.xa_rollback(&xid)?))
    })
}

/// Deletes the record of the heuristically completed branch `xid`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xa_forget(
    connection: *mut mq_connection,
    xid: *const mq_xid,
    error: *mut *mut mq_error,
) -> i32 {
    run_xa_call(error, || {
        read_xid(xid).and_then(|xid| Ok(deref_connection(connection)?.xa_forget(&xid)?))
    })
}

/// Stores in `*out` the Xids of all prepared and heuristically completed branches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xa_recover(
    connection: *mut mq_connection,
    out: *mut *mut mq_xids,
    error: *mut *mut mq_error,
) -> i32 {
    run_xa_call(error, || {
        let out = init_output(out, "out")?;
        let xids = deref_connection(connection)?.xa_recover()?;
        let xids = Vec::from_iter(xids.iter().map(mq_xid::from));
        *out = create_report(|arena| mq_xids { count: xids.len(), items: arena.add_array(xids) });
        Ok(())
    })
}

/// Frees `xids`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_xids_free(xids: *mut mq_xids) {
    free_report(xids);
}

/// Sets how long the branches that `session` creates from now on may stay unprepared. A
/// `timeout_ms` of 0 restores the default of five minutes. Returns a status, not an XA code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_session_set_xa_timeout(
    session: *mut mq_session,
    timeout_ms: i64,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || {
        let timeout = Duration::from_millis(to_unsigned(timeout_ms, "timeout_ms")?);
        deref_session(session)?.set_xa_timeout((timeout_ms != 0).then_some(timeout));
        Ok(())
    })
}

/// Returns how long the next branch that `session` creates may stay unprepared.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_session_xa_timeout_ms(session: *mut mq_session) -> i64 {
    let timeout = run_or_default(|| deref_session(session).ok().map(Session::xa_timeout));
    timeout.unwrap_or_default().as_millis() as i64
}

/// Returns whether `session` is associated with a branch, and if so stores the branch's Xid in
/// `*xid`. `xid` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_session_in_branch(session: *mut mq_session, xid: *mut mq_xid) -> bool {
    let branch = run_or_default(|| deref_session(session).ok()?.active_branch());
    branch.inspect(|branch| write_optional_output(xid, branch.into())).is_some()
}

/// Stores in `*out` a string that is equal exactly for connections that can complete each other's
/// branches. Returns a status, not an XA code. Free the string with `mq_string_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_connection_resource_manager(
    connection: *mut mq_connection,
    out: *mut *mut c_char,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        Ok(into_raw_string(deref_connection(connection)?.resource_manager()))
    })
}
