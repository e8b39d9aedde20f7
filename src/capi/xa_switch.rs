//! The X/Open switch. Each thread that opens a resource manager has its own connection and session.
//! The store stays open until the last of these connections closes.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::xa::{MQ_XA_OK, XaCallError, mq_xid, read_xid};
use super::*;
use crate::xa::{self, End, Phases, Start};

const TMNOMIGRATE: c_long = 2;
const TMNOWAIT: u32 = 0x1000_0000;
const TMASYNC: u32 = 0x8000_0000;
const XAER_ASYNC: c_int = -2;
const XAER_RMERR: c_int = -3;

type OpenEntry = unsafe extern "C" fn(*const c_char, c_int, c_long) -> c_int;
type BranchEntry = unsafe extern "C" fn(*const mq_xid, c_int, c_long) -> c_int;

/// X/Open's `xa_switch_t`.
#[repr(C)]
struct XaSwitch {
    name: [u8; 32],
    flags: c_long,
    version: c_long,
    xa_open: OpenEntry,
    xa_close: OpenEntry,
    xa_start: BranchEntry,
    xa_end: BranchEntry,
    xa_rollback: BranchEntry,
    xa_prepare: BranchEntry,
    xa_commit: BranchEntry,
    xa_recover: unsafe extern "C" fn(*mut mq_xid, c_long, c_int, c_long) -> c_int,
    xa_forget: BranchEntry,
    xa_complete: extern "C" fn(*mut c_int, *mut c_int, c_int, c_long) -> c_int,
}

/// cbindgen:ignore
#[unsafe(export_name = "mq_xa_switch")]
static XA_SWITCH: XaSwitch = XaSwitch {
    name: *b"xamq\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0",
    flags: TMNOMIGRATE,
    version: 0,
    xa_open,
    xa_close,
    xa_start,
    xa_end,
    xa_rollback,
    xa_prepare,
    xa_commit,
    xa_recover,
    xa_forget,
    xa_complete,
};

/// The state that `xa_open` creates for one thread and one `rmid`.
struct ResourceManager {
    session: mq_session,
    connection: mq_connection,
    /// The Xids that the open recovery scan has not returned yet; `None` if no scan is open.
    recovery_scan: RefCell<Option<VecDeque<Xid>>>,
}

thread_local! {
    static MANAGERS: RefCell<BTreeMap<c_int, Rc<ResourceManager>>> = RefCell::default();
}

/// Returns this thread's resource manager `rmid`. The error must not map to `XAER_PROTO`, which a
/// transaction manager may interpret as "committed".
fn find_manager(rmid: c_int) -> Result<Rc<ResourceManager>> {
    let manager = MANAGERS.try_with(|managers| managers.borrow().get(&rmid).cloned());
    manager.ok().flatten().ok_or_else(|| {
        ErrorKind::WrongState
            .because(format!("rmid {rmid} is not open in this thread; call xa_open"))
    })
}

fn replace_manager(rmid: c_int, manager: Option<ResourceManager>) {
    // `try_with` fails in an exiting thread, whose resource managers are already closed.
    let _ = MANAGERS.try_with(|managers| match manager {
        Some(manager) => managers.borrow_mut().insert(rmid, Rc::new(manager)),
        None => managers.borrow_mut().remove(&rmid),
    });
}

/// Runs the entry point `name`. Logs the error message, because the switch returns only a code.
fn run_entry(
    name: &str,
    flags: c_long,
    body: impl FnOnce(u32) -> Result<c_int, XaCallError>,
) -> c_int {
    let result = catch_panic(|| match u32::try_from(flags) {
        Ok(flags) if flags & TMASYNC != 0 => Ok(XAER_ASYNC),
        Ok(flags) => body(flags),
        Err(_) => Err(create_flags_error(flags, "a 32-bit value").into()),
    });
    result.unwrap_or_else(|XaCallError(error)| {
        log::warn!("{name} failed: {error}");
        error.code() as c_int
    })
}

fn create_flags_error(flags: impl std::fmt::LowerHex, expected: &str) -> Error {
    create_argument_error(format!("`flags` must be {expected}, got {flags:#010x}"))
}

fn check_no_flags(flags: u32) -> Result<()> {
    (flags == xa::TMNOFLAGS).then_some(()).ok_or_else(|| create_flags_error(flags, "TMNOFLAGS"))
}

unsafe extern "C" fn xa_open(url: *const c_char, rmid: c_int, flags: c_long) -> c_int {
    run_entry("xa_open", flags, |flags| {
        check_no_flags(flags)?;
        let url = read_str(url, "xa_info")?;
        if find_manager(rmid).is_ok_and(|manager| manager.connection.poll_failure().is_ok()) {
            return Ok(MQ_XA_OK);
        }
        // A failed store can be reopened only after all of its connections are closed.
        replace_manager(rmid, None);
        let connection = match Connection::connect(url) {
            Ok(connection) => connection,
            Err(error) if error.kind() == ErrorKind::InvalidArgument => return Err(error.into()),
            Err(error) => {
                log::warn!("xa_open failed: {error}");
                // X/Open has no other code for a failed `xa_open`. No branch is affected.
                return Ok(XAER_RMERR);
            }
        };
        let session = mq_session::new(connection.session(Mode::XaOnly)?);
        let (connection, recovery_scan) = (mq_connection::new(connection), RefCell::default());
        replace_manager(rmid, Some(ResourceManager { session, connection, recovery_scan }));
        Ok(MQ_XA_OK)
    })
}

