//! Applies ActiveMQ's conventions to the sends, consumers and browsers of every interface.
//!
//! The client handles destination options for every backend. The broker handles schedules and
//! reserved names, so a plain OpenWire connection passes those through unchanged.

use std::borrow::Cow;

use super::connection::ConnectionCore;
use crate::backend::ConsumerOptions;
use crate::error::Result;
use crate::message::{Destination, Draft, Message, SendKind, Stamp};

impl ConnectionCore {
    /// Validates and strips the options of `destination`, and returns the target of a send.
    #[inline]
    pub fn resolve_target<'a>(&self, destination: &'a Destination) -> Result<Cow<'a, Destination>> {
        if destination.is_plain() {
            return Ok(Cow::Borrowed(destination));
        }
        destination.check_producer_options()?;
        let target = destination.strip_options()?;
        if self.is_store {
            target.check_send_target()?;
        }
        Ok(target)
    }

    /// Encodes `draft` with the conventions for a new message applied.
    #[inline]
    pub fn encode_draft(
        &self,
        destination: &Destination,
        draft: &Draft<'_>,
        stamp: Stamp,
    ) -> Result<Message> {
        let message = Message::new(destination, draft, stamp, None)?;
        // Testing the draft avoids parsing the headers of `message` on every send.
        if !draft.properties.has_conventions() {
            return Ok(message);
        }
        message.apply_conventions(if self.is_store { SendKind::New } else { SendKind::Remote })
    }

    /// Returns `message` with the conventions for a forwarded message applied.
    pub fn convert_forwarded(&self, message: &Message) -> Result<Message> {
        let kind = if self.is_store { SendKind::Forwarded } else { SendKind::Remote };
        message.clone().apply_conventions(kind)
    }

    /// Returns the source and options of a consumer in the form that the backend expects.
    pub fn resolve_consumer<'a>(
        &self,
        source: &'a Destination,
        options: &ConsumerOptions,
    ) -> Result<(Cow<'a, Destination>, ConsumerOptions)> {
        let options = merge_options(source, options.clone())?;
        if !self.is_store {
            // The OpenWire backend reads `consumer.prefetchSize` from the name.
            return Ok((Cow::Borrowed(source), options));
        }
        let source = source.strip_options()?;
        source.check_consumer_source(|| self.backend.has_messages(&source))?;
        Ok((source, options))
    }
}

/// Merges the `consumer.*` options of `source` into `options`. As in ActiveMQ, the selector
/// argument overrides `consumer.selector`, and `consumer.noLocal` overrides `no_local`.
pub(super) fn merge_options(
    source: &Destination,
    options: ConsumerOptions,
) -> Result<ConsumerOptions> {
    let overrides = source.parse_consumer_options()?;
    let selector = options.selector.filter(|selector| !selector.trim().is_empty());
    Ok(ConsumerOptions {
        selector: selector.or(overrides.selector),
        no_local: overrides.no_local.unwrap_or(options.no_local),
        ..options
    })
}
