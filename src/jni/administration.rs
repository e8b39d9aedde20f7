//! The native methods of `Administration`. A report is a stream of tagged values, in the order of
//! the components of its Java record.

use super::xa::{append_xid, read_xid};
use super::*;
use crate::xa::Outcome;

fn append_numbers(numbers: &[u64], output: &mut Vec<u8>) {
    for &number in numbers {
        Value::Long(number as i64).append_to(output);
    }
}

fn append_destination_statistics(row: &DestinationStatistics, output: &mut Vec<u8>) {
    Value::Text(row.destination.as_str()).append_to(output);
    append_numbers(&[row.depth, row.delayed, row.in_flight, row.size_bytes, row.consumers], output);
    row.oldest_timestamp_ms.map_or(Value::Null, |ms| Value::Long(ms as i64)).append_to(output);
    let totals = [row.enqueued, row.consumed, row.expired, row.dead_lettered, row.dropped];
    append_numbers(&totals, output);
    let (topic, options) = row.subscription.clone().unzip();
    let options = options.unwrap_or_default();
    for text in [topic.as_ref().map(Destination::as_str), options.selector.as_deref()] {
        text.map_or(Value::Null, Value::Text).append_to(output);
    }
    Value::Bool(matches!(options.subscription, Subscription::SharedDurable(_))).append_to(output);
    Value::Bool(options.no_local).append_to(output);
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn get_statistics<'a>(
    env: EnvUnowned<'a>,
    _: JObject,
    connection: Handle<Connection>,
) -> JByteArray<'a> {
    guard_call(env, |env| {
        let (statistics, mut output) = (connection.statistics()?, Vec::new());
        let disk = &statistics.disk;
        let sizes = [disk.total_bytes, disk.queued_bytes, disk.prepared_bytes, disk.spare_bytes];
        append_numbers(&sizes, &mut output);
        append_numbers(&[statistics.memory_bytes], &mut output);
        for row in &statistics.destinations {
            append_destination_statistics(row, &mut output);
        }
        create_array(env, output)
    })
}

/// Returns null if the store does not listen.
#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn get_listen_address<'a>(
    env: EnvUnowned<'a>,
    _: JObject,
    connection: Handle<Connection>,
) -> JByteArray<'a> {
    guard_call(env, |env| match connection.listen_address() {
        Some(address) => create_array(env, address.to_string()),
        None => Ok(JByteArray::default()),
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn get_branch_reports<'a>(
    env: EnvUnowned<'a>,
    _: JObject,
    connection: Handle<Connection>,
) -> JByteArray<'a> {
    guard_call(env, |env| {
        let mut output = Vec::new();
        for branch in connection.branches()? {
            append_xid(&branch.xid, &mut output);
            append_numbers(&[branch.prepared_at_ms], &mut output);
            let is_committed = branch.forced.map(|outcome| outcome == Outcome::Commit);
            is_committed.map_or(Value::Null, Value::Bool).append_to(&mut output);
            for counts in [&branch.sends, &branch.receives] {
                append_numbers(&[counts.len() as u64], &mut output);
                for (destination, count) in counts {
                    Value::Text(destination.as_str()).append_to(&mut output);
                    append_numbers(&[*count], &mut output);
                }
            }
        }
        create_array(env, output)
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn complete_branch_heuristically(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    xid: ScratchBuffer,
    commit: jboolean,
) {
    let outcome = if commit { Outcome::Commit } else { Outcome::Rollback };
    guard_xa_call(env, |_| Ok(connection.xa_force(&read_xid(xid)?, outcome)?))
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn open_contents_browser(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    address: JByteArray,
) -> Handle<Mutex<Browser>> {
    guard_call(env, |env| {
        Ok(Handle::new(Mutex::new(connection.contents(&read_destination(env, &address)?)?)))
    })
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn purge_destination(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    address: JByteArray,
) -> jlong {
    guard_call(env, |env| Ok(connection.purge(&read_destination(env, &address)?)? as jlong))
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn delete_destination(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    address: JByteArray,
) {
    guard_call(env, |env| Ok(connection.delete(&read_destination(env, &address)?)?))
}

#[jni_mangle("io.xamq.internal.jni.NativeConnection")]
pub fn back_up_store(
    env: EnvUnowned,
    _: JObject,
    connection: Handle<Connection>,
    directory: JByteArray,
) {
    guard_call(env, |env| Ok(connection.backup(read_string(env, &directory)?.as_ref())?))
}
