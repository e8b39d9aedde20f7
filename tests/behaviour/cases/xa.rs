//! XA branches. `xa_states` tests the result of each call in each state.

use std::sync::Barrier;

use xamq::xa::{self, DEFAULT_TIMEOUT};

use super::prelude::*;

cases![
    one_phase_commit_applies_sends_and_receives,
    prepared_branch_stays_in_doubt_until_commit,
    prepared_branch_stays_in_doubt_until_rollback,
    prepared_branch_reserves_no_queue_position.requires(&[XaContract]),
    only_empty_branch_votes_read_only.requires(&[XaContract]),
    non_persistent_prepared_branch_is_recovered.requires(&[XaContract]),
    send_while_suspended_is_outside_branch,
    session_suspends_multiple_branches,
    rollback_includes_receives_of_joined_session,
    session_completes_branch_while_associated_with_another,
    xa_only_session_rejects_calls_outside_branch,
    session_mode_applies_again_after_branch,
    unprepared_branch_times_out.requires(&[XaTimeout]),
    pending_receive_in_failed_branch_consumes_nothing,
    exactly_one_concurrent_completion_succeeds.requires(&[XaContract]),
    concurrent_prepares_both_wait_for_durability.requires(&[XaContract]),
    xid_fields_are_significant_and_survive_restart,
    malformed_xids_and_flags_are_rejected,
    connections_to_one_store_share_resource_manager_id,
];

/// Sends `a b` to `input`, and returns a closure that receives `a` and sends `reply` to `output`.
pub fn set_up_transfer<'a>(fixture: &'a Fixture, client: &'a Client) -> impl FnOnce() + 'a {
    fixture.create_client().send_texts(&fixture.get_queue("input"), "a b");
    || {
        client.open_consumer(&fixture.get_queue("input")).assert_receives("a");
        client.send_texts(&fixture.get_queue("output"), "reply");
    }
}

/// Asserts the exact contents of the two queues of [`set_up_transfer`], and consumes them.
#[track_caller]
pub fn assert_remaining(fixture: &Fixture, input: &str, output: &str) {
    let client = fixture.create_client();
    client.assert_drains(&fixture.get_queue("input"), input);
    client.assert_drains(&fixture.get_queue("output"), output);
}

fn one_phase_commit_applies_sends_and_receives(fixture: &Fixture) {
    let client = fixture.create_client_in_mode(Mode::XaOnly);
    let xid = client.run_in_branch(set_up_transfer(fixture, &client));
    client.connection.xa_commit(&xid, Phases::One).unwrap();
    fixture.restart_if_supported();
    assert_remaining(fixture, "b", "reply");
}

fn create_in_doubt_branch(fixture: &Fixture) -> Xid {
    let client = fixture.create_client_in_mode(Mode::XaOnly);
    let xid = client.prepare_branch(set_up_transfer(fixture, &client));
    client.connection.close();
    for input in ["b", ""] {
        fixture.restart_if_supported();
        assert!(fixture.create_client().is_in_doubt(&xid));
        assert_remaining(fixture, input, "");
    }
    xid
}

fn prepared_branch_stays_in_doubt_until_commit(fixture: &Fixture) {
    let xid = create_in_doubt_branch(fixture);
    fixture.open_connection().xa_commit(&xid, Phases::Two).unwrap();
    fixture.restart_if_supported();
    assert!(!fixture.create_client().is_in_doubt(&xid));
    assert_remaining(fixture, "", "reply");
}

fn prepared_branch_stays_in_doubt_until_rollback(fixture: &Fixture) {
    let xid = create_in_doubt_branch(fixture);
    fixture.open_connection().xa_rollback(&xid).unwrap();
    let returned =
        fixture.create_client().open_consumer(&fixture.get_queue("input")).receive_next();
    assert_eq!(returned.message.text(), Some("a"));
    fixture.restart_if_supported();
    assert!(!fixture.create_client().is_in_doubt(&xid));
    assert_remaining(fixture, "", "");
}

