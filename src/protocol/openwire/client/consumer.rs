//! The validated configuration of a consumer or browser, and the registry of consumers.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use foldhash::HashMap;

use super::*;
use crate::backend::{ConsumerId, ConsumerOptions, Disposition, RedeliveryAction, Subscription};
use crate::collections::prune_map_if_full;
use crate::config::{RedeliveryPolicy, RemoteOptions};
use crate::message::{Destination, DestinationKind};
use crate::selector::Selector;

/// The default dead-letter queues of Classic and Artemis.
const DEAD_LETTER_QUEUES: [&str; 2] = ["ActiveMQ.DLQ", "DLQ"];
/// The name prefix of Classic's per-destination dead-letter queues.
const DEAD_LETTER_PREFIX: &str = "ActiveMQ.DLQ.";

#[derive(Clone)]
pub(super) struct ConsumerConfig {
    pub source: Destination,
    pub selector: Option<String>,
    pub no_local: bool,
    /// Set for a durable subscription.
    pub subscription_name: Option<String>,
    pub is_browser: bool,
    pub prefetch: u16,
    pub redelivery: RedeliveryPolicy,
    /// Set with failover, if the source is durable.
    pub history: Option<Arc<History>>,
}

impl ConsumerConfig {
    /// Validates `selector`, and returns the configuration of a consumer with default options.
    pub fn new(source: Destination, selector: Option<&str>, prefetch: u16) -> Result<Self> {
        let selector = selector.map(Selector::parse).transpose()?.flatten();
        Ok(Self {
            source,
            selector: selector.map(|selector| selector.text().into()),
            no_local: false,
            subscription_name: None,
            is_browser: false,
            prefetch,
            redelivery: RedeliveryPolicy::default(),
            history: None,
        })
    }

    /// Validates `options` in the client, because Classic and Artemis validate them differently.
    pub fn from_options(
        source: &Destination,
        options: &ConsumerOptions,
        defaults: &RemoteOptions,
        has_client_id: bool,
    ) -> Result<Self> {
        let prefetch = source.parse_consumer_options()?.prefetch;
        let prefetch = prefetch.map_or(defaults.prefetch, Into::into);
        let source = &*source.strip_options()?;
        let mut config = Self::new(source.clone(), options.selector.as_deref(), prefetch)?;
        config.no_local = options.no_local && source.kind().is_topic();
        config.redelivery = defaults.redelivery;
        match &options.subscription {
            // A durable subscription's selector is not rewritten: a changed text would replace it.
            Subscription::Private => {
                config.selector = config.selector.as_deref().map(add_computed_selector_ids);
            }
            _ if source.kind() != DestinationKind::Topic => {
                let message = format!("a named subscription requires a topic, got {source:?}");
                return Err(ErrorKind::InvalidDestination.because(message));
            }
            Subscription::Durable(name) if !has_client_id => {
                let message = format!("durable subscription {name:?} requires a client id");
                return Err(ErrorKind::WrongState.because(message));
            }
            Subscription::Durable(name) => {
                Destination::subscription(None, name)?;
                config.subscription_name = Some(name.clone());
            }
            Subscription::Shared(name) | Subscription::SharedDurable(name) => {
                let message = format!("OpenWire does not support shared subscription {name:?}");
                return Err(ErrorKind::Unsupported.because(message));
            }
        }
        Ok(config)
    }

    /// Returns whether the broker retains the source's messages when the consumer is removed.
    pub fn is_source_durable(&self) -> bool {
        !self.source.kind().is_topic() || self.subscription_name.is_some()
    }

    pub fn is_dead_letter_queue(&self) -> bool {
        let name = self.source.name();
        self.source.is_dead_letter_queue()
            || DEAD_LETTER_QUEUES.contains(&name)
            || name.starts_with(DEAD_LETTER_PREFIX)
    }

    pub fn decide_redelivery(&self, disposition: Disposition, count: u32) -> RedeliveryAction {
        disposition.decide_redelivery(count, &self.redelivery, self.is_dead_letter_queue())
    }

