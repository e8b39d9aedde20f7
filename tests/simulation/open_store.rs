//! Opens a store on a simulated disk and connects to it through the public API.

use std::sync::Arc;
use std::task::Waker;

use xamq::backend::RedeliveryPolicy;
use xamq::broker::{Broker, Clock, Options, SystemClock};
use xamq::journal::{BLOCK_BYTES, Geometry, Journal, Location};
use xamq::{Connection, Draft, Mode};

use crate::disk::SimulatedDisk;
use test_support::sample::parse_destination;

pub struct OpenStore {
    pub broker: Arc<Broker>,
    pub connection: Connection,
}

impl OpenStore {
    pub fn new(disk: &SimulatedDisk) -> Self {
        Self::try_open(disk, 0).unwrap()
    }

    pub fn try_open(disk: &SimulatedDisk, max_deliveries: u32) -> xamq::Result<Self> {
        Self::with_clock(Arc::new(SystemClock::default()), disk, max_deliveries)
    }

    pub fn with_clock(
        clock: Arc<dyn Clock>,
        disk: &SimulatedDisk,
        max_deliveries: u32,
    ) -> xamq::Result<Self> {
        let geometry = Geometry { unit_bytes: BLOCK_BYTES, quota_bytes: 2 << 20 };
        let options = Options {
            redelivery: RedeliveryPolicy { max_deliveries, ..RedeliveryPolicy::default() },
            cache_bytes: 20_000,
            ..Options::default()
        };
        let broker = Broker::open(Arc::new(disk.clone()), geometry, options, clock)?;
        let connection = Connection::from_backend(broker.connect(())?);
        Ok(Self { broker, connection })
    }

    /// Preallocates segments, so that the next disk writes are batch writes.
    pub fn preallocate_segments(&self) {
        let (padding_queue, body) = (parse_destination("padding"), [0; 30_000]);
        let session = self.connection.session(Mode::AutoAcknowledge).unwrap();
        session.send(&padding_queue, &Draft::bytes(&body)).unwrap();
        self.connection.purge(&padding_queue).unwrap();
        self.broker.run_maintenance().unwrap();
    }
}

/// The log operations and blob locations of each record.
type Records = Vec<(Vec<u8>, Vec<Location>)>;

/// Opens the journal on `disk` without a broker, and returns it with the replayed records.
pub fn open_journal(disk: &SimulatedDisk) -> (Journal, Records) {
    let (geometry, waker) = (Geometry::from_quota(1 << 20), Waker::noop().clone());
    let mut records = Records::new();
    let journal = Journal::open(Arc::new(disk.clone()), geometry, waker, &mut |record| {
        records.push((record.operations.to_vec(), record.blobs.to_vec()));
        Ok(())
    });
    (journal.unwrap(), records)
}

impl Drop for OpenStore {
    fn drop(&mut self) {
        self.broker.close();
    }
}
