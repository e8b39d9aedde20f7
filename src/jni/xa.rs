//! The native methods of `XAResource`.
//!
//! An Xid argument is in the scratch buffer: the format id, gtrid size and bqual size (4 bytes
//! each), then the gtrid and the bqual. A returned Xid is three tagged values.

use super::*;
use crate::message::codec::Reader;
use crate::xa::{End, Phases, Start, XaCode, XaResult, Xid, starts_scan};

pub fn read_xid(mut scratch: ScratchBuffer) -> XaResult<Xid> {
    let mut reader = Reader(scratch.as_mut_slice());
    let mut read_u32 = || u32::from_le_bytes(reader.read_array().expect("`scratch` has 12 bytes"));
    let (format_id, gtrid_size, bqual_size) = (read_u32() as i32, read_u32(), read_u32());
    match (reader.read_bytes(gtrid_size as usize), reader.read_bytes(bqual_size as usize)) {
        (Ok(gtrid), Ok(bqual)) => Xid::new(format_id, gtrid, bqual),
        _ => Err(XaCode::Invalid.because(format!(
            "`gtrid` and `bqual` must have at most 64 bytes each, got {gtrid_size} and {bqual_size}"
        ))),
    }
}

pub fn append_xid(xid: &Xid, output: &mut Vec<u8>) {
    Value::Int(xid.format_id()).append_to(output);
    Value::Bytes(xid.gtrid()).append_to(output);
    Value::Bytes(xid.bqual()).append_to(output);
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn start_branch(
    env: EnvUnowned,
    _: JObject,
    session: Handle<Session>,
    xid: ScratchBuffer,
    flags: jint,
) {
    guard_xa_call(env, |_| Ok(session.xa_start(&read_xid(xid)?, Start::from_flags(flags as u32)?)?))
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn end_branch(
    env: EnvUnowned,
    _: JObject,
    session: Handle<Session>,
    xid: ScratchBuffer,
    flags: jint,
) {
    guard_xa_call(env, |_| Ok(session.xa_end(&read_xid(xid)?, End::from_flags(flags as u32)?)?))
}

/// Returns null if `session` is not associated with a branch.
#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn get_active_branch<'a>(
    env: EnvUnowned<'a>,
    _: JObject,
    session: Handle<Session>,
) -> JByteArray<'a> {
    guard_call(env, |env| {
        let Some(xid) = session.active_branch() else { return Ok(JByteArray::default()) };
        let mut output = Vec::new();
        append_xid(&xid, &mut output);
        create_array(env, output)
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn prepare_branch(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    xid: ScratchBuffer,
) -> jint {
    guard_xa_call(env, |_| Ok(connection.xa_prepare(&read_xid(xid)?)? as jint))
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn commit_branch(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    xid: ScratchBuffer,
    is_one_phase: jboolean,
) {
    let phases = if is_one_phase { Phases::One } else { Phases::Two };
    guard_xa_call(env, |_| Ok(connection.xa_commit(&read_xid(xid)?, phases)?))
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn rollback_branch(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    xid: ScratchBuffer,
) {
    guard_xa_call(env, |_| Ok(connection.xa_rollback(&read_xid(xid)?)?))
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn forget_branch(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    xid: ScratchBuffer,
) {
    guard_xa_call(env, |_| Ok(connection.xa_forget(&read_xid(xid)?)?))
}

/// Returns every Xid if `flags` start a scan, because Narayana ignores the results of later calls.
#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn recover_branches<'a>(
    env: EnvUnowned<'a>,
    _: JObject,
    connection: Handle<Connection>,
    flags: jint,
) -> JByteArray<'a> {
    guard_xa_call(env, |env| {
        let is_scan_start = starts_scan(flags as u32)?;
        let (xids, mut output) = (connection.xa_recover()?, Vec::new());
        if is_scan_start {
            xids.iter().for_each(|xid| append_xid(xid, &mut output));
        }
        create_array(env, output)
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn get_resource_manager_id<'a>(
    env: EnvUnowned<'a>,
    _: JObject,
    connection: Handle<Connection>,
) -> JByteArray<'a> {
    guard_call(env, |env| create_array(env, connection.resource_manager()))
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn set_xa_timeout(env: EnvUnowned, _: JObject, session: Handle<Session>, seconds: jint) {
    guard_xa_call(env, |_| {
        let seconds = u64::try_from(seconds).map_err(|_| {
            XaCode::Invalid.because(format!("timeout `seconds` must be >= 0, got {seconds}"))
        })?;
        session.set_xa_timeout((seconds > 0).then(|| Duration::from_secs(seconds)));
        Ok(())
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn get_xa_timeout(env: EnvUnowned, _: JObject, session: Handle<Session>) -> jint {
    guard_xa_call(env, |_| Ok(session.xa_timeout().as_secs() as jint))
}
