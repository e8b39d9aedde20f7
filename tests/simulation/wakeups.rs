//! Tests that no wakeup is lost: after every woken consumer has received all available messages and
//! the timer has ticked, no waiting consumer can receive a message.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};

use fastrand::Rng;
use xamq::backend::{
    AcknowledgeMode, Backend, ConsumerId, Credit, DeliveryTag, Disposition, ReceiveMode,
    SessionBackend,
};
use xamq::{ConsumerOptions, Draft, GROUP_ID, MapBuf, Mode, Value};

use crate::disk::SimulatedDisk;
use crate::open_store::OpenStore;
use test_support::sample::parse_destination;

const SELECTORS: [&str; 5] = ["", "kind = 0", "kind = 1", "kind > 0", "JMSRedelivered"];
const DISPOSITIONS: [Disposition; 4] =
    [Disposition::Unseen, Disposition::Failed, Disposition::PossiblySeen, Disposition::Declined];

struct WakeFlag(AtomicBool);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

struct Consumer {
    session: Arc<dyn SessionBackend>,
    id: ConsumerId,
    prefetches: bool,
    /// Set unless the consumer is waiting for a message.
    is_awake: Arc<WakeFlag>,
    held_tags: Vec<DeliveryTag>,
}

impl Consumer {
    fn open(backend: &dyn Backend, selector: &str, prefetches: bool) -> Self {
        let session = backend.open_session().unwrap();
        let options = ConsumerOptions { selector: Some(selector.into()), ..Default::default() };
        let id = session.open_consumer(&parse_destination("in"), &options).unwrap();
        let is_awake = Arc::new(WakeFlag(true.into()));
        Self { session, id, prefetches, is_awake, held_tags: Vec::new() }
    }

    fn is_awake(&self) -> bool {
        self.is_awake.0.load(Ordering::Relaxed)
    }

    /// Returns whether a message was received. Otherwise the consumer is registered as waiting.
    fn try_receive(&mut self) -> bool {
        self.is_awake.0.store(false, Ordering::Relaxed);
        let waker = Waker::from(self.is_awake.clone());
        let delivery = match self.prefetches {
            true => self.session.prefetch_message(
                self.id,
                Credit { message_count: 3, priority: 0 },
                &waker,
            ),
            false => self.session.receive(self.id, ReceiveMode::Manual, Some(&waker)),
        };
        let tag = delivery.unwrap().map(|delivery| delivery.tag);
        self.held_tags.extend(tag);
        tag.inspect(|_| waker.wake()).is_some()
    }
}

fn run_random_steps(seed: u64) {
    let (mut random, store) = (Rng::with_seed(seed), OpenStore::new(&SimulatedDisk::new(seed)));
    let (selectors, has_groups) = (&SELECTORS[..random.usize(1..=SELECTORS.len())], random.bool());
    let backend = store.broker.connect(()).unwrap();
    let open_consumer = |random: &mut Rng| {
        Consumer::open(&*backend, random.choice(selectors).unwrap(), random.bool())
    };
    let mut consumers = Vec::from_iter((0..6).map(|_| open_consumer(&mut random)));
    let sender = store.connection.session(Mode::AutoAcknowledge).unwrap();
    for step in 0..200 {
        let consumer = random.choice(&mut consumers).unwrap();
        match random.u8(..10) {
            0..3 => {
                let mut properties = MapBuf::from_iter([("kind", Value::Int(random.i32(0..3)))]);
                if has_groups {
                    properties.push(GROUP_ID, Value::Text(random.choice(["a", "b", "c"]).unwrap()));
                }
                let (properties, persistent) = (properties.as_map(), random.bool());
                let draft = Draft { properties, persistent, ..Draft::text("") };
                sender.send(&parse_destination("in"), &draft).unwrap();
            }
            3 => consumer
                .session
                .acknowledge(&mem::take(&mut consumer.held_tags), AcknowledgeMode::Durable)
                .unwrap(),
            4 => {
                let release = random.choice(DISPOSITIONS).unwrap();
                consumer.session.release(&mem::take(&mut consumer.held_tags), release).unwrap();
            }
            5 => mem::replace(consumer, open_consumer(&mut random)).session.close(),
            6 => {
                consumer.session.stop_waiting(consumer.id);
                consumer.is_awake.wake_by_ref();
            }
            7 | 8 => _ = consumer.try_receive(),
            _ => {
                while let Some(consumer) = consumers.iter_mut().find(|it| it.is_awake()) {
                    consumer.try_receive();
                    store.broker.run_tick().unwrap();
                }
                let has_message = consumers.iter_mut().any(Consumer::try_receive);
                assert!(!has_message, "seed {seed} lost a wakeup before step {step}");
            }
        }
    }
}

#[test]
fn waiting_consumer_has_no_deliverable_message() {
    (0..150).for_each(run_random_steps);
}