    /// Returns the selector text to send to a broker of `dialect`.
    pub fn translate_selector(&self, dialect: Dialect) -> Result<Option<String>> {
        let Some(mut text) = self.selector.clone() else {
            return Ok(None);
        };
        if let Some(id) = find_derived_selector_id(&text) {
            return Err(ErrorKind::InvalidSelector.because(format!(
                "the broker does not know {id}, which xamq derived for another client's message; \
                 compare JMSMessageID with the message's foreign_id instead"
            )));
        }
        if dialect == Dialect::Artemis {
            if self.subscription_name.is_none() {
                text = add_wrapped_selector_ids(&text);
            }
            // For `no_local`, Artemis appends "AND ..." to the text.
            if self.no_local {
                text = format!("({text})");
            }
        }
        Ok(Some(text))
    }
}

/// A consumer's current prefetch buffer, which failover replaces; `None` once it is closed.
pub(super) type Consumer = Mutex<Option<Arc<PrefetchBuffer>>>;

/// A queue, or a topic with the name of a durable subscription.
type SourceKey = (Destination, Option<String>);
/// The source, selector, `no_local` and prefetch: all that can differ within one connection.
type ConfigKey = (SourceKey, Option<String>, bool, u16);

fn create_source_key(config: &ConsumerConfig) -> SourceKey {
    (config.source.clone(), config.subscription_name.clone())
}

fn create_config_key(config: &ConsumerConfig) -> ConfigKey {
    (create_source_key(config), config.selector.clone(), config.no_local, config.prefetch)
}

/// A connection's open consumers, and the buffers and histories of its closed ones.
#[derive(Default)]
pub(super) struct ConsumerRegistry {
    /// Each open consumer with its source.
    open: HashMap<ConsumerId, (Destination, Arc<Consumer>)>,
    /// The number of open consumers of each temporary destination.
    temporary_counts: HashMap<Destination, usize>,
    /// The buffers of closed consumers that may still have unacknowledged messages, oldest first.
    lingering: HashMap<ConfigKey, VecDeque<Weak<PrefetchBuffer>>>,
    histories: HashMap<SourceKey, Arc<History>>,
}

impl ConsumerRegistry {
    pub fn insert(&mut self, id: ConsumerId, source: Destination, consumer: Arc<Consumer>) {
        if source.kind().is_temporary() {
            *self.temporary_counts.entry(source.clone()).or_default() += 1;
        }
        self.open.insert(id, (source, consumer));
    }

    pub fn remove(&mut self, id: ConsumerId) {
        if let Some((source, _)) = self.open.remove(&id)
            && let Some(count) = self.temporary_counts.get_mut(&source)
        {
            *count -= 1;
            if *count == 0 {
                self.temporary_counts.remove(&source);
            }
        }
    }

    pub fn list_open(&self) -> Vec<Arc<Consumer>> {
        self.open.values().map(|(_, consumer)| consumer.clone()).collect()
    }

    pub fn has_consumer(&self, temporary: &Destination) -> bool {
        self.temporary_counts.contains_key(temporary)
    }

    pub fn add_lingering(&mut self, buffer: &Arc<PrefetchBuffer>) {
        if buffer.config.is_source_durable() {
            prune_map_if_full(&mut self.lingering, |buffers| {
                buffers.iter().any(|buffer| buffer.strong_count() > 0)
            });
            let buffers = self.lingering.entry(create_config_key(&buffer.config)).or_default();
            buffers.push_back(Arc::downgrade(buffer));
        }
    }

    pub fn list_lingering(&self) -> Vec<Arc<PrefetchBuffer>> {
        self.lingering.values().flatten().filter_map(Weak::upgrade).collect()
    }

    /// Removes the oldest lingering buffer that was opened with `config`.
    pub fn pop_lingering(&mut self, config: &ConsumerConfig) -> Option<Weak<PrefetchBuffer>> {
        self.lingering.get_mut(&create_config_key(config))?.pop_front()
    }

    pub fn get_history(&mut self, config: &ConsumerConfig) -> Arc<History> {
        prune_map_if_full(&mut self.histories, |history| Arc::strong_count(history) > 1);
        self.histories.entry(create_source_key(config)).or_default().clone()
    }
}
