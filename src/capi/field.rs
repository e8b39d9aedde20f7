//! `mq_field`: one property, map entry or stream item.

use super::*;

/// Field type: the field exists, and its value is null.
pub const MQ_FIELD_NULL: i32 = 0;
/// Field type: a boolean; `integer` is 0 or 1.
pub const MQ_FIELD_BOOL: i32 = 1;
/// Field type: a signed 8-bit integer in `integer`.
pub const MQ_FIELD_BYTE: i32 = 2;
/// Field type: a signed 16-bit integer in `integer`.
pub const MQ_FIELD_SHORT: i32 = 3;
/// Field type: a signed 32-bit integer in `integer`.
pub const MQ_FIELD_INT: i32 = 4;
/// Field type: a signed 64-bit integer in `integer`.
pub const MQ_FIELD_LONG: i32 = 5;
/// Field type: a floating-point number in `real`, rounded to 32 bits.
pub const MQ_FIELD_FLOAT: i32 = 6;
/// Field type: a 64-bit floating-point number in `real`.
pub const MQ_FIELD_DOUBLE: i32 = 7;
/// Field type: one UTF-16 code unit in `integer`.
pub const MQ_FIELD_CHAR: i32 = 8;
/// Field type: `size` bytes of UTF-8 at `data`.
pub const MQ_FIELD_TEXT: i32 = 9;
/// Field type: `size` bytes at `data`.
pub const MQ_FIELD_BYTES: i32 = 10;

/// One property, map entry or stream item. The types are those of JMS.
#[repr(C)]
pub struct mq_field {
    /// The name of the property or map entry; NULL for a stream item.
    pub name: *const c_char,
    /// One of the MQ_FIELD_ constants, which selects the members that hold the value.
    pub r#type: i32,
    pub integer: i64,
    pub real: f64,
    /// In a received message, text is followed by a NUL that `size` does not include.
    pub data: *const c_void,
    pub size: usize,
}

impl mq_field {
    fn new(name: *const c_char, r#type: i32) -> Self {
        Self { name, r#type, integer: 0, real: 0.0, data: ptr::null(), size: 0 }
    }

    fn with_data<T>(self, data: *const T, size: usize) -> Self {
        Self { data: data.cast(), size, ..self }
    }

    /// Returns a field that points into `arena` and into the bytes that `value` borrows.
    pub fn from_value(arena: &mut Arena, name: Option<&str>, value: Value<'_>) -> Self {
        let name = arena.add_optional_string(name);
        let field = |r#type| Self::new(name, r#type);
        match value {
            Value::Null => field(MQ_FIELD_NULL),
            Value::Bool(value) => Self { integer: value.into(), ..field(MQ_FIELD_BOOL) },
            Value::Byte(value) => Self { integer: value.into(), ..field(MQ_FIELD_BYTE) },
            Value::Short(value) => Self { integer: value.into(), ..field(MQ_FIELD_SHORT) },
            Value::Int(value) => Self { integer: value.into(), ..field(MQ_FIELD_INT) },
            Value::Long(value) => Self { integer: value, ..field(MQ_FIELD_LONG) },
            Value::Float(value) => Self { real: value.into(), ..field(MQ_FIELD_FLOAT) },
            Value::Double(value) => Self { real: value, ..field(MQ_FIELD_DOUBLE) },
            Value::Char(value) => Self { integer: value.into(), ..field(MQ_FIELD_CHAR) },
            Value::Text(text) => field(MQ_FIELD_TEXT).with_data(arena.add_string(text), text.len()),
            Value::Bytes(bytes) => field(MQ_FIELD_BYTES).with_data(bytes.as_ptr(), bytes.len()),
        }
    }

    pub unsafe fn read_value(&self) -> Result<Value<'_>> {
        let read_data = || read_slice(self.data.cast(), self.size, "mq_field.data");
        Ok(match self.r#type {
            MQ_FIELD_NULL => Value::Null,
            MQ_FIELD_BOOL => Value::Bool(self.integer != 0),
            MQ_FIELD_BYTE => Value::Byte(self.narrow_integer("MQ_FIELD_BYTE")?),
            MQ_FIELD_SHORT => Value::Short(self.narrow_integer("MQ_FIELD_SHORT")?),
            MQ_FIELD_INT => Value::Int(self.narrow_integer("MQ_FIELD_INT")?),
            MQ_FIELD_LONG => Value::Long(self.integer),
            MQ_FIELD_FLOAT => Value::Float(self.real as f32),
            MQ_FIELD_DOUBLE => Value::Double(self.real),
            MQ_FIELD_CHAR => Value::Char(self.narrow_integer("MQ_FIELD_CHAR")?),
            MQ_FIELD_TEXT => Value::Text(decode_utf8(read_data()?, "mq_field.data")?),
            MQ_FIELD_BYTES => Value::Bytes(read_data()?),
            unknown => return Err(create_enum_error("mq_field.type", "MQ_FIELD_", unknown)),
        })
    }

    fn narrow_integer<T: TryFrom<i64>>(&self, type_name: &str) -> Result<T> {
        let integer = self.integer;
        integer.try_into().map_err(|_| {
            create_argument_error(format!("`mq_field.integer` must fit {type_name}, got {integer}"))
        })
    }
}

/// Returns an MQ_FIELD_TEXT field that points to `name` and to the NUL-terminated `text`, or an
/// MQ_FIELD_NULL field if `text` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_field_text(name: *const c_char, text: *const c_char) -> mq_field {
    match read_c_string(text, "text") {
        Ok(bytes) => mq_field::new(name, MQ_FIELD_TEXT).with_data(text, bytes.len()),
        Err(_) => mq_field::new(name, MQ_FIELD_NULL),
    }
}

/// Returns an MQ_FIELD_LONG field with `name` and `value`.
#[unsafe(no_mangle)]
pub extern "C" fn mq_field_long(name: *const c_char, value: i64) -> mq_field {
    mq_field { integer: value, ..mq_field::new(name, MQ_FIELD_LONG) }
}

/// Returns an MQ_FIELD_DOUBLE field with `name` and `value`.
#[unsafe(no_mangle)]
pub extern "C" fn mq_field_double(name: *const c_char, value: f64) -> mq_field {
    mq_field { real: value, ..mq_field::new(name, MQ_FIELD_DOUBLE) }
}

/// Returns an MQ_FIELD_BOOL field with `name` and `value`.
#[unsafe(no_mangle)]
pub extern "C" fn mq_field_bool(name: *const c_char, value: bool) -> mq_field {
    mq_field { integer: value.into(), ..mq_field::new(name, MQ_FIELD_BOOL) }
}
