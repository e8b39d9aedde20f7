//! Conversions between C pointers and Rust values. `parameter` names the argument in errors.

use std::borrow::Cow;
use std::mem::ManuallyDrop;
use std::slice;

use super::*;
use crate::sys::process_local::get_fork_generation;

/// A larger `struct_size` is an uninitialized value, and must not be used as a length.
const MAX_STRUCT_BYTES: usize = 4096;

pub unsafe fn deref_pointer<'a, T>(pointer: *const T, parameter: &str) -> Result<&'a T> {
    pointer.as_ref().ok_or_else(|| create_null_error(parameter))
}

/// A value that only the creating process may use or drop. A forked child lacks the threads that
/// held the value's locks, and shares the value's files with the parent. The check needs no system
/// call.
pub struct ProcessBound<T> {
    fork_generation: u32,
    value: ManuallyDrop<T>,
}

impl<T> ProcessBound<T> {
    pub fn new(value: T) -> Self {
        Self { fork_generation: get_fork_generation(), value: ManuallyDrop::new(value) }
    }

    fn is_inherited(&self) -> bool {
        self.fork_generation != get_fork_generation()
    }

    pub fn get_value(&self) -> Result<&T> {
        if self.is_inherited() {
            let message = "the handle was inherited through fork; connect again in this process";
            return Err(ErrorKind::Closed.because(message));
        }
        Ok(&self.value)
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if !self.is_inherited() {
            // SAFETY: `self.value` is not used after `drop`.
            unsafe { ManuallyDrop::drop(&mut self.value) }
        }
    }
}

/// Transfers ownership of `value` to C, until [`free_handle`].
pub fn into_raw_handle<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

pub unsafe fn free_handle<T>(handle: *mut T) {
    if !handle.is_null() {
        run_or_default(|| drop(Box::from_raw(handle)));
    }
}

/// Transfers ownership of a struct and its arena to C, until [`free_report`].
pub fn create_report<T>(build_value: impl FnOnce(&mut Arena) -> T) -> *mut T {
    into_raw_handle(WithArena::new(build_value)).cast()
}

pub unsafe fn free_report<T>(report: *mut T) {
    free_handle(report.cast::<WithArena<T>>());
}

/// Checks and clears an output parameter. Call this before the operation has any effect.
pub unsafe fn init_output<'a, T: Default>(pointer: *mut T, parameter: &str) -> Result<&'a mut T> {
    write_optional_output(pointer, T::default());
    pointer.as_mut().ok_or_else(|| create_null_error(parameter))
}

/// Writes `value` to `pointer` unless `pointer` is NULL.
pub unsafe fn write_optional_output<T>(pointer: *mut T, value: T) {
    if !pointer.is_null() {
        pointer.write(value);
    }
}

pub unsafe fn read_slice<'a, T>(first: *const T, count: usize, parameter: &str) -> Result<&'a [T]> {
    let max_count = isize::MAX as usize / size_of::<T>();
    if count == 0 {
        Ok(&[])
    } else if first.is_null() {
        Err(create_argument_error(format!("`{parameter}` is NULL; expected {count} elements")))
    } else if count > max_count {
        let message = format!("the size of `{parameter}` must be <= {max_count}, got {count}");
        Err(ErrorKind::TooLarge.because(message))
    } else {
        Ok(slice::from_raw_parts(first, count))
    }
}

pub unsafe fn read_c_string<'a>(pointer: *const c_char, parameter: &str) -> Result<&'a [u8]> {
    deref_pointer(pointer, parameter)?;
    Ok(CStr::from_ptr(pointer).to_bytes())
}

pub fn decode_utf8<'a>(bytes: &'a [u8], parameter: &str) -> Result<&'a str> {
    str::from_utf8(bytes)
        .map_err(|error| create_argument_error(format!("`{parameter}` is not UTF-8: {error}")))
}

pub unsafe fn read_str<'a>(pointer: *const c_char, parameter: &str) -> Result<&'a str> {
    decode_utf8(read_c_string(pointer, parameter)?, parameter)
}

