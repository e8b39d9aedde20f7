//! `mq_consumer`: blocking receives, and receives from an event loop.

use super::connection::create_event_fd;
use super::*;

/// The options of `mq_consumer_open`. Initialize the struct with MQ_CONSUMER_OPTIONS_INIT or
/// `mq_consumer_options_init`. Each pointer may be NULL.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct mq_consumer_options {
    /// The size of this struct. The initializer sets it, so that later versions can add members.
    pub struct_size: usize,
    /// A JMS selector. The consumer receives only the messages that match it.
    pub selector: *const c_char,
    /// For a topic: the name of a subscription that is `durable`, `shared` or both. With NULL, the
    /// subscription is non-durable and ends when this consumer closes.
    pub subscription: *const c_char,
    /// The subscription keeps messages until `mq_unsubscribe`. Needs a client id unless `shared`.
    pub durable: bool,
    /// The subscription's messages are distributed among any number of consumers.
    pub shared: bool,
    /// For a topic: exclude the messages that this connection, or this client id, publishes.
    pub no_local: bool,
    /// Consume messages only at `mq_acknowledge`, even in an automatic mode, as a listener needs.
    pub provisional: bool,
}

/// cbindgen:ignore
impl VersionedStruct for mq_consumer_options {
    const NAME: &str = "mq_consumer_options";
    const MIN_BYTES: usize =
        (offset_of!(Self, provisional) + 1).next_multiple_of(align_of::<usize>());
    const DEFAULT: Self = Self {
        struct_size: size_of::<Self>(),
        selector: ptr::null(),
        subscription: ptr::null(),
        durable: false,
        shared: false,
        no_local: false,
        provisional: false,
    };
}

/// Initializes `options` like MQ_CONSUMER_OPTIONS_INIT. `struct_size` is
/// `sizeof(mq_consumer_options)`; exactly that many bytes are written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_consumer_options_init(
    options: *mut mq_consumer_options,
    struct_size: usize,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || init_versioned_struct(options, struct_size, "options"))
}

impl mq_consumer_options {
    unsafe fn to_options(self) -> Result<ConsumerOptions> {
        let name = read_optional_str(self.subscription, "subscription")?.map(String::from);
        let subscription = match (name, self.durable, self.shared) {
            (None, false, false) => Ok(Subscription::Private),
            (Some(name), true, false) => Ok(Subscription::Durable(name)),
            (Some(name), false, true) => Ok(Subscription::Shared(name)),
            (Some(name), true, true) => Ok(Subscription::SharedDurable(name)),
            (None, ..) => Err("`subscription` is NULL; `durable` or `shared` needs a name".into()),
            (Some(name), ..) => Err(format!("`subscription` {name:?} must be durable or shared")),
        };
        Ok(ConsumerOptions {
            subscription: subscription.map_err(create_argument_error)?,
            selector: read_optional_str(self.selector, "selector")?.map(String::from),
            no_local: self.no_local,
            ..ConsumerOptions::default()
        })
    }
}

/// A consumer of one queue or subscription.
pub struct mq_consumer(ProcessBound<PollableConsumer>);

unsafe fn deref_consumer<'a>(consumer: *const mq_consumer) -> Result<&'a PollableConsumer> {
    deref_pointer(consumer, "consumer")?.0.get_value()
}

pub struct PollableConsumer {
    consumer: Consumer,
    handover: Handover,
    /// Readable unless `consumer` is waiting with this event's waker.
    event: OnceCell<EventFd>,
}

impl PollableConsumer {
    fn get_or_create_event(&self) -> Result<&EventFd> {
        self.event.get_or_try_init(|| create_event_fd().inspect(EventFd::set_readable))
    }

    fn set_readable(&self) {
        self.event.get().inspect(|event| event.set_readable());
    }

    fn poll_delivery(&self) -> Result<Option<Delivery>> {
        let event = self.get_or_create_event()?;
        let poll_consumer = || self.consumer.poll_receive(self.handover, &event.waker);
        let mut result = poll_consumer();
        // Clearing the event only when the queue is empty saves two system calls per message. The
        // second poll finds a message whose wake-up arrived just before the event was cleared.
        if matches!(result, Ok(None)) && event.clear_readable() {
            result = poll_consumer();
        }
        if !matches!(result, Ok(None)) {
            event.set_readable();
        }
        result
    }
}

