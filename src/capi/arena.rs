//! Storage for the strings and arrays that the structs returned to C point to.

use std::any::Any;
use std::ffi::c_char;
use std::{mem, ptr};

/// The capacity of an allocation that several short strings share.
const STRING_BUFFER_BYTES: usize = 240;

/// Keeps arrays and strings at fixed addresses until the arena is dropped.
#[derive(Default)]
pub struct Arena {
    arrays: Vec<Box<dyn Any>>,
    /// Never grows past its capacity, because a reallocation would move the strings.
    string_buffer: Vec<u8>,
}

impl Arena {
    pub fn add_array<T: 'static>(&mut self, items: Vec<T>) -> *const T {
        let first = items.as_ptr();
        if !items.is_empty() {
            self.arrays.push(Box::new(items));
        }
        first
    }

    /// Returns an array of pointers to `items`, so that later versions can add members to `T`.
    pub fn add_pointer_array<T: 'static>(&mut self, items: Vec<T>) -> *const *const T {
        let pointers = items.iter().map(ptr::from_ref).collect();
        self.add_array(items);
        self.add_array(pointers)
    }

    pub fn add_string(&mut self, text: &str) -> *const c_char {
        if self.string_buffer.capacity() - self.string_buffer.len() <= text.len() {
            let new_buffer = Vec::with_capacity(STRING_BUFFER_BYTES.max(text.len() + 1));
            let full_buffer = mem::replace(&mut self.string_buffer, new_buffer);
            self.add_array(full_buffer);
        }
        let offset = self.string_buffer.len();
        self.string_buffer.extend_from_slice(text.as_bytes());
        self.string_buffer.push(0);
        self.string_buffer.as_ptr().wrapping_add(offset).cast()
    }

    pub fn add_optional_string(&mut self, text: Option<&str>) -> *const c_char {
        text.map_or(ptr::null(), |text| self.add_string(text))
    }
}

/// A value and the arena that it points into. `value` is first, so both have the same address.
#[repr(C)]
pub struct WithArena<T> {
    pub value: T,
    arena: Arena,
}

impl<T> WithArena<T> {
    pub fn new(build_value: impl FnOnce(&mut Arena) -> T) -> Self {
        let mut arena = Arena::default();
        Self { value: build_value(&mut arena), arena }
    }
}
