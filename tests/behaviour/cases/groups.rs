//! Tests the delivery of messages that have the same `JMSXGroupID`.

use std::time::Instant;

use parking_lot::Mutex;

use super::prelude::*;

cases![
    group_is_assigned_to_one_consumer.run_in_all_scopes(),
    consumer_skips_groups_of_other_consumers.requires(&[NoPrefetch]).run_in_all_scopes(),
    consumer_close_reassigns_group.run_in_all_scopes(),
    rollback_preserves_group_order.run_in_transactions(),
    group_reassignment_waits_for_open_transaction.requires(&[NoPrefetch]).run_in_transactions(),
    session_continues_group_on_new_consumer.requires(&[NoPrefetch]).run_in_transactions(),
    redelivery_delay_blocks_group.with_options("redelivery_delay_ms=100").run_in_transactions(),
    negative_sequence_number_closes_group.requires(&[NoPrefetch]).run_in_all_scopes(),
    group_order_survives_rollbacks_and_consumer_closes.with_options("max_deliveries=0"),
    group_order_survives_redelivery_delays
        .with_options("max_deliveries=0&redelivery_delay_ms=1&max_redelivery_delay_ms=4"),
    in_doubt_branch_blocks_group.requires(&[NoPrefetch, XaContract]),
    resumed_branch_continues_group_in_order.requires(&[NoPrefetch, XaContract]),
    blocked_consumers_each_receive_their_group.requires(&[NoPrefetch]),
    groups_apply_after_restart.requires(&[Restart, NoPrefetch]),
];

fn send_group(client: &Client, queue: &Destination, texts: &str, group: &str) {
    client.send_with_property(queue, texts, GROUP_ID, Value::Text(group));
}

fn group_is_assigned_to_one_consumer(fixture: &Fixture) {
    let (first, second, queue) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("orders"));
    let owner = first.open_consumer(&queue);
    send_group(&first, &queue, "a1", "a");
    owner.assert_drains("a1");
    let other = second.open_consumer(&queue);
    send_group(&first, &queue, "a2 a3", "a");
    other.assert_drains("");
    owner.assert_drains("a2 a3");
}

fn consumer_skips_groups_of_other_consumers(fixture: &Fixture) {
    let (first, second, queue) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("orders"));
    send_group(&first, &queue, "a1 a2", "a");
    send_group(&first, &queue, "b1 b2", "b");
    first.send_texts(&queue, "free");
    let (owner_of_a, owner_of_b) = (first.open_consumer(&queue), second.open_consumer(&queue));
    owner_of_a.assert_receives("a1");
    owner_of_b.assert_receives("b1");
    owner_of_a.assert_drains("a2 free");
    owner_of_b.assert_drains("b2");
}

fn consumer_close_reassigns_group(fixture: &Fixture) {
    let (first, second, queue) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("orders"));
    send_group(&first, &queue, "a1 a2 a3", "a");
    let owner = first.open_consumer(&queue);
    owner.assert_receives("a1");
    let next_owner = second.open_consumer(&queue);
    next_owner.assert_drains("");
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(format_deliveries(next_owner.receive_blocking()), "a2"));
        sleep_ms(30);
        owner.consumer.close();
    });
    next_owner.assert_drains("a3");
}

fn rollback_preserves_group_order(fixture: &Fixture) {
    let (first, second, queue) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("orders"));
    send_group(&first, &queue, "a1 a2 a3", "a");
    let owner = first.open_consumer(&queue);
    first.run_and_roll_back(|| owner.assert_receives("a1 a2"));
    second.assert_drains(&queue, "");
    owner.assert_drains("a1#2 a2#2 a3");
}

/// Without this wait, a rollback would requeue the first message after the second was delivered.
fn group_reassignment_waits_for_open_transaction(fixture: &Fixture) {
    let (first, second, queue) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("orders"));
    send_group(&first, &queue, "a1 a2 a3", "a");
    let next_owner = second.open_consumer(&queue);
    first.run_and_roll_back(|| {
        first.open_consumer(&queue).assert_receives("a1");
        next_owner.assert_drains("");
    });
    thread::scope(|scope| {
        first.run_in_scope(|| {
            first.open_consumer(&queue).assert_receives("a1#2");
            scope.spawn(|| assert_eq!(format_deliveries(next_owner.receive_blocking()), "a2"));
            sleep_ms(30);
        });
    });
}

fn session_continues_group_on_new_consumer(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    send_group(&client, &queue, "a1 a2", "a");
    client.run_in_scope(|| {
        client.open_consumer(&queue).assert_receives("a1");
        client.open_consumer(&queue).assert_receives("a2");
    });
}

fn redelivery_delay_blocks_group(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    send_group(&client, &queue, "a1 a2 a3", "a");
    let receiver = client.open_consumer(&queue);
    client.run_and_roll_back(|| receiver.assert_receives("a1"));
    client.run_and_roll_back(|| receiver.assert_receives("a1#2 a2"));
    receiver.assert_drains("a1#3 a2#2 a3");
}