fn prepared_branch_reserves_no_queue_position(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let [first, second] =
        ["a1 a2", "b"].map(|texts| client.prepare_branch(|| client.send_texts(&queue, texts)));
    client.send_texts(&queue, "early");
    client.assert_drains(&queue, "early");
    client.send_texts(&queue, "x");
    client.connection.xa_commit(&second, Phases::Two).unwrap();
    client.send_texts(&queue, "y");
    client.connection.xa_commit(&first, Phases::Two).unwrap();
    assert_eq!(client.browse_texts(&queue, None), "x b y a1 a2");
    fixture.restart_if_supported();
    fixture.create_client().assert_drains(&queue, "x b y a1 a2");
}

fn only_empty_branch_votes_read_only(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let vote = |work: &dyn Fn()| client.connection.xa_prepare(&client.run_in_branch(work)).unwrap();
    assert_eq!(vote(&|| client.assert_drains(&queue, "")), Vote::ReadOnly);
    assert_eq!(vote(&|| client.send_texts(&fixture.get_topic("unmatched"), "a")), Vote::Prepared);
    client.send_with_template(&queue, "a", create_non_persistent_draft());
    assert_eq!(vote(&|| client.assert_drains(&queue, "a")), Vote::Prepared);
}

fn non_persistent_prepared_branch_is_recovered(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let xid = client
        .prepare_branch(|| client.send_with_template(&queue, "a", create_non_persistent_draft()));
    fixture.restart_if_supported();
    assert!(fixture.create_client().is_in_doubt(&xid));
    fixture.open_connection().xa_commit(&xid, Phases::Two).unwrap();
}

fn send_while_suspended_is_outside_branch(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let xid = client.start_branch();
    client.send_texts(&queue, "before");
    client.session.xa_end(&xid, End::Suspend).unwrap();
    client.send_texts(&queue, "outside");
    client.session.xa_start(&xid, Start::Resume).unwrap();
    client.send_texts(&queue, "after");
    client.session.xa_end(&xid, End::Success).unwrap();
    client.assert_drains(&queue, "outside");
    client.connection.xa_commit(&xid, Phases::One).unwrap();
    client.assert_drains(&queue, "before after");
}

fn session_suspends_multiple_branches(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::XaOnly), fixture.get_queue("orders"));
    let xids = ["a1", "b1"].map(|text| {
        let xid = client.start_branch();
        client.send_texts(&queue, text);
        client.session.xa_end(&xid, End::Suspend).unwrap();
        xid
    });
    for (xid, text) in xids.iter().zip(["a2", "b2"]) {
        client.session.xa_start(xid, Start::Resume).unwrap();
        client.send_texts(&queue, text);
        client.session.xa_end(xid, End::Success).unwrap();
    }
    client.connection.xa_rollback(&xids[0]).unwrap();
    client.connection.xa_commit(&xids[1], Phases::One).unwrap();
    fixture.create_client().assert_drains(&queue, "b1 b2");
}

fn rollback_includes_receives_of_joined_session(fixture: &Fixture) {
    let (first, second, queue) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("orders"));
    first.send_texts(&queue, "a b");
    let receiver = second.open_consumer(&queue);
    let xid = first.run_in_branch(|| {
        let xid = first.session.active_branch().unwrap();
        second.session.xa_start(&xid, Start::Join).unwrap();
        receiver.assert_receives("a b");
        second.session.xa_end(&xid, End::Success).unwrap();
    });
    first.connection.xa_rollback(&xid).unwrap();
    receiver.assert_drains("a#2 b#2");
}

fn session_completes_branch_while_associated_with_another(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::XaOnly), fixture.get_queue("orders"));
    let first = client.run_in_branch(|| client.send_texts(&queue, "a"));
    let second = client.run_in_branch(|| {
        client.send_texts(&queue, "never");
        client.connection.xa_prepare(&first).unwrap();
        client.connection.xa_commit(&first, Phases::Two).unwrap();
        client.send_texts(&queue, "never");
    });
    client.connection.xa_rollback(&second).unwrap();
    fixture.create_client().assert_drains(&queue, "a");
}

