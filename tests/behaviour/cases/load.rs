//! Load tests: many messages, many sessions and many iterations.

use super::prelude::*;

cases![
    disk_usage_is_bounded_by_live_data.requires(&[Disk, Restart, Bulk]),
    read_only_branches_leave_no_state.requires(&[Bulk, Limits]),
    transaction_receives_100000_messages.requires(&[Bulk]),
    producer_order_is_preserved_beyond_cache_size.with_options("cache_bytes=65536"),
    repeated_rollbacks_do_not_grow_disk_usage
        .with_options("max_deliveries=0")
        .requires(&[Disk, Restart, Bulk]),
];

fn disk_usage_is_bounded_by_live_data(fixture: &Fixture) {
    const ROUND_COUNT: usize = 60;
    const ROUND_BYTES: usize = 8 << 20;
    let (client, unread, churn) =
        (fixture.create_client(), fixture.get_queue("unread"), fixture.get_queue("churn"));
    let xid = client.prepare_branch(super::xa::set_up_transfer(fixture, &client));
    let draft = Draft::bytes(&[7; ROUND_BYTES / 16]);
    let stamp = draft.stamp(MessageId::random(), get_wall_clock_ms());
    let message = Message::new(&churn, &draft, stamp, None).unwrap();
    let receiver = client.open_consumer(&churn);
    for round in 0..ROUND_COUNT {
        client.send_texts(&unread, &round.to_string());
        for _ in 0..16 {
            client.session.forward(&churn, &message).unwrap();
            receiver.receive_next();
        }
    }
    let total_bytes = || client.connection.statistics().unwrap().disk.total_bytes;
    wait_until(|| total_bytes() < (ROUND_COUNT * ROUND_BYTES / 2) as u64);
    fixture.restart_store();
    fixture.create_client().assert_drains(&unread, &format_numbers(0..ROUND_COUNT));
    fixture.create_client().assert_drains(&churn, "");
    fixture.open_connection().xa_rollback(&xid).unwrap();
    super::xa::assert_remaining(fixture, "a#2 b", "");
}

/// If each branch left a record, the store would reach `limits::BRANCHES` and reject new ones.
fn read_only_branches_leave_no_state(fixture: &Fixture) {
    let client = fixture.create_client_in_mode(Mode::XaOnly);
    for number in 0..1_000_000_u32 {
        let xid = Xid::new(1, &number.to_le_bytes(), b"").unwrap();
        client.session.xa_start(&xid, Start::New).unwrap();
        client.session.xa_end(&xid, End::Success).unwrap();
        assert_eq!(client.connection.xa_prepare(&xid).unwrap(), Vote::ReadOnly);
    }
    assert_eq!(client.connection.xa_recover().unwrap(), []);
}

fn transaction_receives_100000_messages(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    let texts = format_numbers(0..100_000);
    client.send_texts(&queue, &texts);
    client.session.commit().unwrap();
    client.assert_drains(&queue, &texts);
    client.session.commit().unwrap();
    client.connection.close();
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&queue, "");
}

fn producer_order_is_preserved_beyond_cache_size(fixture: &Fixture) {
    const PRODUCER_COUNT: usize = 9;
    const BATCH_COUNT: usize = 20;
    const BATCH_SIZE: usize = 5;
    let queue = fixture.get_queue("orders");
    let produce = |producer: usize| {
        let client = fixture.create_client();
        let send_batch = |batch| {
            for number in batch * BATCH_SIZE..(batch + 1) * BATCH_SIZE {
                let mut body = [0; 2_000];
                body[..2].copy_from_slice(&[producer as u8, number as u8]);
                client.send_draft(&queue, Draft::bytes(&body));
            }
        };
        for batch in 0..BATCH_COUNT {
            if producer < PRODUCER_COUNT / 3 {
                send_batch(batch);
            } else if producer < 2 * PRODUCER_COUNT / 3 {
                client.session.begin().unwrap();
                send_batch(batch);
                client.session.commit().unwrap();
            } else {
                let xid = client.prepare_branch(|| send_batch(batch));
                client.connection.xa_commit(&xid, Phases::Two).unwrap();
            }
        }
    };
    let mut expected = [0; PRODUCER_COUNT];
    let mut consume_half = || {
        let client = fixture.create_client_in_mode(Mode::DupsOkAcknowledge);
        let receiver = client.open_consumer(&queue);
        for _ in 0..PRODUCER_COUNT * BATCH_COUNT * BATCH_SIZE / 2 {
            let message = receiver.receive_blocking().unwrap().message;
            let (producer, number) = (usize::from(message.body()[0]), message.body()[1]);
            assert_eq!(number, expected[producer], "from producer {producer}");
            expected[producer] += 1;
        }
    };
    thread::scope(|scope| {
        for producer in 0..PRODUCER_COUNT {
            scope.spawn(move || produce(producer));
        }
        consume_half();
    });
    fixture.restart_if_supported();
    consume_half();
    fixture.create_client().assert_drains(&queue, "");
}

fn repeated_rollbacks_do_not_grow_disk_usage(fixture: &Fixture) {
    const ROLLBACK_COUNT: u32 = 20_000;
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a");

    let receiver = client.open_consumer(&queue);
    for count in 1..=ROLLBACK_COUNT {
        assert_eq!(client.run_and_roll_back(|| receiver.receive_next().delivery_count), count);
    }
    wait_until(|| client.get_used_disk_bytes() < 200_000);
    fixture.restart_store();
    fixture.create_client().assert_drains(&queue, &format!("a#{}", ROLLBACK_COUNT + 1));
}