fn negative_sequence_number_closes_group(fixture: &Fixture) {
    let (first, second, queue) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("orders"));
    let properties =
        MapBuf::from_iter([(GROUP_ID, Value::Text("a")), ("JMSXGroupSeq", Value::Int(-1))]);
    let (properties, draft) = (properties.as_map(), Draft::text("last"));
    send_group(&first, &queue, "a1", "a");
    first.send_draft(&queue, Draft { properties, ..draft });
    send_group(&first, &queue, "anew", "a");
    let (owner, next_owner) = (first.open_consumer(&queue), second.open_consumer(&queue));
    owner.assert_receives("a1");
    next_owner.assert_drains("");
    owner.assert_receives("last");
    next_owner.assert_drains("anew");
}

fn in_doubt_branch_blocks_group(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    send_group(&client, &queue, "a1 a2", "a");
    send_group(&client, &queue, "b1", "b");
    let receiver = client.open_consumer(&queue);
    let xid = client.prepare_branch(|| receiver.assert_receives("a1"));
    receiver.assert_drains("b1");
    fixture.restart_if_supported();
    let next_owner = fixture.create_client();
    receiver.consumer.close();
    let receiver = next_owner.open_consumer(&queue);
    receiver.assert_drains("");
    next_owner.connection.xa_rollback(&xid).unwrap();
    receiver.assert_drains("a1#2 a2");
}

fn resumed_branch_continues_group_in_order(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    send_group(&client, &queue, "a1 a2", "a");
    let (receiver, xid) = (client.open_consumer(&queue), client.start_branch());
    receiver.assert_receives("a1");
    client.session.xa_end(&xid, End::Suspend).unwrap();
    receiver.assert_drains("");
    send_group(&client, &queue, "a3", "a");
    client.session.xa_start(&xid, Start::Resume).unwrap();
    receiver.assert_drains("a2 a3");
}

fn blocked_consumers_each_receive_their_group(fixture: &Fixture) {
    let (producer, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    let clients = Vec::from_iter((0..4).map(|_| fixture.create_client()));
    let receivers = Vec::from_iter(clients.iter().map(|client| client.open_consumer(&queue)));
    send_group(&clients[0], &queue, "a1", "a");
    receivers[3].assert_receives("a1");
    let mut received = thread::scope(|scope| {
        let waiters = Vec::from_iter(
            receivers
                .iter()
                .map(|receiver| scope.spawn(|| format_deliveries(receiver.receive_blocking()))),
        );
        sleep_ms(30);
        for (text, group) in [("a2", "a"), ("b1", "b"), ("c1", "c"), ("d1", "d")] {
            send_group(&producer, &queue, text, group);
        }
        producer.session.commit().unwrap();
        Vec::from_iter(waiters.into_iter().map(|waiter| waiter.join().unwrap()))
    });
    assert_eq!(received.pop().unwrap(), "a2");
    received.sort();
    assert_eq!(received, ["b1", "c1", "d1"]);
}

fn groups_apply_after_restart(fixture: &Fixture) {
    let queue = fixture.get_queue("orders");
    send_group(&fixture.create_client(), &queue, "a1 a2", "a");
    send_group(&fixture.create_client(), &queue, "b1", "b");
    fixture.restart_store();
    let client = fixture.create_client();
    let (owner, other) = (client.open_consumer(&queue), client.open_consumer(&queue));
    owner.assert_receives("a1");
    other.assert_drains("b1");
    owner.assert_drains("a2");
}

fn group_order_survives_rollbacks_and_consumer_closes(fixture: &Fixture) {
    const GROUP_COUNT: usize = 5;
    const MESSAGE_COUNT: usize = 600;
    let (producer, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    for number in 0..MESSAGE_COUNT {
        send_group(&producer, &queue, &number.to_string(), &(number % GROUP_COUNT).to_string());
    }
    producer.session.commit().unwrap();
    // Each worker records its batch before the commit allows the group to be reassigned.
    let done = Mutex::new(Vec::<usize>::new());
    let deadline = Instant::now() + TEST_TIMEOUT;
    let work = |seed| {
        let (client, mut random) =
            (fixture.create_client_in_mode(Mode::Transacted), fastrand::Rng::with_seed(seed));
        let mut receiver = client.open_consumer(&queue);
        while done.lock().len() < MESSAGE_COUNT && Instant::now() < deadline {
            let receive = |_| receiver.consumer.receive(Some(Duration::from_millis(2))).unwrap();
            let batch: Vec<_> = (0..random.usize(1..5)).map_while(receive).collect();
            if random.bool() {
                receiver = client.open_consumer(&queue);
                thread::yield_now();
            }
            if random.u8(..3) == 0 {
                client.session.rollback().unwrap();
            } else {
                let number = |found: Delivery| found.message.text().unwrap().parse::<usize>();
                done.lock().extend(batch.into_iter().flat_map(number));
                client.session.commit().unwrap();
            }
        }
    };
    thread::scope(|scope| {
        for seed in 0..4 {
            scope.spawn(move || work(seed));
        }
    });
    for group in 0..GROUP_COUNT {
        let mut order = done.lock().clone();
        order.retain(|number| number % GROUP_COUNT == group);
        assert_eq!(order, Vec::from_iter((group..MESSAGE_COUNT).step_by(GROUP_COUNT)));
    }
}

fn group_order_survives_redelivery_delays(fixture: &Fixture) {
    group_order_survives_rollbacks_and_consumer_closes(fixture);
}