fn xa_only_session_rejects_calls_outside_branch(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::XaOnly), fixture.get_queue("orders"));
    fixture.create_client().send_texts(&queue, "a");
    let consumer = client.open_consumer(&queue).consumer;
    let sent = client.session.send(&queue, &Draft::text("never"));
    assert_error(sent, ErrorKind::WrongState);
    assert_error(consumer.receive(Some(TEST_TIMEOUT)), ErrorKind::WrongState);
    drop(consumer);
    fixture.create_client().assert_drains(&queue, "a");
}

fn session_mode_applies_again_after_branch(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::Transacted), fixture.get_queue("orders"));
    client.assert_drains(&queue, "");
    let xid = client.run_in_branch(|| client.send_texts(&queue, "global"));
    client.send_texts(&queue, "local");
    assert_error(client.session.xa_start(&xid, Start::Join), XaCode::Outside);
    client.session.rollback().unwrap();
    client.connection.xa_commit(&xid, Phases::One).unwrap();
    fixture.create_client().assert_drains(&queue, "global");
}

fn unprepared_branch_times_out(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    assert_eq!(client.session.xa_timeout(), DEFAULT_TIMEOUT);
    client.session.set_xa_timeout(Some(Duration::from_secs(1)));
    let prepared = client.prepare_branch(|| client.send_texts(&queue, "prepared"));
    let slow = client.run_in_branch(set_up_transfer(fixture, &client));
    client.session.set_xa_timeout(None);
    let long_timeout = client.run_in_branch(|| client.send_texts(&queue, "long_timeout"));
    client.open_consumer(&fixture.get_queue("input")).assert_receives("b a#2");
    let late = client.connection.xa_commit(&slow, Phases::One);
    assert_error(late, XaCode::RolledBackTimeout);
    client.connection.xa_commit(&prepared, Phases::Two).unwrap();
    client.connection.xa_commit(&long_timeout, Phases::One).unwrap();
    client.assert_drains(&queue, "prepared long_timeout");
    assert_remaining(fixture, "", "");
}

fn pending_receive_in_failed_branch_consumes_nothing(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let (consumer, (waker, _wakeups)) =
        (client.open_consumer(&queue).consumer, create_test_waker());
    let xid = client.start_branch();
    let poll = || consumer.poll_receive(Handover::Final, &waker);
    assert!(poll().unwrap().is_none());
    client.session.xa_end(&xid, End::Fail).unwrap();
    client.connection.xa_rollback(&xid).unwrap();
    fixture.create_client().send_texts(&queue, "a");
    assert_error(poll(), ErrorKind::WrongState);
    drop(consumer);
    fixture.create_client().assert_drains(&queue, "a");
}

/// Runs `call` on two threads simultaneously, each with its own connection.
fn run_concurrently<T: Send>(
    fixture: &Fixture,
    call: impl Fn(usize, &Client) -> T + Sync,
) -> [T; 2] {
    let (clients, ready) = ([fixture.create_client(), fixture.create_client()], Barrier::new(2));
    let run = |index: usize| {
        ready.wait();
        call(index, &clients[index])
    };
    thread::scope(|scope| {
        let other = scope.spawn(|| run(1));
        [run(0), other.join().unwrap()]
    })
}

