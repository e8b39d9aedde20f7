//! ActiveMQ's destination options: `NAME?consumer.OPTION=VALUE&producer.OPTION=VALUE`.
//!
//! A [`Destination`] always holds the full string, so stored names and administration use it
//! literally. Sends, consumers and browsers strip the options.

use std::borrow::Cow;

use super::{Destination, DestinationKind};
use crate::error::{Error, ErrorKind, Result};

const CONSUMER_PREFIX: &str = "consumer.";
const PRODUCER_PREFIX: &str = "producer.";

/// The `consumer.*` options that change the behaviour of a consumer or browser.
#[derive(Default)]
pub(crate) struct ConsumerOverrides {
    pub selector: Option<String>,
    pub no_local: Option<bool>,
    pub prefetch: Option<u16>,
}

impl Destination {
    /// Splits the address into the destination's address and its query. A `?` that no `consumer.`
    /// or `producer.` option follows is part of the name. A trailing `?` escapes the options.
    #[inline]
    pub(super) fn split_query(&self) -> (&str, &str) {
        let address = self.as_str();
        if self.is_plain() || self.kind() == DestinationKind::Subscription {
            return (address, "");
        }
        let is_option =
            |part: &str| part.starts_with(CONSUMER_PREFIX) || part.starts_with(PRODUCER_PREFIX);
        match address.split_once('?').filter(|(_, query)| query.split('&').any(is_option)) {
            Some(parts) => address.strip_suffix('?').map_or(parts, |literal| (literal, "")),
            None => (address, ""),
        }
    }

    /// Returns the destination that a send or consumer uses for this name.
    #[doc(hidden)]
    pub fn strip_options(&self) -> Result<Cow<'_, Self>> {
        match self.split_query() {
            (address, _) if address.len() == self.as_str().len() => Ok(Cow::Borrowed(self)),
            (address, _) => address.parse().map(Cow::Owned),
        }
    }

    /// Returns the name under which a send or consumer addresses the destination that is stored as
    /// `self`. This is the inverse of [`Self::strip_options`].
    #[doc(hidden)]
    pub fn escape_options(&self) -> Self {
        match self.split_query().0 == self.as_str() {
            true => self.clone(),
            false => Self::new_unchecked(self.kind(), &format!("{}?", self.name())),
        }
    }

    /// Returns the address for a reply-to header. Keeps a trailing `?` for the reply to remove.
    pub(super) fn to_reply_address(&self) -> &str {
        match self.split_query() {
            (_, "") => self.as_str(),
            (address, _) => address,
        }
    }

    /// Validates the `producer.*` options, none of which affects a send.
    pub(crate) fn check_producer_options(&self) -> Result<()> {
        for (name, value) in self.list_options_except(CONSUMER_PREFIX) {
            if !matches!(&*name, "producer.dispatchAsync" | "producer.windowSize") {
                return Err(create_unsupported_option_error(&name, &value));
            }
        }
        Ok(())
    }

    /// Validates and parses the `consumer.*` options.
    pub(crate) fn parse_consumer_options(&self) -> Result<ConsumerOverrides> {
        let mut overrides = ConsumerOverrides::default();
        for (name, value) in self.list_options_except(PRODUCER_PREFIX) {
            let invalid = |expected: &str| {
                ErrorKind::InvalidDestination
                    .because(format!("destination option {name} must be {expected}, got {value:?}"))
            };
            let parse_flag =
                || value.to_ascii_lowercase().parse::<bool>().map_err(|_| invalid("true or false"));
            let parse_count = || value.parse::<u32>().map_err(|_| invalid("an integer >= 0"));
            match name.strip_prefix(CONSUMER_PREFIX).unwrap_or_default() {
                "selector" => overrides.selector = Some(value.to_string()),
                "noLocal" => overrides.no_local = Some(parse_flag()?),
                "prefetchSize" => {
                    overrides.prefetch = Some(parse_count()?.try_into().unwrap_or(u16::MAX));
                }
                "exclusive" | "retroactive" if !parse_flag()? => {}
                "priority" if value == "0" => {}
                // These options only tune ActiveMQ's threads and buffers.
                "dispatchAsync"
                | "maximumPendingMessageLimit"
                | "noRangeAcks"
                | "optimizedAcknowledge" => {}
                _ => return Err(create_unsupported_option_error(&name, &value)),
            }
        }
        Ok(overrides)
    }

    /// Returns the options that do not start with `prefix`. Producers and consumers may share one
    /// name, so each ignores the options of the other.
    fn list_options_except(
        &self,
        prefix: &'static str,
    ) -> impl Iterator<Item = (Cow<'_, str>, Cow<'_, str>)> {
        let options = url::form_urlencoded::parse(self.split_query().1.as_bytes());
        options.filter(move |(name, _)| !name.starts_with(prefix))
    }
}

fn create_unsupported_option_error(name: &str, value: &str) -> Error {
    let option = format!("{name}={value}");
    ErrorKind::Unsupported.because(format!("xamq does not support destination option {option:?}"))
}
