//! The names and properties to which ActiveMQ gives a meaning.

use super::prelude::*;
use super::subscriptions::create_durable_kind;

// `Administration` selects the targets on which the client library applies schedules and reserved
// names. With `failover:` the server applies them, which the server suite covers.
cases![
    delay_property_delays_delivery_and_is_removed.requires(&[Administration]).run_in_all_scopes(),
    delay_property_applies_to_async_and_forwarded_sends.requires(&[Administration]),
    time_to_live_starts_at_scheduled_delivery_time.requires(&[Administration]),
    artemis_delivery_time_property_delays_delivery.requires(&[Delay]),
    send_rejects_unsupported_properties_by_name.requires(&[Administration]),
    forward_all_reports_index_of_rejected_message.requires(&[Administration]),
    send_converts_group_property_types,
    destination_options_are_stripped_from_name.run_in_all_scopes(),
    selector_argument_overrides_selector_option,
    no_local_option_excludes_local_messages,
    zero_prefetch_option_buffers_no_messages,
    unsupported_destination_options_are_rejected_by_name,
    name_with_question_mark_is_addressable.requires(&[Administration]),
    subscription_stored_with_options_preserves_backlog.requires(&[Administration]),
    reserved_names_are_rejected.requires(&[Administration]),
    non_empty_virtual_topic_queue_accepts_consumer.requires(&[Administration]),
];

const DELAY: &str = "AMQ_SCHEDULED_DELAY";
const HOUR_MS: u64 = 3_600_000;

fn append_suffix(destination: &Destination, suffix: &str) -> Destination {
    format!("{destination}{suffix}").parse().unwrap()
}

fn create_draft<'a>(text: &'a str, properties: &'a MapBuf) -> Draft<'a> {
    Draft { properties: properties.as_map(), ..Draft::text(text) }
}

fn create_message(queue: &Destination, text: &str, name: &str, value: Value<'_>) -> Message {
    let properties = MapBuf::from_iter([(name, value)]);
    let draft = create_draft(text, &properties);
    Message::new(queue, &draft, draft.stamp(MessageId::random(), get_wall_clock_ms()), None)
        .unwrap()
}

fn delay_property_delays_delivery_and_is_removed(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    for value in [Value::Long(3_600_000), Value::Int(3_600_000), Value::Text("3600000")] {
        client.send_with_property(&queue, "later", DELAY, value);
    }
    let properties = MapBuf::from_iter([(DELAY, Value::Short(80)), ("kept", Value::Int(1))]);
    let stamp = client.send_draft(&queue, create_draft("soon", &properties));
    assert!(stamp.delivery_time_ms >= stamp.timestamp_ms + 80);
    let receiver = client.open_consumer(&queue);
    let message = receiver.receive_next().message;
    assert!(get_wall_clock_ms() >= stamp.delivery_time_ms);
    assert_eq!((message.text(), message.stamp()), (Some("soon"), stamp));
    assert_eq!(Vec::from_iter(message.properties().iter()), [("kept", Value::Int(1))]);
    receiver.assert_drains("");
}

fn delay_property_applies_to_async_and_forwarded_sends(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let message = create_message(&queue, "later", DELAY, Value::Long(HOUR_MS as i64));
    client.session.send_async(&queue, &message.draft(), Result::unwrap).unwrap();
    client.session.forward(&queue, &message).unwrap();
    client.session.begin().unwrap();
    client.session.forward_all(&[(queue.clone(), message)]).unwrap();
    client.session.commit().unwrap();
    assert_eq!(client.list_contents(&queue), "later later later");
    client.assert_drains(&queue, "");
}

fn time_to_live_starts_at_scheduled_delivery_time(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let properties = MapBuf::from_iter([(DELAY, Value::Long(HOUR_MS as i64))]);
    let time_to_live = Some(Duration::from_millis(20));
    let stamp = client.send_draft(&queue, Draft { time_to_live, ..create_draft("a", &properties) });
    assert!(stamp.delivery_time_ms >= stamp.timestamp_ms + HOUR_MS);
    assert_eq!(stamp.expiration_ms, stamp.delivery_time_ms + 20);
    sleep_ms(50);
    client.assert_drains(&queue, "");
    assert_eq!(
        (client.list_contents(&queue).as_str(), client.get_statistics(&queue).expired),
        ("a", 0)
    );
}

