//! Temporary destinations, and request and reply.

use super::prelude::*;

cases![
    reply_is_delivered_to_temporary_destination.run_in_all_scopes(),
    only_creating_connection_consumes_or_deletes_temporary.requires(&[Limits]),
    delete_rejects_temporary_with_consumer,
    connection_close_deletes_temporaries.requires(&[Limits]),
    rollback_redelivers_on_temporary_queue.run_in_transactions(),
    commit_succeeds_after_temporary_is_deleted.run_in_transactions(),
    prepared_branch_commits_after_temporary_queue_is_deleted
        .requires(&[XaContract, Administration]),
];

fn create_temporaries(client: &Client) -> [Destination; 2] {
    let connection = &client.connection;
    [connection.temporary_queue(), connection.temporary_topic()].map(Result::unwrap)
}

fn reply_is_delivered_to_temporary_destination(fixture: &Fixture) {
    let (requester, server, requests) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("requests"));
    for replies in create_temporaries(&requester) {
        let receiver = requester.open_consumer(&replies);
        let request = Draft {
            reply_to: Some(&replies),
            correlation_id: Some("17"),
            ..Draft::text("question")
        };
        requester.send_draft(&requests, request);
        server.run_in_scope(|| {
            let request = server.open_consumer(&requests).receive_next().message;
            let reply = Draft { correlation_id: request.correlation_id(), ..Draft::text("answer") };
            server.send_draft(&request.reply_to().unwrap().parse().unwrap(), reply);
        });
        let reply = receiver.receive_next().message;
        assert_eq!((reply.text(), reply.correlation_id()), (Some("answer"), Some("17")));
    }
}

fn only_creating_connection_consumes_or_deletes_temporary(fixture: &Fixture) {
    let (owner, other_client) = (fixture.create_client(), fixture.create_client());
    for temporary in create_temporaries(&owner) {
        let opened = other_client.session.consumer(&temporary);
        assert_error(opened, ErrorKind::InvalidDestination);
        let deleted = other_client.connection.delete_temporary(&temporary);
        assert_error(deleted, ErrorKind::InvalidDestination);
        let sibling = fixture.create_client_on(owner.connection.clone(), Mode::AutoAcknowledge);
        sibling.assert_drains(&temporary, "");
    }
}

fn delete_rejects_temporary_with_consumer(fixture: &Fixture) {
    let owner = fixture.create_client();
    for temporary in create_temporaries(&owner) {
        let receiver = owner.open_consumer(&temporary);
        let delete = || owner.connection.delete_temporary(&temporary);
        assert_error(delete(), ErrorKind::InUse);
        drop(receiver);
        delete().unwrap();
        let opened = owner.session.consumer(&temporary);
        assert_error(opened, ErrorKind::InvalidDestination);
    }
}

fn connection_close_deletes_temporaries(fixture: &Fixture) {
    let (owner, other_client) = (fixture.create_client(), fixture.create_client());
    let temporaries = create_temporaries(&owner);
    other_client.send_texts(&temporaries[0], "unread");
    owner.connection.close();
    for temporary in &temporaries {
        let sent = other_client.session.send(temporary, &Draft::text("late"));
        assert_error(sent, ErrorKind::InvalidDestination);
    }
    fixture.restart_if_supported();
    let statistics = fixture.open_connection().statistics().unwrap();
    assert!(temporaries.iter().all(|deleted| statistics.of(deleted).is_none()));
}

fn rollback_redelivers_on_temporary_queue(fixture: &Fixture) {
    let client = fixture.create_client();
    let temporary = client.connection.temporary_queue().unwrap();
    let receiver = client.open_consumer(&temporary);
    client.send_texts(&temporary, "a b");
    client.run_and_roll_back(|| {
        receiver.assert_receives("a");
        client.send_texts(&temporary, "never");
    });
    receiver.assert_drains("a#2 b");
}

fn commit_succeeds_after_temporary_is_deleted(fixture: &Fixture) {
    let (requester, server, log) =
        (fixture.create_client(), fixture.create_client(), fixture.get_queue("log"));
    let temporaries = create_temporaries(&requester);
    server.run_in_scope(|| {
        for temporary in &temporaries {
            server.send_texts(temporary, "reply");
        }
        server.send_texts(&log, "replied");
        requester.connection.close();
    });
    server.assert_drains(&log, "replied");
}

fn prepared_branch_commits_after_temporary_queue_is_deleted(fixture: &Fixture) {
    let (client, log) = (fixture.create_client(), fixture.get_queue("log"));
    let temporary = client.connection.temporary_queue().unwrap();
    client.send_texts(&temporary, "a");
    let xid = client.prepare_branch(|| {
        client.open_consumer(&temporary).assert_receives("a");
        client.send_texts(&temporary, "b");
        client.send_texts(&log, "done");
    });
    client.connection.close();
    fixture.restart_if_supported();
    let client = fixture.create_client();
    client.connection.xa_commit(&xid, Phases::Two).unwrap();
    client.assert_drains(&log, "done");
    let statistics = client.connection.statistics().unwrap();
    assert!(statistics.of(&temporary).is_none());
}