/// Stores in `*out` a consumer of `destination`. For a topic, this opens a subscription, and the
/// name may contain the wildcards "*" and ">". `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_consumer_open(
    session: *mut mq_session,
    destination: *const c_char,
    options: *const mq_consumer_options,
    out: *mut *mut mq_consumer,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        let options = read_versioned_struct(options)?;
        let options = options.as_deref().unwrap_or(&mq_consumer_options::DEFAULT);
        let handover = if options.provisional { Handover::Provisional } else { Handover::Final };
        let (options, session) = (options.to_options()?, deref_session(session)?);
        let consumer = session.consumer_with(&read_destination(destination)?, &options)?;
        let consumer = PollableConsumer { consumer, handover, event: OnceCell::new() };
        Ok(into_raw_handle(mq_consumer(ProcessBound::new(consumer))))
    })
}

/// Blocks for up to `timeout_ms` and stores the next message in `*out`, or returns MQ_TIMEOUT.
/// A `timeout_ms` of 0 does not block, and MQ_FOREVER blocks until a message arrives or `consumer`
/// closes. Free the message with `mq_message_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_consumer_receive(
    consumer: *mut mq_consumer,
    timeout_ms: i64,
    out: *mut *mut mq_message,
    error: *mut *mut mq_error,
) -> i32 {
    let timeout = timeout_ms.try_into().ok().map(Duration::from_millis);
    run_receive_call(consumer, out, error, |pollable| {
        pollable.set_readable();
        pollable.consumer.receive_with(pollable.handover, timeout)
    })
}

/// Stores up to `capacity` available messages in `messages` and their number in `*count`, without
/// waiting. Outside a transaction they are consumed only at `mq_acknowledge`. In an attached
/// process, this is many times as fast as one call per message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_consumer_receive_available(
    consumer: *mut mq_consumer,
    messages: *mut *mut mq_message,
    capacity: usize,
    count: *mut usize,
    error: *mut *mut mq_error,
) -> i32 {
    run_call(error, || {
        let count = init_output(count, "count")?;
        if capacity == 0 {
            return Err(create_argument_error("`capacity` must be >= 1, got 0"));
        }
        init_output(messages, "messages")?;
        let pollable = deref_consumer(consumer)?;
        pollable.set_readable();
        for delivery in pollable.consumer.receive_available(capacity)?.into_iter().take(capacity) {
            messages.add(*count).write(into_raw_handle(delivery.into()));
            *count += 1;
        }
        Ok(())
    })
}

/// Stores in `*out` a file descriptor for `poll`, `epoll` or an event loop. While the descriptor is
/// readable, call `mq_consumer_poll` until it returns MQ_TIMEOUT. `consumer` owns the descriptor
/// until `mq_consumer_free`: do not read or close it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_consumer_descriptor(
    consumer: *mut mq_consumer,
    out: *mut c_int,
    error: *mut *mut mq_error,
) -> i32 {
    run_call_with_output(out, error, || {
        deref_consumer(consumer)?.get_or_create_event().map(EventFd::as_raw_fd)
    })
}

/// Stores the next message in `*out` without waiting. If there is none, returns MQ_TIMEOUT and
/// registers `consumer` as waiting: its descriptor becomes readable when a message may be
/// available, or when `consumer` closes or fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_consumer_poll(
    consumer: *mut mq_consumer,
    out: *mut *mut mq_message,
    error: *mut *mut mq_error,
) -> i32 {
    run_receive_call(consumer, out, error, PollableConsumer::poll_delivery)
}

/// Cancels the wait that `mq_consumer_poll` registered. Call this when you stop polling the
/// descriptor of `consumer`, so that the next message wakes another consumer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_consumer_stop_waiting(consumer: *mut mq_consumer) {
    run_or_default(|| {
        if let Ok(pollable) = deref_consumer(consumer) {
            pollable.consumer.stop_waiting();
            pollable.set_readable();
        }
    });
}

unsafe fn run_receive_call(
    consumer: *mut mq_consumer,
    out: *mut *mut mq_message,
    error: *mut *mut mq_error,
    receive: impl FnOnce(&PollableConsumer) -> Result<Option<Delivery>>,
) -> i32 {
    run_call_with_status(error, || -> Result<i32> {
        let out = init_output(out, "out")?;
        let Some(delivery) = receive(deref_consumer(consumer)?)? else {
            return Ok(MQ_TIMEOUT);
        };
        *out = into_raw_handle(delivery.into());
        Ok(MQ_OK)
    })
}

/// Closes `consumer`. The messages that it received remain part of its session's transaction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_consumer_close(consumer: *mut mq_consumer) {
    run_or_default(|| deref_consumer(consumer).map_or((), |pollable| pollable.consumer.close()));
}

/// Closes and frees `consumer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mq_consumer_free(consumer: *mut mq_consumer) {
    free_handle(consumer);
}