fn artemis_delivery_time_property_delays_delivery(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let name = "_AMQ_SCHED_DELIVERY";
    client.send_with_property(
        &queue,
        "later",
        name,
        Value::Long((get_wall_clock_ms() + HOUR_MS) as i64),
    );
    client.send_with_property(&queue, "due", name, Value::Long(1));
    client.assert_drains(&queue, "due");
}

fn send_rejects_unsupported_properties_by_name(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    for (name, value, expected) in [
        ("AMQ_SCHEDULED_REPEAT", Value::Int(3), ErrorKind::Unsupported),
        ("AMQ_SCHEDULED_PERIOD", Value::Long(1000), ErrorKind::Unsupported),
        ("AMQ_SCHEDULED_CRON", Value::Text("0 * * * *"), ErrorKind::Unsupported),
        ("_AMQ_DUPL_ID", Value::Text("order-1"), ErrorKind::Unsupported),
        (DELAY, Value::Long(-1), ErrorKind::InvalidArgument),
        (DELAY, Value::Text("soon"), ErrorKind::InvalidArgument),
    ] {
        let properties = MapBuf::from_iter([(name, value)]);
        let sent = client.session.send(&queue, &create_draft("rejected", &properties));
        assert!(assert_error(sent, expected).contains(name));
    }
    client.send_with_property(&queue, "a", "AMQ_SCHEDULED_REPEAT", Value::Int(0));
    let accepted_by_artemis = create_message(&queue, "b", "_AMQ_DUPL_ID", Value::Text("order-1"));
    client.session.forward(&queue, &accepted_by_artemis).unwrap();
    client.assert_drains(&queue, "a b");
}

fn forward_all_reports_index_of_rejected_message(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    let sends = [("a", 0), ("b", 2), ("c", 0)].map(|(text, count)| {
        (queue.clone(), create_message(&queue, text, "AMQ_SCHEDULED_REPEAT", Value::Int(count)))
    });
    let rejected = client.session.forward_all(&sends).unwrap_err();
    assert_eq!((rejected.index, rejected.error.kind()), (1, ErrorKind::Unsupported));
    client.session.commit().unwrap();
    client.assert_drains(&queue, "a");
}

fn send_converts_group_property_types(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let receiver = client.open_consumer(&queue);
    for sequence in [Value::Long(-1), Value::Byte(-1), Value::Text("-1")] {
        let entries = [(GROUP_ID, Value::Long(42)), ("JMSXGroupSeq", sequence)];
        client.send_draft(&queue, create_draft("a", &MapBuf::from_iter(entries)));
        let message = receiver.receive_next().message;
        assert_eq!(message.group(), Some("42"));
        assert_eq!(message.properties().get("JMSXGroupSeq"), Some(Value::Int(-1)));
    }
}

fn destination_options_are_stripped_from_name(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let options = "?consumer.prefetchSize=0&consumer.exclusive=false&producer.windowSize=1024";
    let with_options = append_suffix(&queue, options);
    client.send_texts(&queue, "a");
    client.send_draft(&with_options, Draft { reply_to: Some(&with_options), ..Draft::text("b") });
    assert_eq!(client.browse_texts(&with_options, None), "a b");
    let receiver = client.open_consumer(&with_options);
    receiver.assert_receives("a");
    let message = receiver.receive_next().message;
    assert_eq!((message.destination(), message.reply_to()), (queue.as_str(), Some(queue.as_str())));
}

fn selector_argument_overrides_selector_option(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    for color in ["red", "green", "blue"] {
        client.send_with_property(&queue, color, "color", Value::Text(color));
    }
    let green = append_suffix(&queue, "?consumer.selector=color+%3D+'green'");
    assert_eq!(client.browse_texts(&green, None), "green");
    client.open_with_selector(&green, "color = 'blue'").assert_drains("blue");
    client.assert_drains(&green, "green");
}