pub unsafe fn read_optional_str<'a>(
    pointer: *const c_char,
    parameter: &str,
) -> Result<Option<&'a str>> {
    (!pointer.is_null()).then(|| read_str(pointer, parameter)).transpose()
}

pub unsafe fn read_destination(pointer: *const c_char) -> Result<Destination> {
    read_str(pointer, "destination")?.parse()
}

/// Converts `text` up to its first NUL, where C would stop reading.
pub fn to_c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Transfers ownership of a copy of `text` to C, until `mq_string_free`.
pub fn into_raw_string(text: impl AsRef<str>) -> *mut c_char {
    to_c_string(text.as_ref()).into_raw()
}

/// A struct that the caller allocates, and whose first member is its compile-time size.
///
/// Rules for adding a member:
/// 1. The member starts at the previous size of the struct: callers leave padding undefined.
/// 2. The member leaves no padding, and its default is zero. An older library then accepts the
///    larger struct exactly when the program does not use the member.
pub trait VersionedStruct: Copy + 'static {
    const NAME: &str;
    /// The size in release 1.0.0.
    const MIN_BYTES: usize;
    /// The value of the `_INIT` macro.
    const DEFAULT: Self;
}

fn check_struct_size<T: VersionedStruct>(size: usize) -> Result<()> {
    if (T::MIN_BYTES..=MAX_STRUCT_BYTES).contains(&size) && size.is_multiple_of(align_of::<T>()) {
        return Ok(());
    }
    let (name, uppercase_name) = (T::NAME, T::NAME.to_uppercase());
    Err(create_argument_error(format!(
        "`struct_size` must be sizeof({name}), got {size}; \
         initialize the struct with {uppercase_name}_INIT or {name}_init"
    )))
}

/// Returns the struct at `pointer` with defaults for its missing members, or `None` for NULL.
#[inline]
pub unsafe fn read_versioned_struct<'a, T: VersionedStruct>(
    pointer: *const T,
) -> Result<Option<Cow<'a, T>>> {
    match pointer.cast::<usize>().as_ref() {
        None => Ok(None),
        Some(&size) if size == size_of::<T>() => Ok(Some(Cow::Borrowed(&*pointer))),
        Some(&size) => resize_struct(pointer, size).map(|value| Some(Cow::Owned(value))),
    }
}

/// Copies a struct of `size` bytes over the defaults.
#[cold]
unsafe fn resize_struct<T: VersionedStruct>(pointer: *const T, size: usize) -> Result<T> {
    check_struct_size::<T>(size)?;
    let (source, known_size) = (pointer.cast::<u8>(), size.min(size_of::<T>()));
    let unknown_bytes = slice::from_raw_parts(source.add(known_size), size - known_size);
    if let Some(index) = unknown_bytes.iter().position(|&byte| byte != 0) {
        let (name, offset, version) = (T::NAME, known_size + index, env!("CARGO_PKG_VERSION"));
        return Err(ErrorKind::Unsupported.because(format!(
            "`{name}` sets a member at offset {offset}, which needs a newer xamq than {version}"
        )));
    }
    let mut value = T::DEFAULT;
    source.copy_to_nonoverlapping(ptr::from_mut(&mut value).cast(), known_size);
    Ok(value)
}

/// Writes exactly `size` bytes to `pointer`: the defaults that fit, then zeros.
pub unsafe fn init_versioned_struct<T: VersionedStruct>(
    pointer: *mut T,
    size: usize,
    parameter: &str,
) -> Result<()> {
    if pointer.is_null() {
        return Err(create_null_error(parameter));
    }
    check_struct_size::<T>(size)?;
    let target = pointer.cast::<u8>();
    target.write_bytes(0, size);
    target.copy_from_nonoverlapping(ptr::from_ref(&T::DEFAULT).cast(), size.min(size_of::<T>()));
    pointer.cast::<usize>().write(size);
    Ok(())
}