unsafe extern "C" fn xa_close(_: *const c_char, rmid: c_int, flags: c_long) -> c_int {
    run_entry("xa_close", flags, |flags| {
        check_no_flags(flags)?;
        if let Ok(manager) = find_manager(rmid)
            && let Ok(Some(xid)) = manager.session.target.get_value().map(Session::active_branch)
        {
            let message = format!("the thread is associated with branch {xid}; call xa_end first");
            return Err(XaCode::Protocol.because(message).into());
        }
        replace_manager(rmid, None);
        Ok(MQ_XA_OK)
    })
}

unsafe extern "C" fn xa_start(xid: *const mq_xid, rmid: c_int, flags: c_long) -> c_int {
    run_entry("xa_start", flags, |flags| {
        let start = match flags & !TMNOWAIT {
            xa::TMSUCCESS => return Err(create_flags_error(flags, "0, TMJOIN or TMRESUME").into()),
            flags => Start::from_flags(flags)?,
        };
        let xid = read_xid(xid)?;
        find_manager(rmid)?.session.target.get_value()?.xa_start(&xid, start)?;
        Ok(MQ_XA_OK)
    })
}

unsafe extern "C" fn xa_end(xid: *const mq_xid, rmid: c_int, flags: c_long) -> c_int {
    run_entry("xa_end", flags, |flags| {
        let flags = if flags == xa::TMFAIL | xa::TMSUSPEND { xa::TMFAIL } else { flags };
        let (end, xid) = (End::from_flags(flags)?, read_xid(xid)?);
        find_manager(rmid)?.session.target.get_value()?.xa_end(&xid, end)?;
        Ok(MQ_XA_OK)
    })
}

unsafe extern "C" fn xa_rollback(xid: *const mq_xid, rmid: c_int, flags: c_long) -> c_int {
    run_entry("xa_rollback", flags, |flags| {
        check_no_flags(flags)?;
        let xid = read_xid(xid)?;
        find_manager(rmid)?.connection.target.get_value()?.xa_rollback(&xid)?;
        Ok(MQ_XA_OK)
    })
}

unsafe extern "C" fn xa_prepare(xid: *const mq_xid, rmid: c_int, flags: c_long) -> c_int {
    run_entry("xa_prepare", flags, |flags| {
        check_no_flags(flags)?;
        let xid = read_xid(xid)?;
        Ok(find_manager(rmid)?.connection.target.get_value()?.xa_prepare(&xid)? as c_int)
    })
}

unsafe extern "C" fn xa_commit(xid: *const mq_xid, rmid: c_int, flags: c_long) -> c_int {
    run_entry("xa_commit", flags, |flags| {
        let (xid, phases) = (read_xid(xid)?, Phases::from_flags(flags & !TMNOWAIT)?);
        find_manager(rmid)?.connection.target.get_value()?.xa_commit(&xid, phases)?;
        Ok(MQ_XA_OK)
    })
}

unsafe extern "C" fn xa_forget(xid: *const mq_xid, rmid: c_int, flags: c_long) -> c_int {
    run_entry("xa_forget", flags, |flags| {
        check_no_flags(flags)?;
        let xid = read_xid(xid)?;
        find_manager(rmid)?.connection.target.get_value()?.xa_forget(&xid)?;
        Ok(MQ_XA_OK)
    })
}

/// Returns Xids from a snapshot, because a transaction manager may complete branches between calls.
unsafe extern "C" fn xa_recover(
    xids: *mut mq_xid,
    count: c_long,
    rmid: c_int,
    flags: c_long,
) -> c_int {
    run_entry("xa_recover", flags, |flags| {
        let starts_scan = xa::starts_scan(flags)?;
        let capacity = to_unsigned(count, "count")? as usize;
        if xids.is_null() && capacity > 0 {
            return Err(create_null_error("xids").into());
        }
        let manager = find_manager(rmid)?;
        let connection = manager.connection.target.get_value()?;
        let mut scan = manager.recovery_scan.borrow_mut();
        if starts_scan {
            *scan = Some(connection.xa_recover()?.into());
        }
        let create_error = || create_flags_error(flags, "TMSTARTRSCAN when no scan is open");
        let remaining = scan.as_mut().ok_or_else(create_error)?;
        let count = capacity.min(remaining.len());
        for (index, xid) in remaining.drain(..count).enumerate() {
            xids.add(index).write((&xid).into());
        }
        if flags & xa::TMENDRSCAN != 0 {
            *scan = None;
        }
        Ok(count as c_int)
    })
}

/// Returns `XAER_PROTO`, because no operation of this switch is asynchronous.
extern "C" fn xa_complete(_: *mut c_int, _: *mut c_int, _: c_int, _: c_long) -> c_int {
    XaCode::Protocol as c_int
}

/// Stores in `*out` the MQ_XA_ONLY session that `mq_xa_switch` uses for `rmid` in this thread. The
/// session is valid until the thread exits or calls `xa_close` or `xa_open`: do not close or free
/// it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_switch_session(
    rmid: c_int,
    out: *mut *mut mq_session,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || Ok(ptr::from_ref(&find_manager(rmid)?.session).cast_mut()))
}

/// Stores in `*out` the connection of `mq_switch_session`, with the same lifetime and ownership.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_switch_connection(
    rmid: c_int,
    out: *mut *mut mq_connection,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        Ok(ptr::from_ref(&find_manager(rmid)?.connection).cast_mut())
    })
}