fn no_local_option_excludes_local_messages(fixture: &Fixture) {
    let (client, topic) = (fixture.create_client(), fixture.get_topic("news"));
    let receiver = client.open_consumer(&append_suffix(&topic, "?consumer.noLocal=true"));
    client.send_texts(&topic, "local");
    fixture.create_client().send_texts(&topic, "remote");
    receiver.assert_drains("remote");
}

fn zero_prefetch_option_buffers_no_messages(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let _idle = client.open_consumer(&append_suffix(&queue, "?consumer.prefetchSize=0"));
    client.send_texts(&queue, "a b c");
    fixture.create_client().assert_drains(&queue, "a b c");
}

fn unsupported_destination_options_are_rejected_by_name(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    for (name, value, expected) in [
        ("consumer.exclusive", "true", ErrorKind::Unsupported),
        ("consumer.retroactive", "true", ErrorKind::Unsupported),
        ("consumer.priority", "10", ErrorKind::Unsupported),
        ("consumer.prefetch", "1", ErrorKind::Unsupported),
        ("consumer.prefetchSize", "many", ErrorKind::InvalidDestination),
        ("consumer.noLocal", "yes", ErrorKind::InvalidDestination),
    ] {
        let source = append_suffix(&queue, &format!("?{name}={value}"));
        assert!(assert_error(client.session.consumer(&source), expected).contains(name));
        assert!(assert_error(client.connection.browse(&source, None), expected).contains(name));
    }
    let sent =
        client.session.send(&append_suffix(&queue, "?producer.size=1"), &Draft::text("rejected"));
    assert!(assert_error(sent, ErrorKind::Unsupported).contains("producer.size"));
    client.send_texts(&append_suffix(&queue, "?consumer.exclusive=true"), "a");
    client.assert_drains(&queue, "a");
}

fn name_with_question_mark_is_addressable(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let (no_options, literal) =
        (append_suffix(&queue, "?a=b"), append_suffix(&queue, "?consumer.priority=1"));
    let escaped = append_suffix(&literal, "?");
    client.send_texts(&no_options, "a");
    client.send_texts(&escaped, "b");
    fixture.restart_if_supported();
    let client = fixture.create_client();
    assert_eq!(client.list_contents(&literal), "b");
    client.assert_drains(&queue, "");
    client.assert_drains(&no_options, "a");
    client.assert_drains(&escaped, "b");
}

fn subscription_stored_with_options_preserves_backlog(fixture: &Fixture) {
    let (reader, topic) = (fixture.create_client_with_id("reader"), fixture.get_topic("news"));
    let with_options = append_suffix(&topic, "?consumer.prefetchSize=1");
    let literal = append_suffix(&with_options, "?");
    reader.open_subscriber(&literal, &create_durable_kind("all"));
    reader.send_texts(&literal, "a");
    reader.open_subscriber(&with_options, &create_durable_kind("all"));
    reader.send_texts(&topic, "b");
    reader.connection.close();
    fixture.restart_if_supported();
    fixture
        .create_client_with_id("reader")
        .open_subscriber(&topic, &create_durable_kind("all"))
        .assert_drains("a b");
}

fn reserved_names_are_rejected(fixture: &Fixture) {
    let client = fixture.create_client();
    for name in ["topic://ActiveMQ.Scheduler.Management", "ActiveMQ.Statistics.Destination.orders"]
    {
        let sent = client.session.send(&name.parse().unwrap(), &Draft::text("request"));
        assert!(assert_error(sent, ErrorKind::Unsupported).contains(name));
    }
    for name in ["topic://ActiveMQ.Advisory.Connection", "Consumer.A.VirtualTopic.Orders"] {
        let opened = client.session.consumer(&name.parse().unwrap());
        assert!(assert_error(opened, ErrorKind::Unsupported).contains(name));
    }
    let ordinary = "ActiveMQ.DLQ".parse().unwrap();
    client.send_texts(&ordinary, "a");
    client.assert_drains(&ordinary, "a");
}

fn non_empty_virtual_topic_queue_accepts_consumer(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client(), "Consumer.A.VirtualTopic.Orders".parse().unwrap());
    client.send_texts(&queue, "a");
    client.assert_drains(&queue, "a");
}
