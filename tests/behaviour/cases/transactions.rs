//! Local transactions, and the behaviour that they share with XA branches.

use super::prelude::*;

cases![
    sends_are_invisible_until_commit.run_in_transactions(),
    rollback_discards_sends_and_requeues_receives_in_order.run_in_transactions(),
    commit_is_atomic_across_destinations.run_in_transactions(),
    begin_covers_sends_and_receives_in_all_modes,
    transacted_session_begins_implicitly,
    begin_excludes_earlier_unacknowledged_messages,
    queue_order_is_commit_order_then_send_order,
    interleaved_rollbacks_preserve_queue_order.requires(&[NoPrefetch]),
    rollback_wakes_another_consumer.requires(&[NoPrefetch]),
    session_or_connection_close_rolls_back,
    consumer_close_keeps_receives_in_transaction,
    calls_in_wrong_state_are_rejected_without_effect,
    commit_concurrent_with_close_is_atomic,
    non_persistent_transactions_do_not_write_to_disk.requires(&[Disk]),
];

const ORDINARY_MODES: [Mode; 3] =
    [Mode::AutoAcknowledge, Mode::ClientAcknowledge, Mode::DupsOkAcknowledge];

fn sends_are_invisible_until_commit(fixture: &Fixture) {
    let (client, observer, queue) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("orders"));
    client.run_in_scope(|| {
        client.send_texts(&queue, "a");
        client.send_with_template(&queue, "b", create_non_persistent_draft());
        client.assert_drains(&queue, "");
        observer.assert_drains(&queue, "");
    });
    observer.assert_drains(&queue, "a b");
}

fn rollback_discards_sends_and_requeues_receives_in_order(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a");
    client.send_with_template(&queue, "b", create_non_persistent_draft());
    client.send_texts(&queue, "c");
    let receiver = client.open_consumer(&queue);
    client.run_and_roll_back(|| {
        receiver.assert_receives("a b");
        client.send_texts(&queue, "never");
    });
    receiver.assert_drains("a#2 b#2 c");
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&queue, "");
}

fn commit_is_atomic_across_destinations(fixture: &Fixture) {
    let client = fixture.create_client();
    let [orders, invoices, parcels] =
        ["orders", "invoices", "parcels"].map(|name| fixture.get_queue(name));
    client.send_texts(&orders, "a b");
    client.run_in_scope(|| {
        client.open_consumer(&orders).assert_receives("a");
        client.send_texts(&invoices, "invoice");
        client.send_texts(&parcels, "parcel");
    });
    client.connection.close();
    fixture.restart_if_supported();
    let client = fixture.create_client();
    client.assert_drains(&orders, "b");
    client.assert_drains(&invoices, "invoice");
    client.assert_drains(&parcels, "parcel");
}

fn begin_covers_sends_and_receives_in_all_modes(fixture: &Fixture) {
    let (input, output) = (fixture.get_queue("input"), fixture.get_queue("output"));
    for mode in ORDINARY_MODES {
        let client = fixture.create_client_in_mode(mode);
        client.send_texts(&input, "a");
        let receiver = client.open_consumer(&input);
        client.run_and_roll_back(|| {
            receiver.assert_receives("a");
            client.send_texts(&output, "never");
        });
        client.session.begin().unwrap();
        receiver.assert_receives("a#2");
        client.send_texts(&output, "committed");
        client.session.commit().unwrap();
        client.send_texts(&output, "alone");
        client.session.close();
        fixture.create_client().assert_drains(&output, "committed alone");
        fixture.create_client().assert_drains(&input, "");
    }
}

fn transacted_session_begins_implicitly(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    client.session.commit().unwrap();
    client.session.rollback().unwrap();
    client.send_texts(&queue, "never");
    client.session.rollback().unwrap();
    client.send_texts(&queue, "a");
    client.session.commit().unwrap();
    let receiver = client.open_consumer(&queue);
    receiver.assert_drains("a");
    client.session.rollback().unwrap();
    receiver.assert_drains("a#2");
    client.session.commit().unwrap();
    client.session.close();
    fixture.create_client().assert_drains(&queue, "");
}

fn begin_excludes_earlier_unacknowledged_messages(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::ClientAcknowledge), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b");
    let receiver = client.open_consumer(&queue);
    receiver.assert_receives("a");
    client.session.begin().unwrap();
    receiver.assert_receives("b");
    client.session.commit().unwrap();
    client.session.recover().unwrap();
    receiver.assert_drains("a#2");
}

fn queue_order_is_commit_order_then_send_order(fixture: &Fixture) {
    let queue = fixture.get_queue("orders");
    let clients = [(); 4].map(|()| fixture.create_client_in_mode(Mode::Transacted));
    for round in 1..=2 {
        for (client, name) in clients.iter().zip(["a", "b", "c", "d"]) {
            client.send_texts(&queue, &format!("{name}{round}"));
        }
    }
    clients[2].session.commit().unwrap();
    fixture.create_client().send_texts(&queue, "alone");
    clients[1].session.rollback().unwrap();
    clients[3].session.commit().unwrap();
    clients[0].session.commit().unwrap();
    let expected = "c1 c2 alone d1 d2 a1 a2";
    assert_eq!(fixture.create_client().browse_texts(&queue, None), expected);
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&queue, expected);
}

