//! Sending to a queue, receiving from it, browsing it, and closing.

use std::sync::Barrier;

use super::prelude::*;

cases![
    messages_are_delivered_once_in_send_order.run_in_all_scopes(),
    forward_all_and_receive_available_transfer_batches.requires(&[NoPrefetch]),
    receive_on_empty_queue_times_out,
    send_wakes_blocked_receive.run_in_all_scopes(),
    send_wakes_registered_waker,
    unused_wakeup_is_forwarded_to_another_consumer.requires(&[NoPrefetch]),
    competing_consumers_receive_each_message_once.run_in_all_scopes(),
    idle_consumer_buffers_no_messages.requires(&[NoPrefetch]),
    restart_preserves_only_unconsumed_persistent_messages.requires(&[Restart]).run_in_all_scopes(),
    stopped_connection_delivers_only_after_start,
    failure_wakes_all_waiters_of_stopped_connection.requires(&[Disk]),
    close_at_any_level_wakes_blocked_receive,
    closed_handles_reject_calls,
    browser_lists_without_consuming,
    browser_skips_uncommitted_and_in_flight_messages.requires(&[NoPrefetch]),
    browser_tolerates_concurrent_consumption.requires(&[NoPrefetch]),
];

fn messages_are_delivered_once_in_send_order(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b");
    client.send_with_template(&queue, "c", create_non_persistent_draft());
    client.send_texts(&fixture.get_queue("other"), "x");
    client.send_texts(&queue, "d");
    fixture.create_client().assert_drains(&queue, "a b c d");
    client.assert_drains(&queue, "");
}

fn forward_all_and_receive_available_transfer_batches(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::ClientAcknowledge), fixture.get_queue("orders"));
    let deleted = client.connection.temporary_queue().unwrap();
    client.connection.delete_temporary(&deleted).unwrap();
    let sends = ["a", "b", "c", "rejected", "d"].map(|text| {
        let (draft, to) = (Draft::text(text), if text == "rejected" { &deleted } else { &queue });
        let stamp = draft.stamp(MessageId::random(), get_wall_clock_ms());
        (to.clone(), Message::new(to, &draft, stamp, None).unwrap())
    });
    let session = &client.session;
    let outside = session.forward_all(&sends).unwrap_err();
    assert_eq!(outside.error.kind(), ErrorKind::WrongState);
    session.begin().unwrap();
    assert_eq!(session.forward_all(&sends).unwrap_err().index, 3);
    session.commit().unwrap();

    let consumer = session.consumer(&queue).unwrap();
    assert_eq!(format_deliveries(consumer.receive_available(2).unwrap()), "a b");
    session.recover().unwrap();
    assert_eq!(format_deliveries(consumer.receive_available(9).unwrap()), "a#2 b#2 c");
    session.acknowledge().unwrap();
    session.close();
    fixture.create_client().assert_drains(&queue, "");
}

fn receive_on_empty_queue_times_out(fixture: &Fixture) {
    let client = fixture.create_client();
    let receiver = client.open_consumer(&fixture.get_queue("empty"));
    for timeout in [0, 30].map(Duration::from_millis) {
        let started = std::time::Instant::now();
        assert!(receiver.consumer.receive(Some(timeout)).unwrap().is_none());
        assert!(started.elapsed() >= timeout);
    }
}

fn send_wakes_blocked_receive(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let receiver = client.open_consumer(&queue);
    for timeout in [None, Some(Duration::MAX)] {
        thread::scope(|scope| {
            let blocked =
                scope.spawn(|| client.run_in_scope(|| receiver.consumer.receive(timeout)));
            sleep_ms(30);
            fixture.create_client().send_texts(&queue, "a");
            assert_eq!(format_deliveries(blocked.join().unwrap().unwrap()), "a");
        });
    }
}

