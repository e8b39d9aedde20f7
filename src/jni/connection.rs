//! The native methods for connections, destination addresses and temporary destinations.

use std::task::Waker;

use super::*;

#[jni_mangle("io.xamq.internal.jni.Native")]
pub fn get_version<'a>(env: EnvUnowned<'a>, _: JClass) -> JByteArray<'a> {
    guard_call(env, |env| create_array(env, env!("CARGO_PKG_VERSION")))
}

#[jni_mangle("io.xamq.internal.jni.Native")]
pub fn is_network_url(env: EnvUnowned, _: JClass, url: JByteArray) -> jboolean {
    guard_call(env, |env| Ok(crate::is_network_url(&read_string(env, &url)?)))
}

/// Opens a connection to `url` with delivery stopped, as JMS requires of a new connection.
#[jni_mangle("io.xamq.internal.jni.Native")]
pub fn open_connection(
    env: EnvUnowned,
    _: JClass,
    url: JByteArray,
    user: JByteArray,
    password: JByteArray,
) -> Handle<Connection> {
    guard_call(env, |env| {
        let password = read_optional_string(env, &password)?.unwrap_or_default();
        let login = read_optional_string(env, &user)?.map(|user| Credentials { user, password });
        let connection = Connection::connect_as(&read_string(env, &url)?, login.as_ref())?;
        connection.stop();
        Ok(Handle::new(connection))
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn is_embedded(env: EnvUnowned, _: JObject, connection: Handle<Connection>) -> jboolean {
    guard_infallible_call(env, || connection.is_embedded())
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn set_client_id(env: EnvUnowned, _: JObject, connection: Handle<Connection>, id: JByteArray) {
    guard_call(env, |env| Ok(connection.set_client_id(&read_string(env, &id)?)?))
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn set_delivery_enabled(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    is_enabled: jboolean,
) {
    guard_infallible_call(env, || match is_enabled {
        true => connection.start(),
        false => connection.stop(),
    })
}

#[jni_mangle("io.xamq.internal.jni.Native")]
pub fn check_destination(env: EnvUnowned, _: JClass, address: JByteArray) {
    guard_call(env, |env| read_destination(env, &address).map(drop))
}

#[jni_mangle("io.xamq.internal.jni.Native")]
pub fn format_subscription_address<'a>(
    env: EnvUnowned<'a>,
    _: JClass,
    client_id: JByteArray,
    name: JByteArray,
) -> JByteArray<'a> {
    guard_call(env, |env| {
        let (client_id, name) = (read_optional_string(env, &client_id)?, read_string(env, &name)?);
        create_array(env, Destination::subscription(client_id.as_deref(), &name)?.as_str())
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn create_temporary_destination<'a>(
    env: EnvUnowned<'a>,
    _: JObject,
    connection: Handle<Connection>,
    is_topic: jboolean,
) -> JByteArray<'a> {
    guard_call(env, |env| {
        let destination =
            if is_topic { connection.temporary_topic()? } else { connection.temporary_queue()? };
        create_array(env, destination.as_str())
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn delete_temporary_destination(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    address: JByteArray,
) {
    guard_call(env, |env| Ok(connection.delete_temporary(&read_destination(env, &address)?)?))
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn delete_subscription(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    name: JByteArray,
) {
    guard_call(env, |env| Ok(connection.unsubscribe(&read_string(env, &name)?)?))
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn poll_failure(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    _: JObject,
    event_queue: EventQueueHandle,
    token: jlong,
) {
    guard_call(env, |_| {
        let waker = event_queue.create_token_waker(token);
        Ok(connection.poll_failure(waker.as_ref().unwrap_or(Waker::noop()))?)
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn close_connection(env: EnvUnowned, _: JObject, connection: Handle<Connection>) {
    guard_infallible_call(env, || connection.close())
}
