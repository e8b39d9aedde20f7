//! The macros that declare structures. One declaration generates the type, decoder and encoder.

use super::{FrameReader, FrameWriter, Identifier};
use crate::error::Result;

/// A value that can be a field of a structure.
pub(super) trait Field: Sized {
    fn read(reader: &mut FrameReader<'_>) -> Result<Self>;
    fn write(&self, writer: &mut FrameWriter<'_>);
}

/// A sequence of fields that is preceded by a type code.
pub(super) trait Structure: Sized {
    fn has_code(code: u8) -> bool;
    fn get_code(&self) -> u8;
    fn read_fields(reader: &mut FrameReader<'_>) -> Result<Self>;
    fn write_fields(&self, writer: &mut FrameWriter<'_>);
}

/// A field that may be sent once and then referenced by its cache slot.
pub(super) trait Cached: Sized {
    /// Returns `None` if `slot` holds an identifier of another type.
    fn from_slot(slot: Option<Identifier>) -> Option<Self>;
    fn to_slot(&self) -> Option<Identifier>;
}

/// Declares structures with their type codes, and their fields in wire order.
///
/// After a field's type, `[cached]` sends it through the cache, `[since N]` omits it before
/// version N, and `[only N]` omits it unless the type code is N. A structure that has several
/// codes names the field that holds the code.
macro_rules! structures {
    ($(
        $(#[$meta:meta])*
        $name:ident = $code:literal $(..= $last:literal by $kind:ident)? {
            $($(#[$field_meta:meta])* $field:ident: $type:ty $([$($mode:tt)+])?,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Default, PartialEq, Eq, Hash)]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl Structure for $name {
            fn has_code(code: u8) -> bool {
                matches!(code, $code $(..= $last)?)
            }

            fn get_code(&self) -> u8 {
                field!(code $code $(, self.$kind)?)
            }

            fn read_fields(reader: &mut FrameReader<'_>) -> Result<Self> {
                Ok(Self { $($field: field!(read reader $($($mode)+)?),)* })
            }

            fn write_fields(&self, writer: &mut FrameWriter<'_>) {
                $(field!(write writer, &self.$field, $($($mode)+)?);)*
            }
        }
    )*};
}

macro_rules! field {
    (code $code:literal) => { $code };
    (code $code:literal, $kind:expr) => { $kind as u8 };
    (read $from:ident) => { Field::read($from)? };
    (read $from:ident cached) => { $from.read_cached()? };
    (read $from:ident $($condition:tt)+) => {
        if field!(present $from $($condition)+) { Field::read($from)? } else { Default::default() }
    };
    (write $to:ident, $value:expr,) => { Field::write($value, $to) };
    (write $to:ident, $value:expr, cached) => { $to.write_cached($value) };
    (write $to:ident, $value:expr, $($condition:tt)+) => {
        if field!(present $to $($condition)+) { Field::write($value, $to) }
    };
    (present $stream:ident since $version:literal) => { $stream.format.version >= $version };
    (present $stream:ident only $code:literal) => { $stream.code == $code };
}

/// Declares an enum of structures that are distinguished by their type codes.
macro_rules! choice {
    ($(#[$meta:meta])* $name:ident { $($variant:ident($type:ty),)* }) => {
        $(#[$meta])*
        #[derive(Clone, PartialEq, Eq, Hash)]
        pub enum $name {
            $($variant($type),)*
        }

        impl Structure for $name {
            fn has_code(code: u8) -> bool {
                $(<$type>::has_code(code))||*
            }

            fn get_code(&self) -> u8 {
                match self {
                    $(Self::$variant(inner) => inner.get_code(),)*
                }
            }

            fn read_fields(reader: &mut FrameReader<'_>) -> Result<Self> {
                match reader.code {
                    $(code if <$type>::has_code(code) => {
                        <$type>::read_fields(reader).map(Self::$variant)
                    })*
                    code => Err(protocol_error!("{code} is not a type code of {}", stringify!($name))),
                }
            }

            fn write_fields(&self, writer: &mut FrameWriter<'_>) {
                match self {
                    $(Self::$variant(inner) => inner.write_fields(writer),)*
                }
            }
        }

        $(impl From<$type> for $name {
            fn from(inner: $type) -> Self {
                Self::$variant(inner)
            }
        })*
    };
}

/// Declares an enum whose discriminant is one byte on the wire. With `in type_code`, that byte is
/// the type code of the enclosing structure, and the field itself occupies no bytes.
macro_rules! numbered {
    ($(#[$meta:meta])* $name:ident $(in $code:ident)? {
        $($(#[$variant_meta:meta])* $variant:ident = $value:literal,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $name {
            $($(#[$variant_meta])* $variant = $value,)*
        }

        impl Field for $name {
            fn read(reader: &mut FrameReader<'_>) -> Result<Self> {
                match numbered!(@read reader $($code)?) {
                    $($value => Ok(Self::$variant),)*
                    value => Err(protocol_error!(
                        "{} must be one of {:?}, got {value}", stringify!($name), [$($value),*]
                    )),
                }
            }

            fn write(&self, _writer: &mut FrameWriter<'_>) {
                numbered!(@write self _writer $($code)?)
            }
        }
    };
    (@read $reader:ident) => { u8::read($reader)? };
    (@read $reader:ident type_code) => { $reader.code };
    (@write $value:ident $writer:ident) => { (*$value as u8).write($writer) };
    (@write $value:ident $writer:ident type_code) => { () };
}