fn send_wakes_registered_waker(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let (receiver, (waker, wakeups)) = (client.open_consumer(&queue), create_test_waker());
    let poll =
        || format_deliveries(receiver.consumer.poll_receive(Handover::Final, &waker).unwrap());
    assert_eq!(poll(), "");
    fixture.create_client().send_texts(&queue, "a");
    let notifications = std::iter::from_fn(|| wakeups.recv_timeout(TEST_TIMEOUT).ok());
    let found = notifications.map(|()| poll()).find(|found| !found.is_empty());
    assert_eq!(found.unwrap(), "a");
}

fn unused_wakeup_is_forwarded_to_another_consumer(fixture: &Fixture) {
    let cancellations: [fn(&Client, &Consumer); 4] = [
        |_, consumer| consumer.stop_waiting(),
        |_, consumer| consumer.close(),
        |client, _| client.session.close(),
        |client, _| client.connection.close(),
    ];
    for (index, cancel) in cancellations.into_iter().enumerate() {
        let queue = fixture.get_queue(&index.to_string());
        let clients = [fixture.create_client(), fixture.create_client(), fixture.create_client()];
        let waiting = clients.each_ref().map(|client| {
            let (receiver, (waker, wakeups)) = (client.open_consumer(&queue), create_test_waker());
            let found = receiver.consumer.poll_receive(Handover::Final, &waker);
            assert!(found.unwrap().is_none());
            (receiver, wakeups)
        });
        fixture.create_client().send_texts(&queue, "a");
        // The first or the last waiter is woken, so cancel both.
        for end in [0, 2] {
            cancel(&clients[end], &waiting[end].0.consumer);
        }
        let (receiver, wakeups) = &waiting[1];
        wakeups.recv_timeout(TEST_TIMEOUT).expect("a wake-up");
        receiver.assert_drains("a");
    }
}

fn competing_consumers_receive_each_message_once(fixture: &Fixture) {
    let (queue, ready) = (fixture.get_queue("work"), Barrier::new(4));
    let (done, results) = std::sync::mpsc::channel();
    let finished = std::sync::atomic::AtomicBool::new(false);
    let consume = || {
        let client = fixture.create_client();
        let receiver = client.open_consumer(&queue);
        ready.wait();
        while !finished.load(std::sync::atomic::Ordering::Relaxed) {
            let found =
                client.run_in_scope(|| receiver.consumer.receive(Some(Duration::from_millis(20))));
            if let Some(delivery) = found.unwrap() {
                done.send(format_deliveries([delivery]).parse::<usize>()).unwrap();
            }
        }
    };
    let mut received = thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(consume);
        }
        ready.wait();
        fixture.create_client().send_texts(&queue, &format_numbers(0..60));
        let received = (0..60).map_while(|_| results.recv_timeout(TEST_TIMEOUT).ok()?.ok());
        let received: Vec<_> = received.collect();
        finished.store(true, std::sync::atomic::Ordering::Relaxed);
        received
    });
    received.sort_unstable();
    assert_eq!(received, Vec::from_iter(0..60));
    assert!(results.try_recv().is_err());
}

fn idle_consumer_buffers_no_messages(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let idle = client.open_consumer(&queue);
    client.send_texts(&queue, "a b c");
    idle.assert_receives("a");
    fixture.create_client().assert_drains(&queue, "b c");
}

fn restart_preserves_only_unconsumed_persistent_messages(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b");
    client.send_with_template(&queue, "non_persistent", create_non_persistent_draft());
    client.send_texts(&queue, "c");
    client.open_consumer(&queue).assert_receives("a");
    fixture.restart_store();
    let client = fixture.create_client();
    client.send_texts(&queue, "d");
    client.open_consumer(&queue).assert_receives("b");
    fixture.restart_store();
    fixture.create_client().assert_drains(&queue, "c d");
    fixture.restart_store();
    fixture.create_client().assert_drains(&queue, "");
}

fn stopped_connection_delivers_only_after_start(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let receiver = client.open_consumer(&queue);
    client.connection.stop();
    client.send_texts(&queue, "a");
    receiver.assert_drains("");
    thread::scope(|scope| {
        scope.spawn(|| receiver.assert_drains("a"));
        sleep_ms(30);
        client.connection.start();
    });
}

