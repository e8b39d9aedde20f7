//! A sample store that contains every kind of persistent state, and a listing of its messages.

use std::collections::BTreeMap;
use std::time::Duration;

use xamq::xa::{End, Outcome, Start};
use xamq::{
    Connection, ConsumerOptions, Destination, Draft, MapBuf, Mode, Subscription, Value, Xid,
};

/// Parses `name` as a destination name.
pub fn parse_destination(name: &str) -> Destination {
    name.parse().unwrap()
}

/// Returns an Xid whose gtrid is `name`.
pub fn create_xid(name: &str) -> Xid {
    Xid::new(7, name.as_bytes(), b"branch").unwrap()
}

/// Creates the sample state: queued, delayed and dead-lettered messages, a durable subscription, a
/// prepared branch and a heuristically completed branch. `max_deliveries` must be 2.
pub fn populate_store(connection: &Connection) {
    let session = connection.session(Mode::Transacted).unwrap();
    let send = |name, draft: Draft<'_>| session.send(&parse_destination(name), &draft).unwrap();
    let receive = |name| {
        let consumer = session.consumer(&parse_destination(name)).unwrap();
        consumer.receive(Some(Duration::ZERO)).unwrap().unwrap()
    };
    let options = ConsumerOptions {
        selector: Some("amount > 10".into()),
        subscription: Subscription::SharedDurable("audit".into()),
        ..ConsumerOptions::default()
    };
    (session.consumer_with(&parse_destination("topic://prices"), &options)).unwrap();

    let properties = MapBuf::from_iter([("amount", Value::Long(12))]);
    let (properties, century) = (properties.as_map(), Duration::from_secs(100 * 31_557_600));
    for text in ["consumed", "held", "queued"] {
        send("orders", Draft::text(text));
    }
    send("poison", Draft::text("dead"));
    let delayed = Draft {
        priority: 1,
        time_to_live: Some(2 * century),
        delay: century,
        correlation_id: Some("request"),
        properties,
        ..Draft::text("delayed")
    };
    send("orders", delayed);
    let published = Draft::text("published");
    send("topic://prices", Draft { properties, ..published });
    session.commit().unwrap();
    receive("orders");
    session.commit().unwrap();
    for _ in 0..2 {
        receive("poison");
        session.rollback().unwrap();
    }

    for name in ["prepared", "forced"] {
        session.xa_start(&create_xid(name), Start::New).unwrap();
        send("replies", Draft::text(name));
        if name == "prepared" {
            receive("orders");
        }
        session.xa_end(&create_xid(name), End::Success).unwrap();
        connection.xa_prepare(&create_xid(name)).unwrap();
    }
    connection.xa_force(&create_xid("forced"), Outcome::Commit).unwrap();
}

/// Returns the message texts of each non-empty queue and subscription, by destination name.
pub fn list_texts_by_destination(
    connection: &Connection,
) -> xamq::Result<BTreeMap<String, Vec<String>>> {
    let mut texts = BTreeMap::<_, Vec<_>>::new();
    let rows = connection.statistics()?.destinations.into_iter();
    for name in rows.map(|row| row.destination) {
        if !name.kind().is_topic() {
            for delivery in connection.contents(&name)? {
                let text = delivery?.message.text().unwrap_or_default().into();
                texts.entry(name.to_string()).or_default().push(text);
            }
        }
    }
    Ok(texts)
}
