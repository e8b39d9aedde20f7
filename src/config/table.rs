//! The table of URL options: one struct per scope, one field per option.
//!
//! A row reads `name: type = default, min minimum;`, and its doc comment describes it. The
//! fields after `with` are not options of that scope.

use super::OptionScope;
use crate::error::{ErrorKind, Result};

macro_rules! option_table {
    ($(
        $(#[$attribute:meta])*
        struct $scope:ident {$(
            $(#[$help:meta])+
            $name:ident: $type:ty = $default:expr $(, min $minimum:expr)?;
        )*}
        $(with {$( $(#[$field_doc:meta])* $field:ident: $field_type:ty, )*};)?
    )*) => {$(
        $(#[$attribute])*
        #[derive(Clone, PartialEq)]
        pub struct $scope {
            $($(#[$help])+ pub $name: $type,)*
            $($($(#[$field_doc])* pub $field: $field_type,)*)?
        }

        impl Default for $scope {
            fn default() -> Self {
                Self { $($name: $default,)* $($($field: Default::default(),)*)? }
            }
        }

        impl OptionScope for $scope {
            fn set_option(&mut self, name: &str, text: &str) -> Result<bool> {
                match name {
                    $(stringify!($name) => self.$name = parse_value(name, text, 0 $(+ $minimum)?)?,)*
                    _ => return Ok(false),
                }
                Ok(true)
            }

            fn list_values(&self) -> Vec<(&'static str, String)> {
                vec![$((stringify!($name), format!("{:?}", self.$name))),*]
            }
        }
    )*};
}

option_table! {
    /// The options of one connection to a store.
    struct ConnectionOptions {
        /// Whether to create the store if it does not exist.
        create: bool = true;
        /// Whether opening the store skips the dead-lettering of exhausted messages.
        operator: bool = false;
        /// How long the owner process may be unresponsive before a call fails.
        attach_timeout_ms: u64 = 10_000, min 1;
    }

    /// The options that control redelivery, for a store or a remote broker.
    #[derive(Copy, Debug)]
    struct RedeliveryPolicy {
        /// The number of failed deliveries that dead-letters a message; 0 means no limit.
        max_deliveries: u32 = 10;
        /// The delay before the first redelivery.
        redelivery_delay_ms: u64 = 0;
        /// The factor by which each further failed delivery multiplies the delay.
        redelivery_multiplier: f64 = 2.0, min 1;
        /// The maximum redelivery delay.
        max_redelivery_delay_ms: u64 = 3_600_000;
    }

    /// The options that all connections to one store share.
    #[derive(Debug)]
    struct StoreOptions {
        /// The quota for the store's files.
        max_disk_bytes: u64 = u64::MAX, min 1_048_576;
        /// The maximum total size of the messages that are only in memory.
        max_memory_bytes: u64 = 256 << 20, min 1;
        /// The size of the in-memory cache of persistent messages.
        cache_bytes: u64 = 32 << 20;
    } with {
        /// The redelivery policy of every destination.
        redelivery: RedeliveryPolicy,
        /// The `operator` option of the connection that opens the store.
        opened_by_operator: bool,
    };

    /// The options of a store's network listener.
    struct ListenOptions {
        /// The address to listen on: `tcp://HOST:PORT` or `ssl://HOST:PORT`.
        listen: Option<String> = None;
        /// The user name that clients must log in with.
        listen_user: Option<String> = None;
        /// The path of a file whose first line is the password.
        listen_password_file: Option<String> = None;
        /// The name of an environment variable that holds the password.
        listen_password_env: Option<String> = None;
        /// For `ssl://`: the path of a PEM file with the certificate chain.
        listen_certificate_file: Option<String> = None;
        /// For `ssl://`: the path of a PEM file with the private key.
        listen_key_file: Option<String> = None;
        /// How long an OpenWire client's XA branch may stay unprepared; 0 means no limit.
        listen_xa_timeout_ms: u64 = crate::xa::DEFAULT_TIMEOUT.as_millis() as u64;
    }

    /// The options of a connection to a remote broker. Not `Debug`, because of `password`.
    struct RemoteOptions {
        /// The user name to log in with.
        user: Option<String> = None;
        /// The password to log in with.
        password: Option<String> = None;
        /// For `ssl://`: the path of a PEM file with the trusted certificate authorities.
        ca_file: Option<String> = None;
        /// The connect timeout, and the inactivity timeout of both peers.
        timeout_ms: u32 = 30_000, min 1;
        /// For `failover:`: how long to search for a broker, initially and after each disconnect.
        reconnect_timeout_ms: u32 = 30_000, min 1;
        /// The number of messages that a consumer may buffer ahead of its application.
        // Classic's policies silently replace a prefetch that equals one of its defaults.
        prefetch: u16 = 512;
        /// Whether a send may return before the broker's response.
        pipeline: bool = true;
    } with {
        /// The redelivery policy of every consumer.
        redelivery: RedeliveryPolicy,
    };
}

fn parse_value<T: OptionValue>(name: &str, text: &str, minimum: u32) -> Result<T> {
    T::parse_text(text, minimum).map_err(|expected| {
        // After a mistyped separator, as in `pipeline=true;password=`, the rest may be secret.
        let text = text.split('=').next().unwrap_or_default();
        ErrorKind::InvalidArgument
            .because(format!("option {name} must be {expected}, got {text:?}"))
    })
}

/// The type of a field in the table.
trait OptionValue: Sized {
    /// Parses `text`. A number must be at least `minimum`. The error describes the accepted values.
    fn parse_text(text: &str, minimum: u32) -> Result<Self, String>;
}

macro_rules! impl_number {
    ($($type:ty: $expected:literal $(, $maximum:expr)?;)*) => {$(
        impl OptionValue for $type {
            fn parse_text(text: &str, minimum: u32) -> Result<Self, String> {
                let number = text.parse().ok().filter(|number| *number >= minimum as Self);
                number.ok_or_else(|| format!($expected, minimum $(, $maximum)?))
            }
        }
    )*};
}

impl_number! {
    u16: "an integer in {}..={}", u16::MAX;
    u32: "an integer in {}..={}", u32::MAX;
    u64: "a 64-bit integer >= {}";
    f64: "a number >= {}";
}

impl OptionValue for bool {
    fn parse_text(text: &str, _: u32) -> Result<Self, String> {
        text.to_ascii_lowercase().parse().map_err(|_| "true or false".into())
    }
}

impl OptionValue for Option<String> {
    fn parse_text(text: &str, _: u32) -> Result<Self, String> {
        Ok(Some(text.into()))
    }
}