fn failure_wakes_all_waiters_of_stopped_connection(fixture: &Fixture) {
    let options = ServerOptions { listen: "tcp://127.0.0.1:0".into(), ..ServerOptions::default() };
    let server =
        Server::start(&format!("mem:{}", fixture.qualify_name("store")), &options).unwrap();
    let connection = Connection::connect(&format!("tcp://{}", server.listen_address())).unwrap();
    let session = connection.session(Mode::AutoAcknowledge).unwrap();
    let consumers = [(); 2].map(|()| session.consumer(&fixture.get_queue("orders")).unwrap());
    let wakers = [(); 3].map(|()| create_test_waker());
    connection.stop();
    connection.poll_failure(&wakers[2].0).unwrap();
    for (consumer, (waker, _)) in consumers.iter().zip(&wakers) {
        assert!(consumer.poll_receive(Handover::Final, waker).unwrap().is_none());
    }
    drop(server);
    for (_, wakeups) in &wakers {
        wakeups.recv_timeout(TEST_TIMEOUT).expect("a wake-up");
    }
    assert_error(consumers[0].receive(Some(TEST_TIMEOUT)), ErrorKind::ConnectionLost);
    assert_error(consumers[1].receive_available(1), ErrorKind::ConnectionLost);
}

fn close_at_any_level_wakes_blocked_receive(fixture: &Fixture) {
    let closers: [fn(&Client, &Consumer); 3] = [
        |_, consumer| consumer.close(),
        |client, _| client.session.close(),
        |client, _| client.connection.close(),
    ];
    for close in closers {
        let client = fixture.create_client();
        let consumer = client.open_consumer(&fixture.get_queue("empty")).consumer;
        thread::scope(|scope| {
            scope.spawn(|| assert_error(consumer.receive(None), ErrorKind::Closed));
            sleep_ms(30);
            close(&client, &consumer);
            close(&client, &consumer);
        });
    }
}

fn closed_handles_reject_calls(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let (connection, session) = (&client.connection, &client.session);
    let (waker, wakeups) = create_test_waker();
    connection.poll_failure(&waker).unwrap();
    connection.close();
    wakeups.recv_timeout(TEST_TIMEOUT).expect("a wake-up");
    assert_error(connection.poll_failure(&waker), ErrorKind::Closed);
    assert_error(connection.session(Mode::Transacted), ErrorKind::Closed);
    assert_error(connection.browse(&queue, None), ErrorKind::Closed);
    assert_error(connection.temporary_queue(), ErrorKind::Closed);
    assert_error(connection.set_client_id("late"), ErrorKind::Closed);
    assert_error(session.send(&queue, &Draft::text("a")), ErrorKind::Closed);
    assert_error(session.consumer(&queue), ErrorKind::Closed);
    assert_error(session.begin(), ErrorKind::Closed);
    fixture.create_client().assert_drains(&queue, "");
}

fn browser_lists_without_consuming(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    assert_eq!(client.browse_texts(&queue, None), "");
    client.run_in_scope(|| client.send_texts(&queue, &format_numbers(0..300)));
    assert_eq!(client.browse_texts(&queue, None), format_numbers(0..300));
    let topic = client.connection.browse(&fixture.get_topic("news"), None);
    assert_error(topic, ErrorKind::InvalidDestination);
    client.assert_drains(&queue, &format_numbers(0..300));
}

fn browser_skips_uncommitted_and_in_flight_messages(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b");
    client.run_and_roll_back(|| {
        client.open_consumer(&queue).assert_receives("a");
        client.send_texts(&queue, "uncommitted");
        assert_eq!(client.browse_texts(&queue, None), "b");
    });
    assert_eq!(client.browse_texts(&queue, None), "a#2 b");
}

fn browser_tolerates_concurrent_consumption(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    client.send_texts(&queue, "a b c");
    let mut browser = client.connection.browse(&queue, None).unwrap();
    assert_eq!(format_deliveries(browser.next().map(Result::unwrap)), "a");
    client.open_consumer(&queue).assert_receives("a b");
    let rest = format_deliveries(browser.map(Result::unwrap));
    assert!(["c", "b c"].contains(&rest.as_str()), "{rest}");
}