fn interleaved_rollbacks_preserve_queue_order(fixture: &Fixture) {
    let queue = fixture.get_queue("orders");
    fixture.create_client().send_texts(&queue, "a b c d e f");
    let clients = [(); 3].map(|()| fixture.create_client_in_mode(Mode::Transacted));
    let [first, second, third] = clients.each_ref().map(|client| client.open_consumer(&queue));
    first.assert_receives("a");
    second.assert_receives("b");
    third.assert_receives("c");
    first.assert_receives("d");
    clients[1].session.rollback().unwrap();
    third.assert_receives("b#2 e");
    clients[0].session.rollback().unwrap();
    second.assert_receives("a#2");
    clients[2].session.close();
    clients[1].session.close();
    clients[0].session.close();
    fixture.create_client().assert_drains(&queue, "a#3 b#3 c#2 d#2 e#2 f");
}

fn rollback_wakes_another_consumer(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a");
    thread::scope(|scope| {
        client.run_and_roll_back(|| {
            client.open_consumer(&queue).assert_receives("a");
            scope.spawn(|| {
                assert_eq!(
                    format_deliveries(
                        fixture.create_client().open_consumer(&queue).receive_blocking()
                    ),
                    "a#2"
                )
            });
            sleep_ms(30);
        });
    });
}

fn session_or_connection_close_rolls_back(fixture: &Fixture) {
    let queue = fixture.get_queue("orders");
    let closers: [fn(&Client); 2] = [|c| c.session.close(), |c| c.connection.close()];
    for close in closers {
        fixture.create_client().send_texts(&queue, "a");
        let client = fixture.create_client_in_mode(Mode::Transacted);
        client.open_consumer(&queue).assert_receives("a");
        client.send_texts(&queue, "never");
        close(&client);
        assert_error(client.session.commit(), ErrorKind::Closed);
        fixture.create_client().assert_drains(&queue, "a#2");
    }
}

fn consumer_close_keeps_receives_in_transaction(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    fixture.create_client().send_texts(&queue, "a");
    client.open_consumer(&queue).assert_receives("a");
    fixture.create_client().assert_drains(&queue, "");
    client.session.commit().unwrap();
    client.session.close();
    fixture.create_client().assert_drains(&queue, "");
}

fn calls_in_wrong_state_are_rejected_without_effect(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let session = &client.session;
    assert!(assert_error(session.commit(), ErrorKind::WrongState).contains("begin"));
    assert_error(session.rollback(), ErrorKind::WrongState);
    session.begin().unwrap();
    client.send_texts(&queue, "local");
    assert_error(session.begin(), ErrorKind::WrongState);
    assert_error(session.xa_start(&generate_xid(), Start::New), XaCode::Outside);
    session.commit().unwrap();
    let xid = client.run_in_branch(|| {
        client.send_texts(&queue, "global");
        for call in [Session::begin, Session::commit, Session::rollback] {
            assert_error(call(session), ErrorKind::WrongState);
        }
        assert_error(session.xa_start(&generate_xid(), Start::New), XaCode::Protocol);
    });
    client.connection.xa_commit(&xid, Phases::One).unwrap();
    client.assert_drains(&queue, "local global");
}

fn commit_concurrent_with_close_is_atomic(fixture: &Fixture) {
    let observer = fixture.create_client();
    for round in 0..20 {
        let (client, queue) = (fixture.create_client(), fixture.get_queue(&round.to_string()));
        client.session.begin().unwrap();
        client.send_texts(&queue, "a b");
        let committed = thread::scope(|scope| {
            let commit = scope.spawn(|| client.session.commit());
            thread::sleep(Duration::from_micros(20 * round));
            client.connection.close();
            commit.join().unwrap()
        });
        let found = observer.browse_texts(&queue, None);
        match committed.map_err(|error| error.kind()) {
            Ok(()) => assert_eq!(found, "a b"),
            Err(ErrorKind::OutcomeUnknown) => assert!(["", "a b"].contains(&found.as_str())),
            Err(kind) => assert_eq!(found, "", "{kind:?}"),
        }
    }
}

fn non_persistent_transactions_do_not_write_to_disk(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    let receiver = client.open_consumer(&queue);
    for _ in 0..500 {
        client.send_with_template(&queue, "a", create_non_persistent_draft());
        client.session.commit().unwrap();
        receiver.assert_receives("a");
        client.session.commit().unwrap();
    }
    // Writing one sector per commit would use five times this bound.
    wait_until(|| client.get_used_disk_bytes() < 100_000);
}
