//! The native methods for sessions, local transactions and the creation of consumers.

use super::*;
use crate::backend::Disposition;

/// Opens a session. `mode` is a constant of the JMS `Session`, or `NativeSession.XA_ONLY_MODE`.
#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn open_session(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    mode: jint,
) -> Handle<Session> {
    let mode = match mode {
        0 => Mode::Transacted,
        1 => Mode::AutoAcknowledge,
        2 => Mode::ClientAcknowledge,
        3 => Mode::DupsOkAcknowledge,
        _ => Mode::XaOnly,
    };
    guard_call(env, |_| Ok(Handle::new(connection.session(mode)?)))
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn begin_transaction(env: EnvUnowned, _: JObject, session: Handle<Session>) {
    guard_call(env, |_| Ok(session.begin()?))
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn commit_transaction(env: EnvUnowned, _: JObject, session: Handle<Session>) {
    guard_call(env, |_| Ok(session.commit()?))
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn rollback_transaction(env: EnvUnowned, _: JObject, session: Handle<Session>) {
    guard_call(env, |_| Ok(session.rollback()?))
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn acknowledge_messages(env: EnvUnowned, _: JObject, session: Handle<Session>) {
    guard_call(env, |_| Ok(session.acknowledge()?))
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn recover_messages(env: EnvUnowned, _: JObject, session: Handle<Session>) {
    guard_call(env, |_| Ok(session.recover()?))
}

/// Ends a provisional handover. `outcome` is `NativeSession.CONSUMED`, `RELEASED` or `FAILED`.
#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn end_handover(env: EnvUnowned, _: JObject, session: Handle<Session>, outcome: jint) {
    let dispositions = [None, Some(Disposition::Unseen), Some(Disposition::Failed)];
    guard_call(env, |_| Ok(session.end_handover(dispositions[outcome as usize])?))
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn is_in_local_transaction(env: EnvUnowned, _: JObject, session: Handle<Session>) -> jboolean {
    guard_infallible_call(env, || session.in_transaction())
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn close_session(env: EnvUnowned, _: JObject, session: Handle<Session>) {
    guard_infallible_call(env, || session.close())
}

#[jni_mangle("io.xamq.internal.jni.NativeSession")]
pub fn open_consumer(
    env: EnvUnowned,
    _: JObject,
    session: Handle<Session>,
    address: JByteArray,
    selector: JByteArray,
    no_local: jboolean,
    subscription_name: JByteArray,
    shared: jboolean,
    durable: jboolean,
) -> Handle<Consumer> {
    guard_call(env, |env| {
        let subscription = match (read_optional_string(env, &subscription_name)?, shared, durable) {
            (None, ..) => Subscription::Private,
            (Some(name), false, _) => Subscription::Durable(name),
            (Some(name), true, false) => Subscription::Shared(name),
            (Some(name), true, true) => Subscription::SharedDurable(name),
        };
        let selector = read_optional_string(env, &selector)?;
        let options = ConsumerOptions { selector, no_local, subscription, ..Default::default() };
        Ok(Handle::new(session.consumer_with(&read_destination(env, &address)?, &options)?))
    })
}
