//! Conversions that all native methods share: handles, buffers, arrays and exceptions.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::slice;

use jni::errors::{Error::JniCall, JniError};
use jni::objects::JByteBuffer;
use jni::{Env, JValue, jni_sig, jni_str};

use super::*;
use crate::panics::create_panic_error;

type AnyBox = Box<dyn Any + Send + Sync>;

/// The address of a Rust value that a Java `Handle` owns, or 0 for no value.
#[repr(transparent)]
pub struct Handle<T>(jlong, PhantomData<T>);

impl<T: Any + Send + Sync> Handle<T> {
    pub fn new(value: T) -> Self {
        let boxed: Box<AnyBox> = Box::new(Box::new(value));
        Self(Box::into_raw(boxed) as jlong, PhantomData)
    }

    pub fn as_option(&self) -> Option<&T> {
        // SAFETY: Java passes only 0 or an address from `new`, whose owner stays reachable.
        unsafe { (self.0 as *const AnyBox).as_ref() }?.downcast_ref()
    }
}

impl<T: Any + Send + Sync> Deref for Handle<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.as_option().expect("a required handle must be non-zero and of the declared type")
    }
}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self(0, PhantomData)
    }
}

#[jni_mangle("io.xamq.internal.jni.Native")]
pub fn free_handle(env: EnvUnowned, _: JClass, address: jlong) {
    // SAFETY: the `Cleaner` calls this once for `address`, after its owner became unreachable.
    guard_infallible_call(env, || drop(unsafe { Box::from_raw(address as *mut AnyBox) }))
}

pub const SCRATCH_BYTES: usize = 64 << 10;

/// The address of the direct buffer that the calling Java thread has acquired, whose capacity
/// [`get_buffer_address`] has checked. Access to the buffer needs no JNI call.
#[repr(transparent)]
pub struct ScratchBuffer(jlong);

impl ScratchBuffer {
    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: Java passes the buffer to one call at a time, and references it until the return.
        unsafe { slice::from_raw_parts_mut(self.0 as *mut u8, SCRATCH_BYTES) }
    }
}

#[jni_mangle("io.xamq.internal.jni.Native")]
pub fn get_buffer_address(env: EnvUnowned, _: JClass, buffer: JByteBuffer) -> jlong {
    guard_call(env, |env| {
        with_env(env, |env| {
            assert_eq!(env.get_direct_buffer_capacity(&buffer)?, SCRATCH_BYTES);
            Ok(env.get_direct_buffer_address(&buffer)? as jlong)
        })
    })
}

/// An error that a native method converts to a Java exception.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub enum NativeError {
    Messaging(#[from] Error),
    Xa(#[from] XaError),
    Jvm(jni::errors::Error),
}

pub type NativeResult<T> = Result<T, NativeError>;

/// Runs `body`, and converts an error or panic to a `JMSException`.
pub fn guard_call<'a, T: Default>(
    mut env: EnvUnowned<'a>,
    body: impl FnOnce(&mut EnvUnowned<'a>) -> NativeResult<T>,
) -> T {
    catch_panic(|| body(&mut env)).unwrap_or_else(|error| throw_error(env, error, false))
}

/// Runs `body`, and converts an error or panic to an `XAException`.
pub fn guard_xa_call<'a, T: Default>(
    mut env: EnvUnowned<'a>,
    body: impl FnOnce(&mut EnvUnowned<'a>) -> NativeResult<T>,
) -> T {
    catch_panic(|| body(&mut env)).unwrap_or_else(|error| throw_error(env, error, true))
}

/// Runs `body`, and converts a panic to a `JMSException`.
pub fn guard_infallible_call<T: Default>(env: EnvUnowned, body: impl FnOnce() -> T) -> T {
    guard_call(env, |_| Ok(body()))
}

fn catch_panic<T>(body: impl FnOnce() -> NativeResult<T>) -> NativeResult<T> {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|payload| Err(create_panic_error(&*payload).into()))
}

/// Runs `body` with an `Env`. The guards create none, because that adds a tenth to a send's cost.
pub fn with_env<'a, T>(
    env: &mut EnvUnowned<'a>,
    body: impl FnOnce(&mut Env<'a>) -> jni::errors::Result<T>,
) -> NativeResult<T> {
    match env.with_env(body).into_outcome() {
        jni::Outcome::Ok(value) => Ok(value),
        jni::Outcome::Err(error) => Err(NativeError::Jvm(error)),
        jni::Outcome::Panic(panic) => resume_unwind(panic),
    }
}

/// Throws `error` unless an exception is already pending, and returns a value that Java ignores.
#[cold]
fn throw_error<T: Default>(mut env: EnvUnowned, error: NativeError, is_xa: bool) -> T {
    let outcome = env.with_env(|env| match env.exception_check() {
        true => Ok(()),
        false => throw_exception(env, error, is_xa),
    });
    drop(outcome.into_outcome());
    T::default()
}