fn exactly_one_concurrent_completion_succeeds(fixture: &Fixture) {
    let client = fixture.create_client();
    let mut outcomes = Vec::new();
    for round in 0..30 {
        let queue = fixture.get_queue(&round.to_string());
        let xid = client.prepare_branch(|| client.send_texts(&queue, "a"));
        let commits = [round % 3 != 0, round % 3 != 1];
        let results = run_concurrently(fixture, |index, client| match commits[index] {
            true => client.connection.xa_commit(&xid, Phases::Two),
            false => client.connection.xa_rollback(&xid),
        });
        let winner = usize::from(results[0].is_err());
        assert!(results[winner].is_ok());
        assert_error(results[1 - winner].clone(), XaCode::NoSuchBranch);
        let expected = if commits[winner] { "a" } else { "" };
        assert_eq!(client.browse_texts(&queue, None), expected);
        outcomes.push((queue, expected));
    }
    fixture.restart_if_supported();
    for (queue, expected) in outcomes {
        fixture.create_client().assert_drains(&queue, expected);
    }
}

fn concurrent_prepares_both_wait_for_durability(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let prepare_twice = |number: usize| {
        let xid = client.run_in_branch(|| client.send_texts(&queue, &number.to_string()));
        let answers = run_concurrently(fixture, |_, client| {
            let vote = client.connection.xa_prepare(&xid).unwrap();
            (vote, client.is_in_doubt(&xid))
        });
        assert_eq!(answers, [(Vote::Prepared, true); 2]);
        xid
    };
    let xids: Vec<_> = (0..10).map(prepare_twice).collect();
    fixture.restart_if_supported();
    let client = fixture.create_client();
    for xid in &xids {
        client.connection.xa_commit(xid, Phases::Two).unwrap();
    }
    client.assert_drains(&queue, &format_numbers(0..10));
}

fn xid_fields_are_significant_and_survive_restart(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let bytes = [generate_unique_name().as_bytes(), &[0; 47], &[0xff; 64]].concat();
    let fields = [(0, 20, 22), (0, 21, 22), (i32::MIN, 20, 22), (0, 22, 22), (0, 64, 128)];
    let xids = fields.map(|(format_id, split, end)| {
        let xid = Xid::new(format_id, &bytes[..split], &bytes[split..end]).unwrap();
        client.session.xa_start(&xid, Start::New).unwrap();
        client.send_texts(&queue, "a");
        client.session.xa_end(&xid, End::Success).unwrap();
        client.connection.xa_prepare(&xid).unwrap();
        xid
    });
    fixture.restart_if_supported();
    let client = fixture.create_client();
    for xid in &xids {
        assert!(client.is_in_doubt(xid), "{xid}");
        client.connection.xa_commit(xid, Phases::Two).unwrap();
    }
    client.assert_drains(&queue, "a a a a a");
}

fn malformed_xids_and_flags_are_rejected(fixture: &Fixture) {
    for (format_id, gtrid, bqual, cause) in
        [(-1, 1, 1, "format_id"), (1, 0, 1, "gtrid"), (1, 65, 1, "gtrid"), (1, 1, 65, "bqual")]
    {
        let xid = Xid::new(format_id, &vec![1; gtrid], &vec![1; bqual]);
        assert!(assert_error(xid, XaCode::Invalid).contains(cause));
    }
    assert_error(Start::from_flags(xa::TMJOIN | xa::TMRESUME), XaCode::Invalid);
    assert_error(End::from_flags(xa::TMNOFLAGS), XaCode::Invalid);
    assert_error(Phases::from_flags(xa::TMSUCCESS), XaCode::Invalid);
    assert_error(xa::starts_scan(xa::TMJOIN), XaCode::Invalid);
    assert_eq!(Start::from_flags(xa::TMSUCCESS).unwrap(), Start::New);
    assert_error(fixture.open_connection().xa_rollback(&generate_xid()), XaCode::NoSuchBranch);
}

fn connections_to_one_store_share_resource_manager_id(fixture: &Fixture) {
    let (first, second) = (fixture.open_connection(), fixture.open_connection());
    assert_eq!(first.resource_manager(), second.resource_manager());
    let elsewhere = Connection::connect(&format!("mem:{}", generate_unique_name())).unwrap();
    assert_ne!(first.resource_manager(), elsewhere.resource_manager());
}
