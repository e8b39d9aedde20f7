//! The effect on a branch of closing a consumer, a session or a connection.

use super::prelude::*;
use super::xa::{assert_remaining, set_up_transfer};

cases![
    consumer_close_keeps_receives_in_branch.requires(&[NoPrefetch]),
    xa_end_succeeds_on_closed_session,
    connection_close_releases_receives_of_active_branch,
    connection_close_marks_active_or_suspended_branch_rollback_only.requires(&[XaContract]),
    connection_close_marks_joined_branch_rollback_only.requires(&[XaContract]),
    ended_branch_survives_connection_close.requires(&[XaContract]),
    ended_branch_times_out_after_connection_close.requires(&[XaContract]),
    closed_store_returns_unavailable_not_unknown_branch.requires(&[Restart]),
];

fn consumer_close_keeps_receives_in_branch(fixture: &Fixture) {
    let client = fixture.create_client_in_mode(Mode::XaOnly);
    let xid = client.run_in_branch(set_up_transfer(fixture, &client));
    assert_remaining(fixture, "b", "");
    client.connection.xa_commit(&xid, Phases::One).unwrap();
    assert_remaining(fixture, "", "reply");
}

fn xa_end_succeeds_on_closed_session(fixture: &Fixture) {
    let client = fixture.create_client_in_mode(Mode::XaOnly);
    let work = set_up_transfer(fixture, &client);
    let xid = client.prepare_branch(|| {
        work();
        client.session.close();
    });
    client.connection.xa_commit(&xid, Phases::Two).unwrap();
    assert_remaining(fixture, "b", "reply");
}

fn connection_close_releases_receives_of_active_branch(fixture: &Fixture) {
    let (client, queue) =
        (fixture.create_client_in_mode(Mode::XaOnly), fixture.get_queue("orders"));
    fixture.create_client().send_texts(&queue, "a b c d");
    client.start_branch();
    client.send_texts(&queue, "never");
    client.open_consumer(&queue).assert_receives("a b c d");
    client.connection.close();
    fixture.create_client().assert_drains(&queue, "a#2 b#2 c#2 d#2");
}

#[track_caller]
fn assert_rolled_back(result: XaResult<impl Sized>) {
    let code = result.err().expect("a failure").code();
    assert!((100..=107).contains(&(code as i32)), "{code:?}");
}

fn connection_close_marks_active_or_suspended_branch_rollback_only(fixture: &Fixture) {
    for (suspends, closes_session_first) in [(false, false), (true, false), (false, true)] {
        let client = fixture.create_client_in_mode(Mode::XaOnly);
        let xid = client.start_branch();
        set_up_transfer(fixture, &client)();
        if suspends {
            client.session.xa_end(&xid, End::Suspend).unwrap();
        }
        let connection = client.connection.clone();
        let _still_open = (!closes_session_first).then_some(client);
        connection.close();
        assert_remaining(fixture, "a#2 b", "");
        assert_rolled_back(fixture.open_connection().xa_prepare(&xid));
        assert_error(fixture.open_connection().xa_rollback(&xid), XaCode::NoSuchBranch);
    }
}

fn connection_close_marks_joined_branch_rollback_only(fixture: &Fixture) {
    let (closing_client, open_client) = (fixture.create_client(), fixture.create_client());
    let xid = open_client.start_branch();
    set_up_transfer(fixture, &open_client)();
    closing_client.session.xa_start(&xid, Start::Join).unwrap();
    closing_client.connection.close();
    let sent = open_client.session.send(&fixture.get_queue("output"), &Draft::text("never"));
    assert_error(sent, ErrorKind::RolledBack);
    assert_rolled_back(open_client.session.xa_end(&xid, End::Success));
    assert_rolled_back(open_client.connection.xa_commit(&xid, Phases::One));
    assert_remaining(fixture, "a#2 b", "");
}

fn ended_branch_survives_connection_close(fixture: &Fixture) {
    let client = fixture.create_client_in_mode(Mode::XaOnly);
    let xid = client.run_in_branch(set_up_transfer(fixture, &client));
    client.connection.close();
    let manager = fixture.open_connection();
    assert_eq!(manager.xa_prepare(&xid).unwrap(), Vote::Prepared);
    manager.xa_commit(&xid, Phases::Two).unwrap();
    assert_remaining(fixture, "b", "reply");
}

fn ended_branch_times_out_after_connection_close(fixture: &Fixture) {
    let client = fixture.create_client_in_mode(Mode::XaOnly);
    client.session.set_xa_timeout(Some(Duration::from_secs(1)));
    let xid = client.run_in_branch(set_up_transfer(fixture, &client));
    client.connection.close();
    assert_remaining(fixture, "b a#2", "");
    assert_error(fixture.open_connection().xa_prepare(&xid), XaCode::RolledBackTimeout);
}

fn closed_store_returns_unavailable_not_unknown_branch(fixture: &Fixture) {
    let (client, queue) = (fixture.create_client(), fixture.get_queue("orders"));
    let prepared = client.prepare_branch(|| client.send_texts(&queue, "a"));
    let (connection, session) = (&client.connection, &client.session);
    fixture.restart_store();
    for xid in [&prepared, &generate_xid()] {
        assert_error(session.xa_start(xid, Start::New), XaCode::Unavailable);
        assert_error(session.xa_end(xid, End::Success), XaCode::Unavailable);
        assert_error(connection.xa_prepare(xid), XaCode::Unavailable);
        assert_error(connection.xa_commit(xid, Phases::Two), XaCode::Unavailable);
        assert_error(connection.xa_rollback(xid), XaCode::Unavailable);
        assert_error(connection.xa_forget(xid), XaCode::Unavailable);
    }
    assert_error(connection.xa_recover(), XaCode::Unavailable);
    fixture.open_connection().xa_commit(&prepared, Phases::Two).unwrap();
    fixture.create_client().assert_drains(&queue, "a");
}