/// Leaves an exception pending: that of `error`, or that of the JNI call that failed to create it.
fn throw_exception(env: &mut Env, error: NativeError, is_xa: bool) -> jni::errors::Result<()> {
    let mut encoded = Vec::new();
    match error {
        NativeError::Jvm(JniCall(JniError::NoMemory)) => {
            let message = jni_str!("cannot allocate a byte array for a message or report");
            return env.throw_new(jni_str!("java/lang/OutOfMemoryError"), message);
        }
        NativeError::Jvm(error) => {
            let error = ErrorKind::OutcomeUnknown.because(format!("a JNI call failed: {error}"));
            return throw_exception(env, error.into(), is_xa);
        }
        NativeError::Messaging(error) if is_xa => {
            return throw_exception(env, XaError::from(error).into(), is_xa);
        }
        NativeError::Messaging(error) => append_error(&error, &mut encoded),
        NativeError::Xa(error) => {
            Value::Int(error.code() as i32).append_to(&mut encoded);
            Value::Text(&error.to_string()).append_to(&mut encoded);
        }
    }
    let encoded = env.byte_array_from_slice(&encoded)?;
    // `find_class` uses the native method's class loader. Passing the class name to the call would
    // use the thread's context class loader, which may hold another copy of xamq.
    let class = env.find_class(jni_str!("io/xamq/internal/jni/Native"))?;
    let (name, signature) = (jni_str!("throwException"), jni_sig!("([B)V"));
    env.call_static_method(class, name, signature, &[JValue::from(&encoded)]).map(drop)
}

/// Returns the public `JMSException.getErrorCode()` value of `kind`.
fn get_error_code(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::InvalidArgument => "InvalidArgument",
        ErrorKind::InvalidDestination => "InvalidDestination",
        ErrorKind::InvalidSelector => "InvalidSelector",
        ErrorKind::InvalidClientId => "InvalidClientId",
        ErrorKind::WrongState => "WrongState",
        ErrorKind::TooLarge => "TooLarge",
        ErrorKind::Unsupported => "Unsupported",
        ErrorKind::Denied => "Denied",
        ErrorKind::Full => "Full",
        ErrorKind::InUse => "InUse",
        ErrorKind::RolledBack => "RolledBack",
        ErrorKind::OutcomeUnknown => "OutcomeUnknown",
        ErrorKind::Closed => "Closed",
        ErrorKind::ConnectionLost => "ConnectionLost",
        ErrorKind::StoreFailed => "StoreFailed",
        ErrorKind::Damaged => "Damaged",
        ErrorKind::Io => "Io",
    }
}

/// Appends `error` to `output` as two text values: the error code and the message.
pub fn append_error(error: &Error, output: &mut Vec<u8>) {
    Value::Text(get_error_code(error.kind())).append_to(output);
    Value::Text(&error.to_string()).append_to(output);
}

pub fn read_bytes(env: &mut EnvUnowned, array: &JByteArray) -> NativeResult<Vec<u8>> {
    with_env(env, |env| env.convert_byte_array(array))
}

pub fn read_string(env: &mut EnvUnowned, utf8: &JByteArray) -> NativeResult<String> {
    String::from_utf8(read_bytes(env, utf8)?).map_err(|error| {
        ErrorKind::InvalidArgument.because(format!("a string must be UTF-8: {error}")).into()
    })
}

pub fn read_optional_string(
    env: &mut EnvUnowned,
    utf8: &JByteArray,
) -> NativeResult<Option<String>> {
    (!utf8.is_null()).then(|| read_string(env, utf8)).transpose()
}

pub fn read_destination(env: &mut EnvUnowned, address: &JByteArray) -> NativeResult<Destination> {
    Ok(read_string(env, address)?.parse()?)
}

pub fn create_array<'a>(
    env: &mut EnvUnowned<'a>,
    bytes: impl AsRef<[u8]>,
) -> NativeResult<JByteArray<'a>> {
    with_env(env, |env| env.byte_array_from_slice(bytes.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::ErrorKind::*;

    #[test]
    fn every_error_kind_has_its_documented_code() {
        let kinds = [
            [InvalidArgument, InvalidDestination, InvalidSelector, InvalidClientId].as_slice(),
            &[WrongState, TooLarge, Unsupported, Denied, Full, InUse, RolledBack],
            &[OutcomeUnknown, Closed, ConnectionLost, StoreFailed, Damaged, Io],
        ];
        assert_eq!(
            Vec::from_iter(kinds.concat().into_iter().map(super::get_error_code)).join(" "),
            "InvalidArgument InvalidDestination InvalidSelector InvalidClientId \
             WrongState TooLarge Unsupported Denied Full InUse RolledBack \
             OutcomeUnknown Closed ConnectionLost StoreFailed Damaged Io"
        );
    }
}
